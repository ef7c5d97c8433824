/* Watching directories. Runs in the monitor; a sandbox decides how often the events come. */
#include "run/monitor/dir_watch.h"

#include <linux/magic.h>
#include <signal.h>
#include <sys/vfs.h>

#include "base/fd.h"
#include "run/run.h"
#include "run/signals.h"

/* File systems that older kernel headers do not name. */
#define BCACHEFS_TYPE 0xca451a4e
#define EXFAT_TYPE 0x2011bab0
#define JFS_TYPE 0x3153464a
#define NTFS3_TYPE 0x7366746e
#define ZFS_TYPE 0x2fc12fc1

struct dir_watch {
	loop_fn *fn; /* NULL if the descriptor is no watch */
	void *data;
	bool by_timer; /* `fn` does real work, so it waits for its turn in the loop */
};

static VEC(struct dir_watch) watches; /* indexed by descriptor */

static void fire(size_t fd)
{
	struct dir_watch watch = fd < watches.len ? watches.at[fd] : (struct dir_watch){ 0 };

	if (watch.fn && watch.by_timer)
		loop_timer(0, watch.fn, watch.data);
	else if (watch.fn)
		watch.fn(watch.data);
}

/* Plain SIGIO comes when the user's signal queue is full, and names no descriptor. */
static void dispatch(int signal, int fd)
{
	if (signal != SIGIO) {
		fire((size_t)fd);
		return;
	}
	for (size_t each = 0; each < watches.len; each++)
		fire(each);
}

static void on_signal(const struct signalfd_siginfo *info)
{
	dispatch((int)info->ssi_signo, info->ssi_fd);
}

void watch_collect(void)
{
	sigset_t signals;
	siginfo_t info;

	sigemptyset(&signals);
	sigaddset(&signals, WATCH_SIGNAL);
	sigaddset(&signals, SIGIO);
	while (sigtimedwait(&signals, &info, &(struct timespec){ 0 }) > 0)
		dispatch(info.si_signo, info.si_fd);
}

static bool start(int fd, int events, struct dir_watch watch)
{
	run_on_signal(WATCH_SIGNAL, on_signal);
	run_on_signal(SIGIO, on_signal);
	while (watches.len <= (size_t)fd)
		vec_push(&watches, (struct dir_watch){ 0 });

	/* Whatever the cause, the caller must not take the folder to be absent. */
	if ((!watches.at[fd].fn && fcntl(fd, F_SETSIG, WATCH_SIGNAL) < 0) ||
	    fcntl(fd, F_NOTIFY, events) < 0) {
		errno = EOPNOTSUPP;
		return false;
	}
	watches.at[fd] = watch;
	return true;
}

bool watch_folder(int fd, int events, loop_fn *fn, void *data)
{
	return start(fd, events, (struct dir_watch){ .fn = fn, .data = data });
}

void watch_close(int fd)
{
	if ((size_t)fd < watches.len)
		watches.at[fd].fn = NULL;
	close(fd);
}

bool watch_once(const char *dir, int events, loop_fn *fn)
{
	return watch_once_take(open_beneath(AT_FDCWD, dir, O_RDONLY | O_DIRECTORY, 0), events, fn);
}

bool watch_once_take(int dir, int events, loop_fn *fn)
{
	auto_close int fd = dir;

	if (fd < 0 || !start(fd, events, (struct dir_watch){ .fn = fn, .by_timer = true }))
		return false;
	take_fd(&fd);
	return true;
}

void watch_clear(loop_fn *fn)
{
	for (size_t fd = 0; fd < watches.len; fd++)
		if (watches.at[fd].fn == fn)
			watch_close((int)fd);
}

/* The list is of local file systems, so that one which is not known gets polled. */
bool watch_sees_all(int fd)
{
	static const uint32_t local[] = {
		EXT4_SUPER_MAGIC,
		XFS_SUPER_MAGIC,
		BTRFS_SUPER_MAGIC,
		F2FS_SUPER_MAGIC,
		BCACHEFS_TYPE,
		ZFS_TYPE,
		JFS_TYPE,
		NILFS_SUPER_MAGIC,
		TMPFS_MAGIC,
		RAMFS_MAGIC,
		OVERLAYFS_SUPER_MAGIC,
		ECRYPTFS_SUPER_MAGIC,
		EXFAT_TYPE,
		MSDOS_SUPER_MAGIC,
		NTFS3_TYPE,
		REISERFS_SUPER_MAGIC,
		SQUASHFS_MAGIC,
		ISOFS_SUPER_MAGIC,
		EROFS_SUPER_MAGIC_V1,
	};
	struct statfs st;

	if (fstatfs(fd, &st) < 0)
		return false;
	for (size_t i = 0; i < ARRAY_LEN(local); i++)
		if ((uint32_t)st.f_type == local[i])
			return true;
	return false;
}
