/*
 * Carrying out one change on the host. Runs outside, and distrusts both trees: no symlink is
 * followed, and nothing of a held file comes along but its bytes, permissions and time.
 */
#include "work/review/install.h"

#include <inttypes.h>
#include <search.h>
#include <sys/sendfile.h>

#include "base/path.h"

#define COPY_STEP (32 << 20)
#define SQUEEZED_NS 1000000

/* The name is the same for a second attempt, which so removes what the first one left. */
void installer_init(struct installer *installer, const struct review *review)
{
	*installer = (struct installer){ .review = review };
	snprintf(installer->draft, sizeof(installer->draft), ".sbx-apply-%" PRIx64,
	         review->created);
}

static bool is_as_scanned(int dir, const struct change *change)
{
	struct side now;

	if (!side_read(dir, path_name(change->below), &now))
		return false;
	errno = ESTALE;
	return side_unchanged(&change->host, &now);
}

bool install_removal(struct change *change)
{
	auto_close int dir = change_parent(change, change->host_top);

	if (dir < 0 || !is_as_scanned(dir, change) ||
	    unlinkat(dir, path_name(change->below), S_ISDIR(change->host.mode) ? AT_REMOVEDIR : 0) <
	            0)
		return false;
	change->host = (struct side){ 0 };
	return true;
}

static bool copy_range(struct installer *installer, int from, int to, off_t start, off_t end)
{
	if (lseek(to, start, SEEK_SET) < 0)
		return false;
	while (start < end) {
		size_t step = (size_t)(end - start < COPY_STEP ? end - start : COPY_STEP);
		ssize_t done = copy_file_range(from, &start, to, NULL, step, 0);

		if (done <= 0)
			done = sendfile(to, from, &start, step);
		if (done == 0)
			errno = ESTALE;
		if (done <= 0)
			return false;
		installer->bytes += done;
		installer->progress(installer->data);
	}
	return true;
}

/* Holes stay holes, or a file that took no room in the review could fill the disk. */
static bool copy_content(struct installer *installer, int from, int to, off_t size)
{
	for (off_t end = 0; end < size;) {
		off_t start = lseek(from, end, SEEK_DATA);

		if (start < 0)
			return errno == ENXIO && ftruncate(to, size) == 0;
		end = lseek(from, start, SEEK_HOLE);
		if (end < 0 || !copy_range(installer, from, to, start, end))
			return false;
	}
	return true;
}

/*
 * Build tools must find the files newer than what the host built meanwhile, yet in their own order.
 * So the times of the review are squeezed into the moment before the apply. Older ones were set on
 * purpose.
 */
static bool set_time(const struct review *review, int fd, int64_t time)
{
	int64_t squeeze = (review->applying - review->created) / SQUEEZED_NS + 1;

	if (time >= review->created && time < review->applying)
		time = review->applying - (review->applying - time) / squeeze;

	struct timespec stamp = { time / 1000000000, time % 1000000000 };
	if (stamp.tv_nsec < 0)
		stamp = (struct timespec){ stamp.tv_sec - 1, stamp.tv_nsec + 1000000000 };
	return futimens(fd, (struct timespec[]){ { .tv_nsec = UTIME_OMIT }, stamp }) == 0;
}

static bool make_file(struct installer *installer, int dir, const struct change *change)
{
	auto_close int from = open_regular(change->held_top, change->below);
	/* With no name while it is filled, it vanishes if this process is killed. */
	auto_close int to =
		from < 0 ? -1 : openat(dir, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
	bool named = from >= 0 && to < 0 && errno == EOPNOTSUPP;
	char self[32];

	if (named)
		to = open_beneath(dir, installer->draft, O_WRONLY | O_CREAT | O_EXCL, 0600);
	if (to < 0 || !copy_content(installer, from, to, change->held.size) ||
	    fchmod(to, change->held.mode & ACCESSPERMS) < 0 ||
	    !set_time(installer->review, to, change->held.mtime) ||
	    (installer->sync_each && fsync(to) < 0))
		return false;
	snprintf(self, sizeof(self), "/proc/self/fd/%d", to);
	return named || linkat(AT_FDCWD, self, dir, installer->draft, AT_SYMLINK_FOLLOW) == 0;
}

static int by_inode(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	return (a->held.inode > b->held.inode) - (a->held.inode < b->held.inode);
}

/* A protected file never gets a second name, through which a later run could change it. */
static bool make_hard_link(struct installer *installer, int dir, const struct change *change)
{
	if (change->held.links < 2 || change->protected || change->role != ROLE_FILE)
		return false;

	const struct change **first = tsearch(change, &installer->linked, by_inode);
	if (!first || *first == change)
		return false;

	auto_close int from = change_parent(*first, (*first)->host_top);
	return from >= 0 && linkat(from, path_name((*first)->below), dir, installer->draft, 0) == 0;
}

static bool make_draft(struct installer *installer, int dir, const struct change *change)
{
	auto_buf struct buf target = { 0 };

	if (S_ISLNK(change->held.mode))
		return read_content(change->held_top, change->below, PATH_MAX, &target) &&
		       symlinkat(buf_str(&target), dir, installer->draft) == 0;
	return make_hard_link(installer, dir, change) || make_file(installer, dir, change);
}

static bool rename_draft(int dir, const char *draft, const struct change *change)
{
	const char *name = path_name(change->below);

	if (!change->host.mode && renameat2(dir, draft, dir, name, RENAME_NOREPLACE) == 0)
		return true;
	return is_as_scanned(dir, change) && renameat(dir, draft, dir, name) == 0;
}

static bool install_folder(int dir, const struct change *change)
{
	const char *name = path_name(change->below);
	mode_t mode = side_mode(&change->held) & ALLPERMS;
	struct stat st;

	if (!change->host.mode && mkdirat(dir, name, mode) < 0)
		return false;

	/* The setgid bit is the host's to give. */
	auto_close int fd = open_beneath(dir, name, O_RDONLY | O_DIRECTORY, 0);
	if (fd < 0 || fstat(fd, &st) < 0)
		return false;
	mode |= st.st_mode & (S_ISUID | S_ISGID);
	return (st.st_mode & ALLPERMS) == mode || fchmod(fd, mode) == 0;
}

bool install_held(struct installer *installer, const struct change *change)
{
	auto_close int dir = change_parent(change, change->host_top);

	if (dir < 0)
		return false;
	if (S_ISDIR(change->held.mode))
		return install_folder(dir, change);
	unlinkat(dir, installer->draft, 0);
	if (make_draft(installer, dir, change) && rename_draft(dir, installer->draft, change)) {
		auto_close int list = installer->sync_each
		                              ? open_beneath(dir, "", O_RDONLY | O_DIRECTORY, 0)
		                              : -1;

		return list < 0 || fsync(list) == 0 || errno == EINVAL;
	}

	int error = errno;
	unlinkat(dir, installer->draft, 0);
	errno = error;
	return false;
}
