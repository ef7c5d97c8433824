/*
 * Following the user's choice of provider: its variables, and the rules for its hosts. Runs in the
 * monitor, before any secret is read. It distrusts every file that a sandbox could have written:
 * such a file can stop a run, but never opens a host or moves a key.
 */
#include "net/monitor/provider.h"

#include "base/err.h"
#include "base/text/credential.h"
#include "host/command.h"
#include "net/monitor/provider_advice.h"
#include "net/monitor/provider_secrets.h"
#include "policy/net/provider_values.h"

#define LABEL "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"

/* The choice that makes a condition true for one instance of a provider, or NULL. */
static const struct choice *fulfils(const struct following *following,
                                    const struct selector *condition, const char *instance)
{
	vec_each(each, &following->choices.all) {
		const struct choice *choice = *each;

		if (!choice->effective || !selector_matches(condition, choice->id) ||
		    (condition->values ? !key_is_listed(choice->value, condition->values)
		                       : value_is_false(choice->value)))
			continue;

		auto_free char *own = selector_instance(condition, choice->id);
		if (!*own || !*instance || streq(own, instance))
			return choice;
	}
	return NULL;
}

static void add_route(struct following *following, const struct provider *provider,
                      const char *instance)
{
	bool counts = !provider->when.len;

	vec_each(route, &following->routes)
		if (route->provider == provider && streq(route->instance, instance))
			return;
	vec_each(condition, &provider->when)
		counts = counts || fulfils(following, condition, instance);
	if (counts)
		vec_push(&following->routes,
		         (struct route){ .provider = provider, .instance = xstrdup(instance) });
}

static void find_routes(struct following *following)
{
	const struct provider_policy *providers = &following->policy->net.providers;

	vec_each(provider, &providers->all)
		add_route(following, *provider, "");
	vec_each(selector, &providers->selectors) {
		vec_each(choice, &following->choices.all) {
			if (!(*choice)->effective || !selector_matches(selector, (*choice)->id))
				continue;

			auto_free char *instance = selector_instance(selector, (*choice)->id);
			add_route(following, selector->provider, instance);
		}
	}
}

/* Settings in a variable come in whole, so they must hold no key. */
static bool bring_inlined(struct following *following, const struct source *source)
{
	if (source->query.path || strchr(source->query.text, '@') ||
	    credential_announced(source->query.text, following->policy->env.token_prefixes) ||
	    provider_secrets_are_in(following, source))
		return false;
	env_set(following->env, source->variable, source->query.text);
	return true;
}

/* Let the program inside know of a choice. Returns false if it cannot. */
static bool bring(struct following *following, const struct selector *selector,
                  const struct choice *choice)
{
	struct obstacle obstacle = { OBSTACLE_LEFT_OUT, selector, choice };
	/* An older profile has a list of headers among its details. */
	bool is_header = selector->kind == SELECTOR_DETAIL && strchr(choice->value, ':') &&
	                 !url_split(choice->value, &(struct url){ 0 });

	if (is_handed_in(following, choice) ||
	    (!choice->is_variable && choice_is_in_settings(choice)))
		return true;
	if (is_header || value_may_hold_credential(following->policy, choice->value)) {
		obstacle.kind = OBSTACLE_VALUE;
		obstacle.problem = "it may hold a credential, which would not stay outside";
		obstacle.may_pass = true;
	} else if (choice->is_variable) {
		/* A line that the repository has, and the user has trusted, stands. */
		if (!env_is_set(&following->policy->env, choice->id))
			env_set(following->env, choice->id, choice->value);
		if (choice->source && selector->kind == SELECTOR_DETAIL)
			host_environment_set(following->policy, choice->id, choice->value);
		return true;
	} else if (bring_inlined(following, choice->source)) {
		return true;
	}
	obstruct(following, obstacle);
	return false;
}

static const char *add_rule(struct following *following, const char *text, const char *chosen_by)
{
	struct host_rule *rule = xcalloc(1, sizeof(*rule));
	const char *problem = net_rule_parse(xstrdup(text), rule);

	rule->from = (struct origin){ chosen_by, 0, LAYER_USER };
	if (!problem)
		net_add_rule(following->net, rule);
	return problem;
}

