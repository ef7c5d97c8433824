/* Caches and states. Runs in the monitor; distrusts what is inside each store. */
#include "fs/store.h"

#include "base/dirs.h"
#include "base/err.h"
#include "base/fd.h"
#include "fs/pool.h"
#include "policy/die.h"
#include "policy/fs/overlays.h"
#include "state/record.h"

bool store_create(const char *source, enum own_dir which, const char *owner, bool optional)
{
	auto_free char *parent = path_parent(source);
	auto_close int dir = optional ? own_dir_try(which, parent) : own_dir_make(which, parent);
	bool made = dir >= 0 && record_write(dir, STORE_OWNER, STORE_OWNER_HEADER, "%s", owner) &&
	            (mkdirat(dir, path_name(source), 0700) == 0 || errno == EEXIST);

	if (!made && !optional)
		die("cannot create '%s': %s; free some space there", source, strerror(errno));
	return made;
}

char *store_closed_folder(const struct owners *owners)
{
	struct stat wanted = { .st_uid = geteuid(), .st_gid = 1 };

	while (owners_include(owners, &wanted))
		wanted.st_gid++;

	auto_free char *name = xasprintf("closed-%u", wanted.st_gid);
	auto_close int cache = own_dir_try(DIR_CACHE, "");
	if (cache < 0 || (mkdirat(cache, name, 0) < 0 && errno != EEXIST) ||
	    fchownat(cache, name, wanted.st_uid, wanted.st_gid, AT_SYMLINK_NOFOLLOW) < 0)
		return NULL;
	return path_join(own_dir_real(DIR_CACHE), name);
}

/* Put an empty folder that lasts for the run in the place of an optional cache. */
static void do_without(struct resolved_rule *cache)
{
	struct path_rule *private = xcalloc(1, sizeof(*private));

	*private = *cache->rule;
	private->kind = PATH_PRIVATE;
	cache->rule = private;
	cache->source = NULL;
}

void stores_create(struct policy *policy)
{
	int error = 0;

	if (sandbox_can(policy, CAN_OVERLAY) && !pool_claim(policy)) {
		note("cannot keep overlays in '%s': %s; this run does without the host's package "
		     "stores, or only reads them",
		     own_dir(DIR_CACHE), strerror(errno));
		overlays_give_up(policy, "their writes cannot be kept");
	}
	vec_each(place, &policy->view.places) {
		bool cache = place->rule->kind == PATH_CACHE,
		     optional = cache && place->rule->optional;

		if ((!cache && place->rule->kind != PATH_STATE) || access(place->source, W_OK) == 0)
			continue;

		/* A sandbox may have closed its own store, and may open it again. */
		bool read_only = errno == EROFS, exists = access(place->source, F_OK) == 0;
		errno = EROFS;
		if (exists ? read_only && optional
		           : !store_create(place->source, cache ? DIR_CACHE : DIR_STATE,
		                           cache ? policy->workspace : policy_owner(policy),
		                           optional)) {
			error = errno;
			do_without(place);
		}
	}
	if (error)
		note("cannot keep caches in '%s': %s; they last for this run only, unless "
		     "XDG_CACHE_HOME names a folder that you can write",
		     own_dir(DIR_CACHE), strerror(error));
}

char *shared_local_path(const struct view *view, const struct resolved_rule *shared)
{
	const struct resolved_rule *base = view_decide(view, shared->path).base;

	if (!base || base->rule->kind != PATH_STATE || streq(base->path, shared->path))
		origin_die(&shared->rule->from,
		           "the shared file '%s' is not in a state folder; "
		           "add 'state =' for its folder",
		           shared->rule->path);
	return path_join(base->source, path_below(base->path, shared->path));
}
