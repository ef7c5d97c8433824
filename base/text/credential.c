/* Telling a credential from an ordinary value. Pure; takes time in proportion to the text. */
#include "base/text/credential.h"

#include <ctype.h>

#include "base/text/redact.h"

#define DIGITS "0123456789"
#define WORD_ENDS " \t\r\n\"'"

enum {
	RANDOM_MIN = 20,    /* characters in a random string with both cases */
	ONE_CASE_MIN = 32,  /* and in one with a single case, such as hexadecimal */
	TOKEN_REST_MIN = 8, /* characters after a known prefix */
	UUID_LEN = 36,
};

/* Each byte of a large settings file comes by here, and strspn() is slow to start on a short word.
 */
enum {
	LOWER = 1 << 0,
	UPPER = 1 << 1,
	DIGIT = 1 << 2,
	JOINER = 1 << 3, /* in a name, besides those */
	BASE64 = 1 << 4, /* in base64, besides all of those */
	BLANK = 1 << 5,
	QUOTE = 1 << 6,
	NEWLINE = 1 << 7,
	BRACKET = 1 << 8,
	SEPARATOR = 1 << 9, /* ends an option's value */
	END = 1 << 10,
	ALNUM = LOWER | UPPER | DIGIT,
	WORD_END = BLANK | QUOTE | NEWLINE,
};

// clang-format off
static const uint16_t classes[256] = {
	['0' ... '9'] = DIGIT, ['A' ... 'Z'] = UPPER, ['a' ... 'z'] = LOWER,
	['_'] = JOINER, ['-'] = JOINER, ['+'] = BASE64, ['/'] = BASE64,
	[' '] = BLANK, ['\t'] = BLANK, ['"'] = QUOTE, ['\''] = QUOTE,
	['\r'] = NEWLINE, ['\n'] = NEWLINE, [']'] = BRACKET, ['\0'] = END,
	[';'] = SEPARATOR, ['&'] = SEPARATOR, [','] = SEPARATOR, [')'] = SEPARATOR,
};
// clang-format on

static inline bool is_in(char c, unsigned wanted)
{
	return classes[(unsigned char)c] & wanted;
}

static inline size_t span(const char *text, unsigned wanted)
{
	size_t len = 0;

	while (is_in(text[len], wanted))
		len++;
	return len;
}

static inline const char *skip_any(const char *text, unsigned wanted)
{
	return text + span(text, wanted);
}

static inline size_t word_length(const char *text)
{
	size_t len = 0;

	while (!is_in(text[len], WORD_END | END))
		len++;
	return len;
}

/* Setting memmem() up costs more than searching a word, and few words have a colon. */
static const char *find_scheme(const char *word, size_t len)
{
	const char *end = word + len;

	for (const char *at = word; (at = memchr(at, ':', (size_t)(end - at))); at++)
		if (end - at >= 3 && at[1] == '/' && at[2] == '/')
			return at;
	return NULL;
}

/* Whether text[0..len), in any case, is one of the words in `list`, which is in lower case. */
static bool is_one_of(const char *text, size_t len, const char *list)
{
	int first = len ? tolower((unsigned char)*text) : '\0';

	for (const char *at = list; first && (at = strchr(at, first)); at++)
		if ((at == list || at[-1] == ' ') &&
		    (len < 2 || (at[1] | 0x20) == (text[1] | 0x20)) &&
		    strncasecmp(at, text, len) == 0 && strchrnul(at, ' ') == at + len)
			return true;
	return false;
}

/* Where the last word of a name starts, as in API_KEY, api-key or apiKey. */
static size_t last_word(const char *name, size_t len)
{
	size_t start = len;

	while (start && is_in(name[start - 1], LOWER | UPPER) &&
	       !(start < len && is_in(name[start], UPPER) && is_in(name[start - 1], LOWER)))
		start--;
	return start;
}

static bool ends_in(const char *name, size_t len, const char *list)
{
	size_t start = last_word(name, len);

	return is_one_of(name + start, len - start, list);
}

static bool has_word(const char *name, size_t len, const char *list)
{
	for (size_t start = 0, end = 0; end <= len; end++) {
		if (end < len && is_in(name[end], LOWER | UPPER))
			continue;
		if (end > start && is_one_of(name + start, end - start, list))
			return true;
		start = end + 1;
	}
	return false;
}

static bool starts_as_path(const char *text)
{
	return *text == '/' || skip_prefix(text, "~/") || skip_prefix(text, "./") ||
	       skip_prefix(text, "../");
}

static bool names_a_credential(const char *name, size_t len)
{
	size_t start = last_word(name, len);

	return name_suggests_secret(name, len) || has_word(name, len, "token apikey") ||
	       (is_one_of(name + start, len - start, "tokens ident header") &&
	        has_word(name, len, "auth api access")) ||
	       is_one_of(name + start, len - start,
	                 "key keys pass pwd pw pat psk auth salt pepper jwt sig signature creds "
	                 "accesskey privatekey storepass keypass sshpass otp");
}

