/* The formats with a setting to a line. Pure; any line may hold a credential. */
#include <ctype.h>

#include "base/text/redact.h"
#include "policy/toolconfig/filter.h"

struct line {
	const char *start;  /* after the indentation */
	size_t indent, len; /* `len` leaves out a comment */
};

static bool next_line(const char **text, struct line *line)
{
	if (!**text)
		return false;
	line->indent = strspn(*text, " \t");
	line->start = *text + line->indent;

	size_t whole = strcspn(line->start, "\r\n");
	for (line->len = 0; line->len < whole; line->len++) {
		const char *at = line->start + line->len;

		if (strchr("#;", *at) && (!line->len || isblank((unsigned char)at[-1])))
			break;
	}
	while (line->len && isblank((unsigned char)line->start[line->len - 1]))
		line->len--;
	*text = line->start + whole + (line->start[whole] != '\0');
	return true;
}

/* Append `line` with its value judged. The name ends at `name_end`, and the value at `end`. */
static bool copy_line(struct filter *filter, const char *name, const char *start,
                      const char *name_end, const char *end, struct buf *out)
{
	const char *value = name_end + strspn(name_end, "\" \t");
	size_t before = out->len;

	/* Where only a space parts the two, the quote before the value is the value's. */
	if (*value != '=' && *value != ':')
		value = name_end + (*name_end == '"');
	else
		value++;
	value = value < end ? value : end;
	if (copy_value(start, (size_t)(value - start), out) &&
	    filter_setting(filter, name, value, (size_t)(end - value), out)) {
		buf_putc(out, '\n');
		return true;
	}
	buf_truncate(out, before);
	return false;
}

/* A colon ends a name as Java's properties write it, and belongs to one such as @scope:registry. */
static size_t name_length(const char *name, const char *end)
{
	size_t len = strcspn(name, isalnum((unsigned char)*name) ? ":=\" \t\r\n" : "=\" \t\r\n");

	return name + len < end ? len : (size_t)(end - name);
}

/* Not every program continues a line after a backslash, so this one may be a setting itself. */
static bool starts_credential(const char *line)
{
	return !strchr(" \t-", *line) && name_suggests_secret(line, strcspn(line, "= \t\r\n"));
}

bool filter_lines(char *text, struct filter *filter, struct buf *out)
{
	const char *at = text;

	filter_private_keys(text, filter);
	for (struct line line; next_line(&at, &line);) {
		const char *name = line.start + (*line.start == '"'), *end = line.start + line.len;

		if (!line.len || *line.start == '!')
			continue;

		size_t len = name_length(name, end);
		/* A final backslash continues the value, whose rest must not pass for a name. */
		for (struct line more; end[-1] == '\\' && strspn(end, "\r\n");) {
			at += *at == '\n' && at[-1] == '\r';
			if (starts_credential(at) || !next_line(&at, &more) || !more.len)
				break;
			end = more.start + more.len;
		}
		/* A word alone may be a password that was pasted in, so it is not even named. */
		auto_free char *key = name + len < end ? xstrndup(name, len) : NULL;
		if (key)
			copy_line(filter, key, line.start, name + len, end, out);
		else
			filter_record(filter, "a word alone on a line", "it may be a credential");
	}
	return true;
}

bool scan_lines(const char *text, setting_visitor *visit, void *data)
{
	for (struct line line; next_line(&text, &line);) {
		auto_free char *copy = xstrndup(line.start, line.len);
		/* Pass over a shell's "export", the dash of an item in a list, and quotes. */
		char *name = copy + (skip_prefix(copy, "export ") ? strlen("export ") : 0);

		name += strspn(name, "- \t\"'");

		char *name_end = name + strcspn(name, "=: \t\"'");
		char *value = name_end + strspn(name_end, " \t\"'");
		/* A quoted value may also follow the name and a space. */
		if (*value == '=' || *value == ':')
			value += 1 + strspn(value + 1, " \t\"'`");
		else if (!skip_prefix(name_end, " \""))
			continue;
		value[strcspn(value, "\"'`")] = '\0';
		*name_end = '\0';
		visit(name, value, data);
	}
	return true;
}

/* pip takes Index_URL and --index-url for index-url. */
static char *ini_name(const char *start, const char *end)
{
	const char *from = start + strspn(start, "-");
	char *name = xstrndup(from, from < end ? (size_t)(end - from) : 0);

	for (char *c = name; *c; c++)
		*c = (char)(*c == '_' ? '-' : tolower((unsigned char)*c));
	return name;
}

/* Pass the lines that are indented deeper than `first`, and blank the comments among them. */
static const char *ini_value_end(char *text, const char **at, const struct line *first)
{
	const char *end = first->start + first->len, *ahead = *at;

	for (struct line line; next_line(&ahead, &line);) {
		if (!line.len)
			continue;
		if (line.indent <= first->indent)
			break;
		for (char *c = text + (end - text); c < line.start; c++)
			*c = isspace((unsigned char)*c) ? *c : ' ';
		end = line.start + line.len;
		*at = ahead;
	}
	return end;
}

bool filter_ini(char *text, struct filter *filter, struct buf *out)
{
	auto_buf struct buf heading = { 0 }; /* until it has been written */
	const char *at = text;

	filter_private_keys(text, filter);
	for (struct line line; next_line(&at, &line);) {
		if (!line.len)
			continue;
		if (*line.start == '[') {
			buf_truncate(&heading, 0);
			if (!copy_value(line.start, line.len, &heading))
				return false;
			buf_putc(&heading, '\n');
			continue;
		}

		size_t len = strcspn(line.start, "=:\r\n"), before = out->len;
		const char *end = ini_value_end(text, &at, &line);
		if (len >= line.len) {
			filter_record(filter, "a line with no value", "it may be a credential");
			continue;
		}
		while (len && isblank((unsigned char)line.start[len - 1]))
			len--;

		auto_free char *name = ini_name(line.start, line.start + len);
		buf_puts(out, buf_str(&heading));
		if (copy_line(filter, name, line.start, line.start + len, end, out))
			buf_truncate(&heading, 0);
		else
			buf_truncate(out, before);
	}
	return true;
}
