/* The requests `pause` and `resume`, and what a pause means to the rest of the run. */
#include "run/pause/pause.h"

#include "base/err.h"
#include "base/loop.h"
#include "run/features.h"
#include "run/monitor/requests.h"
#include "run/pause/holder.h"

#define POLL_MS 2

static struct {
	const struct run *run;
	enum {
		RUNNING,
		PAUSING,
		PAUSED,
		RESUMING
	} state;
	struct caller *waiting; /* for the change that is under way */
	int count;              /* of pauses; it keeps the receipt from folding their records */
	int64_t since;          /* of PAUSING, then of PAUSED */
} self;

const char *pause_refusal(void)
{
	return self.state == RUNNING ? NULL : "it is paused; 'sbx resume' lets it go on";
}

static void on_caller_gone(UNUSED struct caller *caller, UNUSED void *data)
{
	self.waiting = NULL;
}

static void answer(const char *error)
{
	if (!self.waiting)
		return;
	caller_forget(self.waiting, on_caller_gone, NULL);
	caller_reply(self.waiting, error);
	self.waiting = NULL;
}

/* See run/job_control/sentinel.h. */
static void post_sentinel(pid_t group)
{
	if (holder_report()->terminal_group)
		sigqueue(self.run->pid, PAUSE_SIGNAL, (union sigval){ .sival_int = group });
}

static void on_held(void)
{
	self.state = PAUSED;
	self.since = now_ms();
	limits_stop_clock();
	post_sentinel(holder_report()->terminal_group);
	receipt_add("pause", json_pack("{s:i, s:s}", "number", ++self.count, "method",
	                               holder_report()->method));
	answer(NULL);
}

static void on_released(void)
{
	const char *obstacle = holder_report()->obstacle;
	bool was_paused = self.state == RESUMING;

	self.state = RUNNING;
	if (!was_paused) {
		answer(*obstacle ? obstacle : "it is ending");
		return;
	}
	limits_start_clock();
	if (*obstacle)
		say("the run is no longer paused: %s", obstacle);
	receipt_add("resume", json_pack("{s:i, s:I, s:o*}", "number", self.count, "paused_ms",
	                                (json_int_t)(now_ms() - self.since), "why",
	                                *obstacle ? json_text(obstacle) : NULL));
	answer(NULL);
}

static void follow_holder(UNUSED void *data)
{
	enum holder_state holder = holder_poll();

	if (holder == HOLDER_WORKING)
		loop_timer(POLL_MS, follow_holder, NULL);
	else if (holder == HOLDER_HOLDS)
		on_held();
	else
		on_released();
}

static void refuse(const char *why)
{
	self.state = RUNNING;
	answer(why);
}

/* An exec that was let in already must have started its command, or that would not be held. */
static void start_holder(UNUSED void *data)
{
	bool starting = exec_is_starting();

	if (limits_outcome().ended_by) {
		refuse("it is ending");
	} else if (starting && now_ms() - self.since > HOLD_SECONDS * 1000L) {
		refuse("an 'sbx exec' is still starting; try again");
	} else if (starting) {
		loop_timer(POLL_MS, start_holder, NULL);
	} else if (holder_start(self.run)) {
		loop_timer(POLL_MS, follow_holder, NULL);
	} else {
		auto_free char *error = xasprintf("cannot start a thread: %s", strerror(errno));

		refuse(error);
	}
}

static void release(void)
{
	loop_cancel(start_holder, NULL);
	holder_release();
	if (self.state == PAUSED) {
		self.state = RESUMING;
		post_sentinel(0);
	}
	loop_cancel(follow_holder, NULL);
	follow_holder(NULL);
}

void pause_cancel(void)
{
	if (self.state == RUNNING)
		return;
	release();
	/* The sandbox cannot go while the sentinel is there, which only job control can reap. */
	if (holder_report()->terminal_group)
		kill(self.run->pid, SIGCONT);
}

void pause_cancel_and_wait(void)
{
	for (pause_cancel(); self.state != RUNNING; follow_holder(NULL))
		usleep(POLL_MS * 1000);
	loop_cancel(follow_holder, NULL);
}

/* Returns false, having answered the caller, if the change cannot be made or is not needed. */
static bool begin_change(struct caller *caller, bool from_paused)
{
	if (self.state == PAUSING || self.state == RESUMING) {
		caller_reply(caller, "another pause or resume is under way; try again");
		return false;
	}
	if ((self.state == PAUSED) != from_paused) {
		caller_reply_with(caller, json_pack("{s:b}", "unchanged", true), NULL);
		return false;
	}
	self.waiting = caller;
	caller_on_gone(caller, on_caller_gone, NULL);
	return true;
}

static void on_pause(struct caller *caller, UNUSED const json_t *message,
                     UNUSED struct control_fds *fds)
{
	if (!begin_change(caller, false))
		return;
	self.state = PAUSING;
	self.since = now_ms();
	start_holder(NULL);
}

static void on_resume(struct caller *caller, UNUSED const json_t *message,
                      UNUSED struct control_fds *fds)
{
	if (begin_change(caller, true))
		release();
}

/* The value is a signal such as SIGINT that sbx was sent, or 0 if the holder has given up. */
static void on_pause_signal(const struct signalfd_siginfo *info)
{
	struct sigaction callers;

	if (!info->ssi_int && self.state == PAUSED && holder_poll() != HOLDER_HOLDS)
		release();
	/* One that the caller ignores, as nohup does, ends nothing. */
	if (info->ssi_int && (self.state == PAUSING || self.state == PAUSED) &&
	    sigaction(info->ssi_int, NULL, &callers) == 0 && callers.sa_handler != SIG_IGN)
		limits_end_paused_run();
}

static void supervise(struct run *run)
{
	self.run = run;
	request_register("pause", on_pause);
	request_register("resume", on_resume);
	run_on_signal(PAUSE_SIGNAL, on_pause_signal);
}

const struct run_feature pause_feature = { .supervise = supervise };
