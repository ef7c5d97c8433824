/* Folders whose file system does not answer, such as a stopped FUSE server's. */
#pragma once

#include "policy.h"

/*
 * Take them out of PATH, the command's and sbx's own, with a message. Any look at one would hang.
 */
void drop_dead_search_dirs(struct policy *policy);
/* Those of the folders that do not answer. It takes over `dirs`, and frees the other strings. */
strings dead_among(const struct policy *policy, strings dirs);
/* For one absolute path, in a process that lives on. It waits two seconds at most. */
bool is_on_dead_mount(const struct policy *policy, const char *path);
