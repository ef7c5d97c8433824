/*
 * Applying a review: what to bring over, and in which order. Runs outside. The held tree stays as
 * it is until the end, and what has arrived no longer differs, so a second attempt does the rest.
 */
#include "base/err.h"
#include "base/loop.h"
#include "base/path.h"
#include "work/review.h"
#include "work/review/history.h"
#include "work/review/install.h"
#include "work/review/objects.h"

#define NAMED_MAX 100
#define PROGRESS_MS 1000
/* Past this many files, one flush of the whole file system is quicker than one for each. */
#define SYNC_EACH_MAX 64

/* A ref never names an object that has yet to come, and is packed before its file is deleted. */
enum phase {
	PHASE_OBJECTS,
	PHASE_FILES,
	PHASE_PACKED_REFS,
	PHASE_GIT,
	PHASES
};

struct apply {
	struct review *review;
	struct changes *changes;
	struct installer installer;
	size_t done, total;
	int64_t reported_ms;
	mode_t mask; /* the user's umask */
};

static enum phase phase_of(const struct change *change)
{
	if (change->role == ROLE_OBJECT)
		return PHASE_OBJECTS;
	if (change->role == ROLE_PACKED_REFS ||
	    (change->role == ROLE_REFTABLE && change->held.mode && !S_ISDIR(change->host.mode)))
		return PHASE_PACKED_REFS;
	return change->in_git ? PHASE_GIT : PHASE_FILES;
}

static struct change *parent_of(const struct changes *changes, const struct change *change)
{
	return change->parent == NO_PARENT ? NULL : &changes->all.at[change->parent];
}

/* A ref is nothing without its objects, so a git directory's own files go together. */
static void choose_whole_repositories(struct changes *changes)
{
	strings touched = { 0 };

	vec_each(change, &changes->all)
		if (change->chosen && change->differs && change->in_git && !change->protected &&
		    !strings_contain(&touched, change->git_dir))
			vec_push(&touched, change->git_dir);
	vec_each(change, &changes->all) {
		if (change->chosen || !change->in_git || change->protected)
			continue;
		vec_each(dir, &touched)
			change->chosen = change->chosen || path_below(*dir, change->path) ||
			                 path_below(change->git_dir, *dir);
	}
	free(touched.at);
}

/* A new file needs its folders, and a folder can only go once it is empty. */
static void choose_consistently(struct changes *changes, bool include_protected)
{
	vec_each(change, &changes->all)
		change->chosen = change->chosen && change->differs &&
		                 (include_protected || !change->protected);
	for (size_t i = changes->all.len; i-- > 0;) {
		const struct change *change = &changes->all.at[i];
		struct change *parent = parent_of(changes, change);

		if (parent && change->chosen && !S_ISDIR(parent->host.mode))
			parent->chosen =
				parent->differs && (include_protected || !parent->protected);
		if (parent && !change->chosen && !S_ISDIR(parent->held.mode))
			parent->chosen = false;
	}
	vec_each(change, &changes->all) {
		const struct change *parent = parent_of(changes, change);

		if (parent && !parent->chosen && !S_ISDIR(parent->host.mode))
			change->chosen = false;
	}
}

static bool refuse_conflicts(const struct review *review, const struct changes *changes)
{
	size_t count = 0;

	vec_each(change, &changes->all)
		if (change->chosen && change->conflict && count++ < NAMED_MAX)
			say("conflict: %s was also changed on the host",
			    change_name(review, change));
	if (count > NAMED_MAX)
		say("and %zu more conflicts", count - NAMED_MAX);
	if (count)
		say("nothing was applied; keep the host's side with 'sbx review discard %s -- "
		    "PATH', "
		    "or replace it with --overwrite",
		    review->name);
	return count > 0;
}

static bool refuse_forged_objects(const struct review *review, const struct changes *changes)
{
	auto_buf struct buf reason = { 0 };

	if (objects_verify(review, changes, &reason))
		return false;
	say("git's held objects cannot be verified (%s)", buf_str(&reason));
	say("nothing was applied; to take the files alone, first discard the git directory, as in "
	    "'sbx review discard %s -- .git'",
	    review->name);
	return true;
}

/* The host's `git gc` may have dropped what a held commit is built on. */
static bool refuse_broken_history(const struct review *review, const struct changes *changes)
{
	auto_buf struct buf reason = { 0 };

	if (!history_is_broken(review, changes, &reason))
		return false;
	say("the held commits are incomplete (%s)", buf_str(&reason));
	say("nothing was applied; to take the files alone, first run 'sbx review discard %s -- %s'",
	    review->name, review->repository);
	return true;
}

static void show_progress(void *data)
{
	struct apply *apply = data;

	if (now_ms() - apply->reported_ms < PROGRESS_MS)
		return;
	apply->reported_ms = now_ms();
	note("applying: %zu of %zu, %lld MB copied", apply->done, apply->total,
	     (long long)(apply->installer.bytes / 1000000));
}

/* With no `reason`, errno has it. */
static NORETURN void cannot_apply(const struct apply *apply, const struct change *change,
                                  const char *reason)
{
	bool raced = !reason && (errno == ESTALE || errno == EEXIST || errno == ENOTEMPTY);

	die("cannot apply '%s': %s; %zu of %zu changes are in place and none is lost, so %s",
	    change_name(apply->review, change),
	    raced    ? "the host changed it just now"
	    : reason ? reason
	             : strerror(errno),
	    apply->done, apply->total, raced ? "apply again" : "mend that and apply again");
}

