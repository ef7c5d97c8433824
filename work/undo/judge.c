/* Deciding what an undo does at each path. It changes nothing. */
#include "work/undo/internal.h"

static bool is_folder(const struct snapshot_entry *entry)
{
	return entry && S_ISDIR(entry->mode);
}

/* A pipe or a socket has no content that could be lost. */
static bool is_known(const struct snapshot_entry *entry)
{
	return entry->state == SNAPSHOT_STORED || S_ISFIFO(entry->mode) || S_ISSOCK(entry->mode);
}

const struct snapshot_entry *undo_wanted(const struct undo_step *step)
{
	static const struct snapshot_entry plain_file = { .mode = S_IFREG | 0644 };
	const struct snapshot_entry *target = step->target;

	if (step->bytes && !(target && S_ISREG(target->mode)))
		return step->present && S_ISREG(step->present->mode) ? step->present : &plain_file;
	return target && is_known(target) && !S_ISSOCK(target->mode) ? target : NULL;
}

bool undo_changes(const struct undo_step *step)
{
	return step->change.chosen &&
	       (step->action == UNDO_RESTORE || step->action == UNDO_CONFLICT);
}

static bool same_with_time(const struct snapshot_entry *a, const struct snapshot_entry *b)
{
	return undo_same(a, b) && (!a || is_folder(a) || a->state != SNAPSHOT_STORED ||
	                           nanoseconds(a->mtime) == nanoseconds(b->mtime));
}

bool undo_is_in_place(const struct undo_step *step)
{
	return same_with_time(step->target, step->present);
}

static bool has_targets_names(const struct undo_step *step, enum undo_tree tree)
{
	return step->first_name[TREE_TARGET] == step->first_name[tree];
}

/* Is the present what a killed undo leaves between two of its steps? */
static bool is_halfway(const struct undo_step *step)
{
	const struct snapshot_entry *target = step->target, *present = step->present;

	if (!step->plan->resuming || !step->left)
		return false;
	if (!present)
		return is_folder(target) != is_folder(step->left);
	return is_folder(present) && (present->mode == (step->left->mode | S_IRWXU) ||
	                              (target && present->mode == (target->mode | S_IRWXU)));
}

static enum undo_action by_three_trees(const struct undo_step *step)
{
	const struct snapshot_entry *target = step->target, *left = step->left;
	const struct snapshot_entry *present = step->present;

	if (undo_is_in_place(step) && has_targets_names(step, TREE_PRESENT))
		return UNDO_KEEP;
	if (is_halfway(step))
		return UNDO_RESTORE;
	if (same_with_time(target, left) && has_targets_names(step, TREE_LEFT) &&
	    !(step->in_way && present))
		return UNDO_KEEP;
	if (undo_same(present, left))
		return step->doubted && !undo_same(target, present) ? UNDO_CONFLICT : UNDO_RESTORE;
	/* The run changed only a time or a link, or the user has put the content back. */
	if (!step->in_way && (undo_same(target, left) || undo_same(target, present)))
		return UNDO_KEEP;
	return UNDO_CONFLICT;
}

static void judge_step(struct undo_step *step)
{
	const struct snapshot_entry *target = step->target, *present = step->present;
	const struct undo_step *parent = step->parent;

	step->in_way = parent && undo_changes(parent) &&
	               (parent->in_way || (undo_wanted(parent) && !is_folder(parent->target)));
	/* Where the target's content is unknown, only something of another type is taken away. */
	if (target && !undo_wanted(step) &&
	    (!present || !((target->mode ^ present->mode) & S_IFMT) ||
	     !undo_same(present, step->left)))
		return;
	step->action = by_three_trees(step);
	if (!present || is_known(present))
		return;
	if (is_folder(present) && is_folder(target) && !snapshot_same(target, step->left) &&
	    step->action == UNDO_KEEP)
		step->action = UNDO_CONFLICT;
	if (present->state == SNAPSHOT_SPECIAL ||
	    (present->state == SNAPSHOT_LEFT_OUT && !undo_wanted(step) && !step->in_way))
		step->action = UNDO_KEEP;
	step->unseen = step->action != UNDO_KEEP;
}

