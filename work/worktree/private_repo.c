/*
 * The git directory that the sandbox sees. Runs outside, perhaps while the sandbox writes there:
 * it follows no symlink, takes git's own locks, and never lets the host's git open the directory.
 */
#include "work/worktree/partial.h"

#define COPY_SIZE_MAX ((size_t)1 << 30)
#define GIVEN "given" /* in the state: the host's refs as last shown */
#define LOG_DEPTH_MAX 64
#define GIVEN_HEADER "# sbx-refs 1\n"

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
static bool read_index(const char *dir, struct buf *content, struct timespec times[2])
{
	auto_free char *path = path_join(dir, "index");
	struct stat st;

	if (lstat(path, &st) < 0 || !read_file(AT_FDCWD, path, COPY_SIZE_MAX, content))
		return false;
	times[0] = st.st_atim;
	times[1] = st.st_mtim;
	return true;
}

/* Lists of lines that git inside needs. The last is the worktree's own; the rest are shared. */
static const char *const copied[] = { "shallow", "info/exclude", "info/attributes",
	                              SPARSE_PATTERNS };

static bool read_below(const char *dir, const char *name, struct buf *text)
{
	auto_free char *path = path_join(dir, name);

	return read_file(AT_FDCWD, path, COPY_SIZE_MAX, text);
}

static void note_lines(struct strmap *known, const char *text)
{
	auto_free char *copy = xstrdup(text);

	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));)
		*strmap_put(known, line) = known;
}

/*
 * Append the lines of the file inside that are neither in `host` nor were given at the last start.
 */
static void list_added_lines(const struct worktree *worktree, const char *name, const char *host,
                             struct buf *out)
{
	auto_free char *record = xasprintf(GIVEN_FILES "%s", name);
	auto_buf struct buf given = { 0 };
	auto_buf struct buf inside = { 0 };
	struct strmap known = { 0 };

	read_below(worktree->state, record, &given);
	if (!read_below(worktree->private, name, &inside) || !inside.len ||
	    streq(buf_str(&inside), buf_str(&given)))
		return;
	note_lines(&known, buf_str(&given));
	note_lines(&known, host);
	for (char *rest = inside.data, *line; (line = strsep(&rest, "\n"));)
		if (*line && !strmap_get(&known, line))
			buf_printf(out, "%s\n", line);
}

static void read_host_lines(const struct worktree *worktree, size_t which, struct buf *out)
{
	const char *dir =
		which == ARRAY_LEN(copied) - 1 ? worktree->git_dir : worktree->source.common_dir;

	if (dir && read_below(dir, copied[which], out) && out->len &&
	    out->data[out->len - 1] != '\n')
		buf_putc(out, '\n');
}

static void put_lines(const char *dir, const char *name, const char *text)
{
	if (*text)
		put_file(dir, name, text);
	else
		drop_file(dir, name);
}

/* Sparse patterns make sense only as a whole. Those set inside stay until the host's change. */
static bool keeps_own_patterns(const struct worktree *worktree, const char *record,
                               const char *host)
{
	return *host && file_holds(worktree->state, record, host) &&
	       has_file(worktree->private, SPARSE_PATTERNS);
}

/* The host's lines, and after them those that were added inside. */
static void copy_lines(const struct worktree *worktree, size_t which)
{
	auto_free char *record = xasprintf(GIVEN_FILES "%s", copied[which]);
	auto_buf struct buf host = { 0 };
	auto_buf struct buf merged = { 0 };

	read_host_lines(worktree, which, &host);

	bool patterns = streq(copied[which], SPARSE_PATTERNS);
	if (patterns && keeps_own_patterns(worktree, record, buf_str(&host)))
		return;
	buf_puts(&merged, buf_str(&host));
	if (!patterns || !host.len)
		list_added_lines(worktree, copied[which], buf_str(&host), &merged);
	put_lines(worktree->private, copied[which], buf_str(&merged));
	put_lines(worktree->state, record, buf_str(&host));
}

void private_edited_files(const struct worktree *worktree, strings *names)
{
	for (size_t i = 0; i < ARRAY_LEN(copied); i++) {
		auto_buf struct buf host = { 0 };
		auto_buf struct buf added = { 0 };

		read_host_lines(worktree, i, &host);
		list_added_lines(worktree, copied[i], buf_str(&host), &added);
		if (added.len)
			vec_push(names, copied[i]);
	}
}

bool private_has_head(const struct worktree *worktree)
{
	auto_free char *path = path_join(worktree->private, "HEAD");
	auto_free char *detached = refs_read(worktree->private, "HEAD");
	auto_buf struct buf text = { 0 };

	return detached || (read_file(AT_FDCWD, path, PATH_MAX, &text) &&
	                    skip_prefix(buf_str(&text), "ref: refs/heads/"));
}

char *private_branch(const struct worktree *worktree)
{
	auto_free char *head = refs_read_file(worktree->private, "HEAD");
	const char *name = head ? skip_prefix(head, SYMBOLIC_REF) : NULL;
	const char *branch = name && is_ref_name(name) ? skip_prefix(name, "refs/heads/") : NULL;

	return branch ? xstrdup(branch) : NULL;
}

bool private_has_left_branch(const struct worktree *worktree)
{
	auto_free char *usual = xasprintf("ref: %s\n", worktree->branch);

	return private_has_head(worktree) && !file_holds(worktree->private, "HEAD", usual) &&
	       !operation_in_progress(worktree->private);
}

