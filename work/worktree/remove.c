/* What a worktree holds, and removing it. Runs outside; distrusts the worktree's files. */
#include "base/remove.h"

#include "base/err.h"
#include "work/worktree/internal.h"

/* A FIFO in place of a .gitignore would hold git for ever. */
#define STATUS_SECONDS 60
#define FORCE_HINT "or drop it with --force"

static int file_status(const struct worktree *worktree)
{
	const struct git git = { .git_dir = worktree->git_dir,
		                 .work_tree = worktree->path,
		                 .seconds = STATUS_SECONDS };

	if (!worktree->git_dir || !has_file(worktree->path, ".git"))
		return FILES_CLEAN;

	auto_free char *changes = git_text(&git, WORDS("status", "--porcelain", "--no-renames",
	                                               "-unormal", "--ignore-submodules=dirty"));
	return !changes ? FILES_UNKNOWN : *changes ? FILES_DIRTY : FILES_CLEAN;
}

struct worktree_status worktree_status(struct worktree *worktree)
{
	const struct git git = { .git_dir = worktree->source.git_dir };

	worktree_locate(worktree);
	return (struct worktree_status){
		git_text(&git, WORDS("rev-list", "--count", worktree->branch, "^HEAD", "--")),
		file_status(worktree),
		worktree_is_running(worktree),
	};
}

void worktree_require_unshared(const struct worktree *worktree)
{
	const struct git git = worktree_git(worktree);
	auto_free char *user =
		git_text(&git, WORDS("for-each-ref", "--format=%(worktreepath)", worktree->branch));

	if (user && *user && !streq(user, worktree->path))
		die("the branch %s is checked out in '%s'; switch to another branch there",
		    worktree_branch_name(worktree), user);
}

void worktree_require_unlocked(const struct worktree *worktree)
{
	if (worktree->git_dir && has_file(worktree->git_dir, "locked"))
		die("'%s' is locked; run 'git worktree unlock' on it first", worktree->path);
}

/* Git is kept out of nested repositories, so what they hold is unknown. */
static void require_no_nested(const struct worktree *worktree)
{
	const struct repo repo = { worktree->path, worktree->git_dir, worktree->source.common_dir };
	auto_index struct index_reader index = { 0 };

	if (!worktree->git_dir || !index_open(&index, &repo))
		return;
	for (const struct index_entry *entry; (entry = index_next(&index));) {
		auto_free char *dir = entry->stamp.mode == GIT_MODE_SUBMODULE
		                              ? path_join(repo.top, entry->path)
		                              : NULL;

		if (dir && has_file(dir, ".git"))
			die("'%s' is a repository that may hold work of its own; check it, and "
			    "then use --force",
			    dir);
	}
}

/* `tips` may be refs, options that name refs, or HEAD. */
static void require_merged(const struct worktree *worktree, const char *tips, const char *what)
{
	const struct git git = worktree_git(worktree);
	auto_free char *but = xasprintf("--exclude=%s", worktree_branch_name(worktree));
	auto_free char *count = git_text(&git, WORDS("rev-list", "--count", tips, "--not", but,
	                                             "--branches", "--tags", "--remotes", "--"));

	if (!count)
		die("cannot tell whether %s is merged: %s; check it, " FORCE_HINT, what,
		    git_error());
	if (!streq(count, "0"))
		die("%s has %s unmerged commit%s; merge that work, " FORCE_HINT, what, count,
		    streq(count, "1") ? "" : "s");
}

static void require_nothing_to_lose(const struct worktree *worktree, const ref_list *refs)
{
	int files = file_status(worktree);

	if (files == FILES_UNKNOWN)
		die("cannot tell whether '%s' has uncommitted changes: %s; check it, " FORCE_HINT,
		    worktree->path, git_error());
	if (files == FILES_DIRTY)
		die("'%s' has uncommitted changes; commit that work, " FORCE_HINT, worktree->path);
	require_no_nested(worktree);
	if (refs->len > SAVED_MAX)
		die("the worktree has %d or more branches and tags of its own, too many to check; "
		    "delete some inside, " FORCE_HINT,
		    SAVED_MAX);
	vec_each(ref, refs)
		require_merged(worktree, ref->name,
		               streq(ref->name, worktree->branch) ? worktree_branch_name(worktree)
		                                                  : ref->name);
	if (worktree->git_dir && !worktree_is_on_branch(worktree))
		require_merged(worktree, "HEAD", "the worktree's HEAD");
}

static void list_refs(const struct worktree *worktree, ref_list *refs)
{
	const struct git git = worktree_git(worktree);
	auto_free char *text =
		git_text(&git, WORDS("for-each-ref", "--format=%(objectname) %(refname)",
	                             worktree->branch, worktree->saved));
	auto_refs ref_list all = { 0 };

	if (!text)
		die("cannot read the repository's refs: %s", git_error());
	refs_parse(text, &all);
	/* Git's patterns also match sbx/NAME/more, which is someone else's branch. */
	vec_each(ref, &all)
		if (streq(ref->name, worktree->branch) || skip_prefix(ref->name, worktree->saved))
			refs_add(refs, ref->name, ref->object);
}

static void remove_folder(const char *path)
{
	auto_free char *parent = path_parent(path);
	auto_close int dir = open_beneath(AT_FDCWD, parent, O_PATH | O_DIRECTORY, 0);

	if (dir < 0 ? errno != ENOENT : !remove_tree(dir, path_name(path)))
		die("cannot remove '%s': %s; delete it yourself, and try again", path,
		    strerror(errno));
	rmdir(parent);
}

void worktree_remove(struct worktree *worktree, bool force)
{
	auto_refs ref_list refs = { 0 };

	worktree_lock(worktree, LOCK_REPOSITORY);
	worktree_locate(worktree);
	if (worktree_is_running(worktree))
		die("a command is running in the worktree '%s'; end it first", worktree->name);
	worktree_require_unlocked(worktree);
	worktree_require_unshared(worktree);
	if (!force && has_file(worktree->private, "") && !worktree_sync(worktree, AFTER_RUN))
		die("the worktree holds work that is nowhere else; mend it, " FORCE_HINT);
	worktree_lock(worktree, LOCK_SYNC);
	list_refs(worktree, &refs);
	if (!worktree->git_dir && !refs.len && !has_file(worktree->state, ""))
		die("there is no worktree '%s'; see 'sbx worktree --list'", worktree->name);
	if (!force)
		require_nothing_to_lose(worktree, &refs);

	/* The branch goes last: a worktree without its branch would look like all new files. */
	remove_folder(worktree->path);
	remove_folder(worktree->state);
	if (worktree->git_dir)
		worktree_drop_record(worktree);
	worktree->git_dir = NULL;
	vec_each(ref, &refs)
		if (!worktree_update_ref(worktree, ref->name, NULL, ref->object))
			die("cannot delete %s: %s", ref->name, git_error());
}
