/*
 * Removing a worktree. Runs outside; distrusts the worktree's files. Work that is plainly
 * unfinished stops it. Of the rest, it deletes what the repository holds, and keeps all else.
 */
#include "base/err.h"
#include "base/escape.h"
#include "work/quarantine.h"
#include "work/worktree/partial.h"
#include "work/worktree/ready.h"

/* No worktree's name starts with "_". */
#define REMOVED "refs/sbx/_removed/"
#define ASIDE "old"

struct worktree_status worktree_status(struct worktree *worktree)
{
	const struct git git = { .git_dir = worktree->source.git_dir };

	worktree_locate(worktree);

	struct worktree_changes changes = worktree_changes(worktree, false);
	bool running = worktree_is_running(worktree);

	free(changes.example);
	if (changes.files != FILES_UNKNOWN && private_has_left_branch(worktree))
		changes.files = worktree_changes_aside(worktree, running);
	return (struct worktree_status){
		.ahead = git_text(&git,
		                  WORDS("rev-list", "--count", worktree->branch, "^HEAD", "--")),
		.files = changes.files,
		.running = running,
		.inside = private_branch(worktree),
	};
}

/* Each check below says what stands in the way, and returns whether anything does. */

static bool has_changes(const struct worktree *worktree)
{
	struct worktree_changes changes = worktree_changes(worktree, true);
	auto_free char *example = changes.example;
	auto_free char *quoted = shell_quote(worktree->path);
	const char *branch = worktree_branch_name(worktree);

	if (changes.files == FILES_UNKNOWN)
		say("cannot tell whether '%s' has uncommitted changes: %s", worktree->path,
		    git_error());
	else if (changes.filtered)
		say("cannot tell whether '%s' has changed, since sbx runs no filter outside; have "
		    "git "
		    "check it, and then try again: git -C %s status",
		    example, quoted);
	else if (changes.files == FILES_DIRTY && private_has_left_branch(worktree))
		say("'%s' differs from %s, and git inside is on another branch or commit; to go "
		    "back, run 'sbx worktree %s -- git switch --no-overwrite-ignore %s'",
		    example, branch, worktree->name, branch);
	else if (changes.files == FILES_DIRTY)
		say("'%s' has uncommitted changes, such as '%s'; commit that work", worktree->path,
		    example);
	return changes.files != FILES_CLEAN;
}

static bool has_operation(const struct worktree *worktree)
{
	const char *inside = operation_in_progress(worktree->private);
	const char *outside = operation_in_progress(worktree->git_dir);

	if (inside)
		say("%s is in progress inside; finish or abort it in 'sbx worktree %s'", inside,
		    worktree->name);
	if (outside)
		say("%s is in progress in '%s'; finish or abort it there", outside, worktree->path);
	return inside || outside;
}

/*
 * Git is kept out of nested repositories, so what they hold is unknown. A submodule whose git
 * directory is in the record is no obstacle: that and all its files go to the quarantine.
 */
static bool has_nested(const struct worktree *worktree)
{
	const struct repo repo = { .git_dir = worktree->git_dir,
		                   .common_dir = worktree->source.common_dir };
	auto_index struct index_reader index = { 0 };
	bool found = false;

	if (!worktree->git_dir || !index_open(&index, &repo))
		return false;
	for (const struct index_entry *entry; (entry = index_next(&index));) {
		auto_free char *dir = entry->stamp.mode == GIT_MODE_SUBMODULE
		                              ? path_join(worktree->path, entry->path)
		                              : NULL;

		if (!has_file(dir, ".git"))
			continue;

		auto_free char *git_dir = repo_git_dir_at(dir);
		auto_free char *modules = path_join(worktree->git_dir, "modules");
		if (git_dir && path_below(modules, git_dir)) {
			say("the submodule '%s' is not checked for work of its own; removing the "
			    "worktree moves all of it to the quarantine",
			    entry->path);
		} else {
			say("'%s' is a repository that may hold work of its own; check it", dir);
			found = true;
		}
	}
	return found;
}

