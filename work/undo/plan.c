/* Comparing the snapshots of an undo, path by path. It reads only the store. */
#include "base/err.h"
#include "base/path.h"
#include "git/layout.h"
#include "work/undo/internal.h"

/* The three trees, and after them the one that the guard had judged. */
#define SIDES (TREES + 1)
#define SIDE_JUDGED TREES

struct walk {
	struct undo_plan *plan;
	strings roots;
	struct strmap first_names; /* by tree, inode and content */
};

struct undo_step *undo_find(const struct undo_plan *plan, const char *path)
{
	return strmap_get(&plan->by_path, path);
}

/* Takes `path`. */
static struct undo_step *push_step(struct undo_plan *plan, struct undo_step *parent, char *path)
{
	struct undo_step *step = xcalloc(1, sizeof(*step));

	step->plan = plan;
	step->parent = parent;
	step->change.path = path;
	step->change.below = path + 1;
	step->change.git_dir = parent ? parent->change.git_dir : NULL;
	step->change.chosen = !plan->paths.len;
	vec_each(asked, &plan->paths)
		step->change.chosen = step->change.chosen || path_below(*asked, path);
	vec_push(&plan->steps, step);
	return step;
}

static void free_step(struct undo_step *step)
{
	free((char *)step->change.path);
	free(step);
}

struct undo_step *undo_add(struct undo_plan *plan, const char *path)
{
	struct undo_step *step = undo_find(plan, path);

	if (step || streq(path, "/"))
		return step;

	auto_free char *above = path_parent(path);
	struct undo_step *parent = undo_add(plan, above);
	if (!parent)
		die("cannot undo: '%s' is outside the snapshot", path);
	step = push_step(plan, parent, xstrdup(path));
	*strmap_put(&plan->by_path, path) = step;
	return step;
}

bool undo_same(const struct snapshot_entry *a, const struct snapshot_entry *b)
{
	if (a && b && S_ISDIR(a->mode))
		return a->mode == b->mode && a->state == b->state;
	return snapshot_same(a, b);
}

static bool is_stored(const struct snapshot_entry *entry)
{
	return entry && entry->state == SNAPSHOT_STORED;
}

static bool is_unknown(const struct snapshot_entry *entry)
{
	return entry && entry->state != SNAPSHOT_STORED;
}

static void read_folder(const struct undo_plan *plan, const char *path,
                        const struct snapshot_entry *entry, struct snapshot_folder *folder)
{
	if (!snapshot_read_folder(plan->store, entry, folder))
		die("cannot read what a snapshot holds of '%s': %s; 'sbx undo --list' shows others",
		    path, snapshot_error(plan->store));
}

static bool folder_has(const void *folder, const char *name)
{
	return snapshot_child(folder, name);
}

/* Returns whether any tree has several names for the file. */
static bool note_links(struct walk *walk, struct undo_step *step,
                       const struct snapshot_entry *const entries[SIDES])
{
	bool linked = false;

	for (enum undo_tree tree = 0; tree < TREES; tree++) {
		const struct snapshot_entry *entry = entries[tree];
		char content[2 * SHA256_SIZE + 1];

		if (!is_stored(entry) || !S_ISREG(entry->mode) || entry->links < 2)
			continue;
		hex_encode(content, entry->content.digest, SHA256_SIZE);

		auto_free char *key =
			xasprintf("%d %ju %s", tree, (uintmax_t)entry->inode, content);
		void **first = strmap_put(&walk->first_names, key);
		step->first_name[tree] = *first;
		*first = *first ? *first : step;
		linked = true;
	}
	return linked;
}

/* The entries of the next name in any of the trees. Returns that name, or NULL at the end. */
static const char *next_name(const struct snapshot_folder folders[SIDES], size_t at[TREES],
                             const struct snapshot_entry *entries[SIDES])
{
	const char *name = NULL;

	for (size_t i = 0; i < TREES; i++)
		if (at[i] < folders[i].len &&
		    (!name || strcmp(folders[i].at[at[i]].name, name) < 0))
			name = folders[i].at[at[i]].name;
	for (size_t i = 0; name && i < TREES; i++)
		entries[i] = at[i] < folders[i].len && streq(folders[i].at[at[i]].name, name)
		                     ? &folders[i].at[at[i]++]
		                     : NULL;
	entries[SIDE_JUDGED] = name ? snapshot_child(&folders[SIDE_JUDGED], name) : NULL;
	return name;
}

static void visit(struct walk *walk, struct undo_step *parent, char *path,
                  const struct snapshot_entry *entries[SIDES]);

static void visit_folder(struct walk *walk, struct undo_step *step,
                         const struct snapshot_entry *const entries[SIDES])
{
	struct undo_plan *plan = walk->plan;
	const char *path = step->change.path;
	struct snapshot_folder folders[SIDES] = { 0 };
	const struct snapshot_entry *inner[SIDES];
	size_t at[TREES] = { 0 }, before = plan->steps.len;
	bool own[SIDES] = { 0 };

	for (size_t i = 0; i < SIDES; i++) {
		size_t twin = 0;

		while (twin < i && !snapshot_untouched(entries[twin], entries[i]))
			twin++;
		own[i] = twin == i;
		if (own[i])
			read_folder(plan, path, entries[i], &folders[i]);
		else
			folders[i] = folders[twin];
		if (!step->change.git_dir && git_dir_kind(folder_has, &folders[i]) != GIT_DIR_NONE)
			step->change.git_dir = path;
	}
	for (const char *name; (name = next_name(folders, at, inner));) {
		char *child = path_join(path, name);

		if (strings_contain(&walk->roots, child))
			free(child);
		else
			visit(walk, step, child, inner);
	}
	for (size_t i = 0; i < SIDES; i++) {
		if (own[i] && plan->steps.len > before)
			vec_push(&plan->folders, folders[i]);
		else if (own[i])
			snapshot_folder_free(&folders[i]);
	}
}

