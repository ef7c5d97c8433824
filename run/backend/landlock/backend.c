/*
 * The back ends without namespaces: isolation = landlock, and a run inside another sbx. Landlock
 * and seccomp confine them. build() runs in the child, and the rest in the monitor.
 */
#include "base/err.h"
#include "base/fd.h"
#include "confine/landlock.h"
#include "confine/seccomp.h"
#include "policy/die.h"
#include "run/backend/landlock/files.h"
#include "run/backend/landlock/reaper.h"
#include "run/backend/landlock/socket_broker.h"
#include "run/sandbox/confine.h"

#define NAMED_MAX 8

static void add_gaps(const struct policy *policy, strings *gaps)
{
	vec_push(gaps, "nothing can be hidden or protected inside the workspace or another "
	               "writable folder");
	vec_push(gaps, "guarded files get no private copy: one that exists can be changed, and is "
	               "then named at the end; a new one is quarantined unless it is vouched for");
	vec_push(gaps, "the names, sizes and times of files outside can be learned, and the modes, "
	               "times and attributes of your own can be changed");
	vec_push(gaps, "other processes and their arguments can be seen, and the priority of your "
	               "own can be changed");
	vec_push(gaps,
	         "/dev/shm is the host's; /tmp, new terminals and System V IPC are not available");
	if (policy->net.mode != NET_HOST) {
		vec_push(gaps, "servers inside listen on the host's loopback, where others can "
		               "reach them; UDP serves only for look-ups");
		vec_push(gaps, "a host socket in a writable folder can be linked into the private "
		               "one, and connected to there");
	}
	if (landlock_abi() < LANDLOCK_ABI_SOCKETS)
		vec_push(gaps, policy->net.mode == NET_HOST
		                       ? "Unix sockets work only in pairs (until Linux 7.1)"
		                       : "Unix datagram and abstract sockets do not work (until "
		                         "Linux 7.1)");
	if (!landlock_has_scopes())
		vec_push(gaps, "your other processes can be signalled, sbx among them, so "
		               "processes can be left behind (until Linux 6.12)");
}

static void add_inner_gaps(UNUSED const struct policy *policy, strings *gaps)
{
	vec_push(gaps, "this run is inside another: it has that one's network, and cannot "
	               "hide or protect more of a writable folder");
}

static void say_unprotected(const struct policy *policy, const strings *lost)
{
	auto_buf struct buf names = { 0 };

	for (size_t i = 0; i < lost->len && i < NAMED_MAX; i++)
		buf_printf(&names, "%s, ", lost->at[i]);
	if (lost->len > NAMED_MAX)
		buf_printf(&names, "%zu more files, ", lost->len - NAMED_MAX);
	/* The outer run has said what there is to say. */
	if (!sandbox_can(policy, INHERITS_POLICY))
		note("isolation = landlock leaves unprotected: %s%sthe modes and times of files "
		     "outside; 'sbx explain' lists all that is lost",
		     buf_str(&names), lost->len ? "and " : "");
}

static void planned(struct run *run)
{
	const struct policy *policy = run->policy;
	struct error error = { 0 };
	strings lost = files_check(policy, &run->plan, &error);

	vec_each(place, &policy->view.places)
		if (place->rule->kind == PATH_SOCKET && policy->net.mode == NET_HOST &&
		    !sandbox_can(policy, INHERITS_FILES) && landlock_abi() < LANDLOCK_ABI_SOCKETS)
			fail_unenforceable(
				policy, &place->rule->from,
				"one socket together with net.mode = host, on this kernel,",
				&error);
	die_on_error(&error);
	say_unprotected(policy, &lost);
	free(lost.at);
	run->private_dir = files_build(run->policy, &run->plan, &run->env);
	if (run->policy->shell.program)
		files_point_arguments(run->argv, run->private_dir);
	run->sandbox.root = open_beneath(AT_FDCWD, run->private_dir, O_PATH, 0);
}

static pid_t fork_keeper(UNUSED const struct policy *policy)
{
	pid_t pid = fork();

	if (pid < 0)
		die_unsupported("cannot start the sandbox", PROBE_LANDLOCK);
	return pid;
}

static bool needs_broker(const struct policy *policy)
{
	return !sandbox_can(policy, INHERITS_NETWORK) && policy->net.mode != NET_HOST;
}

/* What Landlock leaves open on this kernel, and no outer sandbox closes, the filter must close. */
static unsigned filter_options(const struct policy *policy)
{
	unsigned options = landlock_abi() < LANDLOCK_ABI_TRUNCATE ? SECCOMP_NO_TRUNCATE : 0;

	if (sandbox_can(policy, INHERITS_NETWORK))
		return options | (policy->net.mode == NET_NONE ? SECCOMP_NO_INTERNET : 0);
	options |= SECCOMP_ON_HOST;
	if (needs_broker(policy))
		options |= SECCOMP_BROKERED;
	if (landlock_abi() < LANDLOCK_ABI_SOCKETS)
		options |= SECCOMP_NO_UNIX_DATAGRAMS |
		           (policy->net.mode == NET_HOST ? SECCOMP_NO_UNIX : 0);
	return options;
}

static NORETURN void build(struct launch *launch)
{
	const struct run *run = launch->run;
	const struct policy *policy = run->policy;

	reaper_start(launch); /* from here on this is the keeper's child, init */
	if (!view_decide(&policy->view, policy->cwd).host &&
	    chdir(policy->fs.workspace == WORKSPACE_NONE ? run->private_dir : policy->workspace) <
	            0)
		die_errno("cannot enter the workspace");

	int listener = confine_thread(launch, filter_options(policy));
	int ruleset = confine_begin_ruleset(run);
	if (ruleset >= 0)
		files_allow(policy, &run->plan, run->private_dir, ruleset);
	confine_files(launch, ruleset, listener);
	init_found_group(launch);
	confine_report_ready(launch, &listener, listener >= 0);
	close_fd(&listener);
	init_serve(launch);
}

static bool ready(struct run *run, const int *fds, size_t count)
{
	if (count != (needs_broker(run->policy) ? 1 : 0))
		return false;
	if (count)
		broker_start(run, fds[0]);
	return true;
}

/* Init gets the signal too, but has blocked every one that can be blocked. */
static void signal_all(const struct launch *launch, int signal)
{
	reaper_signal_all(launch->run->init, signal);
}

const struct backend landlock_backend = {
	.first_layer = PROBE_LANDLOCK,
	.add_gaps = add_gaps,
	.check = files_check,
	.planned = planned,
	.fork = fork_keeper,
	.build = build,
	.ready = ready,
	.open = open_in_root,
	.mkdirs = mkdirs_in_root,
	.signal_all = signal_all,
};

const struct backend inner_backend = {
	.first_layer = PROBE_LANDLOCK,
	.add_gaps = add_inner_gaps,
	.check = files_check,
	.planned = planned,
	.fork = fork_keeper,
	.build = build,
	.ready = ready,
	.open = open_in_root,
	.mkdirs = mkdirs_in_root,
	.signal_all = signal_all,
};
