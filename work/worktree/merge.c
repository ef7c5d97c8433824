/*
 * Merging what is staged inside into the worktree's index, path by path. Runs outside, on trees
 * that have been verified. The developer may be staging at the same moment.
 */
#include "work/worktree/partial.h"

#define INTENT_TO_ADD (0x2000u << 16)
#define ATTEMPTS 4

char *scratch_index(const struct worktree *worktree)
{
	auto_close int state = mkdirs_beneath(AT_FDCWD, worktree->state, 0700);

	unlinkat(state, SCRATCH_INDEX, 0);
	unlinkat(state, SCRATCH_INDEX ".lock", 0);
	return path_join(worktree->state, SCRATCH_INDEX);
}

bool fill_index(const struct worktree *worktree, const struct git *git, const char *tree)
{
	auto_buf struct buf entries = { 0 };
	struct git feeder = *git;

	if (!is_partial_clone(worktree))
		return git_run(git, WORDS("-c", "index.sparse=false", "read-tree", tree), NULL) ==
		       0;
	/* There read-tree would want the content of every file. */
	feeder.input = &entries;
	return git_run(git, WORDS("ls-tree", "-r", "-z", "--full-tree", tree), &entries) == 0 &&
	       git_run(git, WORDS("read-tree", "--empty"), NULL) == 0 &&
	       git_run(&feeder,
	               WORDS("-c", "index.sparse=false", "update-index", "-z", "--index-info"),
	               NULL) == 0;
}

/* Turn diff-tree's ":MODE MODE OBJECT OBJECT STATUS\0PATH\0" into input for --index-info. */
static void list_new_sides(const struct buf *diff, struct buf *out)
{
	for (size_t at = 0; at < diff->len;) {
		char mode[8], object[65];
		int found = sscanf(next_field(diff, &at), ":%*s %7s %*s %64s", mode, object);
		const char *path = next_field(diff, &at);

		if (found == 2)
			buf_printf(out, "%s %s\t%s%c", mode, object, path, '\0');
	}
}

bool list_changes(const struct worktree *worktree, const char *from, const char *to,
                  struct buf *entries)
{
	const struct git git = worktree_git(worktree);
	auto_buf struct buf diff = { 0 };

	if (git_run(&git, WORDS("diff-tree", "-r", "-z", "--ignore-submodules=none", from, to),
	            &diff) != 0)
		return false;
	list_new_sides(&diff, entries);
	return true;
}

char *tree_overlay(const struct worktree *worktree, const char *onto, const char *from,
                   const char *to)
{
	if (streq(from, to) || streq(onto, to))
		return xstrdup(onto);
	if (streq(onto, from))
		return xstrdup(to);

	auto_free char *index = scratch_index(worktree);
	auto_free char *objects = path_join(worktree->source.common_dir, "objects");
	auto_buf struct buf entries = { 0 };
	const struct git git = { .git_dir = worktree_git(worktree).git_dir,
		                 .index = index,
		                 .input = &entries,
		                 .file_max = GIT_INDEX_MAX,
		                 .writes = WORDS(worktree->state, objects) };

	if (!worktree_may_store(worktree) || !list_changes(worktree, from, to, &entries))
		return NULL;
	if (!fill_index(worktree, &git, onto) ||
	    promisor_run(&git, WORDS("update-index", "-z", "--index-info"), NULL) != 0)
		return NULL;
	return git_text(&git, WORDS("-c", "index.sparse=false", "write-tree",
	                            is_partial_clone(worktree) ? "--missing-ok" : NULL));
}

/* After `git add -N` an entry holds no content, and read-tree refuses to fill it in. */
static void drop_fulfilled_intents(const struct worktree *worktree, const char *tree)
{
	const struct repo repo = { .git_dir = worktree->git_dir,
		                   .common_dir = worktree->source.common_dir };
	const struct git git = worktree_git(worktree);
	auto_index struct index_reader index = { 0 };

	if (!index_open(&index, &repo))
		return;
	for (const struct index_entry *entry; (entry = index_next(&index));) {
		auto_free char *name =
			entry->flags & INTENT_TO_ADD ? xasprintf("%s:%s", tree, entry->path) : NULL;

		if (name && git_run(&git, WORDS("cat-file", "-e", name), NULL) == 0)
			worktree_change_index(
				worktree,
				WORDS("update-index", "--force-remove", "--", entry->path), NULL);
	}
}

/*
 * With two trees, read-tree changes only the paths in which they differ, and fails if the index
 * has anything but the first tree's content there. It checks that under the index's lock.
 */
static bool try_merge(const struct worktree *worktree, const char *base, const char *tree,
                      bool *clashed)
{
	auto_free char *outside = staged_outside(worktree, base);
	auto_free char *merged = outside ? tree_overlay(worktree, tree, base, outside) : NULL;
	auto_free char *reverse = merged ? tree_overlay(worktree, outside, base, tree) : NULL;

	if (!reverse)
		return false;
	*clashed = !streq(merged, reverse);
	if (streq(outside, merged))
		return true;
	drop_fulfilled_intents(worktree, merged);

	auto_buf struct buf entries = { 0 };
	if (has_file(worktree->git_dir, SPARSE_PATTERNS) &&
	    (!list_changes(worktree, outside, merged, &entries) ||
	     !sparse_stage_skipped(worktree, &entries)))
		return false;
	if (worktree_change_index(worktree, WORDS("read-tree", "-m", "-i", outside, merged), NULL))
		return true;
	/* The merge was sound, but git wanted content that only the inside has fetched. */
	buf_truncate(&entries, 0);
	return is_partial_clone(worktree) && promisor_was_needed() &&
	       list_changes(worktree, outside, merged, &entries) &&
	       worktree_feed_index(worktree, WORDS("update-index", "-z", "--index-info"), &entries);
}

/* Git does not wait for the index's lock, which any `git status` holds for a moment. */
bool merge_into_index(const struct worktree *worktree, const char *base, const char *tree,
                      bool *clashed)
{
	for (unsigned attempt = 1; !try_merge(worktree, base, tree, clashed); attempt++) {
		if (attempt == ATTEMPTS || strstr(git_error(), "limit") ||
		    strstr(git_error(), "memory"))
			return false;
		usleep(attempt * 100 * 1000);
	}
	return true;
}
