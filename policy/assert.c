/* The [assert] section. Pure. */
#include "policy/assert.h"

#include "base/dirs.h"
#include "policy.h"
#include "policy/net/graphql.h"
#include "policy/profile/expand.h"

#define BLANKS " \t"
#define ASSERTIONS_MAX 10000

/* The first word, with `text` moved to the next. */
static char *take_word(const char **text)
{
	size_t len = strcspn(*text, BLANKS);
	char *word = xstrndup(*text, len);

	*text += len + strspn(*text + len, BLANKS);
	return word;
}

static bool read_path(const struct policy *policy, const struct setting *setting, const char *text,
                      const char **out, struct error *error)
{
	auto_free char *path = unquote(text);
	const char *in_home = streq(path, "~") ? "" : skip_prefix(path, "~/");

	/* These would name a missing file, which any policy refuses. */
	if ((*path == '~' && !in_home) || *path == '$')
		return setting_fail(error, setting, "'%.200s': only ~/ and ${NAME} expand", path);
	if (strpbrk(path, "*?"))
		return setting_fail(error, setting,
		                    "'%.200s' has a wildcard; name one path to a line", path);
	*out = in_home ? path_join(home_dir(), in_home) : path_join(policy->workspace, path);
	return true;
}

static bool is_url(const char *text)
{
	struct endpoint to;
	struct url url;

	return !strpbrk(text, BLANKS) && url_split(text, &url) &&
	       endpoint_parse(url.authority, url.authority_len, &to);
}

/* TYPE FIELD URL, which is a POST to that URL. */
static bool read_graphql(const char *text, struct assertion *assertion)
{
	auto_free char *type = take_word(&text);
	auto_free char *name = take_word(&text);
	struct graphql_field *field = xcalloc(1, sizeof(*field));

	assertion->kind = ASSERT_REQUEST;
	assertion->method = "POST";
	assertion->field = field;
	assertion->target = text;
	if (graphql_field_parse(type, name, field) && is_url(text))
		return true;
	free(field);
	return false;
}

static bool read_target(const struct policy *policy, const struct setting *setting,
                        struct assertion *assertion, struct error *error)
{
	const char *rest = setting->value;
	auto_free char *verb = take_word(&rest);
	struct endpoint to;

	if (streq(verb, "sign")) {
		assertion->kind = ASSERT_SIGN;
		assertion->target = rest;
		return !*rest;
	}
	if (*rest && (streq(verb, "read") || streq(verb, "write"))) {
		assertion->kind = streq(verb, "read") ? ASSERT_READ : ASSERT_WRITE;
		return read_path(policy, setting, rest, &assertion->target, error);
	}
	if (streq(verb, "graphql"))
		return read_graphql(rest, assertion);
	if (streq(verb, "push")) {
		assertion->kind = ASSERT_PUSH;
		assertion->target = rest;
		/* A name that no ref can have would be refused by any policy. */
		return *rest && !strpbrk(rest + (*rest == ':'), BLANKS "*?[:~^'\"");
	}
	assertion->kind = streq(verb, "request") ? ASSERT_REQUEST : ASSERT_CONNECT;
	assertion->method = assertion->kind == ASSERT_REQUEST ? take_word(&rest) : NULL;
	assertion->target = rest;
	if (assertion->method)
		return is_url(rest);
	return streq(verb, "connect") && endpoint_parse(rest, strlen(rest), &to);
}

static bool add_assertion(struct policy *policy, const struct setting *setting, struct error *error)
{
	struct assertion assertion = { .allowed = setting->key->variant,
		                       .text = setting->value,
		                       .from = setting->from };

	if (!read_target(policy, setting, &assertion, error))
		return setting_fail(
			error, setting,
			"'%.200s' is not valid; write read PATH, write PATH, connect HOST:PORT, "
			"push BRANCH, sign, graphql TYPE FIELD URL or request METHOD URL",
			setting->value);
	if (policy->assertions.len == ASSERTIONS_MAX)
		return setting_fail(error, setting, "more than %d assertions", ASSERTIONS_MAX);
	vec_push(&policy->assertions, assertion);
	return true;
}

const struct key assert_keys[] = {
	{ "allowed", NULL, "ACCESS", KEY_LIST, add_assertion, always_tightens,
	  "what 'sbx check' must find allowed", true },
	{ "refused", NULL, "ACCESS", KEY_LIST, add_assertion, always_tightens,
	  "what 'sbx check' must find refused", false },
	{ 0 },
};
