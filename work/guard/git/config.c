/*
 * Inside, the repository's config is a private copy, so that `git push -u` and its like work.
 * What the host changes goes into the copy at once. What changes in the copy is stored as it comes,
 * and goes to the host when the run ends, if it is harmless. Distrusts the copy.
 *
 * When the host replaces its file, the link to the copy is gone until the guard mounts it again.
 * A git that writes the copy just then may have read the host's file, or a part of each. So a
 * change from such a moment never removes or alters one of the host's keys.
 */
#include "work/config.h"
#include "base/err.h"
#include "base/escape.h"
#include "base/fd.h"
#include "base/file_time.h"
#include "fs/mount.h"
#include "git/condition.h"
#include "git/credentials.h"
#include "git/keys.h"
#include "policy/git/rules.h"
#include "run/backend.h"
#include "work/guard/git/writeback.h"
#include "work/guard/internal.h"

#define TELL_DELAY_MS 1000
#define LOOK_PERIOD_MS 10
#define LOCK_RETRY_MS 2
#define LOCK_RETRY_MAX_MS 1000
#define SWAP_ATTEMPTS 10
#define STALE_LOCK_MS 1000

/*
 * `git init` tests the executable bit with chmod() and lstat() on the config. Here the first
 * reaches the copy and the second the link, so it writes core.filemode = false. An include just
 * after that line sets it back, before the next git command can read it. It is conditional, to
 * stay out of the way of `git config include.path`. Under a config with any include an agent may
 * not read git's status or make a worktree, so an agent's run has the include in its environment.
 */
#define FILEMODE_KEY "core.filemode"
#define FILEMODE_INCLUDE "includeif.gitdir:/**.path"
#define FILEMODE_FILE "filemode"

struct copy {
	const struct guard *guard;
	const struct mount *mount;
	char *dir; /* holds the copy; relative to the sandbox's root */

	struct buf host;   /* the host's text, as last read */
	struct buf base;   /* the host's text, as last merged into the copy */
	struct buf inside; /* `base`, with the changes made inside */
	struct buf seen;   /* the copy's text, as last read or written */

	bool uncovered; /* the host has replaced its file since the copy was last written */
	int64_t retry_ms;
	struct buf untold,
		undo;           /* the host's changes that wait to be told, and what reverts them */
	struct pending pending; /* the changes that will not be written back */
};

static VEC(struct copy *) copies;

static bool same_text(const struct buf *a, const struct buf *b)
{
	return a->len == b->len && !memcmp(buf_str(a), buf_str(b), a->len);
}

static void set_text(struct buf *text, const struct buf *from)
{
	buf_truncate(text, 0);
	buf_add(text, buf_str(from), from->len);
}

static void write_filemode(const struct copy *copy, const char *text)
{
	auto_close int dir = backend_open(copy->guard->run, copy->dir, O_PATH, 0);

	replace_file(dir, FILEMODE_FILE, text, strlen(text), 0444);
}

static bool includes_by_environment(const struct guard *guard, const struct mount *mount)
{
	const struct policy *policy = guard->run->policy;

	if (!policy->agents.all.len || !policy->repo.common_dir)
		return false;

	auto_free char *config = path_join(policy->repo.common_dir, "config");
	return streq(mount->path, config);
}

void config_plan(const struct guard *guard)
{
	struct run *run = guard->run;

	vec_each(mount, &run->plan.mounts) {
		if (mount->op != MOUNT_COPY || !includes_by_environment(guard, mount))
			continue;

		auto_free char *dir = path_parent(mount->source);
		auto_free char *path = path_join(dir, FILEMODE_FILE);
		auto_free char *key = git_include_key_for(&run->policy->repo);
		git_set_option(&run->env, key, path);
	}
}

static void write_copy(struct copy *copy)
{
	auto_config git_config config = { 0 };
	const struct git_entry *filemode = NULL;
	const char *text = buf_str(&copy->inside);

	scan_config_text(text, copy->inside.len, &config);
	vec_each(entry, &config)
		if (streq(entry->key, FILEMODE_KEY))
			filemode = entry;
	set_text(&copy->seen, &copy->inside);

	bool wanted = filemode && git_config_is_true(filemode->value);
	bool by_environment = includes_by_environment(copy->guard, copy->mount);
	if (wanted)
		write_filemode(copy, "[core]\n\tfilemode = true\n");
	else if (by_environment)
		write_filemode(copy, "");
	if (wanted && !by_environment) {
		auto_free char *path = xasprintf("%s/" FILEMODE_FILE, copy->dir);

		buf_truncate(&copy->seen, filemode->end);
		buf_putc(&copy->seen, '\n');
		git_config_write(&copy->seen, FILEMODE_INCLUDE, path);
		git_config_write_header(&copy->seen, FILEMODE_KEY);
		buf_add(&copy->seen, text + filemode->end, copy->inside.len - filemode->end);
	}
	mount_write_copy(&copy->guard->run->sandbox, copy->mount, &copy->seen);
}

