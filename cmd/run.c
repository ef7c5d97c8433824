/* sbx run: choose the command and the features of the run. */
#include <ctype.h>

#include "base/err.h"
#include "cmd/cmd.h"
#include "cmd/features.h"
#include "policy/die.h"
#include "policy/env_memory.h"
#include "policy/env_paths.h"
#include "policy/fs/script.h"
#include "run/hints.h"
#include "run/job_control/terminal.h"
#include "run/monitor/output_file.h"
#include "work/setup_copy.h"

char **shell_command(const char *script, char **arguments)
{
	VEC(char *) argv = { 0 };

	vec_push(&argv, xstrdup("/bin/sh"));
	vec_push(&argv, xstrdup("-c"));
	vec_push(&argv, xstrdup("--"));
	vec_push(&argv, xstrdup(script));
	do
		vec_push(&argv, *arguments);
	while (*arguments++);
	return argv.at;
}

/* The user's shell, if the command line has no command and there is a terminal; or NULL. */
static const char *bare_shell(const struct invocation *invocation)
{
	const char *usual = getenv("SHELL");

	if (option_value(invocation, "command") || *invocation->rest || !isatty(STDIN_FILENO))
		return NULL;
	return usual && *usual ? usual : "/bin/sh";
}

static char **choose_command(const struct invocation *invocation, const struct policy *policy)
{
	VEC(char *) shell = { 0 };
	const char *script = option_value(invocation, "command");

	if (script)
		return shell_command(script, invocation->rest);
	if (*invocation->rest)
		return invocation->rest;
	if (policy->command)
		return shell_command(policy->command, invocation->rest);
	if (!policy->shell.program)
		die("no command given; try 'sbx -- make test', or see 'sbx --help'");
	vec_push(&shell, xstrdup(policy->shell.program));
	vec_each(argument, &policy->shell.arguments)
		vec_push(&shell, xstrdup(*argument));
	vec_push(&shell, (char *)NULL);
	return shell.at;
}

static void keep_descriptors(const struct invocation *invocation, struct run *run)
{
	vec_each(option, &invocation->options) {
		char *end;
		long fd = strtol(option->value, &end, 10);

		if (!streq(option->name, "keep-fd"))
			continue;
		if (*end || end == option->value || fd < 0 || fd > INT_MAX)
			die("--keep-fd: '%.200s' is not valid; give a descriptor's number",
			    option->value);
		if (fd > STDERR_FILENO)
			vec_push(&run->kept_fds, (int)fd);
	}
}

/* A name becomes a file name and an operand, and must never be taken for an id. */
static const char *checked_name(const char *name)
{
	size_t len = name ? strlen(name) : 0;
	bool valid = len && len <= RUN_NAME_MAX && isalnum((unsigned char)name[0]);

	if (!name)
		return NULL;
	for (const char *c = name; *c; c++)
		valid = valid && (isalnum((unsigned char)*c) || strchr("._-", *c));
	if (!valid)
		die("--name: '%.200s' is not valid; use up to %d letters, digits, dots, dashes and "
		    "underscores, starting with a letter or digit",
		    name, RUN_NAME_MAX);
	if (len == RUN_ID_LEN && strspn(name, "0123456789abcdef") == len)
		die("--name: '%s' looks like a run's id; choose another name", name);
	return name;
}

/* Set `program` and its kin. A worktree's --from and a kept descriptor hold for one start only. */
static void note_program(const struct invocation *invocation, struct run *run)
{
	const char *program = *invocation->rest ? *invocation->rest : run->policy->program;
	VEC(char *) words = { 0 };

	if (!run->policy->agents.all.len || !program || option_value(invocation, "command"))
		return;
	for (char **word = invocation->own_argv; word < invocation->rest; word++) {
		if (streq(*word, "--from") || streq(*word, "--keep-fd"))
			word++;
		else if (!skip_prefix(*word, "--from=") && !skip_prefix(*word, "--keep-fd="))
			vec_push(&words, *word);
	}
	vec_push(&words, xstrdup(program));
	vec_push(&words, (char *)NULL);
	run->program = path_name(program);
	run->arguments = invocation->rest + (*invocation->rest != NULL);
	run->again = words.at;
}

static void prepare_run(const struct invocation *invocation, struct run *run)
{
	run->argv = choose_command(invocation, run->policy);
	run->own_argv = invocation->own_argv;
	run->name = checked_name(option_value(invocation, "name"));
	keep_descriptors(invocation, run);
	note_program(invocation, run);
	run_prepare(run);
}

/* The last feature goes first, so that a command's own can rework the rules of the profiles. */
static bool add_feature_rules(const struct run_feature *const *features, struct policy *policy,
                              struct error *error)
{
	if (!*features)
		return true;
	return add_feature_rules(features + 1, policy, error) &&
	       (!(*features)->rules || (*features)->rules(policy, error));
}

/*
 * Build the policy and plan the mounts, for every command that starts a run or describes one.
 * Nothing else holds a policy that can be changed. Only with `starting` does the host change.
 */
static struct run *build_run(const struct invocation *invocation,
                             const struct run_feature *const *extra, bool starting)
{
	static struct run run;
	struct error error = { 0 };
	struct request request = invocation->request;

	request.shell = starting ? bare_shell(invocation) : NULL;
	request.move_workspace = starting ? setup_copy_open : NULL;

	struct policy *policy = policy_load(&request, &error);
	if (!policy)
		error_die(&error);
	run = (struct run){ .policy = policy,
		            .features = choose_features(policy, extra),
		            .log_file = option_value(invocation, "log") };
	if (!add_feature_rules(run.features, policy, &error))
		error_die(&error);
	if (run.log_file)
		output_add_rule(policy, "--log", run.log_file);
	terminal_add_rule(policy);
	if (starting)
		script_add_rule(policy, invocation->own_argv);

	if (starting) {
		prepare_run(invocation, &run);
		policy->fs.command = *command_words(&run);
	}
	if (!view_resolve(policy, &error))
		error_die(&error);
	env_check_paths(policy);
	env_tell_memory(policy);
	env_tell_offline(policy);
	for (const struct run_feature *const *feature = run.features; starting && *feature;
	     feature++)
		if ((*feature)->resolved)
			(*feature)->resolved(policy);

	if (!fs_plan(policy, &policy->view, &run.plan, &error))
		error_die(&error);
	run.env = policy->env;
	vec_unshare(&run.env.set);
	run.net = net_policy_copy(&policy->net);
	return &run;
}

struct run *plan_invocation(const struct invocation *invocation)
{
	return build_run(invocation, NULL, false);
}

const struct run *run_invocation(const struct invocation *invocation,
                                 const struct run_feature *const *extra)
{
	struct run *run = build_run(invocation, extra, true);

	run_launch(run);
	return run;
}

static int run_main(struct invocation *invocation)
{
	if (invocation->implied)
		imply_profile(invocation);
	run_leave(run_invocation(invocation, NULL));
}

const struct command run_command = {
	"run",
	run_main,
	TAKES_RUN,
	0,
	0,
	"[OPTIONS] [--] COMMAND [ARG...]",
	"run a command in the sandbox (the default)",
};
