/* The [env] section, and the command's environment. */
#include "policy/env.h"

#include <ctype.h>

#include "base/dirs.h"
#include "base/text/credential.h"
#include "policy.h"
#include "policy/env_memory.h"
#include "policy/profile/expand.h"

bool env_name_is_valid(const char *name, size_t len)
{
	for (size_t i = 0; i < len; i++)
		if (!isalnum((unsigned char)name[i]) && name[i] != '_')
			return false;
	return len && !isdigit((unsigned char)name[0]);
}

static size_t name_length(const char *entry)
{
	return (size_t)(strchrnul(entry, '=') - entry);
}

static bool same_name(const char *a, const char *b)
{
	size_t len = name_length(a);

	return strncmp(a, b, len) == 0 && name_length(b) == len;
}

void env_set(struct env_policy *env, const char *name, const char *value)
{
	const char *entry = value ? xasprintf("%s=%s", name, value) : xstrdup(name);

	vec_each(old, &env->set) {
		if (same_name(*old, name)) {
			*old = entry;
			return;
		}
	}
	vec_push(&env->set, entry);
}

void policy_set_env(struct policy *policy, const char *name, const char *value)
{
	env_set(&policy->env, name, value);
}

static bool add_pass(struct policy *policy, const struct setting *setting, struct error *error)
{
	const char *name = setting->value;

	if (!streq(name, "*") && !env_name_is_valid(name, strlen(name) - has_suffix(name, "*")))
		return setting_fail(
			error, setting, "'%.*s' is not a variable's name; write NAME or PREFIX*%s",
			(int)name_length(name), name, strchr(name, '=') ? ", or use env.set" : "");
	vec_push(&policy->env.pass, name);
	return true;
}

static bool add_set(struct policy *policy, const struct setting *setting, struct error *error)
{
	const char *entry = setting->value;
	size_t len = strcspn(entry, "= \t");
	const char *equals = entry + len + strspn(entry + len, " \t");

	if (*equals != '=' || !env_name_is_valid(entry, len))
		return setting_fail(error, setting, "'%.*s' is not valid; write NAME=VALUE",
		                    (int)name_length(entry), entry);

	auto_free char *name = xstrndup(entry, len);
	if (setting->literal) {
		policy_set_env(policy, name, equals + 1);
		return true;
	}

	auto_free char *value = unquote(equals + 1 + strspn(equals + 1, " \t"));
	bool in_home = value[0] == '~' && (!value[1] || value[1] == '/');
	auto_free char *full = xasprintf("%s%s", in_home ? home_dir() : "", value + in_home);
	policy_set_env(policy, name, full);
	return true;
}

static bool add_entry(strings *list, const struct setting *setting, struct error *error)
{
	const char *entry = setting->value;

	if (!strchr(entry, '=') || !env_name_is_valid(entry, name_length(entry)))
		return setting_fail(error, setting, "'%.*s' is not valid; write NAME=VALUE",
		                    (int)name_length(entry), entry);
	vec_push(list, entry);
	return true;
}

static bool add_offline(struct policy *policy, const struct setting *setting, struct error *error)
{
	return add_entry(&policy->env.offline, setting, error);
}

static bool add_allowlisted(struct policy *policy, const struct setting *setting,
                            struct error *error)
{
	return add_entry(&policy->env.allowlisted, setting, error);
}

static bool add_home_moved(struct policy *policy, const struct setting *setting,
                           struct error *error)
{
	if (!env_name_is_valid(setting->value, strlen(setting->value)))
		return add_entry(&policy->env.home_moved, setting, error);
	vec_push(&policy->env.home_moved, setting->value);
	return true;
}

bool require_variable(const struct setting *setting, const char *name, struct error *error)
{
	if (!env_name_is_valid(name, strlen(name)))
		return setting_fail(error, setting, "'%.200s' is not the name of a variable", name);
	return true;
}

static bool add_copy(struct policy *policy, const struct setting *setting, struct error *error)
{
	return setting_add_words(setting, &policy->env.copy, error);
}

static bool add_token_prefix(struct policy *policy, const struct setting *setting,
                             struct error *error)
{
	return setting_add_words(setting, &policy->env.token_prefixes, error);
}

/* The key's variant is the offset of its list in the struct. */
static bool add_names(struct policy *policy, const struct setting *setting, struct error *error)
{
	size_t stars = 0;

	for (const char *at = setting->value; *at; at++) {
		stars = *at == ' ' ? 0 : stars + (*at == '*');
		if (stars > 1 ||
		    (!isalnum((unsigned char)*at) && *at != ' ' && *at != '_' && *at != '*'))
			return setting_fail(
				error, setting,
				"'%.*s' is not valid; write names between spaces, with at "
				"most one * in each",
				(int)name_length(setting->value), setting->value);
	}
	return setting_add_words(
		setting, (const char **)((char *)&policy->env + setting->key->variant), error);
}

