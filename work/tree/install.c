/*
 * Carrying out one change on the host. Runs outside, and distrusts both trees: no symlink is
 * followed, and nothing of a held file comes along but its bytes, permissions and time.
 */
#include "work/tree/install.h"

#include <inttypes.h>
#include <search.h>
#include <signal.h>
#include <sys/sendfile.h>

#include "base/path.h"
#include "git/index.h"

#define COPY_STEP (32 << 20)
#define COMPARED_SIZE_MAX (16 << 20)
#define SQUEEZED_NS 1000000
#define LOCK_TRIES 100
#define LOCK_RETRY_US 50000

struct installer installer_new(int64_t created, int64_t applying, struct quarantine kept)
{
	struct installer installer = { .created = created, .applying = applying, .kept = kept };

	snprintf(installer.draft, sizeof(installer.draft), ".sbx-apply-%" PRIx64, created);
	return installer;
}

/* Is the content of the file or symlink `dir`/`name` exactly one of the blobs? */
static bool is_stored(const struct blob_set *stored, int dir, const char *name)
{
	auto_buf struct buf content = { 0 };

	return stored->names.len && read_content(dir, name, COMPARED_SIZE_MAX, &content) &&
	       strmap_get(&stored->names, git_blob_digest(&content, stored->hash_size).hex);
}

/* Any `git status` may rewrite the index, without changing what it stages. */
static bool stages_the_same(int dir, const char *name, const struct change *change)
{
	auto_close int fd = change->staged ? open_regular(dir, name) : -1;
	struct digest digest;

	return fd >= 0 && index_digest(fd, &digest) && streq(digest.hex, change->staged);
}

static bool is_as_scanned(int dir, const struct change *change)
{
	const char *name = path_name(change->below);
	struct side now;

	if (!side_read(dir, name, &now))
		return false;
	if (side_unchanged(&change->host, &now) || stages_the_same(dir, name, change))
		return true;
	errno = ESTALE;
	return false;
}

/*
 * The host's file has been given the draft's name, so nobody saves to it any more. Is it still the
 * file that was checked just before? The rename has changed its ctime.
 */
static bool was_displaced_as_checked(const struct installer *installer, int dir,
                                     const struct change *change, bool stored)
{
	struct side now;

	if (stored)
		return is_stored(&installer->stored, dir, installer->draft);
	if (!side_read(dir, installer->draft, &now))
		return false;
	now.ctime = change->host.ctime;
	return side_unchanged(&change->host, &now) ||
	       stages_the_same(dir, installer->draft, change);
}

/* A draft that this process did not make may be a file of the user's that was displaced. */
static bool keep_draft(struct installer *installer, int dir, const char *folder)
{
	struct side side;

	if (side_read(dir, installer->draft, &side) && !side.mode)
		return true;

	auto_free char *path = path_join(folder, installer->draft);
	return quarantine_move(&installer->kept, dir, path);
}

static bool free_draft_name(struct installer *installer, int dir, const struct change *change)
{
	auto_free char *folder = path_parent(change->path);

	return keep_draft(installer, dir, folder);
}

static bool remove_file(struct installer *installer, int dir, const struct change *change)
{
	const char *name = path_name(change->below);
	bool stored = is_stored(&installer->stored, dir, name);

	if (!stored && !installer->restoring)
		return quarantine_move(&installer->kept, dir, change->path);
	if (!free_draft_name(installer, dir, change) ||
	    renameat(dir, name, dir, installer->draft) < 0)
		return false;
	if (was_displaced_as_checked(installer, dir, change, stored))
		return unlinkat(dir, installer->draft, 0) == 0;
	if (!rename_new(dir, installer->draft, dir, name))
		free_draft_name(installer, dir, change);
	errno = ESTALE;
	return false;
}

