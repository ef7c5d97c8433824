/* sbx undo: bring the workspace back to a snapshot, or show what that would do. */
#include "work/undo.h"

#include "base/dirs.h"
#include "base/err.h"
#include "base/escape.h"
#include "base/inside_sbx.h"
#include "base/text/units.h"
#include "cmd/run_operand.h"
#include "cmd/runs.h"
#include "work/snapshot.h"
#include "work/worktree.h"

#define DELETED " (deleted)"
#define COMMAND_SHOWN_MAX 50
#define LIST_FORMAT "%4s  %-19s  %-6s  %-16s  %7s  %7s  %.*s%s"

/* Also if the run deleted it. The process then moves to a folder that exists. */
static char *current_folder(void)
{
	char *cwd = getcwd(NULL, 0), link[PATH_MAX] = "";

	if (cwd)
		return cwd;
	if (readlink("/proc/self/cwd", link, sizeof(link) - 1) < 0 || *link != '/' ||
	    chdir("/") < 0)
		die_errno("cannot find the current directory");
	return xstrndup(link, strlen(link) - (has_suffix(link, DELETED) ? strlen(DELETED) : 0));
}

/* The innermost workspace with snapshots that holds the folder, or NULL. No .git is needed. */
static const char *workspace_around(const strings *workspaces, const char *folder)
{
	const char *found = NULL;

	vec_each(workspace, workspaces)
		if (path_below(*workspace, folder) && (!found || path_below(found, *workspace)))
			found = *workspace;
	return found;
}

static char *workspace_option(const char *workspace)
{
	auto_free char *word = shell_quote(workspace);

	return xasprintf(" --workspace %s", word);
}

static void add_candidates(run_candidates *runs, const char *workspace)
{
	strings ids = undo_run_ids(workspace);

	vec_each(id, &ids) {
		auto_receipt_reader struct receipt_reader receipt = { 0 };
		const char *name = receipt_reader_open(&receipt, *id)
		                           ? receipt_text(receipt.start, "name")
		                           : "";

		vec_push(runs, (struct run_candidate){ .label = *id,
		                                       .name = *name ? xstrdup(name) : NULL,
		                                       .workspace = workspace,
		                                       .ids = id,
		                                       .id_count = 1 });
	}
}

/* The word may be meant as a path or as a snapshot's number. */
static _Noreturn void refuse_unknown_run(const char *word)
{
	auto_free char *quoted = shell_quote(word);
	struct stat status;

	if (strpbrk(word, "./") || lstat(word, &status) == 0)
		die("no run called '%.200s' has snapshots; a path goes after '--', as in: -- "
		    "%.200s",
		    word, quoted);
	if (*word && !word[strspn(word, "0123456789")])
		die("no run called '%.200s' has snapshots; for the snapshot of that number, use "
		    "--to "
		    "%.200s",
		    word, word);
	die("no run called '%.200s' has snapshots; see 'sbx undo --list'", word);
}

static void find_named_run(struct undo_request *request, const strings *workspaces,
                           const char *word, const char *here)
{
	static run_candidates runs;
	const struct run_query query = { .word = word,
		                         .workspace = here,
		                         .having = "have snapshots" };

	vec_each(workspace, workspaces)
		add_candidates(&runs, *workspace);
	runs_keep_meant(&query, &runs);
	runs_refuse_several(&query, &runs);
	if (!runs.len)
		refuse_unknown_run(word);
	request->run = runs.at[0].label;
	request->workspace = runs.at[0].workspace;
}

/* Of a run or an undo; "" if there is none. The caller frees it. */
static char *latest_id(const char *workspace)
{
	auto_ids strings ids = undo_run_ids(workspace);

	return xstrdup(ids.len ? ids.at[ids.len - 1] : "");
}

/*
 * The user who has just run sbx in a subfolder or with `sbx worktree` may mean that run. To undo an
 * older one of `folder` instead would take away work that they want.
 */
