/* The [git] section, and the decision on each ref of a push. Pure; distrusts the ref. */
#include "policy/git/push.h"

#include <fnmatch.h>
#include <stdio.h>

#include "base/escape.h"
#include "git/refs.h"
#include "policy.h"

#define WILDCARDS "*?"
#define FIX "; to allow it, run with --push "
#define PATTERNS_MAX 256

/* The value without refs/heads/, or NULL and an error if it is no branch's name. */
static const char *branch_of(const struct setting *setting, bool wild, struct error *error)
{
	const char *name = skip_prefix(setting->value, BRANCHES) ?: setting->value;
	auto_free char *sample = xasprintf(BRANCHES "%s", name);

	for (char *at = sample; wild && (at = strpbrk(at, WILDCARDS));)
		*at = 'x';
	if (is_ref_name(sample) && !skip_prefix(name, "refs/") && !streq(name, "HEAD") &&
	    *name != '-')
		return name;
	setting_fail(error, setting, "'%.200s' is not valid; give a branch's name%s",
	             setting->value,
	             wild ? ", in which * and ? are wildcards, as in 'agent/*'" : "");
	return NULL;
}

static bool add_pattern(struct policy *policy, const struct setting *setting, struct error *error)
{
	struct setting pattern = *setting;

	pattern.value = branch_of(setting, true, error);
	if (!pattern.value)
		return false;
	if (policy->push.patterns.len == PATTERNS_MAX)
		return setting_fail(error, setting, "more than %d patterns", PATTERNS_MAX);
	vec_push(&policy->push.patterns, pattern);
	return true;
}

static bool add_default(struct policy *policy, const struct setting *setting, struct error *error)
{
	const char *name = branch_of(setting, false, error);

	if (name)
		vec_push(&policy->push.default_branches, name);
	policy->push.default_known = true;
	return name != NULL;
}

static bool set_sign(struct policy *policy, const struct setting *setting, struct error *error)
{
	int choice = setting_choice(setting, (const char *const[]){ "no", "yes", NULL }, error);
	struct setting *line = choice == 1 ? xcalloc(1, sizeof(*line)) : NULL;

	if (line)
		*line = *setting;
	policy->sign = line;
	return choice >= 0;
}

static bool turns_off(UNUSED const struct policy *policy, const struct setting *setting,
                      UNUSED struct error *error)
{
	return streq(setting->value, "no");
}

static bool add_origin(struct policy *policy, const struct setting *setting, struct error *error)
{
	struct git_url url;
	const char *problem = git_url_parse(setting->value, &url);

	if (problem)
		return setting_fail(error, setting, "%s; give an https or ssh URL", problem);
	vec_push(&policy->push.expected_urls, url.text);
	return true;
}

const struct key git_section_keys[] = {
	{ "push", "push", "GLOB", KEY_LIST | KEY_COMMAS, add_pattern, NULL,
	  "fetch from origin, and push the branches that match" },
	{ "origin", NULL, "URL", KEY_LIST | KEY_SENSITIVE, add_origin, NULL,
	  "stop a run that may push, unless origin leads there" },
	{ "default-branch", NULL, "BRANCH", KEY_LIST | KEY_COMMAS, add_default, NULL,
	  "origin's default branch, so that sbx need not ask the server" },
	{ "sign", "sign", "yes|no", 0, set_sign, turns_off,
	  "sign commits and tags with your key, which stays outside", .flag_value = "yes" },
	{ 0 },
};

bool push_has_wildcard(const struct push_policy *push)
{
	vec_each(pattern, &push->patterns)
		if (strpbrk(pattern->value, WILDCARDS))
			return true;
	return false;
}

/* Case is ignored, since a server may keep its refs on a file system that ignores it. */
static bool is_default(const struct push_policy *push, const char *branch)
{
	vec_each(name, &push->default_branches)
		if (strcasecmp(*name, branch) == 0)
			return true;
	return false;
}

/* The pattern that names the branch exactly, else the first that matches it, else NULL. */
static const struct setting *find_pattern(const struct push_policy *push, const char *branch)
{
	const struct setting *found = NULL;

	vec_each(pattern, &push->patterns) {
		if (streq(pattern->value, branch))
			return pattern;
		if (!found && fnmatch(pattern->value, branch, 0) == 0)
			found = pattern;
	}
	return found;
}

static void put_patterns(struct buf *out, const struct push_policy *push)
{
	size_t start = out->len, shown = 0;

	for (; shown < push->patterns.len && out->len - start < 60; shown++)
		buf_printf(out, "%s'%.80s'", shown ? ", " : "", push->patterns.at[shown].value);
	if (shown < push->patterns.len)
		buf_printf(out, " and %zu more", push->patterns.len - shown);
}

struct push_decision push_decide(const struct push_policy *push, const char *ref, bool deletes)
{
	const char *branch = skip_prefix(ref, BRANCHES);
	const struct setting *pattern = branch ? find_pattern(push, branch) : NULL;
	struct push_decision decision = { 0 };
	auto_buf struct buf why = { 0 };

	if (!is_ref_name(ref)) {
		buf_puts(&why, "that is not a valid name for a ref");
	} else if (skip_prefix(ref, "refs/tags/") && !deletes) {
		/* Under push.followTags git adds tags unasked, and then no push would pass. */
		buf_puts(&why, "only branches can be pushed; push tags from outside, and leave "
		               "them out here with: git push --no-follow-tags");
	} else if (!branch) {
		buf_puts(&why, "only branches can be pushed; push other refs from outside");
	} else if (skip_prefix(branch, "refs/") || strcasecmp(branch, "HEAD") == 0 ||
	           *branch == '-' || strpbrk(branch, ",")) {
		/* Git would take these for another ref or an option, and --push for a list. */
		buf_puts(&why, "a branch of that name could be mistaken; choose another name");
	} else if (deletes) {
		buf_puts(&why, "a branch cannot be deleted; delete it from outside");
	} else if (!push->patterns.len) {
		buf_puts(&why, "this run may not push");
		decision.branch = branch;
	} else if (!pattern) {
		buf_puts(&why, "only branches that match ");
		put_patterns(&why, push);
		buf_puts(&why, " can be pushed");
		decision.branch = branch;
	} else if (!streq(pattern->value, branch) && is_default(push, branch)) {
		buf_printf(&why, "'%.80s' does not cover the default branch", pattern->value);
		decision.branch = branch;
	} else {
		return (struct push_decision){ .allowed = true, .rule = pattern };
	}

	auto_free char *word = decision.branch ? shell_quote(branch) : NULL;
	if (word && why.len + strlen(word) + 40 < sizeof(decision.why))
		buf_printf(&why, FIX "%s", word);
	snprintf(decision.why, sizeof(decision.why), "%s", buf_str(&why));
	return decision;
}

struct push_decision push_decide_name(const struct push_policy *push, const char *name)
{
	const char *bare = name + (*name == ':');
	auto_free char *ref = xasprintf("%s%s", skip_prefix(bare, "refs/") ? "" : BRANCHES, bare);
	struct push_decision decision = push_decide(push, ref, bare != name);

	if (decision.branch)
		decision.branch = skip_prefix(bare, BRANCHES) ?: bare;
	return decision;
}

char *push_reason(const struct push_decision *decision)
{
	const char *fix = strstr(decision->why, FIX);

	if (!decision->allowed)
		return xstrndup(decision->why,
		                fix ? (size_t)(fix - decision->why) : strlen(decision->why));

	auto_free char *from = origin_text(&decision->rule->from);
	return xasprintf("push = %s (%s)", decision->rule->value, from);
}
