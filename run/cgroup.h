/* A control group for one run, where cgroup v2 gives the user a place to make one. */
#pragma once

#include "run/run.h"

/* Whether cgroup_create() is likely to succeed. Creates nothing. */
bool cgroup_available(void);
/* Make a group with the run's `memory` and `processes`, before sbx has any child. */
bool cgroup_create(const struct run *run);
bool cgroup_enter(pid_t pid);

struct cgroup_report {
	bool out_of_memory, out_of_processes;
	uint64_t peak_memory;
};

/* When nothing is left inside: read what happened, and remove the group. */
struct cgroup_report cgroup_remove(void);
