/* Reading a sandbox's /proc. Runs in the watchdog and in init; processes come and go meanwhile. */
#include "run/limits/proc_usage.h"

#include <ctype.h>
#include <sys/sysmacros.h>

#include "base/fd.h"
#include "run/limits/proc_stat.h"

#define PROC_FILE_MAX (1 << 20)
#define MEMFDS_MAX 4096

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

pids proc_usage_list(int proc)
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

static bool read_stat(int proc, pid_t pid, int64_t fields[STAT_FIELDS])
{
	auto_buf struct buf text = { 0 };

	return read_about(proc, pid, "stat", &text) && proc_stat_parse(buf_str(&text), fields);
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
static bool borrows_memory(int proc, const int64_t *stat, const char *status)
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
static uint64_t resident_in(const char *status)
{
	return number_after(status, "VmPTE:") + number_after(status, "RssAnon:") +
	       number_after(status, "RssShmem:") + number_after(status, "VmSwap:");
}

/* Its own, and that of the children that it has waited for. */
static uint64_t ticks_of(const int64_t *stat)
{
	uint64_t ticks = 0;

	for (int i = STAT_FIRST_TIME; i <= STAT_LAST_TIME; i++)
		ticks += (uint64_t)stat[i];
	return ticks;
}

struct proc_usage proc_usage_take(int proc, bool with_memory)
{
	pids list = proc_usage_list(proc);
	auto_buf struct buf status = { 0 };
	struct proc_usage census = { 0 };
	int64_t stat[STAT_FIELDS];
	/* Init holds the time of the orphans. */
	uint64_t ticks = read_stat(proc, 1, stat) ? ticks_of(stat) : 0;

	vec_each(pid, &list) {
		if (!read_stat(proc, *pid, stat))
			continue;
		census.tasks += (uint64_t)stat[STAT_THREADS];
		ticks += ticks_of(stat);
		if (with_memory) {
			live_thread(proc, *pid, &status);
			census.resident += resident_in(buf_str(&status)) * 1024;
		}
	}
	census.cpu_ms = ticks * 1000 / (uint64_t)sysconf(_SC_CLK_TCK);
	free(list.at);
	return census;
}

/* Files in memory that count by their size, and so not again where they are mapped. */
struct counted {
	dev_t tmp, memfd;
	VEC(ino_t) memfds;
	uint64_t bytes;
};

static bool is_counted(const struct counted *counted, dev_t device, ino_t inode)
{
	vec_each(known, &counted->memfds)
		if (*known == inode && device == counted->memfd)
			return true;
	return device == counted->tmp;
}

static void count_memfds(int proc, pid_t pid, struct counted *counted)
{
	auto_free char *path = xasprintf("%d/fd", pid);
	auto_dir DIR *dir = list_beneath(proc, path);

	for (struct dirent *entry; counted->memfds.len < MEMFDS_MAX && (entry = next_entry(dir));) {
		char target[sizeof("/memfd:")] = "";
		struct stat st;

		if (readlinkat(dirfd(dir), entry->d_name, target, sizeof(target) - 1) < 0 ||
		    !streq(target, "/memfd:") || fstatat(dirfd(dir), entry->d_name, &st, 0) < 0 ||
		    is_counted(counted, st.st_dev, st.st_ino))
			continue;
		counted->memfd = st.st_dev;
		counted->bytes += (uint64_t)st.st_blocks * 512;
		vec_push(&counted->memfds, st.st_ino);
	}
}

/* A heading of smaps: "RANGE PERMISSIONS OFFSET MAJOR:MINOR INODE NAME". */
static bool shares_counted_file(char *heading, const struct counted *counted)
{
	char *at = strchr(heading, ' ');

	if (!at || strlen(at) < sizeof(" rw-s") || at[4] != 's')
		return false;
	strtoull(at + 5, &at, 16);

	unsigned major = (unsigned)strtoul(at, &at, 16);
	unsigned minor = (unsigned)strtoul(at + (*at == ':'), &at, 16);
	return is_counted(counted, makedev(major, minor), strtoull(at, NULL, 10));
}

/* In KiB. */
static uint64_t share_of_counted(int proc, pid_t pid, const struct counted *counted)
{
	auto_free char *path = xasprintf("%d/smaps", pid), *line = NULL;
	auto_close int fd = open_beneath(proc, path, O_RDONLY, 0);
	FILE *maps = fd < 0 ? NULL : fdopen(fd, "r");
	uint64_t total = 0;
	size_t size = 0;

	if (!maps)
		return 0;
	take_fd(&fd);
	for (bool within = false; getline(&line, &size, maps) > 0;) {
		if (!isupper((unsigned char)*line))
			within = shares_counted_file(line, counted);
		else if (within)
			total += number_after(line, "Pss:");
	}
	fclose(maps);
	return total;
}

/* In KiB. */
static uint64_t share_of(int proc, pid_t pid, const struct counted *counted)
{
	auto_buf struct buf status = { 0 }, rollup = { 0 };
	int64_t stat[STAT_FIELDS];
	pid_t thread = live_thread(proc, pid, &status);

	if (!read_stat(proc, pid, stat) || borrows_memory(proc, stat, buf_str(&status)))
		return 0;
	if (!read_about(proc, thread, "smaps_rollup", &rollup))
		return errno == ESRCH || errno == ENOENT ? 0 : resident_in(buf_str(&status));

	uint64_t shared = number_after(buf_str(&rollup), "Pss_Shmem:");
	uint64_t twice = shared ? share_of_counted(proc, thread, counted) : 0;
	return number_after(buf_str(&status), "VmPTE:") +
	       number_after(buf_str(&rollup), "Pss_Anon:") +
	       number_after(buf_str(&rollup), "SwapPss:") + (shared > twice ? shared - twice : 0);
}

uint64_t proc_usage_memory(int proc, dev_t tmp)
{
	pids list = proc_usage_list(proc);
	struct counted counted = { tmp };
	uint64_t kib = 0;

	vec_each(pid, &list)
		count_memfds(proc, *pid, &counted);
	vec_each(pid, &list)
		kib += share_of(proc, *pid, &counted);
	free(list.at);
	free(counted.memfds.at);
	return counted.bytes + kib * 1024;
}
