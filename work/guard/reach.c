/*
 * Looking for ways beneath a cover. Runs in the monitor. A lease shows writers and their mappings.
 * Any other descriptor can be opened anew for writing through /proc, so those are looked for there.
 * A look counts only if every thread slept through it, since one that runs can move a descriptor
 * to where the look has already been.
 */
#include "work/guard/reach.h"

#include <ctype.h>
#include <sys/sysmacros.h>

#include "base/copy.h"
#include "base/fd.h"
#include "run/backend.h"

#define DESCRIPTORS_MAX 20000
#define FDINFO_SIZE_MAX 4096
#define STATUS_SIZE_MAX (64 << 10)

struct inode {
	dev_t device;
	ino_t number;
};

struct search {
	VEC(struct inode) inodes;
	int descriptors;
};

static bool has_gone(void)
{
	return errno == ENOENT || errno == ESRCH;
}

/* False if one is within reach already, or they cannot all be listed. */
static bool list_inodes(struct search *search, int dir, const char *name, int depth)
{
	struct stat st;

	if (fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) < 0 || depth > JUDGE_DEPTH_MAX ||
	    search->inodes.len > JUDGE_ENTRIES_MAX)
		return false;

	struct inode inode = { .device = st.st_dev, .number = st.st_ino };
	vec_push(&search->inodes, inode);
	if (!S_ISDIR(st.st_mode))
		return st.st_nlink == 1 &&
		       !is_being_written((struct file_at){ .dir = dir, .name = name });

	auto_dir DIR *list = list_beneath(dir, name);
	for (struct dirent *entry; (entry = next_entry(list));)
		if (!list_inodes(search, dirfd(list), entry->d_name, depth + 1))
			return false;
	return list != NULL;
}

/* A descriptor that waits in a socket's queue could be any. */
static bool has_queued_descriptors(int task, const char *number)
{
	auto_free char *name = xasprintf("fdinfo/%s", number);
	auto_close int fd = open_beneath(task, name, O_RDONLY, 0);
	char text[FDINFO_SIZE_MAX] = "";

	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
		return !has_gone();
	return strstr(text, "scm_fds: ") && !strstr(text, "scm_fds: 0\n");
}

/* The server of a file system is not asked, since it may never answer. */
static bool link_reaches(const struct search *search, int task, const char *link)
{
	struct statx st;

	if (statx(task, link, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &st) < 0)
		return !has_gone();
	vec_each(inode, &search->inodes)
		if (inode->number == st.stx_ino && major(inode->device) == st.stx_dev_major &&
		    minor(inode->device) == st.stx_dev_minor)
			return true;
	return S_ISSOCK(st.stx_mode) && has_queued_descriptors(task, path_name(link));
}

/* A thread that has ended holds nothing, and only root may list its descriptors. */
static bool has_ended(int task)
{
	auto_close int fd = open_beneath(task, "stat", O_RDONLY, 0);
	char text[FDINFO_SIZE_MAX] = "";

	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
		return has_gone();

	const char *state = strrchr(text, ')');
	return state && (skip_prefix(state, ") Z") || skip_prefix(state, ") X"));
}

static bool task_reaches(struct search *search, int tasks, const char *id)
{
	auto_close int task = open_beneath(tasks, id, O_PATH | O_DIRECTORY, 0);
	auto_dir DIR *list = task < 0 ? NULL : list_beneath(task, "fd");

	if (!list)
		return !has_gone() && !has_ended(task);
	for (struct dirent *entry; (entry = next_entry(list));) {
		auto_free char *link = xasprintf("fd/%s", entry->d_name);

		if (++search->descriptors > DESCRIPTORS_MAX || link_reaches(search, task, link))
			return true;
	}
	return link_reaches(search, task, "cwd") || link_reaches(search, task, "exe");
}

