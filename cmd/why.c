/*
 * sbx why: one verdict, from the code that decides for a run. Outside, it is about the run that
 * the options would start. Inside a run, it is about that one, and any that it is inside.
 */
#include "policy/fs/why.h"
#include "base/err.h"
#include "base/escape.h"
#include "base/inside_sbx.h"
#include "cmd/cmd.h"
#include "cmd/why_answer.h"
#include "cmd/why_net.h"
#include "cmd/why_sign.h"
#include "net/monitor/allow_from.h"
#include "net/monitor/git_origin.h"
#include "net/monitor/login_child.h"
#include "net/monitor/provider.h"
#include "net/monitor/secret_scope.h"
#include "policy/env_verdict.h"
#include "policy/export.h"
#include "policy/fs/granted.h"
#include "run/backend.h"

static bool is_about_path(char **operands)
{
	return streq(operands[0], "read") || streq(operands[0], "write");
}

static bool is_question(char **operands, size_t count)
{
	if (streq(operands[0], "sign"))
		return count == 1;
	if (streq(operands[0], "request"))
		return count == 3;
	if (streq(operands[0], "graphql"))
		return count == 4;
	return count == 2 && (is_about_path(operands) || streq(operands[0], "connect") ||
	                      streq(operands[0], "publish") || streq(operands[0], "push") ||
	                      streq(operands[0], "env"));
}

/* Options that ask for a sandbox of their own. */
static bool has_policy_options(const struct invocation *invocation)
{
	const struct request *request = &invocation->request;

	return request->flags.len || request->profiles.len || request->workspace;
}

static struct exported *planned_run(const struct invocation *invocation)
{
	struct run *run = plan_invocation(invocation);
	struct exported *planned = xcalloc(1, sizeof(*planned));

	/* What would stop the run stops the question too. */
	free(backend_check(run->policy, &run->plan).at);
	if (!is_about_path(invocation->operands) && !sandbox_can(run->policy, INHERITS_NETWORK))
		allow_from_apply(run->policy, &run->net);

	const char *problem = is_about_path(invocation->operands)
	                              ? NULL
	                              : providers_predict(run->policy, &run->net, &run->env);
	if (problem)
		note("a run would stop: %s", problem);
	vec_each(secret, &run->net.secrets)
		if ((streq(invocation->operands[0], "request") ||
		     streq(invocation->operands[0], "graphql")) &&
		    !problem && !secret->absent)
			secret_scope_fill(secret, &run->env);
	if (!is_about_path(invocation->operands) && run->net.mode == NET_ALLOWLIST &&
	    !sandbox_can(run->policy, INHERITS_NETWORK))
		logins_predict(run->policy, &run->net);
	if (!is_about_path(invocation->operands) && !sandbox_can(run->policy, INHERITS_NETWORK))
		git_origin_apply(run->policy, &run->net);
	planned->secrets = run->net.secrets;
	planned->policy = *run->policy;
	planned->policy.net = run->net;
	return planned;
}

/* Innermost first. An access must be allowed by them all. */
static exported_runs runs_in_question(const struct invocation *invocation)
{
	static struct buf bytes;
	exported_runs runs = { 0 };

	if (!inside_sbx() || has_policy_options(invocation))
		vec_push(&runs, planned_run(invocation));
	if (!inside_sbx())
		return runs;

	bool found = export_read(&bytes);
	int error = errno;
	exported_runs around = export_parse(&bytes);
	if (!around.len)
		die("cannot read the rules of the run that this is inside: %s; ask 'sbx why' "
		    "outside, with that run's options",
		    found ? "they are damaged, or from another version of sbx" : strerror(error));
	vec_each(run, &around)
		vec_push(&runs, *run);
	free(around.at);
	return runs;
}

/* For a run that is going: where a grant shows the path already, or the grant that would. */
static void advise_grant(const struct exported *run, const char *path, bool write,
                         const struct fix *fix)
{
	const struct view *view = &run->policy.view;
	auto_free char *moved = xasprintf(GRANTS_DIR "%s", path);
	struct path_decision there = view_decide(view, moved);
	bool one_grant = fix->flags && !strstr(fix->flags, " --") &&
	                 skip_prefix(fix->flags, write ? "--write " : "--read ");

	if (there.host && there.access >= (write ? ACCESS_WRITE : ACCESS_READ))
		why_line("note", "it has been granted, and is at %s", moved);
	else if (run->id && one_grant && backend_can(view->backend, CAN_REMOUNT) &&
	         !(write && view->held) && !path_below(GRANTS_DIR, path))
		why_line("grant", "without a new start, run outside: sbx grant %s %s", run->id,
		         fix->flags);
}

