/*
 * Making the copy, and turning the policy into one for it. Runs in the monitor. Git's index is a
 * sandbox's to write, so it brings in only content whose digest it knows.
 */
#include <sys/file.h>
#include <sys/sendfile.h>

#include "base/dirs.h"
#include "base/err.h"
#include "base/escape.h"
#include "base/fd.h"
#include "base/remove.h"
#include "base/spawn.h"
#include "base/text/credential.h"
#include "git/blob.h"
#include "host/git.h"
#include "policy/fs/glob.h"
#include "policy/toolconfig/named.h"
#include "run/job_control/main.h"
#include "work/setup_copy/internal.h"

#define SETTINGS_MAX (16 << 20)

struct setup_copy setup_copy;

static const char reason[] = "a tracked file that stays outside";
/* The original, as the profile's "state" line spells it. */
static const char *spelled;

/* The part of a profile's path that is below the original, or NULL. */
static const char *below_original(const char *path)
{
	return path ? path_below(spelled, path) ?: path_below(setup_copy.original, path) : NULL;
}

bool is_own_work(const char *name)
{
	vec_each(agent, &setup_copy.policy->agents.all)
		vec_each(path, &agent->own_work) {
			const char *own = below_original(*path);

			if (own && *own && (streq(own, name) || path_below(own, name)))
				return true;
		}
	return false;
}

bool is_placeholder(const struct stat *st)
{
	return st->st_mode == S_IFREG && !st->st_size;
}

const char *name_of_entry(const struct tree_entry *entry)
{
	return skip_prefix(entry->path, "./") ?: entry->path;
}

static void walk(int dir, const char *top, const char *name, struct tree_walk how)
{
	how.depth_max = COPY_LEVELS_MAX;
	how.entries_max = COPY_ENTRIES_MAX;
	if (tree_walk(dir, name, how))
		die("cannot read all of '%s' in '%s'; give its folders read permission, and keep "
		    "it "
		    "within %d names and %d levels",
		    name, top, COPY_ENTRIES_MAX, COPY_LEVELS_MAX);
}

void walk_copy(enum tree_step (*visit)(const struct tree_entry *, void *), void *data)
{
	walk(setup_copy.dir, setup_copy.path, ".",
	     (struct tree_walk){ .visit = visit, .data = data });
}

static NORETURN void die_copying(const char *name)
{
	die_errno("cannot copy '%s' to '%s'", name, setup_copy.path);
}

/* The folder in the copy that holds `name`, made if need be; or -1. */
static int make_parent(const char *name)
{
	auto_free char *parent = xstrndup(name, (size_t)(path_name(name) - name));

	return mkdirs_beneath(setup_copy.dir, *parent ? parent : ".", 0755);
}

/* Copy a file or a symlink with its time, or make a folder. Anything else is left out. */
static void copy_in(const char *name)
{
	auto_close int found = open_beneath(setup_copy.original_dir, name, O_PATH | O_NOFOLLOW, 0);
	struct stat st;

	if (found < 0 || fstat(found, &st) < 0)
		return;

	auto_close int dir = make_parent(name);
	const char *last = path_name(name);
	if (S_ISDIR(st.st_mode)) {
		if (mkdirat(dir, last, 0755) < 0 && errno != EEXIST)
			die_copying(name);
		return;
	}
	if (S_ISLNK(st.st_mode)) {
		char target[PATH_MAX] = "";

		if (readlinkat(found, "", target, sizeof(target) - 1) < 0 ||
		    symlinkat(target, dir, last) < 0)
			die_copying(name);
	} else if (S_ISREG(st.st_mode)) {
		auto_close int from =
			open_beneath(setup_copy.original_dir, name, O_RDONLY | O_NONBLOCK, 0);
		auto_close int to = open_beneath(dir, last, O_WRONLY | O_CREAT | O_EXCL, 0600);
		ssize_t sent;

		while ((sent = sendfile(to, from, NULL, 1 << 30)) > 0)
			;
		if (sent < 0 || fchmod(to, st.st_mode & 0777) < 0)
			die_copying(name);
	} else {
		return;
	}
	if (utimensat(dir, last, (struct timespec[]){ st.st_atim, st.st_mtim },
	              AT_SYMLINK_NOFOLLOW) < 0)
		die_copying(name);
}

static bool is_copied(const char *name, struct stat *st)
{
	auto_close int fd = open_beneath(setup_copy.dir, name, O_PATH | O_NOFOLLOW, 0);

	return fd >= 0 && fstat(fd, st) == 0;
}

static enum tree_step copy_entry(const struct tree_entry *entry, UNUSED void *data)
{
	struct stat st;

	if (!is_copied(entry->path, &st))
		copy_in(entry->path);
	return TREE_CONTINUE;
}

static void copy_own_work(const char *name)
{
	struct stat st;

	if (!name || !*name || is_copied(name, &st))
		return;
	copy_in(name);
	if (is_copied(name, &st) && S_ISDIR(st.st_mode))
		walk(setup_copy.original_dir, setup_copy.original, name,
		     (struct tree_walk){ .visit = copy_entry });
}

