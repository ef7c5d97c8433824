/* The quarantines' folders and records: making, listing and removing them. Runs outside. */
#include <time.h>

#include "base/dirs.h"
#include "base/err.h"
#include "base/fd.h"
#include "base/file_time.h"
#include "base/path.h"
#include "base/remove.h"
#include "state/lock.h"
#include "state/receipt_read.h"
#include "state/record.h"
#include "work/quarantine/internal.h"

struct item_name item_name(unsigned long number, const char *suffix)
{
	struct item_name name;

	snprintf(name.text, sizeof(name.text), "%lu%s", number, suffix);
	return name;
}

const char *quarantine_label(struct quarantine *kept)
{
	if (!kept->id)
		kept->id = run_id_new();
	if (!kept->label)
		kept->label = kept->reason ? xasprintf("%s-%s", kept->id, kept->reason)
		                           : xstrdup(kept->id);
	return kept->label;
}

static bool write_record(const struct quarantine *kept, int dir)
{
	auto_buf struct buf record = { 0 };
	auto_free char *draft = unique_name("run", ".part");

	if (kept->reason)
		buf_printf(&record, HEADER_REPLACED "%s\n", kept->reason);
	else
		buf_puts(&record, HEADER_TAKEN);
	buf_printf(&record, "%s\n%s", kept->name ? kept->name : "", kept->workspace);
	if (!replace_file(dir, draft, record.data, record.len, 0600))
		return false;
	/* Another process may have been first, and hold a lock on its record. */
	return rename_new(dir, draft, dir, "run") ||
	       (errno == EEXIST && unlinkat(dir, draft, 0) == 0);
}

void folder_close(struct held_folder *folder)
{
	close_fd(&folder->lock);
	close_fd(&folder->dir);
}

struct held_folder folder_open(struct quarantine *kept)
{
	struct held_folder folder = { .dir = -1, .lock = -1 };

	if (!kept->dir)
		kept->dir = xasprintf("%s/quarantine/%s", own_dir_real(DIR_STATE),
		                      quarantine_label(kept));
	/* Try again if the folder is removed, as empty, before we have the lock. */
	for (int tries = 0; tries < 10; tries++, folder_close(&folder)) {
		folder.dir = mkdirs_beneath(AT_FDCWD, kept->dir, 0700);
		if (folder.dir >= 0)
			folder.lock = open_beneath(folder.dir, "run", O_RDWR, 0);
		if (folder.lock >= 0) {
			lock_take(folder.lock, LOCK_SH);
			if (lock_is_linked(folder.lock))
				return folder;
		} else if (errno != ENOENT ||
		           (!write_record(kept, folder.dir) && errno != ENOENT)) {
			break;
		}
	}
	folder_close(&folder);
	return folder;
}

/* The rest of `name` after an item's number, or NULL if it has none. */
static const char *split_name(const char *name, unsigned long *number)
{
	char *rest;

	if (*name < '1' || *name > '9')
		return NULL;
	*number = strtoul(name, &rest, 10);
	return rest;
}

/* Where the item that the file `name` stands for is held, or NULL if it stands for none. */
static char *find_held(const struct quarantine *kept, int dir, const char *name, const char *path)
{
	auto_buf struct buf aside = { 0 };
	unsigned long number = 0;

	if (!streq(split_name(name, &number), ".aside"))
		return path_join(kept->dir, name);
	if (faccessat(dir, item_name(number, "").text, F_OK, AT_SYMLINK_NOFOLLOW) == 0 ||
	    !read_file(dir, name, NAME_MAX, &aside))
		return NULL;

	auto_free char *parent = path_parent(path);
	auto_free char *held = path_join(parent, buf_str(&aside));
	/* If its whole folder is missing, the disk may only be unmounted. */
	return path_exists(held, NULL) || !path_exists(parent, NULL) ? xstrdup(held) : NULL;
}

/* False, with a message, if this sbx cannot read its record. */
static bool is_known_deletion(const struct quarantine *kept, int dir, const char *name)
{
	auto_buf struct buf record = { 0 };

	if (record_read(dir, name, HEADER_DELETED, NOTE_SIZE_MAX, &record))
		return true;

	say("'%s/%s' %s", kept->dir, name,
	    record_fault(buf_str(&record), HEADER_DELETED, "remove it").text);
	return false;
}

static int newest_first(const void *a, const void *b)
{
	const struct quarantined *first = a, *second = b;

	if (first->number != second->number)
		return first->number < second->number ? 1 : -1;
	return strcmp(first->held, second->held);
}

