/*
 * Files that the guard moved out of a workspace. Each run that has any has a folder
 * quarantine/RUN, with the file "run" (QUARANTINE_HEADER, the run's name, a newline and the
 * workspace) and, for each item, "N" as it was found and "N.path", where it was.
 */
#pragma once

#include "base/mem.h"

#define QUARANTINE_HEADER "sbx-quarantine 1\n"

struct quarantined {
	char *held; /* where it is now */
	char *path; /* where it was */
};

struct quarantine {
	char *id, *name, *workspace, *dir;
	VEC(struct quarantined) items; /* the newest first */
};

typedef VEC(struct quarantine) quarantines;

/* Move `path` there, following no symlink. False with errno set on failure. `name` may be NULL. */
bool quarantine_add(const char *id, const char *workspace, const char *name, const char *path);
/* Every run that has something in quarantine, the oldest first. */
quarantines quarantine_list(void);
/* Move it back. Whatever is there now is kept, unless `replace`, when the two change places. */
bool quarantine_restore(const struct quarantine *run, const struct quarantined *item, bool replace);
