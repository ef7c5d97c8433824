/* The repository that a command about git works on. */
#pragma once

#include "policy.h"

/* Fill in the workspace, as for a run, and its repository. Dies if there is none to believe. */
void find_repository(struct policy *policy, const char *workspace);
