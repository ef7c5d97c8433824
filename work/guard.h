/* The guard: keeps the files that run later protected while both sides change the workspace. */
#pragma once

#include "run/run.h"

/*
 * Since when no guard may have judged what was written in the workspace: the start of a killed run
 * that no other has followed, or the last moments of a live one. 0 if there is neither.
 */
int64_t guard_unjudged_since(const char *workspace);
/* Is the real `path` a guarded one that has changed or moved since that time? */
bool guard_is_unjudged(const struct policy *policy, const char *path, int64_t since);

extern const struct run_feature guard_feature;
