/* Reading words that are quoted as for the shell. Pure; distrusts the text. */
#include "base/text/words.h"

char *shell_word(const char **text, const char *ends)
{
	struct buf word = { 0 };
	const char *at = *text;

	for (char quote = '\0'; *at && (quote || !strchr(ends, *at)); at++) {
		if (*at == quote)
			quote = '\0';
		else if (!quote && (*at == '\'' || *at == '"'))
			quote = *at;
		else if (*at == '\\' && at[1] &&
		         (!quote || (quote == '"' && strchr("\"\\$`", at[1]))))
			buf_putc(&word, *++at);
		else
			buf_putc(&word, *at);
	}
	*text = at;
	return buf_take(&word);
}
