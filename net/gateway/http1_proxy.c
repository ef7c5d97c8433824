/*
 * Requests and responses on one connection. The next request is not read until the last response
 * has ended, so the gateway always knows where each begins. In the gateway; distrusts both sides.
 */
#include "net/gateway/http1_proxy.h"

#include "base/escape.h"
#include "net/gateway/body_hash.h"
#include "net/gateway/check_sni.h"
#include "net/gateway/checks/body_check.h"
#include "net/gateway/events.h"
#include "net/gateway/http1_body.h"
#include "net/gateway/logins.h"
#include "net/gateway/main.h"
#include "net/gateway/secrets.h"
#include "net/gateway/tls.h"
#include "net/gateway/token_relay.h"
#include "net/wire/sigv4.h"

struct exchange {
	enum {
		IDLE,
		AWAITING, /* the head of the response */
		RESPONDING,
		UPGRADED
	} stage;
	bool heard, begun; /* a request has arrived; one has been passed on */
	bool blind;        /* the server's HTTP is too odd to follow, and need not be followed */
	bool answering;    /* step_answer() has the connection to itself */
	bool to_head, may_upgrade, with_login;
	uint32_t swapped; /* a bit for each secret that the request used */
	struct body_hash hash;
	struct held_body held;
	struct body request, response;
	struct scrubber secrets, nothing;
	struct net_event event;
	struct token_relay *relay; /* once set, it has the connection to itself */
};

static void describe(struct net_event *event, const struct http_head *head)
{
	if (!head->method)
		return;

	const char *path = request_path(head);
	snprintf(event->method, sizeof(event->method), "%s", head->method);
	snprintf(event->path, sizeof(event->path), "%.*s", (int)strcspn(path, "?;#"), path);
}

static void report_request(struct conn *conn)
{
	struct exchange *exchange = conn->exchange;

	exchange->event.sent = exchange->request.size;
	exchange->event.received = exchange->response.size;
	if (exchange->stage != IDLE && (conn->inspect || exchange->event.verdict != NET_ALLOWED))
		report(&exchange->event);
	exchange->stage = IDLE;
}

void exchange_end(struct conn *conn)
{
	if (!conn->exchange)
		return;
	report_request(conn);
	if (conn->exchange->relay)
		token_relay_leave(conn->exchange->relay);
	if (conn->inner.tls && (conn->exchange->heard || conn->inner.eof))
		handshake_note_trust(&conn->to, conn->exchange->heard);
	body_hash_reset(&conn->exchange->hash);
	held_body_reset(&conn->exchange->held);
	scrub_free(&conn->exchange->secrets);
	scrub_free(&conn->exchange->nothing);
	gateway_loop_free(conn->exchange);
	conn->exchange = NULL;
}

bool exchange_has_begun(const struct conn *conn)
{
	return conn->exchange && conn->exchange->begun;
}

bool exchange_will_explain(const struct conn *conn)
{
	return conn->exchange && (conn->exchange->relay || conn->exchange->answering ||
	                          (conn->outer.tls && !tls_ready(conn->outer.tls)));
}

/* Answer in the server's place and close. `head` is NULL if the request is under way already. */
static bool turn_down(struct conn *conn, const struct http_head *head, unsigned status,
                      struct net_decision decision)
{
	struct exchange *exchange = conn->exchange;
	struct net_event event = event_new(NET_REQUEST, &conn->to, &decision);
	auto_free char *flag = decision.fix_key ? fix_flag(decision.fix_key, decision.fix) : NULL;
	auto_free char *line =
		xasprintf("sbx: %s: %s%s%s", decision.failed ? "failed" : "refused", decision.why,
	                  flag ? "; allow it with " : "", flag ? flag : "");
	auto_buf struct buf text = { 0 };
	auto_buf struct buf response = { 0 };

