/*
 * Git LFS's pointers and store, as git-lfs's docs/spec.md describes them. Runs outside, where the
 * repository's filters may not, and distrusts both stores: content counts only by its digest.
 */
#include <sha2.h>

#include "base/dirs.h"
#include "base/text/units.h"
#include "work/worktree/internal.h"

#define POINTER_START "version https://git-lfs.github.com/spec/v1\noid sha256:"
#define POINTER_SIZE_MAX 1024
#define OID_LEN 64

const char *lfs_store(const struct worktree *worktree)
{
	static char *store; /* a process works on one repository */
	const struct git git = worktree_git(worktree);

	if (store)
		return store;

	auto_free char *setting = git_text(&git, WORDS("config", "--get", "lfs.storage"));
	auto_free char *top =
		path_join(worktree->source.common_dir, setting && *setting ? setting : "lfs");
	/* A sandbox can make a symlink in the git directory, but cannot change this setting. */
	bool elsewhere = !path_below(worktree->source.common_dir, top) || strstr(top, "/../");
	auto_free char *real = elsewhere ? path_real(top) : xstrdup(top);

	store = path_join(real, "objects");
	return store;
}

static bool is_oid(const char *text)
{
	return strlen(text) == OID_LEN && is_object_name(text);
}

static char *object_path(const char *store, const char *oid)
{
	return xasprintf("%s/%.2s/%.2s/%s", store, oid, oid + 2, oid);
}

static int open_regular(const char *path, struct stat *st)
{
	auto_close int fd = open_beneath(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);

	if (fd < 0 || fstat(fd, st) < 0)
		return -1;
	errno = EINVAL;
	return S_ISREG(st->st_mode) ? take_fd(&fd) : -1;
}

/* Digest the first `size` bytes of `from`, and write them to `to` unless that is -1. */
static bool digest_file(int from, off_t size, int to, struct digest *digest)
{
	char chunk[1 << 16];
	SHA2_CTX context;

	SHA256Init(&context);
	while (size > 0) {
		ssize_t len = read(from, chunk,
		                   size < (off_t)sizeof(chunk) ? (size_t)size : sizeof(chunk));

		if (len < 0 || (to >= 0 && !write_all(to, chunk, (size_t)len)))
			return false;
		if (len == 0)
			break;
		SHA256Update(&context, (const uint8_t *)chunk, (size_t)len);
		size -= len;
	}
	SHA256End(&context, digest->hex);
	return true;
}

static bool file_has_oid(const char *path, const char *oid)
{
	struct stat st;
	auto_close int fd = open_regular(path, &st);
	struct digest digest;

	return fd >= 0 && digest_file(fd, st.st_size, -1, &digest) && streq(digest.hex, oid);
}

/* The object that the pointer file at `path` names, or NULL. Git may have written it with CRLF. */
static char *read_pointer(const char *path)
{
	auto_buf struct buf raw = { 0 };
	auto_buf struct buf text = { 0 };

	if (!read_file(AT_FDCWD, path, POINTER_SIZE_MAX, &raw))
		return NULL;
	for (size_t i = 0; i < raw.len; i++)
		if (raw.data[i] != '\r')
			buf_putc(&text, raw.data[i]);

	const char *rest = skip_prefix(buf_str(&text), POINTER_START);
	auto_free char *oid = rest ? xstrndup(rest, strcspn(rest, "\n")) : NULL;
	return oid && is_oid(oid) ? xstrdup(oid) : NULL;
}

static bool is_pointer(const char *path)
{
	auto_buf struct buf text = { 0 };

	return read_file(AT_FDCWD, path, POINTER_SIZE_MAX, &text) &&
	       skip_prefix(buf_str(&text), "version https://git-lfs.");
}

enum smudged lfs_smudge(const struct worktree *worktree, const char *path)
{
	auto_free char *oid = read_pointer(path);
	auto_free char *object = oid ? object_path(lfs_store(worktree), oid) : NULL;
	struct digest digest;
	struct stat st, pointer;

	if (!oid)
		return is_pointer(path) ? LFS_MISSING : LFS_NO_POINTER;

	auto_close int from = open_regular(object, &st);
	if (from < 0)
		return LFS_MISSING;

	auto_free char *parent = path_parent(path);
	auto_free char *draft = unique_name(path_name(path), ".lfs");
	auto_close int dir = open_beneath(AT_FDCWD, parent, O_PATH | O_DIRECTORY, 0);
	if (dir < 0 || fstatat(dir, path_name(path), &pointer, AT_SYMLINK_NOFOLLOW) < 0)
		return LFS_FAILED;

	auto_close int to =
		open_beneath(dir, draft, O_WRONLY | O_CREAT | O_EXCL, pointer.st_mode & 0777);
	if (to < 0 || !digest_file(from, st.st_size, to, &digest))
		return LFS_FAILED;
	if (!streq(digest.hex, oid))
		return unlinkat(dir, draft, 0) == 0 ? LFS_MISSING : LFS_FAILED;
	return renameat(dir, draft, dir, path_name(path)) == 0 ? LFS_WRITTEN : LFS_FAILED;
}

