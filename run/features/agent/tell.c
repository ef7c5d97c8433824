/*
 * Telling an agent about its sandbox: a few lines in its instructions, and sbx on its PATH. Runs
 * in the monitor. The lines reach the model's provider, and hold only paths and hosts.
 */
#include "base/err.h"
#include "base/escape.h"
#include "fs/mount.h"
#include "run/features.h"

#define BIN_DIR "/run/sbx/bin"
#define NAMED_MAX 20

/* This executable, as a shell word; add_self() in policy/fs/implied.c shows it. */
static char *own_word;

static bool rules(struct policy *policy, UNUSED struct error *error)
{
	const char *search = policy_get_env(policy, "PATH");
	char self[PATH_MAX] = "";

	if (!policy->agents.all.len || !search ||
	    readlink("/proc/self/exe", self, sizeof(self) - 1) <= 0)
		return true;

	auto_free char *first = xasprintf(BIN_DIR ":%s", search);
	own_word = shell_quote(self);
	policy_add_file(policy, BIN_DIR "/sbx", xasprintf("#!/bin/sh\nexec %s \"$@\"\n", own_word),
	                "sbx itself");
	policy_set_env(policy, "PATH", first);
	return true;
}

struct list {
	struct strmap seen;
	struct buf text;
};

static void list_add(struct list *list, const char *name, const char *remark)
{
	if (strmap_get(&list->seen, name))
		return;
	*strmap_put(&list->seen, name) = list;
	if (list->seen.len > NAMED_MAX)
		return;
	buf_puts(&list->text, list->text.len ? ", `" : "`");
	escape_text(&list->text, name, strlen(name));
	buf_printf(&list->text, "`%s", remark);
}

static void list_end(struct list *list, const char *if_empty, struct buf *out)
{
	buf_puts(out, list->text.len ? list->text.data : if_empty);
	if (list->seen.len > NAMED_MAX)
		buf_printf(out, " and %zu more", list->seen.len - NAMED_MAX);
	strmap_free(&list->seen, NULL);
	buf_free(&list->text);
}

static void describe_files(const struct policy *policy, struct buf *out)
{
	struct list list = { 0 };

	if (policy->fs.workspace <= WORKSPACE_REVIEW)
		list_add(&list, policy->workspace, "");
	vec_each(place, &policy->view.places)
		if (place->rule->kind == PATH_WRITE && place->rule->from.layer != LAYER_DEFAULT &&
		    view_decide_at(&policy->view, place).access == ACCESS_WRITE)
			list_add(&list, place->path, "");
	buf_puts(out, "- Of the user's files you can change ");
	list_end(&list, "none", out);
	buf_printf(
		out,
		"%s. The rest is read-only, absent or private to the sandbox. Files with secrets "
		"are hidden on purpose, and keys in your environment may be stand-ins.\n",
		policy->view.held ? ", and the user reviews each change afterwards" : "");
}

static void describe_copy(const struct policy *policy, struct buf *out)
{
	buf_puts(out, "- The workspace is a copy of `");
	escape_text(out, policy->copy_of, strlen(policy->copy_of));
	buf_puts(out,
	         "`. Edit files and run git in the copy, never in that folder. Your changes go "
	         "there when the run ends, some after the user has read them.\n");
}

static void describe_network(const struct net_policy *net, struct buf *out)
{
	struct list list = { 0 };

	if (net->mode == NET_HOST) {
		buf_puts(out, "- The network is open.\n");
		return;
	}
	/* Whole hosts come first, so that one with both kinds of rule is listed as such. */
	for (int by_url = 0; net->mode == NET_ALLOWLIST && by_url < 2; by_url++)
		vec_each(rule, &net->rules.all)
			if (!(*rule)->deny && ((*rule)->scheme != SCHEME_NONE) == by_url)
				list_add(&list, (*rule)->to.host, by_url ? " (some requests)" : "");
	vec_each(pair, &net->forwards) {
		auto_free char *name = xasprintf("localhost:%u", pair->inside);

		list_add(&list, name, "");
	}
	buf_puts(out, "- On the network you can reach ");
	list_end(&list, "no host", out);
	buf_puts(out, ". Any other name fails to resolve.\n");
}

static void describe_push(const struct push_policy *push, struct buf *out)
{
	struct list list = { 0 };

	vec_each(pattern, &push->patterns)
		list_add(&list, pattern->value, "");
	buf_puts(out, "- You can fetch from `origin`, and push branches that match ");
	list_end(&list, "", out);
	buf_puts(out, ". A wildcard leaves out the default branch. Tags and deletions are refused. "
	              "`sbx why push BRANCH` checks a name.\n");
}

static void describe(const struct run *run, struct buf *out)
{
	buf_puts(out,
	         "\n\n# Sandbox\n\nYou and your commands run inside sbx, a sandbox that the user "
	         "has chosen. Only the user can change its rules.\n\n");
	describe_files(run->policy, out);
	if (run->policy->copy_of)
		describe_copy(run->policy, out);
	describe_network(&run->net, out);
	if (run->policy->push.patterns.len)
		describe_push(&run->policy->push, out);
	buf_puts(out, "- If a file or a host seems to be refused, ask `sbx why read PATH`, `sbx "
	              "why write "
	              "PATH` or `sbx why connect HOST:PORT`. `sbx log` lists the connections and "
	              "requests "
	              "that this run was refused.");
	if (own_word) {
		buf_puts(out, " If `sbx` is not found, it is `");
		escape_text(out, own_word, strlen(own_word));
		buf_puts(out, "`.");
	}
	buf_puts(
		out,
		"\n- Do not retry or work around a refusal. If the task needs that access, run "
		"`sbx ask HOST --reason TEXT`, or with `--read PATH`, `--write PATH`, `--publish "
		"PORT` or `--forward PORT` in place of the host. It waits 90 seconds for the user, "
		"and says where a granted path is. If it fails, pass on to the user what it "
		"prints.\n");
}

static void planned(struct run *run)
{
	vec_each(agent, &run->policy->agents.all)
		if (agent->told)
			describe(run, agent->told);
}

static void ready(struct run *run)
{
	vec_each(agent, &run->policy->agents.all)
		if (agent->told && !run->private_dir &&
		    !mount_fill(&run->sandbox, late_file_number(run->policy, agent->told),
		                agent->told))
			die_errno("cannot write the instructions of %s", agent->program);
}

const struct run_feature agent_tell_feature = { .rules = rules,
	                                        .planned = planned,
	                                        .ready = ready };
