/*
 * Working on an agent's own folder. A state takes that folder's place inside, and the host's holds
 * a login and other projects' history. So the run gets a copy beside it as its workspace, with only
 * the user's own work and what git has already, and with the same git directory. When the run
 * ends, changes to the user's own work go back, and all others are held.
 */
#pragma once

#include "run/run.h"

/* The `move_workspace` of a request. It does nothing for any other workspace. */
void setup_copy_open(struct policy *policy);

extern const struct run_feature setup_copy_feature;
