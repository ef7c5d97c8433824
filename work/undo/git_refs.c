/*
 * Undoing refs by their values, since git moves them between loose files, packed-refs and tables as
 * it likes. Files that already end with the right values are left to the rule of three trees, so
 * they come back byte for byte. Runs outside; distrusts every name and value.
 */
#include "base/err.h"
#include "base/path.h"
#include "git/refs.h"
#include "git/reftable.h"
#include "work/undo/git.h"

#define PACKED "packed-refs"
#define TABLES "reftable/tables.list"
#define STASH "refs/stash"
/* The value of a loose ref that is no regular file, or is empty. */
#define DAMAGED "?"

/* The refs of one git directory after the undo. */
struct outcome {
	struct git_dir *dir;
	strings names; /* in any tree, sorted */
	struct strmap values;
};

static const char *value_in(const struct strmap *refs, const char *name)
{
	return strmap_get(refs, name) ?: "";
}

static void set_value(struct strmap *refs, const char *name, const char *value)
{
	char *copy = xstrdup(value);
	void **slot = strmap_put(refs, name);

	free(*slot);
	*slot = copy;
}

const char *git_ref_value(const struct git_dir *dir, enum undo_tree tree, const char *name)
{
	return value_in(&dir->refs[tree], name);
}

bool git_ref_is_sound(const char *value)
{
	const char *target = skip_prefix(value, SYMBOLIC_REF);
	auto_free char *object = xstrndup(value, strcspn(value, " "));

	return target ? is_ref_name(target) : is_object_name(object);
}

static bool is_ref(const char *name)
{
	return streq(name, "HEAD") || is_ref_name(name);
}

/* NULL if that version is no file. The caller frees it. */
static char *loose_value(const struct undo_step *step, enum undo_tree tree)
{
	const struct snapshot_entry *entry = entry_in(step, tree);
	auto_buf struct buf text = { 0 };

	if (!entry || S_ISDIR(entry->mode))
		return NULL;
	if (entry->size > PATH_MAX || !read_version(step, tree, &text))
		return xstrdup(DAMAGED);
	buf_truncate(&text, strcspn(buf_str(&text), "\r\n"));
	return text.len ? buf_take(&text) : xstrdup(DAMAGED);
}

static void read_packed(const struct git_dir *dir, enum undo_tree tree, struct strmap *refs)
{
	auto_buf struct buf text = { 0 };
	auto_refs ref_list packed = { 0 };

	read_version(step_in(dir, PACKED), tree, &text);
	refs_parse(buf_str(&text), &packed);
	vec_each(ref, &packed)
		set_value(refs, ref->name, ref->object);
}

/* Returns the header of the newest table, whose version is 0 if any is damaged. */
static struct reftable_header read_tables(const struct git_dir *dir, enum undo_tree tree,
                                          struct strmap *refs)
{
	struct reftable_header header = { 0 };
	auto_buf struct buf list = { 0 };

	read_version(step_in(dir, TABLES), tree, &list);
	for (char *rest = list.data, *line; (line = strsep(&rest, "\n")) && *line;) {
		auto_free char *name = xasprintf("reftable/%s", line);
		auto_buf struct buf table = { 0 };

		if (!read_version(step_in(dir, name), tree, &table) ||
		    !reftable_parse(&table, &header, refs))
			return (struct reftable_header){ 0 };
	}
	return header;
}

void git_refs_read(struct git_dir *dir)
{
	const struct undo_step *tables = step_in(dir, TABLES);

	for (enum undo_tree tree = 0; tree < TREES; tree++) {
		if (entry_in(tables, tree)) {
			dir->reftable = true;
			read_tables(dir, tree, &dir->refs[tree]);
			continue;
		}
		read_packed(dir, tree, &dir->refs[tree]);
		vec_each(step, &dir->steps) {
			const char *name = name_in(dir, *step);
			char *value = is_ref(name) ? loose_value(*step, tree) : NULL;

			if (value)
				set_value(&dir->refs[tree], name, value);
			free(value);
		}
	}
}

