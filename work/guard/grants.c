/*
 * Grants of single files. Runs in the monitor, and distrusts the folders on both sides.
 *
 * A mount shows one inode, so when the host saves such a file by renaming, the sandbox goes on
 * seeing the old version. The guard mounts the new one, or says that it cannot. What the command
 * writes to an old version would vanish with the run, so that is kept in the quarantine.
 */
#include "base/copy.h"
#include "base/dirs.h"
#include "base/fd.h"
#include "base/file_time.h"
#include "base/remove.h"
#include "confine/landlock.h"
#include "run/backend.h"
#include "run/grant/path.h"
#include "work/guard/internal.h"
#include "work/quarantine.h"

/* Old versions of one file that are held open, in case the command still writes to them. */
#define VERSIONS_MAX 16
#define COPY_CHUNK (64 << 10)

struct version {
	int fd;
	struct stat first; /* when it was mounted */
	bool replaced;
	int64_t modified; /* its modification time when it was found to be replaced */
	bool written;     /* that time is later than the host's save */
};

struct grant {
	struct job job;
	const struct mount *mount;
	const char *parent;
	VEC(struct version) versions; /* the last is the one that is mounted */
	bool stale;                   /* the user has been told that it stays so */
	bool live;                    /* it was granted during the run */
};

static VEC(struct grant *) grants;

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/*
 * Open the file that the sandbox of `run` shows, or the host's if that is NULL. `fd` is -1 unless
 * it is a regular file. Only a writable one ever has to be read.
 */
static struct version open_version(const struct run *run, const char *path, bool writable)
{
	int flags = writable ? O_RDONLY | O_NONBLOCK : O_PATH;
	auto_close int fd =
		run ? backend_open(run, path, flags, 0) : open_beneath(AT_FDCWD, path, flags, 0);
	struct version version = { .fd = -1 };

	if (fd >= 0 && fstat(fd, &version.first) == 0 && S_ISREG(version.first.st_mode))
		version.fd = take_fd(&fd);
	return version;
}

static bool copy_out(int from, int dir, const char *name, mode_t mode)
{
	auto_close int to = open_beneath(dir, name, O_WRONLY | O_CREAT | O_EXCL, mode & 0777);
	auto_free char *chunk = xcalloc(COPY_CHUNK, 1);
	ssize_t len = -1;

	for (off_t at = 0; to >= 0 && (len = pread(from, chunk, COPY_CHUNK, at)) > 0; at += len)
		if (!write_all(to, chunk, (size_t)len))
			return false;
	return len == 0 && fsync(to) == 0;
}

/*
 * The old version has no name any more, so a copy of it is made in the state and moved from there.
 */
static void keep(const struct guard *guard, const struct grant *grant, const struct version *old)
{
	static struct quarantine kept = { .reason = "stale" };
	const char *path = grant->mount->path, *name = path_name(path);
	auto_free char *shown = guard_name(guard, path);
	auto_free char *draft = unique_name("stale", ".new");
	auto_close int state = mkdirs_beneath(AT_FDCWD, own_dir_real(DIR_STATE), 0700);
	auto_close int dir = state < 0 ? -1 : mkdirs_beneath(state, draft, 0700);
	auto_close int host = open_beneath(AT_FDCWD, grant->parent, O_PATH | O_DIRECTORY, 0);
	bool copied = dir >= 0 && copy_out(old->fd, dir, name, old->first.st_mode);
	bool stored = copied && same_tree((struct file_at){ .dir = dir, .name = name },
	                                  (struct file_at){ .dir = host, .name = name });

	kept.id = guard->run->id;
	kept.name = guard->run->name;
	kept.workspace = guard->run->policy->workspace;
	if (!copied || (!stored && !quarantine_move(&kept, dir, path)))
		guard_fail(guard, "keep what the command wrote to the old version of", path);
	else if (!stored)
		guard_tell(
			"kept", path,
			"the command wrote to '%s' after the host had replaced it, so the host's "
			"file lacks that; to see where the command's version is kept, run "
			"'sbx restore %s --list'",
			shown, quarantine_label(&kept));
	remove_tree(state, draft);
}

static void let_go(const struct guard *guard, const struct grant *grant, struct version *version)
{
	struct stat st;

	if (grant->mount->writable && version->replaced && fstat(version->fd, &st) == 0 &&
	    (version->written || nanoseconds(st.st_mtim) != version->modified))
		keep(guard, grant, version);
	close_fd(&version->fd);
}

/*
 * A write from before the host's save is overwritten, as it would be with no sandbox. The save has
 * set the old inode's change time, and the new one was written before that.
 */
static void note_replaced(struct version *version, const struct version *next)
{
	struct stat st;

	if (version->replaced || fstat(version->fd, &st) < 0)
		return;
	version->replaced = true;
	version->modified = nanoseconds(st.st_mtim);
	version->written =
		version->modified != nanoseconds(version->first.st_mtim) &&
		(version->modified >= nanoseconds(st.st_ctim) ||
	         (next->fd >= 0 && version->modified >= nanoseconds(next->first.st_mtim)));
}

