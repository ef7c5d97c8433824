/* What held changes to a git directory mean. Runs outside; distrusts the held names and refs. */
#include "work/review/repository.h"

#include "base/path.h"
#include "base/strmap.h"

#include "work/review/objects.h"
#include "work/review/reftable.h"

#define REF_SIZE_MAX 4096

enum role repository_role(const struct change *change)
{
	static const struct {
		const char *name;
		enum role role;
	} known[] = {
		{ "objects/info/alternates", ROLE_GIT },
		{ "objects/info", ROLE_NOTES },
		{ "objects", ROLE_OBJECT },
		{ "refs", ROLE_REF },
		{ "HEAD", ROLE_REF },
		{ "packed-refs", ROLE_PACKED_REFS },
		{ "index", ROLE_INDEX },
		{ "logs", ROLE_NOTES },
		{ "info/refs", ROLE_NOTES },
		{ "COMMIT_EDITMSG", ROLE_NOTES },
		{ "FETCH_HEAD", ROLE_NOTES },
		{ "ORIG_HEAD", ROLE_NOTES },
		{ "AUTO_MERGE", ROLE_NOTES },
	};
	const char *name = path_below(change->git_dir, change->path);
	bool folder = S_ISDIR(change->host.mode) || S_ISDIR(change->held.mode);

	/* The branch `a` may take the place of the folder of `a/b`, and the other way round. */
	if (path_below("refs", name) &&
	    (S_ISREG(change->host.mode) || S_ISREG(change->held.mode)) &&
	    !has_suffix(name, ".lock"))
		return ROLE_REF;
	if (!folder && has_suffix(name, ".lock") && !path_below("hooks", name))
		return ROLE_LOCK;
	if (path_below("reftable", name))
		return ROLE_REFTABLE;
	for (size_t i = 0; i < ARRAY_LEN(known); i++)
		if (path_below(known[i].name, name))
			return folder && known[i].role != ROLE_OBJECT ? ROLE_GIT : known[i].role;
	return ROLE_GIT;
}

/* An object is never replaced or deleted: commits made on the host meanwhile may need it. */
bool repository_drops(const struct change *change)
{
	return change->role == ROLE_LOCK || (change->role == ROLE_OBJECT && change->host.mode) ||
	       !objects_carry(change);
}

struct packed {
	ref_list refs;
	bool plain;
};

/* Each file is read once. */
static const struct packed *load_packed(const char *path)
{
	static struct strmap loaded;
	struct packed *packed = strmap_get(&loaded, path);

	if (!packed) {
		packed = *strmap_put(&loaded, path) = xcalloc(1, sizeof(*packed));
		packed->plain = refs_load("/", path, &packed->refs);
	}
	return packed;
}

static char *ref_value(const struct changes *changes, const char *git_dir, const char *name)
{
	auto_free char *loose = changes_locate(changes, git_dir, name);
	auto_free char *packed_path = changes_locate(changes, git_dir, "packed-refs");
	auto_buf struct buf text = { 0 };

	if (read_file(AT_FDCWD, loose, REF_SIZE_MAX, &text))
		return xstrndup(buf_str(&text), strcspn(buf_str(&text), "\n"));

	const char *packed = refs_get(&load_packed(packed_path)->refs, name);
	return xstrdup(packed ? packed : "");
}

char *ref_on_host(const struct change *change)
{
	return ref_value(NULL, change->git_dir, path_below(change->git_dir, change->path));
}

static void add_move(ref_moves *moves, const struct changes *changes, const char *git_dir,
                     const char *name)
{
	auto_free char *before = ref_value(NULL, git_dir, name);
	auto_free char *after = ref_value(changes, git_dir, name);

	if (!streq(before, after))
		vec_push(moves,
		         (struct ref_move){ git_dir, name, xstrdup(before), xstrdup(after) });
}

static void add_table_moves(ref_moves *moves, const struct ref_sides *sides, const char *git_dir)
{
	vec_each(ref, &sides->after) {
		const char *before = refs_get(&sides->before, ref->name);

		if (!same_object(before, ref->object))
			vec_push(moves, (struct ref_move){ git_dir, ref->name, before ? before : "",
			                                   ref->object });
	}
	vec_each(ref, &sides->before)
		if (!refs_get(&sides->after, ref->name))
			vec_push(moves, (struct ref_move){ git_dir, ref->name, ref->object, "" });
}

static int by_move(const void *left, const void *right)
{
	const struct ref_move *a = left, *b = right;
	int order = strcmp(a->git_dir, b->git_dir);

	return order ? order : strcmp(a->name, b->name);
}

