/* Finding profiles by name or path, and following `extends`. */
#pragma once

#include "base/digest.h"
#include "policy/profile/setting.h"

struct profile {
	const char *label; /* its path, or "built-in NAME" */
	const char *path;  /* NULL if it is built in */
	const char *text;
	size_t len;
};

/* Profiles read but not applied. */
struct reading {
	const char *workspace;
	enum layer layer;
	settings lines;               /* in the order in which they apply */
	VEC(struct profile) profiles; /* every one read so far, in any layer */
	strings open;                 /* the chain of `extends` being followed */
	struct buf pinned;            /* the digests of the files that were named by path */
};

/* Every name that -p accepts, sorted. */
strings profile_names(void);
/* A name, or a file starting at `base`. If there is none, the error cites `from`. */
bool profile_find(const char *reference, const char *base, const struct origin *from,
                  struct profile *profile, struct error *error);
struct profile profile_builtin(const char *name);
/* The built-in profiles, one by one; NULL after the last. */
const char *profile_builtin_text(size_t index);
/* Whether profile_names() has this name, without listing the folders. */
bool profile_exists(const char *name);
/* False if there is no such file; and with an error, if there is one that cannot be read. */
bool profile_open(const char *path, const char *workspace, struct profile *profile,
                  struct error *error);
/* Add a profile's lines, after those of the profiles it extends. Each is read once. */
bool profile_read(struct reading *reading, const struct profile *profile, struct error *error);
/* The same for each name or file in the value of an `extends` or -p. */
bool profile_read_each(struct reading *reading, const struct setting *list, const char *base,
                       struct error *error);
/*
 * A profile in a pipe, as from -p <(...), can be read only once. After this call, this process and
 * its children, which must take turns, all get the text that the first of them reads.
 */
void profile_remember_pipes(void);
