/*
 * Which overlays are possible. Runs outside and changes nothing on the host, so that `why` and
 * `explain` come to the same answer as a run.
 */
#include "policy/fs/overlays.h"

#include <linux/magic.h>
#include <mntent.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <time.h>

#include "base/dirs.h"
#include "base/fd.h"
#include "base/file_time.h"
#include "policy.h"
#include "policy/fs/find/skips.h"
#include "state/record.h"

char *overlays_pool(const struct policy *policy)
{
	auto_free char *owner = name_for_path(policy->workspace);

	/* The name has the version, so that two releases never share a pool of different formats.
	 */
	return xasprintf("%s/%s/overlays-1", own_dir_real(DIR_CACHE), owner);
}

const char *mount_beneath(const char *dir)
{
	static strings points;
	FILE *table = points.len ? NULL : setmntent("/proc/self/mounts", "re");

	for (const struct mntent *entry; table && (entry = getmntent(table));)
		vec_push(&points, xstrdup(entry->mnt_dir));
	if (table)
		endmntent(table);
	vec_each(point, &points) {
		const char *rest = path_below(dir, *point);

		if (rest && *rest)
			return *point;
	}
	return NULL;
}

bool is_before_boot(struct timespec modified)
{
	struct timespec now, up;

	clock_gettime(CLOCK_REALTIME, &now);
	clock_gettime(CLOCK_BOOTTIME, &up);
	return nanoseconds(modified) < nanoseconds(now) - nanoseconds(up);
}

/* Why the file system at `dir`, or at the nearest folder that exists, cannot be an upper layer. */
static const char *unfit_for_writes(const char *dir)
{
	static const unsigned refused[] = {
		OVERLAYFS_SUPER_MAGIC, NFS_SUPER_MAGIC,  V9FS_MAGIC,       ECRYPTFS_SUPER_MAGIC,
		FUSE_SUPER_MAGIC,      CEPH_SUPER_MAGIC, CIFS_SUPER_MAGIC, SMB2_SUPER_MAGIC
	};
	static const char unfit[] = "sbx's cache is on a file system that cannot take an overlay's "
				    "writes; set XDG_CACHE_HOME to a folder on a local disk";
	struct statfs fs;

	if (statfs(dir, &fs) < 0) {
		auto_free char *parent = path_parent(dir);

		return streq(parent, dir) ? NULL : unfit_for_writes(parent);
	}
	for (size_t i = 0; i < ARRAY_LEN(refused); i++)
		if ((unsigned)fs.f_type == refused[i])
			return unfit;
	/* Without these attributes the kernel mounts all the same, and then mislays deletions. */
	if (getxattr(dir, "user.sbx", NULL, 0) < 0 && errno == EOPNOTSUPP)
		return unfit;
	return fs.f_flags & ST_RDONLY ? unfit : NULL;
}

/* Why this run can have no overlay at all, or NULL. */
static const char *general_obstacle(const struct policy *policy)
{
	if (sandbox_can(policy, INHERITS_FILES))
		return "the outer sandbox has none there";
	if (!sandbox_can(policy, CAN_OVERLAY))
		return "isolation = landlock cannot mount";

	auto_free char *pool = overlays_pool(policy);
	auto_free char *marker = path_join(pool, OVERLAYS_REFUSED);
	auto_buf struct buf text = { 0 };
	struct stat st;
	const char *why = lstat(marker, &st) == 0 && !is_before_boot(st.st_mtim)
	                          ? record_read(AT_FDCWD, marker, OVERLAYS_HEADER, PATH_MAX, &text)
	                          : NULL;

	if (why)
		return xasprintf("the kernel refused one (%s); to try again, remove '%s'", why,
		                 marker);
	return unfit_for_writes(own_dir_real(DIR_CACHE));
}

/* The next rule outwards that says what is at a path. It may be on the same path. */
static const struct resolved_rule *next_beneath(const struct view *view,
                                                const struct resolved_rule *place)
{
	while (place->outer) {
		place = &view->places.at[place->outer - 1];
		if (place->rule && !path_kind_is(place->rule->kind, KIND_RESTRICTION) &&
		    place->rule->kind != PATH_OVERLAY && place->rule->kind != PATH_SHARED)
			return place;
	}
	return NULL;
}

/* The same, past read grants: the rule that says where a write would go. */
static const struct resolved_rule *owner_beneath(const struct view *view,
                                                 const struct resolved_rule *place)
{
	do
		place = next_beneath(view, place);
	while (place && place->rule->kind == PATH_READ && !place->rule->exact);
	return place;
}

const struct resolved_rule *cache_beneath(const struct view *view,
                                          const struct resolved_rule *overlay)
{
	const struct resolved_rule *owner = owner_beneath(view, overlay);

	return owner && owner->rule->kind == PATH_CACHE ? owner : NULL;
}

