/*
 * Looking a blob up among loose objects and version 2 pack indexes. Runs outside. A sandbox can
 * add objects but cannot make them look old, so only files unchanged since a given time count.
 */
#include "policy/git/objects.h"

#include <arpa/inet.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/stamp.h"
#include "policy/git/index.h"

#define PACK_FANOUT_AT 8
#define PACK_NAMES_AT (PACK_FANOUT_AT + 256 * 4)

static bool is_older(const char *path, int64_t time)
{
	int64_t changed = changed_at(path);

	return changed && changed < time;
}

static bool pack_has(const char *index_path, const struct digest *object)
{
	auto_close int fd = open_beneath(AT_FDCWD, index_path, O_RDONLY | O_NONBLOCK, 0);
	size_t size = strlen(object->hex) / 2;
	uint32_t count;

	if (fd < 0 || pread(fd, &count, sizeof(count), PACK_NAMES_AT - 4) != sizeof(count))
		return false;
	for (uint32_t low = 0, high = ntohl(count); low < high;) {
		uint32_t middle = low + (high - low) / 2;
		uint8_t name[32];
		struct digest found;

		if (pread(fd, name, size, PACK_NAMES_AT + (off_t)(middle * size)) != (ssize_t)size)
			return false;
		hex_encode(found.hex, name, size);

		int order = strcmp(found.hex, object->hex);
		if (order == 0)
			return true;
		if (order < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return false;
}

bool repo_held_content(const struct repo *repo, const char *path, int64_t time)
{
	struct digest object;

	if (!repo->common_dir || !git_blob_name(path, repo_hash_size(repo), &object))
		return false;

	auto_free char *loose =
		xasprintf("%s/objects/%.2s/%s", repo->common_dir, object.hex, object.hex + 2);
	if (is_older(loose, time))
		return true;

	auto_free char *packs = path_join(repo->common_dir, "objects/pack");
	auto_dir DIR *dir = list_beneath(AT_FDCWD, packs);
	for (struct dirent *entry; (entry = next_entry(dir));) {
		auto_free char *index_path = path_join(packs, entry->d_name);

		if (has_suffix(index_path, ".idx") && is_older(index_path, time) &&
		    pack_has(index_path, &object))
			return true;
	}
	return false;
}
