/* Judging and carrying out grants to the live run, by a table of kinds. All for the monitor. */
#pragma once

#include "run/grant/request.h"
#include "run/run.h"

/* What a request would give, or has given. Starts as { 0 }. */
struct grant_effect {
	char *target; /* the value in its one spelling: the real path, HOST:PORT */
	char *text;   /* for people, to follow "may": "read /srv/data, at /run/sbx/grants/..." */
	char *inside; /* of a path: where the command finds it; or NULL */
	char *remark; /* one more sentence for the owner; or NULL */
	bool already; /* the run has this now, by its policy or by a grant */
};

void grant_effect_free(struct grant_effect *effect);
#define auto_grant_effect __attribute__((cleanup(grant_effect_free)))

/* One kind. On a failure both set the error and leave the run as it was. Neither blocks. */
struct grant_handler {
	/* Fill in the effect, and change nothing. */
	bool (*describe)(struct run *, const struct grant_request *, struct grant_effect *,
	                 struct error *);
	/* After `describe`, whose effect it may amend. It sees to the expiry itself. */
	bool (*apply)(struct run *, const struct grant_request *, struct grant_effect *,
	              struct error *);
};

extern const struct grant_handler host_grants, path_grants, port_grants;

/* What would really be granted, or why nothing can be. */
bool grant_describe(struct run *run, const struct grant_request *request,
                    struct grant_effect *effect, struct error *error);
/* Describe it, carry it out, put it in the receipt, and tell the subscribers. If only
 * the saving for `always` fails, the run has the grant, and the error says so. */
bool grant_apply(struct run *run, const struct grant_request *request, struct grant_effect *effect,
                 struct error *error);
/* For a handler: put the end of a grant in the receipt. */
void grant_expired(enum grant_kind kind, const char *target);

typedef void grant_fn(const struct grant_request *request, const struct grant_effect *effect);
/* Hear of each grant that succeeds. */
void grants_subscribe(grant_fn *fn);

/* Serves `sbx grant`. */
extern const struct run_feature grants_feature;
