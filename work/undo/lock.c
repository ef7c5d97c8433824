/*
 * Keeping undos and runs apart, with POSIX locks on undo/lock in sbx's state. An undo locks its
 * workspace's path, and shares a second key for each folder above, so that a run finds it from a
 * workspace at any level.
 */
#include "state/lock.h"

#include "base/dirs.h"
#include "base/err.h"
#include "base/path.h"
#include "work/undo/internal.h"

#define LOCK_FILE "lock"

static char *key_for_above(const char *folder)
{
	return xasprintf("above %s", folder);
}

static void lock_above(int fd, const char *path)
{
	if (streq(path, "/"))
		return;

	auto_free char *parent = path_parent(path);
	auto_free char *key = key_for_above(parent);
	lock_posix(fd, key, LOCK_SH | LOCK_NB);
	lock_above(fd, parent);
}

void undo_lock(const char *workspace)
{
	auto_close int dir = own_dir_make(DIR_STATE, UNDO_DIR);
	int fd = open_beneath(dir, LOCK_FILE, O_RDWR | O_CREAT, 0600);

	if (fd < 0)
		die_errno("cannot make a lock in '%s/" UNDO_DIR "'", own_dir(DIR_STATE));
	if (!lock_posix(fd, workspace, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		die("another undo is at work in '%s'; wait for it to end", workspace);
	lock_above(fd, workspace);
}

static bool is_locked(int fd, const char *key)
{
	pid_t holder;

	return lock_posix_holder(fd, key, LOCK_EX, &holder) > 0;
}

static bool is_locked_at_or_above(int fd, const char *path)
{
	auto_free char *parent = streq(path, "/") ? NULL : path_parent(path);

	return is_locked(fd, path) || (parent && is_locked_at_or_above(fd, parent));
}

void undo_require_none(const char *workspace)
{
	auto_free char *path = path_join(own_dir_real(DIR_STATE), UNDO_DIR "/" LOCK_FILE);
	auto_close int fd = open_beneath(AT_FDCWD, path, O_RDONLY | O_NONBLOCK, 0);
	auto_free char *key = key_for_above(workspace);

	if (fd >= 0 && (is_locked(fd, key) || is_locked_at_or_above(fd, workspace)))
		die("an undo is changing files in '%s'; wait for it to end", workspace);
}
