/* What the two halves of work/setup_copy.h share. */
#pragma once

#include "base/tree_walk.h"
#include "work/setup_copy.h"

#define COPY_ENTRIES_MAX 200000
#define COPY_LEVELS_MAX 64

struct setup_copy {
	const struct policy *policy;
	const char *original, *path; /* real paths; NULL if this run has no copy */
	int original_dir, dir;       /* `dir` is locked */
	/* Each file's struct stat as it was copied, by its relative path. Empty after a kill. */
	struct strmap start;
};

extern struct setup_copy setup_copy;

/* Whether an "own-work" line covers this relative path. */
bool is_own_work(const char *name);
/* An empty file that nobody may read stands for a tracked file that stays out. */
bool is_placeholder(const struct stat *st);
/* Visit all that is in the copy. Dies if some of it cannot be read. */
void walk_copy(enum tree_step (*visit)(const struct tree_entry *, void *), void *data);
/* The relative path of an entry of that walk. */
const char *name_of_entry(const struct tree_entry *entry);
/* Bring back or hold each change, and empty the copy. False, having said why, if it had to stay. */
bool carry_back(void);
