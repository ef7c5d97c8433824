/*
 * Granting a path to the live run, and ending that. Runs in the monitor.
 *
 * The grants form a stack, in the order in which they were given. Each is mounted over those before
 * it, unless they give as much. When one ends, the later ones that overlap it are mounted anew.
 */
#include "run/grant/path.h"

#include <sys/timerfd.h>

#include "base/dirs.h"
#include "base/err.h"
#include "base/fd.h"
#include "base/loop.h"
#include "policy/fs/find/dead_mounts.h"
#include "run/features.h"
#include "run/grant/grant.h"
#include "run/grant/layout.h"

#define PATH_GRANTS_MAX 256

struct path_grant {
	struct granted granted;
	const char *prefix;
	struct graft graft; /* it is mounted while that has a state */
	int timer;          /* -1 if it lasts for the run */
	bool ended;
	bool guarded; /* it has ended with a file open for writing, so the guard goes on */
};

static struct {
	struct run *run;
	struct policy start;
	VEC(struct path_grant *) grants;
	struct fs_plan plan;
	void (*subscriber)(enum view_change, const struct fs_plan *);
} self;

void path_grants_subscribe(void (*fn)(enum view_change change, const struct fs_plan *plan))
{
	self.subscriber = fn;
}

static void announce(enum view_change change)
{
	if (self.subscriber)
		self.subscriber(change, &self.plan);
}

static bool is_mounted(const struct path_grant *grant)
{
	return grant->graft.state;
}

/* The mounted grant that gives this one already, or NULL. */
static const struct path_grant *given_by(const struct granted *wanted)
{
	const struct path_grant *found = NULL;

	vec_each(each, &self.grants) {
		const struct granted *other = &(*each)->granted;

		if (is_mounted(*each) && path_below(other->real, wanted->real) &&
		    other->writable >= wanted->writable)
			found = *each;
	}

	/* A store or a private folder in a granted tree is not the host's. */
	const struct resolved_rule *own = view_decide(&self.start.view, wanted->real).base;
	bool apart = found && own && own->rule->kind != PATH_LEAD &&
	             !(own->rule->kind == PATH_READ && !streq(own->path, self.start.workspace)) &&
	             own->len > strlen(found->granted.real);
	return apart ? NULL : found;
}

static bool was_given_at_start(const struct granted *wanted)
{
	struct path_decision decision = view_decide(&self.start.view, wanted->real);

	return decision.host && decision.access >= (wanted->writable ? ACCESS_WRITE : ACCESS_READ);
}

static bool plan_for(const struct policy *policy, struct fs_plan *plan, struct error *error)
{
	*plan = (struct fs_plan){ 0 };
	if (!fs_plan(policy, &policy->view, plan, error))
		return false;
	/* A private copy of git's config can only be made at the start. */
	vec_each(mount, &plan->mounts) {
		if (mount->op == MOUNT_COPY) {
			mount->op = MOUNT_PROTECT;
			mount->source = NULL;
		}
	}
	return true;
}

/*
 * Put the grants into the run's own policy, which all of the monitor consults. This is the one
 * change to it after the start. The old arrays stay, since the guard may point into them.
 */
static void publish(void)
{
	struct policy next = granted_begin(&self.start);
	struct policy *policy = (struct policy *)self.run->policy;
	struct error error = { 0 };

	vec_each(each, &self.grants)
		if (!(*each)->ended || (*each)->guarded)
			granted_add(&next, &(*each)->granted, "");
	granted_finish(&next);
	announce(VIEW_WILL_CHANGE);
	policy->view = next.view;
	policy->fs.rules = next.fs.rules;
	plan_for(policy, &self.plan, &error);
	free(error.text);
	announce(VIEW_CHANGED);
}

/* For `sbx why` inside, which knows each grant under the path that it has there. */
static void export_grants(void)
{
	struct policy inside = granted_begin(&self.start);

	vec_each(each, &self.grants)
		if (is_mounted(*each))
			granted_add(&inside, &(*each)->granted, (*each)->prefix);
	granted_finish(&inside);
	export_live_paths(&inside);
	granted_release(&inside);
}

/* Plan the grant's graft, over the grants that are mounted. */
static bool lay_out(struct path_grant *grant, struct error *error)
{
	struct policy policy = granted_begin(&self.start);
	struct fs_plan plan;
	bool over_grant = false;

	vec_each(each, &self.grants) {
		if (!is_mounted(*each))
			continue;
		granted_add(&policy, &(*each)->granted, "");
		over_grant = over_grant || (streq((*each)->prefix, grant->prefix) &&
		                            path_below(grant->granted.real, (*each)->granted.real));
	}
	granted_add(&policy, &grant->granted, "");
	granted_finish(&policy);

	bool planned = plan_for(&policy, &plan, error);
	if (planned) {
		grant->graft = layout_graft(self.run, &grant->granted, grant->prefix, &plan);
		grant->graft.over_mounts = grant->graft.over_mounts || over_grant;
	}
	free(plan.mounts.at);
	free(plan.links.at);
	granted_release(&policy);
	return planned;
}

