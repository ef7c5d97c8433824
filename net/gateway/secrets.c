/* Secrets and their lifetimes. Runs in the gateway, which cannot run a source itself. */
#include "net/gateway/secrets.h"

#include "net/gateway/events.h"
#include "net/gateway/loop.h"
#include "net/gateway/main.h"
#include "net/wire/aws_credentials.h"
#include "net/wire/git_http.h"

#define RETRY_MS 1000
/* How long before the end that its source has named a value is renewed, if it lasts that long. */
#define EARLY_MS 300000
/* While the old value may still serve, the sandbox cannot have a source run more often. */
#define RESPITE_MS 10000

static struct key_state {
	char *value, *former;
	int64_t expires;  /* from then on it is not used */
	int64_t stale_at; /* from then on it is used only if no new one can be had */
	int64_t retry_at, refused_at;
	bool asked;
} * keys;

void gateway_secrets_start(void)
{
	keys = xcalloc(gateway.net->secrets.len, sizeof(*keys));
	for (size_t i = 0; gateway.setup.values && i < gateway.net->secrets.len; i++)
		gateway_secrets_renew(i, gateway.setup.values[i].text,
		                      gateway.setup.values[i].lasts_ms);
}

void gateway_secrets_renew(size_t index, const char *value, int64_t lasts_ms)
{
	int64_t lifetime = gateway.net->secrets.at[index].lifetime_ms, now = elapsed_ms();
	struct key_state *key = &keys[index];

	key->asked = false;
	if (!*value) {
		key->retry_at = now + RETRY_MS;
		key->stale_at = now + RESPITE_MS;
		return;
	}
	free(key->former);
	key->former = key->value;
	key->value = xstrdup(value);
	key->expires = lifetime ? now + lifetime : INT64_MAX;
	key->stale_at = INT64_MAX;
	if (lasts_ms && now + lasts_ms < key->expires) {
		key->expires = now + lasts_ms;
		key->stale_at = key->expires - (lasts_ms / 2 < EARLY_MS ? lasts_ms / 2 : EARLY_MS);
	}
}

enum gateway_secrets_state gateway_secrets_check(uint32_t wanted, const char **name)
{
	enum gateway_secrets_state state = KEYS_READY;
	int64_t now = elapsed_ms();

	for (uint32_t i = 0; i < gateway.net->secrets.len; i++) {
		struct key_state *key = &keys[i];

		if (!(wanted >> i & 1) || (now < key->expires && now < key->stale_at))
			continue;
		if (now < key->retry_at) {
			*name = gateway.net->secrets.at[i].name;
			return KEYS_LOST;
		}
		if (!key->asked)
			report(&(struct net_event){ .kind = NET_SECRET_WANTED, .id = i });
		key->asked = true;
		state = KEYS_AWAITED;
	}
	return state;
}

/* A server may quote any part of a key pair alone. */
static void scrub_value(struct scrubber *scrubber, const struct secret *secret, const char *value)
{
	auto_free char *copy = xstrdup(value);

	if (secret_is_placeholder(secret, value))
		return;
	for (char *rest = copy, *part; (part = strsep(&rest, secret->services.len ? " " : ""));)
		scrub_add(scrubber, part);
}

void gateway_secrets_apply(uint32_t wanted, const struct endpoint *to, struct http_head *head,
                           struct scrubber *scrubber)
{
	for (size_t i = 0; i < gateway.net->secrets.len; i++) {
		const struct secret *secret = &gateway.net->secrets.at[i];

		if (!keys[i].value || !secret_covers(secret, to))
			continue;
		if (secret->remote) {
			git_http_authorize(keys[i].value, wanted >> i & 1 ? head : NULL, scrubber);
			continue;
		}
		scrub_value(scrubber, secret, keys[i].value);
		if (keys[i].former)
			scrub_value(scrubber, secret, keys[i].former);
		if (wanted >> i & 1 && !secret->services.len)
			swap_in_secret(secret, keys[i].value, head, scrubber);
	}
}

static const struct key_state *signing_key(uint32_t wanted)
{
	for (size_t i = 0; i < gateway.net->secrets.len; i++)
		if (wanted >> i & 1 && gateway.net->secrets.at[i].services.len)
			return &keys[i];
	return NULL;
}

bool gateway_secrets_will_sign(uint32_t wanted)
{
	return signing_key(wanted) != NULL;
}

void gateway_secrets_sign(uint32_t wanted, struct http_head *head, const char *body_hash)
{
	const struct key_state *state = signing_key(wanted);
	auto_claim struct sigv4_claim claim = { 0 };

	if (!state || !state->value || !sigv4_claim_parse(http_get(head, "Authorization"), &claim))
		return;

	auto_free char *line = xstrdup(state->value);
	struct sigv4_key key = aws_key_split(line);
	sigv4_sign(head, request_path(head), &claim, &key, sigv4_declared_hash(head) ?: body_hash);
}

/* AWS answers 403 to a key that has expired, and also to a good one that lacks a permission. */
static bool refuses_key(const struct secret *secret, const struct http_head *response)
{
	const char *type = http_get(response, "X-Amzn-ErrorType");

	return response->status == 401 || (response->status == 403 && secret->services.len &&
	                                   !(type && skip_prefix(type, "AccessDenied")));
}

void gateway_secrets_note_response(uint32_t used, const struct http_head *response)
{
	for (size_t i = 0; i < gateway.net->secrets.len; i++) {
		const struct secret *secret = &gateway.net->secrets.at[i];
		struct key_state *key = &keys[i];

		if (!(used >> i & 1) || !secret_is_renewed(secret) ||
		    !refuses_key(secret, response))
			continue;

		int64_t now = elapsed_ms(),
			next = key->refused_at ? key->refused_at + RESPITE_MS : 0;
		if (now < next)
			continue;
		key->refused_at = key->stale_at = now;
		key->retry_at = 0;
	}
}
