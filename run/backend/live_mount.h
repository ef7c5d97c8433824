/* The `mount` operation of the back end with namespaces. */
#pragma once

#include "run/backend.h"

bool live_mount_apply(const struct run *run, const struct live_mount *live);
