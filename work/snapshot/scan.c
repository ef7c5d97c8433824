/*
 * Finding what has changed since the base snapshot, with one statx() for each entry, on a few
 * threads. A sandbox may be changing the tree meanwhile, so each name is opened in its own folder's
 * descriptor, and may have vanished or become something else by then.
 */
#include "work/snapshot/scan.h"

#include <sched.h>
#include <signal.h>

#include "base/path.h"

/* Each may hold a descriptor for each level, and the usual limit is 1,024. */
#define THREADS_MAX 4
#define QUEUED_PER_THREAD 8
#define RACY_NS 20000000
/* For a file system that keeps whole seconds, or FAT's even ones. */
#define RACY_SECONDS 2

static void fail(struct scan *scan, int error)
{
	atomic_compare_exchange_strong(&scan->error, &(int){ 0 }, error);
}

static void pass_over(struct snapshot_entry *entry, enum snapshot_state state)
{
	*entry = (struct snapshot_entry){ .name = entry->name,
		                          .mode = entry->mode & S_IFMT,
		                          .state = state };
}

void scan_give_up(struct scan *scan, struct snapshot_entry *entry)
{
	if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP) {
		entry->mode = 0;
	} else if (errno == EMFILE || errno == ENFILE || errno == ENOMEM) {
		fail(scan, errno);
	} else {
		pass_over(entry, SNAPSHOT_UNREAD);
		scan->unread++;
	}
}

int scan_open(int dir, const char *name, int flags)
{
	flags |= O_RDONLY | O_NONBLOCK | O_NOCTTY;

	/* Only a file's owner may use O_NOATIME. */
	int fd = open_beneath(dir, name, flags | O_NOATIME, 0);
	return fd < 0 && errno == EPERM ? open_beneath(dir, name, flags, 0) : fd;
}

bool scan_stat(int dir, const char *name, struct snapshot_entry *entry, uint64_t *bytes)
{
	struct statx st;

	if (statx(dir, name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | (*name ? 0 : AT_EMPTY_PATH),
	          STATX_BASIC_STATS, &st) < 0)
		return false;
	*entry = (struct snapshot_entry){
		.name = entry->name,
		.mode = st.stx_mode,
		.links = st.stx_nlink,
		.inode = st.stx_ino,
		.size = S_ISDIR(st.stx_mode) ? 0 : st.stx_size,
		.mtime = { st.stx_mtime.tv_sec, st.stx_mtime.tv_nsec },
		.ctime = { st.stx_ctime.tv_sec, st.stx_ctime.tv_nsec },
	};
	/* A root may be a mount itself. Device numbers would not do: each btrfs subvolume has one.
	 */
	if ((st.stx_attributes & STATX_ATTR_MOUNT_ROOT && *entry->name != '/') ||
	    !(S_ISREG(st.stx_mode) || S_ISDIR(st.stx_mode) || S_ISLNK(st.stx_mode)))
		pass_over(entry, SNAPSHOT_SPECIAL);
	*bytes = S_ISREG(st.stx_mode) && st.stx_blocks * 512 < entry->size ? st.stx_blocks * 512
	                                                                   : entry->size;
	return true;
}

/*
 * Is the entry as the base recorded it? No one can set a ctime, but a write in the same tick of the
 * clock does not move it. So an entry that had changed just before the base was taken is read
 * again, as git does with its "racily clean" files.
 */
static bool is_unchanged(const struct scan *scan, const struct snapshot_entry *old,
                         const struct snapshot_entry *now)
{
	if (!old || !same_stat(old, now))
		return false;

	struct timespec taken = scan->base->time, changed = old->ctime;
	if (changed.tv_sec < taken.tv_sec - RACY_SECONDS)
		return true;
	return changed.tv_nsec && changed.tv_sec <= taken.tv_sec &&
	       (taken.tv_sec - changed.tv_sec) * 1000000000 + taken.tv_nsec - changed.tv_nsec >
	               RACY_NS;
}

static bool is_present(const uint8_t *digest, void *store)
{
	return object_present(store, digest);
}

static bool can_reuse(const struct scan *scan, struct snapshot_id id)
{
	return !scan->check_presence ||
	       blob_each_object(scan->store, id, is_present, (void *)scan->store);
}

static void mark_changed(struct scanned *folder)
{
	for (; folder && !folder->changed; folder = folder->parent)
		folder->changed = true;
}

static bool list_names(struct scan *scan, int fd, struct snapshot_folder *out)
{
	auto_dir DIR *dir = list_take(fcntl(fd, F_DUPFD_CLOEXEC, 0));

	for (struct dirent *entry; (entry = next_entry(dir));) {
		encode_string(&out->names, entry->d_name);
		folder_add(out, (struct snapshot_entry){
					.mode = entry->d_type ? DTTOIF(entry->d_type) : S_IFREG });
		if (scan->request->bytes_max && out->len > SNAPSHOT_ENTRIES_MAX) {
			scan->entries += out->len;
			fail(scan, EFBIG);
			return false;
		}
	}
	if (!dir || errno)
		return false;

	const char *name = out->names.data;
	vec_each(entry, out) {
		entry->name = name;
		name += strlen(name) + 1;
	}
	folder_sort(out);
	return true;
}

