/*
 * Masking a dotenv file. Pure; distrusts the text. The copy is written anew from the parts that
 * pass both the allowlist of shapes and the test for credentials, so nothing else can reach it.
 */
#include "policy/dotenv.h"

#include <ctype.h>

#include "base/strmap.h"
#include "base/text/credential.h"
#include "policy/dotenv/read.h"
#include "policy/dotenv/shapes.h"
#include "policy/toolconfig/filter.h"

#define MASKED "masked"
#define MASKED_HOST "masked.invalid"
#define MASKED_UUID "00000000-0000-4000-8000-000000000000"
#define HEX DIGITS "abcdefABCDEF"
#define NAME_CHARS LOWER UPPER DIGITS "_"

enum {
	NAME_LEN_MAX = 128,
	SCHEME_LEN_MAX = 32,
	JUDGED_LEN_MAX = 2048, /* a longer value is masked unseen */
	KEY_LEN_MIN = 16,      /* from here on, a program may check a key's length */
	SECRET_ROUNDS = 8,
};

struct masker {
	const char *prefixes;
	struct strmap secret_parts; /* the names of variables from which a secret is put together */
	struct buf out;
};

static bool is_all(const char *text, const char *allowed)
{
	return !text[strspn(text, allowed)];
}

static bool is_clean(const struct masker *masker, const char *text)
{
	return !credential_in("", text, masker->prefixes);
}

static bool is_harmless(const struct masker *masker, const struct meaning *meaning,
                        const char *value)
{
	return has_harmless_shape(meaning, value) && is_clean(masker, value);
}

static void put_repeated(struct buf *out, char byte, size_t count)
{
	while (count--)
		buf_putc(out, byte);
}

/*
 * Something that a program can parse as it would the value. It gives away the kind of value, and
 * for a key in hexadecimal or base64 its length.
 */
static void put_placeholder(struct buf *out, const char *value)
{
	const char *labelled = skip_prefix(value, "base64:"), *key = labelled ? labelled : value;
	size_t len = strlen(value), encoded = strspn(key, LOWER UPPER DIGITS "+/-_");
	bool padded = streq(key + encoded, "=") || streq(key + encoded, "==");

	if (is_all(value, DIGITS) && len < KEY_LEN_MIN) {
		buf_puts(out, "0");
	} else if (is_all(value, HEX) && len >= KEY_LEN_MIN) {
		put_repeated(out, '0', len);
	} else if (is_all(value, HEX "-") && len == strlen(MASKED_UUID)) {
		buf_puts(out, MASKED_UUID);
	} else if (encoded >= KEY_LEN_MIN && (padded || (labelled && !key[encoded]))) {
		buf_add(out, value, (size_t)(key - value));
		put_repeated(out, 'A', encoded);
		buf_puts(out, key + encoded);
	} else if (key_is_listed(value, "{*} \\[*]")) {
		buf_puts(out, *value == '{' ? "{}" : "[]");
	} else if (key_is_listed(value, "?*@?*.??*") && is_all(value, NAME_CHARS "@.+-")) {
		buf_puts(out, MASKED "@" MASKED_HOST);
	} else {
		/* Programs often want a secret of at least 16, 32 or 64 characters. */
		size_t least = len >= 64            ? 64
		               : len >= 32          ? 32
		               : len >= KEY_LEN_MIN ? KEY_LEN_MIN
		                                    : 0;

		buf_puts(out, least ? MASKED "-" : MASKED);
		put_repeated(out, 'x', least ? least - strlen(MASKED "-") : 0);
	}
}

/* The length of the value's "scheme://", or 0 if it is no URL. */
static size_t scheme_length(const char *value)
{
	const char *start = skip_prefix(value, "jdbc:") ? value + strlen("jdbc:") : value;
	size_t len = strspn(start, LOWER DIGITS "+");

	return islower((unsigned char)*start) && len <= SCHEME_LEN_MAX &&
	                       skip_prefix(start + len, "://")
	               ? (size_t)(start - value) + len + strlen("://")
	               : 0;
}

/* A parameter that is not harmless is left out, since its name may be the secret. */
static void put_query(struct masker *masker, char *query)
{
	char separator = '?';

	for (char *value; (value = strsep(&query, "&"));) {
		const char *name = strsep(&value, "=");
		struct meaning meaning = meaning_of_name(name);

		if (!value || !is_wordy(name, "_-") || !is_clean(masker, name) ||
		    !is_harmless(masker, &meaning, value))
			continue;
		buf_printf(&masker->out, "%c%s=%s", separator, name, value);
		separator = '&';
	}
}

/* On the web a path is often the credential, as a webhook's is. Elsewhere it names a database. */
static void put_path(struct masker *masker, const char *path, bool words_pass)
{
	if (is_common_path(path) ||
	    (words_pass && is_wordy(path, "/.-_") && is_clean(masker, path)))
		buf_printf(&masker->out, "/%s", path);
	else
		buf_puts(&masker->out, is_all(path, DIGITS) ? "/0" : "/" MASKED);
}

