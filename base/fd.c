/* Descriptors and files. Runs in every process; distrusts symlinks and special files. */
#include "base/fd.h"

#include <linux/openat2.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/file_time.h"
#include "base/open_fallback.h"

_Thread_local int file_trouble;

/* These say what is at a path, or that its folder or its server is out of reach. */
static bool is_about_path(int error)
{
	return error == ENOENT || error == ENOTDIR || error == EACCES || error == ELOOP ||
	       error == ENAMETOOLONG || error == EXDEV || error == ENXIO || error == EBADF ||
	       error == ESTALE || error == ENOTCONN;
}

bool note_trouble(bool failed)
{
	if (failed && errno && !is_about_path(errno))
		file_trouble = errno;
	return failed;
}

/* For a call on an open file, which has no excuse. */
static bool note_any_trouble(bool failed)
{
	if (failed && errno)
		file_trouble = errno;
	return failed;
}

bool path_exists(const char *path, struct stat *st)
{
	struct stat unused;

	return !note_trouble(lstat(path, st ? st : &unused) < 0);
}

void close_fd(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(take_fd(fd));
	errno = saved;
}

void close_dir(DIR **dir)
{
	int saved = errno;

	if (*dir)
		closedir(*dir);
	errno = saved;
}

int open_beneath(int dir, const char *path, int flags, mode_t mode)
{
	struct open_how how = {
		.flags = (uint64_t)(flags | O_CLOEXEC),
		.mode = flags & O_CREAT ? mode : 0,
		.resolve = RESOLVE_NO_SYMLINKS | (path[0] == '/' ? 0 : RESOLVE_BENEATH),
	};

	int fd = (int)syscall(SYS_openat2, dir, *path ? path : ".", &how, sizeof(how));

	if (fd < 0 && errno == ENOSYS)
		fd = open_by_walking(dir, path, flags, mode);
	/* Whoever writes hears of a failure, and never takes it for a missing file. */
	note_trouble(fd < 0 && (flags & O_ACCMODE) == O_RDONLY && !(flags & O_CREAT));
	return fd;
}

int mkdirs_beneath(int dir, const char *path, mode_t mode)
{
	int fd = open_beneath(dir, path, O_PATH | O_DIRECTORY, 0);

	if (fd >= 0 || errno != ENOENT || !*path)
		return fd;

	const char *slash = strrchr(path, '/');
	const char *name = slash ? slash + 1 : path;
	auto_free char *above = xstrndup(path, slash == path ? 1
	                                       : slash       ? (size_t)(slash - path)
	                                                     : 0);
	auto_close int parent = mkdirs_beneath(dir, above, mode);

	if (parent < 0 || (mkdirat(parent, name, mode) < 0 && errno != EEXIST))
		return -1;
	return open_beneath(parent, name, O_PATH | O_DIRECTORY, 0);
}

int force_open_folder(int dir, const char *path)
{
	int fd = open_beneath(dir, path, O_PATH | O_DIRECTORY, 0);
	/* Through the descriptor, so that a symlink put in its place is not followed. */
	auto_free char *held = xasprintf("/proc/self/fd/%d", fd);
	struct stat st;

	if (fd >= 0 && fstat(fd, &st) == 0 && (st.st_mode & S_IRWXU) != S_IRWXU)
		chmod(held, (st.st_mode & ALLPERMS) | S_IRWXU);
	return fd;
}

DIR *list_beneath(int dir, const char *path)
{
	return list_take(open_beneath(dir, path, O_RDONLY | O_DIRECTORY, 0));
}

DIR *list_take(int opened)
{
	auto_close int fd = opened;
	DIR *list = fd < 0 ? NULL : fdopendir(fd);

	if (fd >= 0 && !note_any_trouble(!list))
		take_fd(&fd);
	return list;
}

struct dirent *next_entry(DIR *dir)
{
	struct dirent *entry;

	if (!dir)
		return NULL;
	do {
		errno = 0;
		entry = readdir(dir);
	} while (entry && (streq(entry->d_name, ".") || streq(entry->d_name, "..")));
	note_any_trouble(!entry);
	return entry;
}

bool write_all(int fd, const void *bytes, size_t len)
{
	for (size_t done = 0; done < len;) {
		ssize_t wrote = write(fd, (const char *)bytes + done, len - done);

		if (wrote < 0 && errno != EINTR)
			return false;
		if (wrote > 0)
			done += (size_t)wrote;
	}
	return true;
}

bool read_all(int fd, size_t limit, struct buf *out)
{
	char chunk[8192];

	for (size_t total = 0;;) {
		ssize_t got = read(fd, chunk, sizeof(chunk));

		if (got < 0 && errno == EINTR)
			continue;
		note_any_trouble(got < 0 && errno != EBADF && errno != EAGAIN);
		if (got <= 0)
			return got == 0;
		total += (size_t)got;
		if (total > limit) {
			errno = EFBIG;
			return false;
		}
		buf_add(out, chunk, (size_t)got);
	}
}

