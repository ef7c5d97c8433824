/*
 * The system call filter of the process that takes a snapshot: files, memory, threads and waiting.
 * It can make no socket or process, run no program, send no signal, and change no mode or owner.
 * Runs at build time.
 */
#include <fcntl.h>
#include <sched.h>

#include "confine/service.h"

int main(void)
{
	static const int commands[] = { F_GETFL,     F_SETFL,         F_SETFD,      F_NOTIFY,
		                        F_OFD_GETLK, F_OFD_SETLK,     F_OFD_SETLKW, F_GETLK,
		                        F_SETLK,     F_DUPFD_CLOEXEC, F_SETLKW };
	/* clone3() fails too, since a filter cannot see its flags. The C library falls back. */
	scmp_filter_ctx filter = new_filter(SCMP_ACT_ERRNO(ENOSYS));

	add_calls(filter, SCMP_ACT_ALLOW,
	          "read pread64 write writev pwrite64 lseek close close_range "
	          "openat openat2 stat lstat fstat newfstatat statx fstatfs getdents64 "
	          "readlink readlinkat access faccessat faccessat2 "
	          "flock fsync fdatasync syncfs ftruncate fallocate fadvise64 sync_file_range "
	          "mkdir mkdirat linkat unlinkat renameat renameat2 "
	          "brk mmap mprotect mremap munmap madvise "
	          "futex rseq set_robust_list sched_yield sched_getaffinity "
	          "rt_sigaction rt_sigprocmask rt_sigtimedwait rt_sigreturn restart_syscall "
	          "clock_gettime clock_nanosleep nanosleep gettimeofday getrandom sysinfo "
	          "getpid gettid getuid geteuid getgid getegid exit exit_group");
	ALLOW_IF(clone, SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD));
	/* To read a limit, and not to set one. */
	ALLOW_IF(prlimit64, SCMP_A2(SCMP_CMP_EQ, 0));
	/* Not F_SETOWN, which could have a signal sent to another process. */
	for (size_t i = 0; i < sizeof(commands) / sizeof(*commands); i++)
		ALLOW_IF(fcntl, INT_ARG_IS(1, commands[i]));
	print_filter(filter, "snapshot_filter");
	return 0;
}
