/* Naming and finding worktrees. Runs outside; distrusts each worktree's files. */
#include <ctype.h>

#include "base/dirs.h"
#include "base/err.h"
#include "base/escape.h"
#include "base/remove.h"
#include "work/worktree/internal.h"

#define NAME_LEN_MAX 100

bool worktree_is_name(const char *name)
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

void drop_file(const char *dir, const char *name)
{
	auto_free char *path = path_join(dir, name);
	auto_free char *above = path_parent(path);
	auto_close int parent = open_beneath(AT_FDCWD, above, O_PATH | O_DIRECTORY, 0);

	unlinkat(parent, path_name(path), 0);
}

bool drop_tree(const char *path)
{
	auto_free char *above = path_parent(path);
	auto_close int parent = open_beneath(AT_FDCWD, above, O_PATH | O_DIRECTORY, 0);

	return parent < 0 ? errno == ENOENT : remove_tree(parent, path_name(path));
}

char *path_beside(const char *path, const char *suffix)
{
	auto_free char *parent = path_parent(path);

	return xasprintf("%s/.%s.%s", parent, path_name(path), suffix);
}

bool is_disk_full(int error)
{
	return error == ENOSPC || error == EDQUOT;
}

void free_strings(strings *list)
{
	vec_each(text, list)
		free((char *)*text);
	free(list->at);
	*list = (strings){ 0 };
}

const char *operation_in_progress(const char *git_dir)
{
	static const char *const signs[][2] = {
		{ "rebase-merge", "a rebase" },
		{ "rebase-apply", "a rebase or 'git am'" },
		{ "MERGE_HEAD", "a merge" },
		{ "MERGE_AUTOSTASH", "a merge" },
		{ "CHERRY_PICK_HEAD", "a cherry-pick" },
		{ "REVERT_HEAD", "a revert" },
		{ "sequencer", "a cherry-pick or revert" },
		{ "BISECT_LOG", "a bisect" },
	};

	for (size_t i = 0; i < ARRAY_LEN(signs); i++)
		if (has_file(git_dir, signs[i][0]))
			return signs[i][1];
	return NULL;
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
	return xasprintf("%s" WORKTREES_SUFFIX, top);
}

int by_text(const void *a, const void *b)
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

		if (worktree_is_name(entry->d_name) && record_of(source, path))
			vec_push(&names, xstrdup(entry->d_name));
	}
	vec_sort(&names, by_text);
	return names;
}

char *worktree_draft_top(const struct worktree *worktree)
{
	auto_free char *draft = path_beside(worktree->path, "new");

	return xasprintf("%s/sbx-%s", draft, worktree->name);
}

char *worktree_record_for(const struct worktree *worktree, const char *folder)
{
	auto_free char *all = path_join(worktree->source.common_dir, "worktrees");
	auto_free char *dot_git = path_join(folder, ".git");
	auto_dir DIR *dir = list_beneath(AT_FDCWD, all);

	for (struct dirent *entry; (entry = next_entry(dir));) {
		auto_free char *record = path_join(all, entry->d_name);
		auto_free char *pointer = repo_read_pointer(record, "gitdir", "");

		if (pointer && streq(pointer, dot_git))
			return xstrdup(record);
	}
	return NULL;
}

/* The record of a worktree whose folder has been deleted, or is still a draft. */
static char *find_orphan(const struct worktree *worktree)
{
	auto_free char *draft = worktree_draft_top(worktree);

	return worktree_record_for(worktree, worktree->path)
	               ?: worktree_record_for(worktree, draft);
}

/*
 * Whether the folder points to a record of this repository that does not exist: sbx was killed
 * before it wrote one, git has pruned it, or `sbx restore` has brought the folder back.
 */
static bool has_lost_its_record(const struct worktree *worktree)
{
	auto_free char *all = path_join(worktree->source.common_dir, "worktrees");
	auto_free char *record = repo_git_dir_at(worktree->path);
	auto_free char *parent = record ? path_parent(record) : NULL;

	if (!parent || !streq(parent, all))
		return false;

	/* A new record may have the name of the lost one. */
	auto_free char *orphan = has_file(record, "gitdir") ? find_orphan(worktree) : NULL;
	return !has_file(record, "gitdir") || (orphan && streq(orphan, record));
}

/* Missing, empty, or holding only a pointer. */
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
	if (!is_vacant(worktree->path) && !has_lost_its_record(worktree))
		worktree_refuse_folder(worktree);
	worktree->git_dir = find_orphan(worktree);
}

struct worktree worktree_find(const struct repo *source, const char *name)
{
	auto_free char *folder = folder_of(source);
	auto_free char *owner = name_for_path(source->common_dir);

	if (!worktree_is_name(name))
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

const char *worktree_git_command(const struct worktree *worktree)
{
	static char *command; /* a process works on one repository */
	const struct repo *source = &worktree->source;

	if (!command) {
		/* Not the checkout that is being removed, if sbx was started there. */
		bool usable = source->top && !streq(source->top, worktree->path);
		auto_free char *quoted = shell_quote(usable ? source->top : source->common_dir);

		command = xasprintf("git -C %s", quoted);
	}
	return command;
}
