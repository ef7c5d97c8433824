/*
 * The life of a connection: admitted, dialled, driven through its phases, closed. In the gateway.
 */
#include "net/gateway/conn.h"

#include <sys/socket.h>

#include "base/clock.h"
#include "base/fd.h"
#include "net/gateway/check_sni.h"
#include "net/gateway/detect_protocol.h"
#include "net/gateway/dial.h"
#include "net/gateway/dns_server.h"
#include "net/gateway/events.h"
#include "net/gateway/grants.h"
#include "net/gateway/http1_proxy.h"
#include "net/gateway/main.h"
#include "net/wire/dns.h"

#define CONNS_MAX 16384
#define STEPS_A_TURN 32
#define CLOSING_MS 60000

struct conns conns;

static size_t count, limit;
static bool finishing;

void conn_set_limit(uint64_t descriptors)
{
	/* Two each, and an eighth kept for look-ups, pipes and second attempts. */
	uint64_t fitting = (descriptors - descriptors / 8) / 2;

	limit = fitting < CONNS_MAX ? fitting : CONNS_MAX;
}

static bool destroy(struct conn *conn, bool abort)
{
	if (conn->gone)
		return true;
	conn->gone = true;
	exchange_end(conn);
	if (conn->opened) {
		struct net_event event = event_new(NET_CLOSED, &conn->to, NULL);

		event.sent = conn->outer.written;
		event.received = conn->outer.read;
		report(&event);
	}
	if (conn->dial)
		dial_cancel(conn->dial);
	stream_close(&conn->inner, abort);
	stream_close(&conn->outer, abort);
	timer_clear(&conn->timeout);
	timer_clear(&conn->resume);
	free(conn->no_tunnel);
	free(conn->passage.at);
	LIST_REMOVE(conn, link);
	count--;
	gateway_loop_free(conn);
	return true;
}

bool conn_abort(struct conn *conn)
{
	return destroy(conn, true);
}

bool conn_refuse(struct conn *conn, struct net_decision decision)
{
	report_decision(&conn->to, &decision);
	return conn_abort(conn);
}

static bool discard(struct stream *end)
{
	bool progress = stream_fill(end);

	queue_take(&end->in, queue_len(&end->in));
	return progress;
}

/* A reset overtakes bytes that are still queued, and closing on unread bytes sends one. */
static bool wind_down(struct conn *conn)
{
	struct stream *last = conn->closing;
	bool progress = discard(last);
	int64_t waited = now_ms() - conn->closing_since;

	if (last->broken || (last->finished && last->eof))
		return destroy(conn, false);
	if (waited > CLOSING_MS || (!last->finishing && stream_delivered(last)))
		return destroy(conn, true);
	/* No event tells when the peer has acknowledged everything. */
	timer_set(&conn->resume, last->finishing ? CLOSING_MS + 1 - waited : 1 + waited / 2);
	return progress;
}

bool conn_wind_down(struct conn *conn, struct stream *last, bool orderly)
{
	exchange_end(conn);
	stream_close(last == &conn->inner ? &conn->outer : &conn->inner, false);
	if (orderly)
		stream_finish(last);
	timer_clear(&conn->timeout);
	conn->closing = last;
	conn->closing_since = now_ms();
	conn->phase = wind_down;
	return true;
}

static bool relay(struct conn *conn)
{
	bool progress = stream_relay(&conn->inner, &conn->outer);

	return stream_relay(&conn->outer, &conn->inner) || progress;
}

void conn_pass(struct conn *conn, size_t len)
{
	stream_send(&conn->outer, queue_front(&conn->inner.in) + conn->passed, len - conn->passed);
	queue_take(&conn->inner.in, len);
	conn->passed = 0;
}

bool conn_start_relay(struct conn *conn)
{
	conn_pass(conn, conn->passed);
	conn_await_head(conn, false);
	conn->phase = relay;
	return true;
}

static bool hit_cap(struct conn *conn)
{
	static bool told;
	struct net_event event = event_new(NET_UPLOAD_CAPPED, &conn->to, NULL);

	if (!told)
		report(&event);
	told = true;
	return conn_abort(conn);
}

/* One peer has gone, and the other may not read its last bytes until it has been heard out. */
static bool drain_surviving_peer(struct conn *conn, struct stream *survivor)
{
	if (!conn->closing_since)
		conn->closing_since = now_ms();

	int64_t left = conn->closing_since + CLOSING_MS - now_ms();
	timer_set(&conn->resume, left);
	return left > 0 ? discard(survivor) : conn_abort(conn);
}

