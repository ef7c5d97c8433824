/*
 * Making a new worktree ready: the copies first, then [worktree] setup as a whole run of its own.
 * A process builds only one policy, so the monitor leaves each step to a child.
 */
#include "cmd/worktree/setup.h"

#include <signal.h>
#include <sys/prctl.h>

#include "base/err.h"
#include "base/escape.h"
#include "base/fd.h"
#include "base/spawn.h"
#include "policy/die.h"
#include "policy/profile/profiles.h"
#include "run/job_control/main.h"
#include "work/worktree/ready.h"

/* Longer than any line of a profile, and than any argument. */
#define SETUP_MAX (256 << 10)

/* What a child finds in the run's policy. */
struct wishes {
	bool has_command;
	char setup[SETUP_MAX];
};

static const int ending[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
static volatile sig_atomic_t child, interrupted_by;

/* Like fork(), for a child that cannot outlive the monitor, which holds the locks. */
static pid_t fork_step(void)
{
	pid_t parent = getpid(), pid = fork();

	if (pid < 0)
		die_errno("cannot make the worktree ready");
	if (pid == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent))
		_exit(EXIT_REFUSED);
	return pid;
}

/* End as the child did, unless it succeeded. One that exits has said why. */
static void require_success(pid_t pid)
{
	int status = child_wait(pid);

	if (status > 0 && WIFEXITED(status))
		exit_refused();
	if (status != 0)
		die("making the worktree ready was cut short; the next run goes on with it");
}

static void copy_included(const struct invocation *invocation, const struct worktree *worktree)
{
	auto_free char *checkout = include_checkout(worktree);

	if (!checkout)
		return;

	pid_t pid = fork_step();
	if (pid) {
		require_success(pid);
		return;
	}

	/* What would these options hide from a run in the checkout itself? */
	struct invocation there = *invocation;
	there.request.workspace = checkout;

	const struct policy *policy = plan_invocation(&there)->policy;
	if (policy->fs.workspace == WORKSPACE_NONE)
		die("cannot copy what " INCLUDE_FILE " lists under fs.workspace = none; leave that "
		    "out");
	include_copy(worktree, policy);
	_exit(0);
}

/* After the copies, since .sbx.ini may be one of them. Free the result with shared_free(). */
static struct wishes *read_wishes(const struct invocation *invocation)
{
	struct wishes *wishes = shared_alloc(sizeof(*wishes));
	struct error error = { 0 };
	pid_t pid = fork_step();

	if (pid) {
		require_success(pid);
		return wishes;
	}
	quiet = true;

	const struct policy *policy = policy_load(&invocation->request, &error);
	if (!policy)
		error_die(&error);
	if (policy->worktree_setup && strlen(policy->worktree_setup) >= SETUP_MAX)
		die("worktree.setup is over %d KiB; put it in a script", SETUP_MAX >> 10);
	snprintf(wishes->setup, SETUP_MAX, "%s", policy->worktree_setup ?: "");
	wishes->has_command = policy->command != NULL;
	_exit(0);
}

/* The same run, but for its command. Standard input and output are left for the real one. */
static NORETURN void become_setup(const struct invocation *invocation,
                                  const struct worktree *worktree, const char *command)
{
	const struct run_feature *const features[] = { worktree_feature(worktree), NULL };
	struct invocation setup = *invocation;
	int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);

	if (dup2(nothing, STDIN_FILENO) < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
		die_errno("cannot start the worktree's setup");
	close(nothing);
	memset(&setup.options, 0, sizeof(setup.options));
	vec_each(option, &invocation->options)
		if (!streq(option->name, "name") && !streq(option->name, "keep-fd"))
			vec_push(&setup.options, *option);
	vec_push(&setup.options, (struct given_option){ "command", command });
	while (*setup.rest)
		setup.rest++;
	job_control_forget();
	job_control_start();
	run_exit(run_invocation(&setup, features)->status);
}

static void pass_signal(int signal)
{
	int saved = errno;

	interrupted_by = signal;
	kill(child, signal);
	errno = saved;
}

