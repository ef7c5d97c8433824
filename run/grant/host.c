/* Granting a host or URL to the live run. Runs in the monitor; the gateway keeps the time. */
#include "base/clock.h"
#include "policy/net/decide.h"
#include "run/features.h"
#include "run/features/network.h"
#include "run/grant/grant.h"

/* The gateway needs a duration, and no run lasts ten years. */
#define WHOLE_RUN_MS (3653LL * 24 * 3600 * 1000)

struct given {
	struct host_rule rule;
	int64_t ends;
};

static VEC(struct given *) given;

/* A pattern or a URL counts only if that very rule was granted. */
static bool is_allowed(const struct run *run, const char *text, const struct host_rule *rule)
{
	host_rules live = { 0 };
	bool same = false;

	vec_each(each, &given) {
		if ((*each)->ends <= now_ms())
			continue;
		vec_push(&live, &(*each)->rule);
		same = same || streq((*each)->rule.text, text);
	}

	struct endpoint to = rule->to;
	to.port = to.port ? to.port : HTTPS_PORT;
	struct net_decision decision = judge_connection(&run->net, &live, &to);
	free(live.at);
	return same || (!rule->any_port && !rule->graphql_types && !strpbrk(to.host, "*/") &&
	                decision.allowed && decision.rule && !decision.rule->scheme);
}

static bool describe(struct run *run, const struct grant_request *request,
                     struct grant_effect *effect, struct error *error)
{
	struct host_rule rule = { 0 };
	auto_free char *problem =
		sandbox_can(run->policy, INHERITS_NETWORK)
			? xstrdup("it runs inside another sbx; grant it to the outer run")
			: network_check_grant(request->value, &rule);

	if (!problem) {
		effect->target = xstrdup(request->value);
		effect->text = xasprintf("reach %s", request->value);
		effect->already = is_allowed(run, request->value, &rule);
	}
	host_rule_free(&rule);
	return !problem || origin_fail(error, NULL, "%s", problem);
}

static bool apply(UNUSED struct run *run, const struct grant_request *request,
                  UNUSED struct grant_effect *effect, struct error *error)
{
	int64_t ms = request->ms ? request->ms : WHOLE_RUN_MS;
	const char *problem = network_grant(request->value, ms);

	if (problem)
		return origin_fail(error, NULL, "%s", problem);

	struct given *grant = *vec_push(&given, xcalloc(1, sizeof(*grant)));
	grant->ends = now_ms() + ms;
	net_rule_parse(xstrdup(request->value), &grant->rule);
	export_live_grant(request->value, ms);
	return true;
}

const struct grant_handler host_grants = { .describe = describe, .apply = apply };
