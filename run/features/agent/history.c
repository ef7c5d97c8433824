/*
 * An agent's conversations: bringing this project's in from outside on request, and the line that
 * resumes one. Runs in the monitor, and distrusts the state.
 */
#include <time.h>

#include "base/copy.h"
#include "base/err.h"
#include "base/escape.h"
#include "base/fd.h"
#include "base/file_time.h"
#include "base/remove.h"
#include "base/spawn.h"
#include "base/text/redact.h"
#include "policy/die.h"
#include "run/features.h"
#include "run/features/agent/conversations.h"

/* How many of the newest conversations are read to find this workspace's. */
#define CANDIDATES_MAX 32

/* Where one agent's conversations are. */
struct history {
	const struct agent *agent;
	const struct resolved_rule *state;
	const char *pattern; /* from the state */
};

static struct {
	struct history own; /* of the agent that is the command; its `agent` may be NULL */
	bool interactive;
	int64_t began;
} self;

static struct history find_history(const struct policy *policy, const struct agent *agent)
{
	vec_each(place, &policy->view.places) {
		const char *rest = agent->history && place->rule->kind == PATH_STATE
		                           ? path_below(place->rule->path, agent->history)
		                           : NULL;

		if (rest && view_decide_at(&policy->view, place).base == place)
			return (struct history){ .agent = agent, .state = place, .pattern = rest };
	}
	return (struct history){ 0 };
}

