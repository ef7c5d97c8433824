/* Splitting a remote's URL as git's connect.c does. Pure; distrusts the URL. */
#include "git/url.h"

#include <ctype.h>

static bool is_plain(const char *text, const char *marks)
{
	for (const char *at = text; *at; at++)
		if (!isalnum((unsigned char)*at) && !strchr(marks, *at))
			return false;
	return *text && *text != '-';
}

static bool read_port(const char *text, uint16_t *port)
{
	unsigned long number = strtoul(text, NULL, 10);

	*port = (uint16_t)number;
	return !text[strspn(text, "0123456789")] && number && number <= UINT16_MAX;
}

/* [USER[:PASSWORD]@]HOST[:PORT], where HOST may be in brackets. It cuts `text` into the parts. */
static const char *split_authority(char *text, struct git_url *url)
{
	char *at = strrchr(text, '@');
	char *host = at ? at + 1 : text;
	char *bracket = *host == '[' ? strchr(host, ']') : NULL;
	char *colon = strchr(bracket ? bracket : host, ':');

	if (at) {
		*at = '\0';
		if (!url->ssh)
			text[strcspn(text, ":")] = '\0';
		if (*text && !is_plain(text, url->ssh ? "._-+@" : "._-+@%~="))
			return "its user name has unusual characters";
		url->user = *text ? xstrdup(text) : NULL;
	}
	if (colon) {
		*colon = '\0';
		if (colon[1] && !read_port(colon + 1, &url->port))
			return "its port is not valid";
	}
	if (bracket && !bracket[1]) {
		*bracket = '\0';
		host++;
	}
	if (!is_plain(host, bracket ? ":." : "._-"))
		return "its host is not valid";
	url->host = xstrdup(host);
	return NULL;
}

static const char *set_path(const char *text, bool has_scheme, struct git_url *url)
{
	/* Git takes ssh://host/~user/repo to start at that user's home. */
	auto_free char *path = xstrdup(text + (url->ssh && skip_prefix(text, "/~")));

	while (!url->ssh && has_suffix(path, "/"))
		path[strlen(path) - 1] = '\0';
	if (!*path)
		return "it names no repository";
	/* In an ssh:// URL git would decode an escape, and in the short form it would not. */
	if (!is_plain(path, url->ssh && has_scheme ? "/._-~+@=," : "/._-~+@=,%"))
		return "its path has unusual characters";
	if (!url->ssh && (strstr(path, "/../") || strstr(path, "/./") || strstr(path, "//") ||
	                  has_suffix(path, "/..") || has_suffix(path, "/.")))
		return "its path has an empty or a dot segment";
	url->path = xstrdup(path);
	return NULL;
}

/* Where the host ends in USER@HOST:PATH; NULL if git takes the text for a local path. */
static const char *scp_colon(const char *text)
{
	const char *end = text + strcspn(text, ":/[");

	if (*end == '[' && strchr(end, ']'))
		end = strchr(end, ']') + 1;
	return *end == ':' ? end : NULL;
}

const char *git_url_parse(const char *text, struct git_url *url)
{
	static const char *const ssh_schemes[] = { "ssh://", "git+ssh://", "ssh+git://" };
	const char *rest = skip_prefix(text, "https://");

	*url = (struct git_url){ .ssh = !rest, .port = rest ? 443 : 0 };
	if (strlen(text) > GIT_URL_MAX)
		return "it is too long";
	for (size_t i = 0; !rest && i < ARRAY_LEN(ssh_schemes); i++)
		rest = skip_prefix(text, ssh_schemes[i]);
	if (skip_prefix(text, "http://") || skip_prefix(text, "git://"))
		return "its protocol is not encrypted";

	const char *end = rest ? rest + strcspn(rest, "/?#") : scp_colon(text);
	if (!end || skip_prefix(text, "file://"))
		return "it is a local path";
	if (!rest && (end[1] == ':' || strstr(text, "://")))
		return "it needs a remote helper";

	const char *start = rest ? rest : text;
	auto_free char *authority = xstrndup(start, (size_t)(end - start));
	const char *login_end = memrchr(start, '@', (size_t)(end - start));
	const char *problem = split_authority(authority, url);

	explicit_bzero(authority, (size_t)(end - start));
	if (!problem)
		problem = set_path(rest ? end : end + 1, rest != NULL, url);
	if (!problem)
		url->text = !url->ssh && login_end ? xasprintf("https://%s", login_end + 1)
		                                   : xstrdup(text);
	return problem;
}
