/* Caches, states and shared files during a run. Runs in the supervisor. */
#include "base/dirs.h"
#include "base/fd.h"
#include "fs/store.h"
#include "run/parts.h"
#include "run/watch.h"

/* Lets a program finish writing, and bounds the work that a busy state folder can cause. */
#define SETTLE_MS 100

struct shared {
	const char *local, *common;
	bool present;
};

static VEC(struct shared) files;

static void sync_all(void)
{
	vec_each(file, &files)
		shared_sync(file->local, file->common, &file->present);
}

/* Under a broad grant, a sandbox could otherwise make sbx's directories and fill them. */
static void prepare(struct run *run)
{
	vec_each(rule, &run->policy->fs.rules) {
		auto_free char *granted = rule->kind == PATH_WRITE ? path_real(rule->path) : NULL;

		for (enum own_dir dir = 0; granted && dir < OWN_DIRS; dir++)
			if (path_below(granted, own_dir_real(dir)) ||
			    path_below(granted, own_dir(dir)))
				close(own_dir_make(dir, ""));
	}
}

static void planned(struct run *run)
{
	const struct view *view = &run->policy->view;

	stores_create(run->policy);
	vec_each(place, &view->places)
		if (place->rule->kind == PATH_SHARED)
			vec_push(&files,
			         (struct shared){ shared_local_path(view, place), place->source });
	sync_all();
}

static void watch_and_sync(void *data);

static void on_change(UNUSED void *data)
{
	loop_timer(SETTLE_MS, watch_and_sync, NULL);
}

static void watch_parent(const char *path)
{
	auto_free char *parent = path_parent(path);
	auto_close int made = mkdirs_beneath(AT_FDCWD, parent, 0700);

	if (made >= 0)
		watch_once(parent, WATCH_CONTENT, on_change);
}

/* A login that one run refreshes must reach the others before they try the old one. */
static void watch_and_sync(UNUSED void *data)
{
	watch_clear(on_change);
	vec_each(file, &files) {
		watch_parent(file->local);
		watch_parent(file->common);
	}
	sync_all();
}

static void supervise(UNUSED struct run *run)
{
	watch_and_sync(NULL);
}

static void finish(UNUSED struct run *run)
{
	sync_all();
}

const struct run_part stores_part = {
	.prepare = prepare, .planned = planned, .supervise = supervise, .finish = finish
};
