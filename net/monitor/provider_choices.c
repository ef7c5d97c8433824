/*
 * Reading the choices of provider on the host. Runs in the monitor, and leaves no value on its
 * heap. It marks whatever a sandbox could have written.
 */
#include "net/monitor/provider_choices.h"

#include "base/dirs.h"
#include "base/fd.h"
#include "host/command.h"

/* The last [env] line that sets this variable to a value, or NULL. */
static const struct setting *line_that_sets(const struct policy *policy, const char *name)
{
	const struct setting *found = NULL;

	vec_each(line, &policy->settings) {
		const char *rest = skip_prefix(line->value, name);

		if (line->section->keys == env_keys && rest && rest[strspn(rest, " \t")] == '=')
			found = line;
	}
	return found;
}

/* Is the host's file there inside, both at `path` and where its links lead? */
static bool is_shown(const struct policy *policy, const char *path, const char *real)
{
	auto_free char *parent = path_parent(path);
	auto_free char *folder = path_real(parent);
	auto_free char *link = path_join(folder, path_name(path));
	struct path_decision target = view_decide(&policy->view, real);
	bool reached = view_decide(&policy->view, link).host;

	vec_each(made, &policy->view.links)
		reached = reached || streq(made->path, link);
	return reached && target.host && target.access >= ACCESS_READ;
}

/*
 * Without mounts, a file that is granted inside a state is only linked from there, which fails if
 * the state has its own file of that name. Returns the path of such a file, or NULL.
 */
static char *obstacle_in_state(const struct policy *policy, const char *path, const char *real)
{
	auto_free char *parent = path_parent(path);
	auto_free char *folder = path_real(parent);
	const struct resolved_rule *state = view_decide(&policy->view, folder).base;

	if (sandbox_can(policy, CAN_MOUNT) || sandbox_can(policy, INHERITS_FILES) || !state ||
	    state->rule->kind != PATH_STATE)
		return NULL;

	char *own = xasprintf("%s%s/%s", state->source, folder + state->len, path_name(path));
	auto_free char *target = path_real(own);
	if (path_exists(own, NULL) && !streq(target, real))
		return own;
	free(own);
	return NULL;
}

bool file_comes_in(const struct policy *policy, const char *path)
{
	auto_free char *real = path_real(path);

	return settings_copy_of(policy, path) || is_shown(policy, path, real);
}

static void add_source(struct provider_choices *found, struct source source)
{
	struct source *kept = xcalloc(1, sizeof(*kept));

	*kept = source;
	vec_push(&found->sources, kept);
}

/* Two sections often name one file. If the second is only for its variables, they have been read.
 */
static bool is_repeat(const struct policy *policy, const struct provider_choices *found,
                      const struct source *source)
{
	const struct tool_settings *tool = source->tool;

	vec_each(selector, &policy->net.providers.selectors)
		if (selector->settings && streq(selector->settings, tool->name))
			return false;
	vec_each(each, &found->sources) {
		const struct source *first = *each;

		if (first->query.path && streq(first->query.path, source->query.path) &&
		    first->query.scan == source->query.scan && first->shown == source->shown &&
		    first->tool->variables && streq(first->tool->variables, tool->variables) &&
		    first->tool->environment_wins == tool->environment_wins)
			return true;
	}
	return false;
}

/* `same_place` says that the program inside will look for the file at this path too. */
static void add_file(const struct policy *policy, struct provider_choices *found,
                     struct source source, const char *path, bool same_place)
{
	/* Most of these files are absent, and finding a real path takes a call for each part. */
	if ((access(path, F_OK) < 0 && errno == ENOENT) ||
	    providers_ignore(&policy->net.providers, path))
		return;

	auto_free char *real = path_real(path);
	source.query.path = xstrdup(path);
	source.variable = source.variable ? xstrdup(source.variable) : NULL;
	source.obstacle = same_place ? obstacle_in_state(policy, path, real) : NULL;
	source.moved = !same_place;
	source.hidden = view_decide(&policy->view, real).hide;
	source.shown = same_place && !source.obstacle && is_shown(policy, path, real);
	source.copy = source.shown ? NULL : settings_copy_of(policy, path);
	/* Another run may write the workspace, even if this one does not see it. */
	source.modifiable = source.modifiable || is_modifiable_input(policy, path);
	if (!is_repeat(policy, found, &source))
		add_source(found, source);
}

static void add_file_line(const struct policy *policy, struct provider_choices *found,
                          struct source source, const char *line)
{
	auto_free char *variable = settings_file_variable(line);
	auto_free char *path = settings_file_path(line, variable ? getenv(variable) : NULL);
	auto_free char *inside =
		settings_file_path(line, variable ? policy_get_env(policy, variable) : NULL);

	if (!path)
		return;
	source.variable = variable;
	source.modifiable = *path != '/';
	/* A relative path is tried in each folder from the current one up to the workspace. */
	for (char *dir = xstrdup(policy->cwd), *parent; dir; free(dir), dir = parent) {
		auto_free char *here = path_join(dir, path);
		auto_free char *there = inside ? path_join(dir, inside) : NULL;
		const char *below = path_below(policy->workspace, dir);

		add_file(policy, found, source, here, there && streq(here, there));
		parent = *path != '/' && !variable && below && *below ? path_parent(dir) : NULL;
	}
}