/* For a name that names a credential: a switch is none, nor is a file's path. */
static bool value_is_credential(const char *name, size_t name_len, const char *value, size_t len)
{
	if (!len || is_one_of(value, len, "0 1 true false yes no on off none null"))
		return false;
	/* Despite its name, this one holds two descriptors or a path. */
	if (is_one_of(name, name_len, "--jobserver-auth"))
		return false;
	return !starts_as_path(value) || !(ends_in(name, name_len, "file path dir home") ||
	                                   is_one_of(name, name_len, "pwd oldpwd"));
}

/*
 * Whether a word has a login: scheme://user:password@host, or the same with no scheme. A user
 * alone counts for HTTP, where tokens are sent that way, and not for ssh or a database.
 */
static bool has_login(const char *word, size_t len)
{
	const char *end = word + len, *scheme = find_scheme(word, len);

	if (!scheme) {
		const char *at = memchr(word, '@', len);
		const char *colon = at ? memrchr(word, ':', (size_t)(at - word)) : NULL;

		return colon && colon + 1 < at && isalnum((unsigned char)at[1]) &&
		       !memchr(word, '/', (size_t)(colon - word)) && colon[1] != '/' &&
		       !skip_prefix(word, "mailto:");
	}
	for (const char *last_at = memrchr(word, '@', len); scheme && last_at > scheme;
	     scheme = find_scheme(scheme + 3, (size_t)(end - scheme - 3))) {
		const char *host = scheme + 3, *after = host + strcspn(host, ":/@" WORD_ENDS);
		const char *port_end = after + 1 + (*after == ':' ? strspn(after + 1, DIGITS) : 0);

		if (*after == '@' && ends_in(word, (size_t)(scheme - word), "http https ws wss"))
			return true;
		if (*after == '@' && memchr(after, ':', strcspn(after, "/" WORD_ENDS)) &&
		    memchr(after + 1, '@', strcspn(after + 1, "/" WORD_ENDS)))
			return true; /* the user is a mail address */
		if (*after == ':' && *host != '[' &&
		    (port_end == after + 1 || !strchr("/,|", *port_end)))
			return true;
	}
	return false;
}

/* Whether an option and the word at `value` are a credential. */
static bool option_tells(const char *name, size_t len, const char *value)
{
	bool named = names_a_credential(name, len);
	bool takes_login = *name == '-' && is_one_of(name, len, "-u --user --proxy-user");
	size_t seen = 0;

	if (!named && !takes_login)
		return false;
	/* No more is needed to tell a switch, or to find the colon of a login. */
	while (seen < 64 && !is_in(value[seen], WORD_END | END | (seen ? SEPARATOR : 0)))
		seen++;
	return (named && value_is_credential(name, len, value, seen)) ||
	       (takes_login && memchr(value, ':', seen));
}

/* Whether a name inside the text announces a credential: NAME=x, NAME: x, --NAME x, -u me:x. */
static bool has_telling_option(const char *text)
{
	for (const char *name = text; *name;) {
		size_t len = span(name, ALNUM | JOINER);

		if (!len) {
			name++;
			continue;
		}

		const char *value = skip_any(skip_any(name + len, QUOTE | BRACKET), BLANK);
		bool in_path = name > text && name[-1] == '/';
		bool takes_word =
			*name == '-' || (len == strlen("bearer") && is_one_of(name, len, "bearer"));
		bool assigned = *value == '=' || (*value == ':' && !in_path && value[1] != '/');
		if ((assigned || (takes_word && is_in(name[len], BLANK) && *value != '-')) &&
		    option_tells(name, len, skip_any(value + assigned, BLANK | QUOTE)))
			return true;
		name += len;
	}
	return false;
}

static bool has_prefix(const char *text, const char *prefixes)
{
	for (const char *at = prefixes; at && (at = strchr(at, *text)); at++) {
		size_t len =
			at == prefixes || at[-1] == ' ' ? (size_t)(strchrnul(at, ' ') - at) : 0;

		if (len && strncmp(at, text, len) == 0 &&
		    span(text + len, ALNUM | JOINER) >= TOKEN_REST_MIN)
			return true;
	}
	return false;
}

/* Registries that take no login put the token in the path: https://host/token/X/simple. */
static bool follows_telling_folder(const char *word, size_t len)
{
	const char *end = word + len, *scheme = find_scheme(word, len);
	const char *slash = scheme ? memchr(scheme + 3, '/', (size_t)(end - scheme - 3)) : NULL;

	for (const char *next; slash && (next = memchr(slash + 1, '/', (size_t)(end - slash - 1)));
	     slash = next)
		if (next + 1 < end && is_one_of(slash + 1, (size_t)(next - slash - 1),
		                                "t token tokens key apikey secret"))
			return true;
	return false;
}

