/* sbx restore: show, bring back or give up what is in quarantine. */
#include "base/err.h"
#include "base/escape.h"
#include "base/fd.h"
#include "cmd/cmd.h"
#include "cmd/run_operand.h"
#include "policy/die.h"
#include "policy/fs/implied.h"
#include "work/guard/copies.h"
#include "work/guard/top/store.h"
#include "work/quarantine.h"

/* What the command line asks for. */
struct wish {
	const char *run;       /* or NULL */
	const char *workspace; /* the current one, or the one that --workspace names */
	strings paths;         /* real and absolute; none means all */
	bool list, diff, all, replace, discard, workspace_named, in_repository;
};

/* With --workspace, the items of a workspace that has gone are taken to belong to that one. */
static void follow_workspace(struct quarantine *kept, const struct wish *wish)
{
	if (!wish->workspace_named || !wish->run || path_exists(kept->workspace, NULL))
		return;
	vec_each(item, &kept->items)
		if (path_below(kept->workspace, item->path))
			item->path =
				path_join(wish->workspace, path_below(kept->workspace, item->path));
}

static bool load_wanted(struct quarantine *kept, const struct wish *wish)
{
	size_t count = 0;

	quarantine_load(kept);
	follow_workspace(kept, wish);
	vec_each(item, &kept->items) {
		bool wanted = !wish->paths.len;

		vec_each(path, &wish->paths)
			wanted = wanted || path_below(*path, item->path);
		if (wanted)
			kept->items.at[count++] = *item;
	}
	kept->items.len = count;
	return count > 0;
}

/*
 * What the guard took comes first. What sbx replaced is listed too, but is only chosen when it is
 * named, and the name fits nothing of the guard's. Each --replace leaves what it displaced, which
 * must not get in the way of the next held change.
 */
static bool has_wanted_files(struct run_candidate *run, const void *context)
{
	const struct wish *wish = context;
	struct quarantine *kept = run->item;

	if ((kept->reason && !wish->run && !wish->list) || !load_wanted(kept, wish))
		return false;
	if (!wish->list)
		run->last_resort = wish->run ? kept->reason != NULL : !quarantine_is_pending(kept);
	return true;
}

static struct run_query query_of(const struct wish *wish)
{
	return (struct run_query){ .word = wish->run,
		                   .workspace = wish->all ? NULL : wish->workspace,
		                   /* A list is of this workspace alone. */
		                   .exact_workspace = wish->in_repository || wish->list,
		                   .only_shows = wish->list || wish->diff,
		                   .filter = has_wanted_files,
		                   .context = wish,
		                   .having = "have files in quarantine" };
}

/* `ids` has room for two of each quarantine, which goes by its own id and by its run's. */
static run_candidates candidates_of(const quarantines *all, const char **ids)
{
	run_candidates runs = { 0 };

	vec_each(kept, all) {
		struct run_candidate run = { .label = kept->label,
			                     .name = kept->name,
			                     .workspace = kept->workspace,
			                     .ids = ids,
			                     .id_count = 2,
			                     .item = kept };

		*ids++ = kept->label;
		*ids++ = kept->id;
		vec_push(&runs, run);
	}
	return runs;
}

static void print_items(const run_candidates *chosen)
{
	vec_each(run, chosen) {
		const struct quarantine *kept = run->item;

		vec_each(item, &kept->items)
			print_line("%s  %s  (now %s)", kept->label, item->path, item->held);
	}
}

static int print_diffs(run_candidates *chosen)
{
	bool complete = true;

	vec_each(run, chosen)
		complete = quarantine_diff(run->item) && complete;
	free(chosen->at);
	return !complete;
}

static void say_nothing_fits(const quarantines *all, const struct wish *wish)
{
	const char *what = wish->paths.len ? "nothing with that path is" : "nothing is";

	if (wish->run) {
		say("%s in quarantine from the run '%s'; 'sbx restore --list --all' shows what is",
		    what, wish->run);
		return;
	}
	vec_each(kept, all) {
		if (streq(kept->workspace, wish->workspace) && load_wanted(kept, wish)) {
			say("%s in quarantine from the guard here; to see the files that sbx "
			    "replaced, run 'sbx restore --list'",
			    what);
			return;
		}
	}
	say("%s in quarantine from the workspace '%s'; 'sbx restore --list --all' shows what is",
	    what, wish->workspace);
}

/* Making its folders anew would hide the files from their owner, or beneath a later mount. */
static void require_workspace(const struct quarantine *kept)
{
	if (path_exists(kept->workspace, NULL))
		return;
	vec_each(item, &kept->items)
		if (path_below(kept->workspace, item->path))
			die("the workspace '%s' is gone; mount its disk, or if it has moved, go "
			    "there and run 'sbx restore %s --workspace .'",
			    kept->workspace, kept->label);
}

