/*
 * Naming what the command wrote in private folders, which are about to be discarded. Runs in the
 * monitor when nothing is left running inside; distrusts the names.
 */
#include <fnmatch.h>

#include "base/dirs.h"
#include "base/err.h"
#include "base/escape.h"
#include "base/fd.h"
#include "base/tree_walk.h"
#include "policy/fs/granted.h"
#include "policy/fs/why.h"
#include "run/backend.h"
#include "run/backend/landlock/files.h"
#include "run/features.h"

#define NAMED_MAX 5
#define READ_MAX 1000
#define DEPTH_MAX 9

struct search {
	const struct run *run;
	const struct resolved_rule *home;
	size_t count;
	struct buf names;
	char *first;
};

static bool leads_to_mount(const struct fs_plan *plan, const char *path)
{
	vec_each(mount, &plan->mounts)
		if (path_below(path, mount->path))
			return true;
	vec_each(link, &plan->links)
		if (path_below(path, link->path))
			return true;
	return false;
}

static bool leads_to_grant(const struct view *view, const char *path)
{
	vec_each(place, &view->places)
		if (path_below(path, place->path) && granted_shows(view, place->path))
			return true;
	return false;
}

static bool is_scratch(const struct policy *policy, const char *relative)
{
	vec_each(pattern, &policy->fs.scratch)
		if (fnmatch(*pattern, relative, FNM_PATHNAME) == 0)
			return true;
	return false;
}

static void add(struct search *search, const char *path, const char *relative)
{
	if (!search->count)
		search->first = xstrdup(path);
	if (search->count++ < NAMED_MAX)
		buf_printf(&search->names, "%s~/%s", search->names.len ? ", " : "", relative);
}

/*
 * Programs make dot files of their own all the time. One matters if `sbx why` refuses it: the user
 * has a file of that name, or a rule hides or protects it.
 */
static bool seems_to_change_host(const struct policy *policy, const char *path)
{
	struct path_explanation answer = explain_path(policy, path, true);

	free(answer.reason);
	return !answer.allowed;
}

/* A copy starts with an access time of zero, so most need not be read to tell. */
static bool is_changed_copy(const struct run *run, const struct resolved_rule *base, int dir,
                            const char *name)
{
	auto_buf struct buf now = { 0 };
	struct stat st;

	if (!base->rule->writable || fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return false;

	auto_free char *moved =
		run->private_dir ? files_relocate(base->rule->content, run->private_dir) : NULL;
	const char *before = moved ?: base->rule->content;
	size_t len = strlen(before);
	if ((size_t)st.st_size != len)
		return true;
	return st.st_atime && (!read_file(dir, name, len, &now) || !streq(buf_str(&now), before));
}

static enum tree_step search_entry(const struct tree_entry *entry, void *data)
{
	struct search *search = data;
	const struct run *run = search->run;
	auto_free char *path = path_join(home_real(), entry->path);
	const char *relative = path_below(home_real(), path);
	const struct resolved_rule *base = view_decide(&run->policy->view, path).base;
	bool changed = is_changed_copy(run, base, entry->dir, entry->name);
	/* The folders on the way to a live grant are the home's own, and can be written. */
	bool in_home = base == search->home ||
	               (base->rule->kind == PATH_LEAD && !leads_to_mount(&run->plan, base->path));

	if ((!changed && !in_home) || is_scratch(run->policy, relative))
		return TREE_SKIP_FOLDER;

	bool plain_name = relative[0] != '.' && !leads_to_mount(&run->plan, path) &&
	                  !leads_to_grant(&run->policy->view, path);
	if (!changed && !plain_name && entry->type == DT_DIR)
		return TREE_CONTINUE;
	if (changed || plain_name ||
	    (!leads_to_mount(&run->plan, path) && seems_to_change_host(run->policy, path)))
		add(search, path, relative);
	return TREE_SKIP_FOLDER;
}

/*
 * Opening ~/.ssh or ~/.bashrc is nothing to paste without having read the rule. Nor would --write
 * help where a copy of settings has taken the place of a link.
 */
static void advise(const struct policy *policy, const char *path)
{
	struct path_decision decision = view_decide(&policy->view, path);
	auto_free char *word = shell_quote(path);
	auto_free char *real = path_real(path);
	bool replaces_link = decision.base->rule->kind == PATH_FILE && !streq(real, path);

	if (decision.hide || decision.protect || replaces_link)
		note("make such a change outside; for the rule that keeps it out: sbx why write %s",
		     word);
	else
		note("to let a run change your own, %sadd: --write %s",
		     access(path, F_OK) < 0 ? "create it and " : "", word);
}

/* Whether the host lacks what the command has at `path`, since it is in a private folder. */
static bool is_discarded(const struct run *run, const char *path)
{
	const struct resolved_rule *base = view_decide(&run->policy->view, path).base;

	if (run->private_dir)
		return path_below(run->private_dir, path) && path_exists(path, NULL);

	auto_close int fd = backend_open(run, path, O_PATH, 0);
	return fd >= 0 && base && base->rule->kind == PATH_PRIVATE;
}

/* The repository goes on listing such a worktree, and keeps its branch checked out. */
static void name_lost_worktrees(const struct run *run)
{
	const char *common = run->policy->repo.common_dir;
	auto_free char *list = common ? path_join(common, "worktrees") : NULL;
	auto_dir DIR *dir = list && view_decide(&run->policy->view, list).access == ACCESS_WRITE
	                            ? list_beneath(AT_FDCWD, list)
	                            : NULL;
	size_t read = 0, named = 0;

	for (const struct dirent *entry;
	     dir && read++ < READ_MAX && named < NAMED_MAX && (entry = next_entry(dir));) {
		auto_free char *record = xasprintf("%s/gitdir", entry->d_name);
		auto_buf struct buf text = { 0 };

		if (!read_file(dirfd(dir), record, PATH_MAX, &text))
			continue;

		auto_free char *line = xstrndup(buf_str(&text), strcspn(buf_str(&text), "\n"));
		auto_free char *base = path_join(list, entry->d_name);
		auto_free char *link = path_real_nofollow(base, line);
		auto_free char *top = path_parent(link);

		if (!is_discarded(run, link))
			continue;
		named++;
		note("the worktree at '%s' was in a private folder, and its files are discarded; "
		     "commits on its branch stay. Run 'git worktree prune', and for one that "
		     "lasts: sbx worktree NAME",
		     top);
	}
}

static void finish(struct run *run)
{
	const struct resolved_rule *home = view_decide(&run->policy->view, home_real()).base;
	struct search search = { .run = run, .home = home };

	if (!run->started || quiet)
		return;
	name_lost_worktrees(run);
	if (!home || home->rule->kind != PATH_PRIVATE || !streq(home->path, home_real()))
		return;

	auto_close int dir = backend_open(run, home_real(), O_PATH | O_DIRECTORY, 0);
	unsigned gaps = tree_walk(
		dir, "",
		(struct tree_walk){ search_entry, &search, DEPTH_MAX, .entries_max = READ_MAX });
	if (search.count > NAMED_MAX)
		buf_printf(&search.names, " and %s%zu more",
		           gaps & TREE_TOO_MANY ? "at least " : "", search.count - NAMED_MAX);
	if (search.count) {
		note("discarded with the private home: %s", search.names.data);
		advise(run->policy, search.first);
	}
	buf_free(&search.names);
	free(search.first);
}

const struct run_feature leftovers_feature = { .finish = finish };