static int by_name(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void list_names(struct outcome *outcome)
{
	for (enum undo_tree tree = 0; tree < TREES; tree++) {
		const struct strmap *refs = &outcome->dir->refs[tree];

		for (size_t i = 0; i < refs->cap; i++) {
			const char *name = refs->slots[i].key;

			if (!name || strmap_get(&outcome->values, name))
				continue;
			set_value(&outcome->values, name,
			          git_ref_value(outcome->dir, TREE_PRESENT, name));
			vec_push(&outcome->names, name);
		}
	}
	vec_sort(&outcome->names, by_name);
}

static struct undo_step *add_step(const struct git_dir *dir, const char *name)
{
	auto_free char *path = path_join(dir->top->change.path, name);
	struct undo_step *step = undo_add(dir->plan, path);

	step->change.chosen = true;
	return step;
}

static bool is_chosen(const struct git_dir *dir, const char *name)
{
	const struct undo_step *loose = step_in(dir, name);

	return is_asked_for(dir, name, false) || is_asked_for(dir, TABLES, false) ||
	       (is_asked_for(dir, PACKED, false) && !entry_in(loose, TREE_TARGET));
}

/* Did another worktree, or another run, give the ref the value that it had when this run ended? */
static bool is_theirs(const struct git_dir *dir, const char *name)
{
	if (is_asked_for(dir, name, true) ||
	    (dir->top->left && !git_ref_is_sound(git_ref_value(dir, TREE_LEFT, name))))
		return false;
	return is_foreign(dir, name) || strmap_get(&dir->theirs, name) ||
	       (dir->they_fetched && path_below("refs/remotes", name));
}

/* Is a second move of this ref no loss of work, so that the later one simply stays? */
static bool is_a_pointer(const struct git_dir *dir, const char *name)
{
	if (path_below("refs/remotes", name) || path_below("refs/prefetch", name))
		return true;
	return streq(name, "HEAD") && !dir->plan->overwrite &&
	       skip_prefix(git_ref_value(dir, TREE_PRESENT, name), SYMBOLIC_REF);
}

/* May the developer have moved it between two of the runs that are undone? */
static bool is_doubted(const struct git_dir *dir, const char *name)
{
	const struct undo_step *loose = step_in(dir, name);
	const struct undo_step *list = step_in(dir, dir->reftable ? TABLES : PACKED);

	return (loose && loose->doubted) ||
	       (list && list->doubted && (dir->reftable || !streq(name, "HEAD")));
}

/* The run deleted HEAD, and `git init` has made one for a branch that has no commit yet. */
static bool is_blank_head(const struct git_dir *dir, const char *name)
{
	const char *branch = skip_prefix(git_ref_value(dir, TREE_PRESENT, name), SYMBOLIC_REF);

	return streq(name, "HEAD") && !*git_ref_value(dir, TREE_LEFT, name) && branch &&
	       !*git_ref_value(dir, TREE_PRESENT, branch);
}

static void judge_ref(struct outcome *outcome, const char *name)
{
	const struct git_dir *dir = outcome->dir;
	const char *target = git_ref_value(dir, TREE_TARGET, name);
	const char *left = git_ref_value(dir, TREE_LEFT, name);
	const char *present = git_ref_value(dir, TREE_PRESENT, name);
	bool moved_since =
		(!streq(present, left) && !is_blank_head(dir, name)) || is_doubted(dir, name);

	if (streq(target, left) || streq(target, present) || !is_chosen(dir, name) ||
	    (moved_since && is_a_pointer(dir, name)))
		return;
	if (dir->lends && path_below("refs/sbx", name) && *left && !is_asked_for(dir, name, true))
		report_left(dir, name,
		            "it mirrors a branch, tag or stash inside an 'sbx worktree'; delete "
		            "that there");
	else if (dir->unreached && is_foreign(dir, name))
		return;
	else if (is_theirs(dir, name))
		report_left(dir, name, "it was changed from another worktree");
	else if (moved_since && !dir->plan->overwrite && is_ref(name))
		add_step(dir, name)->action = UNDO_CONFLICT;
	else if (!*target && strmap_get(&dir->checked_out, name))
		report_left(dir, name, "it is checked out now");
	else
		set_value(&outcome->values, name, target);
}

/* refs/heads/a and refs/heads/a/b cannot both exist. The one that is there now is a conflict. */
static void untangle(struct outcome *outcome, const char *name)
{
	const struct git_dir *dir = outcome->dir;
	auto_free char *above = xstrdup(name);

	for (char *slash; *value_in(&outcome->values, name) && (slash = strrchr(above, '/'));) {
		*slash = '\0';
		if (!*value_in(&outcome->values, above))
			continue;
		/* A damaged target can have both: one packed, and a file where its folder was. */
		if (*git_ref_value(dir, TREE_TARGET, above) &&
		    *git_ref_value(dir, TREE_TARGET, name))
			continue;

		bool is_newer = *git_ref_value(dir, TREE_PRESENT, name);
		const char *newer = is_newer ? name : above, *older = is_newer ? above : name;

		if (strmap_get(&dir->checked_out, newer)) {
			set_value(&outcome->values, older, git_ref_value(dir, TREE_PRESENT, older));
			report_left(dir, older, "a branch that is checked out is in its way");
			continue;
		}
		set_value(&outcome->values, newer, "");
		if (!dir->plan->overwrite && is_ref(newer))
			add_step(dir, newer)->action = UNDO_CONFLICT;
	}
}

/* Git starts a stash's message with "WIP on BRANCH:" or "On BRANCH:". */
static bool is_their_stash(const struct git_dir *dir, const char *line)
{
	const char *message = strchr(line, '\t') ?: "";
	const char *rest = skip_prefix(message, "\tWIP on ") ?: skip_prefix(message, "\tOn ") ?: "";
	auto_free char *branch = xasprintf("refs/heads/%.*s", (int)strcspn(rest, ":"), rest);

	return strmap_get(&dir->theirs, branch) != NULL;
}

/* The stashes are the lines of a log, and the ref follows its last. False if it is no such case. */
static bool judge_stashes(struct outcome *outcome)
{
	const struct git_dir *dir = outcome->dir;
	struct undo_step *log = step_in(dir, "logs/" STASH);

	if (!log || undo_same(log->target, log->left) || is_foreign(dir, STASH) ||
	    !(log->change.chosen || is_chosen(dir, STASH)))
		return false;
	log->change.chosen = true;
	if (log->action == UNDO_CONFLICT || (log->action == UNDO_RESTORE && dir->theirs.len)) {
		auto_free char *top = git_merge_log(dir, log, is_their_stash);

		set_value(&outcome->values, STASH, top);
	} else {
		set_value(&outcome->values, STASH, git_ref_value(dir, TREE_TARGET, STASH));
	}
	return true;
}

static void judge_log(const struct outcome *outcome, struct undo_step *log, const char *name)
{
	const struct git_dir *dir = outcome->dir;
	const char *value = value_in(&outcome->values, name);
	bool restored = !streq(value, git_ref_value(dir, TREE_PRESENT, name));
	const char *target = git_ref_value(dir, TREE_TARGET, name);
	/* The run moved the ref, or the developer deleted it, and that is not taken back. */
	bool stays = !streq(value, target) &&
	             (!*value || !streq(target, git_ref_value(dir, TREE_LEFT, name)));

	if (restored && !*value && log->present && !log->target) {
		/* The log of a deleted ref could be in the way of another's. */
		log->action = UNDO_RESTORE;
	} else if (log->action == UNDO_KEEP) {
		return;
	} else if (stays && !streq(name, "HEAD")) {
		log->action = UNDO_KEEP;
	} else if (log->action == UNDO_CONFLICT) {
		free(git_merge_log(dir, log, NULL));
	}
	log->change.chosen = log->change.chosen || restored;
}

/* Returns the values that packed-refs will give. */
static struct strmap write_packed(const struct outcome *outcome)
{
	struct undo_step *step = step_in(outcome->dir, PACKED);
	struct strmap packed = { 0 };
	auto_buf struct buf text = { 0 };
	auto_buf struct buf rest_of_file = { 0 };
	bool dropped = false, dropping = false;

	if (!step)
		return packed;
	if (step->action == UNDO_CONFLICT)
		step->action = UNDO_KEEP;

	enum undo_tree tree = undo_changes(step) ? TREE_TARGET : TREE_PRESENT;
	read_packed(outcome->dir, tree, &packed);
	read_version(step, tree, &text);
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n")) && *line;) {
		const char *space = strchr(line, ' '), *name = space ? space + 1 : "";

		/* A line that starts with ^ peels the tag on the line before. */
		if (*line != '^')
			dropping = *value_in(&packed, name) && !*value_in(&outcome->values, name);
		if (dropping)
			set_value(&packed, name, "");
		else
			buf_printf(&rest_of_file, "%s\n", line);
		dropped = dropped || dropping;
	}
	if (dropped) {
		restore_bytes(step, &rest_of_file);
		step->change.chosen = true;
	}
	return packed;
}

