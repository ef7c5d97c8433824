/* Relaying signals to init, and stopping when the command stops. */
#pragma once

#include "run/job_control/main.h"

/* Returns a descriptor that is readable when relay_signals() has work. */
int relay_begin(void);
/* Pass on the signals that have come. */
void relay_signals(const struct job_control *job);
/* Act on what init has sent, which may stop this process. False once the command has ended. */
bool relay_news(const struct job_control *job);
/* The command has ended: put the terminal back, if that has not been done. */
void relay_end(const struct job_control *job);
/* Stop until continued, or until `channel` has news. False if the kernel would not stop the group.
 */
bool stop_with_command(int channel, int signal, bool whole_group);
