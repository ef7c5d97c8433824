/*
 * The git directory that the sandbox sees. Runs outside, perhaps while the sandbox writes there:
 * it follows no symlink, takes git's own locks, and never lets the host's git open the directory.
 */
#include "work/worktree/internal.h"

#define COPY_SIZE_MAX ((size_t)1 << 30)
#define GIVEN "given" /* in the state: the host's refs as last shown */
#define GIVEN_HEADER "# sbx-refs 1\n"

static void drop(const char *dir, const char *name)
{
	auto_free char *path = path_join(dir, name);
	auto_free char *above = path_parent(path);
	auto_close int parent = open_beneath(AT_FDCWD, above, O_PATH | O_DIRECTORY, 0);

	unlinkat(parent, path_name(path), 0);
}

/* One of git's lock files, which becomes the new content. */
struct lock_file {
	int dir, fd;
	char *name, *lock;
};

static void lock_file_close(struct lock_file *file)
{
	int saved = errno;

	if (file->fd >= 0)
		unlinkat(file->dir, file->lock, 0);
	close_fd(&file->fd);
	close_fd(&file->dir);
	free(file->name);
	free(file->lock);
	errno = saved;
}

#define auto_lock __attribute__((cleanup(lock_file_close)))

static struct lock_file lock_file_open(const char *dir, const char *name)
{
	auto_free char *path = path_join(dir, name);
	auto_free char *above = path_parent(path);
	struct lock_file file = { .name = xstrdup(path_name(path)),
		                  .lock = xasprintf("%s.lock", path_name(path)),
		                  .dir = mkdirs_beneath(AT_FDCWD, above, 0777),
		                  .fd = -1 };

	if (file.dir >= 0)
		file.fd = open_beneath(file.dir, file.lock, O_WRONLY | O_CREAT | O_EXCL, 0666);
	return file;
}

/* `times` may be NULL. */
static bool lock_file_commit(struct lock_file *file, const struct buf *content,
                             const struct timespec *times)
{
	if (file->fd < 0 || !write_all(file->fd, content->data, content->len) ||
	    futimens(file->fd, times) < 0 ||
	    renameat(file->dir, file->lock, file->dir, file->name) < 0)
		return false;
	close_fd(&file->fd);
	return true;
}

/* The time is kept, because git trusts only the index entries that are older than the index. */
static bool copy_index(const char *from_dir, const char *to_dir)
{
	auto_free char *from = path_join(from_dir, "index");
	auto_buf struct buf content = { 0 };
	struct stat st;

	if (lstat(from, &st) < 0 || !read_file(AT_FDCWD, from, COPY_SIZE_MAX, &content))
		return false;

	auto_lock struct lock_file file = lock_file_open(to_dir, "index");
	return lock_file_commit(&file, &content, (struct timespec[]){ st.st_atim, st.st_mtim });
}

static void copy_text(const char *from_dir, const char *to_dir, const char *name)
{
	auto_free char *from = path_join(from_dir, name);
	auto_buf struct buf content = { 0 };

	if (read_file(AT_FDCWD, from, COPY_SIZE_MAX, &content))
		put_file(to_dir, name, buf_str(&content));
}

static bool has_head(const struct worktree *worktree)
{
	auto_free char *path = path_join(worktree->private, "HEAD");
	auto_free char *detached = refs_read(worktree->private, "HEAD");
	auto_buf struct buf text = { 0 };

	return detached || (read_file(AT_FDCWD, path, PATH_MAX, &text) &&
	                    skip_prefix(buf_str(&text), "ref: refs/heads/"));
}

static void drop_stale_locks(const struct worktree *worktree)
{
	static const char *const names[] = { "index",  "HEAD",    "ORIG_HEAD", "packed-refs",
		                             "config", "shallow", "refs/stash" };

	for (size_t i = 0; i <= ARRAY_LEN(names); i++) {
		auto_free char *lock =
			xasprintf("%s.lock", i < ARRAY_LEN(names) ? names[i] : worktree->branch);

		drop(worktree->private, lock);
	}
}

bool private_furnish(const struct worktree *worktree, bool alone)
{
	static const char *const copied[] = { "shallow", "info/exclude", "info/attributes" };
	const char *common = worktree->source.common_dir;
	auto_free char *objects = xasprintf("%s/objects\n", common);
	auto_free char *hooks = path_join(common, "hooks");
	auto_free char *head = xasprintf("ref: %s\n", worktree->branch);
	auto_close int dir = mkdirs_beneath(AT_FDCWD, worktree->private, 0700);
	auto_close int branches = dir < 0 ? -1 : mkdirs_beneath(dir, WORKTREE_BRANCHES ".", 0777);

	if (branches < 0 || !alone)
		return branches >= 0;
	drop_stale_locks(worktree);
	drop(worktree->private, "commondir");
	drop(worktree->private, "hooks");
	for (size_t i = 0; i < ARRAY_LEN(copied); i++)
		copy_text(common, worktree->private, copied[i]);
	copy_text(worktree->git_dir, worktree->private, "info/sparse-checkout");

	auto_free char *config = private_config(worktree);
	return (symlinkat(hooks, dir, "hooks") == 0 || errno == EEXIST) &&
	       put_file(worktree->private, "objects/info/alternates", objects) &&
	       put_file(worktree->private, "config", config) &&
	       (has_head(worktree) || put_file(worktree->private, "HEAD", head));
}

