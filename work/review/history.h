/* The commits that a review holds. */
#pragma once

#include "work/review/changes.h"

/*
 * Append what `git log` prints, with `options`, for the commits that only the held branches and
 * HEADs reach. False, with the reason in `out`, if git cannot tell.
 */
bool history_log(const struct review *review, const struct changes *changes,
                 const char *const *options, struct buf *out);
/* Would a chosen ref lead to an object that neither side has? False also if git cannot run. */
bool history_is_broken(const struct review *review, const struct changes *changes,
                       struct buf *reason);
