/*
 * Creating a worktree. Runs outside. Each step leaves a sound repository, and the next run takes
 * up from wherever this one was killed.
 */
#include "base/err.h"
#include "base/escape.h"
#include "base/remove.h"
#include "work/worktree/partial.h"
#include "work/worktree/ready.h"

/* Other worktrees come and go meanwhile, and take names and empty folders with them. */
#define ATTEMPTS 10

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
	auto_free char *tip = worktree_branch_tip(worktree);

	if (tip && !from)
		return;

	auto_free char *commit = resolve_commit(worktree, from ? from : "HEAD");
	if (!commit && from)
		die("--from: '%.200s' is not a commit; name a branch, a tag or a commit", from);
	if (!commit)
		die("there is no commit to start the worktree from; make one, or use --from");
	if (tip)
		check_start(worktree, from, commit);
	else if (!worktree_update_ref(worktree, worktree->branch, commit, NULL))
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
	for (unsigned attempt = 1;; attempt++) {
		int top = mkdirs_beneath(AT_FDCWD, worktree->path, 0777);

		if (top >= 0)
			return top;
		if (errno != ENOENT || attempt == ATTEMPTS)
			die("cannot create '%s': %s; worktrees go beside the repository, in a "
			    "folder "
			    "that you must be able to write",
			    worktree->path, strerror(errno));
	}
}

/* Written elsewhere and renamed, so that the folder is either empty or known as this worktree. */
static void write_pointer(const struct worktree *worktree, const char *record)
{
	auto_free char *path = path_beside(worktree->path, "new");
	auto_close int top = make_top(worktree);
	auto_close int draft = drop_tree(path) ? mkdirs_beneath(AT_FDCWD, path, 0777) : -1;

	if (draft < 0 || !put_line(draft, ".git", "gitdir: ", record) ||
	    renameat(draft, ".git", top, ".git") < 0)
		die_errno("cannot create '%s/.git'", worktree->path);
	rmdir(path);
}

/* The layout of gitrepository-layout(5). Without its last file, it does not count as a record. */
static bool fill_record(const struct worktree *worktree, int dir)
{
	auto_free char *dot_git = path_join(worktree->path, ".git");

	return dir >= 0 && put_line(dir, "HEAD", "ref: ", worktree->branch) &&
	       put_line(dir, "commondir", "", "../..") && put_line(dir, UNFINISHED, "", "") &&
	       put_line(dir, "gitdir", "", dot_git);
}

/*
 * `sbx restore` puts submodules' git directories back where the record was, and they point there.
 */
static bool complete_restored_record(const struct worktree *worktree)
{
	auto_free char *all = path_join(worktree->source.common_dir, "worktrees");
	auto_free char *record = repo_git_dir_at(worktree->path);
	auto_close int dir = record && path_below(all, record) && !has_file(record, "gitdir")
	                             ? open_beneath(AT_FDCWD, record, O_PATH | O_DIRECTORY, 0)
	                             : -1;

	return fill_record(worktree, dir);
}

/*
 * A new record is put in place by one rename. `git worktree add` builds it where it stays, and
 * until that is done `git fsck` and `git gc` fail.
 */
static void write_record(const struct worktree *worktree)
{
	auto_free char *name = worktree_record_draft(worktree);
	auto_close int common = open_beneath(AT_FDCWD, worktree->source.common_dir, O_PATH, 0);
	auto_close int draft = remove_tree(common, name) ? mkdirs_beneath(common, name, 0777) : -1;

	if (!fill_record(worktree, draft))
		die_errno("cannot create '%s/%s'", worktree->source.common_dir, name);
	for (unsigned attempt = 1;; attempt++) {
		auto_free char *record = unused_record(worktree);

		write_pointer(worktree, record);

		auto_close int all = mkdirs_beneath(common, "worktrees", 0777);
		if (all >= 0 && rename_new(common, name, all, path_name(record)))
			return;
		if ((errno != EEXIST && errno != ENOENT) || attempt == ATTEMPTS)
			die_errno("cannot create '%s'", record);
	}
}

/*
 * Only git can write a HEAD in the reftable format. It wants an empty folder, so it is given a
 * draft, and replace_folder() then joins its record to the real one.
 */
