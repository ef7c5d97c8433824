/* Leading the sandbox's connections to listeners that the gateway holds. */
#pragma once

#include "net/messages.h"
#include "policy/net/keys.h"

/* Takes a message with its sockets. */
typedef void gateway_message_fn(struct gateway_message *);

/*
 * Make sure that what a rule allows can arrive. NULL stands for any name on the usual ports.
 * False, with errno set, if it cannot.
 */
bool redirect_ports(const struct host_rule *rule, gateway_message_fn *deliver);
/* Monitor: take note of a listener that init has made. */
void redirect_note(const struct gateway_message *message);
/* Whether one of those listeners has this port inside. */
bool redirect_has_port(uint16_t port);
