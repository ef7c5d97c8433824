/*
 * Which folders a snapshot leaves out. A name alone does not make a folder rebuildable: `build` may
 * be a branch's folder in .git, a repository, or hold tracked files. Git's index is untrusted, and
 * all that it can do here is have a folder stored.
 */
#include <fnmatch.h>

#include "base/path.h"
#include "git/config.h"
#include "git/index.h"
#include "work/snapshot/scan.h"

void note_repository(struct scan *scan, struct scanned *folder)
{
	const struct snapshot_folder *entries = &folder->entries;

	if (streq(path_name(folder->path), ".git") ||
	    (snapshot_child(entries, "HEAD") &&
	     (snapshot_child(entries, "commondir") ||
	      (snapshot_child(entries, "objects") && snapshot_child(entries, "refs")))))
		folder->in_git_dir = true;
	if (snapshot_child(entries, ".git"))
		folder->own_work_tree.top = xstrdup(folder->path);
	else if (folder->depth == 0 && !folder->in_git_dir && scan->request->rebuildable.len)
		folder->own_work_tree.top = repo_find_top(folder->path);
	if (folder->own_work_tree.top)
		folder->work_tree = &folder->own_work_tree;
}

/* Add the folders of the index's entries. They are sorted, so most share the one before's. */
static bool add_folders(struct work_tree *tree, struct index_reader *index)
{
	auto_buf struct buf previous = { 0 };

	for (const struct index_entry *entry; (entry = index_next(index));) {
		char *slash = strrchr(entry->path, '/');
		size_t len = slash ? (size_t)(slash - entry->path) : 0;

		if (!len || (len == previous.len && memcmp(previous.data, entry->path, len) == 0))
			continue;
		buf_truncate(&previous, 0);
		buf_add(&previous, entry->path, len);

		auto_free char *folder = xstrdup(previous.data);
		while (!strmap_get(&tree->folders, folder)) {
			*strmap_put(&tree->folders, folder) = tree;
			if ((slash = strrchr(folder, '/')))
				*slash = '\0';
		}
	}
	return index->left == 0;
}

/* A split index names a second file, which has most of the entries. */
static bool add_shared_folders(struct work_tree *tree, struct index_reader *index,
                               const struct repo *repo)
{
	auto_index struct index_reader shared = { 0 };
	struct index_extension extension = { 0 };
	uint8_t name[SHA256_SIZE] = { 0 };
	struct digest digest;

	while (index_next_extension(index, &extension)) {
		if (!streq(extension.name, "link"))
			continue;
		if (fread(name, index->hash_size, 1, index->file) != 1)
			return false;
		hex_encode(digest.hex, name, index->hash_size);

		auto_free char *file = xasprintf("sharedindex.%s", digest.hex);
		return !digest.hex[strspn(digest.hex, "0")] ||
		       (index_open_part(&shared, repo, file) && add_folders(tree, &shared));
	}
	return true;
}

static bool read_index(struct work_tree *tree)
{
	auto_free char *dot_git = path_join(tree->top, ".git");
	auto_free char *pointed = repo_git_dir_at(tree->top);
	const char *git_dir = pointed ? pointed : dot_git;
	auto_free char *common_dir = repo_common_dir(git_dir);
	auto_free char *path = path_join(git_dir, "index");
	struct repo repo = { .top = tree->top, .git_dir = git_dir, .common_dir = common_dir };
	auto_index struct index_reader index = { 0 };

	/* A new repository has no index yet. */
	if (!path_exists(path, NULL))
		return errno == ENOENT;
	return common_dir && index_open(&index, &repo) && add_folders(tree, &index) &&
	       add_shared_folders(tree, &index, &repo);
}

static bool matches(const strings *patterns, const char *from_root)
{
	vec_each(given, patterns) {
		auto_free char *pattern =
			xstrndup(*given, strlen(*given) - has_suffix(*given, "/"));

		if (fnmatch(pattern + (*pattern == '/'),
		            strchr(pattern, '/') ? from_root : path_name(from_root),
		            FNM_PATHNAME) == 0)
			return true;
	}
	return false;
}

bool is_rebuildable(struct scan *scan, const struct scanned *parent, const char *path)
{
	struct work_tree *tree = parent->work_tree;
	struct snapshot_entry earlier;

	if (parent->in_git_dir || streq(path_name(path), ".git") ||
	    !matches(&scan->request->rebuildable, path_below(parent->root, path)))
		return false;

	auto_free char *dot_git = xasprintf("%s/.git", path_name(path));
	bool seen = scan->like && entry_find(scan->store, scan->like, path, &earlier);
	if ((seen && is_stored_folder(&earlier)) ||
	    faccessat(parent->fd, dot_git, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
		return false;
	if (!tree)
		return true;

	pthread_mutex_lock(&scan->index_mutex);
	if (!tree->loaded)
		tree->known = read_index(tree);
	tree->loaded = true;
	pthread_mutex_unlock(&scan->index_mutex);
	if (strmap_get(&tree->folders, path_below(tree->top, path)))
		return false;
	/* With the index unreadable, the folder is stored unless it was judged before. */
	return tree->known || (seen && earlier.state == SNAPSHOT_LEFT_OUT);
}

void work_tree_free(struct work_tree *tree)
{
	free(tree->top);
	strmap_free(&tree->folders, NULL);
}
