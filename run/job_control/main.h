/*
 * Job control: the process that the caller started. To the caller it stops, continues and dies just
 * as the command does. All other work is left to its child, the monitor, which never stops.
 */
#pragma once

#include "run/job_control/terminal.h"

/* What job control and the monitor both know. */
struct job_control {
	pid_t pid, monitor;
	struct terminal terminal;
	/*
	 * This process's end of the socket between the two. The monitor first sends the descriptors
	 * to close, as a list of ints that ends with -1, and gets a byte back. After that the
	 * socket is the monitor's standard error, and each record is text for the user, END_MARK or
	 * an exit_record.
	 */
	int link;
	/* The channel between job control and init: see run/sandbox/channel.h. */
	int to_init, in_init;
};

/* A record of this one byte says that the monitor has finished the run. It gets a byte back. */
#define END_MARK '\0'

/* The monitor's last record, if job control need not wait for it to exit. */
struct exit_record {
	char mark; /* END_MARK */
	unsigned char code;
};

/*
 * Fork the monitor, unless this is the monitor already. Returns only in the monitor. The sooner it
 * is called, the less memory there is to copy.
 */
const struct job_control *job_control_start(void);
/* In a child of the monitor, before the run starts: let it start a run of its own. */
void job_control_forget(void);
