/* Taking turns at a login. Runs in the login process. */
#include "net/login/lock.h"

#include <time.h>

#include "base/fd.h"
#include "base/path.h"
#include "state/lock.h"

#define STALE_SECONDS 60

/* The flock() is held, so no other run of sbx takes over the same stale folder. */
static bool make_folder(const char *path)
{
	struct stat st;

	if (mkdir(path, 0700) == 0)
		return true;
	if (errno != EEXIST)
		return false;
	if (lstat(path, &st) == 0 && time(NULL) - st.st_mtime > STALE_SECONDS && rmdir(path) == 0 &&
	    mkdir(path, 0700) == 0)
		return true;
	errno = EAGAIN;
	return false;
}

static bool lock_file(struct login_lock *lock, int fd)
{
	if (fd >= 0)
		vec_push(&lock->files, fd);
	return fd >= 0 && lock_take(fd, LOCK_EX | LOCK_NB);
}

/* Where sbx cannot make a lock, the program cannot either. */
static bool nobody_could(void)
{
	return errno == ENOENT || errno == EACCES || errno == EROFS;
}

bool login_lock_take(struct login_lock *lock, const char *own_file, const strings *files,
                     const strings *folders)
{
	auto_free char *parent = path_parent(own_file);
	auto_close int dir = mkdirs_beneath(AT_FDCWD, parent, 0700);
	bool taken = dir >= 0 && lock_file(lock, open_beneath(dir, path_name(own_file),
	                                                      O_RDWR | O_CREAT, 0600));

	lock->held = true;
	for (size_t i = 0; taken && i < files->len; i++)
		taken = lock_file(lock,
		                  open_beneath(AT_FDCWD, files->at[i], O_RDWR | O_CREAT, 0600)) ||
		        nobody_could();
	for (size_t i = 0; taken && i < folders->len; i++) {
		if (make_folder(folders->at[i]))
			vec_push(&lock->folders, folders->at[i]);
		else
			taken = nobody_could();
	}
	if (!taken) {
		int error = errno;

		login_lock_release(lock);
		errno = error;
	}
	return taken;
}

void login_lock_touch(const struct login_lock *lock)
{
	vec_each(folder, &lock->folders)
		utimensat(AT_FDCWD, *folder, NULL, AT_SYMLINK_NOFOLLOW);
}

void login_lock_release(struct login_lock *lock)
{
	while (lock->folders.len)
		rmdir(lock->folders.at[--lock->folders.len]);
	while (lock->files.len)
		close_fd(&lock->files.at[--lock->files.len]);
	lock->held = false;
}
