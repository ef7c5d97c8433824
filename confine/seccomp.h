/* System call filters, compiled at build time by the *.gen.c programs beside this file. */
#pragma once

#include <linux/filter.h>

#include "base/common.h"

/* Sets no_new_privs and loads a compiled filter. Dies on failure. */
void seccomp_load_filter(const struct sock_filter *filter, size_t len);
enum seccomp_options {
	SECCOMP_NO_GROUP_SIGNALS = 1 << 0, /* refuse kill(0, ...) */
};

/* The filters of the sandbox. */
void seccomp_enforce(unsigned options);
