/* `sbx pause` and `sbx resume`, in the monitor. */
#pragma once

#include "run/run.h"

extern const struct run_feature pause_feature;

/* Why nothing may be started in the run now, or NULL if it is running. */
const char *pause_refusal(void);
/* Let a paused run go on, because it is about to end. Does not wait. */
void pause_cancel(void);
/* The same, and wait until nothing is held: for when the event loop has ended. */
void pause_cancel_and_wait(void);
