/* Keeping, finding and locking reviews. Runs outside; no sandbox can reach the records. */
#include "work/review/store.h"

#include <inttypes.h>
#include <time.h>

#include "base/dirs.h"
#include "base/err.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/remove.h"
#include "state/record.h"
#include "state/words.h"
#include "work/tree/files.h"

#define REVIEWS "reviews"
#define RECORD_HEADER "sbx-review 1\n"
#define RECORD_SIZE_MAX (64 << 20)
#define REMOVED ".removed-"

int64_t review_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return nanoseconds(now);
}

static struct held_tree *push_layer(struct review *review, const char *path, bool is_file)
{
	size_t number = review->layers.len;

	return vec_push(&review->layers,
	                (struct held_tree){ path, is_file ? path_parent(path) : path,
	                                    xasprintf("%s/%zu/upper", review->dir, number),
	                                    xasprintf("%s/%zu/work", review->dir, number) });
}

static bool parse_line(struct review *review, char *line)
{
	const char *key = take_word(&line);

	if (streq(key, "times")) {
		review->created = take_number(&line);
		review->since = take_number(&line);
		review->applying = take_number(&line);
		return review->since > 0;
	}

	const char *value = take_word(&line);
	if (streq(key, "command"))
		return review->command = value, true;
	if (streq(key, "packages"))
		return review->packages = value, true;
	if (streq(key, "run"))
		return vec_push(&review->runs, value), true;
	if (streq(key, "workspace"))
		review->workspace = value;
	else if (streq(key, "repository"))
		review->repository = value;
	else if (streq(key, "folder") || streq(key, "file"))
		push_layer(review, value, streq(key, "file"));
	else if (streq(key, "protect") || streq(key, "guard") || streq(key, "unprotect"))
		vec_push(&review->protected_paths,
		         (struct protected_path){ .path = value,
		                                  .glob = line ? take_word(&line) : NULL,
		                                  .protects = !streq(key, "unprotect"),
		                                  .guarded = streq(key, "guard") });
	else
		return false;
	return value[0] == '/';
}

/* False if there is no record, as before a review's first run. */
static bool load(struct review *review)
{
	auto_free char *path = path_join(review->dir, "record");
	struct buf text = { 0 };

	*review = (struct review){ .name = path_name(review->dir), .dir = review->dir };
	if (!read_file(AT_FDCWD, path, RECORD_SIZE_MAX, &text)) {
		review->fault = errno == ENOENT ? NULL : strerror(errno);
		return errno != ENOENT;
	}

	char *rest = (char *)skip_prefix(buf_str(&text), RECORD_HEADER);
	bool valid = rest != NULL;
	for (char *line; valid && (line = strsep(&rest, "\n"));)
		valid = !*line || parse_line(review, line);
	if (valid && review->workspace && review->command && review->since)
		return true;

	*review = (struct review){
		.name = review->name,
		.dir = review->dir,
		.fault = xasprintf("its record %s",
		                   record_fault(buf_str(&text), RECORD_HEADER, NULL).text)
	};
	return true;
}

static void put_line(struct buf *out, const char *key, const char *value, const char *second)
{
	if (!value)
		return;
	buf_puts(out, key);
	put_word(out, value);
	if (second)
		put_word(out, second);
	buf_putc(out, '\n');
}

static const char *key_of(const struct protected_path *protected)
{
	if (protected->guarded)
		return "guard";
	return protected->protects ? "protect" : "unprotect";
}

bool review_save(const struct review *review)
{
	auto_close int dir = open_beneath(AT_FDCWD, review->dir, O_PATH | O_DIRECTORY, 0);
	auto_buf struct buf text = { 0 };

	buf_printf(&text, RECORD_HEADER "times %" PRId64 " %" PRId64 " %" PRId64 "\n",
	           review->created, review->since, review->applying);
	put_line(&text, "workspace", review->workspace, NULL);
	put_line(&text, "repository", review->repository, NULL);
	put_line(&text, "command", review->command, NULL);
	put_line(&text, "packages", review->packages, NULL);
	vec_each(id, &review->runs)
		put_line(&text, "run", *id, NULL);
	vec_each(layer, &review->layers)
		put_line(&text, layer->path == layer->lower ? "folder" : "file", layer->path, NULL);
	vec_each(protected, &review->protected_paths)
		put_line(&text, key_of(protected), protected->path, protected->glob);
	return dir >= 0 && replace_file(dir, "record", text.data, text.len, 0600);
}

static int by_age(const void *left, const void *right)
{
	const struct review *a = left, *b = right;

	return (a->since > b->since) - (a->since < b->since);
}

