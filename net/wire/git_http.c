/* Requests to the host of `origin`. Pure; distrusts all of them. */
#include "net/wire/git_http.h"

#include "base/text/base64.h"
#include "net/wire/credential.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
#define LFS_JSON "application/vnd.git-lfs+json"
#define OCTETS "application/octet-stream"
/* A shorter password turns up in a pack by chance, and blanking it would spoil the pack. */
#define SCRUBBED_MIN 8

const struct git_endpoint git_endpoints[] = {
	{ "GET", "/info/refs?service=git-upload-pack" },
	{ "POST", "/git-upload-pack", "application/x-git-upload-pack-request" },
	{ "GET", "/info/refs?service=git-receive-pack", .writes = true },
	{ "POST", "/git-receive-pack", "application/x-git-receive-pack-request", .writes = true,
	  .body = GIT_BODY_PUSH },
	{ "POST", "/info/lfs/objects/batch", LFS_JSON, .lfs = true, .body = GIT_BODY_BATCH },
	/* The server chooses where objects go. These are the places within a repository in use. */
	{ "GET", "/info/lfs/objects/*", .lfs = true },
	{ "GET", "/gitlab-lfs/objects/*", .lfs = true },
	{ "PUT", "/info/lfs/objects/*", OCTETS, .lfs = true, .writes = true },
	{ "PUT", "/info/lfs/objects/*/*", OCTETS, .lfs = true, .writes = true },
	{ "PUT", "/gitlab-lfs/objects/*/*", OCTETS, .lfs = true, .writes = true },
	{ "POST", "/info/lfs/verify", LFS_JSON, .lfs = true, .writes = true },
	{ "GET", "/info/lfs/locks", .lfs = true },
	{ "GET", "/info/lfs/locks?", .lfs = true },
	{ "POST", "/info/lfs/locks", LFS_JSON, .lfs = true, .writes = true },
	{ "POST", "/info/lfs/locks/verify", LFS_JSON, .lfs = true, .writes = true },
	{ "POST", "/info/lfs/locks/*/unlock", LFS_JSON, .lfs = true, .writes = true,
	  .body = GIT_BODY_UNLOCK },
	{ 0 },
};

char *git_http_authority(const struct git_url *url)
{
	return strchr(url->host, ':') ? xasprintf("[%s]:%u", url->host, url->port)
	                              : xasprintf("%s:%u", url->host, url->port);
}

char *git_http_base(const struct git_url *url, const struct git_endpoint *endpoint)
{
	return xasprintf("%s%s", url->path,
	                 endpoint->lfs && !has_suffix(url->path, ".git") ? ".git" : "");
}

static bool path_matches(const char *pattern, const char *path)
{
	for (; *pattern; pattern++) {
		size_t len = *pattern == '*' ? strspn(path, NAME_CHARACTERS) : *pattern == *path;

		if (!len)
			return false;
		path += len;
	}
	return !*path || pattern[-1] == '?';
}

const struct git_endpoint *git_http_find(const struct request_context *context,
                                         const struct http_head *head, const struct secret **secret)
{
	if (!context->net->push || context->scheme != SCHEME_HTTPS)
		return NULL;
	vec_each(each, &context->net->secrets) {
		if (!each->remote || !secret_covers(each, context->to))
			continue;
		*secret = each;
		for (const struct git_endpoint *at = git_endpoints; at->method; at++) {
			auto_free char *base = git_http_base(each->remote, at);
			const char *rest = skip_prefix(request_path(head), base);

			if (rest && streq(head->method, at->method) &&
			    path_matches(at->path, rest) &&
			    (!at->writes || each->remote == &context->net->push->push_url))
				return at;
		}
	}
	return NULL;
}

/* Whether some server could take the request for a push, by the smart protocol or by WebDAV. */
static bool could_push(const struct http_head *head)
{
	auto_free char *target = xstrdup(head->target);
	size_t len = strlen(target), before;

	do {
		before = len;
		len = percent_decode(target, len);
	} while (len < before);
	for (size_t i = 0; i < len; i++)
		if (!target[i] || target[i] == '\\')
			target[i] = '/';
	target[len] = '\0';
	/* A page may be about a file with such a name, and reading one changes nothing. */
	if (streq(head->method, "GET") || streq(head->method, "HEAD"))
		return strcasestr(target, "=git-receive-pack");
	return strcasestr(target, "receive-pack") ||
	       (!streq(head->method, "POST") && strcasestr(target, ".git/"));
}

static struct net_decision check_endpoint(const struct request_context *context,
                                          const struct git_endpoint *endpoint,
                                          const struct secret *secret, struct http_head *head,
                                          uint32_t *stand_ins)
{
	struct net_decision decision = request_check_overrides(head);

	if (!endpoint->type && head->framing != BODY_NONE &&
	    (head->length || head->framing != BODY_LENGTH))
		return refusal("git sends no body with such a request");
	/* As a form, a body could name another method. After an upgrade, nothing would be judged.
	 */
	if (endpoint->type)
		http_set(head, "Content-Type", endpoint->type);
	http_drop(head, "Upgrade");
	/* An LFS server may have told the client to send back the credential, which was blanked. */
	if (!secret->anonymous)
		http_drop(head, "Authorization");
	if (decision.allowed)
		decision = credentials_check(context, head, stand_ins);
	if (!secret->anonymous)
		*stand_ins = 1U << (secret - context->net->secrets.at);
	return decision;
}

struct net_decision git_http_check(const struct request_context *context, struct http_head *head,
                                   uint32_t *stand_ins)
{
	const struct git_url *url = &context->net->push->push_url;
	const struct secret *secret;
	const struct git_endpoint *endpoint = git_http_find(context, head, &secret);
	bool covered = secrets_cover(&context->net->secrets, context->to);

	if (endpoint)
		return check_endpoint(context, endpoint, secret, head, stand_ins);
	if ((covered || strcasecmp(url->host, context->to->host) == 0) && could_push(head))
		return refusal("[git] push lets pushes go to origin alone, as %.300s", url->text);
	return covered ? credentials_check(context, head, stand_ins)
	               : (struct net_decision){ .allowed = true };
}

const char *git_pair_token(const char *pair, size_t *len)
{
	size_t user = strcspn(pair, ":");
	const char *password = pair + user + !!pair[user];
	bool in_user = strlen(password) <= 1 || streq(password, "x-oauth-basic");

	*len = in_user ? user : strlen(password);
	return in_user ? pair : password;
}

void git_http_authorize(const char *pair, struct http_head *head, struct scrubber *scrubber)
{
	auto_buf struct buf encoded = { 0 };
	size_t len;
	const char *start = git_pair_token(pair, &len);
	auto_free char *token = xstrndup(start, len);

	base64_encode(&encoded, pair, strlen(pair));
	scrub_add(scrubber, encoded.data);
	if (len >= SCRUBBED_MIN)
		scrub_add(scrubber, token);
	if (head)
		http_set(head, "Authorization",
		         http_keep(head, xasprintf("Basic %s", encoded.data)));
}
