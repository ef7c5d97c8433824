/* The review's part of a run. Runs in the monitor, and looks at held files only in a child. */
#include <time.h>

#include "base/err.h"
#include "base/escape.h"
#include "base/remove.h"
#include "base/spawn.h"
#include "base/text/redact.h"
#include "policy/die.h"
#include "work/review.h"
#include "work/review/git/history.h"
#include "work/review/git/moves.h"
#include "work/review/git/start.h"
#include "work/review/protect.h"
#include "work/review/vouched.h"

#define COMMAND_SHOWN_MAX 200

static struct review review;
static struct early_index early = { .fd = -1 };
static const struct repo *repo;
static int64_t began; /* this run's start, while review.since is still the last one's */
static bool active;

/* The monitor must stay in its user namespace, which override_own_modes() leaves. */
static bool in_child(void (*fn)(void))
{
	int status;

	if (fork_and_wait(&status)) {
		run_restore_signals();
		override_own_modes();
		fn();
		_exit(0);
	}
	if (status < 0)
		die_errno("cannot look at the held changes");
	return status == 0;
}

/* A volatile overlay leaves a mark there that forbids the next mount, in a folder of mode 0. */
static void clear_scratch(void)
{
	vec_each(layer, &review.layers) {
		auto_close int work = open_beneath(AT_FDCWD, layer->work, O_PATH | O_DIRECTORY, 0);

		if (work < 0 || !remove_tree(work, "work"))
			die_errno("cannot clear '%s'", layer->work);
	}
}

static struct changes scan_earlier_run(void)
{
	struct changes changes;

	if (!review_changes(&review, SCAN_TIDY, NULL, &changes) || changes.unsaved)
		die("cannot continue the review '%s': %s", review.name,
		    changes.error ? changes.error : strerror(changes.unsaved));
	changes_choose(&review, &changes, &(strings){ 0 });
	return changes;
}

/* What the last run left must be judged by that run's start, before this one's replaces it. */
static void settle_earlier_run(void)
{
	review_recover(&review);

	struct changes changes = scan_earlier_run();
	if (history_recover(&review, &changes))
		changes = scan_earlier_run();
	clear_scratch();

	start_keep_first(&review, changes.moves.len > 0);
	review.since = began;
	start_record(&review, repo);
	if (!moves_continue(&review, &changes))
		die_errno("cannot write in '%s'", review.dir);
}

static void check_mount(const struct mount *mount)
{
	const struct origin *from = &mount->rule.from;

	if (mount->writable && mount->rule.kind == PATH_MAPPED)
		origin_die(from, "changes to '%s' cannot be held for review; run without --review",
		           mount->path);
	if (mount->op != MOUNT_OVERLAY)
		return;
	if (streq(mount->path, "/"))
		origin_die(from, "the root directory cannot be held for review; grant less");
	if (!S_ISDIR(mount->mode) && !S_ISREG(mount->mode))
		origin_die(
			from,
			"'%s' is not a file or a folder, so it cannot be held for review; if it is "
			"a socket, grant it instead with: --set fs.socket=%s",
			mount->path, shell_quote(mount->path));
}

static size_t layer_for(const struct mount *mount)
{
	vec_each(layer, &review.layers) {
		if (path_below(layer->path, mount->path))
			return (size_t)(layer - review.layers.at);
		if (path_below(mount->path, layer->path))
			origin_die(
				&mount->rule.from,
				"the review '%s' holds changes to '%s', so it cannot take in '%s' "
				"above that; apply it first, or choose another --name",
				review.name, layer->path, mount->path);
	}
	review_add_layer(&review, mount->path, !S_ISDIR(mount->mode));
	return review.layers.len - 1;
}

static void assign_overlay(struct mount *mount)
{
	size_t number = layer_for(mount);
	const struct held_tree *layer = &review.layers.at[number];
	struct overlay *overlay = xcalloc(1, sizeof(*overlay));

	*overlay = (struct overlay){ layer->lower, layer->upper, layer->work, (unsigned)number };
	mount->overlay = overlay;
}

static char *describe_command(char **argv)
{
	struct buf text = { 0 };

	for (char **at = argv; *at && text.len < COMMAND_SHOWN_MAX; at++) {
		auto_free char *clean = redact_argument(argv, at, &(strings){ 0 });
		auto_free char *word = shell_quote(clean);

		buf_printf(&text, "%s%.*s", text.len ? " " : "", COMMAND_SHOWN_MAX, word);
	}
	return buf_take(&text);
}

/* The kernel cannot copy up a file whose owner or group has no number inside. */
static void check_owner(const struct policy *policy)
{
	struct stat st;

	if (stat(policy->workspace, &st) == 0 && !owners_include(&policy->owners, &st))
		note("this workspace belongs to another user or group, whose files cannot be "
		     "changed "
		     "under review ('Value too large'); for a group of yours, start sbx with 'sg'");
}

static void planned(struct run *run)
{
	const struct policy *policy = run->policy;

	if (policy->fs.workspace != WORKSPACE_REVIEW)
		return;
	vec_each(mount, &run->plan.mounts)
		check_mount(mount);
	check_owner(policy);
	review = review_begin(policy->workspace, run->name ? run->name : run->id);
	repo = &policy->repo;
	began = review_now();

	bool continued = review.since != 0;
	if (continued && !in_child(settle_earlier_run))
		_exit(EXIT_REFUSED);
	review.since = began;
	if (!continued)
		start_record(&review, repo);
	vec_each(mount, &run->plan.mounts)
		if (mount->op == MOUNT_OVERLAY)
			assign_overlay(mount);
	record_protection(&review, policy);
	vec_push(&review.runs, run->id);
	review.command = describe_command(run->argv);
	review.repository = policy->repo.common_dir;
	review.applying = 0;
	if (!review_save(&review))
		die("cannot write in '%s': %s; free some space there", review.dir, strerror(errno));
	if (policy->repo.git_dir) {
		early.path = path_join(policy->repo.git_dir, "index");
		early.fd = open_regular(AT_FDCWD, early.path);
	}
	active = true;
}

/*
 * Files are stamped from a clock that lags by up to a tick, and none may seem older than the run.
 */
static void ready(UNUSED struct run *run)
{
	struct timespec now;

	while (active && clock_gettime(CLOCK_REALTIME_COARSE, &now) == 0 &&
	       nanoseconds(now) <= review.since && review_now() >= review.since)
		nanosleep(&(struct timespec){ .tv_nsec = 200000 }, NULL);
}

static void conclude(void)
{
	struct changes changes;

	clear_scratch();
	if (!review_changes(&review, SCAN_TIDY, early.path ? &early : NULL, &changes))
		die("the changes are held as '%s', but cannot be listed: %s", review.name,
		    changes.error);
	if (!changes.count) {
		review_remove(&review);
		return;
	}
	history_pin(&review, &changes);
	release_vouched(&review, &changes);
	review_summarize(&review, &changes);
}

static void finish(UNUSED struct run *run)
{
	if (active)
		in_child(conclude);
}

const struct run_feature review_feature = { .planned = planned, .ready = ready, .finish = finish };