void quarantine_load(struct quarantine *kept)
{
	auto_dir DIR *dir = list_beneath(AT_FDCWD, kept->dir);

	kept->items.len = 0;
	for (struct dirent *entry; (entry = next_entry(dir));) {
		auto_buf struct buf path = { 0 };
		unsigned long number;
		const char *suffix = split_name(entry->d_name, &number);

		if (suffix && number > kept->last_number)
			kept->last_number = number;
		if (suffix && streq(suffix, ".restored") && number > kept->last_restored)
			kept->last_restored = number;

		bool deletion = suffix && streq(suffix, ".deleted");
		if (!suffix || (*suffix && !deletion && !streq(suffix, ".displaced") &&
		                !streq(suffix, ".aside")))
			continue;
		if (deletion && !is_known_deletion(kept, dirfd(dir), entry->d_name))
			continue;
		if (!read_file(dirfd(dir), item_name(number, ".path").text, NOTE_SIZE_MAX, &path) ||
		    buf_str(&path)[0] != '/') {
			if (faccessat(dirfd(dir), entry->d_name, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
				say("the note of where '%s/%s' came from is damaged; move it back "
				    "yourself",
				    kept->dir, entry->d_name);
			continue;
		}

		char *held = find_held(kept, dirfd(dir), entry->d_name, path.data);
		if (held)
			vec_push(&kept->items, (struct quarantined){ .held = held,
			                                             .path = buf_take(&path),
			                                             .number = number,
			                                             .deletion = deletion });
	}
	vec_sort(&kept->items, newest_first);
	for (size_t i = kept->items.len; i--;)
		*strmap_put(&kept->newest, kept->items.at[i].path) = kept->items.at[i].held;
}

/* Take the next line of `*text`, or NULL. */
static char *take_line(const char **text)
{
	const char *start = *text, *end = start ? strchr(start, '\n') : NULL;

	*text = end ? end + 1 : NULL;
	return end ? xstrndup(start, (size_t)(end - start)) : NULL;
}

static bool parse_record(struct quarantine *kept, const char *text)
{
	const char *rest = skip_prefix(text, HEADER_REPLACED);

	if (rest)
		kept->reason = take_line(&rest);
	else
		rest = skip_prefix(text, HEADER_TAKEN);
	kept->name = take_line(&rest);
	kept->workspace = rest ? xstrdup(rest) : NULL;
	return rest;
}

static int by_label(const void *a, const void *b)
{
	return strcmp(((const struct quarantine *)a)->label, ((const struct quarantine *)b)->label);
}

quarantines quarantine_list(void)
{
	auto_free char *top = path_join(own_dir_real(DIR_STATE), "quarantine");
	auto_dir DIR *dir = list_beneath(AT_FDCWD, top);
	quarantines all = { 0 };

	for (struct dirent *entry; (entry = next_entry(dir));) {
		auto_free char *path = xasprintf("%s/run", entry->d_name);
		auto_buf struct buf record = { 0 };
		struct quarantine kept = { 0 };

		if (!read_file(dirfd(dir), path, NOTE_SIZE_MAX, &record))
			continue;
		if (!parse_record(&kept, buf_str(&record))) {
			say("'%s/%s' %s", top, path,
			    record_fault(buf_str(&record), HEADER_REPLACED,
			                 "move its files back yourself")
			            .text);
			continue;
		}

		const char *dash = kept.reason ? strrchr(entry->d_name, '-') : NULL;
		kept.label = xstrdup(entry->d_name);
		kept.id =
			dash ? xstrndup(entry->d_name, (size_t)(dash - entry->d_name)) : kept.label;
		kept.dir = path_join(top, entry->d_name);
		vec_push(&all, kept);
	}
	vec_sort(&all, by_label);
	return all;
}

static bool is_leftover(const char *name)
{
	return has_suffix(name, ".path") || has_suffix(name, ".aside") ||
	       has_suffix(name, ".part") || has_suffix(name, ".new") ||
	       has_suffix(name, ".restored");
}

int quarantine_lock_idle(const struct quarantine *kept)
{
	auto_free char *path = path_join(kept->dir, "run");

	return lock_open(AT_FDCWD, path, O_RDWR, LOCK_EX | LOCK_NB);
}

bool quarantine_remove_if_empty(struct quarantine *kept)
{
	auto_close int lock = quarantine_lock_idle(kept);
	auto_dir DIR *dir = lock < 0 ? NULL : list_beneath(AT_FDCWD, kept->dir);
	struct dirent *entry;

	if (!dir)
		return false;
	while ((entry = next_entry(dir)))
		if (!is_leftover(entry->d_name) && !streq(entry->d_name, "run"))
			return false;
	if (errno)
		return false;
	quarantine_load(kept);
	if (kept->items.len)
		return false;
	rewinddir(dir);
	while ((entry = next_entry(dir)))
		if (is_leftover(entry->d_name))
			remove_tree(dirfd(dir), entry->d_name);
	unlinkat(dirfd(dir), "run", 0);
	close_fd(&lock);
	return rmdir(kept->dir) == 0;
}
