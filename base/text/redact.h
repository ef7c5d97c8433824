/* Keeping credentials out of what is stored. */
#pragma once

#include "base/mem.h"

#define REDACTED "***"

/* Whether a variable, option, header or file of this name is likely to hold a credential. */
bool name_suggests_secret(const char *name, size_t len);
/* The same for a file or folder, by the endings and names that credential files have too. */
bool file_name_suggests_secret(const char *name);
/*
 * `text` without the `known` values, the user, password and query of any URL, and what follows a
 * name that suggests a secret. The caller frees it.
 */
char *redact(const char *text, const strings *known);
/* The same for one word of a command, which the word before may name as a secret. */
char *redact_argument(char *const *argv, char *const *word, const strings *known);
