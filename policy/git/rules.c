/*
 * Path rules for the repository. Runs outside. All that is read here is untrusted, so it can only
 * add protection; the one grant is the common directory, which git/discover.c has checked.
 */
#include "policy/git/rules.h"

#include "base/fd.h"
#include "git/config.h"
#include "git/keys.h"
#include "git/layout.h"
#include "policy/git/shim.h"

#define GIT_FILES_MAX 4096
/* Bounds the cost of starting. The default profile's globs cover the usual places for the rest. */
#define WORKTREES_READ_MAX 16
/* Agents make worktrees of their own, so for them each other record gets a mount to itself. */
#define AGENT_WORKTREES_READ_MAX 128

struct rule_scan {
	struct policy *policy;
	strings seen;
	size_t files;
	struct error *error;
};

/* False from the first file past the limit on, which ends each loop of the scan. */
static bool count_file(struct rule_scan *scan, const char *path)
{
	if (++scan->files > GIT_FILES_MAX)
		return origin_fail(scan->error, NULL,
		                   "the repository has more than %d submodule folders and config "
		                   "includes, the "
		                   "last at '%s'; remove those that do not belong",
		                   GIT_FILES_MAX, path);
	return true;
}

static struct path_rule *protect(struct rule_scan *scan, const char *dir, const char *name)
{
	return policy_add_below(scan->policy, PATH_PROTECT, dir, name, "git");
}

void git_protect_hooks(struct policy *policy, const char *dir)
{
	auto_dir DIR *hooks = opendir(dir);

	note_trouble(!hooks);
	policy_add_path(policy, PATH_PROTECT, dir, "git's hooks")->yields = true;
	for (struct dirent *entry; (entry = next_entry(hooks));)
		if (entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN)
			policy_add_below(policy, PATH_PROTECT, dir, entry->d_name, "git's hooks")
				->yields = true;
}

/* An include counts whatever its condition, which may come true later. */
static void protect_config(struct rule_scan *scan, const char *path, const char *top, int depth)
{
	auto_config git_config config = { 0 };
	auto_free char *dir = path_parent(path);
	const struct repo *repo = &scan->policy->repo;
	bool own = repo->git_dir && (streq(dir, repo->common_dir) || streq(dir, repo->git_dir));

	if (!count_file(scan, path))
		return;
	policy_add_path(scan->policy, PATH_PROTECT, path, "git's config")->copied =
		depth == 0 && own;
	git_config_load(path, &config);
	vec_each(entry, &config) {
		bool hooks = streq(entry->key, "core.hookspath");
		bool include =
			depth < GIT_INCLUDE_DEPTH_MAX && git_key_is(entry->key, GIT_KEY_INCLUDE);
		auto_free char *named =
			hooks || include ? git_config_path(entry->value, hooks ? top : dir) : NULL;

		if (named && hooks)
			git_protect_hooks(scan->policy, named);
		else if (named)
			protect_config(scan, named, top, depth + 1);
	}
}

static void protect_work_tree(struct rule_scan *scan, const char *top);
static void protect_git_dir(struct rule_scan *scan, const char *dir, const char *top);

static void protect_module(struct rule_scan *scan, const char *dir)
{
	auto_free char *top = repo_work_tree_of(dir);

	protect_git_dir(scan, dir, top ? top : dir);
	if (top && path_below(scan->policy->workspace, top))
		protect_work_tree(scan, top);
}

/* A submodule's name may have slashes, so its directory may be at any depth, even in a record. */
static void protect_modules(struct rule_scan *scan, const char *path, bool is_record, int depth)
{
	errno = ELOOP;
	auto_dir DIR *dir = depth < GIT_MODULE_DEPTH_MAX ? list_beneath(AT_FDCWD, path) : NULL;

	/* What cannot be searched is protected whole. */
	if (!dir && errno != ENOENT && errno != ENOTDIR)
		protect(scan, path, "");
	for (struct dirent *entry; (entry = next_entry(dir));) {
		if (is_record && !git_may_hold_records(path, entry))
			continue;

		auto_free char *child = path_join(path, entry->d_name);
		bool found = git_is_record(child);
		if (!count_file(scan, child))
			return;
		if (found)
			protect_module(scan, child);
		protect_modules(scan, child, found, depth + 1);
	}
}

