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

/* Each byte of a large settings file comes by here, so these call nothing. */
static inline bool is_in(char c, const char *marks)
{
	while (*marks && *marks != c)
		marks++;
	return *marks;
}

static inline bool is_alnum_or(char c, const char *marks)
{
	return (unsigned char)((c | 0x20) - 'a') < 26 || (unsigned char)(c - '0') < 10 ||
	       is_in(c, marks);
}

static inline const char *skip_any(const char *text, const char *marks)
{
	while (is_in(*text, marks))
		text++;
	return text;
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

/* strspn() would build a table of the 62 letters and digits at each call. */
static inline size_t alnum_span(const char *text, const char *marks)
{
	size_t len = 0;

	while (is_alnum_or(text[len], marks))
		len++;
	return len;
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

/* Whether the last word of a name, as in API_KEY, api-key or apiKey, is in `list`. */
static bool ends_in(const char *name, size_t len, const char *list)
{
	size_t start = len;

	while (start && isalpha((unsigned char)name[start - 1]) &&
	       !(start < len && isupper((unsigned char)name[start]) &&
	         islower((unsigned char)name[start - 1])))
		start--;
	return is_one_of(name + start, len - start, list);
}

static bool has_word(const char *name, size_t len, const char *list)
{
	for (size_t start = 0, end = 0; end <= len; end++) {
		if (end < len && isalpha((unsigned char)name[end]))
			continue;
		if (is_one_of(name + start, end - start, list))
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

/* Whether the name calls value[0..len) a credential. A switch is none, nor is a file's path. */
static bool name_tells(const char *name, size_t name_len, const char *value, size_t len)
{
	if (!len || is_one_of(value, len, "0 1 true false yes no on off none null"))
		return false;
	/* Despite its name, this one holds two descriptors or a path. */
	if (is_one_of(name, name_len, "--jobserver-auth"))
		return false;
	if (starts_as_path(value) && (ends_in(name, name_len, "file path dir home") ||
	                              is_one_of(name, name_len, "pwd oldpwd")))
		return false;
	return name_suggests_secret(name, name_len) || has_word(name, name_len, "token apikey") ||
	       (has_word(name, name_len, "auth api access") &&
	        ends_in(name, name_len, "tokens ident header")) ||
	       ends_in(name, name_len,
	               "key keys pass pwd pw pat psk auth salt pepper jwt sig signature creds "
	               "accesskey privatekey storepass keypass sshpass otp");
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

/* Whether a name inside the text announces a credential: NAME=x, NAME: x, --NAME x, -u me:x. */
static bool has_telling_option(const char *text)
{
	for (const char *name = text; *name;) {
		size_t len = alnum_span(name, "_-");

		if (!len) {
			name++;
			continue;
		}

		const char *value = skip_any(skip_any(name + len, "\"']"), " \t");
		bool in_path = name > text && name[-1] == '/';
		bool takes_word =
			*name == '-' || (len == strlen("bearer") && is_one_of(name, len, "bearer"));
		bool assigned = *value == '=' || (*value == ':' && !in_path && value[1] != '/');
		if (assigned ||
		    (takes_word && isblank((unsigned char)name[len]) && *value != '-')) {
			value = skip_any(value + assigned, " \t\"'");

			/* No more is needed to tell a switch, or to find the colon of a login. */
			size_t seen = 0;
			while (seen < 64 &&
			       !strchr(seen ? WORD_ENDS ";&,)" : WORD_ENDS, value[seen]))
				seen++;
			if (name_tells(name, len, value, seen) ||
			    (is_one_of(name, len, "-u --user --proxy-user") &&
			     memchr(value, ':', seen)))
				return true;
		}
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
		    alnum_span(text + len, "_-") >= TOKEN_REST_MIN)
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
static const char *token_in(const char *word, size_t len, bool digest, const char *prefixes)
{
	const char *slash = memchr(word, '/', len);
	bool has_path = slash && !find_scheme(word, len);

	if (len <= TOKEN_REST_MIN)
		return NULL;
	for (const char *at = word; at < word + len;) {
		size_t run = alnum_span(at, "");
		bool starts = at == word || !is_alnum_or(at[-1], "+/_-");
		bool in_path = has_path && at > slash;

		if (run && !in_path && (starts || at[-1] == '/') &&
		    word + len - at > TOKEN_REST_MIN && has_prefix(at, prefixes))
			return "it holds what looks like a token";
		if (starts && !in_path && len >= RANDOM_MIN &&
		    is_jumbled(at, alnum_span(at, "+/_-")))
			return "it holds a long random string";
		if (is_jumbled(at, run) ||
		    (!in_path && (is_one_case_random(at, run) || is_uuid(at)) && !digest &&
		     !names_a_digest(word, (size_t)(at - word))))
			return "it holds a long random string";
		at += run ? run : 1;
	}
	return NULL;
}

const char *credential_in(const char *name, const char *value, const char *prefixes)
{
	bool digest = names_a_digest(name, strlen(name));

	if (name_tells(name, strlen(name), value, strlen(value)))
		return "its name suggests a credential";
	if (strstr(value, "PRIVATE KEY"))
		return "it holds a private key";
	for (const char *word = value; *word; word += strspn(word, WORD_ENDS)) {
		size_t len = strcspn(word, WORD_ENDS);
		const char *token;

		if (has_login(word, len))
			return "it holds an address with a login";
		if (follows_telling_folder(word, len))
			return "it holds an address with a token";
		if ((token = token_in(word, len, digest, prefixes)))
			return token;
		word += len;
	}
	return has_telling_option(value) ? "it holds a password or token as an option" : NULL;
}

bool credential_announced(const char *text, const char *prefixes)
{
	for (const char *word = text; *word; word += strspn(word, WORD_ENDS)) {
		size_t len = strcspn(word, WORD_ENDS);

		if (has_login(word, len))
			return true;
		for (size_t at = 0; at < len; at++)
			if ((!at || strchr("=:", word[at - 1])) && has_prefix(word + at, prefixes))
				return true;
		word += len;
	}
	return strstr(text, "PRIVATE KEY") || has_telling_option(text);
}
