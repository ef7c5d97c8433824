/*
 * Keeping hidden and protected paths covered. Runs in the monitor, and distrusts everything in
 * a writable tree.
 *
 * A mount vanishes when the host replaces or deletes the file under it, and a file that does not
 * exist cannot be mounted on. So each such path has an urgent job, which mounts again what has lost
 * its mount, and a slower one, which judges what has appeared.
 */
#include "base/copy.h"
#include "base/fd.h"
#include "base/file_time.h"
#include "base/json.h"
#include "policy/fs/guarded.h"
#include "run/backend.h"
#include "run/grant/path.h"
#include "state/receipt_write.h"
#include "work/guard/copies.h"
#include "work/guard/reach.h"
#include "work/guard/top/top.h"

/* An editor may take a file away for this long while it saves it. */
#define SAVE_GRACE_MS 1000
#define ADDED_MAX 4096

struct item;

struct follow_up {
	struct job job;
	struct item *item;
};

struct item {
	struct job job;
	struct follow_up follow_up;
	struct mount mount; /* as it should be, if the path exists */
	const char *parent;
	bool expected;   /* it existed, so one that is there now is a new version of it */
	bool unwritable; /* only the host can have changed it */
	bool link;       /* it was a symlink to the restricted file, which has its own item */
	bool pending;    /* it is not in the plan, and has not had its first mount */
	bool copy_stale; /* the host's config has been replaced since the copy was filled */
	bool unjudged;   /* a guarded file has been replaced, and the user may have to be told */
	bool was_bare;   /* the present file had no cover for a moment, and the user was not told */
	bool granted;    /* it came with a live grant, and goes with it */
	bool retired;
	int64_t absent_since;
	/*
	 * If not 0, the path was writable inside before it was covered: name a change since then.
	 */
	int64_t report_since;
	int held; /* the protected file, to learn its last content once the host has deleted it */
};

static struct {
	VEC(struct item *) items;
	struct strmap by_path;
	size_t added;
	bool mounted;
} self;

bool cover_mount(const struct guard *guard, const struct mount *mount)
{
	auto_free char *parent = path_parent(mount->path);
	struct path_decision above = view_decide(guard->view, parent);
	/* The folders above it may be new too, and moving one would carry it away from its rule. */
	struct live_mount live = { .mount = mount,
		                   .pin_below =
		                           above.access == ACCESS_WRITE ? above.base->path : NULL };

	if (!guard->ending && backend_can(guard->view->backend, CAN_REMOUNT) &&
	    ((path_grants_shown_at_start(parent) && !backend_mount(guard->run, &live)) ||
	     !path_grants_cover(mount))) {
		if (errno != ENOENT)
			guard_fail(guard, "restore the protection of", mount->path);
		return false;
	}
	if (mount->op == MOUNT_HIDE)
		receipt_add("guard", json_pack("{s:s, s:o}", "action", "hidden", "path",
		                               json_text(mount->path)));
	return true;
}

bool cover_is_mounted(const struct guard *guard, const char *path)
{
	auto_free char *parent = path_parent(path);

	return (!path_grants_shown_at_start(parent) || backend_is_mount(guard->run, path)) &&
	       !path_grants_is_bare(path);
}

static bool protects(const struct item *item)
{
	return item->mount.op == MOUNT_PROTECT || item->mount.op == MOUNT_COPY;
}

/*
 * A mount goes with its file when the host renames it. So a draft that was covered keeps its cover
 * when it becomes the hidden file, but a tracked or masked file needs its own kind of cover.
 */
static bool is_covered(const struct guard *guard, const struct item *item)
{
	struct stat st;

	if (!backend_can(guard->view->backend, CAN_REMOUNT))
		return item->expected && !item->pending;
	return cover_is_mounted(guard, item->mount.path) &&
	       ((!item->mount.tracked.mode && !item->mount.content) || item->granted ||
	        !backend_stat(guard->run, item->mount.path, &st) || !S_ISCHR(st.st_mode));
}