	if (head) {
		describe(&event, head);
	} else {
		memcpy(event.method, exchange->event.method, sizeof(event.method));
		memcpy(event.path, exchange->event.path, sizeof(event.path));
	}
	event.status = status;
	report(&event);
	escape_text(&text, line, strlen(line));
	if (flag && streq(decision.fix_key, "allow"))
		buf_puts(&text, "\nsbx: from inside, 'sbx ask RULE' asks the user for that rule");
	buf_printf(&response,
	           "HTTP/1.1 %u %s\r\nContent-Type: text/plain; charset=utf-8\r\n"
	           "Content-Length: %zu\r\nConnection: close\r\n\r\n",
	           status,
	           status == 400   ? "Bad Request"
	           : status == 403 ? "Forbidden"
	                           : "Bad Gateway",
	           text.len + 1);
	if (!streq(event.method, "HEAD"))
		buf_printf(&response, "%s\n", text.data);

	bool may_answer = exchange->stage <= AWAITING && !exchange->blind;
	if (may_answer)
		stream_send(&conn->inner, response.data, response.len);
	exchange->stage = IDLE;
	return conn_wind_down(conn, &conn->inner, may_answer);
}

static void address_to_proxy(struct conn *conn, struct http_head *head)
{
	char *authorization = upstream_authorization(gateway_upstream(&conn->to));
	const char *path = request_path(head);

	head->target =
		http_keep(head, xasprintf("http://%s%s", endpoint_text(&conn->to, HTTP_PORT).text,
	                                  streq(path, "*") ? "" : path));
	http_drop(head, "Proxy-Authorization");
	if (!authorization)
		return;
	http_set(head, "Proxy-Authorization", http_keep(head, authorization));
	/* A proxy's error page may quote the request, and with Max-Forwards it echoes it. */
	http_drop(head, "Max-Forwards");
	scrub_add(&conn->exchange->secrets, authorization + strlen("Basic "));
}

static bool send_request(struct conn *conn, struct http_head *head,
                         const struct net_decision *decision, uint32_t stand_ins)
{
	struct exchange *exchange = conn->exchange;
	const struct body_verdict *verdict = &exchange->held.verdict;
	auto_buf struct buf text = { 0 };

	conn->rule = decision->rule;
	/* A GraphQL request is on record with the rule for its first field. */
	exchange->event = event_new(NET_REQUEST, &conn->to,
	                            *verdict->operation ? &verdict->decision : decision);
	memcpy(exchange->event.operation, verdict->operation, OPERATION_MAX);
	describe(&exchange->event, head);
	gateway_secrets_apply(stand_ins, &conn->to, head, &exchange->secrets);
	gateway_secrets_sign(stand_ins, head, exchange->hash.digest.hex);
	body_hash_reset(&exchange->hash);
	held_body_reset(&exchange->held);
	if (conn->no_tunnel)
		address_to_proxy(conn, head);
	http_write(head, &text);
	stream_send(&conn->outer, text.data + conn->passed, text.len - conn->passed);
	queue_take(&conn->inner.in, head->size);
	conn->passed = 0;

	exchange->stage = AWAITING;
	exchange->begun = true;
	exchange->to_head = streq(head->method, "HEAD");
	exchange->may_upgrade = http_get(head, "Upgrade");
	exchange->swapped = stand_ins;
	exchange->request =
		(struct body){ http_body_start(head), conn->inspect ? &exchange->nothing : NULL };
	exchange->response = (struct body){ 0 };
	return true;
}

static bool step_relay(struct conn *conn)
{
	return token_relay_step(conn->exchange->relay);
}

static bool relay_token_request(struct conn *conn, const struct http_head *head,
                                const struct host_rule *rule)
{
	conn->exchange->relay = token_relay_start(conn, head, rule);
	conn->exchange->begun = true;
	queue_take(&conn->inner.in, head->size);
	conn->phase = step_relay;
	return true;
}

static bool await_client(struct conn *conn)
{
	return conn->inner.eof ? conn_wind_down(conn, &conn->inner, false)
	                       : stream_fill(&conn->inner);
}

