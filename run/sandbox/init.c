/*
 * The sandbox's first process, once confined: it starts the command, reaps orphans and passes
 * signals on. It distrusts every signal that comes from inside.
 *
 * Ctrl-C signals the caller's whole process group, while `kill PID` signals only job control. Init
 * stays in that group as a witness: if it got the signal too, it passes it to the command's whole
 * group, and otherwise to the command alone. The kernel signals a group's newest members first, so
 * init always knows in time.
 */
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/err.h"
#include "base/fd.h"
#include "confine/landlock.h"
#include "run/internal.h"
#include "run/sandbox/channel.h"
#include "run/sandbox/exec.h"

struct init {
	struct launch *launch;
	int signals;
	pid_t command;
	sigset_t witnessed;
	int stopped_by; /* 0 while the command runs */
	int continues;  /* how many times job control has passed on SIGCONT */
};

static bool has_own_pids(const struct init *init)
{
	return sandbox_can(init->launch->run->policy, HAS_OWN_PIDS);
}

static void wipe(char **list)
{
	for (; list && *list; list++)
		explicit_bzero(*list, strlen(*list));
}

/* Anyone can read /proc/1/cmdline, and flags may hold secrets. */
static char **take_arguments(const struct run *run)
{
	VEC(char *) argv = { 0 };
	char **environment = env_list(&run->env);

	for (char **word = run->argv; *word; word++)
		vec_push(&argv, xstrdup(*word));
	vec_push(&argv, (char *)NULL);
	wipe(environ);
	wipe(run->own_argv);
	environ = environment;
	/* A name without "sbx", so that `pkill sbx` does not look like a signal to the group. */
	prctl(PR_SET_NAME, "sandbox-init");
	return argv.at;
}

/* NOLINTBEGIN(*vfork*,*Vfork): the children make system calls only, and the copy of a fork is slow.
 */

static bool needs_founder(const struct launch *launch)
{
	return !launch->job->terminal.shared_group && !launch->job->terminal.leader;
}

/* The group lasts until its founder is reaped, and after that for as long as it has members. */
static pid_t found_group(void)
{
	pid_t founder = vfork();

	if (founder == 0)
		_exit(setpgid(0, 0) < 0);
	return founder;
}

/* Until it is reaped the founder counts as a process, so under a limit the command sees to it. */
void init_found_group(struct launch *launch)
{
	if (!needs_founder(launch) || launch->run->policy->limits[LIMIT_PROCESSES].amount)
		return;
	launch->group = found_group();
	if (launch->group < 0)
		die_errno("cannot start the command");
}

/* Where the limit leaves no room for a founder, the command leads the group. */
static void join_group(const struct launch *launch)
{
	pid_t founder = needs_founder(launch) && !launch->group ? found_group() : 0;

	if (setpgid(0, founder > 0 ? founder : launch->group) < 0)
		die_errno("cannot give the command a process group");
	if (founder > 0)
		waitpid(founder, NULL, 0);
}

/*
 * An interactive shell takes the terminal for itself, and at exit hands it back to the group that
 * it started in. The caller's has no id in a PID namespace, which makes dash fail with status 2.
 */
static bool gets_own_group(const struct launch *launch)
{
	const struct terminal *terminal = &launch->job->terminal;

	return !terminal->shared_group ||
	       (launch->run->policy->shell.program && terminal->foreground &&
	        isatty(STDIN_FILENO) && isatty(STDERR_FILENO));
}

static void start_command(struct init *init, char **argv)
{
	struct launch *launch = init->launch;
	const struct terminal *terminal = &launch->job->terminal;
	static volatile int exec_error;
	const bool apart = gets_own_group(launch);

	init->command = launch->run->inside ? fork() : vfork();
	if (init->command == 0) {
		if (apart)
			join_group(launch);
		if (apart && terminal->foreground)
			tcsetpgrp(terminal->fd, getpgrp());
		each_feature(launch->run, command);
		setrlimit(RLIMIT_NOFILE, &launch->descriptors);
		signals_restore_for_command();
		umask_restore();
		if (launch->run->inside)
			_exit(launch->run->inside(launch->run));
		execvp(argv[0], argv);
		exec_error = errno;
		_exit(errno == ENOENT || errno == ENOTDIR ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE);
	}
	if (init->command < 0)
		die_errno("cannot start the command");
	/* After a fork, the group's founder may be reaped before the child has joined. */
	if (launch->run->inside && launch->group)
		setpgid(init->command, launch->group);
	if (launch->group)
		waitpid(launch->group, NULL, 0);
	if (exec_error)
		channel_send(launch->channel, MESSAGE_EXEC_FAILED, exec_error);
}

/* NOLINTEND(*vfork*,*Vfork) */

static struct message receive(int channel)
{
	struct message message;

	if (TEMP_FAILURE_RETRY(read(channel, &message, sizeof(message))) != sizeof(message))
		_exit(EXIT_REFUSED);
	return message;
}

/* Init must go on obeying the monitor, so news is dropped if job control has stopped reading. */
static void tell_job_control(const struct init *init, enum message_type type, int value)
{
	struct message message = { .type = type, .value = value };

	send(init->launch->job->in_init, &message, sizeof(message), MSG_DONTWAIT | MSG_NOSIGNAL);
}

