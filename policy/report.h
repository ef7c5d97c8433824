/* A policy, described. */
#pragma once

#include "base/json.h"
#include "policy.h"

/* What `sbx explain --json` prints, for a resolved policy. It holds no secret. */
json_t *policy_report(const struct policy *policy);

struct answer {
	bool allowed;
	char *reason; /* with the rule's file and line */
	char *fix;    /* NULL if it is allowed, or nothing can allow it */
};

/* Could the command read, or change, what the host has at the absolute `path`? */
struct answer policy_answer(const struct policy *policy, const char *path, bool write);
