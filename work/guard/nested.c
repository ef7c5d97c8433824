/*
 * Repositories that were not there, or not known, when the run began. `git status` outside enters
 * every one that the index lists, and obeys its config. Distrusts every pointer that it follows,
 * and so judges only what the sandbox could write.
 */
#include "base/fd.h"
#include "base/stamp.h"
#include "policy/git/index.h"
#include "work/guard/internal.h"

#define REPOSITORIES_MAX 4096
#define WORKTREES_MAX 256
/* A larger index is read only once it has changed, or the run has lasted long enough to hide the
 * cost. */
#define SMALL_INDEX_SIZE (64 << 10)
#define LARGE_INDEX_AFTER_MS 200

struct nested {
	char *top;
	int64_t since;      /* files older than this were the user's already */
	int64_t index_read; /* the change time of its index when it was last read */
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
		judge_path(guard, path, since);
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

static void read_index(const struct guard *guard, const struct repo *repo, const char *name,
                       int64_t since)
{
	auto_index struct index_reader index = { 0 };

	if (!index_open_part(&index, repo, name))
		return;
	for (const struct index_entry *entry;
	     known.len <= REPOSITORIES_MAX && (entry = index_next(&index));)
		if ((entry->stamp.mode & S_IFMT) == GIT_MODE_SUBMODULE)
			add_repository(guard, repo->top, entry->path, since);
}

static void sweep_later(void *guard)
{
	nested_sweep(guard);
}

static void find_children(const struct guard *guard, const struct repo *repo, size_t slot)
{
	auto_free char *path = path_join(repo->git_dir, "index");
	struct stat st;

	if (lstat(path, &st) < 0 || nanoseconds(st.st_ctim) == known.at[slot].index_read)
		return;

	bool old = nanoseconds(st.st_ctim) < guard->start;
	int64_t wait = guard->start_ms + LARGE_INDEX_AFTER_MS - now_ms(),
		since = old ? known.at[slot].since : 0;
	if (old && st.st_size > SMALL_INDEX_SIZE && wait > 0) {
		loop_timer(wait, sweep_later, (void *)guard);
		return;
	}
	known.at[slot].index_read = nanoseconds(st.st_ctim);
	read_index(guard, repo, "index", since);

	auto_dir DIR *dir = list_beneath(AT_FDCWD, repo->git_dir);
	for (struct dirent *entry; (entry = next_entry(dir));)
		if (skip_prefix(entry->d_name, "sharedindex."))
			read_index(guard, repo, entry->d_name, since);
}

/* A worktree added during the run, from either side, has a record that the sandbox can write. */
static void check_worktrees(const struct guard *guard, const char *common_dir)
{
	auto_free char *all = path_join(common_dir, "worktrees");
	auto_dir DIR *dir = is_writable(guard, all) && guard_watch(all, WATCH_NAMES)
	                            ? list_beneath(AT_FDCWD, all)
	                            : NULL;
	struct dirent *entry;

	for (int i = 0; i < WORKTREES_MAX && (entry = next_entry(dir)); i++) {
		auto_free char *record = path_join(all, entry->d_name);
		auto_free char *common = guard_watch(record, WATCH_CONTENT)
		                                 ? repo_read_pointer(record, "commondir", "")
		                                 : NULL;

		if (!common || !streq(common, common_dir))
			judge_below(guard, record, "commondir", guard->start);
		judge_below(guard, record, "config.worktree", guard->start);
	}
}

static void check_repository(const struct guard *guard, size_t slot)
{
	const char *top = known.at[slot].top;
	int64_t since = known.at[slot].since;
	auto_free char *dot_git = path_join(top, ".git");

	if (!guard_watch(top, WATCH_NAMES) || access(dot_git, F_OK) < 0)
		return;

	auto_free char *real = path_real(dot_git);
	auto_free char *holder = path_parent(real);
	auto_free char *pointed = repo_read_pointer(top, real, "gitdir: ");
	const char *git_dir = pointed ? pointed : real;
	auto_free char *common = repo_read_pointer(git_dir, "commondir", "");
	struct repo repo = { top, git_dir, common ? common : git_dir };

	if (is_writable(guard, real) && !guard_watch(real, WATCH_NAMES))
		guard_watch(holder, WATCH_CONTENT);
	guard_watch(git_dir, WATCH_NAMES);
	judge_below(guard, git_dir, "config.worktree", since);
	judge_below(guard, repo.common_dir, "config", since);
	judge_below(guard, repo.common_dir, "hooks", since);
	check_worktrees(guard, repo.common_dir);
	find_children(guard, &repo, slot);
}

void nested_sweep(const struct guard *guard)
{
	const struct policy *policy = guard->run->policy;

	if (!known.len && is_writable(guard, policy->workspace))
		add_repository(guard, policy->workspace, "",
		               policy->repo.git_dir ? guard->start : 0);
	for (size_t slot = 0; slot < known.len; slot++)
		check_repository(guard, slot);
}
