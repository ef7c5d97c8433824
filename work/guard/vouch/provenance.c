/*
 * What runs have brought into a repository. Runs outside, and leaves parsing to the scanner.
 *
 * The folder history/NAME in sbx's state has these files, each of which starts with HEADER:
 *
 *	tips		tips_stamp() on a line, then the tips whose history is accounted for
 *	introduced	a line for each file that a run brought: the SHA-256 of "ENTRY PATH"
 *	names		a line for each name that some run has guarded
 *	unsettled	there while something that a run brought could not be read
 *
 * and in runs/ an empty, locked file for each writer. While that folder is empty, whatever moves is
 * the developer's doing, and `tips` just follows. Otherwise `tips` moves only after the guarded
 * files in the new history have gone into `introduced`. A file stays there for good, so it does not
 * matter in which commit it turns up later.
 */
#include "work/guard/vouch/provenance.h"

#include "base/clock.h"
#include "base/dirs.h"
#include "base/err.h"
#include "base/fd.h"
#include "base/file_time.h"
#include "base/path.h"
#include "git/blob.h"
#include "git/tips.h"
#include "host/git.h"
#include "policy/fs/guarded.h"
#include "state/lock.h"
#include "state/record.h"
#include "work/guard/internal.h"

#define HEADER "sbx-history 1\n"
#define FILE_SIZE_MAX (64 << 20)
#define STAMP_LINE 65

static char *folder_of(const char *common_dir)
{
	auto_free char *name = name_for_path(common_dir);

	return xasprintf("%s/history/%s", own_dir_real(DIR_STATE), name);
}

/* What follows the header: "" if the file is missing, and NULL if it cannot be read. */
static const char *load(int dir, const char *name, struct buf *text)
{
	if (faccessat(dir, name, F_OK, 0) < 0 && errno == ENOENT)
		return "";
	return record_read(dir, name, HEADER, FILE_SIZE_MAX, text);
}

static const char *load_tips(int dir, struct buf *text)
{
	const char *stamp = load(dir, "tips", text);

	return stamp && *stamp ? (strlen(stamp) >= STAMP_LINE ? stamp + STAMP_LINE : NULL) : stamp;
}

/* `introduced` is on disk before `tips` moves past the commits that it speaks of. */
static bool save(int dir, const char *name, const char *first, const char *second)
{
	if (streq(name, "introduced"))
		return record_write_durably(dir, name, HEADER, "%s%s", first, second);
	return record_write(dir, name, HEADER, "%s%s", first, second);
}

static bool save_tips(int dir, struct digest stamp, const struct buf *tips)
{
	auto_free char *line = xasprintf("%s\n", stamp.hex);

	return save(dir, "tips", line, buf_str(tips));
}

static bool has_stamp(int dir, struct digest stamp)
{
	auto_close int fd = open_beneath(dir, "tips", O_RDONLY, 0);
	auto_free char *wanted = xasprintf(HEADER "%s\n", stamp.hex);
	char found[sizeof(HEADER) + STAMP_LINE] = "";

	return read(fd, found, sizeof(found) - 1) > 0 && streq(found, wanted);
}

static struct digest key_of(const char *entry, const char *name)
{
	auto_free char *text = xasprintf("%s %s", entry, name);

	return digest_sha256(text, strlen(text));
}

static bool read_tips(const char *common_dir, struct buf *tips)
{
	auto_free char *reftable = path_join(common_dir, "reftable");
	bool whole = scan_tips(common_dir, tips);

	if (!path_exists(reftable, NULL))
		return whole;
	return git_run(&(struct git){ .git_dir = common_dir, .seconds = HISTORY_SECONDS },
	               WORDS("rev-list", "--no-walk", "--all", "--reflog"), tips) == 0 &&
	       whole;
}

/* The lines of `tips` that `old` lacks. */
static char *new_among(const char *tips, const char *old)
{
	auto_free char *old_copy = xstrdup(old);
	auto_free char *copy = xstrdup(tips);
	struct strmap known = { 0 };
	struct buf found = { 0 };

	for (char *rest = old_copy, *line; (line = strsep(&rest, "\n"));)
		*strmap_put(&known, line) = line;
	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));)
		if (*line && !strmap_get(&known, line))
			buf_printf(&found, "%s\n", line);
	strmap_free(&known, NULL);
	return buf_take(&found);
}

