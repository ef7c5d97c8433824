/* The [net] section of a policy. Pure. */
#include "policy/net.h"

#include "policy.h"

static const char *const modes[] = { "host", "allowlist", "none", NULL };

static void set_mode(struct policy *policy, const struct setting *setting)
{
	policy->net.mode = setting_choice(setting, modes);
	policy->net.mode_from = setting->from;
}

static bool mode_tightens(const struct policy *policy, const struct setting *setting)
{
	return setting_choice(setting, modes) >= (int)policy->net.mode;
}

const struct key net_keys[] = {
	{ "mode", NULL, "MODE", 0, set_mode, mode_tightens, "allowlist, none or host" },
	{ 0 },
};

void net_policy_finish(UNUSED struct policy *policy)
{
}
