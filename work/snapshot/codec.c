/* Numbers, strings and times as the store writes them. What is read may be damaged. */
#include "work/snapshot/internal.h"

#define NUMBER_SIZE_MAX 10

void encode_fixed(struct buf *out, uint64_t value, size_t size)
{
	uint64_t big = htobe64(value);

	buf_add(out, (const char *)&big + sizeof(big) - size, size);
}

uint64_t fixed_at(const uint8_t *bytes, size_t size)
{
	uint64_t value = 0;

	for (size_t i = 0; i < size; i++)
		value = value << 8 | bytes[i];
	return value;
}

void encode_varint(struct buf *out, uint64_t value)
{
	uint8_t bytes[NUMBER_SIZE_MAX];
	size_t len = 0;

	for (; value >= 0x80; value >>= 7)
		bytes[len++] = (uint8_t)(value | 0x80);
	bytes[len++] = (uint8_t)value;
	buf_add(out, bytes, len);
}

bool decode_varint(struct cursor *in, uint64_t *value)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < in->left && i < NUMBER_SIZE_MAX; i++) {
		sum |= (uint64_t)(in->at[i] & 0x7f) << 7 * i;
		if (in->at[i] < 0x80) {
			*value = sum;
			return cur_take(in, i + 1, NULL);
		}
	}
	return false;
}

void encode_string(struct buf *out, const char *text)
{
	buf_add(out, text, strlen(text) + 1);
}

bool decode_string(struct cursor *in, const char **text)
{
	const uint8_t *end = in->left ? memchr(in->at, '\0', in->left) : NULL;

	*text = (const char *)in->at;
	return end && cur_take(in, (size_t)(end + 1 - in->at), NULL);
}

void encode_time(struct buf *out, struct timespec time)
{
	encode_varint(out, (uint64_t)time.tv_sec);
	encode_varint(out, (uint64_t)time.tv_nsec);
}

bool decode_time(struct cursor *in, struct timespec *time)
{
	uint64_t seconds, fraction;

	if (!decode_varint(in, &seconds) || !decode_varint(in, &fraction) || fraction >= 1000000000)
		return false;
	*time = (struct timespec){ .tv_sec = (time_t)seconds, .tv_nsec = (long)fraction };
	return true;
}