/* The worktrees' indexes that have been written at or after `since`, each with a NUL. */
static struct buf changed_indexes(const char *common_dir, int64_t since, bool with_linked)
{
	auto_free char *linked = path_join(common_dir, "worktrees");
	auto_dir DIR *dir = with_linked ? list_beneath(AT_FDCWD, linked) : NULL;
	struct buf found = { 0 };

	for (char *index = path_join(common_dir, "index"); index;) {
		struct dirent *entry = next_entry(dir);
		int64_t changed = changed_at(index);

		if (changed && changed >= since)
			buf_add(&found, index, strlen(index) + 1);
		free(index);
		index = entry ? xasprintf("%s/%s/index", linked, entry->d_name) : NULL;
	}
	return found;
}

static bool list_staged(const char *common_dir, int64_t since, struct buf *staged)
{
	auto_buf struct buf indexes = changed_indexes(common_dir, since, true);
	struct git git = { .git_dir = common_dir, .seconds = HISTORY_SECONDS };
	bool whole = true;

	for (size_t at = 0; whole && at < indexes.len;) {
		git.index = next_field(&indexes, &at);
		whole = git_run(&git, WORDS("ls-files", "--stage", "-z"), staged) == 0;
		if (whole)
			buf_putc(staged, '\0');
	}
	return whole;
}

/* This is how the developer's commits during a run are known. */
static bool guarded_file_has(const struct policy *policy, const char *entry, const char *name)
{
	auto_free char *path = path_join(policy->repo.top, name);
	auto_close int fd = open_beneath(AT_FDCWD, path, O_PATH | O_NOFOLLOW, 0);
	const char *object = strchr(entry, ' ');
	struct digest found;
	struct stat st;

	if (!object || !view_decide(&policy->view, path).protect || fstat(fd, &st) < 0 ||
	    !git_blob_name(path, strlen(object + 1) / 2, &found))
		return false;
	return streq(object + 1, found.hex) && strtoul(entry, NULL, 8) == git_mode_of(&st);
}

/* A followed name such as ".github" stands for more files than are guarded. */
static bool is_unguarded(const struct policy *policy, const char *name)
{
	auto_free char *path = path_join(policy->repo.top, name);

	return streq(policy->workspace, policy->repo.top) && !guard_rule_for(policy, path);
}

/* This run may have committed or staged the developer's own edit. */
static void keep_own_edit(const char *name)
{
	const struct vouch *vouch = guard_vouch();
	const char *top = vouch->start ? vouch->repo->top : NULL;
	auto_free char *path = top ? path_join(top, name) : NULL;

	if (path && guard_rule_for(vouch->policy, path))
		vouch_keep(vouch, path);
}

/* What old history has anyway is left out, as far as there is time to look. */
static bool add_introduced(const struct provenance *record, const struct buf *brought,
                           const char *old_tips, const struct policy *guarded)
{
	auto_buf struct buf text = { 0 };
	auto_buf struct buf added = { 0 };
	const char *known = load(record->dir, "introduced", &text);
	int64_t deadline = now_ms() + HISTORY_SECONDS * 1000L;

	for (size_t at = 0; known && at < brought->len;) {
		const char *entry = next_field(brought, &at), *name = next_field(brought, &at);
		struct digest key = key_of(entry, name);

		if (now_ms() > deadline) {
			buf_printf(&added, "%s\n", key.hex);
			continue;
		}
		if (strstr(known, key.hex) || (guarded && guarded_file_has(guarded, entry, name)))
			continue;
		if ((guarded && is_unguarded(guarded, name)) ||
		    !scan_history_holds(record->common_dir, old_tips, name, entry)) {
			buf_printf(&added, "%s\n", key.hex);
			keep_own_edit(name);
		}
	}
	return known && (!added.len || save(record->dir, "introduced", known, added.data));
}