/* Each thread may have descriptors and a working directory of its own. */
static bool process_reaches(struct search *search, int proc, const char *pid)
{
	auto_free char *name = xasprintf("%s/task", pid);
	auto_dir DIR *tasks = list_beneath(proc, name);

	if (!tasks)
		return !has_gone();
	for (struct dirent *entry; (entry = next_entry(tasks));)
		if (task_reaches(search, dirfd(tasks), entry->d_name))
			return true;
	return false;
}

/* The first process is sbx's init. */
static bool is_commands_process(const char *name)
{
	return isdigit((unsigned char)*name) && !streq(name, "1");
}

/*
 * The kernel names a place of waiting only for a thread that is off the processor. One that waits
 * to send may hold descriptors that are in no table and no queue.
 */
static bool is_asleep(int task)
{
	auto_buf struct buf place = { 0 };

	if (!read_file(task, "wchan", FDINFO_SIZE_MAX, &place) || !place.len ||
	    streq(place.data, "0"))
		return has_ended(task);
	return !strstr(place.data, "send") && !strstr(place.data, "wait_for_peer");
}

/* Append how often a thread has left the processor, and return how many its process has. */
static long note_switches(int task, struct buf *notes)
{
	auto_buf struct buf status = { 0 };

	if (!read_file(task, "status", STATUS_SIZE_MAX, &status))
		return 0;

	const char *threads = strstr(buf_str(&status), "\nThreads:");
	const char *switches = strstr(buf_str(&status), "\nvoluntary_ctxt_switches:");
	if (!threads || !switches)
		return 0;
	buf_puts(notes, switches);
	return strtol(threads + strlen("\nThreads:"), NULL, 10);
}

static bool note_sleeping_process(int proc, const char *pid, struct buf *notes)
{
	auto_free char *name = xasprintf("%s/task", pid);
	auto_dir DIR *tasks = list_beneath(proc, name);
	long listed = 0, threads = -1;

	for (struct dirent *entry; (entry = next_entry(tasks)); listed++) {
		auto_close int task =
			open_beneath(dirfd(tasks), entry->d_name, O_PATH | O_DIRECTORY, 0);

		buf_puts(notes, entry->d_name);
		if (task < 0 || !note_switches(task, notes) || !is_asleep(task))
			return false;
		threads = note_switches(task, notes);
	}
	/* A thread that ends can cut the listing short. */
	return listed == threads;
}

/* False unless all of the command's threads sleep. If two notes are equal, none ran in between. */
static bool note_sleepers(DIR *proc, struct buf *notes)
{
	rewinddir(proc);
	for (struct dirent *entry; (entry = next_entry(proc));)
		if (is_commands_process(entry->d_name) &&
		    !note_sleeping_process(dirfd(proc), entry->d_name, notes))
			return false;
	return true;
}

static bool is_reached(DIR *proc, const char *path)
{
	struct search search = { 0 };
	bool reached = !list_inodes(&search, AT_FDCWD, path, 0);

	if (proc)
		rewinddir(proc);
	for (struct dirent *entry; proc && !reached && (entry = next_entry(proc));)
		reached = is_commands_process(entry->d_name) &&
		          process_reaches(&search, dirfd(proc), entry->d_name);
	free(search.inodes.at);
	return reached;
}

bool may_be_reached(const struct guard *guard, const char *path)
{
	if (guard->ending)
		return is_reached(NULL, path);

	auto_dir DIR *proc = backend_list(guard->run, "/proc");
	auto_buf struct buf before = { 0 };
	auto_buf struct buf after = { 0 };

	return !proc || !note_sleepers(proc, &before) || is_reached(proc, path) ||
	       !note_sleepers(proc, &after) || !streq(buf_str(&before), buf_str(&after));
}

void tell_if_uncommitted(const struct guard *guard, const char *path)
{
	auto_close int fd = open_beneath(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
	auto_free char *name = guard_name(guard, path);

	if (fd < 0 || guard_in_git_dir(guard, path) || !vouch_is_committed(&guard->vouch, path, fd))
		guard_tell(
			"changed", path,
			"'%s' runs outside the sandbox, was writable inside for part of the run, "
			"and has changed; if the change is not yours, check it",
			name);
}