static bool add_move(struct policy *policy, const struct setting *setting, struct error *error)
{
	size_t len = strcspn(setting->value, " \t");
	const char *folder = setting->value + len + strspn(setting->value + len, " \t");
	const char *in_home = skip_prefix(folder, "~/");
	auto_free char *word = xstrndup(setting->value, len);
	const char *end = word + strcspn(word, "=/");

	if (!env_name_is_valid(word, (size_t)(end - word)) || (*end == '=' && !strchr(end, ':')) ||
	    !in_home || !*in_home)
		return setting_fail(error, setting,
		                    "'%.200s' is not valid; write NAME ~/FOLDER, or "
		                    "NAME=SETTINGS:KEY ~/FOLDER, or NAME/FOLDER ~/FOLDER",
		                    setting->value);
	vec_push(&policy->env.moves,
	         (struct moved_folder){ .name = xstrndup(word, (size_t)(end - word)),
	                                .below = *end == '/' ? xstrdup(end + 1) : NULL,
	                                .usual = path_join(home_dir(), in_home),
	                                .setting = *end == '=' ? xstrdup(end + 1) : NULL,
	                                .from = setting->from });
	return true;
}

const char *const ca_bundle_variables[] = {
#include "data/ca-bundle-variables.words.inc"
	NULL
};
const char *const ca_extra_variables[] = {
#include "data/ca-extra-variables.words.inc"
	NULL
};

const struct key env_keys[] = {
	[KEY_ENV_PASS] = { "pass", "env", "NAME[=VALUE]", KEY_LIST | KEY_COMMAS, add_pass, NULL,
	                   "pass a variable in, or set it" },
	[KEY_ENV_SET] = { "set", NULL, "NAME=VALUE", KEY_LIST | KEY_OPTIONAL, add_set, NULL,
	                  "set a variable inside" },
	{ .name = "copy",
	  .argument = "NAME...",
	  .traits = KEY_LIST,
	  .apply = add_copy,
	  .help = "pass variables in without the logins in their URLs" },
	{ .name = "screen",
	  .argument = "NAME...",
	  .traits = KEY_LIST,
	  .apply = add_names,
	  .variant = offsetof(struct env_policy, screen),
	  .help = "pass variables in unless they hold a credential" },
	{ .name = "if-readable",
	  .argument = "NAME...",
	  .traits = KEY_LIST,
	  .apply = add_names,
	  .variant = offsetof(struct env_policy, if_readable),
	  .help = "pass screened variables only if their paths can be read" },
	{ .name = "if-writable",
	  .argument = "NAME...",
	  .traits = KEY_LIST,
	  .apply = add_names,
	  .variant = offsetof(struct env_policy, if_writable),
	  .help = "pass screened variables only if their folders can be written" },
	{ .name = "jobserver",
	  .argument = "NAME...",
	  .traits = KEY_LIST,
	  .apply = add_names,
	  .variant = offsetof(struct env_policy, jobserver),
	  .help = "let in the jobserver that these variables name" },
	{ .name = "moves",
	  .argument = "NAME ~/FOLDER",
	  .traits = KEY_LIST,
	  .apply = add_move,
	  .help = "pass a variable that moves a folder, and move its rules" },
	{ .name = "memory",
	  .argument = "NAME=TEXT",
	  .traits = KEY_LIST,
	  .apply = env_add_memory,
	  .help = "tell a runtime the limit on memory" },
	{ .name = "offline",
	  .argument = "NAME=VALUE",
	  .traits = KEY_LIST,
	  .apply = add_offline,
	  .help = "set a variable that has no value, if no host is allowed" },
	{ .name = "allowlisted",
	  .argument = "NAME=VALUE",
	  .traits = KEY_LIST,
	  .apply = add_allowlisted,
	  .help = "the same, if only some hosts are allowed" },
	{ .name = "home-moved",
	  .argument = "NAME[=VALUE]",
	  .traits = KEY_LIST,
	  .apply = add_home_moved,
	  .help = "set a variable, or move its path, if HOME is another path inside" },
	{ .name = "token-prefix",
	  .argument = "PREFIX...",
	  .traits = KEY_LIST,
	  .apply = add_token_prefix,
	  .tightens = always_tightens,
	  .help = "take a word that starts so for a credential" },
	{ 0 },
};

static const char *find_set(const struct env_policy *env, const char *name)
{
	vec_each(entry, &env->set)
		if (same_name(*entry, name))
			return *entry;
	return NULL;
}

bool env_is_set(const struct env_policy *env, const char *name)
{
	return find_set(env, name) != NULL;
}

static bool matches(const char *pattern, size_t len, const char *entry)
{
	const char *star = memchr(pattern, '*', len);
	size_t name_len = name_length(entry);
	size_t head = star ? (size_t)(star - pattern) : len, tail = star ? len - head - 1 : 0;

	return (star ? name_len >= head + tail : name_len == len) &&
	       memcmp(pattern, entry, head) == 0 &&
	       memcmp(pattern + len - tail, entry + name_len - tail, tail) == 0;
}

