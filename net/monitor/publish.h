/*
 * The ports on which the monitor listens, and whose clients it hands to the gateway: those that are
 * published on the host's loopback, and those that a grant forwards from the sandbox's.
 */
#pragma once

#include "net/namespace/redirect.h"

#define PORT_FOREVER INT64_MAX

/* It stays open while it is `followed` or its time has not run out. */
struct relayed_port {
	bool forward; /* it listens inside, and leads to the host */
	uint16_t host, inside;
	bool followed; /* open for as long as a server inside listens */
	int64_t ends;  /* by boot_ms(); 0 if no rule or grant names it */
	void (*expired)(const struct relayed_port *);
	struct gateway_message listener; /* with no sockets in a free slot */
};

/* Take the ports, but for those on demand. Dies if one is busy. */
void publish_listen(const struct net_policy *net);
/* Once sockets can be made inside: start accepting, in the monitor's loop. */
void publish_serve(gateway_message_fn *to_gateway);
/* Hand over the clients that a forward has not yet accepted. */
void publish_accept_waiting(void);
void publish_close(void);

/* The open port that listens on this number, inside if `forward` and else on the host; or NULL. */
struct relayed_port *port_find(bool forward, uint16_t number);
/* Whether a published port leads to this one inside. */
bool port_is_published(uint16_t inside);
/* For each open port, until `port` is NULL. Start with NULL. */
struct relayed_port *port_next(const struct relayed_port *port);
/* Start to listen. NULL, with errno, on failure. Set `followed`, or call port_keep(). */
struct relayed_port *port_open(bool forward, uint16_t host, uint16_t inside);
/* Keep it open at least until `ends`, and call `expired` then. */
void port_keep(struct relayed_port *port, int64_t ends,
               void (*expired)(const struct relayed_port *));
/* Clear `followed`, and close it unless it is kept. Its connections go on. */
void port_unfollow(struct relayed_port *port);
/* A port near this one that is free on that side, to suggest; or 0. */
uint16_t port_suggest(bool forward, uint16_t busy);

/*
 * Listen on 127.0.0.1, and on ::1 if there is one. False, with errno set, if the port is not free.
 */
bool listen_on_loopback(uint16_t port, struct gateway_message *message);
