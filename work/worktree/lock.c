/* The locks of a repository's worktrees. Runs outside; no sandbox can reach the file. */
#include "base/dirs.h"
#include "base/err.h"
#include "work/worktree/internal.h"

#define LOCKS ".locks" /* one file for the repository, with a byte for each lock */

/* Closing any descriptor of the file would drop every lock, so there is only this one. */
static int locks = -1;

static int lock_control(const struct worktree *worktree, enum lock lock, int command, short type)
{
	auto_free char *key =
		xasprintf("%d %s", lock, lock == LOCK_REPOSITORY ? "" : worktree->name);
	struct digest digest = digest_sha256(key, strlen(key));

	if (locks < 0) {
		auto_free char *parent = path_parent(worktree->state);
		auto_close int dir =
			own_dir_make(DIR_STATE, path_below(own_dir_real(DIR_STATE), parent));

		locks = open_beneath(dir, LOCKS, O_RDWR | O_CREAT, 0600);
	}
	digest.hex[2 * sizeof(off_t) - 1] = '\0';

	struct flock range = { .l_type = type,
		               .l_start = (off_t)strtoull(digest.hex, NULL, 16),
		               .l_len = 1 };
	if (locks < 0 || TEMP_FAILURE_RETRY(fcntl(locks, command, &range)) < 0)
		die_errno("cannot lock '%s'", worktree->state);
	return range.l_type;
}

void worktree_lock(const struct worktree *worktree, enum lock lock)
{
	lock_control(worktree, lock, F_SETLKW, lock == LOCK_RUNNING ? F_RDLCK : F_WRLCK);
}

void worktree_unlock(const struct worktree *worktree, enum lock lock)
{
	lock_control(worktree, lock, F_SETLK, F_UNLCK);
}

bool worktree_is_running(const struct worktree *worktree)
{
	return lock_control(worktree, LOCK_RUNNING, F_GETLK, F_WRLCK) != F_UNLCK;
}

void worktree_forget_locks(void)
{
	locks = -1;
}
