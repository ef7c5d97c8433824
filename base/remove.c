/* Deleting a tree. Runs outside; distrusts the tree's depth, modes and symlinks. */
#include "base/remove.h"

#include "base/fd.h"

/* Each level holds a descriptor. What lies deeper is moved to the top, and deleted from there. */
#define DEPTH_MAX 32

struct removal {
	int top;
	unsigned long hoisted;
};

/* Through the descriptor, so that a symlink put in its place is not followed. */
static DIR *force_open(int dir, const char *name)
{
	auto_close int fd = open_beneath(dir, name, O_PATH | O_DIRECTORY, 0);
	auto_free char *path = xasprintf("/proc/self/fd/%d", fd);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return NULL;
	if ((st.st_mode & S_IRWXU) != S_IRWXU)
		chmod(path, st.st_mode | S_IRWXU);
	return list_beneath(fd, "");
}

static bool hoist(struct removal *removal, int dir, const char *name)
{
	for (;;) {
		auto_free char *fresh = xasprintf("deep-%lu", removal->hoisted++);

		if (renameat(dir, name, removal->top, fresh) == 0)
			return true;
		if (errno != ENOTEMPTY && errno != EEXIST && errno != ENOTDIR)
			return false;
	}
}

static bool remove_entry(struct removal *removal, int dir, const char *name, int depth)
{
	if (unlinkat(dir, name, 0) == 0 || errno == ENOENT)
		return true;
	if (errno != EISDIR)
		return false;
	/* A mount point gives EBUSY here. */
	if (unlinkat(dir, name, AT_REMOVEDIR) == 0)
		return true;
	if (errno != ENOTEMPTY && errno != EEXIST)
		return false;

	auto_dir DIR *list = force_open(dir, name);
	if (!list)
		return false;
	if (depth == DEPTH_MAX)
		return hoist(removal, dir, name);
	if (depth == 0)
		removal->top = dirfd(list);

	unsigned long hoisted;
	do {
		hoisted = removal->hoisted;
		rewinddir(list);
		for (struct dirent *entry; (entry = next_entry(list));)
			if (!remove_entry(removal, dirfd(list), entry->d_name, depth + 1))
				return false;
	} while (depth == 0 && hoisted != removal->hoisted);
	return unlinkat(dir, name, AT_REMOVEDIR) == 0;
}

bool remove_tree(int dir, const char *name)
{
	return remove_entry(&(struct removal){ .top = -1 }, dir, name, 0);
}
