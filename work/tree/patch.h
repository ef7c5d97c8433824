/* One file's change in git's patch format. */
#pragma once

#include "base/mem.h"

/* A file or a symlink; a mode of 0 is nothing. */
struct version {
	mode_t mode;
	struct buf content;
};

struct patch_counts {
	size_t added, deleted; /* lines */
	bool binary;
};

/* The mode that git would store: only the type and the owner's execute bit. */
mode_t patch_mode(mode_t mode);
/*
 * Append the patch. `hash_size` is the repository's; with 0, a binary file only gets a line that
 * says so.
 */
void patch_format(struct buf *out, const char *name, const struct version *before,
                  const struct version *after, size_t hash_size);
/* Append a patch with all but its newlines and tabs escaped. */
void patch_escape(struct buf *out, const struct buf *patch);
struct patch_counts patch_count(const struct version *before, const struct version *after);
