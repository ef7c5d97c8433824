/* Taking a snapshot: scan for changes, read what has changed into one new pack, and commit that. */
#include "base/dirs.h"
#include "base/path.h"
#include "base/text/units.h"
#include "work/snapshot/scan.h"

/* A file that changes while it is read is read again, if it is small enough for that to help. */
#define READ_ATTEMPTS 3
#define REREAD_SIZE_MAX (16 << 20)

static bool vanished(void)
{
	errno = ENOENT;
	return false;
}

/* The entry keeps its stat data from before the read, so the next snapshot sees any later write. */
static bool store_file(struct pack_writer *writer, int dir, struct snapshot_entry *entry)
{
	auto_close int fd = scan_open(dir, entry->name, 0);
	struct snapshot_entry now = *entry;
	uint64_t bytes;

	if (fd < 0 || !scan_stat(fd, "", &now, &bytes))
		return false;
	if (!S_ISREG(now.mode) || now.state != SNAPSHOT_STORED)
		return vanished();
	for (int attempt = 1;; attempt++) {
		*entry = now;
		if (!blob_write_file(writer, fd, &entry->size, &entry->content) ||
		    !scan_stat(fd, "", &now, &bytes))
			return false;
		if (same_stat(entry, &now) || attempt == READ_ATTEMPTS || bytes > REREAD_SIZE_MAX)
			return true;
	}
}

static bool store_link(struct pack_writer *writer, int dir, struct snapshot_entry *entry)
{
	char target[PATH_MAX];
	ssize_t len = readlinkat(dir, entry->name, target, sizeof(target));

	if (len < 0)
		return errno == EINVAL ? vanished() : false;
	entry->size = (uint64_t)len;
	entry->content = blob_write(writer, target, (size_t)len);
	return true;
}

static void store_folders(struct scan *scan, struct pack_writer *writer, struct scanned *parent,
                          int dir);

static bool store_folder(struct scan *scan, struct pack_writer *writer, struct scanned *folder,
                         int parent)
{
	auto_close int dir = open_beneath(parent, folder->entry->name, O_PATH | O_DIRECTORY, 0);

	if (dir < 0)
		return false;
	vec_each(entry, &folder->entries) {
		if (writer->error || scan->error)
			return true;
		if (!entry->mode || entry->content.depth != DEPTH_PENDING)
			continue;
		if (!(S_ISLNK(entry->mode) ? store_link : store_file)(writer, dir, entry)) {
			scan_give_up(scan, entry);
			scan->files--;
		}
	}
	store_folders(scan, writer, folder, dir);
	folder_write(writer, &folder->entries, folder->entry);
	return true;
}

static void store_folders(struct scan *scan, struct pack_writer *writer, struct scanned *parent,
                          int dir)
{
	vec_each(each, &parent->folders) {
		struct scanned *folder = *each;

		if (folder->changed && is_stored_folder(folder->entry) &&
		    !store_folder(scan, writer, folder, dir))
			scan_give_up(scan, folder->entry);
	}
}

static void consider(struct snapshot_excess *excess, uint64_t bytes, const char *folder,
                     const char *name)
{
	struct snapshot_part *at = excess->largest + SNAPSHOT_LARGEST - 1;

	if (bytes <= at->bytes)
		return;
	free(at->path);
	for (; at > excess->largest && at[-1].bytes < bytes; at--)
		*at = at[-1];
	*at = (struct snapshot_part){ .path = path_join(folder, name), .bytes = bytes };
}

static void find_largest(struct snapshot_excess *excess, const struct scan *scan)
{
	for (size_t i = 0; i < SNAPSHOT_LARGEST; i++)
		free(excess->largest[i].path);
	*excess = (struct snapshot_excess){ .bytes = scan->entries > SNAPSHOT_ENTRIES_MAX
		                                             ? 0
		                                             : scan->bytes };
	vec_each(each, &scan->top.folders) {
		const struct scanned *root = *each;

		/* A sparse file has no more bytes than the root's own files together. */
		vec_each(entry, &root->entries)
			consider(excess, entry->size < root->bytes ? entry->size : root->bytes,
			         root->path, entry->name);
		vec_each(child, &root->folders)
			consider(excess, (*child)->bytes, (*child)->path, "");
	}
}

const struct snapshot_excess *snapshot_excess(const struct snapshot_store *store)
{
	return &store->excess;
}

static bool fail_scan(struct snapshot_store *store, const struct scan *scan)
{
	auto_buf struct buf parts = { 0 };

	find_largest(&store->excess, scan);
	for (size_t i = 0; i < SNAPSHOT_LARGEST && store->excess.largest[i].path; i++) {
		const struct snapshot_part *part = &store->excess.largest[i];
		const char *inside = path_below(store->workspace, part->path);

		if (!i || part->bytes > scan->bytes / 20)
			buf_printf(&parts, "%s%s in '%s'", i ? ", " : ", with ",
			           size_text(part->bytes).text, inside ? inside : part->path);
	}
	errno = scan->error;
	if (errno != EFBIG)
		return store_fail(store, "cannot read '%s': %s", store->workspace, strerror(errno));
	if (scan->entries > SNAPSHOT_ENTRIES_MAX)
		return store_fail(store, "the workspace has more than %d files and folders%s",
		                  SNAPSHOT_ENTRIES_MAX, buf_str(&parts));
	return store_fail(store, "the workspace has more than %s%s",
	                  size_text(scan->request->bytes_max).text, buf_str(&parts));
}

