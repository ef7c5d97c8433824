/* Finding, keeping and judging the refs that a review moves. Runs outside; distrusts held refs. */
#include "work/review/git/moves.h"

#include <inttypes.h>

#include "base/path.h"
#include "base/remove.h"
#include "base/strmap.h"
#include "state/record.h"
#include "state/words.h"
#include "work/review/git/reflog.h"
#include "work/review/git/reftable.h"
#include "work/review/protect.h"

#define RECORD "refs"
#define RECORD_HEADER "sbx-review-refs 1\n"

/*
 * The file has "settled SINCE GIT_DIR" for each git directory that has been compared since the run
 * that began at SINCE, and "move GIT_DIR NAME BASE HELD PACKED [MESSAGE]". A move whose two values
 * are the same comes from moves_continue().
 */
struct record {
	struct buf text; /* as it was read */
	strings settled; /* for the latest run */
	ref_moves moves;
};

/* One git directory while it is compared. */
struct comparison {
	const struct review *review;
	const struct changes *changes;
	const char *git_dir;
	const struct ref_store *host, *lower;
	struct ref_store held, start;
	struct strmap known; /* the earlier runs' moves, by name, or for a stash by object */
};

static struct ref_move new_move(const char *git_dir, const char *name, const char *base,
                                const char *held)
{
	return (struct ref_move){ .git_dir = xstrdup(git_dir),
		                  .name = xstrdup(name),
		                  .path = path_join(git_dir, name),
		                  .base = xstrdup(base),
		                  .held = xstrdup(held) };
}

static bool parse_line(const struct review *review, char *line, struct record *record)
{
	const char *key = take_word(&line);

	if (streq(key, "settled")) {
		if (take_number(&line) == review->since)
			vec_push(&record->settled, xstrdup(take_word(&line)));
		return true;
	}

	const char *git_dir = take_word(&line), *name = take_word(&line);
	const char *base = take_word(&line), *held = take_word(&line);
	if (!streq(key, "move") || *git_dir != '/' || !line)
		return false;

	struct ref_move *move = vec_push(&record->moves, new_move(git_dir, name, base, held));
	move->packed = take_number(&line);
	move->message = line ? xstrdup(take_word(&line)) : NULL;
	return true;
}

static bool load(const struct review *review, struct record *record)
{
	auto_free char *path = path_join(review->dir, RECORD);

	*record = (struct record){ 0 };
	if (!read_file(AT_FDCWD, path, REFS_SIZE_MAX, &record->text))
		return errno == ENOENT;

	auto_free char *copy = xstrdup(buf_str(&record->text));
	char *rest = (char *)skip_prefix(copy, RECORD_HEADER);
	bool valid = rest != NULL;
	for (char *line; valid && (line = strsep(&rest, "\n"));)
		valid = !*line || parse_line(review, line, record);
	return valid;
}

static void record_free(struct record *record)
{
	buf_free(&record->text);
	free(record->settled.at);
	free(record->moves.at);
}
#define auto_record __attribute__((cleanup(record_free)))

static void put_move(struct buf *out, const struct ref_move *move)
{
	buf_puts(out, "move");
	put_word(out, move->git_dir);
	put_word(out, move->name);
	put_word(out, move->base);
	put_word(out, move->held);
	put_word(out, move->packed ? "1" : "0");
	if (move->message)
		put_word(out, move->message);
	buf_putc(out, '\n');
}

static bool save(const struct review *review, const struct buf *text)
{
	auto_close int dir = open_beneath(AT_FDCWD, review->dir, O_PATH | O_DIRECTORY, 0);

	return dir >= 0 && replace_file(dir, RECORD, text->data, text->len, 0600);
}

static void put_settled(struct buf *out, const struct review *review, const strings *git_dirs)
{
	buf_puts(out, RECORD_HEADER);
	vec_each(git_dir, git_dirs) {
		buf_printf(out, "settled %" PRId64, review->since);
		put_word(out, *git_dir);
		buf_putc(out, '\n');
	}
}

