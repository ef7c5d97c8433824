/*
 * Carrying one name's change between a guarded folder and its copy. Runs in the monitor, and
 * distrusts the copy. The name is compared with what both sides last had in common: the side that
 * differs has changed it. If both have, the host's stays and the other is held.
 */
#include <time.h>

#include "work/guard/copies/internal.h"
#include "work/guard/held.h"

/* A guarded change is judged once it has lasted this long, so that no step on the way passes. */
#define SETTLE_MS 100
#define SAVE_DELAY_MS 100

bool sync_knows(const struct node *node, const struct version *version)
{
	vec_each(known, &node->known)
		if (same_version(known, version))
			return true;
	return false;
}

static void save(void *slot)
{
	slot_save(slot);
}

void set_base(const struct pass *pass, struct node *node, const struct version *base,
              const struct version *kept)
{
	struct slot *slot = pass->folder->slot;

	if (same_version(&node->base, base) && !kept && !kind_of(&node->kept))
		return;
	node->base = *base;
	node->kept = kept ? *kept : (struct version){ 0 };
	if (pass->stage == SYNC_WATCHING && !pass->guard->ending)
		loop_timer(SAVE_DELAY_MS, save, slot);
	slot->unsaved = true;
}

/* A change in the middle of a step is no fault: it has fired a watch. */
void complain(const struct pass *pass, struct node *node, const char *side)
{
	int error = errno;

	pass->folder->leftover = true;
	if (error == ESTALE || error == ENOENT || error == EEXIST || error == ENOTEMPTY ||
	    error == ENOTDIR || error == ELOOP || node->complained)
		return;
	node->complained = true;
	pass->folder->unmountable = true;

	auto_free char *name = guard_name(pass->guard, node->path);
	guard_tell(
		"failed", node->path,
		"cannot update '%s' %s: %s; it keeps its old content there, so make room or check "
		"its permissions",
		name, side, strerror(error));
}

/* A rename would take away the read-only mount on the copy's file. */
static bool overwrite(struct file_at file, const struct capture *next)
{
	auto_close int fd = open_beneath(file.dir, file.name, O_WRONLY | O_TRUNC | O_NONBLOCK, 0);

	return fd >= 0 && write_all(fd, next->bytes.data, next->bytes.len);
}

static bool put_in_copy(const struct pass *pass, const struct pair *pair,
                        const struct capture *next)
{
	const struct slot *slot = pass->folder->slot;
	struct node *node = pair->node;
	auto_free char *path = slot_path(slot, node->path);
	char kind = kind_of(&next->version);
	bool in_place = pair->treatment == TREAT_PROTECT && pass->stage != SYNC_PLANNING &&
	                (kind == IS_FILE || kind == IS_PROGRAM) &&
	                kind == kind_of(&node->copy.version);

	if (!(in_place && overwrite(pair->copy, next)) &&
	    !side_replace(path, &node->copy.version, next, slot->fd)) {
		complain(pass, node, "in the sandbox");
		return false;
	}
	node->copy = (struct sighting){ .version = next->version };
	return true;
}

static bool has_lists(const struct policy *policy, const char *path, const struct capture *file)
{
	auto_buf struct buf lists = { 0 };

	return file->bytes.len && scan_add_private_lists(policy, path, &file->bytes, &lists);
}

/* Give the copy the host's version. Lists that stay with the sandbox are added to it, or held. */
static void pull(const struct pass *pass, const struct pair *pair)
{
	const struct policy *policy = pass->guard->run->policy;
	struct node *node = pair->node;
	auto_capture struct capture next = { 0 };
	auto_capture struct capture own = { 0 };

	if (pair->treatment != TREAT_HIDE)
		capture_take(pair->host, &next);
	if (!same_version(&next.version, &node->host.version))
		return;
	if (!same_version(&node->copy.version, &node->base) && pair->treatment == TREAT_GUARD &&
	    has_private_keys(policy, node->path))
		capture_take(pair->copy, &own);

	bool merged = own.bytes.len && (!kind_of(&next.version) || S_ISREG(next.st.st_mode)) &&
	              scan_add_private_lists(policy, node->path, &own.bytes, &next.bytes);
	if (merged) {
		next.st = kind_of(&next.version) ? next.st : own.st;
		clock_gettime(CLOCK_REALTIME, &next.st.st_mtim);
		capture_digest(&next);
	}

	/* If the host's file has lists and nothing was added, it has all the items already. */
	bool lost = !merged && same_version(&own.version, &node->kept) &&
	            has_lists(policy, node->path, &own) && !has_lists(policy, node->path, &next);
	if (lost && !held_add(pass->guard, pair->copy, node->path))
		return;
	if (put_in_copy(pass, pair, &next))
		set_base(pass, node, &node->host.version, merged ? &next.version : NULL);
	node->made_inside = false;
}

static bool has_settled(const struct pass *pass, const struct pair *pair)
{
	struct node *node = pair->node;

	if (pass->guard->ending)
		return true;
	if (pass->stage == SYNC_SETTLING)
		return !is_being_written(pair->copy);
	if (!node->settling_since || !same_version(&node->settling, &node->copy.version)) {
		node->settling = node->copy.version;
		node->settling_since = now_ms();
	}
	if (now_ms() - node->settling_since >= SETTLE_MS && !is_being_written(pair->copy))
		return true;
	job_queue_after(job_current(), SETTLE_MS);
	return false;
}

/* A file of its own with these very bytes, which nothing else can reach. */
static int open_capture(const struct pass *pass, const struct capture *capture)
{
	struct file_at draft = { .dir = pass->folder->slot->fd, .name = "draft" };
	int flags = S_ISLNK(capture->st.st_mode) ? O_PATH | O_NOFOLLOW : O_RDONLY;
	int fd = capture_write(capture, draft, false)
	                 ? open_beneath(draft.dir, draft.name, flags, 0)
	                 : -1;

	unlinkat(draft.dir, draft.name, 0);
	return fd;
}