/* Arrange to know the protected content if it goes away and comes back, as with `git stash -u`. */
static void remember_content(const struct guard *guard, struct item *item)
{
	const struct mount *mount = &item->mount;
	bool gits = guard_in_git_dir(guard, mount->path) || has_suffix(mount->path, "/.git");

	close_fd(&item->held);
	if (mount->op != MOUNT_PROTECT || item->unwritable)
		return;
	if (guard->surveying && S_ISREG(mount->mode) && !gits &&
	    baseline_is_on_probation(guard, mount->path))
		return;
	if (S_ISREG(mount->mode) && !gits)
		item->held = open_beneath(AT_FDCWD, mount->path, O_RDONLY | O_NONBLOCK, 0);
	else if (!S_ISDIR(mount->mode))
		baseline_add(mount->path, NULL);
	else if (!gits && guard->surveying)
		baseline_add_tree(mount->path);
}

static void tell_replaced(const struct guard *guard, const struct item *item)
{
	auto_free char *name = guard_name(guard, item->mount.path);

	guard_tell("replaced", item->mount.path,
	           "'%s' was replaced during the run, and so was writable inside for a moment; if "
	           "you did not save it, check it",
	           name);
}

static void cover_again(const struct guard *guard, struct item *item, mode_t type)
{
	struct mount *mount = &item->mount;
	bool replaced = !item->pending;

	mount->mode = type;
	if (!cover_mount(guard, mount))
		return;
	item->pending = false;
	if (replaced && mount->op == MOUNT_PROTECT && !item->unwritable && S_ISREG(type) &&
	    guard_rule_for(guard->run->policy, mount->path)) {
		if (item->held >= 0 && !item->report_since)
			baseline_add_open(mount->path, item->held);
		close_fd(&item->held);
		item->unjudged = true;
		job_queue(&item->follow_up.job);
		return;
	}
	remember_content(guard, item);
	if (mount->op == MOUNT_COPY) {
		item->copy_stale = true;
		job_queue(&item->follow_up.job);
	} else if (replaced && mount->op == MOUNT_PROTECT && !item->unwritable) {
		item->report_since = 0;
		tell_replaced(guard, item);
	} else if (replaced && mount->op == MOUNT_HIDE && !S_ISDIR(type)) {
		const char *owner = mount->rule.draft_of;

		hidden_note_window(owner ? owner : mount->path, owner != NULL);
	}
}

static void note_absent(struct item *item, bool link_above)
{
	if (item->expected && !item->absent_since)
		item->absent_since = now_ms();
	/* A new link would put the protected name somewhere that is not watched. */
	if (link_above && protects(item) && !item->unwritable)
		job_queue(&item->follow_up.job);
}

static void check(const struct guard *guard, struct job *job)
{
	struct item *item = (struct item *)job;
	struct stat st;

	if (item->retired)
		return;
	if (!guard_watch(item->parent, WATCH_NAMES)) {
		note_absent(item, guard_link_on_the_way(item->parent) != NULL);
		return;
	}
	if (lstat(item->mount.path, &st) < 0) {
		/* No watch fires when a folder is opened again. */
		if (errno == EACCES && !item->unwritable)
			job_queue_after(job, GUARD_POLL_MS);
		note_absent(item, false);
		return;
	}
	if (guard->surveying) {
		item->expected = true;
		item->mount.mode = st.st_mode & S_IFMT;
		remember_content(guard, item);
	}
	if (protects(item) && item->absent_since && now_ms() - item->absent_since > SAVE_GRACE_MS)
		item->expected = false;
	item->absent_since = 0;

	if (!self.mounted || guard->surveying ||
	    (item->link && S_ISLNK(st.st_mode) && !protects(item)))
		return;
	if (protects(item) && (!item->expected || S_ISLNK(st.st_mode)))
		job_queue(&item->follow_up.job);
	else if (!is_covered(guard, item))
		cover_again(guard, item, st.st_mode & S_IFMT);
	else if (item->granted)
		item->pending = false;
	if (item->expected && S_ISREG(st.st_mode))
		top_follow(guard, item->mount.path);
}

static bool has_writers(const char *path)
{
	return is_being_written((struct file_at){ .dir = AT_FDCWD, .name = path });
}

