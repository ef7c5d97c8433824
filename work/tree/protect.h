/* Which changes touch protected paths. It goes by names alone, since the paths may not exist. */
#pragma once

#include "work/tree/changes.h"

/* What the policy protected, or freed, when a run began. */
struct protected_path {
	const char *path;
	const char *glob; /* a pattern below `path`, or NULL */
	bool protects;
	bool guarded; /* it protects, but lets vouched content through */
};

typedef VEC(struct protected_path) protected_path_list;

struct protection {
	const char *workspace;
	const char *packages; /* the folders that the guard does not search, or NULL */
	const protected_path_list *paths;
};

bool is_protected(const struct protection *rules, const struct change *change);
/* Is it protected by "guard" lines alone, so that vouched content may pass? */
bool is_only_guarded(const struct protection *rules, const struct change *change);
