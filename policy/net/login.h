/* The [login NAME] sections of a policy. They describe a credential file, and never hold a token.
 */
#pragma once

#include "policy/net/rule_syntax.h"

#define LOGINS_MAX 32
#define LOGIN_WORD_MAX 64
/* Every stand-in for a login's token holds this. */
#define LOGIN_MARK "sbx-login-"

struct net_policy;

enum token_kind {
	TOKEN_ACCESS,
	TOKEN_REFRESH,
	TOKEN_ID,
	TOKEN_KINDS
};

/* A field is a dotted path into the JSON of the file. Those that a profile omits are NULL. */
struct login {
	const char *name;
	struct origin from;
	const char *file, *inside;
	const char *tokens[TOKEN_KINDS], *expires, *refresh_expires, *refreshed; /* fields */
	strings keep;                                                            /* fields */
	strings replies;                                                         /* NAME:FIELD */
	strings claims, ignored, headers, parameters, locks, flocks;
	const char *prefix;
	const char *choice_file, *choice; /* settings inside, and FIELD=TEXT for them */
	/* Rules of their own, so that they are matched as those of [net] are. */
	struct net_policy *urls, *token_url;
	host_rules allowed; /* join the run's rules if the host's file has the login */
	bool present;       /* some file has it; only in a run's copy */
	bool unrelayed;     /* relay = no */
};

typedef VEC(struct login) logins;

extern const struct key login_keys[];

/* Check each section as a whole, fill in the defaults, and drop those that are not relayed. */
bool logins_finish(struct policy *policy, struct error *error);
/* Whether the access token goes to some URL of this host. */
bool login_covers(const struct login *login, const struct endpoint *to);
/* Whether some login has a URL on this host, its token endpoint included. */
bool logins_inspect(const logins *all, const struct endpoint *to);
/* The first login that the agent reads from this file, or NULL. */
const struct login *login_at(const logins *all, const char *inside);
