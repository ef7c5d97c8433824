/*
 * Git, and the protected or hidden files in its work tree: where it tripped on one, and how to
 * recover. Runs in the monitor; distrusts the index and git's trace.
 */
#include "base/err.h"
#include "base/escape.h"
#include "base/fd.h"
#include "base/text/words.h"
#include "policy/fs/find/drafts.h"
#include "work/config.h"
#include "work/guard/git/gaps.h"
#include "work/guard/internal.h"
#include "work/quarantine.h"

#define TRIPS_MAX 50
#define UPDATING "switch checkout rebase merge cherry-pick revert reset stash am pull restore clean"

struct trips {
	const struct guard *guard;
	strings restricted; /* names in the work tree */
	strings files;      /* those that git could not change, at or below the restricted ones */
	char *git;          /* "git", with -C if the user is not at the top of the work tree */
	struct buf stale;   /* pathspecs of the files that a switch left as they were */
};

static bool has_gaps;

/* Its name in the work tree, or NULL if it is no restriction there. */
static const char *name_in_tree(const struct guard *guard, const struct mount *mount)
{
	const struct repo *repo = &guard->run->policy->repo;
	const char *name = repo->top && (mount->op == MOUNT_PROTECT || mount->op == MOUNT_HIDE)
	                           ? path_below(repo->top, mount->path)
	                           : NULL;

	return name && *name && !path_below(".git", name) ? name : NULL;
}

void git_conflicts_prepare(const struct guard *guard)
{
	struct run *run = guard->run;
	bool restricted = false;

	vec_each(mount, &guard->run->plan.mounts)
		restricted = restricted || name_in_tree(guard, mount);
	has_gaps = git_gaps_prepare(run->policy, &run->env);
	if (restricted || has_gaps)
		trace_enable(&run->env);
}

void git_conflicts_begin(const struct guard *guard)
{
	trace_begin(guard->run);
}

/*
 * Git's messages are translated, but each has the path: in quotes, or from `git clean` between a
 * space and a colon. Returns that, or NULL.
 */
static char *restricted_file_in(const struct trips *trips, const char *message)
{
	vec_each(name, &trips->restricted)
		for (const char *at = message; (at = strstr(at, *name)); at++) {
			const char *rest = at + strlen(*name);
			const char *end = at > message && at[-1] == '\'' ? "'" : ":";

			if (at > message && strchr("' ", at[-1]) && (*rest == *end || *rest == '/'))
				return xstrndup(at, (size_t)(rest - at) + strcspn(rest, end));
		}
	return NULL;
}

/*
 * `git switch` and `git checkout` go on, and leave the file as it was. Bringing it up to date
 * overwrites it, so that is advised only if the repository holds what it has now.
 */
static void advise_update(struct trips *trips, const char *name)
{
	const struct repo *repo = &trips->guard->run->policy->repo;
	auto_free char *path = path_join(repo->top, name);
	auto_free char *literal =
		xasprintf("%s%s", strpbrk(name, "*?[\\:") ? ":(literal)" : "", name);
	auto_free char *word = shell_quote(literal);
	auto_free char *path_word = shell_quote(path);
	enum staged_state staged = scan_staged(repo, name);
	bool exists = path_exists(path, NULL);
	auto_close int fd = open_beneath(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);

	buf_printf(&trips->stale, " %s", word);
	if (staged == STAGED_SAME_OR_UNKNOWN)
		return;
	if (exists && !vouch_is_committed(&(struct vouch){ .repo = repo }, path, fd))
		note("'%s' has edits that git does not hold, and they are still there", name);
	else if (staged == STAGED_DIFFERS || staged == STAGED_UNMERGED)
		note("to bring it up to date, run outside the sandbox: %s restore -- %s",
		     trips->git, word);
	else
		note("the branch has no such file; to remove it, run outside the sandbox: rm -- %s",
		     path_word);
}

/*
 * Add a pathspec that leaves out `path`, if that is in the work tree. Its backslashes make it a
 * pattern, since git stops at a plain name that is ignored.
 */
