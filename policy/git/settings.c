/*
 * Reading git's config as git would, without running it. Runs outside; distrusts the repository's.
 */
#include "policy/git/settings.h"

#include "base/dirs.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text/words.h"
#include "git/keys.h"
#include "policy/git/rules.h"

#define INCLUDES_MAX 256
#define SYSTEM_CONFIG "/etc/gitconfig"
#define BLANKS " \t\n"

struct reader {
	struct git_settings *git;
	enum git_scope scope;
	bool copied;
	int includes;
	struct error *error;
};

static void read_config(struct reader *reader, const char *path, int depth);

static void add_setting(struct reader *reader, const char *key, const char *value, const char *file,
                        int depth)
{
	struct git_setting setting = {
		.key = key,
		.value = value,
		.file = file,
		.scope = reader->scope,
		.depth = depth,
		.copied = reader->copied,
	};

	if (git_key_is(key, GIT_KEY_INCLUDE)) {
		auto_free char *dir = path_parent(file ? file : "/");

		setting.included = git_config_path(value, dir);
	}
	if (value && git_key_matches(key, "remote.*.url"))
		vec_push(&reader->git->context.urls, setting.value);
	vec_push(&reader->git->all, setting);
	if (!setting.included)
		return;
	if (depth < GIT_INCLUDE_DEPTH_MAX && ++reader->includes <= INCLUDES_MAX)
		read_config(reader, setting.included, depth + 1);
	else if (reader->copied)
		origin_fail(reader->error,
		            &(struct origin){ .file = file ? file : "GIT_CONFIG_COUNT" },
		            "git's config includes too many files; is there a loop?");
}

/* The keys and values live until exit, like the rest of the policy. */
static void read_config(struct reader *reader, const char *path, int depth)
{
	const char *file = xstrdup(path);
	git_config config = { 0 };

	bool whole = git_config_load(file, &config) || errno == ENOENT || errno == ENOTDIR;
	if (reader->copied && !streq(file, "/dev/null")) {
		vec_push(&reader->git->files, file);
		if (!whole)
			vec_push(&reader->git->damaged, file);
	}
	vec_each(entry, &config)
		if (reader->copied || !skip_prefix(entry->key, "branch."))
			add_setting(reader, entry->key, entry->value, file, depth);
	free(config.at);
}

static void read_below(struct reader *reader, const char *dir, const char *name)
{
	auto_free char *path = path_join(dir, name);

	read_config(reader, path, 0);
}

/* False if the variable is not set. If it is empty, git reads no file. */
static bool read_named_by(struct reader *reader, const char *variable)
{
	const char *path = getenv(variable);

	if (path && *path) {
		auto_free char *cwd = getcwd(NULL, 0);

		read_below(reader, cwd ? cwd : "/", path);
	}
	return path != NULL;
}

static void read_system(struct git_settings *git, struct error *error)
{
	struct reader reader = { .git = git, .scope = GIT_SYSTEM, .copied = true, .error = error };
	const char *off = getenv("GIT_CONFIG_NOSYSTEM");

	if ((off && git_config_is_true(off)) || read_named_by(&reader, "GIT_CONFIG_SYSTEM"))
		return;
	/* The usual one is there inside, with the rest of /etc. */
	reader.copied = false;
	read_config(&reader, SYSTEM_CONFIG, 0);
}

static void read_global(struct git_settings *git, struct error *error)
{
	struct reader reader = { .git = git, .scope = GIT_GLOBAL, .copied = true, .error = error };
	auto_free char *xdg = xdg_dir("XDG_CONFIG_HOME", ".config");
	auto_free char *usual = path_join(home_dir(), ".config");
	size_t before = git->all.len;

	git->global_moved = read_named_by(&reader, "GIT_CONFIG_GLOBAL");
	if (git->global_moved)
		return;
	read_below(&reader, xdg, "git/config");
	git->global_moved = git->all.len > before && !streq(xdg, usual);
	read_below(&reader, home_dir(), ".gitconfig");
}

