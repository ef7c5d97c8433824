/* The table of sections, and the keys of [profile] and [worktree]. Pure. */
#include "policy/profile/keys.h"

#include "policy.h"

#define PROFILE_VERSION "1"

/* `extends` is followed while files are read, and `hook-config` changes nothing in a run. */
static bool already_done(UNUSED struct policy *policy, UNUSED const struct setting *setting,
                         UNUSED struct error *error)
{
	return true;
}

static bool check_version(UNUSED struct policy *policy, const struct setting *setting,
                          struct error *error)
{
	return check_profile_version(setting, error);
}

static bool set_description(struct policy *policy, const struct setting *setting,
                            UNUSED struct error *error)
{
	policy->description = setting->value;
	return true;
}

static bool set_command(struct policy *policy, const struct setting *setting,
                        UNUSED struct error *error)
{
	policy->command = setting->value;
	return true;
}

static bool set_program(struct policy *policy, const struct setting *setting, struct error *error)
{
	if (strpbrk(setting->value, "/, \t"))
		return setting_fail(error, setting,
		                    "'%.200s' is not valid; give the program's name alone",
		                    setting->value);
	policy->program = setting->value;
	return true;
}

const struct key profile_keys[] = {
	[KEY_VERSION] = { "version", NULL, "NUMBER", 0, check_version, always_tightens,
	                  "the version of the profile language" },
	[KEY_EXTENDS] = { "extends", NULL, "PROFILE", KEY_LIST | KEY_COMMAS, already_done, NULL,
	                  "apply another profile first" },
	[KEY_DESCRIPTION] = { "description", NULL, "TEXT", 0, set_description, always_tightens,
	                      "a line for 'sbx profiles'" },
	{ "command", NULL, "COMMAND", KEY_COMMAND, set_command, NULL,
	  "run this if no command is given" },
	{ "program", NULL, "NAME", 0, set_program, NULL,
	  "'sbx NAME' implies this profile, if it has that name too" },
	{ .name = "hook-config",
	  .argument = "FILE",
	  .traits = KEY_LIST,
	  .apply = already_done,
	  .help = "'sbx hook install' suggests this profile where the file is" },
	{ 0 },
};

static bool set_worktree_setup(struct policy *policy, const struct setting *setting,
                               UNUSED struct error *error)
{
	policy->worktree_setup = setting->value;
	return true;
}

/* `setup` needs trust: it runs unasked, with the network and the secrets of the user's run. */
static const struct key worktree_keys[] = {
	{ "setup", NULL, "COMMAND", KEY_COMMAND, set_worktree_setup, NULL,
	  "run this once, confined, in a new worktree" },
	{ 0 },
};

const struct section sections[] = {
	{ .name = "profile", .keys = profile_keys },
	{ .name = "fs", .keys = fs_keys },
	{ .name = "net", .keys = net_keys },
	{ .name = "secret", .keys = secret_keys, .named = true },
	{ .name = "login", .keys = login_keys, .named = true },
	{ .name = "env", .keys = env_keys },
	{ .name = "limits", .keys = limit_keys },
	{ .name = "sandbox", .keys = sandbox_keys },
	{ .name = "shell", .keys = shell_keys },
	{ .name = "git", .keys = git_section_keys },
	{ .name = "worktree", .keys = worktree_keys },
	{ .name = "assert", .keys = assert_keys },
	{ .name = "agent", .keys = agent_keys, .named = true },
	{ .name = "hint", .keys = hint_keys, .named = true },
	{ .name = "provider", .keys = provider_keys, .named = true },
	{ .name = "settings", .keys = tool_settings_keys, .named = true },
	{ 0 },
};

bool check_profile_version(const struct setting *setting, struct error *error)
{
	const char *value = setting->value;

	if (streq(value, PROFILE_VERSION))
		return true;
	if (*value == '0' || value[strspn(value, "0123456789")])
		return setting_fail(error, setting,
		                    "'%.200s' is not a version; write " PROFILE_VERSION, value);
	return setting_fail(error, setting,
	                    "version %.200s is newer than this sbx reads (" PROFILE_VERSION
	                    "); upgrade sbx",
	                    value);
}