static bool account_for(const struct provenance *record, int64_t since,
                        const struct policy *guarded)
{
	auto_buf struct buf old_text = { 0 };
	auto_buf struct buf names_text = { 0 };
	auto_buf struct buf tips = { 0 };
	auto_buf struct buf staged = { 0 };
	auto_buf struct buf brought = { 0 };
	struct digest stamp = tips_stamp(record->common_dir);
	struct history_change change = { .old_tips = load_tips(record->dir, &old_text),
		                         .names = load(record->dir, "names", &names_text) };

	if (!change.old_tips || !change.names)
		return false;

	bool whole = read_tips(record->common_dir, &tips);
	whole = list_staged(record->common_dir, since, &staged) && whole;

	auto_free char *new_tips = new_among(buf_str(&tips), change.old_tips);
	change.new_tips = new_tips;
	change.staged = buf_str(&staged);
	change.staged_len = staged.len;
	if (*new_tips || staged.len)
		whole = scan_brought(record->common_dir, &change, &brought) && whole;
	return add_introduced(record, &brought, change.old_tips, guarded) && whole &&
	       save_tips(record->dir, stamp, &tips);
}

static bool is_unsettled(const struct provenance *record)
{
	return faccessat(record->dir, "unsettled", F_OK, 0) == 0;
}

/* After a failure `tips` stays behind, and later runs try again. False if that was not recorded. */
static bool settle(const struct provenance *record, int64_t since, const struct policy *guarded)
{
	bool told = is_unsettled(record);

	if (account_for(record, told ? 0 : since, told ? NULL : guarded))
		return unlinkat(record->dir, "unsettled", 0) == 0 || errno == ENOENT;

	auto_free char *folder = folder_of(record->common_dir);
	if (!told)
		note("cannot read all that a run wrote into '%s', so newer commits do not vouch "
		     "for guarded files; if you trust its whole history, remove '%s'",
		     record->common_dir, folder);
	return save(record->dir, "unsettled", "", "");
}

/* Settle for the writers that were killed. Returns how many markers are left. */
static size_t collect_dead(const struct provenance *record)
{
	auto_dir DIR *dir = list_beneath(record->dir, "runs");
	size_t left = 0;

	for (struct dirent *entry; (entry = next_entry(dir));) {
		auto_close int fd = lock_open(dirfd(dir), entry->d_name, O_RDWR, LOCK_EX | LOCK_NB);
		struct stat st;

		if (fd < 0 || fstat(fd, &st) < 0 ||
		    !settle(record, nanoseconds(st.st_ctim), NULL) ||
		    unlinkat(dirfd(dir), entry->d_name, 0) < 0)
			left++;
	}
	return left;
}

/* One part stands for a rule's whole path: the first that starts with a dot, or else the last. */
static void put_name(struct buf *out, const struct path_rule *rule, const char *top)
{
	const char *below = path_below(top, rule->path);
	const char *texts[] = { below ? below : path_name(rule->path), rule->glob };
	const char *name = "*";

	for (size_t i = 0; i < ARRAY_LEN(texts); i++)
		for (const char *part = texts[i]; part && *part && *name != '.';) {
			size_t len = strcspn(part, "/\n");

			if (strspn(part, "*") < len)
				name = part;
			part += len + (part[len] != '\0');
		}
	buf_add(out, name, strcspn(name, "/\n"));
}

static void add_names(const struct provenance *record, const struct policy *policy)
{
	auto_buf struct buf text = { 0 };
	auto_buf struct buf names = { 0 };
	auto_buf struct buf line = { 0 };
	const char *known = load(record->dir, "names", &text);

	if (!known)
		return;
	buf_printf(&names, "\n%s", known);
	buf_putc(&line, '\n');
	vec_each(rule, &policy->fs.rules) {
		if (!rule->guarded)
			continue;
		buf_truncate(&line, 1);
		put_name(&line, rule, policy->workspace);
		buf_putc(&line, '\n');
		if (!strstr(names.data, line.data))
			buf_puts(&names, line.data + 1);
	}
	if (!streq(names.data + 1, known))
		save(record->dir, "names", names.data + 1, "");
}

static bool is_writable(const struct policy *policy, const char *dir, const char *name)
{
	auto_free char *path = path_join(dir, name);
	struct path_decision decision = view_decide(&policy->view, path);

	return decision.host && decision.access == ACCESS_WRITE && !policy->view.held;
}

/* Whether the run can change the record of any linked worktree, or make one. */
static bool can_write_linked(const struct policy *policy, const char *common_dir)
{
	auto_free char *all = path_join(common_dir, "worktrees");

	vec_each(place, &policy->view.places)
		if (path_below(all, place->path) && is_writable(policy, place->path, ""))
			return true;
	return is_writable(policy, all, "");
}

