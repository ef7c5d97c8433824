/* The sentinel. Runs in job control and in its child, with every signal blocked. */
#include "run/job_control/sentinel.h"

#include <sys/prctl.h>

#include "base/fd.h"
#include "base/spawn.h"
#include "run/signals.h"

static pid_t sentinel;

static struct {
	bool changed;
	struct termios before, during;
} modes;

/* A full-screen program reads Ctrl-C as a key, and while paused reads nothing. */
static void enable_interrupt(int terminal, pid_t group)
{
	if (tcgetpgrp(terminal) != group || tcgetattr(terminal, &modes.before) < 0 ||
	    modes.before.c_lflag & ISIG)
		return;
	modes.during = modes.before;
	modes.during.c_lflag |= ISIG;
	modes.during.c_cc[VSUSP] = _POSIX_VDISABLE;
	modes.changed = tcsetattr(terminal, TCSANOW, &modes.during) == 0;
}

/* The program may be running already, and modes that it has set since then stay. */
static void restore_modes(int terminal)
{
	struct termios now;

	if (modes.changed && tcgetattr(terminal, &now) == 0 &&
	    now.c_lflag == modes.during.c_lflag && now.c_iflag == modes.during.c_iflag &&
	    now.c_oflag == modes.during.c_oflag)
		tcsetattr(terminal, TCSANOW, &modes.before);
	modes.changed = false;
}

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
	restore_modes(job->terminal.fd);
	if (sentinel > 0) {
		kill(sentinel, SIGKILL);
		child_wait(sentinel);
	}
	sentinel = 0;
	if (group && (sentinel = fork()) == 0)
		keep_watch(job, group);
	if (sentinel > 0) {
		/* Here too, so that it is in place before Ctrl-C begins to work. */
		setpgid(sentinel, group);
		enable_interrupt(job->terminal.fd, group);
	}
}
