/*
 * The private copies of guarded files at the top. Runs in the monitor; distrusts the copies and the
 * paths in requests.
 *
 * The side that differs from the last common content is the one that wrote. The host's changes go
 * into the copy. The copy's go to the host if they are vouched for, and otherwise to quarantine.
 */
#include <sys/mman.h>

#include "base/fd.h"
#include "base/remove.h"
#include "policy/fs/guarded.h"
#include "policy/profile/trust.h"
#include "run/backend.h"
#include "work/guard/held.h"
#include "work/guard/reach.h"
#include "work/guard/top/store.h"
#include "work/guard/top/top.h"
#include "work/guard/top/version.h"
#include "work/quarantine.h"

#define FILES_MAX 64

/* Other files stay read-only until git replaces them, so that a start does not pay for a copy. */
static const char *const formatted[] = { ".json", ".jsonc", ".toml", ".yaml", ".yml" };

struct top_file {
	char *path, *copy_name, *base_name, *gone_name, *next_name; /* see store.h */
	int copy;                                                   /* -1 if there is none */
	struct version base;
	struct version refused; /* the copy, when it was last found not to be vouched for */
	struct version removed; /* the copy, when git removed it */
	unsigned host_changes;
	bool unlinked;    /* git has removed it, and has not created it again */
	bool torn;        /* a write to the host failed and could not be undone */
	bool placeholder; /* the host has only an empty file of sbx's, to mount on */
	int exposed;      /* the host's file if sbx created it and the command may hold it; or -1 */
};

static struct {
	struct top_file files[FILES_MAX];
	size_t count;
	int dir;
	char *dir_path;
} self = { .dir = -1 };

static int open_host(const char *path, int flags)
{
	return open_beneath(AT_FDCWD, path, flags | O_NONBLOCK | O_NOCTTY,
	                    flags & O_CREAT ? 0666 : 0);
}

static struct top_file *find(const char *path)
{
	for (size_t i = 0; i < self.count; i++)
		if (streq(self.files[i].path, path))
			return &self.files[i];
	return NULL;
}

bool top_is_guarded(const struct guard *guard, const char *path)
{
	const struct policy *policy = guard->run->policy;
	auto_free char *plain = path_join(policy->workspace, path_name(path));

	/* Further down, only files that have a cover of their own. */
	if (!streq(plain, path) && !(path_below(policy->workspace, path) && cover_expects(path)))
		return false;

	struct path_decision top = view_decide(guard->view, policy->workspace);
	struct path_decision here = view_decide(guard->view, path);
	return top.access == ACCESS_WRITE && top.host && here.base == top.base &&
	       here.access != ACCESS_HIDDEN &&
	       (here.protect ? here.protect->rule->guarded : guard_rule_for(policy, path) != NULL);
}

static struct top_file *find_or_add(const struct guard *guard, const char *path)
{
	const char *below = path_below(guard->run->policy->workspace, path);

	if (find(path) || self.count == FILES_MAX || !below || strchr(below, STORE_SLASH) ||
	    !top_is_guarded(guard, path))
		return find(path);

	auto_free char *name = xstrdup(below);
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = STORE_SLASH;
	self.files[self.count] = (struct top_file){ .path = xstrdup(path),
		                                    .copy_name = xasprintf("copy-%s", name),
		                                    .base_name = xasprintf("base-%s", name),
		                                    .gone_name = xasprintf("gone-%s", name),
		                                    .next_name = xasprintf("next-%s", name),
		                                    .copy = -1,
		                                    .exposed = -1 };
	return &self.files[self.count++];
}

static bool set_base(struct top_file *file, const struct version *base)
{
	auto_close int fd = open_beneath(self.dir, file->base_name, O_WRONLY | O_CREAT, 0600);

	version_set(&file->base, base);
	file->placeholder = false;
	return fd >= 0 && version_write(fd, base);
}

/* The name appears only once the content is whole. */
static bool store_version(const char *name, const struct version *version)
{
	return replace_file(self.dir, name, buf_str(&version->bytes), version->bytes.len,
	                    version->executable ? 0700 : 0600);
}

