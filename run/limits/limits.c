/* Enforcing [limits], and `sbx stop`. Runs in the monitor, but for the steps in the sandbox. */
#include <sys/wait.h>

#include "base/err.h"
#include "base/fd.h"
#include "base/loop.h"
#include "base/spawn.h"
#include "run/features.h"
#include "run/limits/cgroup.h"
#include "run/limits/proc_usage.h"
#include "run/limits/watchdog.h"
#include "run/pause/pause.h"
#include "state/receipt_write.h"

static struct {
	struct run *run;
	bool cgroup;
	bool named[LIMIT_KINDS];
	struct limit_findings *findings; /* NULL unless a limit is measured */
	struct limits_outcome outcome;
	int64_t time_left, clock_started; /* for the timeout, which a pause stops */
} self;

static uint64_t amount(enum limit_kind kind)
{
	return self.run->policy->limits[kind].amount;
}

struct limits_outcome limits_outcome(void)
{
	return self.outcome;
}

void limit_reached(const struct run *run, enum limit_kind kind, const char *outcome)
{
	const struct limit *limit = &run->policy->limits[kind];
	const struct key *key = &limit_keys[kind];

	if (self.named[kind] || !limit->amount)
		return;
	self.named[kind] = true;

	auto_free char *from = origin_text(&limit->from);
	receipt_add("limit", json_pack("{s:s, s:I, s:o, s:o, s:s}", "limit", key->name, "amount",
	                               (json_int_t)limit->amount, "value", json_text(limit->text),
	                               "from", json_text(from), "outcome", outcome));
	say("the limit %s = %s (%s) was reached: %s; raise it with --%s%s%s", key->name,
	    limit->text, from, outcome, key->flag ? "" : "set limits.", key->name,
	    key->flag ? "" : "=");
}

/* The kernel exempts the host's root from RLIMIT_NPROC, and its settings belong to that user. */
static bool is_host_root(void)
{
	struct stat st;

	return stat("/proc/sys/kernel", &st) < 0 || st.st_uid == getuid();
}

const char *limit_method(enum limit_kind kind)
{
	static const char *const methods[LIMIT_KINDS] = {
		[LIMIT_TIMEOUT] = "a timer: TERM, then KILL 5 s later",
		[LIMIT_PROCESSES] = "RLIMIT_NPROC: exact",
		[LIMIT_CPU_TIME] = "a watchdog: to some 10 ms for each processor",
		[LIMIT_FILE_SIZE] = "RLIMIT_FSIZE: exact",
		[LIMIT_TMP_SIZE] = "the size of the tmpfs: exact",
		[LIMIT_UPLOAD] = "the gateway: exact",
	};

	if ((kind == LIMIT_MEMORY || kind == LIMIT_PROCESSES) && cgroup_available())
		return "cgroup v2: exact";
	if (kind == LIMIT_MEMORY)
		return "a watchdog, for want of a delegated cgroup v2: it can be late by tens of "
		       "milliseconds, and does not see memory that the kernel keeps for the run";
	if (kind == LIMIT_PROCESSES && is_host_root())
		return "a watchdog, since root is exempt from RLIMIT_NPROC: it counts every 100 ms";
	return methods[kind];
}

static void kill_all(UNUSED void *data)
{
	run_signal_all(self.run, SIGKILL);
}

static void end_run(const char *cause)
{
	if (self.outcome.ended_by)
		return;
	self.outcome.ended_by = cause;
	run_signal_all(self.run, SIGTERM);
	run_signal_all(self.run, SIGCONT);
	pause_cancel();
	loop_timer(GRACE_MS, kill_all, NULL);
}

void limits_end_paused_run(void)
{
	if (self.outcome.ended_by)
		return;
	self.outcome.ended_by = "signal";
	pause_cancel();
	loop_timer(GRACE_MS, kill_all, NULL);
}

static void on_timeout(UNUSED void *data)
{
	end_run("timeout");
}

void limits_start_clock(void)
{
	self.clock_started = now_ms();
	if (amount(LIMIT_TIMEOUT))
		loop_timer(self.time_left, on_timeout, NULL);
}

void limits_stop_clock(void)
{
	self.time_left -= now_ms() - self.clock_started;
	loop_cancel(on_timeout, NULL);
}

static void on_stop(UNUSED const struct signalfd_siginfo *info)
{
	end_run("stop");
}

static void planned(struct run *run)
{
	self.run = run;
	if (amount(LIMIT_MEMORY) || amount(LIMIT_PROCESSES))
		self.cgroup = cgroup_create(run);
	if (!amount(LIMIT_MEMORY) && !amount(LIMIT_PROCESSES) && !amount(LIMIT_CPU_TIME) &&
	    !amount(LIMIT_TMP_SIZE))
		return;
	self.findings = shared_alloc(sizeof(*self.findings));
}

