/* Merging the layers into one policy. Runs outside; distrusts the workspace's .sbx.ini. */
#include "policy.h"

#include "base/dirs.h"
#include "base/err.h"
#include "base/escape.h"
#include "base/fd.h"
#include "base/inside_sbx.h"
#include "policy/env_paths.h"
#include "policy/fs/implied.h"
#include "policy/profile/expand.h"
#include "policy/profile/habits.h"
#include "policy/profile/ini.h"
#include "policy/profile/keys.h"
#include "policy/profile/profiles.h"
#include "policy/profile/program.h"
#include "policy/profile/saved.h"
#include "policy/profile/trust.h"

const char *policy_owner(const struct policy *policy)
{
	return policy->repo.common_dir ? policy->repo.common_dir : policy->workspace;
}

static bool apply_line(struct policy *policy, const struct setting *line, const char *base,
                       struct error *error)
{
	size_t first = policy->settings.len, first_rule = policy->fs.rules.len;

	if (!setting_expand(line, base, &policy->settings, error))
		return false;
	for (size_t i = first; i < policy->settings.len; i++)
		if (!line->key->apply(policy, &policy->settings.at[i], error))
			return false;
	return habits_add_rules(policy, line, base, first_rule, error);
}

static bool apply_lines(struct policy *policy, settings *lines, struct error *error)
{
	vec_each(line, lines)
		if (!apply_line(policy, line, line->literal ? policy->cwd : policy->workspace,
		                error))
			return false;
	lines->len = 0;
	return true;
}

/*
 * Protect the target of each symlink among the user's profiles and saved answers, `depth` folders
 * down. They are often links into dotfiles, where a run could otherwise widen a later one.
 */
static void protect_linked_settings(struct policy *policy, const char *folder, int depth)
{
	auto_dir DIR *dir = opendir(folder);

	for (struct dirent *entry; (entry = next_entry(dir));) {
		auto_free char *path = path_join(folder, entry->d_name);
		struct stat st;

		if (entry->d_type == DT_REG || lstat(path, &st) < 0)
			continue;
		if (S_ISLNK(st.st_mode))
			policy_add_path(policy, PATH_PROTECT, path, "sbx's own files")->sealed =
				true;
		if (depth > 0)
			protect_linked_settings(policy, path, depth - 1);
	}
}

/* The layers below the workspace's own. */
static bool load_user(struct policy *policy, const struct request *request, struct reading *reading,
                      struct error *error)
{
	if (home_problem())
		return origin_fail(error, NULL, "%s", home_problem());
	if (!find_workspace(policy, request->workspace, error))
		return false;

	struct profile profile = profile_builtin("default");
	auto_free char *config = path_join(own_dir(DIR_CONFIG), "config.ini");

	policy_set_env(policy, "SBX", "1");
	if (inside_sbx())
		policy->sandbox.backend = BACKEND_INNER;
	if (!profile_read(reading, &profile, error))
		return false;
	reading->layer = LAYER_USER;
	if (profile_open(config, NULL, &profile, error))
		profile_read(reading, &profile, error);

	auto_free char *saved = !error->text && saved_any() ? saved_path(policy) : NULL;
	if (saved && profile_open(saved, NULL, &profile, error))
		profile_read(reading, &profile, error);
	protect_linked_settings(policy, own_dir(DIR_CONFIG), 1);
	reading->workspace = policy->workspace;
	return !error->text && apply_lines(policy, &reading->lines, error);
}

static bool only_tightens(const struct policy *policy, const struct setting *line,
                          struct error *error)
{
	settings items = { 0 };
	/* A variable could carry a secret into a message or a path. */
	bool tightens = line->key->tightens && !strstr(line->value, "${");

	tightens = tightens && setting_expand(line, policy->workspace, &items, error);
	vec_each(item, &items)
		tightens = tightens && line->key->tightens(policy, item, error);
	free(items.at);
	return tightens;
}

static bool read_project(const struct policy *policy, struct reading *reading,
                         struct project *project, struct error *error)
{
	auto_free char *path = path_join(policy->workspace, PROJECT_PROFILE);
	struct profile profile;

	*project = (struct project){ .owner = policy_owner(policy) };
	if (!profile_open(path, policy->workspace, &profile, error))
		return !error->text;
	reading->layer = LAYER_PROJECT;
	buf_truncate(&reading->pinned, 0);
	if (!profile_read(reading, &profile, error))
		return false;

	/* Alone, the file's digest is what sha256sum prints. */
	project->digest = digest_sha256(profile.text, profile.len);
	if (reading->pinned.len) {
		buf_puts(&reading->pinned, project->digest.hex);
		project->digest = digest_sha256(reading->pinned.data, reading->pinned.len);
	}
	project->path = profile.path;
	vec_each(line, &reading->lines)
		if (!only_tightens(policy, line, error))
			vec_push(&project->asks, *line);
	return !error->text;
}