/* A change is harmless only against a version that is itself vouched for. */
static void add_host_to_baseline(const struct pass *pass, const struct pair *pair)
{
	auto_capture struct capture host = { 0 };

	capture_take(pair->host, &host);

	auto_close int fd = sync_knows(pair->node, &host.version) ? open_capture(pass, &host) : -1;
	if (fd >= 0)
		baseline_add_open(pair->node->path, fd);
}

/* HEAD has a say in this, and git moves it after the files. */
static bool may_delete(const struct pass *pass, const struct pair *pair)
{
	const struct node *node = pair->node;
	const struct guard *guard = pass->guard;
	const char *git_dir = guard->run->policy->repo.git_dir;

	if (kind_of(&node->base) == IS_ABSENT || kind_of(&node->base) == IS_FOLDER ||
	    node->made_inside)
		return true;
	if (git_dir && pass->stage == SYNC_WATCHING)
		guard_watch(git_dir, WATCH_NAMES);
	add_host_to_baseline(pass, pair);
	return vouch_for_deletion(&guard->vouch, node->path);
}

static bool is_vouched(const struct pass *pass, const struct pair *pair, const struct capture *next)
{
	struct node *node = pair->node;

	if (!has_content(&next->version))
		return may_delete(pass, pair);
	if (sync_knows(node, &next->version))
		return true;
	if (same_version(&node->refused, &next->version))
		return false;
	add_host_to_baseline(pass, pair);

	auto_close int fd = open_capture(pass, next);
	bool vouched = fd >= 0 && vouch_for_content(&pass->guard->vouch, node->path, fd);
	if (!vouched && fd >= 0)
		node->refused = next->version;
	return vouched;
}

static bool stays_private(const struct pass *pass, const struct pair *pair,
                          const struct capture *next)
{
	const struct policy *policy = pass->guard->run->policy;
	auto_capture struct capture host = { 0 };

	if (!S_ISREG(next->st.st_mode) || !has_private_keys(policy, pair->node->path))
		return false;
	capture_take(pair->host, &host);
	return (!kind_of(&host.version) || S_ISREG(host.st.st_mode)) &&
	       scan_settings_change(policy, pair->node->path, &host.bytes, &next->bytes) ==
	               SETTINGS_PRIVATE;
}

/* Give the host the copy's version, if it may have it. False if the change is left over. */
static bool push(const struct pass *pass, const struct pair *pair)
{
	struct node *node = pair->node;
	char kind = kind_of(&node->copy.version);
	auto_capture struct capture next = { 0 };

	if (pass->stage == SYNC_PLANNING || pair->treatment >= TREAT_PROTECT || kind == IS_OTHER ||
	    has_suffix(node->path, DRAFT_SUFFIX))
		return false;

	bool guarded = needs_vouching(pass, pair, kind);
	if (guarded && kind != IS_FOLDER && !has_settled(pass, pair))
		return false;
	capture_take(pair->copy, &next);
	if (!same_version(&next.version, &node->copy.version))
		return false;
	if (guarded && !is_vouched(pass, pair, &next)) {
		if (!stays_private(pass, pair, &next))
			return false;
		set_base(pass, node, &node->base, &next.version);
		return true;
	}
	/* The rest of the user's save would go into a file that has lost its name. */
	if (guarded && has_content(&node->base) && is_being_written(pair->host)) {
		if (pass->stage == SYNC_WATCHING)
			job_queue_after(job_current(), SETTLE_MS);
		return false;
	}
	if (!side_replace(node->path, &node->base, &next, -1)) {
		complain(pass, node, "on the host");
		return false;
	}
	node->made_inside = node->made_inside || !kind_of(&node->base);
	pass->folder->emptied = pass->folder->emptied || kind == IS_ABSENT;
	node->host = (struct sighting){ .version = next.version };
	node->settling_since = 0;
	set_base(pass, node, &next.version, NULL);
	return true;
}

/* Hold the copy's version, and show the host's in its place. */
static void give_way(const struct pass *pass, const struct pair *pair)
{
	struct node *node = pair->node;
	bool own_lists = same_version(&node->copy.version, &node->kept);

	pass->folder->leftover = true;
	if (pass->stage == SYNC_PLANNING || kind_of(&node->copy.version) == IS_FOLDER ||
	    kind_of(&node->copy.version) == IS_OTHER)
		return;
	if (own_lists || !kind_of(&node->copy.version) ||
	    (has_settled(pass, pair) && held_add(pass->guard, pair->copy, node->path)))
		pull(pass, pair);
}

void reconcile(const struct pass *pass, const struct pair *pair)
{
	struct node *node = pair->node;
	const struct version *host = &node->host.version, *copy = &node->copy.version;

	if (kind_of(host) == IS_OTHER) {
		pass->folder->leftover = true;
	} else if (same_version(host, copy)) {
		node->settling_since = 0;
		set_base(pass, node, host, NULL);
	} else if (same_version(copy, &node->base)) {
		pull(pass, pair);
	} else if (!same_version(host, &node->base)) {
		give_way(pass, pair);
	} else if ((!kind_of(copy) || !same_version(copy, &node->kept)) && !push(pass, pair)) {
		/* The rest of such a file is held, but its lists stay. */
		if (pass->guard->ending && kind_of(copy) &&
		    has_private_keys(pass->guard->run->policy, node->path))
			give_way(pass, pair);
		pass->folder->leftover = true;
	}
}
