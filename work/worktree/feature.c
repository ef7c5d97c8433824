/*
 * A run in a worktree: what it sees of the repository, and when the two sides are brought
 * together. Runs in the monitor; the sandbox decides how often the events come.
 */

#include "base/err.h"
#include "base/escape.h"
#include "base/spawn.h"
#include "policy/fs/glob.h"
#include "run/monitor/dir_watch.h"
#include "work/hook.h"
#include "work/worktree/internal.h"

/* Lets git finish a command, and bounds the work that a busy sandbox can cause. */
#define SETTLE_MS 100
#define RETRY_MS 1000
#define RETRIES_MAX 3

/* The origin of the rules that are added here. */
static const char reason[] = "sbx worktree";

static struct {
	const struct worktree *worktree;
	char *seen; /* branch_stamp() when the last worker started */
	pid_t worker;
	int worker_pipe;
	bool timed, watching_host, host_changed;
	int failures;
	strings warnings; /* about folders that were not granted */
} self;

static void look(void *data);

static void look_after(int64_t delay_ms)
{
	if (!self.timed && !self.worker)
		loop_timer(delay_ms, look, NULL);
	self.timed = true;
}

static void on_private_change(UNUSED void *data)
{
	look_after(SETTLE_MS);
}

static void on_host_change(UNUSED void *data)
{
	self.host_changed = true;
	self.watching_host = false;
	look_after(SETTLE_MS);
}

static void watch_below(const char *dir, const char *name, loop_fn *fn)
{
	auto_free char *path = path_join(dir, name);

	watch_once(path, WATCH_NAMES, fn);
}

/*
 * Not the folder of the agents' branches on the host, or each commit would wake every run. In the
 * reftable format that cannot be helped.
 */
static void watch_both_sides(void)
{
	const struct worktree *worktree = self.worktree;

	watch_clear(on_private_change);
	watch_below(worktree->private, "", on_private_change);
	watch_below(worktree->private, WORKTREE_BRANCHES, on_private_change);
	if (self.watching_host)
		return;
	self.watching_host = true;
	watch_clear(on_host_change);
	watch_below(worktree->git_dir, "", on_host_change);
	watch_below(worktree->source.common_dir, "refs/heads", on_host_change);
	watch_below(worktree->source.common_dir, "refs/remotes/origin", on_host_change);
	watch_below(worktree->source.common_dir, "reftable", on_host_change);
}

static bool wait_for_worker(void)
{
	pid_t worker = self.worker;

	loop_unwatch(self.worker_pipe);
	close_fd(&self.worker_pipe);
	self.worker = 0;
	return child_wait(worker) == 0;
}

static void on_worker_done(UNUSED void *data)
{
	self.failures = wait_for_worker() ? 0 : self.failures + 1;

	bool retry = self.failures && self.failures <= RETRIES_MAX;
	self.host_changed = self.host_changed || retry;
	self.timed = false;
	look_after(retry ? RETRY_MS : SETTLE_MS);
}

/* It holds none of the caller's descriptors, and finishes its step even if sbx is killed. */
static NORETURN void work(int pipe)
{
	int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

	setsid();
	dup2(nothing, STDERR_FILENO);
	close_others(&pipe, 1);
	worktree_forget_locks();
	_exit(worktree_sync(self.worktree, DURING_RUN) ? 0 : 1);
}

/*
 * Changes whenever the private branch may have. Nothing is read, so no file can hold up the loop.
 */
static char *branch_stamp(void)
{
	const char *const files[] = { self.worktree->branch, "packed-refs" };
	struct buf stamp = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(files); i++) {
		auto_free char *path = path_join(self.worktree->private, files[i]);
		auto_close int fd = open_beneath(AT_FDCWD, path, O_PATH, 0);
		struct stat st = { 0 };

		fstat(fd, &st);
		buf_printf(&stamp, "%ju %jd.%ld ", (uintmax_t)st.st_ino,
		           (intmax_t)st.st_ctim.tv_sec, st.st_ctim.tv_nsec);
	}
	return buf_take(&stamp);
}

/* Git is slow and the guard must not wait, so a child does the work. */
static void look(UNUSED void *data)
{
	int ends[2];

	self.timed = false;
	watch_both_sides();

	auto_free char *stamp = branch_stamp();
	if ((!self.host_changed && streq(stamp, self.seen)) || pipe2(ends, O_CLOEXEC) < 0)
		return;

	pid_t pid = fork();
	if (pid == 0)
		work(ends[1]);
	close(ends[1]);
	if (pid < 0) {
		close(ends[0]);
		look_after(RETRY_MS);
		return;
	}
	free(self.seen);
	self.seen = xstrdup(stamp);
	self.host_changed = false;
	self.worker = pid;
	self.worker_pipe = ends[0];
	loop_watch(self.worker_pipe, on_worker_done, NULL);
}

void worktree_tidy(const struct worktree *worktree)
{
	worktree_sync(worktree, BEFORE_RUN);
}

static void prepare(UNUSED struct run *run)
{
	vec_each(warning, &self.warnings)
		say("%s", *warning);
	worktree_sync(self.worktree, BEFORE_RUN);
}

/* A worktree starts without ignored files, so a "mask" line often finds nothing in it. */
static void check_masked_twin(const struct resolved_rule *place)
{
	const struct worktree *worktree = self.worktree;
	const char *rest =
		worktree->source.top ? path_below(worktree->source.top, place->path) : NULL;
	auto_free char *twin = rest ? path_join(worktree->path, rest) : NULL;

	if (!twin || !place->rule->masked || !S_ISREG(place->mode) || path_exists(twin, NULL))
		return;

	auto_free char *from = shell_quote(place->path);
	auto_free char *to = shell_quote(twin);
	note("the worktree has no '%s' to mask; to give it yours, run: cp -nT %s %s", rest, from,
	     to);
}

