/* The [provider NAME] sections of a policy. Pure. */
#include "policy/net/provider.h"

#include "policy.h"

bool base_url_parse(const char *text, struct base_url *base)
{
	struct url url;

	if (!url_split(text, &url) || !endpoint_parse(url.authority, url.authority_len, &base->to))
		return false;
	base->https = url.scheme == SCHEME_HTTPS;
	if (!base->to.port)
		base->to.port = scheme_port(url.scheme);
	if (host_is_localhost(base->to.host))
		snprintf(base->to.host, sizeof(base->to.host), "localhost");
	return true;
}

static struct provider *provider_of(struct policy *policy, const struct setting *setting)
{
	vec_each(provider, &policy->net.providers.all)
		if (streq((*provider)->name, setting->section_name))
			return *provider;

	struct provider *provider = xcalloc(1, sizeof(*provider));
	provider->name = setting->section_name;
	return *vec_push(&policy->net.providers.all, provider);
}

static bool add_host(struct policy *policy, const struct setting *setting, struct error *error)
{
	char name[HOST_MAX + 1];

	if (!host_name_read(setting->value, strlen(setting->value), name))
		return setting_fail(error, setting, "'%.200s' is not a host's name",
		                    setting->value);
	vec_push(&provider_of(policy, setting)->hosts, xstrdup(name));
	vec_push(&provider_of(policy, setting)->host_files, setting->from.file);
	return true;
}

/* For the keys that only add to a list, whose offset is the key's variant. */
static bool add_item(struct policy *policy, const struct setting *setting,
                     UNUSED struct error *error)
{
	vec_push((strings *)((char *)provider_of(policy, setting) + setting->key->variant),
	         setting->value);
	return true;
}

static bool add_secret(struct policy *policy, const struct setting *setting, struct error *error)
{
	return require_variable(setting, setting->value, error) && add_item(policy, setting, error);
}

char *login_request_rule(const char *request, const struct base_url *base)
{
	const char *path = strchrnul(request, '/');
	struct url url;

	url_split(base->text, &url);
	return xasprintf("%.*s%s://%s%.*s%s", (int)(path - request), request,
	                 scheme_name(url.scheme), endpoint_text(&base->to, 0).text,
	                 (int)(strlen(url.rest) - has_suffix(url.rest, "/")), url.rest, path);
}

static bool add_login_request(struct policy *policy, const struct setting *setting,
                              struct error *error)
{
	const struct base_url base = { .to = { "host" }, .text = "https://host" };
	auto_free char *text = login_request_rule(setting->value, &base);
	struct host_rule rule = { 0 };
	const char *problem =
		strchr(setting->value, '/')
			? host_rule_parse(text, &rule)
			: "expected a path after any methods, as in POST /v1/messages";

	host_rule_free(&rule);
	return problem ? setting_fail(error, setting, "'%.200s': %s", setting->value, problem)
	               : add_item(policy, setting, error);
}

static bool set_arguments(struct policy *policy, const struct setting *setting, struct error *error)
{
	if (!*setting->value || strpbrk(setting->value, ".:*?[ \t"))
		return setting_fail(error, setting,
		                    "expected the name of a key beside the command, such as args");
	provider_of(policy, setting)->arguments = setting->value;
	return true;
}

static bool set_lifetime(struct policy *policy, const struct setting *setting, struct error *error)
{
	return setting_lifetime(setting, &provider_of(policy, setting)->lifetime_ms, error);
}

/*
 * Add the selector that `text` spells: VARIABLE or SETTINGS:KEY. A switch may go on with "unless
 * VALUE...", and a condition with "is VALUE...". Returns NULL on an error.
 */
static const struct selector *read_selector(struct policy *policy, const struct setting *setting,
                                            const char *text, enum selector_kind kind,
                                            struct error *error)
{
	const char *rest = text + strcspn(text, " \t");
	const char *colon = memchr(text, ':', (size_t)(rest - text));
	const char *name = colon ? colon + 1 : text;
	const char *word = kind == SELECTOR_SWITCH      ? "unless "
	                   : kind == SELECTOR_CONDITION ? "is "
	                                                : NULL;
	struct selector selector = {
		.kind = kind,
		.provider = provider_of(policy, setting),
		.settings = colon ? xstrndup(text, (size_t)(colon - text)) : NULL,
		.name = xstrndup(name, (size_t)(rest - name)),
		.values = word ? skip_prefix(rest + strspn(rest, " \t"), word) : NULL,
		.from = setting->from,
	};
	bool in_table = kind == SELECTOR_HEADER || kind == SELECTOR_HEADER_VARIABLE;

