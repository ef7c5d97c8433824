/*
 * The network's part in a run, and what the other parts may ask of it. All of this is for the
 * monitor. Without net.mode = allowlist there is no gateway: no events come, and grants fail.
 */
#pragma once

#include "net/event.h"
#include "net/messages.h"
#include "run/run.h"

extern const struct run_feature network_feature;

/*
 * Hear of each connection and inspected request; see net/event.h. No event holds a secret, a header
 * or a query. Subscribe in `prepare`. The last events come during the network's `finish`, so a part
 * that needs them all stands before it in the list.
 */
typedef void network_event_fn(const struct net_event *event, void *data);
void network_subscribe(network_event_fn *fn, void *data);
/* Pass on an event that comes from another confined process than the gateway. */
void network_report(struct net_event *event);

/*
 * Let at most this many bytes leave, counted on the wire over all connections, forwarded and
 * published ones included. Then NET_UPLOAD_CAPPED comes once, and every connection that tries to
 * send is reset. Call it in `prepare`.
 */
void network_cap_uploads(uint64_t bytes);

/*
 * Allow what the rule in `text` names for a while, as a net.allow line would, but never past a
 * deny, `private` or a secret's checks. Held connections that it covers go on. At expiry those that
 * relied on it are reset and NET_GRANT_ENDED comes. From `supervise` on. Returns NULL, or why it
 * cannot be done, which lasts until the next call.
 */
const char *network_grant(const char *text, int64_t duration_ms);
/* Only parse it into `rule`, and check it. Returns NULL, or the reason, which the caller frees. */
char *network_check_grant(const char *text, struct host_rule *rule);

/* NULL if net/monitor/publish.h and servers.h can be used now. From `supervise` on. */
const char *network_why_no_ports(void);

/*
 * While `wait_ms` is not 0, a connection to a host or port that no rule mentions waits that long
 * for an answer, and NET_HELD comes, once for each HOST:PORT. No answer is a no, and after a no
 * there is no second question. Denied hosts, refused requests and addresses that no rule names are
 * not asked about. From `supervise` on.
 */
void network_hold(int64_t wait_ms);
/*
 * Yes lets through the connections that are waiting, and no later ones. For a while, use a grant.
 */
void network_answer(uint32_t id, bool yes);

/* For the broker: give the gateway a socket, which this closes. False if the gateway is gone. */
bool network_hand_over(struct gateway_message *message, const char *text);
