/* The sandbox's system call filters. Runs at build time; confine/seccomp.c chains them. */
#include <linux/ioprio.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "confine/generator.h"

/* Whatever is not here gives ENOSYS, as on an older kernel: clone3 and io_uring, for instance. */
static const char *const allowed[] = {
	/* Files. */
	"access chdir chmod chown close close_range copy_file_range creat dup dup2 dup3 faccessat "
	"faccessat2 fadvise64 fallocate fchdir fchmod fchmodat fchown fchownat fcntl fdatasync "
	"fgetxattr flistxattr flock fremovexattr fsetxattr fstat fstatfs fsync ftruncate futimesat "
	"getcwd getdents getdents64 getxattr ioctl lchown lgetxattr link linkat listxattr "
	"llistxattr "
	"lremovexattr lseek lsetxattr lstat memfd_create mkdir mkdirat mknod mknodat "
	"name_to_handle_at newfstatat open openat openat2 pipe pipe2 pread64 preadv preadv2 "
	"pwrite64 "
	"pwritev pwritev2 read readahead readlink readlinkat readv removexattr rename renameat "
	"renameat2 rmdir sendfile setxattr splice stat statfs statx symlink symlinkat sync "
	"sync_file_range syncfs tee truncate umask unlink unlinkat utime utimensat utimes vmsplice "
	"write writev",
	/* Waiting and time. */
	"adjtimex alarm clock_adjtime clock_getres clock_gettime clock_nanosleep epoll_create "
	"epoll_create1 epoll_ctl "
	"epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2 futex futex_waitv getitimer "
	"gettimeofday "
	"inotify_add_watch inotify_init inotify_init1 inotify_rm_watch io_cancel io_destroy "
	"io_getevents io_pgetevents io_setup io_submit nanosleep pause poll ppoll pselect6 select "
	"setitimer time timer_create timer_delete timer_getoverrun timer_gettime timer_settime "
	"timerfd_create timerfd_gettime timerfd_settime times",
	/* Memory. */
	"brk get_mempolicy madvise mbind membarrier mincore mlock mlock2 mlockall mmap mprotect "
	"mremap "
	"msync munlock munlockall munmap pkey_alloc pkey_free pkey_mprotect remap_file_pages "
	"set_mempolicy",
	/* Processes. Debuggers and sanitizers need ptrace, which Landlock keeps inside the sandbox.
	 */
	"arch_prctl capget capset clone execve execveat exit exit_group fork get_robust_list "
	"getcpu "
	"getegid geteuid getgid getgroups getpgid getpgrp getpid getppid getpriority getrandom "
	"getresgid getresuid getrlimit getrusage getsid gettid getuid ioprio_get ioprio_set "
	"landlock_add_rule landlock_create_ruleset landlock_restrict_self personality pidfd_open "
	"prctl "
	"prlimit64 process_vm_readv process_vm_writev ptrace restart_syscall rseq "
	"sched_get_priority_max sched_get_priority_min sched_getaffinity sched_getattr "
	"sched_getparam "
	"sched_getscheduler sched_rr_get_interval sched_setaffinity sched_setattr sched_setparam "
	"sched_setscheduler sched_yield seccomp set_robust_list set_tid_address setfsgid setfsuid "
	"setgid setgroups setpgid setpriority setregid setresgid setresuid setreuid setrlimit "
	"setsid "
	"setuid sysinfo uname unshare vfork wait4 waitid",
	/* Signals. */
	"kill pidfd_send_signal rt_sigaction rt_sigpending rt_sigprocmask rt_sigqueueinfo "
	"rt_sigreturn "
	"rt_sigsuspend rt_sigtimedwait rt_tgsigqueueinfo sigaltstack signalfd signalfd4 tgkill "
	"tkill",
	/* Sockets and messages. */
	"accept accept4 bind connect getpeername getsockname getsockopt listen mq_getsetattr "
	"mq_notify "
	"mq_open mq_timedreceive mq_timedsend mq_unlink msgctl msgget msgrcv msgsnd recvfrom "
	"recvmmsg "
	"recvmsg semctl semget semop semtimedop sendmmsg sendmsg sendto setsockopt shmat shmctl "
	"shmdt "
	"shmget shutdown socket socketpair",
};

/*
 * Newer than libseccomp's names, and the same on every architecture: cachestat, fchmodat2,
 * map_shadow_stack, the three futex calls, mseal and the four xattr calls.
 */
static const int allowed_numbers[] = { 451, 452, 453, 454, 455, 456, 462, 463, 464, 465, 466 };

