/*
 * Which values of a dotenv file are harmless. Pure. A password can look like any word, so free
 * text passes only under a name that says what it is. Lists are wildcard patterns between spaces.
 */
#include "policy/dotenv/shapes.h"

#include <ctype.h>

#include "base/text/credential.h"
#include "policy/dotenv/read.h"
#include "policy/toolconfig/filter.h"

enum {
	WORDY_MAX = 200,
	WORD_MAX = 18,
	WORDS_MAX = 22,    /* letters and digits with no mark between them */
	NUMBER_MAX = 5,    /* digits, as in a port */
	QUANTITY_MAX = 12, /* digits, where the name says that it is one */
};

/* These are matched against a name in the form _db_password_. */
static const char secret_names[] =
	"*secret* *pass* *pwd* *_pw_* *token* *key_* *keys_* *cred* *auth_* *salt* *pepper* "
	"*seed* *_pin_* *otp_* *_code_* *codes_* *priv* *cert* *sign_* *signing* *signature* "
	"*hash* *hook* *_dsn_* *licen* *mnemonic* *phrase* *jwt* *_cv[cv]_* *nonce* *_iv_* "
	"*crypt* *cipher* *_sk_* *hmac*";
static const char quantity_names[] = "_max_* _min_* *_expires_in_";
/* And these against its last word. */
static const char quantities[] =
	"port ports timeout ttl size limit max min count length rounds cost retries attempts "
	"interval "
	"delay duration ms seconds minutes hours days bytes age expiry expires expiration lifetime";
static const char choices[] = "driver algorithm alg provider type method mode region host domain";
static const char labels[] =
	"env environment stage level hosts hostname domains server servers brokers addr address "
	"zone name title locale lang language tz timezone bucket database db dbname schema table "
	"adapter dialect engine backend connection client format charset collation encoding prefix "
	"namespace queue channel store disk mailer scheme protocol user username version model "
	"profile profiles currency country theme realm stack flags features pghost pguser "
	"pgdatabase";
/* As in app:main or info,db=warn. */
static const char selectors[] = "module app debug log";
static const char files[] = "file *path dir directory folder root home";
static const char addresses[] = "url urls uri endpoint dsn issuer origin origins webhook";

static const char switches[] = "0 1 true false yes no on off none null enabled disabled";
static const char common_words[] =
	"dev development test testing staging prod production local localhost trace debug info "
	"warn warning error fatal auto always never default require prefer disable strict lax "
	"json text utf8 utf-8 utf8mb4 utc http https tls ssl public \\* ::";
static const char units[] = " ms s m h d w y k kb mb gb g mi gi kib mib gib % min";
static const char common_segments[] =
	" api v[0-9] v[0-9][0-9] v[0-9]beta graphql rest rpc ws auth oauth oauth2 authorize token "
	"callback login logout health static assets public app admin";

static char *lower_case(const char *text)
{
	char *lower = xstrdup(text);

	for (char *c = lower; *c; c++)
		*c = (char)tolower((unsigned char)*c);
	return lower;
}

static bool is_listed(const char *text, const char *list)
{
	auto_free char *lower = lower_case(text);

	return key_is_listed(lower, list);
}

/* DB_PASSWORD2, db.password and dbPassword all become _db_password_. */
static char *name_in_words(const char *name)
{
	struct buf out = { 0 };

	buf_putc(&out, '_');
	for (const char *c = name; *c; c++) {
		if (!isalpha((unsigned char)*c))
			continue;
		buf_putc(&out, (char)tolower((unsigned char)*c));
		if (!isalpha((unsigned char)c[1]) ||
		    (islower((unsigned char)*c) && isupper((unsigned char)c[1])))
			buf_putc(&out, '_');
	}
	return buf_take(&out);
}

struct meaning meaning_of_name(const char *name)
{
	auto_free char *words = name_in_words(name);
	auto_free char *start = xstrndup(words, strlen(words) - 1);
	const char *last = *start ? strrchr(start, '_') + 1 : "";
	bool secret = key_is_listed(words, secret_names) || credential_in(name, "word", NULL);

	return (struct meaning){
		.secret = secret,
		.quantity = key_is_listed(last, quantities) || key_is_listed(words, quantity_names),
		.label = key_is_listed(last, choices) || (!secret && key_is_listed(last, labels)),
		.selector = !secret && key_is_listed(last, selectors),
		.file = key_is_listed(last, files),
		.address = key_is_listed(last, addresses),
	};
}

bool is_switch(const char *text)
{
	return is_listed(text, switches);
}

/* As in 3000, -1, 0.5 and 15m. */
static bool is_number(const char *text, size_t digits_max)
{
	const char *start = text + (*text == '-');
	size_t len = strspn(start, DIGITS ".");

	return isdigit((unsigned char)*start) && len <= digits_max && is_listed(start + len, units);
}

