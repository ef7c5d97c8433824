/* Running the user's command for a question or a refusal, as `sbx watch --notify` does. */
#pragma once

#include "base/json.h"

/* Each kind has its own rate, so that a flood of refusals cannot hold back a question. */
enum notice_kind {
	NOTICE_QUESTION,
	NOTICE_REFUSAL,
	NOTICE_KINDS
};

/* Take the command, split as by the shell but with nothing expanded. Dies if it cannot be used. */
void notify_start(const char *command);
/* Tell of a live run, by its start record. The command is dropped if that run can change it. */
void notify_add_run(const json_t *start);
/* The same for a later record, which may be of a grant to write. */
void notify_add_record(const json_t *record);
/* Run it with two more arguments, and `record` as its input. Each must start with sbx's words. */
void notify(enum notice_kind kind, const char *title, const char *text, const json_t *record);
