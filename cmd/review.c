/* sbx review: list, read, apply or discard the changes that --review held back. */
#include "work/review.h"

#include <sys/resource.h>
#include <time.h>

#include "base/dirs.h"
#include "base/err.h"
#include "cmd/cmd.h"
#include "cmd/run_operand.h"
#include "host/pager.h"
#include "policy/die.h"
#include "policy/fs/implied.h"
#include "policy/toolconfig/filter.h"
#include "work/review/advice.h"
#include "work/review/vouched.h"

#define LIST_FORMAT "%-16s  %-7s  %-16s  %-34s  %s  %s"

static struct review find_review(const struct invocation *invocation)
{
	review_list all = reviews_load();
	struct policy here = { 0 };
	struct error error = { 0 };
	run_candidates runs = { 0 };

	if (!find_workspace(&here, invocation->request.workspace, &error))
		error_die(&error);
	vec_each(review, &all) {
		/* A damaged record names no workspace, but its folder still does. */
		bool belongs = review_belongs(review, here.workspace);
		struct run_candidate run = { .label = review->name,
			                     .name = review->name,
			                     .workspace =
			                             belongs ? here.workspace : review->workspace,
			                     .ids = review->runs.at,
			                     .id_count = review->runs.len,
			                     .item = review };

		vec_push(&runs, run);
	}

	struct run_query query = { .word = invocation->operands[1],
		                   .workspace = here.workspace,
		                   .exact_workspace = here.repo.git_dir,
		                   .having = "have changes held" };
	runs_keep_meant(&query, &runs);
	runs_refuse_several(&query, &runs);
	if (!runs.len && query.word)
		die("no review is called '%.200s'; see 'sbx review list'", query.word);
	if (!runs.len)
		die("no changes are held for this workspace; see 'sbx review list', or run with "
		    "--review");

	const struct review *found = runs.at[0].item;
	free(runs.at);
	if (found->workspace && !review_belongs(found, here.workspace))
		note("the review '%s' belongs to the workspace '%s'", found->name,
		     found->workspace);
	return *found;
}

/* A final symlink is the path that is meant. */
static strings chosen_paths(const struct invocation *invocation)
{
	auto_free char *cwd = getcwd(NULL, 0);
	strings paths = { 0 };

	for (char **word = invocation->rest; cwd && *word; word++) {
		if (!**word)
			die("a path is empty; leave out '--' to mean every change");
		vec_push(&paths, path_real_nofollow(cwd, *word));
	}
	if (!cwd)
		die_errno("cannot find the current directory");
	return paths;
}

/* A scan holds two descriptors for each level of folders. */
static void prepare_to_scan(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
	override_own_modes();
}

static struct changes read_changes(const struct review *review, const strings *paths,
                                   enum scan_mode mode)
{
	struct changes changes = { .error = review->fault };

	if (!review->fault && access(review->workspace, F_OK) < 0 && errno == ENOENT)
		die("the workspace of the review '%s' is gone; if you moved it, move it back to "
		    "'%s'",
		    review->name, review->workspace);
	if (review->fault || !review_changes(review, mode, NULL, &changes))
		die("cannot use the review '%s': %s; its files are in '%s', and to give them all "
		    "up: %s",
		    review->name, changes.error, review->dir,
		    review_advice(review, "discard", NULL));
	changes_choose(review, &changes, paths);
	return changes;
}

static void list_one(const struct review *review)
{
	struct changes changes = { .error = review->fault };
	time_t since = review->since / 1000000000;
	auto_free char *workspace = path_for_user(review->fault ? review->dir : review->workspace);
	auto_free char *totals = NULL;
	char started[32];

	if (!review->fault && review_changes(review, SCAN_READ, NULL, &changes)) {
		changes_choose(review, &changes, &(strings){ 0 });
		totals = review_totals(review, &changes);
	}
	strftime(started, sizeof(started), "%Y-%m-%d %H:%M", localtime(&since));
	print_line(LIST_FORMAT, review->name, review_is_locked(review) ? "in use" : "held",
	           review->fault ? "" : started, totals ? totals : changes.error, workspace,
	           review->fault ? "" : review->command);
	changes_free(&changes);
}