/* Drop the rest of a refused body, and then answer: a client may not listen until it has sent all.
 */
static bool step_answer(struct conn *conn)
{
	struct held_body *held = &conn->exchange->held;
	const struct body_verdict *verdict = &held->verdict;
	struct queue *in = &conn->inner.in;
	auto_buf struct buf response = { 0 };

	while (!held->http.done) {
		size_t used = queue_len(in) < held->http.left ? queue_len(in) : held->http.left;
		enum parse result = used ? PARSE_DONE : PARSE_MORE;

		if (held->http.left)
			http_body_advance(&held->http, used);
		else
			result = http_body_line(&held->http, queue_front(in), queue_len(in), &used);
		if (result != PARSE_DONE)
			return result == PARSE_MORE ? await_client(conn) : conn_abort(conn);
		queue_take(in, used);
	}
	buf_printf(&response,
	           "HTTP/1.1 200 OK\r\nContent-Type: %s\r\nContent-Length: %zu\r\n"
	           "Connection: close\r\n\r\n",
	           verdict->answer_type, verdict->answer.len);
	buf_add(&response, buf_str(&verdict->answer), verdict->answer.len);
	stream_send(&conn->inner, response.data, response.len);
	return conn_wind_down(conn, &conn->inner, true);
}

static bool refuse_body(struct conn *conn, const struct http_head *head)
{
	const struct held_body *held = &conn->exchange->held;
	const struct net_decision *decision = &held->verdict.decision;

	if (!held->verdict.answer_type)
		return turn_down(conn, head, decision->failed ? 502 : 403, *decision);

	struct net_event event = event_new(NET_REQUEST, &conn->to, decision);
	describe(&event, head);
	memcpy(event.operation, held->verdict.operation, OPERATION_MAX);
	if (!held->verdict.reported)
		report(&event);
	queue_take(&conn->inner.in, held->seen);
	conn->exchange->answering = true;
	conn->phase = step_answer;
	return true;
}

/* A signature covers the body and is sent before it. Until HASH_DONE, the request must wait. */
static bool await_body(struct conn *conn, const struct http_head *head, enum body_hash_state state)
{
	switch (state) {
	case HASH_MALFORMED:
		return turn_down(conn, head, 400, refusal("its chunked body is malformed"));
	case HASH_TOO_LARGE:
		return turn_down(conn, head, 403,
		                 refusal("a body of more than %zu MiB is signed only if the client "
		                         "gives its hash in X-Amz-Content-Sha256",
		                         HASHED_BODY_MAX >> 20));
	case HASH_NO_ROOM:
		return turn_down(conn, head, 502,
		                 failure("%zu MiB of requests are waiting to be signed already",
		                         HASHED_BODIES_MAX >> 20));
	default:
		return await_client(conn);
	}
}

static bool admit_request(struct conn *conn, struct http_head *head)
{
	const struct stream *outer = &conn->outer;
	struct request_context context = { gateway.net, conn_grants(conn), &conn->to,
		                           conn->inner.tls ? SCHEME_HTTPS : SCHEME_HTTP };
	struct login_headers of_logins = { 0 };
	uint32_t stand_ins;
	const char *lost;

	gateway_logins_take(&context, head, &of_logins);

	struct net_decision decision = request_check(&context, head, &stand_ins);
	if (!decision.allowed)
		return turn_down(conn, head, 403, decision);
	if (outer->tls && !tls_ready(outer->tls)) {
		const char *problem = tls_problem(outer->tls);

		return outer->eof &&
		       turn_down(conn, head, 502,
		                 failure("%s",
		                         problem ? problem
		                                 : "the server hung up during the TLS handshake"));
	}

	const struct body_check *check = body_check_find(&context, head);
	if (check) {
		if (!body_check_step(check, &conn->exchange->held, &context, head, &conn->inner))
			return await_client(conn);
		if (!conn->exchange->held.verdict.decision.allowed)
			return refuse_body(conn, head);
		http_drop(head, "Expect");
	}
	if (gateway_secrets_will_sign(stand_ins) && !sigv4_declared_hash(head)) {
		enum body_hash_state state =
			body_hash_step(&conn->exchange->hash, head, &conn->inner);

		if (state != HASH_DONE)
			return await_body(conn, head, state);
		http_drop(head, "Expect");
	}
	if (token_relay_wanted(&context, head))
		return relay_token_request(conn, head, decision.rule);

	struct net_decision login =
		gateway_logins_apply(&context, head, &of_logins, &conn->exchange->secrets);
	if (!login.allowed)
		return turn_down(conn, head, login.failed ? 502 : 403, login);
	conn->exchange->with_login = of_logins.any;
	switch (gateway_secrets_check(stand_ins, &lost)) {
	case KEYS_READY:
		return send_request(conn, head, &decision, stand_ins);
	case KEYS_LOST:
		return turn_down(conn, head, 502,
		                 failure("the source of [secret %s] gave no new value", lost));
	default:
		return false;
	}
}

