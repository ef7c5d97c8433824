/* Reading a few named values from a program's settings, which may hold credentials. */
#pragma once

#include "policy/toolconfig/tree.h"

struct policy;

#define LOOKUP_VALUES_MAX 256
#define LOOKUP_VALUE_MAX 16384

struct lookup_value {
	char name[256];
	char text[LOOKUP_VALUE_MAX + 1];
};

/* It has a mapping of its own, so that nothing of it is left on the heap, which init inherits. */
struct lookup_values {
	const char *problem; /* why there may be more than these; or NULL */
	size_t len;
	struct lookup_value at[LOOKUP_VALUES_MAX];
};

/* What to look for, and where. */
struct lookup_query {
	const char *path; /* of a file; NULL if there is `text` */
	const char *text;
	scan_fn *scan;
	const char *keys; /* as for a filter */
	/* If set, this reads in place of `scan`, and each item of a list has the list's name. */
	tree_parse_fn *parse;
};

/* NULL if there is no such file, the user may not read it, or it mentions none of the keys. */
struct lookup_values *lookup_settings(const struct lookup_query *query);
void lookup_values_free(struct lookup_values *values);

/*
 * The absolute path that the user's settings hold at `where`, which is SETTINGS:KEY. NULL if they
 * hold none, or if this run could change them. The caller frees it.
 */
char *path_in_settings(const struct policy *policy, const char *where);
/*
 * Whether this run could change the file, as when the workspace is a folder of dotfiles. One run
 * must not choose a path for the next.
 */
bool settings_are_steerable(const struct policy *policy, const char *settings_file);
