/* The [assert] section of a policy: what `sbx check` tries. It grants nothing. */
#pragma once

#include "policy/profile/setting.h"

enum assertion_kind {
	ASSERT_READ,
	ASSERT_WRITE,
	ASSERT_SIGN,
	ASSERT_CONNECT,
	ASSERT_PUSH,
	ASSERT_REQUEST
};

struct graphql_field;

struct assertion {
	bool allowed; /* the verdict that it expects */
	enum assertion_kind kind;
	const char *target;                /* an absolute path, HOST:PORT, a branch or a URL */
	const char *method;                /* of a request */
	const struct graphql_field *field; /* in that request's body, or NULL */
	const char *text;                  /* as written */
	struct origin from;
};

typedef VEC(struct assertion) assertions;

extern const struct key assert_keys[];
