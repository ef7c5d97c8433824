/* A damaged snapshot store is refused or read within its bounds, and never gives other content. */
#include <sys/mman.h>

#include "tests/fuzz/fuzz.h"
#include "work/snapshot/internal.h"

#define WORKSPACE "/work/project"
#define READ_MAX (1 << 20)

static struct cursor cursor_of(const char *bytes, size_t len)
{
	return (struct cursor){ (const uint8_t *)bytes, len };
}

/* No name leads out of its folder, each can be looked up, and all reads back the same. */
static void listing(char *text, size_t len)
{
	auto_snapshot_folder struct snapshot_folder first = { 0 }, again = { 0 };

	if (!folder_decode(cursor_of(text, len), false, &first))
		return;
	folder_encode(&first, &again.names);
	REQUIRE(folder_decode(cursor_of(again.names.data, again.names.len), false, &again) &&
	        again.len == first.len);
	vec_each(entry, &first) {
		REQUIRE(*entry->name && !strchr(entry->name, '/') && !streq(entry->name, ".") &&
		        !streq(entry->name, ".."));
		REQUIRE(snapshot_untouched(entry, snapshot_child(&again, entry->name)));
	}
}

static void manifest(char *text, size_t len)
{
	struct snapshot first = { 0 }, again = { 0 };
	auto_buf struct buf saved = { 0 };
	uint64_t earlier;

	if (manifest_decode(cursor_of(text, len), &first, &earlier)) {
		manifest_encode(&first, earlier, &saved);
		REQUIRE(manifest_decode(cursor_of(saved.data, saved.len), &again, &earlier));
		REQUIRE(streq(again.run, first.run) && again.roots.len == first.roots.len &&
		        again.left_out.len == first.left_out.len &&
		        *snapshot_kind_name(first.kind));
		vec_each(root, &first.roots)
			REQUIRE(*root->name == '/');
	}
	manifest_free(&first);
	manifest_free(&again);
}

/* An empty store, made and locked. */
static struct snapshot_store *new_store(int *lock)
{
	scratch();

	struct snapshot_store *store = snapshot_open(WORKSPACE);
	REQUIRE(snapshot_prune(store, (struct snapshot_limits){ .everything = true }));
	snapshot_close(&store);
	store = snapshot_open(WORKSPACE);
	*lock = store_lock(store);
	REQUIRE(*lock >= 0);
	return store;
}

static void read_entry(struct snapshot_store *store, const struct snapshot_entry *entry)
{
	auto_snapshot_folder struct snapshot_folder folder = { 0 };
	auto_buf struct buf content = { 0 };
	uint8_t digest[SHA256_SIZE];

	if (snapshot_read(store, entry, READ_MAX, &content)) {
		object_digest(content.data, content.len, digest);
		REQUIRE(content.len == entry->size && snapshot_verify(store, entry));
		REQUIRE(entry->content.depth ||
		        memcmp(digest, entry->content.digest, SHA256_SIZE) == 0);
	}
	snapshot_read_folder(store, entry, &folder);
	vec_each(child, &folder)
		read_entry(store, child);
}

static void pack(char *text, size_t len)
{
	auto_close int lock = -1;
	auto_snapshots struct snapshot_store *store = new_store(&lock);

	REQUIRE(replace_file(store->dir, "1.snap", text, len, 0600) &&
	        replace_file(store->dir, "2.pack", text, len, 0600) && store_reload(store));
	REQUIRE(snapshot_all(store)->len || snapshot_damaged(store));
	vec_each(snapshot, snapshot_all(store))
		vec_each(root, &(*snapshot)->roots)
			read_entry(store, root);
}

/* Any bytes come back as they were, and as a list of chunks they stay within the size given. */
static void chunks(char *text, size_t len)
{
	auto_close int lock = -1, fd = memfd_create("file", 0);
	auto_snapshots struct snapshot_store *store = new_store(&lock);
	auto_writer struct pack_writer writer = writer_start(store);
	auto_buf struct buf stored = { 0 }, listed = { 0 };
	struct snapshot_id file, list = blob_write(&writer, text, len);
	uint64_t size = len;

	REQUIRE(write_all(fd, text, len) && blob_write_file(&writer, fd, &size, &file) &&
	        size == len);
	REQUIRE(writer_commit(&writer, &stored, "1.pack") && store_reload(store));
	REQUIRE(blob_load(store, file, len, &stored) && stored.len == len &&
	        memcmp(buf_str(&stored), text, len) == 0);
	list.depth++;
	blob_load(store, list, READ_MAX, &listed);
	REQUIRE(listed.len <= READ_MAX);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct fuzz_case cases[] = {
		{ "listing", listing },
		{ "manifest", manifest },
		{ "pack", pack },
		{ "chunks", chunks },
		{ 0 },
	};

	return run_case(cases, data, size);
}