static void leave_out(const struct repo *repo, const char *path, struct buf *command)
{
	const char *name = path_below(repo->top, path);
	auto_buf struct buf pattern = { 0 };
	struct stat st;

	if (!name || !*name || !path_exists(path, &st))
		return;
	buf_puts(&pattern, ":!");
	for (const char *c = name; *c; c++)
		buf_printf(&pattern, "%s%c", c == name || strchr("\\*?[", *c) ? "\\" : "", *c);
	buf_puts(&pattern, S_ISDIR(st.st_mode) ? "/*" : "");

	auto_free char *word = shell_quote(pattern.data);
	buf_printf(command, " %s", word);
}

/* Any later run could read a hidden file from the stash, and would lack a stashed profile. */
static void advise_stash(const struct trips *trips, const char *lead)
{
	const struct policy *policy = trips->guard->run->policy;
	auto_buf struct buf command = { 0 };
	const char *listed = "";

	buf_printf(&command, "%s stash -u -- . ':!*" PROJECT_PROFILE "'", trips->git);
	vec_each(place, &policy->view.places)
		if ((place->rule->kind == PATH_HIDE || place->rule->sealed) &&
		    !place->rule->draft_of)
			leave_out(&policy->repo, place->path, &command);
	vec_each(file, &policy->view.hidden_files) {
		auto_dir DIR *dir =
			streq(file->dir, listed) ? NULL : list_beneath(AT_FDCWD, file->dir);

		listed = file->dir;
		for (struct dirent *entry; (entry = next_entry(dir));) {
			auto_free char *path = path_join(listed, entry->d_name);

			if (draft_owner(policy, path))
				leave_out(&policy->repo, path, &command);
		}
	}
	if (config_command_is_printable(command.data))
		note("%s: %s", lead, command.data);
	else
		note("%s, but keep hidden files and " PROJECT_PROFILE " out of any stash", lead);
}

static void explain(struct trips *trips, const char *name, const struct trace_event *event)
{
	const char *command = event->in_stash ? "stash" : event->command;
	const struct policy *policy = trips->guard->run->policy;
	auto_free char *path = path_join(policy->repo.top, name);
	auto_free char *word = shell_quote(path);
	bool hidden = view_decide(&policy->view, path).access == ACCESS_HIDDEN;

	note("git %s could not change '%s', which is %s; for the rule, run: sbx why write %s",
	     command, name, hidden ? "hidden" : "protected", word);
	/* Under review, what git did has not reached the host. */
	if (policy->view.held)
		return;
	if (git_key_matches(command, "switch checkout"))
		advise_update(trips, name);
	else if (event->in_stash)
		advise_stash(trips, "the stash was made, but the work tree is not clean; to set "
		                    "aside what is left, run outside the sandbox");
	/* Outside, `git clean` would delete the hidden files too. */
	else if (!streq(command, "clean"))
		advise_stash(trips, "run that git command outside the sandbox; if it left files "
		                    "half changed, first set them aside, with your other changes");
}

/* The path inside of the patch that `git apply` was given, if it lies in a cache; else NULL. */
static char *cached_patch(const struct view *view, const char *line, char **on_host)
{
	char *word = NULL;

	for (const char *at = line; *at; at += strspn(at, " ")) {
		free(word);
		word = shell_word(&at, " ");
	}

	auto_free char *last = word;
	auto_free char *parent = last && last[0] == '/' ? path_parent(last) : NULL;
	auto_free char *real = parent && !strstr(last, "/..") ? path_real(parent) : NULL;
	const struct resolved_rule *base = real ? view_decide(view, real).base : NULL;
	if (!base || base->rule->kind != PATH_CACHE)
		return NULL;

	auto_free char *dir = path_join(base->source, path_below(base->path, real));
	*on_host = path_join(dir, path_name(last));
	return xstrdup(last);
}

/*
 * Tools such as pre-commit save unstaged edits as a patch, check the files out, and apply the patch
 * afterwards. If one file could not be checked out, the patch does not apply, and holds the only
 * copy of the other files' edits. A sandbox wrote it, so the advice applies it inside one.
 */
