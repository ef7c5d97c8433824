/* JSON output, on jansson. */
#pragma once

#include <jansson.h>

#include "base/mem.h"

/* A string from any bytes: what is not UTF-8 is written as \xNN. NULL gives null. */
json_t *json_text(const char *text);
json_t *json_strings(const strings *list);
/* Print `value` on standard output, in ASCII, and release it. */
void json_print(json_t *value);
