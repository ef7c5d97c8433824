/*
 * Deciding whether content is vouched for at a path. Runs outside; distrusts the content.
 *
 * What the user has restored, and what a run has replaced of theirs, is in accepted/NAME in sbx's
 * state, with a file for each path: HEADER, then git's mode and the content's SHA-256 on a line for
 * each version. "doubted" and the SHA-256 of such a line marks a version of unknown origin.
 */
#include "work/guard/vouch.h"

#include "base/copy.h"
#include "base/dirs.h"
#include "base/fd.h"
#include "base/file_time.h"
#include "git/blob.h"
#include "host/git.h"
#include "policy/fs/guarded.h"
#include "state/record.h"
#include "work/guard/internal.h"
#include "work/guard/vouch/provenance.h"

#define HEADER "sbx-accepted 1\n"
#define ACCEPTED_SIZE_MAX (1 << 20)
#define CONTENT_SIZE_MAX (64 << 20)

/* Returns git's mode for it, or 0. */
static unsigned read_content(int fd, struct buf *content)
{
	char target[PATH_MAX];
	struct stat st;

	if (fstat(fd, &st) < 0 || st.st_size > CONTENT_SIZE_MAX)
		return 0;
	if (S_ISLNK(st.st_mode)) {
		ssize_t len = readlinkat(fd, "", target, sizeof(target));

		if (len < 0)
			return 0;
		buf_add(content, target, (size_t)len);
	} else if (!S_ISREG(st.st_mode) || lseek(fd, 0, SEEK_SET) < 0 ||
	           !read_all(fd, CONTENT_SIZE_MAX, content) || lseek(fd, 0, SEEK_SET) < 0) {
		return 0;
	}
	return git_mode_of(&st);
}

static char *accepted_line(unsigned mode, const struct buf *content)
{
	return xasprintf("%o %s\n", mode, digest_sha256(content->data, content->len).hex);
}

static bool has_line(const char *path, const char *line, struct buf *record)
{
	auto_free char *name = name_for_path(path);
	auto_free char *file = xasprintf("%s/accepted/%s", own_dir_real(DIR_STATE), name);
	const char *lines = record_read(AT_FDCWD, file, HEADER, ACCEPTED_SIZE_MAX, record);

	if (!lines)
		buf_truncate(record, 0);
	return lines && strstr(lines, line);
}

static void add_line(const char *path, const char *line)
{
	auto_buf struct buf record = { 0 };
	auto_free char *name = name_for_path(path);

	if (has_line(path, line, &record))
		return;

	auto_close int dir = own_dir_try(DIR_STATE, "accepted");
	buf_printf(&record, "%s%s", record.len ? "" : HEADER, line);
	replace_file(dir, name, record.data, record.len, 0600);
}

void vouch_accept(const char *path, int fd)
{
	auto_buf struct buf content = { 0 };
	unsigned mode = read_content(fd, &content);
	auto_free char *line = accepted_line(mode, &content);

	if (mode)
		add_line(path, line);
}

/* Turn each CRLF into LF. False if there is none, or if an LF stands alone, as git leaves none. */
static bool undo_crlf(struct buf *text)
{
	size_t len = 0, before = text->len;

	for (size_t i = 0; i < before; i++) {
		if (text->data[i] == '\n')
			return false;
		if (text->data[i] == '\r' && text->data[i + 1] == '\n')
			i++;
		text->data[len++] = text->data[i];
	}
	buf_truncate(text, len);
	return len < before;
}

static bool has_blob(const struct repo *repo, const char *path, unsigned mode,
                     const struct buf *content)
{
	const char *name = repo->top ? path_below(repo->top, path) : NULL;

	if (!name)
		return false;

	auto_free char *entry =
		xasprintf("%o %s", mode, git_blob_digest(content, repo_hash_size(repo)).hex);
	return provenance_vouches(repo->common_dir, name, entry);
}

static bool is_in_history(const struct repo *repo, const char *path, unsigned mode,
                          const struct buf *content)
{
	auto_buf struct buf with_lf = { 0 };

	buf_add(&with_lf, buf_str(content), content->len);
	return has_blob(repo, path, mode, content) ||
	       (S_ISREG(mode) && undo_crlf(&with_lf) && has_blob(repo, path, mode, &with_lf));
}

/*
 * A symlink is only as good as what it leads to, which the command may have written. So the target
 * must be guarded or protected too. A ".." after a name is refused, as that name may become a link.
 */
static bool leads_to_guarded(const struct policy *policy, const char *link, const char *target)
{
	auto_free char *path = *target == '/' ? xstrdup("/") : path_parent(link);
	auto_free char *parts = xstrdup(target);
	bool descended = false;

	for (char *rest = parts, *part; (part = strsep(&rest, "/"));) {
		bool up = streq(part, "..");

		if (up && descended)
			return false;
		if (!*part || streq(part, "."))
			continue;

		auto_free char *from = path;
		path = up ? path_parent(from) : path_join(from, part);
		descended = !up;
	}
	return policy && (view_decide(&policy->view, path).protect || guard_rule_for(policy, path));
}

