/*
 * Sparse checkouts. Runs outside, and distrusts the private index: that can only have a file that
 * is absent marked as left out, and gives no content.
 */
#include "base/err.h"
#include "git/config.h"
#include "work/worktree/partial.h"

#define PATTERNS_SIZE_MAX ((size_t)64 << 20)

static bool read_patterns(const char *git_dir, struct buf *out)
{
	auto_free char *path = path_join(git_dir, SPARSE_PATTERNS);

	return read_file(AT_FDCWD, path, PATTERNS_SIZE_MAX, out);
}

static bool is_sparse(const char *git_dir)
{
	if (!has_file(git_dir, SPARSE_PATTERNS))
		return false;

	auto_free char *value = git_text(&(struct git){ .git_dir = git_dir },
	                                 WORDS("config", "--type=bool", "core.sparseCheckout"));
	return value && streq(value, "true");
}

bool sparse_read_patterns(const struct worktree *worktree, struct buf *out)
{
	return is_sparse(worktree->git_dir) && read_patterns(worktree->git_dir, out);
}

/* Without the two keys that say where one checkout is, and without those that match `omitted`. */
static bool list_own_config(const char *git_dir, const char *omitted, struct buf *out)
{
	auto_free char *path = path_join(git_dir, WORKTREE_CONFIG);
	auto_config git_config config = { 0 };

	if (has_file(git_dir, WORKTREE_CONFIG) && !git_config_load(path, &config))
		return false;
	vec_each(entry, &config)
		if (!git_key_matches(entry->key, "core.bare core.worktree") &&
		    !(omitted && git_key_matches(entry->key, omitted)))
			git_config_write(out, entry->key, entry->value);
	return true;
}

/* A record that has lost its index, or that `sbx restore` has brought back, keeps its own. */
static void inherit(const struct worktree *worktree, const char *name, const char *text)
{
	if (text && !has_file(worktree->git_dir, name) && !put_file(worktree->git_dir, name, text))
		die_errno("cannot create '%s/%s'", worktree->git_dir, name);
}

void sparse_inherit(const struct worktree *worktree)
{
	const char *source = worktree->source.git_dir;
	bool sparse = is_sparse(source);
	auto_buf struct buf patterns = { 0 };
	auto_buf struct buf config = { 0 };

	/* A sandbox can make a symlink there, and the copy is shown inside. */
	if (sparse && !read_patterns(source, &patterns))
		die("cannot read '%s/" SPARSE_PATTERNS "': %s; it must be a plain file of at most "
		    "64 MiB, with no symlink on the way",
		    source, strerror(errno));
	if (!list_own_config(source, NULL, &config))
		die("cannot read '%s/" WORKTREE_CONFIG "'; mend it", source);
	inherit(worktree, SPARSE_PATTERNS, sparse ? buf_str(&patterns) : NULL);
	inherit(worktree, WORKTREE_CONFIG, config.len ? buf_str(&config) : NULL);
}

bool sparse_has_other_settings(const struct worktree *worktree)
{
	static const char sparse_keys[] = "core.sparsecheckout* index.sparse";
	auto_buf struct buf own = { 0 };
	auto_buf struct buf source = { 0 };

	if (!worktree->git_dir)
		return false;
	if (!list_own_config(worktree->git_dir, sparse_keys, &own))
		return true;
	/* Started in the worktree itself, sbx has no other checkout to compare it with. */
	if (!streq(worktree->source.git_dir, worktree->git_dir))
		list_own_config(worktree->source.git_dir, sparse_keys, &source);
	return own.len && !streq(buf_str(&own), buf_str(&source));
}

/* The paths whose flag is as `skipped` says. In a sparse index, a folder's ends with a slash. */
static void list_paths(const struct worktree *worktree, const char *git_dir, bool skipped,
                       strings *paths)
{
	auto_free char *path = path_join(git_dir, "index");
	auto_buf struct buf bytes = { 0 };
	auto_index struct index_reader index = { 0 };

	if (!read_file(AT_FDCWD, path, GIT_INDEX_MAX, &bytes) || !bytes.len ||
	    !index_start(&index, fmemopen(bytes.data, bytes.len, "r"),
	                 repo_hash_size(&worktree->source)))
		return;
	for (const struct index_entry *entry; (entry = index_next(&index));)
		if (!(entry->flags & INDEX_STAGE_MASK) &&
		    ((entry->flags & SKIP_WORKTREE) != 0) == skipped)
			vec_push(paths, xstrdup(entry->path));
	vec_sort(paths, by_text);
}

#define auto_paths __attribute__((cleanup(free_strings)))

bool sparse_sides_differ(const struct worktree *worktree)
{
	auto_paths strings outside = { 0 };
	auto_paths strings inside = { 0 };

	if (!has_file(worktree->git_dir, SPARSE_PATTERNS))
		return false;
	list_paths(worktree, worktree->git_dir, true, &outside);
	list_paths(worktree, worktree->private, true, &inside);
	for (size_t i = 0; i < outside.len && i < inside.len; i++)
		if (!streq(outside.at[i], inside.at[i]))
			return true;
	return outside.len != inside.len;
}

static bool has_path(const strings *sorted, const char *path)
{
	return sorted->len && bsearch(&path, sorted->at, sorted->len, sizeof(*sorted->at), by_text);
}

static bool is_left_out(const struct worktree *worktree, const strings *skipped, const char *path)
{
	bool found = has_path(skipped, path);

	for (const char *slash = path; !found && (slash = strchr(slash, '/')); slash++) {
		auto_free char *folder = xstrndup(path, (size_t)(slash - path) + 1);

		found = has_path(skipped, folder);
	}
	return found && !has_file(worktree->path, path);
}

static bool mark_left_out(const struct worktree *worktree, const struct buf *paths)
{
	return !paths->len ||
	       worktree_feed_index(
		       worktree, WORDS("update-index", "--skip-worktree", "-z", "--stdin"), paths);
}

/*
 * A merge that leaves the files alone ignores the patterns. Git would take a new path beyond the
 * cone for a deleted file, and in a partial clone it would try to fetch the content.
 */
bool sparse_stage_skipped(const struct worktree *worktree, const struct buf *entries)
{
	auto_paths strings skipped = { 0 };
	auto_buf struct buf chosen = { 0 };
	auto_buf struct buf paths = { 0 };

	list_paths(worktree, worktree->private, true, &skipped);
	for (size_t at = 0; at < entries->len;) {
		const char *entry = next_field(entries, &at);
		const char *path = strchr(entry, '\t') + 1;

		if (skip_prefix(entry, "000000") || !is_left_out(worktree, &skipped, path))
			continue;
		buf_add(&chosen, entry, strlen(entry) + 1);
		buf_add(&paths, path, strlen(path) + 1);
	}
	return !chosen.len ||
	       (worktree_feed_index(worktree, WORDS("update-index", "-z", "--index-info"),
	                            &chosen) &&
	        mark_left_out(worktree, &paths));
}

void sparse_follow_inside(const struct worktree *worktree)
{
	auto_paths strings skipped = { 0 };
	auto_paths strings present = { 0 };
	auto_buf struct buf paths = { 0 };

	if (!has_file(worktree->git_dir, SPARSE_PATTERNS))
		return;
	list_paths(worktree, worktree->private, true, &skipped);
	list_paths(worktree, worktree->git_dir, false, &present);
	vec_each(path, &present)
		if (is_left_out(worktree, &skipped, *path))
			buf_add(&paths, *path, strlen(*path) + 1);
	mark_left_out(worktree, &paths);
}
