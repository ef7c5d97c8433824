/*
 * Watching directories from the monitor's loop. It uses F_NOTIFY, because inotify has a small
 * limit for each user and takes milliseconds to close.
 *
 * A watch fires once. To hear of more, watch again and then look: that way no change is missed,
 * and the caller sets the pace instead of a sandbox.
 */
#pragma once

#include "base/loop.h"

#define WATCH_NAMES (DN_CREATE | DN_DELETE | DN_RENAME)
#define WATCH_CONTENT (WATCH_NAMES | DN_MODIFY)

/* Have the loop call `fn` after the next change in `dir`, which is reached through no symlink. */
bool watch_once(const char *dir, int events, loop_fn *fn);
/* The same for a folder that is open for reading, or -1. It takes the descriptor. */
bool watch_once_take(int dir, int events, loop_fn *fn);
/* End every watch_once() that would call `fn`. */
void watch_clear(loop_fn *fn);

/*
 * Watch the open folder `fd`, adding to the events that it already waits for. `fn` is called in
 * the middle of other work, so it should only take note. End the watch with watch_close().
 */
bool watch_folder(int fd, int events, loop_fn *fn, void *data);
void watch_close(int fd);
/* Deal now with the watches that have fired, without waiting for the loop. */
void watch_collect(void);

/*
 * Whether this kernel sees every change to the file system of `fd`. With FUSE and network file
 * systems it sees only those made through this mount, so the caller has to poll.
 */
bool watch_sees_all(int fd);
