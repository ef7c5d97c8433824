/* What the policy says of a name in a guarded folder. Runs in the monitor. */
#include <fnmatch.h>

#include "base/tree_walk.h"
#include "policy/fs/find/drafts.h"
#include "policy/fs/fold.h"
#include "policy/fs/guarded.h"
#include "work/guard/copies/internal.h"

/* A subfolder with more names than this at the start stays real. */
#define SUBFOLDER_NAMES_MAX 200

bool has_private_keys(const struct policy *policy, const char *path)
{
	vec_each(tool, &policy->tools)
		if (tool->private_keys && settings_name_file(tool, path))
			return true;
	return false;
}

/* As path_below(), but whatever the case, since the host's file system may ignore it. */
static bool is_within(const char *dir, const char *path)
{
	size_t len = strlen(dir);

	return !strncasecmp(dir, path, len) && (path[len] == '/' || !path[len]);
}

/* Could a guarded glob match something beneath `path`? */
static bool leads_to_glob(const struct policy *policy, const char *path)
{
	vec_each(rule, &policy->fs.rules) {
		if (!rule->guarded || !rule->glob)
			continue;

		auto_free char *pattern = path_join(rule->path, rule->glob);
		for (char *end; (end = strrchr(pattern, '/'));) {
			*end = '\0';
			if (!fnmatch(pattern, path, FNM_PATHNAME | FNM_CASEFOLD))
				return true;
		}
	}
	return false;
}

/* Does a guarded glob cover `path` in some letter case? One for any depth is not looked at. */
static bool resembles_glob(const struct policy *policy, const char *path)
{
	vec_each(rule, &policy->fs.rules) {
		const char *rest = rule->guarded && rule->glob && is_within(rule->path, path)
		                           ? path + strlen(rule->path)
		                           : "";

		if (*rest && !skip_prefix(rule->glob, ANY_DEPTH) &&
		    !fnmatch(rule->glob, rest + 1, FNM_PATHNAME | FNM_LEADING_DIR | FNM_CASEFOLD))
			return true;
	}
	return false;
}

static bool leads_to_restriction(const struct copied_folder *folder, const char *path)
{
	vec_each(place, &folder->places)
		if (is_within(path, (*place)->path))
			return true;
	return false;
}

enum treatment treatment_of(const struct pass *pass, const char *path)
{
	const struct policy *policy = pass->guard->run->policy;
	struct path_decision decision = view_decide(&policy->view, path);

	if (decision.access == ACCESS_HIDDEN || draft_owner(policy, path))
		return TREAT_HIDE;
	if (decision.base->rule->kind != PATH_WRITE)
		return TREAT_PROTECT;
	if (decision.protect)
		return decision.protect->rule->guarded ? TREAT_GUARD : TREAT_PROTECT;
	return TREAT_PASS;
}

/* The view knows a path only as it was spelled and linked at the start. */
bool needs_vouching(const struct pass *pass, const struct pair *pair, char kind)
{
	const struct policy *policy = pass->guard->run->policy;
	const char *path = pair->node->path;

	if (pair->treatment == TREAT_GUARD || guard_rule_for(policy, path))
		return true;
	if (guard_is_unprotected(pass->guard, path))
		return false;

	auto_free char *folded = path_fold(pass->folder->path, path);
	if (folded)
		path = folded;
	vec_each(place, &pass->folder->places)
		if (is_within((*place)->path, path))
			return true;
	return resembles_glob(policy, path) ||
	       (kind != IS_FOLDER && leads_to_restriction(pass->folder, path)) ||
	       (kind == IS_LINK && leads_to_glob(policy, path));
}

bool stays_real(const struct pass *pass, const struct pair *pair)
{
	const struct node *node = pair->node;
	const struct tree_walk count = { .depth_max = INT_MAX, .entries_max = SUBFOLDER_NAMES_MAX };

	if (kind_of(&node->host.version) != IS_FOLDER)
		return kind_of(&node->host.version) == IS_OTHER;
	if (pair->treatment != TREAT_PASS)
		return false;
	if (strings_contain(&pass->guard->run->policy->fs.uncopied_folders, node->path))
		return true;
	return pair->depth == 0 && !leads_to_restriction(pass->folder, node->path) &&
	       !leads_to_glob(pass->guard->run->policy, node->path) &&
	       (tree_walk(pair->host.dir, pair->host.name, count) & TREE_TOO_MANY);
}
