/* Reading words that are quoted as for the shell. Nothing is expanded. */
#pragma once

#include "base/mem.h"

/*
 * The word at *text without its quotes, up to the first of `ends` that is not quoted. Moves *text
 * there. The caller frees the word.
 */
NEVER_NULL char *shell_word(const char **text, const char *ends);