/* Whether a word that starts with `start` matches. Its last character rules most out at once. */
static bool has_match(const char *list, const char *start, const char *entry)
{
	char last = strchrnul(entry, '=')[-1];

	for (const char *at = list; (at = strstr(at, start));) {
		const char *word = at + 1;

		at = strchrnul(word, ' ');
		if ((at[-1] == last || at[-1] == '*') && matches(word, (size_t)(at - word), entry))
			return true;
	}
	return false;
}

bool env_is_listed(const char *list, const char *entry)
{
	if (!list || !*entry || *entry == '=')
		return false;
	return ((*list == *entry || *list == '*') && matches(list, strcspn(list, " "), entry)) ||
	       has_match(list, (char[]){ ' ', *entry, '\0' }, entry) ||
	       has_match(list, " *", entry);
}

const struct setting *env_line_for(const struct policy *policy, const char *key, const char *name)
{
	for (size_t i = policy->settings.len; i-- > 0;) {
		const struct setting *line = &policy->settings.at[i];

		if (setting_is(line, env_keys, key) &&
		    (streq(key, "set") ? matches(line->value, strcspn(line->value, "= \t"), name)
		                       : env_is_listed(line->value, name)))
			return line;
	}
	return NULL;
}

const struct moved_folder *env_move_of(const struct env_policy *env, const char *name)
{
	vec_each(folder, &env->moves)
		if (*folder->name == *name && same_name(folder->name, name))
			return folder;
	return NULL;
}

const struct held_variable *env_held(const struct env_policy *env, const char *name)
{
	vec_each(held, &env->held)
		if (same_name(held->name, name))
			return held;
	return NULL;
}

static bool passes_screen(const struct env_policy *env, const char *entry, const char *value)
{
	if ((!env_is_listed(env->screen, entry) && !env_move_of(env, entry)) ||
	    env_held(env, entry))
		return false;

	auto_free char *name = xstrndup(entry, name_length(entry));
	return !credential_in(name, value, env->token_prefixes);
}

/* `entry` is a name, or starts with one. */
static bool is_passed(const struct env_policy *env, const char *entry, const char *value)
{
	vec_each(pattern, &env->pass)
		if ((**pattern == *entry || **pattern == '*') &&
		    matches(*pattern, strlen(*pattern), entry))
			return true;
	return passes_screen(env, entry, value);
}

const char *env_get(const struct env_policy *env, const char *name)
{
	const char *entry = find_set(env, name);

	if (entry)
		return entry[strlen(name)] ? entry + strlen(name) + 1 : NULL;

	const char *value = getenv(name);
	return value && is_passed(env, name, value) ? value : NULL;
}

const char *policy_get_env(const struct policy *policy, const char *name)
{
	return env_get(&policy->env, name);
}

static bool reaches_a_host(const struct net_policy *net)
{
	return net->mode == NET_HOST ||
	       (net->mode == NET_ALLOWLIST && (net->rules.all.len || net->allow_from.len ||
	                                       net->forwards.len || net->providers.all.len));
}

/* Some tools read a name in either case, so the user's NAME beats a line for "name". */
static bool has_value(const struct env_policy *env, const char *name)
{
	auto_free char *upper = xstrdup(name);

	for (char *at = upper; *at; at++)
		*at = (char)toupper((unsigned char)*at);
	return env_get(env, name) || env_get(env, upper);
}

/* The lines go from the last up, so that the last for a name counts. */
void env_tell_offline(struct policy *policy)
{
	const strings *lines =
		reaches_a_host(&policy->net) ? &policy->env.allowlisted : &policy->env.offline;
	static strings taken_back; /* by a line with no value */

	for (size_t i = lines->len; policy->net.mode != NET_HOST && i-- > 0;) {
		const char *entry = lines->at[i];
		auto_free char *name = xstrndup(entry, name_length(entry));
		const char *value = entry + strlen(name) + 1;

		if (*value && !has_value(&policy->env, name) && !strings_contain(&taken_back, name))
			policy_set_env(policy, name, value);
		if (!*value)
			vec_push(&taken_back, xstrdup(name));
	}
}

char **env_list(const struct env_policy *env)
{
	VEC(char *) list = { 0 };

	for (char **entry = environ; entry && *entry; entry++) {
		const char *equals = strchr(*entry, '=');

		if (is_passed(env, *entry, equals ? equals + 1 : "") && !find_set(env, *entry))
			vec_push(&list, xstrdup(*entry));
	}
	vec_each(entry, &env->set)
		if (strchr(*entry, '='))
			vec_push(&list, xstrdup(*entry));
	vec_push(&list, (char *)NULL);
	return list.at;
}
