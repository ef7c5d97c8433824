/* Digests, from libmd: OpenSSL takes longer to load than a whole sandbox takes to build. */
#include "base/digest.h"

#include <sha1.h>
#include <sha2.h>

struct digest digest_sha256(const void *bytes, size_t len)
{
	struct digest digest;

	SHA256Data(len ? bytes : "", len, digest.hex);
	return digest;
}

struct digest digest_sha1(const void *bytes, size_t len)
{
	struct digest digest;

	SHA1Data(len ? bytes : "", len, digest.hex);
	return digest;
}

void hex_encode(char *out, const uint8_t *bytes, size_t len)
{
	for (size_t i = 0; i < len; i++) {
		*out++ = "0123456789abcdef"[bytes[i] >> 4];
		*out++ = "0123456789abcdef"[bytes[i] & 15];
	}
	*out = '\0';
}