/* A server on localhost often has more than the model's API, so only the URL's path opens. */
static const char *open_localhost(struct following *following, const struct base_url *base,
                                  const char *text, const char *chosen_by)
{
	struct port_pair *pair =
		(struct port_pair *)net_find_forward(following->net, base->to.port);
	struct url url;

	url_split(text, &url);

	size_t len = strspn(url.rest, LABEL "/_.");
	if (pair && pair->host != pair->inside)
		return NULL;
	if (url.rest[len] || (pair && !pair->judged))
		len = 0;
	while (len && url.rest[len - 1] == '/')
		len--;
	/* A key can be added only to requests that the gateway reads. */
	if (pair)
		pair->judged = true;

	auto_free char *rule = xasprintf("%s://localhost:%u%.*s/**", scheme_name(url.scheme),
	                                 base->to.port, (int)len, url.rest);
	return add_rule(following, rule, chosen_by);
}

/* Returns NULL, or why there can be no rule for it. */
static const char *open_host(struct following *following, struct route *route, const char *text,
                             const char *chosen_by)
{
	struct base_url url;
	const char *problem = NULL;

	if (!base_url_parse(text, &url))
		return "it is not an http:// or https:// URL";
	if (following->has_gateway)
		problem = streq(url.to.host, "localhost")
		                  ? open_localhost(following, &url, text, chosen_by)
		                  : add_rule(following, endpoint_text(&url.to, 0).text, chosen_by);
	if (problem)
		return "no rule can name its address; write localhost, or the host's name";
	url.text = xstrdup(text);
	vec_push(&route->urls, url);
	if (!providers_find_host(&following->net->providers, url.to.host, url.to.port))
		vec_push(&following->net->providers.followed,
		         (struct followed_host){ url, chosen_by });
	return NULL;
}

/* A setting may start with a variable, which then comes in too. The caller frees the text. */
static char *expand_url(struct following *following, const struct selector *selector,
                        const struct choice *choice)
{
	const char *rest;
	auto_free char *name = choice->is_variable ? NULL : value_reference(choice->value, &rest);

	/* A login and a query have no bearing on the rule, and may be credentials. */
	if (!name) {
		struct url url;

		if (!url_split(choice->value, &url))
			return xstrdup("");
		return xasprintf("%s://%.*s%.*s", scheme_name(url.scheme), (int)url.authority_len,
		                 url.authority, (int)strcspn(url.rest, "?#"), url.rest);
	}
	choices_read_variable(following->policy, &following->choices, name);

	const struct choice *variable = choice_find(&following->choices, name);
	if (!variable || !*variable->value || !bring(following, selector, variable))
		return NULL;
	return xasprintf("%s%s", variable->value, rest);
}

static void follow_url(struct following *following, struct route *route,
                       const struct selector *selector, const struct choice *choice)
{
	auto_free char *text =
		bring(following, selector, choice) ? expand_url(following, selector, choice) : NULL;
	const char *problem = text ? open_host(following, route, text, choice_text(choice)) : NULL;

	if (problem)
		obstruct(following,
		         (struct obstacle){ OBSTACLE_VALUE, selector, choice, problem, true });
	vec_each(path, &route->provider->url_needs)
		if (access(*path, R_OK) == 0 && !file_comes_in(following->policy, *path))
			obstruct(following, (struct obstacle){ OBSTACLE_LEFT_OUT, selector, choice,
			                                       *path, true });
}

