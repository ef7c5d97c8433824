/* What job control, the monitor and init share. */
#pragma once

#include "run/backend.h"
#include "run/job_control/main.h"
#include "run/run.h"

#define each_feature(run, step)                                                                    \
	do {                                                                                       \
		for (const struct run_feature *const *feature = (run)->features; *feature;         \
		     feature++)                                                                    \
			if ((*feature)->step)                                                      \
				(*feature)->step(run);                                             \
	} while (0)

struct launch {
	struct run *run;
	const struct backend *backend;
	const struct job_control *job;
	struct rlimit descriptors; /* the caller's limit */
	bool lingers; /* init outlasts the monitor, and takes the namespaces down after it */
	bool exited;  /* the command came to an end of its own */
	int channel;  /* this process's end of the one between the monitor and init */
	pid_t group;  /* the one that init founded, or 0 */
	uid_t uid;
	gid_t gid;
};

/* Init: make a process group for a command that would not have led one. */
void init_found_group(struct launch *launch);
/* Init, once confined: start the command and look after it. */
NORETURN void init_serve(struct launch *launch);
/* The monitor: run the event loop until init has gone. */
void monitor_serve(struct launch *launch);
/* The monitor: send init a MESSAGE_EXEC. It fails with EAGAIN while init is behind. */
bool monitor_send_exec(const int *fds, size_t count);
/* The monitor: kill everything inside, and wait for that, unless it has ended. */
void monitor_end_sandbox(void);
/* The monitor, from die(): end the sandbox, and take the `finish` steps that are left. */
void launch_abort(void);

/* From here on, signals arrive through signals_open() alone. */
void signals_block(void);
int signals_open(void);
void signals_restore_for_command(void);
