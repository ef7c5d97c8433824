/* Why a variable comes in or stays out. The verdict itself is env_get()'s, as in a run. */
#include "policy/env_verdict.h"

#include "base/text/credential.h"

static char *cite(const char *text, const struct origin *from)
{
	auto_free char *where = origin_text(from);

	return xasprintf("%s (%s)", text, where);
}

static char *why_set(const struct policy *policy, const char *name, bool withheld)
{
	const struct setting *set = env_line_for(policy, "set", name);
	const struct setting *copy = env_line_for(policy, "copy", name);

	if (withheld)
		return xstrdup("sbx withholds it, since it would not work inside");
	if (set)
		return cite("it is set for the run", &set->from);
	if (copy)
		return cite("it is passed without the login and query of any URL", &copy->from);
	return xstrdup("sbx sets it");
}

struct env_verdict env_verdict(const struct policy *policy, const char *name)
{
	const struct env_policy *env = &policy->env;
	const char *outside = getenv(name), *inside = env_get(env, name);
	const char *credential = outside ? credential_in(name, outside, env->token_prefixes) : NULL;
	const struct setting *pass = env_line_for(policy, "pass", name);
	const struct setting *screen = env_line_for(policy, "screen", name);
	const struct moved_folder *moves = env_move_of(env, name);
	const struct held_variable *held = env_held(env, name);
	struct env_verdict verdict = { .passed = inside, .credential = credential };

	vec_each(secret, &policy->net.secrets) {
		if (!streq(secret->name, name) || pass || !secret->hosts.all.len)
			continue;
		verdict.passed = true;
		verdict.reason = xasprintf("it holds a stand-in, if [secret %s] has a value", name);
		return verdict;
	}
	if (env_is_set(env, name)) {
		verdict.reason = why_set(policy, name, !inside);
		return verdict;
	}
	if (pass) {
		verdict.reason = cite("it is passed as it is", &pass->from);
	} else if (held) {
		verdict.reason = cite(held->reason, &held->from);
	} else if (screen || moves) {
		verdict.reason =
			cite(credential && !inside ? credential
		             : moves ? "it is passed, and the rules for its folder follow it"
		                     : "it is passed unless it holds a credential",
		             moves ? &moves->from : &screen->from);
	} else {
		verdict.reason = xstrdup(inside ? "sbx passes it" : "no line of [env] names it");
	}
	verdict.passed = inside || (!outside && (pass || screen || moves));
	verdict.passable = !verdict.passed;
	return verdict;
}
