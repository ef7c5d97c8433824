/* Base64. Pure. */
#include "base/text/base64.h"

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void base64_encode(struct buf *out, const void *bytes, size_t len)
{
	const uint8_t *in = bytes;

	for (size_t at = 0; at < len; at += 3) {
		char group[4] = { '=', '=', '=', '=' };
		uint32_t bits = 0;

		for (size_t i = 0; i < 3; i++)
			bits = bits << 8 | (at + i < len ? in[at + i] : 0);
		for (size_t i = 0; i < 4 && at + i <= len; i++)
			group[i] = digits[bits >> (18 - 6 * i) & 63];
		buf_add(out, group, sizeof(group));
	}
}

bool base64_decode(struct buf *out, const char *text, size_t len)
{
	uint32_t bits = 0, count = 0;
	bool padded = false;

	for (size_t i = 0; i < len; i++) {
		const char *digit = text[i] ? strchr(digits, text[i]) : NULL;

		padded |= text[i] == '=';
		if (text[i] == '=' || text[i] == '\n' || text[i] == '\r')
			continue;
		if (!digit || padded)
			return false;
		bits = bits << 6 | (uint32_t)(digit - digits);
		count += 6;
		if (count >= 8) {
			count -= 8;
			buf_putc(out, (char)(bits >> count));
		}
	}
	return count < 6;
}
