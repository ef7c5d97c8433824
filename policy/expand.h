/* From a value as written to the values that it stands for. */
#pragma once

#include "policy/setting.h"

/*
 * Append one setting for each item of `written`, without quotes and "?", and with ${NAME} and "~"
 * expanded. Paths start at `base`. An optional item with an unset variable gives none.
 */
void setting_expand(const struct setting *written, const char *base, settings *out);
/* `text` without the quotes around it, if it has them. The caller frees it. */
char *unquote(const char *text);
