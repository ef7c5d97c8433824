/*
 * Trust records. Runs outside, on files that no sandbox can reach. A record is the line
 * "sbx-trust 1", then one SHA-256 digest a line, the newest first.
 *
 * A record of a workspace's earlier profiles is the line "sbx-earlier 1", then their texts, each
 * ending in a NUL.
 */
#include "policy/profile/trust.h"

#include "base/dirs.h"
#include "base/fd.h"
#include "base/path.h"
#include "state/record.h"

#define HEADER "sbx-trust 1\n"
#define EARLIER_HEADER "sbx-earlier 1\n"
#define EARLIER_SIZE_MAX (4 << 20)
#define DIGEST_LINE 65
/* Branches differ, so several contents stay approved. */
#define DIGESTS_MAX 64

static char *record_path(const char *owner)
{
	auto_free char *name = name_for_path(owner);

	return xasprintf("%s/trust/%s", own_dir_real(DIR_STATE), name);
}

/* The digest lines; none after an error. */
static const char *load(const char *owner, struct buf *record, struct error *error)
{
	auto_free char *path = record_path(owner);

	if (!read_file(AT_FDCWD, path, 1 << 16, record)) {
		if (errno != ENOENT)
			origin_fail(error, NULL, "cannot read the trust record '%s': %s", path,
			            strerror(errno));
		return "";
	}

	const char *digests = skip_prefix(buf_str(record), HEADER);
	if (!digests)
		origin_fail(error, NULL, "the trust record '%s' %s", path,
		            record_fault(buf_str(record), HEADER, "run 'sbx trust --revoke'").text);
	return digests ? digests : "";
}

bool trust_check(const char *owner, const char *digest, struct error *error)
{
	auto_buf struct buf record = { 0 };

	return strstr(load(owner, &record, error), digest) != NULL;
}

bool trust_add(const char *owner, const char *digest, struct error *error)
{
	auto_buf struct buf old = { 0 };
	const char *digests = load(owner, &old, error);

	if (error->text || strstr(digests, digest))
		return !error->text;

	auto_free char *name = name_for_path(owner);
	auto_close int dir = own_dir_try(DIR_STATE, "trust");
	if (dir < 0) {
		auto_free char *problem = own_dir_problem(DIR_STATE, "trust");

		return origin_fail(error, NULL, "%s", problem);
	}
	if (!record_write_durably(dir, name, HEADER, "%s\n%.*s", digest,
	                          (DIGESTS_MAX - 1) * DIGEST_LINE, digests))
		return origin_fail(error, NULL, "cannot save the trust record in '%s': %s",
		                   own_dir(DIR_STATE), strerror(errno));
	return true;
}

bool trust_revoke(const char *owner, struct error *error)
{
	auto_free char *path = record_path(owner);

	if (unlink(path) == 0)
		return true;
	if (errno != ENOENT)
		origin_fail(error, NULL, "cannot remove the trust record '%s': %s", path,
		            strerror(errno));
	return false;
}

static char *earlier_path(const char *workspace)
{
	auto_free char *record = record_path(workspace);

	return xasprintf("%s.earlier", record);
}

strings trust_earlier(const char *workspace, struct error *error)
{
	auto_free char *path = earlier_path(workspace);
	struct buf record = { 0 };
	strings texts = { 0 };

	if (!read_file(AT_FDCWD, path, EARLIER_SIZE_MAX, &record)) {
		/* Inside another run the state is out of reach. */
		if (errno != ENOENT && errno != ENOTDIR && errno != EACCES)
			origin_fail(error, NULL, "cannot read the trust record '%s': %s", path,
			            strerror(errno));
		buf_free(&record);
		return texts;
	}

	const char *text = skip_prefix(buf_str(&record), EARLIER_HEADER);
	if (!text) {
		origin_fail(error, NULL, "the trust record '%s' %s", path,
		            record_fault(buf_str(&record), EARLIER_HEADER, "run 'sbx trust'").text);
		buf_free(&record);
		return texts;
	}
	for (; text < record.data + record.len; text += strlen(text) + 1)
		vec_push(&texts, text);
	return texts;
}

bool trust_keep_earlier(const char *workspace, const struct buf *text)
{
	auto_free char *path = earlier_path(workspace);
	auto_close int dir = own_dir_try(DIR_STATE, "trust");
	auto_buf struct buf record = { 0 };
	const char *bytes = buf_str(text);

	if (!read_file(dir, path_name(path), EARLIER_SIZE_MAX, &record)) {
		if (errno != ENOENT)
			return false;
		buf_puts(&record, EARLIER_HEADER);
	}
	for (size_t at = strlen(EARLIER_HEADER); at < record.len;
	     at += strlen(record.data + at) + 1)
		if (streq(buf_str(&record) + at, bytes))
			return true;
	buf_add(&record, bytes, strlen(bytes) + 1);
	return record.len <= EARLIER_SIZE_MAX &&
	       replace_file_durably(dir, path_name(path), record.data, record.len, 0600);
}

bool trust_forget_earlier(const char *workspace, struct error *error)
{
	auto_free char *path = earlier_path(workspace);

	if (unlink(path) == 0)
		return true;
	if (errno != ENOENT)
		origin_fail(error, NULL, "cannot remove the trust record '%s': %s", path,
		            strerror(errno));
	return false;
}
