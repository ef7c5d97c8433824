/* Carrying out one change on the host, each in one step as far as the kernel allows. */
#pragma once

#include "work/review/changes.h"

struct installer {
	const struct review *review;
	char draft[40];           /* the name of a file between its creation and its renaming */
	bool sync_each;           /* else the caller flushes the file systems */
	void *linked;             /* held files of several names that are in place, for tsearch() */
	int64_t bytes;            /* copied so far */
	void (*progress)(void *); /* called during a long copy */
	void *data;
};

void installer_init(struct installer *installer, const struct review *review);
/* These set errno on failure: ESTALE if the host's entry is no longer as it was scanned. */
bool install_removal(struct change *change);
bool install_held(struct installer *installer, const struct change *change);
