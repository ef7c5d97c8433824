/*
 * Installing and removing the hooks' wrappers. Runs outside; follows no symlink in the repository.
 *
 * core.hooksPath is set in an included file, at the end of the config. A manager such as husky
 * sets it again at every `npm install`, but in the [core] section, where it does not take over.
 */
#include "work/hook.h"

#include "base/dirs.h"
#include "base/err.h"
#include "base/escape.h"
#include "base/fd.h"
#include "git/hooks.h"
#include "host/git.h"
#include "state/record.h"
#include "work/config.h"
#include "work/hook/wrapper.h"

#define INCLUDED HOOK_WRAPPERS "/config"
/* It starts with a newline, so that taking it out restores a config that lacked its last one. */
#define INCLUDE "\n[include]\n\tpath = " INCLUDED "\n"
#define SWAP_ATTEMPTS 10

/* Unless git has since put another entry in the section, which then needs its header. */
static bool cut_include(struct buf *text)
{
	const char *start = strstr(buf_str(text), INCLUDE);
	const char *rest = start ? start + strlen(INCLUDE) : "";
	char next = rest[strspn(rest, " \t\r\n")];

	if (!start || (next && next != '['))
		return false;

	auto_free char *tail = xstrdup(rest);
	buf_truncate(text, (size_t)(start - text->data));
	if (*tail && text->len && text->data[text->len - 1] != '\n')
		buf_putc(text, '\n');
	buf_puts(text, tail);
	return true;
}

static bool is_included(const struct repo *repo)
{
	auto_free char *path = path_join(repo->common_dir, "config");
	auto_config git_config config = { 0 };

	git_config_load(path, &config);
	vec_each(entry, &config)
		if (streq(entry->key, "include.path") && entry->value &&
		    streq(entry->value, INCLUDED))
			return true;
	return false;
}

static NORETURN void cannot_change(const char *path)
{
	int error = errno;
	auto_free char *lock = xasprintf("%s.lock", path);
	auto_free char *word = shell_quote(lock);

	if (error == ELOOP)
		die("'%s' is a symlink, which sbx does not write through; run this outside any "
		    "sandbox, or wrap the hooks by hand",
		    path);
	if (error == EEXIST)
		die("cannot change '%s', because git's lock on it is taken; if no git is running, "
		    "remove the lock: rm -- %s",
		    path, word);
	die("cannot change '%s': %s", path, strerror(error));
}

/* In one step, so that installing again leaves no moment with the hooks unconfined. */
static void set_include(const struct repo *repo, bool wanted)
{
	auto_free char *path = path_join(repo->common_dir, "config");

	for (int attempt = 1;; attempt++) {
		auto_buf struct buf old = { 0 };
		auto_buf struct buf new = { 0 };

		if (!read_file(AT_FDCWD, path, GIT_CONFIG_SIZE_MAX, &old))
			cannot_change(path);
		buf_add(&new, buf_str(&old), old.len);
		cut_include(&new);
		if (wanted)
			buf_puts(&new, INCLUDE);
		if (config_swap(path, &old, &new, NULL))
			return;
		if (errno != ESTALE || attempt == SWAP_ATTEMPTS)
			cannot_change(path);
	}
}

/* The last core.hooksPath, or with `original` the last but the wrappers'; NULL if there is none. */
static char *hooks_path(const struct repo *repo, bool original)
{
	auto_buf struct buf paths = { 0 };
	const char *last = NULL;
	int status = git_run(
		&(struct git){ .git_dir = repo->git_dir },
		WORDS("config", "-z", "--show-scope", "--path", "--get-all", "core.hooksPath"),
		&paths);

	if (status != 0 && status != 1)
		die("cannot read the repository's config: %s", git_error());
	for (size_t at = 0; at < paths.len;) {
		const char *scope = next_field(&paths, &at), *path = next_field(&paths, &at);

		if (*path && !streq(scope, "command") &&
		    !(original && has_suffix(path, "/" HOOK_WRAPPERS)))
			last = path;
	}
	return last ? path_join(repo->top ? repo->top : repo->git_dir, last) : NULL;
}

static bool is_inside(const struct policy *policy, const char *path)
{
	return path_below(policy->workspace, path) || path_below(policy->repo.common_dir, path);
}

/* What the wrappers run and load must be out of reach of the hooks, and of any other run here. */
static char *check_sources(const struct policy *policy)
{
	char *sbx = realpath("/proc/self/exe", NULL);

	if (!sbx)
		die_errno("cannot find sbx's own executable");
	if (is_inside(policy, sbx))
		die("'%s' is in the repository, where a hook could replace it; install sbx "
		    "elsewhere",
		    sbx);
	vec_each(rule, &policy->fs.rules)
		if (rule->kind == PATH_PROTECT && rule->sealed && is_inside(policy, rule->path))
			die("the profile '%s' is in the repository, where a sandbox could change "
			    "it; "
			    "extend it from " PROJECT_PROFILE ", or move it to %s/profiles",
			    rule->path, own_dir(DIR_CONFIG));
	return sbx;
}

static char *included_text(const char *folder)
{
	struct buf text = { 0 };

	git_config_write(&text, "core.hooksPath", folder);
	return buf_take(&text);
}

/* Whether a file in the wrappers' folder holds just what sbx wrote there. */
static bool is_unchanged(const char *name, const struct buf *text)
{
	auto_config git_config config = { 0 };

	if (!streq(name, path_name(INCLUDED)))
		return wrapper_is_unchanged(text);
	/* The repository may have moved since. */
	if (!git_config_parse(buf_str(text), text->len, &config) || !config.len ||
	    !config.at[0].value)
		return false;

	auto_free char *expected = included_text(config.at[0].value);
	return streq(buf_str(text), expected);
}

