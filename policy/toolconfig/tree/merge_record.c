/*
 * The record of a merge: a header, three digests of 64 characters with a newline each, and the
 * filter's output. A digest that is not known is all dashes. Runs outside.
 */
#include "policy/toolconfig/tree/merge_record.h"

#include <sys/mman.h>

#include "base/dirs.h"
#include "base/fd.h"
#include "base/file_time.h"

#define HEADER "sbx merge 1\n"
#define DIGEST_LEN 64
#define FINDING_PARTS 5

char *file_stamp(const struct stat *st)
{
	return xasprintf("%ju %ju %jd %jd", (uintmax_t)st->st_dev, (uintmax_t)st->st_ino,
	                 (intmax_t)st->st_size, (intmax_t)nanoseconds(st->st_ctim));
}

struct cursor map_whole_file(int fd)
{
	struct stat st;
	void *bytes = fd < 0 || fstat(fd, &st) < 0
	                      ? MAP_FAILED
	                      : mmap(NULL, (size_t)st.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (bytes == MAP_FAILED)
		return (struct cursor){ 0 };
	return (struct cursor){ .at = bytes, .left = (size_t)st.st_size };
}

char *merge_record_path(const struct policy *policy, const struct settings_copy *copy)
{
	const struct path_rule *state = state_rule_above(policy, copy->path);

	if (!state)
		return NULL;

	auto_free char *store = store_path(policy, state);
	auto_free char *folder = path_parent(store);
	auto_free char *file = path_join(path_name(store), path_below(state->path, copy->path));
	return xasprintf("%s/.merged-%.16s", folder, digest_sha256(file, strlen(file)).hex);
}

/* The text after the findings, or NULL if the output is cut short. */
static const char *text_in(struct cursor output)
{
	const char *at = (const char *)output.at, *last = at + output.left - 1;

	if (!output.left || *last)
		return NULL;
	while (at < last && *at)
		for (int part = 0; part < FINDING_PARTS && at < last; part++)
			at += strlen(at) + 1;
	return at < last ? at + 1 : NULL;
}

bool merge_record_read(const struct policy *policy, const struct settings_copy *copy,
                       struct merge_record *record)
{
	auto_free char *path = merge_record_path(policy, copy);
	auto_close int fd = path ? open_beneath(AT_FDCWD, path, O_RDONLY | O_NONBLOCK, 0) : -1;
	struct cursor bytes = map_whole_file(fd);
	struct digest *digests[] = { &record->cache_key, &record->stamp, &record->losses };
	size_t start = strlen(HEADER) + ARRAY_LEN(digests) * (DIGEST_LEN + 1);

	*record = (struct merge_record){ 0 };
	if (bytes.left <= start || memcmp(bytes.at, HEADER, strlen(HEADER)) != 0)
		return false;
	for (size_t i = 0; i < ARRAY_LEN(digests); i++)
		memcpy(digests[i]->hex, bytes.at + strlen(HEADER) + i * (DIGEST_LEN + 1),
		       DIGEST_LEN);
	record->output = (struct cursor){ .at = bytes.at + start, .left = bytes.left - start };
	record->text = text_in(record->output);
	return record->text != NULL;
}

bool merge_record_write(const char *path, const struct merge_record *record)
{
	const struct digest *digests[] = { &record->cache_key, &record->stamp, &record->losses };
	auto_free char *folder = path_parent(path);
	auto_close int dir = open_beneath(AT_FDCWD, folder, O_PATH | O_DIRECTORY, 0);
	auto_buf struct buf bytes = { 0 };

	buf_puts(&bytes, HEADER);
	for (size_t i = 0; i < ARRAY_LEN(digests); i++) {
		buf_puts(&bytes, digests[i]->hex);
		for (size_t len = strlen(digests[i]->hex); len < DIGEST_LEN; len++)
			buf_putc(&bytes, '-');
		buf_putc(&bytes, '\n');
	}
	buf_add(&bytes, record->output.at, record->output.left);
	return dir >= 0 && replace_file(dir, path_name(path), bytes.data, bytes.len, 0600);
}
