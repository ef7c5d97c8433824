/*
 * Repositories that were not there, or not known, when the run began. `git status` outside enters
 * every one that the index lists, and obeys its config. Distrusts every pointer that it follows,
 * and so judges only what the sandbox could write.
 */
#include "base/escape.h"
#include "base/fd.h"
#include "base/file_time.h"
#include "git/layout.h"
#include "policy/fs/granted.h"
#include "work/guard/internal.h"

#define REPOSITORIES_MAX 4096
#define RECORDS_MAX 1024
/* A larger index is read only once it has changed, or after GUARD_IDLE_WORK_MS. */
#define SMALL_INDEX_SIZE (64 << 10)

/* A work tree that an index lists. */
struct nested {
	struct job job;
	const char *top;
	enum age age; /* for the job's first run; from then on the baseline knows its files */
	bool root;    /* the workspace's own repository */
	bool lapsed;  /* the live grant that made it writable has ended */
	int unread;   /* its index as the run found it, or -1 */
	char *index, *shared_index; /* the paths; the second only of a split index */
	int64_t index_read;         /* index_time() when it was last read */
};

/* A folder in or beneath `worktrees` or `modules` of a git directory. */
struct record {
	struct job job;
	const char *path, *common_dir;
	enum age age;
	int depth;
	bool is_list; /* it is `worktrees` or `modules` itself */
	bool gone;    /* it is not watched until its folder lists it again */
};

static VEC(struct nested *) known;
static struct strmap known_tops, records;

static void check_repository(const struct guard *guard, struct job *job);
static void check_record(const struct guard *guard, struct job *job);

static void add_repository(const struct guard *guard, const char *top, const char *name,
                           enum age age)
{
	auto_free char *path = path_join(top, name);

	/* One that is known is watched, and so is a symlink that takes its place. */
	if (strmap_get(&known_tops, path))
		return;

	auto_free char *real = path_real(path);
	if (strmap_get(&known_tops, real) || (*name && !guard_is_writable(guard, real)))
		return;
	if (known.len == REPOSITORIES_MAX) {
		errno = EMFILE;
		guard_fail(guard, "watch one more nested repository at", real);
		return;
	}

	struct nested *nested = xcalloc(1, sizeof(*nested));
	*nested = (struct nested){
		.job.run = check_repository,
		.top = xstrdup(real),
		.age = age,
		.root = !*name,
		.unread = -1,
	};
	*strmap_put(&known_tops, real) = nested;
	vec_push(&known, nested);
	job_queue(&nested->job);
}

static void report_unread(const char *top)
{
	auto_free char *word = shell_quote(top);

	guard_tell("unread", top,
	           "the index of '%s' cannot be read to its end, so a nested repository may have "
	           "been missed; before other git commands, look for entries of mode 160000: "
	           "git -C %s ls-files --stage",
	           top, word);
}

/* False if the file is no index at all. */
static bool read_index(const struct guard *guard, const struct repo *repo, struct nested *nested,
                       int index, enum age age)
{
	struct scanned_gitlinks found = scan_gitlinks(repo, index);
	bool is_index = found.extent != SCANNED_NO_INDEX;

	if (found.extent == SCANNED_IN_PART)
		report_unread(repo->top);
	if (is_index) {
		free(nested->shared_index);
		nested->shared_index = found.shared ? path_join(repo->git_dir, found.shared) : NULL;
	}
	vec_each(path, &found.paths)
		add_repository(guard, repo->top, *path, age);
	scanned_gitlinks_free(&found);
	return is_index;
}

static int64_t index_time(const struct nested *nested)
{
	int64_t own = nested->index ? changed_at(nested->index) : 0;
	int64_t shared = nested->shared_index ? changed_at(nested->shared_index) : 0;

	return own > shared ? own : shared;
}

bool nested_has_changed(void)
{
	vec_each(nested, &known)
		if (!(*nested)->lapsed && index_time(*nested) != (*nested)->index_read)
			return true;
	return false;
}

/* The index as it was tells the user's own nested repositories from new ones. */
static void read_first_index(const struct guard *guard, const struct repo *repo,
                             struct nested *nested)
{
	auto_close int index = take_fd(&nested->unread);

	if (index >= 0)
		read_index(guard, repo, nested, index, AGE_LISTED);
}

/* An old index proves what was listed before the run only if it was in this place. */
static enum age age_of_children(const struct guard *guard, const struct nested *nested, bool old)
{
	const struct resolved_rule *grant = view_decide(guard->view, nested->index).base;

	if (guard->surveying || (old && nested->age == AGE_LISTED && grant &&
	                         baseline_is_unmoved(guard, grant->path, nested->index)))
		return AGE_LISTED;
	return AGE_NEWLY_LISTED;
}

