/* Configuring the sandbox's network namespace. These return 0, or a negative errno. */
#pragma once

#include "policy/net/address.h"

/* The sandbox's own address, and its resolver's. */
extern const struct address inside_address;

/* Bring the loopback up, with the virtual addresses of IPv4 on it. */
int netlink_raise_loopback(void);
/* Have connections to a range arrive at the loopback. */
int netlink_route(const struct range *range);
/* Hand every TCP connection to a foreign address, whatever its port, to the listener on `port`. */
int netlink_divert(uint16_t port);

typedef void listener_fn(const struct address *address, uint16_t port);
/* Call `fn` for each listening TCP socket in the namespace of this NETLINK_SOCK_DIAG socket. */
int netlink_listeners(int sock_diag, listener_fn *fn);
/* Returns a socket that gets a message when a TCP socket with no peer is destroyed inside. */
int netlink_hear_closings(void);
