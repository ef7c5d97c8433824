/*
 * A client's first bytes. Meanwhile the server's pass freely, and so does an unfinished first line,
 * so that no protocol stalls. Runs in the gateway; distrusts the client.
 */
#include "net/opening.h"

#include "net/exchange.h"
#include "net/gateway.h"
#include "net/hello.h"
#include "net/report.h"
#include "net/tls.h"

struct reception {
	struct endpoint to;
	bool trusted;
};

static struct strmap receptions;

void opening_note_trust(const struct endpoint *to, bool trusted)
{
	struct reception *reception = strmap_get(&receptions, to->host);

	if (!reception) {
		reception = *strmap_put(&receptions, to->host) = xcalloc(1, sizeof(*reception));
		reception->to = *to;
	}
	reception->trusted |= trusted;
}

/* Told only at the end, since clients also open connections in advance and never use them. */
void opening_report_distrust(void)
{
	struct ruling ruling = failure(
		"the client left without a request; sbx inspects this host for its URL rules or "
		"secret, "
		"so a client that pins certificates, or ignores SSL_CERT_FILE, cannot use it");

	for (size_t i = 0; i < receptions.cap; i++) {
		const struct reception *reception = receptions.slots[i].value;

		if (reception && !reception->trusted)
			report_ruling(&reception->to, &ruling);
	}
}

static bool refuse(struct conn *conn, struct ruling ruling)
{
	return conn_refuse(conn, &ruling);
}

static bool relay(struct conn *conn)
{
	queue_take(&conn->inner.in, conn->passed);
	conn_await_head(conn, false);
	conn->phase = conn_relay;
	return true;
}

static bool inspect(struct conn *conn, const struct hello *hello)
{
	if (hello->lacks_http1)
		return refuse(
			conn,
			failure("the client needs HTTP/2 or another protocol; sbx inspects this "
		                "host for its URL rules or secret, and speaks only HTTP/1.1"));
	if (!gateway.setup.trust)
		return refuse(
			conn,
			refusal("its URL rules are for plain HTTP, and the client spoke TLS"));

	struct tls *client = tls_accept(conn->to.host), *server = tls_connect(conn->to.host);
	if (!client || !server) {
		tls_free(client);
		tls_free(server);
		return refuse(conn, failure("OpenSSL could not set up the connection"));
	}
	end_start_tls(&conn->inner, client);
	end_start_tls(&conn->outer, server);
	return exchange_start(conn);
}

static bool check_hello(struct conn *conn)
{
	struct hello hello;
	enum parse result =
		hello_parse(queue_front(&conn->inner.in), queue_len(&conn->inner.in), &hello);

	conn_await_head(conn, result == PARSE_MORE);
	if (result == PARSE_MORE)
		return conn->inner.eof ? conn_abort(conn) : end_fill(&conn->inner);
	if (result == PARSE_BAD)
		return refuse(conn, refusal("its TLS hello is malformed or larger than 64 KiB"));
	if (conn->no_tunnel)
		return refuse(conn, failure("%s", conn->no_tunnel));
	if (conn->named && hello.name[0] && !streq(hello.name, conn->to.host))
		return refuse(conn, refusal("its TLS hello asks for another name, %s", hello.name));
	/* Without a name a shared server would go by the Host inside. Java sends none without a
	 * dot. */
	if (conn->named && !conn->inspect && !hello.name[0] && strchr(conn->to.host, '.'))
		return refuse(conn,
		              refusal("its TLS hello names no server; have the client send the "
		                      "name (SNI), or allow and dial the address"));
	return conn->inspect ? inspect(conn, &hello) : relay(conn);
}

/* No web server speaks first, or takes these for the start of a request. */
static bool is_clearly_other(const struct conn *conn)
{
	const struct queue *in = &conn->inner.in;

	return conn->outer.read || !queue_len(in) || *queue_front(in) == '\0' ||
	       (queue_len(in) >= 4 && memcmp(queue_front(in), "SSH-", 4) == 0);
}

static bool may_be_other(const struct conn *conn)
{
	return !conn->no_tunnel && !conn->http_only && (!conn->by_url || is_clearly_other(conn));
}

static bool other_protocol(struct conn *conn)
{
	if (may_be_other(conn))
		return relay(conn);
	if (conn->no_tunnel)
		return refuse(conn, failure("%s", conn->no_tunnel));
	return refuse(conn,
	              refusal("it has URL rules or a secret, and the client did not speak HTTP%s",
	                      conn->http_only
	                              ? ""
	                              : "; give the URL deny a port, to leave this one out"));
}

static void pass_early(struct conn *conn)
{
	const struct queue *in = &conn->inner.in;

	if (queue_len(in) > conn->passed)
		end_send(&conn->outer, queue_front(in) + conn->passed,
		         queue_len(in) - conn->passed);
	conn->passed = queue_len(in);
}

static bool await_more(struct conn *conn)
{
	struct end *inner = &conn->inner;
	size_t len = queue_len(&inner->in);
	bool strict = conn->http_only || conn->no_tunnel;

	if (inner->eof)
		return strict && !len ? conn_abort(conn) : other_protocol(conn);
	/* On a port of its own, another protocol may pause in mid-line for as long as it likes. */
	conn_await_head(
		conn, len && (strict || conn->to.port == HTTP_PORT || conn->to.port == HTTPS_PORT));
	if (!strict && !conn->inspect)
		pass_early(conn);
	return end_fill(inner);
}

/*
 * A lax server takes any bytes for a method, so the line is watched as it passes. A server that
 * speaks before the line has ended is not waiting for a request.
 */
static bool watch_line(struct conn *conn)
{
	if (!may_be_other(conn) || conn->outer.read || conn->inner.eof)
		return other_protocol(conn);
	conn_await_head(conn, false);
	pass_early(conn);
	return end_fill(&conn->inner);
}

bool opening_step(struct conn *conn)
{
	struct end *outer = &conn->outer;
	const struct queue *in = &conn->inner.in;

	if (!conn->http_only && !conn->no_tunnel) {
		if (end_relay(outer, &conn->inner))
			return true;
	} else if (!queue_len(in) && (end_fill(outer) || outer->eof) && end_exhausted(outer)) {
		return conn_wind_down(conn, &conn->inner, true);
	} else if (queue_len(&outer->in)) {
		return other_protocol(conn);
	}
	switch (protocol_guess(queue_front(in), queue_len(in))) {
	case PROTOCOL_TLS:
		return check_hello(conn);
	case PROTOCOL_HTTP:
		return exchange_start(conn);
	case PROTOCOL_OTHER:
		return other_protocol(conn);
	case PROTOCOL_UNLIKELY:
		return watch_line(conn);
	default:
		return await_more(conn);
	}
}
