/*
 * The order of an undo: choose the snapshots, store the present, plan, install, and store the
 * result. So an undo has a first and a last snapshot, like a run, and is undone like one.
 */
#include "base/err.h"
#include "base/escape.h"
#include "base/path.h"
#include "host/pager.h"
#include "state/receipt_read.h"
#include "work/undo/internal.h"

struct undo {
	const struct undo_request *request;
	struct undo_plan plan;
	undo_runs runs;
	const struct undo_run *run; /* the one to undo */
	const char *id;             /* the undo's own */
	bool unfinished;            /* an earlier undo has left its record */
};

struct snapshot_store *undo_open(const char *workspace)
{
	struct snapshot_store *store = snapshot_open(workspace);

	if (snapshot_error(store))
		die("cannot read the snapshots of '%s': %s", workspace, snapshot_error(store));
	if (snapshot_damaged(store))
		say("some snapshots in '%s' are damaged, and are passed over",
		    snapshot_path(store));
	return store;
}

static const struct undo_run *find_run(const struct undo *undo, const char *id)
{
	vec_each(run, &undo->runs)
		if (streq(run->id, id))
			return run;
	return NULL;
}

static bool is_change(const struct undo_step *step)
{
	if (!step->left && (undo_is_skipped(step->target) ||
	                    (step->target && step->target->state == SNAPSHOT_LEFT_OUT)))
		return step->change.chosen;
	/* Even `git status` may write the same index again. */
	if (step->minor || (step->change.git_dir && !step->bytes && step->target &&
	                    undo_same(step->target, step->left)))
		return false;
	/* A folder that comes or goes counts through what is in it. */
	return undo_changes(step) && (!step->touched || (step->present && undo_wanted(step)));
}

static bool changed_anything(const struct undo *undo, const struct undo_run *run)
{
	struct undo_plan plan = undo->plan;
	bool changed = false;

	plan.judged = plan.target = run->first;
	plan.present = plan.left = undo_left_by(plan.store, run);
	if (!plan.left)
		return true;
	undo_compare(&plan);
	undo_judge(&plan);
	vec_each(step, &plan.steps)
		changed = changed || is_change(*step);
	undo_plan_free(&plan);
	return changed;
}

static const struct undo_run *choose_run(const struct undo *undo)
{
	const struct undo_request *request = undo->request;

	if (request->run)
		return find_run(undo, request->run);
	for (size_t i = undo->runs.len; i-- > 0;) {
		const struct undo_run *run = &undo->runs.at[i];

		if (!undo_is_attempt(run) && (request->to || changed_anything(undo, run)))
			return run;
	}
	return NULL;
}

static bool same_paths(const strings *a, const strings *b)
{
	vec_each(path, a)
		if (!strings_contain(b, *path))
			return false;
	return a->len == b->len;
}

/* Take up an undo that was cut short, if no run has followed and nothing else is asked for. */
static bool resume(struct undo *undo)
{
	const struct undo_request *request = undo->request;
	struct undo_plan *plan = &undo->plan;
	struct undo_pending pending;

	undo->unfinished = undo_pending_read(plan->workspace, &pending);
	if (!undo->unfinished)
		return false;

	const struct undo_run *own = find_run(undo, pending.id);
	undo->run = find_run(undo, pending.run);
	plan->target = snapshot_numbered(plan->store, pending.target);
	plan->left = snapshot_numbered(plan->store, pending.left);
	if (!own || !undo->run || !plan->target || !plan->left ||
	    (request->run && !streq(request->run, pending.run)) ||
	    (request->to && request->to != pending.target) ||
	    (request->paths.len && !same_paths(&request->paths, &pending.paths)))
		return false;
	vec_each(run, &undo->runs)
		if (run > own && !undo_is_attempt(run) && !request->run && !request->to)
			return false;
	undo->id = pending.id;
	plan->paths = pending.paths;
	plan->resuming = true;
	return true;
}

