/* Printing the answer of `sbx why`: a line at a time, or at the end as one JSON object. */
#pragma once

#include "run/grant/request.h"

void why_as_json(void);
/* The first line, with what was asked about. */
void why_verdict(bool allowed, const char *format, ...) PRINTF(2);
/* A further line, such as "rule" or "fix". */
void why_line(const char *label, const char *format, ...) PRINTF(2);
/* Inside a run: the line that asks its owner for this. */
void why_ask(enum grant_kind kind, const char *value);
void why_end(void);
