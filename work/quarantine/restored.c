/*
 * What `sbx restore` has put back, so that the guard of a live run does not take it again. Each
 * file has a record restored/NAME in sbx's state: HEADER, the time, its size and its digest, each
 * on a line. The records are a cache: without one, the guard only takes the file once more.
 */
#include <time.h>

#include "base/digest.h"
#include "base/dirs.h"
#include "base/fd.h"
#include "base/file_time.h"
#include "base/path.h"
#include "state/record.h"
#include "work/guard/vouch.h"
#include "work/quarantine/internal.h"

#define HEADER "sbx-restored 1\n"
#define KEEP_SECONDS (30 * 86400L)
#define RECORD_SIZE_MAX 256
#define FILE_SIZE_MAX (64 << 20)

/* A line for the size, and one for the type and digest. NULL for anything but a file or symlink. */
static char *describe(struct file_at file, const struct stat *st)
{
	auto_buf struct buf content = { 0 };
	char target[PATH_MAX];

	if (S_ISLNK(st->st_mode)) {
		ssize_t len = readlinkat(file.dir, file.name, target, sizeof(target));

		if (len < 0)
			return NULL;
		buf_add(&content, target, (size_t)len);
	} else if (!S_ISREG(st->st_mode) || st->st_size > FILE_SIZE_MAX ||
	           !read_file(file.dir, file.name, FILE_SIZE_MAX, &content)) {
		return NULL;
	}
	return xasprintf("\n%zu\n%s %s\n", content.len, S_ISLNK(st->st_mode) ? "link" : "file",
	                 digest_sha256(content.data, content.len).hex);
}

static void record_tree(int records, struct file_at from, const char *path, int depth)
{
	struct timespec now;
	struct stat st;

	if (depth > COPY_DEPTH_MAX || fstatat(from.dir, from.name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return;

	auto_dir DIR *list = S_ISDIR(st.st_mode) ? list_beneath(from.dir, from.name) : NULL;
	for (struct dirent *entry; (entry = next_entry(list));) {
		auto_free char *child = path_join(path, entry->d_name);

		record_tree(records, (struct file_at){ dirfd(list), entry->d_name }, child,
		            depth + 1);
	}

	auto_free char *description = describe(from, &st);
	if (!description)
		return;

	auto_close int fd = open_beneath(from.dir, from.name,
	                                 S_ISLNK(st.st_mode) ? O_PATH | O_NOFOLLOW : O_RDONLY, 0);
	vouch_accept(path, fd);
	clock_gettime(CLOCK_REALTIME, &now);

	auto_free char *name = name_for_path(path);
	record_write(records, name, HEADER, "%lld%s", (long long)nanoseconds(now), description);
}

void restored_record(struct file_at from, const char *path)
{
	auto_close int records = own_dir_try(DIR_STATE, "restored");

	if (records >= 0)
		record_tree(records, from, path, 0);
}

bool quarantine_was_restored(const char *path, int64_t since)
{
	auto_free char *name = name_for_path(path);
	auto_free char *file = xasprintf("%s/restored/%s", own_dir_real(DIR_STATE), name);
	auto_buf struct buf record = { 0 };
	const char *time = record_read(AT_FDCWD, file, HEADER, RECORD_SIZE_MAX, &record);
	struct stat st;
	char *rest;

	/*
	 * Compare the size first, so that a sandbox cannot keep the guard busy with a large file.
	 */
	if (!time || strtoll(time, &rest, 10) < since || lstat(path, &st) < 0 || st.st_nlink > 1 ||
	    st.st_size != strtoll(rest, NULL, 10))
		return false;

	auto_free char *description = describe((struct file_at){ AT_FDCWD, path }, &st);
	return description && streq(description, rest);
}

void quarantine_prune_restored(void)
{
	auto_free char *folder = path_join(own_dir_real(DIR_STATE), "restored");
	auto_dir DIR *dir = list_beneath(AT_FDCWD, folder);
	struct stat st;

	for (struct dirent *entry; (entry = next_entry(dir));)
		if (fstatat(dirfd(dir), entry->d_name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
		    time(NULL) - st.st_mtime > KEEP_SECONDS)
			unlinkat(dirfd(dir), entry->d_name, 0);
}
