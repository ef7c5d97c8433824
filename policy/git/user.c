/*
 * The user's git configuration, as the sandbox sees it: copies with the includes folded in and
 * without credentials, and the files that the settings name. Runs outside.
 */
#include "base/dirs.h"
#include "base/fd.h"
#include "git/credentials.h"
#include "git/keys.h"
#include "policy/git/rules.h"
#include "policy/git/settings.h"
#include "policy/toolconfig/copy.h"

#define REASON "your git config"

/* Whether a socket rule covers `path`. */
static bool may_connect(const struct policy *policy, const char *path)
{
	vec_each(rule, &policy->fs.rules)
		if (rule->kind == PATH_SOCKET && path_below(rule->path, path))
			return true;
	return false;
}

/* Signing needs the socket of the agent that has the key; without it every commit would fail. */
static bool can_sign(const struct policy *policy)
{
	const struct git_setting *format = git_settings_find(policy->git_settings, "gpg.format");
	const char *agent = policy_get_env(policy, "SSH_AUTH_SOCK");

	if (format && format->value && streq(format->value, "ssh"))
		return agent && may_connect(policy, agent);
	vec_each(rule, &policy->fs.rules) {
		auto_free char *socket =
			rule->kind == PATH_SOCKET ? path_join(rule->path, "S.gpg-agent") : NULL;

		if (socket && (skip_prefix(path_name(rule->path), "S.gpg-agent") ||
		               access(socket, F_OK) == 0))
			return true;
	}
	return false;
}

