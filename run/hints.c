/* What the user would otherwise have to guess. Runs in the supervisor; distrusts file names. */
#include <signal.h>
#include <sys/wait.h>

#include "base/dirs.h"
#include "base/err.h"
#include "base/escape.h"
#include "base/fd.h"
#include "run/parts.h"

#define LEFTOVERS_NAMED_MAX 5
#define LEFTOVERS_READ_MAX 1000

/* A flag that does nothing is more likely a mistake than a wish. */
static void check_flag(const struct view *view, const struct place *place)
{
	enum path_kind kind = place->rule->kind;
	struct verdict verdict = view_decide(view, place->path);
	bool beaten = (kind == PATH_READ || kind == PATH_WRITE) && verdict.by &&
	              verdict.by->rule->kind >= PATH_HIDE &&
	              (kind == PATH_WRITE || verdict.access == ACCESS_HIDDEN);

	if (kind == PATH_HIDE && !place->mode && place->rule->from.layer == LAYER_FLAG)
		note("%s: '%s' does not exist, so nothing is hidden", place->rule->from.file,
		     place->path);
	if (beaten && verdict.by->rule->from.layer == LAYER_DEFAULT) {
		auto_free char *from = origin_text(&place->rule->from);
		auto_free char *word = shell_quote(place->path);

		note("%s: '%s' stays %s; 'sbx why %s %s' gives the rule and the fix", from,
		     place->path, verdict.access == ACCESS_HIDDEN ? "hidden" : "read-only",
		     path_kind_name(kind), word);
	}
}

static void planned(struct run *run)
{
	const struct policy *policy = run->policy;

	vec_each(place, &policy->view.places)
		if (place->rule->from.layer != LAYER_DEFAULT && !place->link)
			check_flag(&policy->view, place);
	if (policy->repo.doubt)
		note("git will not work inside, because this workspace's .git is not believed: %s; "
		     "if it is yours, run 'git worktree repair' or grant it with --write",
		     policy->repo.doubt);
}

/* Where the command would be found without the sandbox. */
static char *find_outside(const struct run *run)
{
	const char *name = run->argv[0], *search = policy_get_env(run->policy, "PATH");
	auto_free char *dirs = xstrdup(strchr(name, '/') || !search ? "" : search);

	for (char *rest = dirs, *dir; (dir = strsep(&rest, ":"));) {
		auto_free char *base = path_join(run->policy->cwd, dir);
		auto_free char *path = path_join(base, name);

		if ((*dir || strchr(name, '/')) && access(path, X_OK) == 0)
			return path_real(path);
	}
	return NULL;
}

static void explain_exec(const struct run *run)
{
	auto_free char *real = run->exec_error == ENOENT ? find_outside(run) : NULL;

	if (real && !view_decide(&run->policy->view, real).host) {
		auto_free char *dir = path_parent(real);
		auto_free char *word = shell_quote(path_below(dir, home_real()) ? real : dir);

		say("%s: not found in the sandbox; it is '%s', so add --read %s", run->argv[0],
		    real, word);
	} else if (real) {
		say("%s: its interpreter is not in the sandbox; grant it with --read",
		    run->argv[0]);
	} else {
		say("%s: %s", run->argv[0],
		    run->exec_error == ENOENT ? "command not found" : strerror(run->exec_error));
	}
}

static bool was_placed(const struct fs_plan *plan, const char *path)
{
	vec_each(mount, &plan->mounts)
		if (path_below(path, mount->path))
			return true;
	vec_each(link, &plan->links)
		if (path_below(path, link->path))
			return true;
	return false;
}

static void report_leftovers(const struct run *run)
{
	const struct place *home = view_decide(&run->policy->view, home_real()).base;
	bool private = home && home->rule->kind == PATH_PRIVATE && streq(home->path, home_real());
	auto_dir DIR *dir = private ? list_beneath(run->site.root, home_real() + 1) : NULL;
	auto_buf struct buf names = { 0 };
	auto_free char *first = NULL;
	size_t count = 0;

	for (struct dirent *entry; count < LEFTOVERS_READ_MAX && (entry = next_entry(dir));) {
		auto_free char *path = path_join(home_real(), entry->d_name);

		if (entry->d_name[0] == '.' || was_placed(&run->plan, path))
			continue;
		if (!count)
			first = shell_quote(path);
		if (count++ < LEFTOVERS_NAMED_MAX)
			buf_printf(&names, "%s~/%s", names.len ? ", " : "", entry->d_name);
	}
	if (count > LEFTOVERS_NAMED_MAX)
		buf_printf(&names, " and %s%zu more",
		           count == LEFTOVERS_READ_MAX ? "at least " : "",
		           count - LEFTOVERS_NAMED_MAX);
	if (count)
		note("discarded with the private home: %s; to keep such a path, create it and add "
		     "--write %s",
		     names.data, first);
}

static void finish(struct run *run)
{
	if (run->exec_error)
		explain_exec(run);
	if (run->started && WIFSIGNALED(run->status) && WTERMSIG(run->status) == SIGSYS)
		note("the command died of SIGSYS; programs for another architecture, 32-bit ones "
		     "included, do not run inside");
	if (run->started)
		report_leftovers(run);
}

const struct run_part hints_part = { .planned = planned, .finish = finish };
