/*
 * The closing list of changed files that will run outside. Distrusts the tree's size and shape.
 *
 * The search goes breadth first. It always enters a folder that has changed, and enters others
 * only as far as the length of the run pays for, so a short run in a large tree stays short.
 */
#include "base/err.h"
#include "base/fd.h"
#include "base/receipt.h"
#include "base/stamp.h"
#include "policy/later.h"
#include "work/guard/internal.h"

#define QUIET_FOLDERS_FREE 16
#define QUIET_FOLDERS_PER_MS 2
#define FOLDERS_MAX 20000
#define ENTRIES_PER_FOLDER_MAX 5000
#define NAMED_MAX 12

struct search {
	const struct guard *guard;
	int top;
	VEC(char *) queue;
	int64_t quiet_left;
	struct buf names;
	size_t found;
};

static void add_finding(struct search *search, const char *name, const char *kind)
{
	auto_free char *path = path_join(search->guard->run->policy->workspace, name);

	receipt_add("guard", json_pack("{s:s, s:o}", "action", "changed", "path", json_text(path)));
	if (search->found++ < NAMED_MAX)
		buf_printf(&search->names, "%s%s (%s)", search->names.len ? ", " : "", name, kind);
}

static bool has_changed(const struct search *search, DIR *dir, const char *name)
{
	struct stat st;

	return fstatat(dirfd(dir), name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
	       nanoseconds(st.st_ctim) >= search->guard->start;
}

/* One level down. Test runners keep their caches among the installed packages. */
static bool holds_change(const struct search *search, const char *path)
{
	auto_dir DIR *dir = list_beneath(search->top, path);
	struct dirent *entry;

	for (int64_t left = search->quiet_left * 4 + 32; left > 0 && (entry = next_entry(dir));
	     left--)
		if (!streq(entry->d_name, ".cache") && !skip_prefix(entry->d_name, ".vite") &&
		    has_changed(search, dir, entry->d_name))
			return true;
	return false;
}

static void look_at(struct search *search, DIR *dir, const char *folder, const struct dirent *entry)
{
	auto_free char *path = xasprintf("%s%s%s", folder, *folder ? "/" : "", entry->d_name);
	bool is_dir = entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN;
	const char *kind = runs_outside(path);

	if (streq(entry->d_name, ".git")) {
		/* A repository at work changes its folder, but hardly this file. */
		const char *sign = is_dir ? ".git/config" : ".git";

		if (*folder && has_changed(search, dir, sign))
			add_finding(search, folder, "nested repository");
	} else if (*folder && streq(entry->d_name, "HEAD")) {
		if (!is_dir && has_changed(search, dir, entry->d_name))
			add_finding(search, folder, "perhaps a bare repository");
	} else if (kind) {
		if (has_changed(search, dir, entry->d_name) ||
		    (is_dir && holds_change(search, path)))
			add_finding(search, path, kind);
	} else if (is_dir && search->queue.len < FOLDERS_MAX &&
	           (search->quiet_left-- > 0 || has_changed(search, dir, entry->d_name))) {
		vec_push(&search->queue, xstrdup(path));
	}
}

static void look_for_rebase(struct search *search)
{
	const char *git_dir = search->guard->run->policy->repo.git_dir;
	auto_free char *todo = git_dir ? path_join(git_dir, "rebase-merge/git-rebase-todo") : NULL;
	auto_free char *name = todo ? guard_name(search->guard, todo) : NULL;

	if (todo && changed_at(todo) >= search->guard->start)
		add_finding(search, name, "a rebase in progress");
}

/* Protected files that could be written all the same: with no mounts, or by another name. */
static void look_at_unprotected(struct search *search)
{
	vec_each(place, &search->guard->view->places) {
		const char *name = path_below(search->guard->run->policy->workspace, place->path);

		bool flat = search->guard->view->flat;
		struct stat st;

		if (!name || !place->mode || place->rule->kind != PATH_PROTECT ||
		    lstat(place->path, &st) < 0)
			continue;

		bool changed = nanoseconds(st.st_ctim) >= search->guard->start;
		if (flat ? changed || holds_change(search, name)
		         : changed && S_ISREG(st.st_mode) && st.st_nlink > 1)
			add_finding(search, name, flat ? "unprotected" : "has a hard link");
	}
}

void report_changes(const struct guard *guard)
{
	const char *workspace = guard->run->policy->workspace;
	int64_t lasted = now_ms() - guard->start_ms;
	auto_close int top = view_decide(guard->view, workspace).access == ACCESS_WRITE
	                             ? open_beneath(AT_FDCWD, workspace, O_PATH, 0)
	                             : -1;
	struct search search = { guard, top,
		                 .quiet_left = QUIET_FOLDERS_FREE + lasted * QUIET_FOLDERS_PER_MS };

	if (top < 0)
		return;
	look_for_rebase(&search);
	look_at_unprotected(&search);
	vec_push(&search.queue, xstrdup(""));
	for (size_t i = 0; i < search.queue.len; i++) {
		auto_free char *folder = search.queue.at[i];
		auto_dir DIR *dir = list_beneath(top, folder);
		struct dirent *entry;
		/* Before its budget runs out, a wide folder pays for its width too. */
		int limit = i == 0 || search.quiet_left > QUIET_FOLDERS_FREE
		                    ? ENTRIES_PER_FOLDER_MAX
		                    : 64;

		while (limit-- > 0 && (entry = next_entry(dir)))
			look_at(&search, dir, folder, entry);
	}
	if (search.found > NAMED_MAX)
		buf_printf(&search.names, " and %zu more", search.found - NAMED_MAX);
	if (search.found)
		note("changed, and will run outside the sandbox: %s", search.names.data);
	buf_free(&search.names);
	free(search.queue.at);
}