static bool needs_removal(const struct change *change)
{
	return change->host.mode &&
	       (!change->held.mode || S_ISDIR(change->host.mode) != S_ISDIR(change->held.mode));
}

static void receive_pack(const struct apply *apply, const struct change *change)
{
	auto_buf struct buf reason = { 0 };

	umask(apply->mask);
	if (!objects_receive(change, &reason))
		cannot_apply(apply, change, buf_str(&reason));
	umask(0);
}

static void run_phase(struct apply *apply, enum phase phase)
{
	for (size_t i = apply->changes->all.len; i-- > 0;) {
		struct change *change = &apply->changes->all.at[i];

		if (!change->chosen || phase_of(change) != phase || !needs_removal(change))
			continue;
		if (!install_removal(change))
			cannot_apply(apply, change, NULL);
		apply->done += !change->held.mode;
		show_progress(apply);
	}
	vec_each(change, &apply->changes->all) {
		if (!change->chosen || phase_of(change) != phase || !change->held.mode)
			continue;
		if (objects_is_pack(change))
			receive_pack(apply, change);
		else if (!install_held(&apply->installer, change))
			cannot_apply(apply, change, NULL);
		apply->done++;
		show_progress(apply);
	}
}

/* The held copy is about to go, so the host's must be on the disk. */
static void flush(const struct apply *apply)
{
	vec_each(layer, &apply->review->layers) {
		auto_close int dir =
			open_beneath(AT_FDCWD, layer->lower, O_RDONLY | O_DIRECTORY, 0);

		if (dir < 0 || syncfs(dir) < 0)
			die("cannot write '%s' to the disk: %s; mend that and apply again",
			    layer->path, strerror(errno));
	}
}

static void carry_out(struct review *review, struct changes *changes)
{
	struct apply apply = { review, changes, .reported_ms = now_ms(), .mask = umask(0) };

	vec_each(change, &changes->all)
		apply.total += change->chosen;
	/* Only the files' times depend on this, so a full disk need not stop the deletions. */
	if (!review->applying) {
		review->applying = review_now();
		review_save(review);
	}
	installer_init(&apply.installer, review);
	apply.installer.sync_each = apply.total <= SYNC_EACH_MAX;
	apply.installer.progress = show_progress;
	apply.installer.data = &apply;
	for (enum phase phase = 0; phase < PHASES; phase++)
		run_phase(&apply, phase);
	if (!apply.installer.sync_each)
		flush(&apply);
	umask(apply.mask);
	review->applying = 0;
}

static void name_protected(const struct review *review, const struct changes *changes,
                           const bool *wanted)
{
	size_t count = 0;

	vec_each(change, &changes->all) {
		const struct change *parent = parent_of(changes, change);
		bool implied = change->role == ROLE_REPOSITORY
		                       ? parent && parent->role == ROLE_REPOSITORY &&
		                                 wanted[change->parent]
		                       : !change_is_listed(change);

		if (wanted[change - changes->all.at] && !change->chosen && change->protected &&
		    !implied && count++ < NAMED_MAX)
			say("not applied: %s is protected", change_name(review, change));
	}
	if (count > NAMED_MAX)
		say("and %zu more", count - NAMED_MAX);
	say("read what is left with 'sbx review diff %s', then %s", review->name,
	    count ? "apply it with --include-protected or discard it" : "discard it");
}

/* What has been applied now equals the host's, so a tidy scan drops it. */
static void keep_the_rest(const struct review *review)
{
	struct changes rest;

	review_save(review);
	if (!review_changes(review, SCAN_TIDY, NULL, &rest))
		die("cannot list what is left of the review '%s': %s", review->name, rest.error);
	if (!rest.count)
		review_remove(review);
}

bool review_apply(struct review *review, struct changes *changes, struct apply_options options)
{
	auto_free bool *wanted = xcalloc(changes->all.len + 1, sizeof(*wanted));
	bool complete = true, everything = true;

	choose_whole_repositories(changes);
	vec_each(change, &changes->all) {
		wanted[change - changes->all.at] = change->chosen && change->differs;
		if (change->chosen && change->special)
			note("not applied: %s is a pipe or a socket", change_name(review, change));
	}
	choose_consistently(changes, options.include_protected);
	if (!options.overwrite &&
	    (refuse_conflicts(review, changes) || refuse_broken_history(review, changes)))
		return false;
	if (refuse_forged_objects(review, changes))
		return false;
	vec_each(change, &changes->all) {
		complete = complete && (change->chosen || !wanted[change - changes->all.at]);
		everything = everything && (change->chosen || !change->differs);
	}

	auto_free char *totals = quiet ? NULL : review_totals(review, changes);
	carry_out(review, changes);
	if (everything)
		review_remove(review);
	else
		keep_the_rest(review);
	note("applied %s%s", totals ? totals : "",
	     complete && !everything ? "; the rest is still held" : "");
	if (!complete)
		name_protected(review, changes, wanted);
	return complete;
}
