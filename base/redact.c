/* Keeping credentials out of what is stored. Pure; it would rather hide too much than too little.
 */
#include "base/redact.h"

#include <ctype.h>

#define NAME_MAX_LEN 128
#define WORD_ENDS " \t\n\"'"

bool name_suggests_secret(const char *name, size_t len)
{
	static const char *const parts[] = { "secret", "password", "passwd",     "passphrase",
		                             "cookie", "bearer",   "credential", "authorization" };
	static const char *const ends[] = { "token", "_key",  "-key", "apikey",
		                            "_auth", "-auth", "_pass" };
	char lower[NAME_MAX_LEN + 1] = { 0 };
	size_t skipped = len > NAME_MAX_LEN ? len - NAME_MAX_LEN : 0;

	for (size_t i = skipped; i < len; i++)
		lower[i - skipped] = (char)tolower((unsigned char)name[i]);
	for (size_t i = 0; i < ARRAY_LEN(parts); i++)
		if (strstr(lower, parts[i]))
			return true;
	for (size_t i = 0; i < ARRAY_LEN(ends); i++)
		if (has_suffix(lower, ends[i]))
			return true;
	return false;
}

static char *without_known(const char *text, const strings *known)
{
	char *result = xstrdup(text);

	vec_each(value, known) {
		auto_free char *old = result;
		struct buf out = { 0 };
		const char *rest = old;

		for (const char *at; **value && (at = strstr(rest, *value));
		     rest = at + strlen(*value))
			buf_printf(&out, "%.*s" REDACTED, (int)(at - rest), rest);
		buf_puts(&out, rest);
		result = buf_take(&out);
	}
	return result;
}

/* `text` follows "://". Returns where the authority, or its last "@", ends. */
static const char *skip_user(struct buf *out, const char *text)
{
	const char *at = memrchr(text, '@', strcspn(text, "/" WORD_ENDS));

	if (at)
		buf_puts(out, REDACTED);
	return at ? at : text;
}

/* `text` follows a telling name. A header's value may have spaces; a quoted one ends at its quote.
 */
static const char *skip_value(struct buf *out, const char *text, bool takes_next_word)
{
	size_t lead = strspn(text, "\"'");
	bool header = text[lead] == ':';

	if (header || text[lead] == '=')
		lead += 1 + (header ? strspn(text + lead + 1, " ") : 0);
	else if (takes_next_word && *text == ' ')
		lead = strspn(text, " ");
	else
		return text;

	char quote[] = { text[lead], '\0' };
	bool quoted = *quote == '"' || *quote == '\'';
	size_t len = strcspn(text + lead + quoted, quoted ? quote : header ? "\n\"'" : WORD_ENDS);

	buf_printf(out, "%.*s%s", (int)(lead + quoted), text, len ? REDACTED : "");
	return text + lead + quoted + len;
}

static size_t name_length(const char *text)
{
	size_t len = 0;

	while (isalnum((unsigned char)text[len]) || text[len] == '_' || text[len] == '-')
		len++;
	return len;
}

char *redact(const char *text, const strings *known)
{
	auto_free char *source = without_known(text, known);
	struct buf out = { 0 };
	bool in_address = false; /* the word so far looks like a URL, with or without a scheme */

	for (const char *at = source; *at;) {
		size_t len = name_length(at);

		if (len) {
			buf_add(&out, at, len);
			at = name_suggests_secret(at, len)
			             ? skip_value(&out, at + len,
			                          *at == '-' || strncasecmp(at, "bearer", len) == 0)
			             : at + len;
		} else if (skip_prefix(at, "://")) {
			buf_puts(&out, "://");
			at = skip_user(&out, at + 3);
			in_address = true;
		} else if (*at == '?' && in_address && strcspn(at + 1, WORD_ENDS)) {
			buf_puts(&out, "?" REDACTED);
			at += strcspn(at, WORD_ENDS);
		} else {
			in_address = !strchr(WORD_ENDS, *at) && (in_address || strchr("./", *at));
			buf_putc(&out, *at++);
		}
	}
	return buf_take(&out);
}
