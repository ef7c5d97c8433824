/*
 * Whether the repository holds what is in a worktree's files. Runs outside; distrusts the files,
 * and runs no filter on them.
 */
#include "work/worktree/partial.h"

/* A FIFO in place of a .gitignore would hold git for ever. */
#define STATUS_SECONDS 60
#define ASSUME_UNCHANGED 0x8000u
#define EMPTY_DEPTH_MAX 100

/*
 * List the paths of `commit` that are missing from `folder` or differ there. A new
 * index has no times and no flags, so git reads every file. It stays as the scratch index.
 */
static bool list_differing(const struct worktree *worktree, const char *folder, const char *commit,
                           struct strmap *differing)
{
	auto_free char *index = scratch_index(worktree);
	const struct git git = { .git_dir = worktree_git(worktree).git_dir,
		                 .work_tree = folder,
		                 .index = index,
		                 .file_max = GIT_INDEX_MAX,
		                 .writes = WORDS(worktree->state),
		                 .writes_drafts = true };
	auto_buf struct buf paths = { 0 };

	if (!fill_index(worktree, &git, commit) ||
	    git_run(&git, WORDS("-c", "index.sparse=false", "ls-files", "-z", "--modified"),
	            &paths) != 0)
		return false;
	for (size_t at = 0; at < paths.len;)
		*strmap_put(differing, next_field(&paths, &at)) = differing;
	return true;
}

static bool has_other_filter(const struct git *git, const char *path)
{
	auto_buf struct buf paths = { 0 };
	auto_buf struct buf found = { 0 };
	size_t at = 0;

	buf_add(&paths, path, strlen(path) + 1);
	if (!list_filters(git, &paths, &found))
		return false;
	next_field(&found, &at);
	next_field(&found, &at);

	const char *name = next_field(&found, &at);
	return is_filter_name(name) && !streq(name, "lfs");
}

/* `line` is an entry of `git status --porcelain=v2`. */
static void judge_entry(const struct worktree *worktree, const struct git *git, const char *line,
                        struct worktree_changes *changes)
{
	char state[3] = "", staged_mode[8], file_mode[8], object[65];
	int start = 2;

	/* The path follows the fields of a changed file, of a conflict, or else a "?". */
	if (sscanf(line, "1 %2s %*s %*s %7s %7s %*s %64s%n", state, staged_mode, file_mode, object,
	           &start) == 4 ||
	    sscanf(line, "u %*s %*s %*s %*s %*s %*s %*s %*s %64s%n", object, &start) == 1)
		start++;

	auto_free char *path = path_join(worktree->path, line + start);
	bool content = streq(state, ".M") && streq(staged_mode, file_mode);

	/* Without the LFS filter, git compares the file with its pointer. */
	if (content && lfs_matches(worktree, path, object, false))
		return;
	if (streq(state, ".D") && has_file(worktree->git_dir, UNFINISHED))
		return;
	changes->files = FILES_DIRTY;
	changes->example = xstrdup(line + start);
	changes->filtered = content && has_other_filter(git, line + start);
}

static void check_flagged_files(const struct worktree *worktree, struct worktree_changes *changes)
{
	const struct repo repo = { .git_dir = worktree->git_dir,
		                   .common_dir = worktree->source.common_dir };
	auto_index struct index_reader index = { 0 };
	struct strmap differing = { 0 };
	bool compared = false;

	if (!index_open(&index, &repo))
		return;
	for (const struct index_entry *entry; (entry = index_next(&index));) {
		if (!(entry->flags & (ASSUME_UNCHANGED | SKIP_WORKTREE)) ||
		    !has_file(worktree->path, entry->path))
			continue;
		if (!compared && !list_differing(worktree, worktree->path, "HEAD", &differing)) {
			changes->files = FILES_UNKNOWN;
			return;
		}
		compared = true;

		auto_free char *path = path_join(worktree->path, entry->path);
		if (strmap_get(&differing, entry->path) &&
		    !lfs_matches(worktree, path, entry->object.hex, false)) {
			changes->files = FILES_DIRTY;
			changes->example = xstrdup(entry->path);
			return;
		}
	}
}

