/*
 * Globs. Runs outside, on trees that a sandbox may have shaped, so the walk is bounded and "**"
 * follows no symlink. A wildcard matches a leading dot.
 */
#include "policy/fs/glob.h"

#include <fnmatch.h>

#include "base/fd.h"
#include "base/inside_sbx.h"
#include "base/path.h"

#define GLOB_DEPTH_MAX 128
#define GLOB_ENTRIES_MAX 5000000

/* A rule, and what is left of its pattern in the directory at hand. */
struct position {
	const struct path_rule *rule;
	const char *rest;
};

typedef VEC(struct position) positions;

/* A rule with a glob, and the patterns that the walk from its folder looks for. */
struct start {
	const struct path_rule *rule;
	size_t len; /* of the rule's path */
	bool deep;  /* its walk goes to every depth */
	positions positions;
};

typedef VEC(struct start) starts;

struct walk {
	glob_matches matches;
	size_t entries;
	struct error *error; /* ends the walk */
};

static void add_position(positions *list, const struct path_rule *rule, const char *rest)
{
	const char *without = skip_prefix(rest, "**/");

	vec_each(known, list)
		if (known->rest == rest)
			return;
	vec_push(list, (struct position){ rule, rest });
	if (without)
		add_position(list, rule, without);
}

/* Compare one part of a glob with one of a path. A name such as "[id]" also matches itself. */
static bool part_matches(const char *part, size_t len, const char *path, size_t name_len)
{
	char pattern[NAME_MAX + 1], name[NAME_MAX + 1];

	if (len > NAME_MAX || name_len > NAME_MAX || (!strchr("*?[\\", *part) && *part != *path))
		return false;
	*(char *)mempcpy(pattern, part, len) = '\0';
	*(char *)mempcpy(name, path, name_len) = '\0';
	return streq(pattern, name) || fnmatch(pattern, name, 0) == 0;
}

bool glob_covers(const char *glob, const char *path)
{
	size_t glob_len = strcspn(glob, "/"), len = strcspn(path, "/");
	const char *next = path + len + (path[len] == '/');

	if (!*glob || !*path)
		return !*glob;
	if (skip_prefix(glob, "**/"))
		return glob_covers(glob + strlen("**/"), path) || glob_covers(glob, next);
	return part_matches(glob, glob_len, path, len) &&
	       glob_covers(glob + glob_len + (glob[glob_len] == '/'), next);
}

bool glob_passes(const char *glob, const char *path)
{
	size_t glob_len = strcspn(glob, "/"), len = strcspn(path, "/");

	if (!*glob || !*path || skip_prefix(glob, "**/"))
		return *glob;
	return part_matches(glob, glob_len, path, len) &&
	       glob_passes(glob + glob_len + (glob[glob_len] == '/'),
	                   path + len + (path[len] == '/'));
}

static bool is_directory(DIR *dir, const struct dirent *entry, bool follow)
{
	struct stat st;

	if (entry->d_type != DT_UNKNOWN && (entry->d_type != DT_LNK || !follow))
		return entry->d_type == DT_DIR;
	/* What cannot be examined is visited, and judged there. */
	if (note_trouble(fstatat(dirfd(dir), entry->d_name, &st, follow ? 0 : AT_SYMLINK_NOFOLLOW) <
	                 0))
		return errno == EACCES;
	return S_ISDIR(st.st_mode);
}

static void add_match(struct walk *walk, const struct path_rule *rule, const char *dir,
                      const char *name)
{
	if (walk->matches.len == GLOB_MATCHES_MAX)
		origin_fail(walk->error, &rule->from,
		            "the globs match more than %d paths; name their folders instead",
		            GLOB_MATCHES_MAX);
	else
		vec_push(&walk->matches, (struct glob_match){ rule, path_join(dir, name) });
}

/* A sandbox could take away a folder's permissions in one run, and restore them in the next. */
static void check_unopened(struct walk *walk, const struct path_rule *rule, const char *path,
                           int error)
{
	struct stat st;

	if (error == ENOENT || error == ENOTDIR)
		return;
	if (error == ENAMETOOLONG && rule->from.layer != LAYER_DEFAULT)
		origin_fail(walk->error, &rule->from,
		            "cannot search '%.200s...': %s; start the glob elsewhere", path,
		            strerror(error));

	auto_resolved struct resolved found = path_resolve(path);
	/* An outer sandbox closes the folders that it hides. */
	if (found.error
	            ? found.error == EACCES && path_own_folder_blocks(found.real) && !inside_sbx()
	            : stat(path, &st) == 0 && st.st_uid == geteuid())
		origin_fail(walk->error, &rule->from,
		            "cannot search '%s': %s; mend its permissions, or those of "
		            "the folders above it",
		            path, strerror(error));
}

