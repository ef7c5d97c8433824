/* The request of `sbx exec`, and its loop. Runs outside; the leader's messages are fixed in size.
 */
#include "run/exec/client.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/err.h"
#include "run/exec/pty.h"
#include "run/exec/streams.h"
#include "run/internal.h"
#include "run/job_control/signals.h"
#include "run/sandbox/channel.h"

static struct {
	struct exec_request request;
	int socket, signals;
	bool has_terminal, suspended_from_outside, done;
	int continues; /* how many times SIGCONT was passed on */
	struct input input;
	struct output outputs[2];
	struct exec_outcome outcome;
} self;

static void describe_streams(struct exec_request *request)
{
	struct stat out, err;

	/* main() has put an O_PATH descriptor in the place of a closed stream. */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		request->streams[fd] = fcntl(fd, F_GETFL) & O_PATH ? STREAM_CLOSED : STREAM_PIPE;
	pty_describe(request);
	if (request->streams[STDOUT_FILENO] == STREAM_PIPE &&
	    request->streams[STDERR_FILENO] == STREAM_PIPE && fstat(STDOUT_FILENO, &out) == 0 &&
	    fstat(STDERR_FILENO, &err) == 0 && out.st_dev == err.st_dev && out.st_ino == err.st_ino)
		request->streams[STDERR_FILENO] = STREAM_AS_OUTPUT;
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		self.has_terminal = self.has_terminal || request->streams[fd] == STREAM_TERMINAL;
}

int exec_make_request(char **argv, bool *wants_terminal)
{
	struct exec_request *request = &self.request;
	auto_free char *folder = getcwd(NULL, 0);
	auto_buf struct buf text = { 0 };
	struct sigaction action;
	struct stat st;

	describe_streams(request);
	*wants_terminal = self.has_terminal;
	for (int number = 1; number < 32; number++)
		if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
			request->ignored_signals |= 1U << number;
	if (stat(".", &st) == 0) {
		request->folder_device = st.st_dev;
		request->folder_inode = st.st_ino;
	}
	buf_add(&text, request, sizeof(*request));
	buf_puts(&text, folder ? folder : "");
	buf_putc(&text, '\0');
	for (; *argv; argv++)
		buf_add(&text, *argv, strlen(*argv) + 1);

	int file = memfd_create("exec", MFD_CLOEXEC);
	if (file < 0 || !write_all(file, text.data, text.len))
		die_errno("cannot write the command down");
	return file;
}

/* Until the streams come nothing has started, so signals act on this process as usual. */
static bool await_streams(void)
{
	const enum stream_kind *kinds = self.request.streams;
	struct exec_message message;
	int fds[4];
	size_t count = ARRAY_LEN(fds), wanted = self.has_terminal, next = 0;
	sigset_t callers;

	sigprocmask(SIG_SETMASK, NULL, &callers);
	signals_block();
	TEMP_FAILURE_RETRY(ppoll(&(struct pollfd){ self.socket, POLLIN }, 1, NULL, &callers));
	if (recv_fds(self.socket, &message, sizeof(message), fds, &count) != sizeof(message))
		return false;
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		wanted += kinds[fd] == STREAM_PIPE;
	if (message.type != EXEC_STREAMS || count != wanted) {
		self.outcome.kind = COMMAND_NOT_STARTED;
		self.outcome.error = message.type == EXEC_FAILED ? message.value : EMFILE;
		return false;
	}

	self.input.to = self.outputs[0].from = self.outputs[1].from = -1;
	if (kinds[STDIN_FILENO] == STREAM_PIPE)
		input_begin(&self.input, fds[next++]);
	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
		if (kinds[fd] == STREAM_PIPE)
			output_begin(&self.outputs[fd - STDOUT_FILENO], fds[next++], fd);
	if (self.has_terminal)
		pty_open(fds[next]);
	return true;
}

static void continue_command(void)
{
	self.continues = (self.continues + 1) % CONTINUES_MAX;
	pty_resize();
	exec_send(self.socket, EXEC_SIGNAL_GROUP, SIGCONT);
}

