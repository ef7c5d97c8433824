/* The syntax of host names, URLs and rules. Pure; distrusts all of its input. */
#include "policy/net/rule_syntax.h"

#include <ctype.h>

#define LABEL_MAX 63

/* Resolvers read "0x7f.1" and "2130706433" as addresses. */
static bool is_number(const char *label)
{
	const char *hex = skip_prefix(label, "0x");

	return hex ? !hex[strspn(hex, "0123456789abcdef")] : !label[strspn(label, "0123456789")];
}

bool host_name_read(const char *text, size_t len, char name[HOST_MAX + 1])
{
	size_t label = 0;

	if (len && text[len - 1] == '.')
		len--;
	if (len > HOST_MAX)
		return false;
	for (size_t i = 0; i < len; i++) {
		unsigned char byte = (unsigned char)text[i];

		if (byte == '.' && i > label)
			label = i + 1;
		else if (i - label >= LABEL_MAX || byte > 'z' ||
		         !(isalnum(byte) || byte == '_' || (byte == '-' && i)))
			return false;
		name[i] = (char)tolower(byte);
	}
	name[len] = '\0';
	return !is_number(name + label);
}

/* Cut HOST[:PORT] in place, taking brackets off. An IPv6 address without them has no port. */
static bool split_port(char **host, const char **port)
{
	char *end = strchr(*host, ':');

	*port = NULL;
	if (**host == '[') {
		char *bracket = strchr(++*host, ']');

		if (!bracket || !end || end > bracket || (bracket[1] && bracket[1] != ':'))
			return false;
		*bracket = '\0';
		*port = bracket[1] ? bracket + 2 : NULL;
	} else if (end && !strchr(end + 1, ':')) {
		*end = '\0';
		*port = end + 1;
	}
	return true;
}

bool endpoint_parse(const char *text, size_t len, struct endpoint *endpoint)
{
	auto_free char *copy = xstrndup(text, len);
	char *host = copy;
	const char *port;
	struct address address;

	endpoint->port = 0;
	if (strlen(copy) != len || !split_port(&host, &port) ||
	    (port && !parse_port(port, strlen(port), &endpoint->port)))
		return false;
	if (!address_parse(host, &address))
		return host_name_read(host, strlen(host), endpoint->host);
	snprintf(endpoint->host, sizeof(endpoint->host), "%s", address_text(&address).text);
	return true;
}

struct endpoint_text endpoint_text(const struct endpoint *endpoint, uint16_t usual)
{
	struct endpoint_text out;
	bool v6 = strchr(endpoint->host, ':');
	char port[sizeof(":65535")] = "";

	if (endpoint->port && endpoint->port != usual)
		snprintf(port, sizeof(port), ":%u", endpoint->port);
	snprintf(out.text, sizeof(out.text), "%s%s%s%s", v6 ? "[" : "", endpoint->host,
	         v6 ? "]" : "", port);
	return out;
}

bool host_is_address(const char *host)
{
	struct address address;

	return address_parse(host, &address);
}

bool host_is_localhost(const char *host)
{
	return streq(host, "localhost") || streq(host, "127.0.0.1") || streq(host, "::1");
}

bool url_split(const char *text, struct url *url)
{
	*url = (struct url){ .scheme = strncasecmp(text, "https://", 8) == 0  ? SCHEME_HTTPS
		                       : strncasecmp(text, "http://", 7) == 0 ? SCHEME_HTTP
		                                                              : SCHEME_NONE };
	const char *start = url->scheme ? strchr(text, '/') + 2 : text;
	size_t len = strcspn(start, "/?#");
	const char *at = memrchr(start, '@', len);

	if (at) {
		url->user = start;
		url->user_len = (size_t)(at - start);
	}
	url->authority = at ? at + 1 : start;
	url->rest = start + len;
	url->authority_len = (size_t)(url->rest - url->authority);
	return url->scheme;
}

const char *scheme_name(enum scheme scheme)
{
	return scheme == SCHEME_HTTPS ? "https" : "http";
}

uint16_t scheme_port(enum scheme scheme)
{
	return scheme == SCHEME_HTTPS ? HTTPS_PORT : HTTP_PORT;
}

