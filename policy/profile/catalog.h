/* Looking into profiles that the run has not loaded. Lines are as written, and not applied. */
#pragma once

#include "policy/toolconfig/keys.h"

/* The lines that "-p NAME" would add. None if there is no such profile, or it cannot be read. */
settings catalog_read(const char *name);
/* The lines of config.ini and of every named profile. One that cannot be read sets `error`. */
settings catalog_read_all(struct error *error);
/* The [settings] sections of the built-in profiles that have a seed. NULL on an error. */
const tool_list *catalog_builtin_seeds(struct error *error);
