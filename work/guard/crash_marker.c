/*
 * An empty, locked file for each guarded run, named by the run's id. One that is left unlocked
 * tells the next run in that workspace that a guard was killed, and its time tells since when.
 * Only the lock says whether a run lives: a process id means nothing in another container or node.
 *
 * The time of the empty file lapsed/WORKSPACE tells until when files may have been left unjudged.
 */
#include <time.h>

#include "base/dirs.h"
#include "base/err.h"
#include "base/fd.h"
#include "base/file_time.h"
#include "policy/fs/guarded.h"
#include "state/lock.h"
#include "work/guard.h"
#include "work/guard/internal.h"

static int folder = -1;
static const char *marker;

static bool record_lapse(const char *workspace)
{
	auto_free char *name = name_for_path(workspace);
	auto_close int dir = own_dir_try(DIR_STATE, "lapsed");
	/* The file's time is the whole record, so it needs no draft that a kill could leave. */
	auto_close int fd = dir < 0 ? -1 : open_beneath(dir, name, O_WRONLY | O_CREAT, 0600);

	return fd >= 0 && futimens(fd, NULL) == 0;
}

int64_t marker_last_lapse(const char *workspace)
{
	auto_free char *name = name_for_path(workspace);
	auto_free char *path = xasprintf("%s/lapsed/%s", own_dir_real(DIR_STATE), name);

	return changed_at(path);
}

static char *markers_path(const char *workspace)
{
	auto_free char *name = name_for_path(workspace);

	return xasprintf("%s/guard/%s", own_dir_real(DIR_STATE), name);
}

int64_t guard_unjudged_since(const char *workspace)
{
	auto_free char *path = markers_path(workspace);
	auto_dir DIR *dir = list_beneath(AT_FDCWD, path);
	int64_t earliest = 0;

	for (struct dirent *entry; (entry = next_entry(dir));) {
		auto_close int fd =
			open_beneath(dirfd(dir), entry->d_name, O_RDONLY | O_NONBLOCK, 0);
		struct stat st;

		if (fd < 0 || fstat(fd, &st) < 0)
			continue;

		int64_t since = nanoseconds(st.st_ctim);
		if (!lock_take(fd, LOCK_SH | LOCK_NB))
			since = baseline_probation_start(since);
		if (!earliest || since < earliest)
			earliest = since;
	}
	return earliest;
}

bool guard_is_unjudged(const struct policy *policy, const char *path, int64_t since)
{
	const struct guard then = { .start = since };

	return since &&
	       (view_decide(&policy->view, path).protect || guard_rule_for(policy, path)) &&
	       (changed_at(path) >= since || !baseline_is_unmoved(&then, policy->workspace, path));
}

/* The start of the earliest run that was killed, or 0. Lowers `*first` to that of any run. */
static int64_t collect_dead(const char *workspace, int64_t *first)
{
	auto_dir DIR *dir = list_beneath(folder, ".");
	int64_t earliest = 0;

	for (struct dirent *entry; (entry = next_entry(dir));) {
		/* On NFS an exclusive lock needs a descriptor that can write. */
		auto_close int fd = open_beneath(folder, entry->d_name, O_RDWR | O_NONBLOCK, 0);
		struct stat st;

		if (fd < 0 || fstat(fd, &st) < 0)
			continue;
		if (nanoseconds(st.st_ctim) < *first)
			*first = nanoseconds(st.st_ctim);
		/* A run that has just ended has removed its file. */
		if (!lock_take(fd, LOCK_EX | LOCK_NB) || fstat(fd, &st) < 0 || !st.st_nlink)
			continue;
		if (!record_lapse(workspace))
			*first = 0;
		if (unlinkat(folder, entry->d_name, 0) < 0)
			continue;
		if (!earliest || nanoseconds(st.st_ctim) < earliest)
			earliest = nanoseconds(st.st_ctim);
	}
	return earliest;
}

static void report_leftovers(const struct guard *guard, int64_t since)
{
	vec_each(place, &guard->view->places) {
		if (!place->mode || place->rule->kind != PATH_PROTECT ||
		    changed_at(place->path) < since ||
		    /* The copy of an agent's folder is new, and the killed run's changes are held.
		     */
		    (guard->run->policy->copy_of &&
		     path_below(guard->run->policy->workspace, place->path)) ||
		    view_decide(guard->view, place->path).by != place)
			continue;

		auto_free char *name = guard_name(guard, place->path);
		guard_tell("leftover", place->path,
		           "'%s' has changed since a run that was killed began, and runs outside "
		           "the sandbox; "
		           "if the change is not yours, check it",
		           name);
	}
}

/*
 * A file whose time has been read gets an exact one when it next changes, on kernels that can.
 * On the others, what shares a tick with the marker is taken to be older than the run.
 */
static int64_t stamp_start(int fd)
{
	struct stat before, after;
	struct timespec now;

	if (fstat(fd, &before) == 0 && futimens(fd, NULL) == 0 && fstat(fd, &after) == 0)
		return nanoseconds(after.st_ctim) +
		       (nanoseconds(after.st_ctim) == nanoseconds(before.st_ctim));
	clock_gettime(CLOCK_REALTIME_COARSE, &now);
	return nanoseconds(now);
}

/* Without a marker the guard still works; only the report after a kill is lost. */
void marker_begin(struct guard *guard)
{
	auto_free char *path = markers_path(guard->run->policy->workspace);

	folder = mkdirs_beneath(AT_FDCWD, path, 0700);

	int64_t first = folder < 0 ? 0 : INT64_MAX;
	int64_t killed = collect_dead(guard->run->policy->workspace, &first);
	if (killed)
		report_leftovers(guard, killed);

	/* The descriptor is left open, to hold the lock until this process ends. */
	marker = guard->run->id;
	guard->start = stamp_start(lock_create(folder, marker));
	guard->start_ms = now_ms();
	guard->vouch = (struct vouch){ .policy = guard->run->policy,
		                       .repo = &guard->run->policy->repo,
		                       .start = guard->start,
		                       .first_start = first < guard->start ? first : guard->start };
}

void marker_end(const struct guard *guard)
{
	if (marker && (guard_has_failed() || !backend_can(guard->view->backend, CAN_HIDE)))
		record_lapse(guard->run->policy->workspace);
	if (marker)
		unlinkat(folder, marker, 0);
}
