/* Digests as lower-case hexadecimal text. */
#pragma once

#include "base/common.h"

struct digest {
	char hex[65];
};

struct digest digest_sha256(const void *bytes, size_t len);
/* Only for comparing with git's object names. */
struct digest digest_sha1(const void *bytes, size_t len);
/* Write 2 * len digits and a NUL. */
void hex_encode(char *out, const uint8_t *bytes, size_t len);
