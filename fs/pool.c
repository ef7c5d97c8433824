/* The pool of upper layers. Runs in the monitor; distrusts what is inside each layer. */
#include "fs/pool.h"

#include <time.h>

#include "base/dirs.h"
#include "base/err.h"
#include "base/fd.h"
#include "base/file_time.h"
#include "base/remove.h"
#include "fs/store.h"
#include "fs/upper.h"
#include "policy/fs/overlays.h"
#include "state/lock.h"
#include "state/record.h"

#define SLOTS_MAX 1024
#define RECORD "record"
#define RECORD_SIZE_MAX (16 << 20)
/* Databases lie this near the top of a store, and every start looks that far. */
#define SHALLOW 2
/* A refresh that saw more names than this goes deep again only after a rest for each name. */
#define CHEAP_NAMES 256
#define REST_MS_PER_NAME 2
#define REST_S_MAX 60

struct entry {
	const char *path, *cache; /* `cache` is "" if there was none */
};

static struct {
	char *pool;
	unsigned number;
	int slot, upper;
	VEC(struct entry) record;
	bool record_changed;
	VEC(struct overlay *) overlays;
} self = { .slot = -1, .upper = -1 };

/* The slot, locked; or -1, with EWOULDBLOCK if it is in use or has just been merged away. */
static int lock_slot(int pool, const char *name)
{
	auto_close int slot = lock_open(pool, name, O_RDONLY | O_DIRECTORY, LOCK_EX | LOCK_NB);

	if (slot < 0)
		return -1;
	errno = EWOULDBLOCK;
	return lock_is_linked(slot) ? take_fd(&slot) : -1;
}

/*
 * The mounts are volatile, so that no run ends by flushing the disk. The kernel leaves a marker
 * for that, which pool_release() removes. One from before the last boot means that the machine
 * went down during a run, when files may have been torn. False if the slot stays unusable.
 */
static bool recover(int slot)
{
	auto_dir DIR *work = list_beneath(slot, "work");
	struct stat st;

	for (struct dirent *entry; (entry = next_entry(work));) {
		auto_free char *marker = xasprintf("%s/work", entry->d_name);

		if (fstatat(dirfd(work), marker, &st, AT_SYMLINK_NOFOLLOW) < 0)
			continue;
		if (is_before_boot(st.st_mtim)) {
			note("the machine went down during a run here, so what sandboxes had added "
			     "to "
			     "the package stores was dropped; it may have been damaged");
			if (!remove_tree(slot, RECORD) || !remove_tree(slot, "upper"))
				return false;
		}
		return remove_tree(slot, "work");
	}
	return true;
}

static void merge_idle_slots(int pool)
{
	auto_dir DIR *slots = list_beneath(pool, "");

	for (struct dirent *entry; (entry = next_entry(slots));) {
		bool other = *entry->d_name >= '1' && *entry->d_name <= '9';
		auto_close int slot = other ? lock_slot(pool, entry->d_name) : -1;

		if (slot < 0 || !recover(slot))
			continue;
		/* On a full disk it waits for the next start. What is too deep or closed is lost.
		 */
		if (upper_merge((struct file_at){ slot, "upper" },
		                (struct file_at){ self.slot, "upper" }) ||
		    (errno != ENOSPC && errno != EDQUOT))
			remove_tree(pool, entry->d_name);
	}
}

static bool has_overlay(const struct view *view, const char *path)
{
	vec_each(place, &view->places)
		if (place->rule->kind == PATH_OVERLAY && (!path || streq(place->path, path)))
			return true;
	return false;
}

/*
 * An overlay has gone, most often because the host has removed it. The empty mount point in the
 * cache must go too, or a tool would take it for its database; and so must a copy that lists what
 * is gone.
 */
