/* Credential files and their copies with stand-ins. Pure; distrusts each document. */
#include "net/login/document.h"

#include <fnmatch.h>
#include <time.h>

#include "base/digest.h"
#include "base/text/base64.h"
#include "policy/toolconfig/filter.h"

/* Far beyond any real expiry, and small enough to add to. */
#define DATE_MS_MAX 1e15
/* What a token is taken to last if the server does not say. */
#define USUAL_LIFETIME_MS 3600000

json_t *document_parse(const struct buf *text)
{
	const char *start = buf_str(text), *after_mark = skip_prefix(start, "\xEF\xBB\xBF");

	if (strlen(start) != text->len)
		return NULL;

	auto_free char *plain = xstrdup(after_mark ? after_mark : start);
	json_auto_t *root = json_loads(plain, JSON_ALLOW_NUL, NULL);
	if (!root) {
		json_blank_extensions(plain);
		root = plain[strspn(plain, " \t\r\n")] ? json_loads(plain, JSON_ALLOW_NUL, NULL)
		                                       : json_object();
	}
	return json_is_object(root) ? json_incref(root) : NULL;
}

/* The name that the first part of `field` means in `object`. The caller frees it. */
static char *member_name(json_t *object, const char *field)
{
	size_t len = strcspn(field, ".");
	const char *first = json_object_iter_key(json_object_iter(object));

	return len == 1 && *field == '*' && first ? xstrdup(first) : xstrndup(field, len);
}

json_t *field_get(json_t *document, const char *field)
{
	if (!field)
		return NULL;

	auto_free char *name = member_name(document, field);
	json_t *value = json_object_get(document, name);
	const char *dot = strchr(field, '.');
	return dot ? field_get(value, dot + 1) : value;
}

/*
 * Set a field to `value`, which is taken over; or delete it, with any object that this leaves
 * empty, if that is NULL. A "*" means the member that it means in `model`.
 */
static void field_set(json_t *document, json_t *model, const char *field, json_t *value)
{
	if (!field) {
		json_decref(value);
		return;
	}

	auto_free char *name = member_name(model, field);
	const char *dot = strchr(field, '.');
	if (dot && value && !json_is_object(json_object_get(document, name)) &&
	    json_object_set_new(document, name, json_object()) < 0) {
		json_decref(value);
		return;
	}

	json_t *below = json_object_get(document, name);
	if (dot && json_is_object(below))
		field_set(below, json_object_get(model, name), dot + 1, value);
	if (!dot && value)
		json_object_set_new(document, name, value);
	else if (!dot || (json_is_object(below) && !json_object_size(below)))
		json_object_del(document, name);
}

static void translate(char *text, const char *from, const char *to)
{
	for (char *c = text; (c = strpbrk(c, from)); c++)
		*c = to[strchr(from, *c) - from];
}

/* The claims of a JWT (RFC 7519), or NULL if the token is none. */
static json_t *jwt_claims(const char *token)
{
	const char *first = strchr(token, '.'), *second = first ? strchr(first + 1, '.') : NULL;
	auto_buf struct buf text = { 0 };

	if (!second || strchr(second + 1, '.'))
		return NULL;

	auto_free char *payload = xstrndup(first + 1, (size_t)(second - first - 1));
	translate(payload, "-_", "+/");
	if (!base64_decode(&text, payload, strlen(payload)) || *buf_str(&text) != '{')
		return NULL;
	return json_loadb(text.data, text.len, 0, NULL);
}

static void jwt_add_part(struct buf *out, json_t *part)
{
	auto_buf struct buf text = { 0 };
	auto_buf struct buf coded = { 0 };

	oauth_write(part, false, &text);
	base64_encode(&coded, text.data, text.len);
	translate(coded.data, "+/", "-_");
	buf_printf(out, "%.*s.", (int)strcspn(coded.data, "="), coded.data);
}

static int64_t as_date(json_t *number, double unit_ms)
{
	double ms = json_number_value(number) * unit_ms;

	return ms > 0 && ms < DATE_MS_MAX ? (int64_t)ms : 0;
}

bool document_set_default(json_t *document, const char *line)
{
	auto_free char *field = xstrndup(line, strcspn(line, "="));

	if (field_get(document, field))
		return false;
	field_set(document, document, field, json_string(line + strlen(field) + 1));
	return true;
}

bool document_has(json_t *document, const char *line)
{
	auto_free char *field = xstrndup(line, strcspn(line, "="));
	const char *value = json_string_value(field_get(document, field));

	return value && streq(value, line + strlen(field) + 1);
}