/* Half a tree could leave the workspace where the guard no longer reaches, so the run ends. */
static NORETURN void cannot_unmount(const struct path_grant *grant)
{
	die_errno("cannot take '%s' away again, so the run is ended", grant->granted.real);
}

static void unmount(struct path_grant *grant)
{
	if (!is_mounted(grant))
		return;
	if (!backend_of(self.run->policy)->ungraft(self.run, &grant->graft))
		cannot_unmount(grant);
	grant->guarded = grant->guarded || grant->graft.still_written;
}

static bool attach(struct path_grant *grant, struct error *error)
{
	if (backend_of(self.run->policy)->graft(self.run, &grant->graft))
		return true;
	if (is_mounted(grant))
		cannot_unmount(grant);
	return origin_fail(error, NULL, "it cannot be mounted at '%s': %s; %s", grant->graft.path,
	                   strerror(errno),
	                   errno == EACCES ? "check that you can enter it and its folders"
	                                   : "it may have changed just now, so try again");
}

/* A missing folder cannot be hidden, and the command could make it and fill it. */
static bool make_own_dirs(const struct granted *granted, struct error *error)
{
	for (enum own_dir dir = 0; granted->writable && dir < OWN_DIRS; dir++) {
		if (!path_below(granted->real, own_dir_real(dir)) &&
		    !path_below(granted->real, own_dir(dir)))
			continue;

		auto_close int made = own_dir_try(dir, "");
		auto_free char *problem =
			made < 0 && errno != EROFS ? own_dir_problem(dir, "") : NULL;
		if (problem)
			return origin_fail(error, NULL, "%s", problem);
	}
	return true;
}

/* For a grant that has not ended and is not mounted. The guard looks before the command can. */
static bool mount_grant(struct path_grant *grant, struct error *error)
{
	if (!make_own_dirs(&grant->granted, error) ||
	    !granted_resolve(&self.start, &grant->granted, error))
		return false;

	bool needed = !given_by(&grant->granted);
	if (needed && !lay_out(grant, error))
		return false;
	publish();
	return !needed || attach(grant, error);
}

static void stop_timer(struct path_grant *grant)
{
	if (grant->timer >= 0)
		loop_unwatch(grant->timer);
	close_fd(&grant->timer);
}

static void mark_ended(struct path_grant *grant)
{
	stop_timer(grant);
	grant->ended = true;
}

static void finish_change(void)
{
	announce(VIEW_MOUNTED);
	export_grants();
}

static void expire(void *data)
{
	struct path_grant *expired = data;
	VEC(struct path_grant *) affected = { 0 };

	vec_each(each, &self.grants) {
		bool overlaps = *each == expired;

		vec_each(earlier, &affected)
			overlaps = overlaps ||
			           (!(*each)->ended &&
			            paths_overlap((*earlier)->granted.real, (*each)->granted.real));
		if (overlaps && (*each == expired || is_mounted(expired)))
			vec_push(&affected, *each);
	}
	for (size_t i = affected.len; i-- > 0;)
		unmount(affected.at[i]);
	mark_ended(expired);
	grant_expired(expired->granted.writable ? GRANT_WRITE : GRANT_READ, expired->granted.real);
	vec_each(each, &affected) {
		struct path_grant *grant = *each;
		struct error error = { 0 };

		if (grant->ended || mount_grant(grant, &error))
			continue;
		say("the grant of '%s' has ended early: %s", grant->granted.real, error.text);
		free(error.text);
		mark_ended(grant);
		grant_expired(grant->granted.writable ? GRANT_WRITE : GRANT_READ,
		              grant->granted.real);
	}
	free(affected.at);
	publish();
	finish_change();
}

/* Only ever later. The clock goes on while the machine sleeps. */
static bool extend(struct path_grant *grant, int64_t ms, bool is_new)
{
	struct itimerspec wanted = { .it_value = { ms / 1000, ms % 1000 * 1000000 } }, left = { 0 };

	if (!ms) {
		stop_timer(grant);
		return true;
	}
	if (is_new && (grant->timer = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC)) < 0)
		return false;
	if (is_new)
		loop_watch(grant->timer, expire, grant);
	if (grant->timer < 0 || timerfd_gettime(grant->timer, &left) < 0 ||
	    left.it_value.tv_sec * 1000 + left.it_value.tv_nsec / 1000000 >= ms)
		return true;
	return timerfd_settime(grant->timer, 0, &wanted, NULL) == 0;
}

