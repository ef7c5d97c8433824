/* Naming, finding and locking worktrees. Runs outside; distrusts each worktree's files. */
#include <ctype.h>

#include "base/dirs.h"
#include "base/err.h"
#include "base/remove.h"
#include "work/worktree/internal.h"

#define NAME_LEN_MAX 100
#define LOCKS ".locks" /* one file for the repository, with a byte for each lock */

/* One that is fit for a folder, a ref and a command line alike. */
static bool is_name(const char *name)
{
	for (const char *at = name; *at; at++)
		if (!isalnum((unsigned char)*at) && (at == name || !strchr("._-", *at)))
			return false;
	return *name && strlen(name) <= NAME_LEN_MAX && !strstr(name, "..") &&
	       !has_suffix(name, ".") && !has_suffix(name, ".lock");
}

bool has_file(const char *dir, const char *name)
{
	auto_free char *path = dir ? path_join(dir, name) : NULL;

	return path && faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

bool file_holds(const char *dir, const char *name, const char *text)
{
	auto_free char *path = path_join(dir, name);
	auto_buf struct buf found = { 0 };

	return read_file(AT_FDCWD, path, strlen(text), &found) && streq(buf_str(&found), text);
}

bool put_file(const char *dir, const char *name, const char *text)
{
	if (file_holds(dir, name, text))
		return true;

	auto_free char *path = path_join(dir, name);
	auto_free char *above = path_parent(path);
	auto_close int parent = mkdirs_beneath(AT_FDCWD, above, 0777);
	return parent >= 0 && replace_file(parent, path_name(path), text, strlen(text), 0666);
}

/* The same from every checkout of the repository. */
static char *folder_of(const struct repo *source)
{
	const char *common = source->common_dir;
	bool is_main = source->top && streq(source->git_dir, common);
	auto_free char *top = is_main ? xstrdup(source->top) : repo_work_tree_of(common);

	/* A bare repository is REPO.git, or a dot folder in REPO. */
	if (!top && path_name(common)[0] == '.')
		top = path_parent(common);
	else if (!top)
		top = xstrndup(common, strlen(common) - (has_suffix(common, ".git") ? 4 : 0));
	return xasprintf("%s.worktrees", top);
}

static int by_text(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static const char *record_of(const struct repo *source, const char *path)
{
	struct repo repo = repo_open(path);

	return repo.top && repo.git_dir && streq(repo.common_dir, source->common_dir) &&
	                       !streq(repo.git_dir, repo.common_dir)
	               ? repo.git_dir
	               : NULL;
}

strings worktree_names(const struct repo *source)
{
	auto_free char *folder = folder_of(source);
	auto_dir DIR *dir = list_beneath(AT_FDCWD, folder);
	strings names = { 0 };

	for (struct dirent *entry; (entry = next_entry(dir));) {
		auto_free char *path = path_join(folder, entry->d_name);

		if (is_name(entry->d_name) && record_of(source, path))
			vec_push(&names, xstrdup(entry->d_name));
	}
	vec_sort(&names, by_text);
	return names;
}

/* The record of a worktree whose folder has been deleted. */
static char *find_orphan(const struct worktree *worktree)
{
	auto_free char *all = path_join(worktree->source.common_dir, "worktrees");
	auto_free char *dot_git = path_join(worktree->path, ".git");
	auto_dir DIR *dir = list_beneath(AT_FDCWD, all);

	for (struct dirent *entry; (entry = next_entry(dir));) {
		auto_free char *record = path_join(all, entry->d_name);
		auto_free char *pointer = repo_read_pointer(record, "gitdir", "");

		if (pointer && streq(pointer, dot_git))
			return xstrdup(record);
	}
	return NULL;
}

/* Empty, or holding only the pointer that a killed sbx wrote before the record. */
static bool is_vacant(const char *path)
{
	auto_dir DIR *dir = list_beneath(AT_FDCWD, path);

	if (!dir)
		return errno == ENOENT;
	for (struct dirent *entry; (entry = next_entry(dir));)
		if (!streq(entry->d_name, ".git") || entry->d_type == DT_DIR)
			return false;
	return true;
}

void worktree_locate(struct worktree *worktree)
{
	auto_free char *real = path_real(worktree->path);

	if (!streq(real, worktree->path))
		die("'%s' passes through a symlink; move that away", worktree->path);
	worktree->git_dir = record_of(&worktree->source, worktree->path);
	if (worktree->git_dir)
		return;
	if (!is_vacant(worktree->path))
		die("'%s' is not a worktree of this repository; choose another name, or if either "
		    "was moved, run 'git worktree repair' with that path",
		    worktree->path);
	worktree->git_dir = find_orphan(worktree);
}

struct worktree worktree_find(const struct repo *source, const char *name)
{
	auto_free char *folder = folder_of(source);
	auto_free char *owner = name_for_path(source->common_dir);

	if (!is_name(name))
		die("'%.200s' cannot name a worktree; use at most %d letters, digits, '.', '_' and "
		    "'-', as in 'fix-login'",
		    name, NAME_LEN_MAX);
	if (strchr(folder, '\n') || strchr(source->common_dir, '\n'))
		die("git cannot keep worktrees where a path has a newline; move the repository");

	struct worktree worktree = {
		.source = *source,
		.name = name,
		.branch = xasprintf(WORKTREE_BRANCHES "%s", name),
		.saved = xasprintf("refs/sbx/%s/", name),
		.path = path_join(folder, name),
		.state = xasprintf("%s/worktrees/%s/%s", own_dir_real(DIR_STATE), owner, name),
	};
	worktree.private = path_join(worktree.state, "git");
	return worktree;
}

const char *worktree_branch_name(const struct worktree *worktree)
{
	return skip_prefix(worktree->branch, "refs/heads/");
}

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
	                     name, object, old),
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

bool worktree_may_store(const struct worktree *worktree)
{
	return git_may_write(worktree->source.common_dir, WORDS("objects")) &&
	       (!worktree->git_dir || git_may_write(worktree->git_dir, WORDS("index")));
}

bool worktree_change_index(const struct worktree *worktree, const char *const *args,
                           struct buf *output)
{
	auto_free char *objects = path_join(worktree->source.common_dir, "objects");
	const struct git git = { .git_dir = worktree->git_dir,
		                 .work_tree = worktree->path,
		                 .file_max = GIT_INDEX_MAX,
		                 .writes = WORDS(worktree->git_dir, objects) };

	return worktree_may_store(worktree) && git_run(&git, args, output) == 0;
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

void worktree_drop_record(const struct worktree *worktree)
{
	auto_close int common = open_beneath(AT_FDCWD, worktree->source.common_dir, O_PATH, 0);
	auto_close int all = open_beneath(common, "worktrees", O_PATH, 0);

	if (all < 0 || !remove_tree(common, WORKTREE_DRAFT) ||
	    renameat(all, path_name(worktree->git_dir), common, WORKTREE_DRAFT) < 0 ||
	    !remove_tree(common, WORKTREE_DRAFT))
		die_errno("cannot remove '%s'", worktree->git_dir);
}

/* Closing any descriptor of the file would drop every lock, so there is only this one. */
static int locks = -1;

static int lock_control(const struct worktree *worktree, enum lock lock, int command, short type)
{
	auto_free char *key =
		xasprintf("%d %s", lock, lock == LOCK_REPOSITORY ? "" : worktree->name);
	struct digest digest = digest_sha256(key, strlen(key));

	if (locks < 0) {
		auto_free char *parent = path_parent(worktree->state);
		auto_close int dir =
			own_dir_make(DIR_STATE, path_below(own_dir_real(DIR_STATE), parent));

		locks = open_beneath(dir, LOCKS, O_RDWR | O_CREAT, 0600);
	}
	digest.hex[2 * sizeof(off_t) - 1] = '\0';

	struct flock range = { .l_type = type,
		               .l_start = (off_t)strtoull(digest.hex, NULL, 16),
		               .l_len = 1 };
	if (locks < 0 || TEMP_FAILURE_RETRY(fcntl(locks, command, &range)) < 0)
		die_errno("cannot lock '%s'", worktree->state);
	return range.l_type;
}

void worktree_lock(const struct worktree *worktree, enum lock lock)
{
	lock_control(worktree, lock, F_SETLKW, lock == LOCK_RUNNING ? F_RDLCK : F_WRLCK);
}

void worktree_unlock(const struct worktree *worktree, enum lock lock)
{
	lock_control(worktree, lock, F_SETLK, F_UNLCK);
}

bool worktree_is_running(const struct worktree *worktree)
{
	return lock_control(worktree, LOCK_RUNNING, F_GETLK, F_WRLCK) != F_UNLCK;
}

void worktree_forget_locks(void)
{
	locks = -1;
}
