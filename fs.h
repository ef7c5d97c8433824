/* The policy's view as an ordered list of mounts, and entering it. */
#pragma once

#include "fs/overlay.h"
#include "policy.h"

enum mount_op {
	MOUNT_BIND,    /* `source` from the host */
	MOUNT_OVERLAY, /* the same, with what is written held back in `overlay` */
	MOUNT_STORE,   /* the host's `path`, with what is written kept in `overlay` for good */
	MOUNT_PRIVATE, /* an empty directory */
	MOUNT_PROC,
	MOUNT_TERMINALS,
	MOUNT_FILE,    /* a file that sbx generates */
	MOUNT_HIDE,    /* a mask that cannot be opened, or a masked copy in `content` */
	MOUNT_PROTECT, /* what is there already, made read-only; or a private `source` over it */
	MOUNT_COPY,    /* a symlink to a private copy of the file, at `source` inside */
};

/* What a mount needs to know of the rule that asked for it. */
struct mount_rule {
	enum path_kind kind;
	struct origin from;
	bool optional;
	const char *draft_of;
};

/* Plain data: values and strings that never change, with no reference to the policy. */
struct mount {
	enum mount_op op;
	const char *path;
	const char *source;
	mode_t mode; /* the file type */
	bool writable;
	bool in_host;   /* `path` is in a directory of the host's, where nothing may be created */
	bool in_cache;  /* `path` is in a cache, where a sandbox may have left something else */
	bool sheltered; /* only private folders lie above it, so no link can be planted */
	bool unmounted; /* MOUNT_FILE: it is simply written there, so that it can be replaced */
	bool leads_on;  /* there are mounts beneath it */
	struct index_stamp tracked; /* what a mask must look like to git */
	struct mount_rule rule;
	const char *content;           /* MOUNT_FILE: its text; or NULL, and then see `late_file` */
	size_t late_file;              /* the number under which mount_fill() supplies its bytes */
	const struct overlay *overlay; /* set by the review's or the stores' feature */
	strings pins; /* paths beneath, relative, that must not be renamed or replaced */
};

struct fs_plan {
	VEC(struct mount) mounts; /* parents first */
	VEC(struct link) links;
	const char
		*closed_folder; /* what covers hidden folders, or NULL; see store_closed_folder() */
};

/* The way into a sandbox's file system, for whoever mounts there. */
struct sandbox_root {
	int root;
	int staging; /* a writable directory that nothing inside can reach, for masks */
	/*
	 * Where private folders are made. Staging stays listed in mountinfo, so init makes them
	 * elsewhere: an inner sandbox that covers each alias of /tmp would fail under /proc.
	 */
	int privates;
};

struct mount_rule mount_rule_of(const struct path_rule *rule);
/*
 * Some files' bytes are made while init already mounts, and several rules may show the same ones.
 * Their number is one more than the index of the first such rule, or 0 if there is none.
 */
size_t late_file_number(const struct policy *policy, const struct buf *bytes);
/*
 * Fill an empty plan from `view`: the policy's own, or a copy that view_add() has extended. Pure.
 * Fails if a rule would need a placeholder on the host; the plan is then of no use.
 */
bool fs_plan(const struct policy *policy, const struct view *view, struct fs_plan *plan,
             struct error *error);
/* Add a mount in a folder of the host's, in its place among the others, and pin its parents. */
void fs_plan_insert(struct fs_plan *plan, struct mount mount);
/*
 * In init, with its capabilities: build the plan and make it the root. Unless `ruleset` is -1, it
 * gets the Landlock rules that mirror the mounts. Dies on failure.
 */
struct sandbox_root fs_enter(const struct policy *policy, const struct fs_plan *plan, int ruleset);
/* The MAY_* rights that Landlock gives a mount. */
unsigned mount_rights(const struct mount *mount);
