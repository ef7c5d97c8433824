/*
 * Records: the files that sbx keeps between runs. Each starts with a header, whose last line ends
 * with a space and the format's version, such as "sbx-trust 1\n". A record with NULs is built in a
 * buffer, header first, and stored with replace_file().
 */
#pragma once

#include "base/mem.h"

/* Read a record into an empty `out`. Returns what follows its `header`, or NULL. */
const char *record_read(int dir, const char *path, const char *header, size_t limit,
                        struct buf *out);
/* Replace a record in one step, with mode 0600. The durable one is on disk when this returns. */
bool record_write(int dir, const char *name, const char *header, const char *format, ...) PRINTF(4);
bool record_write_durably(int dir, const char *name, const char *header, const char *format, ...)
	PRINTF(4);

struct fault_text {
	char text[160];
};

/*
 * Why a record that holds `text` cannot be used, to follow its name in a message: "is damaged;
 * FIX", or "is from a newer sbx; upgrade sbx, or FIX". `header` is the format's latest. `fix` may
 * be NULL.
 */
struct fault_text record_fault(const char *text, const char *header, const char *fix);
