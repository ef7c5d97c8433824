/* The folders behind `cache` and `state`, and the files behind `shared`. */
#pragma once

#include "policy.h"

/* The file, beside a workspace's caches or states, that holds this header and then its path. */
#define STORE_OWNER "owner"
#define STORE_OWNER_HEADER "sbx-store 1\n"

/* Make those that are missing. Dies on failure. */
void stores_create(const struct policy *policy);
/* Where the host keeps the repository's own copy of a shared file. Dies if it is in no state. */
char *shared_local_path(const struct view *view, const struct place *shared);
/*
 * Make the two copies of a shared file equal: the newer wins. `present` is whether the local copy
 * existed after the last call, so that deleting it, as a logout does, spreads too.
 */
void shared_sync(const char *local, const char *common, bool *present);
