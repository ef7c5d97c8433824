/* A bounded walk of a tree that a sandbox may write: by descriptor, following no symlink. */
#pragma once

#include <dirent.h>

#include "base/mem.h"

/* Valid only during the visit. */
struct tree_entry {
	int dir; /* the folder that holds it, for the *at() calls */
	const char *name;
	const char *path;   /* the walk's starting path, a slash, and the names down to this one */
	unsigned char type; /* DT_DIR, DT_REG...; DT_UNKNOWN only if it could not be looked at */
	int depth;          /* 1 for what lies directly in the starting folder */
};

enum tree_step {
	TREE_CONTINUE,
	TREE_SKIP_FOLDER,
	TREE_STOP
};

/* Why a walk did not visit everything. A folder that was skipped, or has vanished, is no gap. */
enum tree_gap {
	TREE_STOPPED = 1,    /* by the visitor */
	TREE_TOO_MANY = 2,   /* there are more than entries_max; the walk ended there */
	TREE_TOO_DEEP = 4,   /* something lies below depth_max; the walk went on beside it */
	TREE_UNREADABLE = 8, /* a folder could not be listed; the walk went on beside it */
};

struct tree_walk {
	enum tree_step (*visit)(const struct tree_entry *entry, void *data); /* may be NULL */
	void *data;
	int depth_max; /* each level holds a descriptor open */
	size_t entries_max;
	struct buf *first_gap; /* if given, and empty: gets the path of the folder that has it */
};

/*
 * Visit all that lies in the folder `path` beneath `dir`, each folder before its content, and
 * otherwise in no order. Mounts are entered. Returns the sum of the gaps, so 0 means all was seen.
 */
unsigned tree_walk(int dir, const char *path, struct tree_walk walk);
