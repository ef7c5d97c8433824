/*
 * Carrying out an undo's plan, with the installer that review uses. Runs outside, and distrusts the
 * workspace. What is in place no longer differs, so a second attempt does the rest.
 */
#include "work/tree/install.h"

#include "base/err.h"
#include "base/path.h"
#include "work/undo/internal.h"

/* Past this many files, one flush of the whole file system is quicker than one for each. */
#define SYNC_EACH_MAX 64

struct work {
	struct undo_plan *plan;
	struct installer installer;
	size_t done, total;
	VEC(struct undo_step *) opened; /* folders that were given their owner's rights */
};

static const struct undo_step *step_of(const struct change *change)
{
	return (const struct undo_step *)change;
}

static bool copy_stored(const struct change *change, int to)
{
	const struct undo_step *step = step_of(change);

	return step->bytes ? write_all(to, buf_str(step->bytes), step->bytes->len)
	                   : snapshot_copy(step->plan->store, step->target, to);
}

static bool read_stored(const struct change *change, size_t limit, struct buf *out)
{
	const struct undo_step *step = step_of(change);

	return snapshot_read(step->plan->store, step->target, limit, out);
}

static const struct held_source from_snapshot = { .copy = copy_stored, .read = read_stored };

static struct side side_of(const struct snapshot_entry *entry)
{
	if (!entry)
		return (struct side){ 0 };
	return (struct side){ .mode = entry->mode,
		              .links = entry->links,
		              .inode = entry->inode,
		              .size = (int64_t)entry->size,
		              .mtime = nanoseconds(entry->mtime),
		              .ctime = nanoseconds(entry->ctime) };
}

/* The draft's name follows from the id, so that a second attempt knows it. */
static struct installer installer_for(const struct undo_plan *plan, const char *id)
{
	const struct quarantine kept = { .id = id, .workspace = plan->workspace, .reason = "undo" };
	struct installer installer = installer_new((int64_t)(strtoull(id, NULL, 16) >> 2), 0, kept);

	installer.restoring = true;
	return installer;
}

bool undo_recover(const struct undo_plan *plan, const char *id)
{
	struct installer installer = installer_for(plan, id);
	auto_close int top = open("/", O_PATH | O_CLOEXEC);
	bool found = false;

	vec_each(each, &plan->steps) {
		const struct undo_step *step = *each;
		const char *name = path_name(step->change.path);
		bool draft = streq(name, installer.draft);

		if (!step->present ||
		    !(draft || (step->change.git_dir && has_suffix(name, ".lock"))))
			continue;

		/* The present is stored, so even a draft that is a displaced file is not lost. */
		auto_close int dir = change_parent(&step->change, top);
		if (draft ? unlinkat(dir, name, 0) == 0 : install_unlock(&installer, dir, name))
			found = true;
	}
	return found;
}

static NORETURN void cannot_undo(const struct work *work, const struct undo_step *step)
{
	bool raced = errno == ESTALE || errno == EEXIST || errno == ENOTEMPTY;
	const char *reason = raced              ? "it changed just now"
	                     : errno == EDEADLK ? "a git holds its lock"
	                     : errno == EBADMSG ? "its snapshot is damaged"
	                                        : strerror(errno);

	die("cannot bring back '%.300s': %s; %zu of %zu changes are in place and nothing is lost, "
	    "so %srun the same command again",
	    undo_name(work->plan, step->change.path), reason, work->done, work->total,
	    raced ? "" : "mend that and ");
}

/* Where override_own_modes() had no effect, a closed folder is opened until the end. */
static void open_folders(struct work *work, struct undo_step *folder)
{
	if (!folder)
		return;
	open_folders(work, folder->parent);

	auto_close int dir = change_parent(&folder->change, folder->change.host_top);
	const char *name = path_name(folder->change.path);
	if (faccessat(dir, name, R_OK | W_OK | X_OK, AT_EACCESS) < 0 && errno == EACCES) {
		UNUSED auto_close int opened = force_open_folder(dir, name);

		folder->opened = true;
		vec_push(&work->opened, folder);
	}
}

static void insist(struct work *work, struct undo_step *step,
                   bool (*act)(struct work *, struct undo_step *))
{
	if (act(work, step))
		return;
	if (errno == EACCES) {
		open_folders(work, S_ISDIR(step->change.host.mode) ? step : step->parent);
		if (act(work, step))
			return;
	}
	cannot_undo(work, step);
}

static bool take_away(struct work *work, struct undo_step *step)
{
	struct change *change = &step->change;

	if (step->opened)
		change->host.mode |= S_IRWXU;
	if (!step->unseen && !S_ISFIFO(change->host.mode) && !S_ISSOCK(change->host.mode))
		return install_removal(&work->installer, change);

	auto_close int dir = change_parent(change, change->host_top);
	struct side now;
	if (dir < 0 || !side_read(dir, path_name(change->path), &now))
		return false;
	errno = ESTALE;
	if ((now.mode ^ change->host.mode) & S_IFMT ||
	    !(step->unseen ? quarantine_move(&work->installer.kept, dir, change->path)
	                   : unlinkat(dir, path_name(change->path), 0) == 0))
		return false;
	change->host = (struct side){ 0 };
	return true;
}