static void have_git_write_record(const struct worktree *worktree)
{
	const char *common = worktree->source.common_dir;
	auto_free char *all = path_join(common, "worktrees");
	auto_free char *tables = path_join(common, "reftable");
	auto_free char *draft = worktree_draft_top(worktree);
	const struct git git = { .git_dir = common, .writes = WORDS(all, tables, draft) };

	close(make_top(worktree));

	auto_close int top = drop_tree(draft) ? mkdirs_beneath(AT_FDCWD, draft, 0777) : -1;
	if (top < 0)
		die_errno("cannot create '%s'", draft);
	if (!git_may_write(common, WORDS("worktrees", "reftable")))
		die("cannot create the worktree: %s", git_error());

	auto_close int dir = mkdirs_beneath(AT_FDCWD, all, 0777);
	if (dir < 0)
		die_errno("cannot create '%s'", all);
	if (git_run(&git,
	            WORDS("worktree", "add", "--no-checkout", draft,
	                  worktree_branch_name(worktree)),
	            NULL) != 0)
		die("cannot create the worktree: %s", git_error());
}

static void create_record(struct worktree *worktree)
{
	worktree_require_unshared(worktree);
	ready_set_pending(worktree, STEP_COPY | STEP_SETUP);
	if (has_file(worktree->source.common_dir, "reftable"))
		have_git_write_record(worktree);
	else if (!complete_restored_record(worktree))
		write_record(worktree);
	worktree_locate(worktree);
	if (!worktree->git_dir)
		die("cannot create the worktree '%s': its record has just gone; try again",
		    worktree->path);
	/* Git has copied the main checkout's, and sbx may have been started in another. */
	if (has_file(worktree->source.common_dir, "reftable")) {
		drop_file(worktree->git_dir, SPARSE_PATTERNS);
		drop_file(worktree->git_dir, WORKTREE_CONFIG);
	}
}

static bool is_joined_to_record(const struct worktree *worktree)
{
	struct repo repo = repo_open(worktree->path);

	return repo.git_dir && streq(repo.git_dir, worktree->git_dir);
}

/* The record of a deleted folder still holds its index, reflog and submodules, so it is reused. */
static void replace_folder(const struct worktree *worktree)
{
	auto_free char *dot_git = xasprintf("%s/.git\n", worktree->path);

	worktree_require_unlocked(worktree);
	ready_set_pending(worktree, STEP_COPY | STEP_SETUP);
	if (!put_file(worktree->git_dir, UNFINISHED, "\n") ||
	    !put_file(worktree->git_dir, "gitdir", dot_git))
		die_errno("cannot create the worktree '%s'", worktree->path);
	write_pointer(worktree, worktree->git_dir);
}

static NORETURN void refuse_other_head(const struct worktree *worktree)
{
	const char *operation = operation_in_progress(worktree->git_dir);
	const char *branch = worktree_branch_name(worktree), *path = shell_quote(worktree->path);
	const struct git git = worktree_git(worktree);

	if (operation)
		die("'%s' is not on its branch, because %s is in progress; finish or abort it "
		    "there",
		    worktree->path, operation);

	if (!worktree_branch_tip(worktree))
		die("the branch %s is gone, and '%s' is on '%s'; to make the branch again from "
		    "there, run: git -C %s switch -c %s",
		    branch, worktree->path,
		    git_text(&git, WORDS("symbolic-ref", "--short", "HEAD")) ?: "HEAD", path,
		    branch);

	/* Switching away from a detached HEAD would leave its commits in no ref. */
	const char *unheld = git_text(&git, WORDS("rev-list", "-1", "HEAD", "--not", "--branches",
	                                          "--tags", "--remotes", "--"));
	const char *keep =
		unheld && *unheld ? xasprintf("git -C %s branch kept-%.12s && ", path, unheld) : "";
	die("'%s' is not on its branch; to go back to it, run: %sgit -C %s switch "
	    "--no-overwrite-ignore %s",
	    worktree->path, keep, path, branch);
}

void worktree_open(struct worktree *worktree, const char *from)
{
	worktree_lock(worktree, LOCK_EXISTENCE);
	worktree_undo_removal(worktree);
	worktree_locate(worktree);
	worktree_find_state(worktree);
	if (!worktree_may_store(worktree))
		die("cannot use the repository: %s", git_error());
	/* A worktree that has left its branch is refused below, and must not get a new one. */
	if (!worktree->git_dir || worktree_is_on_branch(worktree))
		create_branch(worktree, from);
	worktree_lock(worktree, LOCK_SYNC);
	if (!worktree->git_dir)
		create_record(worktree);
	if (!is_joined_to_record(worktree))
		replace_folder(worktree);
	if (has_file(worktree->git_dir, UNFINISHED) || !has_file(worktree->git_dir, "index"))
		worktree_check_out(worktree);
	if (!worktree_is_on_branch(worktree))
		refuse_other_head(worktree);
	worktree_label_state(worktree);
	worktree_lock(worktree, LOCK_RUNNING);
	worktree_unlock(worktree, LOCK_SYNC);
	worktree_unlock(worktree, LOCK_EXISTENCE);
}
