/*
 * Programs keep their settings and their credentials in the same files. This finds the files that
 * the [settings NAME] sections describe, and where each belongs inside. Runs outside.
 */
#include "policy/toolconfig.h"

#include <glob.h>

#include "base/dirs.h"
#include "base/fd.h"
#include "policy/fs/dir_cache.h"
#include "policy/toolconfig/approvals.h"
#include "policy/toolconfig/imports.h"

struct finder {
	struct policy *policy;
	struct copier copier;
	const struct tool_settings *tool;
	const char *line;           /* whose paths are being matched */
	struct listing listings[3]; /* of the folders that most settings are in */
};

typedef void match_fn(struct finder *finder, const char *source, const char *inside);

/* Most programs are not installed. That is told from a listing, made when it is first needed. */
static bool is_surely_missing(struct finder *finder, const char *path)
{
	static const char *const folders[] = { "", ".config/", ".local/share/" };
	const char *below = path_below(home_dir(), path);

	for (size_t i = 0; below && i < ARRAY_LEN(folders); i++) {
		const char *rest = skip_prefix(below, folders[i]);
		struct listing *listing = &finder->listings[i];

		if (!rest || strcspn(rest, "*?[{") < strcspn(rest, "/"))
			continue;
		if (!listing->dir)
			*listing = dir_cache_read(path_join(home_dir(), folders[i]),
			                          path_join(home_real(), folders[i]));

		auto_free char *missing = dir_cache_lacks(listing, path);
		if (missing)
			return true;
	}
	return false;
}

/* The path that a line names outside. Relative ones are ignored: the workspace would fill them. */
static char *path_outside(const char *line)
{
	auto_free char *variable = settings_file_variable(line);
	const char *value = variable ? getenv(variable) : NULL;

	return settings_file_path(line, value && *value == '/' ? value : NULL);
}

/* The value that the line's variable has inside, if that is an absolute path; else NULL. */
static const char *value_inside(const struct policy *policy, const char *line)
{
	auto_free char *variable = settings_file_variable(line);
	const char *value = variable ? policy_get_env(policy, variable) : NULL;

	return value && *value == '/' ? value : NULL;
}

/* A copy follows the variable that moves its source, if that comes in. */
static char *place_of_copy(const struct policy *policy, const char *line, const char *copy)
{
	const char *value = value_inside(policy, line);
	auto_free char *moved = value ? settings_file_path(line, value) : NULL;
	auto_free char *folder = moved ? path_parent(moved) : NULL;

	if (!moved)
		return xstrdup(copy);
	return path_join(folder, path_name(has_suffix(line, "}") ? moved : copy));
}

/* Copy the first of the section's files that can be read. */
static void copy_first_file(struct finder *finder)
{
	const struct tool_settings *tool = finder->tool;

	vec_each(file, &tool->files) {
		char *path = path_outside(*file);

		if (!path)
			continue;
		if (*path == '/' && !is_surely_missing(finder, path) && access(path, R_OK) == 0) {
			const char *inside =
				tool->merges ? tool->copy
					     : place_of_copy(finder->policy, *file, tool->copy);

			copy_settings(&finder->copier, (struct copy_job){ .tool = tool,
			                                                  .source = path,
			                                                  .path = inside,
			                                                  .line = *file,
			                                                  .merged = tool->merges });
			return;
		}
		free(path);
		/* A variable with no default replaces the files after it, even by a missing one. */
		if (**file == '$' && !strstr(*file, ":-"))
			break;
	}
	if (tool->merges || tool->forced.len)
		copy_settings(&finder->copier, (struct copy_job){ .tool = tool,
		                                                  .source = "/dev/null",
		                                                  .path = tool->copy,
		                                                  .merged = tool->merges });
}

