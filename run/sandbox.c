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

#define NAMESPACES                                                                                 \
	(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP)

static void write_setting(const char *path, const char *text)
{
	auto_close int fd = open(path, O_WRONLY | O_CLOEXEC);

	if (fd < 0 || !write_all(fd, text, strlen(text)))
		die("cannot set up the user namespace (%s): %s; run 'sbx doctor'", path,
		    strerror(errno));
}

static void map_user(const struct launch *launch)
{
	auto_free char *user = xasprintf("%u %u 1", launch->uid, launch->uid);
	auto_free char *group = xasprintf("%u %u 1", launch->gid, launch->gid);

	write_setting("/proc/self/uid_map", user);
	write_setting("/proc/self/setgroups", "deny");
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
	map_user(launch);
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

	if (landlock_abi() < LANDLOCK_ABI_REFER)
		die("this kernel has no usable Landlock; run 'sbx doctor' for the cause and the "
		    "fix");
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		die_errno("cannot make a channel to the sandbox");

	pid_t pid = (pid_t)syscall(
		SYS_clone, NAMESPACES | (host_network ? 0 : CLONE_NEWNET) | SIGCHLD, 0, 0, 0, 0);
	if (pid < 0)
		die("cannot create namespaces: %s; run 'sbx doctor' for the cause and the fix",
		    strerror(errno));
	launch->channel = ends[pid == 0];
	close(ends[pid != 0]);
	if (pid == 0)
		build(launch);
	launch->run->init = pid;
}
