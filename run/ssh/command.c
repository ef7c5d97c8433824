/* Choosing the ssh that runs outside. It distrusts the repository's config and the workspace. */
#include <pwd.h>

#include "base/dirs.h"
#include "base/escape.h"
#include "base/path.h"
#include "host/command.h"
#include "policy/git/settings.h"
#include "run/ssh/ssh.h"

/* These outrank ssh's config files. With LogLevel, those cannot have a debug log sent inside. */
#define OPTIONS                                                                                    \
	"-a -k -x -T -o BatchMode=yes -o ClearAllForwardings=yes -o Tunnel=no "                    \
	"-o PermitLocalCommand=no -o RemoteCommand=none -o ControlMaster=no -o LogLevel=ERROR "    \
	"-o ConnectTimeout=60"

static const char *variable(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

static const struct git_setting *users_setting(const struct policy *policy)
{
	const struct git_settings *git = policy->git_settings;
	const struct git_setting *last = NULL;

	if (!git)
		git = git_settings_read(&policy->repo, &(struct error){ 0 });
	vec_each(setting, &git->all)
		if (setting->applies && setting->scope != GIT_REPOSITORY &&
		    streq(setting->key, "core.sshcommand"))
			last = setting;
	return last && last->value && *last->value ? last : NULL;
}

/* Ssh finds its own home in the account, and a shell finds ~ in HOME. The caller frees it. */
static char *find_writable_config(const struct policy *policy)
{
	static const char *const files[] = { "~/.ssh/config", "~/.ssh/known_hosts",
		                             "/etc/ssh/ssh_config" };
	const struct passwd *account = getpwuid(geteuid());
	const char *homes[] = { home_dir(), account ? account->pw_dir : home_dir() };

	for (size_t i = 0; i < ARRAY_LEN(homes); i++) {
		for (size_t j = 0; j < ARRAY_LEN(files); j++) {
			char *path = path_join(homes[i], skip_prefix(files[j], "~/") ?: files[j]);

			if (is_modifiable_input(policy, path))
				return path;
			free(path);
		}
	}
	return NULL;
}

char *ssh_command(const struct policy *policy, struct error *error)
{
	const char *command = variable("GIT_SSH_COMMAND");
	const struct git_setting *setting = command ? NULL : users_setting(policy);
	auto_free char *program = shell_quote(variable("GIT_SSH") ?: "ssh");
	auto_free char *config = find_writable_config(policy);

	if (!command)
		command = setting ? setting->value : program;

	const char *steered = config ? config : find_writable_input(policy, command);
	for (; !steered && setting; setting = git_setting_includer(setting))
		if (setting->file && is_modifiable_input(policy, setting->file))
			steered = setting->file;
	if (steered)
		origin_fail(error, NULL,
		            "cannot run ssh for origin: the sandbox can change '%s', and so what "
		            "runs outside; move that, or drop the grant to write there",
		            steered);
	else if (host_command_is_missing(policy, command))
		origin_fail(
			error, NULL,
			"cannot run ssh for origin: it is in no folder on PATH that the sandbox "
			"cannot write; install OpenSSH's client");
	else
		return xasprintf("%s " OPTIONS, command);
	return NULL;
}
