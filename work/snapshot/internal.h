/*
 * The snapshot store's format, version 1. A store is a folder in the state's snapshots/:
 *
 *   workspace   the record "sbx-snapshots 1\nPATH"
 *   lock        flock(): exclusive to change the store, shared to list it
 *   N.snap      a pack: snapshot N, with the objects that no other pack had. A shared flock() holds
 * it. N.pack      a pack that is kept for its objects alone draft       a pack being written. It is
 * flushed and then renamed, so a pack is whole or absent. reread      damage was seen, so the next
 * snapshot reads every file and stores what is lacking
 *
 * A pack is PACK_HEADER, the objects, an index, a manifest and a trailer. An object is up to 64
 * KiB, named by its SHA-256. The index has a digest, an offset (8 bytes) and a length (4) for each,
 * sorted. The trailer has the number of objects (4), the manifest's length (4), and the SHA-256 of
 * the manifest and those two. Fixed-size numbers are big-endian, and others are LEB128.
 *
 * Objects make up blobs (blob.c): a file, a symlink's target or a folder's listing (folder.c). The
 * manifest (manifest.c) lists the roots. A snapshot is thus a Merkle tree, which shares with
 * earlier ones all that has not changed.
 */
#pragma once

#include "base/cursor.h"
#include "base/fd.h"
#include "work/snapshot.h"

#define STORE_HEADER "sbx-snapshots 1\n"
#define PACK_HEADER "sbx-pack 1\n"
#define REREAD_MARK "reread"
#define OBJECT_MAX (64 << 10)
#define LARGE_PACK_OBJECTS 4096
#define LEFT_OUT_NAMED_MAX 1000

struct pack {
	uint32_t number;
	bool is_snapshot; /* its name ends in .snap */
	bool present;     /* false once it has left the folder; its mapping can still be read */
	ino_t inode;
	time_t written;
	uint64_t size;
	const uint8_t *bytes; /* all of the file */
	const uint8_t *index; /* NULL if the pack is damaged */
	uint32_t count;
	struct snapshot snapshot;
	uint64_t earlier; /* packs_fingerprint() when the snapshot was taken */
};

struct snapshot_store {
	char *workspace, *below, *path; /* `below` is `path` from the state on */
	int dir;                        /* -1 while there is no store */
	VEC(struct pack *) packs;       /* in the order in which they are searched */
	snapshot_list all;
	char *error;
	struct snapshot_excess excess;
};

static inline bool damaged(void)
{
	errno = EBADMSG;
	return false;
}

/* sha256.c */

void object_digest(const void *bytes, size_t len, uint8_t digest[SHA256_SIZE]);

/* table.c: a set of objects. All zero is empty. */

struct object {
	uint8_t digest[SHA256_SIZE];
	uint64_t offset;
	uint32_t len;
};

struct object_table {
	VEC(struct object) all;
	uint32_t *slots; /* a position in `all`, plus 1 */
	size_t slot_count;
};

bool table_has(const struct object_table *table, const uint8_t *digest);
/* NULL if it was there already. */
struct object *table_add(struct object_table *table, const uint8_t *digest);
void table_free(struct object_table *table);
#define auto_table __attribute__((cleanup(table_free)))

/* codec.c */

void encode_fixed(struct buf *out, uint64_t value, size_t size);
uint64_t fixed_at(const uint8_t *bytes, size_t size);
void encode_varint(struct buf *out, uint64_t value);
bool decode_varint(struct cursor *in, uint64_t *value);
/* With its NUL. The text that is taken points into the input. */
void encode_string(struct buf *out, const char *text);
bool decode_string(struct cursor *in, const char **text);
void encode_time(struct buf *out, struct timespec time);
bool decode_time(struct cursor *in, struct timespec *time);

/* pack.c */

struct pack_name {
	char text[24];
};

struct pack_name pack_name(uint32_t number, bool is_snapshot);
/* Map the file. False only if that fails: a damaged pack loads, with no index. */
bool pack_load(int dir, struct pack *pack);
void pack_free(struct pack *pack);
/* The digest and the bytes of the object at a position in the index. False if it is out of bounds.
 */
bool pack_object(const struct pack *pack, uint32_t position, const uint8_t **digest,
                 struct cursor *bytes);
