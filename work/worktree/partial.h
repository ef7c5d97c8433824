/* Worktrees that have only a part of the repository: sparse checkouts and partial clones. */
#pragma once

#include "work/worktree/internal.h"

/* In a git directory. */
#define SPARSE_PATTERNS "info/sparse-checkout"
#define WORKTREE_CONFIG "config.worktree"

/* In an index entry's flags: the file is left out of the checkout. */
#define SKIP_WORKTREE (0x4000u << 16)

/* sparse.c */

/* Give a new record the checkout's patterns and own config, as `git worktree add` does. */
void sparse_inherit(const struct worktree *worktree);
/* Does the record's own config hold a setting that is neither the checkout's nor git's doing? */
bool sparse_has_other_settings(const struct worktree *worktree);
/* Append the worktree's patterns. False if it is not sparse. */
bool sparse_read_patterns(const struct worktree *worktree, struct buf *out);
/* Do the two sides' indexes leave out different paths? */
bool sparse_sides_differ(const struct worktree *worktree);
/* Stage outside, as left out, each of `entries` that is left out inside. See list_changes(). */
bool sparse_stage_skipped(const struct worktree *worktree, const struct buf *entries);
/* Leave out of the host's index what is left out inside, so that it does not seem deleted. */
void sparse_follow_inside(const struct worktree *worktree);

/* promisor.c */

bool is_partial_clone(const struct worktree *worktree);
/* The option with which `git rev-list` passes over what a remote has promised, and nothing else. */
const char *promisor_missing_option(const struct worktree *worktree);
/* Did the last git fail for an object that it would have had to fetch? */
bool promisor_was_needed(void);
/* git_run() for a command that reads an index, which may name content that the host lacks. */
int promisor_run(const struct git *git, const char *const *args, struct buf *output);
/*
 * Fetch what a checkout of `tree` needs. False if nothing was missing. If some stays missing, this
 * dies with the command that fetches it.
 */
bool promisor_fetch(const struct worktree *worktree, const char *tree);
/* Append the config with which git inside explains an object that it cannot fetch. */
void promisor_write_hint(const struct worktree *worktree, struct buf *config);
