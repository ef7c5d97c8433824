/* Pushes, and two requests of Git LFS. In the gateway; distrusts the client. */
#include "net/gateway/checks/git.h"

#include <jansson.h>

#include "net/gateway/events.h"
#include "net/wire/git_http.h"
#include "net/wire/push.h"

#define LFS_REQUEST_MAX ((size_t)1 << 20)

/* What is to be judged in the request's body. */
static enum git_body body_of(const struct request_context *context, const struct http_head *head)
{
	const struct secret *secret;
	const struct git_endpoint *endpoint = git_http_find(context, head, &secret);

	/* Where pushes go, a batch may ask to upload as well. */
	if (!endpoint ||
	    (endpoint->body == GIT_BODY_BATCH && secret->remote == &context->net->push->push_url))
		return GIT_BODY_FREE;
	return endpoint->body;
}

static bool is_push(const struct request_context *context, const struct http_head *head)
{
	return body_of(context, head) == GIT_BODY_PUSH;
}

static bool judge_push(const struct request_context *context, UNUSED const struct http_head *head,
                       const struct buf *content, bool whole, struct body_verdict *verdict)
{
	const struct push_policy *push = context->net->push;
	auto_push struct push_request request = { 0 };
	enum parse result = push_parse(buf_str(content), content->len, &request);

	if (result == PARSE_MORE && !whole)
		return false;
	if (result == PARSE_MORE)
		request.problem = "it ends within its commands";
	/* Before a large push git sends an empty one, to learn whether it must log in. */
	if (!request.problem && !request.commands.len) {
		if (content->len > request.size)
			request.problem = "something follows an empty list of commands";
		else if (!whole)
			return false;
	}
	for (size_t i = 0; i < push_event_count(&request); i++) {
		struct net_event event = push_event(push, &request, i);

		event.to = *context->to;
		report(&event);
	}
	verdict->decision.allowed = push_allowed(push, &request);
	if (!verdict->decision.allowed) {
		verdict->reported = true;
		verdict->answer_type = "application/x-git-receive-pack-result";
		push_refusal(push, &request, &verdict->answer);
	}
	return true;
}

const struct body_check push_check = { .applies = is_push,
	                               .judge = judge_push,
	                               .max = PUSH_START_MAX,
	                               .what = "the commands of a push",
	                               .gzip = true };

static bool is_judged_lfs(const struct request_context *context, const struct http_head *head)
{
	enum git_body body = body_of(context, head);

	return body == GIT_BODY_BATCH || body == GIT_BODY_UNLOCK;
}

/* Some servers match a key in any case, so a key has only the letters that the protocol uses. */
static bool has_plain_keys(json_t *object)
{
	for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
		const char *key = json_object_iter_key(at);

		if (key[strspn(key, "abcdefghijklmnopqrstuvwxyz_")])
			return false;
	}
	return json_is_object(object);
}

static bool judge_lfs(const struct request_context *context, const struct http_head *head,
                      const struct buf *content, bool whole, struct body_verdict *verdict)
{
	if (!whole)
		return false;

	json_t *request = json_loadb(buf_str(content), content->len, JSON_REJECT_DUPLICATES, NULL);
	const json_t *force = json_object_get(request, "force");
	const char *operation = json_string_value(json_object_get(request, "operation"));

	if (!has_plain_keys(request))
		verdict->decision = refusal("its body is not a plain request of Git LFS");
	else if (force && !json_is_false(force))
		verdict->decision = refusal("[git] push does not break other people's locks");
	else if (body_of(context, head) == GIT_BODY_BATCH &&
	         !(operation && streq(operation, "download")))
		verdict->decision =
			refusal("[git] push uploads only to the URL that origin pushes to");
	else
		verdict->decision.allowed = true;
	json_decref(request);
	return true;
}

const struct body_check lfs_check = { .applies = is_judged_lfs,
	                              .judge = judge_lfs,
	                              .max = LFS_REQUEST_MAX,
	                              .what = "a request of Git LFS" };