static void add_sources(const struct policy *policy, struct provider_choices *found,
                        const struct tool_settings *tool)
{
	struct source source = { .tool = tool, .query = { .scan = tool->format->scan } };

	vec_each(name, &tool->inlined) {
		struct source inlined = source;

		inlined.variable = *name;
		inlined.query.text = getenv(*name);
		inlined.shown = policy_get_env(policy, *name) == inlined.query.text;
		if (inlined.query.text && !providers_ignore(&policy->net.providers, *name))
			add_source(found, inlined);
	}
	vec_each(line, &tool->files)
		add_file_line(policy, found, source, *line);
}

const struct choice *choice_find(const struct provider_choices *found, const char *id)
{
	vec_each(choice, &found->all)
		if ((*choice)->effective && streq((*choice)->id, id))
			return *choice;
	return NULL;
}

static void add_choice(const struct policy *policy, struct provider_choices *found,
                       struct choice choice)
{
	if (!choice.value || (!choice.line && providers_ignore(&policy->net.providers, choice.id)))
		return;

	struct choice *kept = xcalloc(1, sizeof(*kept));
	*kept = choice;
	kept->id = xstrdup(choice.id);
	kept->name = xstrdup(choice.name);
	kept->own = choice.source ? !choice.source->modifiable
	                          : !choice.line || choice.line->from.layer != LAYER_PROJECT;
	kept->effective = kept->own && !choice_find(found, choice.id);
	vec_push(&found->all, kept);
}

static void add_setting(const struct policy *policy, struct provider_choices *found,
                        const struct source *source, const struct lookup_value *value,
                        const strings *variables)
{
	const struct tool_settings *tool = source->tool;
	const char *variable = tool->variables ? skip_prefix(value->name, tool->variables) : NULL;
	auto_free char *key = xasprintf("%s:%s", tool->name, value->name);
	bool is_variable = variable && strings_contain(variables, variable);

	if (!is_variable || !tool->environment_wins || !getenv(variable))
		add_choice(policy, found,
		           (struct choice){ .id = is_variable ? variable : key,
		                            .name = value->name,
		                            .value = value->text,
		                            .source = source,
		                            .is_variable = is_variable });
}

/* Returns why the source cannot be read, or NULL. */
static const char *read_source(const struct policy *policy, struct provider_choices *found,
                               const struct source *source, const strings *variables, bool keys_too)
{
	const struct tool_settings *tool = source->tool;
	struct lookup_query query = source->query;
	auto_buf struct buf keys = { 0 };

	vec_each(name, variables)
		if (tool->variables)
			buf_printf(&keys, "%s%s ", tool->variables, *name);
	vec_each(selector, &policy->net.providers.selectors)
		if (keys_too && selector->settings && streq(selector->settings, tool->name))
			buf_printf(&keys, "%s ", selector->name);
	query.keys = buf_str(&keys);

	struct lookup_values *values = keys.len ? lookup_settings(&query) : NULL;
	if (!values)
		return NULL;
	vec_push(&found->values, values);
	/* Where a file sets a name twice, the last counts. */
	for (size_t i = values->len; i--;)
		add_setting(policy, found, source, &values->at[i], variables);
	return values->problem;
}

/* A profile's line overrides the settings, and those override the environment. */
static void read_choices(const struct policy *policy, struct provider_choices *found,
                         const strings *variables, bool keys_too)
{
	vec_each(name, variables) {
		const struct setting *line = line_that_sets(policy, *name);

		if (line)
			add_choice(policy, found,
			           (struct choice){ *name, *name, policy_get_env(policy, *name),
			                            .line = line, .is_variable = true });
	}
	vec_each(source, &found->sources) {
		const char *problem = read_source(policy, found, *source, variables, keys_too);

		if (problem)
			((struct source *)*source)->problem = problem;
	}
	vec_each(name, variables)
		add_choice(policy, found,
		           (struct choice){ *name, *name, getenv(*name), .is_variable = true });
}

static void add_once(strings *list, const char *name)
{
	if (!strings_contain(list, name))
		vec_push(list, name);
}

void choices_read(const struct policy *policy, struct provider_choices *found)
{
	const struct provider_policy *providers = &policy->net.providers;
	strings variables = { 0 };

	vec_each(selector, &providers->selectors)
		if (!selector->settings)
			add_once(&variables, selector->name);
	vec_each(secret, &policy->net.secrets)
		if (providers_have_secret(providers, secret->name))
			add_once(&variables, secret->name);
	vec_each(tool, &providers->settings)
		add_sources(policy, found, tool);
	read_choices(policy, found, &variables, true);
	free(variables.at);
}

void choices_read_variable(const struct policy *policy, struct provider_choices *found,
                           const char *name)
{
	if (!choice_find(found, name))
		read_choices(policy, found, &(strings){ .at = &name, .len = 1 }, false);
}

void choices_forget(struct provider_choices *found)
{
	vec_each(values, &found->values)
		lookup_values_free(*values);
	found->values.len = found->all.len = 0;
}

bool choice_is_in_settings(const struct choice *choice)
{
	const struct source *source = choice->source;

	if (!source || !source->copy)
		return source && source->shown;
	vec_each(dropped, &source->copy->dropped)
		if (streq(dropped->name, choice->name))
			return false;
	return key_is_listed(choice->name, source->copy->tool->keep ?: "*");
}

char *choice_text(const struct choice *choice)
{
	const struct source *source = choice->source;

	if (!source)
		return xstrdup(choice->name);
	if (!source->query.path)
		return xasprintf("%s in %s", choice->name, source->variable);

	auto_free char *path = path_for_user(source->query.path);
	return xasprintf("%s in '%s'", choice->name, path);
}