static void read_repository(struct git_settings *git, const struct repo *repo)
{
	struct reader reader = { .git = git, .scope = GIT_REPOSITORY };
	bool per_worktree = false;

	read_below(&reader, repo->common_dir, "config");
	vec_each(setting, &git->all)
		if (setting->scope == GIT_REPOSITORY &&
		    streq(setting->key, "extensions.worktreeconfig"))
			per_worktree = git_config_is_true(setting->value);
	if (per_worktree)
		read_below(&reader, repo->git_dir, "config.worktree");
}

static void add_variable(struct reader *reader, const char *variable, const char *key,
                         const char *value)
{
	char *normal = git_key_normalize(key);

	if (normal)
		add_setting(reader, normal, value ? xstrdup(value) : NULL, NULL, 0);
	else
		vec_push(&reader->git->damaged, variable);
}

static void read_numbered_variables(struct reader *reader)
{
	const char *text = getenv("GIT_CONFIG_COUNT");
	char *end = NULL;
	unsigned long count = text ? strtoul(text, &end, 10) : 0;

	if (end && *end)
		vec_push(&reader->git->damaged, "GIT_CONFIG_COUNT");
	for (unsigned long i = 0; i < count; i++) {
		auto_free char *key_name = xasprintf("GIT_CONFIG_KEY_%lu", i);
		auto_free char *value_name = xasprintf("GIT_CONFIG_VALUE_%lu", i);
		const char *key = getenv(key_name), *value = getenv(value_name);

		if (!key || !value) {
			vec_push(&reader->git->damaged, "GIT_CONFIG_COUNT");
			return;
		}
		add_variable(reader, "GIT_CONFIG_COUNT", key, value);
	}
}

/*
 * What `git -c` hands to hooks and aliases: 'key'='value', 'key'= or, from old gits, 'key=value'.
 */
static void read_parameters(struct reader *reader)
{
	static const char variable[] = "GIT_CONFIG_PARAMETERS";

	for (const char *at = getenv(variable); at && *(at += strspn(at, BLANKS));) {
		auto_free char *key = shell_word(&at, "=" BLANKS);
		auto_free char *quoted = NULL;
		char *value = key;

		if (*at != '=') {
			strsep(&value, "=");
		} else {
			at++;
			quoted = *at == '\'' ? shell_word(&at, BLANKS) : NULL;
			value = quoted;
		}
		add_variable(reader, variable, key, value);
	}
}

/* This comes last, because hasconfig looks at the remotes of every file. */
static void judge_conditions(struct git_settings *git)
{
	bool applies[GIT_INCLUDE_DEPTH_MAX + 2] = { true };

	vec_each(setting, &git->all) {
		setting->applies = applies[setting->depth];
		if (!setting->included)
			continue;
		setting->applies = setting->applies &&
		                   git_include_applies(&git->context, setting->key, setting->file);
		applies[setting->depth + 1] = setting->applies;
	}
}

struct git_settings *git_settings_read(const struct repo *repo, struct error *error)
{
	struct git_settings *git = xcalloc(1, sizeof(*git));
	struct reader variables = {
		.git = git, .scope = GIT_COMMAND, .copied = true, .error = error
	};

	git->context.repo = repo;
	read_system(git, error);
	read_global(git, error);
	if (repo->git_dir)
		read_repository(git, repo);
	read_numbered_variables(&variables);
	read_parameters(&variables);
	judge_conditions(git);
	return git;
}

const struct git_setting *git_settings_find(const struct git_settings *git, const char *key)
{
	for (size_t i = git->all.len; i-- > 0;)
		if (git->all.at[i].applies && streq(git->all.at[i].key, key))
			return &git->all.at[i];
	return NULL;
}

const struct git_setting *git_setting_includer(const struct git_setting *setting)
{
	const struct git_setting *at = setting;

	if (!setting->depth)
		return NULL;
	while (at->depth >= setting->depth)
		at--;
	return at;
}

bool git_settings_omit_signing(const struct git_settings *git, const struct git_setting *setting)
{
	return !git->signing && git_key_is(setting->key, GIT_KEY_SIGNING) &&
	       (git_config_is_true(setting->value) || streq(setting->value, "if-asked"));
}
