/*
 * Repositories that were not there, or not known, when the run began. `git status` outside enters
 * every one that the index lists, and obeys its config. Distrusts every pointer that it follows,
 * and so judges only what the sandbox could write.
 */
#include "base/fd.h"
#include "base/stamp.h"
#include "policy/git/gitlinks.h"
#include "work/guard/internal.h"

#define REPOSITORIES_MAX 4096
#define RECORDS_MAX 1024
#define MODULE_DEPTH_MAX 32
/* A larger index is read only once it has changed, or the run has lasted long enough to hide the
 * cost. */
#define SMALL_INDEX_SIZE (64 << 10)
#define LARGE_INDEX_AFTER_MS 200

struct nested {
	char *top;
	int64_t since; /* files older than this were the user's already */
	bool checked;
	ino_t identity;              /* of its git directory at the first check, or 0 */
	struct index_reader *unread; /* its index as the run found it */
	char *index, *shared_index;  /* the paths; the second only of a split index */
	int64_t index_read;          /* index_time() when it was last read */
};

static VEC(struct nested) known;

static bool is_writable(const struct guard *guard, const char *path)
{
	struct verdict verdict = view_decide(guard->view, path);

	return verdict.host && verdict.access == ACCESS_WRITE && !verdict.protect;
}

static void judge_below(const struct guard *guard, const char *dir, const char *name, int64_t since)
{
	auto_free char *path = path_join(dir, name);

	if (is_writable(guard, path))
		judge_git_path(guard, path, since);
}

static void add_repository(const struct guard *guard, const char *top, const char *name,
                           int64_t since)
{
	auto_free char *path = path_join(top, name);
	auto_free char *real = path_real(path);

	vec_each(nested, &known)
		if (streq(nested->top, real))
			return;
	errno = EMFILE;
	if (known.len == REPOSITORIES_MAX)
		guard_fail(guard, "watch one more nested repository at", real);
	else if (!*name || is_writable(guard, real))
		vec_push(&known, (struct nested){ xstrdup(real), since });
}

static void report_unread(const char *top)
{
	guard_tell("unread", top,
	           "the index of '%s' cannot be read to its end, so a nested repository "
	           "may have been missed; check 'git ls-files --stage' before 'git status'",
	           top);
}

static void read_index(const struct guard *guard, const struct repo *repo, size_t slot,
                       struct index_reader *index, int64_t since)
{
	auto_gitlinks struct gitlinks found = { 0 };

	if (!gitlinks_read(index, repo, &found))
		report_unread(repo->top);
	index_close(index);
	free(known.at[slot].shared_index);
	known.at[slot].shared_index = found.shared ? path_join(repo->git_dir, found.shared) : NULL;
	vec_each(path, &found.paths)
		add_repository(guard, repo->top, *path, since);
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
		if (index_time(nested) != nested->index_read)
			return true;
	return false;
}

static void sweep_later(void *guard)
{
	nested_sweep(guard);
}

/* The index as it was tells the user's own nested repositories from new ones. */
static void read_first_index(const struct guard *guard, const struct repo *repo, size_t slot)
{
	auto_free struct index_reader *index = known.at[slot].unread;

	known.at[slot].unread = NULL;
	if (index)
		read_index(guard, repo, slot, index, known.at[slot].since);
}

static void find_children(const struct guard *guard, const struct repo *repo, size_t slot)
{
	int64_t wait = guard->start_ms + LARGE_INDEX_AFTER_MS - now_ms();
	auto_index struct index_reader index = { 0 };
	struct stat st = { 0 };

	free(known.at[slot].index);
	known.at[slot].index = path_join(repo->git_dir, "index");
	if (lstat(known.at[slot].index, &st) == 0 && !S_ISREG(st.st_mode))
		judge_below(guard, repo->git_dir, "index", known.at[slot].since);

	int64_t time = index_time(&known.at[slot]);
	bool old = time < guard->start;
	/* Through a mapping, a file that has been written once changes again with no new time. */
	bool changed = time != known.at[slot].index_read || (guard->ending && !old);
	if (changed || wait <= 0)
		read_first_index(guard, repo, slot);
	known.at[slot].index_read = time;
	if (!changed || !S_ISREG(st.st_mode))
		return;
	if (!index_open(&index, repo)) {
		if (!old && guard->ending)
			report_unread(repo->top);
	} else if (old && st.st_size > SMALL_INDEX_SIZE && wait > 0) {
		known.at[slot].unread = memcpy(xcalloc(1, sizeof(index)), &index, sizeof(index));
		index.file = NULL;
		loop_timer(wait, sweep_later, (void *)guard);
	} else {
		read_index(guard, repo, slot, &index, old ? known.at[slot].since : 0);
	}
}

/* Where a pointer file leads. One that git might follow and sbx cannot is judged instead. */
static char *follow(const struct guard *guard, const char *dir, const char *name,
                    const char *prefix, int64_t since)
{
	char *target = repo_read_pointer(dir, name, prefix);

	if (!target)
		judge_below(guard, dir, name, since);
	return target;
}

static void check_git_dir(const struct guard *guard, const char *dir, int64_t since)
{
	judge_below(guard, dir, "config", since);
	judge_below(guard, dir, "config.worktree", since);
	judge_below(guard, dir, "hooks", since);
}