static void drop_stale_locks(const struct worktree *worktree)
{
	static const char *const names[] = { "index",  "HEAD",    "ORIG_HEAD", "packed-refs",
		                             "config", "shallow", "refs/stash" };

	for (size_t i = 0; i <= ARRAY_LEN(names); i++) {
		auto_free char *lock =
			xasprintf("%s.lock", i < ARRAY_LEN(names) ? names[i] : worktree->branch);

		drop_file(worktree->private, lock);
	}
}

bool private_furnish(const struct worktree *worktree, bool alone)
{
	const char *common = worktree->source.common_dir;
	auto_free char *objects = xasprintf("%s/objects\n", common);
	auto_free char *hooks = path_join(common, "hooks");
	auto_free char *head = xasprintf("ref: %s\n", worktree->branch);
	auto_close int dir = mkdirs_beneath(AT_FDCWD, worktree->private, 0700);
	auto_close int branches = dir < 0 ? -1 : mkdirs_beneath(dir, WORKTREE_BRANCHES ".", 0777);

	if (branches < 0 || !alone)
		return branches >= 0;
	drop_stale_locks(worktree);
	drop_file(worktree->private, "commondir");
	drop_file(worktree->private, "hooks");
	for (size_t i = 0; i < ARRAY_LEN(copied); i++)
		copy_lines(worktree, i);
	return (symlinkat(hooks, dir, "hooks") == 0 || errno == EEXIST) &&
	       put_file(worktree->private, "objects/info/alternates", objects) &&
	       private_write_config(worktree) &&
	       (private_has_head(worktree) || put_file(worktree->private, "HEAD", head));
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

/* Both locks are held throughout, so git inside sees the branch and the index change together. */
bool private_adopt(const struct worktree *worktree, const char *tip, const char *old_tip,
                   const struct digest *old_index)
{
	auto_lock struct lock_file index = lock_file_open(worktree->private, "index");
	auto_lock struct lock_file branch = lock_file_open(worktree->private, worktree->branch);
	auto_free char *now = refs_read(worktree->private, worktree->branch);
	auto_buf struct buf content = { 0 };
	auto_buf struct buf line = { 0 };
	struct timespec times[2];

	if (index.fd < 0 || branch.fd < 0 || !read_index(worktree->git_dir, &content, times))
		return false;
	if (!same_object(now, old_tip) ||
	    !streq(staged_digest(worktree->private).hex, old_index->hex)) {
		errno = EAGAIN;
		return false;
	}
	buf_printf(&line, "%s\n", tip);
	/* Killed in between, this leaves the branch behind, and the next sync moves it. */
	return lock_file_commit(&index, &content, times) &&
	       (same_object(tip, now) || lock_file_commit(&branch, &line, NULL));
}

char *private_copy_index(const struct worktree *worktree)
{
	auto_buf struct buf content = { 0 };
	struct timespec times[2];

	if (!read_index(worktree->private, &content, times))
		return NULL;
	drop_file(worktree->state, "index.lock");

	auto_lock struct lock_file file = lock_file_open(worktree->state, "index");
	return lock_file_commit(&file, &content, times) ? path_join(worktree->state, "index")
	                                                : NULL;
}

bool private_changed_refs(const struct worktree *worktree, const ref_list *host,
                          const char *const *folders, ref_list *own)
{
	auto_refs ref_list given = { 0 };
	auto_refs ref_list packed = { 0 };
	auto_refs ref_list loose = { 0 };
	bool whole = true;

	for (const char *const *folder = folders; *folder; folder++)
		whole = refs_read_loose(worktree->private, *folder, &loose) && whole;
	refs_sort(&loose);
	refs_load(worktree->state, GIVEN, &given);
	/* sbx writes this file out of order, for which refs_load() returns false. */
	refs_load(worktree->private, "packed-refs", &packed);
	vec_each(ref, &loose)
		if (!ref->target && is_shown(worktree, ref) && is_own(ref, &given, host))
			refs_add(own, ref->name, ref->object);
	vec_each(ref, &packed)
		for (const char *const *folder = folders; *folder; folder++)
			if (path_below(*folder, ref->name) && !refs_get(&loose, ref->name) &&
			    is_shown(worktree, ref) && is_own(ref, &given, host))
				refs_add(own, ref->name, ref->object);
	refs_sort(own);
	return whole && has_file(worktree->private, "packed-refs");
}

/* Each line of a reflog starts "OLD NEW ", and each OLD was the NEW of a line or has expired. */
static void read_logs(const char *path, int depth, strings *objects)
{
	auto_dir DIR *dir = depth < LOG_DEPTH_MAX ? list_beneath(AT_FDCWD, path) : NULL;
	auto_buf struct buf text = { 0 };

	for (struct dirent *entry; (entry = next_entry(dir));) {
		auto_free char *child = path_join(path, entry->d_name);

		read_logs(child, depth + 1, objects);
	}
	if (dir || !read_file(AT_FDCWD, path, REFS_SIZE_MAX, &text))
		return;
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
		strsep(&line, " ");

		const char *object = strsep(&line, " ");
		if (object && is_object_name(object))
			vec_push(objects, xstrdup(object));
	}
}

void private_read_log(const struct worktree *worktree, const char *name, strings *objects)
{
	auto_free char *path = path_join(worktree->private, name);

	read_logs(path, 0, objects);
}
