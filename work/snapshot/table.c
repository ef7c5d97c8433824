/* A set of objects in memory, by digest. */
#include "work/snapshot/internal.h"

/* The slot that has the digest, or the free one where it belongs. */
static uint32_t *slot_for(const struct object_table *table, const uint8_t *digest)
{
	size_t at;

	memcpy(&at, digest, sizeof(at));
	for (;; at++) {
		uint32_t *slot = &table->slots[at & (table->slot_count - 1)];

		if (!*slot || memcmp(table->all.at[*slot - 1].digest, digest, SHA256_SIZE) == 0)
			return slot;
	}
}

bool table_has(const struct object_table *table, const uint8_t *digest)
{
	return table->slot_count && *slot_for(table, digest);
}

struct object *table_add(struct object_table *table, const uint8_t *digest)
{
	if (2 * table->all.len >= table->slot_count) {
		free(table->slots);
		table->slot_count = table->slot_count ? 4 * table->slot_count : 1024;
		table->slots = xcalloc(table->slot_count, sizeof(*table->slots));
		for (uint32_t i = 0; i < table->all.len; i++)
			*slot_for(table, table->all.at[i].digest) = i + 1;
	}

	uint32_t *slot = slot_for(table, digest);
	if (*slot)
		return NULL;

	struct object *object = vec_push(&table->all, (struct object){ 0 });
	memcpy(object->digest, digest, SHA256_SIZE);
	*slot = (uint32_t)table->all.len;
	return object;
}

void table_free(struct object_table *table)
{
	free(table->all.at);
	free(table->slots);
	*table = (struct object_table){ 0 };
}