bool lfs_matches(const struct worktree *worktree, const char *path, const char *blob, bool stored)
{
	struct stat st;
	auto_close int fd = open_regular(path, &st);
	auto_buf struct buf pointer = { 0 };
	struct digest digest;

	if (fd < 0 || (uint64_t)st.st_size > GIT_CONTENT_MAX ||
	    !digest_file(fd, st.st_size, -1, &digest))
		return false;
	buf_printf(&pointer, POINTER_START "%s\nsize %jd\n", digest.hex, (intmax_t)st.st_size);
	if (!streq(git_blob_digest(&pointer, strlen(blob) / 2).hex, blob))
		return false;

	auto_free char *object = stored ? object_path(lfs_store(worktree), digest.hex) : NULL;
	return !stored || file_has_oid(object, digest.hex);
}

struct delivery {
	const struct worktree *worktree;
	bool thorough;
};

/* What is in the way has the wrong content for its name. git-lfs moves such files to "bad" too. */
static bool set_aside_damaged(const char *store, int dir, const char *oid)
{
	auto_free char *top = path_parent(store);
	auto_free char *path = path_join(top, "bad");
	auto_free char *name = unique_name(oid, "");
	auto_close int bad = mkdirs_beneath(AT_FDCWD, path, 0777);

	return bad >= 0 && rename_new(dir, oid, bad, name);
}

static bool install(const char *store, int drafts, const char *draft, const char *oid)
{
	auto_free char *path = object_path(store, oid);
	auto_free char *parent = path_parent(path);
	auto_close int dir = mkdirs_beneath(AT_FDCWD, parent, 0777);

	if (dir < 0)
		return false;
	if (rename_new(drafts, draft, dir, oid))
		return sync_dir(dir);
	return errno == EEXIST &&
	       (file_has_oid(path, oid) || (set_aside_damaged(store, dir, oid) &&
	                                    rename_new(drafts, draft, dir, oid) && sync_dir(dir)));
}

/* A copy, never a link: the sandbox can go on writing to its own file. */
static bool deliver_object(const struct delivery *delivery, const char *path, const char *oid)
{
	const char *store = lfs_store(delivery->worktree);
	auto_free char *target = object_path(store, oid);
	struct stat st, held;
	auto_close int from = open_regular(path, &st);
	auto_close int present = open_regular(target, &held);
	struct digest digest;

	if (from < 0)
		return git_fail("cannot read the LFS object lfs/objects/%.2s/%.2s/%s inside", oid,
		                oid + 2, oid);
	if (present >= 0 &&
	    ((!delivery->thorough && held.st_size == st.st_size) || file_has_oid(target, oid)))
		return true;
	if ((uint64_t)st.st_size > GIT_CONTENT_MAX)
		return git_fail("the LFS object %s is over the limit of %s", oid,
		                size_text(GIT_CONTENT_MAX).text);

	auto_free char *top = path_parent(store);
	auto_free char *tmp = path_join(top, "tmp");
	/* One name for each worktree, so that the next delivery clears what a killed one left. */
	auto_free char *draft = name_for_path(delivery->worktree->path);
	auto_close int drafts = mkdirs_beneath(AT_FDCWD, tmp, 0777);
	if (drafts < 0)
		return git_fail("cannot create '%s': %s", tmp, strerror(errno));
	unlinkat(drafts, draft, 0);

	auto_close int to = open_beneath(drafts, draft, O_WRONLY | O_CREAT | O_EXCL, 0666);
	bool copied = to >= 0 && digest_file(from, st.st_size, to, &digest) && fsync(to) == 0;
	bool sound = copied && streq(digest.hex, oid);
	bool done = sound && install(store, drafts, draft, oid);
	int error = errno;

	unlinkat(drafts, draft, 0);
	if (copied && !sound)
		return git_fail("the LFS object lfs/objects/%.2s/%.2s/%s inside does not match its "
		                "digest",
		                oid, oid + 2, oid);
	return done || git_fail("cannot write '%s': %s", target, strerror(error));
}

/* Objects lie two folders deep. */
static bool deliver_folder(const struct delivery *delivery, const char *path, int depth)
{
	auto_dir DIR *dir = list_beneath(AT_FDCWD, path);

	if (!dir && errno != ENOENT && errno != ENOTDIR && errno != ELOOP)
		return git_fail("cannot read '%s': %s", path, strerror(errno));
	for (struct dirent *entry; (entry = next_entry(dir));) {
		auto_free char *child = path_join(path, entry->d_name);

		if (depth < 2 && !deliver_folder(delivery, child, depth + 1))
			return false;
		if (depth == 2 && is_oid(entry->d_name) &&
		    !deliver_object(delivery, child, entry->d_name))
			return false;
	}
	return true;
}

/*
 * Everything in the private store goes, not only what the new commits point to: git-lfs too leaves
 * in the store whatever it has once been shown, until `git lfs prune`.
 */
bool lfs_deliver(const struct worktree *worktree, bool thorough)
{
	auto_free char *objects = path_join(worktree->private, "lfs/objects");

	return deliver_folder(&(struct delivery){ .worktree = worktree, .thorough = thorough },
	                      objects, 0);
}
