/* The network's part in a run. */
#pragma once

#include "run/run.h"

extern const struct run_part network_part;