/* Only what follows the line's variable, or its "~", may have wildcards and braces. */
static void each_match(struct finder *finder, const char *line, match_fn *fn)
{
	const char *tail = *line == '$' ? strchr(line, '}') + 1 : line + (*line == '~');
	auto_free char *outside = path_outside(line);

	if (!outside || *outside != '/' || is_surely_missing(finder, outside))
		return;

	auto_free char *inside = settings_file_path(line, value_inside(finder->policy, line));
	if (!inside)
		return;
	finder->line = line;
	if (!strpbrk(tail, "*?[{") || !has_suffix(outside, tail) || !has_suffix(inside, tail)) {
		fn(finder, outside, inside);
		return;
	}

	size_t fixed = strlen(outside) - strlen(tail);
	auto_buf struct buf pattern = { 0 };
	glob_t found = { 0 };

	for (size_t i = 0; i < fixed; i++) {
		buf_puts(&pattern, strchr("*?[{\\", outside[i]) ? "\\" : "");
		buf_putc(&pattern, outside[i]);
	}
	buf_puts(&pattern, tail);
	inside[strlen(inside) - strlen(tail)] = '\0';
	glob(pattern.data, GLOB_BRACE, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *source = found.gl_pathv[i];
		auto_free char *path = xasprintf("%s%s", inside, source + fixed);

		/* A wildcard is no reason to show what a profile hides, or a file of secrets. */
		if (!strchr(tail, '*') || !named_hidden_by(finder->policy, source))
			fn(finder, source, path);
	}
	globfree(&found);
}

/* A variable may move a program's folder on the host, while inside that folder is a state. */
static bool is_moved_from_state(const struct policy *policy, const char *source, const char *inside)
{
	return !streq(source, inside) && state_rule_above(policy, inside) &&
	       !sandbox_can(policy, INHERITS_FILES);
}

static void show(struct finder *finder, const char *source, const char *inside)
{
	struct stat st;

	if (stat(source, &st) < 0)
		return;
	if (!S_ISDIR(st.st_mode)) {
		copy_settings(&finder->copier, (struct copy_job){ .tool = finder->tool,
		                                                  .source = xstrdup(source),
		                                                  .path = xstrdup(inside),
		                                                  .line = finder->line });
		return;
	}

	struct path_rule *rule =
		policy_add_path(finder->policy, PATH_READ, source, "your settings");
	rule->optional = true;
	/* Dotfiles may be linked one by one. Plugins' trees are too large to search deeper. */
	vec_push(&finder->policy->fs.followed, *rule)->glob = "*";
	if (is_moved_from_state(finder->policy, source, inside)) {
		const char *state = state_rule_above(finder->policy, inside)->path;
		auto_free char *real = path_real(state);

		vec_push(&finder->policy->view.links,
		         (struct link){ .path = path_join(real, path_below(state, inside)),
		                        .target = xstrdup(source) });
	}
}

static void show_imports(struct finder *finder, const char *source, const char *inside)
{
	struct policy *policy = finder->policy;

	imports_show(&finder->copier, source);
	/* Where the program looks, it finds an import of the file that a variable has moved. */
	if (is_moved_from_state(policy, source, inside) && !strchr(finder->line, '*') &&
	    access(source, R_OK) == 0) {
		struct buf import = { 0 };

		buf_putc(&import, '@');
		for (const char *c = source; *c; c++)
			buf_printf(&import, "%s%c", *c == ' ' ? "\\" : "", *c);
		buf_putc(&import, '\n');
		policy_add_path(policy, PATH_READ, source, "your instructions")->optional = true;
		policy_add_file(policy, inside, buf_take(&import), "your instructions");
	}
}

/* An editor may refuse to save when the folder for its backups is missing. */
static void make_empty(struct finder *finder, const char *source, const char *inside)
{
	auto_resolved struct resolved found = path_resolve(source);

	if (S_ISDIR(found.mode) && !named_is_granted(finder->policy, found.real, true) &&
	    !path_below(found.real, finder->policy->workspace) &&
	    !writable_link(&finder->copier.untrusted, &found))
		policy_add_path(finder->policy, PATH_PRIVATE, inside, "empty, for your settings")
			->optional = true;
}

