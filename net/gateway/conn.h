/* A connection through the gateway, from the moment it is accepted. */
#pragma once

#include "net/gateway/stream.h"
#include "net/messages.h"
#include "policy/net/decide.h"

/* How long a client may take over a TLS hello or the head of a request, once it has begun. */
#define HEAD_MS 30000

struct conn;

/* Does what can be done without blocking, and says whether it got anywhere. */
typedef bool phase_fn(struct conn *);

struct conn {
	struct stream inner, outer; /* towards the sandbox, and away from it */
	phase_fn *phase;            /* NULL until both are connected */
	struct endpoint to;
	const struct host_rule *rule; /* the latest that allowed something */
	bool named;                   /* what it asks for must be the name that it dialled */
	bool inspect, by_url, http_only;
	char *no_tunnel;    /* set if `outer` is the upstream itself, which takes only plain HTTP */
	size_t passed;      /* bytes of the first line that went out before it was complete */
	uint32_t question;  /* that it is held for, or 0 */
	host_rules passage; /* the rule by which it alone was let through */
	struct dial *dial;
	struct exchange *exchange;
	struct stream *closing; /* the end that still has to get its last bytes */
	int64_t closing_since;
	bool opened, gone;
	struct timer timeout, resume;
	LIST_ENTRY(conn) link;
};

LIST_HEAD(conns, conn);
extern struct conns conns;

void conn_set_limit(uint64_t descriptors);

void conn_accept(int fd, uint16_t unused);
/* A connection that the broker has redirected from the address in `text`. */
void conn_accept_dialled(int fd, const char *text, uint16_t port);
void conn_accept_forward(int fd, uint16_t inside_port);
/* The same by the host's port. If `judged`, URL rules decide on each request. */
void conn_accept_forwarded(int fd, uint16_t host_port, bool judged);
void conn_accept_published(struct gateway_message *message);
/* Judge a connection that has not been dialled, and dial, hold or refuse it. */
void conn_admit(struct conn *conn, bool may_hold);
const host_rules *conn_grants(const struct conn *conn);

/* Send on the client's first `len` bytes, less those that have `passed`. */
void conn_pass(struct conn *conn, size_t len);
/* These return true, so that a phase can end with them. */
bool conn_start_relay(struct conn *conn);
bool conn_abort(struct conn *conn);
bool conn_refuse(struct conn *conn, struct net_decision decision);
/* Close the other end now, and `last` when it has all its bytes: in good order, or with a reset. */
bool conn_wind_down(struct conn *conn, struct stream *last, bool orderly);
/* Start or stop the clock on a head that is arriving. */
void conn_await_head(struct conn *conn, bool waiting);

/* Let every connection look again at what it waits for. */
void conns_wake(void);
/* The sandbox is gone: each connection ends once what the sandbox wrote has been passed on. */
void conns_finish(void);
void conns_drop_undialled(void);
void conns_abort(void);
bool conns_remain(void);
