/* The user's programs' settings, as the sandbox sees them. */
#pragma once

#include "policy.h"

/* Add what each [settings NAME] section shows, and each copied variable, less their credentials. */
bool toolconfig_add_rules(struct policy *policy, struct error *error);
