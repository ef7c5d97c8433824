/* sbx why connect, request, graphql and publish. */
#include "cmd/why_net.h"

#include "base/err.h"
#include "cmd/why_answer.h"
#include "net/why.h"

static void print_fix(const struct net_explanation *explanation, bool inside)
{
	const struct net_decision *decision = &explanation->decision;
	auto_free char *flags = explanation_flags(explanation);

	if (!flags) {
		why_line("fix", "%s",
		         decision->rule && decision->rule->deny
		                 ? "remove that line; nothing overrides a deny"
		                 : "none; change the request");
		return;
	}
	why_line("fix", "%s%s", inside ? "start sbx again, outside, and add: " : "", flags);
	if (!decision->fix_key)
		return;
	if (!explanation->needs_gateway)
		why_line("or in [net]", "%s = %s", decision->fix_key, decision->fix);
	if (inside && !explanation->needs_gateway && !streq(decision->fix_key, "private"))
		why_ask(grant_kind_named(decision->fix_key), decision->fix);
	why_line("opens", "%s", fix_opens(decision->fix_key, decision->fix));
}

/* Whether the host reaches a server on this port inside. The caller frees `reason`. */
static bool is_published(const struct policy *policy, uint16_t port, char **reason)
{
	const struct net_policy *net = &policy->net;
	auto_free char *mode = origin_text(&net->mode_from);

	if (net->mode != NET_ALLOWLIST) {
		*reason =
			xasprintf("mode = %s (%s)", net->mode == NET_HOST ? "host" : "none", mode);
		return net->mode == NET_HOST;
	}
	if (!backend_can(policy->view.backend, HAS_OWN_NETWORK) &&
	    !backend_can(policy->view.backend, INHERITS_NETWORK)) {
		*reason = xstrdup("without namespaces, servers are on the host's loopback");
		return true;
	}
	if (net_find_forward(net, port)) {
		*reason = xstrdup("that port inside is forwarded to the host");
		return false;
	}
	vec_each(pair, &net->publishes) {
		auto_free char *from = origin_text(&pair->from);

		if (pair->inside == port) {
			*reason = xasprintf("publish = %u:%u (%s)", pair->host, port, from);
			return true;
		}
	}
	*reason = net->publish_auto ? net_auto_refusal(net, port) : xstrdup("nothing publishes it");
	if (*reason)
		return false;

	auto_free char *from = origin_text(&net->publish_auto_from);
	*reason = xasprintf("publish = auto (%s), if the host's port is free", from);
	return true;
}

static int why_publish(const struct policy *policy, const char *operand)
{
	auto_free char *reason = NULL;
	uint16_t port;

	if (!parse_port(operand, strlen(operand), &port))
		die("'%.300s' is not a port from 1 to 65535", operand);

	bool allowed = is_published(policy, port, &reason);
	why_verdict(allowed, "publish %u", port);
	why_line("rule", "%s", reason);
	if (allowed)
		return 0;

	const char *how = policy->view.inside ? "start sbx again, outside, and add: " : "";
	const char *mode = policy->net.mode == NET_NONE ? "--set net.mode=allowlist " : "";
	if (net_find_forward(&policy->net, port))
		why_line("fix", "none; let the server listen on another port");
	else if (port < IPPORT_RESERVED)
		why_line("fix", "%s%s--publish %u:%u", how, mode, UNPRIVILEGED_OFFSET + port, port);
	else
		why_line("fix", "%s%s--publish %u", how, mode, port);
	return 1;
}

static struct net_explanation explain_question(const struct exported *run, char **operands)
{
	const struct policy *policy = &run->policy;
	struct graphql_field field;

	if (streq(operands[0], "connect"))
		return explain_connection(policy, &policy->net, &run->grants, operands[1]);
	if (streq(operands[0], "request"))
		return explain_request(policy, &policy->net, &run->grants, operands[1], operands[2],
		                       &run->secrets);
	if (!graphql_field_parse(operands[1], operands[2], &field))
		die("expected query, mutation or subscription, and then one field's name");
	return explain_graphql(policy, &policy->net, &run->grants, &field, operands[3],
	                       &run->secrets);
}

int why_network(const struct exported *run, char **operands)
{
	const struct policy *policy = &run->policy;

	if (streq(operands[0], "publish"))
		return why_publish(policy, operands[1]);

	struct net_explanation explanation = explain_question(run, operands);
	bool allowed = explanation.decision.allowed;

	why_verdict(allowed, "%s", explanation.subject);
	why_line("rule", "%s", explanation.reason);
	if (explanation.caveat)
		why_line("note", "%s", explanation.caveat);
	if (!allowed)
		print_fix(&explanation, policy->view.inside);
	return !allowed;
}
