/*
 * Mirrors: refs under refs/sbx/NAME/ that show the agent's other branches, tags, notes and stashes
 * on the host. Runs outside, and distrusts the private side.
 */
#include "base/escape.h"
#include "work/worktree/internal.h"

/* In the state: the mirrors as sbx last wrote them from the present private directory. */
#define MIRRORED "mirrored"
#define MIRRORED_HEADER "# sbx-refs 1\n"

#define DETACHED "detached"

static void add_mirror(const struct worktree *worktree, ref_list *wanted, const char *rest,
                       const char *object)
{
	auto_free char *name = xasprintf("%s%s", worktree->saved, rest);

	refs_add(wanted, name, object);
}

/* Git holds the older stashes in a reflog, and an autostash in a plain file. */
static void add_stashes(const struct worktree *worktree, ref_list *wanted)
{
	static const char *const autostashes[] = { "rebase-merge/autostash",
		                                   "rebase-apply/autostash", "MERGE_AUTOSTASH" };
	auto_free char *latest = refs_read(worktree->private, "refs/stash");
	strings older = { 0 };
	const char *previous = NULL;

	if (latest)
		add_mirror(worktree, wanted, "stash", latest);
	private_read_log(worktree, "logs/refs/stash", &older);
	for (size_t i = 0; i < ARRAY_LEN(autostashes); i++) {
		char *object = refs_read_file(worktree->private, autostashes[i]);

		if (object)
			vec_push(&older, object);
	}
	vec_sort(&older, by_text);
	vec_each(object, &older) {
		auto_free char *name = xasprintf("stashes/%.12s", *object);

		if (is_object_name(*object) && !same_object(*object, latest) &&
		    !same_object(*object, previous))
			add_mirror(worktree, wanted, name, *object);
		previous = *object;
	}
	free_strings(&older);
}

/* False if the private directory is damaged, so that a ref may be missing from the list. */
static bool list_wanted(const struct worktree *worktree, const ref_list *host, ref_list *wanted)
{
	auto_refs ref_list changed = { 0 };
	auto_free char *head = refs_read(worktree->private, "HEAD");
	auto_free char *tip = refs_read(worktree->private, worktree->branch);
	bool whole = private_changed_refs(worktree, host,
	                                  WORDS("refs/heads", "refs/tags", "refs/notes"), &changed);

	vec_each(ref, &changed)
		add_mirror(worktree, wanted, skip_prefix(ref->name, "refs/"), ref->object);
	if (head)
		add_mirror(worktree, wanted, DETACHED, head);
	add_stashes(worktree, wanted);
	refs_sort(wanted);
	return whole && tip && private_has_head(worktree);
}

static void describe(const struct worktree *worktree, const char *name, struct buf *report)
{
	const char *rest = skip_prefix(name, worktree->saved);
	const char *branch = skip_prefix(rest, "heads/"), *tag = skip_prefix(rest, "tags/");

	if (branch || tag)
		buf_printf(report, "the %s '%s' changed only inside; it is kept as %s\n",
		           branch ? "branch" : "tag", branch ? branch : tag, name);
	else if (streq(rest, DETACHED))
		buf_printf(report, "the detached HEAD is kept as %s\n", name);
	else if (skip_prefix(rest, "stash"))
		buf_printf(report, "%s stash is kept as %s\n",
		           streq(rest, "stash") ? "the latest" : "another", name);
	else
		buf_printf(report, "refs/%s is kept as %s\n", rest, name);
}

/* Would writing the wanted refs replace this one, or fail because one is the other's folder? */
static bool is_in_the_way(const struct ref *ref, const ref_list *wanted)
{
	vec_each(other, wanted)
		if (path_below(ref->name, other->name) || path_below(other->name, ref->name))
			return !streq(ref->name, other->name) || !streq(ref->object, other->object);
	return false;
}

/*
 * A mirror that sbx wrote from this private directory follows the agent, also when it deletes the
 * ref. Any other may be the last copy of something, so it stays, or else is kept by a new name.
 */
static bool make_way(const struct worktree *worktree, const ref_list *host, const ref_list *wanted,
                     const ref_list *written, struct buf *report)
{
	vec_each(ref, host) {
		const char *rest = skip_prefix(ref->name, worktree->saved);
		bool follows = same_object(refs_get(written, ref->name), ref->object);

		if (!rest || (!follows && !is_in_the_way(ref, wanted)))
			continue;
		if (!follows) {
			auto_free char *prefix = xasprintf("%s" KEPT "%s", worktree->saved, rest);
			auto_free char *name = worktree_keep(worktree, prefix, ref->object);

			if (!name)
				return false;
			buf_printf(report, "what %s held is kept as %s\n", ref->name, name);
		}
		if (!refs_get(wanted, ref->name) &&
		    !worktree_update_ref(worktree, ref->name, NULL, ref->object))
			return false;
	}
	return true;
}

