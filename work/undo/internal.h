/*
 * The plan of an undo. It has three trees: the target, what the run left, and the present, which is
 * stored first. Where the first two differ, the run changed the path. If the present then equals
 * what the run left, the target comes back; if it equals neither, that is a conflict.
 */
#pragma once

#include "work/quarantine.h"
#include "work/snapshot.h"
#include "work/tree/changes.h"
#include "work/undo.h"

enum undo_action {
	UNDO_KEEP,     /* the present stays */
	UNDO_RESTORE,  /* it becomes the target, or `bytes`; with neither, it is removed */
	UNDO_CONFLICT, /* it changed after the run; --overwrite turns this into UNDO_RESTORE */
	UNDO_WITHHOLD, /* the guard would hold the target's version, so the present stays */
};

enum undo_tree {
	TREE_TARGET,
	TREE_LEFT,
	TREE_PRESENT,
	TREES
};

/* The note of an undo's last snapshot: this, and the numbers of its target and of what was left. */
#define UNDO_NOTE "undo "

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

	bool in_way;  /* the target has a file at or above it, so it cannot stay */
	bool doubted; /* it also changed while no run was recorded */
	bool unseen;  /* the present is in no snapshot, so it goes to the quarantine whole */
	bool touched; /* a folder in which the undo adds or removes a name */
	bool opened;  /* a closed folder that has its owner's rights until the end */
	bool done;
	/* Of each tree, the first name of the same file, if that is another; else NULL. */
	struct undo_step *first_name[TREES];
	struct undo_step
		*placed; /* of a first name: a name of the target's file that is in place */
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
	VEC(struct snapshot_folder) folders; /* which hold the steps' entries */
};

/* NULL if the plan has no step for the path. */
struct undo_step *undo_find(const struct undo_plan *plan, const char *path);
/* The same, but adds one with no entries, and its folders. It may move `plan->steps.at`. */
struct undo_step *undo_add(struct undo_plan *plan, const char *path);
/* The same type and permissions and, unless they are folders, the same content? */
bool undo_same(const struct snapshot_entry *a, const struct snapshot_entry *b);

/* plan.c. Fill in the steps, from the plan's snapshots. Dies if they cannot be read. */
void undo_compare(struct undo_plan *plan);
void undo_plan_free(struct undo_plan *plan);

/* judge.c. Give each step its action. */
void undo_judge(struct undo_plan *plan);
/* What the step puts in place, or NULL if that is nothing. */
const struct snapshot_entry *undo_wanted(const struct undo_step *step);
/* Would the undo change the path, with --overwrite if need be? */
bool undo_changes(const struct undo_step *step);
/* Does the present hold the target's version, with its time? */
bool undo_is_in_place(const struct undo_step *step);

/* guarded.c. Withhold what the guard had not judged when the target was taken. */
void undo_withhold(struct undo_plan *plan);
/*
 * Withhold what a guard took after the target had stored it. Another run, with no snapshots to tell
 * of it, may have planted that a moment before.
 */
void undo_withhold_taken(struct undo_plan *plan);
/* Keep the files that the run could not reach, since only the user can have changed them. */
void undo_spare_hidden(struct undo_plan *plan);
/* Did any run of the plan hide the path, or would a run now? */
bool undo_is_hidden(const struct undo_plan *plan, const char *path);

/* history.c. The snapshots of one run, or of one undo. */
struct undo_run {
	const char *id;
	const struct snapshot *first, *last;
};

typedef VEC(struct undo_run) undo_runs;

/* The oldest first, by their last snapshots. */
undo_runs undo_list_runs(const struct snapshot_store *store);
/* An undo that was refused or cut short, and so has no end. */
bool undo_is_attempt(const struct undo_run *run);
/* What the run left. Without a snapshot from its end, that is the next one, or else NULL. */
const struct snapshot *undo_left_by(const struct snapshot_store *store, const struct undo_run *run);
/* The latest snapshot, up to `target`, that holds nothing unjudged by the guard; or NULL. */
const struct snapshot *undo_last_judged(const undo_runs *runs, const struct snapshot *target);
/* Was a run going for all the time between the two? */
bool undo_is_within_run(const undo_runs *runs, const struct snapshot *a, const struct snapshot *b);

#define UNDO_DIR "undo" /* in sbx's state */

/* lock.c. Keep other undos and new runs out of the workspace until exit. Dies if an undo has it. */
void undo_lock(const char *workspace);

/* pending.c. An undo that has begun to change files. */
struct undo_pending {
	const char *id, *run; /* its own, and that of the run that it undoes */
	uint32_t target, left;
	strings paths;
};

/* False if there is none. Dies if the record is damaged. */
bool undo_pending_read(const char *workspace, struct undo_pending *pending);
/* These die on failure. */
void undo_pending_write(const char *workspace, const struct undo_pending *pending);
void undo_pending_remove(const char *workspace);

/* install.c. Clear away the drafts and locks of the undo `id`. False if there were none. */
bool undo_recover(const struct undo_plan *plan, const char *id);
/* Carry out the plan. What no snapshot holds goes to `kept`. Dies on failure. */
void undo_install(struct undo_plan *plan, const char *id, struct quarantine *kept);

/* report.c. From the workspace if it is in there, else absolute. */
const char *undo_name(const struct undo_plan *plan, const char *path);
/* Name the conflicts, and return their number. */
size_t undo_tell_conflicts(const struct undo_plan *plan);
/* "2 restored, 1 removed", or NULL if the plan changes nothing. The caller frees it. */
char *undo_totals(const struct undo_plan *plan);
/* Name what stays as it is. False if some of it was withheld. */
bool undo_tell_rest(const struct undo_plan *plan);
/* A file or folder that was passed over whole, as by `snapshot-skip`. NULL is none. */
bool undo_is_skipped(const struct snapshot_entry *entry);
/* Name the files whose content the undo took away, since the user may have saved one in mid-run. */
void undo_tell_displaced(const struct undo_plan *plan);
/* Print the plan as a patch. False if some of it could not be shown. */
bool undo_print_diff(const struct undo_plan *plan);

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
