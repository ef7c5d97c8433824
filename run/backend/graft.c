/*
 * Adding a tree of the host's to a running sandbox, and taking it away. The work is done in a
 * namespace visitor, and distrusts the folders on both sides.
 *
 * The tree gets its masks in staging, and enters the sandbox in one move. There it stands on a
 * holder: an empty folder or file of staging, mounted at the destination. Deleting that from
 * outside detaches the tree with its masks still on it. umount(2) would part them, and so uncover
 * hidden files for a process whose working directory is in the tree.
 */
#include "run/backend/graft.h"

#include <sys/syscall.h>

#include "base/fd.h"
#include "base/userns.h"
#include "fs/mount.h"

#ifndef AT_RECURSIVE
#define AT_RECURSIVE 0x8000
#endif
/* MNT_DETACH | UMOUNT_NOFOLLOW. Their header and the kernel's cannot both be included. */
#define DETACH_NO_FOLLOW (2 | 8)

/* A name that was made on the way to the destination, or whose file was moved `aside`. */
struct step {
	int dir;
	char *name, *aside;
	bool folder;
};

struct graft_state {
	VEC(struct step) steps;
	int parent;   /* of the destination */
	char *holder; /* its name in staging */
	bool holder_mounted;
	size_t moved; /* how many of the `kept` mounts are in the tree */
};

struct visit {
	const struct sandbox_root *sandbox;
	struct graft *graft;
	VEC(int) sources; /* for each of `inner`: its tree, or -1 */
	char *bench;      /* where the tree is put together in staging */
};

static int clone_source(const char *path, bool writable)
{
	return tree_clone(AT_FDCWD, path, MOUNT_INERT | (writable ? 0 : MOUNT_ATTR_RDONLY));
}

/* While the host's files are still in sight. */
static int fetch_sources(void *data)
{
	struct visit *visit = data;
	struct graft *graft = visit->graft;
	struct stat st;

	graft->root = clone_source(graft->source, graft->writable);
	if (graft->root < 0 || fstat(graft->root, &st) < 0)
		return -1;
	errno = ESTALE;
	if ((st.st_mode & S_IFMT) != graft->mode)
		return -1;
	vec_each(mount, &graft->inner) {
		bool binds = mount->op == MOUNT_BIND;
		int tree = *vec_push(&visit->sources,
		                     binds ? clone_source(mount->source, mount->writable) : -1);

		if (binds && tree < 0 && errno != ENOENT)
			return -1;
	}
	return 0;
}

static bool make_node(int dir, const char *name, bool folder)
{
	return (folder ? mkdirat(dir, name, 0755) : mknodat(dir, name, S_IFREG | 0444, 0)) == 0;
}

/* A copy of the one mount at `path`, which may be a symlink. */
static int clone_alone(int dir, const char *path)
{
	auto_close int fd = *path ? open_beneath(dir, path, O_PATH | O_NOFOLLOW, 0) : -1;

	if (*path && fd < 0)
		return -1;
	return (int)syscall(SYS_open_tree, *path ? fd : dir, "",
	                    OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH |
	                            AT_SYMLINK_NOFOLLOW);
}

/* What has gone since the plan was made needs no cover. */
static bool cover(const struct sandbox_root *tree, struct mount mount, int source)
{
	auto_close int point = open_beneath(tree->root, mount.path + 1, O_PATH | O_NOFOLLOW, 0);
	struct stat st;

	if (point < 0 || fstat(point, &st) < 0)
		return errno == ENOENT;
	mount.mode = st.st_mode & S_IFMT;
	if (mount.op == MOUNT_BIND)
		return tree_attach(source, tree->root, mount.path + 1);

	auto_close int mounted = mount_apply(tree, &mount);
	return mounted >= 0;
}

