/* Certificates in PEM text, and in the JKS files that every Java reads. No I/O. */
#pragma once

#include "base/mem.h"

struct pem_block {
	const char *start;
	const char *base64;
	size_t len; /* of `base64` */
};

/* Find the next certificate, and return the text after it; NULL if there is none. */
const char *pem_next(const char *text, struct pem_block *block);
/* A store with the entries of `base`, if given, and the certificates. False if `base` is not JKS.
 */
bool keystore_write(const struct buf *base, const char *pem, struct buf *out);