/*
 * Before `name` is replaced or removed, keep it unless sbx wrote it. The user may have edited it,
 * and Git LFS and lefthook put their hooks wherever core.hooksPath points.
 */
static void keep_if_changed(struct quarantine *kept, int dir, const char *folder, const char *name)
{
	auto_free char *path = path_join(folder, name);
	auto_buf struct buf text = { 0 };

	if (read_file(dir, name, GIT_CONFIG_SIZE_MAX, &text) && is_unchanged(name, &text))
		return;
	if (!quarantine_copy(kept, dir, path) && errno != ENOENT)
		die_errno("cannot keep a copy of '%s' before it is replaced", path);
	if (text.len && !skip_prefix(text.data, WRAPPER_HEADER) &&
	    !streq(name, path_name(INCLUDED)))
		say("'%s' was another tool's hook, and no longer runs; a copy of it in the "
		    "repository's own hooks folder would run confined",
		    path);
}

static struct quarantine quarantine_for(const struct repo *repo)
{
	return (struct quarantine){ .workspace = repo->top ? repo->top : repo->git_dir,
		                    .reason = "hook" };
}

static void report_kept(struct quarantine *kept)
{
	if (kept->count)
		say("files in " HOOK_WRAPPERS " that may hold changes of yours were kept; to see "
		    "them, run 'sbx restore %s --list'",
		    quarantine_label(kept));
}

static strings write_wrappers(const struct repo *repo, const char *folder, const char *text)
{
	auto_free char *named = hooks_path(repo, true);
	auto_free char *originals = named ? xstrdup(named) : path_join(repo->common_dir, "hooks");
	auto_free char *config = included_text(folder);
	auto_close int dir = mkdirs_beneath(AT_FDCWD, folder, 0777);
	struct quarantine kept = quarantine_for(repo);
	strings found = { 0 };

	if (dir < 0)
		die_errno("cannot write the wrappers in '%s'", folder);
	for (const struct git_hook *hook = git_hooks; hook->name; hook++) {
		auto_free char *original = path_join(originals, hook->name);
		bool exists = access(original, X_OK) == 0;

		if (exists)
			vec_push(&found, xstrdup(original));
		keep_if_changed(&kept, dir, folder, hook->name);
		if (hook->on_demand && !exists)
			unlinkat(dir, hook->name, 0);
		else if (!replace_file(dir, hook->name, text, strlen(text), 0777))
			die_errno("cannot write the wrappers in '%s'", folder);
	}
	keep_if_changed(&kept, dir, folder, path_name(INCLUDED));
	if (!replace_file(dir, path_name(INCLUDED), config, strlen(config), 0666))
		die_errno("cannot write the wrappers in '%s'", folder);
	report_kept(&kept);
	return found;
}

strings hooks_install(const struct policy *policy, const strings *options)
{
	const struct repo *repo = &policy->repo;
	auto_free char *sbx = check_sources(policy);
	auto_free char *text = wrapper_text(sbx, options);
	auto_free char *folder = path_join(repo->common_dir, HOOK_WRAPPERS);

	if (strchr(folder, '\n'))
		die("the repository's path has a newline; move it, or wrap the hooks by hand");

	strings found = write_wrappers(repo, folder, text);
	set_include(repo, true);

	auto_free char *effective = hooks_path(repo, false);
	if (!effective || !streq(effective, folder))
		die("this worktree's own core.hooksPath takes over, so its hooks are not confined; "
		    "move that setting to the repository's config");
	if (git_run(&(struct git){ .git_dir = repo->git_dir },
	            WORDS("config", "--get-regexp", "^hook\\..*\\.command$"), NULL) == 0)
		say("hooks that git's config defines (hook.NAME.command) are not confined; put "
		    "each in a script, and start that with 'sbx --'");
	return found;
}

/* Other tools' files stay where they are. */
static void remove_wrappers(const struct repo *repo, const char *folder)
{
	auto_dir DIR *dir = list_beneath(AT_FDCWD, folder);
	struct quarantine kept = quarantine_for(repo);

	for (struct dirent *entry; (entry = next_entry(dir));) {
		auto_buf struct buf text = { 0 };

		if (!streq(entry->d_name, path_name(INCLUDED)) &&
		    !record_read(dirfd(dir), entry->d_name, WRAPPER_HEADER, GIT_CONFIG_SIZE_MAX,
		                 &text))
			continue;
		keep_if_changed(&kept, dirfd(dir), folder, entry->d_name);
		unlinkat(dirfd(dir), entry->d_name, 0);
	}
	report_kept(&kept);
	if (dir && rmdir(folder) < 0)
		say("'%s' holds files that sbx did not write, so it stays; git no longer runs them",
		    folder);
}

bool hooks_uninstall(const struct repo *repo)
{
	auto_free char *folder = path_join(repo->common_dir, HOOK_WRAPPERS);
	bool installed = is_included(repo);

	if (installed)
		set_include(repo, false);
	if (is_included(repo) &&
	    git_run(&(struct git){ .git_dir = repo->common_dir, .writes = WORDS(repo->common_dir) },
	            WORDS("config", "--local", "--unset-all", "include.path", ("^" INCLUDED "$")),
	            NULL) != 0)
		die("cannot change the repository's config: %s", git_error());
	remove_wrappers(repo, folder);
	return installed;
}
