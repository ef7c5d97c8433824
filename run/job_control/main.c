/* Job control's life: fork the monitor, print its messages, and exit as it does. */
#include "run/job_control/main.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/err.h"
#include "base/fd.h"
#include "run/internal.h"
#include "run/job_control/signals.h"
#include "run/sandbox/channel.h"

/* More than the longest message takes once it is escaped. */
#define RECORD_MAX (64 << 10)

static struct job_control job;
static bool run_finished; /* END_MARK has come */
static volatile sig_atomic_t early_signal;

static int wait_for_monitor(void)
{
	int status;

	if (TEMP_FAILURE_RETRY(waitpid(job.monitor, &status, 0)) < 0)
		_exit(EXIT_REFUSED);
	return status;
}

static bool answer_monitor(void)
{
	return send(job.link, "", 1, MSG_NOSIGNAL) == 1 || errno == EPIPE;
}

static void on_early_signal(int signal)
{
	int saved = errno;

	early_signal = signal;
	kill(job.monitor, signal);
	errno = saved;
}

/*
 * Wait until the monitor is about to start the sandbox. Until then both processes are in the
 * caller's group with the caller's signal mask, so they stop together. A signal that ends sbx goes
 * to the monitor, which may have a git to end first.
 */
static void await_start(void)
{
	static const int ending[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
	int kept[RECORD_MAX / sizeof(int)];

	for (size_t i = 0; i < ARRAY_LEN(ending); i++)
		sigaction(ending[i], &(struct sigaction){ .sa_handler = on_early_signal }, NULL);

	ssize_t got = TEMP_FAILURE_RETRY(recv(job.link, kept, sizeof(kept), 0));
	if (got < 0)
		die_errno("cannot hear from the monitor");
	if (got == 0)
		run_exit(wait_for_monitor());
	signals_block();
	/* The monitor had blocked it already, so it is for the command. */
	if (early_signal)
		channel_send(job.to_init, MESSAGE_SIGNAL, early_signal);
	/* A pipe must close when the command closes it. */
	close(STDIN_FILENO);
	close(STDOUT_FILENO);
	for (size_t i = 0; i < (size_t)got / sizeof(int) && kept[i] >= 0; i++)
		close(kept[i]);
}

/* Act on one record from the monitor, which is mostly text to print. False if there was none. */
static bool print_record(int flags)
{
	char text[RECORD_MAX];
	ssize_t got = recv(job.link, text, sizeof(text), flags | MSG_PEEK);

	/* A reset means that the monitor left an answer unread; its records are still to come. */
	if (got < 0 && errno == ECONNRESET)
		return true;
	if (got <= 0)
		return false;
	/* If the command has ended, the terminal's modes are put back before the reports. */
	relay_news(&job);
	if (got == sizeof(struct exit_record) && *text == END_MARK) {
		relay_end(&job);
		_exit((unsigned char)text[offsetof(struct exit_record, code)]);
	}
	if (got == 1 && *text == END_MARK) {
		run_finished = true;
		if (!answer_monitor())
			shutdown(job.link, SHUT_WR);
	} else {
		write_all(STDERR_FILENO, text, (size_t)got);
	}
	/* The record leaves the queue only now, so an empty queue tells the monitor of its
	 * printing. */
	while (recv(job.link, text, 1, MSG_DONTWAIT) < 0 && errno == ECONNRESET)
		continue;
	return true;
}

/* After an error here, end the sandbox, and give the monitor the time to clean up. */
static void abandon(void)
{
	shutdown(job.to_init, SHUT_RDWR);
	shutdown(job.link, SHUT_WR);
	relay_end(&job);
	while (print_record(0))
		continue;
	close(job.link);
	wait_for_monitor();
}

/* Returns the monitor's wait() status. */
static int serve(void)
{
	enum {
		SIGNALS,
		INIT,
		MONITOR,
		OUTPUT
	};
	struct pollfd events[] = {
		[SIGNALS] = { .fd = relay_begin(), .events = POLLIN },
		[INIT] = { .fd = job.to_init, .events = POLLIN },
		[MONITOR] = { .fd = job.link, .events = POLLIN },
		[OUTPUT] = { .fd = -1, .events = POLLOUT },
	};
	int status;

	if (!answer_monitor())
		die_errno("cannot reach the monitor");
	on_die(abandon);
	for (;;) {
		if (TEMP_FAILURE_RETRY(poll(events, ARRAY_LEN(events), -1)) < 0)
			die_errno("cannot wait for events");
		if (events[INIT].revents && !relay_news(&job))
			events[INIT].fd = -1;
		if (events[SIGNALS].revents)
			relay_signals(&job);
		/*
		 * A record waits until standard error has room, so that signals still get through.
		 */
		if (events[MONITOR].revents) {
			events[MONITOR].fd = -1;
			events[OUTPUT].fd = STDERR_FILENO;
		} else if (events[OUTPUT].revents) {
			events[MONITOR].fd = print_record(MSG_DONTWAIT) ? job.link : -1;
			events[OUTPUT].fd = -1;
		}

		pid_t ended = waitpid(job.monitor, &status, WNOHANG);
		if (ended < 0)
			die_errno("cannot wait for the monitor");
		if (ended)
			return status;
	}
}

static NORETURN void control_job(void)
{
	close(job.in_init);
	await_start();

	int status = serve();
	on_die(NULL);
	relay_end(&job);
	while (print_record(MSG_DONTWAIT))
		continue;
	if (WIFSIGNALED(status) && !run_finished)
		die("sbx's monitor was killed by signal %d, and the run with it; the next run here "
		    "reports what it left",
		    WTERMSIG(status));
	run_exit(status);
}

const struct job_control *job_control_start(void)
{
	int link[2], channel[2];

	if (job.pid)
		return &job;
	terminal_open(&job.terminal);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, link) < 0 ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) < 0)
		die_errno("cannot make a channel to the sandbox");
	job.to_init = channel[0];
	job.in_init = channel[1];
	job.pid = getpid();
	job.monitor = fork();
	if (job.monitor < 0)
		die_unsupported("cannot start the monitor", PROBE_NAMESPACES);
	job.link = link[job.monitor == 0];
	close(link[job.monitor != 0]);
	if (job.monitor)
		control_job();

	/*
	 * The monitor keeps `to_init` open. Otherwise a `kill -9` of job control could end init
	 * first, and the monitor would be killed half-way through its clean-up.
	 */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != job.pid)
		die_errno("cannot tie the monitor to sbx");
	job.monitor = getpid();
	prctl(PR_SET_NAME, "sbx-monitor");
	return &job;
}

void job_control_forget(void)
{
	close(job.link);
	close(job.to_init);
	close(job.in_init);
	job = (struct job_control){ 0 };
}
