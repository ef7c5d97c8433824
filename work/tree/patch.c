/* Git's patch format, as in git-diff(1). Pure; distrusts names and contents. */
#include "work/tree/patch.h"

#include "base/escape.h"
#include "git/index.h"
#include "work/tree/myers.h"

#define TEXT_PROBE_SIZE 8000 /* as in git */
#define TEXT_SIZE_MAX (16 << 20)
#define TEXT_LINES_MAX 1000000
#define STORED_BLOCK_MAX 65535
#define ADLER_MODULUS 65521
#define BINARY_LINE_SIZE 52

static const struct version nothing;

mode_t patch_mode(mode_t mode)
{
	if (S_ISREG(mode))
		return S_IFREG | (mode & S_IXUSR ? 0755 : 0644);
	return S_ISLNK(mode) ? S_IFLNK : 0;
}

static size_t count_lines(const struct buf *content)
{
	size_t count = 0;

	for (size_t i = 0; i < content->len; i++)
		count += content->data[i] == '\n';
	return count;
}

/* A script with a NUL far down still runs, so it is shown as text. Lines cost memory, though. */
static bool is_binary(const struct version *version)
{
	size_t len = version->content.len;

	return len > TEXT_SIZE_MAX || count_lines(&version->content) > TEXT_LINES_MAX ||
	       memchr(buf_str(&version->content), '\0',
	              len < TEXT_PROBE_SIZE ? len : TEXT_PROBE_SIZE) != NULL;
}

static void put_name(struct buf *out, const char *side, const char *name)
{
	bool plain = true;

	for (const unsigned char *c = (const unsigned char *)name; *c; c++)
		plain = plain && *c >= ' ' && *c < 0x7f && *c != '"' && *c != '\\';
	buf_printf(out, "%s%s/", plain ? "" : "\"", side);
	for (const unsigned char *c = (const unsigned char *)name + (*name == '/'); *c; c++) {
		if (*c == '"' || *c == '\\')
			buf_printf(out, "\\%c", *c);
		else
			buf_printf(out, *c >= ' ' && *c < 0x7f ? "%c" : "\\%03o", *c);
	}
	buf_puts(out, plain ? "" : "\"");
}

static void put_label(struct buf *out, const char *side, const char *name, mode_t mode)
{
	if (mode)
		put_name(out, side, name);
	else
		buf_puts(out, "/dev/null");
}

static struct digest object_name(const struct version *version, size_t hash_size)
{
	struct digest none = { 0 };

	memset(none.hex, '0', 2 * hash_size);
	return version->mode ? git_blob_digest(&version->content, hash_size) : none;
}

/* A zlib stream (RFC 1950) of stored blocks (RFC 1951), which spares every run the library. */
static void wrap_in_zlib(struct buf *out, const struct buf *content)
{
	const uint8_t *bytes = (const uint8_t *)buf_str(content);
	uint32_t sum = 1, sums = 0;
	size_t at = 0;

	buf_add(out, "\x78\x01", 2);
	do {
		size_t len =
			content->len - at < STORED_BLOCK_MAX ? content->len - at : STORED_BLOCK_MAX;
		uint8_t header[] = { at + len == content->len, len, len >> 8, ~len, ~len >> 8 };

		buf_add(out, header, sizeof(header));
		buf_add(out, bytes + at, len);
		at += len;
	} while (at < content->len);
	for (size_t i = 0; i < content->len; i++) {
		sum = (sum + bytes[i]) % ADLER_MODULUS;
		sums = (sums + sum) % ADLER_MODULUS;
	}
	buf_add(out, (uint8_t[]){ sums >> 8, sums, sum >> 8, sum }, 4);
}

static void put_base85_line(struct buf *out, const uint8_t *bytes, size_t len)
{
	static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
				     "abcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

	/* The letters count from 1. */
	buf_putc(out, digits[9 + len]);
	for (size_t at = 0; at < len; at += 4) {
		uint32_t word = 0;
		char group[5];

		for (size_t i = at; i < at + 4; i++)
			word = word << 8 | (i < len ? bytes[i] : 0);
		for (size_t i = sizeof(group); i-- > 0; word /= 85)
			group[i] = digits[word % 85];
		buf_add(out, group, sizeof(group));
	}
	buf_putc(out, '\n');
}

