/* Errors that name the line or flag that caused them. */
#include "policy/error.h"

char *origin_text(const struct origin *from)
{
	return from->line ? xasprintf("%s:%d", from->file, from->line) : xstrdup(from->file);
}

bool origin_fail(struct error *error, const struct origin *from, const char *format, ...)
{
	struct buf text = { 0 };
	va_list args;

	if (error->text)
		return false;
	va_start(args, format);
	buf_vprintf(&text, format, args);
	va_end(args);
	error->text = buf_take(&text);
	if (from)
		error->from = *from;
	return false;
}
