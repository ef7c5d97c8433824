/*
 * What an undo does in git directories. Runs outside; distrusts all that is in them, reads it from
 * the snapshots, and runs no git to decide. Refs are in git_refs.c, and merging in git_merge.c.
 */
#include "work/undo/git.h"

#include "base/err.h"
#include "base/path.h"
#include "git/discover.h"
#include "git/layout.h"
#include "git/refs.h"
#include "work/guard/vouch/provenance.h"
#include "work/worktree.h"

#define REPORTS_MAX 10

/* Leftovers and caches, of which the present version wins a conflict. */
static const char *const notes[] = { "COMMIT_EDITMSG", "FETCH_HEAD", "ORIG_HEAD", "AUTO_MERGE",
	                             "MERGE_RR",       "gc.log",     "info/refs", NULL };
/* What all worktrees share, as in gitrepository-layout(5), and the exceptions within that. */
static const char *const shared[] = { "objects",   "refs",  "packed-refs", "reftable",    "logs",
	                              "config",    "hooks", "info",        "branches",    "remotes",
	                              "shallow",   "lfs",   "rr-cache",    "description", "modules",
	                              "worktrees", NULL };
static const char *const unshared[] = { "logs/HEAD",      "refs/bisect",          "refs/worktree",
	                                "refs/rewritten", "info/sparse-checkout", NULL };
/* What names no object. */
static const char *const inert[] = { "config", "config.worktree", "description",    "hooks",
	                             "info",   "gc.log",          "COMMIT_EDITMSG", NULL };
/* What git changes only while it holds NAME.lock, besides the refs. */
static const char *const locked[] = {
	"HEAD",   "index",           "packed-refs",          "shallow",
	"config", "config.worktree", "reftable/tables.list", NULL
};

strings git_reports;
static struct provenance history = { .dir = -1, .marker = -1 };

typedef VEC(struct git_dir *) git_dirs;

static bool is_among(const char *const *names, const char *name)
{
	while (*names && !path_below(*names, name))
		names++;
	return *names != NULL;
}

const struct snapshot_entry *entry_in(const struct undo_step *step, enum undo_tree tree)
{
	if (!step)
		return NULL;
	return tree == TREE_TARGET ? step->target : tree == TREE_LEFT ? step->left : step->present;
}

static bool is_folder(const struct snapshot_entry *entry)
{
	return entry && S_ISDIR(entry->mode);
}

const char *name_in(const struct git_dir *dir, const struct undo_step *step)
{
	return path_below(dir->top->change.path, step->change.path);
}

struct undo_step *step_in(const struct git_dir *dir, const char *name)
{
	auto_free char *path = path_join(dir->top->change.path, name);

	return undo_find(dir->plan, path);
}

bool read_version(const struct undo_step *step, enum undo_tree tree, struct buf *out)
{
	const struct snapshot_entry *entry = entry_in(step, tree);

	if (!entry || !S_ISREG(entry->mode) || entry->state != SNAPSHOT_STORED ||
	    entry->size > REFS_SIZE_MAX)
		return false;
	if (!snapshot_read(step->plan->store, entry, REFS_SIZE_MAX, out))
		die("cannot read '%s' from its snapshot: %s", step->change.path,
		    snapshot_error(step->plan->store));
	return true;
}

void restore_bytes(struct undo_step *step, struct buf *bytes)
{
	auto_buf struct buf present = { 0 };
	struct buf *taken = xcalloc(1, sizeof(*taken));

	*taken = *bytes;
	*bytes = (struct buf){ 0 };
	step->bytes = taken;
	step->action = UNDO_RESTORE;
	if (read_version(step, TREE_PRESENT, &present) && present.len == taken->len &&
	    memcmp(buf_str(&present), buf_str(taken), present.len) == 0)
		step->action = UNDO_KEEP;
}

bool is_asked_for(const struct git_dir *dir, const char *name, bool singly)
{
	auto_free char *path = path_join(dir->top->change.path, name);

	vec_each(asked, &dir->plan->paths) {
		const char *inside = path_below(dir->top->change.git_dir, *asked);

		if (path_below(*asked, path) && (!singly || (inside && *inside)))
			return true;
	}
	return !singly && dir->top->change.chosen;
}

