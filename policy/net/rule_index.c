/*
 * The index of rules. A look-up costs one probe for each label of the host and each directory of
 * the path, however many rules there are. Pure.
 */
#include <ctype.h>

#include "policy/net/rule_syntax.h"

struct search {
	const struct rule_set *set;
	const struct url_path *path; /* NULL when looking for a host */
	rule_visitor *visit;
	void *data;
	unsigned rank;
	bool denies_only;
};

static host_rules *bucket(struct strmap *map, const char *key)
{
	void **slot = strmap_put(map, key);

	return *slot ? *slot : (*slot = xcalloc(1, sizeof(host_rules)));
}

/* In lower case, since a rule that denies ignores case. */
static char *path_key(const char *host, const char *path, size_t len)
{
	char *key = xasprintf("%s %.*s", host, (int)len, path);

	for (char *c = key; *c; c++)
		*c = (char)tolower((unsigned char)*c);
	return key;
}

/* File a URL rule under the whole names that its pattern starts with. */
static void add_path(struct rule_set *set, const struct host_rule *rule, const char *pattern)
{
	size_t len = strcspn(pattern, "*");

	if (pattern[len] || pattern[len - 1] == '/')
		len = (size_t)((const char *)memrchr(pattern, '/', len) - pattern);

	auto_free char *key = path_key(rule->to.host, pattern, len);
	host_rules *rules = bucket(&set->by_path, key);
	if (!rules->len || rules->at[rules->len - 1] != rule)
		vec_push(rules, rule);
	if (len > set->longest_prefix)
		set->longest_prefix = len;
}

static bool same_connections(const struct host_rule *a, const struct host_rule *b)
{
	return a->scheme == b->scheme && a->deny == b->deny && a->yields == b->yields &&
	       a->to.port == b->to.port && a->any_port == b->any_port;
}

void rule_set_add(struct rule_set *set, const struct host_rule *rule)
{
	host_rules *rules = bucket(&set->by_host, rule->to.host);

	vec_push(&set->all, rule);
	if (rule->graphql_types)
		vec_push(&set->graphql, rule);
	/* This denies some fields, and no connection or request as a whole. */
	if (rule->graphql_types && rule->deny)
		return;
	if (rule->is_address)
		set->range_sizes[rule->range.bits] = true;
	for (size_t i = 0; rule->scheme && i < READINGS; i++)
		add_path(set, rule, rule->path.as[i]);
	vec_each(other, rules)
		if (same_connections(rule, *other))
			return;
	vec_push(rules, rule);
}

static void probe(const struct search *search, const struct strmap *map, const char *key)
{
	const host_rules *rules = strmap_get(map, key);

	if (!rules)
		return;
	vec_each(rule, rules)
		if ((*rule)->deny || !search->denies_only)
			search->visit(*rule, search->rank, search->data);
}

static void probe_path(const struct search *search, const char *pattern, const char *path)
{
	size_t start = strlen(pattern) + 1, len = strlen(path);
	auto_free char *key = path_key(pattern, path, len);

	for (size_t i = 0; i <= len && i <= search->set->longest_prefix; i++) {
		if (i < len && path[i] != '/')
			continue;
		key[start + i] = '\0';
		probe(search, &search->set->by_path, key);
		key[start + i] = path[i];
	}
}

static void probe_pattern(struct search *search, const char *pattern)
{
	const struct url_path *path = search->path;

	if (!path)
		probe(search, &search->set->by_host, pattern);
	for (size_t i = 0; path && i < READINGS; i++)
		if (!i || !streq(path->as[i], path->as[i - 1]))
			probe_path(search, pattern, path->as[i]);
	search->rank++;
}

static void probe_host(struct search *search, const char *host)
{
	struct address address;
	char pattern[HOST_MAX + 2];

	if (address_parse(host, &address)) {
		for (unsigned bits = 129;
		     bits-- > (address_is_v4(&address) ? ADDRESS_V4_BITS : 0);) {
			if (!search->set->range_sizes[bits])
				continue;

			struct range range = range_around(&address, bits);
			search->rank = 128 - bits;
			probe_pattern(search, range_text(&range).text);
		}
		/* "*" allows every name, and denies everything. */
		search->denies_only = true;
		probe_pattern(search, "*");
		return;
	}
	probe_pattern(search, host);
	for (const char *dot = host; (dot = strchr(dot, '.')); dot++) {
		snprintf(pattern, sizeof(pattern), "*%s", dot);
		probe_pattern(search, pattern);
	}
	probe_pattern(search, "*");
}

void rule_set_visit_host(const struct rule_set *set, const char *host, rule_visitor *visit,
                         void *data)
{
	probe_host(&(struct search){ set, NULL, visit, data }, host);
}

void rule_set_visit_path(const struct rule_set *set, const char *host, const struct url_path *path,
                         rule_visitor *visit, void *data)
{
	probe_host(&(struct search){ set, path, visit, data }, host);
}
