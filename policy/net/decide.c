/* Decisions about connections, requests and addresses. Pure. */
#include "policy/net/decide.h"

#include "base/escape.h"
#include "policy/net/graphql.h"

/* What the rules for one host say about one port, or about any if the port is 0. */
struct survey {
	uint16_t port;
	const struct host_rule *deny, *deny_url; /* on this port */
	const struct host_rule *host, *url;      /* the narrowest allows on this port */
	const struct host_rule *any_url;         /* the narrowest URL allow on any port */
	unsigned host_rank, any_url_rank;
};

struct request_match {
	uint16_t port;
	enum scheme scheme;
	const char *method; /* between commas */
	const struct url_path *path;
	const struct host_rule *allow, *deny;
};

struct net_decision refusal(const char *format, ...)
{
	struct net_decision decision = { 0 };
	va_list args;

	va_start(args, format);
	vsnprintf(decision.why, sizeof(decision.why), format, args);
	va_end(args);
	return decision;
}

static struct net_decision with_fix(struct net_decision decision, const char *key,
                                    const char *value)
{
	decision.fix_key = key;
	decision.unlisted = streq(key, "allow");
	snprintf(decision.fix, sizeof(decision.fix), "%s", value);
	return decision;
}

static struct net_decision denial(const char *what, const struct host_rule *rule)
{
	auto_free char *cited = host_rule_cite(rule);
	struct net_decision decision = refusal("%s matches %s", what, cited);

	decision.rule = rule;
	return decision;
}

static void survey_rule(const struct host_rule *rule, unsigned rank, void *data)
{
	struct survey *survey = data;
	bool on_port = survey->port ? host_rule_covers_port(rule, survey->port)
	                            : !rule->deny || !rule->to.port;

	if (!rule->deny && rule->scheme && !rule->yields && !survey->any_url) {
		survey->any_url = rule;
		survey->any_url_rank = rank;
	}
	if (!on_port)
		return;
	if (rule->deny) {
		*(rule->scheme ? &survey->deny_url : &survey->deny) = rule;
	} else if (rule->scheme) {
		survey->url = survey->url ? survey->url : rule;
	} else if (!survey->host || (rank == survey->host_rank && rule->to.port)) {
		survey->host = rule;
		survey->host_rank = rank;
	}
}

static struct survey survey_host(const struct net_policy *net, const struct endpoint *to)
{
	struct survey survey = { .port = to->port };

	rule_set_visit_host(&net->rules, to->host, survey_rule, &survey);
	/* URL rules displace a host rule, unless it is narrower or names a port of its own. */
	if (survey.host && survey.any_url && survey.host_rank >= survey.any_url_rank &&
	    (survey.url || survey.host_rank || !survey.host->to.port))
		survey.host = NULL;
	return survey;
}

static bool covers_host(const struct host_rule *rule, const char *host)
{
	struct address address;

	if (address_parse(host, &address))
		return rule->is_address && range_covers(&rule->range, &address) &&
		       address_is_v4(&address) == address_is_v4(&rule->range.first);
	return rule->to.host[0] == '*' ? has_suffix(host, rule->to.host + 1)
	                               : streq(host, rule->to.host);
}

static bool grant_covers(const struct host_rule *grant, const struct endpoint *to)
{
	return !grant->expired && covers_host(grant, to->host) &&
	       (!to->port || host_rule_covers_port(grant, to->port));
}

/* The latest grant for a connection; one for the whole host comes before one for a URL. */
static const struct host_rule *find_grant(const host_rules *grants, const struct endpoint *to)
{
	const struct host_rule *found = NULL;

	for (size_t i = 0; grants && i < grants->len; i++)
		if (grant_covers(grants->at[i], to) &&
		    (!found || found->scheme || !grants->at[i]->scheme))
			found = grants->at[i];
	return found;
}

static struct net_decision unlisted_host(const struct survey *survey, const struct endpoint *to)
{
	struct endpoint_text name = endpoint_text(to, 0);
	char port[sizeof("65535")];

	if (!host_is_localhost(to->host))
		return with_fix(refusal(survey->any_url ? "only its URL rules apply to this host"
		                                        : "no rule allows it"),
		                "allow", name.text);
	snprintf(port, sizeof(port), "%u", to->port);
	return with_fix(refusal("the sandbox has a localhost of its own"), "forward", port);
}

