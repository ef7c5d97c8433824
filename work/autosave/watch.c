/*
 * Runs in the snapshot process, and distrusts the tree.
 *
 * Each folder is watched with F_NOTIFY, which takes a descriptor of this process, and nothing from
 * the user's inotify limits. The first event ends the wait, so a busy workspace costs little.
 */
#include "work/autosave/watch.h"

#include <signal.h>
#include <sys/param.h>

#include "base/fd.h"
#include "base/file_time.h"
#include "base/strmap.h"
#include "base/tree_walk.h"
#include "run/monitor/dir_watch.h"
#include "work/snapshot.h"

/* Each keeps an open file, an inode and a mark in the kernel's memory. */
#define WATCHED_FOLDERS_MAX 65536

struct watcher {
	struct strmap left_out;
	int64_t since_ns;
	int descriptor_max;
	VEC(int) folders;
};

/* False if there is no use in waiting: the folder cannot be watched, or has changed already. */
static bool watch(struct watcher *watcher, int parent, const char *name)
{
	int fd = open_beneath(parent, name, O_RDONLY | O_DIRECTORY, 0);
	struct stat st;

	/* A snapshot cannot read it either, and a new mode is an event in its parent. */
	if (fd < 0)
		return errno == EACCES;
	vec_push(&watcher->folders, fd);
	return fd < watcher->descriptor_max &&
	       fcntl(fd, F_NOTIFY, WATCH_CONTENT | DN_ATTRIB) == 0 && fstat(fd, &st) == 0 &&
	       nanoseconds(st.st_ctim) < watcher->since_ns;
}

/* An entry's folder is watched by now, so its time tells of any change that sent no event. */
static enum tree_step visit(const struct tree_entry *entry, void *data)
{
	struct watcher *watcher = data;
	struct statx st;

	if (strmap_get(&watcher->left_out, entry->path))
		return TREE_SKIP_FOLDER;
	if (statx(entry->dir, entry->name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT,
	          STATX_TYPE | STATX_CTIME, &st) < 0)
		return errno == EACCES ? TREE_SKIP_FOLDER : TREE_STOP;
	/* A snapshot enters no mount. */
	if (st.stx_attributes & STATX_ATTR_MOUNT_ROOT)
		return TREE_SKIP_FOLDER;
	if (nanoseconds((struct timespec){ st.stx_ctime.tv_sec, st.stx_ctime.tv_nsec }) >=
	    watcher->since_ns)
		return TREE_STOP;
	if (!S_ISDIR(st.stx_mode))
		return TREE_CONTINUE;
	return watch(watcher, entry->dir, entry->name) ? TREE_CONTINUE : TREE_STOP;
}

static bool watch_root(struct watcher *watcher, const char *root)
{
	auto_close int fd = open_beneath(AT_FDCWD, root, O_PATH | O_DIRECTORY, 0);

	if (fd < 0)
		return errno == ENOENT;
	if (!watch_sees_all(fd) || !watch(watcher, AT_FDCWD, root))
		return false;

	const struct tree_walk walk = { .visit = visit,
		                        .data = watcher,
		                        .depth_max = SNAPSHOT_DEPTH_MAX,
		                        .entries_max = SNAPSHOT_ENTRIES_MAX };
	return !(tree_walk(AT_FDCWD, root, walk) & (TREE_STOPPED | TREE_TOO_MANY));
}

void await_change(const strings *roots, const strings *left_out, int64_t since_ns)
{
	struct watcher watcher = { .since_ns = since_ns };
	bool unchanged = true;
	sigset_t event;

	/* Leave the walk one to list the last folder with. */
	watcher.descriptor_max = (int)MIN(sysconf(_SC_OPEN_MAX) - 1, WATCHED_FOLDERS_MAX);
	vec_each(path, left_out)
		*strmap_put(&watcher.left_out, *path) = &watcher;
	vec_each(root, roots)
		unchanged = unchanged && watch_root(&watcher, *root);
	sigemptyset(&event);
	sigaddset(&event, SIGIO);
	if (unchanged)
		TEMP_FAILURE_RETRY(sigwaitinfo(&event, NULL));
	vec_each(fd, &watcher.folders)
		close(*fd);
	free(watcher.folders.at);
	strmap_free(&watcher.left_out, NULL);
}