static void refuse_later_run_nearby(const strings *workspaces, const char *folder, bool lists)
{
	auto_free char *worktrees = xasprintf("%s" WORKTREES_SUFFIX, folder);
	const char *found = NULL;
	auto_free char *latest = NULL;

	vec_each(workspace, workspaces) {
		if (streq(*workspace, folder) ||
		    !(path_below(folder, *workspace) || path_below(worktrees, *workspace)) ||
		    access(*workspace, F_OK) < 0)
			continue;
		latest = latest ? latest : latest_id(folder);

		char *id = latest_id(*workspace);
		/* Ids begin with the time. */
		if (strcmp(id, latest) > 0) {
			free(latest);
			latest = id;
			found = *workspace;
		} else {
			free(id);
		}
	}
	if (!found)
		return;

	auto_free char *option = workspace_option(found);
	if (lists)
		note("a later run had another workspace; for that one, add%s", option);
	else if (strings_contain(workspaces, folder))
		die("the latest run had another workspace; to mean this one, add '--workspace .', "
		    "or for "
		    "that one:%s",
		    option);
	else
		die("the latest run had another workspace; for that one, add%s", option);
}

/* Set the workspace, which stays NULL if it has no snapshots, and the run if one is named. */
static void find_run(struct undo_request *request, const struct invocation *invocation,
                     const char *cwd)
{
	static strings workspaces;
	const char *named = invocation->request.workspace, *word = invocation->operands[0];
	auto_free char *given = path_join(cwd, named ? named : ".");
	auto_free char *folder = named ? path_real(given) : xstrdup(cwd);
	auto_free char *top = repo_find_top(cwd);

	workspaces = snapshot_workspaces();

	const char *around = workspace_around(&workspaces, cwd);
	/* A repository is its own project, also inside a folder that has snapshots. */
	bool reached = around && !(top && path_below(around, top) && !streq(around, top));
	const char *here = named ? workspace_around(&workspaces, folder) : around;
	auto_free char *git_dir = top ? path_join(top, ".git") : NULL;

	if (word)
		find_named_run(request, &workspaces, word, here ? here : folder);
	else if (named || reached)
		request->workspace = here;
	else if (git_dir && strings_contain(&workspaces, git_dir))
		die("snapshots of an agent's own folder hold only its repository, and 'sbx restore "
		    "--list' shows the files that a run replaced; for the repository: sbx undo%s",
		    workspace_option(git_dir));
	else if (around)
		die("this repository has no snapshots, but the workspace around it has; for that: "
		    "sbx undo%s",
		    workspace_option(around));
	if (!word && !named && !(reached && (request->to || *invocation->rest)))
		refuse_later_run_nearby(&workspaces,
		                        reached ? around
		                        : top   ? top
		                                : cwd,
		                        option_value(invocation, "list"));
	if (word && request->workspace != here)
		note("the run belongs to the workspace '%s'", request->workspace);
	if (request->workspace && !(reached && request->workspace == around))
		request->options = workspace_option(request->workspace);
}

/* Add a name to a path. The run may have planted links in the workspace, so none is followed. */
static char *step_down(const char *workspace, const char *folder, const char *name)
{
	if (streq(name, ".."))
		return path_parent(folder);

	auto_free char *path = path_join(folder, name);
	return path_below(workspace, path) ? xstrdup(path) : path_real(path);
}

static char *chosen_path(const char *workspace, const char *cwd, const char *word)
{
	auto_free char *parts = xstrdup(word);
	char *path = xstrdup(*word == '/' ? "/" : cwd);

	if (!*word)
		die("a path is empty; leave out '--' to mean every change");
	for (char *rest = parts, *name; (name = strsep(&rest, "/"));) {
		auto_free char *folder = path;

		path = step_down(workspace, folder, name);
	}
	return path;
}

static uint32_t snapshot_number(const char *text)
{
	unsigned long long number = strtoull(text, NULL, 10);

	if (text[strspn(text, "0123456789")] || !number || number > UINT32_MAX)
		die("--to: '%.200s' is not valid; give a number from 'sbx undo --list'", text);
	return (uint32_t)number;
}

