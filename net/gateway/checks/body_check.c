/* Holding a body until a check has read enough of it. In the gateway; distrusts the client. */
#include "net/gateway/checks/body_check.h"

#include "net/gateway/checks/git.h"
#include "net/gateway/checks/graphql.h"
#include "net/gateway/checks/gunzip.h"

/* The first that applies to a request decides. */
static const struct body_check *const checks[] = {
	&push_check,
	&lfs_check,
	&graphql_check,
	NULL,
};

static size_t held_in_all;

const struct body_check *body_check_find(const struct request_context *context,
                                         const struct http_head *head)
{
	for (const struct body_check *const *check = checks; *check; check++)
		if ((*check)->applies(context, head))
			return *check;
	return NULL;
}

static bool decide(struct held_body *held, struct net_decision decision)
{
	held->verdict.decision = decision;
	return true;
}

/* False if the content has a coding in which the server could read other bytes than the check. */
static bool start(const struct body_check *check, struct held_body *held,
                  const struct http_head *head, struct stream *client)
{
	static const char go_on[] = "HTTP/1.1 100 Continue\r\n\r\n";

	held->seen = head->size;
	held->http = http_body_start(head);
	vec_each(field, &head->fields) {
		if (!field->name || strcasecmp(field->name, "Content-Encoding") != 0 ||
		    strcasecmp(field->value, "identity") == 0)
			continue;
		if (!check->gzip || held->gunzip || !streq(field->value, "gzip"))
			return false;
		held->gunzip = gunzip_start();
		if (!held->gunzip)
			return false;
	}
	/* The server has heard nothing yet, so it cannot be the one to ask for the body. */
	if (head->minor && http_get(head, "Expect") && !held->http.done)
		stream_send(client, go_on, strlen(go_on));
	return true;
}

/* Add what has come to the content, until that is longer than `max`. False if it is malformed. */
static bool gather(struct held_body *held, const struct queue *in, size_t max)
{
	while (!held->http.done && held->seen < queue_len(in) && held->content.len <= max) {
		const char *next = queue_front(in) + held->seen;
		size_t len = queue_len(in) - held->seen, used;

		if (held->http.left) {
			used = len < held->http.left ? len : held->http.left;
			if (!held->gunzip)
				buf_add(&held->content, next, used);
			else if (!gunzip_feed(held->gunzip, next, used, &held->content, max))
				return false;
			http_body_advance(&held->http, used);
		} else {
			enum parse result = http_body_line(&held->http, next, len, &used);

			if (result != PARSE_DONE)
				return result == PARSE_MORE;
		}
		held->seen += used;
	}
	return true;
}

static bool advance(const struct body_check *check, struct held_body *held,
                    const struct request_context *context, const struct http_head *head,
                    struct stream *client)
{
	if (!held->seen && !start(check, held, head, client))
		return decide(held,
		              refusal("%s cannot be read in that Content-Encoding", check->what));

	size_t before = held->content.len;
	if (!gather(held, &client->in, check->max))
		return decide(held, refusal("its %s body is malformed",
		                            held->gunzip ? "gzip" : "chunked"));
	held_in_all += held->seen + held->content.len - held->counted;
	held->counted = held->seen + held->content.len;

	/* A check never sees more than its limit, however the bytes happen to arrive. */
	bool over = held->content.len > check->max, whole = held->http.done && !over;
	if (over)
		held->content.data[held->content.len = check->max] = '\0';
	if ((whole || held->content.len > before) &&
	    check->judge(context, head, &held->content, whole, &held->verdict))
		return true;
	/* Chunks of one byte, with extensions, could fill the queue and add little content. */
	if (over || held->seen - head->size > 2 * check->max + HTTP_HEAD_MAX)
		return decide(held, refusal("%s may take at most %zu KiB", check->what,
		                            check->max >> 10));
	if (whole)
		return decide(held, refusal("it ends within %s", check->what));
	return held_in_all > CHECKED_BODIES_MAX &&
	       decide(held, failure("%zu MiB of requests are waiting to be checked already",
	                            CHECKED_BODIES_MAX >> 20));
}

bool body_check_step(const struct body_check *check, struct held_body *held,
                     const struct request_context *context, const struct http_head *head,
                     struct stream *client)
{
	if (!held->judged)
		held->judged = advance(check, held, context, head, client);
	return held->judged;
}

void held_body_reset(struct held_body *held)
{
	held_in_all -= held->counted;
	gunzip_free(held->gunzip);
	buf_free(&held->content);
	buf_free(&held->verdict.answer);
	*held = (struct held_body){ 0 };
}
