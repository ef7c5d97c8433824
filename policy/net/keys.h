/* The [net] section of a policy. */
#pragma once

#include "policy/net/login.h"
#include "policy/net/provider.h"
#include "policy/net/secret.h"

/* From the loosest to the strictest. */
enum net_mode {
	NET_HOST,
	NET_ALLOWLIST,
	NET_NONE
};

/* A port on the host's loopback, joined to one on the sandbox's. */
struct port_pair {
	uint16_t host, inside;
	struct origin from;
	bool judged;    /* opened for URL rules about localhost, not by `forward` */
	bool on_demand; /* published only while a server inside listens */
};

typedef VEC(struct port_pair) port_pairs;

#define PORT_PAIRS_MAX 64
#define PUBLISH_AUTO "auto"
/* A fix puts a privileged port on the host this much higher: 80 becomes 8080. */
#define UNPRIVILEGED_OFFSET 8000

struct net_policy {
	enum net_mode mode;
	struct origin mode_from;
	struct rule_set rules;
	settings allow_from, authorities;
	settings ca_sources; /* VARIABLE, or VARIABLE=SETTINGS:KEY */
	VEC(struct range) private;
	port_pairs forwards, publishes;
	bool publish_auto;
	struct origin publish_auto_from;
	strings upstreams;          /* the last counts; with none, the environment does */
	strings upstream_variables; /* of single programs, for when the usual ones are not set */
	secrets secrets;
	logins logins;
	struct provider_policy providers;
	const struct push_policy *push; /* in the copy of a run that may push */
};

extern const struct key net_keys[];

/* The addresses that stand for allowed names inside the sandbox. */
extern const struct range virtual_v4, virtual_v6;

/* Parse a rule and check that it can work. Returns NULL, or what is wrong. */
const char *net_rule_parse(const char *text, struct host_rule *rule);
/* The rule must live until exit. */
void net_add_rule(struct net_policy *net, const struct host_rule *rule);
/* A copy to which rules and hosts can be added, and whose secrets can be changed. */
struct net_policy net_policy_copy(const struct net_policy *net);
/* The forward that listens on this port inside, or NULL. */
const struct port_pair *net_find_forward(const struct net_policy *net, uint16_t inside);
/* A value of `publish`, or else of `forward`. Only the two ports are set. */
bool port_pair_parse(const char *text, bool publish, struct port_pair *pair);
/* What such a value can be, in words. */
const char *port_pair_forms(bool publish);
/* Fails if a deny of URLs could not be enforced on this forward. */
bool net_check_forward(const struct net_policy *net, const struct port_pair *pair,
                       struct error *error);
/* Why `publish = auto` may not take the host's port, or NULL. The caller frees it. */
char *net_auto_refusal(const struct net_policy *net, uint16_t port);
/* Check the section as a whole, once every layer is in. */
bool net_policy_finish(struct policy *policy, struct error *error);
