/* File operations for held trees. Runs outside; distrusts every name, type and depth. */
#include "work/tree/files.h"

#include <sched.h>
#include <sys/xattr.h>

#include "base/userns.h"

#define CHUNK (64 << 10)

/* In a user namespace of its own, a process has every right over the files of its own user. */
void override_own_modes(void)
{
	uid_t uid = geteuid();
	gid_t gid = getegid();

	if (uid != 0 && unshare(CLONE_NEWUSER) == 0)
		userns_map_self(uid, gid);
}

bool side_read(int dir, const char *name, struct side *side)
{
	struct stat st;

	*side = (struct side){ 0 };
	if (dir == -1)
		return true;
	if (fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0)
		return errno == ENOENT;
	*side = (struct side){ st.st_mode,
		               st.st_nlink,
		               st.st_dev,
		               st.st_ino,
		               st.st_size,
		               nanoseconds(st.st_mtim),
		               nanoseconds(st.st_ctim) };
	return true;
}

bool side_unchanged(const struct side *before, const struct side *now)
{
	if (!before->mode || S_ISDIR(before->mode))
		return side_mode(before) == side_mode(now);
	/* Adding or replacing one of a file's names changes the ctime of the others. */
	return before->mode == now->mode && before->inode == now->inode &&
	       before->size == now->size && before->mtime == now->mtime &&
	       (before->ctime == now->ctime || before->links > 1 || now->links > 1);
}

mode_t side_mode(const struct side *side)
{
	return side->mode & (S_IFMT | ACCESSPERMS | (S_ISDIR(side->mode) ? S_ISVTX : 0));
}

bool set_mtime(int fd, const char *name, int64_t time)
{
	struct timespec times[] = { { .tv_nsec = UTIME_OMIT },
		                    { .tv_sec = time / 1000000000, .tv_nsec = time % 1000000000 } };

	if (times[1].tv_nsec < 0) {
		times[1].tv_sec--;
		times[1].tv_nsec += 1000000000;
	}
	return (name ? utimensat(fd, name, times, AT_SYMLINK_NOFOLLOW) : futimens(fd, times)) == 0;
}

int open_regular(int dir, const char *path)
{
	auto_close int fd = open_beneath(dir, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return -1;
	errno = EINVAL;
	return S_ISREG(st.st_mode) ? take_fd(&fd) : -1;
}

bool read_content(int dir, const char *path, size_t limit, struct buf *out)
{
	char target[PATH_MAX];

	if (read_file(dir, path, limit, out))
		return true;
	if (errno != ELOOP)
		return false;

	auto_close int link = open_beneath(dir, path, O_PATH | O_NOFOLLOW, 0);
	ssize_t len = link < 0 ? -1 : readlinkat(link, "", target, sizeof(target));
	if (len > 0)
		buf_add(out, target, (size_t)len);
	return len > 0;
}

static bool same_bytes(int a, int b)
{
	static char left[CHUNK], right[CHUNK];

	for (;;) {
		ssize_t got = read(a, left, CHUNK);

		if (got < 0 || read(b, right, CHUNK) != got ||
		    memcmp(left, right, (size_t)got) != 0)
			return false;
		if (got == 0)
			return true;
	}
}

bool same_content(int dir, int other_dir, const char *name, mode_t type)
{
	if (S_ISLNK(type)) {
		auto_buf struct buf a = { 0 };
		auto_buf struct buf b = { 0 };

		return read_content(dir, name, PATH_MAX, &a) &&
		       read_content(other_dir, name, PATH_MAX, &b) &&
		       streq(buf_str(&a), buf_str(&b));
	}

	auto_close int a = open_regular(dir, name);
	auto_close int b = open_regular(other_dir, name);
	return a >= 0 && b >= 0 && same_bytes(a, b);
}

/* No sandbox can make a device, so every one is a whiteout. */
bool is_whiteout(const struct side *side)
{
	return S_ISCHR(side->mode);
}

bool is_opaque(int dir)
{
	char value = 0;

	return fgetxattr(dir, OPAQUE, &value, 1) == 1 && value == 'y';
}

bool make_whiteout(int dir, const char *name)
{
	return mknodat(dir, name, S_IFCHR, 0) == 0 || errno == EEXIST;
}