static bool pin(const struct sandbox_root *tree, const char *path)
{
	struct stat st;

	if (fstatat(tree->root, path + 1, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT;
	if (!S_ISLNK(st.st_mode))
		return mount_pin(tree, path);

	auto_close int link = clone_alone(tree->root, path + 1);
	return tree_attach(link, tree->root, path + 1);
}

static bool assemble(struct visit *visit)
{
	struct graft *graft = visit->graft;
	struct sandbox_root tree = *visit->sandbox;

	if (!graft->inner.len && !graft->pins.len)
		return true;
	visit->bench = unique_name("bench", "");
	if (!make_node(tree.staging, visit->bench, true) ||
	    !tree_attach(graft->root, tree.staging, visit->bench))
		return false;
	tree.root = graft->root;
	vec_each(path, &graft->pins)
		if (!pin(&tree, *path))
			return false;
	for (size_t i = 0; i < graft->inner.len; i++)
		if (!cover(&tree, graft->inner.at[i], visit->sources.at[i]))
			return false;
	return true;
}

/* Whether `dir` is one of the sandbox's own, which share a file system with staging. */
static bool is_private(const struct visit *visit, int dir)
{
	struct stat here, staging;

	return fstat(dir, &here) == 0 && fstat(visit->sandbox->staging, &staging) == 0 &&
	       here.st_dev == staging.st_dev;
}

static bool is_empty(int dir, const char *name, const struct stat *st)
{
	auto_dir DIR *list = S_ISDIR(st->st_mode) ? list_beneath(dir, name) : NULL;

	return list ? !next_entry(list) : !st->st_size;
}

/*
 * Have a folder or a file at `name`. Whatever else the command has put there gets another name. A
 * folder that only leads to mounts is read-only, so the change is made through a copy of its mount.
 */
static bool prepare_name(struct visit *visit, int dir, const char *name, bool last)
{
	struct graft *graft = visit->graft;
	mode_t type = last ? graft->mode : S_IFDIR;
	struct mount_attr writable = { .attr_clr = MOUNT_ATTR_RDONLY };
	struct stat st;
	bool exists = fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) == 0;

	if (!is_private(visit, dir) || (exists && (st.st_mode & S_IFMT) == type &&
	                                (!last || graft->over_mounts || is_empty(dir, name, &st))))
		return true;

	auto_close int copy = clone_alone(dir, "");
	if (copy < 0 ||
	    syscall(SYS_mount_setattr, copy, "", AT_EMPTY_PATH, &writable, sizeof(writable)) < 0)
		return false;

	char *aside = exists ? unique_name(name, ".sbx-moved") : NULL;
	if (aside && !rename_new(copy, name, copy, aside)) {
		free(aside);
		return false;
	}

	struct step *step =
		vec_push(&graft->state->steps, (struct step){ .dir = take_fd(&copy),
	                                                      .name = xstrdup(name),
	                                                      .aside = aside,
	                                                      .folder = S_ISDIR(type) });
	return make_node(step->dir, name, step->folder);
}

/* One name at a time, so that no symlink is followed. */
static bool make_destination(struct visit *visit)
{
	struct graft *graft = visit->graft;
	struct graft_state *state = graft->state;

	state->parent = fcntl(visit->sandbox->root, F_DUPFD_CLOEXEC, 0);
	for (const char *at = graft->path + 1;; at++) {
		auto_free char *name = xstrndup(at, strcspn(at, "/"));
		size_t steps = state->steps.len;
		int start = (int)(at - graft->path);

		at += strlen(name);
		if (state->parent < 0 || !prepare_name(visit, state->parent, name, !*at))
			return false;
		if (state->steps.len > steps && state->steps.at[steps].aside)
			graft->aside = xasprintf("%.*s%s", start, graft->path,
			                         state->steps.at[steps].aside);
		if (!*at)
			return true;

		int next = open_beneath(state->parent, name, O_PATH | O_DIRECTORY, 0);
		close_fd(&state->parent);
		state->parent = next;
	}
}

static bool move_onto(int tree, int target)
{
	return tree >= 0 && target >= 0 &&
	       syscall(SYS_move_mount, tree, "", target, "",
	               MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) == 0;
}

/* A file's mount goes when the host replaces the file, so that one may be missing. */
static bool move_kept(int from, int to, const struct mount *kept)
{
	auto_close int mount = open_beneath(from, kept->path + 1, O_PATH | O_NOFOLLOW, 0);

	return tree_attach(mount, to, kept->path + 1) || !S_ISDIR(kept->mode);
}

static int attach_inside(void *data)
{
	struct visit *visit = data;
	struct graft *graft = visit->graft;
	struct graft_state *state = graft->state;
	int staging = visit->sandbox->staging;

	state->holder = unique_name("holder", "");
	if (!assemble(visit) || !make_node(staging, state->holder, S_ISDIR(graft->mode)))
		return -1;

	auto_close int holder = tree_clone(staging, state->holder, MOUNT_ATTR_RDONLY);
	if (holder < 0 || !make_destination(visit))
		return -1;
	graft->under = open_beneath(state->parent, path_name(graft->path), O_PATH, 0);
	state->holder_mounted = move_onto(holder, graft->under);
	if (!state->holder_mounted || !move_onto(graft->root, holder))
		return -1;
	free(visit->bench);
	visit->bench = NULL;
	for (; state->moved < graft->kept.len; state->moved++)
		if (!move_kept(graft->under, graft->root, &graft->kept.at[state->moved]))
			return -1;
	return 0;
}

/* The kernel refuses to make a mount read-only while a file in it is open for writing. */
static int withdraw_inside(void *data)
{
	struct graft *graft = data;
	struct mount_attr sealed = { .attr_set = MOUNT_ATTR_RDONLY };

	for (; graft->state->moved; graft->state->moved--)
		if (!move_kept(graft->root, graft->under, &graft->kept.at[graft->state->moved - 1]))
			return -1;
	graft->still_written = syscall(SYS_mount_setattr, graft->root, "",
	                               AT_EMPTY_PATH | AT_RECURSIVE, &sealed, sizeof(sealed)) < 0;
	return 0;
}

/* The holder has lost its name by now, which tells it from any other mount. */
static int drop_holder_inside(void *data)
{
	const struct graft *graft = data;
	const char *name = path_name(graft->path);
	struct stat st;

	if (fchdir(graft->state->parent) < 0 || lstat(name, &st) < 0 || st.st_nlink)
		return 0;
	return (int)syscall(SYS_umount2, name, DETACH_NO_FOLLOW);
}

/* Nothing that the command has made since is removed or replaced. */
static void undo_steps(struct graft_state *state)
{
	while (state->steps.len) {
		struct step *step = &state->steps.at[--state->steps.len];
		struct stat st;

		if (fstatat(step->dir, step->name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
		    (step->folder || !st.st_size))
			unlinkat(step->dir, step->name, step->folder ? AT_REMOVEDIR : 0);
		if (step->aside)
			rename_new(step->dir, step->aside, step->dir, step->name);
		close_fd(&step->dir);
		free(step->name);
		free(step->aside);
	}
	free(state->steps.at);
}

bool graft_detach(const struct run *run, struct graft *graft)
{
	struct graft_state *state = graft->state;
	int flags = S_ISDIR(graft->mode) ? AT_REMOVEDIR : 0;

	if (state->holder_mounted && (namespace_visit(run->mounts, withdraw_inside, graft) < 0 ||
	                              unlinkat(run->sandbox.staging, state->holder, flags) < 0))
		return false;
	if (state->holder_mounted)
		namespace_visit(run->mounts, drop_holder_inside, graft);
	undo_steps(state);
	close_fd(&graft->root);
	close_fd(&graft->under);
	close_fd(&state->parent);
	free(state->holder);
	free(state);
	free(graft->aside);
	graft->state = NULL;
	graft->aside = NULL;
	return true;
}

bool graft_attach(const struct run *run, struct graft *graft)
{
	struct visit visit = { .sandbox = &run->sandbox, .graft = graft };

	graft->root = graft->under = -1;
	graft->state = xcalloc(1, sizeof(*graft->state));
	graft->state->parent = -1;

	bool attached =
		namespace_visit_with(run->mounts, fetch_sources, attach_inside, &visit) == 0;
	int error = errno;

	vec_each(source, &visit.sources)
		close_fd(source);
	free(visit.sources.at);
	if (visit.bench)
		unlinkat(run->sandbox.staging, visit.bench, AT_REMOVEDIR);
	free(visit.bench);
	if (!attached)
		graft_detach(run, graft);
	errno = error;
	return attached;
}
