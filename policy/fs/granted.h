/* A path that is granted while the run goes on, and the restrictions that come with it. */
#pragma once

#include "policy.h"

/* Where a granted path appears if it cannot have its own place. */
#define GRANTS_DIR "/run/sbx/grants"

/* What one grant adds to a policy. It lives until exit. */
struct granted {
	const char *real;
	mode_t mode; /* the file type */
	bool writable;
	VEC(struct resolved_rule) places;
	VEC(struct path_rule) rules; /* the default's, as they apply to this folder */
};

/* Resolve the path as a flag would be, and refuse what a restriction in `now` takes away. */
bool granted_check(const struct policy *now, const char *path, bool writable,
                   struct granted *granted, struct error *error);
/*
 * After that, fill in its places. The restrictions of `start`, the policy that the run began with,
 * are resolved afresh. A folder also gets those that the default gives a workspace.
 */
bool granted_resolve(const struct policy *start, struct granted *granted, struct error *error);
/* A copy of a policy whose view and path rules can be added to. */
struct policy granted_begin(const struct policy *start);
/* Add a grant to such a copy, with `prefix` before each path. Then call granted_finish(). */
void granted_add(struct policy *copy, const struct granted *granted, const char *prefix);
void granted_finish(struct policy *copy);
/* Free the copy's own arrays. */
void granted_release(struct policy *copy);
/* Whether a live grant is what shows this real path. */
bool granted_shows(const struct view *view, const char *path);
/* Whether one of the two paths is the other, or lies beneath it. */
bool paths_overlap(const char *a, const char *b);
