/*
 * Keeping shared files in step. Runs in the monitor; distrusts the repository's state folder.
 *
 * A shared file has a local copy in each repository's state, which the sandbox uses, and a common
 * copy; an empty common copy records a deletion. Beside the state lies a record of what the two
 * held when they last agreed: SYNCED_HEADER and a digest. The side that has changed since then
 * wins. If both have, the newer wins, and the other goes into quarantine, since it may be a login
 * that exists nowhere else.
 */
#include "work/shared.h"

#include "base/copy.h"
#include "base/dirs.h"
#include "base/err.h"
#include "base/fd.h"
#include "base/file_time.h"
#include "fs/store.h"
#include "run/monitor/dir_watch.h"
#include "state/lock.h"
#include "state/record.h"
#include "work/quarantine.h"

#define SYNCED_HEADER "sbx-shared 1\n"
#define SHARED_SIZE_MAX (1 << 20)
/* Lets a program finish writing, and bounds the work that a busy state folder can cause. */
#define SETTLE_MS 100
#define LOCK_TRIES 100

struct shared {
	const char *shown; /* its path inside */
	const char *local, *common, *synced;
	int lock;
	bool present; /* the local copy existed after the last sync, so its absence is a logout */
	bool complained;
	bool is_login; /* that runs with a gateway relay */
};

static struct {
	VEC(struct shared) files;
	struct quarantine kept;
	bool retry_due;
} self;

/* One copy, as it was read. */
struct version {
	struct file_at at;
	const char *path;
	bool exists;
	struct buf content;
	struct digest digest;
	int64_t changed; /* the ctime, which a sandbox cannot choose */
};

static void version_free(struct version *version)
{
	close_fd(&version->at.dir);
	buf_free(&version->content);
}
#define auto_version __attribute__((cleanup(version_free)))

/* False if something is there that cannot be read, which must not pass for a deletion. */
static bool load(struct version *version, const char *path)
{
	auto_free char *parent = path_parent(path);

	version->path = path;
	version->at = (struct file_at){ .dir = mkdirs_beneath(AT_FDCWD, parent, 0700),
		                        .name = path_name(path) };
	if (version->at.dir < 0)
		return false;
	version->exists =
		read_file(version->at.dir, version->at.name, SHARED_SIZE_MAX, &version->content);
	if (!version->exists && errno != ENOENT)
		return false;
	version->changed = changed_at(path);
	version->digest = digest_sha256(version->content.data, version->content.len);
	return true;
}

static bool holds(int dir, const char *name, const struct buf *content)
{
	auto_buf struct buf now = { 0 };

	return read_file(dir, name, SHARED_SIZE_MAX, &now) && now.len == content->len &&
	       memcmp(buf_str(&now), buf_str(content), now.len) == 0;
}

/*
 * Give the local copy new content, or delete it if that is empty. The program inside may save it
 * at this very moment, so look at what was taken away, and put that back (EAGAIN) if it is new.
 */
static bool replace_local(const struct version *local, const struct buf *content)
{
	auto_free char *other = unique_name(local->at.name, ".new");
	const char *name = local->at.name;
	int dir = local->at.dir;
	bool done;

	if (content->len && !replace_file_durably(dir, other, content->data, content->len, 0600))
		return false;
	if (!local->exists) {
		done = rename_new(dir, other, dir, name);
	} else if (!content->len) {
		done = rename_new(dir, name, dir, other);
		if (done && !holds(dir, other, &local->content))
			done = !rename_new(dir, other, dir, name);
	} else if (renameat2(dir, other, dir, name, RENAME_EXCHANGE) == 0) {
		done = holds(dir, other, &local->content) ||
		       renameat2(dir, other, dir, name, RENAME_EXCHANGE) < 0;
	} else {
		done = holds(dir, name, &local->content) && renameat(dir, other, dir, name) == 0;
	}
	unlinkat(dir, other, 0);
	errno = EAGAIN;
	return done;
}

static bool has_stand_ins(const struct version *version)
{
	return strstr(buf_str(&version->content), LOGIN_MARK);
}

static bool keep(const struct shared *file, const struct version *loser)
{
	auto_free char *shown = path_for_user(file->shown);

	if (!loser->content.len)
		return true;
	if (!quarantine_copy(&self.kept, loser->at.dir, loser->path))
		return false;
	if (has_stand_ins(loser))
		return true;
	note("another repository had a different '%s', and the newer is used; to go back to the "
	     "older, run 'sbx restore %s --replace'",
	     shown, quarantine_label(&self.kept));
	return true;
}

static void record_agreement(const struct shared *file, const struct digest *digest)
{
	auto_free char *parent = path_parent(file->synced);
	auto_close int dir = open_beneath(AT_FDCWD, parent, O_PATH | O_DIRECTORY, 0);

	record_write(dir, path_name(file->synced), SYNCED_HEADER, "%s\n", digest->hex);
}

static bool is_unchanged(const struct version *version, const struct buf *record)
{
	const char *digest = skip_prefix(buf_str(record), SYNCED_HEADER);

	return digest && skip_prefix(digest, version->digest.hex);
}

