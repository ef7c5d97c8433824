/* A run's snapshots. Runs in the monitor, which reads none of the workspace for them. */
#include "work/autosave/feature.h"

#include <poll.h>
#include <signal.h>

#include "base/err.h"
#include "base/fd.h"
#include "base/loop.h"
#include "base/text/units.h"
#include "work/autosave/process.h"
#include "work/undo.h"

/* After this long, the user hears what sbx is waiting for. */
#define SLOW_MS 1500
#define WITHOUT "--set fs.snapshot=no"

static struct {
	const struct run *run;
	struct snapshot_policy policy;
	struct snapshot_scope scope;
	struct snapshot_task task; /* the next one; `first` is 0 if this run takes none */
	struct snapshot_process process;
	int hold;
	bool failing; /* the user has heard of a failure in mid-run, and none has succeeded since */
} self = { .hold = -1 };

static struct snapshot_report failure_to_start(void)
{
	struct snapshot_report report = { .error = errno };

	snprintf(report.problem, sizeof(report.problem), "cannot start its process: %s",
	         strerror(errno));
	return report;
}

/* The cause of a failure, then its fix. The caller frees it. */
static char *explain_failure(const struct snapshot_report *report)
{
	const char *fix = "run without snapshots, with " WITHOUT;

	if (*report->fix)
		fix = report->fix;
	else if (report->error == ENOSPC || report->error == EDQUOT)
		fix = "make room, for example with 'sbx clean --older-than 1d'";
	return xasprintf("%s; %s", report->problem, fix);
}

/* Put a report on record, and plan the next snapshot by it. */
static void note_report(const struct snapshot_report *report)
{
	json_t *record = json_pack("{s:s, s:o}", "action", snapshot_kind_name(self.task.kind),
	                           "path", json_text(self.scope.workspace));

	self.task.due_ms = now_ms() + (int64_t)self.policy.interval_ms;
	if (report->began_ns)
		self.task.since_ns = report->began_ns;
	if (report->number && report->number == self.task.latest) {
		json_decref(record); /* nothing had changed */
		return;
	}
	if (report->number) {
		self.task.latest = report->number;
		json_object_update_new(record, json_pack("{s:I, s:I, s:I, s:I, s:I}", "number",
		                                         (json_int_t)report->number, "files",
		                                         (json_int_t)report->files, "bytes",
		                                         (json_int_t)report->bytes, "added",
		                                         (json_int_t)report->added, "unread",
		                                         (json_int_t)report->unread));
	} else {
		json_object_set_new(record, "error", json_text(report->problem));
	}
	receipt_add("snapshot", record);
}

static bool ends_soon(void)
{
	struct pollfd end = { .fd = self.process.pipe, .events = POLLIN };

	return TEMP_FAILURE_RETRY(poll(&end, 1, SLOW_MS)) != 0;
}

/* Signals are not blocked yet, so Ctrl-C ends the monitor, and the snapshot process with it. */
static struct snapshot_report take_first(void)
{
	if (!snapshot_process_start(&self.process, &self.task))
		return failure_to_start();
	if (!ends_soon())
		note("taking a snapshot of %s for 'sbx undo'; later ones store only what changed. "
		     "To "
		     "do without, use " WITHOUT,
		     self.scope.workspace);
	return snapshot_process_wait(&self.process);
}

/* The guard would take what an undo brings back for the command's work, and so would a snapshot. */
static void keep_clear_of_undo(const struct policy *policy)
{
	if (policy->fs.workspace == WORKSPACE_WRITE && !sandbox_can(policy, INHERITS_FILES))
		undo_require_none(policy->copy_of ?: policy->workspace);
}

static void planned(struct run *run)
{
	const struct policy *policy = run->policy;
	struct origin from;
	enum snapshot_mode mode = snapshot_mode_of(policy, &from);

	keep_clear_of_undo(policy);
	if (mode == SNAPSHOTS_NO)
		return;
	/* The lower layers are the outer run's business. */
	if (mode == SNAPSHOTS_YES && sandbox_can(policy, INHERITS_FILES) &&
	    from.layer >= LAYER_PROFILE)
		die("cannot take a snapshot inside another run, which hides the store; give "
		    "--snapshot to the outer sbx");
	self.scope = snapshot_scope_of(policy);
	if (self.scope.needless)
		return;
	self.run = run;
	self.policy = snapshot_policy_of(policy);
	self.task = (struct snapshot_task){ .kind = SNAPSHOT_BEFORE,
		                            .run = run->id,
		                            .repo = &policy->repo,
		                            .policy = &self.policy,
		                            .scope = &self.scope };

	struct snapshot_report report = take_first();
	auto_free char *failure = report.number ? NULL : explain_failure(&report);

	if (failure && mode == SNAPSHOTS_YES)
		die("cannot take a snapshot: %s", failure);
	if (failure)
		say("no snapshot, so 'sbx undo' cannot undo this run: %s", failure);
	note_report(&report);
	self.task.first = report.number;
}

