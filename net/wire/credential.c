/* Finding stand-ins and other people's credentials in a request. Pure; distrusts all of it. */
#include "net/wire/credential.h"

#include <ctype.h>

#include "base/escape.h"
#include "base/text/base64.h"
#include "net/wire/request_names.h"
#include "net/wire/sigv4.h"

/* What services ask for beside a token in Basic authentication. None is anyone's credential. */
static const char *const conventional_users[] = {
	"",
	"x",
	"git",
	"api",
	"apikey",
	"api_key",
	"api_token",
	"token",
	"__token__",
	"oauth",
	"oauth2",
	"oauth2accesstoken",
	"$oauthtoken",
	"x-access-token",
	"x-oauth-basic",
	"x-token-auth",
	"gitlab-ci-token",
	"aws",
	"pat",
	NULL,
};

static const char *const credential_parameters[] = {
	"key",
	"token",
	"auth",
	"sig",
	"jwt",
	"*apikey",
	"*accesskey",
	"*accesskeyid",
	"*subscriptionkey",
	"*apitoken",
	"*accesstoken",
	"*authtoken",
	"*bearertoken",
	"*privatetoken",
	"*jobtoken",
	"*sessiontoken",
	"*securitytoken",
	"*refreshtoken",
	"idtoken",
	"*secret",
	"*secretkey",
	"*password",
	"*credential",
	"*credentials",
	"*signature",
	"*authorization",
	"bearer",
	NULL,
};
static const char *const credential_headers[] = {
	"cookie", "*key", "*token", "*auth", "*authentication", "*jwt", NULL,
};
static const char *const harmless_headers[] = { "secwebsocketkey", "*idempotencykey",
	                                        "*idempotencytoken", "*cachekey", NULL };

static bool carries(const struct secret *secret, const char *header)
{
	vec_each(name, &secret->headers)
		if (strcasecmp(*name, header) == 0)
			return true;
	return false;
}

static bool names_credential(const char *name, size_t len, const void *data)
{
	const struct request_context *context = data;

	vec_each(secret, &context->net->secrets)
		if ((carries(secret, name) || strings_contain(&secret->parameters, name)) &&
		    secret_covers(secret, context->to))
			return true;
	return name_is_among(name, len, credential_parameters);
}

/* The other half of a Basic pair that has the stand-in for one half, or NULL. */
static char *beside_stand_in(const char *value, const char *stand_in, bool *is_user)
{
	auto_buf struct buf pair = { 0 };

	if (strncasecmp(value, "Basic ", 6) != 0)
		return NULL;
	value += 6 + strspn(value + 6, " ");
	if (!base64_decode(&pair, value, strlen(value)) || strlen(buf_str(&pair)) != pair.len)
		return NULL;

	const char *text = buf_str(&pair), *colon = strchr(text, ':');
	if (!colon)
		return NULL;
	*is_user = streq(colon + 1, stand_in);
	if (*is_user)
		return xstrndup(text, (size_t)(colon - text));
	return colon == skip_prefix(text, stand_in) ? xstrdup(colon + 1) : NULL;
}

/* Any other text could be someone else's token, and the server might heed that half. */
static bool may_accompany(const struct secret *secret, const char *half)
{
	vec_each(user, &secret->users)
		if (streq(*user, half))
			return true;
	for (const char *const *user = conventional_users; *user; user++)
		if (strcasecmp(*user, half) == 0)
			return true;
	return false;
}

/*
 * The header's value with `real` for the stand-in, or NULL unless it is the stand-in alone, after
 * one word such as Bearer, or in a Basic pair with a known name.
 */
static char *substitute(const char *value, const struct secret *secret, const char *real)
{
	size_t word = strcspn(value, " ");
	struct buf out = { 0 };
	bool is_user;

	if (streq(value, secret->stand_in))
		return xstrdup(real);
	for (size_t i = 0; i < word; i++)
		if (i >= SCHEME_WORD_MAX || !(isalpha((unsigned char)value[i]) || value[i] == '-'))
			return NULL;
	if (streq(value + word + strspn(value + word, " "), secret->stand_in))
		return xasprintf("%.*s %s", (int)word, value, real);

	auto_free char *other = beside_stand_in(value, secret->stand_in, &is_user);
	if (!other || !may_accompany(secret, other))
		return NULL;

	auto_free char *pair = xasprintf("%s:%s", is_user ? other : real, is_user ? real : other);
	buf_puts(&out, "Basic ");
	base64_encode(&out, pair, strlen(pair));
	return buf_take(&out);
}