/*
 * Believe the stat data of the latest snapshot that was not taken in mid-run. A process that has a
 * file mapped can go on writing to it without moving its ctime, so what a run has changed is read
 * again when the run is over.
 */
static void choose_base(struct scan *scan, bool reread)
{
	const struct snapshot_request *request = scan->request;
	const struct pack *base = NULL, *first = NULL;

	vec_each(each, &scan->store->packs) {
		const struct pack *pack = *each;

		if (!pack->present || !pack->is_snapshot || !pack->index)
			continue;
		if ((pack->snapshot.kind != SNAPSHOT_DURING || request->kind == SNAPSHOT_DURING) &&
		    (!base || pack->number > base->number))
			base = pack;
		if (request->run && request->kind != SNAPSHOT_BEFORE &&
		    pack->snapshot.kind == SNAPSHOT_BEFORE &&
		    streq(pack->snapshot.run, request->run))
			first = pack;
	}
	if (first && !scan->like)
		scan->like = &first->snapshot;
	/* Another run's first or last snapshot may have been taken in the middle of this one. */
	if (first && request->kind == SNAPSHOT_AFTER)
		base = first;
	if (base && !reread) {
		scan->base = &base->snapshot;
		scan->check_presence =
			base->earlier != packs_fingerprint(scan->store, base->number);
	}
}

static uint32_t next_number(const struct snapshot_store *store)
{
	uint32_t last = 0;

	vec_each(pack, &store->packs)
		if ((*pack)->number > last)
			last = (*pack)->number;
	return last + 1;
}

/* The run's latest snapshot, if it has the same content as `taken`. */
static const struct snapshot *same_as_latest(const struct snapshot_store *store,
                                             const struct snapshot *taken)
{
	const struct snapshot *latest = NULL;
	size_t roots = 0;

	vec_each(snapshot, &store->all)
		if (streq((*snapshot)->run, taken->run))
			latest = *snapshot;
	if (!latest)
		return NULL;
	vec_each(root, &taken->roots) {
		if (root->mode && !snapshot_same(root, snapshot_child(&latest->roots, root->name)))
			return NULL;
		roots += root->mode != 0;
	}
	return roots == latest->roots.len ? latest : NULL;
}

static int compare_paths(const void *a, const void *b)
{
	return path_compare(*(const char *const *)a, *(const char *const *)b);
}

/* The manifest's fields, which borrow from the scan and the request. */
static struct snapshot describe(struct scan *scan, struct timespec time)
{
	const struct snapshot_request *request = scan->request;

	vec_sort(&scan->left_out, compare_paths);
	return (struct snapshot){ .number = next_number(scan->store),
		                  .kind = request->kind,
		                  .run = request->run ? request->run : "",
		                  .note = request->note ? request->note : "",
		                  .time = time,
		                  .files = scan->files,
		                  .bytes = scan->bytes,
		                  .unread = scan->unread,
		                  .left_out = scan->left_out,
		                  .rebuildable = request->rebuildable,
		                  .skip = request->skip,
		                  .roots = scan->top.entries };
}

static bool commit(struct pack_writer *writer, const struct snapshot *snapshot)
{
	struct snapshot_store *store = writer->store;
	auto_buf struct buf manifest = { 0 };

	manifest_encode(snapshot, packs_fingerprint(store, snapshot->number), &manifest);
	/* An undo goes on to delete files, so the snapshot's name must be on disk too. */
	if (!writer_commit(writer, &manifest, pack_name(snapshot->number, true).text) ||
	    (snapshot->kind == SNAPSHOT_UNDO && !sync_dir(store->dir)))
		return store_fail(store, "cannot write a snapshot in '%s': %s", store->path,
		                  strerror(errno));
	return store_reload(store);
}

const struct snapshot *snapshot_take(struct snapshot_store *store,
                                     const struct snapshot_request *request)
{
	auto_close int lock = store_lock(store);
	auto_scan struct scan scan = { .store = store,
		                       .request = request,
		                       .like = request->like,
		                       .state_dir = own_dir_real(DIR_STATE) };
	struct timespec time;

	if (lock < 0)
		return NULL;

	bool reread = faccessat(store->dir, REREAD_MARK, F_OK, 0) == 0;
	choose_base(&scan, reread);
	clock_gettime(CLOCK_REALTIME, &time);
	scan_run(&scan);

	auto_writer struct pack_writer writer = writer_start(store);
	/* Files may have grown since the scan. The listings and lists get room beside them. */
	if (request->bytes_max)
		writer.size_max = request->bytes_max + request->bytes_max / 16 +
		                  scan.entries * 512 + (1 << 20);
	if (!scan.error)
		store_folders(&scan, &writer, &scan.top, -1);
	if (writer.size_max && writer.size > writer.size_max)
		scan.error = EFBIG;
	if (scan.error) {
		fail_scan(store, &scan);
		return NULL;
	}

	struct snapshot taken = describe(&scan, time);
	const struct snapshot *same =
		request->only_if_changed && !writer.error ? same_as_latest(store, &taken) : NULL;
	if (same)
		return same;
	if (!commit(&writer, &taken))
		return NULL;
	if (reread && request->kind != SNAPSHOT_DURING)
		unlinkat(store->dir, REREAD_MARK, 0);
	return snapshot_numbered(store, taken.number);
}