static void forget_unlink(struct top_file *file)
{
	if (file->unlinked)
		unlinkat(self.dir, file->gone_name, 0);
	file->unlinked = false;
}

static void drop_copy(struct top_file *file)
{
	close_fd(&file->copy);
	unlinkat(self.dir, file->copy_name, 0);
	unlinkat(self.dir, file->base_name, 0);
	version_set(&file->base, &(struct version){ 0 });
	forget_unlink(file);
	file->placeholder = false;
}

/* Start from `base`, or for a new file from NULL. */
static bool make_copy(const struct guard *guard, struct top_file *file, const struct version *base)
{
	const struct run *run = guard->run;

	if (self.dir < 0)
		self.dir = top_store_make(run->policy->workspace, run->id, &self.dir_path);
	if (self.dir >= 0 && (!base || set_base(file, base)))
		file->copy =
			open_beneath(self.dir, file->copy_name, O_RDWR | O_CREAT | O_EXCL, 0644);
	if (file->copy >= 0 && (!base || version_write(file->copy, base)))
		return true;
	drop_copy(file);
	return false;
}

static bool copy_host_file(const struct guard *guard, struct top_file *file)
{
	auto_close int host = open_host(file->path, O_RDONLY);
	auto_version struct version base = { 0 };

	return version_read(host, &base) && make_copy(guard, file, &base);
}

static bool mount_copy(const struct guard *guard, const struct top_file *file)
{
	auto_free char *source = path_join(self.dir_path, file->copy_name);
	struct mount mount = {
		.op = MOUNT_BIND, .path = file->path, .source = source, .writable = true
	};
	struct stat inside, copy;

	if (!backend_stat(guard->run, file->path, &inside) || !S_ISREG(inside.st_mode) ||
	    fstat(file->copy, &copy) < 0)
		return false;
	if (inside.st_dev == copy.st_dev && inside.st_ino == copy.st_ino)
		return true;
	return backend_mount(guard->run, &(struct live_mount){ .mount = &mount });
}

static bool hold_copy(const struct guard *guard, const struct top_file *file)
{
	struct stat st;

	if (fstat(file->copy, &st) == 0 && !(st.st_mode & S_IRUSR))
		fchmod(file->copy, (st.st_mode & 0777) | S_IRUSR);
	return held_add(guard, (struct file_at){ .dir = self.dir, .name = file->copy_name },
	                file->path);
}

/* Whether a formatter is likely to rewrite the file, by its suffix or by a `reformat` line. */
static bool is_formatted(const struct policy *policy, const char *path)
{
	for (size_t i = 0; i < ARRAY_LEN(formatted); i++)
		if (has_suffix(path, formatted[i]))
			return true;
	vec_each(tool, &policy->tools)
		if (tool->reformat && settings_name_file(tool, path))
			return true;
	return false;
}

void top_plan(const struct guard *guard)
{
	top_recover(guard->run->policy->workspace);
	if (!backend_can(guard->view->backend, CAN_REMOUNT))
		return;
	vec_each(mount, &guard->run->plan.mounts) {
		bool wanted = mount->op == MOUNT_PROTECT && S_ISREG(mount->mode) &&
		              is_formatted(guard->run->policy, mount->path);
		struct top_file *file = wanted ? find_or_add(guard, mount->path) : NULL;

		if (file && copy_host_file(guard, file))
			mount->source = path_join(self.dir_path, file->copy_name);
	}
}

/*
 * The command may have kept a descriptor of the file that sbx created, even one that no lease
 * shows, and can write or link the file through that. So such a change counts as a file that
 * appears. A file that replaces it is out of the descriptor's reach. True if it had to go.
 */
