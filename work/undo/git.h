/* What the files that undo git directories share. */
#pragma once

#include "work/undo/internal.h"

/*
 * At each point, what a ref or an index names is there. The work tree has 0. A loose ref hides a
 * packed one, so it is written before packed-refs and removed after, and no ref has a third value.
 */
enum {
	ORDER_STALE_LOCK = -3,
	ORDER_OBJECT,
	ORDER_PACK_INDEX,
	ORDER_FILE = 1,
	ORDER_REF_LIST,
	ORDER_REMOVAL,
	ORDER_PACK_INDEX_REMOVAL,
	ORDER_OBJECT_REMOVAL,
};

/* A repository's, a submodule's or a linked worktree's, in any of the trees. */
struct git_dir {
	struct undo_plan *plan;
	struct undo_step *top;
	struct git_dir *outer;         /* the one that it lies in, or NULL */
	struct git_dir *common;        /* has its objects and branches; may be itself */
	VEC(struct undo_step *) steps; /* not those of the git directories inside it */
	bool elsewhere;                /* its work tree is no part of the workspace */
	bool foreign;                  /* and so what changed in it is not the run's doing */
	bool unreached;                /* not even damage, since the run could not write there */
	bool kept_whole;               /* the run made it, and it has been used since */
	bool reftable;
	struct strmap refs[TREES]; /* values as in git/reftable.h */
	/* For a common directory: */
	struct strmap theirs;      /* the branches that other worktrees worked on during the run */
	struct strmap checked_out; /* those that a HEAD has gone to since */
	bool they_fetched;
	const char *delivered; /* under `sbx worktree`: the one branch that the run could move */
	bool lends; /* its objects are borrowed by repositories that are in no snapshot */
};

/* git.c */

const struct snapshot_entry *entry_in(const struct undo_step *step, enum undo_tree tree);
/* The step's path below the directory, and the step for such a name or NULL. */
const char *name_in(const struct git_dir *dir, const struct undo_step *step);
struct undo_step *step_in(const struct git_dir *dir, const char *name);
/* Append a version's content. False if `step` is NULL or that is no regular file. */
bool read_version(const struct undo_step *step, enum undo_tree tree, struct buf *out);
/* Make the step install `bytes`, which it takes. */
void restore_bytes(struct undo_step *step, struct buf *bytes);
/* Was `name` asked for, by its own path or a folder's? `singly`: by a path in a git directory. */
bool is_asked_for(const struct git_dir *dir, const char *name, bool singly);
/* Does `name` belong to another worktree, whose changes stay? */
bool is_foreign(const struct git_dir *dir, const char *name);
/* The lines that undo_git_end() prints, and adding one for what stays. */
extern strings git_reports;
void report_left(const struct git_dir *dir, const char *name, const char *why);

/* git_refs.c */

void git_refs_read(struct git_dir *dir);
/* "" if the tree has no such ref. */
const char *git_ref_value(const struct git_dir *dir, enum undo_tree tree, const char *name);
bool git_ref_is_sound(const char *value);
/* Decide for the refs and the reflogs. */
void git_refs_judge(struct git_dir *dir);

/* git_merge.c: these set the step's action and bytes, and leave it if they cannot tell. */

/* Also sets `minor`. `step` may be NULL. Returns whether the present stages what the run left. */
bool git_merge_index(struct undo_step *step);
bool git_index_is_sound(const struct undo_step *step, enum undo_tree tree);
/* Would the target's config set or remove a key in a way that the guard has not judged? */
bool git_config_brings_unjudged(const struct undo_step *step);
void git_merge_config(const struct git_dir *dir, struct undo_step *step);
/* `keep` may name lines of the run's time that stay. Returns the last entry's value, to be freed.
 */
char *git_merge_log(const struct git_dir *dir, struct undo_step *step,
                    bool (*keep)(const struct git_dir *dir, const char *line));
/* The present's lines, and the target's too. */
void git_merge_shallow(struct undo_step *step);
