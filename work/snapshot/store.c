/* Opening, locking and listing a workspace's store. Its files may be damaged, or from a later sbx.
 */
#include "base/dirs.h"
#include "base/path.h"
#include "state/lock.h"
#include "state/record.h"
#include "work/snapshot/internal.h"

#define LOCK_ATTEMPTS 8
#define RECORD_MAX (2 * (size_t)PATH_MAX)

bool store_fail(struct snapshot_store *store, const char *format, ...)
{
	struct buf text = { 0 };
	int error = errno;
	va_list args;

	va_start(args, format);
	buf_vprintf(&text, format, args);
	va_end(args);
	free(store->error);
	store->error = buf_take(&text);
	errno = error;
	return false;
}

static bool fail_opening(struct snapshot_store *store)
{
	return store_fail(store, "cannot open the snapshots in '%s': %s", store->path,
	                  strerror(errno));
}

static bool parse_name(const char *name, struct pack *pack)
{
	unsigned long number = strtoul(name, NULL, 10);

	pack->number = (uint32_t)number;
	pack->is_snapshot = has_suffix(name, ".snap");
	return number && number < UINT32_MAX &&
	       streq(name, pack_name(pack->number, pack->is_snapshot).text);
}

/* A pack never changes, so one that is mapped already is used again. */
static bool load_file(struct snapshot_store *store, const struct dirent *entry)
{
	const char *name = entry->d_name;
	struct pack named = { .present = true };
	struct stat st;

	if (!parse_name(name, &named))
		return true;
	vec_each(each, &store->packs) {
		struct pack *pack = *each;

		if (pack->number == named.number && pack->index &&
		    (entry->d_ino == pack->inode ||
		     (fstatat(store->dir, name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
		      st.st_ino == pack->inode))) {
			pack->present = true;
			pack->is_snapshot &= named.is_snapshot;
			return true;
		}
	}
	if (!pack_load(store->dir, &named))
		return false;

	struct pack *pack = xcalloc(1, sizeof(*pack));
	*pack = named;
	vec_push(&store->packs, pack);
	return true;
}

/* Most objects that are looked up lie in one of the few large packs, or else in a recent one. */
static uint64_t likelihood(const struct pack *pack)
{
	return (uint64_t)(pack->count / LARGE_PACK_OBJECTS) << 32 | pack->number;
}

static int compare_packs(const void *a, const void *b)
{
	uint64_t first = likelihood(*(struct pack *const *)a);
	uint64_t second = likelihood(*(struct pack *const *)b);

	return (first < second) - (first > second);
}

static int compare_numbers(const void *a, const void *b)
{
	uint32_t first = (*(const struct snapshot *const *)a)->number;
	uint32_t second = (*(const struct snapshot *const *)b)->number;

	return (first > second) - (first < second);
}

bool store_reload(struct snapshot_store *store)
{
	auto_dir DIR *dir = list_beneath(store->dir, ".");

	store->all.len = 0;
	vec_each(pack, &store->packs)
		(*pack)->present = false;
	for (struct dirent *entry; (entry = next_entry(dir));)
		if (!load_file(store, entry))
			return fail_opening(store);
	if (!dir || errno)
		return fail_opening(store);
	vec_sort(&store->packs, compare_packs);
	vec_each(pack, &store->packs)
		if ((*pack)->present && (*pack)->is_snapshot && (*pack)->index)
			vec_push(&store->all, &(*pack)->snapshot);
	vec_sort(&store->all, compare_numbers);
	return true;
}

/* Check the store's version. One that lacks its record was killed while it was being made. */
static bool check_record(struct snapshot_store *store, bool make)
{
	auto_buf struct buf text = { 0 };

	if (!read_file(store->dir, "workspace", RECORD_MAX, &text)) {
		if (errno == ENOENT &&
		    (!make || record_write_durably(store->dir, "workspace", STORE_HEADER, "%s",
		                                   store->workspace)))
			return true;
		return fail_opening(store);
	}
	errno = EBADMSG;
	return skip_prefix(buf_str(&text), STORE_HEADER) ||
	       store_fail(store, "'%s/workspace' %s", store->path,
	                  record_fault(buf_str(&text), STORE_HEADER, "remove that folder").text);
}

int store_lock(struct snapshot_store *store)
{
	auto_close int lock = -1;

	/* Pruning may remove the whole folder while this waits. */
	for (int attempt = 0; lock < 0 && attempt < LOCK_ATTEMPTS; attempt++) {
		close_fd(&store->dir);
		store->dir = own_dir_try(DIR_STATE, store->below);
		if (store->dir >= 0)
			lock = lock_create(store->dir, "lock");
	}
	if (lock < 0)
		fail_opening(store);
	if (lock < 0 || !check_record(store, true) || !store_reload(store))
		return -1;
	/* Whoever wrote a draft that is still here was killed. */
	unlinkat(store->dir, "draft", 0);
	return take_fd(&lock);
}

static char *store_below(const char *workspace)
{
	auto_free char *name = name_for_path(workspace);

	return xasprintf(SNAPSHOTS_DIR "/%s", name);
}

struct snapshot_store *snapshot_open(const char *workspace)
{
	struct snapshot_store *store = xcalloc(1, sizeof(*store));

	store->workspace = xstrdup(workspace);
	store->below = store_below(workspace);
	store->path = path_join(own_dir_real(DIR_STATE), store->below);
	store->dir = open_beneath(AT_FDCWD, store->path, O_PATH | O_DIRECTORY, 0);
	if (store->dir < 0) {
		if (errno != ENOENT)
			fail_opening(store);
		return store;
	}

	int lock = lock_open(store->dir, "lock", O_RDONLY, LOCK_SH);
	if (check_record(store, false))
		store_reload(store);
	close_fd(&lock);
	return store;
}

void snapshot_close(struct snapshot_store **store)
{
	struct snapshot_store *closing = *store;

	if (!closing)
		return;
	vec_each(pack, &closing->packs)
		pack_free(*pack);
	close_fd(&closing->dir);
	free(closing->packs.at);
	free(closing->all.at);
	free(closing->workspace);
	free(closing->below);
	free(closing->path);
	free(closing->error);
	for (size_t i = 0; i < SNAPSHOT_LARGEST; i++)
		free(closing->excess.largest[i].path);
	free(closing);
	*store = NULL;
}

int snapshot_hold(const char *workspace, uint32_t number)
{
	auto_free char *below = store_below(workspace);
	auto_free char *path =
		xasprintf("%s/%s/%s", own_dir_real(DIR_STATE), below, pack_name(number, true).text);
	auto_close int fd = lock_open(AT_FDCWD, path, O_RDONLY, LOCK_SH);

	/* Pruning may have renamed it while this waited. */
	return fd >= 0 && path_exists(path, NULL) ? take_fd(&fd) : -1;
}

const char *snapshot_error(const struct snapshot_store *store)
{
	return store->error;
}

const snapshot_list *snapshot_all(const struct snapshot_store *store)
{
	return &store->all;
}

const struct snapshot *snapshot_numbered(const struct snapshot_store *store, uint32_t number)
{
	vec_each(snapshot, &store->all)
		if ((*snapshot)->number == number)
			return *snapshot;
	return NULL;
}

size_t snapshot_damaged(const struct snapshot_store *store)
{
	size_t count = 0;

	vec_each(pack, &store->packs)
		count += (*pack)->present && !(*pack)->index;
	return count;
}

uint64_t snapshot_space(const struct snapshot_store *store)
{
	uint64_t bytes = 0;
	struct stat draft;

	vec_each(pack, &store->packs)
		bytes += (*pack)->present ? (*pack)->size : 0;
	if (fstatat(store->dir, "draft", &draft, AT_SYMLINK_NOFOLLOW) == 0)
		bytes += (uint64_t)draft.st_size;
	return bytes;
}

const char *snapshot_path(const struct snapshot_store *store)
{
	return store->path;
}

strings snapshot_workspaces(void)
{
	auto_free char *top = path_join(own_dir_real(DIR_STATE), SNAPSHOTS_DIR);
	auto_dir DIR *dir = list_beneath(AT_FDCWD, top);
	strings found = { 0 };

	for (struct dirent *entry; (entry = next_entry(dir));) {
		auto_free char *name = xasprintf("%s/workspace", entry->d_name);
		auto_buf struct buf text = { 0 };
		const char *path = record_read(dirfd(dir), name, STORE_HEADER, RECORD_MAX, &text);

		if (path && *path == '/')
			vec_push(&found, xstrdup(path));
	}
	return found;
}