static bool quarantine_if_reached(const struct guard *guard, struct top_file *file, int fd,
                                  bool unchanged)
{
	const struct run *run = guard->run;
	struct stat created, now;

	if (file->exposed < 0 || fstat(file->exposed, &created) < 0 ||
	    (fd >= 0 ? fstat(fd, &now) : lstat(file->path, &now)) < 0 ||
	    now.st_dev != created.st_dev || now.st_ino != created.st_ino ||
	    (unchanged && now.st_nlink == 1))
		return false;
	/* A save has replaced it since it was opened. That has fired a watch, and must stay. */
	if (now.st_nlink == 0)
		return true;

	auto_free char *name = guard_name(guard, file->path);
	file->host_changes++;
	cover_expect(guard, file->path, false);
	if (!quarantine_add(run->id, run->policy->workspace, run->name, file->path)) {
		if (errno != ENOENT)
			guard_fail(guard, "quarantine", file->path);
		return true;
	}
	if (!file->placeholder)
		put_replacement(file->path, &file->base.bytes, file->base.executable);
	guard_tell("quarantined", file->path,
	           "quarantined '%s', which git added during the run and something has changed in "
	           "place; if that was you: sbx restore %s --replace",
	           name, run->id);
	return true;
}

/* A file of its own with this content, which nothing else can reach. -1 on failure. */
static int open_snapshot(const struct version *version)
{
	auto_close int fd = memfd_create("guarded", MFD_CLOEXEC);

	return fd >= 0 && fchmod(fd, 0644) == 0 && version_write(fd, version) ? take_fd(&fd) : -1;
}

/* Git may set this content aside, and bring it back. */
static void add_to_baseline(const char *path, const struct version *version)
{
	auto_close int snapshot = open_snapshot(version);

	baseline_add_open(path, snapshot);
}

/* The same for the host's file, if it has `version` and that is the user's own, saved whole. */
static void learn_host_version(const struct guard *guard, const struct top_file *file,
                               const struct version *version)
{
	auto_close int fd = open_host(file->path, O_RDONLY);

	if (!file->placeholder && !cover_is_unjudged(file->path) &&
	    baseline_may_learn(guard, file->path) && version_is_in(fd, version))
		add_to_baseline(file->path, version);
}

/* If both sides have changed, the host's content wins and the copy's is held. */
static void take_host_change(const struct guard *guard, struct top_file *file)
{
	auto_close int fd = open_host(file->path, O_RDONLY);
	auto_version struct version host = { 0 };
	bool readable = version_read(fd, &host);
	bool unchanged = readable && version_equals(&host, &file->base);

	if (file->torn || quarantine_if_reached(guard, file, fd, unchanged) || !readable ||
	    unchanged)
		return;
	cover_note_change(file->path);
	learn_host_version(guard, file, &host);
	file->host_changes++;
	forget_unlink(file);
	if (version_is_in(file->copy, &host) ||
	    ((version_is_in(file->copy, &file->base) || hold_copy(guard, file)) &&
	     version_write(file->copy, &host)))
		set_base(file, &host);
}

void top_follow(const struct guard *guard, const char *path)
{
	struct top_file *file = find(path);

	if (!file || file->copy < 0 || guard->ending)
		return;

	auto_free char *parent = path_parent(path);
	guard_watch(parent, WATCH_CONTENT | DN_ATTRIB);
	take_host_change(guard, file);
	mount_copy(guard, file);
}

bool top_unlink(const struct guard *guard, const char *path)
{
	struct top_file *file = find_or_add(guard, path);

	if (!file || !backend_is_mount(guard->run, path) ||
	    (file->copy < 0 && !copy_host_file(guard, file)))
		return false;
	buf_truncate(&file->removed.bytes, 0);
	if (!version_read(file->copy, &file->removed))
		return false;
	file->unlinked = true;
	store_version(file->gone_name, &file->removed);
	cover_expect(guard, path, true);
	return true;
}

/* Whether the open file has the one name `path`, and nobody has it open for writing. */
static bool is_only_here(int fd, const char *path)
{
	struct stat st;

	return fstat(fd, &st) == 0 && st.st_nlink == 1 && baseline_is_same_inode(path, &st) &&
	       !is_being_written((struct file_at){ .dir = AT_FDCWD, .name = path });
}

