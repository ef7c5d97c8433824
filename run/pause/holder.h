/* The thread of the monitor that holds a paused run. None of these blocks. */
#pragma once

#include "run/run.h"

/* How long it tries. */
#define HOLD_SECONDS 3

enum holder_state {
	HOLDER_GONE, /* and nothing is held */
	HOLDER_WORKING,
	HOLDER_HOLDS,
};

struct holder_report {
	const char *method;   /* "cgroup" or "ptrace" */
	pid_t terminal_group; /* once it holds; see family_terminal_group() */
	char obstacle[256];   /* once it has gone: why it gave up, if it did */
};

/* False with errno set. If it later loses its hold, it sends PAUSE_SIGNAL to the monitor. */
bool holder_start(const struct run *run);
void holder_release(void);
/* Call this every few milliseconds for as long as it says HOLDER_WORKING: it also wakes the thread.
 */
enum holder_state holder_poll(void);
const struct holder_report *holder_report(void);
