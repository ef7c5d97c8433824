/* The [net] section of a policy. Pure. */
#include "policy/net/keys.h"

#include "policy.h"
#include "policy/net/graphql.h"

const struct range virtual_v4 = { ADDRESS_V4(198, 18, 0, 0), ADDRESS_V4_BITS + 15 };
const struct range virtual_v6 = { { { 0xfd, 0x73, 0x62, 0x78 } }, 96 };

static const char *const modes[] = { "host", "allowlist", "none", NULL };

static bool set_mode(struct policy *policy, const struct setting *setting, struct error *error)
{
	int choice = setting_choice(setting, modes, error);

	if (choice < 0)
		return false;
	policy->net.mode = choice;
	policy->net.mode_from = setting->from;
	return true;
}

static bool mode_tightens(const struct policy *policy, const struct setting *setting,
                          struct error *error)
{
	return setting_choice(setting, modes, error) >= (int)policy->net.mode;
}

const char *net_rule_parse(const char *text, struct host_rule *rule)
{
	const char *problem = graphql_is_rule(text) ? graphql_rule_parse(text, rule)
	                                            : host_rule_parse(text, rule);

	if (problem || rule->deny)
		return problem;

	const struct address *first = &rule->range.first;
	const char *class = rule->is_address ? address_class(first) : NULL;
	if (streq(rule->to.host, "localhost") ? !rule->scheme || rule->any_port
	                                      : has_suffix(rule->to.host, ".localhost") ||
	                                                (class && streq(class, "loopback")))
		return "the sandbox has a localhost of its own; reach the host's with --forward "
		       "PORT";
	if (rule->is_address &&
	    (range_covers(&virtual_v4, first) || range_covers(&virtual_v6, first)))
		return "sbx uses these addresses inside the sandbox; allow the host by name";
	if (streq(rule->to.host, "0.0.0.0") || streq(rule->to.host, "::") ||
	    (class && streq(class, "multicast")))
		return "no server can have this address";
	return NULL;
}

const struct port_pair *net_find_forward(const struct net_policy *net, uint16_t inside)
{
	vec_each(pair, &net->forwards)
		if (pair->inside == inside)
			return pair;
	return NULL;
}

void net_add_rule(struct net_policy *net, const struct host_rule *rule)
{
	uint16_t port = rule->to.port ? rule->to.port : scheme_port(rule->scheme);

	rule_set_add(&net->rules, rule);
	if (!rule->deny && streq(rule->to.host, "localhost") && !net_find_forward(net, port))
		vec_push(&net->forwards, (struct port_pair){ port, port, rule->from, true });
}

static struct rule_set copy_rules(const struct rule_set *rules)
{
	struct rule_set copy = { 0 };

	vec_each(rule, &rules->all)
		rule_set_add(&copy, *rule);
	return copy;
}

struct net_policy net_policy_copy(const struct net_policy *net)
{
	struct net_policy copy = *net;

	copy.rules = copy_rules(&net->rules);
	vec_unshare(&copy.forwards);
	vec_unshare(&copy.secrets);
	vec_each(secret, &copy.secrets)
		secret->hosts = copy_rules(&secret->hosts);
	return copy;
}

static bool add_rule(struct policy *policy, const struct setting *setting, struct error *error)
{
	struct host_rule *rule = xcalloc(1, sizeof(*rule));

	*rule = (struct host_rule){ .deny = setting->key->variant,
		                    .yields = setting->optional,
		                    .from = setting->from };

	const char *problem = net_rule_parse(setting->value, rule);
	if (problem && strchr(setting->value, '@'))
		return setting_fail(error, setting, "%s", problem);
	if (problem)
		return setting_fail(error, setting, "'%s': %s", setting->value, problem);
	net_add_rule(&policy->net, rule);
	return true;
}

static bool add_allow_from(struct policy *policy, const struct setting *setting,
                           UNUSED struct error *error)
{
	vec_push(&policy->net.allow_from, *setting);
	return true;
}

static bool add_authority(struct policy *policy, const struct setting *setting,
                          UNUSED struct error *error)
{
	vec_push(&policy->net.authorities, *setting);
	return true;
}

