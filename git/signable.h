/* What git hands to its signing program: a commit or a tag, without a signature yet. */
#pragma once

#include "base/mem.h"

#define SIGNABLE_SIZE_MAX (1 << 20)
#define SIGNABLE_FIELD_MAX 256

/* Plain data, with no pointer, so that a confined child can hand it over. */
struct signable {
	bool is_tag;
	char name[SIGNABLE_FIELD_MAX], email[SIGNABLE_FIELD_MAX]; /* the committer's or tagger's */
	char title[SIGNABLE_FIELD_MAX]; /* the tag's name, or the start of the commit's subject */
	char object[65];                /* the commit's tree, or what the tag names */
};

/* NULL, or why these bytes are no such thing. The reason is a constant. */
const char *signable_parse(const char *bytes, size_t len, struct signable *out);
/* Whether git could write the configured name or address `own` as `written`. */
bool signable_same_ident(const char *own, const char *written);