/* `advised` has the objects for which a branch has been suggested, since git makes it only once. */
static bool is_unmerged(const struct worktree *worktree, const char *object, const char *what,
                        struct strmap *advised)
{
	const struct git git = worktree_git(worktree);
	auto_free char *but = xasprintf("--exclude=%s", worktree_branch_name(worktree));
	auto_free char *count =
		git_text(&git, WORDS("rev-list", "--count", object, NOT_MERGED(but), "--"));

	if (count && streq(count, "0"))
		return false;

	/* One stash is two or three commits. */
	auto_free char *amount = skip_prefix(skip_prefix(what, worktree->saved) ?: "", "stash")
	                                 ? xstrdup("an unmerged stash")
	                                 : xasprintf("%s unmerged commit%s", count ?: "?",
	                                             count && streq(count, "1") ? "" : "s");
	if (!count)
		say("cannot tell whether %s is merged: %s", what, git_error());
	else if (strmap_get(advised, object))
		say("%s is at %.12s too", what, object);
	else
		say("%s has %s; merge that work, or keep it on a branch: %s branch kept-%.12s %s",
		    what, amount, worktree_git_command(worktree), object, object);
	*strmap_put(advised, object) = advised;
	return true;
}

static bool has_unmerged(const struct worktree *worktree, const ref_list *refs)
{
	const struct git git = worktree_git(worktree);
	struct strmap advised = { 0 };
	bool found = false;

	if (refs->len > SAVED_MAX) {
		say("the worktree has %d or more branches, tags and stashes of its own, too many "
		    "to "
		    "check; delete some inside",
		    SAVED_MAX);
		return true;
	}
	vec_each(ref, refs)
		found |= is_unmerged(worktree, ref->object,
		                     streq(ref->name, worktree->branch)
		                             ? worktree_branch_name(worktree)
		                             : ref->name,
		                     &advised);
	if (!worktree->git_dir || worktree_is_on_branch(worktree))
		return found;

	auto_free char *head = git_text(&git, WORDS("rev-parse", "--verify", "--quiet", "HEAD"));
	return (head && is_unmerged(worktree, head, "the worktree's HEAD", &advised)) || found;
}

/* All the reasons are given at once, since --force overrides them all at once. */
static void require_nothing_to_lose(const struct worktree *worktree, const ref_list *refs,
                                    bool delivered)
{
	bool refused = !delivered;

	refused |= has_changes(worktree);
	refused |= has_operation(worktree);
	refused |= has_nested(worktree);
	refused |= has_unmerged(worktree, refs);
	if (delivered && !lfs_deliver(worktree, true)) {
		say("some LFS content has not reached the repository: %s", git_error());
		refused = true;
	}
	if (refused)
		die("the worktree is not removed; --force would delete that work for good, with "
		    "any "
		    "other changes, ignored files and reflogs");
}

static void list_refs(const struct worktree *worktree, ref_list *refs)
{
	auto_refs ref_list all = { 0 };

	if (!git_list_refs(worktree_git(worktree).git_dir, WORDS(worktree->branch, worktree->saved),
	                   &all))
		die("cannot read the repository's refs: %s", git_error());
	/* Git's patterns also match sbx/NAME/more, which is someone else's branch. */
	vec_each(ref, &all)
		if (streq(ref->name, worktree->branch) || skip_prefix(ref->name, worktree->saved))
			refs_add(refs, ref->name, ref->object);
}

/* Rename between a path and its sibling, following no symlink and replacing nothing. */
static bool rename_sibling(const char *from, const char *to)
{
	auto_free char *parent = path_parent(from);
	auto_close int dir = open_beneath(AT_FDCWD, parent, O_PATH | O_DIRECTORY, 0);

	return dir >= 0 && rename_new(dir, path_name(from), dir, path_name(to));
}

static struct quarantine new_quarantine(const struct worktree *worktree)
{
	const struct repo *source = &worktree->source;

	return (struct quarantine){ .name = worktree->name,
		                    .workspace = source->top ? source->top : source->common_dir,
		                    .reason = "worktree" };
}

static void keep_path(struct quarantine *kept, const char *path)
{
	if (!quarantine_move(kept, AT_FDCWD, path) && errno != ENOENT)
		die_errno("cannot move '%s' to the quarantine, so the worktree is not removed",
		          path);
}

