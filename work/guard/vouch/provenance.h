/*
 * The record of which history is the developer's. Whatever may write into a repository for a
 * sandbox does so between provenance_open() and provenance_close(): a run, a worktree's delivery,
 * or `review apply`. These nest, and the next provenance_open() finishes the work of one that was
 * killed.
 */
#pragma once

#include "base/digest.h"
#include "run/run.h"

struct provenance {
	const char *common_dir;
	int dir, marker;
	char *marker_name;
	int64_t since;
	bool writes_linked; /* the writer can change the records of linked worktrees */
	struct digest stamp, linked_stamp;
};

/* `policy` may be NULL. Otherwise the names that it guards are followed from now on. */
struct provenance provenance_open(const char *common_dir, const struct policy *policy);
/*
 * `guarded` may be NULL. Otherwise it is the policy of a run whose guard has finished, so that what
 * the host's guarded files hold is not the run's doing.
 */
void provenance_close(struct provenance *record, const struct policy *guarded);
/* Does the developer's history have `entry` at `name`? They are as in git/history.h. */
bool provenance_vouches(const char *common_dir, const char *name, const char *entry);

extern const struct run_feature provenance_feature;
