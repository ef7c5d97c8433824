/* The order of a run. Runs in the monitor. */
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>

#include "base/err.h"
#include "base/remove.h"
#include "confine/landlock.h"
#include "run/backend.h"
#include "run/backend/probe.h"
#include "run/internal.h"
#include "run/monitor/detach.h"

#define FIRST_PID_NAMESPACE 0xeffffffc /* PROC_PID_INIT_INO */

static struct rlimit callers_descriptors;

/* For launch_abort(). */
static struct {
	struct launch *launch;
	size_t unfinished; /* this many features, from the first, have yet to begin `finish` */
} self;

static void make_id(struct run *run)
{
	struct timespec now;
	uint32_t noise;

	clock_gettime(CLOCK_REALTIME, &now);
	if (getrandom(&noise, sizeof(noise), GRND_NONBLOCK) != sizeof(noise))
		noise = (uint32_t)getpid();
	snprintf(run->id, sizeof(run->id), "%011llx%05x",
	         (unsigned long long)now.tv_sec * 1000 + (unsigned long long)now.tv_nsec / 1000000,
	         noise & 0xfffff);
}

/* The command gets the caller's limit back. */
static void raise_descriptor_limit(void)
{
	if (getrlimit(RLIMIT_NOFILE, &callers_descriptors) < 0)
		die_errno("cannot read the limit on open files");
	setrlimit(RLIMIT_NOFILE,
	          &(struct rlimit){ callers_descriptors.rlim_max, callers_descriptors.rlim_max });
}

/*
 * Taking the namespaces down is a fifth of a short run, and the caller need not wait for it. But
 * init is then an orphan, which only a machine's own first process is sure to reap; and an overlay
 * or a cgroup must be free before the run is reported.
 */
static bool may_linger(const struct policy *policy)
{
	struct stat st;

	for (enum limit_kind kind = 0; kind < LIMIT_KINDS; kind++)
		if (policy->limits[kind].amount)
			return false;
	return sandbox_can(policy, HAS_OWN_PIDS) && !policy->view.held &&
	       stat("/proc/self/ns/pid", &st) == 0 && st.st_ino == FIRST_PID_NAMESPACE;
}

/* Start the child that builds the sandbox, with a channel to it. Returns only in the monitor. */
static void start_sandbox(struct launch *launch)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		die_errno("cannot make a channel to the sandbox");

	pid_t pid = launch->backend->fork(launch->run->policy);
	launch->channel = ends[pid == 0];
	close(ends[pid != 0]);
	if (pid == 0) {
		launch->backend->build(launch);
		_exit(EXIT_REFUSED);
	}
	close(launch->job->in_init);
	launch->run->init = pid;
}

/* A step that dies comes back here through launch_abort(), and the next step follows. */
static void finish(struct launch *launch)
{
	struct run *run = launch->run;

	while (self.unfinished) {
		const struct run_feature *feature = run->features[--self.unfinished];

		if (run->aborted)
			run->status = W_EXITCODE(EXIT_REFUSED, 0);
		if (feature->finish)
			feature->finish(run);
	}
	on_die(NULL);
	if (run->private_dir)
		remove_tree(AT_FDCWD, run->private_dir);
	detach_end(launch->job, run->status);
}

void launch_abort(void)
{
	self.launch->run->aborted = true;
	monitor_end_sandbox();
	on_die(launch_abort);
	finish(self.launch);
}

void run_prepare(struct run *run)
{
	run->pid = job_control_start()->pid;
	errno = EOPNOTSUPP;
	if (landlock_abi() < LANDLOCK_ABI_REFER)
		die_unsupported("cannot use Landlock", PROBE_LANDLOCK);
	run->sandbox = (struct sandbox_root){ .root = -1, .staging = -1, .privates = -1 };
	run->mounts = -1;
	run->status = W_EXITCODE(EXIT_REFUSED, 0);
	make_id(run);
	raise_descriptor_limit();

	each_feature(run, prepare);
}

void run_launch(struct run *run)
{
	static struct launch launch;

	launch = (struct launch){
		.run = run,
		.backend = backend_of(run->policy),
		.descriptors = callers_descriptors,
		.job = job_control_start(),
		.uid = geteuid(),
		.gid = getegid(),
	};
	self.launch = &launch;
	while (run->features[self.unfinished])
		self.unfinished++;

	each_feature(run, planned);
	if (launch.backend->planned)
		launch.backend->planned(run);

	launch.lingers = may_linger(run->policy);
	signals_block();
	detach_announce(launch.job, run);
	start_sandbox(&launch);
	detach(launch.job);
	each_feature(run, supervise);
	monitor_serve(&launch);
	if (run->status == W_EXITCODE(EXIT_REFUSED, 0) && !launch.exited)
		probe_explain(launch.backend->first_layer);
	finish(&launch);
}

/*
 * Job control need not wait while the kernel frees this process, which is 3% of a start. The
 * monitor is then an orphan like init, so may_linger() decides for both. Init's channel stays open,
 * or taking the namespaces down would hold job control up instead.
 */
void run_leave(const struct run *run)
{
	const struct launch *launch = self.launch;

	if (launch->lingers && WIFEXITED(run->status))
		detach_exit(launch->job, launch->channel, WEXITSTATUS(run->status));
	run_exit(run->status);
}
