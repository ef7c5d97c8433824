/* What the files behind work/worktree.h share. */
#pragma once

#include "base/fd.h"
#include "git/refs.h"
#include "host/git.h"
#include "work/worktree.h"

/* In the record: files may be missing because sbx has not written them yet, or has deleted them. */
#define UNFINISHED "sbx-unfinished"

/* Beneath `saved`: what sbx would otherwise have replaced. */
#define KEPT "kept/"

/*
 * In the state: an index for one step's use, and part of the name of a wrecked private directory.
 */
#define SCRATCH_INDEX "scratch-index"
#define DAMAGED "-damaged-"

/* In the state: the host's config and lists of lines, as they were last copied inside. */
#define GIVEN_FILES "given-files-1/"

/* The most refs of the agent's, besides its branch, that are mirrored on the host. */
#define SAVED_MAX 100

/* worktree.c */

/* Is it fit for a folder, a ref and a command line alike? */
bool worktree_is_name(const char *name);
/* Is anything there, a dangling symlink included? `dir` may be NULL. */
bool has_file(const char *dir, const char *name);
/* These follow no symlink. put_file() makes the folders, and leaves a file that is right alone. */
bool file_holds(const char *dir, const char *name, const char *text);
bool put_file(const char *dir, const char *name, const char *text);
void drop_file(const char *dir, const char *name);
/* Delete `path` and all beneath it. True if it is gone. */
bool drop_tree(const char *path);
/* ".NAME.SUFFIX" beside `path`, a name that no worktree can have. The caller frees it. */
char *path_beside(const char *path, const char *suffix);
bool is_disk_full(int error);
int by_text(const void *a, const void *b);
/* Free the list and each string in it. */
void free_strings(strings *list);
/* The branch as people write it: sbx/NAME. */
const char *worktree_branch_name(const struct worktree *worktree);
/* "git -C CHECKOUT", quoted, with which advice starts. */
const char *worktree_git_command(const struct worktree *worktree);
/* Where git is told to add the worktree, if git must write the record. The caller frees it. */
char *worktree_draft_top(const struct worktree *worktree);
/* The record that points to `folder`, or NULL. The caller frees it. */
char *worktree_record_for(const struct worktree *worktree, const char *folder);
/* Look up `git_dir` again. Dies if something else is at the worktree's path. */
void worktree_locate(struct worktree *worktree);
/* What git has begun and not finished in a git directory, such as "a rebase"; or NULL. */
const char *operation_in_progress(const char *git_dir);

/* lock.c */

/* Each worktree has its own locks. They belong to the process, and end with it. */
enum lock {
	LOCK_EXISTENCE, /* creating and removing it */
	LOCK_RUNNING,   /* shared by the runs in it */
	LOCK_SYNC,      /* carrying work between its two sides */
	LOCK_READY,     /* copying ignored files into it, and its setup */
};

void worktree_lock(const struct worktree *worktree, enum lock lock);
void worktree_unlock(const struct worktree *worktree, enum lock lock);
/* Does another process hold the lock? */
bool worktree_is_locked(const struct worktree *worktree, enum lock lock);
/* Is another process running in it? */
bool worktree_is_running(const struct worktree *worktree);
/* In a child that has closed every descriptor. */
void worktree_forget_locks(void);

/* host_repo.c: after a failure, see git_error(). */

/* Git for the host's side of the worktree, without its files. */
struct git worktree_git(const struct worktree *worktree);
/* Set a ref, or delete it if `object` is NULL, if it still holds `old`: NULL means missing. */
bool worktree_update_ref(const struct worktree *worktree, const char *name, const char *object,
                         const char *old);
/* Keep an object of the host's in a new ref that starts with `prefix`, and return its name. */
char *worktree_keep(const struct worktree *worktree, const char *prefix, const char *object);
/* NULL if the branch is missing. */
char *worktree_branch_tip(const struct worktree *worktree);
const char *empty_tree(const struct worktree *worktree);
char *worktree_tree_of(const struct worktree *worktree, const char *commit);
/* Can the host's git write objects and the worktree's index? */
bool worktree_may_store(const struct worktree *worktree);
/* Run a git command that may write those, and no file of the work tree. */
bool worktree_change_index(const struct worktree *worktree, const char *const *args,
                           struct buf *output);
/* The same for a command that reads `input`. */
bool worktree_feed_index(const struct worktree *worktree, const char *const *args,
                         const struct buf *input);
