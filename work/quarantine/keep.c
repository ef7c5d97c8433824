/* Putting files into quarantine. Runs outside; distrusts the files and their folders. */
#include "base/err.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/remove.h"
#include "state/lock.h"
#include "work/quarantine/internal.h"

#define GUARD_ITEMS_MAX 1000
#define ASIDE_SUFFIX ".sbx-quarantined"
#define COPY_TRIES 3
/* The guard does not watch while it copies, so it leaves anything larger until the run's end. */
#define GUARD_COPY_BUDGET (8 << 20)

/* One item on its way in. */
struct intake {
	struct quarantine *kept;
	const char *path; /* where `sbx restore` will put it */
	struct file_at from;
	struct held_folder folder;
	unsigned long number; /* 0 until it has a note */
	bool done;
	bool by_guard; /* the name must be freed, and quickly */
};

/* What the guard of this process has taken. */
static struct quarantine taken;

static bool intake_open(struct intake *intake, struct quarantine *kept, int parent,
                        const char *path)
{
	auto_free char *above = path_parent(path);
	struct stat st;

	*intake = (struct intake){
		.kept = kept,
		.path = path,
		.from = { .name = path_name(path),
		          .dir = parent == AT_FDCWD
		                         ? open_beneath(parent, above, O_PATH | O_DIRECTORY, 0)
		                         : fcntl(parent, F_DUPFD_CLOEXEC, 0) },
		.folder = { .dir = -1, .lock = -1 },
	};
	if (intake->from.dir < 0 ||
	    fstatat(intake->from.dir, intake->from.name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return false;
	intake->folder = folder_open(kept);
	if (intake->folder.dir >= 0 && !kept->last_number)
		quarantine_load(kept);
	return intake->folder.dir >= 0;
}

static void intake_close(struct intake *intake)
{
	int saved = errno;

	if (intake->number && !intake->done)
		unlinkat(intake->folder.dir, item_name(intake->number, ".path").text, 0);
	folder_close(&intake->folder);
	close_fd(&intake->from.dir);
	errno = saved;
}
#define auto_intake __attribute__((cleanup(intake_close)))

/* Take the next free number by writing its note. Other processes may be adding too. */
static bool write_note(struct intake *intake)
{
	auto_close int fd = -1;

	do
		fd = open_beneath(intake->folder.dir,
		                  item_name(++intake->kept->last_number, ".path").text,
		                  O_WRONLY | O_CREAT | O_EXCL, 0600);
	while (fd < 0 && errno == EEXIST);
	if (fd >= 0)
		intake->number = intake->kept->last_number;
	return fd >= 0 && write_all(fd, intake->path, strlen(intake->path));
}

static bool finish(struct intake *intake)
{
	struct quarantine *kept = intake->kept;

	*strmap_put(&kept->newest, intake->path) =
		path_join(kept->dir, item_name(intake->number, "").text);
	kept->count++;
	return intake->done = true;
}

static bool sync_file(int dir, const char *name)
{
	auto_close int fd = open_beneath(dir, name, O_RDONLY, 0);

	return fd >= 0 && fsync(fd) == 0;
}

/*
 * Copy `from` to be the item, and put it on disk with the records that lead to it. If `final`,
 * the original is about to be deleted, and the copy only counts if nobody is still writing.
 */
static bool copy_in(const struct intake *intake, struct file_at from, bool final)
{
	int dir = intake->folder.dir;
	struct item_name part = item_name(intake->number, ".part");
	struct file_at to = { .dir = dir, .name = part.text };
	bool copied = false;

	for (unsigned tries = 0; !copied && tries < (intake->by_guard ? 1 : COPY_TRIES); tries++) {
		if (tries)
			usleep(tries * 10000);
		if (!remove_tree(dir, part.text) ||
		    !copy_tree_within(from, to, intake->by_guard ? GUARD_COPY_BUDGET : INT64_MAX))
			break;
		copied = !final || is_final_copy(from, to);
		errno = ETXTBSY;
	}
	if (copied && sync_file(dir, "run") &&
	    sync_file(dir, item_name(intake->number, ".path").text) &&
	    rename_new(dir, part.text, dir, item_name(intake->number, "").text))
		return true;

	int saved = errno;
	remove_tree(dir, part.text);
	errno = saved;
	return false;
}

/* Copy what was set aside, and delete only what the copy is seen to hold. */
static bool bring_in(const struct intake *intake, struct file_at aside)
{
	struct item_name item = item_name(intake->number, "");
	auto_free char *above = path_parent(intake->path);
	int dir = intake->folder.dir;

	if (!copy_in(intake, aside, true))
		return false;
	if (!sync_dir(dir) ||
	    !remove_copied(aside, (struct file_at){ .dir = dir, .name = item.text }))
		say("'%s' is in quarantine, but what changed meanwhile or could not be deleted "
		    "stays in '%s/%s'",
		    intake->path, above, aside.name);
	unlinkat(dir, item_name(intake->number, ".aside").text, 0);
	return true;
}

/*
 * No rename crosses file systems. So first rename the original within its own folder: that frees
 * its name at once, and a later save to that name is not deleted with it. At every step
 * `sbx restore` finds one whole version.
 */
static bool move_across(struct intake *intake)
{
	auto_free char *name = unique_name("", ASIDE_SUFFIX);
	struct item_name note = item_name(intake->number, ".aside");
	struct file_at from = intake->from;

	if (!replace_file(intake->folder.dir, note.text, name, strlen(name), 0600))
		return false;

	bool aside = rename_new(from.dir, from.name, from.dir, name);
	if (aside && (bring_in(intake, (struct file_at){ .dir = from.dir, .name = name }) ||
	              intake->by_guard))
		return true;

	/* If its name has been taken meanwhile, it stays aside, which also counts as kept. */
	int saved = errno;
	if (aside && !rename_new(from.dir, name, from.dir, from.name))
		return true;
	unlinkat(intake->folder.dir, note.text, 0);
	errno = saved;
	return false;
}

static bool move_in(struct intake *intake)
{
	struct file_at from = intake->from;

	if (!write_note(intake))
		return false;
	if (rename_new(from.dir, from.name, intake->folder.dir, item_name(intake->number, "").text))
		return finish(intake);
	/* A read-only folder cannot be given another parent, but it can be copied. */
	return (errno == EXDEV || errno == EACCES) && move_across(intake) && finish(intake);
}

bool quarantine_move(struct quarantine *kept, int parent, const char *path)
{
	auto_intake struct intake intake;

	return intake_open(&intake, kept, parent, path) && move_in(&intake);
}

/* The name of the newest version of this path in the quarantine's folder, or "". */
static struct file_at newest_version(const struct intake *intake)
{
	const char *held = strmap_get(&intake->kept->newest, intake->path);

	return (struct file_at){ .dir = intake->folder.dir,
		                 .name = held ? path_name(held) : "none" };
}

static bool link_or_copy_in(struct intake *intake)
{
	struct file_at from = intake->from;
	int dir = intake->folder.dir;
	struct stat st;

	if (same_tree(newest_version(intake), from)) {
		intake->kept->count++;
		return true;
	}
	if (fstatat(from.dir, from.name, &st, AT_SYMLINK_NOFOLLOW) < 0 || !write_note(intake))
		return false;
	/* A file that has another name could be changed through it, so that one is copied. */
	if (S_ISREG(st.st_mode) && st.st_nlink == 1 &&
	    linkat(from.dir, from.name, dir, item_name(intake->number, "").text, 0) == 0)
		return finish(intake);
	return copy_in(intake, from, false) && finish(intake) && sync_dir(dir);
}

bool quarantine_copy(struct quarantine *kept, int parent, const char *path)
{
	auto_intake struct intake intake;

	if (!intake_open(&intake, kept, parent, path) || !link_or_copy_in(&intake))
		return false;
	/* Hold the lock until exit, or `sbx clean` could drop the copy as equal to the original. */
	if (!kept->pinned)
		take_fd(&intake.folder.lock);
	return kept->pinned = true;
}

bool quarantine_hold(struct quarantine *kept, struct file_at from, const char *path)
{
	auto_intake struct intake intake = {
		.kept = kept, .path = path, .from.dir = -1, .folder = folder_open(kept)
	};
	int dir = intake.folder.dir;
	struct stat st;

	if (dir < 0)
		return false;
	if (!kept->last_number)
		quarantine_load(kept);
	if (!write_note(&intake))
		return false;
	if (fstatat(from.dir, from.name, &st, AT_SYMLINK_NOFOLLOW) == 0)
		return copy_in(&intake, from, false) && finish(&intake) && sync_dir(dir);
	return errno == ENOENT &&
	       replace_file_durably(dir, item_name(intake.number, ".deleted").text, HEADER_DELETED,
	                            strlen(HEADER_DELETED), 0600) &&
	       finish(&intake);
}

static bool is_same_file(struct file_at a, struct file_at b)
{
	struct stat first, second;

	return fstatat(a.dir, a.name, &first, AT_SYMLINK_NOFOLLOW) == 0 &&
	       fstatat(b.dir, b.name, &second, AT_SYMLINK_NOFOLLOW) == 0 &&
	       first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

bool quarantine_replace(struct quarantine *kept, int parent, const char *path, const char *draft)
{
	auto_intake struct intake intake;
	bool opened = intake_open(&intake, kept, parent, path);
	int dir = intake.from.dir;
	const char *name = intake.from.name;

	if (!opened)
		return errno == ENOENT && dir >= 0 && rename_new(dir, draft, dir, name);
	/* Keep it before the exchange, since a caller may delete the draft that a kill left. */
	if (!link_or_copy_in(&intake))
		return false;
	if (renameat2(dir, draft, dir, name, RENAME_EXCHANGE) < 0)
		return errno == EINVAL && renameat(dir, draft, dir, name) == 0;

	/*
	 * The old file now has the draft's name. If it is not what was kept, it was saved just now.
	 */
	struct file_at old = { .dir = dir, .name = draft }, version = newest_version(&intake);
	if (is_same_file(old, version) ? unlinkat(dir, draft, 0) == 0
	                               : is_final_copy(old, version) && remove_copied(old, version))
		return true;
	intake.from = old;
	intake.number = 0;
	intake.done = false;
	if (move_in(&intake))
		return true;

	int saved = errno;
	renameat2(dir, draft, dir, name, RENAME_EXCHANGE);
	errno = saved;
	return false;
}

/* The sandbox may have made the folder read-only, to keep its file there. */
static int open_parent(const char *path)
{
	auto_free char *parent = path_parent(path);

	return force_open_folder(AT_FDCWD, parent);
}

/* The sandbox may have taken the usual name, and cannot know the other. */
static void set_aside(int parent, const char *name)
{
	auto_free char *usual = xasprintf("%s" ASIDE_SUFFIX, name);
	auto_free char *other = unique_name(name, ASIDE_SUFFIX);

	if (!has_suffix(name, ASIDE_SUFFIX) && !rename_new(parent, name, parent, usual))
		rename_new(parent, name, parent, other);
}

static bool take(int parent, const char *path)
{
	auto_intake struct intake intake;

	if (!intake_open(&intake, &taken, parent, path))
		return false;
	intake.by_guard = true;
	return move_in(&intake);
}

bool quarantine_add(const char *id, const char *workspace, const char *name, const char *path)
{
	auto_close int parent = open_parent(path);

	if (parent < 0)
		return false;
	if (!taken.id || !streq(taken.id, id))
		taken = (struct quarantine){ .id = xstrdup(id) };
	taken.workspace = workspace;
	taken.name = name;
	errno = EMLINK;
	if (taken.count < GUARD_ITEMS_MAX && take(parent, path))
		return true;

	/* Failing that, a new name still keeps it from running. */
	int saved = errno;
	set_aside(parent, path_name(path));
	errno = saved;
	return false;
}

static void finish_move(const struct quarantined *item)
{
	auto_intake struct intake intake;

	if (!intake_open(&intake, &taken, AT_FDCWD, item->held))
		return;
	intake.path = item->path;
	intake.number = item->number;
	intake.done = true;

	/* `sbx restore` holds this lock while it moves the item. */
	auto_close int note =
		open_beneath(intake.folder.dir, item_name(item->number, ".path").text, O_RDWR, 0);
	if (note < 0 || !lock_unless_busy(note))
		return;
	if (!bring_in(&intake, intake.from) && errno != ENOENT)
		say("cannot copy '%s' into quarantine: %s; it stays at '%s', where 'sbx restore' "
		    "finds it",
		    item->path, errno == ETXTBSY ? "it is still being written" : strerror(errno),
		    item->held);
}

void quarantine_add_finish(void)
{
	if (!taken.count)
		return;
	quarantine_load(&taken);
	vec_each(item, &taken.items)
		if (!path_below(taken.dir, item->held))
			finish_move(item);
}