/* False, having said so, if there is nothing to undo. */
static bool choose_snapshots(struct undo *undo)
{
	const struct undo_request *request = undo->request;
	struct undo_plan *plan = &undo->plan;

	undo->runs = undo_list_runs(plan->store);
	if (resume(undo))
		return true;
	if (request->to && !snapshot_numbered(plan->store, request->to))
		die("this workspace has no snapshot %u; to list those it has: sbx undo --list%s",
		    request->to, request->options);
	undo->run = choose_run(undo);
	if (!undo->run && plan->paths.len)
		die("no run with snapshots changed '%s'%s; check the spelling",
		    undo_name(plan, plan->paths.at[0]),
		    plan->paths.len > 1 ? " or the others" : "");
	if (!undo->run) {
		say("nothing to undo: no run with snapshots changed anything here");
		return false;
	}
	plan->target = request->to ? snapshot_numbered(plan->store, request->to) : undo->run->first;
	plan->left = undo_left_by(plan->store, undo->run);
	if (!request->to && plan->target->kind != SNAPSHOT_BEFORE &&
	    plan->target->kind != SNAPSHOT_UNDO)
		die("the snapshot from before run %s is gone; choose another for --to: sbx undo "
		    "--list%s",
		    undo->run->id, request->options);
	if (request->run && plan->target->number > undo->run->last->number)
		die("snapshot %u is from after run %s; leave out the run", request->to,
		    request->run);
	if (plan->left && plan->left->number < plan->target->number)
		plan->left = plan->target;
	return true;
}

/* NULL on failure. */
static const struct snapshot *take(const struct undo *undo, enum snapshot_kind kind, const char *id)
{
	const struct undo_plan *plan = &undo->plan;
	const struct snapshot *rules = undo->run->last;
	/* The result records what the undo went by, for spare_saved_meanwhile(). */
	auto_free char *basis =
		kind == SNAPSHOT_AFTER
			? xasprintf(UNDO_NOTE "%u %u", plan->target->number, plan->left->number)
			: NULL;
	struct snapshot_request request = { .kind = kind,
		                            .note = basis,
		                            .run = id,
		                            .like = plan->target,
		                            .rebuildable = rules->rebuildable,
		                            .skip = rules->skip };

	vec_each(root, &plan->target->roots)
		if (!streq(root->name, plan->workspace))
			vec_push(&request.roots, root->name);

	const struct snapshot *snapshot = snapshot_take(plan->store, &request);
	free(request.roots.at);
	return snapshot;
}

static void compare_with_present(struct undo *undo, enum snapshot_kind kind, const char *id)
{
	struct undo_plan *plan = &undo->plan;

	plan->present = take(undo, kind, id);
	if (!plan->present)
		die("cannot store the present state first: %s; nothing is lost, so mend that and "
		    "run the same command again",
		    snapshot_error(plan->store));
	plan->left = plan->left ? plan->left : plan->present;
	plan->judged = undo_last_judged(&undo->runs, plan->target);
	undo_compare(plan);
}

static void check_paths(const struct undo *undo)
{
	const struct undo_plan *plan = &undo->plan;
	struct snapshot_entry entry;

	vec_each(path, &plan->paths)
		if (!undo_find(plan, *path) &&
		    !snapshot_find(plan->store, plan->target, *path, &entry))
			die("'%s' is neither in snapshot %u nor in the workspace; check the "
			    "spelling",
			    undo_name(plan, *path), plan->target->number);
}

static void refuse_live_runs(const char *workspace)
{
	auto_ids strings ids = receipts_ids();
	/* A run in the copy of an agent's folder writes here, though its workspace is elsewhere. */
	auto_ids strings recorded = undo_run_ids(workspace);

	vec_each(id, &ids) {
		auto_receipt_reader struct receipt_reader run = { 0 };

		if (!receipts_is_live(*id) || !receipt_reader_open(&run, *id))
			continue;

		json_auto_t *spelled = json_text(workspace);
		const char *here = json_string_value(spelled);
		const char *there = receipt_text(run.start, "workspace");
		if (strings_contain(&recorded, *id) ||
		    (*there && (path_below(here, there) || path_below(there, here))))
			die("run %s is still going in this workspace; end it first: sbx stop %s",
			    *id, *id);
	}
}

