/* [git] sign: git inside hands each commit or tag to a service, which signs it outside. */
#pragma once

#include "run/service/service.h"

/* More signatures than this are refused until the period is over. */
#define SIGNATURES_MAX 2000
#define SIGNATURES_PERIOD_MINUTES 10

extern const struct run_feature sign_feature;
extern const struct service sign_service;

/* The service's `client` step. It takes the arguments that git gives to gpg or to ssh-keygen. */
int sign_client(char **arguments);
/* At the end of the run: name what was not signed, and remove the drafts of killed calls. */
void sign_service_finish(const struct run *run);
/* Inside: whether this run, or the one that it is in, has the service. */
bool sign_is_offered(void);

struct sign_verdict {
	bool allowed;
	char *reason; /* the rule with the key, or what stands in the way; the caller frees it */
};

/* Whether a run of this policy would sign, for `why`, `explain` and `check`. It runs nothing. */
struct sign_verdict sign_verdict(const struct policy *policy);
