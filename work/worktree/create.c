/*
 * Creating a worktree. Runs outside. Each step leaves a sound repository, and the next run takes
 * up from wherever this one was killed.
 */
#include "base/dirs.h"
#include "base/err.h"
#include "base/remove.h"
#include "work/worktree/internal.h"

#define UNFINISHED "sbx-unfinished" /* in the record, until the files are checked out */

static char *resolve_commit(const struct worktree *worktree, const char *name)
{
	auto_free char *commit = xasprintf("%s^{commit}", name);

	return git_text(&(struct git){ .git_dir = worktree->source.git_dir },
	                WORDS("rev-parse", "--verify", "--quiet", "--end-of-options", commit));
}

/* Asking again for where it started is harmless, so that one script can create and resume. */
static void check_start(const struct worktree *worktree, const char *from, const char *commit)
{
	const struct git git = worktree_git(worktree);

	if (git_run(&git, WORDS("merge-base", "--is-ancestor", commit, worktree->branch), NULL) !=
	    0)
		die("the branch %s exists and does not contain '%.200s'; leave out --from to carry "
		    "on with it, or choose another name",
		    worktree_branch_name(worktree), from);
}

static void create_branch(const struct worktree *worktree, const char *from)
{
	auto_free char *tip = refs_read(worktree->source.common_dir, worktree->branch);

	if (!tip)
		tip = resolve_commit(worktree, worktree->branch);
	if (tip && !from)
		return;

	auto_free char *commit = resolve_commit(worktree, from ? from : "HEAD");
	if (!commit && from)
		die("--from: '%.200s' is not a commit; name a branch, a tag or a commit", from);
	if (!commit)
		die("there is no commit to start the worktree from; make one, or use --from");
	if (tip)
		check_start(worktree, from, commit);
	else if (!worktree_update_ref(worktree, worktree->branch, commit, ""))
		die("cannot create the branch %s: %s", worktree_branch_name(worktree), git_error());
}

static bool put_line(int dir, const char *name, const char *prefix, const char *text)
{
	auto_free char *line = xasprintf("%s%s\n", prefix, text);
	auto_close int fd = open_beneath(dir, name, O_WRONLY | O_CREAT | O_TRUNC, 0666);

	return fd >= 0 && write_all(fd, line, strlen(line));
}

static char *unused_record(const struct worktree *worktree)
{
	for (unsigned number = 0;; number++) {
		char *path = xasprintf("%s/worktrees/sbx-%s%.0u", worktree->source.common_dir,
		                       worktree->name, number);

		if (faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) < 0)
			return path;
		free(path);
	}
}

static int make_top(const struct worktree *worktree)
{
	int top = mkdirs_beneath(AT_FDCWD, worktree->path, 0777);

	if (top < 0)
		die("cannot create '%s': %s; worktrees go beside the repository, in a folder that "
		    "you must be able to write",
		    worktree->path, strerror(errno));
	return top;
}

/*
 * The layout of gitrepository-layout(5), put in place by one rename. `git worktree add` builds it
 * where it stays, and until that is done `git fsck` and `git gc` fail.
 */
static void write_record(const struct worktree *worktree)
{
	auto_free char *record = unused_record(worktree);
	auto_free char *dot_git = path_join(worktree->path, ".git");
	auto_close int top = make_top(worktree);

	if (!put_line(top, ".git", "gitdir: ", record))
		die_errno("cannot create '%s'", dot_git);

	auto_close int common = open_beneath(AT_FDCWD, worktree->source.common_dir, O_PATH, 0);
	auto_close int draft = remove_tree(common, WORKTREE_DRAFT)
	                               ? mkdirs_beneath(common, WORKTREE_DRAFT, 0777)
	                               : -1;
	if (draft < 0 || !put_line(draft, "HEAD", "ref: ", worktree->branch) ||
	    !put_line(draft, "commondir", "", "../..") || !put_line(draft, "gitdir", "", dot_git) ||
	    !put_line(draft, UNFINISHED, "", ""))
		die_errno("cannot create '%s'", record);

	auto_close int all = mkdirs_beneath(common, "worktrees", 0777);
	if (all < 0 || renameat(common, WORKTREE_DRAFT, all, path_name(record)) < 0)
		die_errno("cannot create '%s'", record);
}

