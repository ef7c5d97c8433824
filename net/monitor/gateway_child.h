/* The monitor's hold on the gateway: starting it, sending it messages and hearing its events. */
#pragma once

#include "net/event.h"
#include "net/gateway/main.h"

/*
 * Start the gateway; this can be done once. `fn` is called from the monitor's loop with each
 * event, and with NULL if the gateway is lost.
 */
void gateway_child_start(const struct gateway_setup *setup, void (*fn)(const struct net_event *));
/* If it inspects, no event comes before this. Appends its authority's certificate, or dies. */
void gateway_child_await_authority(struct buf *authority);
bool gateway_child_started(void);
/* False if the gateway is gone. The order's sockets are closed in either case. */
bool gateway_child_send(struct gateway_message *message, const char *text);
/* Give it this long to deliver what is left, hear its last events, and reap it. */
void gateway_child_finish(int64_t deliver_ms);
/* In place of that, for one that was never given a socket. */
void gateway_child_abandon(void);
/* End each string of an event that a confined process has filled. */
void net_event_terminate(struct net_event *event);
