/*
 * Signing a request again with another key. Pure; distrusts the request. Paths are made canonical
 * as for every service but S3, which has rules of its own.
 */
#include "net/wire/sigv4.h"

#include <ctype.h>

#include "base/digest.h"
#include "policy/net/urlpath.h"

#define ALGORITHM "AWS4-HMAC-SHA256"
#define TERMINATOR "aws4_request"
#define TOKEN_HEADER "x-amz-security-token"
#define DIGITS "0123456789"
#define LABEL DIGITS "abcdefghijklmnopqrstuvwxyz-"

struct parameter {
	char *name, *value;
};

static bool consists_of(const char *text, const char *characters)
{
	return text && *text && !text[strspn(text, characters)];
}

static bool read_credential(char *rest, struct sigv4_claim *claim)
{
	claim->key_id = strsep(&rest, "/");
	claim->day = strsep(&rest, "/");
	claim->region = strsep(&rest, "/");
	claim->service = strsep(&rest, "/");
	return rest && streq(rest, TERMINATOR) && consists_of(claim->day, DIGITS) &&
	       strlen(claim->day) == strlen("YYYYMMDD") && consists_of(claim->region, LABEL) &&
	       consists_of(claim->service, LABEL);
}

bool sigv4_claim_parse(const char *authorization, struct sigv4_claim *claim)
{
	const char *fields = skip_prefix(authorization, ALGORITHM " ");
	bool has_signature = false;

	*claim = (struct sigv4_claim){ .text = fields ? xstrdup(fields) : NULL };
	for (char *rest = claim->text, *value; (value = strsep(&rest, ", "));) {
		if (!*value)
			continue;

		const char *name = strsep(&value, "=");
		if (!value)
			return false;
		if (streq(name, "SignedHeaders") && !claim->headers)
			claim->headers = value;
		else if (streq(name, "Signature") && !has_signature)
			has_signature = true;
		else if (!streq(name, "Credential") || claim->key_id ||
		         !read_credential(value, claim))
			return false;
	}
	return claim->key_id && claim->headers && has_signature;
}

void sigv4_claim_free(struct sigv4_claim *claim)
{
	free(claim->text);
	*claim = (struct sigv4_claim){ 0 };
}

static bool is_aws_endpoint(const char *host)
{
	static const char *const domains[] = { ".amazonaws.com", ".amazonaws.com.cn",
		                               ".amazonaws.eu", ".api.aws",
		                               ".api.amazonwebservices.com.cn" };

	for (size_t i = 0; i < ARRAY_LEN(domains); i++)
		if (has_suffix(host, domains[i]))
			return true;
	return false;
}

char *sigv4_region_of(const char *host)
{
	auto_free char *labels = xstrdup(is_aws_endpoint(host) ? host : "");
	const char *region = NULL;

	/* The last counts, since a private endpoint's own name comes first and may look alike. */
	for (char *rest = labels, *label; (label = strsep(&rest, "."));) {
		const char *dash = strrchr(label, '-');

		if (dash && dash != strchr(label, '-') && consists_of(dash + 1, DIGITS))
			region = label;
	}
	return region ? xstrdup(region) : NULL;
}

bool sigv4_host_names(const char *host, const char *service)
{
	auto_free char *labels = xstrdup(is_aws_endpoint(host) ? host : "");

	for (char *rest = labels, *label; (label = strsep(&rest, "."));) {
		const char *after = skip_prefix(label, service);

		if (after && (!*after || *after == '-'))
			return true;
	}
	return false;
}

static bool covers(const struct sigv4_claim *claim, const char *name)
{
	size_t len = strlen(name);

	for (const char *at = claim->headers;; at++) {
		if (strncasecmp(at, name, len) == 0 && (at[len] == ';' || !at[len]))
			return true;
		if (!(at = strchr(at, ';')))
			return false;
	}
}

const char *sigv4_declared_hash(const struct http_head *head)
{
	return http_get(head, "X-Amz-Content-Sha256");
}

const char *sigv4_check(const struct http_head *head, const struct sigv4_claim *claim)
{
	const char *date = http_get(head, "X-Amz-Date"), *hash = sigv4_declared_hash(head);
	const char *time = date ? skip_prefix(date, claim->day) : NULL;

	if (!time || *time != 'T' || strspn(time + 1, DIGITS) != 6 || !streq(time + 7, "Z"))
		return "its X-Amz-Date is not a time on the day that its signature names";
	if (!covers(claim, "host"))
		return "its signature does not cover the Host header";
	/* With STREAMING-..., each piece of the body has a signature of its own. */
	if (hash && !streq(hash, "UNSIGNED-PAYLOAD") &&
	    (strlen(hash) != 64 || !consists_of(hash, DIGITS "abcdef")))
		return "its X-Amz-Content-Sha256 is not the hash of a whole body, and a body that "
		       "is signed piece by piece cannot be signed again";
	return NULL;
}

static void add_encoded(struct buf *out, const char *bytes, size_t len)
{
	for (size_t i = 0; i < len; i++) {
		unsigned char byte = (unsigned char)bytes[i];

		if ((byte < 0x80 && isalnum(byte)) || (byte && strchr("-._~", byte)))
			buf_putc(out, (char)byte);
		else
			buf_printf(out, "%%%02X", byte);
	}
}

