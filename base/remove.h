/* Deleting a tree that a sandbox wrote. */
#pragma once

#include "base/common.h"

/*
 * Delete `name` in `dir` and all beneath it, whatever its depth and modes. Follows no symlink and
 * enters no mount. True if it is gone, or was never there; otherwise errno is set.
 */
bool remove_tree(int dir, const char *name);
