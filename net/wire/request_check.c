/* Judging a request's head. Pure; distrusts all of it. */
#include "net/wire/request_check.h"

#include "net/wire/credential.h"
#include "net/wire/git_http.h"
#include "net/wire/request_names.h"

/* By these a framework lets a request stand for another than the one that was judged. */
static const char *const overriding_headers[] = {
	"xhttpmethodoverride",
	"xhttpmethod",
	"xmethodoverride",
	"xoriginalurl",
	"xrewriteurl",
	"xforwardedhost",
	"xforwardedprefix",
	"xforwardeduri",
	"xforwardedmethod",
	"forwarded",
	NULL,
};

const char *request_path(const struct http_head *head)
{
	struct url url;

	return !url_split(head->target, &url) ? head->target : *url.rest ? url.rest : "/";
}

static bool names_destination(const struct request_context *context, const char *text, size_t len)
{
	const struct endpoint *to = context->to;
	struct endpoint named;

	return endpoint_parse(text, len, &named) && (!named.port || named.port == to->port) &&
	       (streq(named.host, to->host) ||
	        (host_is_localhost(named.host) && host_is_localhost(to->host)));
}

static struct net_decision check_host(const struct request_context *context,
                                      const struct http_head *head)
{
	const char *host = http_get(head, "Host");
	struct url url;

	if (strcasecmp(head->method, "CONNECT") == 0)
		return refusal("CONNECT would lead on to another host");
	if (host && !names_destination(context, host, strlen(host)))
		return refusal("its Host header asks for another name, %.100s", host);
	if (url_split(head->target, &url)
	            ? url.user || url.scheme != context->scheme ||
	                      !names_destination(context, url.authority, url.authority_len)
	            : head->target[0] != '/' && !streq(head->target, "*"))
		return refusal("its target is not on the host that was dialled");
	return (struct net_decision){ .allowed = true };
}

static bool overrides_method(const char *name, UNUSED size_t len, UNUSED const void *data)
{
	return strcasecmp(name, "_method") == 0 || strcasecmp(name, "$httpMethod") == 0;
}

struct net_decision request_check_overrides(const struct http_head *head)
{
	auto_free char *parameter = find_parameter(head->target, overrides_method, NULL);

	vec_each(field, &head->fields)
		if (header_is_among(field, overriding_headers))
			return refusal("the header '%.40s' would get round the URL rules",
			               field->name);
	return parameter ? refusal("the parameter '%s' would get round the URL rules", parameter)
	                 : (struct net_decision){ .allowed = true };
}

/* A secret's `request` lines can be got round in the same ways as URL rules. */
static bool lists_requests(const struct request_context *context)
{
	vec_each(secret, &context->net->secrets)
		if (secret->requests.len && secret_covers(secret, context->to))
			return true;
	return false;
}

/* After an upgrade to HTTP/2 or TLS, requests would pass unseen. Servers may ignore the offer. */
static void limit_upgrade(struct http_head *head, bool inspect)
{
	vec_each(field, &head->fields) {
		if (!field->name || strcasecmp(field->name, "Upgrade") != 0)
			continue;
		if (inspect ? strcasecmp(field->value, "websocket") != 0
		            : strcasestr(field->value, "h2") || strcasestr(field->value, "http") ||
		                      strcasestr(field->value, "tls"))
			field->name = NULL;
	}
	http_drop(head, "HTTP2-Settings");
}

struct net_decision request_check(const struct request_context *context, struct http_head *head,
                                  uint32_t *stand_ins)
{
	struct net_decision decision =
		judge_request(context->net, context->grants, context->to, context->scheme,
	                      head->method, request_path(head));
	struct net_decision check = check_host(context, head);

	*stand_ins = 0;
	if (check.allowed && decision.allowed && (decision.by_url || lists_requests(context)))
		check = request_check_overrides(head);
	if (check.allowed && decision.allowed && context->net->push)
		check = git_http_check(context, head, stand_ins);
	else if (check.allowed && decision.allowed &&
	         secrets_cover(&context->net->secrets, context->to))
		check = credentials_check(context, head, stand_ins);
	limit_upgrade(head, decision.inspect);
	/* HTTP/1.0 may leave it out, and a shared server would then choose the site itself. */
	if (!http_get(head, "Host"))
		http_set(head, "Host",
		         http_keep(head,
		                   xstrdup(endpoint_text(context->to, scheme_port(context->scheme))
		                                   .text)));
	return check.allowed ? decision : check;
}