char *project_line_text(const struct project *project, const struct setting *line)
{
	const char *name = line->section_name;
	auto_free char *value = setting_text(line);

	return xasprintf("[%s%s%s] %s = %s  (%s:%d)", line->section->name, name ? " " : "",
	                 name ? name : "", line->key->name, value,
	                 streq(line->from.file, project->path) ? PROJECT_PROFILE : line->from.file,
	                 line->from.line);
}

/*
 * A sandbox can put a .git in any folder, and so make that the next run's workspace. What the
 * repositories around it forbid must hold all the same.
 */
static bool apply_enclosing(struct policy *policy, const char *inner, struct error *error)
{
	auto_free char *parent = path_parent(inner);
	auto_free char *top = streq(parent, inner) ? NULL : repo_find_top(parent);
	auto_free char *path = top ? path_join(top, PROJECT_PROFILE) : NULL;
	struct profile profile;
	settings lines = { 0 };

	if (!top || path_below(top, home_real()))
		return true;
	if (!apply_enclosing(policy, top, error) || !profile_open(path, top, &profile, error))
		return !error->text;
	if (!ini_read(profile.text, profile.len,
	              (struct origin){ .file = profile.label, .layer = LAYER_PROJECT }, &lines,
	              error))
		return false;
	vec_each(line, &lines)
		if (line->section->keys != assert_keys && only_tightens(policy, line, error))
			apply_line(policy, line, top, error);
	free(lines.at);
	return !error->text;
}

/* The workspace's own profile is only guarded, so that git can bring in another version. */
static void protect_profile(struct policy *policy, const struct profile *profile)
{
	auto_free char *own = path_join(policy->workspace, PROJECT_PROFILE);

	if (!profile->path)
		return;

	struct path_rule *rule =
		policy_add_path(policy, PATH_PROTECT, profile->path, "a profile of this run");
	rule->sealed = true;
	rule->guarded = streq(profile->path, own);
}

static bool has_line(const settings *lines, const struct setting *wanted)
{
	vec_each(line, lines)
		if (line->key == wanted->key && streq(line->value, wanted->value))
			return true;
	return false;
}

/*
 * Git inside may have put another version of the profile in place, or removed it. What the earlier
 * ones forbade holds until the user has agreed.
 */
static bool apply_earlier(struct policy *policy, const settings *current, struct error *error)
{
	strings texts = trust_earlier(policy->workspace, error);
	settings applied = { 0 };

	vec_each(text, &texts) {
		struct error ignored = { 0 };
		struct reading reading = { .workspace = policy->workspace, .layer = LAYER_PROJECT };
		struct profile earlier = { .label = "an earlier " PROJECT_PROFILE,
			                   .path = path_join(policy->workspace, PROJECT_PROFILE),
			                   .text = *text,
			                   .len = strlen(*text) };

		if (!profile_read(&reading, &earlier, error)) {
			say("cannot apply an earlier " PROJECT_PROFILE
			    "; to drop it, run 'sbx trust'");
			break;
		}
		vec_each(profile, &reading.profiles)
			protect_profile(policy, profile);
		vec_each(line, &reading.lines) {
			/* What a mask withheld stays withheld, and what it showed needs trust. */
			if (setting_is(line, fs_keys, "mask") && !has_line(current, line))
				setting_find_key(line, "hide", error);
			if (line->section->keys != assert_keys && !has_line(current, line) &&
			    !has_line(&applied, line) && only_tightens(policy, line, &ignored) &&
			    apply_line(policy, line, policy->workspace, error))
				vec_push(&applied, *line);
		}
	}
	if (applied.len)
		note("git in a sandbox changed " PROJECT_PROFILE
		     ", and what it forbade before still "
		     "applies; to go by the present one alone, run 'sbx trust'");
	free(applied.at);
	free(texts.at);
	return !error->text;
}

static bool require_trust(const struct policy *policy, const struct project *project,
                          struct error *error)
{
	if (!project->asks.len || trust_check(project->owner, project->digest.hex, error))
		return true;
	if (error->text)
		return false;
	say("%s is not trusted, and asks for:", project->path);
	vec_each(line, &project->asks) {
		auto_free char *text = project_line_text(project, line);

		say("  %s", text);
	}

