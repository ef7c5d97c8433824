/*
 * Installing and removing the hooks' wrappers. Runs outside; follows no symlink in the repository.
 *
 * core.hooksPath is set in an included file, at the end of the config. A manager such as husky
 * sets it again at every `npm install`, but in the [core] section, where it does not take over.
 */
#include "work/hook.h"

#include "base/dirs.h"
#include "base/err.h"
#include "base/fd.h"
#include "policy/git/config.h"
#include "work/git.h"
#include "work/hook/wrapper.h"

#define INCLUDED HOOK_WRAPPERS "/config"
/* It starts with a newline, so that taking it out restores a config that lacked its last one. */
#define INCLUDE "\n[include]\n\tpath = " INCLUDED "\n"

static const struct {
	const char *name;
	/* Wrapped only if it exists: git runs it very often, or acts otherwise for finding it. */
	bool on_demand;
} hooks[] = {
	{ "applypatch-msg" },
	{ "pre-applypatch" },
	{ "post-applypatch" },
	{ "pre-commit" },
	{ "pre-merge-commit" },
	{ "prepare-commit-msg" },
	{ "commit-msg" },
	{ "post-commit" },
	{ "pre-rebase" },
	{ "post-checkout" },
	{ "post-merge" },
	{ "pre-push" },
	{ "pre-receive" },
	{ "update" },
	{ "post-receive" },
	{ "post-update" },
	{ "pre-auto-gc" },
	{ "post-rewrite" },
	{ "sendemail-validate" },
	{ "p4-changelist" },
	{ "p4-prepare-changelist" },
	{ "p4-post-changelist" },
	{ "p4-pre-submit" },
	{ "reference-transaction", true },
	{ "post-index-change", true },
	{ "push-to-checkout", true },
	{ "proc-receive", true },
};

/* Git's own lock on the config, held until the new text takes its place. */
struct config_edit {
	char *path, *lock;
	int fd;
	struct buf text;
};

static NORETURN void abandon(const struct config_edit *edit)
{
	int error = errno;

	unlink(edit->lock);
	die("cannot change '%s': %s", edit->path, strerror(error));
}

static struct config_edit edit_begin(const struct repo *repo)
{
	struct config_edit edit = { .path = path_join(repo->common_dir, "config") };
	struct stat st;

	edit.lock = xasprintf("%s.lock", edit.path);
	if (lstat(edit.path, &st) == 0 && S_ISLNK(st.st_mode))
		die("'%s' is a symlink, which sbx does not write through; run this outside any "
		    "sandbox, or wrap the hooks by hand",
		    edit.path);
	edit.fd = open_beneath(AT_FDCWD, edit.lock, O_WRONLY | O_CREAT | O_EXCL, 0600);
	if (edit.fd < 0)
		die("cannot create '%s': %s; if no git is running, delete it", edit.lock,
		    strerror(errno));
	if (lstat(edit.path, &st) < 0 || fchmod(edit.fd, st.st_mode & ACCESSPERMS) < 0 ||
	    !read_file(AT_FDCWD, edit.path, GIT_CONFIG_SIZE_MAX, &edit.text))
		abandon(&edit);
	return edit;
}

static void edit_commit(struct config_edit *edit)
{
	if (!write_all(edit->fd, edit->text.data, edit->text.len) || fsync(edit->fd) < 0 ||
	    rename(edit->lock, edit->path) < 0)
		abandon(edit);
	close(edit->fd);
	buf_free(&edit->text);
	free(edit->path);
	free(edit->lock);
}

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

/* In one step, so that installing again leaves no moment with the hooks unconfined. */
static void set_include(const struct repo *repo, bool wanted)
{
	struct config_edit edit = edit_begin(repo);

	cut_include(&edit.text);
	if (wanted)
		buf_puts(&edit.text, INCLUDE);
	edit_commit(&edit);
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

static strings write_wrappers(const struct repo *repo, const char *folder, const char *text)
{
	auto_free char *named = hooks_path(repo, true);
	auto_free char *originals = named ? xstrdup(named) : path_join(repo->common_dir, "hooks");
	auto_close int dir = mkdirs_beneath(AT_FDCWD, folder, 0777);
	auto_buf struct buf config = { 0 };
	strings found = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(hooks); i++) {
		auto_free char *original = path_join(originals, hooks[i].name);
		bool exists = access(original, X_OK) == 0;

		if (exists)
			vec_push(&found, hooks[i].name);
		if (hooks[i].on_demand && !exists)
			unlinkat(dir, hooks[i].name, 0);
		else if (dir < 0 || !replace_file(dir, hooks[i].name, text, strlen(text), 0777))
			die_errno("cannot write the wrappers in '%s'", folder);
	}
	git_config_write(&config, "core.hooksPath", folder);
	if (!replace_file(dir, path_name(INCLUDED), config.data, config.len, 0666))
		die_errno("cannot write the wrappers in '%s'", folder);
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
		say("hooks that git's config defines (hook.NAME.command) are not confined; start "
		    "each such command with 'sbx --'");
	return found;
}

/* Git LFS and lefthook put their hooks wherever core.hooksPath points, and those are not sbx's. */
static void remove_wrappers(const char *folder)
{
	auto_dir DIR *dir = list_beneath(AT_FDCWD, folder);

	for (struct dirent *entry; (entry = next_entry(dir));) {
		auto_buf struct buf text = { 0 };

		if (streq(entry->d_name, path_name(INCLUDED)) ||
		    (read_file(dirfd(dir), entry->d_name, GIT_CONFIG_SIZE_MAX, &text) &&
		     skip_prefix(buf_str(&text), WRAPPER_HEADER)))
			unlinkat(dirfd(dir), entry->d_name, 0);
	}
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
	remove_wrappers(folder);
	return installed;
}
