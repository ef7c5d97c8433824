/* Undoing a run: bringing a workspace back to one of its snapshots. Runs outside. */
#pragma once

#include "base/mem.h"

/* What `--diff` gives as the run of its snapshot of the present. */
#define UNDO_DIFF_RUN "diff"

struct undo_request {
	const char *workspace;
	const char *run; /* an id, or NULL for the latest run that changed any of the paths */
	uint32_t to;     /* a snapshot's number, or 0 for the one from before the run */
	strings paths;   /* real ones; none for all */
	bool overwrite;
	const char *options; /* the words that advice needs to reach this workspace, or "" */
};

/* These die on errors. False, having said why, on a conflict or if something was left out. */
bool undo_run(const struct undo_request *request);
bool undo_diff(const struct undo_request *request);
/* For a run: die if an undo is at work in its workspace, above it or beneath it. */
void undo_require_none(const char *workspace);
/* The workspace's snapshots. Dies if they cannot be read. */
struct snapshot_store *undo_open(const char *workspace);
/* The ids of the workspace's runs and undos that have snapshots, the oldest first. */
strings undo_run_ids(const char *workspace);