static const struct snapshot_entry *
entry_at(const struct undo_step *step, const struct snapshot *snapshot, struct snapshot_entry *room)
{
	return snapshot_find(step->plan->store, snapshot, step->change.path, room) ? room : NULL;
}

/*
 * When an undo is reversed: a file that it left unlike its own target was saved by the user while
 * it worked, or between two attempts. That stays, and is a conflict if the undo had changed it too.
 */
static void spare_saved_meanwhile(struct undo_plan *plan)
{
	const char *numbers = skip_prefix(plan->left->note, UNDO_NOTE);
	char *rest;

	if (!numbers || !streq(plan->target->run, plan->left->run))
		return;

	const struct snapshot *target =
		snapshot_numbered(plan->store, (uint32_t)strtoul(numbers, &rest, 10));
	const struct snapshot *left =
		snapshot_numbered(plan->store, (uint32_t)strtoul(rest, NULL, 10));
	if (!target || !left)
		return;
	vec_each(each, &plan->steps) {
		struct undo_step *step = *each;
		struct snapshot_entry room[2];

		if (!undo_changes(step) || step->change.git_dir || is_folder(step->left) ||
		    is_folder(step->target))
			continue;

		const struct snapshot_entry *meant = entry_at(step, target, &room[0]);
		if ((meant && meant->state != SNAPSHOT_STORED) || undo_same(meant, step->left))
			continue;
		step->doubted = true;
		step->action = undo_same(meant, entry_at(step, left, &room[1])) && !step->in_way
		                       ? UNDO_KEEP
		                       : UNDO_CONFLICT;
	}
}

static const struct snapshot_entry *outcome(const struct undo_step *step)
{
	return undo_changes(step) ? undo_wanted(step) : step->present;
}

/* Something is to be put into the folder of this step. */
static void require_folder(struct undo_step *step)
{
	static const struct snapshot_entry plain_folder = { .mode = S_IFDIR | 0755 };

	if (is_folder(outcome(step)) && !step->unseen)
		return;
	if (!is_folder(step->target) && is_folder(step->present) && !step->unseen) {
		step->action = UNDO_KEEP;
		return;
	}
	if (!is_folder(step->target))
		step->target = &plain_folder;
	/* Git removes its own empty folders. Any other, the user has deleted or replaced. */
	if (step->action == UNDO_KEEP)
		step->action =
			step->change.git_dir && !step->present ? UNDO_RESTORE : UNDO_CONFLICT;
	step->change.chosen = true;
}

/* Make each folder agree with what is in it, from the deepest up. */
static void settle_folders(struct undo_plan *plan)
{
	for (size_t i = plan->steps.len; i-- > 0;) {
		struct undo_step *step = plan->steps.at[i], *parent = step->parent;

		if (!parent)
			continue;
		if (undo_changes(step) && undo_wanted(step))
			require_folder(parent);
		else if (outcome(step) && undo_changes(parent) && !is_folder(undo_wanted(parent)))
			parent->action = undo_wanted(parent) ? UNDO_WITHHOLD : UNDO_KEEP;
		if (!undo_changes(step))
			continue;
		parent->touched = true;
		/* A folder is made before all that is in it, and removed after. */
		if (is_folder(outcome(parent)) ? step->order < parent->order
		                               : step->order > parent->order)
			parent->order = step->order;
	}
}

void undo_judge(struct undo_plan *plan)
{
	vec_each(step, &plan->steps)
		judge_step(*step);
	spare_saved_meanwhile(plan);
	undo_spare_hidden(plan);
	undo_git_judge(plan);
	if (plan->judged != plan->target)
		undo_withhold(plan);
	undo_withhold_taken(plan);
	/* Nothing can be put beneath a file that stays. */
	vec_each(each, &plan->steps) {
		struct undo_step *step = *each, *parent = step->parent;

		if (parent && parent->action == UNDO_WITHHOLD && !is_folder(parent->present) &&
		    step->action != UNDO_KEEP)
			step->action = UNDO_WITHHOLD;
	}
	settle_folders(plan);
}
