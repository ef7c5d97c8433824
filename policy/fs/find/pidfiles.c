/*
 * Finding the pid files of live processes. Runs outside on every start; distrusts the files.
 * Searching the workspace, or all of /proc, would take longer than the rest of a start. So this
 * looks only where such files usually are, and where the kernel says that a database is running.
 */
#include "policy/fs/find/pidfiles.h"

#include "base/fd.h"
#include "policy.h"

#define ENTRIES_MAX 1000
#define PID_FILE_SIZE_MAX 8192
#define SEGMENTS_SIZE_MAX (1 << 20)

static bool is_writable(const struct policy *policy, const char *path)
{
	struct path_decision decision = view_decide(&policy->view, path);

	return decision.host && decision.access == ACCESS_WRITE &&
	       decision.base->rule->kind == PATH_WRITE;
}

/* The current directory of a live process, or NULL if it has ended or is another user's. */
static char *directory_of(long pid)
{
	auto_free char *link = xasprintf("/proc/%ld/cwd", pid);
	char path[PATH_MAX];
	ssize_t len = readlink(link, path, sizeof(path));

	return len > 0 && path[0] == '/' ? xstrndup(path, (size_t)len) : NULL;
}

/* An id in an old file may have passed to any process, so that process must work in `area`. */
static void protect_folder(struct policy *policy, const char *folder, const char *area)
{
	auto_dir DIR *dir = is_writable(policy, folder) ? list_beneath(AT_FDCWD, folder) : NULL;
	struct dirent *entry;

	for (int count = 0; dir && count < ENTRIES_MAX && (entry = next_entry(dir)); count++) {
		auto_buf struct buf text = { 0 };

		if (!has_suffix(entry->d_name, ".pid") ||
		    !read_file(dirfd(dir), entry->d_name, PID_FILE_SIZE_MAX, &text))
			continue;

		/* PostgreSQL negates the id when it runs for a single user. */
		long pid = strtol(buf_str(&text) + (buf_str(&text)[0] == '-'), NULL, 10);
		auto_free char *cwd = directory_of(pid);
		auto_free char *path = path_join(folder, entry->d_name);
		if (!cwd || !path_below(area, cwd) || !is_writable(policy, path))
			continue;

		/*
		 * Not `protect`: the guard would take the file when the server next writes a new
		 * one.
		 */
		struct path_rule *rule = policy_add_path(
			policy, PATH_READ, path,
			xasprintf("the pid file of process %ld, which runs outside", pid));
		rule->exact = rule->optional = true;
	}
}

/*
 * PostgreSQL, among others, holds a System V segment with a key for as long as it runs, and works
 * in its data folder. The kernel lists each segment's key first and its creator fifth.
 */
static void protect_databases(struct policy *policy)
{
	auto_close int fd = open("/proc/sysvipc/shm", O_RDONLY | O_CLOEXEC);
	auto_buf struct buf table = { 0 };

	if (fd < 0 || !read_all(fd, SEGMENTS_SIZE_MAX, &table))
		return;
	for (char *rest = table.data, *line; (line = strsep(&rest, "\n"));) {
		long fields[5];

		for (size_t i = 0; i < ARRAY_LEN(fields); i++)
			fields[i] = strtol(line, &line, 10);

		auto_free char *cwd = fields[0] ? directory_of(fields[4]) : NULL;
		if (cwd)
			protect_folder(policy, cwd, cwd);
	}
}

void pid_files_protect(struct policy *policy)
{
	if (!sandbox_can(policy, CAN_HIDE))
		return;
	protect_folder(policy, policy->workspace, policy->workspace);
	vec_each(folder, &policy->fs.pid_folders)
		protect_folder(policy, *folder, policy->workspace);
	protect_databases(policy);
}
