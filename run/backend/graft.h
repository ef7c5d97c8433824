/* The namespace back end's `graft` and `ungraft`. See run/backend.h. */
#pragma once

#include "run/backend.h"

bool graft_attach(const struct run *run, struct graft *graft);
bool graft_detach(const struct run *run, struct graft *graft);
