/* Runs in the monitor, and in `sbx restore`. A sandbox wrote the copies, but not their names. */
#include "work/guard/top/store.h"

#include "base/copy.h"
#include "base/dirs.h"
#include "base/err.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/remove.h"
#include "state/lock.h"
#include "work/guard/top/version.h"
#include "work/quarantine.h"

static char *store_of(const char *workspace)
{
	auto_free char *name = name_for_path(workspace);

	return xasprintf("%s/top-1/%s", own_dir_real(DIR_STATE), name);
}

/* The folder of all runs is locked meanwhile, so that nobody finds a new one without its lock. */
int top_store_make(const char *workspace, const char *id, char **path)
{
	auto_free char *store = store_of(workspace);
	auto_close int made = mkdirs_beneath(AT_FDCWD, store, 0700);
	auto_close int all = lock_open(made, ".", O_RDONLY | O_DIRECTORY, LOCK_SH);

	*path = path_join(store, id);
	if (all < 0 || mkdirat(all, id, 0700) < 0)
		return -1;
	return lock_open(all, id, O_RDONLY | O_DIRECTORY, LOCK_SH);
}

static bool read_stored(int dir, const char *kind, const char *name, struct version *version)
{
	auto_free char *stored = xasprintf("%s-%s", kind, name);
	auto_close int fd = open_beneath(dir, stored, O_RDONLY | O_NONBLOCK, 0);

	return version_read(fd, version);
}

/* Could a write of one over the other have stopped here? If not, the user has saved it since. */
static bool is_mix(const struct buf *found, const struct buf *old, const struct buf *new)
{
	for (size_t i = 0; i < found->len; i++)
		if (!(i < old->len && found->data[i] == old->data[i]) &&
		    !(i < new->len && found->data[i] == new->data[i]))
			return false;
	return found->len >= old->len || found->len >= new->len;
}

/* Put the old content back, which needs no more room. The new is still in the copy. */
static bool repair(int dir, const char *name, const char *path)
{
	auto_version struct version old = { 0 };
	auto_version struct version new = { 0 };
	auto_version struct version found = { 0 };

	if (!read_stored(dir, "next", name, &new))
		return true;
	read_stored(dir, "base", name, &old);

	auto_close int fd = open_beneath(AT_FDCWD, path, O_RDWR | O_NONBLOCK | O_NOCTTY, 0);
	struct stat st;
	if (!version_read(fd, &found) || fstat(fd, &st) < 0 || st.st_nlink != 1 ||
	    version_equals(&found, &old) || version_equals(&found, &new) ||
	    !is_mix(&found.bytes, &old.bytes, &new.bytes))
		return true;
	if (!version_write(fd, &old))
		return false;
	say("an earlier run left '%s' half written; it has its old content again", path);
	return true;
}

static bool recover_copy(struct quarantine *kept, int dir, const char *copy_name)
{
	const char *name = skip_prefix(copy_name, "copy-");
	auto_free char *path = path_join(kept->workspace, name);
	auto_free char *base_name = xasprintf("base-%s", name);
	auto_free char *gone_name = xasprintf("gone-%s", name);
	struct file_at copy = { .dir = dir, .name = copy_name };
	struct stat st;

	for (char *slash = path + strlen(path) - strlen(name);
	     (slash = strchr(slash, STORE_SLASH));)
		*slash = '/';
	if (!repair(dir, name, path))
		return false;
	if (faccessat(dir, base_name, F_OK, 0) < 0 && lstat(path, &st) == 0 &&
	    S_ISREG(st.st_mode) && !st.st_size)
		unlink(path);
	if (fstatat(dir, copy_name, &st, 0) == 0 && !(st.st_mode & S_IRUSR) &&
	    fchmodat(dir, copy_name, (st.st_mode & 0777) | S_IRUSR, 0) < 0)
		return false;
	if (same_tree(copy, (struct file_at){ .dir = dir, .name = gone_name }))
		return !path_exists(path, NULL) ||
		       quarantine_hold(kept, (struct file_at){ .dir = dir, .name = STORE_NOTHING },
		                       path);
	return same_tree(copy, (struct file_at){ .dir = dir, .name = base_name }) ||
	       quarantine_hold(kept, copy, path);
}

static void recover_run(const char *workspace, int all, const char *id)
{
	struct quarantine kept = { .id = id, .workspace = workspace };
	auto_dir DIR *dir = list_beneath(all, id);

	if (!dir || !lock_take(dirfd(dir), LOCK_EX | LOCK_NB))
		return;
	for (struct dirent *entry; (entry = next_entry(dir));)
		if (skip_prefix(entry->d_name, "copy-") &&
		    !recover_copy(&kept, dirfd(dir), entry->d_name)) {
			say("cannot recover an earlier run's change to '%s': %s; make room in the "
			    "workspace and in sbx's state folder",
			    skip_prefix(entry->d_name, "copy-"), strerror(errno));
			return;
		}
	remove_tree(all, id);
	if (kept.count)
		say("a run that was killed had changed guarded files; read the changes with 'sbx "
		    "restore %s --diff'",
		    id);
}

void top_recover(const char *workspace)
{
	auto_free char *store = store_of(workspace);
	auto_dir DIR *all = list_beneath(AT_FDCWD, store);

	if (!all || !lock_take(dirfd(all), LOCK_EX | LOCK_NB))
		return;
	for (struct dirent *entry; (entry = next_entry(all));)
		recover_run(workspace, dirfd(all), entry->d_name);
}