static void put_binary(struct buf *out, const struct version *before, const struct version *after,
                       size_t hash_size)
{
	auto_buf struct buf stream = { 0 };

	buf_printf(out, "index %s..%s\nGIT binary patch\nliteral %zu\n",
	           object_name(before, hash_size).hex, object_name(after, hash_size).hex,
	           after->content.len);
	wrap_in_zlib(&stream, &after->content);
	for (size_t at = 0; at < stream.len; at += BINARY_LINE_SIZE)
		put_base85_line(out, (const uint8_t *)stream.data + at,
		                stream.len - at < BINARY_LINE_SIZE ? stream.len - at
		                                                   : BINARY_LINE_SIZE);
	buf_putc(out, '\n');
}

/* Returns the counts, and appends the hunks if there is an `out`. */
static struct patch_counts compare(struct buf *out, const struct version *before,
                                   const struct version *after)
{
	lines from = lines_split(before->content.data, before->content.len);
	lines to = lines_split(after->content.data, after->content.len);
	struct patch_counts counts = { 0 };

	lines_compare(&from, &to);
	vec_each(line, &from)
		counts.deleted += line->changed;
	vec_each(line, &to)
		counts.added += line->changed;
	if (out)
		lines_format(out, &from, &to);
	free(from.at);
	free(to.at);
	return counts;
}

static void put_text(struct buf *out, const char *name, const struct version *before,
                     const struct version *after)
{
	/* The tab shows where a name with spaces ends. */
	const char *end = strchr(name, ' ') ? "\t\n" : "\n";

	buf_puts(out, "--- ");
	put_label(out, "a", name, before->mode);
	buf_printf(out, "%s+++ ", before->mode ? end : "\n");
	put_label(out, "b", name, after->mode);
	buf_puts(out, after->mode ? end : "\n");
	compare(out, before, after);
}

void patch_format(struct buf *out, const char *name, const struct version *before,
                  const struct version *after, size_t hash_size)
{
	mode_t old_mode = patch_mode(before->mode), new_mode = patch_mode(after->mode);
	bool same =
		before->content.len == after->content.len &&
		!memcmp(buf_str(&before->content), buf_str(&after->content), after->content.len);

	if (old_mode && new_mode && S_ISLNK(old_mode) != S_ISLNK(new_mode)) {
		patch_format(out, name, before, &nothing, hash_size);
		patch_format(out, name, &nothing, after, hash_size);
		return;
	}
	if (same && old_mode == new_mode)
		return;
	buf_puts(out, "diff --git ");
	put_name(out, "a", name);
	buf_putc(out, ' ');
	put_name(out, "b", name);
	buf_putc(out, '\n');
	if (!old_mode || !new_mode)
		buf_printf(out, "%s file mode %o\n", old_mode ? "deleted" : "new",
		           old_mode | new_mode);
	else if (old_mode != new_mode)
		buf_printf(out, "old mode %o\nnew mode %o\n", old_mode, new_mode);
	if (same)
		return;
	if (!is_binary(before) && !is_binary(after))
		put_text(out, name, before, after);
	else if (hash_size)
		put_binary(out, before, after, hash_size);
	else
		buf_printf(out, "Binary files differ: %zu -> %zu bytes\n", before->content.len,
		           after->content.len);
}

void patch_escape(struct buf *out, const struct buf *patch)
{
	for (const char *at = buf_str(patch), *end = at + patch->len; at < end;) {
		const char *stop = at;

		while (stop < end && *stop != '\n' && *stop != '\t')
			stop++;
		escape_text(out, at, (size_t)(stop - at));
		if (stop < end)
			buf_putc(out, *stop++);
		at = stop;
	}
}

struct patch_counts patch_count(const struct version *before, const struct version *after)
{
	if (is_binary(before) || is_binary(after))
		return (struct patch_counts){ .binary = true };
	return compare(NULL, before, after);
}
