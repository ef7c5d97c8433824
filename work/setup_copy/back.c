/* From the copy back to the agent's folder. Runs in the monitor, when nothing runs inside. */
#include <ctype.h>
#include <sys/wait.h>

#include "base/dirs.h"
#include "base/err.h"
#include "base/fd.h"
#include "base/file_time.h"
#include "base/remove.h"
#include "policy/fs/glob.h"
#include "work/quarantine.h"
#include "work/setup_copy/internal.h"

#define NAMES_SHOWN 8
#define TEXT_MAX (16 << 20)

struct carrying {
	struct quarantine held, replaced;
	struct strmap seen;
	struct buf names; /* the first of those held */
	size_t held_count;
	bool failed;
};

static bool is_restricted(const char *name)
{
	const struct policy *policy = setup_copy.policy;
	auto_free char *original = path_join(setup_copy.original, name);
	auto_free char *copy = path_join(setup_copy.path, name);

	vec_each(rule, &policy->fs.rules) {
		const char *rest = path_below(rule->path, original) ?: path_below(rule->path, copy);

		if (rest && (rule->kind == PATH_HIDE || rule->kind == PATH_PROTECT) &&
		    (!rule->glob || glob_covers(rule->glob, rest)))
			return true;
	}
	/* A program that the settings run may load what lies beside it. */
	vec_each(program, &policy->fs.programs) {
		auto_free char *real = path_real(*program);
		auto_free char *folder = path_parent(real);
		const char *rest = path_below(setup_copy.original, folder);

		if (rest && path_below(*rest ? folder : real, original))
			return true;
	}
	return false;
}

/*
 * Whether the text may import, as "@PATH", something other than the user's own work. A later run
 * would be shown that file.
 */
static bool imports_from_elsewhere(const char *name)
{
	auto_buf struct buf text = { 0 };

	if (!read_file(setup_copy.dir, name, TEXT_MAX, &text))
		return true;
	for (size_t i = 0; i < text.len; i++) {
		if (text.data[i] != '@' || (i && isalnum((unsigned char)text.data[i - 1])))
			continue;

		const char *start = text.data + i + 1;
		auto_free char *word = xstrndup(start, strcspn(start, " \t\r\n@"));
		if (*word && (strchr("~/", *word) || strstr(word, "..") || strchr(word, '\\') ||
		              (!strchr(name, '/') && !is_own_work(word))))
			return true;
	}
	return false;
}

/* Whether the host has what the copy began with. `start` is NULL for a new file. */
static bool host_is_unchanged(const char *name, const struct stat *start)
{
	auto_close int fd = open_beneath(setup_copy.original_dir, name, O_PATH | O_NOFOLLOW, 0);
	struct stat st;

	if (fd < 0)
		return !start && errno == ENOENT;
	return start && fstat(fd, &st) == 0 && S_ISREG(st.st_mode) &&
	       st.st_size == start->st_size &&
	       nanoseconds(st.st_mtim) == nanoseconds(start->st_mtim);
}

/* Names that start with a dot are where tools look for what to run. */
static bool may_change(const char *name, const struct stat *start)
{
	return setup_copy.policy->copy_of && is_own_work(name) && !strstr(name, "/.") &&
	       !is_restricted(name) && host_is_unchanged(name, start);
}

static bool install(struct carrying *carrying, struct file_at from, const char *path)
{
	auto_free char *parent = path_parent(path);
	auto_free char *draft = unique_name(from.name, ".sbx-draft");
	auto_close int dir = mkdirs_beneath(AT_FDCWD, parent, 0777);

	if (dir < 0)
		return false;
	if (copy_tree(from, (struct file_at){ dir, draft }) &&
	    quarantine_replace(&carrying->replaced, dir, path, draft))
		return true;
	unlinkat(dir, draft, 0);
	return false;
}

static void hold(struct carrying *carrying, struct file_at from, const char *name)
{
	auto_free char *path = path_join(setup_copy.original, name);

	if (!quarantine_hold(&carrying->held, from, path)) {
		say("cannot put the change to '%s' into quarantine: %s; it stays in '%s'", name,
		    strerror(errno), setup_copy.path);
		carrying->failed = true;
	} else if (carrying->held_count++ < NAMES_SHOWN) {
		buf_printf(&carrying->names, "%s'%s'", carrying->names.len ? ", " : "", name);
	}
}

static bool host_has_the_same(struct file_at copy, const char *path)
{
	auto_free char *parent = path_parent(path);
	auto_close int dir = open_beneath(AT_FDCWD, parent, O_PATH | O_DIRECTORY, 0);

	return dir >= 0 && same_tree(copy, (struct file_at){ dir, copy.name });
}

