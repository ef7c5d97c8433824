/*
 * Removing snapshots and freeing their space. A snapshot goes by the renaming of its pack, and then
 * the objects that no other needs are collected. Each step leaves the store whole.
 */
#include "base/dirs.h"
#include "base/remove.h"
#include "state/lock.h"
#include "work/snapshot/internal.h"

/* Packs below this size are merged. A larger one is copied only if a quarter of it can go. */
#define SMALL_PACK (4 << 20)

struct marks {
	const struct snapshot_store *store;
	struct object_table live;
	struct object_table entered[2]; /* the ids of files, and of listings, already followed */
};

static bool mark_object(const uint8_t *digest, void *live)
{
	table_add(live, digest);
	return true;
}

/* What lies beneath a damaged listing cannot be reached, and is not kept. */
static void mark_entry(struct marks *marks, const struct snapshot_entry *entry)
{
	auto_snapshot_folder struct snapshot_folder folder = { 0 };
	bool is_folder = S_ISDIR(entry->mode);
	struct snapshot_id id = is_folder ? entry->listing : entry->content, key = id;

	key.digest[SHA256_SIZE - 1] ^= id.depth;
	if (entry->state != SNAPSHOT_STORED ||
	    ((is_folder || id.depth) && !table_add(&marks->entered[is_folder], key.digest)))
		return;
	blob_each_object(marks->store, id, mark_object, &marks->live);
	folder_load(marks->store, entry, &folder);
	vec_each(child, &folder)
		mark_entry(marks, child);
}

static uint64_t dead_bytes(const struct pack *pack, const struct object_table *live, bool *any_live)
{
	const uint8_t *digest;
	struct cursor bytes;
	uint64_t dead = 0;

	*any_live = false;
	for (uint32_t i = 0; i < pack->count; i++) {
		if (!pack_object(pack, i, &digest, &bytes))
			continue;
		if (table_has(live, digest))
			*any_live = true;
		else
			dead += bytes.left + SHA256_SIZE;
	}
	return dead;
}

static void copy_live(struct pack_writer *writer, const struct pack *pack,
                      const struct object_table *live)
{
	uint8_t actual[SHA256_SIZE];
	const uint8_t *digest;
	struct cursor bytes;

	for (uint32_t i = 0; i < pack->count && !writer->error; i++) {
		if (!pack_object(pack, i, &digest, &bytes) || !table_has(live, digest))
			continue;
		/* A damaged copy must not take the place of a whole one from another pack. */
		object_digest(bytes.at, bytes.left, actual);
		if (memcmp(actual, digest, SHA256_SIZE) == 0)
			writer_append(writer, digest, bytes);
	}
}

typedef VEC(const struct pack *) pack_list;

/* Put the live objects of these packs in one, which takes the first one's name. */
static bool merge(struct snapshot_store *store, const pack_list *packs,
                  const struct object_table *live)
{
	auto_writer struct pack_writer writer = writer_start(store);

	vec_each(pack, packs)
		copy_live(&writer, *pack, live);
	if (!writer_commit(&writer, &(struct buf){ 0 },
	                   pack_name(packs->at[0]->number, false).text) ||
	    !sync_dir(store->dir))
		return false;
	for (size_t i = 1; i < packs->len; i++)
		unlinkat(store->dir, pack_name(packs->at[i]->number, false).text, 0);
	return true;
}

static bool fail_pruning(struct snapshot_store *store)
{
	return store_fail(store, "cannot remove snapshots from '%s': %s", store->path,
	                  strerror(errno));
}

/* Free what no snapshot needs. With `tight`, large packs are copied for a smaller gain. */
static bool collect(struct snapshot_store *store, bool tight)
{
	struct marks marks = { .store = store };
	pack_list merged = { 0 };
	uint64_t gain = 0;

	/* After a power cut, no snapshot may come back without its objects. */
	if (!sync_dir(store->dir))
		return fail_pruning(store);
	if (!store_reload(store))
		return false;
	vec_each(snapshot, &store->all)
		vec_each(root, &(*snapshot)->roots)
			mark_entry(&marks, root);
	/* Packs that can go whole go first, which makes room on a full disk. */
	vec_each(each, &store->packs) {
		const struct pack *pack = *each;
		bool any_live;

		if (!pack->present || pack->is_snapshot || !pack->index)
			continue;

		uint64_t dead = dead_bytes(pack, &marks.live, &any_live);
		if (!any_live) {
			unlinkat(store->dir, pack_name(pack->number, false).text, 0);
		} else if (pack->size < SMALL_PACK || dead > pack->size / (tight ? 32 : 4)) {
			vec_push(&merged, pack);
			gain += dead;
		}
	}

	bool done = (!gain && merged.len < 2) || merge(store, &merged, &marks.live) ||
	            fail_pruning(store);
	int error = errno;
	free(merged.at);
	table_free(&marks.live);
	table_free(&marks.entered[0]);
	table_free(&marks.entered[1]);
	if (!store_reload(store))
		return false;
	errno = error;
	return done;
}