/*
 * The records of worktrees and submodules that are added during the run, from either side. Git
 * takes up a submodule's as it finds it.
 */
static void check_records(const struct guard *guard, const char *path, const char *common_dir,
                          int depth)
{
	auto_dir DIR *dir = is_writable(guard, path) && guard_watch(path, WATCH_NAMES)
	                            ? list_beneath(AT_FDCWD, path)
	                            : NULL;
	struct dirent *entry;

	if (!dir && errno == ELOOP)
		judge_below(guard, path, "", guard->start);
	for (int count = 0; (entry = next_entry(dir)); count++) {
		auto_free char *record = path_join(path, entry->d_name);
		auto_free char *head = path_join(record, "HEAD");

		errno = EMFILE;
		if (count == RECORDS_MAX || depth == MODULE_DEPTH_MAX) {
			guard_fail(guard, "watch any more in", path);
			return;
		}
		/* A submodule's name may have slashes. */
		if (entry->d_type == DT_LNK || !changed_at(head)) {
			check_records(guard, record, common_dir, depth + 1);
			continue;
		}

		auto_free char *common = guard_watch(record, WATCH_CONTENT)
		                                 ? repo_read_pointer(record, "commondir", "")
		                                 : NULL;
		auto_free char *modules = path_join(record, "modules");
		if (!common || !streq(common, common_dir))
			judge_below(guard, record, "commondir", 0);
		check_git_dir(guard, record, 0);
		check_records(guard, modules, common_dir, depth + 1);
	}
}

/* If `.git` is broken, git takes a folder that has a HEAD for a git directory itself. */
static void check_top(const struct guard *guard, const char *top, bool has_dot_git)
{
	auto_free char *path = path_join(top, "HEAD");
	auto_buf struct buf text = { 0 };
	struct stat st;

	if (lstat(path, &st) < 0 || S_ISDIR(st.st_mode) || !guard_watch(top, WATCH_CONTENT))
		return;
	if (read_file(AT_FDCWD, path, PATH_MAX, &text) && !skip_prefix(buf_str(&text), "ref:") &&
	    strspn(buf_str(&text), "0123456789abcdefABCDEF") < 40)
		return;
	if (has_dot_git) {
		judge_below(guard, top, "HEAD", guard->start);
	} else {
		judge_below(guard, top, "commondir", 0);
		check_git_dir(guard, top, guard->run->policy->repo.git_dir ? guard->start : 0);
	}
}

/* Old files count as the user's only in the git directory that was there first. */
static int64_t identify(size_t slot, const char *common_dir)
{
	struct nested *nested = &known.at[slot];
	struct stat st = { 0 };

	if (common_dir)
		stat(common_dir, &st);
	if (!nested->checked)
		nested->identity = st.st_ino;
	nested->checked = true;
	return nested->identity == st.st_ino ? nested->since : 0;
}

static void check_repository(const struct guard *guard, size_t slot)
{
	const char *top = known.at[slot].top;
	auto_free char *dot_git = path_join(top, ".git");
	bool present = guard_watch(top, WATCH_NAMES) && access(dot_git, F_OK) == 0;

	check_top(guard, top, present);
	if (!present) {
		identify(slot, NULL);
		return;
	}

	auto_free char *real = path_real(dot_git);
	auto_free char *holder = path_parent(real);
	bool is_file = !guard_watch(real, WATCH_NAMES) && guard_watch(holder, WATCH_CONTENT);
	auto_free char *pointed =
		is_file ? follow(guard, top, real, "gitdir: ", known.at[slot].since) : NULL;
	const char *git_dir = pointed ? pointed : real;
	auto_free char *common = guard_watch(git_dir, WATCH_INDEX)
	                                 ? follow(guard, git_dir, "commondir", "", 0)
	                                 : NULL;
	struct repo repo = { top, git_dir, common ? common : git_dir };
	int64_t since = identify(slot, repo.common_dir);
	auto_free char *worktrees = path_join(repo.common_dir, "worktrees");
	auto_free char *modules = path_join(git_dir, "modules");

	if (common)
		judge_below(guard, git_dir, "config.worktree", since);
	check_git_dir(guard, repo.common_dir, since);
	check_records(guard, worktrees, repo.common_dir, 0);
	check_records(guard, modules, repo.common_dir, 0);
	find_children(guard, &repo, slot);
}

/* From a linked worktree, the main checkout's index can be written too. */
static void add_roots(const struct guard *guard)
{
	const struct policy *policy = guard->run->policy;
	const char *common = policy->repo.common_dir;
	auto_free char *main_top =
		common && streq(path_name(common), ".git") ? path_parent(common) : NULL;

	add_repository(guard, policy->workspace, "", policy->repo.git_dir ? guard->start : 0);
	if (main_top && is_writable(guard, common))
		add_repository(guard, main_top, "", guard->start);
}

void nested_sweep(const struct guard *guard)
{
	if (!known.len && is_writable(guard, guard->run->policy->workspace))
		add_roots(guard);
	for (size_t slot = 0; slot < known.len; slot++)
		check_repository(guard, slot);
}