struct net_decision judge_connection(const struct net_policy *net, const host_rules *grants,
                                     const struct endpoint *to)
{
	struct survey survey = survey_host(net, to);
	struct net_decision decision = { .allowed = true,
		                         .rule = survey.host ? survey.host : survey.url };

	if (survey.deny)
		return denial("it", survey.deny);
	if (!decision.rule)
		decision.rule = find_grant(grants, to);
	if (!decision.rule)
		return unlisted_host(&survey, to);

	const struct host_rule *graphql = graphql_rule_for_host(net, to);
	decision.by_url = decision.rule->scheme || survey.deny_url || graphql;
	decision.inspect = decision.by_url || secrets_cover(&net->secrets, to) ||
	                   logins_inspect(&net->logins, to);
	decision.http_only =
		decision.rule->scheme || (survey.deny_url && survey.deny_url->to.port) ||
		(graphql && graphql->to.port) ||
		(decision.inspect && (to->port == HTTP_PORT || to->port == HTTPS_PORT));
	return decision;
}

static void match_request(const struct host_rule *rule, UNUSED unsigned rank, void *data)
{
	struct request_match *match = data;

	if (!host_rule_covers_port(rule, match->port))
		return;
	if (rule->deny) {
		/* Servers answer HEAD as they do GET, and some ignore a method's case. */
		if ((!rule->methods || strcasestr(rule->methods, match->method) ||
		     (strcasecmp(match->method, ",HEAD,") == 0 &&
		      strstr(rule->methods, ",GET,"))) &&
		    url_path_denied_by(match->path, &rule->path))
			match->deny = rule;
	} else if (!match->allow && rule->scheme == match->scheme &&
	           (!rule->methods || strstr(rule->methods, match->method)) &&
	           url_path_allowed_by(match->path, &rule->path)) {
		match->allow = rule;
	}
}

/* Give a refusal the rule for this one request as its fix, if such a rule can be written. */
static struct net_decision with_request_fix(struct net_decision decision, const struct endpoint *to,
                                            enum scheme scheme, const char *method,
                                            const char *target)
{
	auto_free char *fix = xasprintf("%s %s://%s%.*s", method, scheme_name(scheme),
	                                endpoint_text(to, scheme_port(scheme)).text,
	                                (int)strcspn(target, "?"), target);

	/* A fix that had to be cut, or that the client filled with wildcards, would mislead. */
	return strlen(fix) < FIX_MAX && !strchr(fix, '*') && !strcasestr(fix, "%2a")
	               ? with_fix(decision, "allow", fix)
	               : decision;
}

static struct net_decision unlisted_request(const struct host_rule *rule, const struct endpoint *to,
                                            enum scheme scheme, const char *method,
                                            const char *target)
{
	auto_free char *cited = host_rule_cite(rule);
	struct net_decision decision =
		refusal("the host is limited to its URL rules, such as %s", cited);

	decision.rule = rule;
	return with_request_fix(decision, to, scheme, method, target);
}

/* A URL rule would displace a rule for the whole host on another port, and so take that away. */
static bool has_host_rule(const struct net_policy *net, const struct endpoint *to)
{
	struct endpoint any_port = *to;

	any_port.port = 0;
	return survey_host(net, &any_port).host != NULL;
}

struct net_decision judge_request(const struct net_policy *net, const host_rules *grants,
                                  const struct endpoint *to, enum scheme scheme, const char *method,
                                  const char *target)
{
	struct net_decision decision = judge_connection(net, grants, to);

	if (decision.unlisted && !has_host_rule(net, to))
		return with_request_fix(decision, to, scheme, method, target);
	if (!decision.allowed || !decision.by_url)
		return decision;

	auto_url_path struct url_path path;
	const char *problem = url_path_read(target, strcspn(target, "?"), &path);
	if (problem)
		return refusal("%s", problem);

	auto_free char *listed = xasprintf(",%s,", method);
	struct request_match match = { to->port, scheme, listed, &path };
	rule_set_visit_path(&net->rules, to->host, &path, match_request, &match);
	if (match.deny)
		return denial("it", match.deny);

	struct graphql_place place = { net, grants, to, scheme, target };
	if (!decision.rule->scheme)
		return judge_graphql_target(&place, method, decision);
	for (size_t i = grants ? grants->len : 0; !match.allow && i--;) {
		if (!grant_covers(grants->at[i], to))
			continue;
		if (grants->at[i]->scheme)
			match_request(grants->at[i], 0, &match);
		else
			match.allow = grants->at[i];
	}

	/* This comes first: no URL rule would mend what a GraphQL rule refuses. */
	const struct host_rule *of_host = decision.rule;
	decision.rule = match.allow;
	decision = judge_graphql_target(&place, method, decision);
	if (decision.allowed && !match.allow)
		return unlisted_request(of_host, to, scheme, method, target);
	return decision;
}

