/* The client's side of the command's pty, and the caller's terminal. */
#pragma once

#include <poll.h>

#include "run/sandbox/exec.h"

/* Mark the standard streams that are the caller's terminal, and note its modes and size. */
void pty_describe(struct exec_request *request);
void pty_open(int master);
/* Set the terminal's modes, and fill two entries for poll(). Returns the timeout for it. */
int pty_events(struct pollfd events[2]);
void pty_step(const struct pollfd events[2]);
/* Pass the terminal's size on. False if there is no pty. */
bool pty_resize(void);
/* Show what the command has written so far, and put the modes back. True if they were raw. */
bool pty_release(void);
