/* sbx why connect, and sbx why request. */
#include "cmd/why_net.h"

#include "base/err.h"
#include "net/allowfrom.h"
#include "net/predict.h"
#include "net/source.h"

static int print(struct prediction prediction)
{
	const struct ruling *ruling = &prediction.ruling;
	auto_free char *flag = ruling->fix_key ? fix_flag(ruling->fix_key, ruling->fix) : NULL;

	print_line("%s: %s", ruling->allowed ? "allowed" : "refused", prediction.subject);
	print_line("rule: %s", prediction.reason);
	if (prediction.caveat)
		print_line("note: %s", prediction.caveat);
	if (flag)
		print_line("fix: %s, or '%s = %s' in [net]", flag, ruling->fix_key, ruling->fix);
	else if (!ruling->allowed)
		print_line("fix: %s", ruling->rule && ruling->rule->deny
		                              ? "remove that line; nothing overrides a deny"
		                              : "none; change the request");
	return !ruling->allowed;
}

int why_connect(struct policy *policy, char **operands)
{
	allow_from_apply(policy);
	return print(predict_connection(policy, operands[0]));
}

int why_request(struct policy *policy, char **operands)
{
	allow_from_apply(policy);
	sources_prepare(policy);
	return print(predict_request(policy, operands[0], operands[1]));
}
