/*
 * The back end for isolation = full: new namespaces and mounts, with Landlock and seccomp on top.
 * build() and its thread run in init, and the rest in the monitor.
 */
#include "run/backend/namespaces.h"

#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/err.h"
#include "base/fd.h"
#include "base/userns.h"
#include "confine/landlock.h"
#include "confine/seccomp.h"
#include "net/namespace/sockets.h"
#include "run/backend/graft.h"
#include "run/backend/live_mount.h"
#include "run/hints.h"
#include "run/sandbox/channel.h"
#include "run/sandbox/confine.h"

#define NAMESPACES                                                                                 \
	(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP)

/* The descriptors that come with MESSAGE_READY. */
enum {
	READY_ROOT,
	READY_STAGING,
	READY_MOUNTS,
	READY_FDS
};

_Static_assert(READY_FDS <= READY_FDS_MAX, "the monitor must have room for them");

static void add_gaps(const struct policy *policy, strings *gaps)
{
	if (landlock_abi() < LANDLOCK_ABI_SOCKETS)
		vec_push(gaps, "a host socket in the workspace or in a granted folder can be "
		               "connected to (until Linux 7.1)");
	if (!landlock_has_scopes() && policy->net.mode == NET_HOST)
		vec_push(gaps, "with net.mode = host, the host's abstract sockets can be connected "
		               "to (until Linux 6.12)");
	if (landlock_abi() < LANDLOCK_ABI_TRUNCATE)
		vec_push(gaps, "a file given as standard input can be truncated (until Linux 6.2)");
}

pid_t clone_namespaces(void)
{
	return (pid_t)syscall(SYS_clone, NAMESPACES | SIGCHLD, 0, 0, 0, 0);
}

/* A process can map only its own user and group, so for more the monitor has to do it. */
static bool monitor_maps(const struct policy *policy)
{
	return policy->owners.users.len > 1 || policy->owners.groups.len > 1;
}

static pid_t fork_init(const struct policy *policy)
{
	int mapped[2] = { -1, -1 };
	char byte = 0;

	if (monitor_maps(policy) && pipe2(mapped, O_CLOEXEC) < 0)
		die_errno("cannot make a pipe to the sandbox");

	pid_t pid = clone_namespaces();
	if (pid < 0)
		die_unsupported("cannot create namespaces", PROBE_NAMESPACES);
	if (!monitor_maps(policy))
		return pid;
	if (pid && (!userns_map_child(pid, &policy->owners.users, &policy->owners.groups) ||
	            !write_all(mapped[1], &byte, 1)))
		die_errno("cannot map the owners of the granted files into the namespace");
	close(mapped[1]);
	if (!pid && TEMP_FAILURE_RETRY(read(mapped[0], &byte, 1)) != 1)
		_exit(EXIT_REFUSED);
	close(mapped[0]);
	return pid;
}

struct mounter {
	const struct launch *launch;
	int ruleset;
};

static void *build_mounts(void *data)
{
	struct mounter *mounter = data;
	const struct run *run = mounter->launch->run;

	mounter->ruleset = confine_begin_ruleset(run);

	struct sandbox_root sandbox = fs_enter(run->policy, &run->plan, mounter->ruleset);
	auto_close int mounts = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
	int fds[] = { [READY_ROOT] = sandbox.root,
		      [READY_STAGING] = sandbox.staging,
		      [READY_MOUNTS] = mounts };

	confine_report_ready(mounter->launch, fds, READY_FDS);
	return NULL;
}

/*
 * The mounts take as long as all the rest, so a second thread makes them. Capabilities, the filter
 * and the network namespace belong to a thread, and only this one is left when the command starts.
 */
static NORETURN void build(struct launch *launch)
{
	struct mounter mounter = { .launch = launch };
	struct run *run = launch->run;
	int sensors[SENSORS];
	pthread_t thread;

	/* If the monitor has died already, init finds the channel closed instead. */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
		die_errno("cannot tie the sandbox to sbx");
	if (!monitor_maps(run->policy) && !userns_map_self(launch->uid, launch->gid))
		die_errno("cannot map your user into the namespace");
	mallopt(M_ARENA_MAX, 1);
	errno = pthread_create(&thread, NULL, build_mounts, &mounter);
	if (errno)
		die_errno("cannot start a thread");

	if (run->policy->net.mode != NET_HOST && unshare(CLONE_NEWNET) < 0)
		die_errno("cannot create the network namespace");
	each_feature(run, setup);
	sensors_open(run, sensors); /* the last to need capabilities */
	/* Drops them, and loads the filter. */
	sensors[SENSOR_CALLS] = confine_thread(launch, sensors_filter_options(run));
	sensors_send(launch->channel, sensors);
	init_found_group(launch);
	pthread_join(thread, NULL);
	confine_files(launch, mounter.ruleset, -1); /* Landlock, with a rule for each mount */
	init_serve(launch);
}

static bool ready(struct run *run, const int *fds, size_t count)
{
	if (count != READY_FDS)
		return false;
	run->sandbox = (struct sandbox_root){ .root = fds[READY_ROOT],
		                              .staging = fds[READY_STAGING],
		                              .privates = fds[READY_STAGING] };
	run->mounts = fds[READY_MOUNTS];
	return true;
}

static void signal_all(const struct launch *launch, int signal)
{
	channel_send(launch->channel, MESSAGE_SIGNAL_ALL, signal);
	/*
	 * A SIGSTOP for the caller's group stops init too. It takes no queued signal for a group's.
	 */
	sigqueue(launch->run->init, SIGCONT, (union sigval){ 0 });
}

const struct backend namespaces_backend = {
	.first_layer = PROBE_NAMESPACES,
	.add_gaps = add_gaps,
	.fork = fork_init,
	.build = build,
	.ready = ready,
	.open = open_in_root,
	.mkdirs = mkdirs_in_root,
	.mount = live_mount_apply,
	.graft = graft_attach,
	.ungraft = graft_detach,
	.socket = namespace_socket,
	.signal_all = signal_all,
};