/* Whoever grants a folder for writing, or gives it a cache or state, means the stores in it too. */
static bool gives_way(const struct view *view, const struct resolved_rule *place)
{
	const struct resolved_rule *owner = owner_beneath(view, place);

	if (!owner || !place->rule->optional)
		return false;
	return owner->rule->kind == PATH_WRITE ||
	       (path_kind_is(owner->rule->kind, KIND_STORE) &&
	        owner->rule->from.layer > place->rule->from.layer);
}

static struct path_rule *change_kind(struct resolved_rule *place, enum path_kind kind)
{
	struct path_rule *rule = xcalloc(1, sizeof(*rule));

	*rule = *place->rule;
	rule->kind = kind;
	if (rule->glob)
		rule->path = place->path;
	rule->glob = NULL;
	place->rule = rule;
	return rule;
}

/*
 * A cache around the path, or a read grant on it, stands in. Failing that, a default becomes a
 * cache, since package managers fail on a read-only store; and a line of the user's a read grant.
 */
static void replace(struct policy *policy, struct resolved_rule *place, const char *reason)
{
	struct view *view = &policy->view;
	const struct resolved_rule *next = next_beneath(view, place);
	const struct resolved_rule *owner = owner_beneath(view, place);

	vec_push(&view->lost_overlays, (struct lost_overlay){ place->path, place->rule, reason });
	if (next && (path_kind_is(next->rule->kind, KIND_STORE) ||
	             (next->rule->kind == PATH_READ && next->len == place->len))) {
		place->rule = NULL;
	} else if (place->rule->from.layer == LAYER_DEFAULT && S_ISDIR(place->mode)) {
		place->source = store_path(policy, change_kind(place, PATH_CACHE));
	} else {
		change_kind(place, PATH_READ)->exact = owner && owner->rule->kind == PATH_WRITE;
	}
}

/* Whether `words` come in a row from `at` on. A program may be named with its folder. */
static bool words_match(const strings *command, size_t at, const char *words)
{
	for (; *words; at++) {
		size_t len = strcspn(words, " \t");
		const char *word = at < command->len ? path_name(command->at[at]) : "";

		if (strncmp(word, words, len) != 0 || word[len])
			return false;
		words += len + strspn(words + len, " \t");
	}
	return true;
}

/*
 * An overlay is a mount point, which no command can remove. So one that is known to try runs
 * without it; but never over a write grant, where it would remove the host's files.
 */
static bool is_to_be_cleaned(const struct policy *policy, const struct resolved_rule *place)
{
	const struct resolved_rule *owner = owner_beneath(&policy->view, place);

	if (!place->rule->cleaner || (owner && owner->rule->kind == PATH_WRITE))
		return false;
	for (size_t at = 0; at < policy->fs.command.len; at++)
		if (words_match(&policy->fs.command, at, place->rule->cleaner))
			return true;
	return false;
}

static void leave_off(struct view *view, struct resolved_rule *place)
{
	vec_push(&view->cleaned, place->path);
	place->rule = NULL;
}

