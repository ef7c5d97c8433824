/* Which certificate authorities the gateway trusts, and the files that tell clients inside. */
#pragma once

#include "policy.h"

/* Certificates as PEM, and nothing else that their files held. */
struct trust {
	struct buf roots;
	const char *hashed_dir; /* holds the same as `roots`; or NULL */
	struct buf extra;       /* from `ca` */
};

/* Before the policy is resolved: add the files, still empty, and the variables that name them. */
void trust_prepare(struct policy *policy);
/* With the view made: read the host's certificates. Dies on a `ca` that cannot be used. */
const struct trust *trust_load(const struct policy *policy);
/* Before init starts: fill the files. `authority` is the run's own, and may be empty. */
void trust_publish(const struct buf *authority);
