/* Building the sandbox, layer by layer. Runs in init, from the clone until it is confined. */
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/err.h"
#include "confine/caps.h"
#include "confine/landlock.h"
#include "confine/seccomp.h"
#include "run/channel.h"
#include "run/internal.h"
#include "run/probe.h"

#define NAMESPACES                                                                                 \
	(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP)

pid_t clone_namespaces(bool network)
{
	return (pid_t)syscall(SYS_clone, NAMESPACES | (network ? CLONE_NEWNET : 0) | SIGCHLD, 0, 0,
	                      0, 0);
}

static bool write_setting(const char *path, const char *text)
{
	auto_close int fd = open(path, O_WRONLY | O_CLOEXEC);

	return fd >= 0 && write_all(fd, text, strlen(text));
}

bool map_user(uid_t uid, gid_t gid)
{
	auto_free char *user = xasprintf("%u %u 1", uid, uid);
	auto_free char *group = xasprintf("%u %u 1", gid, gid);

	return write_setting("/proc/self/uid_map", user) &&
	       write_setting("/proc/self/setgroups", "deny") &&
	       write_setting("/proc/self/gid_map", group);
}

static void report_ready(const struct launch *launch, struct site site)
{
	auto_close int mounts = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
	int fds[] = {
		[READY_ROOT] = site.root, [READY_WORKSHOP] = site.workshop, [READY_MOUNTS] = mounts
	};

	if (!send_fds(launch->channel, &(struct message){ MESSAGE_READY }, sizeof(struct message),
	              fds, READY_FDS))
		die_errno("cannot reach the supervisor");
}

/* /dev/stdout and its like open the file again, wherever it is: allow what the descriptor does. */
static void allow_reopening(int ruleset, int fd)
{
	int flags = fcntl(fd, F_GETFL), mode = flags & O_ACCMODE;

	if (flags >= 0 && !(flags & O_PATH))
		landlock_allow(ruleset, fd,
		               MAY_IOCTL | (mode == O_WRONLY ? 0 : MAY_READ) |
		                       (mode == O_RDONLY ? 0 : MAY_WRITE));
}

static void enforce_landlock(const struct run *run)
{
	int ruleset = landlock_new();

	fs_mirror(&run->plan, ruleset);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		allow_reopening(ruleset, fd);
	vec_each(fd, &run->kept_fds)
		allow_reopening(ruleset, *fd);
	landlock_enforce(ruleset);
}

static void close_the_rest(const struct launch *launch)
{
	VEC(int) keep = { 0 };

	vec_push(&keep, launch->channel);
	vec_push(&keep, launch->terminal.fd);
	vec_each(fd, &launch->run->kept_fds)
		vec_push(&keep, *fd);
	if (!close_others(keep.at, keep.len))
		die_errno("cannot close inherited descriptors");
	free(keep.at);
}

static NORETURN void build(struct launch *launch)
{
	struct run *run = launch->run;
	bool group_exposed = launch->terminal.shared_group && !landlock_has_scopes();

	/* If the supervisor has died already, init finds the channel closed instead. */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
		die_errno("cannot tie the sandbox to sbx");
	if (!map_user(launch->uid, launch->gid))
		die_errno("cannot map your user into the namespace");
	report_ready(launch, fs_enter(run->policy, &run->plan));
	each_part(run, setup);

	/* Init is a copy of the supervisor, so nothing inside may read or trace it. */
	if (prctl(PR_SET_DUMPABLE, 0) < 0)
		die_errno("cannot shield the sandbox's first process");
	close_the_rest(launch); /* among them the way into the workshop */
	caps_drop();            /* mounting needed them */
	enforce_landlock(run);  /* forbids further mounts */
	seccomp_enforce(group_exposed ? SECCOMP_NO_GROUP_SIGNALS
	                              : 0); /* last, so set-up needs no exceptions */
	init_serve(launch);
}

void sandbox_start(struct launch *launch)
{
	bool host_network = launch->run->policy->net.mode == NET_HOST;
	int ends[2];

	errno = EOPNOTSUPP;
	if (landlock_abi() < LANDLOCK_ABI_REFER)
		die_unsupported("cannot use Landlock");
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		die_errno("cannot make a channel to the sandbox");

	pid_t pid = clone_namespaces(!host_network);
	if (pid < 0)
		die_unsupported("cannot create namespaces");
	launch->channel = ends[pid == 0];
	close(ends[pid != 0]);
	if (pid == 0)
		build(launch);
	launch->run->init = pid;
}