static void report_kept(struct quarantine *kept)
{
	if (kept->count)
		say("what the repository does not hold, such as ignored files, is kept; to see it, "
		    "run 'sbx restore %s --list'",
		    quarantine_label(kept));
}

void worktree_undo_removal(const struct worktree *worktree)
{
	auto_free char *aside = path_beside(worktree->path, ASIDE);
	struct quarantine kept = new_quarantine(worktree);

	if (has_file(aside, "") && !rename_sibling(aside, worktree->path))
		keep_path(&kept, aside);
	report_kept(&kept);
}

static bool has_entries(const char *path, const char *but)
{
	auto_dir DIR *dir = list_beneath(AT_FDCWD, path);

	if (!dir)
		return errno != ENOENT;
	for (struct dirent *entry; (entry = next_entry(dir));)
		if (!streq(entry->d_name, but))
			return true;
	return false;
}

/*
 * The folder is renamed first, so that nobody saves a file between its check and its deletion. If
 * this is killed, the next command renames it back, and the next run checks out what is missing.
 */
static void take_folder(const struct worktree *worktree, const char *tip, struct quarantine *kept)
{
	auto_free char *aside = path_beside(worktree->path, ASIDE);
	bool was_whole = worktree->git_dir && !has_file(worktree->git_dir, UNFINISHED);

	if (!has_file(worktree->path, ""))
		return;
	if ((worktree->git_dir && !put_file(worktree->git_dir, UNFINISHED, "\n")) ||
	    !rename_sibling(worktree->path, aside))
		die_errno("cannot remove '%s'", worktree->path);

	auto_free char *now = worktree_branch_tip(worktree);
	bool moved = !same_object(now, tip);
	if (!moved)
		include_delete_copies(worktree, aside);

	/* A partial clone may lack the trees of a worktree that never got its files. */
	bool failed = !moved && tip && has_entries(aside, ".git") &&
	              !delete_stored_files(worktree, aside, tip);
	if (!moved && !failed && !has_entries(aside, ".git")) {
		drop_file(aside, ".git");
		if (rmdir(aside) == 0)
			return;
	}

	/* The quarantine notes where it took a folder from, and `sbx restore` puts it there. */
	bool is_back = rename_sibling(aside, worktree->path);
	if ((moved || failed) && is_back && was_whole)
		drop_file(worktree->git_dir, UNFINISHED);
	if (moved)
		die("%s has just moved, so the worktree is not removed; try again",
		    worktree_branch_name(worktree));
	if (failed)
		die("cannot check the files in '%s': %s", worktree->path, git_error());
	keep_path(kept, is_back ? worktree->path : aside);
}

static void keep_below(struct quarantine *kept, const char *dir, const char *name)
{
	auto_free char *path = dir ? path_join(dir, name) : NULL;

	if (path && has_entries(path, "") && has_file(dir, name))
		keep_path(kept, path);
}

/* What people and git leave in the two git directories, apart from objects and refs. */
static void keep_git_files(const struct worktree *worktree, struct quarantine *kept)
{
	static const char *const either_side[] = { "modules", "worktrees", WORKTREE_CONFIG };
	auto_dir DIR *state = list_beneath(AT_FDCWD, worktree->state);
	strings edited = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(either_side); i++) {
		if (!streq(either_side[i], WORKTREE_CONFIG) || sparse_has_other_settings(worktree))
			keep_below(kept, worktree->git_dir, either_side[i]);
		keep_below(kept, worktree->private, either_side[i]);
	}
	private_edited_files(worktree, &edited);
	if (private_has_settings(worktree))
		vec_push(&edited, "config");
	vec_each(name, &edited)
		keep_below(kept, worktree->private, *name);
	free(edited.at);
	for (struct dirent *entry; (entry = next_entry(state));)
		if (strstr(entry->d_name, DAMAGED))
			keep_below(kept, worktree->state, entry->d_name);
}

static void report_history(const struct worktree *worktree, const char *name)
{
	if (name)
		note("commits or staged content that only the worktree held are kept; to see them, "
		     "run: %s log --graph %s",
		     worktree_git_command(worktree), name);
}