/* Programs expect these to exist and to need privileges. */
static const char privileged[] =
	"acct add_key bpf chroot clock_settime delete_module fanotify_init finit_module fsconfig "
	"fsmount fsopen fspick init_module keyctl kexec_load mount mount_setattr move_mount "
	"open_by_handle_at open_tree perf_event_open pivot_root reboot request_key setdomainname "
	"sethostname setns settimeofday swapoff swapon syslog umount2 userfaultfd vhangup";

#define REFUSE(filter, error, call, ...)                                                           \
	do {                                                                                       \
		const struct scmp_arg_cmp tests[] = { __VA_ARGS__ };                               \
		must(seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(error), call, ARRAY_LEN(tests), \
		                            tests),                                                \
		     #call);                                                                       \
	} while (0)

static void print_calls(void)
{
	scmp_filter_ctx filter = new_filter(SCMP_ACT_ERRNO(ENOSYS));

	for (size_t i = 0; i < ARRAY_LEN(allowed); i++)
		add_calls(filter, SCMP_ACT_ALLOW, allowed[i]);
	add_calls(filter, SCMP_ACT_ERRNO(EPERM), privileged);
	print_filter_allowing(filter, "calls_filter", allowed_numbers, ARRAY_LEN(allowed_numbers));
}

static void refuse_other_sockets(scmp_filter_ctx filter, int call)
{
	for (int family = AF_INET + 1; family < AF_NETLINK; family++)
		if (family != AF_INET6)
			REFUSE(filter, EAFNOSUPPORT, call, INT_ARG_IS(0, family));
	REFUSE(filter, EAFNOSUPPORT, call, SCMP_A0(SCMP_CMP_GT, AF_NETLINK));
}

/* Below ICMPv6 there are only TCP, UDP, ICMP, DCCP and those that need a capability. */
static void refuse_other_protocols(scmp_filter_ctx filter, int family)
{
	REFUSE(filter, EPROTONOSUPPORT, SCMP_SYS(socket), INT_ARG_IS(0, family),
	       SCMP_A2(SCMP_CMP_GT, IPPROTO_ICMPV6));
	REFUSE(filter, EPROTONOSUPPORT, SCMP_SYS(socket), INT_ARG_IS(0, family),
	       SCMP_A1(SCMP_CMP_MASKED_EQ, 0xf, SOCK_SEQPACKET));
	REFUSE(filter, EPROTONOSUPPORT, SCMP_SYS(socket), INT_ARG_IS(0, family),
	       SCMP_A1(SCMP_CMP_MASKED_EQ, 0xf, SOCK_DCCP));
}

/* A filter of its own, since in one filter an outright allow beats a conditional refusal. */
static void print_arguments(void)
{
	static const unsigned terminal_attacks[] = { TIOCSTI, TIOCLINUX, TIOCSETD, TIOCCONS };
	scmp_filter_ctx filter = new_filter(SCMP_ACT_ALLOW);
	const struct scmp_arg_cmp new_user =
		SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER);

	for (size_t i = 0; i < ARRAY_LEN(terminal_attacks); i++)
		REFUSE(filter, EPERM, SCMP_SYS(ioctl), INT_ARG_IS(1, terminal_attacks[i]));
	/* Every other namespace needs a capability, and this is the only way to one. */
	REFUSE(filter, EPERM, SCMP_SYS(clone), new_user);
	REFUSE(filter, EPERM, SCMP_SYS(unshare), new_user);
	/* "My process group" may include the caller. */
	REFUSE(filter, EPERM, SCMP_SYS(setpriority), INT_ARG_IS(0, PRIO_PGRP), INT_ARG_IS(1, 0));
	REFUSE(filter, EPERM, SCMP_SYS(ioprio_set), INT_ARG_IS(0, IOPRIO_WHO_PGRP),
	       INT_ARG_IS(1, 0));

	refuse_other_sockets(filter, SCMP_SYS(socket));
	REFUSE(filter, EOPNOTSUPP, SCMP_SYS(socketpair), SCMP_A0(SCMP_CMP_NE, AF_UNIX));
	refuse_other_protocols(filter, AF_INET);
	refuse_other_protocols(filter, AF_INET6);
	REFUSE(filter, EPROTONOSUPPORT, SCMP_SYS(socket), INT_ARG_IS(0, AF_NETLINK),
	       SCMP_A2(SCMP_CMP_NE, NETLINK_ROUTE));
	print_filter(filter, "arguments_filter");
}

static void print_group_signals(void)
{
	scmp_filter_ctx filter = new_filter(SCMP_ACT_ALLOW);

	REFUSE(filter, EPERM, SCMP_SYS(kill), INT_ARG_IS(0, 0));
	print_filter(filter, "group_signals_filter");
}

int main(void)
{
	print_calls();
	print_arguments();
	print_group_signals();
	return fflush(stdout) != 0;
}
