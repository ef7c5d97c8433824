/* Deciding whether a run takes snapshots, and of what. Pure. */
#include "policy/fs/snapshots.h"

#include "base/dirs.h"
#include "base/text/units.h"

#define DEFAULT_SIZE_MAX (2ULL << 30)
#define DEFAULT_INTERVAL_MS 60000

/* In the order of enum snapshot_mode. */
static const char *const modes[] = { "no", "yes", "auto", NULL };

bool snapshot_check_mode(UNUSED struct policy *policy, const struct setting *setting,
                         struct error *error)
{
	return setting_choice(setting, modes, error) >= 0;
}

bool snapshot_mode_tightens(UNUSED const struct policy *policy, const struct setting *setting,
                            struct error *error)
{
	return setting_choice(setting, modes, error) > SNAPSHOTS_NO;
}

bool snapshot_check_size(UNUSED struct policy *policy, const struct setting *setting,
                         struct error *error)
{
	uint64_t bytes;

	return parse_size(setting->value, &bytes) ||
	       setting_fail(error, setting, "'%.200s' is not valid; give " SIZE_FORM,
	                    setting->value);
}

bool snapshot_check_interval(UNUSED struct policy *policy, const struct setting *setting,
                             struct error *error)
{
	int64_t ms;

	return setting_lifetime(setting, &ms, error);
}

bool snapshot_check_folder(UNUSED struct policy *policy, const struct setting *setting,
                           struct error *error)
{
	auto_free char *framed = xasprintf("/%s/", setting->value);

	return (!strchr("/~!", *setting->value) && !strstr(framed, "/../") &&
	        framed[strspn(framed, "/.")]) ||
	       setting_fail(error, setting,
	                    "'%.200s' is not valid; give a folder's name, or its path from the top "
	                    "of the workspace",
	                    setting->value);
}

bool snapshot_check_skip(struct policy *policy, const struct setting *setting, struct error *error)
{
	return !path_below(setting->value, policy->workspace) ||
	       setting_fail(error, setting, "'%.200s' is the whole workspace; use snapshot = no",
	                    setting->value);
}

/*
 * "auto" is a default, so it gives way to a "yes" or "no" of any layer, unless it is a flag.
 * Otherwise an agent's profile would overrule the user's config.ini and the project.
 */
enum snapshot_mode snapshot_mode_of(const struct policy *policy, struct origin *from)
{
	enum snapshot_mode mode = policy->shell.program ? SNAPSHOTS_AUTO : SNAPSHOTS_NO;
	bool chosen = false;

	*from = (struct origin){ .file = policy->shell.program ? "the bare shell" : "the default" };
	vec_each(line, &policy->settings) {
		if (!setting_is(line, fs_keys, "snapshot"))
			continue;

		enum snapshot_mode value = setting_choice(line, modes, &(struct error){ 0 });
		if (value == SNAPSHOTS_AUTO && chosen && line->from.layer != LAYER_FLAG)
			continue;
		chosen = value != SNAPSHOTS_AUTO;
		mode = value;
		*from = line->from;
	}
	return mode;
}

/* As the store takes it: "data/" is "data" at any depth, and "./data" is "/data", at the top. */
static char *folder_pattern(const char *written)
{
	char *pattern = xstrdup(skip_prefix(written, "./") ? written + 1 : written);

	while (has_suffix(pattern, "/"))
		pattern[strlen(pattern) - 1] = '\0';
	return pattern;
}

static void remove_pattern(strings *patterns, const char *written)
{
	auto_free char *pattern = folder_pattern(written);
	size_t kept = 0;

	vec_each(known, patterns) {
		if (streq(*known, pattern))
			free((char *)*known);
		else
			patterns->at[kept++] = *known;
	}
	patterns->len = kept;
}

struct snapshot_policy snapshot_policy_of(const struct policy *policy)
{
	struct snapshot_policy found = { .size_max = DEFAULT_SIZE_MAX,
		                         .interval_ms = DEFAULT_INTERVAL_MS };

	found.mode = snapshot_mode_of(policy, &found.from);
	for (enum own_dir dir = 0; dir < OWN_DIRS; dir++)
		vec_push(&found.skip, own_dir_real(dir));
	vec_each(line, &policy->settings) {
		if (setting_is(line, fs_keys, "snapshot-size"))
			parse_size(line->value, &found.size_max);
		else if (setting_is(line, fs_keys, "snapshot-interval"))
			parse_duration(line->value, &found.interval_ms);
		else if (setting_is(line, fs_keys, "rebuildable"))
			vec_push(&found.rebuildable, folder_pattern(line->value));
		else if (setting_is(line, fs_keys, "snapshot-skip"))
			vec_push(&found.skip, path_join("/", line->value));
		else if (setting_is(line, fs_keys, "snapshot-keep"))
			remove_pattern(&found.rebuildable, line->value);
	}
	return found;
}

static bool writes_host(struct path_decision decision)
{
	return decision.host && decision.access == ACCESS_WRITE &&
	       decision.base->rule->kind == PATH_WRITE;
}

/* A folder that is read-only may still hold a write grant. */
static bool can_write_in(const struct view *view, const char *dir)
{
	vec_each(place, &view->places)
		if (place->rule->kind == PATH_WRITE && path_below(dir, place->path) &&
		    writes_host(view_decide_at(view, place)))
			return true;
	return writes_host(view_decide(view, dir));
}

static void add_root(struct snapshot_scope *scope, const char *dir)
{
	if (path_below(scope->workspace, dir))
		return;
	vec_each(root, &scope->roots)
		if (path_below(*root, dir))
			return;
	vec_push(&scope->roots, dir);
}

struct snapshot_scope snapshot_scope_of(const struct policy *policy)
{
	const struct repo *repo = &policy->repo;
	/*
	 * The copy of an agent's own folder lasts for one run, and what it replaces in the original
	 * goes to quarantine. Only the git directory is the original's own.
	 */
	struct snapshot_scope scope = { .workspace = policy->copy_of ? repo->git_dir
		                                                     : policy->workspace };

	if (sandbox_can(policy, INHERITS_FILES))
		scope.needless = "only the outer run can take them";
	else if (policy->fs.workspace == WORKSPACE_REVIEW)
		scope.needless = "a review holds every change";
	else if (!scope.workspace)
		scope.needless = "the run works on a copy";
	else if (!can_write_in(&policy->view, scope.workspace))
		scope.needless = "the run cannot write the workspace";
	if (scope.needless || !repo->git_dir)
		return scope;

	/* In `sbx worktree` the run has a private repository, whose commits sbx delivers here. */
	if (repo->inside_git_dir || can_write_in(&policy->view, repo->common_dir))
		add_root(&scope, repo->common_dir);
	if (can_write_in(&policy->view, repo->git_dir))
		add_root(&scope, repo->git_dir);
	return scope;
}
