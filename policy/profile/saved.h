/*
 * The user's own settings for one workspace: a profile in sbx's configuration folder, which no
 * sandbox can write. The user may edit it. The worktrees of a repository share one.
 */
#pragma once

#include "policy.h"

/* One line. `value` is literal: a real path, a rule or a port. */
struct saved_line {
	const char *section, *key, *value;
};

/* Whether any workspace has such a file. It costs a start one system call. */
bool saved_any(void);
/* The file's path, whether or not it exists. The caller frees it. */
char *saved_path(const struct policy *policy);
/* Append the line, unless the file has it. It never waits for a lock. */
bool saved_add(const char *path, const struct saved_line *line, struct error *error);
/* Remove each such line and keep all else. False without an error if there is none. */
bool saved_remove(const char *path, const struct saved_line *line, struct error *error);