/* Worktrees kept inside the workspace stay usable. The records of any others cannot change. */
static void protect_worktrees(struct rule_scan *scan, const char *all)
{
	struct policy *policy = scan->policy;
	auto_dir DIR *dir = list_beneath(AT_FDCWD, all);
	bool all_inside = dir || errno == ENOENT;
	auto_free char *common = path_parent(all);
	auto_free char *shared = path_join(common, "config");
	bool singly = dir && policy->agents.all.len;
	int most = singly ? AGENT_WORKTREES_READ_MAX : WORKTREES_READ_MAX;
	struct dirent *entry;

	for (int i = 0; i < most && (entry = next_entry(dir)); i++) {
		auto_free char *record = path_join(all, entry->d_name);
		auto_free char *top = repo_linked_top(record);
		bool inside = top && path_below(policy->workspace, top);

		all_inside = all_inside && inside;
		if (inside) {
			policy_add_path(policy, PATH_UNPROTECT, record,
			                "a worktree in the workspace");
			protect(scan, top, ".git");
			git_add_shim(policy);
			protect_git_dir(scan, record, top);
			/* A relative core.hooksPath starts at each work tree. */
			protect_config(scan, shared, top, 1);
		} else if (singly) {
			policy_add_path(policy, PATH_PROTECT, record, "other worktrees");
		}
	}
	/* Any of those that were not read may be in the workspace. */
	bool unread = next_entry(dir);
	if (unread)
		git_add_shim(policy);
	else if (all_inside)
		return;
	if (unread || !singly)
		policy_add_path(policy, PATH_PROTECT, all, "other worktrees");
	/* Otherwise `git gc` fails at their reflogs, and takes them for deleted. */
	git_set_option(&policy->env, "gc.reflogExpire", "never");
	git_set_option(&policy->env, "gc.reflogExpireUnreachable", "never");
	git_set_option(&policy->env, "gc.worktreePruneExpire", "never");
}

static bool first_visit(struct rule_scan *scan, const char *path)
{
	if (strings_contain(&scan->seen, path))
		return false;
	vec_push(&scan->seen, xstrdup(path));
	return true;
}

static void protect_git_dir(struct rule_scan *scan, const char *dir, const char *top)
{
	auto_free char *config = path_join(dir, "config");
	auto_free char *modules = path_join(dir, "modules");
	auto_free char *worktrees = path_join(dir, "worktrees");

	if (!first_visit(scan, config))
		return;
	for (const struct git_control *control = git_controls; control->name; control++) {
		auto_free char *path = path_join(dir, control->name);

		if (!control->read_only)
			continue;
		if (control->kind == GIT_CONTROL_CONFIG)
			protect_config(scan, path, top, 0);
		else if (control->kind == GIT_CONTROL_HOOKS)
			git_protect_hooks(scan->policy, path);
		else
			protect(scan, dir, control->name);
	}
	protect_worktrees(scan, worktrees);
	protect_modules(scan, modules, false, 0);
}

static void protect_work_tree(struct rule_scan *scan, const char *top)
{
	auto_free char *dot_git = path_join(top, ".git");
	auto_free char *gitmodules = path_join(top, ".gitmodules");
	auto_config git_config modules = { 0 };
	struct stat st;

	if (!path_exists(dot_git, &st) || !first_visit(scan, top))
		return;
	if (S_ISLNK(st.st_mode) && note_trouble(stat(dot_git, &st) < 0))
		st.st_mode = 0;
	if (S_ISDIR(st.st_mode)) {
		protect_git_dir(scan, dot_git, top);
	} else {
		auto_free char *git_dir = repo_git_dir_at(top);

		protect(scan, top, ".git");
		if (git_dir && path_below(scan->policy->workspace, git_dir))
			protect_git_dir(scan, git_dir, top);
	}

	git_config_load(gitmodules, &modules);
	vec_each(entry, &modules) {
		if (!entry->value || !git_key_matches(entry->key, "submodule.*.path"))
			continue;

		auto_free char *path = path_join(top, entry->value);
		auto_free char *real = path_real(path);
		if (!count_file(scan, path))
			return;
		if (path_below(top, real))
			protect_work_tree(scan, real);
	}
}

static void add_repository(struct rule_scan *scan)
{
	struct policy *policy = scan->policy;
	const struct repo *repo = &policy->repo;
	const char *top = repo->top ? repo->top : repo->git_dir;
	enum workspace_mode mode = policy->fs.workspace;

	if (mode != WORKSPACE_NONE && !path_below(policy->workspace, repo->common_dir))
		policy_add_path(policy, mode == WORKSPACE_READ ? PATH_READ : PATH_WRITE,
		                repo->common_dir, "the repository")
			->exact = true;
	protect_git_dir(scan, repo->common_dir, top);
	if (!streq(repo->git_dir, repo->common_dir)) {
		policy_add_path(policy, PATH_UNPROTECT, repo->git_dir, "this worktree");
		protect_git_dir(scan, repo->git_dir, top);
	}
}

bool git_protect_work_tree(struct policy *policy, struct error *error)
{
	struct rule_scan scan = { .policy = policy, .error = error };

	if (policy->repo.git_dir && !policy->repo.top)
		protect_git_dir(&scan, policy->workspace, policy->workspace);
	protect_work_tree(&scan, policy->workspace);
	return !error->text;
}

bool git_add_rules(struct policy *policy, struct error *error)
{
	struct rule_scan scan = { .policy = policy, .error = error };

	if (policy->repo.git_dir)
		add_repository(&scan);
	protect_work_tree(&scan, policy->workspace);
	return !error->text && git_add_user_config(policy, error);
}
