/* The [login NAME] sections of a policy. Pure. */
#include "policy/net/login.h"

#include <ctype.h>

#include "policy.h"
#include "policy/net/decide.h"

/* A key's variant is the place of its member. */
#define MEMBER(name) ((int)offsetof(struct login, name))
#define LIST (KEY_LIST | KEY_COMMAS)

static bool is_word(const char *text, const char *also)
{
	for (const char *c = text; *c; c++)
		if (!isalnum((unsigned char)*c) && !strchr(also, *c))
			return false;
	return *text && strlen(text) <= LOGIN_WORD_MAX;
}

/* The login that the setting's section describes; NULL and an error if there can be none. */
static struct login *section_of(struct policy *policy, const struct setting *setting,
                                struct error *error)
{
	const char *name = setting->section_name;
	logins *all = &policy->net.logins;

	vec_each(login, all)
		if (streq(login->name, name))
			return login;
	if (!is_word(name, "-_"))
		setting_fail(error, setting,
		             "'%s' is not a name of up to %d letters, digits, - and _", name,
		             LOGIN_WORD_MAX);
	else if (all->len == LOGINS_MAX)
		setting_fail(error, setting, "more than %d logins", LOGINS_MAX);
	else
		return vec_push(all, (struct login){
					     .name = name,
					     .from = setting->from,
					     .urls = xcalloc(1, sizeof(struct net_policy)),
					     .token_url = xcalloc(1, sizeof(struct net_policy)),
				     });
	return NULL;
}

static bool set_text(struct policy *policy, const struct setting *setting, struct error *error)
{
	struct login *login = section_of(policy, setting, error);

	if (!login)
		return false;

	void *member = (char *)login + setting->key->variant;
	if (setting->key->traits & KEY_LIST)
		vec_push((strings *)member, setting->value);
	else
		*(const char **)member = setting->value;
	return true;
}

/* The program may be told by a variable where its files are. */
static bool set_host_path(struct policy *policy, const struct setting *setting, struct error *error)
{
	auto_free char *line = settings_file_line(setting, error);
	auto_free char *variable = line ? settings_file_variable(line) : NULL;
	auto_free char *path =
		line ? settings_file_path(line, variable ? getenv(variable) : NULL) : NULL;
	struct setting expanded = *setting;

	if (!path)
		return line && setting_fail(error, setting,
		                            "the variable %s is not set; write ${%s:-FOLDER}",
		                            variable, variable);
	expanded.value = path_join(policy->workspace, path);
	return set_text(policy, &expanded, error);
}

static bool is_field(const char *text)
{
	return *text && *text != '.' && !has_suffix(text, ".") && !strstr(text, "..");
}

static bool set_field(struct policy *policy, const struct setting *setting, struct error *error)
{
	if (!is_field(setting->value))
		return setting_fail(error, setting, "'%s' is not a field, such as tokens.access",
		                    setting->value);
	return set_text(policy, setting, error);
}

static bool set_word(struct policy *policy, const struct setting *setting, struct error *error)
{
	if (!is_word(setting->value, "-_"))
		return setting_fail(error, setting, "expected up to %d letters, digits, - and _",
		                    LOGIN_WORD_MAX);
	return set_text(policy, setting, error);
}

static bool add_reply(struct policy *policy, const struct setting *setting, struct error *error)
{
	const char *colon = strchr(setting->value, ':');

	if (!colon || colon == setting->value || !is_field(colon + 1))
		return setting_fail(error, setting, "'%s' is not NAME:FIELD", setting->value);
	return set_text(policy, setting, error);
}

static bool set_choice(struct policy *policy, const struct setting *setting, struct error *error)
{
	auto_free char *field = xstrndup(setting->value, strcspn(setting->value, "="));

	if (!strchr(setting->value, '=') || !is_field(field))
		return setting_fail(error, setting, "'%s' is not FIELD=TEXT", setting->value);
	return set_text(policy, setting, error);
}

enum rule_use {
	RULE_URL,
	RULE_EXCEPT,
	RULE_TOKEN_URL,
	RULE_ALLOW
};

static bool add_rule(struct policy *policy, const struct setting *setting, struct error *error)
{
	enum rule_use use = (enum rule_use)setting->key->variant;
	struct host_rule *rule = xcalloc(1, sizeof(*rule));

	*rule = (struct host_rule){ .deny = use == RULE_EXCEPT, .from = setting->from };

	const char *problem = net_rule_parse(setting->value, rule);
	if (!problem && use != RULE_ALLOW &&
	    (rule->scheme != SCHEME_HTTPS || streq(rule->to.host, "*")))
		problem = "expected https://HOST/PATH";
	if (!problem && rule->graphql_types)
		problem = "a GraphQL rule belongs in [net]";
	if (!problem && use == RULE_TOKEN_URL && strchr(setting->value, '*'))
		problem = "a refresh token goes to one URL, so write that without wildcards";
	if (problem)
		return setting_fail(error, setting, "%s", problem);

	struct login *login = section_of(policy, setting, error);
	if (login && use == RULE_ALLOW)
		vec_push(&login->allowed, rule);
	else if (login)
		rule_set_add(&(use == RULE_TOKEN_URL ? login->token_url : login->urls)->rules,
		             rule);
	return login != NULL;
}

static bool set_relay(struct policy *policy, const struct setting *setting, struct error *error)
{
	static const char *const choices[] = { "no", "yes", NULL };
	int choice = setting_choice(setting, choices, error);
	struct login *login = choice < 0 ? NULL : section_of(policy, setting, error);

	if (login)
		login->unrelayed = !choice;
	return login != NULL;
}

