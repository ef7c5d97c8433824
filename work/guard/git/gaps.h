/* Git settings and hooks that work outside and not inside. */
#pragma once

#include "work/guard/git/trace.h"

/*
 * Before the sandbox starts: make git fail where it would go on without a filter. Returns whether
 * there may be something to report, for which the trace is needed.
 */
bool git_gaps_prepare(const struct policy *policy, struct env_policy *env);
/* Name those that mattered to what git did. With no trace, that is all of them. */
void git_gaps_report(const struct policy *policy, const struct trace *trace);
