/* The [secret NAME] sections of a policy. Pure. */
#include "policy/net/secret.h"

#include "base/dirs.h"
#include "policy.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define NAME_CHARACTERS LETTERS "0123456789-_"
#define PLACEHOLDER_MAX 10

/* The secret that the setting's section describes; NULL and an error if there can be none. */
static struct secret *section_of(struct policy *policy, const struct setting *setting,
                                 struct error *error)
{
	const char *name = setting->section_name;
	secrets *all = &policy->net.secrets;

	vec_each(secret, all)
		if (streq(secret->name, name))
			return secret;
	if (!env_name_is_valid(name, strlen(name)))
		setting_fail(error, setting, "'%s' is not the name of a variable", name);
	else if (all->len == SECRETS_MAX)
		setting_fail(error, setting, "more than %d secrets", SECRETS_MAX);
	else
		return vec_push(
			all,
			(struct secret){ .name = name, .from = setting->from, .argument = name });
	return NULL;
}

static const char *file_path(const struct policy *policy, const char *path)
{
	const char *below_home = skip_prefix(path, "~/");

	return below_home ? path_join(home_dir(), below_home) : path_join(policy->workspace, path);
}

static bool parse_source(const struct policy *policy, const struct setting *setting,
                         struct other_source *parsed, struct error *error)
{
	const char *value = setting->value, *rest = value + strcspn(value, ":");

	rest += *rest ? 1 + strspn(rest + 1, " \t") : 0;
	*parsed = (struct other_source){ .from = setting->from, .argument = rest };
	if (streq(value, "env") || (skip_prefix(value, "env:") && *rest)) {
		parsed->source = SECRET_ENV;
		parsed->argument = *rest ? rest : setting->section_name;
	} else if (skip_prefix(value, "file:") && *rest) {
		parsed->source = SECRET_FILE;
		parsed->argument = file_path(policy, rest);
	} else if (skip_prefix(value, "command:") && *rest) {
		parsed->source = SECRET_COMMAND;
	} else {
		/* Not quoted: this is where someone pastes the key itself. */
		return setting_fail(error, setting,
		                    "expected env, env:NAME, file:PATH or command:COMMAND");
	}
	return true;
}

static bool set_source(struct policy *policy, const struct setting *setting, struct error *error)
{
	struct secret *secret = section_of(policy, setting, error);
	struct other_source parsed;

	if (!secret || !parse_source(policy, setting, &parsed, error))
		return false;
	secret->from = parsed.from;
	secret->source = parsed.source;
	secret->argument = parsed.argument;
	secret->optional = setting->optional;
	/* Whoever names another source does not want an earlier profile's to stand behind it. */
	secret->others.len = 0;
	return true;
}

static bool add_other_source(struct policy *policy, const struct setting *setting,
                             struct error *error)
{
	struct secret *secret = section_of(policy, setting, error);
	struct other_source parsed;

	if (!secret || !parse_source(policy, setting, &parsed, error))
		return false;
	vec_push(&secret->others, parsed);
	return true;
}

static bool add_obeyed(struct policy *policy, const struct setting *setting, struct error *error)
{
	struct secret *secret = section_of(policy, setting, error);

	if (secret)
		vec_push(&secret->obeyed, setting->value);
	return secret != NULL;
}

static bool add_unless(struct policy *policy, const struct setting *setting, struct error *error)
{
	struct secret *secret = section_of(policy, setting, error);

	if (!secret || !require_variable(setting, setting->value, error))
		return false;
	vec_push(&secret->unless, setting->value);
	return true;
}

/* A URL rule without its scheme and host, which are the secret's own. */
const char *secret_request_parse(const char *text, struct host_rule *rule)
{
	const char *path = strchr(text, '/');

	if (!path || (path > text && path[-1] != ' ' && path[-1] != '\t'))
		return "expected a path after any methods, as in POST /v1/**";

	auto_free char *url = xasprintf("%.*shttps://host%s", (int)(path - text), text, path);
	const char *problem = host_rule_parse(url, rule);
	rule->text = text;
	return problem;
}

static bool add_request(struct policy *policy, const struct setting *setting, struct error *error)
{
	struct host_rule *rule = xcalloc(1, sizeof(*rule));
	const char *problem = secret_request_parse(setting->value, rule);

	if (problem)
		return setting_fail(error, setting, "'%s': %s", setting->value, problem);
	rule->from = setting->from;

	struct secret *secret = section_of(policy, setting, error);
	if (secret)
		vec_push(&secret->requests, rule);
	return secret != NULL;
}

