/*
 * The holder is a thread, so that the monitor never waits for a process to stop. It is not a
 * process, since Yama's usual mode lets only an ancestor trace. When it exits, or the monitor dies,
 * the kernel lets go of all that it traces, even of a thread that has not stopped yet.
 */
#include "run/pause/holder.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "run/limits/cgroup.h"
#include "run/pause/tracer.h"
#include "run/signals.h"

#define ROUND_PAUSE_MS 2

static struct {
	struct family family;
	pid_t job_control;
	struct holder_report report;
	bool exists;
	_Atomic pid_t tid; /* 0 until the thread runs */
	atomic_bool holds, released;
} self;

/*
 * PTRACE_SEIZE waits for an exec in progress, which in turn waits until the tracer has collected
 * that process's other threads. The kernel restarts the call, so only a handler can do that.
 */
static void on_wake(UNUSED int signal)
{
	int saved = errno;

	tracer_collect();
	errno = saved;
}

static void give_up(const char *obstacle)
{
	snprintf(self.report.obstacle, sizeof(self.report.obstacle), "%s", obstacle);
}

static enum tracer_progress freezer_round(char *obstacle, size_t size)
{
	snprintf(obstacle, size, "a process is in a system call that cannot be interrupted");
	return cgroup_is_frozen() ? TRACER_HOLDS_ALL : TRACER_WAITING;
}

static bool hold_all(bool freezer)
{
	int64_t deadline = now_ms() + HOLD_SECONDS * 1000L;
	char obstacle[sizeof(self.report.obstacle)];

	while (!self.released) {
		enum tracer_progress progress =
			freezer ? freezer_round(obstacle, sizeof(obstacle))
				: tracer_round(&self.family, obstacle, sizeof(obstacle));

		if (progress == TRACER_HOLDS_ALL)
			return true;
		if (now_ms() > deadline) {
			give_up(obstacle);
			break;
		}
		if (progress == TRACER_WAITING)
			poll(NULL, 0, ROUND_PAUSE_MS);
	}
	return false;
}

/* A process that is killed meanwhile may free another, as a debugger does, so look again then. */
static void keep_holding(bool freezer)
{
	siginfo_t info;

	while (!self.released) {
		if (waitid(P_ALL, 0, &info, WEXITED | WSTOPPED | WNOWAIT | __WALL | __WNOTHREAD) ==
		    0) {
			if (!hold_all(freezer))
				return;
		} else if (errno != EINTR) {
			pause();
		}
	}
}

static void *hold(UNUSED void *data)
{
	bool freezer = cgroup_freeze(true);
	sigset_t wake;

	self.tid = gettid();
	sigemptyset(&wake);
	sigaddset(&wake, HOLDER_SIGNAL);
	pthread_sigmask(SIG_UNBLOCK, &wake, NULL);
	self.report.method = freezer ? "cgroup" : "ptrace";
	if (!freezer && !family_is_visible()) {
		give_up("/proc does not list its processes: that needs CONFIG_PROC_CHILDREN, and "
		        "the /proc of sbx's own PID namespace");
	} else if (hold_all(freezer)) {
		self.report.terminal_group = family_terminal_group(&self.family, self.job_control);
		self.holds = true;
		keep_holding(freezer);
		self.holds = false;
		if (!self.released)
			sigqueue(getpid(), PAUSE_SIGNAL, (union sigval){ 0 });
	}
	if (freezer)
		cgroup_freeze(false);
	tracer_end(&self.family);
	return NULL;
}

bool holder_start(const struct run *run)
{
	pthread_t thread;

	self.family = (struct family){ .first = run->init,
		                       .own = sandbox_can(run->policy, HAS_OWN_PIDS) ? 1 : 2 };
	self.job_control = run->pid;
	self.report = (struct holder_report){ 0 };
	self.tid = 0;
	self.released = false;
	sigaction(HOLDER_SIGNAL, &(struct sigaction){ .sa_handler = on_wake }, NULL);
	errno = pthread_create(&thread, NULL, hold, NULL);
	self.exists = !errno;
	if (self.exists)
		pthread_detach(thread);
	return self.exists;
}

void holder_release(void)
{
	self.released = true;
}

enum holder_state holder_poll(void)
{
	if (self.holds && !self.released)
		return HOLDER_HOLDS;
	/* Not pthread_join(), which returns before the kernel has let the traced threads go. */
	if (self.exists && self.tid && tgkill(getpid(), self.tid, HOLDER_SIGNAL) < 0 &&
	    errno == ESRCH)
		self.exists = false;
	return self.exists ? HOLDER_WORKING : HOLDER_GONE;
}

const struct holder_report *holder_report(void)
{
	return &self.report;
}
