/* Ref blocks, as in git's technical/reftable. Runs outside; distrusts every byte of a table. */
#include "git/reftable.h"

#include "base/cursor.h"
#include "git/blob.h"
#include "git/refs.h"

#define BLOCK_SIZE_MAX 0xffffff
#define FOOTER_POSITIONS 5

enum {
	VALUE_DELETED,
	VALUE_OBJECT,
	VALUE_PEELED,
	VALUE_SYMBOLIC,
};

static bool take_varint(struct cursor *in, uint64_t *value)
{
	uint32_t byte;

	for (*value = 0; cur_uint(in, 1, &byte); *value = (*value + 1) << 7) {
		*value |= byte & 0x7f;
		if (!(byte & 0x80))
			return true;
	}
	return false;
}

static bool take_text(struct cursor *in, uint64_t len, struct buf *out)
{
	struct cursor part;

	if (out->len + len > PATH_MAX || len > PATH_MAX || !cur_take(in, len, &part))
		return false;
	buf_add(out, part.at, len);
	return strlen(buf_str(out)) == out->len;
}

static bool take_value(struct cursor *in, uint64_t type, size_t hash_size, struct buf *value)
{
	struct cursor object;
	struct digest name;
	uint64_t len;

	if (type == VALUE_SYMBOLIC) {
		buf_puts(value, SYMBOLIC_REF);
		return take_varint(in, &len) && take_text(in, len, value);
	}
	/* The other types are numbered by how many objects they name. */
	for (uint64_t i = 0; i < type; i++) {
		if (type > VALUE_PEELED || !cur_take(in, hash_size, &object))
			return false;
		hex_encode(name.hex, object.at, hash_size);
		buf_printf(value, "%s%s", i ? " " : "", name.hex);
	}
	return true;
}

static bool parse_block(struct cursor block, size_t hash_size, struct strmap *refs)
{
	auto_buf struct buf name = { 0 };
	uint32_t restarts;

	if (block.left < 2 ||
	    !cur_uint(&(struct cursor){ block.at + block.left - 2, 2 }, 2, &restarts) ||
	    (size_t)restarts * 3 > block.left - 2)
		return false;
	for (block.left -= 2 + (size_t)restarts * 3; block.left;) {
		auto_buf struct buf value = { 0 };
		uint64_t kept, len_and_type, update;

		if (!take_varint(&block, &kept) || kept > name.len ||
		    !take_varint(&block, &len_and_type))
			return false;
		buf_truncate(&name, kept);
		if (!take_text(&block, len_and_type >> 3, &name) || !take_varint(&block, &update) ||
		    !take_value(&block, len_and_type & 7, hash_size, &value))
			return false;

		void **slot = strmap_put(refs, buf_str(&name));
		free(*slot);
		*slot = buf_take(&value);
	}
	return true;
}

bool reftable_parse(const struct buf *table, struct reftable_header *header, struct strmap *refs)
{
	struct cursor in = { (const uint8_t *)buf_str(table), table->len }, part;
	uint32_t high, low, type, len;

	if (!cur_take(&in, 4, &part) || memcmp(part.at, "REFT", 4) != 0 ||
	    !cur_uint(&in, 1, &header->version) || !cur_take(&in, 3 + 8, &part) ||
	    !cur_uint(&in, 4, &high) || !cur_uint(&in, 4, &low) ||
	    (header->version != 1 && (header->version != 2 || !cur_take(&in, 4, &part))))
		return false;
	header->last_update = (uint64_t)high << 32 | low;
	header->hash_size =
		header->version == 2 && memcmp(part.at, "s256", 4) == 0 ? SHA256_SIZE : SHA1_SIZE;

	/* A block's length counts its own four bytes, and the first's counts the header too. */
	for (size_t counted = table->len - in.left + 4; cur_uint(&in, 1, &type); counted = 4) {
		if (type != 'r')
			return true;
		if (!cur_uint(&in, 3, &len) || len < counted ||
		    !cur_take(&in, len - counted, &part) ||
		    !parse_block(part, header->hash_size, refs))
			return false;
		while (in.left && !*in.at)
			cur_take(&in, 1, &part);
	}
	return false;
}

static void put_number(struct buf *out, uint64_t value, size_t size)
{
	while (size--)
		buf_putc(out, (char)(value >> 8 * size));
}

static void put_varint(struct buf *out, uint64_t value, uint8_t more)
{
	if (value >> 7)
		put_varint(out, (value >> 7) - 1, 0x80);
	buf_putc(out, (char)((value & 0x7f) | more));
}

static void put_record(struct buf *out, const char *name, const char *value)
{
	const char *target = skip_prefix(value, SYMBOLIC_REF);
	unsigned type = target               ? VALUE_SYMBOLIC
	                : strchr(value, ' ') ? VALUE_PEELED
	                : *value             ? VALUE_OBJECT
	                                     : VALUE_DELETED;

	put_varint(out, 0, 0);
	put_varint(out, strlen(name) << 3 | type, 0);
	buf_puts(out, name);
	put_varint(out, 0, 0);
	if (target) {
		put_varint(out, strlen(target), 0);
		buf_puts(out, target);
		return;
	}
	for (const char *at = value; at[0] && at[1]; at += at[2] == ' ' ? 3 : 2)
		put_number(out, strtoul((char[]){ at[0], at[1], '\0' }, NULL, 16), 1);
}

static void put_header(struct buf *out, const struct reftable_header *header)
{
	buf_puts(out, "REFT");
	put_number(out, header->version, 1);
	put_number(out, 0, 3); /* blocks are not padded */
	put_number(out, header->last_update + 1, 8);
	put_number(out, header->last_update + 1, 8);
	if (header->version == 2)
		buf_puts(out, header->hash_size == SHA1_SIZE ? "sha1" : "s256");
}

static uint32_t crc32_of(const char *bytes, size_t len)
{
	uint32_t crc = UINT32_MAX;

	for (size_t i = 0; i < len; i++) {
		crc ^= (uint8_t)bytes[i];
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
	}
	return ~crc;
}

bool reftable_format(const struct reftable_header *header, const strings *names,
                     const struct strmap *refs, struct buf *out)
{
	auto_buf struct buf block = { 0 };

	put_header(out, header);
	vec_each(name, names)
		put_record(&block, *name, strmap_get(refs, *name) ?: "");
	/* One restart point, at the first record. */
	put_number(&block, out->len + 4, 3);
	put_number(&block, 1, 2);

	size_t footer = out->len + 4 + block.len;
	buf_putc(out, 'r');
	put_number(out, footer, 3);
	buf_add(out, block.data, block.len);
	put_header(out, header);
	for (int i = 0; i < FOOTER_POSITIONS; i++)
		put_number(out, 0, 8);
	put_number(out, crc32_of(out->data + footer, out->len - footer), 4);
	return footer <= BLOCK_SIZE_MAX;
}
