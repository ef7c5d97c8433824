/*
 * Blobs: content of any size, as objects. Content is cut into chunks where a rolling hash of its
 * bytes says so, and an insertion thus changes only the chunks around it. One chunk is its own
 * blob, of depth 0. Otherwise the blob is a list with each chunk's digest and length (8 bytes),
 * stored as a blob in turn, one level deeper. A digest of zeros stands for a run of zeros, whether
 * or not the file has a hole there. Ids depend on where the cuts fall, so that rule is part of the
 * format.
 */
#include "work/snapshot/internal.h"

#define LIST_ROW ((size_t)SHA256_SIZE + 8)
#define LIST_SIZE_MAX ((size_t)1 << 30)
#define BLOB_DEPTH_MAX 12
#define ZERO_RUN_MIN 4096
#define READ_SIZE (4 * (size_t)OBJECT_MAX)

/* A chunk has `least` bytes, and then ends after each byte with a chance of 1 in 2^`bits`. */
struct chunk_size {
	size_t least;
	int bits;
};

static const struct chunk_size file_chunks = { .least = 4096, .bits = 12 };
/* Listings and lists change a row at a time, so their chunks are smaller. */
static const struct chunk_size row_chunks = { .least = 512, .bits = 9 };
static const uint8_t zeros_digest[SHA256_SIZE];

/* A fixed random number for each byte, from SplitMix64. */
static const uint64_t *gear_table(void)
{
	static uint64_t table[256];

	for (uint64_t i = 0; !table[255]; i++) {
		uint64_t value = (i + 1) * 0x9e3779b97f4a7c15;

		value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
		value = (value ^ value >> 27) * 0x94d049bb133111eb;
		table[i] = value ^ value >> 31;
	}
	return table;
}

/* The length of the first chunk. The hash depends on the last 64 bytes alone. */
static size_t first_chunk(struct cursor in, struct chunk_size size)
{
	const uint64_t *gear = gear_table();
	uint64_t hash = 0, below = (uint64_t)1 << (64 - size.bits);
	size_t end = in.left < OBJECT_MAX ? in.left : OBJECT_MAX;

	if (end <= size.least)
		return end;
	for (size_t i = size.least - 64; i < end; i++) {
		hash = (hash << 1) + gear[in.at[i]];
		if (hash < below && i >= size.least)
			return i + 1;
	}
	return end;
}

static void list_add(struct buf *list, const uint8_t *digest, uint64_t len)
{
	buf_add(list, digest, SHA256_SIZE);
	encode_fixed(list, len, 8);
}

static void write_chunk(struct pack_writer *writer, struct cursor *in, struct chunk_size size,
                        struct buf *list)
{
	struct cursor chunk = { in->at, first_chunk(*in, size) };
	uint8_t digest[SHA256_SIZE];

	cur_take(in, chunk.left, NULL);
	writer_add(writer, chunk, digest);
	list_add(list, digest, chunk.left);
}

static struct snapshot_id write_list(struct pack_writer *writer, const struct buf *list)
{
	struct snapshot_id id = { 0 };

	if (!list->len) {
		writer_add(writer, (struct cursor){ zeros_digest, 0 }, id.digest);
	} else if (list->len == LIST_ROW && memcmp(list->data, zeros_digest, SHA256_SIZE) != 0) {
		memcpy(id.digest, list->data, SHA256_SIZE);
	} else {
		id = blob_write(writer, list->data, list->len);
		id.depth++;
	}
	return id;
}

struct snapshot_id blob_write(struct pack_writer *writer, const void *bytes, size_t len)
{
	auto_buf struct buf list = { 0 };

	for (struct cursor in = { bytes, len }; in.left;)
		write_chunk(writer, &in, row_chunks, &list);
	return write_list(writer, &list);
}

struct file_window {
	int fd;
	uint64_t offset, end; /* of the next read, and where reading stops */
	uint8_t *memory;
	struct cursor unused;
};

/* Have a whole chunk's worth of bytes in the window, or all that are left. */
static bool window_fill(struct file_window *window)
{
	while (window->unused.left < OBJECT_MAX && window->offset < window->end) {
		size_t kept = window->unused.left, room = READ_SIZE - kept;
		uint64_t left = window->end - window->offset;

		memmove(window->memory, window->unused.at, kept);

		ssize_t got =
			TEMP_FAILURE_RETRY(pread(window->fd, window->memory + kept,
		                                 left < room ? left : room, (off_t)window->offset));
		if (got < 0)
			return false;
		if (got == 0)
			window->end = window->offset;
		window->offset += (uint64_t)got;
		window->unused = (struct cursor){ window->memory, kept + (size_t)got };
	}
	return true;
}