static void supervise(struct run *run)
{
	run_on_signal(STOP_SIGNAL, on_stop);
	if (self.cgroup && !cgroup_enter(run->init)) {
		cgroup_remove();
		self.cgroup = false;
	}
}

static void start_watchdog(const struct run *run)
{
	struct watchdog_orders orders = { .cpu_ms = amount(LIMIT_CPU_TIME) };

	if (!self.cgroup) {
		orders.memory = amount(LIMIT_MEMORY);
		*(is_host_root() ? &orders.tasks : &orders.tasks_noted) = amount(LIMIT_PROCESSES);
	}
	if (orders.memory || orders.cpu_ms || orders.tasks)
		watchdog_start(run, orders, self.findings);
}

static void ready(struct run *run)
{
	if (self.findings)
		start_watchdog(run);
	self.time_left = (int64_t)amount(LIMIT_TIMEOUT);
	limits_start_clock();
}

/* Never above what the caller had. */
static void lower(int resource, uint64_t to)
{
	struct rlimit old;

	if (getrlimit(resource, &old) < 0 ||
	    setrlimit(resource, &(struct rlimit){ old.rlim_cur < to ? old.rlim_cur : to,
	                                          old.rlim_max < to ? old.rlim_max : to }) < 0)
		_exit(EXIT_REFUSED);
}

static void command(UNUSED struct run *run)
{
	/* The count is of this user namespace, and init is in it. */
	if (amount(LIMIT_PROCESSES) && !self.cgroup)
		lower(RLIMIT_NPROC, amount(LIMIT_PROCESSES) + 1);
	if (amount(LIMIT_FILE_SIZE))
		lower(RLIMIT_FSIZE, amount(LIMIT_FILE_SIZE));
}

/* The kernel tells nobody of a fork that it refused, but the crowd is usually still there. */
static void ended(UNUSED struct run *run)
{
	auto_close int proc = amount(LIMIT_PROCESSES) ? open("/proc", O_PATH | O_CLOEXEC) : -1;
	uint64_t left = proc >= 0 ? proc_usage_take(proc, false).tasks : 0;

	if (left && left + 1 >= amount(LIMIT_PROCESSES))
		self.findings->reached[LIMIT_PROCESSES] = true;
}

static void collect_from_cgroup(struct limit_findings *findings)
{
	struct cgroup_report report = cgroup_remove();

	findings->reached[LIMIT_PROCESSES] = report.out_of_processes;
	findings->peak_memory = report.peak_memory;
	if (report.out_of_memory) {
		findings->killed = true;
		findings->cause = LIMIT_MEMORY;
	}
}

static void report_findings(struct run *run, struct limit_findings *findings)
{
	enum limit_kind tmp = limit_on_tmp(run->policy->limits);

	if (self.cgroup)
		collect_from_cgroup(findings);
	tmp_used(run, &findings->reached[tmp]);
	self.outcome.peak_memory = findings->peak_memory;
	if (findings->killed) {
		limit_reached(run, findings->cause, "the run was killed");
		self.outcome.ended_by = limit_keys[findings->cause].name;
		/* A shell may have outlived its child by a moment, and exited with 0. */
		run->status = W_EXITCODE(0, SIGKILL);
	}
	if (findings->reached[LIMIT_PROCESSES])
		limit_reached(run, LIMIT_PROCESSES, "no more processes or threads could start");
	if (findings->reached[tmp])
		limit_reached(run, tmp, "/tmp and the other private folders were full");
}

static bool died_of(int status, int signal)
{
	return WIFSIGNALED(status) ? WTERMSIG(status) == signal
	                           : WEXITSTATUS(status) == 128 + signal;
}

static void finish(struct run *run)
{
	const char *cause = self.outcome.ended_by ? self.outcome.ended_by : "";

	if (streq(cause, "timeout"))
		limit_reached(run, LIMIT_TIMEOUT, "the run was ended");
	if (streq(cause, "stop"))
		note("the run was ended by 'sbx stop'");
	/* Job control may have been stopped from outside, and must exit now. */
	if (self.outcome.ended_by)
		kill(run->pid, SIGCONT);
	if (died_of(run->status, SIGXFSZ))
		limit_reached(run, LIMIT_FILE_SIZE, "a file could not grow");
	/* A run that was cancelled has not succeeded, however gracefully it ended. */
	if (self.outcome.ended_by && !run->status)
		run->status = W_EXITCODE(128 + SIGTERM, 0);
	if (self.findings)
		report_findings(run, self.findings);
	if (self.named[LIMIT_TIMEOUT])
		run->status = W_EXITCODE(EXIT_TIMED_OUT, 0);
}

const struct run_feature limits_feature = {
	.planned = planned,
	.supervise = supervise,
	.ready = ready,
	.command = command,
	.ended = ended,
	.finish = finish,
};
