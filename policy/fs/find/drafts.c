/* Finding the drafts of hidden files. Runs outside, and distrusts the names in each folder. */
#include "policy/fs/find/drafts.h"

#include <fnmatch.h>

#include "base/fd.h"

bool draft_matches(const char *pattern, const char *file, const char *name)
{
	const char *mark = strstr(pattern, DRAFT_MARK);
	auto_buf struct buf glob = { 0 };

	buf_add(&glob, pattern, (size_t)(mark - pattern));
	for (const char *c = file; *c; c++) {
		if (strchr("\\*?[", *c))
			buf_putc(&glob, '\\');
		buf_putc(&glob, *c);
	}
	buf_puts(&glob, mark + strlen(DRAFT_MARK));
	return !streq(name, file) && fnmatch(glob.data, name, 0) == 0;
}

static bool is_draft_of(const struct policy *policy, const struct hidden_file *file,
                        const char *name)
{
	/* Every draft has the file's name within its own, which rules out most names cheaply. */
	if (!strstr(name, path_name(file->path)))
		return false;
	vec_each(pattern, &policy->fs.drafts)
		if (draft_matches(*pattern, path_name(file->path), name))
			return true;
	return false;
}

/* A symlink is not hidden itself, but an editor may put drafts beside it as well. */
static bool is_hidden(const struct view *view, const char *path, bool link)
{
	auto_free char *real = link ? path_real(path) : NULL;

	return view_decide(view, link ? real : path).hide != NULL;
}

/* Whether an "unhide" line names this very path. */
static bool is_excepted(const struct view *view, const char *path)
{
	vec_each(place, &view->places)
		if (place->rule->kind == PATH_UNHIDE && streq(place->path, path))
			return true;
	return false;
}

/* The index of the first hidden file whose folder does not sort before `dir`. */
static size_t first_in(const struct view *view, const char *dir)
{
	size_t low = 0, high = view->hidden_files.len;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (strcmp(view->hidden_files.at[middle].dir, dir) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static const struct hidden_file *find_owner(const struct policy *policy, size_t first,
                                            const char *dir, const char *name)
{
	const struct view *view = &policy->view;

	for (size_t i = first; i < view->hidden_files.len; i++) {
		const struct hidden_file *file = &view->hidden_files.at[i];

		if (!streq(file->dir, dir))
			break;
		if (is_draft_of(policy, file, name) && is_hidden(view, file->path, file->link))
			return file;
	}
	return NULL;
}

const struct hidden_file *draft_owner(const struct policy *policy, const char *path)
{
	auto_free char *dir = path_parent(path);
	const struct hidden_file *file =
		find_owner(policy, first_in(&policy->view, dir), dir, path_name(path));

	return file && !is_excepted(&policy->view, path) ? file : NULL;
}

static int by_folder(const void *a, const void *b)
{
	return strcmp(((const struct hidden_file *)a)->dir, ((const struct hidden_file *)b)->dir);
}

/* Only files in folders that the sandbox can see count: most defaults are in the private home. */
void drafts_list_files(struct view *view)
{
	vec_each(place, &view->places) {
		if (place->rule->kind != PATH_HIDE || S_ISDIR(place->mode))
			continue;

		struct path_decision folder = view_decide_above(view, place);
		if (folder.host && folder.access != ACCESS_HIDDEN)
			vec_push(&view->hidden_files,
			         (struct hidden_file){ .dir = path_parent(place->path),
			                               .path = place->path,
			                               .rule = place->rule,
			                               .exists = place->mode != 0,
			                               .link = place->link });
	}
	vec_sort(&view->hidden_files, by_folder);
}

/* A draft is hidden as firmly as its file, and messages cite the line that hides the file. */
static void search_folder(struct policy *policy, size_t first)
{
	const char *folder = policy->view.hidden_files.at[first].dir;
	auto_dir DIR *dir = list_beneath(AT_FDCWD, folder);

	for (const struct dirent *entry; (entry = next_entry(dir));) {
		const struct hidden_file *file = find_owner(policy, first, folder, entry->d_name);
		auto_free char *path = file ? path_join(folder, entry->d_name) : NULL;
		struct stat st;

		if (!file || !path_exists(path, &st) || !S_ISREG(st.st_mode) ||
		    is_excepted(&policy->view, path))
			continue;

		struct path_rule *rule = policy_add_path(policy, PATH_HIDE, path, NULL);
		rule->from = file->rule->from;
		rule->draft_of = file->path;
		rule->derived = true;
	}
}

void drafts_add_rules(struct policy *policy)
{
	const struct view *view = &policy->view;

	drafts_list_files(&policy->view);
	for (size_t i = 0; i < view->hidden_files.len; i++)
		if (!i || !streq(view->hidden_files.at[i].dir, view->hidden_files.at[i - 1].dir))
			search_folder(policy, i);
}
