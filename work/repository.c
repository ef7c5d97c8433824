/* Finding the repository for a command that needs one. Runs outside. */
#include "work/repository.h"

#include "base/err.h"
#include "policy/implied.h"

void find_repository(struct policy *policy, const char *workspace)
{
	find_workspace(policy, workspace);
	if (policy->repo.doubt)
		die("the .git in '%s' is not believed: %s; if it is yours, run 'git worktree "
		    "repair'",
		    policy->workspace, policy->repo.doubt);
	if (!policy->repo.git_dir)
		die("'%s' is not in a git repository; change to one", policy->workspace);
}