/* When the phase can do no more: is the connection over? */
static bool settle(struct conn *conn)
{
	struct stream *inner = &conn->inner, *outer = &conn->outer;

	if (outer->capped)
		return hit_cap(conn);
	if (finishing && conn->closing == inner)
		return destroy(conn, false);
	if (conn->closing)
		return false;
	if ((inner->finished && outer->finished) || (inner->broken && outer->broken))
		return destroy(conn, false);
	if (finishing && (outer->broken || (stream_exhausted(inner) && stream_idle(outer))))
		return destroy(conn, false);
	if ((inner->broken || inner->reset) && stream_exhausted(inner))
		return conn_wind_down(conn, outer, false);
	if (exchange_will_explain(conn))
		return false;
	if ((outer->broken || outer->reset) && stream_exhausted(outer))
		return conn_wind_down(conn, inner, false);
	return (inner->broken || outer->broken) &&
	       drain_surviving_peer(conn, inner->broken ? outer : inner);
}

static void step(void *data)
{
	struct conn *conn = data;

	if (!conn->phase) {
		if ((conn->inner.reset || conn->outer.reset) && !finishing)
			conn_abort(conn);
		return;
	}
	for (int turn = 0; turn < STEPS_A_TURN && !conn->gone; turn++) {
		bool progress = conn->phase(conn);

		if (conn->gone)
			return;
		progress |= stream_flush(&conn->inner);
		progress |= stream_flush(&conn->outer);
		if (progress || settle(conn))
			continue;
		stream_rest(&conn->inner);
		stream_rest(&conn->outer);
		return;
	}
	if (!conn->gone)
		timer_set(&conn->resume, 0);
}

static void on_inner(void *data, uint32_t events)
{
	stream_note_events(&((struct conn *)data)->inner, events);
	step(data);
}

static void on_outer(void *data, uint32_t events)
{
	stream_note_events(&((struct conn *)data)->outer, events);
	step(data);
}

static void on_timeout(void *data)
{
	struct net_decision decision =
		refusal("a TLS hello or request head took more than %d seconds", HEAD_MS / 1000);

	conn_refuse(data, decision);
}

void conn_await_head(struct conn *conn, bool waiting)
{
	if (!waiting)
		timer_clear(&conn->timeout);
	else if (!conn->timeout.due)
		timer_set(&conn->timeout, HEAD_MS);
}

static void on_dialled(void *data, const struct dialled *dialled)
{
	struct conn *conn = data;
	bool published = conn->inner.fd < 0;

	conn->dial = NULL;
	/* Polling a local port until its server is up is routine, and needs no report. */
	if (dialled->fd < 0 && conn->rule)
		report_decision(&conn->to, &dialled->decision);
	if (dialled->fd < 0 ||
	    !stream_attach(published ? &conn->inner : &conn->outer, dialled->fd)) {
		conn_abort(conn);
		return;
	}
	report_decision(&conn->to, &(struct net_decision){ .allowed = true, .rule = conn->rule });
	conn->opened = true;
	conn->no_tunnel = dialled->to_proxy ? xstrdup(dialled->decision.why) : NULL;
	conn->phase =
		conn->named || conn->inspect || conn->no_tunnel ? detect_protocol_step : relay;
	step(conn);
}

/* NULL, with the socket closed, if there is no room. */
static struct conn *create(int fd, bool from_inside, const char *host, uint16_t port)
{
	struct conn *conn = xcalloc(1, sizeof(*conn));

	stream_init(&conn->inner, false);
	stream_init(&conn->outer, true);
	conn->inner.watch = (struct watch){ on_inner, conn };
	conn->outer.watch = (struct watch){ on_outer, conn };
	conn->timeout = (struct timer){ on_timeout, conn };
	conn->resume = (struct timer){ step, conn };
	snprintf(conn->to.host, sizeof(conn->to.host), "%s", host);
	conn->to.port = port;
	LIST_INSERT_HEAD(&conns, conn, link);
	count++;
	if (stream_attach(from_inside ? &conn->inner : &conn->outer, fd) && count <= limit)
		return conn;

	struct net_decision full = failure("%zu connections are open already%s", limit,
	                                   limit < CONNS_MAX ? "; raise 'ulimit -Hn'" : "");
	conn_refuse(conn, full);
	return NULL;
}

