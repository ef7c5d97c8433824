/* What an undo says and shows. Names and contents are foreign text. */
#include "base/err.h"
#include "base/path.h"
#include "work/tree/patch.h"
#include "work/undo/internal.h"

#define NAMES_MAX 10
#define FILE_SIZE_MAX (16 << 20)

typedef bool step_test(const struct undo_step *step);

const char *undo_name(const struct undo_plan *plan, const char *path)
{
	const char *name = path_below(plan->workspace, path);

	return !name ? path : *name ? name : ".";
}

/* One line that names the steps which pass the test. Returns how many do. */
static size_t tell(const struct undo_plan *plan, step_test *test, const char *what)
{
	auto_buf struct buf names = { 0 };
	size_t count = 0;

	vec_each(step, &plan->steps)
		if ((*step)->change.chosen && test(*step) && count++ < NAMES_MAX)
			buf_printf(&names, "%s'%.150s'", names.len ? ", " : "",
			           undo_name(plan, (*step)->change.path));
	if (count > NAMES_MAX)
		buf_printf(&names, " and %zu more", count - NAMES_MAX);
	if (count)
		say("%s: %s", what, names.data);
	return count;
}

static bool is_doubted(const struct undo_step *step)
{
	return step->action == UNDO_CONFLICT && step->doubted &&
	       undo_same(step->left, step->present);
}

static bool changed_afterwards(const struct undo_step *step)
{
	return step->action == UNDO_CONFLICT && !is_doubted(step);
}

size_t undo_tell_conflicts(const struct undo_plan *plan)
{
	size_t count = tell(plan, changed_afterwards, "conflict, changed after the run");

	return count + tell(plan, is_doubted, "conflict, perhaps changed by you and not by a run");
}

static bool is_folder(const struct snapshot_entry *entry)
{
	return entry && S_ISDIR(entry->mode);
}

char *undo_totals(const struct undo_plan *plan)
{
	size_t restored = 0, removed = 0, gits = 0;
	auto_buf struct buf text = { 0 };

	vec_each(each, &plan->steps) {
		const struct undo_step *step = *each;
		/* A folder is implied by what is in it. */
		bool implied = step->touched && (!step->present || !undo_wanted(step));

		if (!undo_changes(step) || implied)
			continue;
		if (step->change.git_dir)
			gits++;
		else
			++*(undo_wanted(step) ? &restored : &removed);
	}
	if (restored)
		buf_printf(&text, ", %zu restored", restored);
	if (removed)
		buf_printf(&text, ", %zu removed", removed);
	if (gits)
		buf_printf(&text, ", %zu of git's own files put back", gits);
	return text.len ? xstrdup(text.data + 2) : NULL;
}

static bool is_displaced(const struct undo_step *step)
{
	return undo_changes(step) && !step->change.git_dir && step->present &&
	       !is_folder(step->present) && !undo_same(step->present, step->target);
}

void undo_tell_displaced(const struct undo_plan *plan)
{
	if (!quiet)
		tell(plan, is_displaced, "replaced or removed");
}

static bool is_withheld(const struct undo_step *step)
{
	return step->action == UNDO_WITHHOLD && !(step->parent && is_withheld(step->parent));
}

static bool is_not_as_it_was(const struct undo_step *step)
{
	const struct snapshot_entry *target = step->target, *present = step->present;

	return !present || present->mode != target->mode ||
	       nanoseconds(present->mtime) != nanoseconds(target->mtime);
}

static bool is_lost_folder(const struct undo_step *step)
{
	return step->target && step->target->state == SNAPSHOT_LEFT_OUT && is_not_as_it_was(step);
}

bool undo_is_skipped(const struct snapshot_entry *entry)
{
	return entry && entry->state == SNAPSHOT_SPECIAL &&
	       (S_ISDIR(entry->mode) || S_ISREG(entry->mode));
}

static bool is_lost_skipped(const struct undo_step *step)
{
	return undo_is_skipped(step->target) && !step->present;
}

static bool is_lost_unread(const struct undo_step *step)
{
	return step->target && step->target->state == SNAPSHOT_UNREAD && is_not_as_it_was(step);
}

static bool is_new_left_out(const struct undo_step *step)
{
	return step->action == UNDO_KEEP && !is_folder(step->target) && step->left &&
	       step->present && step->present->state == SNAPSHOT_LEFT_OUT;
}