review_list reviews_load(void)
{
	auto_free char *top = path_join(own_dir_real(DIR_STATE), REVIEWS);
	auto_dir DIR *groups = list_beneath(AT_FDCWD, top);
	review_list list = { 0 };

	for (struct dirent *group; (group = next_entry(groups));) {
		auto_dir DIR *names = list_beneath(dirfd(groups), group->d_name);

		for (struct dirent *entry; (entry = next_entry(names));) {
			struct review review = { .dir = xasprintf("%s/%s/%s", top, group->d_name,
				                                  entry->d_name) };

			if (entry->d_name[0] != '.' && load(&review))
				vec_push(&list, review);
		}
	}
	vec_sort(&list, by_age);
	return list;
}

bool review_belongs(const struct review *review, const char *workspace)
{
	auto_free char *group = path_parent(review->dir);
	auto_free char *name = name_for_path(workspace);

	return streq(path_name(group), name);
}

static int open_lock(const struct review *review, int flags)
{
	auto_free char *path = path_join(review->dir, "lock");

	return open_beneath(AT_FDCWD, path, flags, 0600);
}

bool review_is_locked(const struct review *review)
{
	auto_close int fd = open_lock(review, O_RDONLY);
	struct flock lock = { .l_type = F_WRLCK };

	return fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

/* False if the review has been removed meanwhile. The descriptor stays open, to hold the lock. */
static bool take_lock(const struct review *review)
{
	auto_close int fd = open_lock(review, O_RDWR | O_CREAT);
	struct stat locked, current;

	if (fd < 0 && errno == ENOENT)
		return false;
	if (fd < 0 || fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK }) < 0) {
		if (errno != EAGAIN)
			die_errno("cannot lock '%s'", review->dir);
		die("the review '%s' is in use by another sbx; wait for that to end, or stop it",
		    path_name(review->dir));
	}

	auto_close int again = open_lock(review, O_PATH);
	if (again < 0 || fstat(fd, &locked) < 0 || fstat(again, &current) < 0 ||
	    locked.st_ino != current.st_ino)
		return false;
	take_fd(&fd);
	return true;
}

void review_lock(struct review *review)
{
	if (!take_lock(review) || !load(review))
		die("the review '%s' has just been applied or discarded", review->name);
}

struct review review_begin(const char *workspace, const char *name)
{
	auto_free char *group = name_for_path(workspace);
	struct review review = { .dir = xasprintf("%s/" REVIEWS "/%s/%s", own_dir_real(DIR_STATE),
		                                  group, name) };

	do
		close(own_dir_make(DIR_STATE, review.dir));
	while (!take_lock(&review));
	if (!load(&review)) {
		review.workspace = workspace;
		review.created = review_now();
	}
	if (review.fault)
		die("cannot continue the review '%s': %s; choose another --name", name,
		    review.fault);
	return review;
}

void review_add_layer(struct review *review, const char *path, bool is_file)
{
	const struct held_tree *layer = push_layer(review, path, is_file);
	struct stat st;

	close(own_dir_make(DIR_STATE, layer->work));
	close(own_dir_make(DIR_STATE, layer->upper));
	/* The top of an overlay looks like its upper directory. */
	if (lstat(layer->lower, &st) < 0 || chmod(layer->upper, st.st_mode & ALLPERMS) < 0)
		die_errno("cannot hold the changes to '%s'", path);
}

/*
 * Half an upper tree would read as other changes, so the review first loses its name. That is also
 * how what an interrupted removal left is known.
 */
void review_remove(const struct review *review)
{
	auto_free char *group = path_parent(review->dir);
	auto_free char *removed = xasprintf(REMOVED "%" PRId64, review_now());
	auto_dir DIR *dir = list_beneath(AT_FDCWD, group);

	if (!dir || renameat(dirfd(dir), review->name, dirfd(dir), removed) < 0) {
		/* On a full disk, even a new name may find no room. */
		auto_free char *record = path_join(review->name, "record");

		if (!dir || unlinkat(dirfd(dir), record, 0) < 0 ||
		    !remove_tree(dirfd(dir), review->name))
			die_errno("cannot remove '%s'", review->dir);
	}
	for (struct dirent *entry; (entry = next_entry(dir));) {
		if (!skip_prefix(entry->d_name, REMOVED))
			continue;

		struct review old = { .dir = path_join(group, entry->d_name) };
		bool own = streq(entry->d_name, removed);
		if ((own || !review_is_locked(&old)) && !remove_tree(dirfd(dir), entry->d_name) &&
		    own)
			die_errno("cannot remove '%s'", old.dir);
		free((char *)old.dir);
	}
}