/* The URL with the values that its braces name, or NULL if one is not set. The caller frees it. */
static char *fill_in(struct following *following, const struct route *route, const char *text)
{
	auto_buf struct buf url = { 0 };

	for (const char *brace; (brace = strchr(text, '{')); text = strchr(brace, '}') + 1) {
		auto_free char *id = xstrndup(brace + 1, strcspn(brace + 1, "}"));
		const struct choice *choice = choice_find(&following->choices, id);

		if (!choice || !*choice->value)
			return NULL;
		if (choice->value[strspn(choice->value, LABEL)]) {
			vec_each(selector, &following->policy->net.providers.selectors)
				if (selector->provider == route->provider &&
				    selector_matches(selector, id))
					obstruct(
						following,
						(struct obstacle){
							OBSTACLE_VALUE, selector, choice,
							"it is part of a host's name, and may have "
							"only letters, digits and dashes" });
			return NULL;
		}
		buf_printf(&url, "%.*s%s", (int)(brace - text), text, choice->value);
	}
	buf_puts(&url, text);
	return buf_take(&url);
}

static char *reason_for(const struct following *following, const struct route *route)
{
	vec_each(condition, &route->provider->when) {
		const struct choice *choice = fulfils(following, condition, route->instance);

		if (choice)
			return choice_text(choice);
	}
	return xasprintf("[provider %s]", route->provider->name);
}

static void follow_default_url(struct following *following, struct route *route)
{
	vec_each(each, &route->provider->default_urls) {
		if (each->condition.name && !fulfils(following, &each->condition, route->instance))
			continue;

		auto_free char *text = fill_in(following, route, each->text);
		if (text && !open_host(following, route, text, reason_for(following, route)))
			return;
	}
}

static bool is_switch(const struct following *following, const struct choice *choice)
{
	vec_each(selector, &following->policy->net.providers.selectors)
		if (selector->kind == SELECTOR_SWITCH && selector_matches(selector, choice->id))
			return true;
	return false;
}

static void follow_route(struct following *following, struct route *route)
{
	bool has_url = false;

	vec_each(selector, &following->policy->net.providers.selectors) {
		choices found = route_choices(following, route, selector);

		vec_each(choice, &found) {
			has_url = has_url || selector->kind == SELECTOR_URL;
			if (selector->kind == SELECTOR_URL)
				follow_url(following, route, selector, *choice);
			else if (selector->kind == SELECTOR_DETAIL &&
			         !is_switch(following, *choice))
				bring(following, selector, *choice);
		}
		free(found.at);
	}
	if (!has_url && !*route->instance)
		follow_default_url(following, route);
}

/* A switch chooses a section by its `when`, and an instance by its name, as in NAME/MODEL. */
static bool is_chosen_by(const struct following *following, const struct route *route,
                         const struct choice *choice)
{
	const char *rest = *route->instance ? skip_prefix(choice->value, route->instance) : NULL;

	vec_each(condition, &route->provider->when)
		if (fulfils(following, condition, route->instance) == choice)
			return true;
	return rest && (!*rest || *rest == '/') && !choice->is_variable;
}

static bool is_passed(const struct following *following, const struct choice *choice)
{
	vec_each(provider, &following->policy->net.providers.all)
		if (strings_contain(&(*provider)->passed, choice->id))
			return true;
	return false;
}

static void follow_switch(struct following *following, struct route *route,
                          const struct selector *selector, const struct choice *choice)
{
	size_t before = route->switched.len;

	vec_each(other, &following->routes)
		if (is_chosen_by(following, other, choice))
			vec_each(url, &other->urls)
				vec_push(&route->switched, *url);
	if (route->switched.len > before || is_passed(following, choice) || !following->has_gateway)
		bring(following, selector, choice);
	else
		obstruct(following,
		         (struct obstacle){ OBSTACLE_UNKNOWN, selector, choice, .may_pass = true });
}

static void follow_switches(struct following *following, struct route *route)
{
	vec_each(selector, &following->policy->net.providers.selectors) {
		if (selector->kind != SELECTOR_SWITCH)
			continue;

		choices found = route_choices(following, route, selector);
		vec_each(choice, &found)
			follow_switch(following, route, selector, *choice);
		free(found.at);
	}
}

