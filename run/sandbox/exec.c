/*
 * The leader of one `sbx exec`: a fork of init, so with all of its confinement, and like it not
 * dumpable. It leads a new session, makes the command's pipes and pty, starts the command, and
 * passes signals in and its status out. The command cannot lead the session itself, since the
 * kernel ignores Ctrl-Z for a group with no parent in its session.
 */
#include "run/sandbox/exec.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/err.h"
#include "base/path.h"
#include "run/internal.h"
#include "run/sandbox/channel.h"
#include "run/signals.h"

struct leader {
	const struct launch *launch;
	int socket;
	struct exec_request request;
	int pty[2];     /* master and slave, or -1 */
	int streams[3]; /* the command's ends, or -1 */
	pid_t command;  /* and its process group */
	int continues;  /* how many times the client has passed on SIGCONT */
};

void exec_send(int socket, int type, int value)
{
	struct exec_message message = { .type = type, .value = value };

	send(socket, &message, sizeof(message), MSG_DONTWAIT | MSG_NOSIGNAL);
}

bool exec_open_pty(int ends[2])
{
	const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;

	ends[0] = open("/dev/ptmx", flags);
	ends[1] = ends[0] < 0 || unlockpt(ends[0]) < 0 ? -1 : ioctl(ends[0], TIOCGPTPEER, flags);
	if (ends[1] < 0)
		close_fd(&ends[0]);
	return ends[1] >= 0;
}

static NORETURN void fail(const struct leader *leader)
{
	exec_send(leader->socket, EXEC_FAILED, errno);
	_exit(EXIT_REFUSED);
}

/* Init has closed its standard streams, so a new descriptor may have one of their numbers. */
static int above_standard(const struct leader *leader, int fd)
{
	if (fd < 0 || fd > STDERR_FILENO)
		return fd;

	int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (moved < 0)
		fail(leader);
	close(fd);
	return moved;
}

/* Returns the caller's folder, then the arguments, then NULL. */
static char **read_request(struct leader *leader, int file)
{
	static struct buf text;
	VEC(char *) words = { 0 };

	errno = EBADMSG;
	if (lseek(file, 0, SEEK_SET) < 0 || !read_all(file, EXEC_REQUEST_MAX, &text) ||
	    text.len <= sizeof(leader->request))
		fail(leader);
	memcpy(&leader->request, text.data, sizeof(leader->request));
	for (size_t at = sizeof(leader->request); at < text.len; at += strlen(text.data + at) + 1)
		vec_push(&words, text.data + at);
	vec_push(&words, (char *)NULL);
	return words.at;
}

/*
 * The same path may be another folder inside, as /tmp and the home are. Beneath the workspace it
 * counts as the same, since an overlay has inodes of its own.
 */
static void enter_folder(const struct leader *leader, const char *path)
{
	auto_close int dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct stat st;

	if (dir < 0 || fstat(dir, &st) < 0)
		return;

	bool same = st.st_dev == leader->request.folder_device &&
	            st.st_ino == leader->request.folder_inode;
	if ((same || path_below(leader->launch->run->policy->workspace, path)) &&
	    fchdir(dir) == 0 && getenv("PWD"))
		setenv("PWD", path, true);
}

static void take_terminal(struct leader *leader)
{
	if (leader->pty[0] < 0 && !exec_open_pty(leader->pty))
		fail(leader);
	for (int i = 0; i < 2; i++)
		leader->pty[i] = above_standard(leader, leader->pty[i]);
	if (ioctl(leader->pty[1], TIOCSCTTY, 0) < 0 ||
	    tcsetattr(leader->pty[1], TCSANOW, &leader->request.modes) < 0 ||
	    ioctl(leader->pty[1], TIOCSWINSZ, &leader->request.size) < 0)
		fail(leader);
}

/* Make the command's standard streams, and send the client their far ends. */
static void make_streams(struct leader *leader)
{
	const enum stream_kind *kinds = leader->request.streams;
	struct exec_message message = { .type = EXEC_STREAMS };
	int far[4], ends[2];
	size_t count = 0;

	if (kinds[0] == STREAM_TERMINAL || kinds[1] == STREAM_TERMINAL ||
	    kinds[2] == STREAM_TERMINAL)
		take_terminal(leader);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (kinds[fd] == STREAM_TERMINAL) {
			leader->streams[fd] = leader->pty[1];
		} else if (kinds[fd] == STREAM_AS_OUTPUT) {
			leader->streams[fd] = leader->streams[STDOUT_FILENO];
		} else if (kinds[fd] == STREAM_PIPE) {
			if (pipe2(ends, O_CLOEXEC) < 0)
				fail(leader);
			leader->streams[fd] = above_standard(leader, ends[fd != STDIN_FILENO]);
			far[count++] = above_standard(leader, ends[fd == STDIN_FILENO]);
		}
	}
	if (leader->pty[0] >= 0)
		far[count++] = leader->pty[0];
	if (!send_fds(leader->socket, &message, sizeof(message), far, count))
		fail(leader);
	while (count)
		close(far[--count]);
}

/* The run's own bare shell, with the user's settings; else the one that its SHELL names. */
static char **shell_words(const struct run *run)
{
	const struct policy *policy = run->policy;
	const char *named = policy->shell.program ? policy->shell.program : getenv("SHELL");
	VEC(char *) words = { 0 };

	vec_push(&words, xstrdup(named && access(named, X_OK) == 0 ? named : "/bin/sh"));
	if (policy->shell.program && streq(words.at[0], named))
		vec_each(argument, &policy->shell.arguments)
			vec_push(&words, xstrdup(*argument));
	vec_push(&words, (char *)NULL);
	return words.at;
}

