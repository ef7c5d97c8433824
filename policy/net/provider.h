/*
 * The [provider NAME] sections of a policy. They say where a program is told which service to talk
 * to: in which variables, and in which keys of its settings files.
 */
#pragma once

#include "policy/net/rule_syntax.h"
#include "policy/toolconfig/keys.h"

enum selector_kind {
	SELECTOR_URL,          /* holds a base URL */
	SELECTOR_SWITCH,       /* chooses another provider, unless it is false or a listed value */
	SELECTOR_DETAIL,       /* goes with another choice, as a region does */
	SELECTOR_CONDITION,    /* is asked about by `when` or `default-url` */
	SELECTOR_KEY,          /* holds the key */
	SELECTOR_KEY_VARIABLE, /* names the variable that does */
	SELECTOR_KEY_COMMAND,  /* holds a command that prints it */
	SELECTOR_HEADER,       /* is named after a header, and holds its value */
	SELECTOR_HEADER_VARIABLE, /* is named so, and names the variable with the value */
	SELECTOR_HEADERS,         /* holds a list of "Name: value" */
};

/* A variable or a setting that can direct a provider's requests elsewhere. */
struct selector {
	enum selector_kind kind;
	struct provider *provider;
	const char *settings; /* the NAME of [settings NAME]; NULL for a variable */
	const char *name;     /* the variable, or a pattern for the setting's dotted name */
	/* Patterns between spaces, or NULL: what follows a switch's "unless" or a condition's "is".
	 */
	const char *values;
	struct origin from;
};

struct default_url {
	const char *text;          /* may hold {VARIABLE} and {SETTINGS:KEY} */
	struct selector condition; /* `name` is NULL if there is none */
};

struct provider {
	const char *name;
	strings hosts;          /* where requests go unless something says otherwise */
	strings host_files;     /* the profiles that name those, and so have the rules for them */
	strings secrets;        /* the names of the [secret] sections that hold its keys */
	strings logins;         /* [secret] or [login] sections, sent only if there is no key */
	strings login_requests; /* "METHODS /path" below the base URL, where a [login] may go */
	strings key_headers;    /* what carries a key that has no [secret] section */
	strings url_needs;      /* files without which the program does not use a base URL */
	strings ignored;        /* selectors that the user has chosen to leave out */
	strings passed;         /* switches that come in although they are not followed */
	const char *arguments;  /* a key beside the key's command, which lists its arguments */
	int64_t lifetime_ms;    /* of a key from a command; 0 for ever */
	VEC(struct selector) when; /* one must hold for the section to count */
	VEC(struct default_url) default_urls;
};

/* The part of a base URL that says where requests go. */
struct base_url {
	struct endpoint to;
	bool https;
	const char *text; /* the whole URL, once it is followed */
};

/* A host that the user's own choice of provider has opened. */
struct followed_host {
	struct base_url url;
	const char *chosen_by; /* the variable or setting, and its file */
};

struct provider_policy {
	VEC(struct provider *) all;
	VEC(struct selector) selectors;
	tool_list settings;                 /* those for which providers_read() holds */
	VEC(struct followed_host) followed; /* only in a run's copy */
};

bool base_url_parse(const char *text, struct base_url *base);

extern const struct key provider_keys[];

/* Check the sections as a whole, once every layer is in. */
bool providers_finish(struct policy *policy, struct error *error);
/* Whether the choice of a provider may stand in these settings. */
bool providers_read(const struct provider_policy *providers, const struct tool_settings *tool);
/* The rule for one of `login_requests` below a base URL. The caller frees it. */
char *login_request_rule(const char *request, const struct base_url *base);
/* Whether a provider names this secret, which then needs no host of its own. */
bool providers_have_secret(const struct provider_policy *providers, const char *name);
/* Whether `ignore` names this VARIABLE, SETTINGS:KEY or file. */
bool providers_ignore(const struct provider_policy *providers, const char *id);
/* The followed host of this name and port, or of any port if that is 0; or NULL. */
const struct followed_host *providers_find_host(const struct provider_policy *providers,
                                                const char *host, uint16_t port);
/* `id` is VARIABLE or SETTINGS:KEY. */
bool selector_matches(const struct selector *selector, const char *id);
