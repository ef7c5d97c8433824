/* The sandbox's system call filters. Runs at build time; confine/seccomp.c chains them. */
#include <linux/btrfs.h>
#include <linux/ioprio.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/inside_sbx.h"
#include "confine/ranges.h"

/* Whatever is not here gives ENOSYS, as on an older kernel: clone3 and io_uring, for instance. */
static const char *const allowed[] = {
#include "confine/allowed_calls.list"
};

/*
 * Newer than libseccomp's names, and the same on every architecture: cachestat, fchmodat2,
 * map_shadow_stack, the three futex calls, mseal and the four xattr calls.
 */
static const int allowed_numbers[] = { 451, 452, 453, 454, 455, 456, 462, 463, 464, 465, 466 };

/* Programs expect these to exist and to need privileges. */
static const char privileged[] =
	"acct add_key bpf clock_settime delete_module fanotify_init finit_module init_module "
	"kexec_load keyctl open_by_handle_at perf_event_open reboot request_key settimeofday "
	"swapoff swapon syslog userfaultfd vhangup";

/* What a sandbox inside is built with. */
static const char building[] =
	"chroot fsconfig fsmount fsopen fspick mount mount_setattr move_mount open_tree pivot_root "
	"setdomainname sethostname setns umount2";

#define REFUSE(filter, error, call, ...)                                                           \
	do {                                                                                       \
		const struct scmp_arg_cmp tests[] = { __VA_ARGS__ };                               \
		must(seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(error), call, ARRAY_LEN(tests), \
		                            tests),                                                \
		     #call);                                                                       \
	} while (0)

static void print_calls(uint32_t building_action, const char *name)
{
	scmp_filter_ctx filter = new_filter(SCMP_ACT_ERRNO(ENOSYS));

	for (size_t i = 0; i < ARRAY_LEN(allowed); i++) {
		if (i && strcmp(allowed[i - 1], allowed[i]) >= 0) {
			fprintf(stderr, "allowed_calls.list: '%s' is out of order\n", allowed[i]);
			exit(1);
		}
		add_calls(filter, SCMP_ACT_ALLOW, allowed[i]);
	}
	add_calls(filter, SCMP_ACT_ERRNO(EPERM), privileged);

	add_calls(filter, building_action, building);
	print_ranges(filter, name, allowed_numbers, ARRAY_LEN(allowed_numbers));
}

