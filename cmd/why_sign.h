/* `sbx why sign`. */
#pragma once

#include "policy.h"

/* Print the answer for a planned run, or with NULL for the one that this is inside. 1: refused. */
int why_sign(const struct policy *policy);