static void find_children(const struct guard *guard, const struct repo *repo, struct nested *nested)
{
	int64_t wait = guard->start_ms + GUARD_IDLE_WORK_MS - now_ms();
	struct stat st = { 0 };

	free(nested->index);
	nested->index = path_join(repo->git_dir, "index");
	if (lstat(nested->index, &st) == 0 && !S_ISREG(st.st_mode))
		judge_git_path(guard, repo->git_dir, "index", nested->age);

	int64_t time = index_time(nested);
	bool old = time < guard->start;
	/* Through a mapping, a file that has been written once changes again with no new time. */
	bool changed = time != nested->index_read || (guard->ending && !old);
	if (changed || wait <= 0)
		read_first_index(guard, repo, nested);
	nested->index_read = time;
	if (!changed || !S_ISREG(st.st_mode))
		return;

	auto_close int index =
		open_beneath(AT_FDCWD, nested->index, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
	bool opened = index >= 0 && fstat(index, &st) == 0 && S_ISREG(st.st_mode);
	if (opened && old && st.st_size > SMALL_INDEX_SIZE && wait > 0 && guard->surveying) {
		nested->unread = take_fd(&index);
		job_queue_after(&nested->job, wait);
	} else if (!opened ||
	           !read_index(guard, repo, nested, index, age_of_children(guard, nested, old))) {
		if (!old && guard->ending)
			report_unread(repo->top);
	}
}

/*
 * Whether a file is still absent or empty during the run. Such a pointer is not judged, since git
 * may write it before the judgement looks. That write fires the folder's watch again.
 */
static bool is_unwritten(const struct guard *guard, const char *dir, const char *name)
{
	auto_free char *path = path_join(dir, name);
	struct stat st;

	if (guard->surveying || guard->ending)
		return false;
	if (lstat(path, &st) < 0)
		return errno == ENOENT;
	return S_ISREG(st.st_mode) && st.st_size == 0 && st.st_nlink == 1;
}

/*
 * Where a pointer file leads. It is judged if sbx cannot follow it, since git might, or if it leads
 * elsewhere than `expected`, which may be NULL. The caller watches the content of `dir`.
 */
static char *follow(const struct guard *guard, const char *dir, const char *name,
                    const char *prefix, const char *expected, enum age age)
{
	if (is_unwritten(guard, dir, name))
		return NULL;

	char *target = repo_read_pointer(dir, name, prefix);
	if (!target || (expected && !streq(target, expected)))
		judge_git_path(guard, dir, name, age);
	return target;
}

static void check_git_dir(const struct guard *guard, const char *dir, enum age age)
{
	for (const struct git_control *control = git_controls; control->name; control++)
		if (control->guarded)
			judge_git_path(guard, dir, control->name, age);
}

/* Give the folder `name` in `dir` a job that is like `model`, unless it has one. */
static void add_record(const char *dir, const char *name, struct record model)
{
	auto_free char *path = path_join(dir, name);
	auto_free char *key = xasprintf("%d%s//%s", model.is_list, model.common_dir, path);
	void **slot = strmap_put(&records, key);
	struct record *record = *slot;

	if (record && !record->gone)
		return;
	if (!record) {
		*slot = record = xcalloc(1, sizeof(*record));
		*record = model;
		record->job = (struct job){ .run = check_record };
		record->path = xstrdup(path);
		record->common_dir = xstrdup(model.common_dir);
	}
	record->gone = false;
	job_queue(&record->job);
}

static void list_records(const struct guard *guard, const struct record *list, bool is_record)
{
	auto_dir DIR *dir =
		guard_is_writable(guard, list->path) ? list_beneath(AT_FDCWD, list->path) : NULL;
	struct dirent *entry;

	for (int count = 0; (entry = next_entry(dir));) {
		if (is_record && !git_may_hold_records(list->path, entry))
			continue;
		if (count++ == RECORDS_MAX || list->depth >= GIT_MODULE_DEPTH_MAX) {
			errno = EMFILE;
			guard_fail(guard, "watch any more in", list->path);
			return;
		}
		add_record(list->path, entry->d_name,
		           (struct record){ .common_dir = list->common_dir,
		                            .age = list->age,
		                            .depth = list->depth + 1 });
	}
}

/*
 * The records of worktrees and submodules that are added during the run, from either side. Git
 * takes up a submodule's as it finds it.
 */
static void check_record(const struct guard *guard, struct job *job)
{
	struct record *record = (struct record *)job;
	const char *path = record->path;
	struct stat st;

	if (record->is_list && !guard_is_writable(guard, path))
		return;
	if (!record->is_list && lstat(path, &st) < 0 && errno == ENOENT) {
		record->gone = true;
	} else if (!guard_watch(path, WATCH_NAMES)) {
		if (lstat(path, &st) == 0 && S_ISLNK(st.st_mode))
			judge_git_path(guard, path, "", record->age);
	} else if (record->is_list || !git_is_record(path)) {
		/* A submodule's name may have slashes. */
		list_records(guard, record, false);
	} else if (guard_watch(path, WATCH_CONTENT)) {
		free(follow(guard, path, "commondir", "", record->common_dir, record->age));
		check_git_dir(guard, path, record->age);
		add_record(path, "modules",
		           (struct record){ .common_dir = record->common_dir,
		                            .age = record->age,
		                            .depth = record->depth,
		                            .is_list = true });
		list_records(guard, record, true);
	}
	record->age = AGE_IGNORED;
}

static bool holds_old(const struct guard *guard, const char *dir, const char *name)
{
	auto_free char *path = path_join(dir, name);
	int64_t changed = changed_at(path);

	return changed && changed < guard->start;
}

/* If `.git` is broken, git takes a folder that has a HEAD for a git directory itself. */
static void check_top(const struct guard *guard, const char *top, bool has_dot_git, enum age age)
{
	auto_free char *path = path_join(top, "HEAD");
	auto_buf struct buf text = { 0 };
	struct stat st;

	if (lstat(path, &st) < 0 || S_ISDIR(st.st_mode) || !guard_watch(top, WATCH_CONTENT))
		return;
	if (read_file(AT_FDCWD, path, PATH_MAX, &text) && !git_may_be_head(buf_str(&text)))
		return;
	/* If the project has a `config` or `hooks` of its own, the new HEAD is removed instead. */
	if (has_dot_git || guard->surveying || holds_old(guard, top, "config") ||
	    holds_old(guard, top, "hooks"))
		judge_git_path(guard, top, "HEAD", age);
	if (!has_dot_git && changed_at(path)) {
		judge_git_path(guard, top, "commondir", age);
		check_git_dir(guard, top, age);
	}
}

static void check_config(const struct guard *guard, const struct nested *nested,
                         const struct repo *repo)
{
	auto_free char *config = path_join(repo->common_dir, "config");

	if (!guard_is_writable(guard, config))
		hookspath_follow(repo, nested->root);
	else if (nested->age != AGE_IGNORED)
		hookspath_guard_unasked(guard, repo, nested->age == AGE_LISTED);
}

static void check_dot_git(const struct guard *guard, struct nested *nested, const char *dot_git)
{
	enum age age = nested->age;
	auto_resolved struct resolved found = path_resolve(dot_git);
	auto_free char *holder = path_parent(found.real);
	bool is_file = !guard_watch(found.real, WATCH_NAMES) && guard_watch(holder, WATCH_CONTENT);
	auto_free char *pointed =
		is_file ? follow(guard, nested->top, found.real, "gitdir: ", NULL, age) : NULL;
	const char *git_dir = pointed ? pointed : found.real;
	auto_free char *common = guard_watch(git_dir, WATCH_INDEX)
	                                 ? follow(guard, git_dir, "commondir", "", NULL, age)
	                                 : NULL;
	struct repo repo = { .top = nested->top,
		             .git_dir = git_dir,
		             .common_dir = common ? common : git_dir };
	struct record list = { .common_dir = repo.common_dir, .age = age, .is_list = true };

	vec_each(link, &found.links) {
		auto_free char *folder = path_parent(link->path);

		guard_watch(folder, WATCH_NAMES);
	}
	if (common)
		judge_git_path(guard, git_dir, "config.worktree", age);
	check_git_dir(guard, repo.common_dir, age);
	check_config(guard, nested, &repo);
	add_record(repo.common_dir, "worktrees", list);
	add_record(git_dir, "modules", list);
	find_children(guard, &repo, nested);
}

static void check_repository(const struct guard *guard, struct job *job)
{
	struct nested *nested = (struct nested *)job;
	auto_free char *dot_git = path_join(nested->top, ".git");

	if (nested->lapsed)
		return;

	bool is_folder = guard_watch(nested->top, WATCH_NAMES);
	if (!is_folder && guard_link_on_the_way(nested->top)) {
		auto_free char *real = path_real(nested->top);

		if (real[1])
			add_repository(guard, "/", real + 1, AGE_NEWLY_LISTED);
	}
	check_top(guard, nested->top, is_folder && access(dot_git, F_OK) == 0, nested->age);
	if (is_folder && changed_at(dot_git))
		check_dot_git(guard, nested, dot_git);
	nested->age = AGE_IGNORED;
}

/* From a linked worktree, the main checkout's index can be written too. */
void nested_begin(const struct guard *guard)
{
	const struct policy *policy = guard->run->policy;
	const char *common = policy->repo.common_dir;
	auto_free char *main_top =
		common && streq(path_name(common), ".git") ? path_parent(common) : NULL;

	if (!guard_is_writable(guard, policy->workspace))
		return;
	add_repository(guard, policy->workspace, "", AGE_LISTED);
	if (main_top && guard_is_writable(guard, common))
		add_repository(guard, main_top, "", AGE_LISTED);
}

/* Those that an earlier grant left are surveyed again, since the user has had them meanwhile. */
void nested_follow_view(const struct guard *guard)
{
	vec_each(nested, &known) {
		bool writable = guard_is_writable(guard, (*nested)->top);

		if (writable && (*nested)->lapsed) {
			(*nested)->age = AGE_LISTED;
			job_queue(&(*nested)->job);
		}
		(*nested)->lapsed = !writable && !(*nested)->root;
	}
	vec_each(place, &guard->view->places)
		if (place->rule->kind == PATH_WRITE && S_ISDIR(place->mode) &&
		    granted_shows(guard->view, place->path))
			add_repository(guard, "/", place->path + 1, AGE_LISTED);
}