bool document_read(json_t *document, const struct login *login, struct tokens *tokens)
{
	for (size_t kind = 0; kind < TOKEN_KINDS; kind++)
		if (!token_copy(tokens->text[kind],
		                json_string_value(field_get(document, login->tokens[kind]))))
			*tokens->text[kind] = '\0';

	const char *access = tokens->text[TOKEN_ACCESS];
	json_auto_t *claims = jwt_claims(access);
	tokens->expires = login->expires ? as_date(field_get(document, login->expires), 1)
	                                 : as_date(json_object_get(claims, "exp"), 1000);
	tokens->refresh_expires = as_date(field_get(document, login->refresh_expires), 1);
	/* Someone may have stored a [secret]'s stand-in as a key. */
	return *access && !strstr(access, LOGIN_MARK) && !skip_prefix(access, "sbx-stand-in");
}

void document_update(json_t *document, const struct login *login, const struct tokens *tokens,
                     int64_t now)
{
	time_t seconds = now / 1000;
	char date[64] = "";
	struct tm parts;

	for (size_t kind = 0; kind < TOKEN_KINDS; kind++)
		if (*tokens->text[kind])
			field_set(document, document, login->tokens[kind],
			          json_string(tokens->text[kind]));
	field_set(document, document, login->expires,
	          json_integer(tokens->expires ? tokens->expires : now + USUAL_LIFETIME_MS));
	if (tokens->refresh_expires)
		field_set(document, document, login->refresh_expires,
		          json_integer(tokens->refresh_expires));
	if (gmtime_r(&seconds, &parts) && strftime(date, sizeof(date), "%FT%TZ", &parts))
		field_set(document, document, login->refreshed, json_string(date));
}

static bool is_ignored(const char *name, const logins *all, const char *inside)
{
	vec_each(login, all)
		vec_each(pattern, &login->ignored)
			if (streq(login->inside, inside) && fnmatch(*pattern, name, 0) == 0)
				return true;
	return false;
}

const char *document_unknown_member(json_t *document, const logins *all, const char *inside)
{
	char token[TOKEN_MAX + 1];
	const char *name;
	json_t *value;

	vec_each(login, all) {
		const char *access =
			json_string_value(field_get(document, login->tokens[TOKEN_ACCESS]));

		/* A program may log out by blanking its tokens. */
		if (streq(login->inside, inside) && access &&
		    (!*access || token_copy(token, access)))
			return NULL;
	}
	json_object_foreach(document, name, value)
	{
		if (!json_is_null(value) && !is_ignored(name, all, inside))
			return name;
	}
	return NULL;
}

bool document_strands(json_t *document, const char *member, const logins *all, const char *inside)
{
	json_t *entry = json_object_get(document, member);
	size_t entries = 0;
	bool has_token = false;

	vec_each(login, all) {
		const char *field = login->tokens[TOKEN_ACCESS], *dot = strchr(field, '.');

		if (!dot || !streq(login->inside, inside))
			continue;
		entries++;
		if (!json_string_length(field_get(entry, dot + 1)))
			continue;
		if (field_get(entry, dot + 1) == field_get(document, field))
			return false;
		has_token = true;
	}
	return has_token && entries > 1 && !is_ignored(member, all, inside);
}

struct generation generation_of(const struct tokens *tokens)
{
	const char *access = tokens->text[TOKEN_ACCESS];
	struct generation generation = { 0 };

	memcpy(generation.hex, digest_sha256(access, strlen(access)).hex, GENERATION_LEN);
	return generation;
}

static void copy_claim(json_t *to, json_t *from, const char *name)
{
	if (json_object_get(from, name))
		json_object_set(to, name, json_object_get(from, name));
}

/* A client may read a JWT's claims, so its stand-in is a JWT too, with the mark for a signature. */
static json_t *stand_in_for(const struct login *login, const struct tokens *tokens,
                            enum token_kind kind)
{
	struct generation generation = generation_of(tokens);
	json_auto_t *claims = jwt_claims(tokens->text[kind]);
	auto_buf struct buf text = { 0 };

	if (!*tokens->text[kind])
		return NULL;
	if (claims) {
		json_auto_t *header = json_pack("{ssss}", "alg", "none", "typ", "JWT");
		json_auto_t *kept = json_object();

		copy_claim(kept, claims, "exp");
		copy_claim(kept, claims, "iat");
		vec_each(name, &login->claims)
			copy_claim(kept, claims, *name);
		jwt_add_part(&text, header);
		jwt_add_part(&text, kept);
	} else if (kind == TOKEN_ACCESS && login->prefix) {
		buf_puts(&text, login->prefix);
	}
	stand_in_write(&text, login, kind, &generation);
	return json_string(buf_str(&text));
}

