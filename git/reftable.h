/* The refs in one table of git's reftable format. Reflogs are neither read nor written. */
#pragma once

#include "base/mem.h"
#include "base/strmap.h"

/* What a table that goes on top of this one must follow. */
struct reftable_header {
	uint32_t version;
	size_t hash_size;
	uint64_t last_update;
};

/*
 * Lay a table over `refs`, which maps names to values that the caller frees. A value is an object
 * name, that and the peeled one after a space, "ref: NAME", or "" for a ref that was deleted.
 * False at damage, with the refs before it added.
 */
bool reftable_parse(const struct buf *table, struct reftable_header *header, struct strmap *refs);
/*
 * Fill an empty `out` with the table that follows `header`, and sets the sorted `names`, of which
 * there must be one, to their values in `refs`. False if they do not fit in one block of 16 MiB.
 */
bool reftable_format(const struct reftable_header *header, const strings *names,
                     const struct strmap *refs, struct buf *out);
