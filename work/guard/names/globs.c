/*
 * Finding the matches of "guard" globs during a run. Runs in the monitor, and distrusts the tree's
 * size and shape. The folders that a glob names are watched. A glob for every depth would need a
 * watch on the whole tree, so subfolders are only searched: once the run has lasted, and at its
 * end.
 */
#include "work/guard/names/globs.h"

#include "base/fd.h"
#include "base/file_time.h"
#include "policy/fs/fold.h"
#include "policy/fs/glob.h"
#include "policy/fs/granted.h"
#include "policy/fs/guarded.h"
#include "work/guard/copies.h"

/* The budget counts entries. Opening a folder costs as much as several. */
#define BUDGET_FREE 160
#define BUDGET_PER_MS 20
#define BUDGET_MAX 20000
#define FOLDER_COST 8

/* The globs that start in one folder. */
struct root {
	struct job job;
	struct nested_job {
		struct job job;
		const struct root *root;
	} nested;
	const char *path;
	strings globs;        /* without a leading ANY_DEPTH */
	strings nested_globs; /* those that had one */
	bool writable;        /* when the view last changed */
};

static VEC(struct root *) roots;

static bool any_glob(bool (*test)(const char *, const char *), const strings *globs,
                     const char *name)
{
	vec_each(glob, globs)
		if (test(*glob, name))
			return true;
	return false;
}

