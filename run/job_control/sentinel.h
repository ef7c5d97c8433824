/*
 * Ending a paused run with a signal. The terminal sends Ctrl-C to the command's process group
 * alone, where it would stay pending. So during a pause a child of job control, the sentinel, waits
 * in that group and tells the monitor.
 */
#pragma once

#include "run/job_control/main.h"

/* Put the sentinel into this process group, or for 0 remove it. */
void sentinel_post(const struct job_control *job, pid_t group);
/* Tell the monitor of a signal, if it is one that asks a program to end. */
void sentinel_report(const struct job_control *job, int signal);