static bool add_ca_source(struct policy *policy, const struct setting *setting, struct error *error)
{
	const char *text = setting->value, *equals = strchrnul(text, '=');

	if (!env_name_is_valid(text, (size_t)(equals - text)) || (*equals && !strchr(equals, ':')))
		return setting_fail(
			error, setting,
			"'%.200s' is not valid; write VARIABLE or VARIABLE=SETTINGS:KEY", text);
	vec_push(&policy->net.ca_sources, *setting);
	return true;
}

static bool add_private(struct policy *policy, const struct setting *setting, struct error *error)
{
	struct range range;

	if (!range_parse(setting->value, &range))
		return setting_fail(error, setting,
		                    "'%s' is not an address or a range such as 10.20.0.0/16",
		                    setting->value);
	vec_push(&policy->net.private, range);
	return true;
}

/* Either way the port that listens comes first, as in ssh -L and docker -p. */
bool port_pair_parse(const char *text, bool publish, struct port_pair *pair)
{
	const char *colon = strchr(text, ':'), *second = colon ? colon + 1 : text;

	*pair = (struct port_pair){ 0 };
	return parse_port(text, strcspn(text, ":"), publish ? &pair->host : &pair->inside) &&
	       parse_port(second, strlen(second), publish ? &pair->inside : &pair->host);
}

const char *port_pair_forms(bool publish)
{
	return publish ? "auto, PORT or HOST-PORT:INSIDE-PORT, with ports from 1 to 65535"
	               : "PORT or INSIDE-PORT:HOST-PORT, with ports from 1 to 65535";
}

char *net_auto_refusal(const struct net_policy *net, uint16_t port)
{
	struct net_decision decision = judge_forward(net, port);

	if (!decision.allowed)
		return xstrdup(decision.why);
	if (port < IPPORT_RESERVED)
		return xasprintf("'auto' takes no port below %d", IPPORT_RESERVED);
	/* The gateway may send secrets there, and the sandbox must not be what gets them. */
	vec_each(pair, &net->forwards)
		if (pair->host == port)
			return xstrdup("this run uses the host's own server on that port");
	return NULL;
}

static bool add_ports(struct policy *policy, const struct setting *setting, struct error *error)
{
	bool publish = setting->key->variant;
	port_pairs *pairs = publish ? &policy->net.publishes : &policy->net.forwards;
	struct port_pair pair;

	if (publish && streq(setting->value, PUBLISH_AUTO)) {
		policy->net.publish_auto = true;
		policy->net.publish_auto_from = setting->from;
		return true;
	}
	if (!port_pair_parse(setting->value, publish, &pair))
		return setting_fail(error, setting, "'%s' is not %s", setting->value,
		                    port_pair_forms(publish));
	pair.from = setting->from;
	pair.on_demand = setting->optional;

	uint16_t listens = publish ? pair.host : pair.inside;
	vec_each(other, pairs) {
		if ((publish ? other->host : other->inside) != listens)
			continue;
		if (!other->on_demand && (other->host != pair.host || other->inside != pair.inside))
			return setting_fail(error, setting, "port %u already leads elsewhere",
			                    listens);
		pair.on_demand = pair.on_demand && other->on_demand;
		*other = pair;
		return true;
	}
	if (pairs->len == PORT_PAIRS_MAX)
		return setting_fail(error, setting, "more than %d ports", PORT_PAIRS_MAX);
	vec_push(pairs, pair);
	return true;
}

static bool set_upstream(struct policy *policy, const struct setting *setting, struct error *error)
{
	struct endpoint proxy;
	struct url url;

	if (!streq(setting->value, "none") &&
	    (!url_split(setting->value, &url) || url.scheme != SCHEME_HTTP ||
	     !endpoint_parse(url.authority, url.authority_len, &proxy)))
		return setting_fail(error, setting,
		                    "expected none, or http://[USER:PASSWORD@]HOST[:PORT]");
	vec_push(&policy->net.upstreams, setting->value);
	return true;
}

static bool add_upstream_from(struct policy *policy, const struct setting *setting,
                              struct error *error)
{
	vec_push(&policy->net.upstream_variables, setting->value);
	return require_variable(setting, setting->value, error);
}

