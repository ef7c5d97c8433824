/* Printing an error with its origin, and exiting. */
#include "policy/die.h"

#include "base/err.h"
#include "policy/profile/setting.h"

void error_die(const struct error *error)
{
	if (error->from.file)
		die("%s: %s", origin_text(&error->from), error->text);
	die("%s", error->text);
}

void die_on_error(const struct error *error)
{
	if (error->text)
		error_die(error);
}

void origin_die(const struct origin *from, const char *format, ...)
{
	struct buf text = { 0 };
	va_list args;

	va_start(args, format);
	buf_vprintf(&text, format, args);
	va_end(args);
	error_die(&(struct error){ .from = *from, .text = buf_take(&text) });
}

void setting_die(const struct setting *setting, const char *format, ...)
{
	struct error error = { 0 };
	struct buf text = { 0 };
	va_list args;

	va_start(args, format);
	buf_vprintf(&text, format, args);
	va_end(args);
	setting_fail(&error, setting, "%s", buf_str(&text));
	error_die(&error);
}
