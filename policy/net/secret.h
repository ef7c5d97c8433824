/* The [secret NAME] sections of a policy. They say where a value comes from, and never hold it. */
#pragma once

#include "policy/net/rule_syntax.h"
#include "policy/toolconfig/lookup.h"

#define SECRETS_MAX 32
/* The longest word that may come before a value in a header, as Bearer does. */
#define SCHEME_WORD_MAX 16

/* Where AWS's clients look for a key pair, beside the variable with its secret. */
#define KEY_ID_VARIABLE "AWS_ACCESS_KEY_ID"
#define KEY_TOKEN_VARIABLE "AWS_SESSION_TOKEN"
#define KEY_FILE_VARIABLE "AWS_SHARED_CREDENTIALS_FILE"
#define KEY_STAND_IN_FILE "/run/sbx/aws-credentials"

enum secret_source {
	SECRET_ENV,
	SECRET_FILE,
	SECRET_COMMAND,
	SECRET_SETTING /* a provider's key that stands in a program's settings */
};

struct other_source {
	struct origin from;
	enum secret_source source;
	const char *argument;
};

struct secret {
	const char *name;
	struct origin from; /* of `from`, or of the section's first line */
	enum secret_source source;
	const char *argument; /* the variable, the path or the command */
	bool optional;
	VEC(struct other_source) others; /* each is tried if those before it are not there */
	strings obeyed;                  /* files that tell its command what to do */
	strings unless;                  /* variables, any of which leaves it out */
	struct lookup_query setting;     /* for SECRET_SETTING */
	size_t skipped, length; /* the part of the source that it is; length 0 for the rest */
	bool names_command; /* that setting is a command that prints it, and may hold a credential
	                     */
	const char *arguments; /* if set, that is a program, and this setting lists its arguments */
	bool followed;         /* it goes with the user's choice of provider */
	struct rule_set hosts;
	/* Those among them that a base URL has replaced. They take no credential at all. */
	strings former_hosts;
	host_rules requests; /* if there are any, no other gets it; their hosts mean nothing */
	strings services;    /* if there are any, it is a key pair that signs for them */
	const char *attach;  /* the scheme with which it is added to a request that has none */
	strings variables;   /* NAME=VALUE, to set beside the stand-in */
	strings headers;
	strings parameters; /* of a query, which may carry it too */
	strings users;      /* what may be the other half of a Basic pair */
	const char *stand_in;
	int64_t lifetime_ms; /* 0 for ever */
	/* If set, it is the USER:PASSWORD for this URL of `origin`, and no stand-in brings it. */
	const struct git_url *remote;
	bool anonymous; /* none was found for that URL */
	bool absent;    /* optional, and found to be missing: it has no effect */
};

typedef VEC(struct secret) secrets;

extern const struct key secret_keys[];

/* Check each section as a whole, and fill in the defaults. */
bool secrets_finish(struct policy *policy, struct error *error);
bool secret_covers(const struct secret *secret, const struct endpoint *to);
/* The value of a `request` line, which must outlive the rule. Returns NULL, or what is wrong. */
const char *secret_request_parse(const char *text, struct host_rule *rule);
/* `target` is the path with any query, as the client wrote it. */
bool secret_covers_request(const struct secret *secret, const char *method, const char *target);
/* Whether its source is read again during a run. */
bool secret_is_renewed(const struct secret *secret);
/*
 * A local server takes any key, so people give it a word such as its name. Blanking that word out
 * of the model's answers would spoil them.
 */
bool secret_is_placeholder(const struct secret *secret, const char *value);
/* The first secret that is for this host, or NULL. */
const struct secret *secrets_cover(const secrets *all, const struct endpoint *to);
/* The secret with this name, or NULL. */
struct secret *secret_named(const secrets *all, const char *name);
