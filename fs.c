/*
 * From the view to a list of mounts. Pure. A mount is needed wherever view_decide() says something
 * other than what the mount above already gives.
 */
#include "fs.h"

/* A mount of the plan, and what it gives the paths beneath. */
struct level {
	size_t index;
	struct path_decision decision;
};

struct mount_rule mount_rule_of(const struct path_rule *rule)
{
	return (struct mount_rule){
		.kind = rule->kind,
		.from = rule->from,
		.optional = rule->optional,
		.draft_of = rule->draft_of,
	};
}

size_t late_file_number(const struct policy *policy, const struct buf *bytes)
{
	for (size_t i = 0; bytes && i < policy->fs.rules.len; i++)
		if (policy->fs.rules.at[i].bytes == bytes)
			return i + 1;
	return 0;
}

static bool is_host_files(const struct path_decision *decision)
{
	return decision->base && (decision->base->rule->kind == PATH_READ ||
	                          decision->base->rule->kind == PATH_WRITE);
}

static bool shows_host(const struct path_decision *decision)
{
	return decision->host && decision->access != ACCESS_HIDDEN;
}

static bool gives_the_same(const struct path_decision *above, const struct path_decision *wanted)
{
	if (above->access != wanted->access)
		return false;
	return above->base == wanted->base || wanted->access == ACCESS_HIDDEN ||
	       wanted->access == ACCESS_OVERLAY || (is_host_files(above) && is_host_files(wanted));
}

static void choose_base(struct mount *mount, const struct resolved_rule *base)
{
	switch (base->rule->kind) {
	case PATH_PRIVATE:
	case PATH_LEAD:
		mount->op = MOUNT_PRIVATE;
		break;
	case PATH_PROC:
		mount->op = MOUNT_PROC;
		break;
	case PATH_TERMINALS:
		mount->op = MOUNT_TERMINALS;
		break;
	case PATH_FILE:
		mount->op = MOUNT_FILE;
		break;
	default:
		mount->op = MOUNT_BIND;
		mount->source =
			base->source ? path_join(base->source, path_below(base->path, mount->path))
				     : mount->path;
	}
}

static struct mount choose_mount(const struct resolved_rule *place,
                                 const struct path_decision *above,
                                 const struct path_decision *wanted, size_t index)
{
	bool new_base = streq(wanted->base->path, place->path);
	struct mount mount = {
		.path = place->path,
		.mode = new_base ? wanted->base->mode : place->mode,
		.writable = wanted->access > ACCESS_READ,
		/* A mount point that is made in an overlay does not reach the host. */
		.in_host = shows_host(above) && !(above->access == ACCESS_OVERLAY && new_base),
		.in_cache = above->base && above->base->rule->kind == PATH_CACHE,
		.rule = mount_rule_of(wanted->by->rule),
		.tracked = wanted->by->tracked,
	};

	if (wanted->access == ACCESS_HIDDEN) {
		mount.op = MOUNT_HIDE;
		mount.content = wanted->by->copy;
	} else if (wanted->access == ACCESS_OVERLAY) {
		mount.op = MOUNT_STORE;
	} else if (wanted->by != wanted->protect || above->base != wanted->base ||
	           above->access != ACCESS_WRITE) {
		choose_base(&mount, wanted->base);
	} else if (wanted->by->rule->copied && S_ISREG(mount.mode) && wanted->host) {
		mount.op = MOUNT_COPY;
		mount.source = xasprintf("/run/sbx/git-%zu/%s", index, path_name(mount.path));
	} else {
		mount.op = MOUNT_PROTECT;
	}
	return mount;
}

/* Pin each folder from `mount` down to `path`, parents first. */
static void pin_down_to(struct mount *mount, const char *path)
{
	const char *rest = path_below(mount->path, path);

	for (size_t len = 0; rest[len];) {
		len += 1 + strcspn(rest + len + 1, "/");

		char *pin = xstrndup(rest, len);
		if (strings_contain(&mount->pins, pin))
			free(pin);
		else
			vec_push(&mount->pins, pin);
	}
}

/* Mounting inside a host folder needs something there to mount on, and sbx creates nothing. */
static bool require_mount_point(const struct mount *mount, const struct resolved_rule *base,
                                struct error *error)
{
	if (mount->in_host && base->missing)
		return origin_fail(error, &mount->rule.from,
		                   "'%s' would be mounted in a folder of the host's, where it does "
		                   "not exist; create it first",
		                   mount->path);
	return true;
}

