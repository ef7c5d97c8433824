/* A bounded reader of big-endian bytes. A read that does not fit fails and consumes nothing. */
#pragma once

#include "base/common.h"

struct cursor {
	const uint8_t *at;
	size_t left;
};

/* Split off the next `len` bytes; `part` may be NULL to skip them. */
static inline bool cur_take(struct cursor *cursor, size_t len, struct cursor *part)
{
	if (len > cursor->left)
		return false;
	if (part)
		*part = (struct cursor){ cursor->at, len };
	cursor->at += len;
	cursor->left -= len;
	return true;
}

/* An unsigned number of one to four bytes. */
static inline bool cur_uint(struct cursor *cursor, size_t size, uint32_t *value)
{
	struct cursor part;

	if (!cur_take(cursor, size, &part))
		return false;
	*value = 0;
	for (size_t i = 0; i < size; i++)
		*value = *value << 8 | part.at[i];
	return true;
}

/* Bytes that follow their own length, which is a number of `size` bytes. */
static inline bool cur_vector(struct cursor *cursor, size_t size, struct cursor *part)
{
	struct cursor rest = *cursor;
	uint32_t len;

	if (!cur_uint(&rest, size, &len) || !cur_take(&rest, len, part))
		return false;
	*cursor = rest;
	return true;
}