bool worktree_is_on_branch(const struct worktree *worktree);
/* In the common directory: where the record is on its way in or out. The caller frees it. */
char *worktree_record_draft(const struct worktree *worktree);
/* Take the host's record of the worktree away in one step. Dies on failure. */
void worktree_drop_record(const struct worktree *worktree);
/* Dies after `git worktree lock`. */
void worktree_require_unlocked(const struct worktree *worktree);

/* stray.c */

/* For a folder at the worktree's path that is not joined to a record of this repository. */
NORETURN void worktree_refuse_folder(const struct worktree *worktree);
/* Dies if the branch is checked out elsewhere. */
void worktree_require_unshared(const struct worktree *worktree);

/* moved.c: call these with LOCK_EXISTENCE. */

/* If the repository has moved, bring the worktree's state along. */
void worktree_find_state(const struct worktree *worktree);
/* Note whose the state is, so that it can be found then. */
void worktree_label_state(const struct worktree *worktree);

/* checkout.c */

/* Write the files that the worktree lacks, and replace none. Dies on failure. */
void worktree_check_out(const struct worktree *worktree);
/* Append "PATH\0filter\0NAME\0" for each of `paths`, which each end with a NUL. */
bool list_filters(const struct git *git, const struct buf *paths, struct buf *out);
/* Is NAME from that list a filter's? */
bool is_filter_name(const char *name);

/* files.c */

struct worktree_changes {
	int files;     /* as in struct worktree_status */
	char *example; /* the first changed path */
	bool filtered; /* it differs from what git stores, but only a filter could tell how */
};

/* `thorough` also reads the files that git has been told to take for unchanged. */
struct worktree_changes worktree_changes(const struct worktree *worktree, bool thorough);
/* As in struct worktree_status, for a worktree in which git has left its branch. */
int worktree_changes_aside(const struct worktree *worktree, bool running);
/* Delete from `folder` each file whose content `commit` holds, and each folder that is empty. */
bool delete_stored_files(const struct worktree *worktree, const char *folder, const char *commit);

/* lfs.c: Git LFS's store, without running git-lfs. After a failure, see git_error(). */

/* The host's folder of LFS objects, which need not exist. */
const char *lfs_store(const struct worktree *worktree);

enum smudged {
	LFS_WRITTEN,
	LFS_NO_POINTER, /* the file stays as it is */
	LFS_MISSING,    /* the host's store lacks the content, or has it damaged */
	LFS_FAILED,     /* see errno */
};

/* Replace the pointer at `path`, in a folder of sbx's own, with its content. */
enum smudged lfs_smudge(const struct worktree *worktree, const char *path);
/* Is `blob` the pointer to the content at `path`? With `stored`, the host must hold that too. */
bool lfs_matches(const struct worktree *worktree, const char *path, const char *blob, bool stored);
/* Copy what was added inside to the host's store. `thorough` checks what is there by content. */
bool lfs_deliver(const struct worktree *worktree, bool thorough);

/* remove.c */

/* Put the folder back if a removal was killed while it had it aside. */
void worktree_undo_removal(const struct worktree *worktree);

/* history.c */

/* The options for `git rev-list` that leave out what the user's own refs hold. */
#define NOT_MERGED(exclude_option) "--not", exclude_option, "--branches", "--tags", "--remotes"

/*
 * Keep, in one ref that starts with `prefix`, the commits and staged content that only one side's
 * git directory holds. `*name` stays NULL if there are none. After a failure, see git_error().
 */
bool history_keep_outside(const struct worktree *worktree, const char *prefix, char **name);
bool history_keep_inside(const struct worktree *worktree, const char *prefix, char **name);

/* config.c */

/* Write the config inside: the repository's, and what the agent has set. Fails with errno set. */
bool private_write_config(const struct worktree *worktree);
/* Name the keys that have been set inside since this process called that. */
void private_report_config(const struct worktree *worktree);
/* Does it hold settings of the agent's that would matter without the worktree? */
bool private_has_settings(const struct worktree *worktree);

/* private_repo.c: the private git directory. These fail with errno set. */

