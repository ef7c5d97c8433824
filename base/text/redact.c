/*
 * Keeping credentials out of what is stored. Pure; it would rather hide too much than too little.
 */
#include "base/text/redact.h"

#include <ctype.h>

#define NAME_MAX_LEN 128
#define WORD_ENDS " \t\n\"'"

/* Whether at[0..end) starts with `word`, in any case. It is in lower case, and not empty. */
static inline bool is_at(const char *word, const char *at, const char *end)
{
	return (*at | 0x20) == (*word | 0x20) && (size_t)(end - at) >= strlen(word) &&
	       strncasecmp(at, word, strlen(word)) == 0;
}

bool name_suggests_secret(const char *name, size_t len)
{
	static const char *const parts[] = { "secret", "password", "passwd",     "passphrase",
		                             "cookie", "bearer",   "credential", "authorization" };
	static const char *const ends[] = { "token", "_key",  "-key", "apikey",
		                            "_auth", "-auth", "_pass" };
	const char *end = name + len;

	if (len > NAME_MAX_LEN)
		name = end - NAME_MAX_LEN;
	/* No part is shorter than "secret". Unrolled, the loops compare with constants. */
	for (const char *at = name; end - at >= (ptrdiff_t)strlen("secret"); at++) {
#pragma GCC unroll 8
		for (size_t i = 0; i < ARRAY_LEN(parts); i++)
			if (is_at(parts[i], at, end))
				return true;
	}
#pragma GCC unroll 8
	for (size_t i = 0; i < ARRAY_LEN(ends); i++)
		if (len >= strlen(ends[i]) && is_at(ends[i], end - strlen(ends[i]), end))
			return true;
	return false;
}

/* Source code is let off, since programs have files such as secrets.py. */
bool file_name_suggests_secret(const char *name)
{
	static const char *const endings[] = { ".key",      ".p12",  ".pfx",     ".kdbx",
		                               ".keystore", ".jks",  ".tfstate", "_history",
		                               "key.pem",   "netrc", ".npmrc",   ".pypirc",
		                               ".pgpass",   ".ssh",  ".gnupg",   ".aws" };
	static const char *const code[] = { ".c",  ".h",  ".js",   ".ts",    ".py",   ".pyc", ".go",
		                            ".rs", ".rb", ".java", ".class", ".html", ".md" };

	for (size_t i = 0; i < ARRAY_LEN(code); i++)
		if (has_suffix(name, code[i]))
			return false;
	for (size_t i = 0; i < ARRAY_LEN(endings); i++)
		if (has_suffix(name, endings[i]))
			return true;
	return streq(name, ".env") || skip_prefix(name, ".env.") || skip_prefix(name, "id_") ||
	       streq(name, "auth.json") || name_suggests_secret(name, strlen(name)) ||
	       name_suggests_secret(name, 1 + strcspn(name + 1, "."));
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

/* What is hidden is still searched, since a name in it may have its value beyond it. */
struct copy {
	struct buf out;
	const char *done; /* the text before this has been copied or hidden */
};

static void hide_range(struct copy *copy, const char *start, const char *end)
{
	if (end <= start || end <= copy->done)
		return;
	if (start > copy->done) {
		buf_add(&copy->out, copy->done, (size_t)(start - copy->done));
		buf_puts(&copy->out, REDACTED);
	}
	copy->done = end;
}

/* Hide from `start` up to one of `ends`, reading nothing a second time. */
static void hide_until(struct copy *copy, const char *start, const char *ends)
{
	const char *from = start > copy->done ? start : copy->done;

	hide_range(copy, start, from + strcspn(from, ends));
}

/* `text` follows "://". */
static void hide_user(struct copy *copy, const char *text)
{
	const char *at = memrchr(text, '@', strcspn(text, "/" WORD_ENDS));

	if (at)
		hide_range(copy, text, at);
}

/*
 * `text` follows a telling name. A header's value may have spaces; a quoted one ends at its quote.
 */
static void hide_value(struct copy *copy, const char *text, bool takes_next_word)
{
	size_t lead = strspn(text, "\"'");
	bool header = text[lead] == ':';

	if (header || text[lead] == '=')
		lead += 1 + (header ? strspn(text + lead + 1, " ") : 0);
	else if (takes_next_word && *text == ' ')
		lead = strspn(text, " ");
	else
		return;

	char quote[] = { text[lead], '\0' };
	bool quoted = *quote == '"' || *quote == '\'';
	hide_until(copy, text + lead + quoted, quoted ? quote : header ? "\n\"'" : WORD_ENDS);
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
	struct copy copy = { .done = source };
	bool in_address = false; /* the word so far looks like a URL, with or without a scheme */

	for (const char *at = source; *at;) {
		size_t len = name_length(at);

		if (len && name_suggests_secret(at, len))
			hide_value(&copy, at + len,
			           *at == '-' || strncasecmp(at, "bearer", len) == 0);
		else if (skip_prefix(at, "://"))
			hide_user(&copy, at + strlen("://"));
		else if (*at == '?' && in_address)
			hide_until(&copy, at + 1, WORD_ENDS);
		in_address = !strchr(WORD_ENDS, *at) && (in_address || strchr("./", *at));
		at += len ? len : 1;
	}
	buf_puts(&copy.out, copy.done);
	return buf_take(&copy.out);
}

static bool announces_secret(const char *word)
{
	return word[0] == '-' && !strpbrk(word, "= ") && name_suggests_secret(word, strlen(word));
}

char *redact_argument(char *const *argv, char *const *word, const strings *known)
{
	return word > argv && announces_secret(word[-1]) ? xstrdup(REDACTED) : redact(*word, known);
}
