/* PEM and JKS. Pure; distrusts the store that it copies from. */
#include "net/wire/cert_formats.h"

#include <endian.h>

#include "base/cursor.h"
#include "base/text/base64.h"

#define PEM_BEGIN "-----BEGIN CERTIFICATE-----"
#define PEM_END "-----END CERTIFICATE-----"

#define JKS_MAGIC 0xfeedfeed
#define JKS_VERSION 2
#define JKS_COUNT_OFFSET 8
#define JKS_PRIVATE_KEY 1
#define JKS_TRUSTED_CERTIFICATE 2
#define ROOM_TO_ADD 8192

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

static void put_certificates(struct keystore *store, const char *pem)
{
	for (struct pem_block block; (pem = pem_next(pem, &block));) {
		auto_free char *alias = xasprintf("sbx-%u", store->count);
		auto_buf struct buf der = { 0 };

		if (!base64_decode(&der, block.base64, block.len))
			continue;
		put_uint(&store->bytes, 4, JKS_TRUSTED_CERTIFICATE);
		put_sized(&store->bytes, 2, alias, strlen(alias));
		put_uint(&store->bytes, 8, 0); /* when it was added */
		put_sized(&store->bytes, 2, "X.509", strlen("X.509"));
		put_sized(&store->bytes, 4, der.data, der.len);
		store->count++;
	}
}

/* A tag, an alias and a date; then a certificate, or a key with a chain of them. */
static bool skip_entry(struct cursor *old, uint32_t *tag)
{
	uint32_t chain = 1;

	if (!cur_uint(old, 4, tag) || !cur_vector(old, 2, NULL) || !cur_take(old, 8, NULL) ||
	    (*tag == JKS_PRIVATE_KEY ? !cur_vector(old, 4, NULL) || !cur_uint(old, 4, &chain)
	                             : *tag != JKS_TRUSTED_CERTIFICATE))
		return false;
	while (chain--)
		if (!cur_vector(old, 2, NULL) || !cur_vector(old, 4, NULL))
			return false;
	return true;
}

static bool copy_trusted(struct keystore *store, const struct buf *base)
{
	struct cursor old = { (const uint8_t *)base->data, base->len };
	uint32_t magic, version, count, tag;

	if (!cur_uint(&old, 4, &magic) || magic != JKS_MAGIC || !cur_uint(&old, 4, &version) ||
	    version != JKS_VERSION || !cur_uint(&old, 4, &count))
		return false;
	buf_reserve(&store->bytes, base->len + ROOM_TO_ADD);
	while (count--) {
		struct cursor entry = old;

		if (!skip_entry(&old, &tag))
			return false;
		if (tag != JKS_TRUSTED_CERTIFICATE)
			continue;
		buf_add(&store->bytes, entry.at, entry.left - old.left);
		store->count++;
	}
	return true;
}

static void sum(struct keystore *store)
{
	SHA1Update(&store->checksum, (const uint8_t *)store->bytes.data + store->summed,
	           store->bytes.len - store->summed);
	store->summed = store->bytes.len;
}

bool keystore_begin(struct keystore *store, const struct buf *base, const char *pem, uint32_t later)
{
	/* The password that every JDK ships with, in UTF-16, and a phrase that the format fixes. */
	static const char salt[] = "\0c\0h\0a\0n\0g\0e\0i\0t"
				   "Mighty Aphrodite";
	const uint32_t unknown_count = 0;

	*store = (struct keystore){ 0 };
	put_uint(&store->bytes, 4, JKS_MAGIC);
	put_uint(&store->bytes, 4, JKS_VERSION);
	put_uint(&store->bytes, 4, unknown_count);
	if (base && !copy_trusted(store, base)) {
		buf_free(&store->bytes);
		return false;
	}
	put_certificates(store, pem);
	memcpy(store->bytes.data + JKS_COUNT_OFFSET, &(uint32_t){ htobe32(store->count + later) },
	       4);
	SHA1Init(&store->checksum);
	SHA1Update(&store->checksum, (const uint8_t *)salt, sizeof(salt) - 1);
	sum(store);
	return true;
}

void keystore_end(struct keystore *store, const char *pem)
{
	uint8_t digest[SHA1_DIGEST_LENGTH];

	put_certificates(store, pem);
	sum(store);
	SHA1Final(digest, &store->checksum);
	buf_add(&store->bytes, digest, sizeof(digest));
}