static bool holds_credential(const char *name, const char *path)
{
	const struct policy *policy = setup_copy.policy;
	auto_buf struct buf text = { 0 };

	vec_each(tool, &policy->tools)
		if (streq(below_original(tool->copy) ?: "", name))
			return !read_file(AT_FDCWD, path, SETTINGS_MAX, &text) ||
			       credential_announced(buf_str(&text), policy->env.token_prefixes);
	return named_is_credential(path);
}

/* `object` is the digest that the index has for it. */
static void copy_tracked(const char *name, const char *object)
{
	auto_free char *path = path_join(setup_copy.path, name);
	struct digest found;
	struct stat st;

	if (is_copied(name, &st))
		return;
	copy_in(name);
	if (!is_copied(name, &st) || !S_ISREG(st.st_mode))
		return;
	if (!git_blob_name(path, strlen(object) / 2, &found) || !streq(found.hex, object))
		note("'%s' differs from what git has, so it is hidden; to work on it, stage it "
		     "first",
		     name);
	else if (holds_credential(name, path))
		note("'%s' seems to hold a credential, so it is hidden; git can still show what "
		     "you "
		     "have committed",
		     name);
	else
		return;

	auto_close int dir = make_parent(name);
	if (unlinkat(dir, path_name(name), 0) < 0 || mknodat(dir, path_name(name), S_IFREG, 0) < 0)
		die_copying(name);
}

static void ask_git(const char *const *args, struct buf *output)
{
	const struct git git = { .git_dir = setup_copy.policy->repo.git_dir };

	if (git_run(&git, args, output))
		die("cannot read the repository in '%s': %s", setup_copy.original, git_error());
}

static void fill(void)
{
	const struct policy *policy = setup_copy.policy;
	auto_buf struct buf list = { 0 };

	if (policy->repo.git_dir) {
		auto_free char *pointer = xasprintf("gitdir: %s\n", policy->repo.git_dir);

		if (!replace_file(setup_copy.dir, ".git", pointer, strlen(pointer), 0644))
			die_copying(".git");
		ask_git(WORDS("ls-files", "--stage", "-z"), &list);
	}
	vec_each(agent, &policy->agents.all)
		vec_each(path, &agent->own_work)
			copy_own_work(below_original(*path));
	for (size_t at = 0; at < list.len;) {
		const char *line = next_field(&list, &at), *tab = strchr(line, '\t');
		char object[65];

		if (tab && tab[1] != '/' && sscanf(line, "%*o %64[0-9a-f]", object) == 1)
			copy_tracked(tab + 1, object);
	}
}

/* The git directory comes in whole, so it must never have had what the copy leaves out. */
static void require_not_in_git(const char *path, const char *what)
{
	const char *name = below_original(path), *mark = name ? strstr(name, ID_MARK) : NULL;
	auto_buf struct buf found = { 0 };

	if (!name || !*name)
		return;

	auto_free char *pattern =
		mark ? xasprintf("%.*s*%s", (int)(mark - name), name, mark + strlen(ID_MARK))
		     : xstrdup(name);
	ask_git(WORDS("ls-files", "--", pattern), &found);
	ask_git(WORDS("rev-list", "-1", "--all", "--reflog", "--full-history", "--", pattern),
	        &found);
	if (found.len)
		die("the repository in '%s' has or once had '%s', so git inside could show %s; "
		    "start "
		    "a repository that ignores it, or name one folder with --workspace",
		    setup_copy.original, pattern, what);
}

static void check_repository(const struct policy *policy)
{
	strings seen = { 0 };

	vec_each(login, &policy->net.logins)
		if (!strings_contain(&seen, login->inside))
			vec_push(&seen, login->inside);
	vec_each(rule, &policy->fs.rules)
		if (rule->kind == PATH_SHARED && !strings_contain(&seen, rule->path))
			vec_push(&seen, rule->path);
	vec_each(path, &seen)
		require_not_in_git(*path, "your login");
	free(seen.at);
	vec_each(agent, &policy->agents.all) {
		require_not_in_git(agent->history, "other projects' conversations");
		vec_each(path, &agent->records)
			require_not_in_git(*path, "other projects' conversations");
	}
}

/* The path is the same in each run, since agents find their conversations by it. */
static void lock_copy(void)
{
	struct stat st;

	setup_copy.original_dir =
		open_beneath(AT_FDCWD, setup_copy.original, O_RDONLY | O_DIRECTORY, 0);
	if (setup_copy.original_dir < 0 || (mkdir(setup_copy.path, 0700) < 0 && errno != EEXIST) ||
	    (setup_copy.dir = open_beneath(AT_FDCWD, setup_copy.path, O_RDONLY | O_DIRECTORY, 0)) <
	            0)
		die_errno("cannot make the folder '%s'", setup_copy.path);
	if (flock(setup_copy.dir, LOCK_EX | LOCK_NB) < 0 || fstat(setup_copy.dir, &st) < 0 ||
	    !st.st_nlink)
		die("another run is working on '%s'; end it, or use 'sbx worktree NAME'",
		    setup_copy.original);
}

