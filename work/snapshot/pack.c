/* Reading and writing packs. A pack may be damaged anywhere, so each object is checked on reading.
 */
#include <sys/mman.h>

#include "work/snapshot/internal.h"

#define HEADER_SIZE (sizeof(PACK_HEADER) - 1)
#define INDEX_ROW ((size_t)SHA256_SIZE + 8 + 4)
#define TRAILER_SIZE (4 + 4 + SHA256_SIZE)
#define WRITE_SIZE (256 << 10)
#define FILTER_BITS (1 << 20)
#define FILTER_AFTER_MISSES 4

struct pack_name pack_name(uint32_t number, bool is_snapshot)
{
	struct pack_name name;

	snprintf(name.text, sizeof(name.text), "%u.%s", number, is_snapshot ? "snap" : "pack");
	return name;
}

static void parse(struct pack *pack)
{
	const uint8_t *trailer = pack->bytes + pack->size - TRAILER_SIZE;
	uint64_t count = fixed_at(trailer, 4), manifest_len = fixed_at(trailer + 4, 4);
	uint8_t digest[SHA256_SIZE];

	if (count * INDEX_ROW + manifest_len > pack->size - HEADER_SIZE - TRAILER_SIZE)
		return;

	struct cursor manifest = { trailer - manifest_len, manifest_len };
	object_digest(manifest.at, manifest.left + 8, digest);
	if (memcmp(digest, trailer + 8, SHA256_SIZE) != 0 ||
	    (pack->is_snapshot && !manifest_decode(manifest, &pack->snapshot, &pack->earlier)))
		return;
	pack->snapshot.number = pack->number;
	pack->snapshot.added = pack->size;
	pack->count = (uint32_t)count;
	pack->index = manifest.at - count * INDEX_ROW;
}

bool pack_load(int dir, struct pack *pack)
{
	auto_close int fd = open_beneath(dir, pack_name(pack->number, pack->is_snapshot).text,
	                                 O_RDONLY | O_NONBLOCK, 0);
	char header[HEADER_SIZE] = { 0 };
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return false;
	pack->inode = st.st_ino;
	pack->written = st.st_mtime;
	pack->size = (uint64_t)st.st_size;
	if (!S_ISREG(st.st_mode) || pack->size < HEADER_SIZE + TRAILER_SIZE)
		return true;
	/* Through the mapping this would cost a page fault, in each of hundreds of packs. */
	if (pread(fd, header, HEADER_SIZE, 0) < 0)
		return false;

	void *bytes = mmap(NULL, pack->size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED)
		return false;
	pack->bytes = bytes;
	if (memcmp(header, PACK_HEADER, HEADER_SIZE) == 0)
		parse(pack);
	return true;
}

void pack_free(struct pack *pack)
{
	if (pack->bytes)
		munmap((void *)pack->bytes, pack->size);
	manifest_free(&pack->snapshot);
	free(pack);
}

bool pack_object(const struct pack *pack, uint32_t position, const uint8_t **digest,
                 struct cursor *bytes)
{
	const uint8_t *row = pack->index + position * INDEX_ROW;
	struct cursor objects = { pack->bytes, (size_t)(pack->index - pack->bytes) };

	*digest = row;
	return cur_take(&objects, fixed_at(row + SHA256_SIZE, 8), NULL) &&
	       cur_take(&objects, fixed_at(row + SHA256_SIZE + 8, 4), bytes);
}

static int compare_digests(const void *a, const void *b)
{
	uint8_t first = *(const uint8_t *)a, second = *(const uint8_t *)b;

	return first != second ? first - second : memcmp(a, b, SHA256_SIZE);
}

static bool pack_find(const struct pack *pack, const uint8_t *digest, struct cursor *bytes)
{
	const uint8_t *row =
		pack->index ? bsearch(digest, pack->index, pack->count, INDEX_ROW, compare_digests)
			    : NULL;

	return row &&
	       pack_object(pack, (uint32_t)((size_t)(row - pack->index) / INDEX_ROW), &row, bytes);
}

bool object_read(const struct snapshot_store *store, const uint8_t *digest, struct cursor *bytes)
{
	uint8_t actual[SHA256_SIZE];

	/* If one copy is damaged, a later snapshot may have stored another. */
	vec_each(pack, &store->packs) {
		if (!pack_find(*pack, digest, bytes))
			continue;
		object_digest(bytes->at, bytes->left, actual);
		if (memcmp(actual, digest, SHA256_SIZE) == 0)
			return true;
	}
	return damaged();
}

bool object_present(const struct snapshot_store *store, const uint8_t *digest)
{
	struct cursor bytes;

	vec_each(pack, &store->packs)
		if ((*pack)->present && pack_find(*pack, digest, &bytes))
			return true;
	return false;
}