static struct undo_step *first_name(struct undo_step *step)
{
	return step->first_name[TREE_TARGET] ? step->first_name[TREE_TARGET] : step;
}

static bool put_back(struct work *work, struct undo_step *step)
{
	struct undo_step *first = first_name(step);
	bool links = !step->bytes && !step->change.protected;

	step->change.link_to = links && first->placed ? &first->placed->change : NULL;
	if (!install_held(&work->installer, &step->change))
		return false;
	if (links && !first->placed)
		first->placed = step;
	step->change.host.mode = step->change.held.mode;
	return true;
}

/* A file takes the place of another in one step. Anything else must go first. */
static bool needs_removal(const struct undo_step *step)
{
	mode_t host = step->change.host.mode, held = step->change.held.mode;

	return host &&
	       (!held || S_ISDIR(host) != S_ISDIR(held) || step->present->state != SNAPSHOT_STORED);
}

static void carry_out(struct work *work, int order)
{
	for (size_t i = work->plan->steps.len; i-- > 0;) {
		struct undo_step *step = work->plan->steps.at[i];

		if (!undo_changes(step) || step->order != order || !needs_removal(step))
			continue;
		insist(work, step, take_away);
		step->done = !step->change.held.mode;
		work->done += step->done;
	}
	vec_each(each, &work->plan->steps) {
		struct undo_step *step = *each;

		if (!undo_changes(step) || step->order != order || step->done)
			continue;
		insist(work, step, put_back);
		step->done = true;
		work->done++;
	}
}

/* The lowest order that has yet to be carried out. False if there is none. */
static bool next_order(const struct undo_plan *plan, int *order)
{
	bool found = false;

	vec_each(step, &plan->steps) {
		if (undo_changes(*step) && !(*step)->done && (!found || (*step)->order < *order)) {
			*order = (*step)->order;
			found = true;
		}
	}
	return found;
}

/* A folder gets its time back, unless the user has added or removed a name in it since the run. */
static void restore_folder_time(const struct undo_step *step)
{
	const struct snapshot_entry *target = undo_wanted(step);

	if (!target || !S_ISDIR(target->mode) || !target->name || !step->change.chosen)
		return;

	bool made = step->done && !(step->present && S_ISDIR(step->present->mode));
	bool as_left = step->present && step->left &&
	               nanoseconds(step->present->mtime) == nanoseconds(step->left->mtime);
	if (!S_ISDIR(step->change.host.mode) || !(made || as_left || step->plan->resuming) ||
	    !(made || step->touched || step->change.host.mtime != nanoseconds(target->mtime)))
		return;

	auto_close int dir = change_parent(&step->change, step->change.host_top);
	set_mtime(dir, path_name(step->change.path), nanoseconds(target->mtime));
}

static void close_folders(struct work *work)
{
	for (size_t i = work->opened.len; i-- > 0;) {
		struct undo_step *step = work->opened.at[i];
		struct change closing = step->change;

		closing.held = closing.host;
		if (S_ISDIR(closing.host.mode) && !install_held(&work->installer, &closing))
			cannot_undo(work, step);
	}
	free(work->opened.at);
}

static void flush(const struct work *work)
{
	vec_each(step, &work->plan->steps) {
		if ((*step)->parent || !(*step)->touched)
			continue;

		auto_close int dir =
			open_beneath(AT_FDCWD, (*step)->change.path, O_RDONLY | O_DIRECTORY, 0);
		if (dir >= 0 && syncfs(dir) < 0)
			cannot_undo(work, *step);
	}
}

static void describe_sides(struct undo_step *step, int top)
{
	struct change *change = &step->change;

	change->host_top = top;
	change->source = &from_snapshot;
	change->host = side_of(step->present);
	change->held = side_of(undo_wanted(step));
	change->held.links = 1; /* put_back() names the file to link to */
	if (step->bytes && !step->target)
		change->held.mtime = nanoseconds(step->plan->present->time);
	if (!undo_changes(step) && step->present && undo_is_in_place(step) && !change->protected)
		first_name(step)->placed = step;
}

void undo_install(struct undo_plan *plan, const char *id, struct quarantine *kept)
{
	struct work work = { .plan = plan, .installer = installer_for(plan, id) };
	auto_close int top = open("/", O_PATH | O_CLOEXEC);

	vec_each(step, &plan->steps) {
		describe_sides(*step, top);
		work.total += undo_changes(*step);
	}
	work.installer.sync_each = work.total <= SYNC_EACH_MAX;

	mode_t mask = umask(0);
	for (int order = 0; next_order(plan, &order);)
		carry_out(&work, order);
	vec_each(step, &plan->steps)
		restore_folder_time(*step);
	close_folders(&work);
	umask(mask);
	if (!work.installer.sync_each)
		flush(&work);
	*kept = work.installer.kept;
}
