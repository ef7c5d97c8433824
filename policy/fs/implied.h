/* The part of the default sandbox that depends on the machine, and so is in no profile. */
#pragma once

#include "policy.h"

/* Set the current directory, the workspace and its repository. `named` is --workspace or NULL. */
bool find_workspace(struct policy *policy, const char *named, struct error *error);
/* Once the layers are merged. */
bool add_implied_rules(struct policy *policy, struct error *error);
