/* One more thing for a live run: as flags, and as a message. Pure; the message is distrusted. */
#pragma once

#include "base/json.h"
#include "policy/error.h"

enum grant_kind {
	GRANT_HOST,
	GRANT_READ,
	GRANT_WRITE,
	GRANT_PUBLISH,
	GRANT_FORWARD,
	GRANT_KINDS
};

struct grant_request {
	enum grant_kind kind;
	const char *value; /* as the flag would take it; a path is absolute */
	int64_t ms;        /* how long it lasts; 0 is the rest of the run */
	bool always;       /* also save it in the user's settings for the workspace */
	/* If set, the grant fails unless this is its target. No message carries it. */
	const char *expected;
};

struct grant_name {
	const char *flag;    /* of a run, without the dashes; also the key of a profile */
	const char *section; /* where that key is */
};

extern const struct grant_name grant_names[GRANT_KINDS];

/* GRANT_KINDS if no kind has this flag. */
enum grant_kind grant_kind_named(const char *flag);
/* Whether the request is well formed. Only the monitor can say whether it can be granted. */
bool grant_request_check(const struct grant_request *request, struct error *error);
/*
 * {grant: RULE, ms} for a host, and {widen: FLAG, value, ms} for the other kinds, which a monitor
 * that knows only hosts must not take for one. Either may have `always`.
 */
json_t *grant_request_json(const struct grant_request *request);
/* The reverse, checked. `value` points into `message`. */
bool grant_request_read(const json_t *message, struct grant_request *request, struct error *error);
/* The words that follow `sbx grant RUN`, quoted for a shell. The caller frees them. */
char *grant_request_words(const struct grant_request *request);
