/* Moving files into quarantine and back. Runs outside; distrusts the files and their folders. */
#include "work/quarantine.h"

#include <sys/random.h>

#include "base/dirs.h"
#include "base/err.h"
#include "base/fd.h"
#include "base/path.h"

#define ITEMS_MAX 1000
#define COPIED_SIZE_MAX (64 << 20)
#define ASIDE_SUFFIX ".sbx-quarantined"

static bool copy_across(int from, const char *name, int to, const char *new_name)
{
	auto_buf struct buf content = { 0 };
	char target[PATH_MAX] = "";
	struct stat st;

	if (fstatat(from, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return false;
	if (S_ISLNK(st.st_mode))
		return readlinkat(from, name, target, sizeof(target) - 1) > 0 &&
		       symlinkat(target, to, new_name) == 0;
	if (!read_file(from, name, COPIED_SIZE_MAX, &content))
		return false;

	auto_close int fd =
		open_beneath(to, new_name, O_WRONLY | O_CREAT | O_EXCL, st.st_mode & 0777);
	if (fd >= 0 && (!write_all(fd, content.data, content.len) || fsync(fd) < 0)) {
		int saved = errno;

		unlinkat(to, new_name, 0);
		errno = saved;
		return false;
	}
	return fd >= 0;
}

/* Never over something else. */
static bool move(int from, const char *name, int to, const char *new_name)
{
	if (renameat2(from, name, to, new_name, RENAME_NOREPLACE) == 0)
		return true;
	return (errno == EXDEV || errno == EINVAL) && copy_across(from, name, to, new_name) &&
	       unlinkat(from, name, 0) == 0;
}

static int open_run(const char *id, const char *workspace, const char *name)
{
	auto_free char *path = xasprintf("%s/quarantine/%s", own_dir_real(DIR_STATE), id);
	auto_free char *record = xasprintf(QUARANTINE_HEADER "%s\n%s", name ? name : "", workspace);
	auto_close int dir = mkdirs_beneath(AT_FDCWD, path, 0700);

	if (dir < 0 || (faccessat(dir, "run", F_OK, 0) < 0 &&
	                !replace_file(dir, "run", record, strlen(record), 0600)))
		return -1;
	return take_fd(&dir);
}

/* The sandbox may have made the folder read-only, to keep its file there. */
static int open_parent(const char *path)
{
	auto_free char *parent = path_parent(path);
	int dir = open_beneath(AT_FDCWD, parent, O_PATH | O_DIRECTORY, 0);
	auto_free char *by_descriptor = xasprintf("/proc/self/fd/%d", dir);
	struct stat st;

	if (dir >= 0 && fstat(dir, &st) == 0 && (st.st_mode & S_IRWXU) != S_IRWXU)
		chmod(by_descriptor, (st.st_mode & 07777) | S_IRWXU);
	return dir;
}

/* The sandbox may have taken the usual name, and cannot know the other. */
static void set_aside(int parent, const char *name)
{
	auto_free char *usual = xasprintf("%s" ASIDE_SUFFIX, name);
	unsigned long long number = 0;

	if (has_suffix(name, ASIDE_SUFFIX) ||
	    renameat2(parent, name, parent, usual, RENAME_NOREPLACE) == 0 ||
	    getrandom(&number, sizeof(number), 0) < 0)
		return;

	auto_free char *other = xasprintf("%.200s.%016llx" ASIDE_SUFFIX, name, number);
	renameat(parent, name, parent, other);
}

bool quarantine_add(const char *id, const char *workspace, const char *name, const char *path)
{
	static int count;
	auto_close int parent = open_parent(path);

	if (parent < 0)
		return false;

	auto_close int dir =
		count < ITEMS_MAX ? open_run(id, workspace, name) : (errno = EMLINK, -1);
	auto_free char *number = xasprintf("%d", ++count);
	auto_free char *note_name = xasprintf("%s.path", number);
	if (dir >= 0 && replace_file(dir, note_name, path, strlen(path), 0600) &&
	    move(parent, path_name(path), dir, number))
		return true;

	/* Failing that, a new name still keeps it from running. */
	int saved = errno;
	unlinkat(dir, note_name, 0);
	set_aside(parent, path_name(path));
	errno = saved;
	return false;
}

static void load_items(struct quarantine *run)
{
	for (int number = ITEMS_MAX; number > 0; number--) {
		auto_free char *held = xasprintf("%s/%d", run->dir, number);
		auto_free char *note_path = xasprintf("%s.path", held);
		auto_buf struct buf path = { 0 };

		if (faccessat(AT_FDCWD, held, F_OK, AT_SYMLINK_NOFOLLOW) == 0 &&
		    read_file(AT_FDCWD, note_path, PATH_MAX, &path))
			vec_push(&run->items,
			         (struct quarantined){ xstrdup(held), buf_take(&path) });
	}
}

static int by_id(const void *a, const void *b)
{
	return strcmp(((const struct quarantine *)a)->id, ((const struct quarantine *)b)->id);
}

quarantines quarantine_list(void)
{
	auto_free char *all = path_join(own_dir_real(DIR_STATE), "quarantine");
	auto_dir DIR *dir = list_beneath(AT_FDCWD, all);
	quarantines runs = { 0 };

	for (struct dirent *entry; (entry = next_entry(dir));) {
		auto_free char *path = xasprintf("%s/%s/run", all, entry->d_name);
		auto_buf struct buf record = { 0 };

		if (!read_file(AT_FDCWD, path, (size_t)2 * PATH_MAX, &record))
			continue;

		const char *name = skip_prefix(buf_str(&record), QUARANTINE_HEADER),
			   *end = name ? strchr(name, '\n') : NULL;
		if (!end) {
			say("'%s' is damaged or from a newer sbx; upgrade sbx, or move its files "
			    "back yourself",
			    path);
			continue;
		}

		struct quarantine *run =
			vec_push(&runs, (struct quarantine){ xstrdup(entry->d_name),
		                                             xstrndup(name, (size_t)(end - name)),
		                                             xstrdup(end + 1), path_parent(path) });
		load_items(run);
	}
	vec_sort(&runs, by_id);
	return runs;
}

bool quarantine_restore(const struct quarantine *run, const struct quarantined *item, bool replace)
{
	auto_free char *parent_path = path_parent(item->path);
	auto_close int parent = mkdirs_beneath(AT_FDCWD, parent_path, 0777);
	auto_close int dir = open_beneath(AT_FDCWD, run->dir, O_PATH | O_DIRECTORY, 0);
	const char *number = path_name(item->held), *name = path_name(item->path);
	auto_free char *note_name = xasprintf("%s.path", number);
	auto_free char *displaced = xasprintf("%s.displaced", number);

	if (parent < 0 || dir < 0)
		return false;
	if (replace && !move(parent, name, dir, displaced) && errno != ENOENT)
		return false;
	if (!move(dir, number, parent, name)) {
		int saved = errno;

		move(dir, displaced, parent, name);
		errno = saved;
		return false;
	}
	if (renameat(dir, displaced, dir, number) < 0)
		unlinkat(dir, note_name, 0);
	return true;
}
