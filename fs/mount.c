/*
 * One mount at a time, by descriptor. Runs in init, and in the guard's helper. The trees involved
 * may be changing under a hostile sandbox, so no path is ever followed through a symlink.
 */
#include "fs/mount.h"

#include <sys/syscall.h>

#include "base/err.h"
#include "base/fd.h"

#ifndef AT_RECURSIVE
#define AT_RECURSIVE 0x8000
#endif

#define CLOSED_NAME "closed"

static bool set_attributes(int tree, uint64_t attributes, unsigned flags)
{
	struct mount_attr attr = { .attr_set = attributes };

	return syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH | flags, &attr, sizeof(attr)) ==
	       0;
}

/* Follows no symlink at the end of `name`, so that must be a single name, or "" for `dir`. */
static int clone_at(int dir, const char *name, uint64_t attributes)
{
	unsigned flags = OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE |
	                 AT_SYMLINK_NOFOLLOW;
	auto_close int tree = dir < 0 ? -1 : (int)syscall(SYS_open_tree, dir, name, flags);

	if (tree < 0 || (attributes && !set_attributes(tree, attributes, AT_RECURSIVE)))
		return -1;
	return take_fd(&tree);
}

int tree_clone(int dir, const char *path, uint64_t attributes)
{
	auto_close int fd = open_beneath(dir, path, O_PATH, 0);

	return clone_at(fd, "", attributes);
}

int tree_new(const char *type, const char *const *options, unsigned attributes)
{
	auto_close int context = (int)syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);

	if (context < 0)
		return -1;
	for (; options && *options; options += 2)
		if (syscall(SYS_fsconfig, context,
		            options[1] ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG, options[0],
		            options[1], 0) < 0)
			return -1;
	if (syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -1;
	return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, attributes);
}

bool tree_attach(int tree, int dir, const char *path)
{
	auto_close int target = tree < 0 ? -1 : open_beneath(dir, path, O_PATH | O_NOFOLLOW, 0);

	return target >= 0 && syscall(SYS_move_mount, tree, "", target, "",
	                              MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) == 0;
}

bool tree_seal(int dir, const char *path)
{
	auto_close int tree = open_beneath(dir, path, O_PATH, 0);

	return tree >= 0 && set_attributes(tree, MOUNT_ATTR_RDONLY, 0);
}

/* A name in the staging folder that no process has used, even one with the same process id. */
static const char *fresh_name(void)
{
	static char name[64];
	static const char *random_part;
	static unsigned count;

	if (!random_part)
		random_part = unique_name("n", "");
	snprintf(name, sizeof(name), "%s-%d-%u", random_part, getpid(), count++);
	return name;
}

static int make_directory(int parent, mode_t mode, uint64_t attributes)
{
	const char *name = fresh_name();

	if (mkdirat(parent, name, mode) < 0)
		return -1;
	return clone_at(parent, name, attributes);
}

/*
 * A name cannot be renamed or removed while it is a mount point anywhere in the namespace. So the
 * pins go on a second copy of the tree, in the staging folder, and the visible one stays a single
 * mount, within which rename(2) and link(2) work.
 */
