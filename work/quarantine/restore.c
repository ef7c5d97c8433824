/* Taking items out of quarantine. Runs outside; distrusts the items and the folders they go to. */
#include "base/fd.h"
#include "base/path.h"
#include "base/remove.h"
#include "state/lock.h"
#include "work/quarantine/internal.h"

static int open_holder(const struct quarantined *item)
{
	auto_free char *folder = path_parent(item->held);

	return open_beneath(AT_FDCWD, folder, O_PATH | O_DIRECTORY, 0);
}

static bool exists(struct file_at file)
{
	return faccessat(file.dir, file.name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Remove the notes of an item that has left, unless a second item shares them. */
static void drop_notes(int dir, unsigned long number)
{
	if (exists((struct file_at){ dir, item_name(number, "").text }) ||
	    exists((struct file_at){ dir, item_name(number, ".displaced").text }))
		return;
	unlinkat(dir, item_name(number, ".aside").text, 0);
	unlinkat(dir, item_name(number, ".path").text, 0);
}

/* Rename it first, so that a kill cannot leave half a folder that passes for the item. */
static bool delete_held(const struct quarantine *kept, const struct quarantined *item,
                        struct file_at held)
{
	struct item_name part = item_name(item->number, ".part");
	const char *rest = path_below(kept->dir, item->held);

	/* Anywhere but in the quarantine's own folder, that name may be the user's. */
	if (!rest || !streq(rest, held.name))
		return remove_tree(held.dir, held.name);
	return remove_tree(held.dir, part.text) &&
	       rename_new(held.dir, held.name, held.dir, part.text) &&
	       remove_tree(held.dir, part.text);
}

/* Give `from` the name of `to`. If `replace`, what is there goes into quarantine first. */
static bool put_in_place(struct quarantine *kept, struct file_at from, struct file_at to,
                         const char *path, bool replace)
{
	if (replace && !quarantine_move(kept, to.dir, path) && errno != ENOENT)
		return false;
	return rename_new(from.dir, from.name, to.dir, to.name);
}

/* The draft's name is the same each time, so that a repeat removes what a kill left. */
static bool copy_back(struct quarantine *kept, const struct quarantined *item, struct file_at held,
                      struct file_at to, bool replace)
{
	auto_free char *name = xasprintf(".%s-%lu.sbx-restoring", kept->label, item->number);
	struct file_at draft = { .dir = to.dir, .name = name };
	auto_free char *above = path_parent(item->path);
	auto_free char *draft_path = path_join(above, name);

	/* In a guarded folder, the guard judges the draft too. */
	restored_record(held, draft_path);
	if (remove_tree(to.dir, name) && copy_tree(held, draft) &&
	    put_in_place(kept, draft, to, item->path, replace))
		return sync_dir(to.dir) && delete_held(kept, item, held);

	int saved = errno;
	remove_tree(to.dir, name);
	errno = saved;
	return false;
}

/* The guard distrusts a file with a second hard link, so what it took comes back as a copy. */
static bool must_copy(const struct quarantine *kept, const struct stat *held, int parent)
{
	struct stat st;

	return (fstat(parent, &st) == 0 && st.st_dev != held->st_dev) ||
	       (!kept->reason && S_ISREG(held->st_mode) && held->st_nlink > 1);
}

static bool move_back(struct quarantine *kept, const struct quarantined *item, struct file_at held,
                      struct file_at to, bool replace)
{
	struct stat st;

	if (fstatat(held.dir, held.name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return false;
	if (!replace && exists(to)) {
		/* An earlier restore may have been killed just before its last step. */
		if (is_final_copy(held, to))
			return sync_dir(to.dir) && delete_held(kept, item, held);
		errno = EEXIST;
		return false;
	}
	restored_record(held, item->path);
	if (must_copy(kept, &st, to.dir))
		return copy_back(kept, item, held, to, replace);
	if (replace && renameat2(held.dir, held.name, to.dir, to.name, RENAME_EXCHANGE) == 0)
		return true;
	return put_in_place(kept, held, to, item->path, replace) ||
	       ((errno == EXDEV || errno == EACCES) && copy_back(kept, item, held, to, replace));
}

/* A git directory is never merged with another: an old loose ref would hide a newer packed one. */
static DIR *list_if_mergeable(struct file_at folder)
{
	DIR *dir = list_beneath(folder.dir, folder.name);

	if (dir && exists((struct file_at){ dirfd(dir), "HEAD" })) {
		closedir(dir);
		return NULL;
	}
	return dir;
}

/*
 * Where a folder that sbx replaced meets a folder, go through it file by file, so that the other
 * files of the one that is in use stay. What the guard took only makes sense whole.
 */
static bool merge_back(struct quarantine *kept, const struct quarantined *item, struct file_at held,
                       struct file_at to, bool replace, int depth)
{
	auto_dir DIR *target =
		kept->reason && depth < COPY_DEPTH_MAX ? list_if_mergeable(to) : NULL;
	auto_dir DIR *source = target ? list_if_mergeable(held) : NULL;
	VEC(char *) names = { 0 };
	int error = 0;

	if (!source)
		return (depth > 0 && replace && move_back(kept, item, held, to, false)) ||
		       move_back(kept, item, held, to, replace);
	/* Listed first, since a name that changes places could be read twice. */
	for (struct dirent *entry; (entry = next_entry(source));)
		vec_push(&names, xstrdup(entry->d_name));
	vec_each(name, &names) {
		auto_free char *child_held = path_join(item->held, *name);
		auto_free char *child_path = path_join(item->path, *name);
		const struct quarantined child = { .held = child_held,
			                           .path = child_path,
			                           .number = item->number };

		if (!merge_back(kept, &child, (struct file_at){ dirfd(source), *name },
		                (struct file_at){ dirfd(target), *name }, replace, depth + 1) &&
		    (!error || error == ENOTEMPTY))
			error = errno == EEXIST ? ENOTEMPTY : errno;
		free(*name);
	}
	free(names.at);
	unlinkat(held.dir, held.name, AT_REMOVEDIR);
	errno = error;
	return !error;
}

/* As git does, also remove the folders that this leaves empty. */
static bool apply_deletion(struct quarantine *kept, const struct quarantined *item, bool replace)
{
	auto_free char *path = xstrdup(item->path);

	if (!replace && path_exists(path, NULL)) {
		errno = EEXIST;
		return false;
	}
	if (!quarantine_move(kept, AT_FDCWD, path) && errno != ENOENT)
		return false;
	for (;;) {
		*strrchr(path, '/') = '\0';

		const char *rest = *path ? path_below(kept->workspace, path) : NULL;
		auto_free char *above = rest && *rest ? path_parent(path) : NULL;
		auto_close int dir =
			above ? open_beneath(AT_FDCWD, above, O_PATH | O_DIRECTORY, 0) : -1;

		if (dir < 0 || unlinkat(dir, path_name(path), AT_REMOVEDIR) < 0)
			return quarantine_discard(kept, item);
	}
}

bool quarantine_restore(struct quarantine *kept, const struct quarantined *item, bool replace)
{
	if (item->deletion)
		return apply_deletion(kept, item, replace);

	auto_free char *above = path_parent(item->path);
	auto_folder struct held_folder folder = folder_open(kept);
	auto_close int note =
		open_beneath(folder.dir, item_name(item->number, ".path").text, O_RDWR, 0);
	auto_close int holder = note < 0 ? -1 : open_holder(item);
	auto_close int parent = holder < 0 ? -1 : mkdirs_beneath(AT_FDCWD, above, 0777);

	if (parent < 0)
		return false;
	/* Two restores of one item would share a draft. */
	lock_take(note, LOCK_EX);
	if (!merge_back(kept, item, (struct file_at){ holder, path_name(item->held) },
	                (struct file_at){ parent, path_name(item->path) }, replace, 0))
		return false;
	if (!exists((struct file_at){ holder, path_name(item->held) }))
		drop_notes(folder.dir, item->number);
	return true;
}

void quarantine_mark_restored(struct quarantine *kept)
{
	auto_folder struct held_folder folder = folder_open(kept);

	replace_file(folder.dir, item_name(kept->last_number, ".restored").text, "", 0, 0600);
}

bool quarantine_is_pending(const struct quarantine *kept)
{
	return kept->items.len && kept->items.at[0].number > kept->last_restored;
}

bool quarantine_discard(struct quarantine *kept, const struct quarantined *item)
{
	auto_close int dir = open_beneath(AT_FDCWD, kept->dir, O_PATH | O_DIRECTORY, 0);
	auto_close int holder = open_holder(item);
	struct file_at held = { .dir = holder, .name = path_name(item->held) };

	if (dir < 0 || (holder < 0 ? errno != ENOENT : !delete_held(kept, item, held)))
		return false;
	drop_notes(dir, item->number);
	return true;
}
