/* Which changes touch protected paths. Pure; distrusts the changes' names. */
#include "work/tree/protect.h"

#include "base/path.h"
#include "git/layout.h"
#include "policy/fs/fold.h"
#include "policy/fs/glob.h"
#include "policy/fs/guarded.h"

/* Could a symlink at `rest`, below the fence, supply a match from files that are not protected? */
static bool link_supplies(const struct protection *rules, const struct protected_path *protected,
                          const char *rest)
{
	const char *tail = skip_prefix(protected->glob, "**/");

	if (!tail || !path_below(protected->path, rules->workspace))
		return glob_passes(protected->glob, rest);
	/*
	 * A glob for every depth covers the link's target too, unless the link gives part of the
	 * name.
	 */
	for (const char *at = rest; *at; at++)
		if ((at == rest || at[-1] == '/') && glob_passes(tail, at))
			return true;
	return false;
}

enum level {
	PROTECTION_NONE,
	PROTECTION_GUARD,
	PROTECTION_FULL
};

static enum level protection_at(const struct protection *rules, const char *path, bool link)
{
	const struct protected_path *deepest = NULL;
	bool guard_matches = false;

	vec_each(protected, rules->paths) {
		const char *rest = path_below(protected->path, path);
		bool is_guard_itself = protected->guarded && !protected->glob && rest;

		/* A symlink in place of a folder supplies the protected files in it. */
		if (link && protected->protects && !is_guard_itself &&
		    path_below(path, protected->path))
			return PROTECTION_FULL;
		if (!rest)
			continue;
		if (!protected->glob) {
			if (!deepest || strlen(protected->path) > strlen(deepest->path))
				deepest = protected;
		} else if ((link && link_supplies(rules, protected, rest)) ||
		           (!protected->guarded && glob_covers(protected->glob, rest))) {
			return PROTECTION_FULL;
		} else if (protected->guarded &&
		           guard_glob_covers(protected->glob, rest, rules->packages)) {
			guard_matches = true;
		}
	}
	if (!deepest)
		return guard_matches ? PROTECTION_GUARD : PROTECTION_NONE;
	if (!deepest->protects)
		return PROTECTION_NONE;
	return deepest->guarded ? PROTECTION_GUARD : PROTECTION_FULL;
}

/* The host's file system may ignore case, and so take a new name for a protected one. */
static enum level protection_of(const struct protection *rules, const struct change *change)
{
	bool link = S_ISLNK(change->held.mode);
	enum level level = protection_at(rules, change->path, link);
	auto_free char *folded =
		level == PROTECTION_NONE ? path_fold(rules->workspace, change->path) : NULL;

	return folded ? protection_at(rules, folded, link) : level;
}

/* The policy knows only the repositories that existed, and only those that it looked for. */
static bool steers_git(const struct change *change)
{
	if (change->role == ROLE_REPOSITORY ||
	    (streq(path_name(change->path), ".git") && change->role == ROLE_FILE))
		return true;
	if (!change->git_dir)
		return false;

	const char *name = path_below(change->git_dir, change->path);
	if (git_is_control(name))
		return true;
	/* Without its HEAD, git passes over this directory and obeys the next that it finds. */
	if (streq(name, "HEAD") && !S_ISREG(change->held.mode))
		return true;
	/* Git completes a submodule's or a worktree's directory that it finds half made. */
	bool inner = skip_prefix(name, "modules/") || skip_prefix(name, "worktrees/");
	return S_ISLNK(change->held.mode) || (inner && S_ISREG(change->held.mode));
}

bool is_protected(const struct protection *rules, const struct change *change)
{
	return steers_git(change) || protection_of(rules, change) != PROTECTION_NONE;
}

bool is_only_guarded(const struct protection *rules, const struct change *change)
{
	return !steers_git(change) && protection_of(rules, change) == PROTECTION_GUARD;
}