static void put_url(struct masker *masker, const struct meaning *meaning, const char *url)
{
	size_t scheme = scheme_length(url);
	auto_free char *copy = xstrdup(url + scheme);
	char *at = strrchr(copy, '@'), *rest = at ? at + 1 : copy;
	/* A password with "/" in it cannot be told from a path or a query with "@" in it. */
	bool unclear = at && strcspn(copy, "/?;") < (size_t)(at - copy);

	buf_add(&masker->out, url, scheme);
	if (at)
		buf_puts(&masker->out, memchr(copy, ':', (size_t)(at - copy)) ? MASKED ":" MASKED
		                                                                       "@"
		                                                              : MASKED "@");
	if (unclear || (meaning->secret && !meaning->address)) {
		buf_puts(&masker->out, MASKED_HOST);
		return;
	}

	char *query = strsep(&rest, "#"), *path = strsep(&query, "?"), *host = strsep(&path, "/");
	bool web = key_is_listed(url, "http*://* ws://* wss://*");
	bool local = key_is_listed(host, "localhost localhost:* 127.0.0.1 127.0.0.1:*");
	buf_puts(&masker->out, is_host_list(host) && is_clean(masker, host) ? host : MASKED_HOST);
	if (path)
		put_path(masker, path, !meaning->secret && (!web || local));
	if (query)
		put_query(masker, query);
}

/* Several URLs between commas are masked one by one, unless a comma could be in a password. */
static void put_urls(struct masker *masker, const struct meaning *meaning, const char *value)
{
	const char *comma;

	while (!strpbrk(value, "@?") && (comma = strchr(value, ',')) && scheme_length(comma + 1)) {
		auto_free char *first = xstrndup(value, (size_t)(comma - value));

		put_url(masker, meaning, first);
		buf_putc(&masker->out, ',');
		value = comma + 1;
	}
	put_url(masker, meaning, value);
}

static void put_value(struct masker *masker, const struct assignment *item)
{
	struct meaning meaning = meaning_of_name(item->name);
	const char *value = item->value;
	bool judged = !item->unclear && !item->nested && strlen(value) <= JUDGED_LEN_MAX &&
	              !strchr(value, '\n') && !strmap_get(&masker->secret_parts, item->name);

	if (!*value)
		return;
	if (judged && scheme_length(value))
		put_urls(masker, &meaning, value);
	else if (judged && is_harmless(masker, &meaning, value))
		buf_puts(&masker->out, value);
	else
		put_placeholder(&masker->out, value);
}

/* The last line of a key in base64 ends in "=", and so looks like an assignment. */
static bool has_real_name(const struct masker *masker, const struct assignment *item)
{
	const char *name = item->name;
	bool capitals = is_all(name, UPPER DIGITS "_");

	if (strlen(name) > NAME_LEN_MAX || !is_clean(masker, name) ||
	    (item->nested && !(capitals && is_wordy(name, "_"))))
		return false;
	if (item->quote || !is_all(item->value, "="))
		return true;
	if (strpbrk(name, "_."))
		return is_wordy(name, "_.-");
	return !*item->value && !item->nested && is_wordy(name, "") &&
	       (is_all(name, UPPER) || is_all(name, LOWER));
}

/* Note each variable that text[0..len) refers to. */
static void note_secret_parts(struct masker *masker, const char *text, size_t len)
{
	for (const char *c = text; c < text + len; c++) {
		if (*c != '$')
			continue;

		const char *start = c + 1 + (c[1] == '{');
		auto_free char *name = xstrndup(start, strspn(start, NAME_CHARS));
		*strmap_put(&masker->secret_parts, name) = masker;
	}
}

/*
 * In PASSWORD=${WORD} or a URL's ${USER}:${WORD}@, the variable is a secret whatever its name.
 * References mostly lead up the file, so one round from the end follows a whole chain.
 */
static void find_secret_parts(struct masker *masker, const assignments *list)
{
	for (size_t i = list->len; i-- > 0;) {
		const struct assignment *item = &list->at[i];
		const char *value = item->value, *at = strrchr(value, '@');

		if (!strchr(value, '$'))
			continue;

		struct meaning meaning = meaning_of_name(item->name);
		const char *query = strchrnul(value, '?');
		if ((meaning.secret && !meaning.address) ||
		    strmap_get(&masker->secret_parts, item->name))
			note_secret_parts(masker, value, strlen(value));
		note_secret_parts(masker, value, at ? (size_t)(at - value) : 0);
		note_secret_parts(masker, query, strlen(query));
	}
}

char *dotenv_mask(const char *text, const char *token_prefixes)
{
	struct masker masker = { .prefixes = token_prefixes };
	assignments list = dotenv_read(text);

	for (size_t round = 0, known = SIZE_MAX;
	     round < SECRET_ROUNDS && known != masker.secret_parts.len; round++) {
		known = masker.secret_parts.len;
		find_secret_parts(&masker, &list);
	}
	vec_each(item, &list) {
		/* To a shell, backticks are a command. */
		const char *quote = item->quote == '\'' ? "'" : item->quote ? "\"" : "";

		if (!has_real_name(&masker, item))
			continue;
		buf_printf(&masker.out, "%s%s=%s", item->exported ? "export " : "", item->name,
		           quote);
		put_value(&masker, item);
		buf_printf(&masker.out, "%s\n", quote);
	}
	dotenv_free(&list);
	strmap_free(&masker.secret_parts, NULL);
	return buf_take(&masker.out);
}
