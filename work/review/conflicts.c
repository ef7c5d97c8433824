/* Telling whether the host has changed what a review changes. Runs outside. */
#include "work/review/conflicts.h"

#include <inttypes.h>

#include "base/path.h"
#include "git/index.h"
#include "state/record.h"
#include "state/words.h"
#include "work/review/git/config.h"
#include "work/review/git/moves.h"
#include "work/review/git/reflog.h"
#include "work/review/staged.h"

/* Version 2 adds the line "settled SINCE", with the start of the run whose end the file shows. */
#define BASE_HEADER_1 "sbx-review-base 1\n"
#define BASE_HEADER "sbx-review-base 2\n"
#define BASE_SIZE_MAX ((size_t)2 << 30)
/* A larger file counts as changed once its times are, even if it holds the same again. */
#define DIGESTED_SIZE_MAX (4 << 20)

/* The host's side of a path, as the command could have seen it. */
struct base {
	const char *path;
	struct side side;
	struct digest digest; /* of what matters in it; may be empty */
	bool clashed;         /* the host changed it while the run went on */
};

typedef VEC(struct base) bases;

struct judge {
	const struct review *review;
	const struct early_index *early;
	struct changes *changes;
	bool tidy;
	bool settled; /* the base was saved after the latest run */
	bool may_have_renamed;
};

static bool parse_bases(struct judge *judge, int dir, char *text, bases *list)
{
	char *rest = (char *)skip_prefix(text, BASE_HEADER "settled ");
	struct side file;

	if (rest) {
		char *line = strsep(&rest, "\n");

		judge->settled = take_number(&line) == judge->review->since;
	} else if ((rest = (char *)skip_prefix(text, BASE_HEADER_1))) {
		judge->settled = side_read(dir, "base", &file) && file.mtime > judge->review->since;
	} else {
		return false;
	}
	for (char *line; (line = strsep(&rest, "\n")) && *line;) {
		struct base base = { .clashed = take_number(&line) };

		base.side.mode = (mode_t)take_number(&line);
		base.side.links = (nlink_t)take_number(&line);
		base.side.inode = (ino_t)take_number(&line);
		base.side.size = take_number(&line);
		base.side.mtime = take_number(&line);
		base.side.ctime = take_number(&line);
		snprintf(base.digest.hex, sizeof(base.digest.hex), "%s", take_word(&line));
		base.path = take_word(&line);
		if (base.path[0] != '/')
			return false;
		vec_push(list, base);
	}
	return true;
}

static void put_base(struct buf *out, const struct base *base)
{
	const struct side *side = &base->side;

	buf_printf(out, "%d %u %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64,
	           base->clashed, side->mode, (int64_t)side->links, (int64_t)side->inode,
	           side->size, side->mtime, side->ctime);
	put_word(out, base->digest.hex);
	put_word(out, base->path);
	buf_putc(out, '\n');
}

static struct digest digest_on_host(const struct change *change)
{
	struct digest digest = { 0 };
	auto_buf struct buf content = { 0 };

	if (!S_ISREG(change->host.mode) || !change->held.mode)
		return digest;
	if (change->role == ROLE_INDEX) {
		auto_close int fd = open_regular(change->host_top, change->below);

		index_digest(fd, &digest);
	} else if (change->host.size <= DIGESTED_SIZE_MAX &&
	           read_file(change->host_top, change->below, DIGESTED_SIZE_MAX, &content)) {
		digest = digest_sha256(content.data, content.len);
	}
	return digest;
}

/* The kernel marks a copy but not its source, so a rename by the command could explain it too. */
static bool was_deleted_meanwhile(const struct judge *judge, const struct change *change)
{
	const struct change *above = change;

	if (!change->copied || change->held.links > 1 || judge->may_have_renamed)
		return false;
	while (!above->host.mode && above->parent != NO_PARENT)
		above = &judge->changes->all.at[above->parent];
	return above == change || above->host.ctime > judge->review->since;
}

/*
 * A folder that is renamed gets a new ctime, and its parent a new mtime, while the files in it
 * stay as old as they were. Writing in a folder sets both of its times, and so hides a rename. That
 * is too common to be a conflict, unless the review deletes the folder.
 */
