/* Rules about GraphQL operations: "graphql TYPE FIELD,... URL". */
#pragma once

#include "policy/net/decide.h"

#define GRAPHQL_NAME_MAX 128

/* In the order in which a request's fields are judged and recorded. */
enum graphql_type {
	GRAPHQL_MUTATION,
	GRAPHQL_SUBSCRIPTION,
	GRAPHQL_QUERY,
	GRAPHQL_TYPES
};

extern const char *const graphql_type_names[GRAPHQL_TYPES];

/* A top-level field of an operation, by its name and never its alias. */
struct graphql_field {
	enum graphql_type type;
	char name[GRAPHQL_NAME_MAX + 1];
};

/* Where a request goes. `target` is the path with any query, as the client wrote it. */
struct graphql_place {
	const struct net_policy *net;
	const host_rules *grants; /* may be NULL */
	const struct endpoint *to;
	enum scheme scheme;
	const char *target;
};

/* The length of the name (GraphQL, section 2.1.9) at the start of a string; 0 if there is none. */
size_t graphql_name_len(const char *text);
/* From the two words of a question, such as "mutation" and "addComment". */
bool graphql_field_parse(const char *type, const char *name, struct graphql_field *field);

bool graphql_is_rule(const char *text);
/* As host_rule_parse(), for a text that graphql_is_rule(). */
const char *graphql_rule_parse(const char *text, struct host_rule *rule);

/* A rule of the policy for which requests to this host and port must be read, or NULL. */
const struct host_rule *graphql_rule_for_host(const struct net_policy *net,
                                              const struct endpoint *to);
/*
 * A rule for whose sake the operations sent here are judged, or NULL. `by` is the rule that lets
 * the request through.
 */
const struct host_rule *graphql_guard(const struct graphql_place *place,
                                      const struct host_rule *by);
/* Narrow a decision that allows a request: a guarded URL takes a plain POST and nothing else. */
struct net_decision judge_graphql_target(const struct graphql_place *place, const char *method,
                                         struct net_decision allowed);
/* The verdict on one field of a POST that the rule `by` lets through. */
struct net_decision judge_graphql_field(const struct graphql_place *place,
                                        const struct host_rule *by,
                                        const struct graphql_field *field);
