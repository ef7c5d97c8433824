/* What git needs inside a sandbox, and what of git's must not change there. */
#pragma once

#include "policy.h"

#define GIT_INCLUDE_KEYS "include.path includeif.*.path"
#define GIT_INCLUDE_DEPTH_MAX 10 /* as in git */

/* The repository's directories, hooks, config and pointers, and then git_add_user_config(). */
void git_add_rules(struct policy *policy);
/* The user's own configuration, without its credentials. */
void git_add_user_config(struct policy *policy);
/* Does this setting hold or reach a credential? `value` may be NULL. */
bool git_is_credential(const char *key, const char *value);
/* Set a git option for every repository inside, above their own config. */
void git_set_option(struct policy *policy, const char *key, const char *value);
/* Protect a directory of hooks, and whatever its symlinks lead to. */
void git_protect_hooks(struct policy *policy, const char *dir);
/* Drop the default hides of files that git already stores; have git pass over the others. */
void git_adjust_hidden(struct policy *policy);