static void explain_patch(const struct trips *trips, const char *line)
{
	const struct run *run = trips->guard->run;
	const struct policy *policy = run->policy;
	struct quarantine kept = {
		.id = run->id, .name = run->name, .workspace = policy->workspace, .reason = "patch"
	};
	auto_free char *on_host = NULL;
	auto_free char *inside = cached_patch(&policy->view, line, &on_host);
	auto_close int fd = inside ? open_beneath(AT_FDCWD, on_host, O_PATH, 0) : -1;
	auto_buf struct buf command = { 0 };
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0 || !S_ISREG(st.st_mode))
		return;
	if (!streq(trips->git, "git")) {
		auto_free char *top = shell_quote(policy->repo.top);

		buf_printf(&command, " --workspace %s", top);
	}
	buf_printf(&command, " -- %s apply", trips->git);
	vec_each(file, &trips->files) {
		auto_free char *word = shell_quote(*file);

		buf_printf(&command, " --exclude=%s", word);
	}

	auto_free char *word = shell_quote(inside);
	say("unstaged edits were set aside and could not be put back; they are in '%s'%s", on_host,
	    quarantine_copy(&kept, AT_FDCWD, on_host) ? ", and in the quarantine" : "");
	say("to put them back, run: sbx%s %s", command.data, word);
}

static char *git_for_user(const struct repo *repo)
{
	auto_free char *cwd = getcwd(NULL, 0);
	auto_free char *top = shell_quote(repo->top);

	return cwd && streq(cwd, repo->top) ? xstrdup("git") : xasprintf("git -C %s", top);
}

static void explain_trips(const struct guard *guard, const struct trace *trace)
{
	struct trips trips = { .guard = guard, .git = git_for_user(&guard->run->policy->repo) };
	const char *applying = NULL;
	strings failed = { 0 }; /* the command lines of `git apply` that failed after a trip */

	vec_each(mount, &guard->run->plan.mounts)
		if (name_in_tree(guard, mount))
			vec_push(&trips.restricted, name_in_tree(guard, mount));
	vec_each(event, &trace->events) {
		if (event->kind == TRACE_COMMAND)
			applying = streq(event->command, "apply") ? event->text : NULL;
		if (event->kind != TRACE_ERROR || event->elsewhere || trips.files.len == TRIPS_MAX)
			continue;
		/* A second try of the same patch ends in the same word. */
		if (applying && trips.files.len && failed.len < TRIPS_MAX &&
		    strrchr(applying, ' ') && !strings_contain(&failed, strrchr(applying, ' ')))
			vec_push(&failed, strrchr(applying, ' '));

		char *file = git_key_matches(event->command, UPDATING)
		                     ? restricted_file_in(&trips, event->text)
		                     : NULL;
		if (!file || strstr(file, "/../") || strings_contain(&trips.files, file)) {
			free(file);
			continue;
		}
		vec_push(&trips.files, file);
		explain(&trips, file, event);
	}
	if (trips.stale.len)
		note("a commit made after that may hold the stale content, and so undo the "
		     "branch's change; to see any, run: %s log --all -p --since=%lld --%s",
		     trips.git, (long long)(guard->start / 1000000000), trips.stale.data);
	buf_free(&trips.stale);
	vec_each(line, &failed)
		explain_patch(&trips, *line);
	vec_each(file, &trips.files)
		free((char *)*file);
	free(trips.files.at);
	free(trips.restricted.at);
	free(trips.git);
	free(failed.at);
}

void git_conflicts_explain(const struct guard *guard)
{
	const struct policy *policy = guard->run->policy;

	if (!trace_is_enabled(&guard->run->env)) {
		if (has_gaps)
			git_gaps_report(policy, NULL);
		return;
	}

	struct trace trace = trace_read(guard->run);
	if (has_gaps)
		git_gaps_report(policy, &trace);
	if (policy->repo.top)
		explain_trips(guard, &trace);
	trace_free(&trace);
}