static void comparison_open(struct comparison *comparison, const struct change *top,
                            const ref_moves *known)
{
	comparison->git_dir = top->path;
	refs_held(comparison->review, comparison->changes, top, &comparison->held);
	comparison->lower = refs_at_start(comparison->review, top, &comparison->start)
	                            ? &comparison->start
	                            : comparison->host;
	vec_each(move, known)
		if (streq(move->git_dir, top->path))
			*strmap_put(&comparison->known, move->message ? move->held : move->name) =
				move;
}

static void comparison_close(struct comparison *comparison)
{
	ref_store_free(&comparison->held);
	ref_store_free(&comparison->start);
}
#define auto_comparison __attribute__((cleanup(comparison_close)))

/* Every name that either side has, or that an earlier run moved; sorted, and with repeats. */
static void list_names(const struct comparison *comparison, const ref_moves *known, ref_list *names)
{
	const ref_list *lists[] = { &comparison->held.loose, &comparison->held.packed,
		                    &comparison->lower->loose, &comparison->lower->packed };

	for (size_t i = 0; i < ARRAY_LEN(lists); i++)
		vec_each(ref, lists[i])
			refs_add(names, ref->name, "");
	vec_each(move, known)
		if (streq(move->git_dir, comparison->git_dir))
			refs_add(names, move->name, "");
	refs_sort(names);
}

static bool is_next_ref(const ref_list *names, const struct ref *ref)
{
	return (ref == names->at || !streq(ref[-1].name, ref->name)) && !streq(ref->name, STASH) &&
	       (is_ref_name(ref->name) || streq(ref->name, "HEAD"));
}

/*
 * With no record of the start, as in a submodule, the host's value stands in for the one at the
 * start. That holds only if the file that has it has not changed since.
 */
static bool base_is_in_doubt(const struct comparison *comparison, const struct ref_move *move)
{
	const struct ref_store *host = comparison->host;
	const char *file = refs_get(&host->loose, move->name) ? move->name
	                   : host->reftable                   ? REFTABLE_LIST
	                                                      : "packed-refs";
	auto_free char *path = path_join(comparison->git_dir, file);
	struct side side;

	if (comparison->lower != host || (!*move->base && !move->packed))
		return false;
	return !side_read(AT_FDCWD, path, &side) || side.ctime > comparison->review->since;
}

/*
 * The command sees what the host does during the run, so the value at the start is not always the
 * one that it worked from. The reflogs tell. False if the command has not moved the ref at all.
 */
static bool correct_base(const struct comparison *comparison, struct ref_move *move)
{
	const char *host = ref_store_value(comparison->host, move->name);

	if (streq(move->base, host))
		return true;

	auto_free char *from =
		reflog_first_moved_from(comparison->changes, move->git_dir, move->name);
	if (from && streq(from, host))
		move->base = xstrdup(host);
	/* It has only packed a value that the host gave the ref, and has moved on from. */
	return from || !move->packed || !reflog_has_value(move->git_dir, move->name, move->held);
}

static void settle_ref(const struct comparison *comparison, const char *name, ref_moves *moves)
{
	const struct ref_move *known = strmap_get(&comparison->known, name);
	const char *base = known ? known->base : ref_store_value(comparison->lower, name);
	const char *held = ref_overlay_value(&comparison->held, comparison->lower, name);
	const char *loose = refs_get(&comparison->held.loose, name);

	if (known && comparison->held.unreadable && !loose)
		held = known->held;
	/* A reftable does not list a HEAD whose branch has no commit yet. */
	if (streq(base, held) || (!*held && streq(name, "HEAD")))
		return;

	struct ref_move move = new_move(comparison->git_dir, name, base, held);
	move.packed = comparison->held.has_packed && !(loose && *loose);
	if (!known && base_is_in_doubt(comparison, &move)) {
		/* It may be a ref that the host has made since the command packed its own. */
		if (!*held)
			return;
		move.base = REF_UNKNOWN;
	}
	if (correct_base(comparison, &move) || known)
		vec_push(moves, move);
}

static bool has_stash(const struct ref_store *store, const char *object)
{
	vec_each(stash, &store->stashes)
		if (streq(stash->object, object))
			return true;
	return streq(ref_store_value(store, STASH), object);
}

