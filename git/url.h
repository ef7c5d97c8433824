/* The URL of a remote, in the forms of git-fetch(1), "GIT URLS". */
#pragma once

#include "base/mem.h"

#define GIT_URL_MAX 1024

/* No part starts with a dash, or holds a blank, a control character or anything that a shell reads.
 */
struct git_url {
	bool ssh;         /* otherwise https */
	const char *user; /* or NULL. With https it may be a token, so never show it. */
	const char *host; /* as written, without brackets; with ssh it may be an alias */
	uint16_t port;    /* https: 443 unless written; ssh: 0 unless written */
	/* https: from its first slash, without a last one. ssh: what git gives the remote command.
	 */
	const char *path;
	const char *text; /* the whole, without the login of an https URL */
};

/* NULL, or why sbx cannot carry it. A password is dropped. The strings live until exit. */
const char *git_url_parse(const char *text, struct git_url *url);