/* Returns its wait() status. A signal that would end sbx goes to it, so that it ends cleanly. */
static int run_setup(const struct invocation *invocation, const struct worktree *worktree,
                     const char *command)
{
	struct sigaction earlier[ARRAY_LEN(ending)];

	worktree_tidy(worktree);
	child = fork_step();
	if (!child)
		become_setup(invocation, worktree, command);
	for (size_t i = 0; i < ARRAY_LEN(ending); i++) {
		sigaction(ending[i], NULL, &earlier[i]);
		if (earlier[i].sa_handler != SIG_IGN)
			sigaction(ending[i], &(struct sigaction){ .sa_handler = pass_signal },
			          NULL);
	}

	int status = child_wait(child);
	for (size_t i = 0; i < ARRAY_LEN(ending); i++)
		sigaction(ending[i], &earlier[i], NULL);
	return status;
}

/* Print the user's own command line, with `flag` added. */
static void advise(const struct invocation *invocation, const char *purpose, const char *flag)
{
	auto_buf struct buf line = { 0 };

	for (char **word = invocation->own_argv + 2; *word; word++) {
		auto_free char *quoted = shell_quote(*word);

		if (word >= invocation->rest || !streq(*word, "--setup"))
			buf_printf(&line, " %s", quoted);
	}
	say("to %s, run: sbx worktree %s%s", purpose, flag, buf_str(&line));
}

static NORETURN void report_failure(const struct invocation *invocation, int status)
{
	if (status > 0 && WIFEXITED(status))
		say("the worktree's setup failed with status %d, so the command has not started",
		    WEXITSTATUS(status));
	else
		say("the worktree's setup was killed by signal %d, so the command has not started",
		    WTERMSIG(status));
	advise(invocation, "try it again", "--setup");
	advise(invocation, "go on without it", "--no-setup");
	/* A shell stops a script on Ctrl-C only if its child dies of the signal. */
	if (interrupted_by || (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT))
		run_exit(W_EXITCODE(0, interrupted_by ? interrupted_by : SIGINT));
	exit_refused();
}

static void set_up(const struct invocation *invocation, const struct worktree *worktree,
                   const char *command, bool retry)
{
	note("setting up the worktree%s: %s",
	     retry ? " again, since the last try did not succeed" : "", command);
	ready_set_pending(worktree, STEP_SETUP | STEP_RETRY);

	int status = run_setup(invocation, worktree, command);
	if (status != 0)
		report_failure(invocation, status);
}

static bool names_project_profile(const struct invocation *invocation)
{
	vec_each(profile, &invocation->request.profiles)
		if (streq(path_name(*profile), PROJECT_PROFILE))
			return true;
	return false;
}

void make_ready(const struct invocation *invocation, const struct worktree *worktree)
{
	bool again = option_value(invocation, "setup"), skip = option_value(invocation, "no-setup");

	if (!again && !skip && !ready_is_pending(worktree))
		return;
	ready_lock(worktree);
	profile_remember_pipes();

	unsigned steps = ready_pending(worktree, again || skip);
	if (steps & STEP_COPY) {
		copy_included(invocation, worktree);
		if (!names_project_profile(invocation))
			include_report_profile(worktree);
		ready_set_pending(worktree, steps & ~(unsigned)STEP_COPY);
	}

	struct wishes *wishes = read_wishes(invocation);
	if (again && !*wishes->setup)
		die("--setup: no profile of this run has a [worktree] setup; add one, or name its "
		    "profile with -p");
	if (*wishes->setup && !skip && (again || steps & STEP_SETUP))
		set_up(invocation, worktree, wishes->setup, steps & STEP_RETRY);
	/* A setup that failed stays pending through a run whose profiles have none. */
	if (*wishes->setup || skip || !(steps & STEP_RETRY))
		ready_set_pending(worktree, 0);
	ready_unlock(worktree);
	if (interrupted_by)
		run_exit(W_EXITCODE(0, interrupted_by));
	/* With nothing else to run, not even a shell, the flag was all that was asked for. */
	if ((again || skip) && !wishes->has_command && !*invocation->rest &&
	    !option_value(invocation, "command") && !isatty(STDIN_FILENO))
		run_exit(0);
	shared_free(wishes);
}
