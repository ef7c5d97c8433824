/* Files that ordinary work must be able to change, and that also run outside the sandbox. */
#pragma once

#include "base/common.h"

/* What the path is, in a word or two, or NULL. It starts at the workspace. Pure. */
const char *runs_outside(const char *relative_path);
/* The names that it knows, one by one; NULL after the last. */
const char *runs_outside_name(size_t index);