static json_t *describe(const struct snapshot *snapshot)
{
	auto_receipt_reader struct receipt_reader run = { 0 };
	struct tm utc;
	char time[32];

	receipt_reader_open(&run, snapshot->run);
	strftime(time, sizeof(time), "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&snapshot->time.tv_sec, &utc));
	return json_pack(
		"{s:I, s:s, s:o, s:O?, s:O?, s:s, s:I, s:I, s:I, s:o}", "number",
		(json_int_t)snapshot->number, "kind", snapshot_kind_name(snapshot->kind), "run",
		json_text(snapshot->run), "name", json_object_get(run.start, "name"), "command",
		json_object_get(run.start, "command"), "time", time, "files",
		(json_int_t)snapshot->files, "bytes", (json_int_t)snapshot->bytes, "added",
		(json_int_t)snapshot->added, "left_out", json_strings(&snapshot->left_out));
}

static void print_row(const struct snapshot *snapshot, const json_t *entry, bool is_undo)
{
	auto_free char *number = xasprintf("%u", snapshot->number);
	auto_free char *files = xasprintf("%ju", (uintmax_t)snapshot->files);
	auto_free char *command = is_undo ? xstrdup("(sbx undo)") : command_text(entry);
	char time[32];

	strftime(time, sizeof(time), "%Y-%m-%d %H:%M:%S", localtime(&snapshot->time.tv_sec));
	print_line(LIST_FORMAT, number, time, snapshot_kind_name(snapshot->kind), snapshot->run,
	           files, size_text(snapshot->added).text, COMMAND_SHOWN_MAX, command,
	           strlen(command) > COMMAND_SHOWN_MAX ? "..." : "");
}

static void list(const struct undo_request *request, bool json)
{
	struct snapshot_store *store = request->workspace ? undo_open(request->workspace) : NULL;
	const snapshot_list *all = store ? snapshot_all(store) : &(snapshot_list){ 0 };
	json_auto_t *entries = json_array();
	strings undos = { 0 };

	vec_each(each, all) {
		const struct snapshot *snapshot = *each;

		if (streq(snapshot->run, UNDO_DIFF_RUN) ||
		    (request->run && !streq(request->run, snapshot->run)))
			continue;
		if (snapshot->kind == SNAPSHOT_UNDO)
			vec_push(&undos, snapshot->run);
		if (!json && !json_array_size(entries))
			print_line(LIST_FORMAT, "N", "TAKEN", "KIND", "RUN", "FILES", "ADDED",
			           INT_MAX, "COMMAND", "");

		json_t *entry = describe(snapshot);
		if (!json)
			print_row(snapshot, entry, strings_contain(&undos, snapshot->run));
		json_array_append_new(entries, entry);
	}
	if (json)
		json_print(json_incref(entries));
	else if (!json_array_size(entries))
		note("this workspace has no snapshots; a run takes them with --snapshot");
	free(undos.at);
	if (store)
		snapshot_close(&store);
}

static void check_options(const struct invocation *invocation)
{
	bool lists = option_value(invocation, "list");

	if (option_value(invocation, "json") && !lists)
		die("--json goes with --list; see 'sbx undo --help'");
	if (lists && (option_value(invocation, "diff") || option_value(invocation, "to") ||
	              option_value(invocation, "overwrite") || *invocation->rest))
		die("--list takes only a run and --json; see 'sbx undo --help'");
	if (inside_sbx())
		die("snapshots are out of a sandbox's reach; run 'sbx undo' outside it");
}

static int undo_main(struct invocation *invocation)
{
	static struct undo_request request = { .options = "" };
	const char *to = option_value(invocation, "to");

	check_options(invocation);
	request.to = to ? snapshot_number(to) : 0;
	request.overwrite = option_value(invocation, "overwrite");

	struct stat status;
	bool in_deleted = stat(".", &status) == 0 && !status.st_nlink;
	auto_free char *cwd = current_folder();
	find_run(&request, invocation, cwd);
	if (option_value(invocation, "list")) {
		list(&request, option_value(invocation, "json"));
		return 0;
	}
	if (!request.workspace)
		die("this workspace has no snapshots; a run takes them with --snapshot");
	for (char **word = invocation->rest; *word; word++)
		vec_push(&request.paths, chosen_path(request.workspace, cwd, *word));
	if (option_value(invocation, "diff"))
		return !undo_diff(&request);

	bool complete = undo_run(&request);
	if (in_deleted && access(cwd, F_OK) == 0)
		note("your shell is still in the deleted folder; to see the new one: cd \"$PWD\"");
	return !complete;
}

static const struct option_row options[] = {
	{ "list", NULL, "only list the snapshots" },
	{ "json", NULL, "with --list: print JSON" },
	{ "diff", NULL, "only show what the undo would change" },
	{ "to", "N", "go back to this snapshot, and not to the one from before the run" },
	{ "overwrite", NULL,
	  "also replace what changed after the run; a second undo reverses that" },
	{ 0 },
};

const struct command undo_command = {
	.name = "undo",
	.main = undo_main,
	.takes = TAKES_WORKSPACE,
	.operands_max = 1,
	.usage = "[OPTIONS] [RUN] [-- PATH...]",
	.help = "take back what a run changed in the workspace, from its snapshots",
	.options = options,
};