/* Signals are as the client's caller left them. The run's caller may have ignored Ctrl-C. */
static void set_signals(uint32_t ignored)
{
	sigset_t none;

	for (int number = 1; number < 32; number++)
		signal(number, ignored >> number & 1 ? SIG_IGN : SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

/* NOLINTBEGIN(*vfork*,*Vfork): the child makes system calls only, and the copy of a fork is slow.
 */
static void start_command(struct leader *leader, char **argv)
{
	static volatile int exec_error;
	pid_t command = vfork();

	if (command == 0) {
		if (setpgid(0, 0) < 0 ||
		    (leader->pty[1] >= 0 && tcsetpgrp(leader->pty[1], getpid()) < 0))
			_exit(EXIT_REFUSED);
		for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
			if (leader->streams[fd] >= 0 && dup2(leader->streams[fd], fd) < 0)
				_exit(EXIT_REFUSED);
		setrlimit(RLIMIT_NOFILE, &leader->launch->descriptors);
		umask_restore();
		set_signals(leader->request.ignored_signals);
		execvp(argv[0], argv);
		exec_error = errno;
		_exit(errno == ENOENT || errno == ENOTDIR ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE);
	}
	if (command < 0)
		fail(leader);
	leader->command = command;
	if (exec_error)
		exec_send(leader->socket, EXEC_NOT_RUN, exec_error);
}
/* NOLINTEND(*vfork*,*Vfork) */

/* The command may have left its group. */
static void signal_group(const struct leader *leader, int signal)
{
	if (kill(-leader->command, signal) < 0)
		kill(leader->command, signal);
}

/* When the leader exits, the kernel does the same for the group that has the terminal. */
static NORETURN void hang_up(const struct leader *leader)
{
	signal_group(leader, SIGHUP);
	signal_group(leader, SIGCONT);
	_exit(0);
}

static void report_changes(const struct leader *leader)
{
	int status;

	while (waitpid(leader->command, &status, WNOHANG | WUNTRACED | WCONTINUED) > 0) {
		if (WIFSTOPPED(status)) {
			exec_send(leader->socket, EXEC_STOPPED,
			          WSTOPSIG(status) + NSIG * leader->continues);
		} else if (WIFCONTINUED(status)) {
			exec_send(leader->socket, EXEC_CONTINUED, 0);
		} else {
			struct exec_message last = { .type = EXEC_EXITED, .value = status };

			/* A shell that was killed leaves the program that it was waiting for. */
			if (WIFSIGNALED(status)) {
				kill(-leader->command, SIGHUP);
				kill(-leader->command, SIGCONT);
			}
			send_fds(leader->socket, &last, sizeof(last), NULL, 0);
			_exit(0);
		}
	}
}

static NORETURN void serve(struct leader *leader, int signals)
{
	struct pollfd events[] = { { .fd = signals, .events = POLLIN },
		                   { .fd = leader->socket, .events = POLLIN } };
	struct signalfd_siginfo info;
	struct exec_message message;

	while (poll(events, ARRAY_LEN(events), -1) >= 0 || errno == EINTR) {
		while (read(signals, &info, sizeof(info)) > 0)
			continue;
		report_changes(leader);
		if (!events[1].revents)
			continue;
		if (read(leader->socket, &message, sizeof(message)) != sizeof(message))
			break;
		if (message.value == SIGCONT)
			leader->continues = (leader->continues + 1) % CONTINUES_MAX;
		if (message.type == EXEC_SIGNAL)
			kill(leader->command, message.value);
		else if (message.type == EXEC_SIGNAL_GROUP)
			signal_group(leader, message.value);
	}
	hang_up(leader);
}

static NORETURN void lead(const struct launch *launch, const int *fds, size_t count)
{
	struct leader leader = { .launch = launch,
		                 .socket = fds[EXEC_FD_SOCKET],
		                 .pty = { -1, -1 },
		                 .streams = { -1, -1, -1 } };
	char **words = read_request(&leader, fds[EXEC_FD_REQUEST]);

	leader.socket = above_standard(&leader, leader.socket);
	int starting = above_standard(&leader, fds[EXEC_FD_STARTING]);
	for (size_t i = EXEC_FD_MASTER; i < count; i++)
		leader.pty[i - EXEC_FD_MASTER] = above_standard(&leader, fds[i]);
	/* Among init's descriptors are its channels, and the terminal of the run's own caller. */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		close(fd);
	if (!close_others((int[]){ leader.socket, starting, leader.pty[0], leader.pty[1] }, 4) ||
	    setsid() < 0)
		fail(&leader);
	prctl(PR_SET_NAME, "sandbox-exec");

	int signals = above_standard(&leader, signals_open());
	enter_folder(&leader, words[0]);
	make_streams(&leader);
	/* Here, so that a limit on processes holds for the command's own start too. */
	each_feature(launch->run, command);
	start_command(&leader, words[1] ? words + 1 : shell_words(launch->run));
	close(starting);
	/* A pipe must close when the command closes it. */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (leader.request.streams[fd] == STREAM_PIPE)
			close(leader.streams[fd]);
	serve(&leader, signals);
}

void exec_start(const struct launch *launch, const int *fds, size_t count)
{
	/* The kernel drops those that init has no room for. */
	if (count != EXEC_FD_MASTER && count != EXEC_FDS_MAX)
		return;

	/* A fork(), but with an exit signal by which a pause knows it for one of sbx's own. */
	pid_t leader = (pid_t)syscall(SYS_clone, LEADER_SIGNAL, 0, 0, 0, 0);
	if (leader == 0)
		lead(launch, fds, count);
	if (leader < 0)
		exec_send(fds[EXEC_FD_SOCKET], EXEC_FAILED, errno);
}