/* Pure. The copy that both should hold; `*conflict` is set if the other holds a change too. */
static const struct version *choose(const struct shared *file, const struct version *local,
                                    const struct version *common, const struct buf *record,
                                    bool *conflict)
{
	*conflict = false;
	/* Stand-ins from a run that relayed the login must not take the real one's place. */
	if (has_stand_ins(local)) {
		*conflict = true;
		return common;
	}
	if (!common->exists)
		return local;
	if (!local->exists)
		return file->present && is_unchanged(common, record) ? local : common;
	if (is_unchanged(local, record))
		return common;
	/* An empty file may be a logout, or what is left of a write that failed. */
	*conflict = !is_unchanged(common, record) || !local->content.len;
	return is_unchanged(common, record) || local->changed >= common->changed ? local : common;
}

/* False with errno set on failure; EAGAIN asks for another try. */
static bool sync_locked(struct shared *file)
{
	auto_version struct version local = { .at.dir = -1 }, common = { .at.dir = -1 };
	auto_buf struct buf record = { 0 };
	const struct version *winner = &local;
	bool conflict;

	if (file->is_login && shared_is_unseen(file->common))
		return true;

	auto_free char *mark = xasprintf("%s" SHARED_UNSEEN, file->common);
	unlink(mark);
	if (!load(&local, file->local) || !load(&common, file->common))
		return false;
	read_file(AT_FDCWD, file->synced, 256, &record);
	if (!streq(local.digest.hex, common.digest.hex)) {
		/* Half a login must not spread, and a file that is being written must stay. */
		if (local.exists && (is_being_written(local.at) ||
		                     !holds(local.at.dir, local.at.name, &local.content))) {
			errno = EAGAIN;
			return false;
		}
		winner = choose(file, &local, &common, &record, &conflict);
		if (conflict && !keep(file, winner == &local ? &common : &local))
			return false;
		if (winner == &common
		            ? !replace_local(&local, &common.content)
		            : !replace_file_durably(common.at.dir, common.at.name,
		                                    local.content.data, local.content.len, 0600))
			return false;
	}
	file->present = winner->content.len > 0;
	if ((local.exists || common.exists) && !is_unchanged(winner, &record))
		record_agreement(file, &winner->digest);
	return true;
}

/* A run that was stopped while it held the lock must not stop this one. */
static bool take_lock(int lock, int tries)
{
	while (!lock_unless_busy(lock)) {
		if (--tries == 0)
			return false;
		usleep(10000);
	}
	return true;
}

/* False if some file should be tried again. */
static bool sync_all(int lock_tries)
{
	bool settled = true;

	vec_each(file, &self.files) {
		bool done = take_lock(file->lock, lock_tries) && sync_locked(file);

		if (!done && errno == EAGAIN) {
			settled = false;
		} else if (!done && !file->complained) {
			say("cannot share '%s' with other repositories: %s; each keeps the copy "
			    "that it has",
			    file->shown,
			    errno == EFBIG ? "it is larger than 1 MiB" : strerror(errno));
			file->complained = true;
		}
		lock_release(file->lock);
	}
	return settled;
}

static void add_file(const struct view *view, const struct resolved_rule *place, bool is_login)
{
	const char *local = shared_local_path(view, place);
	auto_free char *lock = xasprintf("%s.lock", path_name(place->source));
	auto_close int dir = own_dir_try(DIR_STATE, "shared");

	vec_push(&self.files,
	         (struct shared){
			 .shown = place->path,
			 .local = local,
			 .is_login = is_login,
			 .common = place->source,
			 .synced = xasprintf("%s.%s.synced",
	                                     view_decide(view, place->path).base->source,
	                                     path_name(place->source)),
			 .lock = open_beneath(dir, lock, O_RDWR | O_CREAT, 0600),
		 });
}

static void planned(struct run *run)
{
	const struct view *view = &run->policy->view;

	self.kept = (struct quarantine){ .id = run->id,
		                         .name = run->name,
		                         .workspace = run->policy->workspace,
		                         .reason = "shared" };
	/*
	 * A relayed login's common copy holds real tokens, and stays with the login process. The
	 * host's network has no relay, and gets the tokens that sandboxes have had anyway.
	 */
	vec_each(place, &view->places) {
		if (place->rule->kind != PATH_SHARED)
			continue;

		bool is_login = login_at(&run->policy->net.logins,
		                         place->rule->moved_from ?: place->rule->path);
		if (!is_login || run->policy->net.mode == NET_HOST)
			add_file(view, place, is_login);
	}
	sync_all(LOCK_TRIES);
}

static void watch_and_sync(void *data);

static void on_change(UNUSED void *data)
{
	if (!self.retry_due)
		loop_timer(SETTLE_MS, watch_and_sync, NULL);
	self.retry_due = true;
}

static void watch_parent(const char *path)
{
	auto_free char *parent = path_parent(path);
	auto_close int made = mkdirs_beneath(AT_FDCWD, parent, 0700);

	if (made >= 0)
		watch_once(parent, WATCH_CONTENT, on_change);
}

/* A login that one run refreshes must reach the others before they try the old one. */
static void watch_and_sync(UNUSED void *data)
{
	self.retry_due = false;
	watch_clear(on_change);
	vec_each(file, &self.files) {
		watch_parent(file->local);
		watch_parent(file->common);
	}
	if (!sync_all(1))
		on_change(NULL);
}

static void supervise(UNUSED struct run *run)
{
	if (self.files.len)
		watch_and_sync(NULL);
}

static void finish(UNUSED struct run *run)
{
	sync_all(LOCK_TRIES);
}

const struct run_feature shared_feature = { .planned = planned,
	                                    .supervise = supervise,
	                                    .finish = finish };
