/*
 * Runs in the monitor. A mount sits on one entry of the kernel's name cache. Where case is ignored
 * by a server, as behind FUSE, each spelling gets an entry of its own, and only one is covered.
 */
#include "work/guard/names/spellings.h"

#include <ctype.h>

#include "base/err.h"
#include "base/file_time.h"
#include "run/backend.h"

/* Such a file system may give each spelling its own inode number too. */
static bool look_alike(const char *path, const char *other)
{
	struct stat a, b;

	return lstat(other, &b) == 0 && lstat(path, &a) == 0 && a.st_mode == b.st_mode &&
	       a.st_size == b.st_size && nanoseconds(a.st_ctim) == nanoseconds(b.st_ctim);
}

/* One mount speaks for all, so that a start pays for one look-up. */
void spellings_check(const struct guard *guard)
{
	const struct run *run = guard->run;

	vec_each(mount, &run->plan.mounts) {
		const char *name = path_below(run->policy->workspace, mount->path);

		if (!name || !mount->in_host || !backend_can(guard->view->backend, CAN_REMOUNT))
			continue;

		auto_free char *upper = xstrdup(mount->path);
		char *upper_name = upper + (name - mount->path);
		for (char *at = upper_name; *at; at++)
			*at = (char)toupper((unsigned char)*at);
		if (streq(upper_name, name))
			continue;
		if (look_alike(mount->path, upper) && !backend_is_mount(run, upper))
			say("the workspace's file system takes '%s' for '%s', so the command can "
			    "get "
			    "round what is hidden, protected or guarded there; move the workspace "
			    "to a "
			    "file system that tells case apart",
			    upper_name, name);
		return;
	}
}
