/*
 * TOML to and from a tree. Pure. Numbers and dates stay as they are written, and a table that is
 * defined twice is left for the program itself to refuse.
 */
#include <ctype.h>

#include "policy/toolconfig/tree.h"

#define BARE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

struct reader {
	const char *at;
	int depth; /* of the table or list that is being filled */
};

static void skip_blanks(struct reader *reader)
{
	reader->at += strspn(reader->at, " \t");
}

static void skip_space(struct reader *reader)
{
	while (*(reader->at += strspn(reader->at, " \t\r\n")) == '#')
		reader->at += strcspn(reader->at, "\n");
}

static bool accept_mark(struct reader *reader, char mark)
{
	skip_blanks(reader);
	if (*reader->at != mark)
		return false;
	reader->at++;
	return true;
}

static bool read_code_point(struct reader *reader, size_t digits, struct buf *out)
{
	if (strspn(reader->at, "0123456789abcdefABCDEF") < digits)
		return false;

	auto_free char *hex = xstrndup(reader->at, digits);
	unsigned long code = strtoul(hex, NULL, 16);
	int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	reader->at += digits;
	buf_putc(out, (char)((more ? 0xff80 >> more : 0) | code >> 6 * more));
	while (more--)
		buf_putc(out, (char)(0x80 | (code >> 6 * more & 0x3f)));
	return code && code <= 0x10ffff;
}

/* Read what follows a backslash. */
static bool read_escape(struct reader *reader, struct buf *out)
{
	static const char letters[] = "btnfre\"\\", meanings[] = "\b\t\n\f\r\x1b\"\\";
	char letter = *reader->at;
	const char *known = letter ? strchr(letters, letter) : NULL;

	if (isspace((unsigned char)letter)) {
		reader->at += strspn(reader->at, " \t\r\n");
		return true;
	}
	if (!known && letter != 'x' && letter != 'u' && letter != 'U')
		return false;
	reader->at++;
	if (known)
		buf_putc(out, meanings[known - letters]);
	return known || read_code_point(reader, letter == 'x' ? 2 : letter == 'u' ? 4 : 8, out);
}

static json_t *read_string(struct reader *reader)
{
	const char quote = *reader->at, triple[] = { quote, quote, quote, '\0' };
	bool multiline = skip_prefix(reader->at, triple);
	auto_buf struct buf text = { 0 };

	reader->at += multiline ? 3 : 1;
	if (multiline)
		reader->at = skip_prefix(reader->at, "\r\n") ?: skip_prefix(reader->at, "\n") ?: reader->at;
	/* Up to two quotes before the closing three belong to the text. */
	while (multiline ? !skip_prefix(reader->at, triple) || reader->at[3] == quote
	                 : *reader->at != quote) {
		char next = *reader->at;

		if (!next || (next == '\n' && !multiline))
			return NULL;
		reader->at++;
		if (next != '\\' || quote != '"')
			buf_putc(&text, next);
		else if (!read_escape(reader, &text))
			return NULL;
	}
	reader->at += multiline ? 3 : 1;
	return json_stringn(buf_str(&text), text.len);
}

static json_t *read_key_part(struct reader *reader)
{
	skip_blanks(reader);
	if (*reader->at == '"' || *reader->at == '\'')
		return read_string(reader);

	size_t len = strspn(reader->at, BARE);
	reader->at += len;
	return len ? json_stringn(reader->at - len, len) : NULL;
}

/* The table at `key`, which is made if need be. Of a list of tables, it is the last. */
static json_t *enter(struct reader *reader, json_t *table, const char *key)
{
	if (!json_object_get(table, key))
		json_object_set_new(table, key, json_object());

	json_t *inner = json_object_get(table, key);
	if (json_is_array(inner)) {
		inner = json_array_get(inner, json_array_size(inner) - 1);
		reader->depth++;
	}
	return ++reader->depth <= FILTER_DEPTH_MAX && json_is_object(inner) ? inner : NULL;
}

/* Returns the last part of a dotted key, and moves `*table` to the table that has it. */
static json_t *read_key(struct reader *reader, json_t **table)
{
	for (;;) {
		json_auto_t *part = read_key_part(reader);

		if (!part || !accept_mark(reader, '.'))
			return json_incref(part);
		if (!(*table = enter(reader, *table, json_string_value(part))))
			return NULL;
	}
}

