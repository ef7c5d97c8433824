/*
 * The plan of an undo. It has three trees: the target, what the run left, and the present, which is
 * stored first. Where the first two differ, the run changed the path. If the present then equals
 * what the run left, the target comes back; if it equals neither, that is a conflict.
 */
#pragma once

#include "work/snapshot.h"
#include "work/tree/changes.h"

enum undo_action {
	UNDO_KEEP,     /* the present stays */
	UNDO_RESTORE,  /* it becomes the target, or `bytes`; with neither, it is removed */
	UNDO_CONFLICT, /* it changed after the run; --overwrite turns this into UNDO_RESTORE */
	UNDO_WITHHOLD, /* the guard would hold the target's version, so the present stays */
};

/* One path. Each entry is NULL where its tree has nothing. */
struct undo_step {
	/*
	 * For the installer. `path` is absolute, `git_dir` is the outermost git directory at or
	 * above it in any of the trees, and `chosen` says that it is among the paths asked for. Set
	 * `locked` to hold PATH.lock while it is replaced or removed. The sides are filled in last.
	 */
	struct change change;
	struct undo_plan *plan;
	struct undo_step *parent; /* NULL for a root */
	const struct snapshot_entry *target, *left, *present;
	/* The last version that the guard had judged. Unless `target` is from mid-run, that. */
	const struct snapshot_entry *judged;
	enum undo_action action;
	const struct buf *bytes; /* a file's content, in place of the target's */
	int order;               /* lower ones are carried out first; 0 for the work tree */
	bool minor;              /* a cache: a run that changed only these changed nothing */

	bool doubted; /* it also changed while no run was recorded */
	bool unseen;  /* the present is in no snapshot, so it goes to the quarantine whole */
	bool touched; /* a folder in which the undo adds or removes a name */
	bool done;
	/* Of each tree, the first name of the same file, if that is another; else NULL. */
	struct undo_step *first_name[3];
};

struct undo_plan {
	const char *workspace;
	struct snapshot_store *store;
	const struct snapshot *target, *left, *present, *judged;
	strings paths; /* those asked for; none for all */
	bool overwrite;
	bool resuming; /* an earlier attempt was cut short */
	/*
	 * Each path that differs between the trees, every path in a git directory, and the folders
	 * above these. A folder precedes what is in it.
	 */
	VEC(struct undo_step *) steps;
	struct strmap by_path;
};

/* NULL if the plan has no step for the path. */
struct undo_step *undo_find(const struct undo_plan *plan, const char *path);
/* The same, but adds one with no entries, and its folders. It may move `plan->steps.at`. */
struct undo_step *undo_add(struct undo_plan *plan, const char *path);
/* The same type and permissions and, unless they are folders, the same content? */
bool undo_same(const struct snapshot_entry *a, const struct snapshot_entry *b);

/*
 * git.c: all that is particular to git directories. These die on failure.
 *
 * undo_git_judge() follows the rule of three trees, and may change any step. It changes nothing on
 * the host and prints nothing, as it also serves --diff, and with `present` equal to `left` it
 * tells whether a run changed anything. Afterwards missing folders are added, a folder that is not
 * empty is kept, and steps that are not chosen are dropped.
 */
void undo_git_judge(struct undo_plan *plan);
/* Around the installing. The second may add to the report. */
void undo_git_begin(struct undo_plan *plan);
void undo_git_end(struct undo_plan *plan);
