/*
 * Ending the process at an error, for commands and for the set-up of a run. Nothing else in policy/
 * may use these, nor may the planner: the monitor must outlive a rule that fails.
 */
#pragma once

#include "policy/error.h"

struct setting;

/* Print "file:line: text" and exit. */
NORETURN void error_die(const struct error *error);
/* error_die(), if anything has failed. */
void die_on_error(const struct error *error);
/* Like origin_fail() and setting_fail(), but they exit. */
NORETURN void origin_die(const struct origin *from, const char *format, ...) PRINTF(2);
NORETURN void setting_die(const struct setting *setting, const char *format, ...) PRINTF(2);