struct provenance provenance_open(const char *common_dir, const struct policy *policy)
{
	struct provenance record = { .common_dir = common_dir, .dir = -1, .marker = -1 };
	auto_free char *folder = common_dir ? folder_of(common_dir) : NULL;
	auto_buf struct buf tips = { 0 };
	struct stat st;

	if (folder)
		record.dir = mkdirs_beneath(AT_FDCWD, folder, 0700);

	auto_close int held = lock_open(record.dir, "lock", O_RDWR | O_CREAT, LOCK_EX);
	if (held < 0)
		return record;
	if (policy)
		add_names(&record, policy);

	bool alone = collect_dead(&record) == 0 && !is_unsettled(&record);

	record.stamp = tips_stamp(common_dir);
	record.writes_linked = !policy || can_write_linked(policy, common_dir);
	if (record.writes_linked)
		record.linked_stamp = tips_stamp_linked(common_dir);
	if (alone && !has_stamp(record.dir, record.stamp)) {
		read_tips(common_dir, &tips);
		save_tips(record.dir, record.stamp, &tips);
	}
	mkdirat(record.dir, "runs", 0700);
	record.marker_name = unique_name("runs/run", "");
	record.marker = lock_open(record.dir, record.marker_name, O_RDWR | O_CREAT, LOCK_EX);
	if (fstat(record.marker, &st) == 0)
		record.since = nanoseconds(st.st_ctim);
	return record;
}

static void release(struct provenance *record, bool settled)
{
	if (settled && record->marker >= 0)
		unlinkat(record->dir, record->marker_name, 0);
	close_fd(&record->marker);
	close_fd(&record->dir);
	free(record->marker_name);
	record->marker_name = NULL;
}

static bool has_changed(const struct provenance *record)
{
	auto_buf struct buf indexes =
		changed_indexes(record->common_dir, record->since, record->writes_linked);

	return indexes.len || !streq(tips_stamp(record->common_dir).hex, record->stamp.hex) ||
	       (record->writes_linked &&
	        !streq(tips_stamp_linked(record->common_dir).hex, record->linked_stamp.hex));
}

static bool has_company(const struct provenance *record)
{
	auto_dir DIR *dir = list_beneath(record->dir, "runs");
	size_t markers = 0;

	while (next_entry(dir))
		markers++;
	return markers != 1;
}

void provenance_close(struct provenance *record, const struct policy *guarded)
{
	bool changed = record->marker >= 0 && has_changed(record);
	auto_close int held = record->marker >= 0
	                              ? lock_open(record->dir, "lock", O_RDWR | O_CREAT, LOCK_EX)
	                              : -1;

	/* Another run's guard may not yet have taken back what that run wrote on the host. */
	if (changed && held >= 0 && has_company(record))
		guarded = NULL;
	release(record, !changed || (held >= 0 && settle(record, record->since, guarded)));
	scanner_stop();
}

bool provenance_vouches(const char *common_dir, const char *name, const char *entry)
{
	auto_free char *folder = folder_of(common_dir);
	auto_close int dir = open_beneath(AT_FDCWD, folder, O_PATH | O_DIRECTORY, 0);
	auto_buf struct buf tips_text = { 0 };
	auto_buf struct buf text = { 0 };
	/* In the opposite order to that in which they are written. */
	const char *tips = load_tips(dir, &tips_text);
	const char *introduced = load(dir, "introduced", &text);

	return tips && *tips && introduced && !strstr(introduced, key_of(entry, name).hex) &&
	       scan_history_holds(common_dir, tips, name, entry);
}

static struct provenance of_run = { .dir = -1, .marker = -1 };

/* A repository that the run makes in its workspace is recorded from the start too. */
static void supervise(struct run *run)
{
	const struct policy *policy = run->policy;
	const char *common_dir = policy->repo.common_dir ? policy->repo.common_dir
	                                                 : path_join(policy->workspace, ".git");

	of_run = provenance_open(common_dir, policy);
	if (!is_writable(policy, common_dir, "refs") && !is_writable(policy, common_dir, "HEAD"))
		release(&of_run, true);
}

static void finish(struct run *run)
{
	const struct policy *policy = run->policy;
	bool guarded = policy->repo.top && sandbox_can(policy, CAN_HIDE) && !guard_has_failed();

	provenance_close(&of_run, guarded ? policy : NULL);
}

const struct run_feature provenance_feature = { .supervise = supervise, .finish = finish };
