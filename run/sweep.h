/* Caches whose workspace has gone. */
#pragma once

#include "run/archive.h"

/* Delete them, calling `each` with the workspace's path. A cache of a live run stays. */
struct freed sweep_caches(bool dry_run, void (*each)(const char *workspace, uint64_t bytes));
