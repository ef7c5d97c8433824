/* From refusals to profile lines. Runs outside; a hostile program chose what to be refused. */
#include <ctype.h>

#include "base/dirs.h"
#include "base/escape.h"
#include "base/fd.h"
#include "base/text/credential.h"
#include "base/text/redact.h"
#include "base/tree_walk.h"
#include "policy/toolconfig/filter.h"
#include "work/learn/feature.h"

/* This many refused entries of one folder stand for the folder. */
#define SIBLINGS_MIN 3
/* A folder is searched this far for credentials before it is proposed. */
#define SEARCHED_ENTRIES_MAX 20000
#define SEARCHED_DEPTH_MAX 16
/* Files of settings are small, and lie near the top. */
#define SETTINGS_SIZE_MAX 16384
#define SETTINGS_DEPTH_MAX 2
#define ROUTINE_DEPTH 3

static const char routine[] = "most programs try it and manage without";

static bool is_key(const struct lesson *lesson, const char *key)
{
	return streq(lesson->key, key);
}

static bool is_grant(const struct lesson *lesson)
{
	return is_key(lesson, "read") || is_key(lesson, "write") || is_key(lesson, "overlay");
}

static bool has_credential_name(const struct policy *policy, const char *path)
{
	auto_free char *parent = path_parent(path);

	/* The way to the home and the workspace is the user's own choice of names. */
	if (path_below(path, home_real()) || path_below(path, policy->workspace))
		return false;
	return file_name_suggests_secret(path_name(path)) || has_credential_name(policy, parent);
}

/* Code, data and lists of digests look as random as keys, so only files of settings are read. */
static bool is_settings_name(const char *name)
{
	return !strchr(name + 1, '.') ||
	       key_is_listed(name, "*.cfg *.cnf *.conf *.env *.ini *.json *.pem *.properties "
	                           "*.toml *.txt *.xml *.yaml *.yml");
}

static bool has_credential_inside(const struct policy *policy, int dir, const char *path)
{
	auto_buf struct buf text = { 0 };

	if (!is_settings_name(path_name(path)) || faccessat(dir, path, X_OK, 0) == 0 ||
	    !read_file(dir, path, SETTINGS_SIZE_MAX, &text) || strlen(buf_str(&text)) != text.len)
		return false;
	return credential_announced(buf_str(&text), policy->env.token_prefixes);
}

struct search {
	const struct policy *policy;
	bool installed; /* then only what lies at the top counts, and no program */
};

static enum tree_step stop_at_credential(const struct tree_entry *entry, void *data)
{
	const struct search *search = data;
	const char *name = entry->name;

	if (search->installed && *name != '.' && faccessat(entry->dir, name, X_OK, 0) == 0)
		return TREE_SKIP_FOLDER;
	/* Deep in a tool's tree, a folder of such a name is a library. */
	if (((entry->type != DT_DIR || entry->depth == 1 || *name == '.') &&
	     file_name_suggests_secret(name)) ||
	    (entry->depth <= SETTINGS_DEPTH_MAX &&
	     has_credential_inside(search->policy, entry->dir, name)))
		return TREE_STOP;
	return search->installed ? TREE_SKIP_FOLDER : TREE_CONTINUE;
}

static bool is_broad(const struct policy *policy, const char *real)
{
	static const char *const in_home[] = { ".config", ".local",  ".local/share", ".local/state",
		                               ".cache",  "Desktop", "Documents",    "Downloads" };
	static const char *const shared[] = { "/var/lib", "/var/tmp", "/var/log", "/run/user",
		                              "/dev/shm" };
	const char *below_home = path_below(home_real(), real);
	auto_free char *parent = path_parent(real);

	for (size_t i = 0; below_home && i < ARRAY_LEN(in_home); i++)
		if (streq(below_home, in_home[i]))
			return true;
	for (size_t i = 0; i < ARRAY_LEN(shared); i++)
		if (streq(real, shared[i]))
			return true;
	return streq(parent, "/") || streq(parent, "/home") || streq(parent, "/run/user") ||
	       path_below(real, policy->workspace);
}