bool is_foreign(const struct git_dir *dir, const char *name)
{
	/* Of a common directory only the main worktree's part is, unless it is a submodule's. */
	bool has_shared = dir->common == dir && !dir->outer;

	if (!dir->foreign || is_asked_for(dir, name, true))
		return false;
	if (dir->delivered)
		return !streq(skip_prefix(name, "logs/") ?: name, dir->delivered);
	return !has_shared || (*name && (!is_among(shared, name) || is_among(unshared, name)));
}

void report_left(const struct git_dir *dir, const char *name, const char *why)
{
	auto_free char *path = path_join(dir->top->change.path, name);

	vec_push(&git_reports, xasprintf("left '%s' as it is: %s", path, why));
}

static bool has_step(const void *folder, const char *name)
{
	const struct undo_step *step = folder;
	auto_free char *path = path_join(step->change.path, name);

	return undo_find(step->plan, path) != NULL;
}

static struct git_dir *add_git_dir(struct undo_step *top, struct git_dir *outer)
{
	struct git_dir *dir = xcalloc(1, sizeof(*dir));
	bool linked = outer && top->parent->parent == outer->top &&
	              streq(path_name(top->parent->change.path), "worktrees");

	*dir = (struct git_dir){
		.plan = top->plan, .top = top, .outer = outer, .common = linked ? outer : dir
	};
	return dir;
}

/* An outer directory comes before those in it. */
static git_dirs find_git_dirs(const struct undo_plan *plan)
{
	struct strmap owners = { 0 };
	git_dirs dirs = { 0 };

	vec_each(at, &plan->steps) {
		struct undo_step *step = *at;
		struct git_dir *dir =
			step->parent ? strmap_get(&owners, step->parent->change.path) : NULL;
		bool folder = is_folder(step->target) || is_folder(step->left) ||
		              is_folder(step->present);

		if (!step->change.git_dir || (!dir && !folder))
			continue;
		if (!dir || (folder && git_dir_kind(has_step, step) != GIT_DIR_NONE))
			vec_push(&dirs, dir = add_git_dir(step, dir));
		if (folder)
			*strmap_put(&owners, step->change.path) = dir;
		vec_push(&dir->steps, step);
	}
	strmap_free(&owners, NULL);
	return dirs;
}

static bool is_lock(const char *name, const struct undo_step *step)
{
	return (has_suffix(name, ".lock") || streq(name, "gc.pid")) && !git_is_control(name) &&
	       !is_folder(step->target) && !is_folder(step->present);
}

/* Is it named after its content, or otherwise needed by whatever names an object? */
static bool is_stored_content(const char *name)
{
	return path_below("lfs/objects", name) || skip_prefix(name, "sharedindex.") ||
	       path_below("objects", name);
}

/* The commit-graph and the like, which name other objects and packs. */
static bool is_object_cache(const char *name)
{
	return (skip_prefix(name, "objects/info/") && !git_is_control(name)) ||
	       skip_prefix(name, "objects/pack/multi-pack-index");
}

/* A snapshot from mid-run has what the guard had yet to judge, so the earlier version counts. */
static void withhold_controls(const struct git_dir *dir)
{
	vec_each(at, &dir->steps) {
		struct undo_step *step = *at;
		const char *name = name_in(dir, step);
		bool steers = git_is_control(name) || streq(name, "rebase-merge/git-rebase-todo") ||
		              (step->target && S_ISLNK(step->target->mode));

		if (!steers || undo_same(step->target, step->judged) ||
		    (is_folder(step->target) && !step->judged))
			continue;
		if (!step->judged) {
			step->action = step->action == UNDO_KEEP ? UNDO_KEEP : UNDO_WITHHOLD;
			continue;
		}
		/* What is there already does not come back, and may be the developer's own. */
		if (undo_same(step->target, step->present) ||
		    (git_is_config_name(name) && !git_config_brings_unjudged(step)))
			continue;
		if (undo_changes(step))
			vec_push(&git_reports,
			         xasprintf("'%s' is as the guard last checked it: the snapshot's "
			                   "version could run outside the sandbox",
			                   step->change.path));
		step->target = step->judged;
		if (undo_same(step->target, step->present))
			step->action = UNDO_KEEP;
	}
}