/* Inside another sbx: whether the outer run has an overlay at just this path. */
static bool is_inherited(const struct view *view, const struct resolved_rule *place)
{
	const struct resolved_rule *owner = owner_beneath(view, place);
	struct statfs fs;
	struct statx st;

	return (!owner || owner->rule->kind != PATH_WRITE) && statfs(place->path, &fs) == 0 &&
	       fs.f_type == OVERLAYFS_SUPER_MAGIC && !(fs.f_flags & ST_RDONLY) &&
	       statx(AT_FDCWD, place->path, 0, 0, &st) == 0 &&
	       st.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

/* Whether one is in the other. They mostly start alike, so the ends are compared first. */
static bool overlap(const char *a, size_t a_len, const char *b, size_t b_len)
{
	size_t last = (a_len < b_len ? a_len : b_len) - 1;

	return a[last] == b[last] && (path_below(a, b) || path_below(b, a));
}

/* Told from the text alone, so that a skip in a store that is not there costs no system call. */
static bool meets_overlay(const strings *overlays, const struct path_rule *skip)
{
	size_t len = strlen(skip->path);

	vec_each(path, overlays)
		if (overlap(*path, strlen(*path), skip->path, len))
			return true;
	return false;
}

/* The real paths of the overlays, and those that their rules spell otherwise. */
static strings overlay_paths(const struct view *view)
{
	strings paths = { 0 };

	vec_each(place, &view->places) {
		if (place->rule->kind != PATH_OVERLAY)
			continue;
		vec_push(&paths, place->path);
		if (!streq(place->rule->path, place->path))
			vec_push(&paths, place->rule->path);
	}
	return paths;
}

/* The skips are added while all overlays are still in the view, possible or not. */
static bool add_skips(struct policy *policy, struct strmap *seen)
{
	struct view *view = &policy->view;
	VEC(struct resolved_rule) skips = { 0 };
	strings overlays = overlay_paths(view);

	vec_each(line, &policy->fs.rules) {
		if (line->kind != PATH_SKIP || !meets_overlay(&overlays, line))
			continue;

		auto_resolved struct resolved dir = path_resolve_among(seen, line->path);
		strings found = skips_find(line, dir.real);
		struct path_rule *rule = NULL;

		vec_each(path, &found) {
			const struct resolved_rule *base = view_decide(view, *path).base;

			if (!base || base->rule->kind != PATH_OVERLAY)
				continue;
			/* The policy's rules move when more are added. */
			if (!rule)
				rule = memcpy(xcalloc(1, sizeof(*rule)), line, sizeof(*rule));
			vec_push(&skips, (struct resolved_rule){ .rule = rule,
			                                         .path = *path,
			                                         .len = strlen(*path),
			                                         .mode = S_IFREG,
			                                         .order = SIZE_MAX });
		}
	}
	vec_each(skip, &skips)
		vec_push(&view->places, *skip);
	free(overlays.at);
	free(skips.at);
	return skips.len > 0;
}

/* A skip takes the overlays and skips within it along, and an overlay on its very path. */
static void drop_within_skips(struct view *view)
{
	const struct resolved_rule *skip = NULL;

	vec_each(place, &view->places) {
		enum path_kind kind = place->rule->kind;

		if (skip && path_below(skip->path, place->path)) {
			if (kind == PATH_SKIP || kind == PATH_OVERLAY)
				place->rule = NULL;
		} else if (kind == PATH_SKIP) {
			skip = place;
			for (struct resolved_rule *same = place;
			     same > view->places.at && streq((--same)->path, place->path);)
				if (same->rule && same->rule->kind == PATH_OVERLAY)
					same->rule = NULL;
		}
	}
}

/* Where the host's store is read in place of an overlay, a skip becomes a hide. Elsewhere it goes.
 */
static void finish_skips(struct view *view)
{
	bool changed = false;

	vec_each(place, &view->places) {
		const struct resolved_rule *around = place;
		struct stat st;

		if (place->rule->kind != PATH_SKIP)
			continue;
		do
			around = around->outer ? &view->places.at[around->outer - 1] : NULL;
		while (around &&
		       (!around->rule || path_kind_is(around->rule->kind, KIND_RESTRICTION) ||
		        around->rule->kind == PATH_READ));
		if (around && around->rule->kind == PATH_OVERLAY)
			continue;
		changed = true;
		around = next_beneath(view, place);
		if (around && path_kind_is(around->rule->kind, KIND_HOST) &&
		    path_exists(place->path, &st)) {
			change_kind(place, PATH_HIDE)->derived = true;
			place->mode = st.st_mode & S_IFMT;
		} else {
			place->rule = NULL;
		}
	}
	if (changed)
		view_arrange(view, home_real());
}

/* Drop the overlays that give way. False if none is left. */
static bool choose_overlays(struct view *view)
{
	bool any = false, changed = false;

	vec_each(place, &view->places) {
		if (place->rule->kind != PATH_OVERLAY)
			continue;
		if (gives_way(view, place))
			place->rule = NULL;
		any |= place->rule != NULL;
		changed |= !place->rule;
	}
	if (changed)
		view_arrange(view, home_real());
	return any;
}

void overlays_settle(struct policy *policy, struct strmap *seen)
{
	struct view *view = &policy->view;
	bool inner = sandbox_can(policy, INHERITS_FILES), changed = false;

	if (!choose_overlays(view))
		return;
	if (!inner && add_skips(policy, seen)) {
		view_arrange(view, home_real());
		drop_within_skips(view);
		view_arrange(view, home_real());
	}

	const char *general = general_obstacle(policy), *point;
	vec_each(place, &view->places) {
		if (place->rule->kind != PATH_OVERLAY)
			continue;
		if (inner && is_inherited(view, place))
			place->source = store_path(policy, change_kind(place, PATH_CACHE));
		else if (general)
			replace(policy, place, general);
		else if (is_to_be_cleaned(policy, place))
			leave_off(view, place);
		else if ((point = mount_beneath(place->path)))
			replace(policy, place,
			        xasprintf("another file system is mounted at '%s'", point));
		else
			continue;
		changed = true;
	}
	if (changed)
		view_arrange(view, home_real());
	finish_skips(view);
}

void overlays_give_up(struct policy *policy, const char *reason)
{
	vec_each(place, &policy->view.places)
		if (place->rule->kind == PATH_OVERLAY)
			replace(policy, place, reason);
	view_arrange(&policy->view, home_real());
	finish_skips(&policy->view);
}