/* The length of $NAME, ${NAME} or ${NAME:-default} with a harmless default at `text`, or 0. */
static size_t reference_length(const char *text)
{
	if (*text != '$')
		return 0;

	bool braces = text[1] == '{';
	const char *start = text + 1 + braces;
	auto_free char *name = xstrndup(start, strspn(start, UPPER DIGITS "_"));
	const char *end = start + strlen(name);

	if (!isupper((unsigned char)*name) || !is_wordy(name, "_"))
		return 0;
	if (!braces)
		return islower((unsigned char)*end) ? 0 : (size_t)(end - text);
	if (skip_prefix(end, ":-") && !meaning_of_name(name).secret) {
		auto_free char *fallback = xstrndup(end + 2, strcspn(end + 2, "}"));

		if (is_number(fallback, NUMBER_MAX) || is_switch(fallback) ||
		    is_listed(fallback, common_words))
			end += 2 + strlen(fallback);
	}
	return *end == '}' ? (size_t)(end + 1 - text) : 0;
}

/*
 * The length of the letters and digits at `text` if they are like "postgres", "MyShop" or "ec2",
 * and otherwise 0. Random text falls into many short pieces of one case or of digits.
 */
static size_t word_length(const char *text)
{
	size_t len = 0, short_pieces = 0;

	while (isalnum((unsigned char)text[len])) {
		const char *at = text + len;
		size_t digits = strspn(at, DIGITS), capitals = strspn(at, UPPER);
		size_t piece = digits         ? digits
		               : capitals > 1 ? capitals
		                              : capitals + strspn(at + capitals, LOWER);

		short_pieces += digits || piece < 3 || islower((unsigned char)at[piece]);
		if (piece > (digits ? NUMBER_MAX : WORD_MAX) || short_pieces > 2)
			return 0;
		len += piece;
	}
	return len <= WORDS_MAX ? len : 0;
}

bool is_wordy(const char *text, const char *marks)
{
	if (strlen(text) > WORDY_MAX)
		return false;
	for (size_t len; *text; text += len) {
		len = strchr(marks, *text) ? 1
		      : *text == '$'       ? reference_length(text)
		                           : word_length(text);
		if (!len)
			return false;
	}
	return true;
}

/* With a colon before anything but a port, it could be a user and a password. */
static bool has_only_ports(const char *text)
{
	for (const char *colon = text; (colon = strchr(colon, ':')); colon++) {
		size_t len =
			colon[1] == '$' ? reference_length(colon + 1) : strspn(colon + 1, DIGITS);

		if (colon[1] != '-' && (!len || !strchr(",/", colon[1 + len])))
			return false;
	}
	return !strstr(text, ":-") || strstr(text, "${");
}

bool is_host_list(const char *text)
{
	const char *loopback = skip_prefix(text, "[::1]");
	const char *rest = loopback ? loopback : text;

	return is_wordy(rest, ".-_:,") && has_only_ports(rest);
}

static bool is_path(const char *text)
{
	const char *scheme = skip_prefix(text, "file:");
	const char *path = scheme ? scheme : text;

	return (key_is_listed(path, "/* ./* ../* ~/* .") || skip_prefix(path, "${")) &&
	       is_wordy(path, "/.-_~:") && has_only_ports(path);
}

bool has_harmless_shape(const struct meaning *meaning, const char *value)
{
	if (is_switch(value) || (meaning->quantity && is_number(value, QUANTITY_MAX)))
		return true;
	if (meaning->label && is_wordy(value, meaning->secret ? ".-_" : " ./-_:,*") &&
	    has_only_ports(value))
		return true;
	if (meaning->selector && is_wordy(value, "./-_:,*="))
		return true;
	/* A path with no file's ending may be the secret part of a URL. */
	if (meaning->file && is_wordy(value, "/.-_~") && (!meaning->secret || strchr(value, '.')))
		return true;
	if (meaning->secret)
		return false;
	/* A search path, and a list of ports. */
	if ((meaning->file && strpbrk(value, "/$") && is_wordy(value, "/.-_~:")) ||
	    (meaning->quantity && !value[strspn(value, DIGITS ",")] && is_wordy(value, ",")))
		return true;
	return is_number(value, NUMBER_MAX) || is_listed(value, common_words) || is_path(value) ||
	       (key_is_listed(value, "localhost:* 127.0.0.1* 0.0.0.0*") && is_host_list(value));
}

bool is_common_path(const char *path)
{
	auto_free char *copy = xstrdup(path);

	for (char *rest = copy, *segment; (segment = strsep(&rest, "/"));)
		if (!is_listed(segment, common_segments) &&
		    reference_length(segment) != strlen(segment))
			return false;
	return true;
}
