/* The policy's view as an ordered list of mounts, and entering it. */
#pragma once

#include "fs/overlay.h"
#include "policy.h"

enum mount_op {
	MOUNT_BIND,    /* `source` from the host */
	MOUNT_OVERLAY, /* the same, with what is written held back in `overlay` */
	MOUNT_PRIVATE, /* an empty directory */
	MOUNT_PROC,
	MOUNT_TERMINALS,
	MOUNT_FILE,    /* the rule's content */
	MOUNT_HIDE,    /* a stand-in that cannot be opened */
	MOUNT_PROTECT, /* what is there already, made read-only */
	MOUNT_COPY,    /* a symlink to a private copy of the file, at `source` inside */
};

struct mount {
	enum mount_op op;
	const char *path;
	const char *source;
	mode_t mode; /* the file type */
	bool writable;
	bool in_host;   /* `path` is in a directory of the host's, where nothing may be created */
	bool sheltered; /* only this run's private folders lie above it, so no one can plant a link
	                 */
	bool leads_on;  /* there are mounts beneath it */
	struct index_stamp tracked; /* what a stand-in must look like to git */
	const struct path_rule *rule;
	const struct overlay *overlay; /* set by the review's part of the run */
	strings pins; /* paths beneath, relative, that must not be renamed or replaced */
};

struct fs_plan {
	VEC(struct mount) mounts; /* parents first */
	VEC(struct link) links;
};

/* The way into a sandbox's file system, for whoever mounts there. */
struct site {
	int root;
	int workshop; /* a writable directory that nothing inside can reach, for stand-ins */
};

/* Pure. Dies if a rule would need a placeholder on the host. */
void fs_plan(const struct policy *policy, struct fs_plan *plan);
/*
 * In init, with its capabilities: build the plan and make it the root. Unless `ruleset` is -1, it
 * gets the Landlock rules that mirror the mounts. Dies on failure.
 */
struct site fs_enter(const struct policy *policy, const struct fs_plan *plan, int ruleset);
/* The MAY_* rights that Landlock gives a mount. */
unsigned mount_rights(const struct mount *mount);
