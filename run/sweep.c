/* Deleting orphaned caches. Runs outside; a sandbox chose every name, mode and link in them. */
#include "run/sweep.h"

#include "base/dirs.h"
#include "base/err.h"
#include "base/remove.h"
#include "fs/store.h"

/* Only the figure that is shown depends on this. */
#define MEASURED_DEPTH_MAX 64

static uint64_t measure(int parent, const char *name, int depth)
{
	struct stat st;

	if (fstatat(parent, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return 0;

	uint64_t bytes = (uint64_t)st.st_blocks * 512;
	auto_dir DIR *dir = S_ISDIR(st.st_mode) && depth < MEASURED_DEPTH_MAX
	                            ? list_beneath(parent, name)
	                            : NULL;
	for (struct dirent *entry; (entry = next_entry(dir));)
		bytes += measure(dirfd(dir), entry->d_name, depth + 1);
	return bytes;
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
	auto_ids strings ids = archive_ids();
	json_t *set = json_object();

	vec_each(id, &ids) {
		auto_stored struct stored run = { 0 };

		if (archive_is_live(*id) && stored_open(&run, *id))
			json_object_set(set, record_text(run.start, "workspace"), json_true());
	}
	return set;
}

struct freed sweep_caches(bool dry_run, void (*each)(const char *workspace, uint64_t bytes))
{
	auto_dir DIR *caches = list_beneath(AT_FDCWD, own_dir_real(DIR_CACHE));
	json_auto_t *in_use = live_workspaces();
	struct freed freed = { 0 };

	for (struct dirent *entry; (entry = next_entry(caches));) {
		auto_free char *path = xasprintf("%s/" STORE_OWNER, entry->d_name);
		auto_buf struct buf record = { 0 };
		const char *owner = read_file(dirfd(caches), path, 2UL * PATH_MAX, &record)
		                            ? skip_prefix(buf_str(&record), STORE_OWNER_HEADER)
		                            : NULL;

		if (!owner || *owner != '/' || json_object_get(in_use, owner) ||
		    access(owner, F_OK) == 0 || (errno != ENOENT && errno != ENOTDIR))
			continue;

		uint64_t bytes = measure(dirfd(caches), entry->d_name, 0);
		if (!dry_run && !remove_cache(dirfd(caches), entry->d_name)) {
			say("cannot remove all of '%s/%s': %s", own_dir_real(DIR_CACHE),
			    entry->d_name, strerror(errno));
			continue;
		}
		freed.count++;
		freed.bytes += bytes;
		each(owner, bytes);
	}
	return freed;
}
