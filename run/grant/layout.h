/* Where a granted path appears inside, and which mounts it needs. These change nothing. */
#pragma once

#include "policy/fs/granted.h"
#include "run/backend.h"

/* `start` is the policy that the run began with, whose mounts are run->plan. */

/* "" if the path can have its own place, and else GRANTS_DIR. */
const char *layout_prefix(const struct run *run, const struct policy *start,
                          const struct granted *granted);
/* A path of the start's that would keep the grant from expiring in full, or NULL. */
const char *layout_lasting_path(const struct run *run, const struct policy *start,
                                const struct granted *granted, const char *prefix);
/* The graft for a grant. `plan` is that of a view which has it. */
struct graft layout_graft(const struct run *run, const struct granted *granted, const char *prefix,
                          const struct fs_plan *plan);
