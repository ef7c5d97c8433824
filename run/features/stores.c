/* Making the caches, states and overlays of a run. Runs in the monitor. */
#include "base/dirs.h"
#include "base/err.h"
#include "base/fd.h"
#include "fs/pool.h"
#include "fs/store.h"
#include "policy/fs/find/skips.h"
#include "policy/fs/find/untracked.h"
#include "run/features.h"

/* Under a broad grant, a sandbox could otherwise make sbx's directories and fill them. */
static void prepare(struct run *run)
{
	vec_each(rule, &run->policy->fs.rules) {
		auto_free char *granted = rule->kind == PATH_WRITE ? path_real(rule->path) : NULL;

		for (enum own_dir dir = 0; granted && dir < OWN_DIRS; dir++) {
			if (!path_below(granted, own_dir_real(dir)) &&
			    !path_below(granted, own_dir(dir)))
				continue;

			/* On a read-only file system the sandbox cannot make it either. */
			auto_close int made = own_dir_try(dir, "");
			if (made < 0 && errno != EROFS)
				close(own_dir_make(dir, ""));
		}
	}
}

/* Git takes the files of a folder that reads as empty for deleted, and would commit that. */
static void close_hidden_folders(const struct policy *policy, struct fs_plan *plan)
{
	plan->closed_folder = store_closed_folder(&policy->owners);

	const char *why = strerror(errno);
	vec_each(mount, &plan->mounts)
		if (!plan->closed_folder && mount->op == MOUNT_HIDE && S_ISDIR(mount->mode) &&
		    path_below(policy->workspace, mount->path))
			die("cannot close '%s' to root, for want of a folder in '%s': %s; set "
			    "XDG_CACHE_HOME to a folder on a local disk",
			    mount->path, own_dir(DIR_CACHE), why);
}

static void planned(struct run *run)
{
	if (run->policy->owners.foreign && sandbox_can(run->policy, CAN_MOUNT))
		close_hidden_folders(run->policy, &run->plan);
	pool_assign(run->policy, &run->plan);
	skips_save();
	untracked_save(run->policy);
}

static void finish(UNUSED struct run *run)
{
	pool_release();
}

const struct run_feature stores_feature = {
	.prepare = prepare,
	.resolved = stores_create,
	.planned = planned,
	.finish = finish,
};
