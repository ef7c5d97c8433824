/*
 * Any index ends, and gives no more entries than it has room for. The refs that any reftable gives
 * can be written, and read back the same.
 */
#include "git/gitlinks.h"
#include "git/reftable.h"
#include "tests/fuzz/fuzz.h"

static void check_reftable(const uint8_t *data, size_t size)
{
	auto_buf struct buf table = { 0 };
	auto_buf struct buf written = { 0 };
	struct strmap refs = { 0 }, again = { 0 };
	struct reftable_header header = { 0 };
	strings names = { 0 };

	buf_add(&table, data, size);
	reftable_parse(&table, &header, &refs);
	for (size_t i = 0; i < refs.cap; i++)
		if (refs.slots[i].key)
			vec_push(&names, refs.slots[i].key);
	if (names.len && reftable_format(&header, &names, &refs, &written)) {
		REQUIRE(reftable_parse(&written, &header, &again) && again.len == refs.len);
		vec_each(name, &names)
			REQUIRE(streq(strmap_get(&refs, *name), strmap_get(&again, *name)));
	}
	free(names.at);
	strmap_free(&refs, free);
	strmap_free(&again, free);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	check_reftable(data, size);
	for (size_t hash_size = 20; size && hash_size <= 32; hash_size += 12) {
		auto_index struct index_reader index = { 0 };
		size_t entries = 0;

		if (!index_start(&index, fmemopen((void *)data, size, "r"), hash_size))
			continue;
		for (const struct index_entry *entry; (entry = index_next(&index));)
			REQUIRE(strlen(entry->path) < PATH_MAX && ++entries * hash_size < size);

		auto_gitlinks struct gitlinks found = { 0 };
		rewind(index.file);
		REQUIRE(index_start(&index, index.file, hash_size));
		gitlinks_read(&index, &(struct repo){ .git_dir = "/dev/null" }, &found);
		REQUIRE(found.paths.len * hash_size < size);
	}
	return 0;
}