static bool gives(const struct undo_step *step, enum undo_tree tree, const char *packed,
                  const char *value)
{
	auto_free char *loose = loose_value(step, tree);

	return streq(loose ? loose : packed, value);
}

/* Make the ref's own file, or the lack of one, give `value` when it is laid over `packed`. */
static void write_loose(const struct git_dir *dir, const char *name, const char *packed,
                        const char *value)
{
	struct undo_step *step = step_in(dir, name);
	auto_buf struct buf line = { 0 };

	if (step && step->action == UNDO_CONFLICT)
		return;
	if (gives(step, step && undo_changes(step) ? TREE_TARGET : TREE_PRESENT, packed, value))
		return;
	step = add_step(dir, name);
	if (gives(step, TREE_PRESENT, packed, value)) {
		step->action = UNDO_KEEP;
	} else if (gives(step, TREE_TARGET, packed, value)) {
		step->action = UNDO_RESTORE;
	} else if (!*value) {
		step->target = NULL;
		step->action = UNDO_RESTORE;
	} else {
		buf_printf(&line, "%s\n", value);
		restore_bytes(step, &line);
	}
}

static void write_files(const struct outcome *outcome)
{
	struct strmap packed = write_packed(outcome);

	vec_each(name, &outcome->names)
		if (is_ref(*name))
			write_loose(outcome->dir, *name, value_in(&packed, *name),
			            value_in(&outcome->values, *name));
	strmap_free(&packed, free);
}

