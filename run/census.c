/* Reading a sandbox's /proc. Runs in the watchdog and in init; processes come and go meanwhile. */
#include "run/census.h"

#include "base/fd.h"

#define PROC_FILE_MAX (1 << 20)
/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
	STAT_PARENT = 4,
	STAT_FLAGS = 9,
	STAT_FIRST_TIME = 14,
	STAT_LAST_TIME = 17,
	STAT_THREADS = 20,
	STAT_FIELDS
};
/* PF_FORKNOEXEC. */
#define HAS_NOT_EXECUTED 0x40

uint64_t number_after(const char *text, const char *name)
{
	for (const char *at = text; (at = strstr(at, name)); at++)
		if (at == text || at[-1] == '\n')
			return strtoull(at + strlen(name), NULL, 10);
	return 0;
}

static pids list_numbers(int proc, const char *path)
{
	auto_dir DIR *dir = list_beneath(proc, path);
	pids list = { 0 };

	for (struct dirent *entry; (entry = next_entry(dir));) {
		long pid = strtol(entry->d_name, NULL, 10);

		if (pid > 1)
			vec_push(&list, (pid_t)pid);
	}
	return list;
}

pids census_list(int proc)
{
	return list_numbers(proc, "");
}

static bool read_about(int proc, pid_t pid, const char *file, struct buf *out)
{
	char path[64];

	snprintf(path, sizeof(path), "%d/%s", pid, file);
	buf_truncate(out, 0);
	return read_file(proc, path, PROC_FILE_MAX, out);
}

static bool read_stat(int proc, pid_t pid, uint64_t fields[STAT_FIELDS])
{
	auto_buf struct buf text = { 0 };
	/* The name, in brackets, is the process's own choice; the state follows it. */
	char *at = read_about(proc, pid, "stat", &text) ? strrchr(buf_str(&text), ')') : NULL;

	if (!at || strlen(at) < 3)
		return false;
	at += 3;
	for (int i = STAT_PARENT; i < STAT_FIELDS; i++)
		fields[i] = strtoull(at, &at, 10);
	return true;
}

/* A first thread that has ended shows no memory, though the others still have it. */
static pid_t live_thread(int proc, pid_t pid, struct buf *status)
{
	if (read_about(proc, pid, "status", status) && strstr(buf_str(status), "\nVmSize:"))
		return pid;

	auto_free char *path = xasprintf("%d/task", pid);
	pids threads = list_numbers(proc, path);
	pid_t last = threads.len ? threads.at[threads.len - 1] : pid;

	free(threads.at);
	read_about(proc, last, "status", status);
	return last;
}

/* Until it execs, a child of vfork() shows its parent's memory. A fork() copies no file's pages. */
static bool borrows_memory(int proc, const uint64_t *stat, const char *status)
{
	static const char *const same[] = { "VmSize:", "RssFile:", "VmPTE:" };
	auto_buf struct buf parent = { 0 };
	bool borrows = stat[STAT_FLAGS] & HAS_NOT_EXECUTED &&
	               read_about(proc, (pid_t)stat[STAT_PARENT], "status", &parent);

	for (size_t i = 0; borrows && i < ARRAY_LEN(same); i++)
		borrows = number_after(status, same[i]) == number_after(buf_str(&parent), same[i]);
	return borrows;
}

/* In KiB. The pages of files do not count, since the kernel can drop them. */
static uint64_t memory_of(int proc, pid_t pid, const uint64_t *stat, enum census_depth depth)
{
	auto_buf struct buf status = { 0 }, shares = { 0 };
	pid_t thread = live_thread(proc, pid, &status);
	const char *text = buf_str(&status);
	uint64_t tables = number_after(text, "VmPTE:");

	if (depth == CENSUS_SHARES && borrows_memory(proc, stat, text))
		return 0;
	if (depth == CENSUS_SHARES && read_about(proc, thread, "smaps_rollup", &shares))
		return tables + number_after(buf_str(&shares), "Pss_Anon:") +
		       number_after(buf_str(&shares), "Pss_Shmem:") +
		       number_after(buf_str(&shares), "SwapPss:");
	if (depth == CENSUS_SHARES && (errno == ESRCH || errno == ENOENT))
		return 0;
	return tables + number_after(text, "RssAnon:") + number_after(text, "RssShmem:") +
	       number_after(text, "VmSwap:");
}

/* Its own, and that of the children that it has waited for. */
static uint64_t ticks_of(const uint64_t *stat)
{
	uint64_t ticks = 0;

	for (int i = STAT_FIRST_TIME; i <= STAT_LAST_TIME; i++)
		ticks += stat[i];
	return ticks;
}

struct census census_take(int proc, enum census_depth depth)
{
	pids list = census_list(proc);
	struct census census = { 0 };
	uint64_t stat[STAT_FIELDS];
	/* Init holds the time of the orphans. */
	uint64_t ticks = read_stat(proc, 1, stat) ? ticks_of(stat) : 0;

	vec_each(pid, &list) {
		if (!read_stat(proc, *pid, stat))
			continue;
		census.tasks += stat[STAT_THREADS];
		ticks += ticks_of(stat);
		if (depth != CENSUS_TASKS)
			census.memory += memory_of(proc, *pid, stat, depth) * 1024;
	}
	census.cpu_ms = ticks * 1000 / (uint64_t)sysconf(_SC_CLK_TCK);
	free(list.at);
	return census;
}
