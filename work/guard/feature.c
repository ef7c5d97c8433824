/*
 * The guard's part in a run. Runs in the monitor, and distrusts everything in a writable tree.
 *
 * Each thing that the guard looks after has a job (guard/jobs.c), which runs again whenever a
 * folder that it looked at changes (guard/folders.c). Every job first runs before the command
 * starts, when it only notes what is there (guard/baseline.c), and last after the command has
 * ended.
 */
#include <sys/wait.h>

#include "base/err.h"
#include "run/grant/path.h"
#include "work/guard/copies.h"
#include "work/guard/held.h"
#include "work/guard/internal.h"
#include "work/guard/names/globs.h"
#include "work/guard/names/spellings.h"
#include "work/guard/top/top.h"
#include "work/quarantine.h"

static struct guard guard;
static bool active;

const struct vouch *guard_vouch(void)
{
	return &guard.vouch;
}

static void planned(struct run *run)
{
	guard = (struct guard){ .run = run, .view = &run->policy->view };
	/* Under review nothing reaches the host, and an overlay hides the host's changes. */
	active = !run->policy->view.held;
	messages_begin(&guard);
	jobs_begin(&guard);
	folders_begin(&guard);
	copies_plan(&guard);
	config_plan(&guard);
	git_conflicts_prepare(&guard);
	if (active) {
		top_plan(&guard);
		shim_plan(&guard);
	}
}

/* All this overlaps init's mounting. */
static void supervise(UNUSED struct run *run)
{
	if (!active)
		return;
	marker_begin(&guard);
	guard.surveying = true;
	covers_begin(&guard);
	copies_begin(&guard);
	globs_begin(&guard);
	nested_begin(&guard);
	jobs_drain();
	guard.surveying = false;
}

static void while_scanning(void)
{
	jobs_catch_up();
	jobs_wake();
}

static void on_scanner_failed(const char *path)
{
	guard_fail(&guard, "get the scanner's answer about", path);
}

/* What the command has done so far is judged first, so that no survey takes it for the user's. */
static void on_view_change(enum view_change change, const struct fs_plan *plan)
{
	switch (change) {
	case VIEW_WILL_CHANGE:
		watch_collect();
		folders_refresh();
		globs_search_granted(&guard);
		break;
	case VIEW_CHANGED:
		guard.surveying = true;
		covers_follow_view(&guard, plan);
		grants_follow_view(&guard, plan);
		if (active) {
			globs_follow_view(&guard);
			nested_follow_view(&guard);
		}
		break;
	case VIEW_MOUNTED:
		covers_recheck();
		hidden_watch_drafts(&guard);
		break;
	}
	jobs_drain();
	guard.surveying = false;
	jobs_wake();
}

static void ready(UNUSED struct run *run)
{
	path_grants_subscribe(on_view_change);
	git_conflicts_begin(&guard);
	shim_ready(&guard);
	grants_ready(&guard);
	if (active)
		covers_ready(&guard);
	if (active)
		spellings_check(&guard);
	hidden_watch_drafts(&guard);
	jobs_drain();
	scanner_enable(while_scanning, on_scanner_failed);
	if (active)
		held_remind(&guard);
	copies_ready(&guard);
	jobs_drain();
}

/*
 * This leaves the scanner to the record's `finish`, which comes next and stops it. A run that
 * commits then starts one scanner instead of two, which saves 60 of its 1,340 page faults.
 */
static void finish(struct run *run)
{
	guard.ending = true;
	guard_stop_waiting();
	shim_end();
	top_end(&guard);
	if (active && run->started) {
		copies_flush();
		jobs_drain();
		if (run->aborted || folders_may_have_changed() || nested_has_changed())
			folders_forget();
		globs_end(&guard);
		jobs_drain();
		config_end(&guard);
		covers_end(&guard);
		report_changes(&guard);
	}
	if (run->started) {
		grants_end(&guard);
		hidden_end(&guard);
		git_conflicts_explain(&guard);
	}
	copies_end(&guard);
	if (active && run->started)
		held_remind(&guard);
	messages_end(&guard);
	held_end(&guard);
	quarantine_add_finish();
	marker_end(&guard);
	if (guard_has_failed())
		run->status = W_EXITCODE(EXIT_REFUSED, 0);
}

const struct run_feature guard_feature = {
	.planned = planned, .supervise = supervise, .ready = ready, .finish = finish
};
