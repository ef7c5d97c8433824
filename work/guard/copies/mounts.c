/*
 * Which guarded folders have a copy, and mounting it. Runs in the monitor.
 *
 * While a copy has covered a folder since the start, whatever changes on the host is the user's
 * doing. A folder that appears later is `exposed`: the command may hold the host's own open beneath
 * the copy, so its guarded names go on being judged on the host too, until nothing holds it.
 */
#include "base/dirs.h"
#include "base/err.h"
#include "base/file_time.h"
#include "policy/fs/guarded.h"
#include "policy/git/rules.h"
#include "run/backend.h"
#include "work/guard/copies/internal.h"
#include "work/guard/reach.h"

/* A run that is shorter sets no watch: the comparison at its end finds everything. */
#define WATCH_DELAY_MS 20
/* A new folder is covered once it has been left alone for this long, so that no write is missed. */
#define QUIET_MS 300

static struct {
	VEC(struct copied_folder *) folders;
	struct slot *slot;
	bool tried; /* to take a slot */
	bool started;
} self;

static const struct mount_rule copy_rule = { .kind = PATH_MAPPED, .from.file = "a guarded folder" };

static struct copied_folder *folder_of(const char *path)
{
	vec_each(folder, &self.folders)
		if (path_below((*folder)->path, path))
			return *folder;
	return NULL;
}

static struct copied_folder *owner_of(const char *path)
{
	struct copied_folder *folder = folder_of(path);

	if (folder)
		vec_each(real, &folder->real)
			if (path_below(*real, path))
				return NULL;
	return folder;
}

bool copies_own(const char *path)
{
	return owner_of(path) != NULL;
}

bool copies_contain(const char *path)
{
	const char *rest = self.slot ? path_below(self.slot->tree, path) : NULL;

	return rest && *rest;
}

static bool may_have_copy(const struct guard *guard, const char *path)
{
	const char *rest = path_below(guard->run->policy->workspace, path);
	auto_free char *parent = path_parent(path);

	if (!rest || !*rest || folder_of(path) || guard_in_git_dir(guard, path) ||
	    guard->view->held || !backend_can(guard->view->backend, CAN_REMOUNT))
		return false;
	for (enum own_dir which = 0; which < OWN_DIRS; which++)
		if (path_below(path, own_dir_real(which)))
			return false;

	struct path_decision here = view_decide(guard->view, path);
	return guard_is_writable(guard, parent) && here.base->rule->kind == PATH_WRITE &&
	       (here.access == ACCESS_WRITE || here.by->rule->guarded);
}

static void look_after(const struct guard *guard, struct job *job);

static struct copied_folder *new_folder(const struct guard *guard, const char *path)
{
	struct copied_folder *folder = xcalloc(1, sizeof(*folder));

	*folder = (struct copied_folder){ .job.run = look_after, .path = xstrdup(path) };
	vec_each(place, &guard->view->places)
		if ((place->rule->kind == PATH_PROTECT || place->rule->kind == PATH_HIDE) &&
		    path_below(path, place->path))
			vec_push(&folder->places, place);
	vec_push(&self.folders, folder);
	return folder;
}

static bool make_copy(const struct guard *guard, struct copied_folder *folder)
{
	const struct run *run = guard->run;

	if (!self.tried && !(self.slot = slot_take(run->policy->workspace, run->id)))
		note("cannot keep copies of guarded folders in '%s': %s; their guarded files are "
		     "read-only in this run",
		     own_dir(DIR_STATE), strerror(errno));
	self.tried = true;
	if (!self.slot)
		return false;

	auto_free char *path = slot_path(self.slot, folder->path);
	auto_close int dir = mkdirs_beneath(AT_FDCWD, path, 0777);
	if (dir < 0)
		return false;
	folder->slot = self.slot;
	folder->root = slot_node(self.slot, folder->path);
	return true;
}

bool plan_replaces(const struct guard *guard, const char *path)
{
	vec_each(mount, &guard->run->plan.mounts)
		if (mount->op != MOUNT_PROTECT && streq(mount->path, path))
			return true;
	return false;
}

/* The plan had no need of a mount for what is read-only within a guarded path. */
static void plan_read_only(const struct guard *guard, const struct copied_folder *folder)
{
	vec_each(place, &guard->view->places) {
		if (!place->mode || place->link || !path_below(folder->path, place->path) ||
		    owner_of(place->path) != folder || plan_replaces(guard, place->path))
			continue;

		struct path_decision here = view_decide(guard->view, place->path);
		if (here.access == ACCESS_READ && here.by == place && !place->rule->guarded)
			fs_plan_insert(&guard->run->plan,
			               (struct mount){ .op = MOUNT_PROTECT,
			                               .path = place->path,
			                               .mode = place->mode,
			                               .in_host = true,
			                               .rule = mount_rule_of(place->rule) });
	}
}