static void refuse_other_sockets(scmp_filter_ctx filter, int call)
{
	/* The families from 3 to 15 but AF_INET6, as a first number and a power of two. */
	static const uint32_t blocks[][2] = { { 3, 1 }, { 4, 4 }, { 8, 2 }, { 11, 1 }, { 12, 4 } };

	for (size_t i = 0; i < ARRAY_LEN(blocks); i++)
		REFUSE(filter, EAFNOSUPPORT, call,
		       SCMP_A0(SCMP_CMP_MASKED_EQ, (uint32_t)-blocks[i][1], blocks[i][0]));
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

/*
 * A snapshot copies a whole volume from beneath the mounts, hidden files and all, and Btrfs can
 * delete one by its number. Landlock judges neither.
 */
static void refuse_snapshots(scmp_filter_ctx filter)
{
	static const unsigned requests[] = {
		BTRFS_IOC_SNAP_CREATE, BTRFS_IOC_SNAP_CREATE_V2, BTRFS_IOC_SNAP_DESTROY_V2,
		_IOC(_IOC_WRITE, 0xbc, 16, 32), /* BCH_IOCTL_SUBVOLUME_CREATE */
	};

	for (size_t i = 0; i < ARRAY_LEN(requests); i++)
		REFUSE(filter, EPERM, SCMP_SYS(ioctl), INT_ARG_IS(1, requests[i]));
}

/* A filter of its own, since in one filter an outright allow beats a conditional refusal. */
static void print_arguments(void)
{
	static const unsigned terminal_attacks[] = { TIOCSTI, TIOCLINUX, TIOCSETD, TIOCCONS };
	scmp_filter_ctx filter = new_filter(SCMP_ACT_ALLOW);

	REFUSE(filter, OUTER_ANSWER, SCMP_SYS(prctl), INT_ARG_IS(0, OUTER_QUESTION));
	for (size_t i = 0; i < ARRAY_LEN(terminal_attacks); i++)
		REFUSE(filter, EPERM, SCMP_SYS(ioctl), INT_ARG_IS(1, terminal_attacks[i]));
	refuse_snapshots(filter);
	/* Init must not be starved. */
	REFUSE(filter, EPERM, SCMP_SYS(prlimit64), INT_ARG_IS(0, 1), SCMP_A2(SCMP_CMP_NE, 0));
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

static void print_one_group(void)
{
	scmp_filter_ctx filter = new_filter(SCMP_ACT_ALLOW);

	add_calls(filter, SCMP_ACT_ERRNO(EPERM), "setsid");
	/* Shells complain if this fails. */
	add_calls(filter, SCMP_ACT_ERRNO(0), "setpgid");
	print_filter(filter, "one_group_filter");
}

/* Every other namespace needs a capability, and this is the only way to one. */
static void print_namespaces(void)
{
	scmp_filter_ctx filter = new_filter(SCMP_ACT_ALLOW);
	const struct scmp_arg_cmp new_user =
		SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER);

	REFUSE(filter, EPERM, SCMP_SYS(clone), new_user);
	REFUSE(filter, EPERM, SCMP_SYS(unshare), new_user);
	print_filter(filter, "namespaces_filter");
}

#define NEW_LISTENER                                                                               \
	SCMP_A1(SCMP_CMP_MASKED_EQ, SECCOMP_FILTER_FLAG_NEW_LISTENER,                              \
	        SECCOMP_FILTER_FLAG_NEW_LISTENER)

/* Refusals that a hint explains. run/hints/calls.c answers each with an error. */
static void print_reported(void)
{
	scmp_filter_ctx filter = new_filter(SCMP_ACT_ALLOW);
	const struct scmp_arg_cmp new_user =
		SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER);

	must(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_NOTIFY), "badarch");
	must(seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(clone), 1, new_user), "clone");
	must(seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(unshare), 1, new_user), "unshare");
	add_calls(filter, SCMP_ACT_NOTIFY, "perf_event_open");
	/*
	 * Once the monitor's listener has gone, one of the sandbox's own could approve these calls.
	 * With no filter, the caller only asks whether the kernel knows the flag.
	 */
	must(seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(seccomp), 2, NEW_LISTENER,
	                      SCMP_A2(SCMP_CMP_NE, 0)),
	     "seccomp");
	REFUSE(filter, EFAULT, SCMP_SYS(seccomp), NEW_LISTENER, SCMP_A2(SCMP_CMP_EQ, 0));
	print_filter(filter, "reported_filter");
}

/* For `publish = auto`. The monitor lets each call go on. */
static void print_listen(void)
{
	scmp_filter_ctx filter = new_filter(SCMP_ACT_ALLOW);

	add_calls(filter, SCMP_ACT_NOTIFY, "listen");
	print_filter(filter, "listen_filter");
}

static void print_on_host(void)
{
	scmp_filter_ctx filter = new_filter(SCMP_ACT_ALLOW);

	add_calls(filter, SCMP_ACT_ERRNO(EPERM),
	          "mq_open mq_unlink msgctl msgget msgrcv msgsnd semctl semget semop semtimedop "
	          "shmat shmctl shmget");
	/* Lowering another process's limits can kill it. */
	REFUSE(filter, EPERM, SCMP_SYS(prlimit64), SCMP_A0(SCMP_CMP_NE, 0),
	       SCMP_A2(SCMP_CMP_NE, 0));
	print_filter(filter, "on_host_filter");
}

