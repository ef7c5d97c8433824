/* The files that "hide-untracked" lines name, at any depth of the workspace. */
#pragma once

#include "policy.h"

/* Add a default hide for each such file. This changes nothing on the host. */
bool untracked_add_rules(struct policy *policy, struct error *error);
/* Keep that search's listings in the workspace's cache, for the next one. */
void untracked_save(const struct policy *policy);
