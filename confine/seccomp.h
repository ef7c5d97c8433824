/* System call filters, compiled at build time by the *.gen.c programs beside this file. */
#pragma once

#include <linux/filter.h>

#include "base/common.h"

/* Sets no_new_privs and loads a compiled filter. Dies on failure. */
void seccomp_load_filter(const struct sock_filter *filter, size_t len);
enum seccomp_options {
	SECCOMP_NO_GROUP_SIGNALS = 1 << 0, /* refuse kill(0, ...) */
	SECCOMP_NESTING = 1 << 1,          /* allow user namespaces and mounts */
	SECCOMP_ON_HOST = 1 << 2,     /* refuse what only a namespace would keep from the host */
	SECCOMP_NO_TRUNCATE = 1 << 3, /* by name, or by opening for reading */
	SECCOMP_NO_UNIX_DATAGRAMS = 1 << 4,
	SECCOMP_NO_UNIX = 1 << 5, /* but in pairs */
	SECCOMP_NO_INTERNET = 1 << 6,
	SECCOMP_BROKERED = 1 << 7,  /* hand socket(), listen() and connect() to a listener */
	SECCOMP_ONE_GROUP = 1 << 8, /* no process leaves its group, so one signal ends them all */
	SECCOMP_REPORTED = 1 << 9,  /* hand a listener some refused calls, if one can be had */
	SECCOMP_HEAR_LISTEN = 1 << 10, /* with that, hand it listen() too */
};

struct owners;

/*
 * The filters of the sandbox, with that of confine/owners.h unless `owners` is NULL. Returns the
 * listener, or -1 if there is none. Dies on failure.
 */
int seccomp_enforce(unsigned options, const struct owners *owners);
/* Load a filter that hands calls over. Returns its listener, or -1. */
int seccomp_listen(const struct sock_filter *filter, size_t len);
