/* The runs and undos that a store's snapshots belong to. */
#include "work/undo/internal.h"

static struct undo_run *find_run(const undo_runs *runs, const char *id)
{
	for (size_t i = runs->len; i-- > 0;)
		if (streq(runs->at[i].id, id))
			return &runs->at[i];
	return NULL;
}

static int by_last(const void *left, const void *right)
{
	const struct undo_run *a = left, *b = right;

	return (a->last->number > b->last->number) - (a->last->number < b->last->number);
}

undo_runs undo_list_runs(const struct snapshot_store *store)
{
	undo_runs runs = { 0 };

	vec_each(each, snapshot_all(store)) {
		const struct snapshot *snapshot = *each;
		struct undo_run *run = find_run(&runs, snapshot->run);

		if (streq(snapshot->run, UNDO_DIFF_RUN))
			continue;
		if (!run)
			run = vec_push(&runs, (struct undo_run){ .id = snapshot->run });
		/* An undo that is refused leaves its id to the next. */
		if (!run->first || snapshot->kind == SNAPSHOT_UNDO)
			run->first = snapshot;
		run->last = snapshot;
	}
	vec_sort(&runs, by_last);
	return runs;
}

bool undo_is_attempt(const struct undo_run *run)
{
	return run->first->kind == SNAPSHOT_UNDO && run->last->kind != SNAPSHOT_AFTER;
}

const struct snapshot *undo_left_by(const struct snapshot_store *store, const struct undo_run *run)
{
	if (run->last->kind == SNAPSHOT_AFTER)
		return run->last;
	vec_each(each, snapshot_all(store))
		if ((*each)->number > run->last->number && !streq((*each)->run, UNDO_DIFF_RUN) &&
		    ((*each)->kind == SNAPSHOT_BEFORE || (*each)->kind == SNAPSHOT_UNDO))
			return *each;
	return NULL;
}

/* The number from which on the guard has judged all that the run wrote. */
static uint32_t judged_from(const undo_runs *runs, const struct undo_run *run)
{
	if (run->last->kind == SNAPSHOT_AFTER)
		return run->last->number;
	/* What a killed run left, the guard of the next run names. */
	vec_each(later, runs)
		if (later->first->kind == SNAPSHOT_BEFORE && later->last->kind == SNAPSHOT_AFTER &&
		    later->first->number > run->last->number)
			return later->last->number;
	return UINT32_MAX;
}

const struct snapshot *undo_last_judged(const undo_runs *runs, const struct snapshot *target)
{
	vec_each(run, runs) {
		const struct snapshot *first = run->first;

		if (first->kind == SNAPSHOT_UNDO || target->number >= judged_from(runs, run))
			continue;
		if (first->kind != SNAPSHOT_BEFORE && first->number <= target->number)
			return NULL;
		if (first->number < target->number)
			return undo_last_judged(runs, first);
	}
	return target;
}

bool undo_is_within_run(const undo_runs *runs, const struct snapshot *a, const struct snapshot *b)
{
	vec_each(run, runs)
		if (run->first->number <= a->number && run->last->number >= b->number)
			return true;
	return false;
}