	if (!*selector.name || (*rest && !selector.values))
		setting_fail(error, setting, "'%.200s' is not VARIABLE or SETTINGS:KEY%s%s%s", text,
		             word ? ", with an optional '" : "", word ?: "",
		             word ? "VALUE...'" : "");
	else if (in_table && !(colon && has_suffix(text, ".*")))
		setting_fail(error, setting, "'%.200s' is not SETTINGS:TABLE.*", text);
	else if (kind == SELECTOR_KEY && !colon)
		setting_fail(error, setting,
		             "'%.200s' is not SETTINGS:KEY; a variable is a 'secret'", text);
	else if (kind == SELECTOR_HEADERS && colon)
		setting_fail(error, setting, "'%.200s' is not a variable; a table is a 'header'",
		             text);
	else if (colon || require_variable(setting, selector.name, error))
		return vec_push(&policy->net.providers.selectors, selector);
	return NULL;
}

static bool add_selector(struct policy *policy, const struct setting *setting, struct error *error)
{
	const struct selector *selector =
		read_selector(policy, setting, setting->value, setting->key->variant, error);

	if (selector && selector->kind == SELECTOR_CONDITION)
		vec_push(&selector->provider->when, *selector);
	return selector != NULL;
}

/* URL [if CONDITION]. What its braces name goes with it, as a detail. */
static bool add_default_url(struct policy *policy, const struct setting *setting,
                            struct error *error)
{
	const char *text = setting->value, *rest = text + strcspn(text, " \t");
	const char *condition = skip_prefix(rest + strspn(rest, " \t"), "if ");
	struct default_url url = { .text = xstrndup(text, (size_t)(rest - text)) };
	struct url parts;

	if (!url_split(url.text, &parts) || parts.user || (*rest && !condition))
		return setting_fail(error, setting,
		                    "expected a URL without a login, and an optional 'if NAME is "
		                    "VALUE...'");
	for (const char *at = url.text; (at = strchr(at, '{'));) {
		size_t len = strcspn(++at, "}");
		auto_free char *name = xstrndup(at, len);

		if (!at[len])
			return setting_fail(error, setting, "'%.200s' lacks a '}'", text);
		if (!read_selector(policy, setting, name, SELECTOR_DETAIL, error))
			return false;
	}
	if (condition) {
		const struct selector *selector =
			read_selector(policy, setting, condition, SELECTOR_CONDITION, error);

		if (!selector)
			return false;
		url.condition = *selector;
	}
	vec_push(&provider_of(policy, setting)->default_urls, url);
	return true;
}

#define NAMES (KEY_LIST | KEY_COMMAS)
#define LIST(member) offsetof(struct provider, member)