static bool remove_entry(struct installer *installer, int dir, const struct change *change)
{
	if (!is_as_scanned(dir, change))
		return false;
	return S_ISDIR(change->host.mode)
	               ? unlinkat(dir, path_name(change->below), AT_REMOVEDIR) == 0
	               : remove_file(installer, dir, change);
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

/* Holes stay holes, or a file that took no room in the held tree could fill the disk. */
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
 * So the times of the held files are squeezed into the moment before the apply. Older ones were set
 * on purpose. An index keeps its time, by which git tells which entries to distrust.
 */
static bool set_time(const struct installer *installer, int fd, const struct change *change)
{
	int64_t time = change->held.mtime;
	int64_t squeeze = (installer->applying - installer->created) / SQUEEZED_NS + 1;

	if (!installer->restoring && change->role != ROLE_INDEX && time >= installer->created &&
	    time < installer->applying)
		time = installer->applying - (installer->applying - time) / squeeze;
	return set_mtime(fd, NULL, time);
}

static mode_t held_permissions(const struct installer *installer, const struct change *change)
{
	return (installer->restoring ? change->held.mode : side_mode(&change->held)) & ALLPERMS;
}

static bool copy_held(struct installer *installer, const struct change *change, int to)
{
	if (change->source)
		return change->source->copy(change, to);

	auto_close int from = open_regular(change->held_top, change->below);
	return from >= 0 && copy_content(installer, from, to, change->held.size);
}

static bool make_file(struct installer *installer, int dir, const struct change *change)
{
	/* With no name while it is filled, it vanishes if this process is killed. */
	auto_close int to = openat(dir, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
	bool named = to < 0 && errno == EOPNOTSUPP;
	char self[32];

	if (named)
		to = open_beneath(dir, installer->draft, O_WRONLY | O_CREAT | O_EXCL, 0600);
	if (to < 0 || !copy_held(installer, change, to) ||
	    fchmod(to, held_permissions(installer, change)) < 0 ||
	    !set_time(installer, to, change) || (installer->sync_each && fsync(to) < 0))
		return false;
	snprintf(self, sizeof(self), "/proc/self/fd/%d", to);
	return named || linkat(AT_FDCWD, self, dir, installer->draft, AT_SYMLINK_FOLLOW) == 0;
}

static int by_inode(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	return (a->held.inode > b->held.inode) - (a->held.inode < b->held.inode);
}

static bool link_draft(const struct installer *installer, int dir, const struct change *other)
{
	auto_close int from = change_parent(other, other->host_top);

	return from >= 0 && linkat(from, path_name(other->below), dir, installer->draft, 0) == 0;
}

/* A protected file never gets a second name, through which a later run could change it. */
static bool make_hard_link(struct installer *installer, int dir, const struct change *change)
{
	if (change->link_to)
		return link_draft(installer, dir, change->link_to);
	if (change->held.links < 2 || change->protected || change->role != ROLE_FILE)
		return false;

	const struct change **first = tsearch(change, &installer->linked, by_inode);
	return first && *first != change && link_draft(installer, dir, *first);
}

static bool make_draft(struct installer *installer, int dir, const struct change *change)
{
	auto_buf struct buf target = { 0 };

	if (S_ISREG(change->held.mode))
		return make_hard_link(installer, dir, change) || make_file(installer, dir, change);

	bool made =
		S_ISLNK(change->held.mode)
			? change_read_held(change, PATH_MAX, &target) &&
				  symlinkat(buf_str(&target), dir, installer->draft) == 0
			: mkfifoat(dir, installer->draft, held_permissions(installer, change)) == 0;
	return made &&
	       (!installer->restoring || set_mtime(dir, installer->draft, change->held.mtime));
}

static bool remove_own_draft(const struct installer *installer, int dir)
{
	int error = errno;

	unlinkat(dir, installer->draft, 0);
	errno = error;
	return false;
}

/* Put the draft in the place of the host's file. Either way, no draft is left. */
static bool rename_draft(struct installer *installer, int dir, const struct change *change)
{
	const char *name = path_name(change->below), *draft = installer->draft;
	struct side made, back;

	if (!change->host.mode)
		return rename_new(dir, draft, dir, name) || remove_own_draft(installer, dir);
	if (!is_as_scanned(dir, change) || !side_read(dir, draft, &made))
		return remove_own_draft(installer, dir);

	/* What an index stages is kept in the repository; see update_keep_staged(). */
	bool stored = is_stored(&installer->stored, dir, name);
	if (!stored && !installer->restoring && change->role != ROLE_INDEX &&
	    !quarantine_copy(&installer->kept, dir, change->path))
		return remove_own_draft(installer, dir);

	/* An exchange, unlike a rename, destroys nothing that was saved after the check. */
	if (renameat2(dir, draft, dir, name, RENAME_EXCHANGE) < 0)
		return (errno == EINVAL &&
		        quarantine_replace(&installer->kept, dir, change->path, draft)) ||
		       remove_own_draft(installer, dir);
	if (was_displaced_as_checked(installer, dir, change, stored))
		return unlinkat(dir, draft, 0) == 0;

	if (renameat2(dir, draft, dir, name, RENAME_EXCHANGE) == 0 &&
	    side_read(dir, draft, &back) && back.inode == made.inode && back.size == made.size &&
	    back.mtime == made.mtime)
		remove_own_draft(installer, dir);
	else
		free_draft_name(installer, dir, change);
	errno = ESTALE;
	return false;
}

static bool install_folder(const struct installer *installer, int dir, const struct change *change)
{
	const char *name = path_name(change->below);
	mode_t mode = held_permissions(installer, change);
	struct stat st;

	/* A folder made meanwhile serves as it is. Git makes them as it stores objects. */
	if (!change->host.mode && mkdirat(dir, name, mode) < 0)
		return errno == EEXIST && fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
		       S_ISDIR(st.st_mode);

	/* The setgid bit is the host's to give. */
	auto_close int fd = open_beneath(dir, name, O_RDONLY | O_DIRECTORY, 0);
	if (fd < 0 || fstat(fd, &st) < 0)
		return false;
	if (!installer->restoring)
		mode |= st.st_mode & (S_ISUID | S_ISGID);
	return (st.st_mode & ALLPERMS) == mode || fchmod(fd, mode) == 0;
}

static bool install_file(struct installer *installer, int dir, const struct change *change)
{
	if (!make_draft(installer, dir, change))
		return remove_own_draft(installer, dir);
	return rename_draft(installer, dir, change) && (!installer->sync_each || sync_dir(dir));
}

/* A lock of the installer's holds the draft's name, so that one which a kill left can be told. */
bool install_unlock(const struct installer *installer, int dir, const char *name)
{
	auto_buf struct buf text = { 0 };

	return read_file(dir, name, sizeof(installer->draft), &text) &&
	       streq(buf_str(&text), installer->draft) && unlinkat(dir, name, 0) == 0;
}

static bool take_lock(const struct installer *installer, int dir, const char *name)
{
	auto_close int fd = open_beneath(dir, installer->draft, O_WRONLY | O_CREAT | O_EXCL, 0644);

	install_unlock(installer, dir, name);
	if (fd < 0 || !write_all(fd, installer->draft, strlen(installer->draft)))
		return remove_own_draft(installer, dir);
	for (int tries = 0; !rename_new(dir, installer->draft, dir, name); tries++) {
		if (errno != EEXIST || tries == LOCK_TRIES) {
			errno = errno == EEXIST ? EDEADLK : errno;
			return remove_own_draft(installer, dir);
		}
		usleep(LOCK_RETRY_US);
	}
	return true;
}

/* Git changes a file only while it holds NAME.lock. Signals wait, so that none leaves it. */
static bool under_lock(struct installer *installer, int dir, const struct change *change,
                       bool (*step)(struct installer *, int, const struct change *))
{
	auto_free char *lock = xasprintf("%s.lock", path_name(change->below));
	sigset_t all, before;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);

	bool locked = take_lock(installer, dir, lock);
	bool done = locked && step(installer, dir, change);
	int error = errno;

	if (locked)
		unlinkat(dir, lock, 0);
	sigprocmask(SIG_SETMASK, &before, NULL);
	errno = error;
	return done;
}

bool install_removal(struct installer *installer, struct change *change)
{
	auto_close int dir = change_parent(change, change->host_top);
	bool locked = change->locked && !S_ISDIR(change->host.mode);

	if (dir < 0 || !(locked ? under_lock(installer, dir, change, remove_entry)
	                        : remove_entry(installer, dir, change)))
		return false;
	change->host = (struct side){ 0 };
	return true;
}

bool install_held(struct installer *installer, const struct change *change)
{
	auto_close int dir = change_parent(change, change->host_top);

	if (dir < 0)
		return false;
	if (S_ISDIR(change->held.mode))
		return install_folder(installer, dir, change);
	if (!free_draft_name(installer, dir, change))
		return false;
	/* The files that git locks, such as the index, are at the top of its directory. */
	if (change->locked ||
	    (change->in_git && !strchr(path_below(change->git_dir, change->path), '/')))
		return under_lock(installer, dir, change, install_file);
	return install_file(installer, dir, change);
}

void install_recover(struct installer *installer, const char *path, bool is_git_dir)
{
	auto_dir DIR *dir = list_beneath(AT_FDCWD, path);

	if (!dir)
		return;
	keep_draft(installer, dirfd(dir), path);
	for (struct dirent *entry; is_git_dir && (entry = next_entry(dir));)
		if (has_suffix(entry->d_name, ".lock"))
			install_unlock(installer, dirfd(dir), entry->d_name);
}
