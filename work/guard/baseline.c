/*
 * The files that are the user's own: those found before the command started, and those accepted
 * since. Runs in the monitor. Each is known by its path and its content together, so a file
 * that the command moves to another place, alone or with its folder, is not known there.
 */
#include <time.h>

#include "base/copy.h"
#include "base/fd.h"
#include "base/file_time.h"
#include "base/tree_walk.h"
#include "work/guard/internal.h"

#define HASHED_SIZE_MAX (1 << 20)
/* By then another run's guard has taken away a file that its command has planted. */
#define PROBATION_SECONDS 3

static struct strmap known; /* a set of descriptions, and of the paths that they are for */

static void add(const char *path, const char *description)
{
	auto_free char *key = xasprintf("%s:%s", description, path);

	*strmap_put(&known, key) = &known;
	*strmap_put(&known, path) = &known;
}

static bool has(const char *path, const char *description)
{
	auto_free char *key = xasprintf("%s:%s", description, path);

	return strmap_get(&known, key) != NULL;
}

/* `fd` is -1 unless the file is a regular one. Making a file executable makes it another. */
static char *describe(const char *path, int fd, const struct stat *st)
{
	auto_buf struct buf content = { 0 };
	char target[PATH_MAX];
	ssize_t len = S_ISLNK(st->st_mode) ? readlink(path, target, sizeof(target)) : -1;

	if (len >= 0)
		return xasprintf("link %s", digest_sha256(target, (size_t)len).hex);
	if (fd >= 0 && st->st_size <= HASHED_SIZE_MAX && lseek(fd, 0, SEEK_SET) == 0 &&
	    read_all(fd, HASHED_SIZE_MAX, &content))
		return xasprintf("file %s%s%s", digest_sha256(buf_str(&content), content.len).hex,
		                 st->st_mode & S_IXUSR ? " executable" : "",
		                 st->st_nlink > 1 ? " linked" : "");
	/* What cannot be read stays the same until its inode changes in any way. */
	return xasprintf("inode %llu %lld", (unsigned long long)st->st_ino,
	                 (long long)nanoseconds(st->st_ctim));
}

static char *describe_path(const char *path)
{
	struct stat st;

	if (lstat(path, &st) < 0)
		return NULL;

	auto_close int fd =
		S_ISREG(st.st_mode) ? open_beneath(AT_FDCWD, path, O_RDONLY | O_NONBLOCK, 0) : -1;
	if (fd >= 0 && (fstat(fd, &st) < 0 || !S_ISREG(st.st_mode)))
		return NULL;
	return describe(path, fd, &st);
}

bool baseline_is_same_inode(const char *path, const struct stat *seen)
{
	struct stat st;

	return lstat(path, &st) == 0 && st.st_ino == seen->st_ino &&
	       nanoseconds(st.st_ctim) == nanoseconds(seen->st_ctim);
}

void baseline_add(const char *path, const struct stat *seen)
{
	auto_free char *description = describe_path(path);

	if (description && (!seen || baseline_is_same_inode(path, seen)))
		add(path, description);
}

void baseline_add_open(const char *path, int fd)
{
	struct stat st;
	auto_free char *description =
		fstat(fd, &st) == 0 && S_ISREG(st.st_mode) ? describe(path, fd, &st) : NULL;

	if (description)
		add(path, description);
}

static enum tree_step add_entry(const struct tree_entry *entry, UNUSED void *data)
{
	if (entry->type != DT_DIR)
		baseline_add(entry->path, NULL);
	return TREE_CONTINUE;
}

void baseline_add_tree(const char *path)
{
	tree_walk(AT_FDCWD, path,
	          (struct tree_walk){ add_entry, .depth_max = JUDGE_DEPTH_MAX,
	                              .entries_max = JUDGE_ENTRIES_MAX });
}

bool baseline_has(const char *path)
{
	auto_free char *description = strmap_get(&known, path) ? describe_path(path) : NULL;

	return description && has(path, description);
}

bool baseline_has_bytes(const char *path, mode_t mode, const struct buf *content)
{
	auto_free char *description = xasprintf("%s %s%s", S_ISLNK(mode) ? "link" : "file",
	                                        digest_sha256(content->data, content->len).hex,
	                                        mode & S_IXUSR ? " executable" : "");

	return has(path, description);
}

bool baseline_has_path(const char *path)
{
	return strmap_get(&known, path) != NULL;
}

static char *describe_entry(const struct git_entry *entry)
{
	auto_buf struct buf text = { 0 };

	git_config_write(&text, entry->key, entry->value);
	return xasprintf("entry %s", digest_sha256(text.data, text.len).hex);
}

void baseline_add_entry(const char *path, const struct git_entry *entry)
{
	auto_free char *description = describe_entry(entry);

	add(path, description);
}

bool baseline_has_entry(const char *path, const struct git_entry *entry)
{
	auto_free char *description = describe_entry(entry);

	return has(path, description);
}

static bool is_older_than_run(const struct guard *guard, const char *path)
{
	int64_t changed = changed_at(path);

	return changed && changed < guard->start;
}

/*
 * A rename gives a new change time both to what is moved and to the folder that it moves into. So
 * a name is as it was if either of the two is older than the run.
 */
bool baseline_is_unmoved(const struct guard *guard, const char *top, const char *path)
{
	const char *rest = path_below(top, path);

	if (!rest || !*rest)
		return rest != NULL;

	auto_free char *parent = path_parent(path);
	return (is_older_than_run(guard, path) || is_older_than_run(guard, parent)) &&
	       baseline_is_unmoved(guard, top, parent);
}

int64_t baseline_probation_start(int64_t run_start)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	now.tv_sec -= PROBATION_SECONDS;
	return nanoseconds(now) > run_start ? nanoseconds(now) : run_start;
}

bool baseline_is_on_probation(const struct guard *guard, const char *path)
{
	const struct vouch *vouch = &guard->vouch;

	if (vouch->first_start == vouch->start)
		return false;

	const struct guard since = { .start = baseline_probation_start(vouch->first_start) };
	return !is_older_than_run(&since, path) ||
	       !baseline_is_unmoved(&since, guard->run->policy->workspace, path);
}

bool baseline_may_learn(const struct guard *guard, const char *path)
{
	return !baseline_is_on_probation(guard, path) &&
	       !is_being_written((struct file_at){ .dir = AT_FDCWD, .name = path });
}
