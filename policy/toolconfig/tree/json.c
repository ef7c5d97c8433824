/*
 * JSON to and from a tree. Pure. jansson's own parser would read all of a file that is mostly other
 * projects' history, and refuses comments, large numbers and the lone surrogates of JavaScript.
 */
#include <ctype.h>

#include "policy/toolconfig/tree.h"

struct reader {
	const char *at;
	const struct tree_scope *scope; /* or NULL */
	struct buf name;
	int depth;
};

static void skip_space(struct reader *reader)
{
	for (const char *at = reader->at, *end;; reader->at = at) {
		if (*at == ' ' || *at == '\n' || *at == '\t' || *at == '\r')
			at++;
		else if (*at == '/' && at[1] == '/')
			at += strcspn(at, "\r\n");
		else if (*at == '/' && at[1] == '*' && (end = strstr(at + 2, "*/")))
			at = end + 2;
		else
			return;
	}
}

static bool skip_string(struct reader *reader)
{
	const char *at = reader->at + 1;

	while (*(at += strcspn(at, "\"\\\n")) == '\\' && at[1])
		at += 2;
	reader->at = at + (*at == '"');
	return *at == '"';
}

/* Pass over a table or a list. Only its brackets and strings are checked. */
static bool skip_items(struct reader *reader)
{
	size_t open = 0;

	do {
		const char *at = reader->at += strcspn(reader->at, "\"[]{}/");

		if (!*at || (*at == '"' && !skip_string(reader)))
			return false;
		if (*at == '/')
			skip_space(reader);
		open += (size_t)(*at == '[' || *at == '{');
		open -= (size_t)(*at == ']' || *at == '}');
		reader->at += reader->at == at;
	} while (open);
	return true;
}

static json_t *read_string(struct reader *reader)
{
	const char *start = reader->at;

	if (!skip_string(reader))
		return NULL;

	size_t len = (size_t)(reader->at - start);
	json_t *value = memchr(start, '\\', len) ? json_loadb(start, len, JSON_DECODE_ANY, NULL)
	                                         : json_stringn(start + 1, len - 2);
	return value ?: tree_raw(start, len);
}

static json_t *read_scalar(struct reader *reader)
{
	const char *start = reader->at;

	if (*start == '"')
		return read_string(reader);
	while (isalnum((unsigned char)*reader->at) || (*reader->at && strchr("+-.", *reader->at)))
		reader->at++;

	size_t len = (size_t)(reader->at - start);
	if (len == 4 && (skip_prefix(start, "true") || skip_prefix(start, "null")))
		return *start == 't' ? json_true() : json_null();
	if (len == 5 && skip_prefix(start, "false"))
		return json_false();
	return isdigit((unsigned char)start[*start == '-']) ? tree_raw(start, len) : NULL;
}

static json_t *read_value(struct reader *reader);

static bool read_member(struct reader *reader, json_t *table)
{
	json_auto_t *name = *reader->at == '"' ? read_string(reader) : NULL;
	const char *key = json_string_value(name);
	size_t outer = reader->name.len;
	bool valid;

	skip_space(reader);
	if (!key || *key == TREE_RAW || *reader->at != ':')
		return false;
	reader->at++;
	skip_space(reader);
	if (reader->scope)
		tree_name_add(reader->scope, &reader->name, key);
	if (reader->scope && (*reader->at == '{' || *reader->at == '[') &&
	    !tree_may_keep(reader->scope, buf_str(&reader->name)))
		valid = skip_items(reader);
	else
		valid = json_object_set_new_nocheck(table, key, read_value(reader)) == 0;
	buf_truncate(&reader->name, outer);
	return valid;
}

static json_t *read_value(struct reader *reader)
{
	if (*reader->at != '{' && *reader->at != '[')
		return read_scalar(reader);

	char end = *reader->at++ == '{' ? '}' : ']';
	json_auto_t *items = end == '}' ? json_object() : json_array();
	if (++reader->depth > FILTER_DEPTH_MAX)
		return NULL;
	for (skip_space(reader); *reader->at != end; skip_space(reader)) {
		if (end == '}' ? !read_member(reader, items)
		               : json_array_append_new(items, read_value(reader)) < 0)
			return NULL;
		skip_space(reader);
		if (*reader->at != ',' && *reader->at != end)
			return NULL;
		reader->at += *reader->at == ',';
	}
	reader->at++;
	reader->depth--;
	return json_incref(items);
}

json_t *tree_parse_json(const char *text, const struct tree_scope *scope)
{
	struct reader reader = { .at = text, .scope = scope };

	skip_space(&reader);

	json_auto_t *root = !*reader.at         ? json_object()
	                    : *reader.at == '{' ? read_value(&reader)
	                                        : NULL;
	buf_free(&reader.name);
	skip_space(&reader);
	return *reader.at ? NULL : json_incref(root);
}

static void print_key(const char *key, struct buf *out)
{
	tree_print_string(key, strlen(key), out);
}

static const struct tree_style style = { .print_key = print_key, .assign = ": ", .indent = true };

void tree_print_json(json_t *root, struct buf *out)
{
	tree_print_value(root, &style, 0, out);
	buf_putc(out, '\n');
}
