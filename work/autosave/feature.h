/* When a run takes snapshots: before the command, while the workspace changes, and at the end. */
#pragma once

#include "run/run.h"

/* Takes the first, and decides whether there are more. */
extern const struct run_feature first_snapshot_feature;
/* Takes the others. */
extern const struct run_feature snapshots_feature;