/* Only git can write a HEAD in the reftable format. */
static void have_git_write_record(const struct worktree *worktree)
{
	const char *common = worktree->source.common_dir;
	auto_free char *all = path_join(common, "worktrees");
	auto_free char *tables = path_join(common, "reftable");
	const struct git git = { .git_dir = common, .writes = WORDS(all, tables, worktree->path) };

	close(make_top(worktree));
	if (!git_may_write(common, WORDS("worktrees", "reftable")))
		die("cannot create the worktree: %s", git_error());

	auto_close int dir = mkdirs_beneath(AT_FDCWD, all, 0777);
	if (dir < 0)
		die_errno("cannot create '%s'", all);
	if (git_run(&git,
	            WORDS("worktree", "add", "--no-checkout", worktree->path,
	                  worktree_branch_name(worktree)),
	            NULL) != 0)
		die("cannot create the worktree: %s", git_error());
}

static void create_record(struct worktree *worktree)
{
	worktree_require_unshared(worktree);
	if (has_file(worktree->source.common_dir, "reftable"))
		have_git_write_record(worktree);
	else
		write_record(worktree);
	worktree_locate(worktree);

	auto_close int record =
		worktree->git_dir ? open_beneath(AT_FDCWD, worktree->git_dir, O_PATH, 0) : -1;
	if (record < 0 || !put_line(record, UNFINISHED, "", ""))
		die_errno("cannot create the worktree '%s'", worktree->path);
}

static void report_differences(const struct worktree *worktree)
{
	const struct git git = { .git_dir = worktree->git_dir, .work_tree = worktree->path };
	auto_free char *filtered =
		git_text(&git, WORDS("grep", "--cached", "-l", "-E",
	                             "^[^#]*[[:space:]]filter=", "--", ":(glob)**/.gitattributes"));

	if (filtered)
		note("files with a git filter, such as LFS, are checked out as git stores them, "
		     "because sbx runs no filter outside; convert them in the worktree yourself");
	if (has_file(worktree->source.top, PROJECT_PROFILE) &&
	    !has_file(worktree->path, PROJECT_PROFILE))
		note("this checkout's " PROJECT_PROFILE
		     " is not on %s, so it does not apply there; "
		     "commit it, or name it with -p",
		     worktree_branch_name(worktree));
}

static void check_out(const struct worktree *worktree)
{
	const struct git git = { .git_dir = worktree->git_dir,
		                 .work_tree = worktree->path,
		                 .file_max = GIT_CONTENT_MAX,
		                 .writes = WORDS(worktree->git_dir, worktree->path) };
	auto_close int record = open_beneath(AT_FDCWD, worktree->git_dir, O_PATH, 0);
	auto_free char *shown = path_for_user(worktree->path);

	unlinkat(record, "index.lock", 0);
	if (git_run(&git, WORDS("read-tree", "--reset", "-u", "HEAD"), NULL) != 0)
		die("cannot check out %s: %s", worktree_branch_name(worktree), git_error());
	unlinkat(record, UNFINISHED, 0);
	note("created the worktree %s, on the branch %s", shown, worktree_branch_name(worktree));
	report_differences(worktree);
}

void worktree_open(struct worktree *worktree, const char *from)
{
	worktree_lock(worktree, LOCK_REPOSITORY);
	worktree_locate(worktree);
	if (!worktree_may_store(worktree))
		die("cannot use the repository: %s", git_error());
	create_branch(worktree, from);
	if (worktree->git_dir && !has_file(worktree->path, ".git")) {
		worktree_require_unlocked(worktree);
		worktree_drop_record(worktree);
		worktree->git_dir = NULL;
	}
	if (!worktree->git_dir)
		create_record(worktree);
	worktree_lock(worktree, LOCK_RUNNING);
	worktree_unlock(worktree, LOCK_REPOSITORY);

	if (!worktree_is_on_branch(worktree))
		die("'%s' is not on its branch; finish what git is doing there, or run 'git switch "
		    "%s' there",
		    worktree->path, worktree_branch_name(worktree));
	worktree_lock(worktree, LOCK_SYNC);
	if (has_file(worktree->git_dir, UNFINISHED))
		check_out(worktree);
	worktree_unlock(worktree, LOCK_SYNC);
}
