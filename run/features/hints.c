/* What the user would otherwise have to guess. Runs in the monitor; distrusts file names. */
#include <fnmatch.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/dirs.h"
#include "base/err.h"
#include "base/escape.h"
#include "base/fd.h"
#include "base/text/words.h"
#include "net/monitor/advice.h"
#include "policy/fs/why.h"
#include "policy/profile/habits.h"
#include "run/backend.h"
#include "run/features.h"
#include "run/features/programs.h"
#include "run/hints.h"

#define WORDS_MAX 1000
#define COMMAND_ENDS ";&|()\n"

/* A grant that a default defeats is more likely a mistake than a wish. */
static void check_grant(const struct policy *policy, const struct resolved_rule *place)
{
	enum path_kind kind = place->rule->kind;

	if ((kind != PATH_READ && kind != PATH_WRITE) || place->rule->from.layer == LAYER_DEFAULT)
		return;

	struct path_decision decision = view_decide(&policy->view, place->path);
	if (!decision.by || !path_kind_is(decision.by->rule->kind, KIND_RESTRICTION) ||
	    decision.by->rule->from.layer != LAYER_DEFAULT ||
	    (kind == PATH_READ && decision.access != ACCESS_HIDDEN))
		return;

	auto_free char *from = origin_text(&place->rule->from);
	auto_free char *rule = origin_text(&decision.by->rule->from);
	auto_fix struct fix fix = policy_fix(policy, place->path, kind == PATH_WRITE);
	note("%s: '%s' stays %s (%s)%s%s", from, place->path,
	     decision.access == ACCESS_HIDDEN ? "hidden" : "read-only", rule,
	     fix.flags ? "; if you mean to open it, add: " : "", fix.flags ? fix.flags : "");
}

static void planned(struct run *run)
{
	const struct policy *policy = run->policy;

	decoys_plan(run);
	advice_begin(policy, run->argv);
	lint_restrictions(policy, true);
	vec_each(place, &policy->view.places)
		check_grant(policy, place);
	if (policy->repo.doubt)
		note("git will not work inside, because this workspace's .git is not believed: %s; "
		     "if it is yours, run 'git worktree repair' or grant it with --write",
		     policy->repo.doubt);
}

const strings *command_words(const struct run *run)
{
	static strings words;
	bool script_next = false, in_shell = false;

	if (words.len)
		return &words;
	for (char **arg = run->argv; *arg && words.len < WORDS_MAX; arg++) {
		bool is_script = script_next && !streq(*arg, "--");

		script_next = script_next ? !is_script : fnmatch("-*c", *arg, 0) == 0;
		if (!is_script) {
			in_shell = in_shell || has_suffix(*arg, "sh");
			vec_push(&words, xstrdup(*arg));
			continue;
		}
		if (in_shell)
			vec_push(&words, xstrdup(";"));
		for (const char *at = *arg; *at && words.len < WORDS_MAX;)
			if (!strchr(" \t" COMMAND_ENDS, *at))
				vec_push(&words, shell_word(&at, " \t" COMMAND_ENDS));
			else if (strchr(COMMAND_ENDS, *at++))
				vec_push(&words, xstrdup(";"));
	}
	return &words;
}

/* A guarded file or folder is a mount point, so the program has only seen EBUSY. */
static bool explain_busy(const struct run *run, const char *word, bool folders_only)
{
	const struct policy *policy = run->policy;
	auto_free char *path = path_real_nofollow(policy->cwd, word);
	const struct resolved_rule *protect = view_decide(&policy->view, path).protect;
	struct stat st;

	if (!protect || !protect->rule->guarded || !path_exists(path, &st) ||
	    !backend_is_mount(run, path) || (folders_only && !S_ISDIR(st.st_mode)))
		return false;

	auto_fix struct fix fix = policy_fix(policy, path, true);
	note("'%s' is guarded, so %s inside; do that outside%s%s", word,
	     S_ISDIR(st.st_mode) ? "the folder itself cannot be removed or renamed"
	                         : "only git can remove, rename or replace it",
	     fix.flags ? ", or to leave it unguarded, add: " : "", fix.flags ? fix.flags : "");
	return true;
}

static bool explain_hooks(const struct policy *policy, const char *program, const char *action)
{
	auto_free char *hook = policy->repo.common_dir
	                               ? path_join(policy->repo.common_dir, "hooks/pre-commit")
	                               : NULL;

	if (!hook || !key_is_listed(action, "install uninstall") ||
	    !key_is_listed(program, policy->fs.hook_managers) ||
	    !view_decide(&policy->view, hook).protect)
		return false;
	note("git's hooks are read-only inside, since git runs them outside too; to change them, "
	     "run '%s %s' outside the sandbox",
	     program, action);
	return true;
}

/* No event reports a refused write or rename, so a failure is explained from the command line. */
static void explain_failure(const struct run *run)
{
	const strings words = *command_words(run);
	bool replacing = false, editing = false, in_git = false, told = false;

	for (size_t i = 0; i < words.len && !told; i++) {
		const char *word = words.at[i], *name = path_name(word);

		if (streq(word, ";"))
			replacing = editing = in_git = false;
		else if (replacing)
			told = *word && explain_busy(run, word, in_git);
		else if (i + 1 < words.len)
			told = explain_hooks(run->policy, name, words.at[i + 1]);
		in_git = in_git || streq(name, "git");
		editing = editing || key_is_listed(name, "sed perl");
		replacing = replacing ||
		            key_is_listed(name, in_git ? "mv" : "mv rm rmdir unlink") ||
		            (editing && key_is_listed(word, "-i* -?i* --in-place*"));
	}
}

bool run_failed(const struct run *run)
{
	return run->started && !run->aborted && run->status != 0;
}

static void ready(struct run *run)
{
	decoys_place(run);
	masks_mark(run);
	watchers_begin(run);
}

static void explain_evidence(const struct run *run)
{
	/* Without the listener, the filter kills such a program itself. */
	if (WIFSIGNALED(run->status) && WTERMSIG(run->status) == SIGSYS)
		calls_note(run, CALL_OTHER_ARCHITECTURE, path_name(run->argv[0]));
	decoys_read(run);
	if (!run->exec_error)
		hints_match_command(run);
	hints_print();
	/* `sbx learn` gives these as lines of a profile. */
	if (run->observed)
		return;
	ports_explain(run);
	variables_explain(run);
	paths_explain(run);
	owners_explain(run);
	masks_explain(run);
}

static bool runs_agent(const struct run *run)
{
	vec_each(agent, &run->policy->agents.all)
		if (run->started && run->program && streq(run->program, agent->program))
			return true;
	return false;
}

static void finish(struct run *run)
{
	opener_drain();
	watchers_end();
	if (run->started && !run->exec_error && !run->policy->view.held && WIFEXITED(run->status) &&
	    WEXITSTATUS(run->status))
		explain_failure(run);
	if (run->exec_error)
		programs_explain_exec(run);
	if (run_failed(run) && !quiet)
		explain_evidence(run);
	/* An agent does without a folder that it was given, and ends well. */
	else if (runs_agent(run) && !quiet && !run->observed)
		paths_explain(run);
}

const struct run_feature hints_feature = { .planned = planned, .ready = ready, .finish = finish };
