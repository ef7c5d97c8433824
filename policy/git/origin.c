/*
 * Where `origin` leads, worked out as git's remote.c does. Runs outside, and refuses a setting that
 * a sandbox could have made: the user's credential will go there.
 */
#include "base/escape.h"
#include "base/path.h"
#include "git/keys.h"
#include "git/refs.h"
#include "policy.h"
#include "policy/fs/writable.h"
#include "policy/git/settings.h"

struct search {
	const struct policy *policy;
	const struct git_settings *git;
	const struct setting *rule; /* the one to blame */
	struct error *error;
};

/*
 * Every run protects the repository's own two files. Any other may be in the workspace, and choose
 * by what it says or by what it includes.
 */
static bool check_source(const struct search *search, const struct git_setting *setting)
{
	struct writable untrusted = untrusted_trees(search->policy);
	const char *modifiable = NULL;

	for (const struct git_setting *at = setting; at; at = git_setting_includer(at))
		if (at->file && (at->scope != GIT_REPOSITORY || at->depth) &&
		    sandbox_can_modify(&untrusted, at->file))
			modifiable = at->file;
	free(untrusted.trees.at);
	return !modifiable ||
	       setting_fail(search->error, search->rule,
	                    "origin's URL depends on %s, which a sandbox can write; move that "
	                    "setting to the repository's own config",
	                    modifiable);
}

/* The one value of `key`, or NULL. An empty value clears those before it. */
static const char *only_url(const struct search *search, const char *key)
{
	const char *url = NULL;
	bool several = false;

	vec_each(setting, &search->git->all) {
		if (!setting->applies || !streq(setting->key, key) ||
		    !check_source(search, setting))
			continue;

		const char *value = setting->value && *setting->value ? setting->value : NULL;
		several = value && (several || (url && !streq(url, value)));
		url = value;
	}
	if (several)
		setting_fail(
			search->error, search->rule,
			"%s has several values, and sbx carries pushes to one repository; keep "
			"one, and give the others a remote of their own",
			key);
	return url;
}

/* Apply the longest url.BASE.`suffix` that `url` starts with. NULL if there is none. */
static char *rewrite(const struct search *search, const char *url, const char *suffix)
{
	const struct git_setting *best = NULL;

	vec_each(setting, &search->git->all)
		if (setting->applies && setting->value && skip_prefix(setting->key, "url.") &&
		    has_suffix(setting->key + strlen("url."), suffix) &&
		    skip_prefix(url, setting->value) &&
		    (!best || strlen(setting->value) > strlen(best->value)))
			best = setting;
	if (!best || !check_source(search, best))
		return NULL;

	const char *base = best->key + strlen("url.");
	return xasprintf("%.*s%s", (int)(strlen(base) - strlen(suffix)), base,
	                 url + strlen(best->value));
}

static bool parse(const struct search *search, const char *written, bool pushes,
                  struct git_url *url)
{
	auto_free char *text = pushes ? rewrite(search, written, ".pushinsteadof") : NULL;

	if (!text)
		text = rewrite(search, written, ".insteadof");

	/* The message leaves the URL out, since one that cannot be split may hold a password. */
	const char *problem = git_url_parse(text ? text : written, url);
	if (text)
		explicit_bzero(text, strlen(text));
	return !problem || setting_fail(search->error, search->rule,
	                                "cannot carry origin's URL, since %s; give it an https or "
	                                "ssh URL with 'git remote set-url origin URL'",
	                                problem);
}

static bool find_urls(const struct search *search, struct git_url *fetch, struct git_url *push)
{
	const char *url = only_url(search, "remote.origin.url");
	const char *push_url = only_url(search, "remote.origin.pushurl");

	if (!url)
		return setting_fail(search->error, search->rule,
		                    "the repository has no remote named origin; add it with 'git "
		                    "remote add origin URL'");
	return parse(search, url, false, fetch) &&
	       parse(search, push_url ? push_url : url, !push_url, push) && !search->error->text;
}

/* Where a sandbox has chosen the URL, or any run could have, the user must have named it. */
static bool check_confirmed(const struct search *search, const struct git_url *url)
{
	const strings *expected = &search->policy->push.expected_urls;
	auto_free char *word = shell_quote(url->text);

	if (strings_contain(expected, url->text))
		return true;
	if (expected->len)
		return setting_fail(
			search->error, search->rule,
			"origin leads to %s, which git.origin does not name; if that is "
			"right, add: --set git.origin=%s",
			url->text, word);
	if (git_settings_find(search->git, ORIGIN_UNCONFIRMED))
		return setting_fail(search->error, search->rule,
		                    "origin was added inside a sandbox, as %s; if that is right, "
		                    "run 'git config --unset " ORIGIN_UNCONFIRMED "'",
		                    url->text);
	return sandbox_can(search->policy, CAN_MOUNT) ||
	       setting_fail(search->error, search->rule,
	                    "without namespaces an earlier run could have moved origin; if it "
	                    "is right, add: --set git.origin=%s",
	                    word);
}

bool push_find_origin(const struct policy *policy, struct git_url *url)
{
	struct error ignored = { 0 };
	const struct setting rule = { .section = sections, .key = git_section_keys };
	const struct search search = {
		.policy = policy, .git = policy->git_settings, .rule = &rule, .error = &ignored
	};
	struct git_url fetch;
	bool found = search.git && policy->repo.git_dir && find_urls(&search, &fetch, url);

	free(ignored.text);
	return found;
}

/* These stand in for the server's answer in `sbx why`, and where the repository is still empty. */
static void guess_default_branches(const struct repo *repo, strings *names)
{
	char *head = refs_read_file(repo->common_dir, "refs/remotes/origin/HEAD");
	const char *name = head ? skip_prefix(head, SYMBOLIC_REF "refs/remotes/origin/") : NULL;

	vec_push(names, "main");
	vec_push(names, "master");
	if (name && !strings_contain(names, name))
		vec_push(names, xstrdup(name));
	free(head);
}

bool push_policy_finish(struct policy *policy, struct error *error)
{
	struct push_policy *push = &policy->push;

	/* Inside another run that one's rules hold, and its .sbx.ini must not stop this one. */
	if (sandbox_can(policy, INHERITS_NETWORK)) {
		vec_each(pattern, &push->patterns)
			if (pattern->from.layer == LAYER_FLAG)
				return setting_fail(error, pattern,
				                    "the sandbox around this one decides what can "
				                    "be pushed; give --push to the outer sbx");
		push->patterns.len = 0;
	}
	if (!push->patterns.len)
		return true;

	const struct search search = { .policy = policy,
		                       .git = git_settings_read(&policy->repo, error),
		                       .rule = push->patterns.at,
		                       .error = error };
	if (!policy->repo.git_dir)
		return setting_fail(
			error, search.rule,
			"%s is not in a git repository, so there is no origin to push to",
			policy->workspace);

	if (!find_urls(&search, &push->fetch_url, &push->push_url) ||
	    !check_confirmed(&search, &push->push_url) ||
	    !check_confirmed(&search, &push->fetch_url))
		return false;
	if (!push->default_known)
		guess_default_branches(&policy->repo, &push->default_branches);
	return !error->text;
}