/* Once nothing holds a file that sbx created, the developer's saves in place can stay. */
static void look_at_exposed(const struct guard *guard, struct job *job)
{
	for (size_t i = 0; i < self.count && !guard->ending; i++) {
		struct top_file *file = &self.files[i];

		if (file->exposed < 0)
			continue;
		if (may_be_reached(guard, file->path)) {
			job_queue_after(job, REACH_POLL_MS);
			continue;
		}
		/* What was written before the look is still in doubt. */
		take_host_change(guard, file);
		close_fd(&file->exposed);
	}
}

static struct job exposed_job = { .run = look_at_exposed };

/* The command can open the empty file until the mount is made, as it could have created it. */
static bool create_placeholder(const struct guard *guard, struct top_file *file)
{
	if (file->copy >= 0) {
		/* The host has deleted the file. */
		if (!version_is_in(file->copy, &file->base) && !hold_copy(guard, file))
			return false;
		drop_copy(file);
	}
	if (!make_copy(guard, file, NULL))
		return false;

	auto_close int host = open_host(file->path, O_RDONLY | O_CREAT | O_EXCL);
	bool mounted = host >= 0 && mount_copy(guard, file);
	bool reached = mounted && may_be_reached(guard, file->path);
	if (mounted && is_only_here(host, file->path) && version_is_in(host, &file->base)) {
		file->placeholder = true;
		close_fd(&file->exposed);
		file->exposed = reached ? take_fd(&host) : -1;
		if (reached)
			job_queue_after(&exposed_job, REACH_POLL_MS);
		cover_expect(guard, file->path, true);
		cover_note_bare(file->path);
		return true;
	}
	/* Something has got at the file, so it cannot stay. */
	if (host >= 0 && !quarantine_add(guard->run->id, guard->run->policy->workspace,
	                                 guard->run->name, file->path))
		guard_fail(guard, "protect", file->path);
	drop_copy(file);
	return false;
}

bool top_create(const struct guard *guard, const char *path)
{
	struct top_file *file = find_or_add(guard, path);

	if (file && !strchr(file->copy_name, STORE_SLASH) && !path_exists(path, NULL))
		return create_placeholder(guard, file);
	if (!file || !file->unlinked)
		return false;
	forget_unlink(file);
	return mount_copy(guard, file);
}

/* The rules of the profile that is about to go must outlast it. */
static bool keep_profile(const struct top_file *file)
{
	auto_free char *workspace = path_parent(file->path);

	return file->placeholder || !streq(path_name(file->path), PROJECT_PROFILE) ||
	       trust_keep_earlier(workspace, &file->base.bytes);
}

/* Move the host's file aside before looking at it, so that a save at the last moment survives. */
static bool remove_from_host(const struct guard *guard, struct top_file *file)
{
	const char *name = path_name(file->path);
	auto_free char *aside = unique_name(name, ".sbx-removed");
	auto_free char *parent = path_parent(file->path);
	auto_close int dir = open_beneath(AT_FDCWD, parent, O_PATH | O_DIRECTORY, 0);

	if (!keep_profile(file) || !rename_new(dir, name, dir, aside))
		return false;

	auto_close int fd = open_beneath(dir, aside, O_RDONLY | O_NONBLOCK, 0);
	if (!version_is_in(fd, &file->base) || unlinkat(dir, aside, 0) < 0) {
		rename_new(dir, aside, dir, name);
		return false;
	}
	cover_expect(guard, file->path, false);
	return true;
}

static void undo_write(const struct guard *guard, struct top_file *file, int fd)
{
	int error = errno;
	auto_free char *name = guard_name(guard, file->path);

	file->torn = !version_write(fd, &file->base) && !version_is_in(fd, &file->base);
	if (file->torn)
		guard_tell(
			"failed", file->path,
			"cannot update '%s' on the host: %s; it is half written, so make room, and "
			"repair it after the run with: sbx restore --list",
			name, strerror(error));
}

