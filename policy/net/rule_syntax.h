/* Rules about hosts and URLs: their syntax, and an index whose cost does not grow with them. */
#pragma once

#include "base/strmap.h"
#include "policy/net/address.h"
#include "policy/net/urlpath.h"
#include "policy/profile/setting.h"

#define HOST_MAX 253
#define HTTP_PORT 80
#define HTTPS_PORT 443

enum scheme {
	SCHEME_NONE,
	SCHEME_HTTP,
	SCHEME_HTTPS
};

/* A host has one spelling: a lower-case name with no final dot, or an address without brackets. */
struct endpoint {
	char host[HOST_MAX + 1];
	uint16_t port; /* 0 if none is given */
};

/* HOST:PORT, with brackets where they are needed. */
struct endpoint_text {
	char text[HOST_MAX + sizeof("[]:65535")];
};

/* The parts point into the text that was split. */
struct url {
	enum scheme scheme;
	const char *user, *authority, *rest; /* `user` is NULL without an "@" */
	size_t user_len, authority_len;
};

struct host_rule {
	const char *text;
	struct origin from;
	/* The host may also be "*", "*.NAME" or ADDRESS/BITS. */
	struct endpoint to;
	/* Beside the port, so that judging a connection touches one place in memory. */
	bool deny, any_port, is_address;
	bool yields;        /* a URL rule that does not displace a host rule */
	bool expired;       /* a temporary rule whose time is over */
	enum scheme scheme; /* only URL rules have one */
	struct range range;
	/* The rest is for URL rules. */
	char *methods; /* each between commas; NULL for all */
	struct url_path path;
	/* Only a GraphQL rule has these: see policy/net/graphql.h. */
	unsigned graphql_types; /* a bit for each */
	char *graphql_fields;   /* patterns, each with its NUL, up to an empty one */
};

typedef VEC(const struct host_rule *) host_rules;

struct rule_set {
	host_rules all, graphql;
	struct strmap by_host, by_path; /* of host_rules */
	bool range_sizes[129];
	size_t longest_prefix;
};

/* Check a name and write its one spelling. Addresses, and what could be read as one, fail. */
bool host_name_read(const char *text, size_t len, char name[HOST_MAX + 1]);
/* HOST or HOST:PORT, where HOST is a name or an address. */
bool endpoint_parse(const char *text, size_t len, struct endpoint *endpoint);
/* Leaves the port out if it is 0 or `usual`. */
struct endpoint_text endpoint_text(const struct endpoint *endpoint, uint16_t usual);
bool host_is_address(const char *host);
bool host_is_localhost(const char *host);

bool url_split(const char *text, struct url *url);
const char *scheme_name(enum scheme scheme);
uint16_t scheme_port(enum scheme scheme);

/* Fill in a rule whose `deny` is set already. Returns NULL, or what is wrong with `text`. */
const char *host_rule_parse(const char *text, struct host_rule *rule);
void host_rule_free(struct host_rule *rule);
bool host_rule_covers_port(const struct host_rule *rule, uint16_t port);
/* "allow = TEXT (file:line)". The caller frees it. */
char *host_rule_cite(const struct host_rule *rule);

/* The rule must outlive the set. */
void rule_set_add(struct rule_set *set, const struct host_rule *rule);

/* `rank` is 0 for the host itself, and grows as patterns widen. */
typedef void rule_visitor(const struct host_rule *rule, unsigned rank, void *data);
/* Visit the rules for a host. URL rules that differ only in path and method come as one. */
void rule_set_visit_host(const struct rule_set *set, const char *host, rule_visitor *visit,
                         void *data);
/* Visit the URL rules for a host that might match the path; some may come twice. */
void rule_set_visit_path(const struct rule_set *set, const char *host, const struct url_path *path,
                         rule_visitor *visit, void *data);
