/*
 * hold [--any] SOCKET NTH COMMAND...: run COMMAND, and hold it still just before it changes a file
 * for the NTH time. With --any, every system call counts as a change.
 *
 * The changes of all its processes count together, except for those in a new PID namespace, which
 * are not traced: so sbx is held, and the command in its sandbox is not. On the descriptor SOCKET,
 * "held PID" is written with COMMAND's process id, and any byte in answer lets it go on. When all
 * traced processes have ended, "ended CHANGES" is written. The exit status is as a shell gives it.
 */
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/err.h"
#include "base/mem.h"

#define OPTIONS                                                                                    \
	(PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK)

static bool any_call;

static bool is_about_to_change_a_file(pid_t pid)
{
	struct __ptrace_syscall_info info;

	if (ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof(info), &info) < 0 ||
	    info.op != PTRACE_SYSCALL_INFO_ENTRY)
		return false;
	if (any_call)
		return true;
	switch (info.entry.nr) {
#ifdef SYS_rename
	case SYS_rename:
	case SYS_link:
	case SYS_unlink:
	case SYS_rmdir:
#endif
#ifdef SYS_renameat
	case SYS_renameat:
#endif
	case SYS_renameat2:
	case SYS_linkat:
	case SYS_symlinkat:
	case SYS_unlinkat:
	case SYS_ftruncate:
	case SYS_copy_file_range:
	case SYS_fsync:
		return true;
	case SYS_openat:
		return info.entry.args[2] & O_CREAT;
	default:
		return false;
	}
}

static bool is_in_a_sandbox(pid_t pid)
{
	auto_free char *path = xasprintf("/proc/%d/ns/pid", pid);
	struct stat own, other;

	return stat("/proc/self/ns/pid", &own) == 0 && stat(path, &other) == 0 &&
	       own.st_ino != other.st_ino;
}

/* Start the command in a process group of its own, which the caller may kill whole. */
static pid_t start(char **argv)
{
	pid_t pid = fork();

	if (pid == 0) {
		setpgid(0, 0);
		raise(SIGSTOP);
		execvp(argv[0], argv);
		die_errno("cannot run '%s'", argv[0]);
	}
	if (pid < 0 || waitpid(pid, NULL, WUNTRACED) < 0 ||
	    ptrace(PTRACE_SEIZE, pid, 0L, (long)OPTIONS) < 0 || kill(pid, SIGCONT) < 0)
		die_errno("cannot trace '%s'", argv[0]);
	return pid;
}

int main(int argc, char **argv)
{
	any_call = argc > 1 && strcmp(argv[1], "--any") == 0;
	argc -= any_call;
	argv += any_call;
	if (argc < 4)
		die("usage: hold [--any] SOCKET NTH COMMAND...");

	int socket = (int)strtol(argv[1], NULL, 10), result = 0, status;
	long nth = strtol(argv[2], NULL, 10), changes = 0;

	if (fcntl(socket, F_SETFD, FD_CLOEXEC) < 0)
		die_errno("cannot use descriptor %d", socket);

	pid_t command = start(argv + 3);
	for (pid_t pid; (pid = waitpid(-1, &status, __WALL)) > 0;) {
		if (!WIFSTOPPED(status)) {
			if (pid == command && WIFEXITED(status))
				result = WEXITSTATUS(status);
			else if (pid == command)
				result = 128 + WTERMSIG(status);
			continue;
		}

		bool in_call = WSTOPSIG(status) == (SIGTRAP | 0x80);
		int event = status >> 16;
		char answer;

		if (event == PTRACE_EVENT_STOP && is_in_a_sandbox(pid)) {
			ptrace(PTRACE_DETACH, pid, 0L, 0L);
			continue;
		}
		if (in_call && is_about_to_change_a_file(pid) && ++changes == nth &&
		    (dprintf(socket, "held %d\n", command) < 0 || read(socket, &answer, 1) != 1))
			die("nobody answered");
		ptrace(PTRACE_SYSCALL, pid, 0L, in_call || event ? 0L : (long)WSTOPSIG(status));
	}
	dprintf(socket, "ended %ld\n", changes);
	return result;
}
