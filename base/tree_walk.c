#include "base/tree_walk.h"

#include "base/fd.h"

struct walker {
	struct tree_walk walk;
	struct buf path; /* one buffer for every entry */
	size_t entries;
	unsigned gaps;
};

static void add_gap(struct walker *walker, enum tree_gap gap)
{
	if (!walker->gaps && walker->walk.first_gap)
		buf_puts(walker->walk.first_gap, buf_str(&walker->path));
	walker->gaps |= gap;
}

/* Few file systems leave the type out of a listing, so this seldom costs a system call. */
static unsigned char type_of(DIR *list, const struct dirent *found)
{
	struct stat st;

	if (found->d_type == DT_UNKNOWN &&
	    fstatat(dirfd(list), found->d_name, &st, AT_SYMLINK_NOFOLLOW) == 0)
		return IFTODT(st.st_mode);
	return found->d_type;
}

static void walk_folder(struct walker *walker, int parent, const char *name, int depth)
{
	auto_dir DIR *list = list_beneath(parent, name);
	size_t len = walker->path.len;

	for (const struct dirent *found; (found = next_entry(list));) {
		if (depth > walker->walk.depth_max) {
			add_gap(walker, TREE_TOO_DEEP);
			return;
		}
		if (walker->entries++ == walker->walk.entries_max) {
			add_gap(walker, TREE_TOO_MANY);
			return;
		}
		if (len && walker->path.data[len - 1] != '/')
			buf_putc(&walker->path, '/');
		buf_puts(&walker->path, found->d_name);

		const struct tree_entry entry = { .dir = dirfd(list),
			                          .name = found->d_name,
			                          .path = walker->path.data,
			                          .type = type_of(list, found),
			                          .depth = depth };
		enum tree_step step = walker->walk.visit
		                              ? walker->walk.visit(&entry, walker->walk.data)
		                              : TREE_CONTINUE;
		if (step == TREE_CONTINUE && entry.type == DT_DIR)
			walk_folder(walker, entry.dir, entry.name, depth + 1);
		buf_truncate(&walker->path, len);
		if (step == TREE_STOP)
			add_gap(walker, TREE_STOPPED);
		if (walker->gaps & (TREE_STOPPED | TREE_TOO_MANY))
			return;
	}
	/* errno is that of opening the folder, or of reading it; 0 at its end. */
	if (errno && errno != ENOENT)
		add_gap(walker, TREE_UNREADABLE);
}

unsigned tree_walk(int dir, const char *path, struct tree_walk walk)
{
	struct walker walker = { .walk = walk };

	buf_puts(&walker.path, path);
	walk_folder(&walker, dir, path, 1);
	buf_free(&walker.path);
	return walker.gaps;
}
