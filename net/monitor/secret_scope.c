/* Filling in a secret's `request` lines. Runs in the monitor, once the run's variables are known.
 */
#include "net/monitor/secret_scope.h"

#include "base/err.h"
#include "policy/die.h"

/* With anything else, a value could be a wildcard or more than one name of a path. */
#define VALUE_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.:"

/* The rule with each {NAME} replaced; or NULL, and the name in `unset`. */
static char *fill(const struct host_rule *rule, const struct env_policy *env, struct buf *unset)
{
	auto_buf struct buf filled = { 0 };
	const char *text = rule->text;

	for (const char *open, *close; (open = strchr(text, '{')) && (close = strchr(open, '}'));
	     text = close + 1) {
		auto_free char *name = xstrndup(open + 1, (size_t)(close - open - 1));
		const char *value = env_get(env, name);

		if (!value || !*value) {
			if (!strstr(buf_str(unset), name))
				buf_printf(unset, "%s%s", unset->len ? " or " : "", name);
			return NULL;
		}
		if (value[strspn(value, VALUE_CHARACTERS)])
			origin_die(
				&rule->from,
				"%s is part of a path, and may hold only letters, digits and -_.:",
				name);
		buf_printf(&filled, "%.*s%s", (int)(open - text), text, value);
	}
	buf_puts(&filled, text);
	return buf_take(&filled);
}

void secret_scope_fill(struct secret *secret, const struct env_policy *env)
{
	auto_buf struct buf unset = { 0 };
	host_rules filled = { 0 };

	vec_each(rule, &secret->requests) {
		char *text = fill(*rule, env, &unset);

		if (!text)
			continue;

		struct host_rule *made = xcalloc(1, sizeof(*made));
		const char *problem = secret_request_parse(text, made);
		if (problem)
			origin_die(&(*rule)->from, "'%s': %s", text, problem);
		vec_push(&filled, made);
	}
	/* No line at all would mean every request. */
	if (secret->requests.len && !filled.len)
		origin_die(&secret->requests.at[0]->from,
		           "[secret %s] goes only to a path that a variable names; set %s",
		           secret->name, unset.data);
	secret->requests = filled;
}