/* Stashes are only ever added: one that the command dropped stays on the host. */
static void settle_stashes(const struct comparison *comparison, ref_moves *moves)
{
	vec_each(stash, &comparison->held.stashes) {
		const struct ref_move *known = strmap_get(&comparison->known, stash->object);

		if (known ? *known->base : has_stash(comparison->lower, stash->object))
			continue;
		vec_push(moves, new_move(comparison->git_dir, STASH, "", stash->object))->message =
			xstrdup(stash->name);
	}
}

static void settle(struct comparison *comparison, const struct change *top, const ref_moves *known,
                   ref_moves *moves)
{
	auto_refs ref_list names = { 0 };

	comparison_open(comparison, top, known);
	if (comparison->held.unreadable)
		vec_push(moves, new_move(top->path, comparison->held.unreadable, "", REF_UNKNOWN));
	list_names(comparison, known, &names);
	vec_each(ref, &names)
		if (is_next_ref(&names, ref))
			settle_ref(comparison, ref->name, moves);
	settle_stashes(comparison, moves);
}

/* False if there is nothing to do, as after it has been applied. */
static bool judge_move(const struct review *review, const struct ref_store *host,
                       struct ref_move *move)
{
	const struct protection protection = review_protection(review);
	const struct change as_file = { .path = move->path,
		                        .role = ROLE_REFS,
		                        .git_dir = move->git_dir,
		                        .held.mode = S_IFREG };
	bool unreadable = streq(move->held, REF_UNKNOWN);

	move->host = xstrdup(ref_store_value(host, move->name));
	move->protected = unreadable || skip_prefix(move->name, REPLACEMENTS) ||
	                  is_protected(&protection, &as_file);
	if (streq(move->base, move->held))
		return false;
	if (move->message)
		return !has_stash(host, move->held);
	move->conflict =
		!unreadable && (!streq(move->host, move->base) || streq(move->host, REF_UNKNOWN));
	return unreadable || !streq(move->host, move->held);
}

static void judge_git_dir(const struct review *review, struct changes *changes,
                          const struct change *top, struct record *record)
{
	auto_store struct ref_store host;
	auto_comparison struct comparison comparison = { .review = review,
		                                         .changes = changes,
		                                         .host = &host };
	ref_moves found = { 0 };

	refs_on_host(review, top, &host);
	if (strings_contain(&record->settled, top->path)) {
		vec_each(move, &record->moves)
			if (streq(move->git_dir, top->path))
				vec_push(&found, *move);
	} else {
		settle(&comparison, top, &record->moves, &found);
		vec_push(&record->settled, top->path);
	}
	vec_each(move, &found)
		if (judge_move(review, &host, move))
			vec_push(&changes->moves, *move);
	free(found.at);
}

static bool has_move_in(const ref_moves *moves, const char *git_dir)
{
	vec_each(move, moves)
		if (streq(move->git_dir, git_dir))
			return true;
	return false;
}

static bool holds_refs(const struct changes *changes, const struct change *top)
{
	for (const struct change *change = top;
	     change < changes->all.at + changes->all.len && path_below(top->path, change->path);
	     change++)
		if (change->role == ROLE_REFS && change->git_dir == top->path)
			return true;
	return false;
}

static bool is_listed_git_dir(const struct changes *changes, const char *git_dir)
{
	const struct change *top = changes_find(changes, git_dir);

	return top && change_is_git_dir(top);
}

/* Once no ref of a git directory moves, a continued review should see the host's again. */
static void drop_spent_files(struct changes *changes)
{
	vec_each(change, &changes->all)
		if (change->role == ROLE_REFS && !changes->tangled &&
		    !has_move_in(&changes->moves, change->git_dir))
			change_drop_held(change);
}