static bool covers_hidden(const struct policy *policy, const char *real)
{
	vec_each(place, &policy->view.places)
		if (place->rule->kind == PATH_HIDE && place->mode && path_below(real, place->path))
			return true;
	return false;
}

/* The system, the toolchains and a read-only workspace; not what an earlier round has learned. */
static bool is_read_only_by_design(const struct policy *policy, const char *real)
{
	vec_each(place, &policy->view.places)
		if (place->rule->kind == PATH_READ &&
		    (place->rule->from.layer == LAYER_DEFAULT || place->rule->exact) &&
		    (path_below(real, place->path) || path_below(place->path, real)))
			return true;
	return false;
}

static bool is_routine(const char *real)
{
	static const char *const places[] = { "/sys",        "/run/nscd",         "/run/systemd",
		                              "/run/udev",   "/var/lib/sss",      "/dev/log",
		                              "/.dockerenv", "/run/.containerenv" };

	for (size_t i = 0; i < ARRAY_LEN(places); i++)
		if (path_below(places[i], real))
			return true;
	return false;
}

/* One that a profile would read as something else, or that could hide a line from its reader. */
static bool is_unwritable(const char *value)
{
	auto_buf struct buf shown = { 0 };

	escape_text(&shown, value, strlen(value));
	return !streq(buf_str(&shown), value) || strchr(value, '"') || strstr(value, "${");
}

static const struct resolved_rule *cache_at(const struct policy *policy, const char *real)
{
	const struct resolved_rule *base = view_decide(&policy->view, real).base;

	return base && base->rule->kind == PATH_CACHE ? base : NULL;
}

/* The folder of one tool, such as ~/.npm or ~/.cache/pip: the first on the way that is not broad.
 */
static char *tool_folder(const struct policy *policy, const char *real)
{
	auto_free char *parent = path_parent(real);

	return is_broad(policy, parent) || streq(parent, home_real()) ? xstrdup(real)
	                                                              : tool_folder(policy, parent);
}

/* Why the profiles keep this from the sandbox on purpose, or NULL. */
static const char *private_reason(const struct policy *policy, const char *real)
{
	auto_free char *tool = path_below(home_real(), real) ? tool_folder(policy, real) : NULL;

	vec_each(rule, &policy->hints)
		vec_each(path, &rule->private) {
			auto_free char *private = path_real(*path);

			if (path_below(private, real) || path_below(real, private))
				return rule->text ? rule->text : "a profile calls it private";
		}
	if (!tool || !cache_at(policy, real))
		return NULL;
	vec_each(rule, &policy->fs.rules) {
		auto_free char *store =
			rule->kind == PATH_OVERLAY && rule->from.layer == LAYER_DEFAULT
				? path_real(rule->path)
				: NULL;

		if (store && path_below(tool, store))
			return "this tool's downloads are shown already, and the rest may hold "
			       "logs or other projects' code";
	}
	return NULL;
}

static const char *find_warning(const struct policy *policy, const struct lesson *lesson)
{
	const char *real = lesson->real, *below_home = path_below(home_real(), real);
	struct search search = { policy, lesson->installed };
	const struct tree_walk walk = { stop_at_credential, &search, SEARCHED_DEPTH_MAX,
		                        .entries_max = SEARCHED_ENTRIES_MAX };

	if (is_routine(real))
		return routine;
	if (!is_grant(lesson))
		return is_key(lesson, "socket") ? "its server acts outside the sandbox"
		                                : "a device is a way into the kernel";
	if (path_below(real, home_real()))
		return "it is your whole home";
	if (has_credential_name(policy, real) || has_credential_name(policy, lesson->value))
		return "its name suggests a credential";
	if (is_broad(policy, real))
		return "it is a broad folder; name something in it instead";
	if (private_reason(policy, real))
		return private_reason(policy, real);
	if (has_credential_inside(policy, AT_FDCWD, real))
		return "it seems to hold a credential";
	if (covers_hidden(policy, real) || (tree_walk(AT_FDCWD, real, walk) & TREE_STOPPED))
		return "it seems to hold credentials; name something in it instead";
	if (is_key(lesson, "write") && below_home && *below_home == '.')
		return "programs outside the sandbox may trust it; 'overlay', 'cache' or 'state' "
		       "keeps writes private";
	if (is_key(lesson, "write") && is_read_only_by_design(policy, real))
		return "it is read-only on purpose, and programs outside the sandbox may run it";
	return NULL;
}

