/* What a review would change: the held tree compared with the host's, path by path. */
#pragma once

#include "work/review/files.h"
#include "work/review/store.h"

enum role {
	ROLE_FILE,       /* in no git directory */
	ROLE_REPOSITORY, /* part of a git directory that is created or removed whole */
	/* The rest are in a git directory that both sides have. */
	ROLE_OBJECT,
	ROLE_REF, /* HEAD too */
	ROLE_PACKED_REFS,
	ROLE_REFTABLE,
	ROLE_INDEX,
	ROLE_NOTES, /* logs and caches, where the host's version wins a conflict */
	ROLE_LOCK,
	ROLE_GIT,
};

#define NO_PARENT SIZE_MAX

struct change {
	const char *path;  /* on the host */
	const char *below; /* the end of `path`, from the layer's directory on */
	const struct held_tree *layer;
	int host_top, held_top; /* where `below` starts, on either side */
	size_t parent;          /* an index */
	struct side host, held;
	enum role role;
	const char *git_dir; /* the innermost that holds the path, or NULL */
	bool in_git;         /* a git directory that both sides have is above it */

	bool differs; /* false for a folder that only leads to changes, and for what is dropped */
	bool has_changes; /* beneath it */
	bool special;     /* the held file is a pipe or a socket, which counts as nothing */
	bool copied;      /* the held file began as a copy of one of the host's */
	bool protected, conflict;
	bool chosen; /* for this command */
};

struct changes {
	VEC(struct change) all; /* in the order of path_compare() */
	VEC(int) tops;          /* the descriptors that the changes share */
	bool tangled;           /* a held folder still covers the host's whole; see SCAN_TIDY */
	size_t count;           /* of those that differ */
	int unsaved;            /* errno, if the base could not be saved */
	const char *error;
};

enum scan_mode {
	SCAN_READ,
	/*
	 * Needs the lock. Also drop from the held tree what equals the host's, and give a replaced
	 * folder one whiteout for each name that it covers, so that every entry stands alone.
	 */
	SCAN_TIDY,
};

/* The work grows with the held tree and with what it deletes. False with `error` set. */
bool changes_scan(const struct review *review, enum scan_mode mode, struct changes *changes);
void changes_free(struct changes *changes);
struct change *changes_find(const struct changes *changes, const char *path);
/* Mark what is at or beneath `paths`, or all if there are none. Dies if one has no change. */
void changes_choose(struct changes *changes, const strings *paths);
/* Bring `count` and each `has_changes` up to date. */
void changes_count(struct changes *changes);
/* Is it worth a line of its own? A folder is not if its files imply it. */
bool change_is_listed(const struct change *change);
/* From the workspace if it is in there, else absolute. */
const char *change_name(const struct review *review, const struct change *change);
/* Where the held version is kept. The caller frees it. */
char *change_held_path(const struct change *change);
/* The file that `dir`/`name` stands for; with no `changes`, the host's. The caller frees it. */
char *changes_locate(const struct changes *changes, const char *dir, const char *name);
/* The folder of a change, as O_PATH, beneath `host_top` or `held_top`. */
int change_parent(const struct change *change, int top);
