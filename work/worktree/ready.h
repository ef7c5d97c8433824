/*
 * Making a new worktree ready for work: copying what .worktreeinclude lists, and the record of
 * which steps are still to come. A worktree without that record has none to come.
 */
#pragma once

#include "work/worktree.h"

#define INCLUDE_FILE ".worktreeinclude"

enum ready_step {
	STEP_COPY = 1 << 0,
	STEP_SETUP = 1 << 1,
	STEP_RETRY = 1 << 2, /* with STEP_SETUP: it was begun before, and did not succeed */
};

/* record.c */

/* Whether any step may be pending. It takes no lock. */
bool ready_is_pending(const struct worktree *worktree);
/* Wait until no other run is making the worktree ready, and keep the others waiting. */
void ready_lock(const struct worktree *worktree);
void ready_unlock(const struct worktree *worktree);
/* The pending steps. A damaged record is fatal, unless `repair` is set: then all are pending. */
unsigned ready_pending(const struct worktree *worktree, bool repair);
/* Dies on failure. */
void ready_set_pending(const struct worktree *worktree, unsigned steps);

/* include.c */

/* The developer's checkout, if it has an INCLUDE_FILE; else NULL. The caller frees it. */
char *include_checkout(const struct worktree *worktree);
/*
 * Copy the listed files that the worktree lacks. `policy` is the run's, resolved with that checkout
 * as its workspace: what it hides is left out. Dies on failure, and can then be called again.
 */
void include_copy(const struct worktree *worktree, const struct policy *policy);
/* Say so if the checkout's own profile has come neither with the branch nor as a copy. */
void include_report_profile(const struct worktree *worktree);
/* Delete each copy in `folder`, the worktree's, whose content the checkout still has. */
void include_delete_copies(const struct worktree *worktree, const char *folder);
