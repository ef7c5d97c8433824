/* The user's package managers' settings, as the sandbox sees them. */
#pragma once

#include "policy.h"

/* Add a read-only copy of each file that exists, and each variable, less their credentials. */
void toolconfig_add_rules(struct policy *policy);
