/* AWS Signature Version 4, in a request's Authorization header. No I/O. */
#pragma once

#include "net/wire/http1.h"

/* What a client's signature says about itself. The parts point into `text`. */
struct sigv4_claim {
	char *text;
	const char *key_id, *day, *region, *service;
	const char *headers; /* the names of those that it covers, between semicolons */
};

struct sigv4_key {
	const char *id, *secret;
	const char *token; /* NULL unless the key is temporary */
};

/* Read the value of an Authorization header. The claim must be freed in either case. */
bool sigv4_claim_parse(const char *authorization, struct sigv4_claim *claim);
void sigv4_claim_free(struct sigv4_claim *claim);
#define auto_claim __attribute__((cleanup(sigv4_claim_free)))

/* Returns NULL, or why the request cannot be signed again as the claim describes it. */
const char *sigv4_check(const struct http_head *head, const struct sigv4_claim *claim);
/*
 * The region in the name of one of AWS's endpoints, as in bedrock-runtime.eu-west-1.amazonaws.com;
 * NULL if it has none, or is another host. The caller frees it.
 */
char *sigv4_region_of(const char *host);
/* Whether it is one of AWS's endpoints, with a label such as SERVICE or SERVICE-runtime. */
bool sigv4_host_names(const char *host, const char *service);
/* The hash that the client has declared for the body, or NULL if it must be computed. */
const char *sigv4_declared_hash(const struct http_head *head);
/*
 * Replace the signature of a request that has passed sigv4_check() with one by `key`, for the
 * claim's scope and headers. `target` is the path with any query.
 */
void sigv4_sign(struct http_head *head, const char *target, const struct sigv4_claim *claim,
                const struct sigv4_key *key, const char *body_hash);