void mirror_forget(const struct worktree *worktree)
{
	drop_file(worktree->state, MIRRORED);
}

bool mirror_refs(struct import *import, const ref_list *host, struct buf *report)
{
	const struct worktree *worktree = import->worktree;
	auto_refs ref_list wanted = { 0 };
	auto_refs ref_list written = { 0 };
	auto_buf struct buf record = { 0 };

	if (!list_wanted(worktree, host, &wanted))
		mirror_forget(worktree);
	refs_load(worktree->state, MIRRORED, &written);
	if (wanted.len > SAVED_MAX)
		buf_printf(report,
		           "more than %d branches, tags and stashes changed inside; the rest stay "
		           "there\n",
		           SAVED_MAX);
	if (!make_way(worktree, host, &wanted, &written, report))
		return false;
	buf_puts(&record, MIRRORED_HEADER);
	for (size_t i = 0; i < wanted.len && i < SAVED_MAX; i++) {
		const struct ref *ref = &wanted.at[i];
		const char *old = refs_get(host, ref->name);

		buf_printf(&record, "%s %s\n", ref->object, ref->name);
		if (same_object(ref->object, old))
			continue;
		if (!import_objects(import, ref->object, NULL) ||
		    !worktree_update_ref(worktree, ref->name, ref->object, old))
			return false;
		describe(worktree, ref->name, report);
	}
	if (wanted.len)
		put_file(worktree->state, MIRRORED, record.data);
	else
		mirror_forget(worktree);
	return true;
}

/* Git cannot have a branch that is another's folder either. */
static bool is_free_name(const ref_list *host, const char *branch)
{
	auto_free char *name = xasprintf("refs/heads/%s", branch);

	vec_each(ref, host)
		if (path_below(ref->name, name) || path_below(name, ref->name))
			return false;
	return *branch != '-' && !streq(branch, "HEAD") && !skip_prefix(name, WORKTREE_BRANCHES);
}

/* A name for the new branch, so that none of the user's moves. NULL if one has `object` already. */
static char *choose_name(const struct worktree *worktree, const ref_list *host, const char *branch,
                         const char *object)
{
	auto_free char *longer = xasprintf("%s-%s", worktree->name, branch);
	auto_free char *unique = xasprintf("%s-%.12s", worktree->name, object);

	for (const char *const *name = WORDS(branch, longer, unique); *name; name++) {
		auto_free char *ref = xasprintf("refs/heads/%s", *name);

		if (same_object(refs_get(host, ref), object))
			return NULL;
		if (is_free_name(host, *name))
			return xstrdup(*name);
	}
	return unique_name(unique, "");
}

/* The command reads only the mirror. Any run, also one beside a live one, brings that up to date.
 */
static void add_side_branch(const struct worktree *worktree, const char *sbx, const ref_list *host,
                            const char *branch, const char *object, side_branches *list)
{
	struct side_branch side = { .name = xstrdup(branch),
		                    .ref = xasprintf("%sheads/%s", worktree->saved, branch) };
	auto_free char *name = choose_name(worktree, host, branch, object);
	auto_free char *deliver = xasprintf("%s %s -- true && ", sbx, worktree->name);

	side.delivered = same_object(refs_get(host, side.ref), object);
	if (name) {
		auto_free char *target = shell_quote(name);
		auto_free char *source = shell_quote(side.ref);

		side.command = xasprintf("%s%s branch %s %s", side.delivered ? "" : deliver,
		                         worktree_git_command(worktree), target, source);
	}
	vec_push(list, side);
}

side_branches worktree_side_branches(const struct worktree *worktree, const char *sbx)
{
	auto_free char *mirrors = xasprintf("%sheads/", worktree->saved);
	auto_refs ref_list host = { 0 };
	auto_refs ref_list inside = { 0 };
	side_branches list = { 0 };

	git_list_refs(worktree->source.common_dir, WORDS("refs/heads/", mirrors), &host);
	private_changed_refs(worktree, &host, WORDS("refs/heads"), &inside);
	vec_each(ref, &inside)
		if (list.len < SAVED_MAX)
			add_side_branch(worktree, sbx, &host, skip_prefix(ref->name, "refs/heads/"),
			                ref->object, &list);
	/* A mirror may outlast the private directory that it came from. */
	vec_each(ref, &host) {
		const char *branch = skip_prefix(ref->name, mirrors);
		auto_free char *name = branch ? xasprintf("refs/heads/%s", branch) : NULL;

		if (branch && !refs_get(&inside, name))
			add_side_branch(worktree, sbx, &host, branch, ref->object, &list);
	}
	return list;
}