/* Take out the rules that the provider's own profile has for its hosts. The user's stay. */
static void close_default_hosts(struct net_policy *net, const struct provider *provider)
{
	struct rule_set kept = { 0 };

	vec_each(rule, &net->rules.all)
		if ((*rule)->deny || !strings_contain(&provider->hosts, (*rule)->to.host) ||
		    !strings_contain(&provider->host_files, (*rule)->from.file))
			rule_set_add(&kept, *rule);
	net->rules = kept;
	vec_each(login, &net->logins) {
		host_rules allowed = { 0 };

		vec_each(rule, &login->allowed)
			if (!strings_contain(&provider->hosts, (*rule)->to.host))
				vec_push(&allowed, *rule);
		login->allowed = allowed;
	}
}

/* With a key from the settings, a host opens that its profile opens only for a variable. */
static void open_default_hosts(struct following *following, const struct route *route)
{
	vec_each(host, &route->provider->hosts) {
		bool has_rule = false;

		vec_each(rule, &following->net->rules.all)
			has_rule = has_rule || streq((*rule)->to.host, *host);

		auto_free char *text = xasprintf("%s:%d", *host, HTTPS_PORT);
		if (!has_rule)
			add_rule(following, text, "a key in your settings");
	}
}

static bool matters(const struct following *following, const struct selector *selector)
{
	if (selector->kind == SELECTOR_URL || selector->kind == SELECTOR_SWITCH ||
	    selector->kind == SELECTOR_KEY_COMMAND)
		return true;
	vec_each(route, &following->routes)
		if (route->provider == selector->provider && selector->kind != SELECTOR_CONDITION &&
		    (route->provider->when.len || route->urls.len))
			return true;
	return false;
}

/* What a sandbox may have written is not followed. It must not be lost in silence either. */
static void judge_untrusted(struct following *following, const struct choice *choice, bool tell)
{
	const struct choice *own = choice_find(&following->choices, choice->id);

	if (choice->line || (own && (own->line || streq(own->value, choice->value))))
		return;
	vec_each(selector, &following->policy->net.providers.selectors) {
		if (!selector_matches(selector, choice->id) || !matters(following, selector))
			continue;
		if (value_changes_nothing(selector, choice->value))
			return;
		if (!choice_is_in_settings(choice))
			obstruct(following,
			         (struct obstacle){ OBSTACLE_UNTRUSTED, selector, choice });
		else if (tell && following->has_gateway)
			note_not_followed(following->net, selector, choice);
		return;
	}
}

static void follow(struct following *following, bool tell)
{
	choices_read(following->policy, &following->choices);
	find_routes(following);
	vec_each(route, &following->routes)
		follow_route(following, route);
	vec_each(route, &following->routes)
		follow_switches(following, route);
	vec_each(route, &following->routes)
		if (route->urls.len || route->switched.len)
			close_default_hosts(following->net, route->provider);
	provider_secrets_follow(following);
	vec_each(route, &following->routes)
		if (route->has_own_key && !route->urls.len && !route->switched.len)
			open_default_hosts(following, route);
	vec_each(choice, &following->choices.all)
		if (!(*choice)->own)
			judge_untrusted(following, *choice, tell);
}

static const char *apply(const struct policy *policy, struct net_policy *net,
                         struct env_policy *env, bool starting)
{
	struct following following = { .policy = policy,
		                       .net = net,
		                       .env = env,
		                       .has_gateway = net->mode == NET_ALLOWLIST &&
		                                      !sandbox_can(policy, INHERITS_NETWORK) };
	const char *problem = NULL;

	if (net->mode == NET_NONE || !net->providers.all.len)
		return NULL;
	follow(&following, starting);
	vec_each(source, &following.choices.sources) {
		if (!(*source)->problem || (*source)->shown || problem)
			continue;
		if (starting)
			die_unreadable(policy, *source);
		problem = unreadable_text(*source);
	}
	if (following.obstacles.len && starting)
		die_obstructed(policy, following.obstacles.at);
	if (following.obstacles.len && !problem)
		problem = obstacle_text(following.obstacles.at);
	choices_forget(&following.choices);
	return problem;
}

void providers_apply(const struct policy *policy, struct net_policy *net, struct env_policy *env)
{
	apply(policy, net, env, true);
}

const char *providers_predict(const struct policy *policy, struct net_policy *net,
                              struct env_policy *env)
{
	return apply(policy, net, env, false);
}