static void visit(struct walk *walk, const char *path, const positions *here, int depth)
{
	auto_dir DIR *dir = opendir(path);
	const struct path_rule *first = here->at[0].rule;

	if (note_trouble(!dir))
		check_unopened(walk, first, path, errno);
	for (struct dirent *entry; !walk->error->text && (entry = next_entry(dir));) {
		positions below = { 0 };

		if (++walk->entries > GLOB_ENTRIES_MAX || depth > GLOB_DEPTH_MAX) {
			origin_fail(walk->error, &first->from,
			            "the search for '%s' passed %d files or %d levels at '%s'; "
			            "start the glob lower down",
			            first->glob, GLOB_ENTRIES_MAX, GLOB_DEPTH_MAX, path);
			return;
		}
		vec_each(at, here) {
			size_t len = strcspn(at->rest, "/");

			if (skip_prefix(at->rest, "**/")) {
				if (is_directory(dir, entry, false))
					add_position(&below, at->rule, at->rest);
			} else if (!part_matches(at->rest, len, entry->d_name,
			                         strlen(entry->d_name))) {
				continue;
			} else if (!at->rest[len]) {
				add_match(walk, at->rule, path, entry->d_name);
			} else if (is_directory(dir, entry, true)) {
				add_position(&below, at->rule, at->rest + len + 1);
			}
		}
		if (below.len) {
			auto_free char *child = path_join(path, entry->d_name);

			visit(walk, child, &below, depth + 1);
		}
		free(below.at);
	}
}

/* No start pays for a walk of the whole tree: the guard finds the default's deeper matches later.
 */
static const char *glob_at_start(const struct path_rule *rule)
{
	const char *top = skip_prefix(rule->glob, "**/");

	return top && rule->guarded && rule->from.layer == LAYER_DEFAULT ? top : rule->glob;
}

/* The rule that starts highest above this one. */
static struct start *outermost(const starts *all, struct start *best)
{
	vec_each(other, all) {
		const char *rest = other->deep || (other < best && other->len == best->len)
		                           ? path_below(other->rule->path, best->rule->path)
		                           : NULL;

		if (rest && (*rest ? !strstr(rest, "..") : other < best))
			best = other;
	}
	return best;
}

glob_matches glob_expand(const struct path_rule *rules, size_t count, struct error *error)
{
	starts all = { 0 };
	struct walk walk = { .error = error };

	for (const struct path_rule *rule = rules; rule < rules + count; rule++)
		if (rule->glob && rule->kind != PATH_SKIP)
			vec_push(&all, (struct start){ .rule = rule,
			                               .len = strlen(rule->path),
			                               .deep = strstr(glob_at_start(rule), "**") !=
			                                       NULL });
	vec_each(start, &all) {
		const struct path_rule *rule = start->rule;
		struct start *root = outermost(&all, start);
		const char *between = rule->path + root->len;

		between += *between == '/';
		add_position(&root->positions, rule,
		             *between ? xasprintf("%s/%s", between, glob_at_start(rule))
		                      : xstrdup(glob_at_start(rule)));
	}
	vec_each(start, &all) {
		if (start->positions.len)
			visit(&walk, start->rule->path, &start->positions, 0);
		free(start->positions.at);
	}
	free(all.at);
	return walk.matches;
}

void glob_mirror(struct fs_policy *fs, struct path_rule rule, const char *way, const char *twin)
{
	const char *slash = strchr(rule.glob, '/'), *end = strchrnul(way, '/');

	if (!*way) {
		rule.path = twin;
		vec_push(&fs->rules, rule);
		return;
	}
	if (!slash)
		return;

	auto_free char *part = xstrndup(rule.glob, (size_t)(slash - rule.glob));
	auto_free char *folder = xstrndup(way, (size_t)(end - way));
	const char *onward = end + (*end != '\0');
	bool any_depth = streq(part, "**");

	if (any_depth)
		glob_mirror(fs, rule, onward, twin);
	rule.glob = slash + 1;
	if (any_depth || glob_covers(part, folder))
		glob_mirror(fs, rule, any_depth ? way : onward, twin);
}
