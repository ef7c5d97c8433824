/*
 * The syntax of GraphQL rules, and decisions by them. Pure.
 *
 * A rule that allows is also a URL rule for POST. Unlike other URL rules it narrows too: its URL
 * then takes only the listed fields, whichever rule lets the request through.
 */
#include "policy/net/graphql.h"

#include <ctype.h>
#include <fnmatch.h>

#define BLANKS " \t"
#define NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define RULE_FORM "write graphql TYPE FIELD,... URL; TYPE is query, mutation, subscription or *"

const char *const graphql_type_names[] = {
	[GRAPHQL_MUTATION] = "mutation",
	[GRAPHQL_SUBSCRIPTION] = "subscription",
	[GRAPHQL_QUERY] = "query",
};

size_t graphql_name_len(const char *text)
{
	return isdigit((unsigned char)*text) ? 0 : strspn(text, NAME_BYTES);
}

bool graphql_field_parse(const char *type, const char *name, struct graphql_field *field)
{
	size_t len = graphql_name_len(name);

	if (!len || name[len] || len > GRAPHQL_NAME_MAX)
		return false;
	memcpy(field->name, name, len + 1);
	for (field->type = 0; field->type < GRAPHQL_TYPES; field->type++)
		if (strcasecmp(type, graphql_type_names[field->type]) == 0)
			return true;
	return false;
}

bool graphql_is_rule(const char *text)
{
	return strncasecmp(text, "graphql", 7) == 0 && isblank((unsigned char)text[7]);
}

const char *graphql_rule_parse(const char *text, struct host_rule *rule)
{
	const char *url = strstr(text, "://");

	while (url && !isblank((unsigned char)url[-1]))
		url--;
	if (!url)
		return RULE_FORM;

	const char *problem = host_rule_parse(url, rule);
	rule->text = text;
	if (problem)
		return problem;
	if (strchr(url, '*') || strchr(rule->path.as[READ_DECODED], '*'))
		return "a GraphQL rule is for one URL, with its path and without wildcards";

	auto_free char *words = xstrndup(text, (size_t)(url - text));
	auto_buf struct buf fields = { 0 };
	char *rest;
	strtok_r(words, BLANKS, &rest);

	const char *type = strtok_r(NULL, BLANKS, &rest);
	for (unsigned i = 0; type && i < GRAPHQL_TYPES; i++)
		if (streq(type, "*") || strcasecmp(type, graphql_type_names[i]) == 0)
			rule->graphql_types |= 1u << i;
	if (!rule->graphql_types)
		return RULE_FORM;
	for (const char *field; (field = strtok_r(NULL, "," BLANKS, &rest));) {
		if (field[strspn(field, NAME_BYTES "*")] || strlen(field) > GRAPHQL_NAME_MAX)
			return "a field is a top-level name of at most 128 letters, digits, _ and "
			       "*";
		buf_add(&fields, field, strlen(field) + 1);
	}
	if (!fields.len)
		return RULE_FORM;
	rule->graphql_fields = buf_take(&fields);
	rule->methods = xstrdup(",POST,");
	return NULL;
}

/* Without a port, a rule guards its path on every port and in both schemes, as a deny does. */
static bool guards_host(const struct host_rule *rule, const struct endpoint *to)
{
	return rule->graphql_types && !rule->expired && streq(rule->to.host, to->host) &&
	       (!rule->to.port || rule->to.port == to->port);
}

/* Routers also hand an endpoint what is below it, and its name with a format such as ".json". */
static bool guards_path(const struct host_rule *rule, const struct url_path *path)
{
	const char *guarded = rule->path.as[READ_LOOSELY], *asked = path->as[READ_LOOSELY];
	size_t len = strlen(guarded) - has_suffix(guarded, "/");

	return url_path_denied_by(path, &rule->path) ||
	       (len && strncasecmp(asked, guarded, len) == 0 && strchr("/.", asked[len]));
}

static bool is_exactly(const struct host_rule *rule, const struct graphql_place *place,
                       const struct url_path *path)
{
	return guards_host(rule, place->to) && url_path_allowed_by(path, &rule->path);
}

static bool read_path(const struct graphql_place *place, struct url_path *path)
{
	return !url_path_read(place->target, strcspn(place->target, "?"), path);
}