static json_t *read_word(struct reader *reader)
{
	const char *start = reader->at;
	size_t len = strspn(start, BARE "+.:");

	/* A space may stand between a date and its time. */
	if (len == 10 && start[4] == '-' && start[len] == ' ' && isdigit((unsigned char)start[11]))
		len += 1 + strspn(start + 11, BARE "+.:");
	reader->at += len;
	if ((len == 4 && skip_prefix(start, "true")) || (len == 5 && skip_prefix(start, "false")))
		return json_boolean(len == 4);
	return len && strchr("0123456789+-in", *start) ? tree_raw(start, len) : NULL;
}

static bool read_pair(struct reader *reader, json_t *table);

static json_t *read_value(struct reader *reader)
{
	skip_blanks(reader);
	if (*reader->at == '"' || *reader->at == '\'')
		return read_string(reader);
	if (*reader->at != '{' && *reader->at != '[')
		return read_word(reader);

	char end = *reader->at++ == '{' ? '}' : ']';
	json_auto_t *items = end == '}' ? json_object() : json_array();
	if (++reader->depth > FILTER_DEPTH_MAX)
		return NULL;
	for (skip_space(reader); !accept_mark(reader, end); skip_space(reader)) {
		if (end == '}' ? !read_pair(reader, items)
		               : json_array_append_new(items, read_value(reader)) < 0)
			return NULL;
		skip_space(reader);
		if (!accept_mark(reader, ',') && *reader->at != end)
			return NULL;
	}
	reader->depth--;
	return json_incref(items);
}

static bool read_pair(struct reader *reader, json_t *table)
{
	int depth = reader->depth;
	json_auto_t *key = read_key(reader, &table);
	bool valid = key && accept_mark(reader, '=') &&
	             json_object_set_new(table, json_string_value(key), read_value(reader)) == 0;

	reader->depth = depth;
	return valid;
}

/* Read what follows the first bracket of a heading. Returns its table, or NULL. */
static json_t *read_heading(struct reader *reader, json_t *table)
{
	bool repeated = accept_mark(reader, '[');

	reader->depth = 0;

	json_auto_t *part = read_key(reader, &table);
	const char *key = json_string_value(part);
	if (!key || !accept_mark(reader, ']') || (repeated && !accept_mark(reader, ']')))
		return NULL;
	if (repeated && !json_object_get(table, key))
		json_object_set_new(table, key, json_array());
	if (repeated && json_array_append_new(json_object_get(table, key), json_object()) < 0)
		return NULL;
	return enter(reader, table, key);
}

json_t *tree_parse_toml(const char *text, UNUSED const struct tree_scope *scope)
{
	struct reader reader = { .at = text };
	json_auto_t *root = json_object();
	json_t *table = root;

	for (skip_space(&reader); *reader.at; skip_space(&reader)) {
		if (accept_mark(&reader, '[') ? !(table = read_heading(&reader, root))
		                              : !read_pair(&reader, table))
			return NULL;
		skip_blanks(&reader);
		if (!strchr("#\r\n", *reader.at))
			return NULL;
	}
	return json_incref(root);
}

static void print_key(const char *key, struct buf *out)
{
	if (*key && !key[strspn(key, BARE)])
		buf_puts(out, key);
	else
		tree_print_string(key, strlen(key), out);
}

static const struct tree_style inline_style = { .print_key = print_key, .assign = " = " };

/* Programs that edit their file expect a list of tables to have headings. */
static bool has_heading(const json_t *value)
{
	for (size_t i = 0; i < json_array_size(value); i++)
		if (!json_is_object(json_array_get(value, i)))
			return false;
	return json_is_object(value) || json_array_size(value);
}

static void print_table(json_t *table, struct buf *heading, struct buf *out)
{
	size_t outer = heading->len;
	const char *key;
	json_t *value;

	json_object_foreach(table, key, value)
	{
		if (has_heading(value))
			continue;
		print_key(key, out);
		buf_puts(out, " = ");
		tree_print_value(value, &inline_style, 0, out);
		buf_putc(out, '\n');
	}
	json_object_foreach(table, key, value)
	{
		buf_puts(heading, outer ? "." : "");
		print_key(key, heading);
		if (json_is_object(value)) {
			buf_printf(out, "\n[%s]\n", heading->data);
			print_table(value, heading, out);
		}
		for (size_t i = 0, count = has_heading(value) ? json_array_size(value) : 0;
		     i < count; i++) {
			buf_printf(out, "\n[[%s]]\n", heading->data);
			print_table(json_array_get(value, i), heading, out);
		}
		buf_truncate(heading, outer);
	}
}

void tree_print_toml(json_t *root, struct buf *out)
{
	auto_buf struct buf heading = { 0 };

	print_table(root, &heading, out);
}
