/* Cleaning caches and quarantines. Runs outside; a sandbox chose every name and link there. */
#include "work/clean.h"

#include <fnmatch.h>
#include <time.h>

#include "base/copy.h"
#include "base/dirs.h"
#include "base/err.h"
#include "base/file_time.h"
#include "base/remove.h"
#include "base/text/units.h"
#include "base/tree_walk.h"
#include "fs/store.h"
#include "policy/die.h"
#include "policy/fs/keys.h"
#include "policy/profile/catalog.h"
#include "policy/profile/expand.h"
#include "state/record.h"
#include "work/guard/copies.h"
#include "work/quarantine.h"

/* Only the figure that is shown depends on this. */
#define MEASURED_DEPTH_MAX 64

static enum tree_step add_size(const struct tree_entry *entry, void *bytes)
{
	struct stat st;

	if (fstatat(entry->dir, entry->name, &st, AT_SYMLINK_NOFOLLOW) == 0)
		*(uint64_t *)bytes += (uint64_t)st.st_blocks * 512;
	return TREE_CONTINUE;
}

static uint64_t measure(int parent, const char *name)
{
	uint64_t bytes = 0;

	add_size(&(struct tree_entry){ .dir = parent, .name = name }, &bytes);
	tree_walk(parent, name,
	          (struct tree_walk){ add_size, &bytes, MEASURED_DEPTH_MAX,
	                              .entries_max = SIZE_MAX });
	return bytes;
}

/* Move what matches one "rescue" line, in each folder of the cache, into quarantine. */
static bool rescue_matches(const char *cache, const char *workspace, const char *pattern)
{
	struct quarantine kept = { .workspace = workspace, .reason = "clean" };
	auto_dir DIR *stores = list_beneath(AT_FDCWD, cache);
	const char *glob = path_name(pattern);
	int folder_len = (int)(glob - pattern);

	for (struct dirent *store; (store = next_entry(stores));) {
		/* A folder that a variable has moved is a cache by itself, named after it. */
		int len = folder_len ? folder_len - 1 : 0;
		bool moved =
			!strncmp(store->d_name, pattern, (size_t)len) && store->d_name[len] == '-';
		auto_free char *folder =
			xasprintf("%s/%s/%.*s", cache, store->d_name, moved ? 0 : len, pattern);
		auto_dir DIR *dir = list_beneath(AT_FDCWD, folder);

		for (struct dirent *entry; (entry = next_entry(dir));) {
			auto_free char *path = path_join(folder, entry->d_name);

			if (fnmatch(glob, entry->d_name, 0) == 0 &&
			    !quarantine_move(&kept, dirfd(dir), path))
				return false;
		}
	}
	if (kept.count)
		print_line("Kept the changes that %.*s set aside in %s; to see them, run "
		           "'sbx restore %s --list'",
		           (int)strcspn(pattern, "/"), pattern, workspace, quarantine_label(&kept));
	return true;
}

/*
 * A cache can be made again, except where a tool parks the user's work in it: after a kill, that is
 * the only copy. Any profile may have filled the cache, so the lines of all of them count.
 */
static bool rescue_work(const char *cache, const char *workspace)
{
	static settings lines;
	struct error error = { 0 };

	if (!lines.len)
		lines = catalog_read_all(&error);
	if (error.text) {
		say("'%s' stays, since a profile that cannot be read may name files to keep",
		    cache);
		error_die(&error);
	}
	vec_each(line, &lines) {
		auto_free char *pattern = unquote(line->value);

		if (setting_is(line, fs_keys, "rescue") &&
		    !rescue_matches(cache, workspace, pattern))
			return false;
	}
	return true;
}

/* The record of its owner goes last, so that an interrupted removal can be taken up again. */
static bool remove_cache(int caches, const char *name)
{
	auto_dir DIR *dir = list_beneath(caches, name);

	for (struct dirent *entry; (entry = next_entry(dir));)
		if (!streq(entry->d_name, STORE_OWNER) && !remove_tree(dirfd(dir), entry->d_name))
			return false;
	return remove_tree(caches, name);
}

static json_t *live_workspaces(void)
{
	auto_ids strings ids = receipts_ids();
	json_t *set = json_object();

	vec_each(id, &ids) {
		auto_receipt_reader struct receipt_reader run = { 0 };

		if (receipts_is_live(*id) && receipt_reader_open(&run, *id))
			json_object_set(set, receipt_text(run.start, "workspace"), json_true());
	}
	return set;
}

/* The workspace or repository that the stores in `name` belong to, if it is gone; or NULL. */
static const char *lost_owner(int stores, const char *name, struct buf *record)
{
	auto_free char *path = xasprintf("%s/" STORE_OWNER, name);
	const char *owner = record_read(stores, path, STORE_OWNER_HEADER, 2UL * PATH_MAX, record);

	return owner && *owner == '/' && access(owner, F_OK) < 0 &&
	                       (errno == ENOENT || errno == ENOTDIR)
	               ? owner
	               : NULL;
}