/* The work tree that a linked worktree's directory names. The caller frees it. */
static char *work_tree_of(const struct git_dir *dir)
{
	const struct undo_step *pointer = step_in(dir, "gitdir");
	auto_buf struct buf text = { 0 };

	if (!read_version(pointer, TREE_TARGET, &text))
		read_version(pointer, TREE_LEFT, &text);
	buf_truncate(&text, strcspn(buf_str(&text), "\r\n"));

	auto_free char *dot_git = path_real_nofollow(dir->top->change.path, buf_str(&text));
	return path_parent(dot_git);
}

/* No git leaves a worktree without these, so then the run has been at it. */
static bool was_left_sound(const struct git_dir *dir)
{
	const struct undo_step *index = step_in(dir, "index");

	return git_ref_is_sound(git_ref_value(dir, TREE_LEFT, "HEAD")) &&
	       (!entry_in(index, TREE_TARGET) || git_index_is_sound(index, TREE_LEFT));
}

/* Did each run that is undone have a private repository? */
static bool ran_in_private(const struct undo_plan *plan)
{
	vec_each(each, snapshot_all(plan->store))
		if ((*each)->number > plan->target->number &&
		    (*each)->number <= plan->left->number && (*each)->kind == SNAPSHOT_BEFORE &&
		    !streq((*each)->note, SNAPSHOT_NOTE_PRIVATE))
			return false;
	return streq(plan->target->note, SNAPSHOT_NOTE_PRIVATE);
}

static void place_linked(struct git_dir *dir, const char *own_top)
{
	auto_free char *top = work_tree_of(dir);
	auto_free char *named = repo_git_dir_at(top);
	bool exists = named && streq(named, dir->top->change.path);
	const char *workspace = dir->plan->workspace;
	struct git_dir *common = dir->common;

	if (skip_prefix(git_ref_value(dir, TREE_PRESENT, "HEAD"), SYMBOLIC_REF WORKTREE_BRANCHES))
		common->lends = true;
	if (own_top && streq(top, own_top)) {
		common->elsewhere = !path_below(workspace, common->top->change.path);
		if (ran_in_private(dir->plan))
			common->delivered =
				skip_prefix(git_ref_value(dir, TREE_TARGET, "HEAD"), SYMBOLIC_REF);
		common->foreign =
			common->delivered || (common->elsewhere && was_left_sound(common));
		return;
	}
	dir->elsewhere = !path_below(workspace, top);
	/* One that appeared and has no folder was made in the run's own /tmp. */
	dir->foreign = dir->elsewhere &&
	               (dir->top->left ? was_left_sound(dir) && (exists || dir->top->target)
	                               : !exists && was_left_sound(common));
}

/* All that changed between an undo's two snapshots is its own doing. */
static bool reverses_an_undo(const struct undo_plan *plan)
{
	return plan->target->kind == SNAPSHOT_UNDO && streq(plan->target->run, plan->left->run);
}

/* Tell the workspace's own git directories from those of other worktrees. */
static void place(const git_dirs *dirs, const char *workspace)
{
	auto_free char *own_top = repo_find_top(workspace);

	vec_each(dir, dirs)
		if ((*dir)->common != *dir)
			place_linked(*dir, own_top);
	vec_each(at, dirs) {
		struct git_dir *dir = *at;

		/* A submodule belongs to the worktree in whose directory it is. */
		if (dir->common == dir && dir->outer && dir->outer->elsewhere) {
			dir->elsewhere = true;
			dir->foreign = dir->outer->foreign && was_left_sound(dir);
		}
		dir->unreached =
			dir->delivered || (dir->elsewhere && dir->outer && dir->outer->unreached);
		dir->foreign = (dir->foreign || dir->unreached) && !reverses_an_undo(dir->plan);
	}
}

static void add_branch(struct strmap *branches, const char *head)
{
	const char *branch = skip_prefix(head, SYMBOLIC_REF);

	if (branch)
		*strmap_put(branches, branch) = branches;
}

