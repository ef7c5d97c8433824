/* Finding and reading profiles. Runs outside; distrusts any that is in the workspace. */
#include "policy/profile/profiles.h"

#include "base/dirs.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/spawn.h"
#include "policy/fs/writable.h"
#include "policy/profile/expand.h"
#include "policy/profile/ini.h"
#include "policy/profile/keys.h"

#define EXTENDS_DEPTH_MAX 16
#define PROFILES_MAX 256
#define SEARCH_DIRS 2

static const struct {
	const char *name, *text;
} builtins[] = {

#include "profiles.inc"
};

static char *search_dir(int index)
{
	return path_join(index ? "/etc/sbx" : own_dir(DIR_CONFIG), "profiles");
}

static int by_text(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

strings profile_names(void)
{
	strings names = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(builtins); i++)
		vec_push(&names, builtins[i].name);
	for (int i = 0; i < SEARCH_DIRS; i++) {
		auto_free char *path = search_dir(i);
		auto_dir DIR *dir = opendir(path);

		for (struct dirent *entry; (entry = next_entry(dir));) {
			if (entry->d_name[0] == '.' || !has_suffix(entry->d_name, ".ini"))
				continue;
			entry->d_name[strlen(entry->d_name) - strlen(".ini")] = '\0';
			if (!strings_contain(&names, entry->d_name))
				vec_push(&names, xstrdup(entry->d_name));
		}
	}
	vec_sort(&names, by_text);
	return names;
}

struct profile profile_builtin(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(builtins); i++)
		if (streq(builtins[i].name, name))
			return (struct profile){ .label = xasprintf("built-in %s", name),
				                 .text = builtins[i].text,
				                 .len = strlen(builtins[i].text) };
	return (struct profile){ 0 };
}

const char *profile_builtin_text(size_t index)
{
	return index < ARRAY_LEN(builtins) ? builtins[index].text : NULL;
}

bool profile_exists(const char *name)
{
	for (int i = 0; i < SEARCH_DIRS; i++) {
		auto_free char *dir = search_dir(i);
		auto_free char *path = xasprintf("%s/%s.ini", dir, name);

		if (access(path, F_OK) == 0)
			return true;
	}
	return profile_builtin(name).label != NULL;
}

static const char *why_unreadable(int error)
{
	if (error == EFBIG)
		return "it is larger than 1 MiB";
	return error == EINVAL ? "it is not a regular file" : strerror(error);
}

#define PIPED_MAX 16

/* What was read from each pipe, in memory that forks share; NULL unless that was asked for. */
static struct piped {
	char path[32];
	size_t len;
	char text[PROFILE_SIZE_MAX];
} * piped;

void profile_remember_pipes(void)
{
	piped = shared_alloc(PIPED_MAX * sizeof(*piped));
}

static bool read_pipe(const char *path, struct buf *text)
{
	struct piped *slot = piped;

	while (slot && slot < piped + PIPED_MAX && *slot->path && !streq(slot->path, path))
		slot++;
	errno = EMFILE;
	if (slot && (slot == piped + PIPED_MAX || strlen(path) >= sizeof(slot->path)))
		return false;
	if (slot && *slot->path) {
		buf_add(text, slot->text, slot->len);
		return true;
	}

	auto_close int pipe = open(path, O_RDONLY | O_CLOEXEC);
	if (pipe < 0 || !read_all(pipe, PROFILE_SIZE_MAX, text))
		return false;
	if (slot) {
		memcpy(slot->path, path, strlen(path));
		memcpy(slot->text, buf_str(text), text->len);
		slot->len = text->len;
	}
	return true;
}

bool profile_open(const char *path, const char *workspace, struct profile *profile,
                  struct error *error)
{
	auto_resolved struct resolved file = path_resolve(path);
	struct buf text = { 0 };
	bool done;

