/*
 * Reading a few named values from a program's settings. Runs outside. The parsers copy what they
 * read to the heap, credentials included, so they run in a short-lived child.
 */
#include "policy/toolconfig/lookup.h"

#include <sys/mman.h>

#include "base/dirs.h"
#include "base/err.h"
#include "base/fd.h"
#include "base/spawn.h"
#include "policy.h"
#include "policy/fs/writable.h"

#define FILE_SIZE_MAX (64 << 20)
#define PRUNED_SIZE_MIN (64 << 10)

struct collector {
	const char *keys;
	struct lookup_values *values;
};

static void *map(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
	                    MAP_PRIVATE | MAP_POPULATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		die_errno("cannot make room for a settings file");
	return memory;
}

static struct lookup_values *new_values(const char *problem)
{
	struct lookup_values *values = shared_alloc(sizeof(*values));

	values->problem = problem;
	return values;
}

void lookup_values_free(struct lookup_values *values)
{
	shared_free(values);
}

static void collect(const char *name, const char *text, void *data)
{
	const struct collector *collector = data;
	struct lookup_values *values = collector->values;
	struct lookup_value *value = &values->at[values->len];

	if (!key_is_listed(name, collector->keys))
		return;
	if (values->len == LOOKUP_VALUES_MAX)
		values->problem = "it has more than 256 settings about providers";
	else if (!memccpy(value->name, name, '\0', sizeof(value->name)) ||
	         !memccpy(value->text, text, '\0', sizeof(value->text)))
		values->problem = "a setting's name is over 255 bytes, or its value over 16 KiB";
	else
		values->len++;
}

static void collect_strings(json_t *value, const char *name, struct collector *collector)
{
	const char *key;
	json_t *member;

	if (json_is_string(value))
		collect(name, json_string_value(value), collector);
	for (size_t i = 0; i < json_array_size(value); i++)
		collect_strings(json_array_get(value, i), name, collector);
	json_object_foreach(value, key, member)
	{
		auto_free char *below = xasprintf("%s%s%s", name, *name ? "." : "", key);

		collect_strings(member, below, collector);
	}
}

/* Returns false if the text is malformed. */
static bool collect_all(const struct lookup_query *query, const char *text,
                        struct collector *collector)
{
	if (!query->parse)
		return query->scan(text, collect, collector);

	json_auto_t *root = query->parse(text, NULL);
	collect_strings(root, "", collector);
	return root != NULL;
}

/* Most files hold the last part of no key, and need not be parsed, or even be well formed. */
static bool mentions_a_key(const char *text, const char *keys)
{
	auto_free char *copy = xstrdup(keys);

	for (char *rest = copy, *key; (key = strsep(&rest, " "));) {
		/* For all the keys of a table, the table's own name will do. */
		if (has_suffix(key, ".*"))
			key[strlen(key) - strlen(".*")] = '\0';

		const char *last = strrchr(key, '.') ? strrchr(key, '.') + 1 : key;

		if (*last && (strpbrk(last, "*?[") || strstr(text, last)))
			return true;
	}
	return false;
}

/* JSON without the tables and lists that none of the keys is in; NULL if it is malformed. */
static char *pruned_json(const char *text, const char *keys)
{
	json_auto_t *root = tree_parse_json(text, &(struct tree_scope){ .keep = keys });
	struct buf pruned = { 0 };

	if (!root)
		return NULL;
	tree_print_json(root, &pruned);
	return buf_take(&pruned);
}

static struct lookup_values *lookup_in_text(const struct lookup_query *query, const char *text)
{
	/* One pass that prunes a large file is quicker than a search of it for each key. */
	bool prunes = query->scan == scan_json && strnlen(text, PRUNED_SIZE_MIN) == PRUNED_SIZE_MIN;

	text = skip_prefix(text, "\xef\xbb\xbf") ?: text;
	if (!prunes && !mentions_a_key(text, query->keys))
		return NULL;

	struct lookup_values *values = new_values(NULL);
	int status;
	if (fork_and_wait(&status)) {
		struct collector collector = { .keys = query->keys, .values = values };

		text = (prunes ? pruned_json(text, query->keys) : NULL) ?: text;
		if (mentions_a_key(text, query->keys) && !collect_all(query, text, &collector))
			values->problem = "it is malformed";
		_exit(0);
	}
	if (status != 0)
		values->problem = "the process that reads it failed";
	return values;
}

struct lookup_values *lookup_settings(const struct lookup_query *query)
{
	struct stat st;

	if (!query->path)
		return lookup_in_text(query, query->text);
	/* The program outside could not read these either. A hidden file is a device. */
	if (stat(query->path, &st) < 0 || access(query->path, R_OK) < 0)
		return errno == ENOENT || errno == ENOTDIR || errno == EACCES || errno == ELOOP
		               ? NULL
		               : new_values(strerror(errno));
	if (!S_ISREG(st.st_mode))
		return NULL;
	if (st.st_size > FILE_SIZE_MAX)
		return new_values("it is larger than 64 MiB");

	/* Settings are often links into a folder of dotfiles, so links are followed. */
	auto_close int fd = open(query->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &st) < 0)
		return new_values(strerror(errno));

	size_t size = st.st_size < FILE_SIZE_MAX ? (size_t)st.st_size : FILE_SIZE_MAX;
	/* The text must not stay in memory that init inherits. A small file is not mapped. */
	char small[4096] = "", *text = size < sizeof(small) ? small : map(size + 1);
	struct lookup_values *values = pread(fd, text, size, 0) < 0 ? new_values(strerror(errno))
	                                                            : lookup_in_text(query, text);
	if (text == small)
		explicit_bzero(small, size);
	else
		munmap(text, size + 1);
	return values;
}

bool settings_are_steerable(const struct policy *policy, const char *settings_file)
{
	struct writable untrusted = untrusted_trees(policy);
	bool steerable = sandbox_can_modify(&untrusted, settings_file);

	free(untrusted.trees.at);
	return steerable;
}

/* The absolute path that a setting holds, or NULL: it may also be "true", say. */
static char *path_in_file(const struct policy *policy, const struct tool_settings *tool,
                          const char *file, const char *key)
{
	auto_free char *variable = settings_file_variable(file);
	auto_free char *path = settings_file_path(file, variable ? getenv(variable) : NULL);
	scan_fn *scan = tool->format && tool->format->scan ? tool->format->scan : scan_lines;
	struct lookup_values *values = path && *path == '/'
	                                       ? lookup_settings(&(struct lookup_query){
							 .path = path, .scan = scan, .keys = key })
	                                       : NULL;
	const char *value = values && values->len ? values->at[values->len - 1].text : "";
	char *found = skip_prefix(value, "~/") ? path_join(home_dir(), value + 2)
	              : *value == '/'          ? xstrdup(value)
	                                       : NULL;

	lookup_values_free(values);
	if (!found || !settings_are_steerable(policy, path))
		return found;
	free(found);
	return NULL;
}

char *path_in_settings(const struct policy *policy, const char *where)
{
	const char *colon = strchr(where, ':');
	auto_free char *name = xstrndup(where, (size_t)(colon - where));
	const struct tool_settings *tool = tool_settings_find(policy, name);
	char *path = NULL;

	for (size_t i = 0; tool && !path && i < tool->files.len; i++)
		path = path_in_file(policy, tool, tool->files.at[i], colon + 1);
	return path;
}