/* Names are mostly words: runs of letters in one case. Random text changes case all the time. */
static bool is_jumbled(const char *text, size_t len)
{
	size_t in_words = 0, marks = 0, slashes = 0;
	bool lower = false, upper = false, digit = false;

	if (len < RANDOM_MIN)
		return false;
	for (size_t at = 0, run; at < len; at += run) {
		bool is_lower = islower((unsigned char)text[at]);
		bool is_upper = isupper((unsigned char)text[at]);

		for (run = 1; is_lower ? islower((unsigned char)text[at + run])
		                       : is_upper && isupper((unsigned char)text[at + run]);)
			run++;
		lower |= is_lower;
		upper |= is_upper;
		digit |= isdigit((unsigned char)text[at]) != 0;
		slashes += text[at] == '/';
		marks += !isalnum((unsigned char)text[at]);
		if (run >= (is_lower ? 3 : 4))
			in_words += run;
	}
	/* It takes more to convince where the text may be CamelCase, or a path. */
	return lower && upper && marks * 6 <= len &&
	       in_words * 10 < len * (digit && slashes < 3 ? 6 : 4);
}

/* Hexadecimal and the like, where digits come between the letters. */
static bool is_one_case_random(const char *text, size_t len)
{
	size_t changes = 0;

	for (size_t i = 1; len >= ONE_CASE_MIN && i < len; i++)
		changes += !isdigit((unsigned char)text[i]) != !isdigit((unsigned char)text[i - 1]);
	return changes >= 6;
}

static bool is_uuid(const char *text)
{
	for (size_t i = 0; i < UUID_LEN; i++)
		if (i == 8 || i == 13 || i == 18 || i == 23 ? text[i] != '-'
		                                            : !isxdigit((unsigned char)text[i]))
			return false;
	return true;
}

static bool names_a_digest(const char *name, size_t len)
{
	while (len && !isalpha((unsigned char)name[len - 1]))
		len--;
	return ends_in(name, len,
	               "commit sha hash digest checksum rev revision ref version id uuid "
	               "fingerprint patch");
}

/*
 * Look at each run of the characters of base64, whole and between its marks. A digest is as random
 * as a key, so it is let off where a name calls it one, or where it is part of a file's path.
 */
static const char *token_in(const char *word, size_t len, const char *name, const char *prefixes)
{
	if (len <= TOKEN_REST_MIN)
		return NULL;

	const char *slash = memchr(word, '/', len);
	bool has_path = slash && !find_scheme(word, len);
	for (const char *at = word; at < word + len;) {
		size_t run = span(at, ALNUM);
		bool starts = at == word || !is_in(at[-1], ALNUM | JOINER | BASE64);
		bool in_path = has_path && at > slash;

		if (run && !in_path && (starts || at[-1] == '/') &&
		    word + len - at > TOKEN_REST_MIN && has_prefix(at, prefixes))
			return "it holds what looks like a token";
		if (starts && !in_path && len >= RANDOM_MIN &&
		    is_jumbled(at, span(at, ALNUM | JOINER | BASE64)))
			return "it holds a long random string";
		if (is_jumbled(at, run) ||
		    (!in_path && (is_one_case_random(at, run) || is_uuid(at)) &&
		     !names_a_digest(name, strlen(name)) &&
		     !names_a_digest(word, (size_t)(at - word))))
			return "it holds a long random string";
		at += run ? run : 1;
	}
	return NULL;
}

const char *credential_in(const char *name, const char *value, const char *prefixes)
{
	size_t name_len = strlen(name);

	if (names_a_credential(name, name_len) &&
	    value_is_credential(name, name_len, value, strlen(value)))
		return "its name suggests a credential";
	if (strchr(value, 'K') && strstr(value, "PRIVATE KEY"))
		return "it holds a private key";

	bool has_at = strchr(value, '@'), has_scheme = find_scheme(value, strlen(value));
	for (const char *word = value; *word; word = skip_any(word, WORD_END)) {
		size_t len = word_length(word);
		const char *token;

		if (has_at && has_login(word, len))
			return "it holds an address with a login";
		if (has_scheme && follows_telling_folder(word, len))
			return "it holds an address with a token";
		if ((token = token_in(word, len, name, prefixes)))
			return token;
		word += len;
	}
	return has_telling_option(value) ? "it holds a password or token as an option" : NULL;
}

bool credential_announced(const char *text, const char *prefixes)
{
	for (const char *word = text; *word; word = skip_any(word, WORD_END)) {
		size_t len = word_length(word);

		if (has_login(word, len))
			return true;
		for (size_t at = 0; at < len; at++)
			if ((!at || strchr("=:", word[at - 1])) && has_prefix(word + at, prefixes))
				return true;
		word += len;
	}
	return strstr(text, "PRIVATE KEY") || has_telling_option(text);
}