/* The commits of these refs are merged, but an annotated tag is an object of its own. */
static void keep_tags(const struct worktree *worktree, const ref_list *refs)
{
	const struct git git = worktree_git(worktree);
	auto_free char *but = xasprintf("--exclude=%s", worktree_branch_name(worktree));

	vec_each(ref, refs) {
		const char *rest = skip_prefix(ref->name, worktree->saved);
		auto_free char *unheld =
			rest ? git_text(&git, WORDS("rev-list", "--objects",
		                                    promisor_missing_option(worktree), ref->object,
		                                    NOT_MERGED(but)))
			     : NULL;

		if (!rest || (unheld && !*unheld))
			continue;

		auto_free char *prefix = xasprintf(REMOVED "%s/%s", worktree->name, rest);
		auto_free char *name = worktree_keep(worktree, prefix, ref->object);
		if (!name)
			die("cannot keep %s: %s", ref->name, git_error());
		note("%s is kept as %s", ref->name, name);
	}
}

static void keep_the_rest(const struct worktree *worktree, const ref_list *refs)
{
	auto_free char *outer_prefix = xasprintf(REMOVED "%s/outside", worktree->name);
	auto_free char *inner_prefix = xasprintf(REMOVED "%s/inside", worktree->name);
	auto_free char *outer = NULL;
	auto_free char *inner = NULL;
	struct quarantine kept = new_quarantine(worktree);

	take_folder(worktree, refs_get(refs, worktree->branch), &kept);
	keep_tags(worktree, refs);
	/* What git refuses to store, such as a malformed commit, can still be kept as files. */
	if (!history_keep_inside(worktree, inner_prefix, &inner))
		keep_path(&kept, worktree->private);
	report_history(worktree, inner);

	bool done = history_keep_outside(worktree, outer_prefix, &outer);
	if (done)
		keep_git_files(worktree, &kept);
	report_history(worktree, outer);
	report_kept(&kept);
	if (!done)
		die("cannot keep the worktree's history, so its branch and record stay: %s",
		    git_error());
}

static void remove_folder(const char *path)
{
	if (!drop_tree(path))
		die("cannot remove '%s': %s; delete it yourself, and try again", path,
		    strerror(errno));
}

/* Renamed first, since half of a private directory would look like a damaged one. */
static void remove_state(const struct worktree *worktree)
{
	auto_free char *aside = path_beside(worktree->state, ASIDE);

	remove_folder(aside);
	remove_folder(rename_sibling(worktree->state, aside) ? aside : worktree->state);
}

void worktree_remove(struct worktree *worktree, bool force)
{
	auto_free char *draft = path_beside(worktree->path, "new");
	auto_free char *parent = path_parent(worktree->path);
	auto_refs ref_list refs = { 0 };

	worktree_lock(worktree, LOCK_EXISTENCE);
	worktree_undo_removal(worktree);
	worktree_locate(worktree);
	worktree_find_state(worktree);
	if (worktree_is_running(worktree))
		die("a command is running in the worktree '%s'; end it first", worktree->name);
	worktree_require_unlocked(worktree);
	worktree_require_unshared(worktree);

	bool delivered =
		force || !has_file(worktree->private, "") || worktree_sync(worktree, AFTER_RUN);
	worktree_lock(worktree, LOCK_SYNC);
	list_refs(worktree, &refs);
	if (!worktree->git_dir && !refs.len && !has_file(worktree->state, "") &&
	    !has_file(worktree->path, ".git"))
		die("there is no worktree '%s'; see 'sbx worktree --list'", worktree->name);
	if (force) {
		remove_folder(worktree->path);
	} else {
		require_nothing_to_lose(worktree, &refs, delivered);
		keep_the_rest(worktree, &refs);
	}
	remove_folder(draft);
	rmdir(parent);
	remove_state(worktree);

	/*
	 * The record goes last: while it exists, git lets no other checkout switch to the branch.
	 */
	if (worktree->git_dir)
		drop_file(worktree->git_dir, "index");
	vec_each(ref, &refs)
		if (!worktree_update_ref(worktree, ref->name, NULL, ref->object))
			die("cannot delete %s: %s", ref->name, git_error());
	if (worktree->git_dir)
		worktree_drop_record(worktree);
}