bool mount_pin_planned(const struct sandbox_root *sandbox, const struct mount *mount)
{
	auto_free char *name = xasprintf("pins-%s", fresh_name());
	auto_close int copy = tree_clone(sandbox->root, mount->path + 1, 0);

	if (mkdirat(sandbox->staging, name, 0700) < 0 || !tree_attach(copy, sandbox->staging, name))
		return false;
	/* Children first, or their parents' pins would cover them. */
	for (size_t i = mount->pins.len; i-- > 0;) {
		const char *path = mount->pins.at[i];
		auto_close int dir = open_beneath(copy, path, O_PATH | O_DIRECTORY, 0);
		auto_close int cover =
			tree_clone(AT_FDCWD, dir >= 0 ? ASSEMBLY "/workshop" : "/dev/null", 0);

		/* One that has gone since the plan was made needs no pin. */
		if (!tree_attach(cover, copy, path) &&
		    (errno != ENOENT || faccessat(copy, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0))
			return false;
	}
	return true;
}

/* The same for one folder, later. Its pin keeps its inode number from being used again. */
bool mount_pin(const struct sandbox_root *sandbox, const char *path)
{
	static VEC(struct stat) pinned;
	auto_close int dir = open_beneath(sandbox->root, path + 1, O_PATH | O_DIRECTORY, 0);
	struct stat st;

	if (dir < 0 || fstat(dir, &st) < 0)
		return false;
	vec_each(known, &pinned)
		if (known->st_dev == st.st_dev && known->st_ino == st.st_ino)
			return true;

	auto_close int copy = clone_at(dir, "", 0);
	auto_close int cover = make_directory(sandbox->staging, 0, 0);
	const char *name = fresh_name();
	if (copy < 0 || cover < 0 || mkdirat(sandbox->staging, name, 0700) < 0 ||
	    !tree_attach(copy, sandbox->staging, name) ||
	    !tree_attach(cover, sandbox->staging, name))
		return false;
	vec_push(&pinned, st);
	return true;
}

/*
 * Init mounts it empty, and the monitor fills it. Both find it in the staging folder by its number.
 */
int mount_open_late(const struct sandbox_root *sandbox, size_t number)
{
	auto_free char *name = xasprintf("late-%zu", number);

	return open_beneath(sandbox->staging, name, O_WRONLY | O_CREAT, 0644);
}

bool mount_fill(const struct sandbox_root *sandbox, size_t late_file, const struct buf *bytes)
{
	auto_close int fd = late_file ? mount_open_late(sandbox, late_file) : -1;

	return !late_file || (fd >= 0 && write_all(fd, bytes->data, bytes->len));
}

/* An access time of zero lets the monitor tell afterwards whether anything read the file. */
static int write_new_file(int dir, const char *path, const struct mount *mount)
{
	static const struct timespec unread[2] = { { 0 }, { .tv_nsec = UTIME_OMIT } };
	const char *text = mount->content;
	mode_t mode = (skip_prefix(text, "#!") ? 0555 : 0444) | (mount->writable ? S_IWUSR : 0);
	auto_close int fd = open_beneath(dir, path, O_WRONLY | O_CREAT | O_EXCL, mode);

	if (fd < 0 || !write_all(fd, text, strlen(text)) ||
	    (mount->writable && futimens(fd, unread) < 0))
		return -1;
	return take_fd(&fd);
}

static int make_file(const struct sandbox_root *sandbox, const struct mount *mount)
{
	auto_close int fd = mount->late_file
	                            ? mount_open_late(sandbox, mount->late_file)
	                            : write_new_file(sandbox->staging, fresh_name(), mount);

	return clone_at(fd, "", mount->writable ? 0 : MOUNT_ATTR_RDONLY);
}

bool mount_stage_closed(const struct sandbox_root *sandbox, const char *folder)
{
	auto_close int tree = tree_clone(AT_FDCWD, folder, MOUNT_INERT | MOUNT_ATTR_RDONLY);

	return mkdirat(sandbox->staging, CLOSED_NAME, 0) == 0 &&
	       tree_attach(tree, sandbox->staging, CLOSED_NAME);
}

/*
 * A mask must fail to open, or git would commit it as an empty file. A device is best, since
 * dotenv loaders pass over what is not a regular file; but a tracked file has to look unchanged.
 * A masked copy can be read, and policy/git/hidden.c keeps it out of commits.
 */
static int make_mask(const struct sandbox_root *sandbox, const struct mount *mount)
{
	const struct index_stamp *stamp = &mount->tracked;

	if (S_ISDIR(mount->mode) && !mount->leads_on &&
	    faccessat(sandbox->staging, CLOSED_NAME, F_OK, 0) == 0)
		return clone_at(sandbox->staging, CLOSED_NAME, 0);
	if (S_ISDIR(mount->mode))
		return make_directory(sandbox->staging, mount->leads_on ? 0111 : 0,
		                      mount->leads_on ? 0 : MOUNT_ATTR_RDONLY);
	if (!stamp->mode && !mount->content)
		return tree_clone(AT_FDCWD, "/dev/null", MOUNT_INERT | MOUNT_ATTR_RDONLY);

	const struct timespec times[2] = { { .tv_sec = stamp->mtime }, { .tv_sec = stamp->mtime } };
	auto_close int fd =
		open_beneath(sandbox->staging, fresh_name(), O_WRONLY | O_CREAT | O_EXCL,
	                     (stamp->mode & S_IXUSR) | (mount->content ? 0600 : 0));
	if (fd < 0 ||
	    (mount->content ? !write_all(fd, mount->content, strlen(mount->content))
	                    : ftruncate(fd, stamp->size) < 0) ||
	    (stamp->mode && futimens(fd, times) < 0))
		return -1;
	return clone_at(fd, "", MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOEXEC);
}

bool mount_write_copy(const struct sandbox_root *sandbox, const struct mount *mount,
                      const struct buf *content)
{
	auto_free char *parent = path_parent(mount->source);
	auto_close int dir = mkdirs_beneath(sandbox->root, parent + 1, 0755);

	/* Git replaces it by renaming, so it can look read-only to everything else. */
	return dir >= 0 &&
	       replace_file(dir, path_name(mount->source), content->data, content->len, 0444);
}

/*
 * Git follows a symlink before it locks a file, so it neither trips on the mount nor leaves a lock.
 */
static int make_link_to_copy(const struct sandbox_root *sandbox, const struct mount *mount)
{
	const char *name = fresh_name();

	if (symlinkat(mount->source, sandbox->staging, name) < 0)
		return -1;
	return clone_at(sandbox->staging, name, MOUNT_ATTR_RDONLY);
}

/*
 * The host's root needs no capability to write the kernel's settings: it owns them, and /proc too,
 * under whichever id a namespace around sbx has given it.
 */
static int make_proc(void)
{
	auto_close int tree = tree_new("proc", NULL, MOUNT_INERT | MOUNT_ATTR_NOEXEC);
	uid_t user = geteuid();
	struct stat st;

	if (tree < 0 || fstat(tree, &st) < 0 ||
	    ((!user || st.st_uid == user) && !set_attributes(tree, MOUNT_ATTR_RDONLY, 0)))
		return -1;
	return take_fd(&tree);
}

static int make_tree(const struct sandbox_root *sandbox, const struct mount *mount)
{
	static const char *const terminals[] = { "ptmxmode", "0666", "mode", "0620", NULL };
	enum path_kind kind = mount->rule.kind;

	switch (mount->op) {
	case MOUNT_BIND:
		/*
		 * Devices and sockets work on a read-only mount, which keeps their modes from
		 * change.
		 */
		if (kind == PATH_DEVICE)
			return tree_clone(AT_FDCWD, mount->source,
			                  MOUNT_ATTR_NOSUID | MOUNT_ATTR_RDONLY);
		return tree_clone(
			AT_FDCWD, mount->source,
			MOUNT_INERT |
				(mount->writable && kind != PATH_SOCKET ? 0 : MOUNT_ATTR_RDONLY));
	case MOUNT_OVERLAY:
		return overlay_tree(sandbox, mount->overlay, mount->path);
	case MOUNT_STORE:
		return store_tree(sandbox, mount->overlay, mount->path, S_ISDIR(mount->mode));
	case MOUNT_PRIVATE:
		return make_directory(
			sandbox->privates,
			has_suffix(mount->path, "/tmp") || streq(mount->path, "/dev/shm") ? 01777
											  : 0755,
			0);
	case MOUNT_PROC:
		return make_proc();
	case MOUNT_TERMINALS:
		return tree_new("devpts", terminals, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);
	case MOUNT_FILE:
		return make_file(sandbox, mount);
	case MOUNT_HIDE:
		return make_mask(sandbox, mount);
	case MOUNT_PROTECT:
		if (mount->source)
			return tree_clone(AT_FDCWD, mount->source, MOUNT_INERT);
		return tree_clone(sandbox->root, mount->path + 1, MOUNT_ATTR_RDONLY);
	case MOUNT_COPY:
		return make_link_to_copy(sandbox, mount);
	}
	errno = EINVAL;
	return -1;
}

static bool make_node(int dir, const char *path, bool folder)
{
	return (folder ? mkdirat(dir, path, 0755) : mknodat(dir, path, S_IFREG | 0444, 0)) == 0 ||
	       errno == EEXIST;
}

/* Makes the folders above `path` too, and would follow a symlink among them. */
static bool make_point(int dir, const char *path, bool folder)
{
	if (make_node(dir, path, folder))
		return true;

	auto_free char *parent = errno == ENOENT && strchr(path, '/') ? path_parent(path) : NULL;
	return parent && make_point(dir, parent, true) && make_node(dir, path, folder);
}

/*
 * An earlier run may have left a symlink or a file in a cache, where a mount now needs a folder, or
 * the other way round. Give the first such thing on `path` another name. False if there is none.
 */
static bool move_aside(int root, const char *path, bool folder)
{
	auto_free char *parent = path_parent(path);
	auto_close int dir = open_beneath(root, parent + 1, O_PATH | O_DIRECTORY, 0);
	const char *name = path_name(path);
	struct stat st;

	if (dir < 0)
		return (errno == ELOOP || errno == ENOTDIR) && move_aside(root, parent, true);
	if (fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) < 0 || S_ISDIR(st.st_mode) == folder)
		return false;

	auto_free char *aside = unique_name(name, ".sbx-moved");
	if (renameat(dir, name, dir, aside) < 0)
		return false;
	note("'%s' was in the way of a mount; in the sandbox it is now '%s'", path, aside);
	return true;
}

