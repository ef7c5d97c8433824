/*
 * Changing the host's side of a worktree: its refs, index and record. Runs outside, and distrusts
 * the shared git directory, which any plain run can write.
 */
#include "base/err.h"
#include "base/escape.h"
#include "base/remove.h"
#include "work/worktree/partial.h"

struct git worktree_git(const struct worktree *worktree)
{
	return (struct git){ .git_dir = worktree->git_dir ? worktree->git_dir
		                                          : worktree->source.common_dir };
}

/* Deleting takes a lock at the top of the git directory, so it cannot be confined to less. */
static bool delete_ref(const struct worktree *worktree, const char *name, const char *old)
{
	struct git git = worktree_git(worktree);

	git.writes = WORDS(worktree->source.common_dir);
	return git_run(&git, WORDS("update-ref", "--no-deref", "-d", name, old), NULL) == 0;
}

/* The reflog keeps what the agent rewrites. That of HEAD is written too, if HEAD names the ref. */
static bool set_ref(const struct worktree *worktree, const char *name, const char *object,
                    const char *old)
{
	const char *common = worktree->source.common_dir;
	auto_free char *refs = path_join(common, "refs");
	auto_free char *logs = path_join(common, "logs");
	auto_free char *tables = path_join(common, "reftable");
	struct git git = worktree_git(worktree);

	/* A bare repository starts without this folder, and git may not write above it. */
	if (!has_file(common, "reftable"))
		close(mkdirs_beneath(AT_FDCWD, logs, 0777));
	git.writes =
		WORDS(refs, logs, tables, streq(name, worktree->branch) ? worktree->git_dir : NULL);
	return git_run(&git,
	               WORDS("update-ref", "--no-deref", "--create-reflog", "-m", "sbx worktree",
	                     name, object, old ? old : ""),
	               NULL) == 0;
}

bool worktree_update_ref(const struct worktree *worktree, const char *name, const char *object,
                         const char *old)
{
	auto_free char *log = xasprintf("logs/%s", name);

	return git_may_write(worktree->source.common_dir,
	                     WORDS(name, log, "packed-refs", "reftable")) &&
	       git_may_write(worktree_git(worktree).git_dir,
	                     WORDS("HEAD", "logs/HEAD", "reftable")) &&
	       (object ? set_ref(worktree, name, object, old) : delete_ref(worktree, name, old));
}

/* The name ends with the object's, so a ref that has it already holds the same or is no match. */
char *worktree_keep(const struct worktree *worktree, const char *prefix, const char *object)
{
	auto_free char *name = xasprintf("%s-%.12s", prefix, object);
	const struct git git = worktree_git(worktree);
	auto_free char *now = git_text(&git, WORDS("rev-parse", "--verify", "--quiet", name));

	return same_object(now, object) || worktree_update_ref(worktree, name, object, NULL)
	               ? xstrdup(name)
	               : NULL;
}

char *worktree_branch_tip(const struct worktree *worktree)
{
	const struct git git = worktree_git(worktree);

	return refs_read(worktree->source.common_dir, worktree->branch)
	               ?: git_text(&git,
	                           WORDS("rev-parse", "--verify", "--quiet", worktree->branch));
}

const char *empty_tree(const struct worktree *worktree)
{
	static const char header[] = "tree 0";
	static struct digest name;

	name = (repo_hash_size(&worktree->source) == SHA1_SIZE ? digest_sha1 : digest_sha256)(
		header, sizeof(header));
	return name.hex;
}

char *worktree_tree_of(const struct worktree *worktree, const char *commit)
{
	const struct git git = worktree_git(worktree);
	auto_free char *name = xasprintf("%s^{tree}", commit);

	return git_text(&git, WORDS("rev-parse", "--verify", name));
}

bool worktree_may_store(const struct worktree *worktree)
{
	return git_may_write(worktree->source.common_dir, WORDS("objects")) &&
	       (!worktree->git_dir || git_may_write(worktree->git_dir, WORDS("index")));
}

static bool change_index(const struct worktree *worktree, const char *const *args,
                         const struct buf *input, struct buf *output)
{
	auto_free char *objects = path_join(worktree->source.common_dir, "objects");
	const struct git git = { .git_dir = worktree->git_dir,
		                 .work_tree = has_file(worktree->path, "") ? worktree->path : NULL,
		                 .input = input,
		                 .file_max = GIT_INDEX_MAX,
		                 .writes = WORDS(worktree->git_dir, objects) };

	return worktree_may_store(worktree) && promisor_run(&git, args, output) == 0;
}

bool worktree_change_index(const struct worktree *worktree, const char *const *args,
                           struct buf *output)
{
	return change_index(worktree, args, NULL, output);
}

bool worktree_feed_index(const struct worktree *worktree, const char *const *args,
                         const struct buf *input)
{
	return change_index(worktree, args, input, NULL);
}

bool worktree_is_on_branch(const struct worktree *worktree)
{
	const struct git git = worktree_git(worktree);
	auto_free char *usual = xasprintf("ref: %s\n", worktree->branch);

	if (file_holds(git.git_dir, "HEAD", usual))
		return true;

	auto_free char *head = git_text(&git, WORDS("symbolic-ref", "HEAD"));
	return head && streq(head, worktree->branch);
}

char *worktree_record_draft(const struct worktree *worktree)
{
	return xasprintf("sbx-worktree-draft-%s", worktree->name);
}

void worktree_drop_record(const struct worktree *worktree)
{
	auto_free char *draft = worktree_record_draft(worktree);
	auto_close int common = open_beneath(AT_FDCWD, worktree->source.common_dir, O_PATH, 0);
	auto_close int all = open_beneath(common, "worktrees", O_PATH, 0);

	/* `git gc` prunes a record that has no folder, and may just have done so. */
	if ((all < 0 || !remove_tree(common, draft) ||
	     renameat(all, path_name(worktree->git_dir), common, draft) < 0 ||
	     !remove_tree(common, draft)) &&
	    errno != ENOENT)
		die_errno("cannot remove '%s'", worktree->git_dir);
}

void worktree_require_unlocked(const struct worktree *worktree)
{
	if (has_file(worktree->git_dir, "locked"))
		die("'%s' is locked; to unlock it, run: %s worktree unlock %s", worktree->path,
		    worktree_git_command(worktree), shell_quote(worktree->path));
}
