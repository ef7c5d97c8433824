/* The sentinel. Runs in job control and in its child, with every signal blocked. */
#include "run/job_control/sentinel.h"

#include <sys/prctl.h>

#include "base/fd.h"
#include "base/spawn.h"
#include "run/signals.h"

static pid_t sentinel;

void sentinel_report(const struct job_control *job, int signal)
{
	if (signal == SIGHUP || signal == SIGINT || signal == SIGQUIT || signal == SIGTERM)
		sigqueue(job->monitor, PAUSE_SIGNAL, (union sigval){ .sival_int = signal });
}

static NORETURN void keep_watch(const struct job_control *job, pid_t group)
{
	sigset_t all;

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != job->pid || setpgid(0, group) < 0)
		_exit(1);
	prctl(PR_SET_NAME, "sbx-sentinel");
	close_others(NULL, 0);
	sigfillset(&all);
	for (;;)
		sentinel_report(job, sigwaitinfo(&all, NULL));
}

void sentinel_post(const struct job_control *job, pid_t group)
{
	if (sentinel > 0) {
		kill(sentinel, SIGKILL);
		child_wait(sentinel);
	}
	sentinel = 0;
	if (group && (sentinel = fork()) == 0)
		keep_watch(job, group);
}