/* Take the snapshot at a position off the list, unless it is held. */
static bool drop(struct snapshot_store *store, size_t position)
{
	snapshot_list *all = &store->all;
	uint32_t number = all->at[position]->number;
	auto_close int fd = open_beneath(store->dir, pack_name(number, true).text, O_RDWR, 0);

	if (fd < 0 || !lock_unless_busy(fd) ||
	    renameat(store->dir, pack_name(number, true).text, store->dir,
	             pack_name(number, false).text) < 0)
		return false;
	all->len--;
	memmove(all->at + position, all->at + position + 1,
	        (all->len - position) * sizeof(*all->at));
	return true;
}

/* Is it the first or last of one of the latest runs, or what reverses one of the latest undos? */
static bool is_kept(const snapshot_list *all, size_t position)
{
	const struct snapshot *snapshot = all->at[position];
	bool is_undo = snapshot->kind == SNAPSHOT_UNDO;
	size_t later = 0;

	for (size_t i = position + 1; i < all->len; i++) {
		const struct snapshot *other = all->at[i];

		if (other->kind != SNAPSHOT_UNDO && streq(other->run, snapshot->run)) {
			if (snapshot->kind == SNAPSHOT_DURING)
				return false;
		} else if (other->kind == (is_undo ? SNAPSHOT_UNDO : SNAPSHOT_BEFORE)) {
			later++;
		}
	}
	return later < SNAPSHOT_RUNS_KEPT;
}

/* Drop snapshots until `count` are gone and their packs come to `bytes`. False if none could go. */
static bool drop_some(struct snapshot_store *store, size_t count, uint64_t bytes)
{
	size_t dropped = 0;
	uint64_t freed = 0;

	for (int pass = 0; pass < 2; pass++) {
		for (size_t i = 0; i < store->all.len && (dropped < count || freed < bytes);) {
			const struct snapshot *snapshot = store->all.at[i];

			if ((pass || snapshot->kind == SNAPSHOT_DURING) &&
			    !is_kept(&store->all, i) && drop(store, i)) {
				dropped++;
				freed += snapshot->added;
			} else {
				i++;
			}
		}
	}
	return dropped;
}

static bool is_expired(struct snapshot_limits limits, struct timespec written)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);

	/* A damaged file may give any time, so this does not count in nanoseconds. */
	double age_ms = ((double)now.tv_sec - (double)written.tv_sec) * 1000 +
	                ((double)now.tv_nsec - (double)written.tv_nsec) / 1000000;
	return limits.everything || (limits.age_ms && age_ms >= (double)limits.age_ms);
}

static bool drop_expired(struct snapshot_store *store, struct snapshot_limits limits)
{
	bool any = false;

	for (size_t i = store->all.len; i--;)
		if (is_expired(limits, store->all.at[i]->time) && drop(store, i))
			any = true;
	vec_each(each, &store->packs) {
		const struct pack *pack = *each;

		if (pack->present && !pack->index &&
		    is_expired(limits, (struct timespec){ .tv_sec = pack->written }) &&
		    unlinkat(store->dir, pack_name(pack->number, pack->is_snapshot).text, 0) == 0)
			any = true;
	}
	return any;
}

static bool remove_store(struct snapshot_store *store)
{
	auto_close int parent = own_dir_try(DIR_STATE, SNAPSHOTS_DIR);
	auto_free char *name = name_for_path(store->workspace);

	/* While the lock is there no one else writes, so the packs go before it does. */
	vec_each(each, &store->packs) {
		struct pack *pack = *each;

		if (pack->present)
			unlinkat(store->dir, pack_name(pack->number, false).text, 0);
		pack->present = false;
	}

	/* Whoever waits for the lock then makes a new folder, and loses nothing to this removal. */
	auto_free char *doomed = unique_name(name, ".removed");
	if (parent < 0 || renameat(parent, name, parent, doomed) < 0 ||
	    !remove_tree(parent, doomed))
		return fail_pruning(store);
	close_fd(&store->dir);
	return true;
}

static bool is_within(const struct snapshot_store *store, struct snapshot_limits limits)
{
	vec_each(snapshot, &store->all)
		if (is_expired(limits, (*snapshot)->time))
			return false;
	return store->all.len && !snapshot_damaged(store) &&
	       (!limits.count || store->all.len <= limits.count) &&
	       (!limits.bytes || snapshot_space(store) <= limits.bytes);
}

bool snapshot_prune(struct snapshot_store *store, struct snapshot_limits limits)
{
	if (store->dir < 0 || is_within(store, limits))
		return true;

	auto_close int lock = store_lock(store);
	if (lock < 0)
		return false;

	bool dropped = drop_expired(store, limits);
	/* An eighth more go, so that not every snapshot is followed by a collection. */
	if (limits.count && store->all.len > limits.count)
		dropped |= drop_some(store, store->all.len - limits.count + limits.count / 8, 0);
	if ((dropped || limits.everything) && !collect(store, limits.everything))
		return false;
	if (!store->all.len && !snapshot_damaged(store))
		return remove_store(store);
	for (uint64_t space; limits.bytes && (space = snapshot_space(store)) > limits.bytes &&
	                     drop_some(store, 0, space - limits.bytes);)
		if (!collect(store, true))
			return false;
	return true;
}