const struct key login_keys[] = {
	{ "file", NULL, "PATH", KEY_COMMAND, set_host_path, NULL, "the credential file on the host",
	  MEMBER(file) },
	{ "inside", NULL, "PATH", KEY_PATH, set_text, NULL,
	  "where the program reads it inside, in a state folder", MEMBER(inside) },
	{ "access", NULL, "FIELD", 0, set_field, NULL, "the access token, or a plain key",
	  MEMBER(tokens[TOKEN_ACCESS]) },
	{ "refresh", NULL, "FIELD", 0, set_field, NULL, "the refresh token",
	  MEMBER(tokens[TOKEN_REFRESH]) },
	{ "id-token", NULL, "FIELD", 0, set_field, NULL, "the OpenID token",
	  MEMBER(tokens[TOKEN_ID]) },
	{ "expires", NULL, "FIELD", 0, set_field, NULL,
	  "when the access token expires, in milliseconds", MEMBER(expires) },
	{ "refresh-expires", NULL, "FIELD", 0, set_field, NULL, "the same for the refresh token",
	  MEMBER(refresh_expires) },
	{ "refreshed", NULL, "FIELD", 0, set_field, NULL, "the date of the last refresh",
	  MEMBER(refreshed) },
	{ "keep", NULL, "FIELD", LIST, set_field, NULL, "a field that comes in as it is",
	  MEMBER(keep) },
	{ "reply", NULL, "NAME:FIELD", LIST, add_reply, NULL,
	  "what else the program needs in the reply to a refresh", MEMBER(replies) },
	{ "claim", NULL, "NAME", KEY_LIST, set_text, NULL, "a claim that a JWT's stand-in keeps",
	  MEMBER(claims) },
	{ "prefix", NULL, "TEXT", 0, set_word, NULL, "how the access token's stand-in begins",
	  MEMBER(prefix) },
	{ "ignore", NULL, "GLOB", LIST, set_text, NULL, "a member of the file that is no login",
	  MEMBER(ignored) },
	{ "url", NULL, "URL", KEY_LIST, add_rule, NULL, "where the access token may go", RULE_URL },
	{ "except", NULL, "URL", KEY_LIST, add_rule, NULL, "where among those it may not",
	  RULE_EXCEPT },
	{ "header", NULL, "NAME", LIST, set_word, NULL,
	  "the header that carries it; by default Authorization", MEMBER(headers) },
	{ "token-url", NULL, "URL", KEY_LIST, add_rule, NULL, "the OAuth token endpoint",
	  RULE_TOKEN_URL },
	{ "parameter", NULL, "NAME", LIST, set_word, NULL,
	  "a further parameter or header that a refresh passes on", MEMBER(parameters) },
	{ "lock", NULL, "PATH", KEY_LIST | KEY_COMMAND, set_host_path, NULL,
	  "a folder that the program makes while it refreshes", MEMBER(locks) },
	{ "flock", NULL, "PATH", KEY_LIST | KEY_COMMAND, set_host_path, NULL,
	  "a file that the program locks while it refreshes", MEMBER(flocks) },
	{ "allow", NULL, "RULE", KEY_LIST, add_rule, NULL,
	  "a network rule that holds if the host's file has the login", RULE_ALLOW },
	{ "choice-file", NULL, "PATH", KEY_PATH, set_text, NULL,
	  "settings in a state, in JSON, that say how the program logs in", MEMBER(choice_file) },
	{ "choice", NULL, "FIELD=TEXT", 0, set_choice, NULL,
	  "what they say for a login that was made inside", MEMBER(choice) },
	{ "relay", NULL, "yes|no", 0, set_relay, NULL, "no: log in inside, where it is readable" },
	{ 0 },
};

static const char *missing_line(const struct login *login)
{
	if (!login->file)
		return "file = PATH";
	if (!login->tokens[TOKEN_ACCESS])
		return "access = FIELD";
	if (!login->urls->rules.all.len)
		return "url = URL";
	if (login->tokens[TOKEN_REFRESH] && !login->token_url->rules.all.len)
		return "token-url = URL";
	if (!login->choice != !login->choice_file)
		return login->choice ? "choice-file = PATH" : "choice = FIELD=TEXT";
	return NULL;
}

bool logins_finish(struct policy *policy, struct error *error)
{
	logins *all = &policy->net.logins, relayed = { 0 };
	strings unrelayed = { 0 };

	vec_each(login, all) {
		/* 'relay = no' may stand in a file that applies with any profile. */
		if (missing_line(login) && !login->unrelayed)
			return origin_fail(error, &login->from, "[login %s] needs a line '%s'",
			                   login->name, missing_line(login));
		if (!login->inside)
			login->inside = login->file;
		if (!login->headers.len)
			vec_push(&login->headers, "Authorization");
		vec_push(&login->parameters, "client_id");
		vec_push(&login->parameters, "client_secret");
		if (login->unrelayed && login->inside)
			vec_push(&unrelayed, login->inside);
	}
	/* A file is either shared as it is or filled with stand-ins, so its logins go together. */
	vec_each(login, all)
		if (!login->unrelayed && !strings_contain(&unrelayed, login->inside))
			vec_push(&relayed, *login);
	free(unrelayed.at);
	free(all->at);
	*all = relayed;
	return true;
}

static bool has_rule_for(const struct net_policy *rules, const struct endpoint *to)
{
	return judge_connection(rules, NULL, to).allowed;
}

bool login_covers(const struct login *login, const struct endpoint *to)
{
	return has_rule_for(login->urls, to);
}

bool logins_inspect(const logins *all, const struct endpoint *to)
{
	vec_each(login, all)
		if (login_covers(login, to) || has_rule_for(login->token_url, to))
			return true;
	return false;
}

const struct login *login_at(const logins *all, const char *inside)
{
	vec_each(login, all)
		if (streq(login->inside, inside))
			return login;
	return NULL;
}
