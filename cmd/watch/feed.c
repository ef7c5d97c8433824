/*
 * Following the folder of receipts. Runs in `sbx watch --all`. It only reads files, so no run
 * waits for it, and it catches up after a stall. It uses one inotify watch, which unlike
 * F_NOTIFY names the file that changed.
 */
#include "cmd/watch/feed.h"

#include <sys/inotify.h>

#include "base/dirs.h"
#include "base/err.h"
#include "base/loop.h"
#include "state/receipt_write.h"

#define STARTING_MS 60000

struct followed {
	char id[RUN_ID_LEN + 1];
	struct receipt_reader receipt;
	void *run; /* the listener's; NULL before the start record, and after the end */
	bool ended;
};

static struct {
	const struct feed_listener *listener;
	int changes;
	/* Every receipt in the folder, so that one which has ended is not taken for new. */
	VEC(struct followed *) all;
} self;

static struct followed *find_or_add(const char *id)
{
	vec_each(known, &self.all)
		if (!memcmp((*known)->id, id, RUN_ID_LEN))
			return *known;

	struct followed *added = xcalloc(1, sizeof(*added));
	memcpy(added->id, id, RUN_ID_LEN);
	return *vec_push(&self.all, added);
}

static void end(struct followed *followed)
{
	if (followed->run)
		self.listener->end(followed->run);
	receipt_reader_close(&followed->receipt);
	followed->run = NULL;
	followed->ended = true;
}

static bool begin(struct followed *followed)
{
	if (receipt_reader_open(&followed->receipt, followed->id)) {
		followed->run = self.listener->begin(&followed->receipt);
		return true;
	}
	/* EBADMSG is a start record that is still to come. */
	if (errno != EBADMSG && errno != ENOENT) {
		say("cannot watch the run %s: %s", followed->id,
		    errno == ENOTSUP ? "it is from a newer sbx" : strerror(errno));
		followed->ended = true;
	}
	receipt_reader_close(&followed->receipt);
	return false;
}

static void catch_up(struct followed *followed, bool may_have_ended)
{
	if (followed->ended || (!followed->run && !begin(followed)))
		return;

	/* Asked first, so that the last records of a run that is ending are not missed. */
	bool over = may_have_ended && !receipts_is_live(followed->id);
	for (json_t *record; (record = receipt_reader_next(&followed->receipt));
	     json_decref(record)) {
		over |= streq(receipt_text(record, "event"), "exit");
		self.listener->record(followed->run, record);
	}
	if (over)
		end(followed);
}

static void forget(struct followed *followed)
{
	end(followed);
	vec_each(known, &self.all) {
		if (*known == followed) {
			*known = self.all.at[--self.all.len];
			break;
		}
	}
	free(followed);
}

/* The kernel's queue was full, so any receipt may have changed. */
static void catch_up_with_all(void)
{
	auto_ids strings ids = receipts_ids();

	for (size_t i = ids.len; i-- > 0;)
		catch_up(find_or_add(ids.at[i]), true);
}

static void on_change(const struct inotify_event *change)
{
	if (change->mask & IN_Q_OVERFLOW) {
		catch_up_with_all();
		return;
	}
	if (!change->len)
		die("the folder of receipts in '%s' has gone; start 'sbx watch' again",
		    own_dir(DIR_STATE));
	if (!receipts_is_file_name(change->name))
		return;
	if (change->mask & IN_DELETE)
		forget(find_or_add(change->name));
	else
		catch_up(find_or_add(change->name), change->mask & IN_CLOSE_WRITE);
}

static void on_changes(UNUSED void *data)
{
	_Alignas(struct inotify_event) char bytes[65536];
	ssize_t got = read(self.changes, bytes, sizeof(bytes));

	for (ssize_t at = 0; at < got;) {
		const struct inotify_event *change = (const void *)(bytes + at);

		on_change(change);
		at += (ssize_t)(sizeof(*change) + change->len);
	}
}

void feed_start(const struct feed_listener *listener)
{
	auto_close int dir = own_dir_make(DIR_STATE, RECEIPTS_DIR);
	auto_free char *path = xasprintf("/proc/self/fd/%d", dir);

	self.listener = listener;
	self.changes = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
	if (self.changes < 0 ||
	    inotify_add_watch(self.changes, path,
	                      IN_MODIFY | IN_CLOSE_WRITE | IN_DELETE | IN_MOVE_SELF) < 0)
		die("cannot watch the folder of receipts: %s; end a program that watches files, or "
		    "raise the limits in /proc/sys/fs/inotify",
		    strerror(errno));
	loop_watch(self.changes, on_changes, NULL);

	auto_ids strings ids = receipts_ids();
	for (size_t i = ids.len; i-- > 0;) {
		struct followed *followed = find_or_add(ids.at[i]);

		/* A run that has only just made its receipt may not have locked it yet. */
		if (!receipts_is_live(followed->id))
			followed->ended = run_age_ms(followed->id) > STARTING_MS;
		else if (begin(followed))
			fseeko(followed->receipt.file, 0, SEEK_END);
	}
}