bool moves_judge(const struct review *review, enum scan_mode mode, struct changes *changes)
{
	auto_record struct record record;
	auto_buf struct buf text = { 0 };

	if (!load(review, &record)) {
		changes->error =
			xasprintf("its record of git's refs %s",
		                  record_fault(buf_str(&record.text), RECORD_HEADER, NULL).text);
		return false;
	}
	vec_each(top, &changes->all) {
		if (!change_is_git_dir(top) ||
		    !(holds_refs(changes, top) || has_move_in(&record.moves, top->path)))
			continue;
		if (mode == SCAN_TIDY)
			refs_gather_held(review, top);
		judge_git_dir(review, changes, top, &record);
	}
	if (mode != SCAN_TIDY || (!record.settled.len && !record.text.len))
		return true;

	put_settled(&text, review, &record.settled);
	vec_each(move, &changes->moves)
		put_move(&text, move);
	/* A repository that the host has moved away may come back. */
	vec_each(move, &record.moves)
		if (!is_listed_git_dir(changes, move->git_dir))
			put_move(&text, move);
	if (streq(text.data, buf_str(&record.text)) || save(review, &text))
		drop_spent_files(changes);
	else
		changes->unsaved = errno;
	return true;
}

static void note_outdated(struct comparison *comparison, const struct change *top, struct buf *out)
{
	auto_refs ref_list names = { 0 };

	comparison_open(comparison, top, &comparison->changes->moves);
	list_names(comparison, &comparison->changes->moves, &names);
	vec_each(ref, &names) {
		const char *seen =
			ref_overlay_value(&comparison->held, comparison->lower, ref->name);

		if (is_next_ref(&names, ref) && !strmap_get(&comparison->known, ref->name) &&
		    !streq(seen, ref_store_value(comparison->lower, ref->name)))
			put_move(out, &(struct ref_move){ .git_dir = top->path,
			                                  .name = ref->name,
			                                  .base = seen,
			                                  .held = seen });
	}
	vec_each(stash, &comparison->held.stashes)
		if (!strmap_get(&comparison->known, stash->object))
			put_move(out, &(struct ref_move){ .git_dir = top->path,
			                                  .name = STASH,
			                                  .base = stash->object,
			                                  .held = stash->object,
			                                  .message = "" });
}

static bool unpack_moves(const struct comparison *comparison, const struct change *top)
{
	vec_each(move, &comparison->changes->moves)
		if (streq(move->git_dir, top->path) &&
		    !refs_unpack_held(comparison->review, top, &comparison->held, move->name))
			return false;
	return true;
}

bool moves_continue(const struct review *review, const struct changes *changes)
{
	auto_record struct record record = { 0 };

	if (!changes->moves.len)
		return true;
	if (!load(review, &record))
		return false;
	vec_each(top, &changes->all) {
		if (!change_is_git_dir(top) || !has_move_in(&changes->moves, top->path))
			continue;

		auto_store struct ref_store host;
		auto_comparison struct comparison comparison = { .review = review,
			                                         .changes = changes,
			                                         .host = &host };
		refs_on_host(review, top, &host);
		note_outdated(&comparison, top, &record.text);
		if (!unpack_moves(&comparison, top))
			return false;
	}
	return save(review, &record.text);
}

/* Remove the ref's own held file and its log, so that a continued review sees the host's. */
static void drop_loose(const struct changes *changes, const struct ref_move *move)
{
	auto_free char *held = change_held_path(changes_find(changes, move->git_dir));
	auto_free char *log = xasprintf("logs/%s", move->name);
	const char *const names[] = { move->name, log };

	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		auto_free char *path = path_join(held, names[i]);
		auto_free char *above = path_parent(path);
		auto_close int dir = open_beneath(AT_FDCWD, above, O_PATH | O_DIRECTORY, 0);

		unlinkat(dir, path_name(path), 0);
	}
}

bool moves_discard_chosen(const struct review *review, const struct changes *changes)
{
	auto_record struct record record;
	auto_buf struct buf text = { 0 };

	if (!load(review, &record) || !changes->moves.len)
		return true;
	put_settled(&text, review, &record.settled);
	vec_each(move, &changes->moves)
		if (!move->chosen)
			put_move(&text, move);
	vec_each(move, &record.moves)
		if (!is_listed_git_dir(changes, move->git_dir))
			put_move(&text, move);
	if (!save(review, &text))
		return false;
	vec_each(move, &changes->moves)
		if (move->chosen && !move->packed)
			drop_loose(changes, move);
	return true;
}