/* The guard's read-only mounts give way to the copy, and the others go on top of it. */
static void plan_mounts(const struct guard *guard, const struct copied_folder *folder)
{
	struct fs_plan *plan = &guard->run->plan;
	struct mount mount = { .op = MOUNT_BIND,
		               .path = folder->path,
		               .source = slot_path(folder->slot, folder->path),
		               .mode = S_IFDIR,
		               .writable = true,
		               .in_host = true,
		               .rule = copy_rule };
	size_t kept = 0;

	vec_each(old, &plan->mounts)
		if (old->op != MOUNT_PROTECT || owner_of(old->path) != folder)
			plan->mounts.at[kept++] = *old;
	plan->mounts.len = kept;
	fs_plan_insert(plan, mount);
	plan_read_only(guard, folder);
	vec_each(real, &folder->real) {
		mount.path = mount.source = *real;
		mount.writable = guard_is_writable(guard, *real);
		mount.rule.optional = true;
		fs_plan_insert(plan, mount);
	}
}

static bool has_guarded_place(const struct copied_folder *folder)
{
	vec_each(place, &folder->places)
		if ((*place)->rule->guarded)
			return true;
	return false;
}

static void plan_folder(const struct guard *guard, const char *path)
{
	struct stat st;
	bool exists = lstat(path, &st) == 0;

	if ((exists ? !S_ISDIR(st.st_mode) : errno != ENOENT) || !may_have_copy(guard, path) ||
	    plan_replaces(guard, path))
		return;

	struct copied_folder *folder = new_folder(guard, path);
	folder->exposed = !exists;
	if (!exists)
		return;

	auto_dir DIR *host = has_guarded_place(folder) ? list_beneath(AT_FDCWD, path) : NULL;
	if (host && make_copy(guard, folder))
		sync_folder(guard, folder, SYNC_PLANNING);
	/* A copy that lacks a file would show it to git as deleted. */
	if (folder->root && !folder->unmountable)
		plan_mounts(guard, folder);
	else
		self.folders.len--;
}

static int outermost_first(const void *a, const void *b)
{
	return path_compare(*(const char *const *)a, *(const char *const *)b);
}

void copies_plan(const struct guard *guard)
{
	struct run *run = guard->run;
	strings paths = { 0 };

	vec_each(path, &run->policy->fs.copied_folders)
		vec_push(&paths, *path);
	vec_each(place, &guard->view->places)
		if (place->rule->guarded && S_ISDIR(place->mode) && !place->link)
			vec_push(&paths, place->path);
	vec_sort(&paths, outermost_first);
	vec_each(path, &paths)
		plan_folder(guard, *path);
	free(paths.at);
	if (!self.slot) {
		if (!backend_can(guard->view->backend, INHERITS_FILES))
			copies_recover(run->policy->workspace);
		return;
	}
	slot_save(self.slot);
	/* A copy has the size and time that git's index records, but another inode. */
	if (run->policy->repo.top) {
		git_set_option(&run->env, "core.checkStat", "minimal");
		git_set_option(&run->env, "core.trustctime", "false");
	}
}

static bool is_mounted(const struct guard *guard, const struct copied_folder *folder)
{
	auto_free char *path = folder->root ? slot_path(folder->slot, folder->path) : NULL;
	auto_close int inside = backend_open(guard->run, folder->path, O_PATH | O_DIRECTORY, 0);
	struct stat seen, copy;

	return path && inside >= 0 && fstat(inside, &seen) == 0 && lstat(path, &copy) == 0 &&
	       seen.st_dev == copy.st_dev && seen.st_ino == copy.st_ino;
}

/* A copy is never mounted again unnoticed, so an answer of false holds for all that came before. */
bool folder_is_exposed(const struct guard *guard, struct copied_folder *folder)
{
	if (!folder->exposed && self.started)
		folder->exposed = !is_mounted(guard, folder);
	return folder->exposed;
}

/* A copy would bury the mounts on what is hidden, protected or real in the folder. */
static bool may_mount_late(const struct guard *guard, const struct copied_folder *folder)
{
	vec_each(place, &folder->places)
		if (!(*place)->rule->guarded)
			return false;
	vec_each(real, &guard->run->policy->fs.uncopied_folders)
		if (path_below(folder->path, *real) && path_exists(*real, NULL))
			return false;
	return !folder->unmountable && !folder->real.len;
}

