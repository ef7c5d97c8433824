/* Rules that follow from the machine: the workspace, private folders, PATH, sbx's own files. */
#include "policy/fs/implied.h"

#include <pwd.h>

#include "base/dirs.h"
#include "base/fd.h"
#include "policy/fs/find/dead_mounts.h"
#include "policy/fs/links.h"
#include "policy/git/rules.h"
#include "policy/toolconfig.h"

static bool is_home_or_above(const char *dir)
{
	return path_below(dir, home_real()) != NULL;
}

bool find_workspace(struct policy *policy, const char *named, struct error *error)
{
	policy->cwd = getcwd(NULL, 0);
	if (!policy->cwd)
		return origin_fail(
			error, NULL,
			"cannot find the current directory: %s; change to one that exists",
			strerror(errno));
	if (named) {
		auto_free char *path = path_join(policy->cwd, named);
		struct resolved dir = path_resolve(path);

		if (!S_ISDIR(dir.mode))
			return origin_fail(error, NULL,
			                   "--workspace: cannot use '%s': %s; name a directory",
			                   named, strerror(dir.error ? dir.error : ENOTDIR));
		policy->workspace = dir.real;
	} else {
		const char *top = repo_find_top(policy->cwd);

		/* A repository of dotfiles does not make the whole home a workspace. */
		policy->workspace = top && !is_home_or_above(top) ? top : policy->cwd;
		policy->workspace_implied = true;
	}
	policy->repo = repo_open(policy->workspace);
	return true;
}

static bool add_workspace(struct policy *policy, struct error *error)
{
	const char *path = policy->workspace;
	enum workspace_mode mode = policy->fs.workspace;

	if (mode == WORKSPACE_NONE) {
		/* The command still needs somewhere to start. */
		if (!is_home_or_above(policy->cwd))
			policy_add_path(policy, PATH_PRIVATE, policy->cwd, "fs.workspace = none");
		return true;
	}
	if (policy->workspace_implied && is_home_or_above(path))
		return origin_fail(
			error, NULL,
			"'%s' is your home directory or above it, so it is not made the workspace; "
			"change to a project, or say '--workspace .' or '--set fs.workspace=none'",
			path);

	struct path_rule *rule = policy_add_path(
		policy, mode == WORKSPACE_READ ? PATH_READ : PATH_WRITE, path, "the workspace");
	rule->exact = true;
	if (policy->fs.workspace_from.layer != LAYER_DEFAULT)
		rule->from = policy->fs.workspace_from;
	return true;
}

static void add_private(struct policy *policy)
{
	static const char *const dirs[] = { "/tmp", "/var/tmp", "/run", "/dev/shm" };
	static const char reason[] = "every sandbox";

	policy_add_path(policy, PATH_LEAD, "/dev", reason);
	for (size_t i = 0; i < ARRAY_LEN(dirs); i++)
		policy_add_path(policy, PATH_PRIVATE, dirs[i], reason);
	policy_add_path(policy, PATH_PROC, "/proc", reason);
	policy_add_path(policy, PATH_TERMINALS, "/dev/pts", reason);
	if (!streq(home_real(), "/"))
		policy_add_path(policy, PATH_PRIVATE, home_dir(), "the private home");
	for (enum own_dir dir = 0; dir < OWN_DIRS; dir++)
		policy_add_path(policy, PATH_HIDE, own_dir(dir), "sbx's own files")->sealed = true;
	policy_add_path(policy, PATH_PROTECT, "/etc/sbx", "sbx's own files")->sealed = true;
}

/* What lies beside these folders, and where their links lead, is added by policy/fs/links.c. */
static void add_search_path(struct policy *policy)
{
	const char *value = policy_get_env(policy, "PATH");
	auto_free char *copy = xstrdup(value ? value : "");

	for (char *rest = copy, *entry; (entry = strsep(&rest, ":"));) {
		if (entry[0] != '/' ||
		    (path_below("/usr", entry) && !path_below("/usr/local", entry)))
			continue;

		auto_free char *dir = path_join("/", entry);
		auto_resolved struct resolved found = path_resolve(dir);
		auto_free char *parent = path_parent(found.real);
		bool too_broad =
			is_home_or_above(found.real) || streq(parent, "/") || streq(parent, "/var");

		if (!S_ISDIR(found.mode) || too_broad)
			continue;
		policy_add_path(policy, PATH_READ, dir, FROM_PATH)->optional = true;
	}
}

/* A user who comes from a directory service would have no name inside, which ssh refuses. */
static void add_account(struct policy *policy)
{
	auto_buf struct buf passwd = { 0 };
	auto_free char *field = xasprintf(":%u:%u:", getuid(), getgid());

	if (!read_file(AT_FDCWD, "/etc/passwd", 1 << 20, &passwd) ||
	    strstr(buf_str(&passwd), field))
		return;

	const struct passwd *user = getpwuid(getuid());
	if (!user)
		return;
	buf_printf(&passwd, "%s:x%s:%s:%s\n", user->pw_name, field, user->pw_dir, user->pw_shell);
	policy_add_file(policy, "/etc/passwd", buf_take(&passwd), "your account");
}

/* So that a hook which calls sbx by its path works inside too. */
static void add_self(struct policy *policy)
{
	char path[PATH_MAX] = "";

	if (readlink("/proc/self/exe", path, sizeof(path) - 1) > 0 && !path_below("/usr", path))
		policy_add_path(policy, PATH_READ, path, "sbx itself")->optional = true;
}

bool add_implied_rules(struct policy *policy, struct error *error)
{
	add_private(policy);
	if (!add_workspace(policy, error))
		return false;
	drop_dead_search_dirs(policy);
	add_search_path(policy);
	add_account(policy);
	add_self(policy);
	if (!git_add_rules(policy, error) || !toolconfig_add_rules(policy, error))
		return false;
	if (!policy_get_env(policy, "HOME"))
		policy_set_env(policy, "HOME", home_dir());
	return true;
}
