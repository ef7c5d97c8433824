/* Lines of words between spaces, for records. A word may hold any byte but NUL. */
#pragma once

#include "base/mem.h"

/* Append a space and the word. */
void put_word(struct buf *out, const char *word);
/* Cut the next word from a line, in place. "" if there is none. */
char *take_word(char **line);
int64_t take_number(char **line);
