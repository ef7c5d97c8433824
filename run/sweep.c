/* Deleting orphaned caches. Runs outside; a sandbox chose every name, mode and link in them. */
#include "run/sweep.h"

#include "base/dirs.h"
#include "base/err.h"
#include "fs/store.h"

/* What lies deeper is moved to the top, so that no depth can use up the descriptors. */
#define DEPTH_MAX 64

struct removal {
	int top;
	bool dry_run;
	uint64_t bytes;
	unsigned moved;
	int error;
};

static void remove_entry(struct removal *removal, int parent, const char *name, int depth);

static void remove_contents(struct removal *removal, int parent, const char *name, int depth)
{
	auto_dir DIR *dir = list_beneath(parent, name);

	for (struct dirent *entry; (entry = next_entry(dir));)
		if (depth || !streq(entry->d_name, STORE_OWNER))
			remove_entry(removal, dirfd(dir), entry->d_name, depth + 1);
}

static void move_to_top(struct removal *removal, int parent, const char *name)
{
	auto_free char *fresh = xasprintf("deep-%d-%u", getpid(), removal->moved++);

	if (renameat(parent, name, removal->top, fresh) < 0)
		removal->error = errno;
}

static void remove_entry(struct removal *removal, int parent, const char *name, int depth)
{
	struct stat st;

	if (fstatat(parent, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return;
	/* Go's module cache, for one, is read-only. */
	if (S_ISDIR(st.st_mode) && (st.st_mode & S_IRWXU) != S_IRWXU && !removal->dry_run &&
	    fchmodat(parent, name, S_IRWXU, AT_SYMLINK_NOFOLLOW) < 0)
		removal->error = errno;
	if (S_ISDIR(st.st_mode) && depth == DEPTH_MAX) {
		if (!removal->dry_run)
			move_to_top(removal, parent, name);
		return;
	}
	if (S_ISDIR(st.st_mode))
		remove_contents(removal, parent, name, depth);
	if (removal->dry_run || unlinkat(parent, name, S_ISDIR(st.st_mode) ? AT_REMOVEDIR : 0) == 0)
		removal->bytes += (uint64_t)st.st_blocks * 512;
	else
		removal->error = errno;
}

/* The record of its owner goes last, so that an interrupted removal can be taken up again. */
static struct removal remove_cache(int caches, const char *name, bool dry_run)
{
	auto_close int top = open_beneath(caches, name, O_PATH | O_DIRECTORY, 0);
	struct removal removal = { top, dry_run };
	unsigned moved;

	do {
		moved = removal.moved;
		remove_contents(&removal, caches, name, 0);
	} while (removal.moved != moved && !removal.error);
	if (!dry_run && !removal.error &&
	    (unlinkat(top, STORE_OWNER, 0) < 0 || unlinkat(caches, name, AT_REMOVEDIR) < 0))
		removal.error = errno;
	return removal;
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

		struct removal removal = remove_cache(dirfd(caches), entry->d_name, dry_run);
		freed.bytes += removal.bytes;
		if (removal.error) {
			say("cannot remove all of '%s/%s': %s", own_dir_real(DIR_CACHE),
			    entry->d_name, strerror(removal.error));
			continue;
		}
		freed.count++;
		each(owner, removal.bytes);
	}
	return freed;
}
