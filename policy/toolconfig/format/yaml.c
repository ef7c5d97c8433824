/*
 * Enough of YAML for settings files: maps and lists in the block style, with plain, quoted and
 * block values. A map in braces is dropped, since its keys are not looked at. Pure; any value may
 * be a credential.
 */
#include <ctype.h>

#include "policy/toolconfig/filter.h"

/* A key or a dash whose value is on the lines below it. */
struct parent {
	size_t level; /* twice its column; one more for a dash, which may stand under its key */
	const char *start;
	size_t len;      /* of its text, which is written once something in it is kept */
	size_t name_len; /* of the name around it */
};

struct yaml {
	char *at;
	struct filter *filter;
	struct buf *out;
	struct buf name;
	struct parent parents[FILTER_DEPTH_MAX];
	size_t depth, written; /* the number of parents, and of those that are in `out` */
};

static bool ends_word(char c)
{
	return !c || isspace((unsigned char)c);
}

static char *skip_quoted(char *at)
{
	char quote = *at++;

	for (; *at && *at != '\n' && *at != quote; at++)
		at += quote == '"' && *at == '\\' && !ends_word(at[1]);
	return at + (*at == quote);
}

/* The end of the line's text from `at` on. Its comment, if it has one, is blanked. */
static char *text_end(char *at)
{
	char *start = at;

	while (*at && *at != '\n') {
		bool starts_word = at == start || strchr(" \t[,", at[-1]);

		if (*at == '#' && (at == start || isblank((unsigned char)at[-1])))
			memset(at, ' ', strcspn(at, "\n"));
		at = starts_word && strchr("\"'", *at) ? skip_quoted(at) : at + 1;
	}
	while (at > start && isspace((unsigned char)at[-1]))
		at--;
	return at;
}

/* The colon that ends the key at `at`, or NULL if the text is no pair. */
static char *find_colon(char *at, const char *end)
{
	if (strchr("[{", *at))
		return NULL;
	for (at = strchr("\"'", *at) ? skip_quoted(at) : at; at < end; at++)
		if (*at == ':' && ends_word(at[1]))
			return at;
	return NULL;
}

static char *next_line(char *at)
{
	at += strcspn(at, "\n");
	return at + (*at != '\0');
}

static bool enter(struct yaml *yaml, size_t level, const char *start, size_t len)
{
	if (yaml->depth == FILTER_DEPTH_MAX)
		return false;
	yaml->parents[yaml->depth++] = (struct parent){ level, start, len, yaml->name.len };
	return true;
}

static void leave(struct yaml *yaml, size_t level)
{
	while (yaml->depth && yaml->parents[yaml->depth - 1].level >= level)
		buf_truncate(&yaml->name, yaml->parents[--yaml->depth].name_len);
	yaml->written = yaml->written < yaml->depth ? yaml->written : yaml->depth;
}

static void add_name(struct yaml *yaml, const char *start, const char *end)
{
	if (yaml->name.len)
		buf_putc(&yaml->name, '.');
	for (; start < end; start++)
		if (!strchr("\"' \t", *start))
			buf_putc(&yaml->name, *start);
}

/* Each parent goes on a line of its own, in its column, and the value after the last. */
static void write_setting(struct yaml *yaml, const struct buf *value)
{
	for (; yaml->written < yaml->depth; yaml->written++) {
		const struct parent *parent = &yaml->parents[yaml->written];

		buf_printf(yaml->out, "%*s", (int)(parent->level / 2), "");
		copy_value(parent->start, parent->len, yaml->out);
		buf_putc(yaml->out, '\n');
	}
	buf_truncate(yaml->out, yaml->out->len - 1);
	buf_printf(yaml->out, " %s\n", buf_str(value));
}

/* The value from `start` to `end` goes on over the lines that are deeper than its parent. */
static bool read_value(struct yaml *yaml, char *start, char *end)
{
	bool block = strchr("|>", *start), has_keys = false;

	if (!yaml->depth || yaml->written == yaml->depth)
		return false;
	for (char *line = yaml->at; *line; line = next_line(line)) {
		size_t indent = strspn(line, " ");
		char *text = line + indent, *last = text_end(text);

		if (last == text)
			continue;
		if (indent <= yaml->parents[yaml->depth - 1].level / 2 &&
		    !(*start == '[' && *text == ']'))
			break;
		end = last;
		yaml->at = next_line(line);
	}
	for (const char *c = start; !block && !strchr("\"'", *start) && c < end; c++)
		has_keys = has_keys || (*c == ':' && (ends_word(c[1]) || strchr("\"'", c[-1])));

	auto_buf struct buf value = { 0 };
	if (has_keys)
		filter_record(yaml->filter, buf_str(&yaml->name),
		              "sbx reads only maps that have a key to a line");
	else if (filter_setting(yaml->filter, buf_str(&yaml->name), start, (size_t)(end - start),
	                        &value))
		write_setting(yaml, &value);
	return true;
}

static bool read_line(struct yaml *yaml)
{
	char *line = yaml->at, *at = line + strspn(line, " "), *end = text_end(at);

	yaml->at = next_line(line);
	if (at == end || (end == line + 3 && (skip_prefix(at, "---") || skip_prefix(at, "..."))))
		return true;
	if (*at == '\t')
		return false;
	for (; at < end && *at == '-' && ends_word(at[1]); at += 1 + strspn(at + 1, " ")) {
		leave(yaml, 2 * (size_t)(at - line) + 1);
		if (!enter(yaml, 2 * (size_t)(at - line) + 1, at, 1))
			return false;
	}

	char *colon = at < end ? find_colon(at, end) : NULL;
	if (colon) {
		char *value = colon + 1 + strspn(colon + 1, " \t");
		bool anchor = *value == '&' && value + strcspn(value, " \t\r\n") == end;
		size_t level = 2 * (size_t)(at - line);

		leave(yaml, level);
		if (!enter(yaml, level, at, (size_t)((anchor ? end : colon + 1) - at)))
			return false;
		add_name(yaml, at, colon);
		at = anchor ? end : value;
	}
	if (at >= end)
		return true;
	/* A value on a line of its own must be deeper than its key. "{}" is an empty file. */
	if (!yaml->depth)
		return end == at + 2 && skip_prefix(at, "{}");
	return (size_t)(at - line) > yaml->parents[yaml->depth - 1].level / 2 &&
	       read_value(yaml, at, end);
}

bool filter_yaml(char *text, struct filter *filter, struct buf *out)
{
	struct yaml yaml = { .at = text, .filter = filter, .out = out };
	bool valid = true;

	while (valid && *yaml.at)
		valid = read_line(&yaml);
	buf_free(&yaml.name);
	return valid;
}
