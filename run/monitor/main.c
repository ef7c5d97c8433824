/* The monitor's loop: it serves the features from the start of init until init has gone. */
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/err.h"
#include "base/loop.h"
#include "run/hints.h"
#include "run/internal.h"
#include "run/monitor/detach.h"
#include "run/pause/pause.h"
#include "run/sandbox/channel.h"

static struct {
	struct launch *launch;
	int signals;
	bool done;
	void (*handlers[NSIG])(const struct signalfd_siginfo *);
} self;

void run_on_signal(int signal, void (*fn)(const struct signalfd_siginfo *))
{
	self.handlers[signal] = fn;
}

void run_signal_all(UNUSED const struct run *run, int signal)
{
	if (self.launch && !self.done)
		self.launch->backend->signal_all(self.launch, signal);
}

/* A socket polls as writable only while it is mostly empty, which leaves room for signals. */
bool monitor_send_exec(const int *fds, size_t count)
{
	struct message message = { .type = MESSAGE_EXEC };

	errno = self.done ? EPIPE : EAGAIN;
	return !self.done && poll(&(struct pollfd){ self.launch->channel, POLLOUT }, 1, 0) > 0 &&
	       send_fds(self.launch->channel, &message, sizeof(message), fds, count);
}

static void on_signals(UNUSED void *data)
{
	struct signalfd_siginfo info;

	while (read(self.signals, &info, sizeof(info)) == sizeof(info))
		if (self.handlers[info.ssi_signo])
			self.handlers[info.ssi_signo](&info);
}

static void on_ready(struct run *run, const int *fds, size_t count)
{
	if (!self.launch->backend->ready(run, fds, count))
		die("too many open files; raise the limit with 'ulimit -n'");
	each_feature(run, ready);
	/* Warnings come before the command's output, and before it takes over the screen. */
	detach_await_printing(self.launch->job);
	/* From here on the command may have run, so what follows a run must not be skipped. */
	run->started = true;
	on_die(launch_abort);
	channel_send(self.launch->channel, MESSAGE_GO, 0);
	loop_watch(self.signals, on_signals, NULL);
}

static void on_message(UNUSED void *data)
{
	struct run *run = self.launch->run;
	struct message message;
	int fds[READY_FDS_MAX];
	size_t count = READY_FDS_MAX;

	ssize_t got = recv_fds(self.launch->channel, &message, sizeof(message), fds, &count);

	if (got != sizeof(message)) {
		/* A reset means that init left messages unread; its own are still to come. */
		self.done = got >= 0 || errno != ECONNRESET;
	} else if (message.type == MESSAGE_READY) {
		on_ready(run, fds, count);
	} else if (message.type == MESSAGE_SENSORS) {
		sensors_receive(run, message.value, fds, count);
	} else if (message.type == MESSAGE_EXEC_FAILED) {
		run->exec_error = message.value;
	} else if (message.type == MESSAGE_EXITED) {
		self.launch->exited = self.done = true;
		run->status = message.value;
		run->usage = message.usage;
	}
}

/* A pipe must close when the command closes it. */
static void let_go_of_streams(const struct run *run)
{
	auto_close int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

	if (nothing >= 0) {
		dup2(nothing, STDIN_FILENO);
		dup2(nothing, STDOUT_FILENO);
	}
	vec_each(fd, &run->kept_fds)
		close(*fd);
}

/* Returns init's wait() status, or 0 if it lingers. */
static int await_init(struct launch *launch)
{
	int status = 0;

	self.done = true;
	pause_cancel_and_wait();
	loop_unwatch(launch->channel);
	loop_unwatch(self.signals);
	/* Init exits when its channel closes, and nothing inside outlives it. */
	if (!launch->exited && shutdown(launch->channel, SHUT_RDWR) < 0)
		close_fd(&launch->channel);
	if (!launch->lingers || !launch->exited)
		TEMP_FAILURE_RETRY(wait4(launch->run->init, &status, 0, &launch->run->usage));
	return status;
}

void monitor_end_sandbox(void)
{
	if (!self.done)
		await_init(self.launch);
}

void monitor_serve(struct launch *launch)
{
	struct run *run = launch->run;

	self.launch = launch;
	self.signals = signals_open();
	let_go_of_streams(run);
	loop_watch(launch->channel, on_message, NULL);
	while (!self.done)
		loop_step();

	int status = await_init(launch);
	if (!launch->exited && WIFSIGNALED(status))
		run->status = status;
	else if (!launch->exited && run->started)
		say("the sandbox's first process ended before the command did");
}