/* A folder that was renamed in place still has its inode, and its files need not be read again. */
static const struct snapshot_entry *renamed_from(const struct snapshot_folder *old,
                                                 const struct snapshot_entry *entry)
{
	const size_t searched_max = 10000;

	for (size_t i = 0; i < old->len && i < searched_max; i++)
		if (old->at[i].inode == entry->inode && is_stored_folder(&old->at[i]))
			return &old->at[i];
	return NULL;
}

static void leave_out(struct scan *scan, struct snapshot_entry *entry, const char *path)
{
	pass_over(entry, SNAPSHOT_LEFT_OUT);
	pthread_mutex_lock(&scan->mutex);
	if (scan->left_out.len < LEFT_OUT_NAMED_MAX)
		vec_push(&scan->left_out, xstrdup(path));
	pthread_mutex_unlock(&scan->mutex);
}

/* Plan to enter a folder, unless it is one that is not stored. */
static void add_folder(struct scan *scan, struct scanned *parent, struct snapshot_entry *entry,
                       const struct snapshot_entry *old)
{
	auto_free char *path = path_join(parent->path, entry->name);

	if (streq(path, scan->state_dir)) {
		pass_over(entry, SNAPSHOT_SPECIAL);
	} else if (parent->root && is_rebuildable(scan, parent, path)) {
		leave_out(scan, entry, path);
	} else if (parent->depth >= SNAPSHOT_DEPTH_MAX) {
		errno = ENAMETOOLONG;
		scan_give_up(scan, entry);
	} else {
		struct scanned *folder = xcalloc(1, sizeof(*folder));

		folder->parent = parent;
		folder->entry = entry;
		if (is_stored_folder(old)) {
			folder->old = *old;
			entry->content = old->content;
			entry->listing = old->listing;
		}
		folder->path = xstrdup(path);
		folder->root = parent->root ? parent->root : folder->path;
		folder->depth = parent->depth + 1;
		folder->in_git_dir = parent->in_git_dir;
		folder->work_tree = parent->work_tree;
		vec_push(&parent->folders, folder);
	}
}

static bool is_skipped(const struct scan *scan, const struct scanned *folder, const char *name)
{
	vec_each(path, &scan->request->skip) {
		const char *rest = path_below(folder->path, *path);

		if (rest && streq(rest, name))
			return true;
	}
	return false;
}

static bool has_skipped(const struct scan *scan, const struct scanned *folder)
{
	vec_each(path, &scan->request->skip)
		if (path_below(folder->path, *path))
			return true;
	return false;
}

static void count(struct scan *scan, struct scanned *folder, uint64_t files, uint64_t bytes)
{
	uint64_t limit = scan->request->bytes_max;

	scan->entries += folder->entries.len;
	scan->files += files;
	scan->bytes += bytes;
	while (folder->depth > 1)
		folder = folder->parent;
	folder->bytes += bytes;
	if (limit && scan->entries > SNAPSHOT_ENTRIES_MAX)
		fail(scan, EFBIG);
}

/* Look at each name. `old` is the base's listing, and may be the folder's own `entries`. */
static void compare_entries(struct scan *scan, struct scanned *folder,
                            const struct snapshot_folder *old)
{
	bool in_place = old == &folder->entries, skips = has_skipped(scan, folder);
	bool changed = old->len != folder->entries.len;
	uint64_t files = 0, total = 0, bytes = 0;

	vec_each(entry, &folder->entries) {
		struct snapshot_entry copy = *entry;
		const struct snapshot_entry *before =
			in_place ? &copy : snapshot_child(old, entry->name);

		if (!scan_stat(folder->fd, entry->name, entry, &bytes)) {
			scan_give_up(scan, entry);
		} else if (skips && is_skipped(scan, folder, entry->name)) {
			pass_over(entry, SNAPSHOT_SPECIAL);
		} else if (is_stored_folder(entry)) {
			const struct snapshot_entry *source =
				in_place || (before && before->inode == entry->inode)
					? NULL
					: renamed_from(old, entry);

			add_folder(scan, folder, entry, source ? source : before);
		} else if (entry->state == SNAPSHOT_STORED) {
			files++;
			total += bytes;
			if (is_unchanged(scan, before, entry) && can_reuse(scan, before->content))
				entry->content = before->content;
			else
				entry->content.depth = DEPTH_PENDING;
		}
		changed = changed || !snapshot_untouched(before, entry);
	}
	if (changed)
		mark_changed(folder);
	count(scan, folder, files, total);
}

static bool read_folder(struct scan *scan, struct scanned *folder)
{
	auto_snapshot_folder struct snapshot_folder old = { 0 };
	bool has_old = folder->old.mode && can_reuse(scan, folder->old.listing) &&
	               folder_load(scan->store, &folder->old, &old);
	/* No name comes or goes without changing the folder's ctime, so it need not be listed. */
	bool same_names = has_old && is_unchanged(scan, &folder->old, folder->entry);

	if (!has_old)
		mark_changed(folder);
	if (same_names) {
		folder->entries = old;
		old = (struct snapshot_folder){ 0 };
	} else if (!list_names(scan, folder->fd, &folder->entries)) {
		return false;
	}
	note_repository(scan, folder);
	compare_entries(scan, folder, same_names ? &folder->entries : &old);
	return true;
}