ref_moves repository_moves(const struct changes *changes)
{
	ref_moves moves = { 0 };
	const char *tables_read = NULL;
	size_t kept = 0;

	vec_each(change, &changes->all) {
		if (!change->differs || !change->chosen)
			continue;
		if (change->role == ROLE_REF)
			add_move(&moves, changes, change->git_dir,
			         path_below(change->git_dir, change->path));
		if (change->role == ROLE_REFTABLE && change->git_dir != tables_read) {
			const struct ref_sides *sides = reftable_sides(changes, change);

			if (sides->known)
				add_table_moves(&moves, sides, change->git_dir);
			tables_read = change->git_dir;
		}
		if (change->role != ROLE_PACKED_REFS)
			continue;

		auto_free char *held = change_held_path(change);
		const struct packed *sides[] = { load_packed(change->path), load_packed(held) };
		for (size_t i = 0; i < ARRAY_LEN(sides); i++)
			vec_each(ref, &sides[i]->refs)

				add_move(&moves, changes, change->git_dir, ref->name);
	}
	vec_sort(&moves, by_move);
	vec_each(move, &moves)
		if (!kept || by_move(&moves.at[kept - 1], move))
			moves.at[kept++] = *move;
	moves.len = kept;
	return moves;
}

static bool goes_with(const struct change *change, const struct change *whole)
{
	if (!change->differs || !change->git_dir || !streq(change->git_dir, whole->git_dir))
		return false;
	if (whole->role == ROLE_REFTABLE)
		return change->role == ROLE_REFTABLE;
	if (change->role != ROLE_REF || change->held.mode)
		return false;

	auto_free char *held = change_held_path(whole);
	return refs_get(&load_packed(held)->refs, path_below(change->git_dir, change->path));
}

void repository_discard_together(struct changes *changes)
{
	const char *tables_done = NULL;

	vec_each(whole, &changes->all) {
		bool table = whole->role == ROLE_REFTABLE && whole->git_dir != tables_done;

		if (!whole->chosen || !whole->differs ||
		    (!table && whole->role != ROLE_PACKED_REFS))
			continue;
		tables_done = table ? whole->git_dir : tables_done;
		vec_each(change, &changes->all)
			change->chosen = change->chosen || goes_with(change, whole);
	}
}

static bool loose_needs_consent(const struct changes *changes, const struct change *change)
{
	const char *name = path_below(change->git_dir, change->path);
	auto_free char *held = change_held_path(change);
	auto_free char *plain = refs_read_file("/", held);
	auto_free char *before = ref_value(NULL, change->git_dir, name);
	auto_free char *after = ref_value(changes, change->git_dir, name);

	return (S_ISREG(change->held.mode) && !plain) ||
	       (skip_prefix(name, REPLACEMENTS) && !streq(before, after));
}

/* Judged without the held loose refs, which may cover it now and be discarded later. */
static bool packed_needs_consent(const struct change *change)
{
	auto_free char *held = change_held_path(change);
	const struct packed *sides[] = { load_packed(change->path), load_packed(held) };

	for (size_t i = 0; i < ARRAY_LEN(sides); i++) {
		vec_each(ref, &sides[i]->refs) {
			const char *after = refs_get(&sides[1]->refs, ref->name);

			if (!skip_prefix(ref->name, REPLACEMENTS) ||
			    same_object(after, refs_get(&sides[0]->refs, ref->name)))
				continue;

			auto_free char *before = ref_value(NULL, change->git_dir, ref->name);
			if (!same_object(before, after))
				return true;
		}
	}
	return S_ISREG(change->held.mode) && !sides[1]->plain;
}

static bool tables_need_consent(const struct changes *changes, const struct change *change)
{
	const struct ref_sides *sides = reftable_sides(changes, change);
	ref_moves moves = { 0 };
	bool needed = !sides->known;

	add_table_moves(&moves, sides, change->git_dir);
	vec_each(move, &moves)
		needed = needed || skip_prefix(move->name, REPLACEMENTS);
	free(moves.at);
	return needed;
}

static bool is_ref_of(const struct change *change, const char *git_dir)
{
	return change->differs &&
	       (change->role == ROLE_REF || change->role == ROLE_PACKED_REFS ||
	        change->role == ROLE_REFTABLE) &&
	       streq(change->git_dir, git_dir);
}

/* Packing moves refs from some files to another, so without either half some would be lost. */
static void protect_together(struct changes *changes, const char *git_dir, bool needed)
{
	vec_each(change, &changes->all)
		needed = needed || (change->protected && is_ref_of(change, git_dir));
	vec_each(change, &changes->all)
		change->protected = change->protected || (needed && is_ref_of(change, git_dir));
}

void repository_protect_refs(struct changes *changes)
{
	const char *tables_read = NULL;

	vec_each(change, &changes->all)
		if (change->differs && change->role == ROLE_REF &&
		    loose_needs_consent(changes, change))
			change->protected = true;
	vec_each(change, &changes->all) {
		if (change->differs && change->role == ROLE_PACKED_REFS)
			protect_together(changes, change->git_dir, packed_needs_consent(change));
		if (change->differs && change->role == ROLE_REFTABLE &&
		    change->git_dir != tables_read) {
			protect_together(changes, change->git_dir,
			                 tables_need_consent(changes, change));
			tables_read = change->git_dir;
		}
	}
}
