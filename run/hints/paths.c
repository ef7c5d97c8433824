/*
 * Files and folders of the host that the command was told of, and that do not exist inside. No
 * event reports a failed open, so the evidence is a path on the command line, or in a search path
 * that a [hint] section gives for one of its programs. Runs in the monitor, after the command has
 * ended.
 */
#include "base/dirs.h"
#include "base/err.h"
#include "base/fd.h"
#include "policy/fs/why.h"
#include "policy/toolconfig/filter.h"
#include "run/backend.h"
#include "run/hints.h"

#define NAMED_MAX 3

static VEC(char *) named;

/* Hidden files have a hint of their own, and a grant of a broad folder is nothing to paste. */
static bool is_merely_absent(const struct run *run, const struct resolved *found)
{
	const struct policy *policy = run->policy;
	struct path_decision decision = view_decide(&policy->view, found->real);

	if (found->error || (!S_ISREG(found->mode) && !S_ISDIR(found->mode)) || decision.host ||
	    decision.hide || path_below(found->real, home_real()) ||
	    path_below(found->real, policy->workspace) || !strchr(found->real + 1, '/'))
		return false;
	if (decision.base && decision.base->rule->kind != PATH_PRIVATE &&
	    decision.base->rule->kind != PATH_LEAD)
		return false;

	/* The command may have made a file of its own there. */
	auto_close int inside = backend_open(run, found->real, O_PATH, 0);
	return inside < 0 && errno == ENOENT;
}

static void explain(const struct run *run, const char *word, const char *where)
{
	const char *in_home = skip_prefix(word, "~/");
	auto_free char *path = *word == '/' ? xstrdup(word)
	                       : in_home    ? path_join(home_dir(), in_home)
	                                    : path_join(run->policy->cwd, word);
	auto_resolved struct resolved found = path_resolve(path);

	vec_each(other, &named)
		if (streq(*other, found.real))
			return;
	if (named.len == NAMED_MAX || !is_merely_absent(run, &found))
		return;

	auto_fix struct fix fix = policy_fix(run->policy, path, false);
	if (!fix.flags)
		return;
	vec_push(&named, xstrdup(found.real));
	note("%s names '%s', which does not exist inside; to show it, add: %s", where, word,
	     fix.flags);
}

static void explain_variable(const struct run *run, const char *name)
{
	const char *value = env_get(&run->env, name);
	auto_free char *list = value ? xstrdup(value) : NULL;

	for (char *rest = list, *folder; (folder = strsep(&rest, ":"));)
		if (*folder)
			explain(run, folder, name);
}

static void explain_search_paths(const struct run *run, const char *program)
{
	vec_each(rule, &run->policy->hints) {
		auto_free char *names = rule->searches && key_is_listed(program, rule->readers)
		                                ? xstrdup(rule->searches)
		                                : NULL;

		for (char *rest = names, *name; (name = strsep(&rest, " "));)
			explain_variable(run, name);
	}
}

/* The path in a word such as ../lib, --config=../x or -I../include; NULL if it has none. */
static const char *path_in(const char *word)
{
	const char *equals = strchr(word, '=');
	const char *path = equals ? equals + 1 : *word == '-' && word[1] ? word + 2 : word;

	return *path == '/' || skip_prefix(path, "../") || skip_prefix(path, "~/") ? path : NULL;
}

void paths_explain(const struct run *run)
{
	/* A command that could not be started has been explained already. */
	if (run->exec_error || !backend_can(run->policy->view.backend, CAN_MOUNT))
		return;
	vec_each(word, command_words(run)) {
		if (path_in(*word))
			explain(run, path_in(*word), "the command line");
		explain_search_paths(run, path_name(*word));
	}
}