/* Whether the path is in, or holds, the repository or any of its checkouts. */
static bool touches_repository(const struct repo *repo, const char *real)
{
	auto_free char *top = repo_find_top(real);
	auto_free char *main_top = path_parent(repo->common_dir);
	auto_free char *git_dir = top ? repo_git_dir_at(top) : NULL;
	auto_free char *records = path_join(repo->common_dir, "worktrees");
	auto_dir DIR *dir = list_beneath(AT_FDCWD, records);
	bool touches = paths_overlap(repo->common_dir, real) ||
	               (streq(path_name(repo->common_dir), ".git") && path_below(main_top, real)) ||
	               (git_dir && path_below(repo->common_dir, git_dir));

	for (struct dirent *entry; !touches && (entry = next_entry(dir));) {
		auto_free char *record = path_join(records, entry->d_name);
		auto_free char *linked = repo_linked_top(record);

		touches = linked && paths_overlap(linked, real);
	}
	return touches;
}

/* What a run in this mode promises, and what its kernel can take away again. */
static bool check_promises(const struct run *run, const struct grant_request *request,
                           const struct granted *granted, const char *prefix, struct error *error)
{
	const struct policy *start = &self.start;
	const struct resolved_rule *grants = view_decide(&start->view, GRANTS_DIR).base;
	const char *lasting = request->ms ? layout_lasting_path(run, start, granted, prefix) : NULL;

	if (granted->writable && start->view.held)
		return origin_fail(
			error, NULL,
			"the run holds its changes for review, and these would reach the "
			"host at once; grant it for reading, or start again with --write");
	if (granted->writable && start->repo.inside_git_dir &&
	    touches_repository(&start->repo, granted->real))
		return origin_fail(
			error, NULL,
			"a run of 'sbx worktree' changes its repository only through its "
			"branch; grant it for reading, or name a folder beside it");
	if (*prefix && (!grants || grants->rule->kind != PATH_PRIVATE))
		return origin_fail(error, NULL,
		                   "the run shows the host's /run, so it has no " GRANTS_DIR
		                   "; start it again with the flag");
	if (request->ms && start->sandbox.nested)
		return origin_fail(error, NULL,
		                   "with sandbox.nested = yes the command can keep a mount, so no "
		                   "grant of a path can expire; leave out --for");
	if (lasting)
		return origin_fail(error, NULL,
		                   "the run was started with '%s', whose hidden files could not be "
		                   "kept hidden after this grant's end; leave out --for",
		                   lasting);
	return true;
}

static bool check(struct run *run, const struct grant_request *request, struct granted *granted,
                  struct error *error)
{
	if (!sandbox_can(run->policy, CAN_REMOUNT))
		return origin_fail(
			error, NULL, "%s",
			sandbox_can(run->policy, INHERITS_FILES)
				? "it runs inside another sbx, and its Landlock rules cannot "
				  "be widened; start it again with the flag"
				: "with isolation = landlock its rules cannot be widened; "
				  "start it again with the flag");
	if (is_on_dead_mount(run->policy, request->value))
		return origin_fail(error, NULL,
		                   "its file system does not answer; mend that, and try again");
	if (!self.run) {
		self.run = run;
		self.start = *run->policy;
	}
	return granted_check(run->policy, request->value, request->kind == GRANT_WRITE, granted,
	                     error);
}

static bool describe(struct run *run, const struct grant_request *request,
                     struct grant_effect *effect, struct error *error)
{
	struct granted granted = { 0 };

	if (!check(run, request, &granted, error))
		return false;

	const struct path_grant *giver = given_by(&granted);
	bool at_start = was_given_at_start(&granted);
	const char *own_prefix = at_start ? "" : layout_prefix(run, &self.start, &granted);
	const char *prefix = giver && !at_start ? giver->prefix : own_prefix;
	if (!at_start && !check_promises(run, request, &granted, own_prefix, error))
		return false;

	effect->already = at_start || giver;
	effect->target = xstrdup(granted.real);
	effect->inside = xasprintf("%s%s", prefix, granted.real);
	effect->text = xasprintf("%s %s%s%s%s", granted.writable ? "read and change" : "read",
	                         granted.real, *prefix ? " (at " : "",
	                         *prefix ? effect->inside : "", *prefix ? ")" : "");
	if (at_start && request->ms)
		effect->remark = xstrdup("It could from its start, and that does not expire.");
	else if (granted.writable && !at_start)
		effect->remark = xstrdup("Snapshots and 'sbx undo' do not cover it.");
	return true;
}

static void add_remark(struct grant_effect *effect, char *sentence)
{
	auto_free char *old = effect->remark;
	auto_free char *added = sentence;

	effect->remark = xasprintf("%s%s%s", old ? old : "", old ? " " : "", added);
}

