/* Base64 (RFC 4648), for Basic authentication and certificates. */
#pragma once

#include "base/mem.h"

void base64_encode(struct buf *out, const void *bytes, size_t len);
/* Skips line ends. False if anything else is not Base64. */
bool base64_decode(struct buf *out, const char *text, size_t len);
