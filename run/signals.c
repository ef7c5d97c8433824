/* Signals as the caller left them, and as sbx needs them. Runs in every process of a run. */
#include <signal.h>
#include <sys/prctl.h>

#include "base/err.h"
#include "run/internal.h"

static sigset_t caller_mask;
static bool caller_ignores_children;

void signals_save(void)
{
	sigprocmask(SIG_SETMASK, NULL, &caller_mask);
	/* While it is ignored, the kernel discards exit statuses. */
	caller_ignores_children = signal(SIGCHLD, SIG_DFL) == SIG_IGN;
}

void signals_block(void)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
}

int signals_open(void)
{
	sigset_t all;

	sigfillset(&all);

	int fd = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
	if (fd < 0)
		die_errno("cannot watch for signals");
	return fd;
}

void run_restore_signals(void)
{
	sigprocmask(SIG_SETMASK, &caller_mask, NULL);
}

void signals_restore_for_command(void)
{
	if (caller_ignores_children)
		signal(SIGCHLD, SIG_IGN);
	run_restore_signals();
}

void run_exit(int status)
{
	sigset_t only;

	if (!WIFSIGNALED(status))
		_exit(WEXITSTATUS(status));

	/* A shell stops a script on Ctrl-C only if its child died of the signal. */
	int number = WTERMSIG(status);
	prctl(PR_SET_DUMPABLE, 0);
	signal(number, SIG_DFL);
	sigemptyset(&only);
	sigaddset(&only, number);
	kill(getpid(), number);
	sigprocmask(SIG_UNBLOCK, &only, NULL);
	_exit(128 + number);
}
