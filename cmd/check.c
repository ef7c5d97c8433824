/* sbx check: try the [assert] lines in the real sandbox. */
#include "work/check.h"
#include "base/err.h"
#include "base/escape.h"
#include "cmd/runs.h"
#include "net/why.h"
#include "policy/fs/why.h"
#include "run/sign/sign.h"

static void print_rule(const struct run *run, const struct assertion *assertion, bool allowed)
{
	const struct policy *policy = run->policy;
	struct path_explanation answer = { 0 };
	auto_free char *advice = NULL;

	if (assertion->kind == ASSERT_SIGN) {
		struct sign_verdict verdict = sign_verdict(policy);

		answer = (struct path_explanation){ .allowed = verdict.allowed,
			                            .reason = verdict.reason };
		advice = xstrdup("--sign");
	} else if (assertion->kind == ASSERT_READ || assertion->kind == ASSERT_WRITE) {
		bool write = assertion->kind == ASSERT_WRITE;

		answer = explain_path(policy, assertion->target, write);
		if (!answer.allowed) {
			auto_fix struct fix fix = policy_fix(policy, assertion->target, write);

			advice = xstrdup(fix.advice);
		}
	} else if (assertion->kind == ASSERT_PUSH) {
		struct push_decision decision = push_decide_name(&policy->push, assertion->target);
		auto_free char *word = decision.branch ? shell_quote(decision.branch) : NULL;

		answer = (struct path_explanation){ .allowed = decision.allowed,
			                            .reason = push_reason(&decision) };
		advice = word ? xasprintf("--push %s", word) : NULL;
	} else {
		struct net_explanation explanation =
			assertion->field
				? explain_graphql(policy, &run->net, NULL, assertion->field,
		                                  assertion->target, NULL)
			: assertion->method
				? explain_request(policy, &run->net, NULL, assertion->method,
		                                  assertion->target, NULL)
				: explain_connection(policy, &run->net, NULL, assertion->target);

		answer = (struct path_explanation){ .allowed = explanation.decision.allowed,
			                            .reason = explanation.reason };
		advice = explanation_flags(&explanation);
	}
	print_line("        it was %s%s: %s", allowed ? "allowed" : "refused",
	           answer.allowed == allowed ? "" : ", though the rules say otherwise",
	           answer.reason);
	if (advice && !allowed)
		print_line("        fix: %s", advice);
	free(answer.reason);
}

static bool report(const struct run *run, size_t index, bool failures_only)
{
	const struct assertion *assertion = &run->policy->assertions.at[index];
	struct trial trial = trial_result(run, index);
	bool allowed = trial.outcome == TRIAL_ALLOWED;
	bool holds = trial.outcome == TRIAL_PRIVATE || allowed == assertion->allowed;
	auto_free char *from = origin_text(&assertion->from);

	if (trial.outcome == TRIAL_NOT_MADE)
		die("the sandbox ended before it had tried %s", from);
	if (!holds || !failures_only)
		print_line("%-7s %s = %s  (%s%s%s)", holds ? "ok" : "FAILED",
		           assertion->allowed ? "allowed" : "refused", assertion->text, from,
		           trial.remark ? "; " : "", trial.remark ? trial.remark : "");
	if (!holds)
		print_rule(run, assertion, allowed);
	return holds;
}

static void prepare(struct run *run)
{
	if (!run->policy->assertions.len)
		die("there is nothing to check; add a line such as 'refused = read ~/.ssh' under "
		    "[assert] in " PROJECT_PROFILE);
	/* Refusals are expected here, so the usual hints about them would mislead. */
	quiet = true;
}

static int check_main(struct invocation *invocation)
{
	static char *label[] = { (char *)"sbx", (char *)"check", NULL };
	static const struct run_feature own = { .prepare = prepare };
	bool failures_only = quiet;
	size_t failed = 0;

	invocation->rest = label;

	const struct run *run = run_reporting(
		invocation, (const struct run_feature *[]){ &own, &check_feature, NULL });
	const struct policy *policy = run->policy;
	for (size_t i = 0; i < policy->assertions.len; i++)
		failed += !report(run, i, failures_only);
	if (!failures_only)
		print_line("%zu passed, %zu failed", policy->assertions.len - failed, failed);
	return failed != 0;
}

const struct command check_command = {
	"check",
	check_main,
	TAKES_POLICY,
	0,
	0,
	"[OPTIONS]",
	"try the profile's [assert] lines in the real sandbox",
};