static void mark(const struct policy *policy, struct lesson *lesson)
{
	if (is_unwritable(lesson->value))
		lesson->warning = "a profile cannot spell this name; use a flag";
	if (!lesson->warning && lesson->real)
		lesson->warning = find_warning(policy, lesson);
}

static int in_order(const void *left, const void *right)
{
	const struct lesson *a = left, *b = right;
	int order = strcmp(a->section, b->section);

	if (!order)
		order = path_compare(a->value, b->value);
	if (!order)
		order = is_key(a, "read") - is_key(b, "read");
	if (!order)
		order = strcmp(b->key, a->key);
	if (!order)
		order = b->installed - a->installed;
	return order ? order : a->looked - b->looked;
}

/* Keep those whose `key` has not been cleared, in order. */
static void compact(lessons *all)
{
	size_t kept = 0;

	vec_each(lesson, all)
		if (lesson->key)
			all->at[kept++] = *lesson;
	all->len = kept;
	vec_sort(all, in_order);
}

/* Programs look at each folder on their way, and the sandbox makes those that lead to a grant. */
static void drop_ways(const struct policy *policy, lessons *all)
{
	vec_each(lesson, all) {
		const struct lesson *next = lesson + 1;

		if (lesson->looked && S_ISDIR(lesson->type) &&
		    (is_broad(policy, lesson->real) || (next < all->at + all->len && next->real &&
		                                        path_below(lesson->value, next->value))))
			lesson->key = NULL;
	}
	compact(all);
}

static bool covers(const struct lesson *wide, const struct lesson *narrow)
{
	if (!wide->real || !narrow->real || !path_below(wide->value, narrow->value))
		return false;
	if (wide->warning || narrow->warning)
		return (wide->warning == routine && narrow->warning == routine) ||
		       (is_key(wide, narrow->key) && streq(wide->value, narrow->value) &&
		        !wide->warning >= !narrow->warning);
	/* A symlink in the folder may lead out of it. */
	return (is_key(wide, "write") || is_key(narrow, "read") || is_key(wide, narrow->key)) &&
	       path_below(wide->real, narrow->real);
}

static void drop_covered(lessons *all)
{
	vec_each(wide, all)
		for (struct lesson *narrow = wide + 1; wide->key && narrow < all->at + all->len &&
		                                       path_below(wide->value, narrow->value);
		     narrow++)
			if (narrow->key && covers(wide, narrow))
				narrow->key = NULL;
	compact(all);
}

/* Whether a rule of the user's, as from an earlier round, has this key. */
static bool is_learned(const struct path_rule *rule, const char *key)
{
	return rule->from.layer != LAYER_DEFAULT && !rule->glob &&
	       streq(path_kind_name(rule->kind), key);
}

/* A command that stops at each missing file asks for one a round, so earlier rounds count. */
static size_t count_granted(const struct policy *policy, const char *folder)
{
	size_t count = 0;

	vec_each(rule, &policy->fs.rules) {
		auto_free char *parent = is_learned(rule, "read") ? path_parent(rule->path) : NULL;

		count += parent && streq(parent, folder);
	}
	return count < SIBLINGS_MIN ? count : SIBLINGS_MIN - 1;
}

/* Writes are never widened. True if a folder was added. */
static bool add_folders(const struct policy *policy, lessons *all)
{
	struct strmap counts = { 0 };
	size_t before = all->len;

	for (size_t i = 0; i < before; i++) {
		struct lesson lesson = all->at[i];

		if (!is_key(&lesson, "read") || lesson.warning || lesson.installed ||
		    !streq(lesson.value, lesson.real))
			continue;

		char *parent = path_parent(lesson.value);
		void **slot = strmap_put(&counts, parent);
		size_t *count = *slot;
		struct lesson folder = { "fs", "read", parent, .real = parent, .type = S_IFDIR };

		if (!count) {
			count = *slot = xcalloc(1, sizeof(*count));
			*count = count_granted(policy, parent);
		}
		if (++*count == SIBLINGS_MIN && !learn_was_written(parent) &&
		    !find_warning(policy, &folder)) {
			folder.reason = xasprintf("%s, and more in that folder", lesson.reason);
			vec_push(all, folder);
		} else {
			free(parent);
		}
	}
	vec_sort(all, in_order);
	return all->len > before;
}

