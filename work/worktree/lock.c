/* The locks of a repository's worktrees. Runs outside; no sandbox can reach the file. */
#include "state/lock.h"
#include "base/dirs.h"
#include "base/err.h"
#include "work/worktree/internal.h"

#define LOCKS ".locks" /* one file for the repository, with a byte for each lock */

/* Closing any descriptor of the file would drop every lock, so there is only this one. */
static int locks = -1;

static int locks_file(const struct worktree *worktree)
{
	if (locks < 0) {
		auto_free char *parent = path_parent(worktree->state);
		auto_close int dir =
			own_dir_make(DIR_STATE, path_below(own_dir_real(DIR_STATE), parent));

		locks = open_beneath(dir, LOCKS, O_RDWR | O_CREAT, 0600);
	}
	if (locks < 0)
		die_errno("cannot lock '%s'", worktree->state);
	return locks;
}

static char *key_of(const struct worktree *worktree, enum lock lock)
{
	return xasprintf("%d %s", lock, worktree->name);
}

/* False if `how` has LOCK_NB and another process holds the lock. */
static bool set_lock(const struct worktree *worktree, enum lock lock, int how)
{
	auto_free char *key = key_of(worktree, lock);
	bool set = lock_posix(locks_file(worktree), key, how);

	if (!set && (errno != EWOULDBLOCK || !(how & LOCK_NB)))
		die_errno("cannot lock '%s'", worktree->state);
	return set;
}

static bool is_held(const struct worktree *worktree, enum lock lock, int how, pid_t *holder)
{
	auto_free char *key = key_of(worktree, lock);
	int held = lock_posix_holder(locks_file(worktree), key, how, holder);

	if (held < 0)
		die_errno("cannot lock '%s'", worktree->state);
	return held;
}

static bool is_stopped(pid_t pid)
{
	auto_free char *path = xasprintf("/proc/%d/status", pid);
	auto_buf struct buf status = { 0 };

	return read_file(AT_FDCWD, path, 1 << 16, &status) &&
	       strstr(buf_str(&status), "\nState:\tT");
}

/* Waiting is usual, and is not mentioned unless the holder is stopped, as after Ctrl-Z. */
void worktree_lock(const struct worktree *worktree, enum lock lock)
{
	int how = lock == LOCK_RUNNING ? LOCK_SH : LOCK_EX;
	pid_t holder;

	if (set_lock(worktree, lock, how | LOCK_NB))
		return;
	if (is_held(worktree, lock, how, &holder) && is_stopped(holder))
		say("waiting for process %d, which was stopped while it worked on the worktree "
		    "'%s'; to let it go on, run 'kill -CONT %d'",
		    holder, worktree->name, holder);
	set_lock(worktree, lock, how);
}

void worktree_unlock(const struct worktree *worktree, enum lock lock)
{
	set_lock(worktree, lock, LOCK_UN);
}

bool worktree_is_locked(const struct worktree *worktree, enum lock lock)
{
	pid_t holder;

	return is_held(worktree, lock, LOCK_EX, &holder);
}

bool worktree_is_running(const struct worktree *worktree)
{
	return worktree_is_locked(worktree, LOCK_RUNNING);
}

void worktree_forget_locks(void)
{
	locks = -1;
}
