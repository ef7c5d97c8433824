/* Blanking secrets out of what a server sends. Pure. */
#include "net/scrub.h"

#include <ctype.h>

static void add_needle(struct scrubber *scrubber, const char *text)
{
	vec_each(needle, &scrubber->needles)
		if (streq(*needle, text))
			return;
	if (*text)
		vec_push(&scrubber->needles, xstrdup(text));
}

void scrub_add(struct scrubber *scrubber, const char *secret)
{
	auto_buf struct buf url = { 0 };
	auto_buf struct buf json = { 0 };
	auto_buf struct buf slashed = { 0 };

	for (const char *c = secret; *c; c++) {
		if (isalnum((unsigned char)*c) || strchr("-._~", *c))
			buf_putc(&url, *c);
		else
			buf_printf(&url, "%%%02X", (unsigned char)*c);
		if (*c == '"' || *c == '\\')
			buf_putc(&json, '\\');
		if (*c == '"' || *c == '\\' || *c == '/')
			buf_putc(&slashed, '\\');
		buf_putc(&json, *c);
		buf_putc(&slashed, *c);
	}
	add_needle(scrubber, secret);
	add_needle(scrubber, buf_str(&url));
	add_needle(scrubber, buf_str(&json));
	add_needle(scrubber, buf_str(&slashed));
}

void scrub_text(const struct scrubber *scrubber, char *text, size_t len)
{
	vec_each(needle, &scrubber->needles) {
		size_t size = strlen(*needle);

		for (char *at = text; (at = memmem(at, len - (size_t)(at - text), *needle, size));
		     at += size)
			memset(at, '*', size);
	}
}

/* The length of the longest end of `text` that starts a needle. */
static size_t suspect_tail(const struct scrubber *scrubber, const char *text, size_t len)
{
	size_t longest = 0;

	vec_each(needle, &scrubber->needles) {
		size_t size = strlen(*needle) - 1;

		for (size_t tail = size < len ? size : len; tail > longest; tail--)
			if (memcmp(text + len - tail, *needle, tail) == 0)
				longest = tail;
	}
	return longest;
}

void scrub_feed(struct scrubber *scrubber, const char *bytes, size_t len, struct buf *clean)
{
	buf_free(clean);
	*clean = scrubber->held;
	scrubber->held = (struct buf){ 0 };
	buf_add(clean, bytes, len);
	scrub_text(scrubber, clean->data, clean->len);

	size_t safe = clean->len - suspect_tail(scrubber, clean->data, clean->len);
	buf_add(&scrubber->held, clean->data + safe, clean->len - safe);
	buf_truncate(clean, safe);
}

void scrub_free(struct scrubber *scrubber)
{
	vec_each(needle, &scrubber->needles)
		free(*needle);
	free(scrubber->needles.at);
	buf_free(&scrubber->held);
}
