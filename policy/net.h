/* The [net] section of a policy. */
#pragma once

#include "policy/setting.h"

/* From the loosest to the strictest. */
enum net_mode {
	NET_HOST,
	NET_ALLOWLIST,
	NET_NONE
};

struct net_policy {
	enum net_mode mode;
	struct origin mode_from;
};

extern const struct key net_keys[];

/* Check the section as a whole, once every layer is in. */
void net_policy_finish(struct policy *policy);
