/* The steps by which the monitor's helpers give up what the monitor has. */
#pragma once

#include "base/mem.h"

/*
 * Take this name, leave the terminal's reach, and close every descriptor above standard error but
 * `fds`. Every variable but `variables`, which ends with NULL, is wiped from memory.
 */
void confinement_detach(const char *name, const int *fds, size_t count,
                        const char *const *variables);
/* A Landlock ruleset that can read the system's libraries, settings and certificates. */
int confinement_ruleset(void);
/* Add a path to it, if that exists. */
void confinement_allow(int ruleset, const char *path, unsigned rights);
/* Drop the capabilities, but for those in the mask `kept`, and enforce the ruleset. */
void confinement_enforce(int ruleset, uint32_t kept);
/*
 * All the steps, for a child that has its input in memory. It keeps `output` and no other
 * descriptor, and can then only allocate, write there and exit. It needs no Landlock: no call takes
 * a path.
 */
void confine_parser(const char *name, int output);
