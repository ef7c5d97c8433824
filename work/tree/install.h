/*
 * Carrying out one change on the host, each in one step as far as the kernel allows. What is
 * replaced or deleted goes to the quarantine, unless git or a snapshot has its content.
 */
#pragma once

#include "work/quarantine.h"
#include "work/tree/changes.h"

/* Git blobs, by their names. All zero is none. */
struct blob_set {
	struct strmap names;
	size_t hash_size;
};

struct installer {
	int64_t created, applying; /* when the held tree was made, and when installing began */
	char draft[40];            /* the name of a file between its creation and its renaming */
	bool sync_each;            /* else the caller flushes the file systems */
	/* For an undo: modes and times come exactly, and a snapshot already has what is replaced.
	 */
	bool restoring;
	void *linked;             /* held files of several names that are in place, for tsearch() */
	int64_t bytes;            /* copied so far */
	void (*progress)(void *); /* called during a long copy */
	void *data;
	struct blob_set stored; /* content that git has, which need not be kept */
	struct quarantine kept;
};

/* A second attempt with the same `created` finds what the first one left. */
struct installer installer_new(int64_t created, int64_t applying, struct quarantine kept);
/*
 * These set errno on failure: ESTALE if the host's entry is no longer as it was scanned, EDEADLK
 * if git's lock on it is taken.
 */
bool install_removal(struct installer *installer, struct change *change);
bool install_held(struct installer *installer, const struct change *change);
/* Remove the lock `name` if a killed installer left it. */
bool install_unlock(const struct installer *installer, int dir, const char *name);
/* Clear away the draft and the locks that a killed installer left in the folder `path`. */
void install_recover(struct installer *installer, const char *path, bool is_git_dir);
