/* What is wrong with a policy, and where that was written. Building one returns these. */
#pragma once

#include "base/mem.h"

enum layer {
	LAYER_DEFAULT, /* the built-in default, and what sbx finds for itself */
	LAYER_USER,    /* config.ini */
	LAYER_PROJECT, /* .sbx.ini */
	LAYER_PROFILE, /* -p */
	LAYER_FLAG,
};

struct origin {
	const char *file; /* or the flag, or what sbx found */
	int line;         /* 0 if it is not a file */
	enum layer layer;
};

/* Starts as { 0 }. It keeps the first failure, since later ones may only follow from that. */
struct error {
	struct origin from; /* `file` is NULL if no line or flag is to blame */
	char *text;         /* the cause, then the fix; NULL while nothing has failed */
};

/* "file:line", or the flag. The caller frees it. */
char *origin_text(const struct origin *from);
/* Record a failure and return false. `from` may be NULL. */
bool origin_fail(struct error *error, const struct origin *from, const char *format, ...) PRINTF(3);