static bool mount_late(const struct guard *guard, struct copied_folder *folder)
{
	if (!may_mount_late(guard, folder) || (!folder->root && !make_copy(guard, folder)))
		return false;
	sync_folder(guard, folder, SYNC_WHOLE);
	if (guard->ending)
		return true;

	auto_free char *source = slot_path(folder->slot, folder->path);
	struct mount mount = {
		.op = MOUNT_BIND, .path = folder->path, .source = source, .writable = true
	};
	bool mounted = !folder->unmountable &&
	               backend_mount(guard->run, &(struct live_mount){ .mount = &mount });

	folder->late_mounts++;
	job_queue(&folder->job);
	return mounted;
}

static void judge_host(const struct guard *guard, const struct copied_folder *folder)
{
	vec_each(place, &folder->places) {
		auto_free char *parent = path_parent((*place)->path);

		if (!(*place)->rule->guarded || !view_decide(guard->view, (*place)->path).guard)
			continue;
		if (guard_watch(parent, WATCH_NAMES))
			judge_path(guard, (*place)->path);
		else if (guard_link_on_the_way(parent))
			judge_path(guard, guard_link_on_the_way(parent));
	}
}

/* When something last changed in the folder, a few levels down. */
static int64_t last_change(const char *path, int depth)
{
	auto_dir DIR *dir = depth ? list_beneath(AT_FDCWD, path) : NULL;
	int64_t last = changed_at(path);
	int left = JUDGE_ENTRIES_MAX;

	for (struct dirent *entry; left-- > 0 && (entry = next_entry(dir));) {
		auto_free char *child = path_join(path, entry->d_name);
		int64_t changed = last_change(child, entry->d_type == DT_DIR ? depth - 1 : 0);

		last = changed > last ? changed : last;
	}
	return last;
}

static void mount_when_quiet(const struct guard *guard, struct copied_folder *folder)
{
	int64_t changed = last_change(folder->path, 2);

	/* It has just gone, which fires its watch. */
	if (!changed)
		return;
	if (changed != folder->last_change) {
		folder->last_change = changed;
		folder->quiet_since = now_ms();
	}
	if (now_ms() - folder->quiet_since >= QUIET_MS) {
		if (mount_late(guard, folder))
			return;
		/* A folder that changed under the attempt gets another. */
		if (last_change(folder->path, 2) == changed) {
			folder->unmountable = true;
			return;
		}
	}
	job_queue_after(&folder->job, QUIET_MS);
}

static void judge_beneath(const struct pass *pass, const char *path)
{
	auto_dir DIR *dir = list_beneath(AT_FDCWD, path);

	for (struct dirent *entry; (entry = next_entry(dir));) {
		auto_free char *child = path_join(path, entry->d_name);
		struct pair pair = { .node = slot_node(pass->folder->slot, child),
			             .treatment = treatment_of(pass, child) };
		struct stat st;

		if (lstat(child, &st) < 0 || pair.treatment >= TREAT_PROTECT)
			continue;
		if (S_ISDIR(st.st_mode))
			judge_beneath(pass, child);
		else if (needs_vouching(pass, &pair, S_ISLNK(st.st_mode) ? IS_LINK : IS_FILE))
			judge_path(pass->guard, child);
	}
}

/* Once nothing holds the host's folder, it is judged a last time, and is then the user's again. */
static void regain(const struct guard *guard, struct copied_folder *folder)
{
	struct pass pass = { .guard = guard, .folder = folder, .stage = SYNC_WHOLE };
	unsigned mounts = folder->late_mounts;

	if (may_be_reached(guard, folder->path)) {
		job_queue_after(&folder->job, REACH_POLL_MS);
		return;
	}
	judge_beneath(&pass, folder->path);
	sync_folder(guard, folder, SYNC_WHOLE);
	folder->exposed = mounts != folder->late_mounts;
	folder->regained = true;
	job_queue(&folder->job);
}

static void look_after(const struct guard *guard, struct job *job)
{
	struct copied_folder *folder = (struct copied_folder *)job;
	bool exists = (guard->ending && !folder->exposed) || guard_watch(folder->path, WATCH_NAMES);

	if (folder_is_exposed(guard, folder) && (exists || guard_link_on_the_way(folder->path)))
		judge_host(guard, folder);
	if (folder->root)
		sync_folder(guard, folder, guard->ending ? SYNC_WHOLE : SYNC_WATCHING);
	if (!exists || !folder->exposed || !self.started || guard->ending || folder->unmountable)
		return;
	if (is_mounted(guard, folder))
		regain(guard, folder);
	else
		mount_when_quiet(guard, folder);
}