uint64_t packs_fingerprint(const struct snapshot_store *store, uint32_t below)
{
	uint64_t sum = 0;

	vec_each(each, &store->packs) {
		const struct pack *pack = *each;

		if (pack->present && pack->index && pack->number < below)
			sum += fixed_at(pack->bytes + pack->size - 8, 8) + pack->size;
	}
	return sum;
}

static void flush(struct pack_writer *writer)
{
	if (!writer->error && !write_all(writer->fd, writer->pending.data, writer->pending.len))
		writer->error = errno;
	buf_truncate(&writer->pending, 0);
}

static void put(struct pack_writer *writer, const void *bytes, size_t len)
{
	buf_add(&writer->pending, bytes, len);
	writer->size += len;
	if (writer->size_max && writer->size > writer->size_max)
		writer->error = EFBIG;
	if (writer->pending.len < WRITE_SIZE)
		return;

	/* Have the disk start on all whole pages, so that the final flush has little to wait for.
	 */
	flush(writer);
	sync_file_range(writer->fd, 0, (off_t)(writer->size - writer->size % OBJECT_MAX),
	                SYNC_FILE_RANGE_WRITE);
}

struct pack_writer writer_start(struct snapshot_store *store)
{
	struct pack_writer writer = { .store = store };

	writer.fd = open_beneath(store->dir, "draft", O_WRONLY | O_CREAT | O_EXCL, 0600);
	if (writer.fd < 0)
		writer.error = errno;
	put(&writer, PACK_HEADER, HEADER_SIZE);
	return writer;
}

void writer_append(struct pack_writer *writer, const uint8_t *digest, struct cursor bytes)
{
	struct object *object = table_add(&writer->objects, digest);

	if (!object)
		return;
	object->offset = writer->size;
	object->len = (uint32_t)bytes.left;
	put(writer, bytes.at, bytes.left);
}

static uint32_t filter_bit(const uint8_t *digest)
{
	return ((uint32_t)digest[0] << 16 | (uint32_t)digest[1] << 8 | digest[2]) % FILTER_BITS;
}

/* A full store has hundreds of small packs, and most new objects are in none of them. */
static void make_filter(struct pack_writer *writer)
{
	writer->filter = xcalloc(FILTER_BITS / 8, 1);
	vec_each(each, &writer->store->packs) {
		const struct pack *pack = *each;

		for (size_t i = 0; pack->count < LARGE_PACK_OBJECTS && i < pack->count; i++) {
			uint32_t bit = filter_bit(pack->index + i * INDEX_ROW);

			writer->filter[bit / 8] |= (uint8_t)(1 << bit % 8);
		}
	}
}

void writer_add(struct pack_writer *writer, struct cursor bytes, uint8_t digest[SHA256_SIZE])
{
	struct cursor stored;

	object_digest(bytes.at, bytes.left, digest);

	uint32_t bit = filter_bit(digest);
	bool in_no_small = writer->filter && !(writer->filter[bit / 8] >> bit % 8 & 1);
	vec_each(pack, &writer->store->packs) {
		/* The large ones come first. */
		if (in_no_small && (*pack)->count < LARGE_PACK_OBJECTS)
			break;
		if ((*pack)->present && pack_find(*pack, digest, &stored) &&
		    stored.left == bytes.left && memcmp(stored.at, bytes.at, bytes.left) == 0)
			return;
	}
	if (++writer->misses == FILTER_AFTER_MISSES)
		make_filter(writer);
	writer_append(writer, digest, bytes);
}

bool writer_commit(struct pack_writer *writer, const struct buf *manifest, const char *name)
{
	auto_buf struct buf end = { 0 };
	uint8_t digest[SHA256_SIZE];
	int dir = writer->store->dir;

	vec_sort(&writer->objects.all, compare_digests);
	vec_each(object, &writer->objects.all) {
		buf_add(&writer->pending, object->digest, SHA256_SIZE);
		encode_fixed(&writer->pending, object->offset, 8);
		encode_fixed(&writer->pending, object->len, 4);
	}
	buf_add(&end, buf_str(manifest), manifest->len);
	encode_fixed(&end, writer->objects.all.len, 4);
	encode_fixed(&end, manifest->len, 4);
	object_digest(end.data, end.len, digest);
	buf_add(&writer->pending, end.data, end.len);
	buf_add(&writer->pending, digest, sizeof(digest));
	flush(writer);
	errno = writer->error;
	if (writer->error || fsync(writer->fd) < 0 || renameat(dir, "draft", dir, name) < 0)
		return false;
	close_fd(&writer->fd);
	return true;
}

void writer_end(struct pack_writer *writer)
{
	int error = errno;

	if (writer->fd >= 0)
		unlinkat(writer->store->dir, "draft", 0);
	close_fd(&writer->fd);
	buf_free(&writer->pending);
	table_free(&writer->objects);
	free(writer->filter);
	writer->filter = NULL;
	errno = error;
}