/* Write all but the branch, the index and the other refs, over whatever the last run left. */
bool private_furnish(const struct worktree *worktree, bool alone);
/* Add the names of the files that sbx copies inside, and to which the agent has added lines. */
void private_edited_files(const struct worktree *worktree, strings *names);
/* Show the host's refs inside, except those that the agent has changed. */
bool private_show_refs(const struct worktree *worktree, const ref_list *host);
/*
 * Move the branch to `tip` and copy the host's index inside, if the branch is still at `old_tip`,
 * which is NULL if it is missing, and the index still has the digest `old_index`.
 */
bool private_adopt(const struct worktree *worktree, const char *tip, const char *old_tip,
                   const struct digest *old_index);
/* Copy the index into `state`, and return the copy's path; NULL if there is none. */
char *private_copy_index(const struct worktree *worktree);
/* Add the refs in `folders` that the agent made or moved. False if some may be missing. */
bool private_changed_refs(const struct worktree *worktree, const ref_list *host,
                          const char *const *folders, ref_list *own);
/* Add the objects that a reflog names, the oldest first. `name` may be a folder of reflogs. */
void private_read_log(const struct worktree *worktree, const char *name, strings *objects);
bool private_has_head(const struct worktree *worktree);
/* The branch that git inside is on, below refs/heads/; NULL if there is none. */
char *private_branch(const struct worktree *worktree);
/* Is git inside on another branch or commit? A rebase or a bisect does not count. */
bool private_has_left_branch(const struct worktree *worktree);

/* import.c: from the private store to the shared one. After a failure, see git_error(). */

struct import {
	const struct worktree *worktree;
	bool gathered, received;
	bool no_room; /* the disk is full, so objects may seem to be missing */
};

/* An object store through which git reads both stores. The caller frees it. */
char *import_outbox(struct import *import);
/* The tree that the private index holds; NULL if it holds none, as during a conflict. */
char *import_staged_tree(struct import *import);
/* Make a commit that can then be imported. `parents` has one object on each line. */
char *import_make_commit(struct import *import, const char *tree, const char *parents,
                         const char *subject);
/* Can `tip` and all that it needs be found, in either store? */
bool import_is_whole(struct import *import, const char *tip);
/* Verify and copy all that `tip` needs, and any new LFS content. `base` is a commit, or NULL. */
bool import_objects(struct import *import, const char *tip, const char *base);
/* Call once refs name what was imported. */
void import_finish(struct import *import);
/* Drop the links that the imports have gathered. */
void import_forget(const struct worktree *worktree);

/* staged.c: the tree that an index holds, or NULL. No git runs if it is still `expected`. */

char *staged_outside(const struct worktree *worktree, const char *expected);
char *staged_inside(struct import *import, const char *expected);
/* A digest of the entries of the index in `git_dir`; empty if there is none to read. */
struct digest staged_digest(const char *git_dir);

/* merge.c: after a failure, see git_error(). */

/* The tree `onto`, with each path that differs between `from` and `to` as `to` has it. */
char *tree_overlay(const struct worktree *worktree, const char *onto, const char *from,
                   const char *to);
/*
 * Stage outside what changed between `base` and `tree`. A path that was staged otherwise outside
 * since `base` stays as it is, and sets `*clashed`.
 */
bool merge_into_index(const struct worktree *worktree, const char *base, const char *tree,
                      bool *clashed);
/* Append "MODE OBJECT\tPATH\0" for each path that differs, as `to` has it. */
bool list_changes(const struct worktree *worktree, const char *from, const char *to,
                  struct buf *entries);
/* Fill the new index of `git` from a tree. */
bool fill_index(const struct worktree *worktree, const struct git *git, const char *tree);
/* Begin an index of sbx's own, and return its path. The caller frees it. */
char *scratch_index(const struct worktree *worktree);

/* mirror.c */

/* Show the agent's other work under `saved`. Lines for the user are added to `report`. */
bool mirror_refs(struct import *import, const ref_list *host, struct buf *report);
/* Call when the private directory is replaced: the mirrors are then the only copies. */
void mirror_forget(const struct worktree *worktree);

/* sync.c */

enum moment {
	BEFORE_RUN, /* first picks up what a killed run left */
	DURING_RUN, /* silent, and only the branch */
	AFTER_RUN,
};

/* Is `tree` what the sides last agreed to have staged? */
bool worktree_agrees_on(const struct worktree *worktree, const char *tree);
/* Bring the two sides together. False if some of the agent's work did not reach the host. */
bool worktree_sync(const struct worktree *worktree, enum moment moment);
