/* The hosts and secrets of the servers that the user's settings name. */
#pragma once

#include "policy/toolconfig/tree/filter.h"

/* Each returns NULL, or why the setting will not work inside, with the fix. The caller frees it. */
char *server_allow(struct policy *policy, const char *address, bool foreign);
char *server_add_secret(struct policy *policy, const struct settings_copy *copy,
                        const struct finding *finding);