/* A replacement is not worth a message if it is vouched for, as after a switch outside. */
static void judge_replacement(const struct guard *guard, struct item *item)
{
	const char *path = item->mount.path;
	int64_t changed = changed_at(path);

	if (has_writers(path) && !guard->ending) {
		job_queue_after(&item->follow_up.job, GUARD_POLL_MS);
		return;
	}

	auto_close int fd = open_beneath(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
	bool vouched = fd >= 0 && vouch_for_content(&guard->vouch, path, fd);
	bool reached = vouched && may_be_reached(guard, path);

	if ((reached || changed_at(path) != changed) && !guard->ending) {
		job_queue_after(&item->follow_up.job, reached ? REACH_POLL_MS : GUARD_POLL_MS);
		return;
	}
	vouched = vouched && !reached;
	item->unjudged = false;
	if (!changed)
		return;
	item->was_bare = vouched;
	item->report_since = vouched ? changed + 1 : 0;
	if (!vouched)
		tell_replaced(guard, item);
	baseline_add(path, NULL);
	remember_content(guard, item);
}

/*
 * A file that is vouched for has appeared, so protect it like one that was there at the start. The
 * command may have opened it before the mount, so it goes on being judged until nobody has.
 */
static void readmit(const struct guard *guard, struct item *item)
{
	const char *path = item->mount.path;

	item->mount.mode = S_IFREG;
	if (!backend_can(guard->view->backend, CAN_REMOUNT) || guard->ending ||
	    (!is_covered(guard, item) && !cover_mount(guard, &item->mount)))
		return;

	int64_t changed = changed_at(path);
	if (may_be_reached(guard, path)) {
		job_queue_after(&item->follow_up.job,
		                has_writers(path) ? GUARD_POLL_MS : REACH_POLL_MS);
	} else if (judge_path(guard, path)) {
		item->expected = item->was_bare = true;
		item->pending = item->unjudged = false;
		item->report_since = changed + 1;
		baseline_add(path, NULL);
		remember_content(guard, item);
		job_queue(&item->job);
	}
}

static void follow_up(const struct guard *guard, struct job *job)
{
	struct item *item = ((struct follow_up *)job)->item;
	const char *path = item->mount.path;
	struct stat st;

	if (item->retired)
		return;
	if (item->copy_stale) {
		item->copy_stale = false;
		config_refresh(guard, &item->mount);
	}
	if (item->unjudged && item->expected)
		judge_replacement(guard, item);
	if (!guard_watch(item->parent, WATCH_NAMES)) {
		const char *link = guard_link_on_the_way(item->parent);

		if (link && !item->unwritable && lstat(link, &st) == 0 && S_ISLNK(st.st_mode))
			judge_path(guard, link);
		return;
	}
	if (lstat(path, &st) < 0 || (item->expected && !S_ISLNK(st.st_mode)))
		return;
	if (S_ISDIR(st.st_mode) && copies_take_over(guard, path))
		return;
	if (item->link && item->expected) {
		/* The link was pinned, so it is the host that has put another in its place. */
		if (!baseline_has(path) && !item->unwritable)
			tell_replaced(guard, item);
		return;
	}
	if (item->held >= 0) {
		baseline_add_open(path, item->held);
		close_fd(&item->held);
	}
	/* A protected folder that the host renamed away and back has had its mount all along. */
	if (S_ISDIR(st.st_mode) && is_covered(guard, item))
		item->expected = true;
	else if (judge_path(guard, path) && S_ISREG(st.st_mode))
		readmit(guard, item);
}

/* NULL if the path has an item already, or is in no folder of the host's. */
static struct item *add_item(const struct guard *guard, struct mount mount, bool expected)
{
	auto_free char *parent = path_parent(mount.path);
	struct path_decision above = view_decide(guard->view, parent);

	if (!above.host || strmap_get(&self.by_path, mount.path) ||
	    (copies_own(mount.path) && mount.op == MOUNT_PROTECT &&
	     guard_rule_for(guard->run->policy, mount.path)))
		return NULL;

	struct item *item = xcalloc(1, sizeof(*item));
	*item = (struct item){
		.job = { .run = check, .urgent = true },
		.follow_up = { .job.run = follow_up, .item = item },
		.mount = mount,
		.parent = xstrdup(parent),
		.expected = expected,
		.unwritable = above.access != ACCESS_WRITE,
		.granted = granted_shows(guard->view, parent),
		.held = -1,
	};
	*strmap_put(&self.by_path, mount.path) = item;
	vec_push(&self.items, item);
	job_queue(&item->job);
	return item;
}

static struct mount mount_for(const struct path_rule *rule, const char *path)
{
	return (struct mount){ .op = rule->kind == PATH_HIDE ? MOUNT_HIDE : MOUNT_PROTECT,
		               .path = path,
		               .in_host = true,
		               .rule = mount_rule_of(rule) };
}

static void add_missing(const struct guard *guard, const struct resolved_rule *place)
{
	struct path_decision here = view_decide_at(guard->view, place);
	bool hides = place->rule->kind == PATH_HIDE;

	if ((hides ? here.by : here.protect) != place || here.access == ACCESS_ABSENT)
		return;
	if (hides ? !backend_can(guard->view->backend, CAN_REMOUNT) ||
	                    !hidden_when_it_appears(place->rule, place->path)
	          : view_decide_above(guard->view, place).access != ACCESS_WRITE)
		return;

	struct item *item = add_item(guard, mount_for(place->rule, place->path), hides);
	if (item)
		item->pending = hides;
}

/* A tool such as `sed -i` puts a real file in the link's place, with the target's content. */
static void add_link(const struct guard *guard, const struct resolved_rule *place)
{
	const struct path_rule *rule = place->rule;
	auto_free char *parent = path_parent(place->path);
	enum access above = view_decide(guard->view, parent).access;
	/* For a link to a folder on the way, what needs the cover is the rule's own path. */
	const char *rest = rule->glob ? NULL : path_below(place->path, rule->path);
	bool on_the_way = rest && *rest;

	if (!backend_can(guard->view->backend, CAN_REMOUNT) || above == ACCESS_HIDDEN ||
	    (rule->kind == PATH_PROTECT && (above != ACCESS_WRITE || on_the_way)))
		return;

	struct item *item =
		add_item(guard, mount_for(rule, on_the_way ? rule->path : place->path), true);
	if (item)
		item->link = true;
}

static bool is_wanted(const struct guard *guard, const char *path, bool only_granted)
{
	auto_free char *parent = only_granted ? path_parent(path) : NULL;

	return !only_granted || granted_shows(guard->view, parent);
}

static void add_items(const struct guard *guard, const struct fs_plan *plan, bool only_granted)
{
	vec_each(mount, &plan->mounts) {
		if (!backend_can(guard->view->backend, CAN_REMOUNT) || !mount->in_host ||
		    (mount->op != MOUNT_HIDE && mount->op != MOUNT_PROTECT &&
		     mount->op != MOUNT_COPY && mount->op != MOUNT_FILE) ||
		    !is_wanted(guard, mount->path, only_granted))
			continue;

		struct item *item = add_item(guard, *mount, true);
		if (item)
			item->pending = only_granted;
	}
	vec_each(place, &guard->view->places) {
		if ((place->rule->kind != PATH_HIDE && place->rule->kind != PATH_PROTECT) ||
		    !is_wanted(guard, place->path, only_granted))
			continue;
		if (place->link)
			add_link(guard, place);
		else if (!place->mode)
			add_missing(guard, place);
	}
}

void covers_begin(const struct guard *guard)
{
	add_items(guard, &guard->run->plan, false);
}

void covers_follow_view(const struct guard *guard, const struct fs_plan *plan)
{
	size_t kept = 0;

	vec_each(each, &self.items) {
		struct item *item = *each;
		struct path_decision above = view_decide(guard->view, item->parent);

		item->unwritable = above.access != ACCESS_WRITE;
		item->retired =
			item->granted && (!above.host || (protects(item) && item->unwritable));
		if (!item->retired) {
			self.items.at[kept++] = item;
			continue;
		}
		*strmap_put(&self.by_path, item->mount.path) = NULL;
		close_fd(&item->held);
	}
	self.items.len = kept;
	self.mounted = true;
	add_items(guard, plan, true);
}

void covers_recheck(void)
{
	vec_each(item, &self.items)
		job_queue(&(*item)->job);
}

/* A file that was replaced after its mount and before its watch has fired nothing. */
void covers_ready(const struct guard *guard)
{
	self.mounted = true;
	vec_each(item, &self.items) {
		if ((*item)->mount.op == MOUNT_COPY)
			config_begin(guard, &(*item)->mount);
		/* A later cover starts read-only, and top_follow() mounts the copy on it. */
		if ((*item)->mount.op == MOUNT_PROTECT && (*item)->mount.source) {
			(*item)->mount.source = NULL;
			job_queue(&(*item)->job);
		}
		if ((*item)->mount.mode && !is_covered(guard, *item))
			job_queue(&(*item)->job);
	}
}

void cover_guard(const struct guard *guard, const struct path_rule *rule, const char *path,
                 bool trusted)
{
	if (!guard_is_writable(guard, path) || strmap_get(&self.by_path, path) ||
	    guard_is_unprotected(guard, path))
		return;
	if (++self.added > ADDED_MAX) {
		errno = EMFILE;
		guard_fail(guard,
		           rule->guarded ? "guard one more file at"
		                         : "protect one more of git's hooks and includes at",
		           path);
		return;
	}

	struct item *item =
		add_item(guard, mount_for(rule, xstrdup(path)), trusted && changed_at(path));
	if (item) {
		item->pending = true;
		item->report_since = !item->expected                     ? 0
		                     : item->granted && guard->surveying ? changed_at(path) + 1
		                                                         : guard->start;
	}
}

void cover_protect(const struct guard *guard, const char *path, bool trusted)
{
	static const struct path_rule rule = { .kind = PATH_PROTECT, .from.file = "git's config" };

	cover_guard(guard, &rule, path, trusted);
}

bool cover_expects(const char *path)
{
	const struct item *item = strmap_get(&self.by_path, path);

	return item && item->expected && !item->absent_since;
}

void cover_expect(const struct guard *guard, const char *path, bool expected)
{
	static const struct path_rule rule = { .kind = PATH_PROTECT, .from.file = "the guard" };

	if (!strmap_get(&self.by_path, path))
		add_item(guard, mount_for(&rule, xstrdup(path)), expected);

	struct item *item = strmap_get(&self.by_path, path);
	if (!item)
		return;
	/* The file's present content may change in place, and is the user's own. */
	if (item->held >= 0 && baseline_may_learn(guard, path))
		baseline_add_open(path, item->held);
	close_fd(&item->held);
	item->expected = expected;
	item->pending = false;
	item->absent_since = 0;
	/* From here on sbx writes the file too, so its time says nothing more. */
	if (item->report_since > changed_at(path) || !expected)
		item->report_since = 0;
	job_queue(&item->job);
}

void cover_note_bare(const char *path)
{
	struct item *item = strmap_get(&self.by_path, path);

	if (item)
		item->was_bare = true;
}

void cover_note_change(const char *path)
{
	struct item *item = strmap_get(&self.by_path, path);

	if (item && item->was_bare && !item->unjudged)
		item->report_since = 1;
}

bool cover_is_unjudged(const char *path)
{
	const struct item *item = strmap_get(&self.by_path, path);

	return item && item->unjudged;
}

/* One level down, which is where git looks for hooks. */
static bool has_changed(const char *path, int64_t since)
{
	auto_dir DIR *dir = list_beneath(AT_FDCWD, path);

	if (!dir)
		return changed_at(path) >= since;
	for (struct dirent *entry; (entry = next_entry(dir));) {
		auto_free char *child = path_join(path, entry->d_name);

		if (changed_at(child) >= since)
			return true;
	}
	return false;
}

void covers_end(const struct guard *guard)
{
	vec_each(each, &self.items) {
		struct item *item = *each;

		if (item->unjudged && item->expected)
			judge_replacement(guard, item);
		if (item->report_since && has_changed(item->mount.path, item->report_since))
			tell_if_uncommitted(guard, item->mount.path);
	}
}