static void plan_links(const struct view *view, struct fs_plan *plan)
{
	static const struct link usual[] = {
		{ "/dev/fd", "/proc/self/fd" },       { "/dev/stdin", "/proc/self/fd/0" },
		{ "/dev/stdout", "/proc/self/fd/1" }, { "/dev/stderr", "/proc/self/fd/2" },
		{ "/dev/ptmx", "pts/ptmx" },          { "/var/run", "/run" },
	};

	for (size_t i = 0; i < ARRAY_LEN(usual) + view->links.len; i++) {
		const struct link *link =
			i < ARRAY_LEN(usual) ? &usual[i] : &view->links.at[i - ARRAY_LEN(usual)];
		bool needed = !view_decide(view, link->path).host;

		vec_each(known, &plan->links)
			needed = needed && !streq(known->path, link->path);
		if (needed)
			vec_push(&plan->links, *link);
	}
}

bool fs_plan(const struct policy *policy, const struct view *view, struct fs_plan *plan,
             struct error *error)
{
	VEC(struct level) levels = { 0 };

	vec_each(place, &view->places) {
		if (!place->mode || place->rule->kind == PATH_SHARED)
			continue;
		while (levels.len &&
		       !path_below(plan->mounts.at[levels.at[levels.len - 1].index].path,
		                   place->path))
			levels.len--;

		struct level above = levels.len ? levels.at[levels.len - 1] : (struct level){ 0 };
		bool changeable = above.decision.access == ACCESS_WRITE &&
		                  (is_host_files(&above.decision) ||
		                   above.decision.base->rule->kind == PATH_MAPPED);
		struct path_decision wanted = view_decide_at(view, place);

		if (place->link && changeable)
			pin_down_to(&plan->mounts.at[above.index], place->path);
		/* A skip needs no mount: it is marked in the overlay's upper layer. */
		if (wanted.base && wanted.base->rule->kind == PATH_SKIP)
			continue;
		if (place->link || !wanted.base || gives_the_same(&above.decision, &wanted))
			continue;
		/* A grant that is already given from above is no new base. */
		if (is_host_files(&above.decision) && is_host_files(&wanted))
			above.decision.base = wanted.base;

		struct mount mount =
			choose_mount(place, &above.decision, &wanted, plan->mounts.len);
		if (view->held && mount.writable && wanted.base->rule->kind == PATH_WRITE)
			mount.op = MOUNT_OVERLAY;
		if (mount.op == MOUNT_FILE) {
			mount.content = wanted.base->rule->content;
			mount.late_file = late_file_number(policy, wanted.base->rule->bytes);
		}
		if (!require_mount_point(&mount, wanted.base, error)) {
			free(levels.at);
			return false;
		}
		mount.sheltered = true;
		if (levels.len) {
			struct mount *outer = &plan->mounts.at[above.index];

			outer->leads_on = true;
			mount.sheltered = outer->sheltered && outer->op == MOUNT_PRIVATE;
			mount.unmounted = mount.op == MOUNT_FILE && mount.writable &&
			                  mount.sheltered && outer->writable;
		}
		if (changeable) {
			auto_free char *parent = path_parent(place->path);

			pin_down_to(&plan->mounts.at[above.index], parent);
		}
		vec_push(&levels, (struct level){ plan->mounts.len, wanted });
		vec_push(&plan->mounts, mount);
	}
	free(levels.at);
	plan_links(view, plan);
	return true;
}

void fs_plan_insert(struct fs_plan *plan, struct mount mount)
{
	auto_free char *parent = path_parent(mount.path);
	struct mount *outer = NULL;
	size_t at = 0;

	for (; at < plan->mounts.len && path_compare(plan->mounts.at[at].path, mount.path) < 0;
	     at++)
		if (path_below(plan->mounts.at[at].path, mount.path))
			outer = &plan->mounts.at[at];
	if (outer)
		pin_down_to(outer, parent);
	vec_push(&plan->mounts, mount);
	memmove(plan->mounts.at + at + 1, plan->mounts.at + at,
	        (plan->mounts.len - 1 - at) * sizeof(mount));
	plan->mounts.at[at] = mount;
}