static bool is_own(const struct ref *ref, const ref_list *given, const ref_list *host)
{
	return !same_object(ref->object, refs_get(given, ref->name)) &&
	       !same_object(ref->object, refs_get(host, ref->name));
}

static bool is_shown(const struct worktree *worktree, const struct ref *ref)
{
	return !streq(ref->name, worktree->branch) && !skip_prefix(ref->name, "refs/sbx/");
}

/* Git inside may have packed the agent's own refs among the host's. */
static void list_refs(const struct worktree *worktree, const ref_list *host, const ref_list *own,
                      struct buf *out)
{
	vec_each(ref, host)
		if (is_shown(worktree, ref) && !ref->target && !refs_get(own, ref->name))
			buf_printf(out, "%s %s\n", ref->object, ref->name);
	vec_each(ref, own)
		buf_printf(out, "%s %s\n", ref->object, ref->name);
}

bool private_show_refs(const struct worktree *worktree, const ref_list *host)
{
	auto_lock struct lock_file file = lock_file_open(worktree->private, "packed-refs");
	auto_refs ref_list given = { 0 };
	auto_refs ref_list packed = { 0 };
	auto_refs ref_list own = { 0 };
	auto_buf struct buf merged = { 0 };
	auto_buf struct buf shown = { 0 };

	if (file.fd < 0)
		return false;
	refs_load(worktree->state, GIVEN, &given);
	refs_load(worktree->private, "packed-refs", &packed);
	vec_each(ref, &packed)
		if (streq(ref->name, worktree->branch) || is_own(ref, &given, host))
			refs_add(&own, ref->name, ref->object);
	list_refs(worktree, host, &own, &merged);
	buf_puts(&shown, GIVEN_HEADER);
	list_refs(worktree, host, &(ref_list){ 0 }, &shown);
	vec_each(ref, host) {
		auto_free char *text = ref->target ? xasprintf("ref: %s\n", ref->target) : NULL;

		if (text && skip_prefix(ref->name, "refs/remotes/"))
			put_file(worktree->private, ref->name, text);
	}
	return (file_holds(worktree->private, "packed-refs", buf_str(&merged)) ||
	        lock_file_commit(&file, &merged, NULL)) &&
	       put_file(worktree->state, GIVEN, shown.data);
}

bool private_set_branch(const struct worktree *worktree, const char *tip, const char *old)
{
	auto_lock struct lock_file file = lock_file_open(worktree->private, worktree->branch);
	auto_free char *now = file.fd < 0 ? NULL : refs_read(worktree->private, worktree->branch);
	auto_buf struct buf line = { 0 };

	buf_printf(&line, "%s\n", tip);
	return same_object(now, old) && lock_file_commit(&file, &line, NULL);
}

bool private_take_index(const struct worktree *worktree)
{
	return copy_index(worktree->git_dir, worktree->private);
}

char *private_copy_index(const struct worktree *worktree)
{
	drop(worktree->state, "index.lock");
	return copy_index(worktree->private, worktree->state) ? path_join(worktree->state, "index")
	                                                      : NULL;
}

static const char *const mirrored[] = { "refs/heads", "refs/tags", "refs/notes" };

static bool is_mirrored(const struct ref *ref)
{
	for (size_t i = 0; i < ARRAY_LEN(mirrored); i++)
		if (path_below(mirrored[i], ref->name))
			return true;
	return false;
}

void private_own_refs(const struct worktree *worktree, const ref_list *host, ref_list *own)
{
	static const char *const singles[] = { "HEAD", "refs/stash" };
	auto_refs ref_list given = { 0 };
	auto_refs ref_list packed = { 0 };
	auto_refs ref_list loose = { 0 };

	refs_load(worktree->state, GIVEN, &given);
	refs_load(worktree->private, "packed-refs", &packed);
	for (size_t i = 0; i < ARRAY_LEN(mirrored); i++)
		refs_read_loose(worktree->private, mirrored[i], &loose);
	refs_sort(&loose);
	vec_each(ref, &loose)
		if (!ref->target && is_shown(worktree, ref) && is_own(ref, &given, host))
			refs_add(own, ref->name, ref->object);
	vec_each(ref, &packed)
		if (is_mirrored(ref) && !refs_get(&loose, ref->name) && is_shown(worktree, ref) &&
		    is_own(ref, &given, host))
			refs_add(own, ref->name, ref->object);
	for (size_t i = 0; i < ARRAY_LEN(singles); i++) {
		auto_free char *object = refs_read(worktree->private, singles[i]);

		if (object)
			refs_add(own, singles[i], object);
	}
	refs_sort(own);
}