/* An undo that was refused changed nothing, so the next takes over its id. */
static const char *new_id(const struct undo *undo)
{
	const struct undo_run *last = &undo->runs.at[undo->runs.len - 1];

	return undo_is_attempt(last) && last->last == last->first && last != undo->run &&
	                       !undo->unfinished
	               ? last->id
	               : run_id_new();
}

/* The same undo as a command, with one more option. The caller frees it. */
static char *command_with(const struct undo *undo, const char *option)
{
	const struct undo_request *request = undo->request;
	struct buf text = { 0 };

	buf_printf(&text, "sbx undo %s%s", undo->run->id, request->options);
	if (undo->plan.target != undo->run->first)
		buf_printf(&text, " --to %u", undo->plan.target->number);
	buf_printf(&text, " %s%s", option, undo->plan.paths.len ? " --" : "");
	vec_each(path, &undo->plan.paths) {
		auto_free char *word = shell_quote(*path);

		buf_printf(&text, " %s", word);
	}
	return buf_take(&text);
}

static void tell_if_killed(const struct undo *undo)
{
	if (undo->run->last->kind != SNAPSHOT_AFTER)
		say("run %s has no snapshot from its end, as when it is killed, so its last "
		    "changes "
		    "cannot be told from yours",
		    undo->run->id);
}

static void tell_if_shared(const struct undo *undo)
{
	const struct undo_run *own = undo->run;

	vec_each(run, &undo->runs)
		if (run != own && run->first->kind != SNAPSHOT_UNDO &&
		    run->first->number < own->last->number &&
		    run->last->number > own->first->number)
			say("run %s was going at the same time, and what it changed meanwhile "
			    "counts too",
			    run->id);
}

/* The user may have meant that run. */
static void tell_if_passed_over(const struct undo *undo)
{
	bool changed = false;

	vec_each(step, &undo->plan.steps)
		changed = changed ||
		          (!(*step)->change.git_dir && !undo_same((*step)->left, (*step)->present));
	if (!changed || undo->request->run || undo->request->to)
		return;

	auto_ids strings ids = receipts_ids();
	json_auto_t *here = json_text(undo->plan.workspace);
	vec_each(id, &ids) {
		auto_receipt_reader struct receipt_reader run = { 0 };

		if (strcmp(*id, undo->run->id) <= 0)
			return;
		if (!find_run(undo, *id) && receipt_reader_open(&run, *id) &&
		    json_equal(here, json_object_get(run.start, "workspace"))) {
			note("run %s came later, but took no snapshots, so its changes count as "
			     "yours",
			     *id);
			return;
		}
	}
}

static bool has_conflicts(const struct undo *undo)
{
	if (undo->plan.overwrite || !undo_tell_conflicts(&undo->plan))
		return false;

	auto_free char *diff = command_with(undo, "--diff");
	auto_free char *overwrite = command_with(undo, "--overwrite");
	say("to see what would change: %s", diff);
	say("nothing was changed; name other paths after '--', or replace these too, which a "
	    "second undo reverses: %s",
	    overwrite);
	return true;
}

static void carry_out(struct undo *undo, struct quarantine *kept)
{
	struct undo_plan *plan = &undo->plan;

	undo_git_begin(plan);
	if (!plan->resuming)
		undo_pending_write(plan->workspace,
		                   &(struct undo_pending){ .id = undo->id,
		                                           .run = undo->run->id,
		                                           .target = plan->target->number,
		                                           .left = plan->left->number,
		                                           .paths = plan->paths });
	undo_install(plan, undo->id, kept);
	undo_git_end(plan);
	if (!take(undo, SNAPSHOT_AFTER, undo->id))
		die("the files are back, but the result cannot be stored: %s; mend that and run "
		    "the "
		    "same command again",
		    snapshot_error(plan->store));
}

