/* [git] push: where `origin` leads, and which of its branches may be pushed. */
#pragma once

#include "git/url.h"
#include "policy/profile/setting.h"

#define BRANCHES "refs/heads/"

struct push_policy {
	settings patterns; /* empty unless the run may push; the rest is set only then */
	/* `origin` at the start, after pushurl, insteadOf and pushInsteadOf. Often the same. */
	struct git_url fetch_url, push_url;
	/* What no wildcard matches. run/features/push.c adds the server's default branch. */
	strings default_branches;
	strings expected_urls; /* from [git] origin */
	bool default_known;    /* from [git] default-branch, or from the server */
};

struct push_decision {
	bool allowed;
	const struct setting *rule; /* the pattern that allows it */
	const char *branch; /* in `ref`, if naming it exactly would allow the push; or NULL */
	char why[512];      /* unless it is allowed: the cause and the fix, on one line */
};

/* The [git] section. */
extern const struct key git_section_keys[];

/* Find `origin`, once the layers are merged and before the network's rules are finished. */
bool push_policy_finish(struct policy *policy, struct error *error);
/* For advice in a run that may not push: where pushes go. False if sbx could not carry them. */
bool push_find_origin(const struct policy *policy, struct git_url *url);
/* Whether a pattern has a wildcard, so that the default branch matters. */
bool push_has_wildcard(const struct push_policy *push);
/* May `ref`, a full name, be set, or with `deletes` be deleted? Pure. */
struct push_decision push_decide(const struct push_policy *push, const char *ref, bool deletes);
/* The same for a name as `git push` takes it: a branch or a full name, after a colon to delete it.
 */
struct push_decision push_decide_name(const struct push_policy *push, const char *name);
/* The rule that allows it, or the cause of the refusal without its fix. The caller frees it. */
char *push_reason(const struct push_decision *decision);