static strings differing_from(const struct outcome *outcome, const struct strmap *a,
                              enum undo_tree tree)
{
	strings names = { 0 };

	vec_each(name, &outcome->names)
		if (!streq(value_in(a, *name), git_ref_value(outcome->dir, tree, *name)))
			vec_push(&names, *name);
	return names;
}

static bool is_as_in(const struct outcome *outcome, const struct strmap *a, enum undo_tree tree)
{
	strings names = differing_from(outcome, a, tree);

	free(names.at);
	return !names.len;
}

/* Put a table with what still differs on top of those of the tree `base`. */
static void add_table(const struct outcome *outcome, enum undo_tree base)
{
	const struct git_dir *dir = outcome->dir;
	strings names = differing_from(outcome, &outcome->values, base);
	struct strmap refs = { 0 };
	auto_buf struct buf table = { 0 };
	auto_buf struct buf list = { 0 };

	if (!names.len)
		return;

	struct reftable_header header = read_tables(dir, base, &refs);
	unsigned long long update = header.last_update + 1;
	bool sound = header.version;

	strmap_free(&refs, free);
	vec_each(name, &names) {
		const char *value = value_in(&outcome->values, *name);

		sound = sound && (!*value || git_ref_is_sound(value));
	}
	if (!sound || !reftable_format(&header, &names, &outcome->values, &table))
		die("cannot add to the refs in '%s/reftable'; give that folder's path to take it "
		    "back whole",
		    dir->top->change.path);
	free(names.at);

	auto_free char *file = xasprintf("reftable/0x%012llx-0x%012llx-%.8s.ref", update, update,
	                                 digest_sha256(table.data, table.len).hex);
	restore_bytes(add_step(dir, file), &table);
	read_version(step_in(dir, TABLES), base, &list);
	buf_printf(&list, "%s\n", path_name(file));
	restore_bytes(add_step(dir, TABLES), &list);
}

