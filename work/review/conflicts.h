/*
 * Telling whether the host has changed what a review changes. Nothing is recorded up front, so the
 * host's side of a path is noted in the review's file `base` when the path is first seen held.
 */
#pragma once

#include "work/review/changes.h"

/* The host's git index as it was when a run began. Git never rewrites one in place. */
struct early_index {
	const char *path;
	int fd;
};

/* Scan the review and mark the conflicts; under SCAN_TIDY, save the base. `early` may be NULL. */
bool review_changes(const struct review *review, enum scan_mode mode,
                    const struct early_index *early, struct changes *changes);