/* Read the copy into `seen`. False if it has not changed. One that is missing counts as that. */
static bool read_copy(struct copy *copy, mode_t *mode)
{
	auto_close int fd =
		backend_open(copy->guard->run, copy->mount->source, O_RDONLY | O_NONBLOCK, 0);
	auto_buf struct buf text = { 0 };
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0 || !S_ISREG(st.st_mode) ||
	    !read_all(fd, GIT_CONFIG_SIZE_MAX, &text) || !text.len || same_text(&text, &copy->seen))
		return false;
	set_text(&copy->seen, &text);
	*mode = st.st_mode;
	return true;
}

/* What was read, without sbx's include and what `git init` found. False if it is damaged. */
static bool clean_copy(struct copy *copy, mode_t mode, struct buf *out)
{
	auto_git_file struct git_file now = scan_config_file(&copy->seen);
	auto_git_file struct git_file before = scan_config_file(&copy->inside);
	const char *ignored[] = { FILEMODE_INCLUDE, FILEMODE_KEY };
	/* The probe leaves the link's mode on the copy, and git keeps that from then on. */
	bool probed = mode & S_IXOTH;

	if (now.whole && !probed && !git_file_same(&before, &now, FILEMODE_KEY))
		write_filemode(copy, "");
	return git_file_edit(&now, &before, &(strings){ .at = ignored, .len = probed ? 2 : 1 },
	                     out);
}

/* Make `inside` the text of `file`, with the values that `keys` have in `from`. */
static void carry_over(struct copy *copy, const struct git_file *file, const struct git_file *from,
                       const strings *keys)
{
	buf_truncate(&copy->inside, 0);
	if (git_file_edit(file, from, keys, &copy->inside))
		return;
	set_text(&copy->inside, &file->text);
	vec_each(key, keys)
		pending_add(&copy->pending, file, from, *key, "the config could not take it");
}

/* Of what changed in the copy while the host's file was uncovered, take only the new keys. */
static void take_doubtful_changes(struct copy *copy, const struct git_file *base,
                                  const struct git_file *host)
{
	auto_buf struct buf text = { 0 };
	mode_t mode;

	if (!read_copy(copy, &mode) || !clean_copy(copy, mode, &text))
		return;

	auto_git_file struct git_file before = scan_config_file(&copy->inside);
	auto_git_file struct git_file now = scan_config_file(&text);
	strings changes = git_file_changes(&before, &now);
	strings added = { 0 };
	vec_each(key, &changes) {
		if (git_file_same(&now, host, *key))
			continue;
		if (git_file_values(base, *key).len || git_file_values(host, *key).len)
			pending_add(&copy->pending, host, &now, *key,
			            "the config changed outside at the same time");
		else
			vec_push(&added, *key);
	}
	carry_over(copy, &before, &now, &added);
	free(changes.at);
	free(added.at);
}

/* A three-way merge of the host's new text. Where both sides changed a key, the host's stays. */
static void merge_host(struct copy *copy)
{
	auto_git_file struct git_file base = scan_config_file(&copy->base);
	auto_git_file struct git_file host = scan_config_file(&copy->host);

	if (copy->uncovered)
		take_doubtful_changes(copy, &base, &host);
	copy->uncovered = false;
	/* An editor may be half way through it. */
	if (!host.whole)
		return;

	auto_git_file struct git_file inside = scan_config_file(&copy->inside);
	strings changes = git_file_changes(&base, &inside);
	strings own = { 0 };
	vec_each(key, &changes) {
		if (git_file_same(&base, &host, *key))
			vec_push(&own, *key);
		else if (!git_file_same(&inside, &host, *key))
			pending_add(&copy->pending, &host, &inside, *key,
			            "the same key changed outside");
	}
	carry_over(copy, &host, &inside, &own);
	set_text(&copy->base, &copy->host);
	free(changes.at);
	free(own.at);
}

/* Store every change that the host lacks, for the next run to report if this one is killed. */
static void save_changes(struct copy *copy)
{
	auto_git_file struct git_file base = scan_config_file(&copy->base);
	auto_git_file struct git_file inside = scan_config_file(&copy->inside);
	strings changes = git_file_changes(&base, &inside);
	size_t dropped = copy->pending.settings.len;

	vec_each(key, &changes)
		pending_add(&copy->pending, &base, &inside, *key, "the run was killed");
	if (!scanner_is_broken())
		pending_save(&copy->pending);
	pending_truncate(&copy->pending, dropped);
	free(changes.at);
}

