/*
 * The commits that a review holds. Runs outside; distrusts the held objects. Git is only ever given
 * the host's git directory, and the held objects to borrow.
 */
#include "work/review/history.h"

#include "base/path.h"
#include "work/git.h"
#include "work/refs.h"
#include "work/review/repository.h"

#define GIT_SECONDS 60

/* The variable that lends git the held objects, or NULL if they could lead it anywhere else. */
static char *lend_objects(const struct review *review, const struct changes *changes)
{
	auto_free char *objects = path_join(review->repository, "objects");
	const struct change *top = changes_find(changes, objects);
	auto_free char *held = top && S_ISDIR(top->held.mode) ? change_held_path(top) : xstrdup("");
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

bool history_log(const struct review *review, const struct changes *changes,
                 const char *const *options, struct buf *out)
{
	return walk_history(review, changes, "refs/heads/",
	                    WORDS("log", "--no-color", "--no-show-signature", "--no-notes",
	                          "--no-mailmap", "--no-ext-diff", "--no-textconv"),
	                    options, out) == 0;
}

bool history_is_broken(const struct review *review, const struct changes *changes,
                       struct buf *reason)
{
	auto_free char *path = path_join(review->repository ? review->repository : "/", "shallow");
	const struct change *shallow = changes_find(changes, path);

	/* Git would read the host's list of where history ends, and miss what was never fetched. */
	return !(shallow && shallow->differs) &&
	       walk_history(review, changes, "refs/", WORDS("rev-list", "--objects", "--quiet"),
	                    WORDS("--missing=allow-promisor"), reason) > 0;
}
