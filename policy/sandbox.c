/* The [sandbox] section. Pure. */
#include "policy/sandbox.h"

#include "policy.h"

static const char *const isolations[] = { "landlock", "full", NULL };
static const char *const answers[] = { "no", "yes", NULL };

static bool set_isolation(struct policy *policy, const struct setting *setting, struct error *error)
{
	int full = setting_choice(setting, isolations, error);

	if (full < 0)
		return false;
	if (policy->sandbox.backend != BACKEND_INNER)
		policy->sandbox.backend = full ? BACKEND_NAMESPACES : BACKEND_LANDLOCK;
	return true;
}

static bool isolation_tightens(UNUSED const struct policy *policy, const struct setting *setting,
                               struct error *error)
{
	return setting_choice(setting, isolations, error) > 0;
}

static bool set_nested(struct policy *policy, const struct setting *setting, struct error *error)
{
	int choice = setting_choice(setting, answers, error);

	if (choice < 0)
		return false;
	policy->sandbox.nested = choice;
	policy->sandbox.nested_from = setting->from;
	return true;
}

static bool nested_tightens(UNUSED const struct policy *policy, const struct setting *setting,
                            struct error *error)
{
	return !setting_choice(setting, answers, error);
}

static bool set_listener(struct policy *policy, const struct setting *setting, struct error *error)
{
	int choice = setting_choice(setting, answers, error);

	policy->sandbox.leaves_listener = !choice;
	return choice >= 0;
}

const struct key sandbox_keys[] = {
	{ "isolation", "isolation", "MODE", 0, set_isolation, isolation_tightens,
	  "full, or landlock for hosts without user namespaces" },
	{ "nested", NULL, "yes|no", 0, set_nested, nested_tightens,
	  "let the command build sandboxes of its own" },
	{ "listener", NULL, "yes|no", 0, set_listener, NULL,
	  "hold the one seccomp listener, for hints and changes of owner" },
	{ 0 },
};

bool sandbox_can(const struct policy *policy, enum backend_capability capability)
{
	return backend_can(policy->sandbox.backend, capability);
}

bool fail_unenforceable(const struct policy *policy, const struct origin *from, const char *rule,
                        struct error *error)
{
	if (sandbox_can(policy, INHERITS_POLICY))
		return origin_fail(
			error, from,
			"cannot enforce %s inside another sandbox; give that rule to the outer sbx",
			rule);
	return origin_fail(
		error, from,
		"cannot enforce %s with isolation = landlock; remove that rule, or use full "
		"isolation",
		rule);
}

bool sandbox_closes_file(const struct policy *policy, const char *path)
{
	const struct net_policy *net = &policy->net;
	bool has_rules = net->rules.all.len || ((net->allow_from.len || net->providers.all.len) &&
	                                        net->mode == NET_ALLOWLIST);

	return !sandbox_can(policy, INHERITS_NETWORK) && has_rules &&
	       (streq(path, "/etc/hosts") || streq(path, "/etc/resolv.conf"));
}

/* The outer run has applied the user's and the project's layers, as far as this one can know. */
static bool is_inherited(const struct policy *policy, const struct origin *from)
{
	return sandbox_can(policy, INHERITS_POLICY) && from->layer != LAYER_FLAG;
}

static bool check_limits(struct policy *policy, struct error *error)
{
	for (enum limit_kind kind = 0; kind < LIMIT_KINDS; kind++) {
		struct limit *limit = &policy->limits[kind];

		if (!limit->amount || kind == LIMIT_TIMEOUT || kind == LIMIT_FILE_SIZE ||
		    (kind == LIMIT_UPLOAD && !sandbox_can(policy, INHERITS_NETWORK)))
			continue;
		if (!is_inherited(policy, &limit->from))
			return fail_unenforceable(policy, &limit->from, "this limit", error);
		limit->amount = 0;
	}
	return true;
}

static void pass_if_it_is(struct policy *policy, const char *name, const char *expected)
{
	const char *value = getenv(name);

	if (value && streq(value, expected))
		vec_push(&policy->env.pass, name);
}

/* The outer run may have been handed a real pair for another purpose, which stays out. */
static void inherit_key_pair(struct policy *policy, const struct secret *secret)
{
	pass_if_it_is(policy, secret->name, secret->stand_in);
	pass_if_it_is(policy, KEY_ID_VARIABLE, secret->stand_in);
	pass_if_it_is(policy, KEY_FILE_VARIABLE, KEY_STAND_IN_FILE);
}

/* The outer gateway goes on serving, so what leads clients to it must stay. */
static bool inherit_network(struct policy *policy, struct error *error)
{
	static const char *const kept[] = { "GIT_CONFIG_*", "GIT_TRACE2*", "SSL_CERT_*" };

	for (size_t i = 0; i < ARRAY_LEN(kept); i++)
		vec_push(&policy->env.pass, kept[i]);
	for (const char *const *name = ca_bundle_variables; *name; name++)
		vec_push(&policy->env.pass, *name);
	for (const char *const *name = ca_extra_variables; *name; name++)
		vec_push(&policy->env.pass, *name);
	vec_each(source, &policy->net.ca_sources)
		vec_push(&policy->env.pass, xstrndup(source->value, strcspn(source->value, "=")));
	vec_each(secret, &policy->net.secrets)
		if (secret->services.len)
			inherit_key_pair(policy, secret);
		else
			vec_push(&policy->env.pass, secret->name);
	vec_each(rule, &policy->net.rules.all)
		if ((*rule)->deny && !is_inherited(policy, &(*rule)->from))
			return fail_unenforceable(policy, &(*rule)->from, "a deny rule", error);
	return true;
}

bool sandbox_policy_finish(struct policy *policy, struct error *error)
{
	struct sandbox_policy *sandbox = &policy->sandbox;
	bool inherits = sandbox_can(policy, INHERITS_POLICY);

	if (sandbox_can(policy, INHERITS_NETWORK) && !inherit_network(policy, error))
		return false;
	if (sandbox->nested && !sandbox_can(policy, CAN_NEST)) {
		if (!inherits)
			return fail_unenforceable(policy, &sandbox->nested_from, "nested = yes",
			                          error);
		sandbox->nested = false;
	}
	if (policy->fs.workspace == WORKSPACE_REVIEW && !sandbox_can(policy, CAN_OVERLAY)) {
		if (!inherits || policy->fs.workspace_from.layer > LAYER_PROJECT)
			return fail_unenforceable(policy, &policy->fs.workspace_from, "a review",
			                          error);
		policy->fs.workspace = WORKSPACE_WRITE;
	}
	vec_each(pair, &policy->net.publishes)
		if (pair->host != pair->inside && !sandbox_can(policy, HAS_OWN_NETWORK) &&
		    !sandbox_can(policy, INHERITS_NETWORK))
			return fail_unenforceable(policy, &pair->from,
			                          "publishing under another port", error);
	return sandbox_can(policy, CAN_MEASURE) || check_limits(policy, error);
}
