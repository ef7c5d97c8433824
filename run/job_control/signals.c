/* Signals go from the caller to init, and stops come back from it. Runs in job control. */
#include "run/job_control/signals.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

#include "run/internal.h"
#include "run/job_control/sentinel.h"
#include "run/sandbox/channel.h"
#include "run/signals.h"

static struct {
	int signals;
	bool suspended_from_outside;
	int continues; /* how many times SIGCONT was passed on */
	bool ended;    /* the command has */
} self;

int relay_begin(void)
{
	self.signals = signals_open();
	return self.signals;
}

static bool pass_foreground(const struct job_control *job)
{
	if (job->terminal.shared_group || !terminal_is_ours(&job->terminal))
		return false;
	channel_send(job->to_init, MESSAGE_FOREGROUND, 0);
	return true;
}

static void pass_signal(const struct job_control *job, int signal)
{
	if (signal == SIGTSTP || signal == SIGCONT)
		self.suspended_from_outside = signal == SIGTSTP;
	if (signal == SIGCONT) {
		/* A SIGSTOP for the group may have caught the monitor just as it left the group. */
		kill(job->monitor, SIGCONT);
		self.continues = (self.continues + 1) % CONTINUES_MAX;
		pass_foreground(job);
	}
	channel_send(job->to_init, MESSAGE_SIGNAL, signal);
	sentinel_report(job, signal);
}

void relay_signals(const struct job_control *job)
{
	struct signalfd_siginfo info;

	while (read(self.signals, &info, sizeof(info)) == sizeof(info)) {
		int signal = (int)info.ssi_signo;
		/* A broken pipe, a child, or the wake-up that stop_with_command() arranges. */
		bool own = (pid_t)info.ssi_pid == job->pid || signal == SIGCHLD ||
		           (signal == SIGCONT && info.ssi_code > 0 && info.ssi_code != SI_KERNEL);

		if (own)
			continue;
		if (signal == PAUSE_SIGNAL && (pid_t)info.ssi_pid == job->monitor) {
			sentinel_post(job, self.ended ? 0 : info.ssi_int);
			continue;
		}
		/*
		 * After the command, Ctrl-C is for the monitor's children, such as a review's scan.
		 */
		if (!self.ended)
			pass_signal(job, signal);
		else if (info.ssi_code == SI_KERNEL)
			kill(-job->monitor, signal);
	}
}

bool stop_with_command(int channel, int signal, bool whole_group)
{
	struct pollfd news = { channel, POLLIN };
	sigset_t only, pending;

	fcntl(channel, F_SETOWN, getpid());
	fcntl(channel, F_SETSIG, SIGCONT);
	fcntl(channel, F_SETFL, O_ASYNC);

	bool stale = poll(&news, 1, 0) > 0;
	if (!stale) {
		sigemptyset(&only);
		sigaddset(&only, signal);
		kill(whole_group ? 0 : getpid(), signal);
		sigprocmask(SIG_UNBLOCK, &only, NULL);
		sigprocmask(SIG_BLOCK, &only, NULL);
	}
	fcntl(channel, F_SETFL, 0);
	sigpending(&pending);
	return stale || sigismember(&pending, SIGCONT);
}

static void on_stopped(const struct job_control *job, int signal, int continues)
{
	const struct terminal *terminal = &job->terminal;
	bool wants_terminal = signal == SIGTTIN || signal == SIGTTOU;

	relay_signals(job);
	/* A quick `fg` can overtake the news of the stop that it undoes. */
	if (continues != self.continues)
		return;
	/* With no terminal nobody would see the stop, or undo it. */
	if (terminal->fd < 0 && !self.suspended_from_outside)
		return;
	/* A shell's `fg` gives a running job the terminal without any signal. */
	if (wants_terminal && pass_foreground(job)) {
		channel_send(job->to_init, MESSAGE_SIGNAL_GROUP, SIGCONT);
		return;
	}
	/* An editor suspends its whole group, but from inside it reaches only the sandbox. */
	if (stop_with_command(job->to_init, signal,
	                      signal == SIGTSTP && !self.suspended_from_outside &&
	                              terminal->shared_group && terminal_is_ours(terminal)))
		return;

	/* No shell is left to continue this job, so without sbx it would not have stopped. */
	if (wants_terminal)
		channel_send(job->to_init, MESSAGE_SIGNAL_GROUP, SIGHUP);
	channel_send(job->to_init, MESSAGE_SIGNAL_GROUP, SIGCONT);
}

void relay_end(const struct job_control *job)
{
	sentinel_post(job, 0);
	if (!self.ended)
		terminal_close(&job->terminal);
	self.ended = true;
}

bool relay_news(const struct job_control *job)
{
	while (!self.ended) {
		struct message message;
		ssize_t got = recv(job->to_init, &message, sizeof(message), MSG_DONTWAIT);

		if (got < 0 && errno == EAGAIN)
			break;
		/* A reset means that init left messages unread; its own are still to come. */
		if (got < 0 && errno == ECONNRESET)
			continue;
		if (got < 0)
			die_errno("cannot hear from the sandbox");
		if (got != sizeof(message) || message.type == MESSAGE_EXITED)
			relay_end(job);
		else if (message.type == MESSAGE_STOPPED)
			on_stopped(job, message.value % NSIG, message.value / NSIG);
	}
	return !self.ended;
}