/* Whether the file starts as a public key does, or as a list of signers, or is empty. */
static bool lists_public_keys(const char *real)
{
	auto_close int fd = open_beneath(AT_FDCWD, real, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
	char start[4096] = "";
	ssize_t len = pread(fd, start, sizeof(start) - 1, 0);
	bool public = len == 0 || (strstr(start, " AAAA") && !strstr(start, "PRIVATE KEY"));

	explicit_bzero(start, sizeof(start));
	return public;
}

/* Public keys and lists of them are usually kept in ~/.ssh, which is hidden, so they are copied. */
static void copy_public_keys(struct policy *policy, const char *path)
{
	struct writable untrusted = untrusted_trees(policy);
	auto_free char *real = path_real(path);
	auto_buf struct buf text = { 0 };

	if (!sandbox_can_modify(&untrusted, path) && lists_public_keys(real) &&
	    read_file(AT_FDCWD, real, SETTINGS_SIZE_MAX, &text))
		add_settings_file(policy, path, buf_take(&text), REASON);
	free(untrusted.trees.at);
}

/* Given a private key's path, ssh-keygen takes the public key beside it and asks the agent. */
static void add_signing_key(struct policy *policy, const char *value)
{
	auto_free char *path = value && strchr("/~", *value) ? git_config_path(value, "/") : NULL;
	auto_free char *public =
		path ? xasprintf("%s%s", path, has_suffix(path, ".pub") ? "" : ".pub") : NULL;

	if (public)
		copy_public_keys(policy, public);
}

static void add_named_file(struct policy *policy, const struct git_setting *setting)
{
	bool hooks = streq(setting->key, "core.hookspath");
	auto_free char *path = hooks || git_key_is(setting->key, GIT_KEY_FILE)
	                               ? git_config_path(setting->value, policy->workspace)
	                               : NULL;

	if (policy->git_settings->signing && streq(setting->key, "user.signingkey"))
		add_signing_key(policy, setting->value);
	if (!path || streq(path, "/dev/null"))
		return;

	auto_free char *real = path_real(path);
	if (skip_prefix(setting->key, "gpg.ssh.") && named_hidden_by(policy, path))
		copy_public_keys(policy, path);
	else if (!path_below(path, home_dir()) && !path_below(policy->workspace, path) &&
	         !named_is_credential(real))
		policy_add_path(policy, PATH_READ, path, REASON)->optional = true;
	if (hooks)
		git_protect_hooks(policy, path);
}

static char *text_of(const git_config *config)
{
	struct buf text = { 0 };

	vec_each(entry, config)
		git_config_write(&text, entry->key, entry->value);
	return buf_take(&text);
}

static size_t copy_setting(struct policy *policy, size_t index, git_config *out);

/* Copy the settings that the include at `index` brings. Returns the index after them. */
static size_t copy_included(struct policy *policy, size_t index, git_config *out)
{
	const struct git_settings *git = policy->git_settings;
	size_t next = index + 1;

	while (next < git->all.len && git->all.at[next].depth > git->all.at[index].depth)
		next = copy_setting(policy, next, out);
	return next;
}

/* Git judges the condition inside, since the branch may change and other repositories appear. */
static size_t copy_conditional(struct policy *policy, size_t index, git_config *out)
{
	const struct git_setting *include = &policy->git_settings->all.at[index];
	auto_free char *inside = xasprintf("/run/sbx/git-include-%zu", index);
	auto_config git_config part = { 0 };
	size_t next = copy_included(policy, index, &part);
	strings keys = git_include_keys_inside(&policy->git_settings->context, include->key,
	                                       include->file);

	if (keys.len)
		policy_add_file(policy, inside, text_of(&part), REASON);
	vec_each(key, &keys) {
		git_config_add(out, *key, inside);
		free((char *)*key);
	}
	free(keys.at);
	return next;
}

/* Returns the index of the next setting of the same file. */
static size_t copy_setting(struct policy *policy, size_t index, git_config *out)
{
	const struct git_setting *setting = &policy->git_settings->all.at[index];

	if (setting->included && streq(setting->key, "include.path"))
		return copy_included(policy, index, out);
	if (setting->included)
		return copy_conditional(policy, index, out);
	add_named_file(policy, setting);
	if (!git_settings_omit_signing(policy->git_settings, setting))
		git_add_shown(out, setting->key, setting->value);
	return index + 1;
}

static void copy_scope(struct policy *policy, enum git_scope scope, git_config *out)
{
	const struct git_settings *git = policy->git_settings;

	for (size_t i = 0; i < git->all.len;)
		i = git->all.at[i].scope == scope ? copy_setting(policy, i, out) : i + 1;
}

void git_set_option(struct env_policy *env, const char *key, const char *value)
{
	const char *count = env_get(env, "GIT_CONFIG_COUNT");
	unsigned long next = count ? strtoul(count, NULL, 10) : 0;
	auto_free char *key_name = xasprintf("GIT_CONFIG_KEY_%lu", next);
	auto_free char *value_name = xasprintf("GIT_CONFIG_VALUE_%lu", next);
	auto_free char *total = xasprintf("%lu", next + 1);

	env_set(env, key_name, key);
	env_set(env, value_name, value);
	env_set(env, "GIT_CONFIG_COUNT", total);
}

/* Whether the caller has the variable, and the policy neither passes it in nor sets it. */
static bool would_be_lost(const struct policy *policy, const char *variable)
{
	return getenv(variable) && !policy_get_env(policy, variable);
}

static void add_copy_named_by(struct policy *policy, const char *variable, const char *inside,
                              const git_config *copy)
{
	struct path_rule *rule = policy_add_path(policy, PATH_FILE, inside, REASON);

	rule->content = text_of(copy);
	rule->writable = true;
	policy_set_env(policy, variable, inside);
}

static void add_system(struct policy *policy)
{
	auto_config git_config copy = { 0 };

	if (would_be_lost(policy, "GIT_CONFIG_NOSYSTEM"))
		policy_set_env(policy, "GIT_CONFIG_NOSYSTEM", getenv("GIT_CONFIG_NOSYSTEM"));
	if (!would_be_lost(policy, "GIT_CONFIG_SYSTEM"))
		return;
	copy_scope(policy, GIT_SYSTEM, &copy);
	add_copy_named_by(policy, "GIT_CONFIG_SYSTEM", "/run/sbx/git-system", &copy);
}

/* Git has a default for `key` in $XDG_CONFIG_HOME, and that variable may stay out. */
static char *add_default_file(struct policy *policy, const char *key, const char *name,
                              git_config *copy)
{
	auto_free char *xdg = xdg_dir("XDG_CONFIG_HOME", ".config");
	auto_free char *usual = xasprintf("%s/.config/%s", home_dir(), name);
	char *path = path_join(xdg, name);

	if (access(path, R_OK) == 0)
		policy_add_path(policy, PATH_READ, path, REASON)->optional = true;
	if (!streq(path, usual) && !git_settings_find(policy->git_settings, key))
		git_config_add(copy, key, path);
	return path;
}

static bool holds_credential(const struct git_setting *setting)
{
	return setting->scope == GIT_GLOBAL && git_holds_credential(setting->key, setting->value);
}

static void hide_file_of(struct policy *policy, const struct git_setting *setting)
{
	policy_add_path(policy, PATH_HIDE, setting->file, "your git config holds a credential")
		->yields = true;
}

void git_hide_credentials(struct policy *policy)
{
	vec_each(setting, &policy->git_settings->all)
		if (holds_credential(setting))
			hide_file_of(policy, setting);
}

/*
 * Under a grant of the home git would read the user's own files. If a credential is written out in
 * one of them, that file is hidden and git is sent to the copy.
 */
static void omit_credentials(struct policy *policy)
{
	vec_each(setting, &policy->git_settings->all) {
		if (!holds_credential(setting) || !named_is_granted(policy, setting->file, false))
			continue;
		hide_file_of(policy, setting);
		if (named_hidden_by(policy, setting->file))
			policy->git_settings->global_moved = true;
	}
}

static void add_global(struct policy *policy)
{
	auto_free char *inside = path_join(home_dir(), ".gitconfig");
	auto_config git_config copy = { 0 };

	policy->git_ignore = add_default_file(policy, "core.excludesfile", "git/ignore", &copy);
	vec_each(setting, &policy->git_settings->all)
		if (setting->copied && setting->applies &&
		    streq(setting->key, "core.excludesfile")) {
			const char *path = git_config_path(setting->value, policy->workspace);

			policy->git_ignore = path ? path : "/dev/null";
		}
	free(add_default_file(policy, "core.attributesfile", "git/attributes", &copy));
	copy_scope(policy, GIT_GLOBAL, &copy);
	omit_credentials(policy);
	if (copy.len)
		add_settings_file(policy, inside, text_of(&copy), REASON);
	/* Under a grant of the home that copy gives way, and git would not find the moved file. */
	if (policy->git_settings->global_moved && !policy_get_env(policy, "GIT_CONFIG_GLOBAL"))
		add_copy_named_by(policy, "GIT_CONFIG_GLOBAL", "/run/sbx/git-global", &copy);
}

static void add_variables(struct policy *policy)
{
	auto_config git_config copy = { 0 };
	const char *first = getenv("GIT_CONFIG_KEY_0");
	const char *inside = policy_get_env(policy, "GIT_CONFIG_KEY_0");

	/* The user may have passed them in as they are. */
	if (first && inside && streq(first, inside) &&
	    !would_be_lost(policy, "GIT_CONFIG_PARAMETERS"))
		return;
	copy_scope(policy, GIT_COMMAND, &copy);
	vec_each(entry, &copy)
		git_set_option(&policy->env, entry->key, entry->value ? entry->value : "true");
}

const char *git_ignore_file(const struct policy *policy)
{
	const struct git_setting *setting =
		git_settings_find(policy->git_settings, "core.excludesfile");
	auto_free char *path = setting && !setting->copied
	                               ? git_config_path(setting->value, policy->workspace)
	                               : NULL;

	if (!path)
		return policy->git_ignore;

	/*
	 * The repository's config grants nothing, so its file counts only if it can be read inside.
	 */
	auto_free char *real = path_real(path);
	struct path_decision decision = view_decide(&policy->view, real);
	return decision.host && decision.access != ACCESS_HIDDEN ? xstrdup(real) : NULL;
}

bool git_add_user_config(struct policy *policy, struct error *error)
{
	policy->git_settings = git_settings_read(&policy->repo, error);
	if (error->text)
		return false;
	policy->git_settings->signing = can_sign(policy);
	vec_each(file, &policy->git_settings->files)
		policy_add_path(policy, PATH_PROTECT, *file, REASON);
	add_system(policy);
	add_global(policy);
	add_variables(policy);
	return true;
}
