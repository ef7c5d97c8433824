/*
 * A plan carried out without mounts, for isolation = landlock. The host's paths stay where they
 * are, and Landlock allows those that the plan would mount. What would be private is built at the
 * same path beneath a temporary directory.
 */
#pragma once

#include "fs.h"

/* Fail at a rule of the user's that cannot be enforced. Returns the default ones that are not. */
strings files_check(const struct policy *policy, const struct fs_plan *plan, struct error *error);
/*
 * Make the temporary directory, point the environment at it, and return its path. Dies on failure.
 */
char *files_build(const struct policy *policy, const struct fs_plan *plan, struct env_policy *env);
/* `text`, with sbx's own files named at their place in that directory. The caller frees it. */
char *files_relocate(const char *text, const char *private_dir);
/* Make arguments that sbx chose, and that name its own files, lead into that directory. */
void files_point_arguments(char **argv, const char *private_dir);
/* Add the Landlock rules. */
void files_allow(const struct policy *policy, const struct fs_plan *plan, const char *private_dir,
                 int ruleset);
