/*
 * A folder's listing. Each entry has its name, mode and state. A stored one goes on with its links,
 * inode, size, mtime, ctime and content id, and a folder with the id of its own listing. The stat
 * data lets the next snapshot pass over what has not changed.
 */
#include "base/path.h"
#include "work/snapshot/internal.h"

#define LISTING_SIZE_MAX ((size_t)1 << 30)

_Static_assert(sizeof(struct snapshot_id) == SHA256_SIZE + 1, "ids are stored as they are");

void folder_add(struct snapshot_folder *folder, struct snapshot_entry entry)
{
	vec_push(folder, entry);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct snapshot_entry *)a)->name,
	              ((const struct snapshot_entry *)b)->name);
}

void folder_sort(struct snapshot_folder *folder)
{
	size_t kept = 0;

	/* readdir() may give a name twice if the folder changes meanwhile. */
	vec_sort(folder, compare_names);
	vec_each(entry, folder)
		if (!kept || !streq(entry->name, folder->at[kept - 1].name))
			folder->at[kept++] = *entry;
	folder->len = kept;
}

const struct snapshot_entry *snapshot_child(const struct snapshot_folder *folder, const char *name)
{
	struct snapshot_entry key = { .name = name };

	return folder->len ? bsearch(&key, folder->at, folder->len, sizeof(key), compare_names)
	                   : NULL;
}

void snapshot_folder_free(struct snapshot_folder *folder)
{
	free(folder->at);
	buf_free(&folder->names);
	*folder = (struct snapshot_folder){ 0 };
}

static void put_head(struct buf *out, const struct snapshot_entry *entry)
{
	encode_string(out, entry->name);
	encode_varint(out, entry->mode);
	encode_varint(out, entry->state);
}

void folder_encode(const struct snapshot_folder *folder, struct buf *out)
{
	vec_each(entry, folder) {
		if (!entry->mode)
			continue;
		put_head(out, entry);
		if (entry->state != SNAPSHOT_STORED)
			continue;
		encode_varint(out, entry->links);
		encode_varint(out, entry->inode);
		encode_varint(out, entry->size);
		encode_time(out, entry->mtime);
		encode_time(out, entry->ctime);
		buf_add(out, &entry->content, sizeof(entry->content));
		if (S_ISDIR(entry->mode))
			buf_add(out, &entry->listing, sizeof(entry->listing));
	}
}

void folder_write(struct pack_writer *writer, const struct snapshot_folder *folder,
                  struct snapshot_entry *entry)
{
	auto_buf struct buf bytes = { 0 };

	folder_encode(folder, &bytes);
	entry->listing = blob_write(writer, bytes.data, bytes.len);

	/* The content id covers only what snapshot_same() compares, and names no object. */
	buf_truncate(&bytes, 0);
	vec_each(child, folder) {
		if (!child->mode || child->state == SNAPSHOT_LEFT_OUT ||
		    child->state == SNAPSHOT_SPECIAL)
			continue;
		put_head(&bytes, child);
		buf_add(&bytes, &child->content, sizeof(child->content));
	}
	entry->content.depth = 0;
	object_digest(bytes.data, bytes.len, entry->content.digest);
}

static bool take_id(struct cursor *in, struct snapshot_id *id)
{
	struct cursor part;

	if (!cur_take(in, sizeof(*id), &part))
		return false;
	memcpy(id, part.at, sizeof(*id));
	return true;
}

static bool take_entry(struct cursor *in, struct snapshot_entry *entry)
{
	uint64_t mode, state, links;

	if (!decode_string(in, &entry->name) || !decode_varint(in, &mode) || !mode ||
	    mode > (S_IFMT | ALLPERMS) || !decode_varint(in, &state) || state > SNAPSHOT_UNREAD)
		return false;
	entry->mode = (mode_t)mode;
	entry->state = (enum snapshot_state)state;
	if (state != SNAPSHOT_STORED)
		return true;
	if (!decode_varint(in, &links))
		return false;
	entry->links = (uint32_t)links;
	return decode_varint(in, &entry->inode) && decode_varint(in, &entry->size) &&
	       entry->size <= INT64_MAX && decode_time(in, &entry->mtime) &&
	       decode_time(in, &entry->ctime) && take_id(in, &entry->content) &&
	       (S_ISDIR(mode) ? take_id(in, &entry->listing) : S_ISREG(mode) || S_ISLNK(mode));
}

/* An undo joins these names to paths, so none may lead elsewhere. */
static bool is_valid_name(const char *name, bool root)
{
	if (root)
		return *name == '/' && !strstr(name, "/../") && !has_suffix(name, "/..");
	return *name && !strchr(name, '/') && (*name != '.' || (name[1] && !streq(name, "..")));
}

bool folder_decode(struct cursor in, bool roots, struct snapshot_folder *out)
{
	for (const char *previous = ""; in.left;) {
		struct snapshot_entry *entry = vec_push(out, (struct snapshot_entry){ 0 });

		if (!take_entry(&in, entry) || !is_valid_name(entry->name, roots) ||
		    strcmp(previous, entry->name) >= 0) {
			out->len = 0;
			return damaged();
		}
		previous = entry->name;
	}
	return true;
}

bool folder_load(const struct snapshot_store *store, const struct snapshot_entry *entry,
                 struct snapshot_folder *out)
{
	return !is_stored_folder(entry) ||
	       (blob_load(store, entry->listing, LISTING_SIZE_MAX, &out->names) &&
	        folder_decode((struct cursor){ (const uint8_t *)out->names.data, out->names.len },
	                      false, out));
}

bool entry_find(const struct snapshot_store *store, const struct snapshot *snapshot,
                const char *path, struct snapshot_entry *out)
{
	const char *rest = NULL;

	/* The roots are sorted, so the last that holds the path is the innermost. */
	vec_each(root, &snapshot->roots) {
		if (path_below(root->name, path)) {
			rest = path_below(root->name, path);
			*out = *root;
		}
	}
	while (rest && *rest) {
		auto_snapshot_folder struct snapshot_folder folder = { 0 };
		size_t len = strcspn(rest, "/");
		auto_free char *name = xstrndup(rest, len);

		if (!folder_load(store, out, &folder))
			return false;

		const struct snapshot_entry *child = snapshot_child(&folder, name);
		if (child)
			*out = *child;
		out->name = rest;
		rest = child ? rest + len + (rest[len] == '/') : NULL;
	}
	if (!rest)
		errno = ENOENT;
	return rest;
}

bool snapshot_same(const struct snapshot_entry *a, const struct snapshot_entry *b)
{
	if (!a || !b)
		return a == b;
	return a->mode == b->mode && a->state == b->state &&
	       memcmp(&a->content, &b->content, sizeof(a->content)) == 0;
}

static bool same_time(struct timespec a, struct timespec b)
{
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

bool same_stat(const struct snapshot_entry *a, const struct snapshot_entry *b)
{
	return a->mode == b->mode && a->state == b->state && a->links == b->links &&
	       a->inode == b->inode && a->size == b->size && same_time(a->mtime, b->mtime) &&
	       same_time(a->ctime, b->ctime);
}

bool snapshot_untouched(const struct snapshot_entry *a, const struct snapshot_entry *b)
{
	if (!a || !b)
		return a == b;
	return snapshot_same(a, b) && same_stat(a, b) &&
	       memcmp(&a->listing, &b->listing, sizeof(a->listing)) == 0;
}
