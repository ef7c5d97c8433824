/* Words in the lines of a record. Pure. */
#include "state/words.h"

void put_word(struct buf *out, const char *word)
{
	buf_putc(out, ' ');
	for (; *word; word++) {
		if (strchr(" \n%", *word))
			buf_printf(out, "%%%02x", *word);
		else
			buf_putc(out, *word);
	}
}

char *take_word(char **line)
{
	static char none[1];
	char *word = *line ? strsep(line, " ") : none, *to = word;

	for (const char *from = word; *from; from++) {
		*to = *from;
		if (*from == '%' && from[1] && from[2]) {
			*to = (char)strtol((char[]){ from[1], from[2], '\0' }, NULL, 16);
			from += 2;
		}
		to++;
	}
	*to = '\0';
	return word;
}

int64_t take_number(char **line)
{
	return strtoll(take_word(line), NULL, 10);
}