/* Empty names and dots go. The rest is encoded as it was sent, so an escape is encoded twice. */
static void add_path(struct buf *out, const char *path, size_t len)
{
	auto_free char *copy = xstrndup(path, len);
	auto_buf struct buf clean = { 0 };

	for (char *rest = copy, *name; (name = strsep(&rest, "/"));) {
		if (streq(name, "..") && clean.len) {
			buf_truncate(&clean, (size_t)(strrchr(clean.data, '/') - clean.data));
		} else if (*name && !streq(name, ".") && !streq(name, "..")) {
			buf_putc(&clean, '/');
			add_encoded(&clean, name, strlen(name));
		}
	}
	buf_printf(out, "%s%s\n", buf_str(&clean), !clean.len || path[len - 1] == '/' ? "/" : "");
}

/* A query's names and values are decoded first, and so are encoded once. */
static char *recode(char *text)
{
	struct buf out = { 0 };

	if (text)
		add_encoded(&out, text, percent_decode(text, strlen(text)));
	return buf_take(&out);
}

static int compare_parameters(const void *left, const void *right)
{
	const struct parameter *a = left, *b = right;
	int order = strcmp(a->name, b->name);

	return order ? order : strcmp(a->value, b->value);
}

static void add_query(struct buf *out, const char *query)
{
	auto_free char *copy = xstrdup(query);
	VEC(struct parameter) all = { 0 };

	for (char *rest = copy, *value; (value = strsep(&rest, "&"));) {
		if (!*value)
			continue;

		char *name = strsep(&value, "=");
		vec_push(&all, (struct parameter){ .name = recode(name), .value = recode(value) });
	}
	vec_sort(&all, compare_parameters);
	vec_each(parameter, &all) {
		buf_printf(out, "%s%s=%s", parameter == all.at ? "" : "&", parameter->name,
		           parameter->value);
		free(parameter->name);
		free(parameter->value);
	}
	free(all.at);
	buf_putc(out, '\n');
}

static void add_lower_case(struct buf *out, const char *text)
{
	for (; *text; text++)
		buf_putc(out, (char)tolower((unsigned char)*text));
}

/* Each run of blanks becomes one space. The parser has taken off those at the ends. */
static void add_header_value(struct buf *out, const char *value)
{
	for (; *value; value++)
		if (!isblank((unsigned char)*value))
			buf_putc(out, *value);
		else if (!isblank((unsigned char)value[1]))
			buf_putc(out, ' ');
}

/* By name, and those of one name in the order in which they were sent. */
static int compare_fields(const void *left, const void *right)
{
	const struct http_field *const *a = left, *const *b = right;
	int order = strcasecmp((*a)->name, (*b)->name);

	return order ? order : (*a > *b) - (*a < *b);
}

/* The headers are taken as they will be sent, since the gateway may have changed or dropped one. */
static void add_headers(struct buf *out, const struct http_head *head,
                        const struct sigv4_claim *claim, struct buf *names)
{
	VEC(const struct http_field *) covered = { 0 };

	vec_each(field, &head->fields)
		if (field->name &&
		    (covers(claim, field->name) || strcasecmp(field->name, TOKEN_HEADER) == 0))
			vec_push(&covered, field);
	vec_sort(&covered, compare_fields);
	for (size_t i = 0; i < covered.len; i++) {
		const struct http_field *field = covered.at[i];

		if (i && strcasecmp(field->name, covered.at[i - 1]->name) == 0) {
			buf_putc(out, ',');
		} else {
			buf_puts(out, i ? "\n" : "");
			buf_puts(names, i ? ";" : "");
			add_lower_case(out, field->name);
			add_lower_case(names, field->name);
			buf_putc(out, ':');
		}
		add_header_value(out, field->value);
	}
	buf_printf(out, "\n\n%s\n", buf_str(names));
	free(covered.at);
}

/* The key for one day, region and service is derived from the secret, and signs the text. */
static struct digest sign_text(const char *text, const struct sigv4_claim *claim,
                               const char *secret)
{
	const char *const steps[] = { claim->region, claim->service, TERMINATOR, text };
	auto_free char *first = xasprintf("AWS4%s", secret);
	uint8_t mac[SHA256_SIZE];
	struct digest signature;

	hmac_sha256(first, strlen(first), claim->day, mac);
	for (size_t i = 0; i < ARRAY_LEN(steps); i++)
		hmac_sha256(mac, sizeof(mac), steps[i], mac);
	hex_encode(signature.hex, mac, sizeof(mac));
	return signature;
}

void sigv4_sign(struct http_head *head, const char *target, const struct sigv4_claim *claim,
                const struct sigv4_key *key, const char *body_hash)
{
	size_t path_len = strcspn(target, "?");
	auto_buf struct buf canonical = { 0 };
	auto_buf struct buf names = { 0 };

	http_drop(head, "Authorization");
	http_drop(head, TOKEN_HEADER);
	if (key->token)
		http_set(head, TOKEN_HEADER, http_keep(head, xstrdup(key->token)));
	buf_printf(&canonical, "%s\n", head->method);
	add_path(&canonical, target, path_len);
	add_query(&canonical, target[path_len] ? target + path_len + 1 : "");
	add_headers(&canonical, head, claim, &names);
	buf_puts(&canonical, body_hash);

	auto_free char *scope =
		xasprintf("%s/%s/%s/" TERMINATOR, claim->day, claim->region, claim->service);
	auto_free char *text = xasprintf(ALGORITHM "\n%s\n%s\n%s", http_get(head, "X-Amz-Date"),
	                                 scope, digest_sha256(canonical.data, canonical.len).hex);
	char *authorization =
		xasprintf(ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=%s", key->id,
	                  scope, buf_str(&names), sign_text(text, claim, key->secret).hex);
	http_set(head, "Authorization", http_keep(head, authorization));
}