const struct key provider_keys[] = {
	{ "host", NULL, "HOST", NAMES, add_host, NULL, "where its requests go by default" },
	{ "secret", NULL, "NAME", NAMES, add_secret, NULL,
	  "a secret that goes where its base URL leads", LIST(secrets) },
	{ "login", NULL, "NAME", NAMES, add_item, NULL,
	  "a secret or login that goes there only if there is no key", LIST(logins) },
	{ "login-request", NULL, "RULE", KEY_LIST, add_login_request, NULL,
	  "methods and a path below the base URL that get such a login", LIST(login_requests) },
	{ "url", NULL, "NAME", NAMES, add_selector, NULL,
	  "a variable or setting that holds its base URL", SELECTOR_URL },
	{ "default-url", NULL, "URL", KEY_LIST, add_default_url, NULL,
	  "its base URL if none is set, with {NAME} for a value" },
	{ "url-needs", NULL, "PATH", KEY_LIST | KEY_PATH | KEY_OPTIONAL, add_item, NULL,
	  "a file that must come in with a base URL", LIST(url_needs) },
	{ "switch", NULL, "NAME", NAMES, add_selector, NULL,
	  "a variable or setting that chooses another provider", SELECTOR_SWITCH },
	{ "when", NULL, "NAME", NAMES, add_selector, NULL,
	  "a choice without which the section does not count", SELECTOR_CONDITION },
	{ "detail", NULL, "NAME", NAMES, add_selector, NULL,
	  "a variable or setting that comes in with it", SELECTOR_DETAIL },
	{ "key", NULL, "NAME", NAMES, add_selector, NULL, "a setting that holds its key",
	  SELECTOR_KEY },
	{ "key-variable", NULL, "NAME", NAMES, add_selector, NULL,
	  "a setting that names the variable with its key", SELECTOR_KEY_VARIABLE },
	{ "key-command", NULL, "NAME", NAMES, add_selector, NULL,
	  "a variable or setting with a command that prints its key", SELECTOR_KEY_COMMAND },
	{ "key-arguments", NULL, "KEY", 0, set_arguments, NULL,
	  "that setting is a program, and this key beside it lists its arguments" },
	{ "key-lifetime", NULL, "DURATION", 0, set_lifetime, NULL,
	  "how long a key lasts before that command runs again" },
	{ "key-header", NULL, "NAME", NAMES, add_item, NULL,
	  "a header that carries such a key, beside Authorization", LIST(key_headers) },
	{ "header", NULL, "NAME", NAMES, add_selector, NULL, "a table of headers in its settings",
	  SELECTOR_HEADER },
	{ "header-variable", NULL, "NAME", NAMES, add_selector, NULL,
	  "a table of headers, each with the name of a variable", SELECTOR_HEADER_VARIABLE },
	{ "headers", NULL, "NAME", NAMES, add_selector, NULL,
	  "a variable that holds a list of headers", SELECTOR_HEADERS },
	{ "ignore", NULL, "NAME", NAMES, add_item, NULL, "run without this variable or setting",
	  LIST(ignored) },
	{ "pass", NULL, "NAME", NAMES, add_item, NULL,
	  "let this switch in, although sbx cannot follow it", LIST(passed) },
	{ 0 },
};

bool selector_matches(const struct selector *selector, const char *id)
{
	if (!selector->settings)
		return streq(id, selector->name);

	const char *rest = skip_prefix(id, selector->settings);
	return rest && *rest == ':' && key_is_listed(rest + 1, selector->name);
}

bool providers_have_secret(const struct provider_policy *providers, const char *name)
{
	vec_each(provider, &providers->all)
		if (strings_contain(&(*provider)->secrets, name) ||
		    strings_contain(&(*provider)->logins, name))
			return true;
	return false;
}

bool providers_ignore(const struct provider_policy *providers, const char *id)
{
	vec_each(provider, &providers->all)
		if (strings_contain(&(*provider)->ignored, id))
			return true;
	return false;
}

const struct followed_host *providers_find_host(const struct provider_policy *providers,
                                                const char *host, uint16_t port)
{
	vec_each(followed, &providers->followed)
		if (streq(followed->url.to.host, host) && (!port || followed->url.to.port == port))
			return followed;
	return NULL;
}

static bool is_selected(const struct provider_policy *providers, const char *name)
{
	vec_each(selector, &providers->selectors)
		if (selector->settings && streq(selector->settings, name))
			return true;
	return false;
}

bool providers_read(const struct provider_policy *providers, const struct tool_settings *tool)
{
	return tool->variables || is_selected(providers, tool->name);
}

bool providers_finish(struct policy *policy, struct error *error)
{
	struct provider_policy *providers = &policy->net.providers;

	vec_each(tool, &policy->tools) {
		if (!providers_read(providers, tool))
			continue;
		if (!tool->format || !tool->format->scan)
			return origin_fail(
				error, &tool->from,
				"[settings %s] needs a line 'format = json', toml or lines",
				tool->name);
		vec_push(&providers->settings, *tool);
	}
	vec_each(selector, &providers->selectors) {
		const struct provider *provider = selector->provider;

		if (selector->settings && selector->kind != SELECTOR_CONDITION &&
		    !tool_settings_find(policy, selector->settings))
			return origin_fail(error, &selector->from,
			                   "there is no section [settings %s]; add one",
			                   selector->settings);
		if (selector->kind == SELECTOR_KEY_COMMAND && !provider->secrets.len &&
		    !(selector->settings && provider->arguments))
			return origin_fail(error, &selector->from,
			                   "[provider %s] needs a line 'secret = NAME'",
			                   provider->name);
	}
	return true;
}
