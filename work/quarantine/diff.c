/* Showing what is in quarantine against the host's files. Names and contents are foreign text. */
#include "base/err.h"
#include "base/path.h"
#include "work/quarantine.h"
#include "work/tree/files.h"
#include "work/tree/patch.h"

#define FILE_SIZE_MAX (16 << 20)
#define DEPTH_MAX 32

/* Escaped even in a pipe, since a pager would pass control characters on. Tabs stay. */
static void print_patch(const struct buf *patch)
{
	auto_buf struct buf out = { 0 };

	patch_escape(&out, patch);
	fputs(buf_str(&out), stdout);
}

static void free_version(struct version *version)
{
	buf_free(&version->content);
}

/* A folder, a pipe or nothing at all gives a version of mode 0. */
static bool load_version(const char *path, struct version *version)
{
	struct stat st;

	if (lstat(path, &st) < 0)
		return errno == ENOENT || errno == ENOTDIR;
	version->mode = patch_mode(st.st_mode);
	errno = EFBIG;
	return !version->mode || (st.st_size <= FILE_SIZE_MAX &&
	                          read_content(AT_FDCWD, path, FILE_SIZE_MAX, &version->content));
}

static bool cannot_show(const char *name)
{
	say("cannot show '%s': %s; 'sbx restore --list' says where it is", name, strerror(errno));
	return false;
}

static int by_name(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

static bool is_folder(const char *path)
{
	struct stat st;

	return path && lstat(path, &st) == 0 && S_ISDIR(st.st_mode);
}

/* Add the names in `path`, if that is a folder. */
static bool list_names(const char *path, strings *names)
{
	if (!is_folder(path))
		return true;

	auto_dir DIR *dir = list_beneath(AT_FDCWD, path);
	for (struct dirent *entry; (entry = next_entry(dir));)
		vec_push(names, xstrdup(entry->d_name));
	return dir;
}

/* `held` is NULL for a deletion. Of a held folder, only its own files are compared. */
static bool show(const struct quarantine *kept, const char *path, const char *held, int depth)
{
	__attribute__((cleanup(free_version))) struct version before = { 0 }, after = { 0 };
	const char *relative = path_below(kept->workspace, path);
	const char *name = relative && *relative ? relative : path + 1;
	auto_buf struct buf patch = { 0 };
	strings names = { 0 };

	if (depth > DEPTH_MAX) {
		errno = ELOOP;
		return cannot_show(name);
	}
	if (!load_version(path, &before) || (held && !load_version(held, &after)) ||
	    !list_names(is_folder(held) ? held : path, &names))
		return cannot_show(name);
	if (before.mode || after.mode)
		patch_format(&patch, name, &before, &after, 0);
	print_patch(&patch);

	bool complete = true;
	vec_sort(&names, by_name);
	vec_each(entry, &names) {
		auto_free char *inner = path_join(path, *entry);
		auto_free char *inner_held = is_folder(held) ? path_join(held, *entry) : NULL;

		complete = show(kept, inner, inner_held, depth + 1) && complete;
		free((char *)*entry);
	}
	free(names.at);
	return complete;
}

bool quarantine_diff(const struct quarantine *kept)
{
	struct strmap seen = { 0 };
	bool complete = true;

	print_line("# sbx restore %s", kept->label);
	vec_each(item, &kept->items) {
		void **first = strmap_put(&seen, item->path);

		if (*first)
			continue;
		*first = item;
		complete =
			show(kept, item->path, item->deletion ? NULL : item->held, 0) && complete;
	}
	return complete;
}