static bool is_known(const struct vouch *vouch, const char *path, unsigned mode,
                     const struct buf *content)
{
	auto_buf struct buf record = { 0 };
	auto_free char *line = accepted_line(mode, content);

	if (baseline_has_bytes(path, mode, content))
		return true;
	if (S_ISLNK(mode) && !leads_to_guarded(vouch->policy, path, buf_str(content)))
		return false;
	return has_line(path, line, &record) || is_in_history(vouch->repo, path, mode, content);
}

/*
 * Taking a setting away can do harm too, so the content is compared with the host's file. During a
 * run that must be known itself, unless it is the new file that is being judged.
 */
static bool is_harmless(const struct vouch *vouch, const char *path, const struct buf *content)
{
	auto_close int fd = open_beneath(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
	bool absent = fd < 0 && errno == ENOENT;
	auto_buf struct buf host = { 0 };
	unsigned mode = read_content(fd, &host);
	bool same = mode && host.len == content->len &&
	            !memcmp(buf_str(&host), buf_str(content), host.len);

	if (content->len > HARMLESS_SIZE_MAX || host.len > HARMLESS_SIZE_MAX)
		return false;
	if (absent || same)
		return !baseline_has_path(path) &&
		       scan_settings_change(vouch->policy, path, &(struct buf){ 0 }, content) ==
		               SETTINGS_HARMLESS;
	return mode &&
	       scan_settings_change(vouch->policy, path, &host, content) == SETTINGS_HARMLESS &&
	       (!vouch->start || is_known(vouch, path, mode, &host));
}

static bool is_unmoved_since(const struct vouch *vouch, const char *path, int64_t time)
{
	return baseline_is_unmoved(&(struct guard){ .start = time }, vouch->policy->workspace,
	                           path);
}

/* Whether every run that could have put this file in its place has judged it. */
static bool was_judged(const struct vouch *vouch, const char *path, int64_t changed)
{
	return changed < vouch->first_start &&
	       changed > marker_last_lapse(vouch->policy->workspace) &&
	       (vouch->first_start == vouch->start ||
	        is_unmoved_since(vouch, path, vouch->first_start));
}

/* Doubt is recorded too, since a file that comes back has a new time. */
void vouch_keep(const struct vouch *vouch, const char *path)
{
	auto_close int link =
		vouch->start ? open_beneath(AT_FDCWD, path, O_PATH | O_NOFOLLOW, 0) : -1;
	auto_close int file =
		link >= 0 ? open_beneath(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0) : -1;
	int fd = file >= 0 ? file : link;
	auto_buf struct buf content = { 0 };
	auto_buf struct buf record = { 0 };
	unsigned mode = read_content(fd, &content);
	struct stat st;

	if (!mode || fstat(fd, &st) < 0 || nanoseconds(st.st_ctim) >= vouch->start ||
	    is_being_written((struct file_at){ .dir = AT_FDCWD, .name = path }) ||
	    !(baseline_has_bytes(path, mode, &content) ||
	      is_unmoved_since(vouch, path, vouch->start)) ||
	    is_in_history(vouch->repo, path, mode, &content))
		return;

	auto_free char *line = accepted_line(mode, &content);
	auto_free char *doubt = xasprintf("doubted %s\n", digest_sha256(line, strlen(line)).hex);
	if (!has_line(path, doubt, &record))
		add_line(path, was_judged(vouch, path, nanoseconds(st.st_ctim)) ? line : doubt);
}

bool vouch_for_content(const struct vouch *vouch, const char *path, int fd)
{
	auto_buf struct buf content = { 0 };
	unsigned mode = read_content(fd, &content);

	if (!mode || !((S_ISREG(mode) && vouch->policy && is_harmless(vouch, path, &content)) ||
	               is_known(vouch, path, mode, &content)))
		return false;
	vouch_keep(vouch, path);
	return true;
}

bool vouch_is_committed(const struct vouch *vouch, const char *path, int fd)
{
	auto_buf struct buf content = { 0 };
	unsigned mode = read_content(fd, &content);

	return mode && is_in_history(vouch->repo, path, mode, &content);
}

/* The command chooses HEAD anyway, so git is believed. A worktree's must have been delivered. */
static bool head_lacks(const struct repo *repo, const char *name)
{
	const char *inside = repo->inside_git_dir;
	auto_free char *head = inside ? refs_read_file(inside, "HEAD") : xstrdup("HEAD");
	const char *branch = head ? skip_prefix(head, SYMBOLIC_REF) : NULL;
	auto_free char *commit = branch ? refs_read(inside, branch) : NULL;
	const char *tip = branch ? commit : head;
	const struct git git = { .git_dir = repo->git_dir,
		                 .env = WORDS("GIT_LITERAL_PATHSPECS=1"),
		                 .seconds = HISTORY_SECONDS };
	auto_free char *found =
		tip ? git_text(&git, WORDS("ls-tree", "--full-tree", tip, "--", name)) : NULL;

	return found && (!*found || skip_prefix(found, "040000 "));
}

bool vouch_for_deletion(const struct vouch *vouch, const char *path)
{
	const struct repo *repo = vouch->repo;
	const char *name = repo->top ? path_below(repo->top, path) : NULL;

	if (!name || !head_lacks(repo, name) || !provenance_vouches(repo->common_dir, name, ""))
		return false;
	vouch_keep(vouch, path);
	return true;
}
