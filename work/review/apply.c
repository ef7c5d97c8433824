/*
 * Applying a review: bringing the chosen changes over, in order. Runs outside. The held tree stays
 * as it is until the end, and what has arrived no longer differs, so a second attempt does the
 * rest.
 */
#include "base/err.h"
#include "base/loop.h"
#include "host/git.h"
#include "work/config.h"
#include "work/guard/vouch/provenance.h"
#include "work/review.h"
#include "work/review/choose.h"
#include "work/review/git/config.h"
#include "work/review/git/objects.h"
#include "work/review/git/reflog.h"
#include "work/review/git/stored.h"
#include "work/review/git/update.h"
#include "work/review/staged.h"
#include "work/review/vouched.h"

#define PROGRESS_MS 1000
/* Past this many files, one flush of the whole file system is quicker than one for each. */
#define SYNC_EACH_MAX 64

/* Neither the index nor a ref ever names an object that has yet to come. */
enum phase {
	PHASE_OBJECTS,
	PHASE_FILES,
	PHASE_GIT,
	PHASE_REFS, /* and their logs */
};

struct apply {
	struct review *review;
	struct changes *changes;
	struct installer installer;
	size_t done, total;
	size_t kept_refs;
	int64_t reported_ms;
	mode_t mask; /* the user's umask */
};

static struct installer installer_for(const struct review *review)
{
	const struct quarantine kept = {
		.id = review->runs.len ? review->runs.at[review->runs.len - 1] : NULL,
		.name = review->name,
		.workspace = review->workspace,
		.reason = "apply",
	};

	return installer_new(review->created, review->applying, kept);
}

