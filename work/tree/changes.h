/*
 * A held tree compared with the host's, path by path. The held tree is what the host's is to
 * become: a review's overlay, or the snapshot that an undo brings back.
 */
#pragma once

#include "base/digest.h"
#include "work/tree/files.h"

/* One layer: a granted path, and where its changes are held. */
struct held_tree {
	const char *path;
	const char *lower; /* `path`, or its parent if it is a file */
	const char *upper, *work;
};

enum role {
	ROLE_FILE,       /* in no git directory */
	ROLE_REPOSITORY, /* part of a git directory that is created or removed whole */
	/* The rest are in a git directory that both sides have. */
	ROLE_OBJECT,
	ROLE_REFS, /* where git stores refs; never copied, but read as struct ref_move */
	ROLE_REFLOG,
	ROLE_INDEX,
	ROLE_CONFIG,
	ROLE_NOTES, /* caches and leftovers, where the host's version wins a conflict */
	ROLE_LOCK,
	ROLE_GIT,
};

#define NO_PARENT SIZE_MAX

struct change;

/* How to read a held tree that is not a folder of plain files. */
struct held_source {
	bool (*copy)(const struct change *, int to); /* a regular file's bytes, to an empty one */
	bool (*read)(const struct change *, size_t limit, struct buf *out);
};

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
	bool covers;      /* the held folder hides all that is in the host's */
	bool moved_in;    /* the host put this folder here during the run, or one above it */
	bool protected, conflict;
	bool chosen; /* for this command */
	bool wanted; /* asked for, though `apply` may have to leave it out */
	/* For an index, the digest of what the host's staged when it was judged. */
	const char *staged;
	struct buf *entries; /* for an index that the host has changed too: what to lay over it */
	struct config_merge *merge;       /* for a config that the host has changed too */
	const struct held_source *source; /* NULL if the held version is beneath `held_top` */
	const struct change *link_to;     /* a file in place, of which this is another name */
	bool locked;                      /* git changes it only while it holds PATH.lock */
};

/*
 * A ref that the review changes, however git stores it on either side. A value is an object name,
 * "ref: NAME", "" for none, or REF_UNKNOWN.
 */
struct ref_move {
	const char *git_dir, *name;
	const char *path;    /* GIT_DIR/NAME, by which the user chooses it */
	const char *base;    /* its value before the command changed it */
	const char *held;    /* its value in the review */
	const char *host;    /* its value now */
	const char *message; /* not NULL for a new stash, which goes on top of the host's */
	bool packed;         /* the held value is in packed-refs or a reftable */
	bool protected, conflict, chosen, wanted;
};

typedef VEC(struct ref_move) ref_moves;

struct changes {
	VEC(struct change) all; /* in the order of path_compare() */
	ref_moves moves;        /* those of one git directory are neighbours */
	VEC(int) tops;          /* the descriptors that the changes share */
	bool tangled;           /* a held folder still covers the host's whole */
	size_t count;           /* of those that differ, and the moves */
	int unsaved;            /* errno, if the base could not be saved */
	const char *error;
};

void changes_free(struct changes *changes);
struct change *changes_find(const struct changes *changes, const char *path);
/* Bring `count` and each `has_changes` up to date. */
void changes_count(struct changes *changes);
/* Is it worth a line of its own? A folder is not if its files imply it. */
bool change_is_listed(const struct change *change);
/* Where the held version is kept. The caller frees it. */
char *change_held_path(const struct change *change);
/* Append the held version's bytes, or its target if it is a symlink. */
bool change_read_held(const struct change *change, size_t limit, struct buf *out);
/* Is this the top of a git directory that both sides have? */
bool change_is_git_dir(const struct change *change);
/* Remove the held version, so that the host's shows through. Needs the lock. */
bool change_drop_held(const struct change *change);
/* The folder of a change, as O_PATH, beneath `host_top` or `held_top`. */
int change_parent(const struct change *change, int top);
