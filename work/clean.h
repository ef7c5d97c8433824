/* What `sbx clean` deletes besides receipts. Each function prints a line for each thing. */
#pragma once

#include "state/receipt_read.h"

struct cleaning {
	uint64_t age_ms; /* from which a quarantine is old */
	bool dry_run;
	bool discard;           /* the user gives up what is in old quarantines */
	bool discard_snapshots; /* and the old snapshots that may be a workspace's only copy */
};

/* The caches of workspaces that are gone. A cache of a live run stays. */
struct freed clean_caches(const struct cleaning *how);
/* What "expendable" lines name, in the states of repositories that are gone. Adds to `*freed`. */
void clean_states(const struct cleaning *how, struct freed *freed);
/*
 * Empty quarantines, and the items of old ones whose path holds the same content again. The other
 * old items are counted in `*left`, unless they are discarded.
 */
struct freed clean_quarantine(const struct cleaning *how, size_t *left);
/*
 * Old snapshots, and all those of workspaces that are gone. It also prints the space that the
 * others take.
 */
struct freed clean_snapshots(const struct cleaning *how);