/* The branches that it had checked out for a while are known from the new part of its log. */
static void add_visited_branches(const struct git_dir *dir)
{
	static const char moved[] = "\tcheckout: moving from ";
	const struct undo_step *log = step_in(dir, "logs/HEAD");
	auto_buf struct buf before = { 0 };
	auto_buf struct buf text = { 0 };

	read_version(log, TREE_TARGET, &before);
	read_version(log, TREE_LEFT, &text);
	for (const char *at = skip_prefix(buf_str(&text), buf_str(&before));
	     at && (at = strstr(at, moved));) {
		at += strlen(moved);

		auto_free char *head =
			xasprintf(SYMBOLIC_REF "refs/heads/%.*s", (int)strcspn(at, " \n"), at);
		add_branch(&dir->common->theirs, head);
	}
}

/* Keep what another worktree did, and note the branches that it did that on. */
static void spare_foreign(const struct git_dir *dir)
{
	bool worked = false;

	vec_each(at, &dir->steps) {
		struct undo_step *step = *at;
		const char *name = name_in(dir, step);

		if (!is_foreign(dir, name) || (is_stored_content(name) && !dir->unreached))
			continue;
		if (undo_changes(step) && !step->minor && !dir->unreached && dir->top->target &&
		    dir->top->left && !streq(name, "HEAD") &&
		    !undo_same(step->target, step->present))
			report_left(dir, name,
			            "it is another worktree's; to take it back too, name it after "
			            "'--'");
		step->action = UNDO_KEEP;
		if (undo_same(step->target, step->left))
			continue;
		worked = worked || !step->minor;
		if (streq(name, "FETCH_HEAD"))
			dir->common->they_fetched = true;
	}
	if (!worked || dir->delivered)
		return;
	add_branch(&dir->common->theirs, git_ref_value(dir, TREE_TARGET, "HEAD"));
	add_branch(&dir->common->theirs, git_ref_value(dir, TREE_LEFT, "HEAD"));
	add_visited_branches(dir);
}

/* The first step for each file. Returns whether the directory is as the run left it. */
static bool judge_files(const struct git_dir *dir)
{
	bool as_left = git_merge_index(step_in(dir, "index"));

	vec_each(at, &dir->steps) {
		struct undo_step *step = *at;
		const char *name = name_in(dir, step);

		as_left = as_left && (streq(name, "index") || undo_same(step->left, step->present));
		if (is_lock(name, step)) {
			/* The run's own goes. Any other may be a running git's. */
			bool stale = !step->target && step->present && step->left &&
			             snapshot_untouched(step->left, step->present);

			step->action = stale ? UNDO_RESTORE : UNDO_KEEP;
		} else if (is_among(notes, name)) {
			step->minor = true;
			if (step->action == UNDO_CONFLICT)
				step->action = UNDO_KEEP;
		}
	}
	return as_left;
}

/* Without its HEAD a git directory is none, so part of one comes back only with the rest. */
static void choose_whole(const struct git_dir *dir)
{
	bool any = false;

	if (entry_in(step_in(dir, "HEAD"), TREE_PRESENT))
		return;
	vec_each(step, &dir->steps)
		any = any || undo_changes(*step);
	vec_each(step, &dir->steps)
		(*step)->change.chosen = (*step)->change.chosen || any;
}

static void keep_whole(const struct git_dir *dir)
{
	bool asked = false;

	vec_each(step, &dir->steps) {
		asked = asked || undo_changes(*step);
		if (dir->plan->overwrite || (*step)->action != UNDO_CONFLICT ||
		    !is_ref_name(name_in(dir, *step)))
			(*step)->action = UNDO_KEEP;
	}
	if (asked && !(dir->outer && dir->outer->kept_whole))
		report_left(dir, "",
		            "the run made it, and it goes only whole and if it has not been used "
		            "since");
}

/* Will the directory name just the objects that it named in the target, and has it gained none? */
static bool ends_as_target(const struct git_dir *dir)
{
	vec_each(at, &dir->steps) {
		const struct undo_step *step = *at;
		const char *name = name_in(dir, step);

		if (is_lock(name, step) || is_among(inert, name) ||
		    undo_same(step->target, step->present))
			continue;
		if (undo_changes(step) ? step->bytes || (is_stored_content(name) &&
		                                         step->action == UNDO_CONFLICT)
		                       : !is_folder(step->target ?: step->present))
			return false;
	}
	return true;
}