static bool was_moved_in(const struct judge *judge, const struct change *change)
{
	const struct change *parent =
		change->parent == NO_PARENT ? NULL : &judge->changes->all.at[change->parent];
	int64_t since = judge->review->since;

	if (parent && parent->moved_in)
		return true;
	if (!S_ISDIR(change->host.mode) || change->in_git || change->host.ctime <= since ||
	    (parent && parent->host.mtime <= since))
		return false;
	return change->host.mtime != change->host.ctime || !S_ISDIR(change->held.mode);
}

/* The host has rewritten the file during the run. Is it known what it held at the start? */
static bool find_early_digest(const struct judge *judge, const struct change *change,
                              struct digest *digest)
{
	const struct early_index *early = judge->early;

	if (change->role != ROLE_CONFIG)
		return early && streq(early->path, change->path) && index_digest(early->fd, digest);
	*digest = config_at_start(judge->review, change);
	return *digest->hex;
}

static struct base first_sight(const struct judge *judge, const struct change *change)
{
	struct base base = { .path = change->path,
		             .side = change->host,
		             .digest = digest_on_host(change) };

	if (!change->differs || change->role == ROLE_OBJECT)
		return base;
	if (judge->settled) {
		/* All that the command saw of the host is in the base, so this has come since. */
		base.clashed = change->host.mode != 0;
	} else if (!change->host.mode) {
		base.clashed = was_deleted_meanwhile(judge, change);
	} else if (S_ISDIR(change->host.mode)) {
		/* Something has been mounted in a folder that is to be deleted. */
		base.clashed =
			!S_ISDIR(change->held.mode) && change->parent != NO_PARENT &&
			judge->changes->all.at[change->parent].host.device != change->host.device;
	} else if (change->host.ctime > judge->review->since) {
		base.clashed = !find_early_digest(judge, change, &base.digest);
		base.side.inode = 0;
	} else {
		base.clashed = change->moved_in;
	}
	return base;
}

static bool host_has_changed(const struct base *base, const struct change *change)
{
	bool new_type = change->held.mode && S_ISDIR(base->side.mode) != S_ISDIR(change->held.mode);
	bool same_file = side_unchanged(&base->side, &change->host);

	if (base->clashed)
		return true;
	/* An apply that was interrupted between the two steps of a new type leaves this. */
	if (base->side.mode && !change->host.mode && new_type)
		return false;
	/* Git makes and removes its own folders and objects as it needs them. */
	if (change->role == ROLE_OBJECT ||
	    (change->in_git && !change->host.mode && S_ISDIR(change->held.mode)))
		return false;
	if (!*base->digest.hex || (same_file && base->side.ctime == change->host.ctime))
		return !same_file;
	return base->side.mode != change->host.mode ||
	       !streq(base->digest.hex, digest_on_host(change).hex);
}

static void drop_held(const struct judge *judge, const struct change *change)
{
	if (judge->tidy && !judge->changes->tangled)
		change_drop_held(change);
}

/* Has the command left it as it found it, in all that matters? Then the host's version stays. */
static bool drop_if_untouched(const struct judge *judge, const struct base *base,
                              struct change *change)
{
	bool folder = S_ISDIR(change->host.mode) && S_ISDIR(change->held.mode) &&
	              side_mode(&base->side) == side_mode(&change->held);
	auto_close int held = -1;
	struct digest digest;

	if (folder && judge->tidy) {
		held = open_beneath(change->held_top, change->below, O_RDONLY | O_DIRECTORY, 0);
		if (held >= 0 && fchmod(held, change->host.mode & ALLPERMS) == 0)
			change->held.mode = change->host.mode;
	}
	if (change->role != ROLE_INDEX || base->clashed)
		return folder;
	held = open_regular(change->held_top, change->below);
	if (!index_digest(held, &digest) || !streq(digest.hex, base->digest.hex))
		return false;
	drop_held(judge, change);
	return true;
}

