/*
 * What held changes to a git directory mean. Runs outside; distrusts the held refs, index and
 * objects. Git is only ever given the host's git directory, and the held objects to borrow.
 */
#include "work/review/repository.h"

#include "base/path.h"
#include "base/strmap.h"

#include "work/git.h"
#include "work/refs.h"
#include "work/review/objects.h"

#define REF_SIZE_MAX 4096
#define REPLACEMENTS "refs/replace/"

#define GIT_SECONDS 60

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

static char *held_path(const struct change *change)
{
	return path_join(change->layer->upper, change->below);
}

/* The file that the path `name` in a git directory stands for; with no `changes`, the host's. */
static char *locate(const struct changes *changes, const char *git_dir, const char *name)
{
	auto_free char *path = path_join(git_dir, name);
	const struct change *change = changes ? changes_find(changes, path) : NULL;

	return change ? held_path(change) : xstrdup(path);
}

static char *ref_value(const struct changes *changes, const char *git_dir, const char *name)
{
	auto_free char *loose = locate(changes, git_dir, name);
	auto_free char *packed_path = locate(changes, git_dir, "packed-refs");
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

static int by_move(const void *left, const void *right)
{
	const struct ref_move *a = left, *b = right;
	int order = strcmp(a->git_dir, b->git_dir);

	return order ? order : strcmp(a->name, b->name);
}

ref_moves repository_moves(const struct changes *changes)
{
	ref_moves moves = { 0 };
	size_t kept = 0;

	vec_each(change, &changes->all) {
		if (!change->differs || !change->chosen)
			continue;
		if (change->role == ROLE_REF)
			add_move(&moves, changes, change->git_dir,
			         path_below(change->git_dir, change->path));
		if (change->role != ROLE_PACKED_REFS)
			continue;

		auto_free char *held = held_path(change);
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

static bool loose_needs_consent(const struct changes *changes, const struct change *change)
{
	const char *name = path_below(change->git_dir, change->path);
	auto_free char *held = held_path(change);
	auto_free char *plain = refs_read_file("/", held);
	auto_free char *before = ref_value(NULL, change->git_dir, name);
	auto_free char *after = ref_value(changes, change->git_dir, name);

	return (S_ISREG(change->held.mode) && !plain) ||
	       (skip_prefix(name, REPLACEMENTS) && !streq(before, after));
}

/* Judged without the held loose refs, which may cover it now and be discarded later. */
static bool packed_needs_consent(const struct change *change)
{
	auto_free char *held = held_path(change);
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

static bool is_ref_of(const struct change *change, const char *git_dir)
{
	return change->differs && (change->role == ROLE_REF || change->role == ROLE_PACKED_REFS) &&
	       streq(change->git_dir, git_dir);
}

/* Packing moves refs from their own files to one, so without either half some would be lost. */
static void protect_together(struct changes *changes, const char *git_dir)
{
	bool any = false;

	vec_each(change, &changes->all)
		any = any || (change->protected && is_ref_of(change, git_dir));
	vec_each(change, &changes->all)
		change->protected = change->protected || (any && is_ref_of(change, git_dir));
}

void repository_protect_refs(struct changes *changes)
{
	vec_each(change, &changes->all)
		if (change->differs && change->role == ROLE_REF &&
		    loose_needs_consent(changes, change))
			change->protected = true;
	vec_each(change, &changes->all) {
		if (!change->differs || change->role != ROLE_PACKED_REFS)
			continue;
		change->protected = change->protected || packed_needs_consent(change);
		protect_together(changes, change->git_dir);
	}
}

/* The variable that lends git the held objects, or NULL if they could lead it anywhere else. */
static char *lend_objects(const struct review *review, const struct changes *changes)
{
	auto_free char *objects = path_join(review->repository, "objects");
	const struct change *top = changes_find(changes, objects);
	auto_free char *held = top && S_ISDIR(top->held.mode) ? held_path(top) : xstrdup("");
	auto_buf struct buf variable = { 0 };

	vec_each(change, &changes->all) {
		const char *name = path_below(objects, change->path);

		if (name && (change->special || S_ISLNK(change->held.mode) ||
		             streq(name, "info/alternates")))
			return NULL;
	}
	/* Quoted as in C, or a colon would end the path. */
	buf_printf(&variable, "GIT_ALTERNATE_OBJECT_DIRECTORIES=%s", *held ? "\"" : "");
	for (const char *c = held; *c; c++)
		buf_printf(&variable, "\\%03o%s", (unsigned char)*c, c[1] ? "" : "\"");
	return buf_take(&variable);
}

/* The new values of the refs of the review's repository and its worktrees, one on each line. */
static void list_tips(const struct review *review, const struct changes *changes,
                      const char *prefix, struct buf *tips)
{
	ref_moves moves = review->repository ? repository_moves(changes) : (ref_moves){ 0 };

	vec_each(move, &moves) {
		const char *inside = path_below(review->repository, move->git_dir);

		if (inside && (!*inside || skip_prefix(inside, "worktrees/")) &&
		    is_object_name(move->after) &&
		    (skip_prefix(move->name, prefix) || streq(move->name, "HEAD")))
			buf_printf(tips, "%s\n", move->after);
	}
	free(moves.at);
}

/*
 * Run a git command on what only the held refs under `prefix` reach. Returns as git_run(), and on
 * failure `out` holds the reason.
 */
static int walk_history(const struct review *review, const struct changes *changes,
                        const char *prefix, const char *const *command, const char *const *options,
                        struct buf *out)
{
	const char *const *const parts[] = {
		WORDS("-c", "core.commitGraph=false", "-c", "core.multiPackIndex=false"),
		command,
		options,
		WORDS("--stdin", "--not", "--all"),
	};
	auto_buf struct buf tips = { 0 };
	strings args = { 0 };

	list_tips(review, changes, prefix, &tips);
	if (!tips.len)
		return 0;

	auto_free char *variable = lend_objects(review, changes);
	if (!variable) {
		buf_puts(out, "the held objects include links or special files");
		return 1;
	}
	for (size_t i = 0; i < ARRAY_LEN(parts); i++)
		for (const char *const *word = parts[i]; *word; word++)
			vec_push(&args, *word);
	vec_push(&args, (const char *)NULL);

	struct git git = { review->repository, .env = WORDS(variable), .input = &tips,
		           .seconds = GIT_SECONDS };
	int status = git_run(&git, args.at, out);
	free(args.at);
	if (status != 0) {
		buf_truncate(out, 0);
		buf_puts(out, git_error());
	}
	return status;
}

bool repository_log(const struct review *review, const struct changes *changes,
                    const char *const *options, struct buf *out)
{
	return walk_history(review, changes, "refs/heads/",
	                    WORDS("log", "--no-color", "--no-show-signature", "--no-notes",
	                          "--no-mailmap", "--no-ext-diff", "--no-textconv"),
	                    options, out) == 0;
}

bool repository_is_broken(const struct review *review, const struct changes *changes,
                          struct buf *reason)
{
	auto_free char *path = path_join(review->repository ? review->repository : "/", "shallow");
	const struct change *shallow = changes_find(changes, path);

	/* Git would read the host's list of where history ends, and miss what was never fetched. */
	return !(shallow && shallow->differs) &&
	       walk_history(review, changes, "refs/", WORDS("rev-list", "--objects", "--quiet"),
	                    WORDS("--missing=allow-promisor"), reason) > 0;
}
