/* Which git settings that were made inside may go to the host, and writing them there. */
#pragma once

#include "work/config.h"

/*
 * Write the harmless differences between `host` and `inside` to the config at `pending->path`, if
 * that still holds `host`, and add all others to `pending`. If a value of the host's is replaced or
 * removed, the old file goes to `kept`. False, with errno as from config_swap(), if writing failed.
 */
bool writeback(struct pending *pending, const struct git_file *host, const struct git_file *inside,
               struct quarantine *kept);
