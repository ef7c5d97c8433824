/* What the scanner and the settings merger can do under their system call filters. */
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "confine/seccomp.h"
#include "tests/unit/check.h"

#include "confine/parser.inc"
#include "confine/scanner.inc"

static const struct sock_filter *filter = scanner_filter;
static size_t filter_len = ARRAY_LEN(scanner_filter);

/* Whether the filter refuses the call. The kernel itself gives ENOSYS for none of these. */
static bool refuses(long call, long first, long second, long third)
{
	int status = -1;
	pid_t child = fork();

	if (child == 0) {
		seccomp_load_filter(filter, filter_len);
		/* Not _exit(), whose sanitized form makes calls that the filter refuses. */
		syscall(SYS_exit_group,
		        syscall(call, first, second, third, 0, 0) < 0 && errno == ENOSYS);
	}
	waitpid(child, &status, 0);
	CHECK(WIFEXITED(status));
	return status != 0;
}

static bool refuses_open(int flags)
{
	return refuses(SYS_openat, AT_FDCWD, (long)"/dev/null", flags);
}

static void it_opens_files_only_for_reading(void)
{
	CHECK(!refuses_open(O_RDONLY));
	CHECK(refuses_open(O_WRONLY));
	CHECK(refuses_open(O_RDWR));
	CHECK(refuses_open(O_RDONLY | O_TRUNC));
	CHECK(refuses_open(O_RDONLY | O_CREAT));
}

static void it_reaches_no_network_and_no_other_process(void)
{
	static const long calls[] = { SYS_socket,  SYS_connect,  SYS_execve,   SYS_execveat,
		                      SYS_clone,   SYS_kill,     SYS_tgkill,   SYS_ptrace,
		                      SYS_openat2, SYS_unlinkat, SYS_fchmodat, SYS_ioctl };

	for (size_t i = 0; i < ARRAY_LEN(calls); i++)
		CHECK(refuses(calls[i], 0, 0, 0));
	CHECK(refuses(SYS_fcntl, -1, F_SETOWN, 0));
	CHECK(!refuses(SYS_fcntl, -1, F_GETFL, 0));
}

static void a_parser_can_write_and_reaches_nothing_new(void)
{
	static const long calls[] = { SYS_openat, SYS_openat2,    SYS_statx,  SYS_unlinkat,
		                      SYS_socket, SYS_socketpair, SYS_execve, SYS_execveat,
		                      SYS_clone,  SYS_kill,       SYS_ptrace, SYS_ioctl };

	filter = parser_filter;
	filter_len = ARRAY_LEN(parser_filter);
	for (size_t i = 0; i < ARRAY_LEN(calls); i++)
		CHECK(refuses(calls[i], 0, 0, 0));
	CHECK(!refuses(SYS_write, -1, 0, 0));
}

int main(void)
{
	RUN(it_opens_files_only_for_reading);
	RUN(it_reaches_no_network_and_no_other_process);
	RUN(a_parser_can_write_and_reaches_nothing_new);
	return checks_failed != 0;
}
