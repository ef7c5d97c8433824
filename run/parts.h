/* The parts of every run. */
#pragma once

#include "run/run.h"

/* Checks the inherited descriptors, and keeps those that the arguments name. */
extern const struct run_part streams_part;
/* Creates caches and states, and keeps shared files in step. */
extern const struct run_part stores_part;
/* Stands in for the mounts under isolation = landlock. It comes after every other part. */
extern const struct run_part flat_part;
/* Explains what the user would otherwise have to guess. */
extern const struct run_part hints_part;
