/* Reading what a snapshot holds. Nothing is handed on before it has matched its digest. */
#include "work/snapshot/internal.h"

static bool fail_reading(struct snapshot_store *store, const char *name)
{
	if (errno != EBADMSG)
		return store_fail(store, "cannot get '%s' from its snapshot: %s", name,
		                  strerror(errno));

	/* Unchanged files are otherwise never read again, and later snapshots would share the
	 * damage. */
	int mark = open_beneath(store->dir, REREAD_MARK, O_WRONLY | O_CREAT, 0600);
	close_fd(&mark);
	errno = EBADMSG;
	return store_fail(store, "the copy of '%s' in '%s' is damaged", name, store->path);
}

bool snapshot_read_folder(struct snapshot_store *store, const struct snapshot_entry *folder,
                          struct snapshot_folder *out)
{
	return !folder || folder_load(store, folder, out) || fail_reading(store, folder->name);
}

bool snapshot_find(struct snapshot_store *store, const struct snapshot *snapshot, const char *path,
                   struct snapshot_entry *out)
{
	return entry_find(store, snapshot, path, out) || fail_reading(store, path);
}

static bool has_content(const struct snapshot_entry *entry)
{
	errno = entry->state == SNAPSHOT_STORED ? EISDIR : ENODATA;
	return entry->state == SNAPSHOT_STORED && !S_ISDIR(entry->mode);
}

bool snapshot_read(struct snapshot_store *store, const struct snapshot_entry *entry, size_t limit,
                   struct buf *out)
{
	size_t start = out->len;

	errno = EFBIG;
	if (entry->size <= limit && has_content(entry) &&
	    blob_load(store, entry->content, entry->size, out) &&
	    (out->len - start == entry->size || damaged()))
		return true;
	if (out->len > start)
		buf_truncate(out, start);
	return fail_reading(store, entry->name);
}

struct copying {
	int fd; /* -1 to only check */
	uint64_t left;
};

static bool copy_piece(const uint8_t *bytes, uint64_t len, void *data)
{
	struct copying *copying = data;

	if (len > copying->left)
		return damaged();
	copying->left -= len;
	if (copying->fd < 0)
		return true;
	return bytes ? write_all(copying->fd, bytes, len)
	             : lseek(copying->fd, (off_t)len, SEEK_CUR) >= 0;
}

static bool copy_to(struct snapshot_store *store, const struct snapshot_entry *entry, int fd)
{
	struct copying copying = { .fd = fd, .left = entry->size };

	return has_content(entry) && blob_read(store, entry->content, copy_piece, &copying) &&
	       (copying.left == 0 || damaged());
}

bool snapshot_copy(struct snapshot_store *store, const struct snapshot_entry *entry, int fd)
{
	errno = EBADF;
	/* A file of several pieces may end in a hole, which seeking alone does not make. */
	return (fd >= 0 && copy_to(store, entry, fd) &&
	        (!entry->content.depth || ftruncate(fd, (off_t)entry->size) == 0)) ||
	       fail_reading(store, entry->name);
}

bool snapshot_verify(struct snapshot_store *store, const struct snapshot_entry *entry)
{
	return copy_to(store, entry, -1) || fail_reading(store, entry->name);
}