/*
 * Returns whether there were any. The link is checked after the read, so it was there for all that
 * was read, and before the scan, during which it may be mounted again.
 */
static bool take_changes(struct copy *copy)
{
	auto_buf struct buf text = { 0 };
	mode_t mode;

	if (copy->uncovered || !read_copy(copy, &mode))
		return false;
	if (!backend_is_mount(copy->guard->run, copy->mount->path)) {
		/* Have take_doubtful_changes() read it again. */
		buf_truncate(&copy->seen, 0);
		copy->uncovered = true;
		return false;
	}
	if (!clean_copy(copy, mode, &text))
		return false;
	set_text(&copy->inside, &text);
	return true;
}

static void look(void *data);

static int64_t next_look;

static void on_copy_changed(UNUSED void *data)
{
	loop_timer(next_look - now_ms(), look, NULL);
}

static void watch_copy(const struct copy *copy)
{
	watch_once_take(backend_open(copy->guard->run, copy->dir, O_RDONLY | O_DIRECTORY, 0),
	                DN_RENAME, on_copy_changed);
}

/* However often the sandbox writes, this takes at most a fifth of the monitor's time. */
static void look(UNUSED void *data)
{
	int64_t began = now_ms();

	watch_clear(on_copy_changed);
	vec_each(copy, &copies) {
		watch_copy(*copy);
		if (take_changes(*copy))
			save_changes(*copy);
	}
	next_look = now_ms() + LOOK_PERIOD_MS + 4 * (now_ms() - began);
}

void config_begin(const struct guard *guard, const struct mount *mount)
{
	const struct policy *policy = guard->run->policy;
	auto_free char *shared = path_join(policy_owner(policy), "config");
	struct copy *copy = xcalloc(1, sizeof(*copy));

	copy->guard = guard;
	copy->mount = mount;
	copy->dir = path_parent(mount->source);
	copy->pending = (struct pending){
		.path = mount->path,
		.workspace = policy->workspace,
		.is_default = policy->workspace_implied && streq(mount->path, shared),
	};

	auto_close int fd = backend_open(guard->run, mount->source, O_RDONLY | O_NONBLOCK, 0);
	if (fd >= 0)
		read_all(fd, GIT_CONFIG_SIZE_MAX, &copy->host);
	set_text(&copy->base, &copy->host);
	set_text(&copy->inside, &copy->host);
	write_copy(copy);
	watch_copy(copy);
	vec_push(&copies, copy);
	pending_report_killed(mount->path, policy->workspace);
}

static void tell_active_changes(void *data)
{
	struct copy *copy = data;
	auto_free char *name = guard_name(copy->guard, copy->mount->path);

	if (copy->untold.len)
		guard_tell("replaced", copy->mount->path,
		           "'%s' was replaced during the run, and %s; it was writable inside for a "
		           "moment, so if that was not you, undo it before you run git%s%s",
		           name, copy->untold.data, copy->undo.len ? ": " : "",
		           buf_str(&copy->undo));
	buf_free(&copy->untold);
	buf_free(&copy->undo);
}

/* A tool such as `git lfs install` sets several keys in a row, so they wait to share a message. */
static void report_active_change(struct copy *copy, const struct git_file *before,
                                 const struct git_file *after, const char *key)
{
	auto_free char *undo = config_command(copy->pending.is_default ? NULL : copy->mount->path,
	                                      after, before, key);
	auto_free char *all = xasprintf("%s; %s", undo, buf_str(&copy->undo));
	struct git_values old = git_file_values(before, key);
	bool shown = config_command_is_printable(undo);

	for (size_t i = 0; shown && i < old.len; i++)
		shown = !git_is_credential(key, old.at[i]->value);
	if (!shown || !config_command_is_printable(all))
		tell_active_changes(copy);

	bool first = !copy->untold.len;
	buf_printf(&copy->untold, "%s%s %.200s", first ? "" : ", ",
	           git_file_values(after, key).len ? "now sets" : "no longer sets", key);
	buf_truncate(&copy->undo, 0);
	if (!shown) {
		tell_active_changes(copy);
		return;
	}
	buf_puts(&copy->undo, first ? undo : all);
	if (first)
		loop_timer(TELL_DELAY_MS, tell_active_changes, copy);
}