static void planned(struct run *run)
{
	vec_each(place, &run->policy->view.places)
		check_masked_twin(place);
	/* Another sandbox may be running, and may have made a symlink since grant_folder(). */
	vec_each(place, &run->policy->view.places)
		if (place->rule->from.file == reason &&
		    path_kind_is(place->rule->kind, KIND_HOST) &&
		    !streq(place->path, place->rule->path))
			die("'%s' has just become a symlink; remove it", place->rule->path);
}

static void supervise(UNUSED struct run *run)
{
	self.seen = branch_stamp();
	watch_both_sides();
}

static void finish(struct run *run)
{
	if (self.worker)
		wait_for_worker();
	if (!run->started)
		return;
	if (!worktree_sync(self.worktree, AFTER_RUN) && run->status == 0)
		run->status = W_EXITCODE(EXIT_REFUSED, 0);
	private_report_config(self.worktree);
}

/* A plain run can write the git directory, so a symlink there says nothing of the user's wishes. */
static void grant_folder(struct policy *policy, enum path_kind kind, const char *dir,
                         const char *name)
{
	auto_free char *path = path_join(dir, name);
	auto_close int fd = open_beneath(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);

	if (fd < 0 && errno == ELOOP) {
		auto_free char *real = path_real(path);
		auto_free char *quoted = shell_quote(path);

		vec_push(&self.warnings, xasprintf("'%s' is a symlink, so it is left out; it leads "
		                                   "to '%s', and if that is yours, "
		                                   "grant it with: --%s %s",
		                                   path, real, path_kind_name(kind), quoted));
	}
	if (fd < 0)
		return;
	policy_add_path(policy, kind, path, reason)->optional = true;
}

/* The usual rules share the common directory. The worktree's own submodules keep theirs. */
static void drop_shared_rules(const struct worktree *worktree, struct policy *policy)
{
	auto_free char *modules = path_join(worktree->git_dir, "modules");
	size_t kept = 0;

	vec_each(rule, &policy->fs.rules)
		if (rule->from.layer != LAYER_DEFAULT || rule->sealed ||
		    !path_below(worktree->source.common_dir, rule->path) ||
		    path_below(modules, rule->path))
			policy->fs.rules.at[kept++] = *rule;
	policy->fs.rules.len = kept;
	grant_folder(policy, PATH_WRITE, worktree->git_dir, "modules");
}

/* `--hide secrets.yml` names a file of the checkout that the user is in, and means its twin too. */
static void mirror_restrictions(const struct worktree *worktree, struct policy *policy)
{
	const char *top = worktree->source.top;

	for (size_t i = 0, count = policy->fs.rules.len; top && i < count; i++) {
		struct path_rule rule = policy->fs.rules.at[i];
		const char *rest = path_below(top, rule.path);

		if (!path_kind_is(rule.kind, KIND_RESTRICTION) || rule.from.layer == LAYER_DEFAULT)
			continue;
		if (!rest && rule.kind == PATH_HIDE && rule.glob &&
		    rule.from.layer != LAYER_PROJECT && path_below(rule.path, top))
			glob_mirror(&policy->fs, rule, path_below(rule.path, top), worktree->path);
		if (!rest)
			continue;
		rule.path = path_join(worktree->path, rest);
		vec_push(&policy->fs.rules, rule);
	}
}

static void keep_subdirectory(const struct worktree *worktree, struct policy *policy)
{
	const char *top = worktree->source.top;
	const char *rest = top ? path_below(top, policy->cwd) : NULL;
	char *twin = path_join(worktree->path, rest ? rest : "");
	auto_close int dir = open_beneath(AT_FDCWD, twin, O_PATH | O_DIRECTORY, 0);

	policy->cwd = dir >= 0 ? twin : worktree->path;
}

static bool rules(struct policy *policy, struct error *error)
{
	const struct worktree *worktree = self.worktree;
	static const char *const shared[] = { "objects", "hooks", HOOK_WRAPPERS, "lfs/objects" };
	/* Set when sbx is started from a hook or an alias, and about another checkout. */
	static const char *const withheld[] = { "GIT_DIR",        "GIT_WORK_TREE",
		                                "GIT_COMMON_DIR", "GIT_INDEX_FILE",
		                                "GIT_PREFIX",     "GIT_OBJECT_DIRECTORY" };

	if (policy->fs.workspace != WORKSPACE_WRITE)
		return origin_fail(
			error, &policy->fs.workspace_from,
			"'sbx worktree' needs fs.workspace = write; for another mode, run plain "
			"sbx in '%s'",
			worktree->path);
	policy->repo.inside_git_dir = worktree->private;
	drop_shared_rules(worktree, policy);
	mirror_restrictions(worktree, policy);
	keep_subdirectory(worktree, policy);
	for (size_t i = 0; i < ARRAY_LEN(shared); i++)
		grant_folder(policy, PATH_READ, worktree->source.common_dir, shared[i]);
	policy_add_path(policy, PATH_MAPPED, worktree->git_dir, reason)->source = worktree->private;
	for (size_t i = 0; i < ARRAY_LEN(withheld); i++)
		policy_set_env(policy, withheld[i], NULL);
	return true;
}

const struct run_feature *worktree_feature(const struct worktree *worktree)
{
	static const struct run_feature feature = {
		.rules = rules,
		.prepare = prepare,
		.planned = planned,
		.supervise = supervise,
		.finish = finish,
	};

	self.worktree = worktree;
	return &feature;
}
