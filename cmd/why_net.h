/* The network's questions for `sbx why`. Each prints its answer, and returns 0 if it is allowed. */
#pragma once

#include "policy.h"

/* HOST:PORT */
int why_connect(struct policy *policy, char **operands);
/* METHOD URL */
int why_request(struct policy *policy, char **operands);