static bool read_request(struct conn *conn)
{
	struct stream *inner = &conn->inner;
	auto_head struct http_head head = { 0 };

	/* Old clients put an empty line after a body. */
	if (!conn->passed && queue_len(&inner->in) >= 2 &&
	    !memcmp(queue_front(&inner->in), "\r\n", 2)) {
		queue_take(&inner->in, 2);
		return true;
	}

	enum parse result =
		http_parse_request(queue_front(&inner->in), queue_len(&inner->in), &head);
	conn->exchange->heard |= queue_len(&inner->in) > 0;
	conn_await_head(conn, result == PARSE_MORE && (queue_len(&inner->in) ||
	                                               (inner->tls && !tls_ready(inner->tls))));
	if (result == PARSE_BAD)
		return turn_down(conn, &head, 400, refusal("%s", head.problem));
	if (result == PARSE_DONE)
		return admit_request(conn, &head);
	if (!inner->eof)
		return stream_fill(inner);
	return conn->exchange->blind && !queue_len(&inner->in) ? stream_finish(&conn->outer)
	                                                       : conn_wind_down(conn, inner, true);
}

static bool step_up(struct conn *conn)
{
	struct exchange *exchange = conn->exchange;
	struct stream *inner = &conn->inner;

	if (exchange->stage == UPGRADED)
		return stream_relay(inner, &conn->outer);
	if (exchange->stage == IDLE)
		return (stream_idle(&conn->outer) || !exchange->begun) && read_request(conn);
	if (!exchange->request.http.done) {
		bool progress = body_pass(&exchange->request, inner, &conn->outer);

		if (exchange->request.bad && inner->eof)
			return conn_wind_down(conn, &conn->outer, false);
		if (exchange->request.bad)
			return turn_down(conn, NULL, 400, refusal("its chunked body is malformed"));
		return progress;
	}
	if (inner->broken)
		return conn_wind_down(conn, &conn->outer, false);
	/* Reading on shows when the client has gone. */
	if (queue_len(&inner->in) < HTTP_HEAD_MAX && stream_fill(inner))
		return true;
	return stream_exhausted(inner) && !inner->reset && stream_finish(&conn->outer);
}

static bool is_encoded(const struct http_head *head)
{
	vec_each(field, &head->fields)
		if (field->name && strcasecmp(field->name, "Content-Encoding") == 0 &&
		    strcasecmp(field->value, "identity") != 0)
			return true;
	return false;
}