bool read_file(int dir, const char *path, size_t limit, struct buf *out)
{
	auto_close int fd = open_beneath(dir, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
	struct stat st;

	if (fd < 0 || note_any_trouble(fstat(fd, &st) < 0))
		return false;
	if (!S_ISREG(st.st_mode)) {
		errno = S_ISDIR(st.st_mode) ? EISDIR : EINVAL;
		return false;
	}
	return read_all(fd, limit, out);
}

char *unique_name(const char *name, const char *suffix)
{
	const char *slash = strrchr(name, '/'), *last = slash ? slash + 1 : name;
	unsigned long long number;

	/* Early in a boot there may be no random bytes yet. */
	if (getrandom(&number, sizeof(number), GRND_NONBLOCK) != sizeof(number)) {
		struct timespec now;

		clock_gettime(CLOCK_REALTIME, &now);
		number = (unsigned long long)nanoseconds(now) ^ (unsigned long long)getpid() << 42;
	}
	return xasprintf("%.*s.%016llx%s", (int)(last - name) + 200, name, number, suffix);
}

bool sync_dir(int dir)
{
	auto_close int fd = openat(dir, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	/* Some file systems cannot sync a folder, and one that we cannot read cannot be synced. */
	return fd < 0 ? errno == EACCES : fsync(fd) == 0 || errno == EINVAL;
}

bool rename_new(int from, const char *name, int to, const char *new_name)
{
	struct stat st;

	if (renameat2(from, name, to, new_name, RENAME_NOREPLACE) == 0)
		return true;
	if (errno != EINVAL)
		return false;
	/*
	 * NFS and some FUSE file systems lack the flag. Making a link also fails if the name is
	 * taken.
	 */
	if (linkat(from, name, to, new_name, 0) == 0)
		return unlinkat(from, name, 0) == 0;
	if (fstatat(to, new_name, &st, AT_SYMLINK_NOFOLLOW) == 0)
		errno = EEXIST;
	return errno == ENOENT && renameat(from, name, to, new_name) == 0;
}

static bool write_and_rename(int dir, const char *name, const void *bytes, size_t len, mode_t mode,
                             bool durable)
{
	auto_free char *draft = unique_name(name, ".new");
	auto_close int fd = open_beneath(dir, draft, O_WRONLY | O_CREAT | O_EXCL, mode);

	if (fd < 0)
		return false;
	if (write_all(fd, bytes, len) && (!durable || fsync(fd) == 0) &&
	    renameat(dir, draft, dir, name) == 0)
		return true;

	int saved = errno;
	unlinkat(dir, draft, 0);
	errno = saved;
	return false;
}

bool replace_file(int dir, const char *name, const void *bytes, size_t len, mode_t mode)
{
	return write_and_rename(dir, name, bytes, len, mode, false);
}

bool replace_file_durably(int dir, const char *name, const void *bytes, size_t len, mode_t mode)
{
	return write_and_rename(dir, name, bytes, len, mode, true) && sync_dir(dir);
}

static mode_t caller_mask;

void umask_keep_own_rights(void)
{
	caller_mask = umask(077);
	umask(caller_mask & ~(mode_t)S_IRWXU);
}

void umask_restore(void)
{
	if (caller_mask & S_IRWXU)
		umask(caller_mask);
}

union fd_space {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(PASSED_FDS_MAX * sizeof(int))];
};

bool send_fds(int socket, const void *bytes, size_t len, const int *fds, size_t count)
{
	union fd_space space = { 0 };
	struct iovec data = { (void *)bytes, len };
	struct msghdr message = { .msg_iov = &data, .msg_iovlen = 1 };

	if (count > PASSED_FDS_MAX) {
		errno = EMFILE;
		return false;
	}
	if (count) {
		message.msg_control = &space;
		message.msg_controllen = CMSG_SPACE(count * sizeof(int));
		space.header.cmsg_level = SOL_SOCKET;
		space.header.cmsg_type = SCM_RIGHTS;
		space.header.cmsg_len = CMSG_LEN(count * sizeof(int));
		memcpy(space.bytes + CMSG_LEN(0), fds, count * sizeof(int));
	}
	return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) == (ssize_t)len;
}

ssize_t recv_fds(int socket, void *bytes, size_t len, int *fds, size_t *count)
{
	union fd_space space = { 0 };
	struct iovec data = { bytes, len };
	size_t room = *count < PASSED_FDS_MAX ? *count : PASSED_FDS_MAX;
	struct msghdr message = {
		.msg_iov = &data,
		.msg_iovlen = 1,
		.msg_control = &space,
		.msg_controllen = CMSG_LEN(room * sizeof(int)),
	};
	ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));

	*count = 0;
	if (got >= 0 && room && message.msg_controllen && space.header.cmsg_type == SCM_RIGHTS) {
		*count = (space.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(fds, space.bytes + CMSG_LEN(0), *count * sizeof(int));
	}
	return got;
}

bool close_others(const int *keep, size_t count)
{
	for (unsigned from = STDERR_FILENO + 1;;) {
		unsigned next = UINT_MAX;

		for (size_t i = 0; i < count; i++)
			if (keep[i] >= (int)from && (unsigned)keep[i] < next)
				next = (unsigned)keep[i];
		if (next > from && syscall(SYS_close_range, from, next - 1, 0) < 0)
			return false;
		if (next == UINT_MAX)
			return true;
		from = next + 1;
	}
}