/* Such as /sys/fs/cgroup, for everything beneath it. */
static const char *top_of(const char *path)
{
	size_t len = 0;

	for (int depth = 0; depth < ROUTINE_DEPTH && path[len]; depth++)
		len += 1 + strcspn(path + len + 1, "/");
	return xstrndup(path, len);
}

/* They are worth a line only if they may be why the command failed. */
static void gather_routine(lessons *all, bool failed)
{
	vec_each(lesson, all) {
		if (lesson->warning != routine)
			continue;
		lesson->value = lesson->real = top_of(lesson->real);
		if (!failed || (lesson->looked && !path_below("/sys", lesson->real)))
			lesson->key = NULL;
	}
	compact(all);
}

static void make_overlay(struct lesson *lesson, const char *path)
{
	lesson->key = "overlay";
	lesson->value = lesson->real = xstrdup(path);
	lesson->warning = NULL;
}

static void widen_to(char *folder, const char *other)
{
	while (!path_below(folder, other))
		*strrchr(folder, '/') = '\0';
}

static bool is_missed_in_cache(const struct lesson *lesson)
{
	return lesson->key && lesson->warning == warning_cached && is_key(lesson, "read");
}

/* One line serves a tool: the deepest folder with all that it asked for, in any round. */
static void propose_store(const struct policy *policy, lessons *all, struct lesson *first,
                          const char *tool)
{
	auto_free char *store = S_ISDIR(first->type) || streq(tool, first->real)
	                                ? xstrdup(first->real)
	                                : path_parent(first->real);

	vec_each(other, all)
		if (other != first && is_missed_in_cache(other) && path_below(tool, other->real)) {
			widen_to(store, other->real);
			other->key = NULL;
		}
	vec_each(rule, &policy->fs.rules) {
		auto_free char *earlier =
			is_learned(rule, "overlay") ? path_real(rule->path) : NULL;

		if (earlier && path_below(tool, earlier))
			widen_to(store, earlier);
	}
	make_overlay(first, store);
}

/* What a failed command missed in a cache, where each tool has a folder, is a store. */
static void find_stores(const struct policy *policy, lessons *all)
{
	vec_each(lesson, all) {
		const struct resolved_rule *cache =
			is_missed_in_cache(lesson) ? cache_at(policy, lesson->real) : NULL;

		if (!cache || streq(cache->path, lesson->real))
			continue;

		const char *end = strchrnul(path_below(cache->path, lesson->real), '/');
		auto_free char *tool = xstrndup(lesson->real, (size_t)(end - lesson->real));
		propose_store(policy, all, lesson, tool);
	}
	compact(all);
}

static bool is_in_dot_folder(const char *real)
{
	const char *below = path_below(home_real(), real);

	return below && *below == '.';
}

/*
 * The folder that a read grant would make read-only. In a private folder that is the first one on
 * the way, since a write beside a grant must fail rather than vanish; see add_leads().
 */
static char *sealed_by(const struct policy *policy, const char *real)
{
	const struct resolved_rule *base = view_decide(&policy->view, real).base;

	if (!base || base->rule->kind != PATH_PRIVATE || is_in_dot_folder(real))
		return xstrdup(real);
	return xstrndup(real, (size_t)(strchrnul(path_below(base->path, real), '/') - real));
}

static bool is_temporary(const struct policy *policy, const char *real)
{
	const struct resolved_rule *base = view_decide(&policy->view, real).base;

	return base && base->rule->kind == PATH_PRIVATE && !streq(base->path, home_real());
}

static bool is_read_by_grant(const struct policy *policy, const char *real)
{
	const struct resolved_rule *base = view_decide(&policy->view, real).base;

	return base && is_learned(base->rule, "read") && !is_read_only_by_design(policy, real);
}

