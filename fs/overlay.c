/* Mounting an overlay without privileges. Runs in init, before it leaves the host's root. */
#include "fs/overlay.h"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include "base/err.h"
#include "base/fd.h"
#include "fs/mount.h"
#include "policy/fs/overlays.h"
#include "state/record.h"

#define BY_FD "/proc/self/fd/%d"
#define OTHER_STATE "set XDG_STATE_HOME to a directory on a local disk, such as ext4, XFS or Btrfs"

/* The kernel says only EINVAL, and gives its reasons to the system log. */
static NORETURN void cannot_overlay(const struct overlay *overlay)
{
	int error = errno;
	const char *inner = mount_beneath(overlay->lower);
	struct statfs upper;

	if (inner)
		die("cannot review '%s': another file system is mounted beneath it, at '%s'; "
		    "unmount that, or grant less",
		    overlay->lower, inner);
	if (statfs(overlay->upper, &upper) == 0 && upper.f_type == OVERLAYFS_SUPER_MAGIC)
		die("cannot hold changes in '%s': it is on an overlay itself; " OTHER_STATE,
		    overlay->upper);
	if (error == ENODEV || error == EPERM)
		die("cannot review '%s': this kernel gives no overlay to a user (%s); load the "
		    "'overlay' module, or run without --review",
		    overlay->lower, strerror(error));
	die("cannot put an overlay on '%s' with its changes in '%s': %s; one of the two file "
	    "systems cannot carry it, so move the workspace or " OTHER_STATE,
	    overlay->lower, overlay->upper, strerror(error));
}

/* Without these attributes the kernel mounts all the same, and then mislays deletions. */
static void require_attributes(const struct overlay *overlay)
{
	if (lsetxattr(overlay->work, "user.sbx", "", 0, 0) < 0)
		die("cannot hold changes in '%s': it takes no extended attributes "
		    "(%s); " OTHER_STATE,
		    overlay->upper, strerror(errno));
}

/*
 * Layers are named by descriptor, since commas and colons in a path would be read as syntax. Init
 * closes these with the rest.
 */
static int make_overlay(const struct overlay *overlay)
{
	int lower = open_beneath(AT_FDCWD, overlay->lower, O_PATH | O_DIRECTORY, 0);
	int upper = lower < 0 ? -1 : mkdirs_beneath(AT_FDCWD, overlay->upper, 0755);
	int work = upper < 0 ? -1 : mkdirs_beneath(AT_FDCWD, overlay->work, 0700);

	if (work < 0)
		return -1;

	int middle = overlay->middle
	                     ? open_beneath(AT_FDCWD, overlay->middle, O_PATH | O_DIRECTORY, 0)
	                     : -1;
	auto_free char *lowers =
		middle < 0 ? xasprintf(BY_FD, lower) : xasprintf(BY_FD ":" BY_FD, middle, lower);
	auto_free char *upper_name = xasprintf(BY_FD, upper);
	auto_free char *work_name = xasprintf(BY_FD, work);
	/*
	 * Unless it is volatile, an overlay flushes the whole disk when the run ends. With
	 * userxattr the kernel follows no redirect, which could lead elsewhere in the lower layer.
	 * An index or xino would forbid changes to the layers.
	 */
	const char *const options[] = { "lowerdir", lowers,     "upperdir", upper_name,  "workdir",
		                        work_name,  "volatile", NULL,       "userxattr", NULL,
		                        "index",    "off",      "xino",     "off",       NULL };
	return tree_new("overlay", options, MOUNT_INERT);
}

/* Several mounts may show parts of one overlay, which is made once, in the staging folder. */
static int clone_part(const struct sandbox_root *sandbox, const char *name,
                      const struct overlay *overlay, const char *path)
{
	const char *rest = path_below(overlay->lower, path);
	auto_free char *inside = xasprintf("%s%s%s", name, *rest ? "/" : "", rest);

	return tree_clone(sandbox->staging, inside, 0);
}

int overlay_tree(const struct sandbox_root *sandbox, const struct overlay *overlay,
                 const char *path)
{
	if (!overlay)
		die("this command cannot hold changes to '%s' for review; add '--set "
		    "fs.workspace=read'",
		    path);

	auto_free char *name = xasprintf("overlay-%u", overlay->number);

	if (mkdirat(sandbox->staging, name, 0700) == 0) {
		require_attributes(overlay);

		auto_close int tree = make_overlay(overlay);
		if (!tree_attach(tree, sandbox->staging, name))
			cannot_overlay(overlay);
	} else if (errno != EEXIST) {
		return -1;
	}
	return clone_part(sandbox, name, overlay, path);
}

/* Later runs, and `explain`, read the record and plan without overlays. */
static void record_refusal(const struct overlay *overlay)
{
	const char *why = strerror(errno);
	auto_close int pool = open_beneath(AT_FDCWD, overlay->pool, O_PATH | O_DIRECTORY, 0);

	record_write(pool, OVERLAYS_REFUSED, OVERLAYS_HEADER, "%s", why);
	note("the kernel refuses an overlay on '%s' (%s), so this run does not see the package "
	     "stores there; 'sbx explain' shows what later runs get",
	     overlay->lower, why);
}

int store_tree(const struct sandbox_root *sandbox, const struct overlay *overlay, const char *path,
               bool folder)
{
	static bool refused;
	auto_free char *name = xasprintf("store-%u", overlay->number);

	if (!refused && mkdirat(sandbox->staging, name, 0700) == 0) {
		auto_close int tree = make_overlay(overlay);

		/* ENOENT: the host has just removed the store. */
		if (!tree_attach(tree, sandbox->staging, name)) {
			if (errno == ENOENT)
				return -1;
			record_refusal(overlay);
			refused = true;
		}
	}
	if (!refused)
		return clone_part(sandbox, name, overlay, path);
	if (!folder)
		return tree_clone(AT_FDCWD, path, MOUNT_INERT | MOUNT_ATTR_RDONLY);

	auto_free char *upper = path_join(overlay->upper, path_below(overlay->lower, path));
	auto_close int dir = mkdirs_beneath(AT_FDCWD, upper, 0755);
	return dir < 0 ? -1 : tree_clone(dir, "", MOUNT_INERT);
}
