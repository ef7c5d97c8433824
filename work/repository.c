/* Finding the repository for a command that needs one. Runs outside. */
#include "work/repository.h"

#include "base/err.h"
#include "base/escape.h"
#include "base/fd.h"
#include "policy/die.h"
#include "policy/fs/implied.h"

/* Whether the record that `top` points to has a folder already, which a repair would cut off. */
static bool is_copied_worktree(const char *top)
{
	auto_free char *record = repo_git_dir_at(top);
	auto_free char *original = record ? repo_read_pointer(record, "gitdir", "") : NULL;

	return original && path_exists(original, NULL);
}

void find_repository(struct policy *policy, const char *workspace)
{
	struct error error = { 0 };

	if (!find_workspace(policy, workspace, &error))
		error_die(&error);
	if (policy->repo.doubt && is_copied_worktree(policy->workspace))
		die("the .git in '%s' is not believed: %s; it seems to be a copy of a worktree, so "
		    "start sbx in the repository's main checkout",
		    policy->workspace, policy->repo.doubt);
	if (policy->repo.doubt)
		die("the .git in '%s' is not believed: %s; if it is a worktree of yours that was "
		    "moved, run this in the repository's main checkout: git worktree repair %s",
		    policy->workspace, policy->repo.doubt, shell_quote(policy->workspace));
	if (!policy->repo.git_dir)
		die("'%s' is not in a git repository; change to one", policy->workspace);
}