	/* A dangling link is a profile that cannot be read. */
	if ((file.error == ENOENT || file.error == ENOTDIR) &&
	    faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) < 0)
		return false;
	if (writable_link(&(struct writable){ .tree = workspace }, &file) &&
	    !path_below(workspace, file.real))
		return origin_fail(error, NULL,
		                   "%s: the profile is a symlink that leaves the "
		                   "workspace; copy the file "
		                   "there",
		                   path);

	if (path_below("/dev/fd", path) || path_below("/proc/self/fd", path))
		done = read_pipe(path, &text);
	else
		done = read_file(AT_FDCWD, file.real, PROFILE_SIZE_MAX, &text);
	if (!done)
		return origin_fail(error, NULL,
		                   "%s: cannot read the profile: %s; mend or remove it", path,
		                   why_unreadable(errno));
	*profile =
		(struct profile){ .path = xstrdup(path), .text = buf_str(&text), .len = text.len };
	profile->label = profile->path;
	return true;
}

static bool is_file_reference(const char *reference)
{
	return strchr(reference, '/') || has_suffix(reference, ".ini");
}

static bool find(const struct reading *reading, const char *reference, const char *base,
                 const struct origin *from, struct profile *profile, struct error *error)
{
	const char *current = reading->open.len ? reading->open.at[reading->open.len - 1] : "";

	if (is_file_reference(reference)) {
		const char *in_home = skip_prefix(reference, "~/");
		auto_free char *path =
			in_home ? path_join(home_dir(), in_home) : path_join(base, reference);

		if (profile_open(path, reading->workspace, profile, error))
			return true;
		return origin_fail(error, from, "there is no profile file '%s'; check the path",
		                   path);
	}
	*profile = profile_builtin(reference);
	for (int i = 0; i < SEARCH_DIRS; i++) {
		auto_free char *dir = search_dir(i);
		auto_free char *path = xasprintf("%s/%s.ini", dir, reference);

		/* A user's profile may extend the built-in one that it replaces. */
		if (profile->label && streq(path, current))
			continue;
		if (profile_open(path, NULL, profile, error) || error->text)
			return !error->text;
	}
	if (profile->label)
		return true;

	strings names = profile_names();
	return origin_fail(error, from,
	                   "there is no profile named '%.200s'; did you mean '%s'? "
	                   "('sbx profiles' lists them)",
	                   reference, nearest_name(reference, &names));
}

bool profile_find(const char *reference, const char *base, const struct origin *from,
                  struct profile *profile, struct error *error)
{
	return find(&(struct reading){ 0 }, reference, base, from, profile, error);
}

bool profile_read_each(struct reading *reading, const struct setting *list, const char *base,
                       struct error *error)
{
	settings items = { 0 };

	if (!setting_expand(list, base, &items, error))
		return false;
	vec_each(item, &items) {
		struct profile profile;

		if (!find(reading, item->value, base, &item->from, &profile, error))
			return false;
		if (strings_contain(&reading->open, profile.label))
			return setting_fail(error, item,
			                    "'%s' extends itself in a loop; remove this line",
			                    profile.label);
		if (reading->open.len == EXTENDS_DEPTH_MAX || reading->profiles.len == PROFILES_MAX)
			return setting_fail(
				error, item,
				"profiles may nest %d deep and number %d; is there a loop?",
				EXTENDS_DEPTH_MAX, PROFILES_MAX);
		if (is_file_reference(item->value))
			buf_puts(&reading->pinned, digest_sha256(profile.text, profile.len).hex);
		if (!profile_read(reading, &profile, error))
			return false;
	}
	free(items.at);
	return true;
}

bool profile_read(struct reading *reading, const struct profile *profile, struct error *error)
{
	settings lines = { 0 };

	vec_each(earlier, &reading->profiles)
		if (streq(earlier->label, profile->label))
			return true;

	auto_free char *base = path_parent(profile->path ? profile->path : "/");
	vec_push(&reading->profiles, *profile);
	vec_push(&reading->open, profile->label);
	if (!ini_read(profile->text, profile->len,
	              (struct origin){ .file = profile->label, .layer = reading->layer }, &lines,
	              error))
		return false;
	vec_each(line, &lines)
		if (line->key == &profile_keys[KEY_EXTENDS] &&
		    !profile_read_each(reading, line, base, error))
			return false;
	reading->open.len--;
	/* The default profile comes first, and has a thousand lines. */
	if (!reading->lines.at) {
		reading->lines = lines;
		return true;
	}
	vec_each(line, &lines)
		vec_push(&reading->lines, *line);
	free(lines.at);
	return true;
}