/* A copy of a field; NULL if it has a token or a stand-in within it, as a whole entry would. */
static json_t *harmless_copy(json_t *from, const struct login *login, const char *field)
{
	json_t *value = field_get(from, field);
	auto_free char *text = value ? json_dumps(value, JSON_ENCODE_ANY) : NULL;

	for (size_t kind = 0; text && kind < TOKEN_KINDS; kind++) {
		const char *token = json_string_value(field_get(from, login->tokens[kind]));

		if (token && *token && strstr(text, token))
			return NULL;
	}
	return text ? json_deep_copy(value) : NULL;
}

static void copy_field(json_t *to, const struct login *login, json_t *from, const char *field)
{
	field_set(to, from, field, harmless_copy(from, login, field));
}

void document_copy_kept(json_t *to, const struct login *login, json_t *from)
{
	vec_each(field, &login->keep) {
		json_t *value = harmless_copy(from, login, *field);

		if (value)
			field_set(to, from, *field, value);
	}
}

void document_copy_login(json_t *to, const struct login *login, json_t *from)
{
	document_copy_kept(to, login, from);
	for (size_t kind = 0; kind < TOKEN_KINDS; kind++)
		field_set(to, from, login->tokens[kind],
		          json_deep_copy(field_get(from, login->tokens[kind])));
}

/* The entry goes as a whole, since what is left of it might not parse. */
static void hide(json_t *inside, const struct login *login)
{
	const char *field = login->tokens[TOKEN_ACCESS], *dot = strrchr(field, '.');
	auto_free char *entry = xstrndup(field, dot ? (size_t)(dot - field) : strlen(field));

	if (!stand_in_read(json_string_value(field_get(inside, field)), login, TOKEN_ACCESS, NULL))
		return;
	for (size_t kind = 0; !dot && kind < TOKEN_KINDS; kind++)
		field_set(inside, inside, login->tokens[kind], NULL);
	field_set(inside, inside, entry, NULL);
}

void document_show(json_t *inside, const struct login *login, json_t *source)
{
	struct tokens tokens;

	if (!document_read(source, login, &tokens)) {
		hide(inside, login);
		return;
	}
	vec_each(field, &login->keep)
		copy_field(inside, login, source, *field);
	copy_field(inside, login, source, login->expires);
	copy_field(inside, login, source, login->refresh_expires);
	copy_field(inside, login, source, login->refreshed);
	for (enum token_kind kind = 0; kind < TOKEN_KINDS; kind++) {
		const char *token = json_string_value(field_get(source, login->tokens[kind]));

		/* A program may insist on a field that it leaves empty. */
		field_set(inside, source, login->tokens[kind],
		          token && !*token ? json_string("") : stand_in_for(login, &tokens, kind));
	}
}

/* OAuth writes a list as words between spaces. */
static json_t *as_words(json_t *value)
{
	auto_buf struct buf words = { 0 };

	if (!json_is_array(value))
		return json_incref(value);
	for (size_t i = 0; i < json_array_size(value); i++)
		if (json_is_string(json_array_get(value, i)))
			buf_printf(&words, "%s%s", words.len ? " " : "",
			           json_string_value(json_array_get(value, i)));
	return json_string(buf_str(&words));
}

static void add_lifetime(json_t *reply, const char *name, int64_t ends, int64_t now)
{
	if (ends > now)
		json_object_set_new(reply, name, json_integer((ends - now) / 1000));
}

json_t *document_reply(json_t *source, const struct login *login, int64_t now)
{
	json_t *reply = json_pack("{ss}", "token_type", "Bearer");
	struct tokens tokens;

	document_read(source, login, &tokens);
	vec_each(line, &login->replies) {
		auto_free char *name = xstrndup(*line, strcspn(*line, ":"));
		json_auto_t *value = harmless_copy(source, login, *line + strlen(name) + 1);

		json_object_set_new(reply, name, as_words(value));
	}
	for (enum token_kind kind = 0; kind < TOKEN_KINDS; kind++)
		json_object_set_new(reply, token_names[kind], stand_in_for(login, &tokens, kind));
	add_lifetime(reply, "expires_in", tokens.expires, now);
	add_lifetime(reply, "refresh_token_expires_in", tokens.refresh_expires, now);
	return reply;
}
