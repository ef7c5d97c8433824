/*
 * Refusing a question about a path at once. The sandbox hears the reason, so this goes by the text
 * of the path and of the rules alone, and never looks at the host's files.
 */
#include "run/ask/never.h"

#include "base/dirs.h"
#include "base/path.h"
#include "policy/fs/glob.h"

static bool covers(const struct path_rule *rule, const char *path)
{
	const char *rest = path_below(rule->path, path);

	return rest && (!rule->glob || glob_covers(rule->glob, rest));
}

static bool is_lifted(const struct policy *policy, const struct path_rule *rule, const char *path)
{
	enum path_kind opposite = rule->kind == PATH_HIDE ? PATH_UNHIDE : PATH_UNPROTECT;

	vec_each(other, &policy->fs.rules)
		if (other->kind == opposite && covers(other, path))
			return !rule->sealed && rule->from.layer == LAYER_DEFAULT;
	return false;
}

/* A rule that sbx has inferred may stem from a file that it found on the host. */
static bool is_firm(const struct path_rule *rule)
{
	return (rule->from.line || rule->from.layer == LAYER_FLAG || rule->sealed) &&
	       !rule->derived && !rule->untracked && !rule->yields && !rule->guarded &&
	       !rule->if_linked;
}

char *never_granted(const struct policy *policy, const struct grant_request *request)
{
	const char *path = request->value;

	if (!sandbox_can(policy, CAN_REMOUNT))
		return xstrdup("this run has no mounts, so it gets paths only when it starts");
	if (request->kind == GRANT_WRITE && policy->view.held)
		return xstrdup(
			"this run holds its changes for review, so it gets no more to write");
	if (path_below(path, home_real()))
		return xstrdup("it holds the whole home directory; name a folder in that");
	if (path_below("/proc", path) || path_below("/dev", path) || path_below("/run/sbx", path))
		return xstrdup("the sandbox has its own there");
	vec_each(rule, &policy->fs.rules) {
		bool restricts = rule->kind == PATH_HIDE ||
		                 (rule->kind == PATH_PROTECT && request->kind == GRANT_WRITE);

		if (!restricts || !is_firm(rule) || !covers(rule, path) ||
		    is_lifted(policy, rule, path))
			continue;

		auto_free char *from = origin_text(&rule->from);
		return xasprintf("it is %s (%s), and no grant lifts that",
		                 rule->kind == PATH_HIDE ? "hidden" : "protected", from);
	}
	return NULL;
}