static bool add_variable(struct policy *policy, const struct setting *setting, struct error *error)
{
	size_t len = strcspn(setting->value, "=");

	if (!setting->value[len] || !env_name_is_valid(setting->value, len))
		return setting_fail(error, setting, "expected NAME=VALUE");

	const char *below_home = skip_prefix(setting->value + len, "=~/");
	struct secret *secret = section_of(policy, setting, error);
	if (secret)
		vec_push(&secret->variables,
		         below_home ? xasprintf("%.*s=%s/%s", (int)len, setting->value, home_dir(),
		                                below_home)
		                    : setting->value);
	return secret != NULL;
}

static bool add_service(struct policy *policy, const struct setting *setting, struct error *error)
{
	const char *name = setting->value;

	if (!*name || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-")])
		return setting_fail(error, setting,
		                    "'%s' is not a service's name in a signature, such as bedrock",
		                    name);
	if (streq(name, "s3") || streq(name, "s3express") || skip_prefix(name, "s3-"))
		return setting_fail(
			error, setting,
			"S3 signs by rules of its own, which the gateway does not know");

	struct secret *secret = section_of(policy, setting, error);
	if (secret)
		vec_push(&secret->services, name);
	return secret != NULL;
}

static bool set_attach(struct policy *policy, const struct setting *setting, struct error *error)
{
	size_t len = strspn(setting->value, LETTERS "-");

	if (!len || len > SCHEME_WORD_MAX || setting->value[len])
		return setting_fail(error, setting, "expected one word, such as Bearer");

	struct secret *secret = section_of(policy, setting, error);
	if (secret)
		secret->attach = setting->value;
	return secret != NULL;
}

static bool add_host(struct policy *policy, const struct setting *setting, struct error *error)
{
	struct host_rule *rule = xcalloc(1, sizeof(*rule));
	const char *problem = host_rule_parse(setting->value, rule);

	if (!problem && (rule->scheme || streq(rule->to.host, "*") ||
	                 (rule->is_address && rule->range.bits < 128)))
		problem = "expected HOST or *.DOMAIN, with an optional :PORT";
	if (problem)
		return setting_fail(error, setting, "'%s': %s", setting->value, problem);
	rule->from = setting->from;
	rule->any_port = !rule->to.port;

	struct secret *secret = section_of(policy, setting, error);
	if (secret)
		rule_set_add(&secret->hosts, rule);
	return secret != NULL;
}

static bool add_header(struct policy *policy, const struct setting *setting, struct error *error)
{
	static const char *const structural[] = { "host", "content-length", "transfer-encoding",
		                                  "connection", "upgrade" };
	const char *name = setting->value;
	bool valid = *name && !name[strspn(name, NAME_CHARACTERS)];

	for (size_t i = 0; i < ARRAY_LEN(structural); i++)
		valid &= strcasecmp(name, structural[i]) != 0;
	if (!valid)
		return setting_fail(error, setting, "'%s' is not a header that can carry a secret",
		                    name);

	struct secret *secret = section_of(policy, setting, error);
	if (secret)
		vec_push(&secret->headers, name);
	return secret != NULL;
}

static bool add_parameter(struct policy *policy, const struct setting *setting, struct error *error)
{
	const char *name = setting->value;

	if (!*name || name[strspn(name, NAME_CHARACTERS ".")])
		return setting_fail(error, setting, "'%s' is not the name of a query parameter",
		                    name);

	struct secret *secret = section_of(policy, setting, error);
	if (secret)
		vec_push(&secret->parameters, name);
	return secret != NULL;
}

static bool add_user(struct policy *policy, const struct setting *setting, struct error *error)
{
	/* Not quoted: it may be a name with its password. */
	if (strchr(setting->value, ':'))
		return setting_fail(error, setting, "expected a user name, without a colon");

	struct secret *secret = section_of(policy, setting, error);
	if (secret)
		vec_push(&secret->users, setting->value);
	return secret != NULL;
}

static bool set_stand_in(struct policy *policy, const struct setting *setting, struct error *error)
{
	size_t len = strspn(setting->value, NAME_CHARACTERS ".");

	if (len < 8 || len > 1024 || setting->value[len])
		return setting_fail(
			error, setting,
			"expected 8 to 1024 letters, digits, dots, dashes or underscores");

	struct secret *secret = section_of(policy, setting, error);
	if (secret)
		secret->stand_in = setting->value;
	return secret != NULL;
}

static bool set_lifetime(struct policy *policy, const struct setting *setting, struct error *error)
{
	int64_t ms = 0;
	struct secret *secret =
		setting_lifetime(setting, &ms, error) ? section_of(policy, setting, error) : NULL;

	if (secret)
		secret->lifetime_ms = ms;
	return secret != NULL;
}

const struct key secret_keys[] = {
	{ "from", NULL, "SOURCE", KEY_OPTIONAL, set_source, NULL,
	  "env, env:NAME, file:PATH or command:COMMAND" },
	{ "otherwise", NULL, "SOURCE", KEY_LIST | KEY_OPTIONAL, add_other_source, NULL,
	  "the next source, if a variable, file or program is not there" },
	{ "obeys", NULL, "PATH", KEY_LIST | KEY_PATH | KEY_OPTIONAL, add_obeyed, NULL,
	  "a file or folder that tells its command what to do" },
	{ "unless", NULL, "VARIABLE", KEY_LIST | KEY_COMMAS, add_unless, NULL,
	  "leave the secret out if this variable is set" },
	{ "set", NULL, "NAME=VALUE", KEY_LIST, add_variable, NULL,
	  "a variable to set inside if the secret has a value" },
	{ "host", NULL, "HOST", KEY_LIST | KEY_COMMAS, add_host, NULL,
	  "a host that receives the real value" },
	{ "request", NULL, "RULE", KEY_LIST, add_request, NULL,
	  "methods and a path that may receive it; by default all" },
	{ "sigv4", NULL, "SERVICE", KEY_LIST | KEY_COMMAS, add_service, NULL,
	  "it is an AWS key pair, which signs requests to this service" },
	{ "attach", NULL, "SCHEME", 0, set_attach, NULL,
	  "add it after this word to a request that has no credential" },
	{ "header", NULL, "NAME", KEY_LIST | KEY_COMMAS, add_header, NULL,
	  "the header that carries it; by default Authorization" },
	{ "parameter", NULL, "NAME", KEY_LIST | KEY_COMMAS, add_parameter, NULL,
	  "a query parameter that may carry it too" },
	{ "user", NULL, "NAME", KEY_LIST, add_user, NULL,
	  "a name that may go with it in Basic authentication" },
	{ "lifetime", NULL, "DURATION", 0, set_lifetime, NULL,
	  "how long a value lasts before its source is read again" },
	{ "stand-in", NULL, "TEXT", 0, set_stand_in, NULL,
	  "what the variable holds inside, for a client that checks its form" },
	{ 0 },
};

bool secrets_finish(struct policy *policy, struct error *error)
{
	vec_each(secret, &policy->net.secrets) {
		if (!secret->hosts.all.len &&
		    !providers_have_secret(&policy->net.providers, secret->name))
			return origin_fail(error, &secret->from,
			                   "[secret %s] needs a line 'host = HOST'", secret->name);
		if (secret->services.len && (secret->headers.len || secret->attach))
			return origin_fail(error, &secret->from,
			                   "[secret %s] is a key pair, which signs and is never "
			                   "sent; remove its 'header' and 'attach' lines",
			                   secret->name);
		if (!secret->headers.len)
			vec_push(&secret->headers, "Authorization");
		/* The same in every run, since some clients ask before they use a new key. */
		if (!secret->stand_in)
			secret->stand_in = xasprintf("sbx-stand-in-for-%s", secret->name);
	}
	return true;
}

struct coverage {
	uint16_t port;
	bool found;
};

static void check_port(const struct host_rule *rule, UNUSED unsigned rank, void *data)
{
	struct coverage *coverage = data;

	coverage->found |= host_rule_covers_port(rule, coverage->port);
}

bool secret_covers(const struct secret *secret, const struct endpoint *to)
{
	struct coverage coverage = { to->port };

	if (!secret->absent)
		rule_set_visit_host(&secret->hosts, to->host, check_port, &coverage);
	return coverage.found;
}

bool secret_covers_request(const struct secret *secret, const char *method, const char *target)
{
	auto_url_path struct url_path path = { 0 };
	auto_free char *listed = xasprintf(",%s,", method);

	if (!secret->requests.len)
		return true;
	if (url_path_read(target, strcspn(target, "?"), &path))
		return false;
	vec_each(rule, &secret->requests)
		if ((!(*rule)->methods || strstr((*rule)->methods, listed)) &&
		    url_path_allowed_by(&path, &(*rule)->path))
			return true;
	return false;
}

bool secret_is_renewed(const struct secret *secret)
{
	return !secret->absent &&
	       (secret->lifetime_ms || (secret->services.len && secret->source != SECRET_ENV));
}

bool secret_is_placeholder(const struct secret *secret, const char *value)
{
	size_t len = strspn(value, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz-_");

	return secret->followed && (strlen(value) < 4 || (!value[len] && len <= PLACEHOLDER_MAX));
}

const struct secret *secrets_cover(const secrets *all, const struct endpoint *to)
{
	vec_each(secret, all)
		if (secret_covers(secret, to))
			return secret;
	return NULL;
}

struct secret *secret_named(const secrets *all, const char *name)
{
	vec_each(secret, all)
		if (streq(secret->name, name))
			return secret;
	return NULL;
}
