/*
 * Git settings that were made inside and are not in the host's config. Runs outside; distrusts the
 * keys and values. While a run has some, they are stored as a locked shell script in
 * git-config/CONFIG/ in sbx's state: PENDING_HEADER, then one command for each.
 */
#include "base/dirs.h"
#include "base/err.h"
#include "base/escape.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text/words.h"
#include "git/credentials.h"
#include "git/keys.h"
#include "state/lock.h"
#include "state/receipt_write.h"
#include "state/record.h"
#include "work/config.h"

#define PENDING_HEADER "# sbx-git-config 1\n"
#define PRINTED_MAX 20
#define PRINTED_LENGTH_MAX 3000
#define STORED_SIZE_MAX (256 << 20)

static void add_word(struct buf *command, const char *word)
{
	auto_free char *quoted = shell_quote(word);

	buf_printf(command, " %s", quoted);
}

static void add_call(struct buf *command, const char *path, const char *action, const char *key,
                     const struct git_entry *entry)
{
	buf_printf(command, "%sgit config", command->len ? " && " : "");
	if (path) {
		buf_puts(command, " --file");
		add_word(command, path);
	}
	if (action)
		add_word(command, action);
	if (key[0] == '-')
		add_word(command, "--");
	add_word(command, key);
	if (entry)
		add_word(command, entry->value ? entry->value : "true");
}

char *config_command(const char *path, const struct git_file *before, const struct git_file *after,
                     const char *key)
{
	struct git_values old = git_file_values(before, key), new = git_file_values(after, key);
	struct buf command = { 0 };
	size_t done = old.len;

	if (!new.len) {
		add_call(&command, path, "--unset-all", key, NULL);
	} else if (!old.len || git_values_shared(old, new) < old.len) {
		add_call(&command, path, old.len > 1 ? "--replace-all" : NULL, key, new.at[0]);
		done = 1;
	}
	for (; done < new.len; done++)
		add_call(&command, path, "--add", key, new.at[done]);
	return buf_take(&command);
}

bool config_command_is_printable(const char *command)
{
	auto_buf struct buf shown = { 0 };
	size_t len = strlen(command);

	if (len > PRINTED_LENGTH_MAX)
		return false;
	escape_text(&shown, command, len);
	return shown.len == len;
}

/* The user must see what pasting the command would remove, but a credential is not for a log. */
static char *replaced_values(const struct git_file *host, const struct git_file *inside,
                             const char *key)
{
	struct git_values old = git_file_values(host, key);
	struct buf text = { 0 };

	for (size_t i = git_values_shared(old, git_file_values(inside, key)); i < old.len; i++) {
		const char *value = old.at[i]->value ? old.at[i]->value : "true";

		if (git_is_credential(key, value))
			buf_puts(&text, " a credential");
		else
			add_word(&text, value);
	}
	return text.len ? buf_take(&text) : NULL;
}

void pending_add(struct pending *pending, const struct git_file *host,
                 const struct git_file *inside, const char *key, const char *why)
{
	const char *named = pending->is_default ? NULL : pending->path;

	vec_push(&pending->settings,
	         (struct pending_setting){
			 .why = why,
			 .command = config_command(named, host, inside, key),
			 .full_command = config_command(pending->path, host, inside, key),
			 .replaces = replaced_values(host, inside, key),
		 });
}

void pending_truncate(struct pending *pending, size_t count)
{
	while (pending->settings.len > count) {
		struct pending_setting *last = &pending->settings.at[--pending->settings.len];

		free(last->command);
		free(last->full_command);
		free(last->replaces);
	}
}

static char *folder_for(const char *path)
{
	auto_free char *name = name_for_path(path);

	return xasprintf("%s/git-config/%s", own_dir_real(DIR_STATE), name);
}

static void remove_saved(struct pending *pending)
{
	if (!pending->saved)
		return;
	unlink(pending->saved);
	close(pending->lock);
	free(pending->saved);
	pending->saved = NULL;
}

