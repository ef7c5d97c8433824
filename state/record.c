/* Reading and writing records. Runs outside; a record may be cut short, or from a later release. */
#include "state/record.h"

#include <stdarg.h>

#include "base/fd.h"

const char *record_read(int dir, const char *path, const char *header, size_t limit,
                        struct buf *out)
{
	return read_file(dir, path, limit, out) ? skip_prefix(buf_str(out), header) : NULL;
}

__attribute__((format(printf, 5, 0))) static bool write_text(int dir, const char *name,
                                                             bool durable, const char *header,
                                                             const char *format, va_list args)
{
	auto_buf struct buf text = { 0 };

	buf_puts(&text, header);
	buf_vprintf(&text, format, args);
	return (durable ? replace_file_durably : replace_file)(dir, name, text.data, text.len,
	                                                       0600);
}

bool record_write(int dir, const char *name, const char *header, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	bool written = write_text(dir, name, false, header, format, args);
	va_end(args);
	return written;
}

bool record_write_durably(int dir, const char *name, const char *header, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	bool written = write_text(dir, name, true, header, format, args);
	va_end(args);
	return written;
}

/* Whether `text` starts with `header`, but for a higher version. */
static bool is_newer(const char *text, const char *header)
{
	size_t name_len = (size_t)(strrchr(header, ' ') + 1 - header);

	if (strncmp(text, header, name_len) != 0)
		return false;

	const char *version = text + name_len;
	size_t digits = strspn(version, "0123456789");
	return digits && version[digits] == '\n' &&
	       strtoull(version, NULL, 10) > strtoull(header + name_len, NULL, 10);
}

struct fault_text record_fault(const char *text, const char *header, const char *fix)
{
	bool newer = is_newer(text, header);
	const char *before_fix = newer ? ", or " : "; ";
	struct fault_text fault;

	snprintf(fault.text, sizeof(fault.text), "%s%s%s",
	         newer ? "is from a newer sbx; upgrade sbx" : "is damaged", fix ? before_fix : "",
	         fix ? fix : "");
	return fault;
}
