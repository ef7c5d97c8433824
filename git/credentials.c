/*
 * Finding credentials in git's settings. Pure. A key is judged by its section and its last
 * part. What lies between is a name that the user chose, and a word in it means nothing.
 */
#include "git/credentials.h"

#include <ctype.h>

#include "base/text/redact.h"
#include "git/keys.h"

#define REFUSAL                                                                                    \
	"echo 'sbx: this git setting holds a credential, so it does not run inside' >&2; false"
#define ALNUM "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define SECRET_LENGTH_MIN 4
#define TOKEN_LENGTH_MIN 20

/* The length of "USER:PASSWORD@" at `host`, after "://". An ssh user's name is no secret. */
static size_t login_length(const char *text, const char *host)
{
	const char *at = memrchr(host, '@', strcspn(host, "/ "));
	bool ssh = host - text >= 6 && skip_prefix(host - 6, "ssh://");

	if (!at || (ssh && !memchr(host, ':', (size_t)(at - host))))
		return 0;
	return (size_t)(at - host) + 1;
}

static char *without_logins(const char *text)
{
	struct buf out = { 0 };
	const char *rest = text;

	for (const char *host; (host = strstr(rest, "://"));) {
		host += strlen("://");
		buf_add(&out, rest, (size_t)(host - rest));
		rest = host + login_length(text, host);
	}
	buf_puts(&out, rest);
	return buf_take(&out);
}

bool git_has_login(const char *text)
{
	for (const char *at = text; at && (at = strstr(at, "://")); at++)
		if (login_length(text, at + strlen("://")))
			return true;
	return false;
}

static bool ends_with_secret_word(const char *name, size_t len)
{
	static const char *const words[] = { "token",  "password", "passwd", "passphrase",
		                             "secret", "apikey",   "-key",   "_key",
		                             "_pass",  "_auth",    "bearer", "authorization" };

	for (size_t i = 0; i < ARRAY_LEN(words); i++) {
		size_t size = strlen(words[i]);

		if (len >= size && !strncasecmp(name + len - size, words[i], size))
			return true;
	}
	return false;
}

/* Written out, as opposed to a variable, a command's output, a path or a pattern. */
static bool is_literal(const char *value)
{
	value += *value == '\'' || *value == '"';
	return isalnum((unsigned char)*value) &&
	       strcspn(value, " \t\n'\"*[\\") >= SECRET_LENGTH_MIN;
}

/* Whether the word is the end of sed's s/ password: .+/ password: none/g. */
static bool ends_substitution(const char *value)
{
	auto_free char *word = xstrndup(value, strcspn(value, " \t\n'\";"));

	return has_suffix(word, "/") || has_suffix(word, "/g");
}

/* Whether a word is TOKEN=x, --token x, "Authorization: x", "Bearer x", or curl's -u user:x. */
static bool gives_secret(const char *word)
{
	size_t len = strspn(word, ALNUM "_-.");
	const char *rest = word + len;
	const char *next = rest + strspn(rest, " ");

	if (skip_prefix(word, "-u ") || skip_prefix(word, "--user ")) {
		const char *colon = next + strcspn(next, ": ");

		return *colon == ':' && is_literal(colon + 1);
	}
	if (skip_prefix(word, "sshpass -p"))
		return true;
	/* In jq, .token="none" sets a field. */
	if (*word == '.' || !ends_with_secret_word(word, len))
		return false;
	if (*rest == '=')
		return is_literal(rest + 1);
	if (*rest == ':') {
		next = rest + 1 + strspn(rest + 1, " ");
		/* In "Authorization: Bearer $TOKEN" the secret is the second word. */
		if (!strncasecmp(word, "authorization", len) && next[strspn(next, ALNUM)] == ' ')
			next += strspn(next, ALNUM) + 1;
		return is_literal(next) && !ends_substitution(next);
	}
	return (*word == '-' || !strncasecmp(word, "bearer", len)) && is_literal(next);
}

static bool is_issued_token(const char *word)
{
	static const char *const prefixes[] = {
#include "data/git-token-prefixes.words.inc"
	};

	for (size_t i = 0; i < ARRAY_LEN(prefixes); i++)
		if (skip_prefix(word, prefixes[i]))
			return strspn(word, ALNUM "_-") >= TOKEN_LENGTH_MIN;
	return false;
}

/*
 * Whether a secret is written out in a command or a URL. A name counts only at the start of a
 * word, so the pattern in sed 's/token=.*$/token=none/' is none.
 */
static bool holds_secret(const char *text)
{
	for (const char *at = text; at && *at; at++) {
		bool starts_word = at == text || strchr(" \t\n'\"!;?&=", at[-1]);

		if ((starts_word && gives_secret(at)) ||
		    ((at == text || !isalnum((unsigned char)at[-1])) && is_issued_token(at)))
			return true;
	}
	return false;
}

static bool is_switch(const char *value)
{
	return !value || !*value || git_key_matches(value, "true false yes no on off 0 1");
}

/* For the keys of other tools, such as github.token, the name is all there is to go by. */
static bool is_named_as_secret(const char *key)
{
	const char *first = strchr(key, '.'), *last = strrchr(key, '.');

	if (!first || git_key_is(key, GIT_KEY_FREE_NAME))
		return false;
	if (strstr(last, "token") || git_key_matches(last, ".pass .auth .key .proxy") ||
	    name_suggests_secret(last, strlen(last)))
		return true;
	if (git_key_is(key, GIT_KEY_FREE_SUBSECTION))
		return false;
	return git_key_matches(key, "token.* tokens.* secrets.* passwords.*") ||
	       ends_with_secret_word(key, (size_t)(first - key)) ||
	       ends_with_secret_word(key, (size_t)(last - key));
}

static bool is_credential_key(const char *key, const char *value)
{
	if (git_key_is(key, GIT_KEY_CREDENTIAL))
		return !git_key_is(key, GIT_KEY_NO_CREDENTIAL);
	return !is_switch(value) && is_named_as_secret(key);
}

/* Only a subsection that is a URL can hold one. */
static bool key_holds_secret(const char *key)
{
	return strstr(key, "://") && holds_secret(key);
}

static bool value_holds_secret(const char *key, const char *value)
{
	return !git_key_is(key, GIT_KEY_FREE_TEXT) && holds_secret(value);
}

bool git_is_credential(const char *key, const char *value)
{
	return is_credential_key(key, value) || git_has_login(key) || git_has_login(value) ||
	       key_holds_secret(key) || value_holds_secret(key, value);
}

bool git_holds_credential(const char *key, const char *value)
{
	if (!git_key_is(key, GIT_KEY_CREDENTIAL))
		return git_is_credential(key, value);
	return git_key_matches(key, "*pass *.password *.extraheader")
	               ? !streq(key, "core.askpass")
	               : git_has_login(key) || git_has_login(value) || holds_secret(value);
}

void git_add_shown(git_config *shown, const char *key, const char *value)
{
	const char *command = git_command_of(key, value);

	if (is_credential_key(key, value))
		return;

	auto_free char *plain_key = without_logins(key);
	auto_free char *plain_value = value ? without_logins(value) : NULL;
	if (key_holds_secret(plain_key))
		return;
	/* With its login gone, a prefix to rewrite would match more URLs than it did. */
	if (has_suffix(key, "insteadof") && git_has_login(value))
		return;
	if (command && (git_has_login(value) || holds_secret(value)))
		git_config_add(shown, plain_key, command == value ? REFUSAL : "!" REFUSAL);
	else if (!value_holds_secret(key, plain_value))
		git_config_add(shown, plain_key, plain_value);
}
