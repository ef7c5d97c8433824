/* The record of which contents of .sbx.ini the user has approved, one for a repository. */
#pragma once

#include "policy/error.h"

/*
 * `owner` is the repository's common directory, or the workspace. After a failure, which sets
 * `error`, each of these returns false or nothing.
 */
bool trust_check(const char *owner, const char *digest, struct error *error);
bool trust_add(const char *owner, const char *digest, struct error *error);
/* Forget every approval. False if there was none. */
bool trust_revoke(const char *owner, struct error *error);

/*
 * A run is about to replace or remove the workspace's profile, which has this `text`. Keep it, so
 * that the lines which tighten go on applying. False if it cannot be kept.
 */
bool trust_keep_earlier(const char *workspace, const struct buf *text);
/* The texts that are kept, each ending in a NUL. They live until exit. */
strings trust_earlier(const char *workspace, struct error *error);
/* False if none was kept. */
bool trust_forget_earlier(const char *workspace, struct error *error);