static const char *parse_hosts(const char *text, size_t len, struct host_rule *rule)
{
	auto_free char *copy = xstrndup(text, len);
	char *host = copy, name[HOST_MAX + 1];
	const char *port;

	if (!split_port(&host, &port))
		return "an IPv6 address with a port is written [ADDRESS]:PORT";
	rule->any_port = port && streq(port, "*");
	if (port && !rule->any_port && !parse_port(port, strlen(port), &rule->to.port))
		return "a port is a number from 1 to 65535, or *";
	rule->is_address = range_parse(host, &rule->range);
	if (rule->is_address || streq(host, "*")) {
		snprintf(rule->to.host, sizeof(rule->to.host), "%s",
		         rule->is_address ? range_text(&rule->range).text : "*");
		return NULL;
	}

	const char *below = skip_prefix(host, "*."), *rest = below ? below : host;
	if (strchr(rest, '*'))
		return "a wildcard stands only at the start, as in *.example.com";
	if (strchr(rest, '/'))
		return "a rule with a path needs a scheme, as in https://example.com/path/**";
	if (!host_name_read(rest, strlen(rest), name) ||
	    snprintf(rule->to.host, sizeof(rule->to.host), "%s%s", below ? "*." : "", name) >
	            HOST_MAX)
		return "expected a host name in ASCII, *.NAME or an address, with an optional "
		       ":PORT";
	return NULL;
}

static const char *parse_methods(const char *text, size_t len, struct host_rule *rule)
{
	auto_free char *copy = xstrndup(text, len);
	auto_buf struct buf methods = { 0 };
	bool all = false;

	for (char *rest = copy, *word; (word = strsep(&rest, ", \t"));) {
		all |= streq(word, "*");
		if (!*word || streq(word, "*"))
			continue;
		for (char *c = word; *c; c++) {
			if (!isalpha((unsigned char)*c) && *c != '-')
				return "expected methods before the URL, as in GET,HEAD "
				       "https://...";
			*c = (char)toupper((unsigned char)*c);
		}
		buf_printf(&methods, "%s%s,", methods.len ? "" : ",", word);
	}
	if (methods.len && !all)
		rule->methods = buf_take(&methods);
	return NULL;
}

static const char *parse_url(const char *text, const char *marker, struct host_rule *rule)
{
	const char *start = marker, *problem;
	struct url url;

	while (start > text && !isblank((unsigned char)start[-1]))
		start--;
	if (!url_split(start, &url))
		return "a URL rule starts with http:// or https://; for other protocols, give "
		       "HOST:PORT";
	if (url.user)
		return "a rule cannot hold a user or password";
	if (strpbrk(url.rest, "?# \t") || strstr(url.rest, "://"))
		return "a URL rule stands alone on its line, and has no query, fragment or space";
	if (strlen(url.rest) > URL_PATTERN_MAX)
		return "the path is longer than 1024 bytes";
	if ((problem = parse_methods(text, (size_t)(start - text), rule)) ||
	    (problem = parse_hosts(url.authority, url.authority_len, rule)))
		return problem;
	rule->scheme = url.scheme;
	if (host_is_localhost(rule->to.host)) {
		snprintf(rule->to.host, sizeof(rule->to.host), "localhost");
		rule->is_address = false;
	}

	const char *path = *url.rest ? url.rest : "/**";
	return url_path_read(path, strlen(path), &rule->path);
}

const char *host_rule_parse(const char *text, struct host_rule *rule)
{
	const char *marker = strstr(text, "://");

	rule->text = text;
	return marker ? parse_url(text, marker, rule) : parse_hosts(text, strlen(text), rule);
}

void host_rule_free(struct host_rule *rule)
{
	free(rule->methods);
	free(rule->graphql_fields);
	url_path_free(&rule->path);
}

bool host_rule_covers_port(const struct host_rule *rule, uint16_t port)
{
	if (rule->to.port)
		return port == rule->to.port;
	if (rule->any_port || rule->deny)
		return true;
	return rule->scheme ? port == scheme_port(rule->scheme)
	                    : port == HTTP_PORT || port == HTTPS_PORT;
}

char *host_rule_cite(const struct host_rule *rule)
{
	auto_free char *from = origin_text(&rule->from);

	return xasprintf("%s = %s (%s)", rule->deny ? "deny" : "allow", rule->text, from);
}
