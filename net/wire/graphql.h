/* The top-level fields of a GraphQL request. No I/O. */
#pragma once

#include "net/wire/http1.h"
#include "policy/net/graphql.h"

#define GRAPHQL_BODY_MAX ((size_t)1 << 20)
#define GRAPHQL_DEPTH_MAX 64        /* of braces and brackets, and of fragments in fragments */
#define GRAPHQL_DEFINITIONS_MAX 512 /* operations and fragments */
#define GRAPHQL_USES_MAX 4096       /* top-level fields of both, and fragment spreads */

typedef VEC(struct graphql_field) graphql_fields;

/*
 * Each returns NULL, or why the input is unclear. The fields are those of every operation, also
 * one that `operation` does not choose or a directive skips: each once, in the order of their
 * types. The caller frees `fields->at` in either case.
 */

/* `operation` is the request's operationName, or NULL. */
const char *graphql_parse_document(const char *text, const char *operation, graphql_fields *fields);
const char *graphql_parse_request(const struct http_head *head, const struct buf *body,
                                  graphql_fields *fields);