void copies_begin(const struct guard *guard)
{
	/* When the copies were filled, it was not yet known whether other runs are going. */
	if (self.slot)
		vec_each(node, &self.slot->nodes)
			if ((*node)->known.len && baseline_is_on_probation(guard, (*node)->path))
				(*node)->known.len = 0;
	vec_each(folder, &self.folders)
		if ((*folder)->exposed)
			job_queue(&(*folder)->job);
}

void copies_ready(UNUSED const struct guard *guard)
{
	self.started = true;
	vec_each(folder, &self.folders) {
		/* Planning leaves over what needs the scanner, which the command must not miss. */
		if ((*folder)->leftover)
			job_queue(&(*folder)->job);
		else if ((*folder)->root)
			job_queue_after(&(*folder)->job, WATCH_DELAY_MS);
	}
}

bool copies_take_over(const struct guard *guard, const char *path)
{
	const struct resolved_rule *rule = view_decide(guard->view, path).protect;

	if (!rule || !rule->rule->guarded || !streq(rule->path, path))
		return false;
	if (may_have_copy(guard, path)) {
		struct copied_folder *folder = new_folder(guard, path);

		folder->exposed = true;
		job_queue(&folder->job);
	}
	return copies_own(path);
}

static void capture_host(const char *path, struct capture *capture)
{
	auto_free char *parent = path_parent(path);
	auto_close int dir = open_beneath(AT_FDCWD, parent, O_PATH | O_DIRECTORY, 0);

	capture_take((struct file_at){ .dir = dir, .name = path_name(path) }, capture);
}

bool copies_judge(const struct guard *guard, const char *path)
{
	struct copied_folder *folder = owner_of(path);

	if (folder && folder_is_exposed(guard, folder))
		judge_path(guard, path);
	return folder;
}

bool copies_know(const struct guard *guard, const char *path)
{
	struct copied_folder *folder = owner_of(path);
	auto_capture struct capture host = { 0 };

	if (!folder || !folder->root || !guard_rule_for(guard->run->policy, path))
		return false;
	if (!folder_is_exposed(guard, folder))
		return true;
	capture_host(path, &host);
	return host.st.st_nlink == 1 && sync_knows(slot_node(folder->slot, path), &host.version);
}

bool copies_adopt(const struct guard *guard, const char *path)
{
	const struct policy *policy = guard->run->policy;
	struct copied_folder *folder = owner_of(path);
	auto_capture struct capture host = { 0 };

	if (!folder || !self.started || !has_private_keys(policy, path))
		return false;
	capture_host(path, &host);
	if (!S_ISREG(host.st.st_mode) ||
	    scan_settings_change(policy, path, &(struct buf){ 0 }, &host.bytes) != SETTINGS_PRIVATE)
		return false;
	if (is_mounted(guard, folder))
		sync_folder(guard, folder, SYNC_WHOLE);
	else if (!mount_late(guard, folder))
		return false;

	struct node *node = slot_node(folder->slot, path);
	if (!same_version(&node->base, &host.version) ||
	    !side_replace(path, &host.version, &(struct capture){ 0 }, -1))
		return false;
	node->base = (struct version){ 0 };
	node->kept = node->copy.version;
	folder->slot->unsaved = true;
	slot_save(folder->slot);
	return true;
}

void copies_settle(const struct guard *guard)
{
	vec_each(folder, &self.folders)
		if (is_mounted(guard, *folder))
			sync_folder(guard, *folder, SYNC_SETTLING);
	if (self.slot)
		slot_save(self.slot);
}

void copies_flush(void)
{
	vec_each(folder, &self.folders)
		if ((*folder)->root)
			job_queue(&(*folder)->job);
}

/* Git could not remove the folder with its last file, since the copy was mounted there. */
static void remove_if_emptied(const struct copied_folder *folder)
{
	auto_free char *path = folder->emptied ? slot_path(folder->slot, folder->path) : NULL;
	auto_free char *parent = path_parent(folder->path);

	if (!path || slot_has_neighbours(folder->slot) || rmdir(path) < 0)
		return;

	auto_close int dir = open_beneath(AT_FDCWD, parent, O_PATH | O_DIRECTORY, 0);
	unlinkat(dir, path_name(folder->path), AT_REMOVEDIR);
}

void copies_end(const struct guard *guard)
{
	bool whole = true;

	if (!self.slot)
		return;
	vec_each(node, &self.slot->nodes)
		if ((*node)->suspect && path_exists((*node)->path, NULL))
			tell_if_uncommitted(guard, (*node)->path);
	vec_each(each, &self.folders) {
		const struct copied_folder *folder = *each;

		if (folder->root && folder->leftover && guard->run->started)
			whole = slot_hold_changes(self.slot, folder->root, guard) && whole;
		remove_if_emptied(folder);
	}
	slot_release(self.slot, whole);
}
