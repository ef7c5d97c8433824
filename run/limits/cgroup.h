/* A control group for one run, where cgroup v2 gives the user a place to make one. */
#pragma once

#include "run/run.h"

/* Do systemd's rules let sbx make groups in `group`? `root` is where the groups are mounted. */
bool cgroup_is_delegated(const char *root, const char *group, bool under_systemd);

/* Whether cgroup_create() is likely to succeed. Creates nothing. */
bool cgroup_available(void);
/* Make a group with the run's `memory` and `processes`, before sbx has any child. */
bool cgroup_create(const struct run *run);
bool cgroup_enter(pid_t pid);
/* Begin to freeze the group, or thaw it. False if the run has none. */
bool cgroup_freeze(bool frozen);
/* Whether the freezing has reached every process. */
bool cgroup_is_frozen(void);

struct cgroup_report {
	bool out_of_memory, out_of_processes;
	uint64_t peak_memory;
};

/* When nothing is left inside: read what happened, and remove the group. */
struct cgroup_report cgroup_remove(void);