/* The terminal's signals are for the command's whole group, and `kill PID` for the command. */
static void pass_signals(void)
{
	struct signalfd_siginfo info;

	while (read(self.signals, &info, sizeof(info)) == sizeof(info)) {
		int signal = (int)info.ssi_signo;
		bool job_control = signal == SIGTSTP || signal == SIGCONT;
		/* A broken pipe, or the wake-up that stop_with_command() arranges. */
		bool own = (pid_t)info.ssi_pid == getpid() || signal == SIGCHLD ||
		           (signal == SIGCONT && info.ssi_code > 0 && info.ssi_code != SI_KERNEL);

		/* The pty signals its own foreground group when its size changes. */
		if (own || (signal == SIGWINCH && pty_resize() && info.ssi_code == SI_KERNEL))
			continue;
		if (job_control)
			self.suspended_from_outside = signal == SIGTSTP;
		if (signal == SIGCONT)
			continue_command();
		else
			exec_send(self.socket,
			          job_control || info.ssi_code == SI_KERNEL ? EXEC_SIGNAL_GROUP
			                                                    : EXEC_SIGNAL,
			          signal);
	}
}

static void on_stopped(int signal, int continues)
{
	bool is_stop =
		signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;

	/* With no terminal nobody would see the stop, or undo it. */
	if (!is_stop || (!self.has_terminal && !self.suspended_from_outside))
		return;

	/* A raw terminal has not stopped the rest of the caller's job. */
	bool whole_group = pty_release() && signal == SIGTSTP && !self.suspended_from_outside;

	/* A quick `fg` can overtake the news of the stop that it undoes. */
	pass_signals();
	if (continues != self.continues)
		return;
	/* If no shell is left to continue this job, it would not have stopped without sbx. */
	if (!stop_with_command(self.socket, signal, whole_group))
		continue_command();
}

static void hear_leader(void)
{
	struct exec_message message;
	ssize_t got = recv(self.socket, &message, sizeof(message), MSG_DONTWAIT);

	/* A reset means that the leader left messages unread; its own are still to come. */
	if (got < 0 && (errno == EAGAIN || errno == ECONNRESET))
		return;
	self.done = got != sizeof(message) || message.type == EXEC_EXITED ||
	            message.type == EXEC_FAILED;
	if (got != sizeof(message))
		return;
	if (message.type == EXEC_STOPPED) {
		on_stopped(message.value % NSIG, message.value / NSIG);
	} else if (message.type == EXEC_NOT_RUN) {
		self.outcome.error = message.value;
	} else if (message.type == EXEC_FAILED) {
		self.outcome.kind = COMMAND_NOT_STARTED;
		self.outcome.error = message.value;
	} else if (message.type == EXEC_EXITED) {
		self.outcome.kind = COMMAND_ENDED;
		self.outcome.status = message.value;
	}
}

static void relay_once(void)
{
	enum {
		LEADER,
		SIGNALS,
		INPUT,
		OUTPUT = INPUT + 2,
		ERROR = OUTPUT + 2,
		PTY = ERROR + 2,
		COUNT = PTY + 2
	};
	struct pollfd events[COUNT] = { [LEADER] = { .fd = self.socket, .events = POLLIN },
		                        [SIGNALS] = { .fd = self.signals, .events = POLLIN } };

	input_events(&self.input, events + INPUT);
	output_events(&self.outputs[0], events + OUTPUT);
	output_events(&self.outputs[1], events + ERROR);

	int timeout = pty_events(events + PTY);
	if (TEMP_FAILURE_RETRY(poll(events, COUNT, timeout)) < 0) {
		pty_release();
		die_errno("cannot wait for the command");
	}
	if (events[SIGNALS].revents)
		pass_signals();
	input_step(&self.input, events + INPUT);
	output_step(&self.outputs[0], events + OUTPUT);
	output_step(&self.outputs[1], events + ERROR);
	pty_step(events + PTY);
	if (events[LEADER].revents)
		hear_leader();
}

/* The last output may wait for a slow reader, and no command is left to take a signal. */
static void allow_ending(void)
{
	static const int ending[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
	struct signalfd_siginfo info;
	sigset_t set;

	while (read(self.signals, &info, sizeof(info)) > 0)
		continue;
	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_LEN(ending); i++)
		sigaddset(&set, ending[i]);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
}

struct exec_outcome exec_relay(int socket)
{
	self.socket = socket;
	self.outcome.kind = COMMAND_LOST;
	self.signals = signals_open();
	if (!await_streams())
		return self.outcome;
	while (!self.done)
		relay_once();

	input_finish(&self.input);
	self.outcome.input_error = self.input.error;
	pty_release();
	allow_ending();
	for (size_t i = 0; i < ARRAY_LEN(self.outputs); i++) {
		output_finish(&self.outputs[i]);
		if (self.outputs[i].error)
			self.outcome.output_error = self.outputs[i].error;
	}
	return self.outcome;
}