static enum phase phase_of(const struct change *change)
{
	if (change->role == ROLE_OBJECT)
		return PHASE_OBJECTS;
	if (change->role == ROLE_REFLOG)
		return PHASE_REFS;
	return change->in_git ? PHASE_GIT : PHASE_FILES;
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
static NORETURN void cannot_apply(const struct apply *apply, const char *path, const char *reason)
{
	bool raced = !reason && (errno == ESTALE || errno == EEXIST || errno == ENOTEMPTY);

	if (raced)
		reason = "the host changed it just now";
	else if (!reason)
		reason = errno == EDEADLK ? "another git holds its lock" : strerror(errno);
	die("cannot apply '%s': %s; %zu of %zu changes are in place and none is lost, so %s",
	    review_path_name(apply->review, path), reason, apply->done, apply->total,
	    raced ? "apply again" : "mend that and apply again");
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
		cannot_apply(apply, change->path, buf_str(&reason));
	umask(0);
}

static void merge_config(struct apply *apply, const struct change *change)
{
	if (config_swap(change->path, &change->merge->host, &change->merge->merged,
	                &apply->installer.kept))
		return;
	errno = errno == EEXIST ? EDEADLK : errno;
	cannot_apply(apply, change->path, NULL);
}

static void prepare_indexes(struct apply *apply)
{
	vec_each(change, &apply->changes->all)
		if (change->chosen && change->role == ROLE_INDEX && change->host.mode &&
		    ((change->entries && !staged_merge(apply->review, change)) ||
		     !update_keep_staged(apply->review, change, &apply->kept_refs)))
			cannot_apply(apply, change->path, git_error());
}

static void move_refs(struct apply *apply)
{
	vec_each(top, &apply->changes->all) {
		if (!change_is_git_dir(top))
			continue;
		if (!update_refs(apply->changes, top->path, &apply->kept_refs))
			cannot_apply(apply, top->path, git_error());
		reflogs_apply(apply->changes, top->path);
	}
}

static void run_phase(struct apply *apply, enum phase phase)
{
	for (size_t i = apply->changes->all.len; i-- > 0;) {
		struct change *change = &apply->changes->all.at[i];

		if (!change->chosen || phase_of(change) != phase || !needs_removal(change))
			continue;
		if (!install_removal(&apply->installer, change))
			cannot_apply(apply, change->path, NULL);
		apply->done += !change->held.mode;
		show_progress(apply);
	}
	vec_each(change, &apply->changes->all) {
		if (!change->chosen || phase_of(change) != phase || !change->held.mode)
			continue;
		if (objects_is_pack(change))
			receive_pack(apply, change);
		else if (change->merge)
			merge_config(apply, change);
		else if (!install_held(&apply->installer, change))
			cannot_apply(apply, change->path, NULL);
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

static void carry_out(struct apply *apply)
{
	struct review *review = apply->review;

	vec_each(change, &apply->changes->all)
		apply->total += change->chosen;
	vec_each(move, &apply->changes->moves)
		apply->total += move->chosen;
	/* On a full disk the deletions may still go ahead, and make room. */
	if (!review->applying) {
		review->applying = review_now();
		review_save(review);
	}
	apply->installer = installer_for(review);
	stored_load(&apply->installer.stored, review, apply->changes);
	apply->installer.sync_each = apply->total <= SYNC_EACH_MAX;
	apply->installer.progress = show_progress;
	apply->installer.data = apply;
	prepare_indexes(apply);

	apply->mask = umask(0);
	for (enum phase phase = 0; phase < PHASE_REFS; phase++)
		run_phase(apply, phase);
	umask(apply->mask);
	move_refs(apply);
	if (!apply->installer.sync_each)
		flush(apply);
	review->applying = 0;
}

static void tell_kept(struct apply *apply)
{
	struct quarantine *files = &apply->installer.kept;
	auto_buf struct buf text = { 0 };

	if (apply->kept_refs)
		buf_printf(&text, "%zu ref%s under " REPLACED_REFS "%s", apply->kept_refs,
		           apply->kept_refs == 1 ? "" : "s", files->count ? ", and " : "");
	if (files->count)
		buf_printf(&text, "%zu file%s, listed by 'sbx restore %s --list'", files->count,
		           files->count == 1 ? "" : "s", quarantine_label(files));
	if (text.len)
		note("kept what was replaced: %s", text.data);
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

static size_t count_protected(const struct changes *changes)
{
	size_t count = 0;

	vec_each(change, &changes->all)
		count += change->wanted && change->protected;
	return count;
}

/* A guarded file's deletion needs a HEAD that lacks it, and the apply may just have brought one. */
static bool vouches_for_more(const struct review *review, struct changes *changes)
{
	size_t before = count_protected(changes);

	release_vouched(review, changes);
	return count_protected(changes) < before;
}

static bool apply_round(struct review *review, struct changes *changes,
                        struct apply_options options, bool first)
{
	struct apply apply = { .review = review, .changes = changes };
	struct provenance record = provenance_open(review->repository, NULL);

	/* That has brought the record up to date, for the questions that choosing asks. */
	provenance_close(&record, NULL);
	if (!choose_for_apply(review, changes, options))
		return false;

	auto_free char *totals = quiet ? NULL : review_totals(review, changes);
	bool complete = !choice_leaves_out(changes), everything = choice_is_everything(changes);

	apply.reported_ms = now_ms();
	record = provenance_open(review->repository, NULL);
	carry_out(&apply);
	provenance_close(&record, NULL);
	if (everything)
		review_remove(review);
	else
		keep_the_rest(review);
	note("applied %s%s", totals ? totals : "",
	     complete && !everything ? "; the rest is still held" : "");
	tell_kept(&apply);
	if (!complete && first && vouches_for_more(review, changes)) {
		if (!review_changes(review, SCAN_TIDY, NULL, changes))
			die("cannot use the review '%s': %s", review->name, changes->error);
		changes_choose(review, changes, options.paths);
		return apply_round(review, changes, options, false);
	}
	if (!complete)
		choice_name_left_out(review, changes, options);
	return complete;
}

bool review_apply(struct review *review, struct changes *changes, struct apply_options options)
{
	return apply_round(review, changes, options, true);
}

void review_recover(const struct review *review)
{
	struct installer installer = installer_for(review);
	struct changes changes;

	if (!review->applying)
		return;
	/* A tidy scan would leave out the folders whose changes have all arrived. */
	changes_scan(review, SCAN_READ, &changes);
	vec_each(change, &changes.all)
		if (S_ISDIR(change->host.mode))
			install_recover(&installer, change->path, change_is_git_dir(change));
	vec_each(layer, &review->layers)
		if (layer->path != layer->lower)
			install_recover(&installer, layer->lower, false);
	changes_free(&changes);
}
