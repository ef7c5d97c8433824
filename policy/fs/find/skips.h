/* Finding what an overlay leaves out: the matches of "overlay-skip" and "overlay-screen" lines. */
#pragma once

#include "policy/fs/keys.h"

/*
 * The real paths that `rule` leaves out, where `dir` is the real form of its path. The strings live
 * until exit. It changes nothing on the host.
 */
strings skips_find(const struct path_rule *rule, const char *dir);
/* Keep what was found, so that the next start need only compare times. */
void skips_save(void);

/* Pure. Whether a tool has written a login here: an Authorization value, or one in a URL. */
bool bytes_hold_login(const char *bytes, size_t len);