const struct host_rule *graphql_rule_for_host(const struct net_policy *net,
                                              const struct endpoint *to)
{
	const struct host_rule *found = NULL;

	vec_each(rule, &net->rules.graphql)
		if (guards_host(*rule, to) && (!found || (*rule)->to.port))
			found = *rule;
	return found;
}

/* A rule that allows comes first, since it makes the list of fields a closed one. */
const struct host_rule *graphql_guard(const struct graphql_place *place, const struct host_rule *by)
{
	const struct host_rule *found = NULL;

	if (by && by->graphql_types)
		return by;
	if (!graphql_rule_for_host(place->net, place->to))
		return NULL;

	auto_url_path struct url_path path;
	bool readable = read_path(place, &path);
	vec_each(rule, &place->net->rules.graphql)
		if (guards_host(*rule, place->to) && (!readable || guards_path(*rule, &path)) &&
		    (!found || found->deny))
			found = *rule;
	return found;
}

struct net_decision judge_graphql_target(const struct graphql_place *place, const char *method,
                                         struct net_decision allowed)
{
	const struct host_rule *guard = graphql_guard(place, allowed.rule);

	if (!guard)
		return allowed;

	auto_url_path struct url_path path;
	bool readable = read_path(place, &path),
	     exact = readable && is_exactly(guard, place, &path);
	vec_each(rule, &place->net->rules.graphql)
		exact |= readable && is_exactly(*rule, place, &path);

	const char *problem = !exact                       ? "the path must be spelled as in"
	                      : !streq(method, "POST")     ? "only POST can be judged by"
	                      : strchr(place->target, '?') ? "a query in the URL would get round"
	                                                   : NULL;
	if (!problem)
		return allowed;

	auto_free char *cited = host_rule_cite(guard);
	return refusal("%s the GraphQL rule %s", problem, cited);
}

/* Some servers ignore a field's case, so a deny does too. */
static bool lists(const struct host_rule *rule, const struct graphql_field *field)
{
	if (!(rule->graphql_types & 1u << field->type))
		return false;
	for (const char *pattern = rule->graphql_fields; *pattern; pattern += strlen(pattern) + 1)
		if (fnmatch(pattern, field->name, rule->deny ? FNM_CASEFOLD : 0) == 0)
			return true;
	return false;
}

static const struct host_rule *find_allow(const host_rules *rules,
                                          const struct graphql_place *place,
                                          const struct url_path *path,
                                          const struct graphql_field *field)
{
	for (size_t i = 0; rules && i < rules->len; i++) {
		const struct host_rule *rule = rules->at[i];

		if (!rule->deny && rule->scheme == place->scheme && lists(rule, field) &&
		    host_rule_covers_port(rule, place->to->port) && is_exactly(rule, place, path))
			return rule;
	}
	return NULL;
}

struct net_decision judge_graphql_field(const struct graphql_place *place,
                                        const struct host_rule *by,
                                        const struct graphql_field *field)
{
	const host_rules *rules = &place->net->rules.graphql;
	const struct host_rule *guard = graphql_guard(place, by);
	const char *type = graphql_type_names[field->type];
	struct net_decision decision = { .allowed = true, .rule = by };
	auto_url_path struct url_path path;

	if (!read_path(place, &path))
		return refusal("its target is not a path");
	vec_each(rule, rules) {
		if (!(*rule)->deny || !guards_host(*rule, place->to) || !lists(*rule, field) ||
		    !guards_path(*rule, &path))
			continue;

		auto_free char *cited = host_rule_cite(*rule);
		decision = refusal("the %s %s matches %s", type, field->name, cited);
		decision.rule = *rule;
		return decision;
	}
	if (!guard || guard->deny)
		return decision;
	decision.rule = find_allow(rules, place, &path, field)
	                        ?: find_allow(place->grants, place, &path, field);
	if (decision.rule)
		return decision;

	decision = refusal("no rule allows the %s %s", type, field->name);
	/* A fix that had to be cut would mislead. */
	if (snprintf(decision.fix, sizeof(decision.fix), "graphql %s %s %s://%s%s", type,
	             field->name, scheme_name(place->scheme),
	             endpoint_text(place->to, scheme_port(place->scheme)).text,
	             place->target) < FIX_MAX)
		decision.fix_key = "allow";
	return decision;
}
