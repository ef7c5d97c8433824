/* What the gateway tells the monitor. */
#pragma once

#include "policy/net/decide.h"

#define OPERATION_MAX 256

enum net_event_kind {
	/* A verdict on a connection. The port is 0 if a name was refused at its look-up. */
	NET_CONNECTION,
	/* An allowed connection has ended: `sent` and `received` are its totals. */
	NET_CLOSED,
	/* An inspected request has ended, or any request was refused. The bytes are its bodies'. */
	NET_REQUEST,
	/* Connections to `to` wait for an answer to the question numbered `id`. */
	NET_HELD,
	/* A grant has expired, and its connections are closed. `rule` is its bare text. */
	NET_GRANT_ENDED,
	/* The cap on uploads was reached, by a connection to `to`. Nothing more leaves. */
	NET_UPLOAD_CAPPED,
	/* One ref of a push: `path` is its name, and `method` is create, update or delete. */
	NET_PUSH,
	/* These stay between the gateway and run/features/network.c. */
	NET_SECRET_WANTED,
	NET_NO_RECORDS, /* a query about the allowed name `to` was for the type in `method` */
	NET_EVENT_KINDS
};

enum net_verdict {
	NET_ALLOWED,
	NET_REFUSED,
	NET_FAILED, /* the rules allow it, but it could not be done */
	NET_VERDICTS
};

/* The strings end with a NUL, are empty where they do not apply, and are foreign text. */
struct net_event {
	enum net_event_kind kind;
	enum net_verdict verdict;
	struct endpoint to; /* "localhost" for a forwarded port, "sandbox" for a published one */
	uint32_t id;
	unsigned status; /* of the response, if there was one */
	uint64_t sent, received;
	char method[33];
	char path[256];                /* without the query; cut if it is longer */
	char operation[OPERATION_MAX]; /* of a GraphQL request: "mutation a,b query c" */
	char rule[FIX_MAX];            /* "allow = example.com (file:line)" */
	char why[FIX_MAX];             /* unless it is allowed */
	/* The line "fix_key = fix" in [net] would allow it; fix_flag() makes the flag. */
	char fix_key[8], fix[FIX_MAX];
	char old_id[65], new_id[65]; /* of a pushed ref */
};