/* Returns whether the text has changed. Until it was covered again, the sandbox could write it. */
static bool read_host(struct copy *copy)
{
	auto_buf struct buf text = { 0 };
	bool readable = read_file(AT_FDCWD, copy->mount->path, GIT_CONFIG_SIZE_MAX, &text);

	if (readable && same_text(&text, &copy->host))
		return false;

	auto_git_file struct git_file before = scan_config_file(&copy->host);
	auto_git_file struct git_file after = scan_config_file(&text);
	auto_free char *name = guard_name(copy->guard, copy->mount->path);
	strings changes = git_file_changes(&before, &after);
	if (!readable || !after.whole)
		guard_tell("replaced", copy->mount->path,
		           "'%s' was replaced during the run, and cannot be compared; read it "
		           "before you run git",
		           name);
	vec_each(key, &changes)
		if ((!git_key_is(*key, GIT_KEY_INERT) || has_suffix(*key, "url")) &&
		    ((readable && after.whole) || git_file_values(&after, *key).len))
			report_active_change(copy, &before, &after, *key);
	free(changes.at);
	if (readable)
		set_text(&copy->host, &text);
	return readable;
}

/*
 * This takes git's lock on the copy. Without it, a git inside could rename its own version, made
 * from the old text, over the new one, and the host's new keys would seem deleted inside.
 */
static void update_copy(void *data)
{
	struct copy *copy = data;
	auto_free char *lock = xasprintf("%s.lock", path_name(copy->mount->source));
	auto_close int dir = backend_mkdirs(copy->guard->run, copy->dir, 0755);
	auto_close int fd = open_beneath(dir, lock, O_WRONLY | O_CREAT | O_EXCL, 0600);

	if (fd < 0 && errno == EEXIST) {
		loop_timer(copy->retry_ms, update_copy, copy);
		if (copy->retry_ms < LOCK_RETRY_MAX_MS)
			copy->retry_ms += 1 + copy->retry_ms / 4;
		return;
	}
	merge_host(copy);
	write_copy(copy);
	if (fd >= 0)
		unlinkat(dir, lock, 0);
	if (copy->pending.settings.len || !same_text(&copy->inside, &copy->base) ||
	    copy->pending.saved)
		save_changes(copy);
}

void config_refresh(const struct guard *guard, const struct mount *mount)
{
	vec_each(each, &copies) {
		struct copy *copy = *each;

		if (copy->mount != mount)
			continue;
		read_host(copy);
		copy->uncovered = true;
		copy->retry_ms = LOCK_RETRY_MS;
		if (!guard->ending)
			update_copy(copy);
	}
}

/* False if the host's file has changed meanwhile, and `may_retry`. */
static bool write_back(struct copy *copy, bool may_retry)
{
	const struct run *run = copy->guard->run;
	auto_git_file struct git_file base = scan_config_file(&copy->base);
	auto_git_file struct git_file inside = scan_config_file(&copy->inside);
	struct quarantine kept = { .id = run->id,
		                   .name = run->name,
		                   .workspace = run->policy->workspace,
		                   .reason = "config" };
	size_t dropped = copy->pending.settings.len;

	/* A text that could not be scanned would pass for one whose keys were all removed. */
	if (scanner_is_broken() || writeback(&copy->pending, &base, &inside, &kept) ||
	    errno != ESTALE || !may_retry)
		return true;
	pending_truncate(&copy->pending, dropped);
	return false;
}

/* A git inside that was killed while the host's file was uncovered may have held the real lock. */
static void report_lock(const struct copy *copy)
{
	auto_free char *lock = xasprintf("%s.lock", copy->mount->path);
	int64_t made = changed_at(lock), deadline = now_ms() + STALE_LOCK_MS;

	if (made < copy->guard->start)
		return;
	while (changed_at(lock) == made && now_ms() < deadline)
		usleep(LOOK_PERIOD_MS * 1000);
	if (changed_at(lock) != made)
		return;

	auto_free char *word = shell_quote(lock);
	guard_tell("leftover", lock,
	           "git's lock on its config was taken during the run, and is still there; if no "
	           "git is running, remove it: rm -- %s",
	           word);
}

static void end(struct copy *copy)
{
	loop_cancel(update_copy, copy);
	if (take_changes(copy))
		save_changes(copy);
	/* A descriptor opened while the file was uncovered can write to it at any time. */
	for (int attempt = 1;; attempt++) {
		if (read_host(copy) || copy->uncovered)
			merge_host(copy);
		if (same_text(&copy->inside, &copy->base) ||
		    write_back(copy, attempt < SWAP_ATTEMPTS))
			break;
	}
	loop_cancel(tell_active_changes, copy);
	tell_active_changes(copy);
	/* Otherwise the next run reports what was last stored. */
	if (!scanner_is_broken())
		pending_report(&copy->pending);
	report_lock(copy);
}

void config_end(UNUSED const struct guard *guard)
{
	watch_clear(on_copy_changed);
	loop_cancel(on_copy_changed, NULL);
	loop_cancel(look, NULL);
	vec_each(copy, &copies)
		end(*copy);
}
