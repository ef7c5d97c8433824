/* From a granted path to a graft. Runs in the monitor. */
#include "run/grant/layout.h"

#include "confine/landlock.h"

typedef VEC(struct mount) mount_list;

static bool is_beneath(const char *dir, const char *path)
{
	const char *rest = path_below(dir, path);

	return rest && *rest;
}

static bool is_in_any(const mount_list *list, const char *path)
{
	vec_each(mount, list)
		if (path_below(mount->path, path))
			return true;
	return false;
}

/*
 * The run's own mounts in the tree, outermost only: the workspace, stores and private folders. The
 * command may be working in them, so in its own place the tree takes over these very mounts. What
 * is only read is left to the grant if that gives more, or appears elsewhere.
 */
static mount_list own_mounts(const struct run *run, const struct granted *granted, bool in_place)
{
	mount_list own = { 0 };

	vec_each(mount, &run->plan.mounts) {
		bool read = mount->op == MOUNT_BIND && mount->rule.kind == PATH_READ;
		bool workspace = streq(mount->path, run->policy->workspace);

		if (is_beneath(granted->real, mount->path) && !is_in_any(&own, mount->path) &&
		    mount->rule.kind != PATH_LEAD && !mount->unmounted &&
		    !path_kind_is(mount->rule.kind, KIND_RESTRICTION) &&
		    (!read || workspace || (in_place && !granted->writable)))
			vec_push(&own, *mount);
	}
	return own;
}

static bool is_plain(const struct resolved_rule *base, bool or_private)
{
	enum path_kind kind = base ? base->rule->kind : PATH_KINDS;

	return kind == PATH_READ || kind == PATH_WRITE || kind == PATH_LEAD ||
	       (or_private && kind == PATH_PRIVATE);
}

/* Each of the run's own mounts needs something to stand on in the host's tree. */
static bool has_mount_points(const struct run *run, const struct policy *start,
                             const struct granted *granted)
{
	mount_list own = own_mounts(run, granted, true);
	bool found = true;

	vec_each(mount, &own) {
		auto_free char *parent = path_parent(mount->path);
		auto_resolved struct resolved host = path_resolve(mount->path);

		found = found && !host.error && !host.links.len &&
		        S_ISDIR(host.mode) == S_ISDIR(mount->mode) &&
		        !view_decide(&start->view, parent).hide;
	}
	free(own.at);
	return found;
}

/* Landlock's rules cannot be added to, so a folder above has to allow what the grant does. */
const char *layout_prefix(const struct run *run, const struct policy *start,
                          const struct granted *granted)
{
	unsigned needed = MAY_READ | (granted->writable ? MAY_WRITE | MAY_CREATE : 0), rights = 0;
	auto_free char *parent = path_parent(granted->real);
	const struct resolved_rule *here = view_decide(&start->view, granted->real).base;

	vec_each(above, &run->plan.mounts)
		if (is_beneath(above->path, granted->real))
			rights |= mount_rights(above);

	bool in_place = (rights & needed) == needed && here &&
	                is_plain(here, !streq(here->path, granted->real)) &&
	                is_plain(view_decide(&start->view, parent).base, true) &&
	                !paths_overlap("/run/sbx", granted->real) &&
	                has_mount_points(run, start, granted);
	return in_place ? "" : GRANTS_DIR;
}

/*
 * A Landlock rule belongs to the host's folder, wherever that is mounted. So a process that stays
 * in an expired tree could still read that part of it, where no mask can be renewed any more.
 */
const char *layout_lasting_path(const struct run *run, const struct policy *start,
                                const struct granted *granted, const char *prefix)
{
	mount_list own = own_mounts(run, granted, !*prefix);
	const char *found = NULL;

	vec_each(mount, &run->plan.mounts) {
		if (mount->op != MOUNT_BIND || !path_below(granted->real, mount->path) ||
		    is_in_any(&own, mount->path))
			continue;
		vec_each(place, &start->view.places)
			if (place->rule->kind == PATH_HIDE && is_beneath(mount->path, place->path))
				found = mount->path;
	}
	free(own.at);
	return found;
}

/* Its path starts at the granted folder. */
static struct mount relative(const struct granted *granted, struct mount mount)
{
	mount.path += strlen(granted->real);
	mount.in_host = true;
	mount.in_cache = mount.leads_on = false;
	return mount;
}

static void add_pins(struct graft *graft, const struct granted *granted, const struct mount *mount,
                     const mount_list *closed)
{
	vec_each(pin, &mount->pins) {
		auto_free char *path = path_join(mount->path, *pin);

		if (is_beneath(granted->real, path) && !is_in_any(closed, path))
			vec_push(&graft->pins, xstrdup(path + strlen(granted->real)));
	}
}

static void add_inner(struct graft *graft, const struct granted *granted, struct mount mount,
                      mount_list *closed)
{
	/* A store or private folder that the run began without is closed, like a hidden one. */
	if (mount.op != MOUNT_PROTECT && mount.op != MOUNT_HIDE &&
	    (mount.op != MOUNT_BIND || !streq(mount.source, mount.path)))
		mount = (struct mount){ .op = MOUNT_HIDE, .path = mount.path, .mode = mount.mode };
	if (mount.op == MOUNT_HIDE)
		vec_push(closed, mount);
	vec_push(&graft->inner, relative(granted, mount));
}

struct graft layout_graft(const struct run *run, const struct granted *granted, const char *prefix,
                          const struct fs_plan *plan)
{
	struct graft graft = { .source = granted->real,
		               .path = xasprintf("%s%s", prefix, granted->real),
		               .mode = granted->mode,
		               .writable = granted->writable };
	mount_list own = own_mounts(run, granted, !*prefix), closed = { 0 };

	vec_each(mount, &own)
		vec_push(&closed, *mount);
	vec_each(mount, &plan->mounts) {
		if (!paths_overlap(granted->real, mount->path) || is_in_any(&closed, mount->path))
			continue;
		if (is_beneath(granted->real, mount->path))
			add_inner(&graft, granted, *mount, &closed);
		add_pins(&graft, granted, mount, &closed);
	}
	/* Each is closed in the tree, which so never shows it without its own covers. */
	vec_each(mount, &own) {
		struct mount mask = { .op = MOUNT_HIDE, .path = mount->path, .mode = mount->mode };

		vec_push(&graft.inner, relative(granted, mask));
		if (!*prefix)
			vec_push(&graft.kept, relative(granted, *mount));
		for (const char *end = mount->path + strlen(granted->real);
		     granted->writable && (end = strchr(end + 1, '/'));) {
			const char *start = mount->path + strlen(granted->real);

			vec_push(&graft.pins, xstrndup(start, (size_t)(end - start)));
		}
	}
	vec_each(mount, &run->plan.mounts)
		graft.over_mounts = graft.over_mounts ||
		                    (!mount->unmounted && path_below(graft.path, mount->path));
	free(own.at);
	free(closed.at);
	return graft;
}