/* Leave an open folder to any thread, unless enough are waiting. */
static bool hand_over(struct scan *scan, struct scanned *folder)
{
	pthread_mutex_lock(&scan->mutex);

	bool wanted = scan->queue.len < (scan->threads - 1) * QUEUED_PER_THREAD;
	if (wanted) {
		vec_push(&scan->queue, folder);
		pthread_cond_signal(&scan->wake);
	}
	pthread_mutex_unlock(&scan->mutex);
	return wanted;
}

static void give_up_folder(struct scan *scan, struct scanned *folder)
{
	scan_give_up(scan, folder->entry);
	mark_changed(folder->parent);
}

/* Scan an open folder and all beneath it, and close it. */
static void visit(struct scan *scan, struct scanned *folder)
{
	if (folder->root && !scan->error && !read_folder(scan, folder))
		give_up_folder(scan, folder);
	for (size_t i = 0; i < folder->folders.len && !scan->error; i++) {
		struct scanned *child = folder->folders.at[i];

		child->fd = scan_open(folder->fd, child->entry->name, O_DIRECTORY);
		if (child->fd < 0)
			give_up_folder(scan, child);
		else if (!hand_over(scan, child))
			visit(scan, child);
	}
	close_fd(&folder->fd);
	/* Most folders are unchanged leaves, whose memory can serve the next. */
	if (folder->depth > 0 && !folder->changed && !folder->folders.len)
		snapshot_folder_free(&folder->entries);
}

static void *work(void *data)
{
	struct scan *scan = data;

	pthread_mutex_lock(&scan->mutex);
	while (scan->queue.len || scan->busy) {
		if (!scan->queue.len) {
			pthread_cond_wait(&scan->wake, &scan->mutex);
			continue;
		}

		struct scanned *folder = scan->queue.at[--scan->queue.len];
		scan->busy++;
		pthread_mutex_unlock(&scan->mutex);
		visit(scan, folder);
		pthread_mutex_lock(&scan->mutex);
		scan->busy--;
	}
	pthread_cond_broadcast(&scan->wake);
	pthread_mutex_unlock(&scan->mutex);
	return NULL;
}

static void work_on_threads(struct scan *scan)
{
	pthread_t threads[THREADS_MAX];
	size_t started = 0;
	sigset_t all, before;
	cpu_set_t cpus;

	scan->threads = sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? (size_t)CPU_COUNT(&cpus)
	                                                               : THREADS_MAX;
	if (scan->threads > THREADS_MAX)
		scan->threads = THREADS_MAX;
	/* Signals are for the caller's thread. If no other can be started, that does all the work.
	 */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	while (started + 1 < scan->threads &&
	       pthread_create(&threads[started], NULL, work, scan) == 0)
		started++;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	work(scan);
	while (started)
		pthread_join(threads[--started], NULL);
}

void scan_run(struct scan *scan)
{
	struct scanned *top = &scan->top;
	uint64_t bytes;

	pthread_mutex_init(&scan->mutex, NULL);
	pthread_mutex_init(&scan->index_mutex, NULL);
	pthread_cond_init(&scan->wake, NULL);
	top->path = xstrdup("/");
	top->depth = top->fd = -1;
	folder_add(&top->entries, (struct snapshot_entry){ .name = scan->store->workspace });
	vec_each(root, &scan->request->roots)
		folder_add(&top->entries, (struct snapshot_entry){ .name = *root });
	folder_sort(&top->entries);
	vec_each(root, &top->entries) {
		auto_close int fd = open_beneath(AT_FDCWD, root->name, O_PATH | O_DIRECTORY, 0);

		root->mode = S_IFDIR;
		if (fd < 0 || !scan_stat(fd, "", root, &bytes))
			scan_give_up(scan, root);
		else
			add_folder(scan, top, root,
			           scan->base ? snapshot_child(&scan->base->roots, root->name)
			                      : NULL);
	}
	vec_push(&scan->queue, top);
	work_on_threads(scan);
	/* Only now, so that the user can be told the whole size, and where it lies. */
	if (scan->request->bytes_max && scan->bytes > scan->request->bytes_max)
		fail(scan, EFBIG);
}

static void scanned_free(struct scanned *folder)
{
	vec_each(child, &folder->folders) {
		scanned_free(*child);
		free(*child);
	}
	free(folder->folders.at);
	free(folder->path);
	snapshot_folder_free(&folder->entries);
	work_tree_free(&folder->own_work_tree);
}

void scan_free(struct scan *scan)
{
	scanned_free(&scan->top);
	vec_each(path, &scan->left_out)
		free((char *)*path);
	free(scan->left_out.at);
	free(scan->queue.at);
}
