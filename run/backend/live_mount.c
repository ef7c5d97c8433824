/*
 * Mounting in the namespace of a running sandbox. The work is done in a namespace visitor of the
 * monitor's, and distrusts the folders on both sides.
 */
#include "run/backend/live_mount.h"

#include <sys/syscall.h>

#include "base/fd.h"
#include "base/userns.h"
#include "fs/mount.h"

#ifndef MOVE_MOUNT_BENEATH
#define MOVE_MOUNT_BENEATH 0x200 /* Linux 6.5 */
#endif
/* MNT_DETACH | UMOUNT_NOFOLLOW. Their header and the kernel's cannot both be included. */
#define DETACH_NO_FOLLOW (2 | 8)

struct visit {
	const struct sandbox_root *sandbox;
	const struct live_mount *live;
	int tree;
};

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Clone the source while the host's files are still in sight. */
static int fetch_source(void *data)
{
	struct visit *visit = data;
	const struct live_mount *live = visit->live;
	struct stat st;

	visit->tree = tree_clone(AT_FDCWD, live->mount->source,
	                         MOUNT_INERT | (live->mount->writable ? 0 : MOUNT_ATTR_RDONLY));
	if (visit->tree < 0 || (live->next && fstat(visit->tree, &st) < 0))
		return -1;
	errno = ESTALE;
	return !live->next || is_same_file(&st, live->next) ? 0 : -1;
}

/* The new mount goes beneath the old one, so that the command never sees the bare mount point. */
static bool replace(const struct visit *visit)
{
	const struct live_mount *live = visit->live;
	const char *path = live->mount->path;
	auto_free char *parent = path_parent(path);
	auto_close int dir =
		open_beneath(visit->sandbox->root, parent + 1, O_PATH | O_DIRECTORY, 0);
	auto_close int target = open_beneath(dir, path_name(path), O_PATH, 0);
	unsigned flags = MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH;
	struct stat st;

	if (target < 0 || fstat(target, &st) < 0)
		return false;
	/* In a folder of the host's, the old mount has gone with the old file. */
	if (live->mount->in_host && is_same_file(&st, live->next))
		return syscall(SYS_move_mount, visit->tree, "", target, "", flags) == 0;
	errno = ESTALE;
	return is_same_file(&st, live->old) && fchdir(dir) == 0 &&
	       syscall(SYS_move_mount, visit->tree, "", target, "", flags | MOVE_MOUNT_BENEATH) ==
	               0 &&
	       syscall(SYS_umount2, path_name(path), DETACH_NO_FOLLOW) == 0;
}

static bool attach(struct visit *visit)
{
	const struct mount *mount = visit->live->mount;

	if (mount->op != MOUNT_BIND) {
		visit->tree = mount_apply(visit->sandbox, mount);
		return visit->tree >= 0;
	}
	if (visit->live->old)
		return replace(visit);
	return tree_attach(visit->tree, visit->sandbox->root, mount->path + 1);
}

/* A folder that has gone in the meantime needs no pin. */
static bool pin_parents(const struct sandbox_root *sandbox, const char *top, const char *path)
{
	for (const char *end = path + strlen(top); (end = strchr(end + 1, '/'));) {
		auto_free char *dir = xstrndup(path, (size_t)(end - path));

		if (!mount_pin(sandbox, dir) && errno != ENOENT)
			return false;
	}
	return true;
}

static int mount_inside(void *data)
{
	struct visit *visit = data;
	const struct live_mount *live = visit->live;

	if (!attach(visit))
		return -1;
	if (live->pin_below && !pin_parents(visit->sandbox, live->pin_below, live->mount->path))
		return -1;
	return 0;
}

bool live_mount_apply(const struct run *run, const struct live_mount *live)
{
	struct sandbox_root sandbox = run->sandbox;
	struct visit visit = { .sandbox = &sandbox, .live = live, .tree = -1 };

	if (live->tree)
		sandbox.root = *live->tree;

	int result = namespace_visit_with(run->mounts,
	                                  live->mount->op == MOUNT_BIND ? fetch_source : NULL,
	                                  mount_inside, &visit);

	close_fd(&visit.tree);
	return result == 0;
}
