/* What a run would do with a connection or a request, without making it. */
#pragma once

#include "policy.h"
#include "policy/net/graphql.h"

struct net_explanation {
	struct net_decision decision;
	char *subject;      /* what was asked, without a password or query */
	char *reason;       /* the rule that allows it, or why it is refused */
	char *caveat;       /* or NULL */
	char *flags;        /* that allow it, if no key of [net] does; or NULL */
	bool needs_gateway; /* net.mode = none refuses it; `decision` has any fix beyond that */
};

/*
 * Both need the view and the rules of allow_from_apply(), and die on an operand that cannot be
 * read. Outside a run they look an allowed name up as the gateway would. `grants` may be NULL.
 * A request is taken to carry one of the `carried` secrets, or of the logins, that are for its
 * host; with NULL, neither.
 */
struct net_explanation explain_connection(const struct policy *policy, const struct net_policy *net,
                                          const host_rules *grants, const char *endpoint);
struct net_explanation explain_request(const struct policy *policy, const struct net_policy *net,
                                       const host_rules *grants, const char *method,
                                       const char *url_text, const secrets *carried);
/* The same for a POST whose GraphQL document has this one field. */
struct net_explanation explain_graphql(const struct policy *policy, const struct net_policy *net,
                                       const host_rules *grants, const struct graphql_field *field,
                                       const char *url_text, const secrets *carried);
/* The flags that would allow what is refused, ready for a shell; or NULL. The caller frees them. */
char *explanation_flags(const struct net_explanation *explanation);
