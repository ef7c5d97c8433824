/* Replacing a git config file under git's lock. Runs outside; follows no symlink. */

#include "base/fd.h"
#include "base/path.h"
#include "base/spawn.h"
#include "work/config.h"

/* Git holds the lock for a millisecond, unless the machine is very busy. */
#define LOCK_ATTEMPTS 400
#define LOCK_RETRY_US 5000

static int take_lock(int dir, const char *lock)
{
	for (int attempt = 1;; attempt++) {
		int fd = open_beneath(dir, lock, O_WRONLY | O_CREAT | O_EXCL, 0600);

		if (fd >= 0 || errno != EEXIST || attempt == LOCK_ATTEMPTS)
			return fd;
		usleep(LOCK_RETRY_US);
	}
}

static bool still_holds(int dir, const char *name, const struct buf *old)
{
	auto_buf struct buf now = { 0 };

	if (!read_file(dir, name, GIT_CONFIG_SIZE_MAX, &now))
		return false;
	errno = ESTALE;
	return now.len == old->len && !memcmp(buf_str(&now), buf_str(old), now.len);
}

/* As in git, the lock file is also the draft. Returns 0 or an errno. */
static int swap(const char *path, const struct buf *old, const struct buf *new,
                struct quarantine *kept)
{
	const char *name = path_name(path);
	auto_free char *parent = path_parent(path);
	auto_free char *lock = xasprintf("%s.lock", name);
	auto_close int dir = open_beneath(AT_FDCWD, parent, O_PATH | O_DIRECTORY, 0);
	auto_close int fd = dir < 0 ? -1 : take_lock(dir, lock);
	struct stat st;

	if (fd < 0)
		return errno;
	/* An editor takes no lock, so the comparison comes after the slow flush. */
	if (fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
	    fchmod(fd, st.st_mode & ACCESSPERMS) == 0 && write_all(fd, new->data, new->len) &&
	    fsync(fd) == 0 && still_holds(dir, name, old) &&
	    (!kept || quarantine_copy(kept, dir, path)) && renameat(dir, lock, dir, name) == 0)
		return 0;

	int error = errno;
	unlinkat(dir, lock, 0);
	return error;
}

/* A child in a session of its own does the work, so that killing sbx leaves no lock behind. */
bool config_swap(const char *path, const struct buf *old, const struct buf *new,
                 struct quarantine *kept)
{
	/* Made now, the label is the same in both processes. */
	if (kept)
		quarantine_label(kept);

	int status;
	if (fork_and_wait(&status)) {
		setsid();
		_exit(swap(path, old, new, kept));
	}
	if (status >= 0)
		errno = WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
	if (kept && status == 0)
		kept->count++;
	return status == 0;
}
