/* Paths that no answer could grant. */
#pragma once

#include "run/grant/request.h"
#include "run/run.h"

/* Why not, for the asker; or NULL. The caller frees it. */
char *never_granted(const struct policy *policy, const struct grant_request *request);
