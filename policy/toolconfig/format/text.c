/*
 * Settings in a language that sbx does not know, such as an editor's. Dropping a line would break
 * the lines around it, so a word that seems to be a credential is replaced and the rest stays.
 * Pure; any word may be a credential.
 */
#include <ctype.h>

#include "base/text/credential.h"
#include "policy/toolconfig/filter.h"

#define QUOTES "\"'`"
#define SPACES " \t\r\n"
#define PUNCTUATION "(){}[],;"
#define REPLACEMENT "removed"

enum {
	NAME_SIZE = 64,
	NAMED_MIN = 6,    /* characters in a value that counts because of a name such as "key" */
	UNNAMED_MIN = 9,  /* in one with a digit or "@" that counts by its look */
	LETTERS_MIN = 20, /* and in any other */
};

struct line {
	struct filter *filter;
	size_t number;
	char name[NAME_SIZE]; /* the word before, which may say what the next one is */
	bool quoted;          /* that word was, as in put("password", "x") */
	bool assigned;        /* a "=" or ":" has followed it */
};

/*
 * Editors speak of keys all the time, as in key = "f" or (define-key some-map ...), and comments
 * of passwords. So a name counts only for a word that is given to it as a value.
 */
static bool may_be_value(const struct line *line, const char *word, size_t len, bool quoted)
{
	const char *name = line->name;

	if (!*name || strchr("<$", *word) || (!quoted && len < NAMED_MIN))
		return false;
	if (quoted && (strcasestr(name, "passw") || strcasestr(name, "secret")))
		return true;
	if (len < NAMED_MIN || strchr("~/:+-", *word) || word[1] == '-')
		return false;

	bool has_digit = strpbrk(word, "0123456789");
	if (strcasecmp(name, "key") == 0 || has_suffix(name, "keys"))
		return has_digit && len >= UNNAMED_MIN;
	return quoted || !strpbrk(name, "abcdefghijklmnopqrstuvwxyz") || skip_prefix(name, "--") ||
	       strcasecmp(name, "bearer") == 0 || has_digit ||
	       (line->assigned && !strchr(word, '.'));
}

/* Such files pin plugins and themes by commit and by SHA-256. */
static bool is_digest(const char *word, size_t len)
{
	return (len == 40 || len == 64) && strspn(word, "0123456789abcdef") == len;
}

/* The word is judged where it lies, so that no copy of it is left on the heap. */
static const char *credential_at(const struct line *line, char *word, size_t len, bool quoted)
{
	const char *prefixes = line->filter->token_prefixes, *reason = NULL;
	char after = word[len];

	word[len] = '\0';
	/* With a stand-in for the word, the answer is about the name alone. */
	if (after != '(' && may_be_value(line, word, len, quoted))
		reason = credential_in(line->name, "x", NULL);
	if (!reason && len >= UNNAMED_MIN && (len >= LETTERS_MIN || strpbrk(word, "0123456789@")) &&
	    !is_digest(word, len))
		reason = credential_in("", word, prefixes);
	word[len] = after;
	return reason;
}

static void remember(struct line *line, const char *word, size_t len, bool quoted)
{
	line->assigned = word[len - 1] == ':';
	len -= line->assigned;
	if (!len)
		return;

	size_t kept = len < NAME_SIZE ? len : NAME_SIZE - 1;
	*(char *)mempcpy(line->name, word + len - kept, kept) = '\0';
	line->quoted = quoted;
}

/* A word ends at "=", unless it is an address, whose login and query are judged with it. */
static size_t word_length(const char *at, char quote)
{
	size_t len = strcspn(at, quote ? SPACES QUOTES "=" : SPACES QUOTES PUNCTUATION "=");

	return len > 3 && memmem(at, len, "://", 3) ? strcspn(at, SPACES QUOTES) : len;
}

/* Pass the character between two words. Returns the quote that is open after it. */
static char pass_mark(struct line *line, char mark, char quote)
{
	if (mark == '=')
		line->assigned = true;
	else if (!quote && (mark == ')' || mark == ';' || (mark == ',' && !line->quoted)))
		*line->name = '\0';
	else if (strchr(QUOTES, mark) && (!quote || quote == mark))
		return (char)(quote ? '\0' : mark);
	return quote;
}

static void copy_words(struct line *line, char *at, struct buf *out)
{
	const char *start = at, *copied = at;
	char quote = '\0';

	while (*at) {
		size_t len = word_length(at, quote);
		bool quoted = quote && at > start && strchr(QUOTES, at[-1]);
		const char *reason = len ? credential_at(line, at, len, quoted) : NULL;

		if (!len) {
			quote = pass_mark(line, *at++, quote);
		} else if (!reason) {
			remember(line, at, len, quoted);
			at += len;
		} else {
			auto_free char *name = xasprintf("a word on line %zu", line->number);
			const char *closing = quoted ? strchr(at, at[-1]) : NULL;

			filter_record(line->filter, name, reason);
			buf_add(out, copied, (size_t)(at - copied));
			buf_puts(out, REPLACEMENT);
			/* A passphrase has spaces, so all the rest of its string goes. */
			at += closing ? (size_t)(closing - at) : len;
			copied = at;
			*line->name = '\0';
		}
	}
	buf_puts(out, copied);
}

/* Whether the line stays. Its first word may name a file that has to come too. */
static bool check_line(struct filter *filter, const char *line)
{
	const char *start = line + strspn(line, " \t");
	size_t len = strcspn(start, SPACES "=");

	if (!len || len >= NAME_SIZE || !filter->check)
		return true;

	auto_free char *name = xstrndup(start, len);
	const char *rest = start + len + strspn(start + len, " \t=");
	auto_free char *value = xstrndup(rest, strcspn(rest, "\r"));
	auto_free char *reason = filter->check(filter, name, value);

	if (reason)
		filter_record(filter, name, reason);
	return !reason;
}

bool filter_text(char *text, struct filter *filter, struct buf *out)
{
	struct line line = { .filter = filter };

	filter_private_keys(text, filter);
	for (char *at = text; *at;) {
		char *end = at + strcspn(at, "\n"), after = *end;
		size_t before = out->len;

		*end = '\0';
		line.number++;
		/* A value may be on the line after its name and "=". */
		if (!line.assigned)
			*line.name = '\0';
		copy_words(&line, at, out);
		if (!check_line(filter, buf_str(out) + before))
			buf_truncate(out, before);
		*end = after;
		at = end + (after != '\0');
		if (after)
			buf_putc(out, '\n');
	}
	return true;
}