/* Remove ~/PATH from whichever of a repository's states holds it. Returns its size. */
static uint64_t remove_from_states(int states, const char *path, bool dry_run)
{
	uint64_t bytes = 0;

	/* A state's folder is named after its path, which may be any folder above this one. */
	for (const char *slash = path + strlen("~/"); (slash = strchr(slash, '/')); slash++) {
		auto_free char *state = xstrndup(path, (size_t)(slash - path));
		auto_free char *name = name_for_path(state);

		for (int landlock = 0; landlock < 2; landlock++) {
			auto_free char *inside =
				xasprintf("%s%s%s", name, landlock ? "-landlock" : "", slash);
			auto_free char *parent = path_parent(inside);
			auto_close int dir = open_beneath(states, parent, O_PATH | O_DIRECTORY, 0);
			uint64_t size = dir < 0 ? 0 : measure(dir, path_name(inside));

			if (size && !dry_run && !remove_tree(dir, path_name(inside)))
				say("cannot remove all of '%s' from a state: %s", path,
				    strerror(errno));
			else
				bytes += size;
		}
	}
	return bytes;
}

void clean_states(const struct cleaning *how, struct freed *freed)
{
	auto_free char *top = path_join(own_dir_real(DIR_STATE), "state");
	auto_dir DIR *all = list_beneath(AT_FDCWD, top);

	if (!all)
		return;

	/* A profile that cannot be read only leaves more in place. */
	settings lines = catalog_read_all(&(struct error){ 0 });
	for (struct dirent *entry; (entry = next_entry(all));) {
		auto_buf struct buf record = { 0 };
		const char *owner = lost_owner(dirfd(all), entry->d_name, &record);
		auto_close int states =
			owner ? open_beneath(dirfd(all), entry->d_name, O_PATH | O_DIRECTORY, 0)
			      : -1;

		vec_each(line, &lines) {
			if (states < 0 || !setting_is(line, fs_keys, "expendable"))
				continue;

			auto_free char *path = unquote(line->value);
			uint64_t bytes = skip_prefix(path, "~/") && !strstr(path, "..")
			                         ? remove_from_states(states, path, how->dry_run)
			                         : 0;
			if (!bytes)
				continue;
			freed->count++;
			freed->bytes += bytes;
			print_line("%6s  %s in the state of %s, which is gone",
			           size_text(bytes).text, path, owner);
		}
	}
	free(lines.at);
}

struct freed clean_caches(const struct cleaning *how)
{
	auto_dir DIR *caches = list_beneath(AT_FDCWD, own_dir_real(DIR_CACHE));
	json_auto_t *in_use = live_workspaces();
	struct freed freed = { 0 };

	for (struct dirent *entry; (entry = next_entry(caches));) {
		auto_buf struct buf record = { 0 };
		const char *owner = lost_owner(dirfd(caches), entry->d_name, &record);

		if (!owner || json_object_get(in_use, owner))
			continue;

		uint64_t bytes = measure(dirfd(caches), entry->d_name);
		auto_free char *cache = path_join(own_dir_real(DIR_CACHE), entry->d_name);
		if (!how->dry_run &&
		    (!rescue_work(cache, owner) || !remove_cache(dirfd(caches), entry->d_name))) {
			say("cannot remove all of '%s': %s", cache, strerror(errno));
			continue;
		}
		freed.count++;
		freed.bytes += bytes;
		print_line("%6s  the cache of %s, which is gone", size_text(bytes).text, owner);
	}
	return freed;
}

static bool is_older(int dir, const char *name, uint64_t age_ms)
{
	struct timespec now;
	struct stat st;

	clock_gettime(CLOCK_REALTIME, &now);
	return fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
	       (nanoseconds(now) - nanoseconds(st.st_mtim)) / 1000000 >= (int64_t)age_ms;
}

static bool is_in_place(const struct quarantined *item)
{
	auto_free char *holder_path = path_parent(item->held);
	auto_free char *parent_path = path_parent(item->path);
	auto_close int holder = open_beneath(AT_FDCWD, holder_path, O_PATH | O_DIRECTORY, 0);
	auto_close int parent = open_beneath(AT_FDCWD, parent_path, O_PATH | O_DIRECTORY, 0);

	return same_tree((struct file_at){ .dir = holder, .name = path_name(item->held) },
	                 (struct file_at){ .dir = parent, .name = path_name(item->path) });
}

static void clean_items(struct quarantine *kept, const struct cleaning *how, struct freed *freed,
                        size_t *left)
{
	auto_close int lock = quarantine_lock_idle(kept);

	if (lock < 0)
		return;
	quarantine_load(kept);
	vec_each(item, &kept->items) {
		bool in_place = is_in_place(item);

		if (!in_place && !how->discard) {
			++*left;
			continue;
		}

		uint64_t bytes = measure(AT_FDCWD, item->held);
		if (!how->dry_run && !quarantine_discard(kept, item)) {
			say("cannot delete '%s': %s", item->held, strerror(errno));
			continue;
		}
		freed->count++;
		freed->bytes += bytes;
		print_line("%6s  %s in quarantine %s%s", size_text(bytes).text, item->path,
		           kept->label, in_place ? ", which is back in its place" : "");
	}
}

struct freed clean_quarantine(const struct cleaning *how, size_t *left)
{
	quarantines all = quarantine_list();
	struct freed freed = { 0 };

	vec_each(kept, &all) {
		/* A folder's time is that of the last item to come or go. */
		if (is_older(AT_FDCWD, kept->dir, how->age_ms) && !receipts_is_live(kept->id))
			clean_items(kept, how, &freed, left);
		if (!how->dry_run)
			quarantine_remove_if_empty(kept);
	}
	if (!how->dry_run) {
		quarantine_prune_restored();
		copies_prune();
	}
	free(all.at);
	return freed;
}