/*
 * A second hard link may lie where the sandbox has no right to write. The new content goes into the
 * store first, so that top_recover() can recognise a file that a kill has left half written.
 */
static bool write_to_host(const struct guard *guard, struct top_file *file,
                          const struct version *new)
{
	auto_close int fd = open_host(file->path, O_RDWR);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0 || st.st_nlink != 1 || !keep_profile(file) ||
	    !version_is_in(fd, &file->base) || !store_version(file->next_name, new))
		return false;
	cover_expect(guard, file->path, true);

	bool written = version_write(fd, new);
	if (!written)
		undo_write(guard, file, fd);
	if (!file->torn)
		unlinkat(self.dir, file->next_name, 0);
	if (!written)
		return false;
	set_base(file, new);
	add_to_baseline(file->path, new);
	return true;
}

/* The command can still change its copy, so what is judged is a snapshot. */
static bool is_vouched(const struct guard *guard, const char *path, const struct version *version)
{
	auto_close int snapshot = open_snapshot(version);

	return snapshot >= 0 && vouch_for_content(&guard->vouch, path, snapshot);
}

/* A removed file is still there inside, and a write to it stands for creating it again. */
static bool is_removed(struct top_file *file)
{
	if (file->unlinked && !version_is_in(file->copy, &file->removed))
		forget_unlink(file);
	return file->unlinked;
}

/* Whether the host's file is as it was after `changes` changes, and nobody is saving it. */
static bool host_is_at_rest(const struct top_file *file, unsigned changes)
{
	return changes == file->host_changes &&
	       !is_being_written((struct file_at){ .dir = AT_FDCWD, .name = file->path });
}

bool top_is_removed(const char *path)
{
	struct top_file *file = find(path);

	return file && file->copy >= 0 && is_removed(file);
}

/* True if host and copy agree afterwards. The host's file may change while an answer is awaited. */
static bool settle(const struct guard *guard, struct top_file *file)
{
	auto_version struct version now = { 0 };

	if (file->torn)
		return false;
	/* After the host has deleted the file, what is at its path may be the command's. */
	if (!cover_expects(file->path))
		return !file->unlinked && version_is_in(file->copy, &file->base);
	take_host_change(guard, file);

	unsigned changes = file->host_changes;
	if (is_removed(file)) {
		learn_host_version(guard, file, &file->base);
		if (!(file->placeholder || vouch_for_deletion(&guard->vouch, file->path)) ||
		    !host_is_at_rest(file, changes) || !is_removed(file) ||
		    !remove_from_host(guard, file))
			return false;
		drop_copy(file);
		return true;
	}
	if (!version_read(file->copy, &now))
		return false;
	if (version_equals(&now, &file->base))
		return true;
	if (!guard->ending && now.bytes.len && version_equals(&now, &file->refused))
		return false;
	learn_host_version(guard, file, &file->base);
	if (is_vouched(guard, file->path, &now))
		return host_is_at_rest(file, changes) && write_to_host(guard, file, &now);
	version_set(&file->refused, &now);
	return false;
}

void top_settle(const struct guard *guard)
{
	for (size_t i = 0; i < self.count; i++)
		if (self.files[i].copy >= 0)
			settle(guard, &self.files[i]);
}

static bool hold_deletion(const struct guard *guard, const struct top_file *file)
{
	return held_add(guard, (struct file_at){ .dir = self.dir, .name = STORE_NOTHING },
	                file->path);
}

void top_end(const struct guard *guard)
{
	bool all_kept = true;

	for (struct top_file *file = self.files; file < self.files + self.count; file++) {
		if (file->copy < 0 || !guard->run->started || settle(guard, file))
			continue;
		/* The store stays as after a kill, with all that top_recover() needs. */
		if (file->torn ||
		    !(is_removed(file) ? hold_deletion(guard, file) : hold_copy(guard, file)))
			all_kept = false;
		else if (file->placeholder)
			remove_from_host(guard, file);
	}
	if (self.dir >= 0 && all_kept)
		remove_tree(AT_FDCWD, self.dir_path);
}