/* Landlock's rule for the grant names the old inode, so a folder above has to allow the new one. */
static bool is_allowed_from_above(const struct guard *guard, const struct mount *mount)
{
	unsigned needed = mount->writable ? MAY_READ | MAY_WRITE : MAY_READ, rights = 0;

	vec_each(above, &guard->run->plan.mounts)
		if (above != mount && path_below(above->path, mount->path))
			rights |= mount_rights(above);
	return (rights & needed) == needed;
}

static bool show_new(const struct guard *guard, const struct grant *grant,
                     const struct version *old, const struct version *next)
{
	struct mount mount = *grant->mount;
	struct live_mount live = { .mount = &mount, .old = &old->first, .next = &next->first };

	if (grant->live)
		return path_grants_renew(mount.path);
	errno = EOPNOTSUPP;
	if (!backend_can(guard->view->backend, CAN_REMOUNT) ||
	    !is_allowed_from_above(guard, grant->mount))
		return false;
	mount.source = mount.path;
	return backend_mount(guard->run, &live);
}

static void tell_stale(const struct guard *guard, struct grant *grant)
{
	auto_free char *name = guard_name(guard, grant->mount->path);

	/* The defaults are settings that a tool reads once. */
	if (!grant->stale && grant->mount->rule.from.layer != LAYER_DEFAULT)
		guard_tell(
			"stale", grant->mount->path,
			"'%s' was replaced on the host, and this run's grant is for the old file; "
			"start the run again, or grant a folder that holds the file",
			name);
	grant->stale = true;
}

static void add_version(const struct guard *guard, struct grant *grant, struct version version)
{
	if (grant->versions.len == VERSIONS_MAX) {
		let_go(guard, grant, &grant->versions.at[0]);
		grant->versions.len--;
		memmove(grant->versions.at, grant->versions.at + 1,
		        grant->versions.len * sizeof(version));
	}
	vec_push(&grant->versions, version);
}

static void check(const struct guard *guard, struct job *job)
{
	struct grant *grant = (struct grant *)job;
	struct version *mounted = &grant->versions.at[grant->versions.len - 1];
	const char *path = grant->mount->path;

	if (grant->live && !granted_shows(guard->view, path))
		return;
	guard_watch(grant->parent, WATCH_NAMES);

	struct version now = open_version(NULL, path, grant->mount->writable);
	if (now.fd >= 0 && is_same_file(&now.first, &mounted->first))
		mounted->replaced = false;
	else
		note_replaced(mounted, &now);

	if (now.fd < 0 || !mounted->replaced || guard->ending) {
		close_fd(&now.fd);
	} else if (show_new(guard, grant, mounted, &now)) {
		add_version(guard, grant, now);
	} else {
		/* It may only have been saved again meanwhile. */
		if (baseline_is_same_inode(path, &now.first))
			tell_stale(guard, grant);
		else
			job_queue_after(job, GUARD_POLL_MS);
		close_fd(&now.fd);
	}
}

static bool is_granted_file(const struct guard *guard, const struct mount *mount)
{
	const struct resolved_rule *base = mount->op == MOUNT_BIND && S_ISREG(mount->mode)
	                                           ? view_decide(guard->view, mount->path).base
	                                           : NULL;

	return base && !base->source && streq(base->path, mount->path) &&
	       (base->rule->kind == PATH_READ || base->rule->kind == PATH_WRITE);
}

static void follow(const struct mount *mount, struct version version, bool live)
{
	if (version.fd < 0)
		return;

	struct grant *grant = xcalloc(1, sizeof(*grant));
	*grant = (struct grant){
		.job.run = check, .mount = mount, .parent = path_parent(mount->path), .live = live
	};
	vec_push(&grant->versions, version);
	vec_push(&grants, grant);
	job_queue(&grant->job);
}

void grants_ready(const struct guard *guard)
{
	/* Open each from inside, since the host may have replaced it already. */
	const struct run *inside = backend_can(guard->view->backend, CAN_MOUNT) ? guard->run : NULL;

	vec_each(mount, &guard->run->plan.mounts)
		if (is_granted_file(guard, mount))
			follow(mount, open_version(inside, mount->path, mount->writable), false);
}

void grants_follow_view(const struct guard *guard, const struct fs_plan *plan)
{
	vec_each(mount, &plan->mounts) {
		bool is_new =
			is_granted_file(guard, mount) && granted_shows(guard->view, mount->path);

		vec_each(known, &grants) {
			if (!is_new || !(*known)->live ||
			    !streq((*known)->mount->path, mount->path) ||
			    (*known)->mount->writable != mount->writable)
				continue;
			job_queue(&(*known)->job);
			is_new = false;
		}
		if (is_new)
			follow(mount, open_version(NULL, mount->path, mount->writable), true);
	}
}

void grants_end(const struct guard *guard)
{
	vec_each(grant, &grants)
		job_queue(&(*grant)->job);
	jobs_drain();
	vec_each(grant, &grants)
		vec_each(version, &(*grant)->versions)
			let_go(guard, *grant, version);
}
