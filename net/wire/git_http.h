/* Git's smart HTTP (gitprotocol-http(5)) and Git LFS: which requests get origin's credential. */
#pragma once

#include "net/wire/request_check.h"
#include "net/wire/scrub.h"
#include "policy/git/push.h"

enum git_body {
	GIT_BODY_FREE, /* nothing in it is judged */
	GIT_BODY_PUSH,
	GIT_BODY_BATCH,
	GIT_BODY_UNLOCK
};

struct git_endpoint {
	const char *method;
	/* Below the repository. A star is one plain name; after a final "?" any query may come. */
	const char *path;
	const char *type; /* of its body; NULL if it has none */
	bool lfs, writes;
	enum git_body body;
};

/* It ends with a row that has no method. */
extern const struct git_endpoint git_endpoints[];

/* HOST:PORT, and the repository's path for an endpoint. The caller frees them. */
char *git_http_authority(const struct git_url *url);
char *git_http_base(const struct git_url *url, const struct git_endpoint *endpoint);

/* The endpoint of `origin` that the request names in git's own spelling, or NULL. */
const struct git_endpoint *git_http_find(const struct request_context *context,
                                         const struct http_head *head,
                                         const struct secret **secret);
/*
 * In a run that may push, this takes the place of credentials_check(). A request to an endpoint of
 * `origin` gets the bit of its secret, and any other way to push to its host is refused.
 */
struct net_decision git_http_check(const struct request_context *context, struct http_head *head,
                                   uint32_t *stand_ins);
/* Have the scrubber look for `pair`, which is USER:PASSWORD, and add it to `head` unless NULL. */
void git_http_authorize(const char *pair, struct http_head *head, struct scrubber *scrubber);
/* The half of such a pair that is secret. Some hosts take a token as the user's name. */
const char *git_pair_token(const char *pair, size_t *len);