/* A log is merged, so it is never a conflict. */
static void judge_reflog(const struct judge *judge, struct change *log)
{
	auto_buf struct buf entries = { 0 };

	if (!log->differs)
		return;
	reflog_new_entries(log, &entries);
	log->differs = entries.len > 0;
	log->protected = log->protected && log->differs;
	if (!log->differs)
		drop_held(judge, log);
}

static void judge_index(const struct judge *judge, const struct base *base, struct change *index)
{
	auto_close int host = open_regular(index->host_top, index->below);

	if (judge->tidy && *base->digest.hex) {
		staged_keep_base(judge->review, host, &base->digest);
		if (judge->early)
			staged_keep_base(judge->review, judge->early->fd, &base->digest);
	}
	if (!index->conflict)
		index->staged = xstrdup(base->digest.hex);
	else if (!base->clashed)
		staged_judge(judge->review, index, &base->digest);
	if (!index->differs)
		drop_held(judge, index);
}

static struct base judge_change(const struct judge *judge, const struct base *known,
                                struct change *change)
{
	change->moved_in = was_moved_in(judge, change);

	struct base base = known && change->differs ? *known : first_sight(judge, change);
	if (change->differs && drop_if_untouched(judge, &base, change))
		change->differs = false;
	if (change->role != ROLE_CONFIG || base.clashed ||
	    !config_judge(judge->review, change, &base.digest, judge->tidy))
		change->conflict = change->differs && host_has_changed(&base, change);
	else if (!change->differs)
		drop_held(judge, change);
	if (change->role == ROLE_INDEX && change->differs)
		judge_index(judge, &base, change);
	if (change->conflict && change->role == ROLE_NOTES)
		change->differs = change->conflict = false;
	if (!change->differs && side_mode(&change->host) == side_mode(&change->held) &&
	    S_ISDIR(change->host.mode))
		base.side = change->host;
	change->protected = change->protected && change->differs;
	return base;
}

/* Both lists are in the same order. */
static void judge_all(struct judge *judge, const bases *known, struct buf *out)
{
	size_t next = 0;

	vec_each(change, &judge->changes->all)
		if (change->role == ROLE_FILE && S_ISREG(change->host.mode) && !change->copied)
			judge->may_have_renamed = true;
	buf_printf(out, BASE_HEADER "settled %" PRId64 "\n", judge->review->since);
	vec_each(change, &judge->changes->all) {
		if (change->role == ROLE_REFLOG)
			judge_reflog(judge, change);
		if (change->role == ROLE_REFLOG || change->role == ROLE_REFS)
			continue;
		while (next < known->len && path_compare(known->at[next].path, change->path) < 0)
			next++;

		bool found = next < known->len && streq(known->at[next].path, change->path);
		struct base base = judge_change(judge, found ? &known->at[next] : NULL, change);
		put_base(out, &base);
	}
}

bool review_changes(const struct review *review, enum scan_mode mode,
                    const struct early_index *early, struct changes *changes)
{
	struct judge judge = {
		.review = review, .early = early, .changes = changes, .tidy = mode == SCAN_TIDY
	};
	auto_close int dir = open_beneath(AT_FDCWD, review->dir, O_PATH | O_DIRECTORY, 0);
	auto_buf struct buf stored = { 0 };
	auto_buf struct buf updated = { 0 };
	bases known = { 0 };

	if (!changes_scan(review, mode, changes) || !moves_judge(review, mode, changes))
		return false;

	bool found = read_file(dir, "base", BASE_SIZE_MAX, &stored),
	     missing = !found && errno == ENOENT;
	/* Parsing cuts the text up. */
	auto_free char *text = xstrdup(buf_str(&stored));
	if (!missing && !(found && parse_bases(&judge, dir, text, &known)))
		changes->error = xasprintf("its record of the host's files %s",
		                           record_fault(buf_str(&stored), BASE_HEADER, NULL).text);
	else
		judge_all(&judge, &known, &updated);
	free(known.at);
	if (changes->error)
		return false;

	changes_count(changes);
	if (judge.tidy && !streq(buf_str(&stored), updated.data) &&
	    !replace_file(dir, "base", updated.data, updated.len, 0600))
		changes->unsaved = errno;
	return true;
}
