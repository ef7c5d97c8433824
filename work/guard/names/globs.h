/* Guarded names that no rule spells out: new matches of a glob, and those in subfolders. */
#pragma once

#include "work/guard/internal.h"

/* Queue a job for each folder in which a "guard" glob starts. */
void globs_begin(const struct guard *guard);
/* The command has ended: judge the matches in subfolders that it may have written. */
/* Around a change of the view: judge what live grants hold, and then survey what is new. */
void globs_search_granted(const struct guard *guard);
void globs_follow_view(const struct guard *guard);
void globs_end(const struct guard *guard);