static bool send_response(struct conn *conn, struct http_head *head)
{
	struct exchange *exchange = conn->exchange;
	struct scrubber *scrubber = exchange->secrets.needles.len ? &exchange->secrets : NULL;
	auto_buf struct buf text = { 0 };

	gateway_secrets_note_response(exchange->swapped, head);
	if (head->status == 101 && !exchange->may_upgrade)
		return turn_down(conn, NULL, 502, failure("the server switched protocols unasked"));
	if (head->status == 407 && conn->no_tunnel)
		return turn_down(conn, NULL, 502,
		                 failure("the upstream proxy answered 407; check the user "
		                         "and password in %s",
		                         gateway_upstream(&conn->to)->source));
	if ((exchange->swapped || exchange->with_login) && head->framing != BODY_NONE &&
	    is_encoded(head))
		return turn_down(conn, NULL, 502,
		                 failure("the server compressed its response unasked, so "
		                         "the secret cannot be scrubbed from it"));
	/*
	 * A cookie is a credential too: the client could not send it back, nor should it have it.
	 */
	if (conn->inspect &&
	    (exchange->secrets.needles.len || secrets_cover(&gateway.net->secrets, &conn->to)))
		http_drop(head, "Set-Cookie");
	http_write(head, &text);
	scrub_text(&exchange->secrets, text.data, text.len);
	stream_send(&conn->inner, text.data, text.len);
	queue_take(&conn->outer.in, head->size);

	exchange->event.status = head->status;
	exchange->response = (struct body){ http_body_start(head), scrubber };
	if (head->status == 101)
		exchange->stage = UPGRADED;
	if (head->status >= 200)
		exchange->stage = RESPONDING;
	if (exchange->stage == RESPONDING)
		body_pass(&exchange->response, &conn->outer, &conn->inner);
	return true;
}

static bool read_response(struct conn *conn)
{
	struct exchange *exchange = conn->exchange;
	struct stream *outer = &conn->outer;
	auto_head struct http_head head = { 0 };
	enum parse result = http_parse_response(queue_front(&outer->in), queue_len(&outer->in),
	                                        exchange->to_head, &head);

	if (result == PARSE_DONE)
		return send_response(conn, &head);
	if (result == PARSE_MORE && !outer->eof)
		return stream_fill(outer);
	if (!conn->inspect && !exchange->secrets.needles.len)
		return exchange->blind = true;
	/* Clients know to try again when a server closes a connection that was idle. */
	if (result == PARSE_MORE)
		return conn_wind_down(conn, &conn->inner, !outer->reset);
	return turn_down(conn, NULL, 502, failure("the response is malformed: %s", head.problem));
}

/* Between responses a server has nothing to say but goodbye. */
static bool watch_server(struct conn *conn)
{
	struct stream *outer = &conn->outer;

	if (!outer->eof && !queue_len(&outer->in))
		return stream_fill(outer);
	return !exchange_will_explain(conn) && conn_wind_down(conn, &conn->inner, true);
}

static bool step_down(struct conn *conn)
{
	struct exchange *exchange = conn->exchange;
	struct body *response = &exchange->response;

	if (response->bad)
		return conn_wind_down(conn, &conn->inner, conn->outer.eof && !conn->outer.reset);
	if (exchange->blind || (exchange->stage == UPGRADED && !response->scrubber))
		return stream_relay(&conn->outer, &conn->inner);
	if (exchange->stage == UPGRADED)
		return body_pass_frames(response, &conn->outer, &conn->inner);
	if (exchange->stage == AWAITING)
		return stream_idle(&conn->inner) && read_response(conn);
	if (exchange->stage == RESPONDING && !response->http.done)
		return body_pass(response, &conn->outer, &conn->inner);
	return watch_server(conn);
}

static bool step(struct conn *conn)
{
	struct exchange *exchange = conn->exchange;
	bool progress = step_up(conn);

	if (conn->exchange && !exchange->relay && !exchange->answering)
		progress |= step_down(conn);
	if (conn->exchange && exchange->stage != IDLE && exchange->request.http.done &&
	    (exchange->blind || (exchange->stage == RESPONDING && exchange->response.http.done &&
	                         !exchange->response.bad))) {
		report_request(conn);
		return true;
	}
	return progress;
}

bool exchange_start(struct conn *conn)
{
	conn->exchange = xcalloc(1, sizeof(*conn->exchange));
	conn->phase = step;
	return true;
}
