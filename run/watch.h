/*
 * Watching directories from the supervisor's loop. It uses F_NOTIFY, because inotify has a small
 * limit for each user and takes milliseconds to close.
 */
#pragma once

#include "base/loop.h"

#define WATCH_NAMES (DN_CREATE | DN_DELETE | DN_RENAME)
#define WATCH_CONTENT (WATCH_NAMES | DN_MODIFY)

/*
 * Call `fn` once, soon after the next change in `dir`; then watch again. Returns the descriptor,
 * which ends the watch when given to watch_close(), or -1. Follows no symlink.
 */
int watch_open(int base, const char *dir, int events, loop_fn *fn, void *data);
void watch_close(int *fd);
