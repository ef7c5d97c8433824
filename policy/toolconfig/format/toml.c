/*
 * Enough of TOML to tell each value's full name and where it ends; the tool itself judges the rest.
 * Pure; any value may be a credential.
 */
#include "policy/toolconfig/filter.h"

struct toml {
	const char *at;
	struct buf name;    /* the table's, then the dotted key within it */
	struct buf heading; /* until it has been written */
	int depth;
	size_t tables; /* how many inline ones have been passed */
	/* For a filter: */
	char *text;
	struct filter *filter;
	struct buf *out;
	/* For a scan: */
	setting_visitor *visit;
	void *data;
};

/* A list is copied as it is written, so a filter blanks the comments in it. */
static void skip_space(struct toml *toml)
{
	while (*(toml->at += strspn(toml->at, " \t\r\n")) == '#') {
		size_t len = strcspn(toml->at, "\n");

		if (toml->text)
			memset(toml->text + (toml->at - toml->text), ' ', len);
		toml->at += len;
	}
}

static bool skip_string(struct toml *toml)
{
	const char *at = toml->at, quote[] = { *at, *at, *at, '\0' };
	bool multiline = skip_prefix(at, quote);

	for (at += multiline ? 3 : 1; *at && (multiline || *at != '\n'); at++) {
		if (*at == '\\' && *quote == '"' && at[1]) {
			at++;
		} else if (multiline ? skip_prefix(at, quote) != NULL : *at == *quote) {
			toml->at = at + (multiline ? strspn(at, quote) : 1);
			return true;
		}
	}
	return false;
}

/* Add the dotted key that runs up to `end` to the name, without its spaces. */
static bool read_key(struct toml *toml, char end)
{
	while (*(toml->at += strspn(toml->at, " \t")) != end) {
		const char *start = toml->at;

		if (strchr("\r\n#", *start))
			return false;
		if (!strchr("\"'", *start))
			toml->at++;
		else if (!skip_string(toml))
			return false;
		buf_add(&toml->name, start, (size_t)(toml->at - start));
	}
	toml->at++;
	return true;
}

/* The name without its quotes. A filter's has no "[]" either, which marks a table in a list. */
static char *plain_name(const struct toml *toml)
{
	struct buf name = { 0 };

	for (const char *c = buf_str(&toml->name); *c; c++) {
		if (toml->filter && skip_prefix(c, "[]"))
			c++;
		else if (*c != '"' && *c != '\'')
			buf_putc(&name, *c);
	}
	return buf_take(&name);
}

/* In each of these, `copy` is NULL to pass over the text, and otherwise gets what is kept. */
static bool read_pair(struct toml *toml, struct buf *copy);
static bool read_value(struct toml *toml, struct buf *copy);

/* A list or an inline table, whose items are judged one by one. */
static bool read_items(struct toml *toml, struct buf *copy)
{
	char start = *toml->at++, end = start == '[' ? ']' : '}';
	auto_buf struct buf items = { 0 };

	if (++toml->depth > FILTER_DEPTH_MAX)
		return false;
	toml->tables += end == '}';
	buf_puts(&toml->name, end == ']' ? "[]" : ".");
	for (skip_space(toml); *toml->at != end; skip_space(toml)) {
		size_t before = items.len;

		if (!(end == '}' ? read_pair : read_value)(toml, copy ? &items : NULL))
			return false;
		if (items.len > before)
			buf_puts(&items, ", ");
		skip_space(toml);
		toml->at += *toml->at == ',';
	}
	buf_truncate(&toml->name, toml->name.len - (end == ']' ? 2 : 1));
	toml->at++;
	toml->depth--;
	if (items.len)
		buf_printf(copy, "%c%.*s%c", start, (int)(items.len - 2), items.data, end);
	return true;
}

static bool skip_value(struct toml *toml)
{
	const char *start = toml->at;

	if (*start == '[' || *start == '{')
		return read_items(toml, NULL);
	if (*start == '"' || *start == '\'')
		return skip_string(toml);
	toml->at += strcspn(start, ",]}#\r\n");
	return toml->at > start;
}

/* A list of plain values is one setting, since its items depend on each other, as options do. */
static bool read_value(struct toml *toml, struct buf *copy)
{
	const char *start = toml->at;
	size_t tables = toml->tables;

	if (!skip_value(toml))
		return false;
	if (copy && toml->tables > tables && start + 1 + strspn(start + 1, " \t") + 1 < toml->at) {
		toml->at = start;
		return read_items(toml, copy);
	}

	auto_free char *name = copy ? plain_name(toml) : NULL;
	if (copy)
		filter_setting(toml->filter, name, start, (size_t)(toml->at - start), copy);
	return true;
}

/* Report the value that was just read, which began at `start`. Escapes are left as they are. */
static void visit_value(const struct toml *toml, const char *start)
{
	const char *end = toml->at;

	if (*start == '[' || *start == '{')
		return;
	while (start < end && strchr("\"' \t\r\n", *start))
		start++;
	while (start < end && strchr("\"' \t\r\n", end[-1]))
		end--;

	auto_free char *name = plain_name(toml);
	auto_free char *value = xstrndup(start, (size_t)(end - start));
	toml->visit(name, value, toml->data);
}

static bool read_pair(struct toml *toml, struct buf *copy)
{
	auto_buf struct buf value = { 0 };
	size_t outer = toml->name.len;

	if (!read_key(toml, '='))
		return false;
	toml->at += strspn(toml->at, " \t");

	const char *start = toml->at;
	if (!read_value(toml, copy ? &value : NULL))
		return false;
	if (toml->visit)
		visit_value(toml, start);
	if (value.len && copy_value(buf_str(&toml->name) + outer, toml->name.len - outer, copy))
		buf_printf(copy, " = %s", value.data);
	buf_truncate(&toml->name, outer);
	return true;
}

static bool read_line(struct toml *toml)
{
	auto_buf struct buf pair = { 0 };

	if (!read_pair(toml, toml->filter ? &pair : NULL))
		return false;
	if (pair.len) {
		buf_printf(toml->out, "%s%s\n", buf_str(&toml->heading), pair.data);
		buf_truncate(&toml->heading, 0);
	}
	return true;
}

static bool read_heading(struct toml *toml)
{
	const char *start = toml->at;
	bool repeated = start[1] == '[';
	auto_free char *last = xstrdup(buf_str(&toml->name));

	toml->at += 1 + repeated;
	buf_truncate(&toml->name, 0);
	if (!read_key(toml, ']') || (repeated && *toml->at++ != ']'))
		return false;
	/* [[a]] must come before [a.b] even if it has no key, or b would go to the item before. */
	if (!skip_prefix(buf_str(&toml->heading), "[[") || !skip_prefix(buf_str(&toml->name), last))
		buf_truncate(&toml->heading, 0);
	if (!copy_value(start, (size_t)(toml->at - start), &toml->heading))
		return false;
	buf_putc(&toml->heading, '\n');
	buf_putc(&toml->name, '.');
	return true;
}

static bool read_document(struct toml *toml)
{
	bool valid = true;

	while (valid && (skip_space(toml), *toml->at))
		valid = *toml->at == '[' ? read_heading(toml) : read_line(toml);
	buf_free(&toml->name);
	buf_free(&toml->heading);
	return valid;
}

bool filter_toml(char *text, struct filter *filter, struct buf *out)
{
	return read_document(
		&(struct toml){ .at = text, .text = text, .filter = filter, .out = out });
}

bool scan_toml(const char *text, setting_visitor *visit, void *data)
{
	return read_document(&(struct toml){ .at = text, .visit = visit, .data = data });
}
