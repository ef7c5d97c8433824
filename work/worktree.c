/* Naming and finding worktrees. Runs outside; distrusts each worktree's files. */
#include <ctype.h>

#include "base/dirs.h"
#include "base/err.h"
#include "work/worktree/internal.h"

#define NAME_LEN_MAX 100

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