/* The host's files were what it wanted there, so its writes belong on the host too. */
static void keep_writes(lessons *all, const char *folder)
{
	vec_each(lesson, all)
		if (lesson->warning == warning_discarded && path_below(folder, lesson->real))
			lesson->warning = NULL;
}

/* A read grant must not take away a folder of the sandbox's own in which the command writes. */
static void spare_writes(const struct policy *policy, lessons *all, bool failed)
{
	vec_each(lesson, all) {
		if (lesson->warning || !lesson->real)
			continue;
		if (is_key(lesson, "write") && is_in_dot_folder(lesson->real) &&
		    is_read_by_grant(policy, lesson->real))
			make_overlay(lesson, lesson->real);
		if (!is_key(lesson, "read"))
			continue;

		auto_free char *sealed = sealed_by(policy, lesson->real);
		bool temporary = is_temporary(policy, lesson->real);
		if (!learn_was_written(sealed)) {
			if (temporary && !failed && S_ISDIR(lesson->type) &&
			    streq(sealed, lesson->real))
				lesson->key = NULL;
		} else if (lesson->looked && S_ISDIR(lesson->type) &&
		           learn_was_written(lesson->real)) {
			lesson->key = NULL; /* it made the folder itself */
		} else if (temporary || !failed) {
			lesson->warning = "the command writes there, which that line would stop";
		} else if (is_in_dot_folder(lesson->real)) {
			make_overlay(lesson, lesson->real);
		} else {
			keep_writes(all, sealed);
		}
	}
	compact(all);
}

/* If a line that is there already has not helped, another of the same will not. */
static void drop_granted(const struct policy *policy, lessons *all)
{
	vec_each(lesson, all)
		vec_each(rule, &policy->fs.rules)
			if (lesson->key && lesson->real && is_learned(rule, lesson->key) &&
			    streq(rule->path, lesson->value))
				lesson->key = NULL;
	compact(all);
}

void lessons_condense(const struct policy *policy, lessons *all, bool failed)
{
	vec_sort(all, in_order);
	drop_ways(policy, all);
	if (failed)
		find_stores(policy, all);
	spare_writes(policy, all, failed);
	vec_each(lesson, all)
		mark(policy, lesson);
	gather_routine(all, failed);
	do
		drop_covered(all);
	while (add_folders(policy, all));
	drop_granted(policy, all);
}

static char *line_of(const struct policy *policy, const struct lesson *lesson)
{
	const char *inside = lesson->real ? path_below(policy->workspace, lesson->value) : NULL;
	auto_free char *value = inside && (isalnum((unsigned char)*inside) || *inside == '.')
	                                ? xstrdup(inside)
	                        : lesson->real ? path_for_user(lesson->value)
	                                       : xstrdup(lesson->value);
	const char *quote = lesson->real && strpbrk(value, " \t#;,'") ? "\"" : "";

	return xasprintf("%s%s = %s%s%s", lesson->warning ? "# " : "", lesson->key, quote, value,
	                 quote);
}

static void add_line(struct buf *text, const char *prefix, const char *line)
{
	buf_puts(text, prefix);
	escape_text(text, line, strlen(line));
	buf_putc(text, '\n');
}

char *lessons_text(const struct policy *policy, const lessons *all, const char *known)
{
	const char *section = "";
	struct buf text = { 0 };

	/* What can be used as it stands comes first. */
	for (size_t i = 0; i < 2 * all->len; i++) {
		const struct lesson *lesson = &all->at[i < all->len ? i : i - all->len];
		auto_free char *line = line_of(policy, lesson);
		auto_free char *whole = xasprintf("\n%s\n", line);

		if ((lesson->warning != NULL) != (i >= all->len) || strstr(known, whole))
			continue;
		if (!streq(section, lesson->section))
			buf_printf(&text, "%s[%s]\n", text.len ? "\n" : "",
			           section = lesson->section);
		add_line(&text, "# ", lesson->reason);
		if (lesson->warning)
			add_line(&text, "# LEFT OUT: ", lesson->warning);
		add_line(&text, "", line);
	}
	return buf_take(&text);
}
