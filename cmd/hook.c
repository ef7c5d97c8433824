/* sbx hook: have this repository's git hooks run confined, or stop that. */
#include "work/hook.h"

#include "base/err.h"
#include "base/escape.h"
#include "cmd/cmd.h"
#include "policy/die.h"
#include "policy/git/needs.h"
#include "policy/profile/catalog.h"
#include "policy/profile/expand.h"
#include "policy/profile/keys.h"
#include "policy/profile/profiles.h"
#include "work/hook/wrapper.h"
#include "work/repository.h"

/* The words that were typed, without the operand and what concerns only this command. */
static strings options_for_hooks(const struct invocation *invocation)
{
	const char *workspace = invocation->request.workspace;
	strings words = { 0 };

	for (char **word = invocation->own_argv + 2; *word && !streq(*word, "--"); word++) {
		if (workspace && streq(*word, "--workspace"))
			word++;
		else if (*word != invocation->operands[0] && !skip_prefix(*word, "--workspace="))
			vec_push(&words, *word);
	}
	return words;
}

/* Installing again replaces the options, so the advice repeats them. */
static void suggest(const char *purpose, const char *flags, const strings *options,
                    const char *workspace)
{
	auto_free char *command = hook_install_command(options);
	auto_free char *word = workspace ? shell_quote(workspace) : NULL;

	note("%s, run: %s%s%s%s", purpose, command, flags, word ? " --workspace " : "",
	     word ? word : "");
}

/* Add the grant that a hook lacks inside. The wrappers themselves grant a folder of hooks. */
static void add_grant(const struct policy *policy, const char *hook, struct buf *flags)
{
	auto_free char *folder = path_parent(hook);
	auto_free char *whole = missing_file(policy, folder);
	auto_free char *real = path_real(hook);
	auto_free char *missing = missing_for_program(policy, whole ? real : hook);
	auto_free char *real_folder = path_real(folder);

	if (!missing || path_below(real_folder, missing))
		return;

	auto_free char *word = shell_quote(missing);
	say("the %s hook will fail, because '%s' is not there inside", path_name(hook), missing);
	buf_printf(flags, " --read %s", word);
}

/* Whether the profile `name` is not loaded, and the workspace has a "hook-config" of its own. */
static bool hooks_need(const struct policy *policy, const char *name)
{
	settings lines = catalog_read(name);
	bool needed = false;

	vec_each(line, &lines) {
		/* A profile's own lines come after those that it inherits. */
		if (!setting_is(line, profile_keys, "hook-config") ||
		    !streq(line->from.file, lines.at[lines.len - 1].from.file) ||
		    strings_contain(&policy->profiles, line->from.file))
			continue;

		auto_free char *file = unquote(line->value);
		auto_free char *path = path_join(policy->workspace, file);
		needed = needed || access(path, F_OK) == 0;
	}
	free(lines.at);
	return needed;
}

static void suggest_profiles(const struct policy *policy, struct buf *flags, const strings *options,
                             const char *workspace)
{
	strings names = profile_names();

	vec_each(name, &names) {
		if (!hooks_need(policy, *name))
			continue;

		auto_free char *word = shell_quote(*name);
		auto_free char *purpose = xasprintf("to let %s download its hooks", *name);
		buf_printf(flags, " -p %s", word);
		suggest(purpose, flags->data, options, workspace);
	}
	free(names.at);
}

/* `workspace` is NULL unless the user named it. */
static void report(const struct policy *policy, const strings *found, const strings *options,
                   const char *workspace)
{
	auto_buf struct buf names = { 0 };
	auto_buf struct buf grants = { 0 };

	vec_each(name, found)
		buf_printf(&names, "%s%s", names.len ? ", " : "", path_name(*name));
	if (found->len)
		note("these hooks now run confined, as will any added later: %s", buf_str(&names));
	else
		note("there are no hooks yet; any added later will run confined");
	vec_each(hook, found)
		add_grant(policy, *hook, &grants);
	if (grants.len)
		suggest("to show that to the hooks", grants.data, options, workspace);
	suggest_profiles(policy, &grants, options, workspace);
}

static void install(struct invocation *invocation, const struct policy *here)
{
	strings options = options_for_hooks(invocation);
	const char *named = invocation->request.workspace ? here->workspace : NULL;

	/* Git runs hooks from there, so that is where the options' paths start. */
	if (chdir(here->workspace) < 0)
		die_errno("cannot enter '%s'", here->workspace);
	invocation->request.workspace = NULL;
	/* It is judged at each run, and may be trusted by then. */
	invocation->request.no_project_profile = true;

	struct error error = { 0 };
	struct policy *policy = policy_load(&invocation->request, &error);
	if (!policy)
		error_die(&error);
	if (!policy->repo.git_dir)
		die("cannot use '%s' as a workspace for hooks", here->workspace);

	if (!view_resolve(policy, &error))
		error_die(&error);

	strings found = hooks_install(policy, &options);
	report(policy, &found, &options, named);
	vec_each(hook, &found)
		free((char *)*hook);
	free(found.at);
	free(options.at);
}

static int hook_main(struct invocation *invocation)
{
	const struct request *request = &invocation->request;
	bool installing = streq(invocation->operands[0], "install");
	struct policy here = { 0 };

	if (!installing && (!streq(invocation->operands[0], "uninstall") || request->flags.len ||
	                    request->profiles.len))
		die_usage(invocation);
	find_repository(&here, request->workspace);
	if (installing)
		install(invocation, &here);
	else if (hooks_uninstall(&here.repo))
		note("this repository's hooks now run unconfined again");
	else
		note("this repository's hooks were not confined");
	return 0;
}

const struct command hook_command = {
	"hook",
	hook_main,
	TAKES_POLICY,
	1,
	1,
	"install [OPTIONS] | uninstall",
	"run this repository's git hooks confined",
};