/* The new file is complete before the old one goes, so one of them is whole at any moment. */
bool pending_save(struct pending *pending)
{
	if (!pending->settings.len) {
		remove_saved(pending);
		return true;
	}

	auto_free char *folder = folder_for(pending->path);
	auto_free char *name = unique_name("settings", ".sh");
	auto_buf struct buf script = { 0 };
	buf_puts(&script, PENDING_HEADER);
	vec_each(setting, &pending->settings)
		buf_printf(&script, "%s\n", setting->full_command);

	auto_close int dir = mkdirs_beneath(AT_FDCWD, folder, 0700);
	auto_close int fd =
		dir < 0 ? -1 : open_beneath(dir, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
	if (fd < 0)
		return false;
	lock_take(fd, LOCK_EX);
	if (!write_all(fd, script.data, script.len)) {
		int error = errno;

		unlinkat(dir, name, 0);
		errno = error;
		return false;
	}
	remove_saved(pending);
	pending->saved = path_join(folder, name);
	pending->lock = take_fd(&fd);
	return true;
}

/* Returns where the script is now, which is where it was if it could not be moved. */
static const char *keep_script(const char *script, const char *workspace)
{
	struct quarantine kept = { .workspace = workspace, .reason = "config" };

	if (!quarantine_move(&kept, AT_FDCWD, script))
		return script;
	quarantine_load(&kept);
	return kept.items.len ? kept.items.at[0].held : script;
}

static void point_to_script(const char *script, size_t unprinted)
{
	auto_free char *word = shell_quote(script);

	if (unprinted)
		say("%zu more git settings made inside were not kept, and cannot be shown here; a "
		    "script has them all: read it, and to apply them run: sh %s",
		    unprinted, word);
}

void pending_report(struct pending *pending)
{
	size_t printed = 0;

	vec_each(setting, &pending->settings) {
		if (printed == PRINTED_MAX || !config_command_is_printable(setting->command) ||
		    (setting->replaces && !config_command_is_printable(setting->replaces)))
			continue;
		printed++;
		receipt_add("guard", json_pack("{s:s, s:o}", "action", "dropped", "path",
		                               json_text(pending->path)));
		say("a git setting made inside was not kept, since %s%s%s; to apply it: %s",
		    setting->why, setting->replaces ? "; it would replace" : "",
		    setting->replaces ? setting->replaces : "", setting->command);
	}

	size_t unprinted = pending->settings.len - printed;
	if (unprinted && pending_save(pending)) {
		point_to_script(keep_script(pending->saved, pending->workspace), unprinted);
		close(pending->lock);
		free(pending->saved);
		pending->saved = NULL;
	} else if (unprinted) {
		say("%zu more git settings made inside were not kept, and cannot be stored: %s",
		    unprinted, strerror(errno));
	}
	remove_saved(pending);
	pending_truncate(pending, 0);
}

static void report_stored(const char *script, const char *commands, const char *workspace)
{
	size_t printed = 0, unprinted = 0;

	for (const char *at = commands; *at; at++) {
		const char *start = at;

		free(shell_word(&at, "\n"));
		/* The run was killed while it wrote this one. */
		if (!*at)
			break;

		auto_free char *command = xstrndup(start, (size_t)(at - start));
		if (printed == PRINTED_MAX || !config_command_is_printable(command)) {
			unprinted++;
			continue;
		}
		printed++;
		say("a run that was killed had made a git setting, which was not kept; check what "
		    "it replaces, and to apply it run: %s",
		    command);
	}
	/* Nobody may be reading this run's messages, so the script is kept either way. */
	point_to_script(keep_script(script, workspace), unprinted);
}

void pending_report_killed(const char *path, const char *workspace)
{
	auto_free char *folder = folder_for(path);
	auto_dir DIR *dir = list_beneath(AT_FDCWD, folder);

	for (struct dirent *entry; (entry = next_entry(dir));) {
		auto_close int fd = lock_open(dirfd(dir), entry->d_name, O_RDWR, LOCK_EX | LOCK_NB);
		auto_free char *script = path_join(folder, entry->d_name);
		auto_buf struct buf text = { 0 };

		/* A live run holds the lock, and removes a script before it lets go. */
		if (fd >= 0 &&
		    record_read(dirfd(dir), entry->d_name, PENDING_HEADER, STORED_SIZE_MAX, &text))
			report_stored(script, text.data + strlen(PENDING_HEADER), workspace);
	}
}