static int list(const struct invocation *invocation)
{
	review_list all = reviews_load();

	if (invocation->operand_count > 1 || *invocation->rest)
		die_usage(invocation);
	prepare_to_scan();
	if (all.len)
		print_line(LIST_FORMAT, "RUN", "STATE", "STARTED", "CHANGES", "WORKSPACE",
		           "COMMAND");
	else
		note("no changes are held");
	vec_each(review, &all)
		list_one(review);
	return 0;
}

static void start_pager(const struct review *review)
{
	struct writable held = { 0 };

	vec_each(layer, &review->layers)
		vec_push(&held.trees, layer->path);
	pager_start(&held);
	free(held.trees.at);
}

static int diff(const struct invocation *invocation)
{
	struct review review = find_review(invocation);
	const char *no_colour = getenv("NO_COLOR"), *term = getenv("TERM");
	struct diff_style style = { .stat = option_value(invocation, "stat"),
		                    .commits = option_value(invocation, "commits"),
		                    .terminal = isatty(STDOUT_FILENO) };

	if (style.commits && *invocation->rest)
		die("--commits shows whole commits; leave out the paths");
	style.colour =
		style.terminal && !(no_colour && *no_colour) && !(term && streq(term, "dumb"));
	prepare_to_scan();

	strings paths = chosen_paths(invocation);
	struct changes changes = read_changes(&review, &paths, SCAN_READ);
	release_vouched(&review, &changes);
	if (style.terminal)
		start_pager(&review);

	bool complete = review_diff(&review, &changes, style);
	pager_finish();
	if (!complete)
		say("some changes are not shown; the lines that start with '#' name them");
	return !complete;
}

static int apply(const struct invocation *invocation)
{
	struct review review = find_review(invocation);

	review_lock(&review);
	prepare_to_scan();
	review_recover(&review);

	strings paths = chosen_paths(invocation);
	struct changes changes = read_changes(&review, &paths, SCAN_TIDY);
	return !review_apply(
		&review, &changes,
		(struct apply_options){ .include_protected =
	                                        option_value(invocation, "include-protected"),
	                                .overwrite = option_value(invocation, "overwrite"),
	                                .paths = &paths });
}

static int discard(const struct invocation *invocation)
{
	struct review review = find_review(invocation);

	review_lock(&review);
	prepare_to_scan();
	review_recover(&review);
	if (*invocation->rest) {
		strings paths = chosen_paths(invocation);
		struct changes changes = read_changes(&review, &paths, SCAN_TIDY);

		review_discard_chosen(&review, &changes);
	} else {
		review_remove(&review);
		note("discarded the review %s", review.name);
	}
	return 0;
}

static const struct option_row options[] = {
	{ "stat", NULL, "diff: one line for each file" },
	{ "commits", NULL, "diff: each new commit, with its own changes" },
	{ "include-protected", NULL, "apply: protected files too" },
	{ "overwrite", NULL, "apply: replace what the host has changed meanwhile, and keep that" },
	{ 0 },
};

static const struct action {
	const char *name;
	int (*main)(const struct invocation *);
	const char *options; /* those that it takes, with spaces between */
} actions[] = {
	{ .name = "list", .main = list, .options = "" },
	{ .name = "diff", .main = diff, .options = "stat commits" },
	{ .name = "apply", .main = apply, .options = "include-protected overwrite" },
	{ .name = "discard", .main = discard, .options = "" },
};

static int review_main(struct invocation *invocation)
{
	const char *name = invocation->operands[0];

	for (size_t i = 0; i < ARRAY_LEN(actions); i++) {
		if (!streq(actions[i].name, name))
			continue;
		for (const struct option_row *row = options; row->name; row++)
			if (option_value(invocation, row->name) &&
			    !key_is_listed(row->name, actions[i].options))
				die("'sbx review %s' takes no --%s; see 'sbx review --help'", name,
				    row->name);
		return actions[i].main(invocation);
	}
	die_usage(invocation);
}

const struct command review_command = {
	.name = "review",
	.main = review_main,
	.takes = TAKES_WORKSPACE,
	.operands_min = 1,
	.operands_max = 2,
	.usage = "list | diff|apply|discard [OPTIONS] [RUN] [-- PATH...]",
	.help = "list, read, apply or discard the changes that --review held back",
	.options = options,
};
