/* Checks that read a request's body, or its start, before it is admitted and gets any secret. */
#pragma once

#include "net/event.h"
#include "net/gateway/stream.h"
#include "net/wire/request_check.h"

/* The most that the bodies of all requests together may hold in memory. */
#define CHECKED_BODIES_MAX ((size_t)128 << 20)

struct body_verdict {
	struct net_decision decision;
	/*
	 * A refusal is answered with 403 and its reason. If `answer_type` is set, the rest of the
	 * body is dropped instead, and the client gets `answer` with status 200.
	 */
	const char *answer_type;
	struct buf answer;
	bool reported;                 /* the check has sent the events for such an answer */
	char operation[OPERATION_MAX]; /* for the request's event */
};

struct body_check {
	bool (*applies)(const struct request_context *context, const struct http_head *head);
	/*
	 * Called whenever more has come, with all of the content so far, decoded. Returns false to
	 * wait for more, which it may not do if the body is `whole`.
	 */
	bool (*judge)(const struct request_context *context, const struct http_head *head,
	              const struct buf *content, bool whole, struct body_verdict *verdict);
	size_t max;       /* of the content that it may wait for */
	const char *what; /* it reads, for messages */
	bool gzip;        /* it takes that coding; any other is refused */
};

/* All zero before each request. */
struct held_body {
	size_t seen; /* bytes at the front of the queue, with the head */
	struct http_body http;
	struct gunzip *gunzip;
	struct buf content;
	size_t counted; /* towards CHECKED_BODIES_MAX */
	bool judged;
	struct body_verdict verdict;
};

/* The check that this request must pass, or NULL. */
const struct body_check *body_check_find(const struct request_context *context,
                                         const struct http_head *head);
/*
 * Show the check what has come of the body that follows `head` in the client's queue, and leave it
 * there. True once there is a verdict; until then, call again when the stream has been filled.
 */
bool body_check_step(const struct body_check *check, struct held_body *held,
                     const struct request_context *context, const struct http_head *head,
                     struct stream *client);
void held_body_reset(struct held_body *held);
