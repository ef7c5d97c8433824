/* What `sbx clean` does with snapshots. */
#include "work/clean.h"

#include "base/err.h"
#include "base/file_time.h"
#include "base/text/units.h"
#include "work/autosave/process.h"

static bool is_gone(const char *workspace)
{
	return access(workspace, F_OK) < 0 && (errno == ENOENT || errno == ENOTDIR);
}

/*
 * Whether a run has left the workspace with less than half of what it had, or left no record of its
 * end. The user may not have noticed yet, or may have removed the empty folder.
 */
static bool may_be_only_copy(const snapshot_list *all)
{
	if (!all->len)
		return false;

	const struct snapshot *last = all->at[all->len - 1];
	if (last->kind == SNAPSHOT_BEFORE || last->kind == SNAPSHOT_DURING)
		return true;
	for (size_t i = 0; i + 1 < all->len; i++)
		if (all->at[i]->files > 2 * last->files || all->at[i]->bytes > 2 * last->bytes)
			return true;
	return false;
}

/* What pruning by this age would free. Later snapshots may share some of those bytes. */
static struct freed predict(const struct snapshot_store *store, uint64_t age_ms)
{
	struct freed freed = { 0 };
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	vec_each(snapshot, snapshot_all(store)) {
		if (!age_ms || (nanoseconds(now) - nanoseconds((*snapshot)->time)) / 1000000 >=
		                       (int64_t)age_ms) {
			freed.count++;
			freed.bytes += (*snapshot)->added;
		}
	}
	if (freed.count == snapshot_all(store)->len)
		freed.bytes = snapshot_space(store);
	return freed;
}

/* An age of 0 takes them all. Those that a live run needs stay. */
static struct freed prune(struct snapshot_store *store, const char *workspace, uint64_t age_ms)
{
	size_t count = snapshot_all(store)->len;
	uint64_t space = snapshot_space(store);
	bool pruned = snapshot_prune(
		store, (struct snapshot_limits){ .age_ms = age_ms, .everything = !age_ms });

	if (!pruned)
		say("cannot remove the snapshots of %s: %s", workspace, snapshot_error(store));

	size_t count_left = snapshot_all(store)->len;
	uint64_t space_left = snapshot_space(store);
	return (struct freed){ .count = count > count_left ? count - count_left : 0,
		               .bytes = space > space_left ? space - space_left : 0 };
}

static void clean_store(const char *workspace, const struct cleaning *how, struct freed *total)
{
	auto_snapshots struct snapshot_store *store = snapshot_open(workspace);
	size_t count = snapshot_all(store)->len;
	uint64_t space = snapshot_space(store);
	bool gone = is_gone(workspace);
	uint64_t asked_ms = gone ? 0 : how->age_ms;
	bool spared = !how->discard_snapshots && may_be_only_copy(snapshot_all(store)) &&
	              predict(store, asked_ms).count > predict(store, SNAPSHOTS_KEPT_MS).count;
	uint64_t age_ms = spared ? SNAPSHOTS_KEPT_MS : asked_ms;

	if (snapshot_error(store) && age_ms) {
		say("the snapshots of %s stay: %s", workspace, snapshot_error(store));
		return;
	}

	struct freed freed =
		how->dry_run ? predict(store, age_ms) : prune(store, workspace, age_ms);
	total->count += freed.count;
	total->bytes += freed.bytes;
	if (freed.count)
		print_line("%6s  %zu snapshot%s of %s%s", size_text(freed.bytes).text, freed.count,
		           freed.count == 1 ? "" : "s", workspace, gone ? ", which is gone" : "");
	if (count > freed.count)
		print_line(
			"Kept %zu snapshot%s of %s: %s.%s", count - freed.count,
			count - freed.count == 1 ? "" : "s", workspace,
			size_text(space > freed.bytes ? space - freed.bytes : 0).text,
			spared ? " They may be the only copy of what a run deleted; to give them "
				 "up, add --discard-snapshots"
			       : "");
}

struct freed clean_snapshots(const struct cleaning *how)
{
	strings workspaces = snapshot_workspaces();
	struct freed freed = { 0 };

	vec_each(workspace, &workspaces) {
		clean_store(*workspace, how, &freed);
		free((char *)*workspace);
	}
	free(workspaces.at);
	return freed;
}
