/* Whether a run signs commits and tags. Nothing is signed, so a locked key is not found out. */
#include "cmd/why_sign.h"

#include "cmd/why_answer.h"
#include "run/sign/sign.h"

static int why_sign_inside(void)
{
	bool offered = sign_is_offered();

	why_verdict(offered, "sign");
	why_line("rule", offered ? "this run signs the user's commits and tags, and nothing else"
	                         : "this run has no signing key");
	if (!offered)
		why_line("fix", "start sbx again, outside, and add: --sign");
	return !offered;
}

int why_sign(const struct policy *policy)
{
	if (!policy)
		return why_sign_inside();

	struct sign_verdict verdict = sign_verdict(policy);
	why_verdict(verdict.allowed, "sign");
	why_line("rule", "%s", verdict.reason);
	free(verdict.reason);
	if (!policy->sign) {
		why_line("fix", "--sign");
		why_line("or in [git]", "sign = yes");
		why_line("opens", "your signature on any commit or tag that is made in your name");
	}
	return !verdict.allowed;
}
