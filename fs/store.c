/* Caches, states and shared files. Runs in the supervisor; distrusts what is inside each store. */
#include "fs/store.h"

#include "base/dirs.h"
#include "base/err.h"
#include "base/fd.h"
#include "base/stamp.h"

#define SHARED_SIZE_MAX (1 << 20)

static void create_store(const char *source, enum own_dir which, const char *owner)
{
	auto_free char *parent = path_parent(source);
	auto_free char *record = xasprintf(STORE_OWNER_HEADER "%s", owner);
	auto_close int dir = own_dir_make(which, parent);

	if (!replace_file(dir, STORE_OWNER, record, strlen(record), 0600) ||
	    (mkdirat(dir, path_name(source), 0700) < 0 && errno != EEXIST))
		die("cannot create '%s': %s; free some space there", source, strerror(errno));
}

void stores_create(const struct policy *policy)
{
	vec_each(place, &policy->view.places) {
		bool cache = place->rule->kind == PATH_CACHE;

		if ((cache || place->rule->kind == PATH_STATE) && access(place->source, F_OK) < 0)
			create_store(place->source, cache ? DIR_CACHE : DIR_STATE,
			             cache ? policy->workspace : policy_owner(policy));
	}
}

char *shared_local_path(const struct view *view, const struct place *shared)
{
	const struct place *base = view_decide(view, shared->path).base;

	if (!base || base->rule->kind != PATH_STATE || streq(base->path, shared->path))
		origin_die(&shared->rule->from,
		           "the shared file '%s' is not in a state folder; "
		           "add 'state =' for its folder",
		           shared->rule->path);
	return path_join(base->source, path_below(base->path, shared->path));
}

struct version {
	bool exists;
	struct buf content;
	int64_t changed; /* the ctime, which a sandbox cannot choose */
};

static void load(const char *path, struct version *version)
{

	version->exists = read_file(AT_FDCWD, path, SHARED_SIZE_MAX, &version->content);
	if (version->exists)
		version->changed = changed_at(path);
}

static void save(const char *path, const struct buf *content)
{
	auto_free char *parent = path_parent(path);
	auto_close int dir = mkdirs_beneath(AT_FDCWD, parent, 0700);

	if (dir < 0 || !replace_file(dir, path_name(path), content->data, content->len, 0600))
		say("cannot update the shared file '%s': %s", path, strerror(errno));
}

/* An empty common copy records that the file was deleted. */
void shared_sync(const char *local, const char *common, bool *present)
{
	struct version ours = { 0 }, theirs = { 0 };

	load(local, &ours);
	load(common, &theirs);

	bool same = ours.content.len == theirs.content.len &&
	            !memcmp(buf_str(&ours.content), buf_str(&theirs.content), ours.content.len);
	bool ours_wins = ours.exists ? ours.changed >= theirs.changed : *present;

	*present = same || ours_wins ? ours.exists : theirs.content.len > 0;
	if (!same && ours_wins) {
		save(common, &ours.content);
	} else if (!same && theirs.content.len) {
		save(local, &theirs.content);
	} else if (!same) {
		auto_free char *parent = path_parent(local);
		auto_close int dir = open_beneath(AT_FDCWD, parent, O_PATH, 0);

		unlinkat(dir, path_name(local), 0);
	}
	buf_free(&ours.content);
	buf_free(&theirs.content);
}
