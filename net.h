/* The sandbox's network namespace, and the sockets in it that lead to the gateway. */
#pragma once

#include "net/namespace/redirect.h"
#include "policy.h"

/* Monitor, before the policy is resolved: add the resolver's files. */
bool net_prepare(struct policy *policy, struct error *error);
/* On the host's network: say so if a proxy's variable was left out for the login in it. */
void net_note_proxy_login(const struct policy *policy);
/* In init, in the new network namespace and with its capabilities. Dies on failure. */
void net_enter(const struct net_policy *net, gateway_message_fn *deliver);
