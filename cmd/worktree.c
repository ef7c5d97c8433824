/* sbx worktree: run in a git worktree of its own, list the worktrees, or remove one. */
#include "work/worktree.h"
#include "run/job_control/main.h"

#include "base/dirs.h"
#include "base/err.h"
#include "base/escape.h"
#include "base/json.h"
#include "cmd/cmd.h"
#include "cmd/worktree/setup.h"
#include "work/repository.h"

#define LIST_VERSION 1

static const char *const files[] = {
	[FILES_CLEAN] = "clean", [FILES_DIRTY] = "dirty", [FILES_UNKNOWN] = "?"
};

struct listed {
	struct worktree worktree;
	struct worktree_status status;
	side_branches sides;
};

typedef VEC(struct listed) listing;

static void print_side_branches(const struct listed *row)
{
	vec_each(side, &row->sides) {
		bool current = row->status.inside && streq(row->status.inside, side->name);

		print_line("%s %s the branch %s; %s%s", row->worktree.name,
		           current ? "is on" : "also has", side->name,
		           side->command ? "to get it, run: " : "you have it already",
		           side->command ? side->command : "");
	}
}

static void print_table(const listing *rows)
{
	int width = (int)strlen("NAME");

	vec_each(row, rows)
		if ((int)strlen(row->worktree.name) > width)
			width = (int)strlen(row->worktree.name);
	print_line("%-*s  %-*s  AHEAD  FILES  STATE    PATH", width, "NAME",
	           width + (int)strlen("sbx/"), "BRANCH");
	vec_each(row, rows) {
		const char *name = row->worktree.name;
		auto_free char *path = path_for_user(row->worktree.path);

		print_line("%-*s  sbx/%-*s  %5s  %-5s  %-7s  %s", width, name, width, name,
		           row->status.ahead ? row->status.ahead : "?", files[row->status.files],
		           row->status.running ? "running" : "idle", path);
	}
	vec_each(row, rows)
		print_side_branches(row);
}

static json_t *describe(const struct listed *row)
{
	const struct worktree_status *status = &row->status;
	json_t *sides = json_array();

	vec_each(side, &row->sides)
		json_array_append_new(
			sides, json_pack("{s:o, s:o, s:b, s:o}", "name", json_text(side->name),
		                         "ref", json_text(side->ref), "delivered", side->delivered,
		                         "command", json_text(side->command)));
	return json_pack("{s:s, s:s, s:o, s:o, s:s?, s:b, s:o, s:o}", "name", row->worktree.name,
	                 "branch", skip_prefix(row->worktree.branch, "refs/heads/"), "path",
	                 json_text(row->worktree.path), "ahead",
	                 status->ahead ? json_integer(strtoll(status->ahead, NULL, 10))
	                               : json_null(),
	                 "files", status->files == FILES_UNKNOWN ? NULL : files[status->files],
	                 "running", status->running, "branch_inside", json_text(status->inside),
	                 "side_branches", sides);
}

static void print_json(const listing *rows)
{
	json_t *all = json_array();

	vec_each(row, rows)
		json_array_append_new(all, describe(row));
	json_print(json_pack("{s:i, s:o}", "v", LIST_VERSION, "worktrees", all));
}

static int list_worktrees(const struct invocation *invocation, const struct repo *source)
{
	const char *workspace = invocation->request.workspace;
	auto_free char *quoted = workspace ? shell_quote(workspace) : NULL;
	auto_free char *sbx =
		xasprintf("sbx worktree%s%s", quoted ? " --workspace " : "", quoted ? quoted : "");
	strings names = worktree_names(source);
	bool strays = worktree_report_strays(source, &names);
	static listing rows; /* lives until exit */

	vec_each(name, &names) {
		struct listed row = { .worktree = worktree_find(source, *name) };

		row.status = worktree_status(&row.worktree);
		row.sides = worktree_side_branches(&row.worktree, sbx);
		vec_push(&rows, row);
	}
	if (option_value(invocation, "json"))
		print_json(&rows);
	else if (rows.len)
		print_table(&rows);
	else if (!strays)
		note("there are no worktrees; 'sbx worktree NAME' makes one");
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
	    (force && !remove) || (setup && skip) || (option_value(invocation, "json") && !list))
		die_usage(invocation);
	find_repository(&here, invocation->request.workspace);
	if (list)
		return list_worktrees(invocation, &here.repo);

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
	{ "list", NULL, "show each worktree's branch, commits ahead, state and other branches" },
	{ "json", NULL, "with --list: print JSON" },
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
	"NAME [OPTIONS] [[--] COMMAND] | --list [--json] | --remove NAME [--force]",
	"run in a git worktree of its own, on the branch sbx/NAME",
	options,
};