/* An object, checked against its digest. Any thread may call these two. */
bool object_read(const struct snapshot_store *store, const uint8_t *digest, struct cursor *bytes);
bool object_present(const struct snapshot_store *store, const uint8_t *digest);
/* A value that changes if a pack with a lower number is lost, damaged or rewritten. */
uint64_t packs_fingerprint(const struct snapshot_store *store, uint32_t below);

struct pack_writer {
	struct snapshot_store *store;
	int fd;
	int error;               /* the first errno; later writes do nothing */
	uint64_t size, size_max; /* passing a `size_max` that is not 0 is EFBIG */
	struct buf pending;
	struct object_table objects;
	size_t misses;   /* objects that were searched for in every pack, in vain */
	uint8_t *filter; /* after enough of those: a bit for each object of the small packs */
};

/* The caller has the store's exclusive lock. */
struct pack_writer writer_start(struct snapshot_store *store);
/* Add an object, unless this pack has it. */
void writer_append(struct pack_writer *writer, const uint8_t *digest, struct cursor bytes);
/* Add an object, unless any pack has it whole, and give its digest. */
void writer_add(struct pack_writer *writer, struct cursor bytes, uint8_t digest[SHA256_SIZE]);
bool writer_commit(struct pack_writer *writer, const struct buf *manifest, const char *name);
/* Remove the draft, unless it was committed. */
void writer_end(struct pack_writer *writer);
#define auto_writer __attribute__((cleanup(writer_end)))

/* blob.c */

struct snapshot_id blob_write(struct pack_writer *writer, const void *bytes, size_t len);
/* Store up to *size bytes of a file, and set *size to how many there were. False if reading fails.
 */
bool blob_write_file(struct pack_writer *writer, int fd, uint64_t *size, struct snapshot_id *id);
/* Gets each piece in turn; `bytes` is NULL for a run of zeros. */
typedef bool blob_sink(const uint8_t *bytes, uint64_t len, void *data);
bool blob_read(const struct snapshot_store *store, struct snapshot_id id, blob_sink *sink,
               void *data);
/* Append a blob. More than `limit` bytes is damage. */
bool blob_load(const struct snapshot_store *store, struct snapshot_id id, size_t limit,
               struct buf *out);
/* Visit the digest of each object of a blob, reading only its lists. It stops at a false. */
bool blob_each_object(const struct snapshot_store *store, struct snapshot_id id,
                      bool (*visit)(const uint8_t *digest, void *data), void *data);

/* folder.c */

static inline bool is_stored_folder(const struct snapshot_entry *entry)
{
	return entry && entry->state == SNAPSHOT_STORED && S_ISDIR(entry->mode);
}

/* Entries of mode 0 have vanished, and are dropped. */
void folder_encode(const struct snapshot_folder *folder, struct buf *out);
/* The names point into `in`. Those of `roots` are absolute paths. */
bool folder_decode(struct cursor in, bool roots, struct snapshot_folder *out);
/* Store the listing, and set both ids of the folder's own entry. */
void folder_write(struct pack_writer *writer, const struct snapshot_folder *folder,
                  struct snapshot_entry *entry);
void folder_add(struct snapshot_folder *folder, struct snapshot_entry entry);
void folder_sort(struct snapshot_folder *folder);
/* As their public counterparts, but they set only errno, so any thread may call them. */
bool folder_load(const struct snapshot_store *store, const struct snapshot_entry *entry,
                 struct snapshot_folder *out);
bool entry_find(const struct snapshot_store *store, const struct snapshot *snapshot,
                const char *path, struct snapshot_entry *out);
bool same_stat(const struct snapshot_entry *a, const struct snapshot_entry *b);

/* manifest.c */

void manifest_encode(const struct snapshot *snapshot, uint64_t earlier, struct buf *out);
/* The strings point into `in`. */
bool manifest_decode(struct cursor in, struct snapshot *snapshot, uint64_t *earlier);
void manifest_free(struct snapshot *snapshot);

/* store.c */

/* Set the store's error, keep errno and return false. */
bool store_fail(struct snapshot_store *store, const char *format, ...) PRINTF(2);
/* Make the store if need be, wait for its exclusive lock and list it again. Returns the lock, or
 * -1. */
int store_lock(struct snapshot_store *store);
/* List the folder again. The caller has the lock. */
bool store_reload(struct snapshot_store *store);