static bool is_users_change(const struct undo_step *step)
{
	return step->action == UNDO_KEEP && !step->change.git_dir &&
	       !undo_same(step->present, step->left) && !undo_same(step->present, step->target) &&
	       !(step->parent && is_users_change(step->parent) &&
	         is_folder(step->parent->present) != is_folder(step->parent->left));
}

bool undo_tell_rest(const struct undo_plan *plan)
{
	if (!quiet)
		tell(plan, is_users_change, "your later changes stay");
	tell(plan, is_lost_folder, "deleted or changed, but left out of snapshots, so rebuild");
	tell(plan, is_lost_skipped, "deleted, but snapshots skip it, so not brought back");
	tell(plan, is_lost_unread, "deleted or changed, but the snapshot could not read");
	tell(plan, is_new_left_out, "new, but left out of snapshots, so not removed");
	return !tell(plan, is_withheld, "not brought back, since it could run outside the sandbox");
}

static void free_version(struct version *version)
{
	buf_free(&version->content);
}

static bool load_version(const struct undo_plan *plan, const struct snapshot_entry *entry,
                         struct version *version)
{
	version->mode = entry && entry->state == SNAPSHOT_STORED ? patch_mode(entry->mode) : 0;
	return !version->mode ||
	       snapshot_read(plan->store, entry, FILE_SIZE_MAX, &version->content);
}

static bool print_patch(const struct undo_step *step, const char *name)
{
	__attribute__((cleanup(free_version))) struct version before = { 0 }, after = { 0 };
	auto_buf struct buf patch = { 0 }, escaped = { 0 };

	if (!load_version(step->plan, step->present, &before) ||
	    !load_version(step->plan, undo_wanted(step), &after)) {
		bool large = errno == EFBIG;

		print_line("# %s is not shown: %s", name,
		           large ? "it is larger than 16 MiB" : snapshot_error(step->plan->store));
		return large;
	}
	if (before.mode || after.mode)
		patch_format(&patch, name, &before, &after, 0);
	patch_escape(&escaped, &patch);
	fputs(buf_str(&escaped), stdout);
	return true;
}

/* What a patch has no words for. */
static void remark_on(const struct undo_step *step, const char *name)
{
	const struct snapshot_entry *before = step->present, *after = undo_wanted(step);

	if (step->unseen)
		print_line("# %s is in no snapshot, and goes to the quarantine", name);
	else if (before && after && before->mode != after->mode &&
	         !((before->mode ^ after->mode) & S_IFMT))
		print_line("# %s changes its mode from %o to %o", name, before->mode & ALLPERMS,
		           after->mode & ALLPERMS);
	else if (undo_same(before, after))
		print_line("# %s gets back its time or its hard links", name);
	else if (!step->touched && !(before && patch_mode(before->mode)) &&
	         !(after && patch_mode(after->mode)))
		print_line("# %s %s", name, after ? "comes back, empty" : "is removed");
}

static void print_remarks(const struct undo_plan *plan)
{
	const char *told = NULL;

	vec_each(each, &plan->steps) {
		const struct undo_step *step = *each;
		const char *name = undo_name(plan, step->change.path),
			   *git_dir = step->change.git_dir;

		if (step->change.chosen && is_withheld(step))
			print_line("# %s could run outside the sandbox, and is not brought back",
			           name);
		if (step->change.chosen && (is_lost_folder(step) || is_lost_skipped(step)))
			print_line("# %s is left out of snapshots, and is not brought back", name);
		if (!undo_changes(step))
			continue;
		if (git_dir && git_dir != told)
			print_line("# %s is a git directory, and goes back too",
			           undo_name(plan, git_dir));
		told = git_dir ? git_dir : told;
		if (step->action == UNDO_CONFLICT)
			print_line("# %s is a conflict, and needs --overwrite", name);
		if (git_dir)
			continue;
		if (undo_is_hidden(plan, step->change.path))
			print_line("# %s is hidden, so its change is not shown", name);
		else
			remark_on(step, name);
	}
}

bool undo_print_diff(const struct undo_plan *plan)
{
	bool complete = true;

	print_remarks(plan);
	vec_each(each, &plan->steps) {
		const char *path = (*each)->change.path;

		if (undo_changes(*each) && !(*each)->change.git_dir && !ferror(stdout) &&
		    !undo_is_hidden(plan, path))
			complete = print_patch(*each, undo_name(plan, path)) && complete;
	}
	return complete;
}
