/* PEM and JKS. Pure. */
#include "net/keystore.h"

#include <sha1.h>

#include "base/cursor.h"
#include "net/base64.h"

#define PEM_BEGIN "-----BEGIN CERTIFICATE-----"
#define PEM_END "-----END CERTIFICATE-----"

#define JKS_MAGIC 0xfeedfeed
#define JKS_VERSION 2
#define JKS_TRUSTED_CERTIFICATE 2

const char *pem_next(const char *text, struct pem_block *block)
{
	while ((block->start = strstr(text, PEM_BEGIN))) {
		block->base64 = block->start + strlen(PEM_BEGIN);
		text = strchrnul(block->base64, '-');
		block->len = (size_t)(text - block->base64);
		if (skip_prefix(text, PEM_END))
			return text + strlen(PEM_END);
	}
	return NULL;
}

static void put_uint(struct buf *out, size_t size, uint64_t value)
{
	while (size--)
		buf_putc(out, (char)(value >> 8 * size));
}

static void put_sized(struct buf *out, size_t size, const char *bytes, size_t len)
{
	put_uint(out, size, len);
	buf_add(out, bytes, len);
}

static bool put_certificate(struct buf *entries, const struct pem_block *block, uint32_t number)
{
	auto_free char *alias = xasprintf("sbx-%u", number);
	auto_buf struct buf der = { 0 };

	if (!base64_decode(&der, block->base64, block->len))
		return false;
	put_uint(entries, 4, JKS_TRUSTED_CERTIFICATE);
	put_sized(entries, 2, alias, strlen(alias));
	put_uint(entries, 8, 0); /* when it was added */
	put_sized(entries, 2, "X.509", strlen("X.509"));
	put_sized(entries, 4, der.data, der.len);
	return true;
}

/* The format's checksum: the password that every JDK ships with, in UTF-16, and a fixed phrase. */
static void seal(struct buf *store)
{
	static const char salt[] = "\0c\0h\0a\0n\0g\0e\0i\0t"
				   "Mighty Aphrodite";
	uint8_t digest[SHA1_DIGEST_LENGTH];
	SHA1_CTX context;

	SHA1Init(&context);
	SHA1Update(&context, (const uint8_t *)salt, sizeof(salt) - 1);
	SHA1Update(&context, (const uint8_t *)store->data, store->len);
	SHA1Final(digest, &context);
	buf_add(store, digest, sizeof(digest));
}

bool keystore_write(const struct buf *base, const char *pem, struct buf *out)
{
	auto_buf struct buf entries = { 0 };
	uint32_t magic, version, count = 0;
	struct pem_block block;

	if (base) {
		struct cursor old = { (const uint8_t *)base->data, base->len };

		if (!cur_uint(&old, 4, &magic) || magic != JKS_MAGIC ||
		    !cur_uint(&old, 4, &version) || version != JKS_VERSION ||
		    !cur_uint(&old, 4, &count) || old.left < SHA1_DIGEST_LENGTH)
			return false;
		buf_add(&entries, old.at, old.left - SHA1_DIGEST_LENGTH);
	}
	while ((pem = pem_next(pem, &block)))
		count += put_certificate(&entries, &block, count);
	put_uint(out, 4, JKS_MAGIC);
	put_uint(out, 4, JKS_VERSION);
	put_uint(out, 4, count);
	buf_add(out, entries.data, entries.len);
	seal(out);
	return true;
}
