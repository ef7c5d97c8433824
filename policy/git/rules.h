/* What git needs inside a sandbox, and what of git's must not change there. */
#pragma once

#include "git/keys.h"
#include "policy.h"

#define GIT_INCLUDE_DEPTH_MAX 10 /* as in git */

/* The repository's directories, hooks, config and pointers, and then git_add_user_config(). */
bool git_add_rules(struct policy *policy, struct error *error);
/* Only the hooks, config and pointers of the work tree at the workspace, if it is one. */
bool git_protect_work_tree(struct policy *policy, struct error *error);
/* The user's own configuration, without its credentials. */
bool git_add_user_config(struct policy *policy, struct error *error);
/* After that: hide each of its files that holds a credential, whether a rule shows it or not. */
void git_hide_credentials(struct policy *policy);
/* With the view resolved: the file that core.excludesFile stands for, or NULL if there is none. */
const char *git_ignore_file(const struct policy *policy);
/* Set a git option for every repository inside, above their own config. */
void git_set_option(struct env_policy *env, const char *key, const char *value);
/* Protect a directory of hooks, and whatever its symlinks lead to. */
void git_protect_hooks(struct policy *policy, const char *dir);
/* Drop the default hides of files that git already stores; have git pass over the others. */
void git_adjust_hidden(struct policy *policy);
/* Keep git from staging a masked copy. */
void git_keep_copies_unstaged(struct policy *policy);