static bool is_of_type(DIR *dir, const struct dirent *entry, mode_t type)
{
	struct stat st;

	if (entry->d_type != DT_UNKNOWN)
		return (mode_t)DTTOIF(entry->d_type) == type;
	return fstatat(dirfd(dir), entry->d_name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
	       (st.st_mode & S_IFMT) == type;
}

static void guard_match(const struct guard *guard, const char *path, bool trusted)
{
	const struct path_rule *rule = guard_rule_for(guard->run->policy, path);

	if (rule && !copies_judge(guard, path))
		cover_guard(guard, rule, path, trusted);
}

/* A symlink on the way to a match would supply it from a folder that is not watched. */
static void judge_link(const struct guard *guard, const char *path)
{
	if (path && guard_is_writable(guard, path) && !guard_is_unprotected(guard, path) &&
	    !copies_judge(guard, path))
		judge_path(guard, path);
}

/* Where case is ignored, a tool finds the file under its name in lower case too. */
static void guard_folded(const struct guard *guard, const struct root *root, const char *path)
{
	auto_free char *folded = path_fold(root->path, path);

	if (folded && any_glob(glob_covers, &root->globs, path_below(root->path, folded)) &&
	    path_exists(folded, NULL))
		guard_match(guard, folded, guard->surveying);
}

static void watch_matches(const struct guard *guard, const struct root *root, const char *folder,
                          int depth)
{
	auto_dir DIR *dir =
		guard_watch(folder, WATCH_NAMES) ? list_beneath(AT_FDCWD, folder) : NULL;

	if (!dir) {
		if (depth == 0)
			judge_link(guard, guard_link_on_the_way(folder));
		return;
	}
	for (struct dirent *entry; (entry = next_entry(dir));) {
		auto_free char *path = path_join(folder, entry->d_name);
		const char *name = path_below(root->path, path);

		guard_folded(guard, root, path);
		if (any_glob(glob_covers, &root->globs, name))
			guard_match(guard, path, guard->surveying);
		else if (depth == JUDGE_DEPTH_MAX || !any_glob(glob_passes, &root->globs, name))
			continue;
		else if (is_of_type(dir, entry, S_IFDIR))
			watch_matches(guard, root, path, depth + 1);
		else if (is_of_type(dir, entry, S_IFLNK))
			judge_link(guard, path);
		if (depth)
			jobs_catch_up();
	}
}

static void watch_root(const struct guard *guard, struct job *job)
{
	const struct root *root = (struct root *)job;

	watch_matches(guard, root, root->path, 0);
}

struct search {
	const struct guard *guard;
	const struct root *root;
	VEC(char *) queue;
	int64_t budget;
};

static void search_folder(struct search *search, const char *folder, int depth)
{
	const struct guard *guard = search->guard;
	auto_dir DIR *dir = list_beneath(AT_FDCWD, folder);

	/* Another repository's files are vouched for by its own history, which is not consulted. */
	if (!dir || (depth && faccessat(dirfd(dir), ".git", F_OK, AT_SYMLINK_NOFOLLOW) == 0))
		return;
	for (struct dirent *entry; search->budget-- > 0 && (entry = next_entry(dir));) {
		const char *name = entry->d_name;

		if (any_glob(glob_covers, &search->root->nested_globs, name)) {
			auto_free char *path = path_join(folder, name);
			bool old = guard->surveying || changed_at(path) < guard->start;

			if (depth && !(old && guard->ending))
				guard_match(guard, path, old);
		} else if (depth < NESTED_DEPTH_MAX && is_of_type(dir, entry, S_IFDIR) &&
		           guard_searches_folder(name, guard->run->policy->fs.packages)) {
			vec_push(&search->queue, path_join(folder, name));
		}
	}
}

/* Breadth first, so that a small budget goes to the likeliest places. */
static void search_nested(const struct guard *guard, const struct root *root, int64_t budget)
{
	struct search search = { .guard = guard, .root = root, .budget = budget };
	size_t level_end = 1;
	int depth = 0;

	vec_push(&search.queue, xstrdup(root->path));
	for (size_t i = 0; i < search.queue.len; i++) {
		auto_free char *folder = search.queue.at[i];

		if (i == level_end) {
			level_end = search.queue.len;
			depth++;
		}
		if ((search.budget -= FOLDER_COST) <= 0)
			continue;
		search_folder(&search, folder, depth);
		jobs_catch_up();
	}
	free(search.queue.at);
}

static void search_when_idle(const struct guard *guard, struct job *job)
{
	if (!guard->ending)
		search_nested(guard, ((struct nested_job *)job)->root, BUDGET_MAX);
}

static struct root *root_at(const char *path)
{
	vec_each(known, &roots)
		if (streq((*known)->path, path))
			return *known;

	struct root *root = xcalloc(1, sizeof(*root));
	*root = (struct root){ .job.run = watch_root,
		               .nested = { .job.run = search_when_idle, .root = root },
		               .path = path };
	vec_push(&roots, root);
	job_queue(&root->job);
	return root;
}

static void add_roots(const struct guard *guard)
{
	vec_each(rule, &guard->run->policy->fs.rules) {
		if (!rule->guarded || !rule->glob)
			continue;

		struct root *root = root_at(rule->path);
		const char *nested = skip_prefix(rule->glob, ANY_DEPTH);

		vec_push(&root->globs, nested ? nested : rule->glob);
		if (nested)
			vec_push(&root->nested_globs, nested);
	}
}

void globs_begin(const struct guard *guard)
{
	add_roots(guard);
	vec_each(root, &roots) {
		(*root)->writable = guard_is_writable(guard, (*root)->path);
		if ((*root)->nested_globs.len && (*root)->writable)
			job_queue_after(&(*root)->nested.job, GUARD_IDLE_WORK_MS);
	}
}

void globs_follow_view(const struct guard *guard)
{
	vec_each(root, &roots)
		(*root)->globs.len = (*root)->nested_globs.len = 0;
	add_roots(guard);
	vec_each(each, &roots) {
		struct root *root = *each;
		bool writable = guard_is_writable(guard, root->path);

		if (!root->writable)
			job_queue(&root->job);
		if (!root->writable && writable && root->nested_globs.len)
			job_queue(&root->nested.job);
		root->writable = writable;
	}
}

void globs_search_granted(const struct guard *guard)
{
	vec_each(root, &roots)
		if ((*root)->nested_globs.len && (*root)->writable &&
		    granted_shows(guard->view, (*root)->path))
			job_queue(&(*root)->nested.job);
}

void globs_end(const struct guard *guard)
{
	int64_t budget = BUDGET_FREE + (now_ms() - guard->start_ms) * BUDGET_PER_MS;

	vec_each(root, &roots)
		if ((*root)->nested_globs.len && guard_is_writable(guard, (*root)->path))
			search_nested(guard, *root, budget < BUDGET_MAX ? budget : BUDGET_MAX);
}