/* Has a repository appeared since the run that borrows objects, as `git clone --shared` does? */
static bool has_new_borrower(const git_dirs *dirs)
{
	vec_each(dir, dirs) {
		const struct undo_step *step = step_in(*dir, "objects/info/alternates");

		if (step && step->present && !undo_same(step->left, step->present))
			return true;
	}
	return false;
}

/*
 * Objects are removed only if all that could name them goes back to the target. Otherwise they are
 * only added, and then all of the target's, since a later gc may have pruned what the run left.
 */
static void judge_objects(const git_dirs *dirs, const struct git_dir *common, bool may_remove)
{
	bool needed = false, caches_as_left = true;

	vec_each(dir, dirs) {
		if ((*dir)->common != common)
			continue;
		may_remove = may_remove && ends_as_target(*dir);
		vec_each(at, &(*dir)->steps) {
			const struct undo_step *step = *at;
			const char *name = name_in(*dir, step);

			needed = needed || (undo_changes(step) && !is_among(inert, name));
			if (is_object_cache(name) && !undo_same(step->left, step->present))
				caches_as_left = false;
		}
	}
	if (may_remove || (!common->top->target && common->top->change.chosen))
		return;
	vec_each(at, &common->steps) {
		struct undo_step *step = *at;
		const char *name = name_in(common, step);

		if (streq(name, "shallow") && step->present && undo_changes(step))
			git_merge_shallow(step);
		/* What is in a folder that took an object's place is no object. */
		if (!is_stored_content(name) || is_lock(name, step) || step->in_way)
			continue;
		if (is_object_cache(name))
			step->action = caches_as_left ? step->action : UNDO_KEEP;
		else if (!step->target)
			step->action = UNDO_KEEP;
		else if (step->action == UNDO_CONFLICT)
			step->action =
				undo_same(step->left, step->present) ? UNDO_RESTORE : UNDO_KEEP;
		if (needed && step->target && !step->present && !is_object_cache(name) &&
		    !git_is_control(name) && step->action == UNDO_KEEP)
			step->action = UNDO_RESTORE;
		step->change.chosen = step->change.chosen || needed;
	}
}

static void judge_dir(struct git_dir *dir)
{
	git_refs_judge(dir);
	vec_each(at, &dir->steps) {
		struct undo_step *step = *at;
		const char *name = name_in(dir, step);

		if (git_is_config_name(name) && undo_changes(step))
			git_merge_config(dir, step);
		/* Git makes and removes the folders of refs and objects as it goes. */
		if (step->action == UNDO_CONFLICT && step != dir->top && is_folder(step->target) &&
		    (!step->present || is_folder(step->present)))
			step->action = UNDO_KEEP;
	}
}

static int order_of(const struct undo_step *step, const char *name)
{
	bool removal = !undo_wanted(step);

	if (is_lock(name, step))
		return ORDER_STALE_LOCK;
	if (is_stored_content(name) && !is_object_cache(name)) {
		if (has_suffix(name, ".idx"))
			return removal ? ORDER_PACK_INDEX_REMOVAL : ORDER_PACK_INDEX;
		return removal ? ORDER_OBJECT_REMOVAL : ORDER_OBJECT;
	}
	if (streq(name, "packed-refs") || streq(name, "reftable/tables.list"))
		return ORDER_REF_LIST;
	return removal ? ORDER_REMOVAL : ORDER_FILE;
}

/* The directories are found anew, since steps have been added. */
static void put_in_order(const struct git_dir *dir)
{
	vec_each(at, &dir->steps) {
		struct undo_step *step = *at;
		const char *name = name_in(dir, step);

		step->order = order_of(step, name);
		step->change.locked = (is_among(locked, name) || is_ref_name(name)) &&
		                      !is_folder(step->target) && !is_folder(step->present);
		if (!step->change.locked || !undo_changes(step))
			continue;

		auto_free char *lock_name = xasprintf("%s.lock", name);
		struct undo_step *lock = step_in(dir, lock_name);
		if (lock)
			lock->change.chosen = true;
	}
}

