/*
 * Keeping what only a worktree's git directories hold, before they are removed: commits that are
 * in a reflog or a ref of no other use, and content that is only staged. Runs outside.
 */
#include "work/guard/vouch/provenance.h"
#include "work/worktree/internal.h"

/* Of `roots`, one on each line, and their history: the tips of what no ref of the user's holds. */
static bool list_unmerged_tips(struct import *import, const struct buf *roots, struct buf *tips)
{
	const struct worktree *worktree = import->worktree;
	auto_free char *outbox = import_outbox(import);
	auto_free char *but = xasprintf("--exclude=%s", worktree_branch_name(worktree));
	const struct git git = { .git_dir = worktree->source.common_dir,
		                 .objects = outbox,
		                 .input = roots };
	auto_free char *listing = git_text(&git, WORDS("rev-list", "--ignore-missing", "--children",
	                                               "--stdin", NOT_MERGED(but)));

	/* Each line has a commit and then its children. */
	for (char *rest = listing, *line; (line = strsep(&rest, "\n"));)
		if (is_object_name(line))
			buf_printf(tips, "%s\n", line);
	return listing != NULL;
}

/* One commit holds them all: its parents are the tips, and its tree is what was staged. */
static bool keep(struct import *import, const struct buf *roots, const char *staged,
                 const char *head, const char *prefix, char **name)
{
	const struct worktree *worktree = import->worktree;
	auto_free char *committed = worktree_tree_of(worktree, head);
	const char *tree = staged ? staged : committed ? committed : empty_tree(worktree);
	bool only_staged = staged && !same_object(staged, committed);
	auto_buf struct buf parents = { 0 };

	if (!list_unmerged_tips(import, roots, &parents))
		return false;
	if (!parents.len && !only_staged)
		return true;

	auto_free char *subject = xasprintf("Keep what only the worktree %s held", worktree->name);
	auto_free char *commit = import_make_commit(import, tree, buf_str(&parents), subject);
	struct provenance record = provenance_open(worktree->source.common_dir, NULL);
	if (commit && import_objects(import, commit, NULL))
		*name = worktree_keep(worktree, prefix, commit);
	provenance_close(&record, NULL);
	import_finish(import);
	return *name != NULL;
}

bool history_keep_outside(const struct worktree *worktree, const char *prefix, char **name)
{
	const struct git git = worktree_git(worktree);
	struct import import = { .worktree = worktree };
	/* Without a record, HEAD and the refs of a single worktree would be another checkout's. */
	const char *head = worktree->git_dir ? "HEAD" : worktree->branch;
	bool indexed = has_file(worktree->git_dir, "index");
	auto_free char *staged = indexed ? staged_outside(worktree, NULL) : NULL;
	auto_buf struct buf roots = { 0 };

	if ((indexed && !staged) ||
	    git_run(&git, WORDS("rev-list", "--ignore-missing", "-g", head, worktree->branch, "--"),
	            &roots) != 0)
		return false;
	if (worktree->git_dir && git_run(&git,
	                                 WORDS("rev-list", "--ignore-missing", "--no-walk", "HEAD",
	                                       "--glob=refs/worktree", "--glob=refs/bisect",
	                                       "--glob=refs/rewritten", "--"),
	                                 &roots) != 0)
		return false;
	return keep(&import, &roots, staged, head, prefix, name);
}

bool history_keep_inside(const struct worktree *worktree, const char *prefix, char **name)
{
	struct import import = { .worktree = worktree };
	auto_free char *staged = import_staged_tree(&import);
	auto_refs ref_list changed = { 0 };
	auto_buf struct buf roots = { 0 };
	strings logged = { 0 };

	if (!has_file(worktree->private, ""))
		return true;
	if (!staged && staged_digest(worktree->private).hex[0])
		return git_fail("its index cannot be turned into a tree");
	if (!private_changed_refs(worktree, &(ref_list){ 0 }, WORDS("refs"), &changed))
		return git_fail("some of its refs cannot be read");
	vec_each(ref, &changed)
		buf_printf(&roots, "%s\n", ref->object);
	private_read_log(worktree, "logs", &logged);
	vec_each(object, &logged)
		buf_printf(&roots, "%s\n", *object);
	free_strings(&logged);
	/* If the sides last agreed on it, then the developer has since staged what they wanted. */
	return keep(&import, &roots, worktree_agrees_on(worktree, staged) ? NULL : staged,
	            worktree->branch, prefix, name);
}