static int open_folder(const char *path)
{
	return open_beneath(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
}

/* Copy it under another name first, so that a copy that is cut short is never taken for whole. */
static bool copy_new(int host, int state, const char *path)
{
	const char *name = path_name(path);
	auto_free char *parent = xstrndup(path, (size_t)(name - path) - (name > path));
	auto_close int from = open_beneath(host, parent, O_PATH | O_DIRECTORY, 0);
	auto_close int to = mkdirs_beneath(state, parent, 0700);
	auto_free char *draft = unique_name(name, ".part");

	if (from >= 0 && faccessat(from, name, F_OK, AT_SYMLINK_NOFOLLOW) < 0 && errno == ENOENT)
		return true;

	bool done = from >= 0 && to >= 0 &&
	            copy_tree((struct file_at){ from, name }, (struct file_at){ to, draft }) &&
	            (rename_new(to, draft, to, name) || errno == EEXIST);
	int error = errno;
	remove_tree(to, draft);
	errno = error;
	return done;
}

/* A folder named like the file, without its ending, holds the conversation's larger parts. */
static void copy_conversation(int host, int state, const char *path)
{
	const char *dot = strrchr(path_name(path), '.');
	auto_free char *folder = dot ? xstrndup(path, (size_t)(dot - path)) : NULL;

	if ((folder && *path_name(folder) && !copy_new(host, state, folder)) ||
	    !copy_new(host, state, path))
		die_errno("cannot bring in the conversation '%s'", path);
}

/* The defaults hide the host's history from grants. Only the user's own "hide" beats a request. */
static bool is_hidden_by_user(const struct policy *policy, const char *top, const char *name)
{
	auto_free char *path = path_join(top, name);
	const struct resolved_rule *hide = view_decide(&policy->view, path).hide;

	return hide && hide->rule->from.layer != LAYER_DEFAULT && !hide->rule->yields;
}

/* Bring in the notes in each folder that has a conversation of this workspace's. */
static void import_memory(const struct policy *policy, const struct agent *agent, const char *top,
                          int state, const conversations *outside)
{
	auto_close int host = open_folder(top);
	struct strmap done = { 0 };
	size_t count = 0;

	vec_each(each, outside) {
		auto_free char *pattern =
			xasprintf("%.*s%s", (int)(path_name(each->path) - each->path), each->path,
		                  agent->memory);

		if (strmap_get(&done, pattern) || strpbrk(each->path, "*?[{\\") ||
		    !conversation_is_here(policy, agent, host, each))
			continue;
		*strmap_put(&done, pattern) = &done;

		auto_conversations conversations notes = conversations_find(host, pattern);
		vec_each(file, &notes) {
			if (faccessat(state, file->path, F_OK, AT_SYMLINK_NOFOLLOW) == 0 ||
			    is_hidden_by_user(policy, top, file->path))
				continue;
			if (!copy_new(host, state, file->path))
				die_errno("cannot bring in '%s'", file->path);
			count++;
		}
	}
	strmap_free(&done, NULL);
	if (count)
		note("copied %zu file%s of %s's memory from outside", count, count == 1 ? "" : "s",
		     agent->program);
}

/* Bring in the conversation with the id `wanted`, or else all of this workspace's. */
static void import(const struct policy *policy, const struct history *history, const char *wanted)
{
	const struct agent *agent = history->agent;
	auto_free char *top =
		path_real(agent->history_from ? agent->history_from : history->state->rule->path);
	auto_close int host = open_folder(top), state = open_folder(history->state->source);
	auto_conversations conversations inside = conversations_find(state, history->pattern);
	size_t count = 0;

	if (wanted && conversations_get(agent, &inside, wanted))
		return;

	auto_conversations conversations outside = conversations_find(host, history->pattern);
	vec_each(each, &outside) {
		if ((wanted && !conversation_has_id(agent, each, wanted)) ||
		    faccessat(state, each->path, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
			continue;
		if (!is_hidden_by_user(policy, top, each->path) &&
		    conversation_is_here(policy, agent, host, each)) {
			copy_conversation(host, state, each->path);
			count++;
		} else if (wanted) {
			note("the conversation %s stays outside: it is another project's, or "
			     "hidden",
			     wanted);
		}
	}
	if (!wanted && agent->memory)
		import_memory(policy, agent, top, state, &outside);
	if (count)
		note("copied %zu conversation%s from outside; this repository's runs of %s can now "
		     "read any secret in %s",
		     count, count == 1 ? "" : "s", agent->program, count == 1 ? "it" : "them");
}

/* In a child, since other projects' conversations are read and init inherits this memory. */
static void import_apart(const struct policy *policy, const struct history *history,
                         const char *wanted)
{
	int status;

	if (fork_and_wait(&status)) {
		import(policy, history, wanted);
		_exit(0);
	}
	if (status != 0)
		die("cannot bring in the history of %s", history->agent->program);
}

/* The first of the command's arguments that is in `list`, alone or before "="; or NULL. */
static char **find_argument(const struct run *run, const strings *list)
{
	for (char **word = run->arguments; *word; word++) {
		auto_free char *name = xstrndup(*word, strcspn(*word, "="));

		if (strings_contain(list, name))
			return word;
	}
	return NULL;
}

static const char *id_on_command_line(const struct run *run, const struct agent *agent)
{
	char **word = find_argument(run, &agent->resume);

	return !word ? NULL : strchr(*word, '=') ? strchr(*word, '=') + 1 : word[1];
}

static void planned(struct run *run)
{
	const struct policy *policy = run->policy;
	bool imported = false;
	struct timespec now;

	vec_each(agent, &policy->agents.all) {
		struct history history = find_history(policy, agent);
		bool is_own = history.agent && run->program && streq(run->program, agent->program);
		const char *id = is_own ? id_on_command_line(run, agent) : NULL;

		if (is_own)
			self.own = history;
		if (history.agent && agent->folder_key && (policy->agents.import || id)) {
			import_apart(policy, &history, policy->agents.import ? NULL : id);
			imported = true;
		}
	}
	if (policy->agents.import && policy->agents.import->layer == LAYER_FLAG && !imported)
		origin_die(policy->agents.import,
		           "no profile of this run says where an agent keeps its history; name the "
		           "agent, or leave this out");
	if (!self.own.agent)
		return;
	self.interactive = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) &&
	                   !find_argument(run, &self.own.agent->one_shot);
	/* Files get their times from this clock. */
	clock_gettime(CLOCK_REALTIME_COARSE, &now);
	self.began = nanoseconds(now);
}

static void print_resume_line(const struct run *run, const char *id)
{
	const struct agent *agent = self.own.agent;
	auto_buf struct buf line = { 0 };

	for (char **word = run->again; *word; word++) {
		auto_free char *clean = redact_argument(run->again, word, &(strings){ 0 });
		auto_free char *quoted = shell_quote(clean);

		buf_printf(&line, "%s ", quoted);
	}
	note("resume this conversation with: %s%s%s%s", buf_str(&line), agent->resume.at[0],
	     id ? " " : "", id ? id : "");
}

/* The newest that this run may have changed. Other worktrees' runs write to the same state. */
static const struct conversation *find_last(const struct run *run, int state,
                                            const conversations *all)
{
	const struct agent *agent = self.own.agent;
	const char *id = id_on_command_line(run, agent);
	const struct conversation *named = id ? conversations_get(agent, all, id) : NULL;

	vec_each(each, all) {
		if (each - all->at == CANDIDATES_MAX || each->changed < self.began)
			break;
		if (each == named || !agent->folder_key ||
		    conversation_is_here(run->policy, agent, state, each))
			return each;
	}
	/* One that was resumed and only read is unchanged, and the agent still prints its line. */
	return run->status ? NULL : named;
}

/* The line that the agent prints lacks sbx, and outside there is no such conversation. */
static void finish(struct run *run)
{
	const struct agent *agent = self.own.agent;

	if (!agent || !agent->resume.len || !run->started || run->exec_error || quiet)
		return;

	bool failed_to_resume = run->status && agent->folder_key && !run->policy->agents.import &&
	                        find_argument(run, &agent->resume);
	if (!self.interactive && !failed_to_resume)
		return;

	auto_close int state = open_folder(self.own.state->source);
	auto_conversations conversations all = conversations_find(state, self.own.pattern);
	const struct conversation *last = find_last(run, state, &all);
	auto_free char *id = last ? conversation_id(agent, state, last) : NULL;
	if (last && self.interactive)
		print_resume_line(run, id);
	else if (!last && failed_to_resume)
		note("conversations from outside come in only on request, since they hold every "
		     "secret that was read there; for this project's, put before %s: --history",
		     agent->program);
}

const struct run_feature agent_history_feature = { .planned = planned, .finish = finish };