const struct key net_keys[] = {
	{ "mode", NULL, "MODE", 0, set_mode, mode_tightens, "allowlist, none or host" },
	{ "allow", "allow", "RULE", KEY_LIST | KEY_COMMAS | KEY_OPTIONAL, add_rule, NULL,
	  "let the command reach a host, *.domain, address or URL", false },
	{ "deny", "deny", "RULE", KEY_LIST | KEY_COMMAS, add_rule, always_tightens,
	  "refuse a host or URL, whatever allows it", true },
	{ "allow-from", NULL, "COMMAND", KEY_LIST | KEY_COMMAND | KEY_OPTIONAL, add_allow_from,
	  NULL, "allow downloads from the URLs that a host command prints" },
	{ "private", NULL, "RANGE", KEY_LIST | KEY_COMMAS, add_private, NULL,
	  "non-public addresses that allowed names may resolve to" },
	{ "forward", "forward", "PORT", KEY_LIST | KEY_COMMAS, add_ports, NULL,
	  "make a port on the host's localhost reachable inside", false },
	{ "publish", "publish", "PORT|auto", KEY_LIST | KEY_COMMAS | KEY_OPTIONAL, add_ports, NULL,
	  "make a port inside, or each server, reachable on the host", true },
	{ "upstream", NULL, "URL", KEY_SENSITIVE, set_upstream, NULL,
	  "the proxy to go through, or none; by default HTTPS_PROXY" },
	{ "upstream-from", NULL, "NAME", KEY_LIST | KEY_COMMAS, add_upstream_from, NULL,
	  "a variable that may name the proxy, if the usual ones do not" },
	{ "ca", NULL, "FILE", KEY_LIST | KEY_PATH | KEY_OPTIONAL, add_authority, NULL,
	  "more certificate authorities to trust" },
	{ "ca-from", NULL, "NAME", KEY_LIST | KEY_COMMAS, add_ca_source, NULL,
	  "a variable that names a program's certificate authorities" },
	{ 0 },
};

/* The host's network has no gateway, so nothing there could honour a restriction. */
static bool check_host_mode(const struct net_policy *net, struct error *error)
{
	auto_free char *mode = origin_text(&net->mode_from);

	vec_each(rule, &net->rules.all)
		if ((*rule)->deny)
			return origin_fail(
				error, &(*rule)->from,
				"net.deny cannot be enforced with net.mode = host (%s); drop "
				"one of them",
				mode);
	/* One without a host waits for a provider, which gives it none where there is no gateway.
	 */
	vec_each(secret, &net->secrets)
		if (!secret->optional && secret->hosts.all.len)
			return origin_fail(
				error, &secret->from,
				"[secret %s] needs the gateway, which net.mode = host (%s) "
				"leaves out",
				secret->name, mode);
	return true;
}

/* A forward's bytes are not examined. */
bool net_check_forward(const struct net_policy *net, const struct port_pair *pair,
                       struct error *error)
{
	const struct host_rule *graphql =
		graphql_rule_for_host(net, &(struct endpoint){ "localhost", pair->host });

	if (graphql)
		return origin_fail(error, &graphql->from,
		                   "a GraphQL rule cannot be enforced on the forwarded port %u; "
		                   "replace the forward with 'allow = http://localhost:%u'",
		                   pair->host, pair->host);
	vec_each(rule, &net->rules.all)
		if ((*rule)->deny && (*rule)->scheme && streq((*rule)->to.host, "localhost") &&
		    host_rule_covers_port(*rule, pair->host))
			return origin_fail(
				error, &(*rule)->from,
				"net.deny cannot be enforced on the forwarded port %u; replace the "
				"forward with 'allow = http://localhost:%u'",
				pair->host, pair->host);
	return true;
}

bool net_policy_finish(struct policy *policy, struct error *error)
{
	const struct net_policy *net = &policy->net;

	if (!secrets_finish(policy, error) || !logins_finish(policy, error) ||
	    !providers_finish(policy, error))
		return false;
	if (net->mode == NET_HOST && !check_host_mode(net, error))
		return false;
	vec_each(pair, &net->forwards)
		if (!pair->judged && !net_check_forward(net, pair, error))
			return false;
	vec_each(out, &net->publishes) {
		const struct port_pair *back = net_find_forward(net, out->inside);

		if (back && !out->on_demand)
			return origin_fail(error, &out->from,
			                   "port %u inside is both published and forwarded",
			                   out->inside);
	}
	return true;
}