static void remark_on_mount(const struct path_grant *grant, struct grant_effect *effect)
{
	const struct granted *granted = &grant->granted;
	auto_free char *obstacle =
		owners_obstacle(self.run->policy, granted->real, granted->writable);

	if (grant->graft.aside)
		add_remark(effect, xasprintf("What the command had in the way is now at '%s'.",
		                             grant->graft.aside));
	if (grant->graft.over_mounts && S_ISDIR(granted->mode) && granted->writable)
		add_remark(effect, xstrdup("A process that is in it already must enter it again."));
	if (obstacle)
		add_remark(effect, xasprintf("But '%s' is another user's, which only a flag at the "
		                             "start opens to root.",
		                             obstacle));
}

static bool apply(struct run *run, const struct grant_request *request, struct grant_effect *effect,
                  struct error *error)
{
	struct granted granted = { 0 };

	if (!check(run, request, &granted, error))
		return false;
	if (!granted.real || !streq(granted.real, effect->target))
		return origin_fail(error, NULL, "it has changed just now; try again");
	if (was_given_at_start(&granted))
		return true;
	vec_each(each, &self.grants)
		if (!(*each)->ended && streq((*each)->granted.real, granted.real) &&
		    (*each)->granted.writable == granted.writable)
			return extend(*each, request->ms, false);
	if (self.grants.len == PATH_GRANTS_MAX)
		return origin_fail(error, NULL, "the run has had %d grants of paths already",
		                   PATH_GRANTS_MAX);

	struct path_grant *grant = *vec_push(&self.grants, xcalloc(1, sizeof(*grant)));
	*grant = (struct path_grant){ .granted = granted,
		                      .prefix = layout_prefix(run, &self.start, &granted),
		                      .timer = -1 };

	bool done = extend(grant, request->ms, true)
	                    ? mount_grant(grant, error)
	                    : origin_fail(error, NULL, "cannot set a timer: %s", strerror(errno));
	if (done) {
		remark_on_mount(grant, effect);
	} else {
		stop_timer(grant);
		free(self.grants.at[--self.grants.len]);
		publish();
	}
	finish_change();
	return done;
}

const struct grant_handler path_grants = { .describe = describe, .apply = apply };

bool path_grants_shown_at_start(const char *folder)
{
	return !self.run || view_decide(&self.start.view, folder).host;
}

/* Whether the tree has the host's own file at `rest`, with no mount on it. */
static bool is_bare_in(int tree, const char *rest, const char *path)
{
	auto_close int fd = rest && *rest ? open_beneath(tree, rest, O_PATH | O_NOFOLLOW, 0) : -1;
	struct stat host, here;
	struct statx more;

	return fd >= 0 && lstat(path, &host) == 0 && fstat(fd, &here) == 0 &&
	       host.st_dev == here.st_dev && host.st_ino == here.st_ino &&
	       statx(fd, "", AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, 0, &more) == 0 &&
	       !(more.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

/* With a `mount`, put it wherever the path is bare. Without, that is a failure. */
static bool visit_trees(const char *path, const struct mount *mount)
{
	vec_each(each, &self.grants) {
		const struct graft *graft = &(*each)->graft;
		const char *rest = is_mounted(*each) ? path_below(graft->source, path) : NULL;
		const int trees[] = { graft->root, graft->under };

		for (size_t i = 0; i < ARRAY_LEN(trees); i++) {
			if (!is_bare_in(trees[i], rest, path))
				continue;
			if (!mount)
				return false;

			struct mount inner = *mount;
			inner.path = path + strlen(graft->source);

			struct live_mount live = { .mount = &inner,
				                   .pin_below = graft->writable ? "" : NULL,
				                   .tree = &trees[i] };
			if (!backend_mount(self.run, &live))
				return false;
		}
	}
	return true;
}

bool path_grants_is_bare(const char *path)
{
	return !visit_trees(path, NULL);
}

bool path_grants_cover(const struct mount *mount)
{
	return visit_trees(mount->path, mount);
}

/* Those beneath a later grant of a folder are out of sight, and are left as they are. */
bool path_grants_renew(const char *path)
{
	VEC(struct path_grant *) stale = { 0 };
	struct error error = { 0 };

	vec_each(each, &self.grants) {
		const char *rest = path_below((*each)->granted.real, path);

		if (is_mounted(*each) && rest && *rest)
			stale.len = 0;
		else if (is_mounted(*each) && rest)
			vec_push(&stale, *each);
	}
	for (size_t i = stale.len; i-- > 0;)
		unmount(stale.at[i]);
	vec_each(each, &stale)
		attach(*each, &error);
	free(stale.at);

	auto_free char *failure = error.text;
	return !failure;
}
