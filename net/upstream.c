/* The upstream proxy, from the profile or the usual variables. */
#include "net/upstream.h"

#include "base/text/base64.h"

#define HTTP_VARIABLES "http_proxy", "HTTP_PROXY"
#define HTTPS_VARIABLES "https_proxy", "HTTPS_PROXY"
#define ALL_VARIABLES "all_proxy", "ALL_PROXY"
#define EXCEPTION_VARIABLES "no_proxy", "NO_PROXY"

static const char *first_set(const char *const *names, size_t count, const char **name)
{
	for (size_t i = 0; i < count; i++) {
		const char *value = getenv(*name = names[i]);

		if (value && *value)
			return value;
	}
	return NULL;
}

const char **upstream_variables(const struct net_policy *net)
{
	static const char *const usual[] = { HTTP_VARIABLES, HTTPS_VARIABLES, ALL_VARIABLES,
		                             EXCEPTION_VARIABLES };
	strings names = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(usual); i++)
		vec_push(&names, usual[i]);
	vec_each(name, &net->upstream_variables)
		vec_push(&names, *name);
	vec_push(&names, (const char *)NULL);
	return names.at;
}

/* Many clients pass over a kind of proxy that they cannot use, such as SOCKS, and so does sbx. */
static const char *first_usable(const char *const *names, size_t count, struct upstream *upstream)
{
	const char *text = first_set(names, count, &upstream->source);

	if (!text || !strstr(text, "://") || !strncasecmp(text, "http://", strlen("http://")))
		return text;
	upstream->passed_over = upstream->source;
	return NULL;
}

static const char *from_environment(const struct net_policy *net, uint16_t port,
                                    struct upstream *upstream)
{
	static const char *const plain[] = { HTTP_VARIABLES };
	static const char *const secure[] = { HTTPS_VARIABLES };
	static const char *const all[] = { ALL_VARIABLES };
	const strings *others = &net->upstream_variables;
	const char **source = &upstream->source;
	const char *text =
		port == HTTP_PORT ? first_usable(plain, ARRAY_LEN(plain), upstream) : NULL;

	if (text || (text = first_set(secure, ARRAY_LEN(secure), source)))
		return text;
	if ((text = first_usable(all, ARRAY_LEN(all), upstream)))
		return text;
	/*
	 * Outside, some clients send everything to a proxy that is named only for plain HTTP or for
	 * one program, and others go direct. It may be the only way out, or a cache of packages.
	 */
	upstream->optional = true;
	text = first_set(others->at, others->len, source);
	return text ? text : first_usable(plain, ARRAY_LEN(plain), upstream);
}

void upstream_find(const struct net_policy *net, uint16_t port, struct upstream *upstream)
{
	static const char *const exceptions[] = { EXCEPTION_VARIABLES };
	const char *name;
	struct url url;

	*upstream = (struct upstream){
		.source = "net.upstream",
		.exceptions = first_set(exceptions, ARRAY_LEN(exceptions), &name),
	};

	const char *text = net->upstreams.len ? net->upstreams.at[net->upstreams.len - 1]
	                                      : from_environment(net, port, upstream);
	if (!text || streq(text, "none"))
		return;
	url_split(text, &url);
	if ((url.scheme != SCHEME_HTTP && strstr(text, "://")) ||
	    !endpoint_parse(url.authority, url.authority_len, &upstream->proxy))
		upstream->problem = "it is not of the form http://[USER:PASSWORD@]HOST[:PORT]";
	if (!upstream->proxy.port)
		upstream->proxy.port = HTTP_PORT;
	upstream->user = url.user;
	upstream->user_len = url.user_len;
}

void upstream_forget(const struct net_policy *net)
{
	vec_each(text, &net->upstreams)
		explicit_bzero((char *)*text, strlen(*text));
}

/* As curl reads NO_PROXY: a name covers the names below it, with or without a leading dot. */
static bool exception_covers(const char *entry, const struct endpoint *to)
{
	struct endpoint named;
	struct address address;
	struct range range;

	if (streq(entry, "*"))
		return true;
	if (range_parse(entry, &range))
		return address_parse(to->host, &address) && range_covers(&range, &address);
	entry += strspn(entry, "*.");
	if (!endpoint_parse(entry, strlen(entry), &named) || !has_suffix(to->host, named.host) ||
	    (named.port && named.port != to->port))
		return false;

	size_t before = strlen(to->host) - strlen(named.host);
	return !before || to->host[before - 1] == '.';
}

bool upstream_serves(const struct upstream *upstream, const struct endpoint *to)
{
	if (!upstream->proxy.port || host_is_localhost(to->host))
		return false;

	auto_free char *list = xstrdup(upstream->exceptions ? upstream->exceptions : "");
	for (char *rest = list, *entry; (entry = strsep(&rest, ", \t"));)
		if (exception_covers(entry, to))
			return false;
	return true;
}

char *upstream_authorization(const struct upstream *upstream)
{
	struct buf value = { 0 };

	if (!upstream->user)
		return NULL;

	bool has_password = memchr(upstream->user, ':', upstream->user_len);
	auto_free char *pair = xasprintf("%.*s%s", (int)upstream->user_len, upstream->user,
	                                 has_password ? "" : ":");
	buf_puts(&value, "Basic ");
	base64_encode(&value, pair, percent_decode(pair, strlen(pair)));
	return buf_take(&value);
}