/* Whether the part of a query at `at` is one of the secret's parameters, with its stand-in. */
static bool is_stand_in_parameter(const struct secret *secret, const char *at)
{
	vec_each(name, &secret->parameters) {
		const char *value = skip_prefix(at, *name);
		const char *end =
			value && *value == '=' ? skip_prefix(value + 1, secret->stand_in) : NULL;

		if (end && (!*end || *end == '&'))
			return true;
	}
	return false;
}

/*
 * The target with `real` in each parameter that has the stand-in, or without those parameters if
 * `real` is NULL. Returns NULL if there is none.
 */
static char *substitute_parameters(const char *target, const struct secret *secret,
                                   const char *real)
{
	const char *at = target + strcspn(target, "?");
	auto_buf struct buf out = { 0 };
	bool found = false;

	buf_add(&out, target, (size_t)(at - target));
	for (; *at; at += strcspn(at, "&")) {
		buf_putc(&out, *at++);
		if (!is_stand_in_parameter(secret, at)) {
			buf_add(&out, at, strcspn(at, "&"));
			continue;
		}
		found = true;
		buf_add(&out, at, real ? strcspn(at, "=") + 1 : 0);
		percent_encode(&out, real ?: "");
	}
	return found ? buf_take(&out) : NULL;
}

void swap_in_secret(const struct secret *secret, const char *value, struct http_head *head,
                    struct scrubber *scrubber)
{
	char *target = substitute_parameters(head->target, secret, value);

	if (target)
		head->target = http_keep(head, target);
	vec_each(field, &head->fields) {
		char *swapped = field->name && carries(secret, field->name)
		                        ? substitute(field->value, secret, value)
		                        : NULL;

		if (!swapped)
			continue;
		field->value = http_keep(head, swapped);
		if (skip_prefix(swapped, "Basic "))
			scrub_add(scrubber, swapped + strlen("Basic "));
	}
}

/* A key pair's stand-in counts only as the id in a signature, so the pair itself is never sent. */
static bool holds_stand_in(const char *value, const struct secret *secret)
{
	auto_claim struct sigv4_claim claim = { 0 };
	auto_free char *swapped = NULL;

	if (secret->services.len)
		return sigv4_claim_parse(value, &claim) && streq(claim.key_id, secret->stand_in);
	swapped = substitute(value, secret, "");
	return swapped != NULL;
}

/* The bit of the secret whose stand-in the field holds, or 0. */
static uint32_t find_stand_in(const struct request_context *context, const struct http_field *field)
{
	const secrets *all = &context->net->secrets;

	vec_each(secret, all)
		if (!secret->remote && carries(secret, field->name) &&
		    secret_covers(secret, context->to) && holds_stand_in(field->value, secret))
			return 1U << (secret - all->at);
	return 0;
}

static bool is_credential(const struct request_context *context, const struct http_field *field)
{
	if (!*field->value)
		return false;
	if (strcasecmp(field->name, "Sec-WebSocket-Protocol") == 0)
		return strcasestr(field->value, "key") || strcasestr(field->value, "token") ||
		       strcasestr(field->value, "bearer");
	return names_credential(field->name, strlen(field->name), context) ||
	       (header_is_among(field, credential_headers) &&
	        !header_is_among(field, harmless_headers));
}

static struct net_decision foreign_credential(const struct request_context *context,
                                              const char *place, const char *name)
{
	const struct secret *secret = secrets_cover(&context->net->secrets, context->to);

	if (secret->remote)
		return refusal("the %s '%.40s' holds a credential; with [git] push this host takes "
		               "none from inside",
		               place, name);
	return refusal(
		"the %s '%.40s' holds a credential; this host takes only $%s, in %s ([secret %s])",
		place, name, secret->name, secret->headers.at[0], secret->name);
}

static struct net_decision foreign_header(const struct request_context *context,
                                          const struct http_field *field)
{
	vec_each(secret, &context->net->secrets) {
		bool is_user;
		auto_free char *other = beside_stand_in(field->value, secret->stand_in, &is_user);

		if (other && !secret->remote && carries(secret, field->name) &&
		    secret_covers(secret, context->to))
			return refusal(
				"the name beside $%s in Basic authentication could be another "
				"credential; if it is yours, add 'user = NAME' to [secret %s]",
				secret->name, secret->name);
	}
	return foreign_credential(context, "header", field->name);
}

char *credential_find(const struct request_context *context, const struct http_head *head)
{
	vec_each(field, &head->fields)
		if (field->name && is_credential(context, field))
			return xstrdup(field->name);
	return find_parameter(head->target, names_credential, context);
}

void ask_for_legible_response(struct http_head *head)
{
	http_set(head, "Accept-Encoding", "identity");
	http_drop(head, "TE");
	http_drop(head, "Sec-WebSocket-Extensions");
}

