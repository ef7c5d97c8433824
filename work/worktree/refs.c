/* Reading refs without git. Runs outside; distrusts every name and byte, and follows no symlink. */
#include "work/worktree/refs.h"

#include "base/fd.h"
#include "base/path.h"

#define LOOSE_SIZE_MAX 128
#define LOOSE_ENTRIES_MAX 10000
#define NAME_LEN_MAX 1024

bool is_object_name(const char *text)
{
	size_t len = strspn(text, "0123456789abcdef");

	return !text[len] && (len == 40 || len == 64) && text[strspn(text, "0")];
}

bool same_object(const char *a, const char *b)
{
	return a && b ? streq(a, b) : a == b;
}

/* The rules of git-check-ref-format(1). */
static bool is_ref_name(const char *name)
{
	static const char *const banned[] = { "..", "//", "/.", ".lock/", "@{" };

	for (const char *at = name; *at; at++)
		if ((unsigned char)*at <= ' ' || strchr("~^:?*[\\\x7f", *at))
			return false;
	for (size_t i = 0; i < ARRAY_LEN(banned); i++)
		if (strstr(name, banned[i]))
			return false;
	return skip_prefix(name, "refs/") && strlen(name) <= NAME_LEN_MAX &&
	       !has_suffix(name, ".lock") && !has_suffix(name, "/") && !has_suffix(name, ".");
}

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct ref *)a)->name, ((const struct ref *)b)->name);
}

void refs_sort(ref_list *list)
{
	vec_sort(list, by_name);
}

void refs_add(ref_list *list, const char *name, const char *object)
{
	vec_push(list, (struct ref){ xstrdup(name), xstrdup(object) });
}

void refs_parse(const char *text, ref_list *list)
{
	auto_free char *copy = xstrdup(text);

	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		const char *object = strsep(&line, " "), *name = strsep(&line, " ");

		if (!name || !is_object_name(object) || !is_ref_name(name))
			continue;
		refs_add(list, name, object);
		if (line && is_ref_name(line))
			list->at[list->len - 1].target = xstrdup(line);
	}
	refs_sort(list);
}

void refs_load(const char *dir, const char *name, ref_list *list)
{
	auto_free char *path = path_join(dir, name);
	auto_buf struct buf text = { 0 };

	if (read_file(AT_FDCWD, path, REFS_SIZE_MAX, &text))
		refs_parse(buf_str(&text), list);
}

const char *refs_get(const ref_list *list, const char *name)
{
	const struct ref key = { .name = (char *)name };
	const struct ref *found =
		list->len ? bsearch(&key, list->at, list->len, sizeof(key), by_name) : NULL;

	return found ? found->object : NULL;
}

void refs_free(ref_list *list)
{
	vec_each(ref, list) {
		free(ref->name);
		free(ref->object);
		free(ref->target);
	}
	free(list->at);
	*list = (ref_list){ 0 };
}

/* Sets errno to ENOENT if there is no such file. */
static char *read_loose(const char *git_dir, const char *name)
{
	auto_free char *path = path_join(git_dir, name);
	auto_buf struct buf text = { 0 };

	if (!read_file(AT_FDCWD, path, LOOSE_SIZE_MAX, &text))
		return NULL;
	buf_truncate(&text, strcspn(buf_str(&text), "\n"));
	errno = EINVAL;
	return is_object_name(buf_str(&text)) ? buf_take(&text) : NULL;
}

char *refs_read(const char *git_dir, const char *name)
{
	auto_refs ref_list packed = { 0 };
	char *loose = read_loose(git_dir, name);

	if (loose || errno != ENOENT)
		return loose;
	refs_load(git_dir, "packed-refs", &packed);

	const char *object = refs_get(&packed, name);
	return object ? xstrdup(object) : NULL;
}

static void walk(const char *git_dir, const char *name, ref_list *list, size_t *entries)
{
	auto_free char *path = path_join(git_dir, name);
	auto_dir DIR *dir = list_beneath(AT_FDCWD, path);

	for (struct dirent *entry; ++*entries < LOOSE_ENTRIES_MAX && (entry = next_entry(dir));) {
		auto_free char *child = xasprintf("%s/%s", name, entry->d_name);

		if (!is_ref_name(child))
			continue;

		auto_free char *object = read_loose(git_dir, child);
		if (object)
			refs_add(list, child, object);
		else if (errno == EISDIR)
			walk(git_dir, child, list, entries);
	}
}

void refs_read_loose(const char *git_dir, const char *name, ref_list *list)
{
	walk(git_dir, name, list, &(size_t){ 0 });
}