static void git_dirs_free(git_dirs *dirs)
{
	vec_each(at, dirs) {
		struct git_dir *dir = *at;

		for (enum undo_tree tree = 0; tree < TREES; tree++)
			strmap_free(&dir->refs[tree], free);
		strmap_free(&dir->theirs, NULL);
		strmap_free(&dir->checked_out, NULL);
		free(dir->steps.at);
		free(dir);
	}
	free(dirs->at);
}
#define auto_git_dirs __attribute__((cleanup(git_dirs_free)))

/* A git directory that the run made stays whole if it, or one inside it, has been used since. */
static void find_used(struct git_dir *dir, bool as_left)
{
	for (; dir; dir = dir->outer)
		if (!dir->top->target && !dir->foreign && (!as_left || !dir->top->change.chosen))
			dir->kept_whole = true;
}

static void judge_all(const git_dirs *dirs, const struct undo_plan *plan)
{
	bool may_remove = plan->target->kind != SNAPSHOT_DURING && !has_new_borrower(dirs);

	vec_each(dir, dirs) {
		withhold_controls(*dir);
		choose_whole(*dir);
		git_refs_read(*dir);
	}
	place(dirs, plan->workspace);
	vec_each(dir, dirs)
		find_used(*dir, judge_files(*dir));
	vec_each(at, dirs) {
		struct git_dir *dir = *at;
		const char *head = git_ref_value(dir, TREE_PRESENT, "HEAD");

		if (dir->outer && dir->outer->kept_whole)
			dir->kept_whole = true;
		if (dir->foreign)
			spare_foreign(dir);
		if (dir->foreign || dir->kept_whole ||
		    !streq(head, git_ref_value(dir, TREE_LEFT, "HEAD")) ||
		    (!is_asked_for(dir, "HEAD", false) && !dir->reftable))
			add_branch(&dir->common->checked_out, head);
	}
	vec_each(dir, dirs) {
		if (!(*dir)->kept_whole)
			judge_dir(*dir);
		else
			keep_whole(*dir);
	}
	vec_each(dir, dirs)
		if ((*dir)->common == *dir && !(*dir)->kept_whole)
			judge_objects(dirs, *dir, may_remove && !(*dir)->lends);
}

void undo_git_judge(struct undo_plan *plan)
{
	auto_git_dirs git_dirs dirs = find_git_dirs(plan);

	git_reports.len = 0;
	judge_all(&dirs, plan);

	auto_git_dirs git_dirs with_added = find_git_dirs(plan);
	vec_each(dir, &with_added)
		put_in_order(*dir);
}

static void require_unlocked(const struct undo_step *step)
{
	auto_free char *path = xasprintf("%s.lock", step->change.path);
	const struct undo_step *lock = undo_find(step->plan, path);

	if (path_exists(path, NULL) && !(lock && undo_changes(lock)))
		die("git holds the lock '%s'; wait for it, or remove that file if no git is "
		    "running",
		    path);
}

/*
 * History that comes back counts as a run's, and so vouches for no guarded file, unless it is from
 * just before a run: that was accounted for then. Either way, what a killed run brought is recorded
 * first, while it can still be read.
 */
void undo_git_begin(struct undo_plan *plan)
{
	auto_free char *top = repo_find_top(plan->workspace);
	const char *common_dir = repo_open(top ? top : plan->workspace).common_dir;
	bool changes_it = false;

	if (!common_dir)
		common_dir = path_join(plan->workspace, ".git");
	vec_each(step, &plan->steps) {
		if (!undo_changes(*step))
			continue;
		if ((*step)->change.locked)
			require_unlocked(*step);
		changes_it = changes_it || path_below(common_dir, (*step)->change.path);
	}
	if (!changes_it)
		return;
	history = provenance_open(common_dir, NULL);
	if (plan->target->kind == SNAPSHOT_BEFORE)
		provenance_close(&history, NULL);
}

void undo_git_end(UNUSED struct undo_plan *plan)
{
	if (history.dir >= 0)
		provenance_close(&history, NULL);
	for (size_t i = 0; i < git_reports.len && i < REPORTS_MAX; i++)
		say("%s", git_reports.at[i]);
	if (git_reports.len > REPORTS_MAX)
		say("and %zu more in git directories", git_reports.len - REPORTS_MAX);
}