static void forget(const struct entry *entry)
{
	auto_close int cache = *entry->cache == '/' ? open_parent(AT_FDCWD, entry->cache) : -1;
	auto_close int upper = open_parent(self.upper, entry->path);
	const char *name = path_name(entry->cache);
	struct stat st;

	if (fstatat(cache, name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
	    (S_ISDIR(st.st_mode) || !st.st_size))
		unlinkat(cache, name, S_ISDIR(st.st_mode) ? AT_REMOVEDIR : 0);
	unlinkat(upper, path_name(entry->path), 0);
	self.record_changed = true;
}

/*
 * Move what sandboxes have added to a store into the cache at its path, where the command that
 * cleans the store finds it. With the entry forgotten, set_up() takes back whatever is left.
 */
static void hand_to_cache(const struct entry *entry)
{
	auto_close int cache = *entry->cache == '/' ? open_parent(AT_FDCWD, entry->cache) : -1;
	auto_close int upper = open_parent(self.upper, entry->path);

	if (cache >= 0)
		upper_merge((struct file_at){ upper, path_name(entry->path) },
		            (struct file_at){ cache, path_name(entry->cache) });
	remove_tree(upper, path_name(entry->path));
	self.record_changed = true;
}

/* The record only saves work, so one that cannot be read counts as empty. */
static void load_record(const struct view *view)
{
	static struct buf text;
	const char *at = record_read(self.slot, RECORD, OVERLAYS_HEADER, RECORD_SIZE_MAX, &text);

	while (at && *at == '/' && at + strlen(at) < text.data + text.len) {
		struct entry entry = { at, at + strlen(at) + 1 };
		bool in_use = has_overlay(view, entry.path);
		struct stat st;

		if (!in_use && strings_contain(&view->cleaned, entry.path))
			hand_to_cache(&entry);
		else if (in_use || (path_exists(entry.path, &st) && S_ISDIR(st.st_mode)))
			vec_push(&self.record, entry);
		else
			forget(&entry);
		at = entry.cache + strlen(entry.cache);
		at += at < text.data + text.len;
	}
}

static void save_record(void)
{
	auto_buf struct buf text = { 0 };

	buf_puts(&text, OVERLAYS_HEADER);
	vec_each(entry, &self.record) {
		buf_add(&text, entry->path, strlen(entry->path) + 1);
		buf_add(&text, entry->cache, strlen(entry->cache) + 1);
	}
	replace_file(self.slot, RECORD, text.data, text.len, 0600);
}

bool pool_claim(const struct policy *policy)
{
	bool needed = has_overlay(&policy->view, NULL);

	self.pool = overlays_pool(policy);

	auto_close int pool = open_beneath(AT_FDCWD, self.pool, O_PATH | O_DIRECTORY, 0);
	if (pool < 0 && needed && store_create(self.pool, DIR_CACHE, policy->workspace, true))
		pool = open_beneath(AT_FDCWD, self.pool, O_PATH | O_DIRECTORY, 0);
	if (pool < 0)
		return !needed;
	/* With no overlay left, slot 0 is still visited, to forget those that there were. */
	for (; self.number < (needed ? SLOTS_MAX : 1); self.number++) {
		auto_free char *name = xasprintf("%u", self.number);

		if (mkdirat(pool, name, 0700) < 0 && errno != EEXIST)
			break;
		self.slot = lock_slot(pool, name);
		if (self.slot >= 0 || (errno != EWOULDBLOCK && errno != ENOENT))
			break;
	}
	if (self.slot >= 0 && recover(self.slot))
		self.upper = mkdirs_beneath(self.slot, "upper", 0700);
	if (self.upper < 0) {
		close_fd(&self.slot);
		return !needed;
	}
	if (!self.number)
		merge_idle_slots(pool);
	load_record(&policy->view);
	return true;
}

/*
 * Once for each overlay, link in what a cache holds at its path: from a time when the host had no
 * such store, or sbx no overlays. The cache keeps its files, since another run may be using them.
 */
static void set_up(const struct view *view, const struct resolved_rule *store)
{
	const struct resolved_rule *cache = self.number ? NULL : cache_beneath(view, store);
	auto_free char *kept =
		cache ? path_join(cache->source, path_below(cache->path, store->path))
		      : xstrdup("");

	vec_each(entry, &self.record)
		if (streq(entry->path, store->path) && (!cache || streq(entry->cache, kept)))
			return;

	/* The kernel could not copy up a folder whose group has no number inside. */
	auto_free char *parent = path_parent(store->path);
	auto_close int upper = mkdirs_beneath(self.upper, parent + 1, 0755);
	auto_close int from = cache ? open_parent(AT_FDCWD, kept) : -1;
	struct stat st;

	/* An empty file is a mount point. */
	if (fstatat(from, path_name(kept), &st, AT_SYMLINK_NOFOLLOW) == 0 && st.st_size &&
	    (st.st_mode & S_IFMT) == store->mode &&
	    !upper_merge((struct file_at){ from, path_name(kept) },
	                 (struct file_at){ upper, path_name(store->path) }) &&
	    (errno == ENOSPC || errno == EDQUOT))
		return;
	vec_push(&self.record, (struct entry){ store->path, xstrdup(kept) });
	self.record_changed = true;
}

/* Whether slot 0, which another run holds, has additions to a store that are fit to be shown. */
static bool first_slot_adds(const struct view *view, const char *path)
{
	auto_free char *top = path_join(self.pool, "0/upper");
	auto_close int upper = open_beneath(AT_FDCWD, top, O_PATH | O_DIRECTORY, 0);

	return faccessat(upper, path + 1, F_OK, AT_SYMLINK_NOFOLLOW) == 0 &&
	       !upper_is_stale(upper, view, path, SHALLOW);
}

/*
 * A mount costs as much as a tenth of a start, so the stores in the home are all bound from one
 * overlay over the home. The kernel allows that only if nothing is mounted in the home, and no
 * second lower layer lies in it.
 */
static const struct overlay *overlay_for(const struct view *view, const struct resolved_rule *store)
{
	bool stacked = self.number && first_slot_adds(view, store->path);
	bool in_home = path_below(home_real(), store->path) && !mount_beneath(home_real());
	const char *lower = in_home && !stacked    ? home_real()
	                    : S_ISDIR(store->mode) ? store->path
	                                           : path_parent(store->path);

	vec_each(known, &self.overlays)
		if (streq((*known)->lower, lower) && stacked == ((*known)->middle != NULL))
			return *known;

	struct overlay *overlay = xcalloc(1, sizeof(*overlay));
	unsigned number = (unsigned)self.overlays.len;
	*overlay = (struct overlay){
		.lower = lower,
		.upper = xasprintf("%s/%u/upper%s", self.pool, self.number, lower),
		.work = xasprintf("%s/%u/work/%u", self.pool, self.number, number),
		.number = number,
		.middle = stacked ? xasprintf("%s/0/upper%s", self.pool, lower) : NULL,
		.pool = self.pool,
	};
	vec_push(&self.overlays, overlay);
	return overlay;
}

/* The modification time of the slot's top layer says when the next deep refresh is due. */
static bool is_resting(time_t now)
{
	struct stat st;

	return fstat(self.upper, &st) == 0 && st.st_mtime > now && st.st_mtime <= now + REST_S_MAX;
}

static void rest(time_t now, size_t names)
{
	size_t seconds = 1 + names * REST_MS_PER_NAME / 1000;
	struct timespec until = { now + (seconds < REST_S_MAX ? (time_t)seconds : REST_S_MAX), 0 };

	utimensat(self.slot, "upper", (struct timespec[]){ until, until }, AT_SYMLINK_NOFOLLOW);
}

void pool_assign(const struct policy *policy, struct fs_plan *plan)
{
	if (self.slot < 0)
		return;

	time_t now = time(NULL);
	bool resting = is_resting(now);
	size_t names = 0;

	vec_each(mount, &plan->mounts) {
		if (mount->op != MOUNT_STORE)
			continue;

		const struct resolved_rule *store = view_decide(&policy->view, mount->path).base;
		set_up(&policy->view, store);
		names += upper_refresh(self.upper, &policy->view, store->path,
		                       resting ? SHALLOW : COPY_DEPTH_MAX);
		mount->overlay = overlay_for(&policy->view, store);
	}
	vec_each(place, &policy->view.places)
		if (place->rule->kind == PATH_SKIP && !upper_cover(self.upper, place->path))
			die("cannot leave '%s' out of its overlay: %s; free some space in '%s', or "
			    "remove that folder",
			    place->path, strerror(errno), self.pool);
	if (self.record_changed)
		save_record();
	if (!resting && names > CHEAP_NAMES)
		rest(now, names);
	if (!self.overlays.len)
		pool_release();
}

void pool_release(void)
{
	vec_each(overlay, &self.overlays) {
		auto_close int work = open_beneath(AT_FDCWD, (*overlay)->work, O_PATH, 0);

		if (work >= 0)
			remove_tree(work, "work");
	}
	if (self.slot >= 0)
		lock_release(self.slot);
	close_fd(&self.slot);
	close_fd(&self.upper);
}
