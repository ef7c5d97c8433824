/* What a run would do with a connection or a request, without making it. */
#pragma once

#include "policy.h"
#include "policy/judge.h"

struct prediction {
	struct ruling ruling;
	char *subject; /* what was asked, without a password or query */
	char *reason;  /* the rule that allows it, or why it is refused */
	char *caveat;  /* or NULL */
};

/*
 * Both need the view and the rules of allow_from_apply(), look an allowed name up as the gateway
 * would, and die on an operand that cannot be read.
 */
struct prediction predict_connection(const struct policy *policy, const char *endpoint);
struct prediction predict_request(const struct policy *policy, const char *method,
                                  const char *url_text);
