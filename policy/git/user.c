/*
 * The user's git configuration, as the sandbox sees it: a copy with its includes folded in and
 * without the settings that hold or reach credentials. Runs outside.
 */
#include "base/dirs.h"
#include "base/err.h"
#include "policy/git/config.h"
#include "policy/git/rules.h"

#define REASON "your git config"
#define INCLUDES_MAX 256

#define CREDENTIAL_KEYS                                                                            \
	"credential.* http.* sendemail.* imap.* core.askpass core.sshcommand *token* *password* "  \
	"*passwd* *secret* *.pass *apikey* *api-key* *.auth *.key *.proxy core.fsmonitor"
#define HARMLESS_KEYS "alias.* includeif.* http.postbuffer http.version"
#define SIGNING_KEYS "commit.gpgsign tag.gpgsign push.gpgsign tag.forcesignannotated"
#define FILE_KEYS "core.excludesfile core.attributesfile commit.template init.templatedir"

/* Whether a URL in `text` has a password, or a user name that may be a token. */
static bool has_login(const char *text)
{
	for (const char *url = text; url && (url = strstr(url, "://")); url += 3) {
		size_t user = strcspn(url + 3, "/@ ");
		bool ssh = url - text >= 3 && !strncmp(url - 3, "ssh", 3);

		if (url[3 + user] == '@' && (!ssh || memchr(url + 3, ':', user)))
			return true;
	}
	return false;
}

/* Signing needs an agent's socket; without one every commit would fail. */
static bool can_sign(const struct policy *policy)
{
	vec_each(rule, &policy->fs.rules)
		if (rule->kind == PATH_SOCKET)
			return true;
	return false;
}

bool git_is_credential(const char *key, const char *value)
{
	return has_login(key) || has_login(value) ||
	       (git_key_matches(key, CREDENTIAL_KEYS) && !git_key_matches(key, HARMLESS_KEYS));
}

static bool is_left_out(const struct policy *policy, const struct git_entry *entry)
{
	return git_is_credential(entry->key, entry->value) ||
	       (git_key_matches(entry->key, SIGNING_KEYS) && !can_sign(policy));
}

static void add_named_file(struct policy *policy, const struct git_entry *entry)
{
	bool hooks = streq(entry->key, "core.hookspath");
	auto_free char *path = hooks || git_key_matches(entry->key, FILE_KEYS)
	                               ? git_config_path(entry->value, policy->workspace)
	                               : NULL;

	if (!path)
		return;
	if (!path_below(path, home_dir()) && !path_below(policy->workspace, path))
		policy_add_path(policy, PATH_READ, path, REASON)->optional = true;
	if (hooks)
		git_protect_hooks(policy, path);
	if (streq(entry->key, "core.excludesfile"))
		policy->git_ignore = xstrdup(path);
}

static void copy_config(struct policy *policy, const char *path, int depth, struct buf *out)
{
	static int includes;
	auto_config git_config config = { 0 };
	auto_free char *dir = path_parent(path);

	policy_add_path(policy, PATH_PROTECT, path, REASON);
	git_config_load(path, &config);
	vec_each(entry, &config) {
		if (is_left_out(policy, entry))
			continue;
		if (!git_key_matches(entry->key, GIT_INCLUDE_KEYS)) {
			add_named_file(policy, entry);
			git_config_write(out, entry->key, entry->value);
			continue;
		}

		auto_free char *included = git_config_path(entry->value, dir);
		if (!included)
			continue;
		if (depth == GIT_INCLUDE_DEPTH_MAX || ++includes > INCLUDES_MAX)
			die("%s: git's config includes too many files; is there a loop?", path);
		if (streq(entry->key, "include.path")) {
			copy_config(policy, included, depth + 1, out);
			continue;
		}

		/* Git judges the condition inside. */
		auto_free char *inside = xasprintf("/run/sbx/git-include-%d", includes);
		struct buf part = { 0 };
		copy_config(policy, included, depth + 1, &part);
		policy_add_file(policy, inside, buf_take(&part), REASON);
		git_config_write(out, entry->key, inside);
	}
}

void git_set_option(struct policy *policy, const char *key, const char *value)
{
	const char *count = policy_get_env(policy, "GIT_CONFIG_COUNT");
	unsigned long next = count ? strtoul(count, NULL, 10) : 0;
	auto_free char *key_name = xasprintf("GIT_CONFIG_KEY_%lu", next);
	auto_free char *value_name = xasprintf("GIT_CONFIG_VALUE_%lu", next);
	auto_free char *total = xasprintf("%lu", next + 1);

	policy_set_env(policy, key_name, key);
	policy_set_env(policy, value_name, value);
	policy_set_env(policy, "GIT_CONFIG_COUNT", total);
}

void git_add_user_config(struct policy *policy)
{
	auto_free char *xdg = xdg_dir("XDG_CONFIG_HOME", ".config");
	auto_free char *first = path_join(xdg, "git/config");
	auto_free char *second = path_join(home_dir(), ".gitconfig");
	const char *only = getenv("GIT_CONFIG_GLOBAL");
	struct buf copy = { 0 };

	policy->git_ignore = path_join(xdg, "git/ignore");
	if (access(policy->git_ignore, R_OK) == 0) {
		policy_add_path(policy, PATH_READ, policy->git_ignore, REASON)->optional = true;
		git_config_write(&copy, "core.excludesfile", policy->git_ignore);
	}
	if (only && only[0] == '/') {
		copy_config(policy, only, 0, &copy);
	} else {
		copy_config(policy, first, 0, &copy);
		copy_config(policy, second, 0, &copy);
	}
	if (!copy.len)
		return;

	struct path_rule *rule = policy_add_path(policy, PATH_FILE, second, REASON);
	rule->content = buf_take(&copy);
	rule->optional = true;
}
