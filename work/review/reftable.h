/* The refs of a git directory in the reftable format, on the host and as they are held. */
#pragma once

#include "work/refs.h"
#include "work/review/changes.h"

/* A symbolic ref has SYMBOLIC_REF and a name for its object. */
struct ref_sides {
	ref_list before, after;
	bool known; /* git could read both */
};

/* `table` is any change of ROLE_REFTABLE in that git directory. The answer lives until exit. */
const struct ref_sides *reftable_sides(const struct changes *changes, const struct change *table);
