/* sbx why connect, and sbx why request. */
#include "cmd/why_net.h"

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

int why_network(const struct exported *run, char **operands)
{
	const struct policy *policy = &run->policy;
	struct net_explanation explanation =
		streq(operands[0], "connect")
			? explain_connection(policy, &policy->net, &run->grants, operands[1])
			: explain_request(policy, &policy->net, &run->grants, operands[1],
	                                  operands[2], &run->secrets);
	bool allowed = explanation.decision.allowed;

	why_verdict(allowed, "%s", explanation.subject);
	why_line("rule", "%s", explanation.reason);
	if (explanation.caveat)
		why_line("note", "%s", explanation.caveat);
	if (!allowed)
		print_fix(&explanation, policy->view.inside);
	return !allowed;
}