static NORETURN void finish(const struct init *init, int status)
{
	each_feature(init->launch->run, ended);
	/* Only in a PID namespace: elsewhere this would kill all the user's processes. */
	if (getpid() == 1 && has_own_pids(init)) {
		kill(-1, SIGKILL);
		while (waitpid(-1, NULL, __WALL) > 0)
			continue;
	}
	tell_job_control(init, MESSAGE_EXITED, status);
	channel_send(init->launch->channel, MESSAGE_EXITED, status);
	while (init->launch->lingers)
		receive(init->launch->channel);
	_exit(0);
}

static void report_stop(const struct init *init)
{
	if (init->stopped_by)
		tell_job_control(init, MESSAGE_STOPPED, init->stopped_by + NSIG * init->continues);
}

static void reap(struct init *init)
{
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED | __WALL)) > 0) {
		if (pid != init->command)
			continue;
		init->stopped_by = WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
		if (WIFSTOPPED(status))
			report_stop(init);
		else if (WIFCONTINUED(status))
			tell_job_control(init, MESSAGE_CONTINUED, 0);
		else
			finish(init, status);
	}
	if (pid < 0)
		_exit(EXIT_REFUSED);
}

/* A sender outside has no id here; or, with no PID namespace, Landlock refuses to signal it. */
static bool is_from_outside(const struct init *init, pid_t sender)
{
	return sender == 0 ||
	       (!has_own_pids(init) && (!landlock_has_scopes() || kill(sender, 0) < 0));
}

/* The command's process group, or 0 if it is in the caller's. */
static pid_t own_group(const struct init *init)
{
	pid_t group = getpgid(init->command);

	return group > 1 && group != getpgrp() ? group : 0;
}

/* The kernel drops a pending stop at a SIGCONT, and the other way round. */
static int opposite(int signal)
{
	return signal == SIGCONT ? SIGTSTP : signal == SIGTSTP ? SIGCONT : 0;
}

static void witness(struct init *init, int signal)
{
	sigaddset(&init->witnessed, signal);
	if (opposite(signal))
		sigdelset(&init->witnessed, opposite(signal));
}

static void read_signals(struct init *init)
{
	struct signalfd_siginfo info;

	while (read(init->signals, &info, sizeof(info)) == sizeof(info))
		if (is_from_outside(init, (pid_t)info.ssi_pid) &&
		    (info.ssi_code == SI_USER || info.ssi_code == SI_KERNEL))
			witness(init, (int)info.ssi_signo);
}

static void signal_group(const struct init *init, int signal)
{
	pid_t group = own_group(init);

	kill(group ? -group : init->command, signal);
}

static void pass_signal(struct init *init, int signal)
{
	bool to_group = sigismember(&init->witnessed, signal);
	bool overtaken = opposite(signal) && sigismember(&init->witnessed, opposite(signal));

	sigdelset(&init->witnessed, signal);
	if (!to_group && !overtaken)
		kill(init->command, signal);
	else if (to_group && own_group(init))
		signal_group(init, signal);
	/* Job control now passes over earlier reports of a stop, so repeat one that still holds. */
	if (signal == SIGCONT) {
		init->continues = (init->continues + 1) % CONTINUES_MAX;
		reap(init);
		report_stop(init);
	}
}

static void handle_message(struct init *init, int channel)
{
	struct message message;
	int fds[EXEC_FDS_MAX];
	size_t count = ARRAY_LEN(fds);

	if (recv_fds(channel, &message, sizeof(message), fds, &count) != sizeof(message))
		_exit(EXIT_REFUSED);
	if (message.type == MESSAGE_SIGNAL)
		pass_signal(init, message.value);
	else if (message.type == MESSAGE_SIGNAL_GROUP)
		signal_group(init, message.value);
	else if (message.type == MESSAGE_SIGNAL_ALL && has_own_pids(init))
		kill(-1, message.value);
	else if (message.type == MESSAGE_FOREGROUND)
		tcsetpgrp(init->launch->job->terminal.fd, getpgid(init->command));
	else if (message.type == MESSAGE_EXEC)
		exec_start(init->launch, fds, count);
	while (count)
		close(fds[--count]);
}

void init_serve(struct launch *launch)
{
	struct init init = { .launch = launch, .signals = signals_open() };
	struct pollfd events[] = {
		{ .fd = init.signals, .events = POLLIN },
		{ .fd = launch->channel, .events = POLLIN },
		{ .fd = launch->job->in_init, .events = POLLIN },
	};
	char **argv = take_arguments(launch->run);

	if (receive(launch->channel).type != MESSAGE_GO)
		_exit(EXIT_REFUSED);
	/* The command missed what the group was sent so far, so job control's copies count. */
	read_signals(&init);
	sigemptyset(&init.witnessed);
	start_command(&init, argv);

	/* A pipe must close when the command closes it. */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		close(fd);
	vec_each(fd, &launch->run->kept_fds)
		close(*fd);

	while (poll(events, ARRAY_LEN(events), -1) >= 0 || errno == EINTR) {
		read_signals(&init);
		reap(&init);
		for (size_t i = 1; i < ARRAY_LEN(events); i++)
			if (events[i].revents)
				handle_message(&init, events[i].fd);
	}
	_exit(EXIT_REFUSED);
}