/* For a client that was told to skip its login. Returns the bit of the secret, or 0. */
static uint32_t attach_stand_in(const struct request_context *context, struct http_head *head)
{
	const secrets *all = &context->net->secrets;

	vec_each(secret, all) {
		if (!secret->attach || !secret_covers(secret, context->to) ||
		    strings_contain(&secret->former_hosts, context->to->host) ||
		    !secret_covers_request(secret, head->method, request_path(head)))
			continue;
		http_set(head, secret->headers.at[0],
		         http_keep(head, xasprintf("%s %s", secret->attach, secret->stand_in)));
		return 1U << (secret - all->at);
	}
	return 0;
}

static struct net_decision check_signature(const struct secret *secret, const char *host,
                                           const struct http_head *head)
{
	auto_claim struct sigv4_claim claim = { 0 };
	const char *problem;

	if (!sigv4_claim_parse(http_get(head, "Authorization"), &claim) ||
	    !streq(claim.key_id, secret->stand_in))
		return refusal("it has another Authorization header before its signature");
	if (!strings_contain(&secret->services, claim.service))
		return refusal("[secret %s] signs for %s, and not for %.40s", secret->name,
		               secret->services.at[0], claim.service);
	vec_each(service, &secret->services)
		if (sigv4_host_names(host, *service) && !sigv4_host_names(host, claim.service))
			return refusal("on this host [secret %s] signs for %s, and not for %.40s",
			               secret->name, *service, claim.service);

	auto_free char *region = sigv4_region_of(host);
	if (region && !streq(region, claim.region))
		return refusal("on this host [secret %s] signs for %s, and not for %.40s",
		               secret->name, region, claim.region);
	problem = sigv4_check(head, &claim);
	return problem ? refusal("%s", problem) : (struct net_decision){ .allowed = true };
}

/* May this request, which holds the secret's stand-in, have the real value? */
static struct net_decision check_use(const struct request_context *context,
                                     const struct secret *secret, const struct http_head *head)
{
	if (strings_contain(&secret->former_hosts, context->to->host))
		return refusal("$%s is not for this host, since a base URL names another",
		               secret->name);
	if (!secret_covers_request(secret, head->method, request_path(head)))
		return refusal("[secret %s] is only for the requests that it lists, such as %s; "
		               "another needs a 'request' line there",
		               secret->name, secret->requests.at[0]->text);
	return secret->services.len ? check_signature(secret, context->to->host, head)
	                            : (struct net_decision){ .allowed = true };
}

/* The target without the parameters that hold stand-ins, for each of which this sets a bit. */
static char *without_stand_ins(const struct request_context *context, const char *target,
                               uint32_t *stand_ins)
{
	const secrets *all = &context->net->secrets;
	char *rest = xstrdup(target);

	vec_each(secret, all) {
		char *less = secret->parameters.len && secret_covers(secret, context->to)
		                     ? substitute_parameters(rest, secret, NULL)
		                     : NULL;

		if (!less)
			continue;
		free(rest);
		rest = less;
		*stand_ins |= 1U << (secret - all->at);
	}
	return rest;
}

/* A provider's key goes over plain HTTP only where the user's own base URL has it go that way. */
static bool may_go_in_clear(const struct request_context *context, uint32_t stand_ins)
{
	const struct net_policy *net = context->net;
	const struct followed_host *host =
		providers_find_host(&net->providers, context->to->host, context->to->port);

	vec_each(secret, &net->secrets)
		if (stand_ins >> (secret - net->secrets.at) & 1 && !secret->followed)
			return false;
	return host && !host->url.https;
}

struct net_decision credentials_check(const struct request_context *context, struct http_head *head,
                                      uint32_t *stand_ins)
{
	const secrets *all = &context->net->secrets;
	auto_free char *target = without_stand_ins(context, head->target, stand_ins);
	auto_free char *parameter = find_parameter(target, names_credential, context);

	if (parameter)
		return foreign_credential(context, "parameter", parameter);
	vec_each(field, &head->fields) {
		uint32_t bit = field->name ? find_stand_in(context, field) : 0;

		if (!bit && field->name && is_credential(context, field))
			return foreign_header(context, field);
		*stand_ins |= bit;
	}
	if (!*stand_ins)
		*stand_ins = attach_stand_in(context, head);
	vec_each(secret, all) {
		if (!(*stand_ins >> (secret - all->at) & 1))
			continue;

		struct net_decision use = check_use(context, secret, head);
		if (!use.allowed)
			return use;
	}
	if (*stand_ins && context->scheme != SCHEME_HTTPS && !may_go_in_clear(context, *stand_ins))
		return refusal("a secret is sent only over https");
	if (*stand_ins && strcasecmp(head->method, "TRACE") == 0)
		return refusal("TRACE would send the secret back");
	ask_for_legible_response(head);
	return (struct net_decision){ .allowed = true };
}
