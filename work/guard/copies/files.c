/* Reading and replacing one name in a guarded folder or its copy. Follows no symlink. */
#include <time.h>

#include "base/digest.h"
#include "base/file_time.h"
#include "work/guard/copies/internal.h"

/* File times can be this coarse, so a younger file could change again and keep its stamp. */
#define STAMP_TICK_SECONDS 2

static bool read_content(struct file_at file, struct capture *capture)
{
	char target[PATH_MAX];

	if (S_ISREG(capture->st.st_mode))
		return capture->st.st_size <= CARRIED_SIZE_MAX &&
		       read_file(file.dir, file.name, CARRIED_SIZE_MAX, &capture->bytes);

	ssize_t len = readlinkat(file.dir, file.name, target, sizeof(target));
	if (len > 0)
		buf_add(&capture->bytes, target, (size_t)len);
	return len > 0;
}

void capture_digest(struct capture *capture)
{
	mode_t mode = capture->st.st_mode;
	int kind = mode & S_IXUSR ? IS_PROGRAM : IS_FILE;

	snprintf(capture->version.text, sizeof(capture->version.text), "%c%s",
	         S_ISLNK(mode) ? IS_LINK : kind,
	         digest_sha256(buf_str(&capture->bytes), capture->bytes.len).hex);
}

void capture_take(struct file_at file, struct capture *capture)
{
	*capture = (struct capture){ 0 };
	if (file.dir < 0)
		return;
	if (fstatat(file.dir, file.name, &capture->st, AT_SYMLINK_NOFOLLOW) < 0)
		capture->version.text[0] = errno == ENOENT ? IS_ABSENT : IS_OTHER;
	else if (S_ISDIR(capture->st.st_mode))
		capture->version.text[0] = IS_FOLDER;
	else if (read_content(file, capture))
		capture_digest(capture);
	else
		capture->version.text[0] = IS_OTHER;
}

void capture_free(struct capture *capture)
{
	buf_free(&capture->bytes);
}

static struct stamp stamp_of(const struct stat *st)
{
	return (struct stamp){ .inode = st->st_ino, .changed = nanoseconds(st->st_ctim) };
}

void side_look(struct file_at file, struct sighting *seen)
{
	auto_capture struct capture now = { 0 };
	struct stat st;

	if (seen->stamp.changed && file.dir >= 0 &&
	    fstatat(file.dir, file.name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
	    st.st_ino == seen->stamp.inode && nanoseconds(st.st_ctim) == seen->stamp.changed)
		return;
	capture_take(file, &now);
	*seen = (struct sighting){ .version = now.version };
	/* A write through a mapping moves no time, so a file that is open for one gets no stamp. */
	if (has_content(&now.version) && now.st.st_ctime + STAMP_TICK_SECONDS < time(NULL) &&
	    !is_being_written(file))
		seen->stamp = stamp_of(&now.st);
}

/* The time goes along, since git compares it with the one in its index. */
bool capture_write(const struct capture *capture, struct file_at to, bool durably)
{
	const struct timespec times[2] = { { .tv_nsec = UTIME_OMIT }, capture->st.st_mtim };

	if (kind_of(&capture->version) == IS_LINK)
		return symlinkat(buf_str(&capture->bytes), to.dir, to.name) == 0;

	/* Only the owner's executable bit is part of a version, but root goes by any of the three.
	 */
	mode_t allowed = kind_of(&capture->version) == IS_PROGRAM ? ACCESSPERMS : DEFFILEMODE;
	auto_close int fd = open_beneath(to.dir, to.name, O_WRONLY | O_CREAT | O_EXCL,
	                                 (capture->st.st_mode & allowed) | S_IRUSR);
	return fd >= 0 && write_all(fd, capture->bytes.data, capture->bytes.len) &&
	       futimens(fd, times) == 0 && (!durably || fsync(fd) == 0);
}

static bool has_version(struct file_at file, const struct version *version)
{
	struct sighting now = { 0 };

	side_look(file, &now);
	errno = ESTALE;
	return same_version(&now.version, version);
}

/* Take the file away first and check it then, so that a save at the last moment is not lost. */
static bool remove_version(struct file_at file, const struct version *old, struct file_at draft)
{
	if (kind_of(old) == IS_FOLDER)
		return unlinkat(file.dir, file.name, AT_REMOVEDIR) == 0;
	if (!rename_new(file.dir, file.name, draft.dir, draft.name))
		return false;
	if (has_version(draft, old))
		return unlinkat(draft.dir, draft.name, 0) == 0;
	rename_new(draft.dir, draft.name, file.dir, file.name);
	errno = ESTALE;
	return false;
}

/* Likewise. Some file systems cannot exchange two names; there the earlier check has to do. */
static bool exchange_version(struct file_at file, const struct version *old, struct file_at draft)
{
	if (renameat2(draft.dir, draft.name, file.dir, file.name, RENAME_EXCHANGE) < 0)
		return errno == EINVAL && renameat(draft.dir, draft.name, file.dir, file.name) == 0;
	if (has_version(draft, old))
		return true;
	renameat2(draft.dir, draft.name, file.dir, file.name, RENAME_EXCHANGE);
	errno = ESTALE;
	return false;
}

static bool put_file(struct file_at file, const struct version *old, struct file_at draft)
{
	if (kind_of(old) == IS_FOLDER && !remove_version(file, old, draft))
		return false;
	if (kind_of(old) == IS_FOLDER || kind_of(old) == IS_ABSENT)
		return rename_new(draft.dir, draft.name, file.dir, file.name);
	return exchange_version(file, old, draft);
}

bool side_replace(const char *path, const struct version *old, const struct capture *next,
                  int drafts)
{
	char kind = kind_of(&next->version);
	auto_free char *parent = path_parent(path);
	auto_free char *name = drafts < 0 ? unique_name("", DRAFT_SUFFIX) : xstrdup("draft");
	auto_close int dir = mkdirs_beneath(AT_FDCWD, parent, 0777);
	struct file_at file = { .dir = dir, .name = path_name(path) };
	struct file_at draft = { .dir = drafts < 0 ? dir : drafts, .name = name };

	if (dir < 0 || !has_version(file, old))
		return false;
	if (kind == IS_ABSENT || kind == IS_FOLDER)
		return (kind_of(old) == IS_ABSENT || remove_version(file, old, draft)) &&
		       (kind == IS_ABSENT || mkdirat(dir, file.name, 0777) == 0);

	bool done = capture_write(next, draft, drafts < 0 && kind_of(old) != IS_ABSENT) &&
	            put_file(file, old, draft);
	int saved = errno;

	unlinkat(draft.dir, draft.name, 0);
	errno = saved;
	return done;
}