static void tell_done(const struct undo *undo, const char *totals, struct quarantine *kept)
{
	const struct undo_plan *plan = &undo->plan;
	const struct undo_run *run = undo->run;
	auto_free char *what =
		plan->target != run->first
			? xasprintf("went back to snapshot %u", plan->target->number)
			: xasprintf("%s %s",
	                            run->first->kind == SNAPSHOT_UNDO ? "reversed the undo"
	                                                              : "undid run",
	                            run->id);

	note("%s: %s; to reverse this: sbx undo%s", what, totals ? totals : "all was in place",
	     undo->request->options);
	if (run->first->kind == SNAPSHOT_UNDO && !undo->request->run && !undo->request->to)
		note("to go further back instead, name a run from 'sbx undo --list%s'",
		     undo->request->options);
	undo_tell_displaced(plan);
	if (kept->count)
		say("what was in the way and in no snapshot is kept; to see it: sbx restore %s "
		    "--list",
		    quarantine_label(kept));
}

static struct undo undo_for(const struct undo_request *request)
{
	override_own_modes();
	return (struct undo){ .request = request,
		              .plan = { .workspace = request->workspace,
		                        .store = undo_open(request->workspace),
		                        .paths = request->paths,
		                        .overwrite = request->overwrite } };
}

bool undo_run(const struct undo_request *request)
{
	static struct undo undo;
	struct undo_plan *plan = &undo.plan;
	struct quarantine kept = { 0 };

	undo_lock(request->workspace);
	refuse_live_runs(request->workspace);
	undo = undo_for(request);
	if (!choose_snapshots(&undo))
		return true;
	if (plan->resuming)
		note("finishing an undo that was cut short");
	else
		undo.id = new_id(&undo);
	compare_with_present(&undo, plan->resuming ? SNAPSHOT_DURING : SNAPSHOT_UNDO, undo.id);
	if (plan->resuming && undo_recover(plan, undo.id)) {
		undo_plan_free(plan);
		compare_with_present(&undo, SNAPSHOT_DURING, undo.id);
	}
	check_paths(&undo);
	undo_judge(plan);
	tell_if_killed(&undo);
	tell_if_shared(&undo);
	tell_if_passed_over(&undo);
	if (has_conflicts(&undo))
		return false;

	auto_free char *totals = undo_totals(plan);
	if (!totals && !plan->resuming) {
		say("nothing to undo: no change that a run made since snapshot %u can be taken "
		    "back",
		    plan->target->number);
		return undo_tell_rest(plan);
	}
	carry_out(&undo, &kept);
	tell_done(&undo, totals, &kept);

	bool complete = undo_tell_rest(plan);
	undo_pending_remove(plan->workspace);
	return complete;
}

bool undo_diff(const struct undo_request *request)
{
	static struct undo undo;
	struct writable workspace = { 0 };

	undo = undo_for(request);
	if (!choose_snapshots(&undo))
		return true;
	compare_with_present(&undo, SNAPSHOT_DURING, UNDO_DIFF_RUN);
	check_paths(&undo);
	undo_judge(&undo.plan);
	vec_push(&workspace.trees, request->workspace);
	if (isatty(STDOUT_FILENO))
		pager_start(&workspace);

	bool complete = undo_print_diff(&undo.plan);
	pager_finish();
	free(workspace.trees.at);
	return complete;
}

strings undo_run_ids(const char *workspace)
{
	auto_snapshots struct snapshot_store *store = snapshot_open(workspace);
	undo_runs runs = undo_list_runs(store);
	strings ids = { 0 };

	vec_each(run, &runs)
		vec_push(&ids, xstrdup(run->id));
	free(runs.at);
	return ids;
}
