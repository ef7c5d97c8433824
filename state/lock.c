/* Locks between runs of sbx. Runs outside. */
#include "state/lock.h"

#include "base/digest.h"
#include "base/fd.h"

#define CREATE_ATTEMPTS 8
/* 60 bits, so that the offset is positive. */
#define OFFSET_DIGITS 15

bool lock_take(int fd, int how)
{
	return TEMP_FAILURE_RETRY(flock(fd, how)) == 0;
}

bool lock_unless_busy(int fd)
{
	return lock_take(fd, LOCK_EX | LOCK_NB) || errno != EWOULDBLOCK;
}

void lock_release(int fd)
{
	flock(fd, LOCK_UN);
}

int lock_open(int dir, const char *path, int flags, int how)
{
	auto_close int fd = open_beneath(dir, path, flags, flags & O_CREAT ? 0600 : 0);

	return fd >= 0 && lock_take(fd, how) ? take_fd(&fd) : -1;
}

bool lock_is_linked(int fd)
{
	struct stat st;

	return fstat(fd, &st) == 0 && st.st_nlink > 0;
}

int lock_create(int dir, const char *name)
{
	for (int attempt = 0; attempt < CREATE_ATTEMPTS; attempt++) {
		auto_close int fd = open_beneath(dir, name, O_RDWR | O_CREAT, 0600);

		if (fd < 0 || !lock_take(fd, LOCK_EX) || lock_is_linked(fd))
			return take_fd(&fd);
	}
	return -1;
}

static struct flock range_for(const char *key, int how)
{
	struct flock range = { .l_type = F_UNLCK };

	if (how != LOCK_UN)
		range.l_type = how & LOCK_EX ? F_WRLCK : F_RDLCK;
	if (key) {
		struct digest digest = digest_sha256(key, strlen(key));

		digest.hex[OFFSET_DIGITS] = '\0';
		range.l_start = (off_t)strtoull(digest.hex, NULL, 16);
		range.l_len = 1;
	}
	return range;
}

bool lock_posix(int fd, const char *key, int how)
{
	struct flock range = range_for(key, how);
	int command = how & (LOCK_NB | LOCK_UN) ? F_SETLK : F_SETLKW;

	if (TEMP_FAILURE_RETRY(fcntl(fd, command, &range)) == 0)
		return true;
	/* POSIX allows either error for a lock that another holds. */
	if (errno == EACCES)
		errno = EWOULDBLOCK;
	return false;
}

int lock_posix_holder(int fd, const char *key, int how, pid_t *pid)
{
	struct flock range = range_for(key, how);

	*pid = 0;
	if (TEMP_FAILURE_RETRY(fcntl(fd, F_GETLK, &range)) < 0)
		return -1;
	if (range.l_type == F_UNLCK)
		return 0;
	*pid = range.l_pid;
	return 1;
}
