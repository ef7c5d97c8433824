/* What held changes to a git directory mean. */
#pragma once

#include "work/review/changes.h"

/* Pure. The role of a path in a git directory that both sides have. */
enum role repository_role(const struct change *change);
/* Pure. Is this a change that is never brought over? */
bool repository_drops(const struct change *change);

/*
 * Mark as protected the refs that replace objects, and those in a form that git reads and never
 * writes, of which repository_moves() could give a wrong account.
 */
void repository_protect_refs(struct changes *changes);
/*
 * Packing a ref deletes its own file. Choose those deletions along with the packed refs, and all
 * tables along with one, or applying the rest would lose the host's branches.
 */
void repository_discard_together(struct changes *changes);
/* The host's value of a ROLE_REF, loose or packed; "" if it has none. The caller frees it. */
char *ref_on_host(const struct change *change);

/* Values are object names or "ref: NAME", and "" for none. */
struct ref_move {
	const char *git_dir, *name, *before, *after;
};

typedef VEC(struct ref_move) ref_moves;

/* The chosen refs whose value would change. */
ref_moves repository_moves(const struct changes *changes);