/* The truncations that Landlock's right to write does not cover. */
static void print_truncate(void)
{
	scmp_filter_ctx filter = new_filter(SCMP_ACT_ALLOW);
	const int without_writing[] = { O_RDONLY | O_TRUNC, O_ACCMODE | O_TRUNC };

	add_calls(filter, SCMP_ACT_ERRNO(EACCES), "truncate");
	for (size_t i = 0; i < ARRAY_LEN(without_writing); i++) {
		REFUSE(filter, EACCES, SCMP_SYS(open),
		       SCMP_A1(SCMP_CMP_MASKED_EQ, O_ACCMODE | O_TRUNC, without_writing[i]));
		REFUSE(filter, EACCES, SCMP_SYS(openat),
		       SCMP_A2(SCMP_CMP_MASKED_EQ, O_ACCMODE | O_TRUNC, without_writing[i]));
	}
	/* Its flags are behind a pointer. */
	add_calls(filter, SCMP_ACT_ERRNO(ENOSYS), "openat2");
	print_filter(filter, "truncate_filter");
}

/* sendmsg() can address one without connect(). The kernel takes SOCK_RAW to mean the same. */
static void print_unix_datagrams(void)
{
	scmp_filter_ctx filter = new_filter(SCMP_ACT_ALLOW);

	for (int type = SOCK_DGRAM; type <= SOCK_RAW; type++) {
		REFUSE(filter, EACCES, SCMP_SYS(socket), INT_ARG_IS(0, AF_UNIX),
		       SCMP_A1(SCMP_CMP_MASKED_EQ, 0xf, type));
		REFUSE(filter, EACCES, SCMP_SYS(socketpair),
		       SCMP_A1(SCMP_CMP_MASKED_EQ, 0xf, type));
	}
	print_filter(filter, "unix_datagrams_filter");
}

static void print_families(int first, int second, const char *name)
{
	scmp_filter_ctx filter = new_filter(SCMP_ACT_ALLOW);

	REFUSE(filter, EACCES, SCMP_SYS(socket), INT_ARG_IS(0, first));
	if (second)
		REFUSE(filter, EACCES, SCMP_SYS(socket), INT_ARG_IS(0, second));
	print_filter(filter, name);
}

static void print_broker(void)
{
	scmp_filter_ctx filter = new_filter(SCMP_ACT_ALLOW);
	const int families[] = { AF_INET, AF_INET6 };

	for (size_t i = 0; i < ARRAY_LEN(families); i++)
		must(seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(socket), 1,
		                      INT_ARG_IS(0, families[i])),
		     "socket");
	add_calls(filter, SCMP_ACT_NOTIFY, "bind connect listen");
	/* Fast Open connects without connect(). */
	REFUSE(filter, EOPNOTSUPP, SCMP_SYS(sendto),
	       SCMP_A3(SCMP_CMP_MASKED_EQ, MSG_FASTOPEN, MSG_FASTOPEN));
	REFUSE(filter, EOPNOTSUPP, SCMP_SYS(sendmsg),
	       SCMP_A2(SCMP_CMP_MASKED_EQ, MSG_FASTOPEN, MSG_FASTOPEN));
	REFUSE(filter, EOPNOTSUPP, SCMP_SYS(sendmmsg),
	       SCMP_A3(SCMP_CMP_MASKED_EQ, MSG_FASTOPEN, MSG_FASTOPEN));
	/* Once the broker has gone, a listener of the sandbox's own could approve its calls. */
	REFUSE(filter, EBUSY, SCMP_SYS(seccomp), NEW_LISTENER);
	/* The C library gives up on a resolver socket that lacks these, so they succeed unheard. */
	REFUSE(filter, 0, SCMP_SYS(setsockopt), INT_ARG_IS(1, IPPROTO_IP),
	       INT_ARG_IS(2, IP_RECVERR));
	REFUSE(filter, 0, SCMP_SYS(setsockopt), INT_ARG_IS(1, IPPROTO_IPV6),
	       INT_ARG_IS(2, IPV6_RECVERR));
	print_filter(filter, "broker_filter");
}

int main(void)
{
	print_calls(SCMP_ACT_ERRNO(EPERM), "calls_filter");
	print_calls(SCMP_ACT_ALLOW, "nesting_calls_filter");
	print_arguments();
	print_namespaces();
	print_reported();
	print_listen();
	print_group_signals();
	print_one_group();
	print_on_host();
	print_truncate();
	print_unix_datagrams();
	print_families(AF_UNIX, 0, "unix_filter");
	print_families(AF_INET, AF_INET6, "internet_filter");
	print_broker();
	return fflush(stdout) != 0;
}
