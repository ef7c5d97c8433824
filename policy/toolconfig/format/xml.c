/*
 * Enough of XML for Maven's settings: elements and their text, with entities left as they are.
 * Pure; any text may be a credential. A library would be loaded by every run, for the few with
 * this file.
 */
#include "policy/toolconfig/filter.h"

struct xml {
	const char *at;
	struct filter *filter;
	struct buf name; /* of the current element: each name below the root, after a dot */
};

static bool skip_past(struct xml *xml, const char *end)
{
	const char *found = strstr(xml->at, end);

	if (found)
		xml->at = found + strlen(end);
	return found;
}

static void add_escaped(struct buf *text, const char *at, const char *end)
{
	for (; at < end; at++) {
		if (*at == '<' || *at == '&')
			buf_puts(text, *at == '<' ? "&lt;" : "&amp;");
		else
			buf_putc(text, *at);
	}
}

/* Move to the next tag. `text` is NULL if what lies before it is not wanted. */
static bool read_text(struct xml *xml, struct buf *text)
{
	for (;;) {
		size_t len = strcspn(xml->at, "<");

		if (text)
			buf_add(text, xml->at, len);
		xml->at += len;
		if (!*xml->at || (xml->at[1] != '!' && xml->at[1] != '?'))
			return *xml->at;

		const char *start = xml->at, *data = skip_prefix(xml->at, "<![CDATA[");
		if (!skip_past(xml, data ? "]]>" : skip_prefix(xml->at, "<!--") ? "-->" : ">"))
			return false;
		/* An element that is commented out may be an old login. */
		if (!data && memmem(start, (size_t)(xml->at - start), "</", 2))
			xml->filter->withheld = true;
		if (data && text)
			add_escaped(text, data, xml->at - strlen("]]>"));
	}
}

static bool skip_tag(struct xml *xml)
{
	while (*(xml->at += strcspn(xml->at, "\"'>")) != '>') {
		const char quote[] = { *xml->at, '\0' };

		xml->at += *quote != '\0';
		if (!*quote || !skip_past(xml, quote))
			return false;
	}
	xml->at++;
	return true;
}

static bool read_element(struct xml *xml, int depth, struct buf *out);

/*
 * Append the kept children of the element that has just opened, or its text if it has none. Sets
 * *kept if the element is to be written.
 */
static bool read_content(struct xml *xml, int depth, struct buf *content, bool *kept)
{
	const char *start = xml->at;
	bool valid, leaf = depth > 0;

	while ((valid = read_text(xml, NULL)) && xml->at[1] != '/') {
		leaf = false;
		if (!read_element(xml, depth + 1, content))
			return false;
	}
	*kept = content->len;
	if (!valid || !leaf)
		return valid;

	/* With room for every escape, the text never moves, and so can be wiped. */
	auto_buf struct buf text = { 0 };
	buf_reserve(&text, (size_t)(xml->at - start) * strlen("&amp;") + 1);
	xml->at = start;
	read_text(xml, &text);
	*kept = filter_setting(xml->filter, xml->name.data + 1, buf_str(&text), text.len, content);
	explicit_bzero(text.data, text.len);
	return true;
}

static bool read_element(struct xml *xml, int depth, struct buf *out)
{
	auto_free char *tag = xstrndup(xml->at + 1, strcspn(xml->at + 1, " \t\r\n/>"));
	auto_buf struct buf content = { 0 };
	size_t outer = xml->name.len;

	if (depth > FILTER_DEPTH_MAX || !*tag || !skip_tag(xml))
		return false;
	if (depth)
		buf_printf(&xml->name, ".%s", tag);

	bool empty = xml->at[-2] == '/', kept = false;
	if (empty && depth && filter_setting(xml->filter, xml->name.data + 1, "", 0, &content))
		buf_printf(out, "<%s/>\n", tag);
	if (!empty && !read_content(xml, depth, &content, &kept))
		return false;
	buf_truncate(&xml->name, outer);
	if (empty)
		return true;

	const char *after = skip_prefix(xml->at + strlen("</"), tag);
	/* Where the copy has to cover the file, it must be a document even if nothing is kept. */
	if (kept || (!depth && xml->filter->withheld))
		buf_printf(out, "<%s>%s%s</%s>\n", tag, *buf_str(&content) == '<' ? "\n" : "",
		           buf_str(&content), tag);
	return after && after[strspn(after, " \t\r\n")] == '>' && skip_tag(xml);
}

bool filter_xml(char *text, struct filter *filter, struct buf *out)
{
	struct xml xml = { .at = text, .filter = filter };
	bool valid = read_text(&xml, NULL) ? read_element(&xml, 0, out) : !*xml.at;

	buf_free(&xml.name);
	return valid;
}