	/* Without that option, the command would be about the current directory's workspace. */
	auto_free char *workspace =
		policy->workspace_implied ? NULL : shell_quote(policy->workspace);
	if (workspace)
		return origin_fail(error, NULL,
		                   "leave it out with --no-project-profile, or approve it: sbx "
		                   "trust --digest %s "
		                   "--workspace %s",
		                   project->digest.hex, workspace);
	return origin_fail(error, NULL,
	                   "approve it with 'sbx trust --digest %s', or leave it out with "
	                   "--no-project-profile",
	                   project->digest.hex);
}

bool policy_project(const struct request *request, struct project *project, struct error *error)
{
	struct reading reading = { 0 };
	struct policy *policy = xcalloc(1, sizeof(*policy));

	return load_user(policy, request, &reading, error) &&
	       read_project(policy, &reading, project, error) &&
	       apply_lines(policy, &reading.lines, error);
}

static bool load_project(struct policy *policy, struct reading *reading, struct error *error)
{
	struct project project;

	if (policy->workspace_implied && !apply_enclosing(policy, policy->workspace, error))
		return false;
	if (!read_project(policy, reading, &project, error))
		return false;
	/* Inside another run the record is out of reach, and nothing can be widened. */
	if (!sandbox_can(policy, INHERITS_POLICY) && !require_trust(policy, &project, error))
		return false;

	settings current = reading->lines;
	return apply_lines(policy, &reading->lines, error) &&
	       apply_earlier(policy, &current, error);
}

/* If the user's shell is to run, apply its profile: before the waiting lines, so that those win. */
static bool load_shell(struct policy *policy, const char *program, struct reading *reading,
                       struct error *error)
{
	if (!program || policy->command)
		return true;
	vec_each(line, &reading->lines)
		if (setting_is(line, profile_keys, "command"))
			return true;
	policy->shell.program = program;

	auto_free char *name = xasprintf(SHELL_PROFILE_PREFIX "%s", path_name(program));
	struct profile profile;
	settings waiting = reading->lines;

	if (!profile_exists(name))
		return true;
	reading->lines = (settings){ 0 };
	reading->layer = LAYER_DEFAULT;

	bool loaded = profile_find(name, "/", NULL, &profile, error) &&
	              profile_read(reading, &profile, error) &&
	              apply_lines(policy, &reading->lines, error);
	free(reading->lines.at);
	reading->lines = waiting;
	return loaded;
}

/*
 * Read the profile that the command's name implies, unless a requested one is for that program
 * already. Its lines go before the waiting ones, so that those win.
 */
static bool read_implied(const char *program, struct reading *reading, struct error *error)
{
	if (!program || lines_start_program(&reading->lines, program) ||
	    !program_has_profile(program))
		return true;

	struct profile profile;
	settings waiting = reading->lines;

	reading->lines = (settings){ 0 };
	bool found = profile_find(program, "/", NULL, &profile, error) &&
	             profile_read(reading, &profile, error);
	vec_each(line, &waiting)
		vec_push(&reading->lines, *line);
	free(waiting.at);
	return found;
}

static bool load_requested(struct policy *policy, const struct request *request,
                           struct reading *reading, struct error *error)
{
	struct setting list = { .section = &sections[0],
		                .key = &profile_keys[KEY_EXTENDS],
		                .literal = true,
		                .from = { "--profile", 0, LAYER_PROFILE } };

	reading->layer = LAYER_PROFILE;
	vec_each(names, &request->profiles) {
		list.value = *names;
		if (!profile_read_each(reading, &list, policy->cwd, error))
			return false;
	}
	vec_each(flag, &request->flags)
		if (flag->key == list.key && !profile_read_each(reading, flag, policy->cwd, error))
			return false;
	if (!read_implied(request->program, reading, error))
		return false;
	vec_each(flag, &request->flags)
		vec_push(&reading->lines, *flag);
	return load_shell(policy, request->shell, reading, error) &&
	       apply_lines(policy, &reading->lines, error);
}

struct policy *policy_load(const struct request *request, struct error *error)
{
	struct reading reading = { 0 };
	struct policy *policy = xcalloc(1, sizeof(*policy));

	if (!load_user(policy, request, &reading, error) ||
	    (!request->no_project_profile && !load_project(policy, &reading, error)) ||
	    !load_requested(policy, request, &reading, error))
		return NULL;
	vec_each(profile, &reading.profiles) {
		vec_push(&policy->profiles, profile->label);
		protect_profile(policy, profile);
	}
	free(reading.lines.at);
	if (!tool_settings_finish(policy, error) || !push_policy_finish(policy, error) ||
	    !net_policy_finish(policy, error) || !sandbox_policy_finish(policy, error))
		return NULL;
	env_move_rules(policy);
	if (request->move_workspace)
		request->move_workspace(policy);
	return add_implied_rules(policy, error) ? policy : NULL;
}
