/* What the files behind work/worktree.h share. */
#pragma once

#include "base/fd.h"
#include "work/git.h"
#include "work/refs.h"
#include "work/worktree.h"

/* In the common directory: a worktree's record on its way in or out. */
#define WORKTREE_DRAFT "sbx-worktree-draft"

/* The most refs of the agent's, besides its branch, that are mirrored on the host. */
#define SAVED_MAX 100

/* worktree.c */

/* Is anything there, a dangling symlink included? `dir` may be NULL. */
bool has_file(const char *dir, const char *name);
/* These follow no symlink. put_file() makes the folders, and leaves a file that is right alone. */
bool file_holds(const char *dir, const char *name, const char *text);
bool put_file(const char *dir, const char *name, const char *text);
/* The branch as people write it: sbx/NAME. */
const char *worktree_branch_name(const struct worktree *worktree);
/* Look up `git_dir` again. Dies if something else is at the worktree's path. */
void worktree_locate(struct worktree *worktree);

/* lock.c */

/* Locks belong to the process, and end with it. */
enum lock {
	LOCK_REPOSITORY, /* creating and removing any worktree */
	LOCK_RUNNING,    /* shared by the runs in one worktree */
	LOCK_SYNC,       /* carrying work between one worktree's two sides */
};

void worktree_lock(const struct worktree *worktree, enum lock lock);
void worktree_unlock(const struct worktree *worktree, enum lock lock);
/* Is another process running in it? */
bool worktree_is_running(const struct worktree *worktree);
/* In a child that has closed every descriptor. */
void worktree_forget_locks(void);

/* host.c */

/* Git for the host's side of the worktree, without its files. */
struct git worktree_git(const struct worktree *worktree);
/* Set a ref, or delete it if `object` is NULL; with `old`, only if it still holds that. */
bool worktree_update_ref(const struct worktree *worktree, const char *name, const char *object,
                         const char *old);
/* Can the host's git write objects and the worktree's index? If not, see git_error(). */
bool worktree_may_store(const struct worktree *worktree);
/* Run a git command that may write those, and no file of the work tree. */
bool worktree_change_index(const struct worktree *worktree, const char *const *args,
                           struct buf *output);
bool worktree_is_on_branch(const struct worktree *worktree);
/* Take the host's record of the worktree away in one step. */
void worktree_drop_record(const struct worktree *worktree);

/* remove.c */

/* These die if the branch is checked out elsewhere, and after `git worktree lock`. */
void worktree_require_unshared(const struct worktree *worktree);
void worktree_require_unlocked(const struct worktree *worktree);

/* config.c */

/* The text of the config inside. Dies on failure. The caller frees it. */
char *private_config(const struct worktree *worktree);

/* private.c: the private git directory. These fail with errno set. */

/* Write all but the branch, the index and the other refs, over whatever the last run left. */
bool private_furnish(const struct worktree *worktree, bool alone);
/* Show the host's refs inside, except those that the agent has changed. */
bool private_show_refs(const struct worktree *worktree, const ref_list *host);
/* Move the branch to `tip` if it is still at `old`, which is NULL if it is missing. */
bool private_set_branch(const struct worktree *worktree, const char *tip, const char *old);
bool private_take_index(const struct worktree *worktree);
/* Copy the index into `state`, and return the copy's path; NULL if there is none. */
char *private_copy_index(const struct worktree *worktree);
/* The branches, tags, notes, stash and detached HEAD that the agent made or moved, but its own. */
void private_own_refs(const struct worktree *worktree, const ref_list *host, ref_list *own);

/* objects.c: from the private store to the shared one. After a failure, see git_error(). */

struct import {
	const struct worktree *worktree;
	bool gathered;
	strings keeps; /* files that shield the new packs from `git gc` */
};

/* The tree that the private index holds; NULL if it holds none, as during a conflict. */
char *import_staged_tree(struct import *import);
/* Can `tip` and all that it needs be found, in either store? */
bool import_is_whole(struct import *import, const char *tip);
/* Verify and copy all that `tip` needs. `base` is a commit of the host's, or NULL. */
bool import_objects(struct import *import, const char *tip, const char *base);
/* Call once refs name what was imported. */
void import_finish(struct import *import);
/* Drop the links that the imports have gathered. */
void import_forget(const struct worktree *worktree);

/* staged.c: the tree that an index holds, or NULL. No git runs if it is still `expected`. */

char *staged_outside(const struct worktree *worktree, const char *expected);
char *staged_inside(struct import *import, const char *expected);

/* sync.c */

enum moment {
	BEFORE_RUN, /* first picks up what a killed run left */
	DURING_RUN, /* silent, and only the branch */
	AFTER_RUN,
};

/* Bring the two sides together. False if some of the agent's work did not reach the host. */
bool worktree_sync(const struct worktree *worktree, enum moment moment);
