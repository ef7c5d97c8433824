/* What the formats of a tree share: names, scalars, and the three-way merge. Pure. */
#include "policy/toolconfig/tree.h"

#include "base/path.h"

static const char *alias_of(const struct tree_scope *scope, const char *key)
{
	if (*key != '/' || !scope->workspace)
		return NULL;
	if ((path_below(scope->workspace, key) && path_below(key, scope->cwd)) ||
	    streq(key, scope->workspace) || streq(key, scope->main_worktree))
		return "{workspace}";
	return path_below(key, scope->workspace) || path_below(key, scope->main_worktree)
	               ? "{above}"
	               : NULL;
}

bool tree_name_add(const struct tree_scope *scope, struct buf *name, const char *key)
{
	const char *alias = alias_of(scope, key);

	if (name->len)
		buf_putc(name, '.');
	buf_puts(name, alias ?: key);
	return !alias;
}

/* Only the text before a pattern's first wildcard is compared. */
bool tree_may_keep(const struct tree_scope *scope, const char *name)
{
	for (const char *at = scope->keep; *(at += strspn(at, " ")); at = strchrnul(at, ' ')) {
		size_t same = 0;

		while (name[same] && name[same] == at[same])
			same++;
		if (at[same] ? strchr(name[same] ? "*?[\\" : "*?[\\. ", at[same]) != NULL
		             : !name[same])
			return true;
	}
	return false;
}

json_t *tree_raw(const char *text, size_t len)
{
	auto_buf struct buf marked = { 0 };

	buf_putc(&marked, TREE_RAW);
	buf_add(&marked, text, len);
	return json_stringn_nocheck(marked.data, marked.len);
}

void tree_print_string(const char *text, size_t len, struct buf *out)
{
	static const bool escaped[256] = { [0 ... 0x1f] = 1, ['"'] = 1, ['\\'] = 1, [0x7f] = 1 };
	size_t copied = 0;

	buf_putc(out, '"');
	for (size_t i = 0; i < len; i++) {
		unsigned char c = (unsigned char)text[i];

		if (!escaped[c])
			continue;
		buf_add(out, text + copied, i - copied);
		copied = i + 1;
		if (c == '"' || c == '\\' || c == '\n')
			buf_printf(out, "\\%c", c == '\n' ? 'n' : c);
		else
			buf_printf(out, "\\u%04x", c);
	}
	buf_add(out, text + copied, len - copied);
	buf_putc(out, '"');
}

static void print_scalar(const json_t *value, struct buf *out)
{
	const char *text = json_string_value(value);

	if (text && *text == TREE_RAW)
		buf_puts(out, text + 1);
	else if (text)
		tree_print_string(text, json_string_length(value), out);
	else
		buf_puts(out, json_is_true(value)    ? "true"
		              : json_is_false(value) ? "false"
		                                     : "null");
}

static void start_line(size_t depth, struct buf *out)
{
	buf_putc(out, '\n');
	while (depth--)
		buf_add(out, "  ", 2);
}

void tree_print_value(json_t *value, const struct tree_style *style, size_t depth, struct buf *out)
{
	bool table = json_is_object(value);
	size_t count = table ? json_object_size(value) : json_array_size(value);
	void *member = json_object_iter(value);

	if (!table && !json_is_array(value)) {
		print_scalar(value, out);
		return;
	}
	buf_putc(out, table ? '{' : '[');
	for (size_t i = 0; i < count; i++, member = json_object_iter_next(value, member)) {
		if (i)
			buf_puts(out, style->indent ? "," : ", ");
		if (style->indent)
			start_line(depth + 1, out);
		if (table) {
			style->print_key(json_object_iter_key(member), out);
			buf_puts(out, style->assign);
		}
		tree_print_value(table ? json_object_iter_value(member) : json_array_get(value, i),
		                 style, depth + 1, out);
	}
	if (count && style->indent)
		start_line(depth, out);
	buf_putc(out, table ? '}' : ']');
}

bool tree_force(json_t *root, const char *line)
{
	const char *equals = strchr(line, '=');
	auto_free char *text = xasprintf("{\"value\":%s}", equals ? equals + 1 : "");
	json_auto_t *parsed = tree_parse_json(text, NULL);
	auto_free char *name = xstrndup(line, strcspn(line, " +="));
	char *rest = name, *key = strsep(&rest, ".");

	if (!equals || json_object_size(parsed) != 1 || !*name)
		return false;
	for (; rest; key = strsep(&rest, ".")) {
		if (!json_is_object(json_object_get(root, key)))
			json_object_set_new(root, key, json_object());
		root = json_object_get(root, key);
	}

	json_t *value = json_object_get(parsed, "value");
	if (equals[-1] != '+')
		return json_object_set(root, key, value) == 0;
	if (!json_is_array(json_object_get(root, key)))
		json_object_set_new(root, key, json_array());
	return json_array_append(json_object_get(root, key), value) == 0;
}

