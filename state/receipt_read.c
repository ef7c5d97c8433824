/* The folder of receipts. Runs outside; any receipt may be cut short, or from another version. */
#include "state/receipt_read.h"

#include <sys/syscall.h>
#include <time.h>

#include "base/dirs.h"
#include "base/path.h"
#include "state/lock.h"
#include "state/receipt_write.h"

#define SUFFIX ".jsonl"
/* An empty file: each live run with a name locks the byte that the name's digest picks. */
#define NAMES "names"

int receipts_dir(bool create)
{
	static int dir = -1;

	if (dir < 0) {
		auto_free char *path = path_join(own_dir_real(DIR_STATE), RECEIPTS_DIR);

		dir = create ? mkdirs_beneath(AT_FDCWD, path, 0700)
		             : open_beneath(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
	}
	return dir;
}

static int open_receipt(const char *id, int flags)
{
	auto_free char *name = xasprintf("%s" SUFFIX, id);
	int dir = receipts_dir(flags & O_CREAT);

	return dir < 0 ? -1 : open_beneath(dir, name, flags | O_NONBLOCK, 0600);
}

/*
 * Until it exits, a monitor also locks the byte of the folder that has its id as the offset. That
 * lets the kernel list the live runs, where asking each of 2,000 receipts takes milliseconds.
 */
static void announce(const char *id)
{
	struct flock byte = { .l_type = F_RDLCK, .l_start = strtoll(id, NULL, 16), .l_len = 1 };
	int dir = openat(receipts_dir(false), ".", O_RDONLY | O_CLOEXEC);

	if (dir >= 0 && fcntl(dir, F_OFD_SETLK, &byte) < 0)
		close(dir);
}

/* The kernel names any one lock in a range, so search on both sides of it. */
static void find_announced(int dir, off_t from, off_t to, strings *ids)
{
	while (from < to) {
		struct flock held = { .l_type = F_WRLCK, .l_start = from, .l_len = to - from };

		if (fcntl(dir, F_OFD_GETLK, &held) < 0 || held.l_type == F_UNLCK || held.l_len != 1)
			return;
		find_announced(dir, held.l_start + 1, to, ids);
		vec_push(ids, xasprintf("%016llx", (unsigned long long)held.l_start));
		to = held.l_start;
	}
}

strings receipts_announced_ids(void)
{
	auto_close int dir = openat(receipts_dir(false), ".", O_RDONLY | O_CLOEXEC);
	strings ids = { 0 };

	find_announced(dir, 0, INT64_MAX, &ids);
	return ids;
}

/* A POSIX lock, since no child inherits it and the kernel tells who holds it. */
int receipts_create(const char *id)
{
	int fd = open_receipt(id, O_WRONLY | O_CREAT | O_EXCL | O_APPEND);

	if (fd >= 0 && !lock_posix(fd, NULL, LOCK_EX | LOCK_NB))
		close_fd(&fd);
	if (fd >= 0)
		announce(id);
	return fd;
}

bool receipts_claim_name(const char *name)
{
	int fd = open_beneath(receipts_dir(true), NAMES, O_WRONLY | O_CREAT, 0600);

	return lock_posix(fd, name, LOCK_EX | LOCK_NB) || errno != EWOULDBLOCK;
}

static int newest_first(const void *a, const void *b)
{
	return strcmp(*(const char *const *)b, *(const char *const *)a);
}

bool receipts_is_file_name(const char *name)
{
	return strspn(name, "0123456789abcdef") == RUN_ID_LEN && streq(name + RUN_ID_LEN, SUFFIX);
}

strings receipts_ids(void)
{
	auto_dir DIR *dir = list_beneath(receipts_dir(false), "");
	strings ids = { 0 };

	for (struct dirent *entry; (entry = next_entry(dir));)
		if (receipts_is_file_name(entry->d_name))
			vec_push(&ids, xstrndup(entry->d_name, RUN_ID_LEN));
	vec_sort(&ids, newest_first);
	return ids;
}

void receipts_ids_free(strings *ids)
{
	vec_each(id, ids)
		free((char *)*id);
	free(ids->at);
}

const char *receipt_text(const json_t *record, const char *field)
{
	const char *text = json_string_value(json_object_get(record, field));

	return text ? text : "";
}

uint64_t receipt_number(const json_t *record, const char *field)
{
	return (uint64_t)json_integer_value(json_object_get(record, field));
}

json_t *receipt_reader_next(struct receipt_reader *stored)
{
	auto_free char *line = NULL;
	size_t size = 0;

	clearerr(stored->file);
	for (ssize_t len; (len = getline(&line, &size, stored->file)) > 0;) {
		/* The rest of it may be on its way. */
		if (line[len - 1] != '\n') {
			fseeko(stored->file, -len, SEEK_CUR);
			return NULL;
		}

		json_t *record = json_loadb(line, (size_t)len, 0, NULL);
		if (*receipt_text(record, "event"))
			return record;
		json_decref(record);
	}
	return NULL;
}

bool receipt_reader_open(struct receipt_reader *stored, const char *id)
{
	return receipt_reader_start(stored, id, open_receipt(id, O_RDONLY));
}

bool receipt_reader_start(struct receipt_reader *stored, const char *id, int file)
{
	auto_close int fd = file;

	*stored = (struct receipt_reader){ .file = fd < 0 ? NULL : fdopen(fd, "r") };
	if (!stored->file)
		return false;
	take_fd(&fd);
	snprintf(stored->id, sizeof(stored->id), "%s", id);
	stored->start = receipt_reader_next(stored);
	errno = receipt_number(stored->start, "v") > RECEIPT_VERSION ? ENOTSUP : EBADMSG;
	return streq(receipt_text(stored->start, "event"), "start") &&
	       receipt_number(stored->start, "v") == RECEIPT_VERSION;
}

void receipt_reader_close(struct receipt_reader *stored)
{
	if (stored->file)
		fclose(stored->file);
	json_decref(stored->start);
	*stored = (struct receipt_reader){ 0 };
}

bool receipts_is_live(const char *id)
{
	auto_close int fd = open_receipt(id, O_RDONLY);
	pid_t pid;

	return lock_posix_holder(fd, NULL, LOCK_SH, &pid) > 0;
}

int receipt_reader_monitor(const struct receipt_reader *stored, pid_t *pid)
{
	pid_t still;

	if (lock_posix_holder(fileno(stored->file), NULL, LOCK_SH, pid) <= 0 || *pid <= 0)
		return -1;

	/* If the lock is still held afterwards, the id cannot have passed to another process. */
	int process = (int)syscall(SYS_pidfd_open, *pid, 0);
	if (lock_posix_holder(fileno(stored->file), NULL, LOCK_SH, &still) <= 0 || still != *pid)
		close_fd(&process);
	return process;
}

char *run_id_new(void)
{
	auto_free char *random = unique_name("", "");
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return xasprintf("%011llx%.5s",
	                 (unsigned long long)now.tv_sec * 1000 +
	                         (unsigned long long)now.tv_nsec / 1000000,
	                 random + 1);
}

uint64_t run_age_ms(const char *id)
{
	/* An id is the time in milliseconds, then five digits of noise. */
	uint64_t began = strtoull(id, NULL, 16) >> 20;
	struct timespec clock;

	clock_gettime(CLOCK_REALTIME, &clock);

	uint64_t now = (uint64_t)clock.tv_sec * 1000 + (uint64_t)clock.tv_nsec / 1000000;
	return now > began ? now - began : 0;
}

struct freed receipts_prune(uint64_t age_ms, bool dry_run)
{
	auto_ids strings ids = receipts_ids();
	struct freed freed = { 0 }, seen = { 0 };

	vec_each(id, &ids) {
		auto_free char *name = xasprintf("%s" SUFFIX, *id);
		struct stat st;

		if (fstatat(receipts_dir(false), name, &st, AT_SYMLINK_NOFOLLOW) < 0)
			continue;
		seen.count++;
		seen.bytes += (uint64_t)st.st_size;
		if (seen.count <= RECEIPTS_COUNT_MAX && seen.bytes <= RECEIPTS_BYTES_MAX &&
		    run_age_ms(*id) < age_ms)
			continue;
		if (receipts_is_live(*id) ||
		    (!dry_run && unlinkat(receipts_dir(false), name, 0) < 0))
			continue;
		freed.count++;
		freed.bytes += (uint64_t)st.st_size;
	}
	return freed;
}