static enum tree_step note_start(const struct tree_entry *entry, void *data)
{
	struct stat st;

	if (entry->type == DT_DIR)
		return TREE_CONTINUE;
	if (fstatat(entry->dir, entry->name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		die_copying(entry->path);

	struct stat *kept = xcalloc(1, sizeof(st));
	*kept = st;
	*strmap_put(&setup_copy.start, name_of_entry(entry)) = kept;
	if (is_placeholder(&st))
		policy_add_below(data, PATH_HIDE, setup_copy.path, name_of_entry(entry), reason)
			->sealed = true;
	return TREE_CONTINUE;
}

/*
 * The original's restrictions apply to the copy too. Guards and default protection need not:
 * nothing runs the copy's files, and carry_back() holds those names.
 */
static void mirror_restriction(struct policy *policy, struct path_rule rule)
{
	if (!path_kind_is(rule.kind, KIND_RESTRICTION) || rule.guarded ||
	    (rule.kind == PATH_PROTECT && rule.from.layer == LAYER_DEFAULT && !rule.sealed))
		return;

	/* The user's own rule may reach the original through a symlink, or by a glob from above. */
	auto_free char *real = rule.from.layer == LAYER_DEFAULT ? NULL : path_real(rule.path);
	const char *name = below_original(rule.path) ?: below_original(real);
	if (name) {
		rule.path = path_join(setup_copy.path, name);
		vec_push(&policy->fs.rules, rule);
	} else if (real && rule.glob && rule.kind == PATH_HIDE) {
		const char *as_spelled = path_below(rule.path, spelled);
		const char *as_real = path_below(real, setup_copy.original);

		if (as_spelled)
			glob_mirror(&policy->fs, rule, as_spelled, setup_copy.path);
		if (as_real && !streq(as_real, as_spelled ?: ""))
			glob_mirror(&policy->fs, rule, as_real, setup_copy.path);
	}
}

static void move_policy(struct policy *policy)
{
	for (size_t i = 0, count = policy->fs.rules.len; i < count; i++)
		mirror_restriction(policy, policy->fs.rules.at[i]);

	char *twin = path_join(setup_copy.path, below_original(policy->cwd) ?: "");
	auto_close int dir = open_beneath(AT_FDCWD, twin, O_PATH | O_DIRECTORY, 0);
	policy->cwd = dir >= 0 ? twin : setup_copy.path;
	policy->workspace = setup_copy.path;
	policy->copy_of = setup_copy.original;
	if (policy->repo.top)
		policy->repo.top = setup_copy.path;
}

/* The path of the "state" line whose folder is the workspace, or NULL. */
static const char *state_of_workspace(const struct policy *policy)
{
	vec_each(rule, &policy->fs.rules) {
		auto_free char *real = rule->kind == PATH_STATE ? path_real(rule->path) : NULL;

		if (real && streq(real, policy->workspace))
			return rule->path;
	}
	return NULL;
}

/* What rules out a copy, or NULL. */
static const char *obstacle(const struct policy *policy)
{
	auto_free char *dot_git = path_join(policy->workspace, ".git");
	const struct repo *repo = &policy->repo;

	if (policy->fs.workspace == WORKSPACE_REVIEW)
		return "under --review";
	if (!sandbox_can(policy, CAN_MOUNT))
		return "without mounts";
	/* Such a one may name the original as its work tree. */
	if (repo->git_dir && !(streq(repo->git_dir, dot_git) && streq(repo->common_dir, dot_git)))
		return "with its git directory elsewhere";
	return NULL;
}

/* A start that fails takes no `finish` step. The monitor unsets this before the command runs. */
static void discard_unused(void)
{
	remove_tree(AT_FDCWD, setup_copy.path);
}

void setup_copy_open(struct policy *policy)
{
	int status;

	if (!policy->agents.all.len || policy->fs.workspace == WORKSPACE_NONE ||
	    sandbox_can(policy, INHERITS_FILES) || !(spelled = state_of_workspace(policy)))
		return;
	if (obstacle(policy))
		die("the workspace %s is the agent's own folder, which holds its login, and sbx "
		    "cannot work on a copy of it %s; name a folder in it with --workspace, or work "
		    "in a clone",
		    path_for_user(policy->workspace), obstacle(policy));
	/* Only the monitor may hold the lock. */
	job_control_start();
	setup_copy.policy = policy;
	setup_copy.original = policy->workspace;
	setup_copy.path = xasprintf("%s.sbx-copy", policy->workspace);
	if (policy->repo.git_dir)
		check_repository(policy);
	lock_copy();
	if (!carry_back())
		exit_refused();
	on_die(discard_unused);
	/* In a child, since it reads files that may hold secrets. */
	if (fork_and_wait(&status)) {
		fill();
		_exit(0);
	}
	if (status)
		die("cannot work on '%s' without a copy; name one folder with --workspace",
		    setup_copy.original);
	move_policy(policy);
	walk_copy(note_start, policy);
}