static void explain_failure(const struct quarantine *kept, const struct quarantined *item,
                            const struct wish *wish)
{
	int error = errno;
	auto_free char *path = shell_quote(item->path);
	auto_free char *top = shell_quote(wish->workspace);
	auto_free char *where = xasprintf(" --workspace %s", top);

	if (error == EEXIST)
		say("'%s' exists, so '%s' stays in quarantine; to make them change places, run: "
		    "sbx restore %s%s --replace -- %s",
		    item->path, item->held, kept->label, wish->workspace_named ? where : "", path);
	else if (error == ENOTEMPTY)
		say("restored what '%s' lacked; the files that it has with other content stay in "
		    "'%s'; to make those change places, run: sbx restore %s%s --replace -- %s",
		    item->path, item->held, kept->label, wish->workspace_named ? where : "", path);
	else
		say("cannot restore '%s': %s; it is still at '%s'", item->path, strerror(error),
		    item->held);
}

/* Only the newest version of a path comes back. */
static int restore_items(struct quarantine *kept, const struct wish *wish)
{
	struct quarantined *items = kept->items.at;
	size_t count = kept->items.len, older = 0;
	struct strmap seen = { 0 };
	bool swapped = false;
	int status = 0;

	require_workspace(kept);
	for (struct quarantined *item = items; item < items + count; item++) {
		void **first = strmap_put(&seen, item->path);

		if (*first) {
			older++;
			continue;
		}
		*first = item;
		if (quarantine_restore(kept, item, wish->replace)) {
			print_line("%s %s", item->deletion ? "deleted" : "restored", item->path);
			swapped = swapped || kept->count ||
			          faccessat(AT_FDCWD, item->held, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
		} else {
			explain_failure(kept, item, wish);
			status = EXIT_REFUSED;
		}
	}
	if (swapped && !status && !wish->paths.len)
		quarantine_mark_restored(kept);
	if (swapped)
		say("what was in the way is now in quarantine; to see it, run 'sbx restore %s "
		    "--list'",
		    kept->label);
	if (older)
		note("older versions stay in quarantine; to see them, run 'sbx restore %s --list'",
		     kept->label);
	return status;
}

static int discard_items(struct quarantine *kept)
{
	int status = 0;

	vec_each(item, &kept->items) {
		if (quarantine_discard(kept, item)) {
			print_line("discarded the kept version of %s", item->path);
		} else {
			say("cannot delete '%s': %s", item->held, strerror(errno));
			status = EXIT_REFUSED;
		}
	}
	return status;
}

static struct wish read_wish(const struct invocation *invocation)
{
	struct error error = { 0 };
	struct policy here = { 0 };

	if (!find_workspace(&here, invocation->request.workspace, &error))
		error_die(&error);

	struct wish wish = {
		.run = invocation->operands[0],
		.workspace = here.workspace,
		.workspace_named = invocation->request.workspace,
		.in_repository = here.repo.git_dir,
		.list = option_value(invocation, "list"),
		.diff = option_value(invocation, "diff"),
		.all = option_value(invocation, "all"),
		.replace = option_value(invocation, "replace"),
		.discard = option_value(invocation, "discard"),
	};
	for (char **word = invocation->rest; *word; word++) {
		if (!**word)
			die("an empty path names no file; leave it out to mean them all");
		vec_push(&wish.paths, path_real_nofollow(here.cwd, *word));
	}
	if (wish.diff && (wish.list || wish.replace || wish.discard))
		die("--diff only shows, so it goes with none of --list, --replace and --discard");
	if (wish.all && !wish.list)
		die("--all only goes with --list; run 'sbx restore --list --all'");
	if (wish.discard && (!wish.run || wish.list || wish.replace))
		die("--discard takes a run, and neither --list nor --replace; 'sbx restore --list' "
		    "shows their ids");
	return wish;
}

static int restore_main(struct invocation *invocation)
{
	struct wish wish = read_wish(invocation);

	copies_recover(wish.workspace);
	top_recover(wish.workspace);

	quarantines all = quarantine_list();
	auto_free const char **ids = xcalloc(all.len + 1, 2 * sizeof(*ids));
	run_candidates chosen = candidates_of(&all, ids);
	struct run_query query = query_of(&wish);

	runs_keep_meant(&query, &chosen);
	if ((!wish.list || wish.run) && !chosen.len) {
		free(chosen.at);
		say_nothing_fits(&all, &wish);
		/* An empty list is no failure. */
		return wish.list ? 0 : EXIT_REFUSED;
	}
	if (wish.diff)
		return print_diffs(&chosen);
	if (wish.list || chosen.len > 1) {
		print_items(&chosen);
		if (!wish.list && fflush(stdout) == 0)
			runs_refuse_several(&query, &chosen);
		free(chosen.at);
		return 0;
	}

	struct quarantine *kept = chosen.at[0].item;
	int status = wish.discard ? discard_items(kept) : restore_items(kept, &wish);
	free(chosen.at);
	quarantine_remove_if_empty(kept);
	return status;
}

static const struct option_row options[] = {
	{ "list", NULL, "only show what is in quarantine, and where to read it" },
	{ "all", NULL, "with --list: from every workspace" },
	{ "diff", NULL, "only show what restoring would change in the host's files" },
	{ "replace", NULL, "change places with a file that is in the way" },
	{ "discard", NULL, "delete the run's files from quarantine, for good" },
	{ 0 },
};

const struct command restore_command = {
	.name = "restore",
	.main = restore_main,
	.takes = TAKES_WORKSPACE,
	.operands_max = 1,
	.usage = "[RUN] [--list [--all] | --diff | --replace | --discard] [-- PATH...]",
	.help = "bring back files that sbx quarantined or replaced",
	.options = options,
};