static const struct host_rule *address_denial(const struct net_policy *net,
                                              const struct address *address, uint16_t port)
{
	struct survey survey = { .port = port };

	rule_set_visit_host(&net->rules, address_text(address).text, survey_rule, &survey);
	return survey.deny;
}

/* Whoever writes 10.0.0.0/8 means private addresses; whoever writes 0.0.0.0/0 may not. */
static bool rule_means(const struct host_rule *rule, const char *class, bool own)
{
	if (!rule->is_address)
		return streq(rule->to.host, "localhost");

	const char *named = address_class(&rule->range.first);
	return rule->range.bits == 128 ||
	       (!own && named && streq(named, class) && rule->range.bits % ADDRESS_V4_BITS >= 7);
}

struct net_decision judge_address(const struct net_policy *net, const struct host_rule *by,
                                  uint16_t port, const struct address *address, bool own)
{
	struct address plain = address_unwrap(address);
	struct address_text name = address_text(address);
	const char *class = address_class(address);
	const struct host_rule *deny = address_denial(net, address, port);
	struct net_decision allowed = { .allowed = true, .rule = by };

	if (deny || (deny = address_denial(net, &plain, port))) {
		auto_free char *what = xasprintf("its address %s", name.text);

		return denial(what, deny);
	}
	if ((!class && !own) || (by && rule_means(by, class, own)))
		return allowed;
	/* A company's gateway is often on its own network; a cloud's metadata service never is one.
	 */
	if (by && providers_find_host(&net->providers, by->to.host, port) &&
	    !(class && (streq(class, "link-local") || streq(class, "multicast"))))
		return allowed;
	vec_each(range, &net->private)
		if (range_covers(range, address) || range_covers(range, &plain))
			return allowed;
	return with_fix(refusal("it resolves to %s, which is %s%s%s", name.text, class ? "a " : "",
	                        class ? class : "this machine's own", " address"),
	                "private", name.text);
}

struct net_decision judge_proxied(const struct net_policy *net, const struct host_rule *by,
                                  const struct endpoint *to)
{
	struct address address;

	return address_parse(to->host, &address)
	               ? judge_address(net, by, to->port, &address, false)
	               : (struct net_decision){ .allowed = true, .rule = by };
}

bool name_stays_inside(const struct net_policy *net, const host_rules *grants, const char *name,
                       const struct address *address)
{
	struct endpoint to = { 0 };

	snprintf(to.host, sizeof(to.host), "%s", name);

	struct net_decision decision = judge_connection(net, grants, &to);
	if (!decision.allowed)
		return decision.unlisted;
	/* "*" is about public names, unless `private` takes the address in. */
	return streq(decision.rule->to.host, "*") &&
	       !judge_address(net, decision.rule, 0, address, false).allowed;
}

struct net_decision judge_forward(const struct net_policy *net, uint16_t port)
{
	static const char *const names[] = { "localhost", "127.0.0.1", "::1" };
	struct survey survey = { .port = port };

	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		rule_set_visit_host(&net->rules, names[i], survey_rule, &survey);
	return survey.deny ? denial("it", survey.deny) : (struct net_decision){ .allowed = true };
}

char *fix_flag(const char *key, const char *value)
{
	bool has_flag = streq(key, "allow") || streq(key, "forward");
	auto_free char *word = has_flag ? xstrdup(value) : xasprintf("net.%s=%s", key, value);
	auto_free char *quoted = shell_quote(word);

	return xasprintf("--%s %s", has_flag ? key : "set", quoted);
}

const char *fix_opens(const char *key, const char *value)
{
	if (streq(key, "forward"))
		return "whatever listens on that port of the host";
	if (streq(key, "private"))
		return "that address for every allowed name";
	if (graphql_is_rule(value))
		return "that field, with any arguments and all that lies below it";
	return strstr(value, "://") ? "that method on that URL, with any query and body"
	                            : "all traffic to that port, uploads and pushes too";
}
