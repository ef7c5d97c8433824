/* sbx worktree: run in a git worktree of its own, list the worktrees, or remove one. */
#include "work/worktree.h"
#include "run/job_control/main.h"

#include "base/dirs.h"
#include "base/err.h"
#include "cmd/cmd.h"
#include "cmd/worktree/setup.h"
#include "work/repository.h"

static int list_worktrees(const struct repo *source)
{
	static const char *const files[] = {
		[FILES_CLEAN] = "clean", [FILES_DIRTY] = "dirty", [FILES_UNKNOWN] = "?"
	};
	strings names = worktree_names(source);
	int width = (int)strlen("NAME");

	bool strays = worktree_report_strays(source, &names);
	vec_each(name, &names)
		if ((int)strlen(*name) > width)
			width = (int)strlen(*name);
	if (names.len)
		print_line("%-*s  %-*s  AHEAD  FILES  STATE    PATH", width, "NAME",
		           width + (int)strlen("sbx/"), "BRANCH");
	else if (!strays)
		note("there are no worktrees; 'sbx worktree NAME' makes one");
	vec_each(name, &names) {
		struct worktree worktree = worktree_find(source, *name);
		struct worktree_status status = worktree_status(&worktree);
		auto_free char *path = path_for_user(worktree.path);

		print_line("%-*s  sbx/%-*s  %5s  %-5s  %-7s  %s", width, *name, width, *name,
		           status.ahead ? status.ahead : "?", files[status.files],
		           status.running ? "running" : "idle", path);
		free(status.ahead);
	}
	free(names.at);
	return 0;
}

static NORETURN void run_in(struct invocation *invocation, struct worktree *worktree)
{
	/* The monitor must be the one that takes the locks, since a fork does not inherit them. */
	job_control_start();
	worktree_open(worktree, option_value(invocation, "from"));
	invocation->request.workspace = worktree->path;
	imply_profile(invocation);
	make_ready(invocation, worktree);

	const struct run_feature *const features[] = { worktree_feature(worktree), NULL };
	run_exit(run_invocation(invocation, features)->status);
}

static int worktree_main(struct invocation *invocation)
{
	bool list = option_value(invocation, "list"), remove = option_value(invocation, "remove");
	bool force = option_value(invocation, "force");
	bool setup = option_value(invocation, "setup"), skip = option_value(invocation, "no-setup");
	bool runs = setup || skip || *invocation->rest || option_value(invocation, "command") ||
	            option_value(invocation, "from");
	struct policy here = { 0 };

	if (invocation->operand_count != !list || (list && remove) || ((list || remove) && runs) ||
	    (force && !remove) || (setup && skip))
		die_usage(invocation);
	find_repository(&here, invocation->request.workspace);
	if (list)
		return list_worktrees(&here.repo);

	struct worktree worktree = worktree_find(&here.repo, invocation->operands[0]);
	if (!remove)
		run_in(invocation, &worktree);
	worktree_remove(&worktree, force);
	return 0;
}

static const struct option_row options[] = {
	{ "from", "REF", "start a new branch here, not at HEAD" },
	{ "setup", NULL, "run [worktree] setup first, even if it has run before" },
	{ "no-setup", NULL, "go without [worktree] setup, now and later" },
	{ "list", NULL, "show each worktree's branch, commits ahead and state" },
	{ "remove", NULL, "delete the worktree and its branch" },
	{ "force", NULL, "with --remove: even with unmerged or uncommitted work" },
	{ 0 },
};

const struct command worktree_command = {
	"worktree",
	worktree_main,
	TAKES_RUN,
	0,
	1,
	"NAME [OPTIONS] [-- COMMAND] | --list | --remove NAME [--force]",
	"run in a git worktree of its own, on the branch sbx/NAME",
	options,
};
