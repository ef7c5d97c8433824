/* Which features a run has, and in what order. */
#pragma once

#include "run/run.h"

/* The usual features, then `extra`. Both lists end with NULL, and `extra` may be NULL. */
const struct run_feature *const *choose_features(const struct policy *policy,
                                                 const struct run_feature *const *extra);
/* `sbx --service NAME ARGUMENTS`; see run/service/service.h. Returns the exit status. */
int call_service(const char *name, char **arguments);