/* Where a symlink could be planted, the kernel gets one name in a directory that is held open. */
static bool attach_at_new_point(int tree, int root, const struct mount *mount)
{
	auto_free char *parent = path_parent(mount->path);
	auto_close int dir = mount->sheltered ? -1 : mkdirs_beneath(root, parent + 1, 0755);
	int at = mount->sheltered ? root : dir;
	const char *path = mount->sheltered ? mount->path + 1 : path_name(mount->path);
	char first;

	/* A state keeps the symlink that an earlier run made, when the host's folder was elsewhere.
	 */
	if (dir >= 0 && mount->rule.kind == PATH_READ && !mount->in_cache && S_ISDIR(mount->mode) &&
	    readlinkat(dir, path, &first, 1) > 0)
		unlinkat(dir, path, 0);
	return at >= 0 && make_point(at, path, S_ISDIR(mount->mode)) &&
	       syscall(SYS_move_mount, tree, "", at, path, MOVE_MOUNT_F_EMPTY_PATH) == 0;
}

bool mount_write_in_place(const struct sandbox_root *sandbox, const struct mount *mount)
{
	auto_free char *parent = path_parent(mount->path);
	auto_close int fd = write_new_file(sandbox->root, mount->path + 1, mount);

	if (fd < 0 && errno == ENOENT && make_point(sandbox->root, parent + 1, true))
		fd = write_new_file(sandbox->root, mount->path + 1, mount);
	return fd >= 0;
}

int mount_apply(const struct sandbox_root *sandbox, const struct mount *mount)
{
	auto_close int tree = make_tree(sandbox, mount);
	bool attached = mount->in_host || mount->op == MOUNT_PROTECT
	                        ? tree_attach(tree, sandbox->root, mount->path + 1)
	                        : tree >= 0 && attach_at_new_point(tree, sandbox->root, mount);

	if (!attached && tree >= 0 && mount->in_cache) {
		int error = errno;

		if (move_aside(sandbox->root, mount->path, S_ISDIR(mount->mode)))
			attached = attach_at_new_point(tree, sandbox->root, mount);
		else
			errno = error;
	}
	return attached ? take_fd(&tree) : -1;
}
