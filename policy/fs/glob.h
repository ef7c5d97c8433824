/* Globs in path rules: expanding many in one walk, and matching one against a name alone. */
#pragma once

#include "policy/fs/keys.h"

#define GLOB_MATCHES_MAX 4096

struct glob_match {
	const struct path_rule *rule;
	const char *path;
};

typedef VEC(struct glob_match) glob_matches;

/* What exists and matches the rules that have a glob, but for skips. An error cuts it short. */
glob_matches glob_expand(const struct path_rule *rules, size_t count, struct error *error);
/* Pure. Does the glob match the relative `path`, or a folder above it? */
bool glob_covers(const char *glob, const char *path);
/* Pure. Could the glob match something beneath `path`? */
bool glob_passes(const char *glob, const char *path);
/*
 * For a glob that starts above a folder, which lies at `way` below the rule's path: add rules that
 * match in the folder `twin` what the glob matches in that one.
 */
void glob_mirror(struct fs_policy *fs, struct path_rule rule, const char *way, const char *twin);