static void approve(struct finder *finder, const char *source, const char *inside)
{
	auto_free char *folder = path_parent(source);
	auto_resolved struct resolved found = path_resolve_among(&finder->copier.seen, folder);

	if (!writable_link(&finder->copier.untrusted, &found))
		copy_approval(&finder->copier, finder->tool, source, inside);
}

/* Another run may have had such a folder as its workspace, so its file is not trusted. */
static void copy_above(struct finder *finder, const char *name)
{
	auto_free char *folder = xstrdup(finder->policy->workspace);

	for (char *slash; (slash = strrchr(folder, '/')) && slash > folder;) {
		*slash = '\0';
		if (path_below(folder, home_real()))
			return;

		auto_free char *path = path_join(folder, name);
		auto_close int fd = open_beneath(AT_FDCWD, path, O_PATH, 0);
		if (fd >= 0)
			copy_settings(&finder->copier, (struct copy_job){ .tool = finder->tool,
			                                                  .source = xstrdup(path),
			                                                  .path = xstrdup(path),
			                                                  .foreign = true });
	}
}

/* Whether one of `names` is in the current folder, or in one from there up to the workspace. */
static bool workspace_has(const struct policy *policy, const char *names)
{
	auto_free char *list = xstrdup(names);
	const char *start =
		path_below(policy->workspace, policy->cwd) ? policy->cwd : policy->workspace;

	for (char *rest = list, *name; (name = strsep(&rest, " "));) {
		auto_free char *folder = xstrdup(start);

		while (*name && *folder && path_below(policy->workspace, folder)) {
			auto_free char *path = path_join(folder, name);

			if (access(path, F_OK) == 0)
				return true;
			*strrchr(folder, '/') = '\0';
		}
	}
	return false;
}

static void add_tool(struct finder *finder, const struct tool_settings *tool)
{
	auto_free char *above = tool->above ? xstrdup(tool->above) : NULL;

	finder->tool = tool;
	if (tool->when && !workspace_has(finder->policy, tool->when))
		return;
	/* Within another sandbox, the state is the outer run's, which has merged it. */
	if (tool->copy && !(tool->merges && sandbox_can(finder->policy, INHERITS_FILES)))
		copy_first_file(finder);
	vec_each(line, &tool->shown)
		each_match(finder, *line, show);
	vec_each(line, &tool->imports)
		each_match(finder, *line, show_imports);
	vec_each(line, &tool->emptied)
		each_match(finder, *line, make_empty);
	vec_each(line, &tool->approvals)
		each_match(finder, *line, approve);
	for (char *rest = above, *name; (name = strsep(&rest, " "));)
		if (*name)
			copy_above(finder, name);
}

/* The profile has named the variable, so only the addresses in it are judged. */
static void add_variable(struct policy *policy, const char *name)
{
	const char *value = getenv(name);
	auto_buf struct buf copy = { 0 };

	if (!value || policy_get_env(policy, name))
		return;

	struct filter filter = { .keep = strstr(value, "://") ? "*" : "value",
		                 .token_prefixes = policy->env.token_prefixes };
	if (filter_setting(&filter, "value", value, strlen(value), &copy))
		policy_set_env(policy, name, buf_str(&copy));
	filter_free(&filter);
}

bool toolconfig_add_rules(struct policy *policy, struct error *error)
{
	auto_free char *names = xstrdup(policy->env.copy ? policy->env.copy : "");
	struct finder finder = { .policy = policy, .copier = copier_open(policy, error) };

	vec_each(tool, &policy->tools)
		add_tool(&finder, tool);
	copier_close(&finder.copier);
	for (size_t i = 0; i < ARRAY_LEN(finder.listings); i++) {
		free((char *)finder.listings[i].dir);
		free((char *)finder.listings[i].real);
	}
	if (error->text)
		return false;
	for (char *rest = names, *name; (name = strsep(&rest, " "));)
		add_variable(policy, name);
	return true;
}
