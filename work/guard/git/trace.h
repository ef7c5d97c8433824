/* What git did inside, from its own log (GIT_TRACE2). A sandbox can write anything there. */
#pragma once

#include "run/run.h"
#include "work/scanner.h"

/* Before the sandbox starts: have git keep its log, unless the user has it sent elsewhere. */
void trace_enable(struct env_policy *env);
/* When the mounts are made: give the log a place. */
void trace_begin(const struct run *run);
/* Whether git was told to keep the log that trace_read() reads. */
bool trace_is_enabled(const struct env_policy *env);
/* The last 64 MiB of it. */
struct trace trace_read(const struct run *run);