static void supervise(struct run *run)
{
	if (!self.task.first)
		return;
	/* The first snapshot took time. From now on an undo sees this run's receipt, and refuses.
	 */
	keep_clear_of_undo(run->policy);
	/* Not earlier, or init would inherit the descriptor. */
	self.hold = snapshot_hold(self.scope.workspace, self.task.first);
}

static void on_report(void *data);

static void watch_workspace(UNUSED void *data)
{
	self.task.kind = SNAPSHOT_DURING;
	if (snapshot_process_start(&self.process, &self.task))
		loop_watch(self.process.pipe, on_report, NULL);
	else
		loop_timer((int64_t)self.policy.interval_ms, watch_workspace, NULL);
}

/* A failure here does not end the run, since the snapshot from before it is safe. */
static void on_report(UNUSED void *data)
{
	loop_unwatch(self.process.pipe);

	struct snapshot_report report = snapshot_process_wait(&self.process);
	auto_free char *failure = report.number ? NULL : explain_failure(&report);

	if (failure && !self.failing)
		say("no more snapshots for now, though the one from before the run stays: %s",
		    failure);
	self.failing = failure;
	note_report(&report);
	/* A process that fails before it has waited would otherwise be started without pause. */
	loop_timer(report.began_ns ? 0 : (int64_t)self.policy.interval_ms, watch_workspace, NULL);
}

static void ready(UNUSED struct run *run)
{
	if (self.task.first)
		watch_workspace(NULL);
}

static void stop_watching(void)
{
	loop_cancel(watch_workspace, NULL);
	if (!self.process.pid)
		return;
	loop_unwatch(self.process.pipe);
	kill(self.process.pid, SIGKILL);

	struct snapshot_report report = snapshot_process_wait(&self.process);
	if (report.number)
		note_report(&report);
}

/* Only a Ctrl-C after the message counts. An earlier one was meant for the command. */
static bool is_interrupted(void)
{
	sigset_t interrupt;

	sigemptyset(&interrupt);
	sigaddset(&interrupt, SIGINT);
	sigtimedwait(&interrupt, NULL, &(struct timespec){ 0 });
	note("taking a snapshot of what the run left; Ctrl-C skips it");

	auto_close int signals = signalfd(-1, &interrupt, SFD_CLOEXEC);
	struct pollfd events[] = { { .fd = self.process.pipe, .events = POLLIN },
		                   { .fd = signals, .events = POLLIN } };

	return TEMP_FAILURE_RETRY(poll(events, ARRAY_LEN(events), -1)) > 0 && !events[0].revents;
}

static struct snapshot_report take_last(void)
{
	self.task.kind = SNAPSHOT_AFTER;
	if (!snapshot_process_start(&self.process, &self.task))
		return failure_to_start();
	if (ends_soon() || !is_interrupted())
		return snapshot_process_wait(&self.process);
	kill(self.process.pid, SIGKILL);

	struct snapshot_report report = snapshot_process_wait(&self.process);
	snprintf(report.problem, sizeof(report.problem), "it was interrupted");
	return report;
}

static void mention_undo(const struct snapshot_report *report)
{
	auto_buf struct buf lost = { 0 };

	if (!report->git_deleted && report->deleted < DELETED_MANY &&
	    (report->deleted < DELETED_FEW || 2 * report->deleted < report->files_before))
		return;
	if (report->deleted)
		buf_printf(&lost, "%llu file%s", (unsigned long long)report->deleted,
		           report->deleted == 1 ? "" : "s");
	if (report->git_deleted)
		buf_printf(&lost, "%sgit's history", lost.len ? " and " : "");
	note("this run deleted %s; to go back to before it, run 'sbx undo %s'", lost.data,
	     self.run->id);
}

static void finish(UNUSED struct run *run)
{
	if (!self.task.first)
		return;
	stop_watching();

	struct snapshot_report report = take_last();
	auto_free char *failure = report.number ? NULL : explain_failure(&report);

	if (failure && !self.failing)
		say("no snapshot of what the run left, though the one from before it stays: %s",
		    report.error == EINTR ? report.problem : failure);
	note_report(&report);
	mention_undo(&report);
	snapshots_expire();
	close_fd(&self.hold);
}

const struct run_feature first_snapshot_feature = { .planned = planned };
const struct run_feature snapshots_feature = { .supervise = supervise,
	                                       .ready = ready,
	                                       .finish = finish };