static enum tree_step carry_file(const struct tree_entry *entry, void *data)
{
	struct carrying *carrying = data;
	const char *name = name_of_entry(entry);
	const struct stat *start = strmap_get(&setup_copy.start, name);
	auto_free char *path = path_join(setup_copy.original, name);
	struct file_at from = { entry->dir, entry->name };
	struct stat st;

	/* The command may have closed a folder. Folders' modes do not go back. */
	if (entry->type == DT_DIR) {
		int opened = force_open_folder(entry->dir, entry->name);

		close_fd(&opened);
	}
	if (entry->type != DT_REG && entry->type != DT_LNK)
		return TREE_CONTINUE;
	*strmap_put(&carrying->seen, name) = carrying;
	if (fstatat(entry->dir, entry->name, &st, AT_SYMLINK_NOFOLLOW) < 0) {
		hold(carrying, from, name);
		return TREE_CONTINUE;
	}
	if (streq(name, ".git") || is_placeholder(&st) ||
	    (start && nanoseconds(st.st_ctim) == nanoseconds(start->st_ctim) &&
	     nanoseconds(st.st_mtim) == nanoseconds(start->st_mtim)) ||
	    host_has_the_same(from, path))
		return TREE_CONTINUE;

	bool readable = true;
	/* Nothing runs inside any more, so the name is still that of a file. */
	if (S_ISREG(st.st_mode) && !(st.st_mode & S_IRUSR))
		readable = !fchmodat(entry->dir, entry->name, (st.st_mode & ALLPERMS) | S_IRUSR, 0);
	if (!readable || !S_ISREG(st.st_mode) || (st.st_mode & 07000) || !may_change(name, start) ||
	    imports_from_elsewhere(name) || !install(carrying, from, path))
		hold(carrying, from, name);
	return TREE_CONTINUE;
}

/* As git does, remove the folders that a deletion has emptied. */
static void remove_empty_parents(const char *name)
{
	auto_free char *folder = xstrdup(name);

	for (char *slash; (slash = strrchr(folder, '/'));) {
		*slash = '\0';
		if (faccessat(setup_copy.dir, folder, F_OK, AT_SYMLINK_NOFOLLOW) == 0 ||
		    unlinkat(setup_copy.original_dir, folder, AT_REMOVEDIR) < 0)
			return;
	}
}

static void carry_deletion(struct carrying *carrying, const char *name, const struct stat *start)
{
	auto_free char *path = path_join(setup_copy.original, name);

	if (streq(name, ".git") || !path_exists(path, NULL))
		return;
	if (may_change(name, start) && quarantine_move(&carrying->replaced, AT_FDCWD, path)) {
		remove_empty_parents(name);
		return;
	}

	auto_free char *nothing = unique_name("deleted", "");
	hold(carrying, (struct file_at){ setup_copy.dir, nothing }, name);
}

static void report(struct carrying *carrying)
{
	const char *label = quarantine_label(&carrying->held);

	if (carrying->held_count > NAMES_SHOWN)
		buf_printf(&carrying->names, " and %zu more", carrying->held_count - NAMES_SHOWN);
	say("held back %s to %s; read them with 'sbx restore %s --diff', and to accept them: sbx "
	    "restore %s --replace",
	    setup_copy.policy->copy_of ? "changes" : "an interrupted run's changes",
	    carrying->names.data, label, label);
}

bool carry_back(void)
{
	struct carrying carrying = {
		.held = { .workspace = setup_copy.original },
		.replaced = { .workspace = setup_copy.original, .reason = "copy" },
	};

	/* The command may have closed the top too. */
	fchmod(setup_copy.dir, S_IRWXU);
	walk_copy(carry_file, &carrying);
	for (size_t i = 0; i < setup_copy.start.cap; i++) {
		const struct strmap_entry *file = &setup_copy.start.slots[i];

		if (file->key && !strmap_get(&carrying.seen, file->key))
			carry_deletion(&carrying, file->key, file->value);
	}
	if (carrying.held_count)
		report(&carrying);
	strmap_free(&carrying.seen, NULL);
	buf_free(&carrying.names);
	if (carrying.failed)
		return false;

	auto_dir DIR *list = list_beneath(setup_copy.dir, ".");
	bool emptied = list;
	for (struct dirent *entry; emptied && (entry = next_entry(list));)
		emptied = remove_tree(setup_copy.dir, entry->d_name);
	if (!emptied)
		say("cannot empty '%s': %s; remove it", setup_copy.path, strerror(errno));
	return emptied;
}

static void finish(struct run *run)
{
	if (!setup_copy.path)
		return;
	if (carry_back())
		rmdir(setup_copy.path);
	else if (!run->status)
		run->status = W_EXITCODE(EXIT_REFUSED, 0);
}

const struct run_feature setup_copy_feature = { .finish = finish };