/* With `staged` false, only the differences between the files and the index count. */
static struct worktree_changes find_changes(const struct worktree *worktree, bool thorough,
                                            bool staged)
{
	const struct git git = { .git_dir = worktree->git_dir,
		                 .work_tree = worktree->path,
		                 .seconds = STATUS_SECONDS };
	struct worktree_changes changes = { .files = FILES_CLEAN };
	auto_buf struct buf status = { 0 };

	if (!worktree->git_dir || !has_file(worktree->path, ".git"))
		return changes;
	/* Before the first checkout has ended, git would take every file for a change. */
	if (has_file(worktree->git_dir, UNFINISHED) && !has_file(worktree->git_dir, "index"))
		return changes;
	if (promisor_run(&git,
	                 WORDS("status", "--porcelain=v2", "-z", "--no-renames", "-unormal",
	                       "--ignore-submodules=dirty"),
	                 &status) != 0)
		return (struct worktree_changes){ .files = FILES_UNKNOWN };
	for (size_t at = 0; at < status.len && changes.files == FILES_CLEAN;) {
		const char *line = next_field(&status, &at);

		/* An ordinary entry starts "1 XY", where Y is the file's state. */
		if (*line != '#' && strlen(line) > 2 && (staged || *line != '1' || line[3] != '.'))
			judge_entry(worktree, &git, line, &changes);
	}
	if (thorough && changes.files == FILES_CLEAN)
		check_flagged_files(worktree, &changes);
	return changes;
}

struct worktree_changes worktree_changes(const struct worktree *worktree, bool thorough)
{
	return find_changes(worktree, thorough, true);
}

/*
 * When a run ends, the host gets what is staged inside and the commit that git is on there, so the
 * two can be compared. Until then it may have neither.
 */
int worktree_changes_aside(const struct worktree *worktree, bool running)
{
	const struct git git = worktree_git(worktree);
	auto_free char *branch = private_branch(worktree);
	auto_free char *name = branch ? xasprintf("refs/heads/%s", branch) : xstrdup("HEAD");
	auto_free char *head = refs_read(worktree->private, name);
	int status =
		head ? promisor_run(&git, WORDS("diff-index", "--cached", "--quiet", head, "--"),
	                            NULL)
		     : -1;

	if (status != 0)
		return status == 1 && !running ? FILES_DIRTY : FILES_UNKNOWN;

	struct worktree_changes changes = find_changes(worktree, false, false);
	free(changes.example);
	return changes.files;
}

static void delete_empty_folders(int parent, const char *name, int depth)
{
	auto_dir DIR *dir = depth < EMPTY_DEPTH_MAX ? list_beneath(parent, name) : NULL;

	/* A nested repository needs its empty folders. */
	if (!dir || (depth > 0 && faccessat(dirfd(dir), ".git", F_OK, AT_SYMLINK_NOFOLLOW) == 0) ||
	    faccessat(dirfd(dir), "HEAD", F_OK, AT_SYMLINK_NOFOLLOW) == 0)
		return;
	for (struct dirent *entry; (entry = next_entry(dir));)
		if (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN)
			delete_empty_folders(dirfd(dir), entry->d_name, depth + 1);
	if (depth > 0)
		unlinkat(parent, name, AT_REMOVEDIR);
}

bool delete_stored_files(const struct worktree *worktree, const char *folder, const char *commit)
{
	const struct repo repo = { .git_dir = worktree->state,
		                   .common_dir = worktree->source.common_dir };
	auto_index struct index_reader index = { 0 };
	struct strmap differing = { 0 };

	if (!list_differing(worktree, folder, commit, &differing))
		return false;
	if (!index_open_part(&index, &repo, SCRATCH_INDEX))
		return git_fail("cannot read the list of files");
	for (const struct index_entry *entry; (entry = index_next(&index));) {
		auto_free char *path = path_join(folder, entry->path);

		if (entry->stamp.mode != GIT_MODE_SUBMODULE &&
		    (!strmap_get(&differing, entry->path) ||
		     lfs_matches(worktree, path, entry->object.hex, true)))
			drop_file(folder, entry->path);
	}
	delete_empty_folders(AT_FDCWD, folder, 0);
	return true;
}
