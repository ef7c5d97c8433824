/* The values of a provider's settings. Pure; any may be a credential, so none is copied. */
#include "policy/net/provider_values.h"

#include <ctype.h>

#include "base/text/credential.h"
#include "base/text/redact.h"
#include "policy.h"

#define VARIABLE_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

bool value_is_false(const char *value)
{
	static const char *const words[] = { "0", "false", "no", "off", "null" };

	for (size_t i = 0; i < ARRAY_LEN(words); i++)
		if (strcasecmp(value, words[i]) == 0)
			return true;
	return !value[strspn(value, " \t\r\n")];
}

bool value_changes_nothing(const struct selector *selector, const char *value)
{
	struct base_url url;

	if (selector->kind == SELECTOR_URL && base_url_parse(value, &url))
		return url.https && url.to.port == HTTPS_PORT &&
		       strings_contain(&selector->provider->hosts, url.to.host);
	return value_is_false(value) ||
	       (selector->values && key_is_listed(value, selector->values));
}

bool value_may_hold_credential(const struct policy *policy, const char *value)
{
	return (strstr(value, "://") && strpbrk(value, "@?")) || strchr(value, '\n') ||
	       credential_announced(value, policy->env.token_prefixes);
}

char *value_reference(const char *value, const char **rest)
{
	const char *braced = skip_prefix(value, "{env:") ?: skip_prefix(value, "${");
	const char *name = braced ?: skip_prefix(value, "$");
	size_t len = name ? strspn(name, VARIABLE_CHARACTERS) : 0;

	/* A key may start with a dollar too, but is not all capitals. */
	if (!len ||
	    (braced ? name[len] != '}' : strpbrk(name, "abcdefghijklmnopqrstuvwxyz") != NULL))
		return NULL;
	*rest = name + len + (braced != NULL);
	return xstrndup(name, len);
}

size_t header_length(const char *text)
{
	for (const char *at = text; *(at += strcspn(at, "\r\n,")); at++) {
		const char *next = at + 1 + strspn(at + 1, " \t");
		size_t len = strspn(next, VARIABLE_CHARACTERS "-.");

		if (*at != ',' || (len && next[len] == ':' && next[len + 1] != '/'))
			return (size_t)(at - text);
	}
	return strlen(text);
}

size_t echoed_word(const char *command, size_t *len)
{
	const char *word = skip_prefix(command, "echo ");

	if (!word)
		return 0;

	const char *quote = *word == '"' ? "\"" : *word == '\'' ? "'" : "";
	word += strlen(quote);
	*len = strspn(word, VARIABLE_CHARACTERS "-.+/=:");
	return *len && *word != '-' && streq(word + *len, quote) ? (size_t)(word - command) : 0;
}

const char *header_secret(const struct policy *policy, const char *header, const char *value)
{
	const char *token = skip_prefix(value, "Bearer ") ?: value;

	if (!*token || skip_prefix(token, STAND_IN_PREFIX))
		return NULL;
	return token != value || strpbrk(value, "${") || strcasestr(header, "cookie") ||
	                       name_suggests_secret(header, strlen(header)) ||
	                       credential_in(header, value, policy->env.token_prefixes)
	               ? token
	               : NULL;
}

char *stand_in_for(const char *name)
{
	char *text = xasprintf(STAND_IN_PREFIX "%s", name);

	for (char *c = text; *c; c++)
		if (!isalnum((unsigned char)*c) && !strchr("._", *c))
			*c = '-';
	return text;
}

char *selector_instance(const struct selector *selector, const char *id)
{
	const char *star = strchr(selector->name, '*');
	bool is_table =
		selector->kind == SELECTOR_HEADER || selector->kind == SELECTOR_HEADER_VARIABLE;

	if (!star || (is_table && !star[1]))
		return xstrdup("");

	auto_free char *before = xstrndup(selector->name, (size_t)(star - selector->name));
	auto_free char *after = xstrndup(star + 1, strcspn(star + 1, "*?["));
	const char *start = skip_prefix(strchr(id, ':') + 1, before) ?: "";
	const char *end = *after ? strstr(start, after) : NULL;
	return xstrndup(start, end ? (size_t)(end - start) : strlen(start));
}

const struct tool_settings *provider_settings_at(const struct policy *policy, const char *path)
{
	vec_each(tool, &policy->net.providers.settings) {
		vec_each(line, &tool->files) {
			auto_free char *variable = settings_file_variable(*line);
			auto_free char *file =
				settings_file_path(*line, variable ? getenv(variable) : NULL);

			if (file && streq(file, path))
				return tool;
		}
	}
	return NULL;
}

static char *copied_value(const struct policy *policy, const struct selector *selector,
                          const char *id, const char *value)
{
	auto_free char *stand_in = stand_in_for(id);

	if (providers_ignore(&policy->net.providers, id))
		return xstrdup("");
	/* A variable comes in through the environment, where a flag can override it. */
	if (!selector->settings)
		return selector->kind == SELECTOR_DETAIL || selector->kind == SELECTOR_CONDITION
		               ? NULL
		               : xstrdup("");
	if (value_is_false(value) || skip_prefix(value, STAND_IN_PREFIX))
		return NULL;
	if (selector->kind == SELECTOR_KEY)
		return xstrdup(stand_in);
	if (selector->kind == SELECTOR_KEY_COMMAND)
		return xasprintf("echo %s", stand_in);
	if (selector->kind == SELECTOR_KEY_VARIABLE || selector->kind == SELECTOR_HEADER_VARIABLE)
		return xstrdup(env_name_is_valid(value, strlen(value)) ? value : "");
	/* A gateway's path often has an account's number, which looks like a token. */
	if (selector->kind == SELECTOR_URL && !value_may_hold_credential(policy, value))
		return xstrdup(value);
	if (selector->kind != SELECTOR_HEADER)
		return NULL;

	const char *secret = header_secret(policy, strrchr(id, '.') + 1, value);
	return secret ? xasprintf("%.*s%s", (int)(secret - value), value, stand_in)
	              : xstrdup(value);
}

const char *provider_arguments_key(const struct policy *policy, const struct tool_settings *tool,
                                   const char *name)
{
	vec_each(selector, &policy->net.providers.selectors)
		if (selector->kind == SELECTOR_KEY_COMMAND && selector->settings &&
		    streq(selector->settings, tool->name) && key_is_listed(name, selector->name))
			return selector->provider->arguments;
	return NULL;
}

char *provider_copy_value(const struct policy *policy, const struct tool_settings *tool,
                          const char *name, const char *value)
{
	const char *variable = tool->variables ? skip_prefix(name, tool->variables) : NULL;
	char *copied = NULL;

	vec_each(selector, &policy->net.providers.selectors) {
		if (copied || (selector->settings ? !streq(selector->settings, tool->name) ||
		                                            !key_is_listed(name, selector->name)
		                                  : !variable || !streq(variable, selector->name)))
			continue;

		auto_free char *key = xasprintf("%s:%s", tool->name, name);
		copied = copied_value(policy, selector, selector->settings ? key : variable, value);
	}
	return copied;
}
