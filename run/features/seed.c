/*
 * A program's first steps: the hint that it has a profile, and its first settings. Runs in the
 * monitor; distrusts what is in a state folder.
 */
#include "run/features/seed.h"

#include "base/err.h"
#include "base/fd.h"
#include "net/monitor/provider.h"
#include "policy/die.h"
#include "policy/profile/catalog.h"
#include "policy/profile/expand.h"
#include "policy/profile/program.h"

/* The first state folder of the profile `name`, if that starts the program `name`; or NULL. */
static const char *state_of_program(const struct policy *policy, const char *name)
{
	settings lines = catalog_read(name), states = { 0 };
	struct error ignored = { 0 };

	vec_each(line, &lines)
		if (setting_is(line, fs_keys, "state"))
			setting_expand(line, policy->workspace, &states, &ignored);

	const char *folder =
		states.len && lines_start_program(&lines, name) ? states.at[0].value : NULL;
	free(lines.at);
	free(states.at);
	return folder;
}

/* A profile of the user's own may have any name, so this goes by what the policy grants. */
static bool can_write(const struct policy *policy, const char *folder)
{
	vec_each(rule, &policy->fs.rules)
		if ((rule->kind == PATH_STATE || rule->kind == PATH_WRITE) &&
		    path_below(rule->path, folder))
			return true;
	return false;
}

/* Without its profile an agent fails in ways that never mention sbx. */
static void hint(const struct policy *policy, const char *command)
{
	const char *name = path_name(command), *folder = state_of_program(policy, name);

	if (folder && !can_write(policy, folder))
		note("%s lacks the profile that gives it its API, key and history; try 'sbx -p %s'",
		     name, name);
}

static void write_seed(const struct resolved_rule *state, const struct tool_settings *tool)
{
	auto_close int dir = open_beneath(AT_FDCWD, state->source, O_PATH | O_DIRECTORY, 0);
	const char *name = path_name(tool->seed);
	auto_buf struct buf text = { 0 };

	if (faccessat(dir, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
		return;
	vec_each(line, &tool->seed_lines)
		buf_printf(&text, "%s\n", *line);
	if (!replace_file(dir, name, buf_str(&text), text.len, 0600))
		say("cannot write %s's first settings in '%s': %s", tool->name, state->source,
		    strerror(errno));
}

/* Without mounts, first settings would take the place of the link to the host's file. */
static bool shows_hosts_file(const struct policy *policy, const struct resolved_rule *state,
                             const struct tool_settings *tool)
{
	auto_free char *path = path_join(state->path, path_name(tool->seed));

	return !sandbox_can(policy, CAN_MOUNT) && view_decide(&policy->view, path).host;
}

/* Returns whether one of `tools` has a seed for this state. */
static bool seed_state(const struct policy *policy, const struct resolved_rule *state,
                       const tool_list *tools)
{
	bool found = false;

	vec_each(tool, tools) {
		auto_free char *folder = tool->seed ? path_parent(tool->seed) : NULL;

		if (!folder || !streq(folder, state->rule->path))
			continue;
		found = true;
		if (!shows_hosts_file(policy, state, tool))
			write_seed(state, tool);
	}
	return found;
}

static const tool_list *builtin_seeds(void)
{
	struct error error = { 0 };
	const tool_list *seeds = catalog_builtin_seeds(&error);

	die_on_error(&error);
	return seeds;
}

static void planned(struct run *run)
{
	/* An inner run has no network part, which otherwise does this. */
	if (sandbox_can(run->policy, INHERITS_NETWORK))
		providers_apply(run->policy, &run->net, &run->env);
	if (!run->inside)
		hint(run->policy, run->argv[0]);
	/* An inner run has no state of its own. */
	if (sandbox_can(run->policy, INHERITS_FILES))
		return;
	/* A copy of a profile from before "seed" names only the state, and still gets the seed. */
	vec_each(place, &run->policy->view.places)
		if (place->rule->kind == PATH_STATE &&
		    !seed_state(run->policy, place, &run->policy->tools))
			seed_state(run->policy, place, builtin_seeds());
}

const struct run_feature seed_feature = { .planned = planned };