static void visit(struct walk *walk, struct undo_step *parent, char *path,
                  const struct snapshot_entry *entries[SIDES])
{
	struct undo_plan *plan = walk->plan;
	struct undo_step *step = push_step(plan, parent, path);
	size_t count = plan->steps.len;
	bool folder = false;

	/* If the run left something unreadable, nothing can have been learnt of it since. */
	if (is_unknown(entries[TREE_LEFT]) && is_stored(entries[TREE_TARGET]) &&
	    (!entries[TREE_PRESENT] ||
	     !((entries[TREE_LEFT]->mode ^ entries[TREE_PRESENT]->mode) & S_IFMT)))
		entries[TREE_LEFT] = entries[TREE_PRESENT];
	step->target = entries[TREE_TARGET];
	step->left = entries[TREE_LEFT];
	step->present = entries[TREE_PRESENT];
	step->judged = entries[SIDE_JUDGED];
	for (size_t i = 0; i < TREES; i++)
		folder = folder || (is_stored(entries[i]) && S_ISDIR(entries[i]->mode));
	if (folder && !step->change.git_dir &&
	    (streq(path_name(path), ".git") || (!parent && !streq(path, plan->workspace))))
		step->change.git_dir = path;

	/* An unknown folder in the present either stays whole, or goes and is made anew. */
	bool opaque = is_unknown(step->present) && S_ISDIR(step->present->mode);
	if (opaque)
		entries[TREE_LEFT] = NULL;

	bool linked = note_links(walk, step, entries);
	if (folder && !(is_unknown(step->target) && S_ISDIR(step->target->mode)) &&
	    !(opaque && (step->present->state == SNAPSHOT_SPECIAL ||
	                 snapshot_same(step->target, step->left))))
		visit_folder(walk, step, entries);

	if (plan->steps.len > count || linked || step->change.git_dir || is_unknown(step->target) ||
	    !snapshot_untouched(step->target, step->left) ||
	    !snapshot_untouched(step->target, step->present))
		*strmap_put(&plan->by_path, path) = step;
	else
		free_step(plan->steps.at[--plan->steps.len]);
}

/* Mark the steps at and beneath `path` that differ between the two entries. */
static void doubt(struct undo_plan *plan, const char *path, const struct snapshot_entry *a,
                  const struct snapshot_entry *b)
{
	struct undo_step *step = snapshot_same(a, b) ? NULL : undo_find(plan, path);
	struct snapshot_folder folders[SIDES] = { 0 };
	const struct snapshot_entry *inner[SIDES];
	size_t at[TREES] = { 0 };

	if (!step)
		return;
	step->doubted = step->doubted || !undo_same(a, b);
	read_folder(plan, path, a, &folders[0]);
	read_folder(plan, path, b, &folders[1]);
	for (const char *name; (name = next_name(folders, at, inner));) {
		auto_free char *child = path_join(path, name);

		doubt(plan, child, inner[0], inner[1]);
	}
	snapshot_folder_free(&folders[0]);
	snapshot_folder_free(&folders[1]);
}

/* What changed between two runs, or after the last snapshot of a killed one, may be the user's. */
static void doubt_gaps(struct undo_plan *plan, const strings *roots)
{
	undo_runs runs = undo_list_runs(plan->store);
	const struct snapshot *earlier = plan->target;

	vec_each(each, snapshot_all(plan->store)) {
		const struct snapshot *later = *each;

		if (later->number <= earlier->number || later->number > plan->left->number)
			continue;
		if (!undo_is_within_run(&runs, earlier, later))
			vec_each(root, roots)
				doubt(plan, *root, snapshot_child(&earlier->roots, *root),
				      snapshot_child(&later->roots, *root));
		earlier = later;
	}
	free(runs.at);
}

void undo_compare(struct undo_plan *plan)
{
	const struct snapshot *trees[SIDES] = { plan->target, plan->left, plan->present,
		                                plan->judged };
	struct walk walk = { .plan = plan };

	/* Of a root that the target lacks, nothing is known. */
	vec_each(root, &plan->target->roots)
		vec_push(&walk.roots, root->name);
	vec_each(root, &walk.roots) {
		const struct snapshot_entry *entries[SIDES];

		for (size_t i = 0; i < SIDES; i++)
			entries[i] = trees[i] ? snapshot_child(&trees[i]->roots, *root) : NULL;
		visit(&walk, NULL, xstrdup(*root), entries);
	}
	doubt_gaps(plan, &walk.roots);
	strmap_free(&walk.first_names, NULL);
	free(walk.roots.at);
}

void undo_plan_free(struct undo_plan *plan)
{
	vec_each(step, &plan->steps)
		free_step(*step);
	vec_each(folder, &plan->folders)
		snapshot_folder_free(folder);
	free(plan->steps.at);
	free(plan->folders.at);
	strmap_free(&plan->by_path, NULL);
	memset(&plan->steps, 0, sizeof(plan->steps));
	memset(&plan->folders, 0, sizeof(plan->folders));
}