/* With the window empty, step over a hole without reading it. Returns its length. */
static uint64_t window_skip_hole(struct file_window *window)
{
	uint64_t start = window->offset;
	off_t data = lseek(window->fd, (off_t)start, SEEK_DATA);

	if (data < 0 ? errno == ENXIO : (uint64_t)data > window->end)
		window->offset = window->end;
	else if (data > (off_t)start)
		window->offset = (uint64_t)data;
	return window->offset - start;
}

static size_t leading_zeros(struct cursor in)
{
	size_t count = 0;

	while (in.left - count >= SHA256_SIZE && !in.at[count] &&
	       memcmp(in.at + count, zeros_digest, SHA256_SIZE) == 0)
		count += SHA256_SIZE;
	while (count < in.left && !in.at[count])
		count++;
	return count;
}

bool blob_write_file(struct pack_writer *writer, int fd, uint64_t *size, struct snapshot_id *id)
{
	auto_free uint8_t *memory =
		xreallocarray(NULL, *size < READ_SIZE ? *size + 1 : READ_SIZE, 1);
	struct file_window window = {
		.fd = fd, .end = *size, .memory = memory, .unused.at = memory
	};
	auto_buf struct buf list = { 0 };
	uint64_t run = 0;

	while (!writer->error) {
		if (!window_fill(&window))
			return false;

		size_t zeros = leading_zeros(window.unused);
		if (zeros >= (run ? 1 : ZERO_RUN_MIN)) {
			cur_take(&window.unused, zeros, NULL);
			run += zeros + (window.unused.left ? 0 : window_skip_hole(&window));
			continue;
		}
		if (run)
			list_add(&list, zeros_digest, run);
		run = 0;
		if (!window.unused.left)
			break;
		write_chunk(writer, &window.unused, file_chunks, &list);
	}
	*size = window.end;
	*id = write_list(writer, &list);
	return true;
}

/* Load the list of a blob whose depth is not 0. */
static bool load_list(const struct snapshot_store *store, struct snapshot_id id, struct buf *list)
{
	if (id.depth-- > BLOB_DEPTH_MAX)
		return damaged();
	return blob_load(store, id, LIST_SIZE_MAX, list) &&
	       (list->len % LIST_ROW == 0 || damaged());
}

bool blob_read(const struct snapshot_store *store, struct snapshot_id id, blob_sink *sink,
               void *data)
{
	auto_buf struct buf list = { 0 };
	struct cursor chunk;

	if (!id.depth)
		return object_read(store, id.digest, &chunk) && sink(chunk.at, chunk.left, data);
	if (!load_list(store, id, &list))
		return false;
	for (size_t at = 0; at < list.len; at += LIST_ROW) {
		const uint8_t *row = (const uint8_t *)list.data + at;
		uint64_t len = fixed_at(row + SHA256_SIZE, 8);

		chunk.at = NULL;
		if (memcmp(row, zeros_digest, SHA256_SIZE) != 0 &&
		    (!object_read(store, row, &chunk) || chunk.left != len))
			return damaged();
		if (!sink(chunk.at, len, data))
			return false;
	}
	return true;
}

struct loading {
	struct buf *out;
	size_t room;
};

static bool append(const uint8_t *bytes, uint64_t len, void *data)
{
	struct loading *loading = data;

	if (len > loading->room)
		return damaged();
	loading->room -= len;
	if (bytes)
		buf_add(loading->out, bytes, len);
	for (size_t part; !bytes && len; len -= part) {
		part = len < sizeof(zeros_digest) ? len : sizeof(zeros_digest);
		buf_add(loading->out, zeros_digest, part);
	}
	return true;
}

bool blob_load(const struct snapshot_store *store, struct snapshot_id id, size_t limit,
               struct buf *out)
{
	return blob_read(store, id, append, &(struct loading){ .out = out, .room = limit });
}

bool blob_each_object(const struct snapshot_store *store, struct snapshot_id id,
                      bool (*visit)(const uint8_t *digest, void *data), void *data)
{
	for (; id.depth; id.depth--) {
		auto_buf struct buf list = { 0 };

		if (!load_list(store, id, &list))
			return false;
		for (size_t at = 0; at < list.len; at += LIST_ROW) {
			const uint8_t *row = (const uint8_t *)list.data + at;

			if (memcmp(row, zeros_digest, SHA256_SIZE) != 0 && !visit(row, data))
				return false;
		}
	}
	return visit(id.digest, data);
}