void tree_extend_to_worktree(const struct tree_scope *scope, json_t *table)
{
	json_t *entry = json_object_get(table, scope->main_worktree), *value;
	const char *key;

	if (streq(scope->workspace, scope->main_worktree))
		return;
	if (!entry) {
		json_object_foreach(table, key, value)
		{
			tree_extend_to_worktree(scope, value);
		}
		return;
	}

	json_t *own = json_object_get(table, scope->workspace);
	if (own)
		json_object_update_missing(own, entry);
	else
		json_object_set_nocheck(table, scope->workspace, entry);
}

/* One key's value in each of the three files; NULL where it is absent. */
struct versions {
	json_t *base, *host, *state;
};

static bool same(const json_t *a, const json_t *b)
{
	return a == b || json_equal(a, b);
}

/* Lists may be long, so items are compared through a table of their text. */
static void **slot_of(struct strmap *set, json_t *item)
{
	auto_buf struct buf text = { 0 };

	tree_print_json(item, &text);
	return strmap_put(set, buf_str(&text));
}

static void mark_items(struct strmap *set, json_t *list, void *mark)
{
	for (size_t i = 0; i < json_array_size(list); i++)
		*slot_of(set, json_array_get(list, i)) = mark;
}

/* The host's items, less those removed inside unless `firm`; then those that were added inside. */
static json_t *merge_list(struct versions of, bool firm)
{
	struct strmap removed = { 0 }, from_host = { 0 };
	json_t *merged = json_array();

	if (!firm) {
		mark_items(&removed, of.base, merged);
		mark_items(&removed, of.state, NULL);
	}
	mark_items(&from_host, of.base, merged);
	mark_items(&from_host, of.host, merged);
	for (size_t i = 0; i < json_array_size(of.host); i++)
		if (firm || !*slot_of(&removed, json_array_get(of.host, i)))
			json_array_append(merged, json_array_get(of.host, i));
	for (size_t i = 0; i < json_array_size(of.state); i++)
		if (!*slot_of(&from_host, json_array_get(of.state, i)))
			json_array_append(merged, json_array_get(of.state, i));
	strmap_free(&removed, NULL);
	strmap_free(&from_host, NULL);
	return merged;
}

static json_t *merge_leaf(const struct tree_merge *merge, struct versions of, const char *name)
{
	if (same(of.state, of.host) || same(of.state, of.base))
		return json_incref(of.host);

	bool firm = key_is_listed(name, merge->firm);
	if (!firm && same(of.host, of.base))
		return json_incref(of.state);
	if (json_is_array(of.state) && (!of.host || json_is_array(of.host)))
		return merge_list(of, firm);
	/* At the first merge, what a state has was chosen inside, perhaps under an earlier sbx. */
	return json_incref(firm || merge->base || !of.state ? of.host : of.state);
}

static json_t *merge_value(const struct tree_merge *merge, struct versions of, struct buf *name);

static void merge_member(const struct tree_merge *merge, struct versions tables, const char *key,
                         struct buf *name, json_t *merged)
{
	struct versions of = { .base = json_object_get(tables.base, key),
		               .host = json_object_get(tables.host, key),
		               .state = json_object_get(tables.state, key) };
	size_t outer = name->len;

	/* Another worktree shares this state, and its program may be starting just now. */
	if (!of.host && *key == '/' && merge->scope.workspace && !alias_of(&merge->scope, key) &&
	    json_object_get(tables.host, merge->scope.main_worktree))
		of.base = NULL;
	tree_name_add(&merge->scope, name, key);
	json_object_set_new_nocheck(merged, key, merge_value(merge, of, name));
	buf_truncate(name, outer);
}

/* In a table of rules the last one may win, so firm keys come last, in the host's order. */
static json_t *merge_table(const struct tree_merge *merge, struct versions of, struct buf *name)
{
	auto_free char *any_key = xasprintf("%s.", buf_str(name));
	bool firm = key_is_listed(any_key, merge->firm);
	json_t *merged = json_object(), *value;
	const char *key;

	json_object_foreach(of.state, key, value)
	{
		if (!firm || !json_object_get(of.host, key))
			merge_member(merge, of, key, name, merged);
	}
	json_object_foreach(of.host, key, value)
	{
		if (firm || !json_object_get(of.state, key))
			merge_member(merge, of, key, name, merged);
	}
	return merged;
}

static json_t *merge_value(const struct tree_merge *merge, struct versions of, struct buf *name)
{
	if (!json_is_object(of.host ?: of.state))
		return merge_leaf(merge, of, buf_str(name));
	/* A table that was removed inside and has changed on the host comes back whole. */
	if (!json_is_object(of.state) && !same(of.host, of.base))
		return json_incref(of.host);

	json_t *merged = merge_table(merge, of, name);
	if (json_object_size(merged) || (json_is_object(of.state) && (of.host || !of.base)))
		return merged;
	json_decref(merged);
	return NULL;
}

json_t *tree_merge(const struct tree_merge *merge)
{
	auto_buf struct buf name = { 0 };

	return merge_table(merge,
	                   (struct versions){ .base = merge->base,
	                                      .host = merge->host,
	                                      .state = merge->state },
	                   &name);
}
