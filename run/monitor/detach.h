/* Taking the monitor out of the reach of the terminal and of standard error's reader. */
#pragma once

#include "run/job_control/main.h"
#include "run/run.h"

/* Before init starts: have job control block signals, and close what the command inherits. */
void detach_announce(const struct job_control *job, const struct run *run);
/*
 * After init has started in the caller's group: leave the caller's session, and queue all that is
 * written to standard error for job control to print. A line that finds the queue full is dropped.
 */
void detach(const struct job_control *job);
/* Wait until what is queued has been printed, but not for long: standard error may be blocked. */
void detach_await_printing(const struct job_control *job);
/* After the clean-up: report dropped lines, and say if the monitor will die of `status`. */
void detach_end(const struct job_control *job, int status);
/* Close all files but `kept`, which releases their locks, and have job control exit with `code`. */
void detach_exit(const struct job_control *job, int kept, int code);
