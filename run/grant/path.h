/*
 * The paths that a live run has been granted, as the guard needs them. From the first grant on, the
 * run's policy has them in its view, under their real paths, and run->plan stays that of the start.
 */
#pragma once

#include "policy/fs/granted.h"
#include "run/run.h"

enum view_change {
	VIEW_WILL_CHANGE,
	VIEW_CHANGED, /* what is new in it is not mounted yet, so all that is there is the user's */
	VIEW_MOUNTED,
};

/* `plan` is that of the view as it is now. There is one subscriber. */
void path_grants_subscribe(void (*fn)(enum view_change change, const struct fs_plan *plan));

/* Whether the run showed this folder of the host's from its start, and so at its own path. */
bool path_grants_shown_at_start(const char *folder);
/*
 * One path of the host's can be in several trees: a grant's, and those that grants have covered,
 * where a process may still be. These two look at, and mount in, each such tree.
 */
bool path_grants_is_bare(const char *path);
bool path_grants_cover(const struct mount *mount);
/* Show the new version of a granted file that the host has replaced. */
bool path_grants_renew(const char *path);