static int why_path(const exported_runs *runs, const char *operand, bool write)
{
	auto_free char *cwd = getcwd(NULL, 0);

	if (!cwd && operand[0] != '/')
		die_errno("cannot find the current directory");

	auto_free char *path = path_join(cwd ? cwd : "/", operand);
	const struct policy *policy = &runs->at[0]->policy;
	struct path_explanation answer = explain_path(policy, path, write);
	for (size_t i = 1; i < runs->len && answer.allowed; i++) {
		free(answer.reason);
		policy = &runs->at[i]->policy;
		answer = explain_path(policy, path, write);
	}
	why_verdict(answer.allowed, "%s %s", write ? "write" : "read", path);
	why_line("rule", "%s", answer.reason);
	free(answer.reason);
	if (answer.note)
		why_line("note", "%s", answer.note);
	if (answer.allowed)
		return 0;

	auto_fix struct fix fix = policy_fix(policy, path, write);
	auto_free char *real = path_real(path);
	why_line("fix", "%s", fix.advice);
	if (fix.flags && runs->len == 1 && policy->view.inside &&
	    backend_can(policy->view.backend, CAN_REMOUNT) && !strstr(fix.flags, "--un"))
		why_ask(write ? GRANT_WRITE : GRANT_READ, real);
	if (fix.opens)
		why_line("opens", "%s", fix.opens);
	if (fix.limit)
		why_line("note", "%s", fix.limit);
	if (runs->len == 1)
		advise_grant(runs->at[0], path, write, &fix);
	return 1;
}

/* An inner run has the outer one's network, or none. */
static const struct exported *run_with_network(const exported_runs *runs)
{
	size_t i = 0;

	while (i + 1 < runs->len && runs->at[i]->policy.net.mode != NET_NONE)
		i++;
	return runs->at[i];
}

/* Inside a run, the environment is the answer. What the caller had is not known there. */
static int why_variable_inside(const char *name)
{
	bool passed = getenv(name);

	why_verdict(passed, "env %s", name);
	why_line("rule", passed ? "it is set in this run"
	                        : "it is not set in this run; ask outside for the reason");
	if (!passed)
		why_line("fix", "start sbx again, outside, and add: --env %s", name);
	return !passed;
}

static int why_variable(const struct invocation *invocation, const char *name)
{
	if (!env_name_is_valid(name, strlen(name)))
		die("'%.*s' is not valid; give a variable's name alone", (int)strcspn(name, "="),
		    name);
	if (inside_sbx() && !has_policy_options(invocation))
		return why_variable_inside(name);

	struct run *run = plan_invocation(invocation);
	free(backend_check(run->policy, &run->plan).at);

	struct policy followed = *run->policy;
	providers_predict(run->policy, &run->net, &run->env);
	followed.env = run->env;
	followed.net = run->net;

	struct env_verdict verdict = env_verdict(&followed, name);
	why_verdict(verdict.passed, "env %s", name);
	why_line("rule", "%s", verdict.reason);
	free(verdict.reason);
	if (!getenv(name) && !policy_get_env(&followed, name))
		why_line("note", "it is not set here");
	if (verdict.passable) {
		why_line("fix", "--env %s", name);
		why_line("or in [env]", "pass = %s", name);
	}
	if (verdict.passable && verdict.credential)
		why_line("opens",
		         "the credential in it, to all that runs inside; a [secret] keeps it "
		         "outside");
	return !verdict.passed;
}

static int why_push(const struct policy *policy, const char *name)
{
	const struct push_policy *push = &policy->push;
	struct push_decision decision = push_decide_name(push, name);
	auto_free char *reason = push_reason(&decision);
	auto_free char *word = decision.branch ? shell_quote(decision.branch) : NULL;

	why_verdict(decision.allowed, "push %s", name);
	why_line("rule", "%s", reason);
	if (push->push_url.text)
		why_line("note", "origin is %s", push->push_url.text);
	if (decision.allowed && !push->default_known && push_has_wildcard(push))
		why_line("note", "a run asks the server for its default branch, which no wildcard "
		                 "covers");
	if (word) {
		why_line("fix", "%s--push %s",
		         policy->view.inside ? "start sbx again, outside, and add: " : "", word);
		why_line("or in [git]", "push = %s", decision.branch);
		why_line("opens",
		         "fetching from origin, and any push of that branch, a forced one too");
	}
	return !decision.allowed;
}

static int why_access(const struct invocation *invocation)
{
	char **operands = invocation->operands;
	exported_runs runs = runs_in_question(invocation);
	int status;

	if (is_about_path(operands))
		status = why_path(&runs, operands[1], streq(operands[0], "write"));
	else if (streq(operands[0], "push"))
		status = why_push(&run_with_network(&runs)->policy, operands[1]);
	else
		status = why_network(run_with_network(&runs), operands);
	free(runs.at);
	return status;
}

static int why_main(struct invocation *invocation)
{
	char **operands = invocation->operands;

	if (!is_question(operands, invocation->operand_count))
		die_usage(invocation);

	if (option_value(invocation, "json"))
		why_as_json();

	bool own = inside_sbx() && !has_policy_options(invocation);
	int status;

	if (streq(operands[0], "sign"))
		status = why_sign(own ? NULL : plan_invocation(invocation)->policy);
	else if (streq(operands[0], "env"))
		status = why_variable(invocation, operands[1]);
	else
		status = why_access(invocation);
	why_end();
	return status;
}

static const struct option_row options[] = {
	{ "json", NULL, "print the answer as JSON" },
	{ "log", "FILE", "as for a run, which protects that file" },
	{ 0 },
};

const struct command why_command = {
	"why",
	why_main,
	TAKES_POLICY,
	1,
	4,
	"[OPTIONS] read PATH | write PATH | connect HOST:PORT | request METHOD URL | "
	"graphql TYPE FIELD URL | "
	"publish PORT | push BRANCH | sign | env NAME",
	"give the verdict on one access, the rule behind it and the fix",
	options,
};