const host_rules *conn_grants(const struct conn *conn)
{
	return conn->passage.len ? &conn->passage : &gateway.grants;
}

void conn_admit(struct conn *conn, bool may_hold)
{
	struct net_decision decision = judge_connection(gateway.net, conn_grants(conn), &conn->to);

	conn->question = decision.unlisted && may_hold ? gateway_grants_ask(&conn->to) : 0;
	if (conn->question)
		return;
	if (!decision.allowed) {
		conn_refuse(conn, decision);
		return;
	}
	conn->rule = decision.rule;
	conn->named = !host_is_address(conn->to.host);
	conn->inspect = decision.inspect;
	conn->by_url = decision.by_url;
	conn->http_only = decision.http_only;
	conn->dial = dial_start(&conn->to, conn->rule, on_dialled, conn);
}

static void accept_for(int fd, const struct address *address, uint16_t port)
{
	const char *name = dns_server_name_of(address), *class = address_class(address);
	bool nowhere = !name &&
	               (range_covers(&virtual_v4, address) || range_covers(&virtual_v6, address) ||
	                (class && streq(class, "loopback")));
	struct conn *conn = create(fd, true, name ? name : address_text(address).text, port);

	if (conn && nowhere)
		conn_abort(conn);
	else if (conn)
		conn_admit(conn, true);
}

/* The listener's own address says where the client meant to go. */
void conn_accept(int fd, UNUSED uint16_t unused)
{
	union socket_address local;
	socklen_t size = sizeof(local);
	struct address address;
	uint16_t port;

	if (getsockname(fd, &local.any, &size) == 0 &&
	    address_from_socket(&local.any, &address, &port))
		accept_for(fd, &address, port);
	else
		close(fd);
}

void conn_accept_dialled(int fd, const char *text, uint16_t port)
{
	struct address address;

	if (!address_parse(text, &address))
		close(fd);
	else if (port == DNS_PORT)
		dns_server_accept(fd, 0);
	else if (address_is_local(&address) && net_find_forward(gateway.net, port))
		conn_accept_forward(fd, port);
	else
		accept_for(fd, &address, port);
}

void conn_accept_forward(int fd, uint16_t inside_port)
{
	const struct port_pair *pair = net_find_forward(gateway.net, inside_port);

	conn_accept_forwarded(fd, pair->host, pair->judged);
}

void conn_accept_forwarded(int fd, uint16_t host_port, bool judged)
{
	struct conn *conn = create(fd, true, "localhost", host_port);
	struct net_decision decision = judge_forward(gateway.net, host_port);

	if (conn && !decision.allowed)
		conn_refuse(conn, decision);
	else if (conn && judged)
		conn_admit(conn, false);
	else if (conn)
		conn->dial = dial_start(&conn->to, NULL, on_dialled, conn);
}

void conn_accept_published(struct gateway_message *message)
{
	struct conn *conn =
		create(take_fd(&message->fds[0]), false, "sandbox", (uint16_t)message->id);

	if (conn)
		conn->dial = dial_inside(conn->to.port, take_fd(&message->fds[1]),
		                         take_fd(&message->fds[2]), on_dialled, conn);
	gateway_message_close(message);
}

void conns_wake(void)
{
	for (struct conn *conn = LIST_FIRST(&conns); conn; conn = LIST_NEXT(conn, link))
		timer_set(&conn->resume, 0);
}

/* A destroyed connection is freed only after the step, so its link can still be followed. */
void conns_finish(void)
{
	finishing = true;
	for (struct conn *conn = LIST_FIRST(&conns); conn; conn = LIST_NEXT(conn, link)) {
		if (conn->question)
			conn_admit(conn, false);
		else if (!conn->phase && conn->inner.fd < 0)
			conn_abort(conn);
	}
	conns_wake();
}

void conns_drop_undialled(void)
{
	struct net_decision decision = failure("there was no answer before the run ended");

	for (struct conn *conn = LIST_FIRST(&conns); conn; conn = LIST_NEXT(conn, link))
		if (!conn->phase || (conn->outer.tls && !exchange_has_begun(conn)))
			conn_refuse(conn, decision);
}

void conns_abort(void)
{
	struct net_decision decision =
		failure("the run ended before the server had read all that was sent");

	while (!LIST_EMPTY(&conns))
		conn_refuse(LIST_FIRST(&conns), decision);
	handshake_report_distrust();
}

bool conns_remain(void)
{
	return count;
}