/*
 * The tables also hold the reflogs, which are not merged. The target's come back if no ref has
 * moved since the run, or for the stashes, which are a reflog. Otherwise the present ones stay.
 */
static enum undo_tree choose_tables(const struct outcome *outcome)
{
	const struct git_dir *dir = outcome->dir;
	const struct undo_step *list = step_in(dir, TABLES);
	bool stashes =
		!streq(value_in(&outcome->values, STASH), git_ref_value(dir, TREE_PRESENT, STASH));
	bool by_run = false;

	vec_each(step, &dir->steps)
		if (path_below("reftable", name_in(dir, *step)))
			by_run = by_run || !undo_same((*step)->target, (*step)->left);
	if (by_run && list->change.chosen && !is_foreign(dir, TABLES) &&
	    is_as_in(outcome, &outcome->values, TREE_TARGET) &&
	    (is_as_in(outcome, &dir->refs[TREE_PRESENT], TREE_LEFT) || !list->present))
		return TREE_TARGET;
	if (!stashes || !list->target)
		return TREE_PRESENT;
	/* A stash does not say here which worktree made it. */
	if (dir->theirs.len && !dir->plan->overwrite)
		add_step(dir, STASH)->action = UNDO_CONFLICT;
	vec_push(&git_reports, xasprintf("the stashes in '%s' came back with all reflogs as they "
	                                 "were then; later refs stay, but not their logs",
	                                 dir->top->change.path));
	return TREE_TARGET;
}

static void write_tables(const struct outcome *outcome)
{
	const struct git_dir *dir = outcome->dir;
	bool whole = is_asked_for(dir, TABLES, true);
	enum undo_tree base = whole ? TREE_TARGET : choose_tables(outcome);

	vec_each(at, &dir->steps) {
		struct undo_step *step = *at;
		const char *name = name_in(dir, step);

		if (!path_below("reftable", name) || has_suffix(name, ".lock"))
			continue;
		step->action = base == TREE_TARGET && !undo_same(step->target, step->present)
		                       ? UNDO_RESTORE
		                       : UNDO_KEEP;
		step->change.chosen = true;
	}
	if (!whole)
		add_table(outcome, base);
}

/* After `git refs migrate`, the files of both formats are judged like any others. */
static bool has_changed_format(const struct git_dir *dir)
{
	for (enum undo_tree tree = 0; tree < TREES; tree++)
		if (dir->reftable && !entry_in(step_in(dir, TABLES), tree) &&
		    git_ref_is_sound(git_ref_value(dir, tree, "HEAD")))
			return true;
	return false;
}

void git_refs_judge(struct git_dir *dir)
{
	struct outcome outcome = { .dir = dir };

	if (has_changed_format(dir))
		return;
	list_names(&outcome);
	/* From here on, a conflict is one of values. */
	vec_each(step, &dir->steps)
		if ((*step)->action == UNDO_CONFLICT && is_ref(name_in(dir, *step)))
			(*step)->action = UNDO_KEEP;

	bool stashes_judged = judge_stashes(&outcome);
	vec_each(name, &outcome.names)
		if (!stashes_judged || !streq(*name, STASH))
			judge_ref(&outcome, *name);
	vec_each(name, &outcome.names)
		untangle(&outcome, *name);
	vec_each(step, &dir->steps) {
		const char *name = skip_prefix(name_in(dir, *step), "logs/");

		if (name && strmap_get(&outcome.values, name) &&
		    (!stashes_judged || !streq(name, STASH)))
			judge_log(&outcome, *step, name);
	}
	if (dir->reftable)
		write_tables(&outcome);
	else
		write_files(&outcome);
	free(outcome.names.at);
	strmap_free(&outcome.values, free);
}
