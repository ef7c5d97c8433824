/*
 * Comparing a held tree with the host's. Runs outside. The held tree is hostile, and may still be
 * changing, so both are walked by descriptor and no symlink is followed.
 */
#include <sys/xattr.h>

#include "base/path.h"
#include "git/layout.h"
#include "work/review/git/roles.h"
#include "work/review/protect.h"

#define DEPTH_MAX 256
#define ENTRIES_MAX 5000000

struct scan {
	const struct review *review;
	struct changes *changes;
	bool tidy;
};

/* One folder on both sides. */
struct scanned_folder {
	int host, held; /* -1 where it is not a folder */
	bool covers;    /* what is not in `held` is deleted */
	size_t index;
	int depth;
};

static bool fail(struct scan *scan, const char *path)
{
	scan->changes->error = xasprintf("cannot read '%.300s': %s", path, strerror(errno));
	return false;
}

static bool is_copy(int dir, const char *name)
{
	auto_close int fd = open_regular(dir, name);

	return fd >= 0 && fgetxattr(fd, ORIGIN, NULL, 0) >= 0;
}

static bool add_names(int dir, strings *names)
{
	auto_dir DIR *list = dir == -1 ? NULL : list_beneath(dir, "");

	errno = list ? 0 : errno;
	for (struct dirent *entry; (entry = next_entry(list)); errno = 0)
		vec_push(names, xstrdup(entry->d_name));
	return dir == -1 || errno == 0;
}

static int by_name(const void *a, const void *b)
{
	return path_compare(*(const char *const *)a, *(const char *const *)b);
}

/* At every step the overlay shows the same, so this may be interrupted. */
static bool uncover(const struct scanned_folder *folder, const strings *names)
{
	vec_each(name, names) {
		auto_close int inner = open_beneath(folder->held, *name, O_RDONLY | O_DIRECTORY, 0);

		if (inner >= 0        ? fsetxattr(inner, OPAQUE, "y", 1, 0) < 0
		    : errno == ENOENT ? !make_whiteout(folder->held, *name)
		                      : errno != ENOTDIR && errno != ELOOP)
			return false;
	}
	return fremovexattr(folder->held, OPAQUE) == 0;
}

enum version {
	VERSION_HOST,
	VERSION_HELD,
	VERSION_MIXED, /* the most that applying only some paths can leave */
};

static bool has_entry(const struct scanned_folder *folder, const char *name, enum version version)
{
	struct side side = { 0 };

	if (version == VERSION_MIXED)
		return has_entry(folder, name, VERSION_HOST) ||
		       has_entry(folder, name, VERSION_HELD);
	if (version == VERSION_HELD && side_read(folder->held, name, &side) &&
	    (side.mode || folder->covers))
		return side.mode && !is_whiteout(&side);
	return side_read(folder->host, name, &side) && side.mode;
}

struct folder_version {
	const struct scanned_folder *folder;
	enum version version;
};

static bool version_has(const void *data, const char *name)
{
	const struct folder_version *in = data;

	return has_entry(in->folder, name, in->version);
}

/* Git obeys the config of any folder that looks like a git directory, whatever its name. */
static bool is_git_dir(const struct scanned_folder *folder, const char *path, enum version version)
{
	const struct folder_version in = { .folder = folder, .version = version };

	if ((version == VERSION_HOST ? folder->host : folder->held) == -1)
		return false;
	return streq(path_name(path), ".git") || git_dir_kind(version_has, &in) != GIT_DIR_NONE;
}

static void notice_git_dir(struct change *change, const struct scanned_folder *folder)
{
	bool before = is_git_dir(folder, change->path, VERSION_HOST);
	bool after = is_git_dir(folder, change->path, before ? VERSION_HELD : VERSION_MIXED);

	if (change->role == ROLE_REPOSITORY || (!before && !after))
		return;
	change->git_dir = change->path;
	change->role = before && after ? ROLE_GIT : ROLE_REPOSITORY;
}

static bool visit(struct scan *scan, const struct scanned_folder *above, const char *name,
                  struct change change);

static struct change child_of(const struct scan *scan, size_t index, const char *name)
{
	const struct change *parent = &scan->changes->all.at[index];
	char *path = path_join(parent->path, name);

	return (struct change){
		.path = path,
		.below = path_below(parent->layer->lower, path),
		.layer = parent->layer,
		.host_top = parent->host_top,
		.held_top = parent->held_top,
		.parent = index,
		.role = parent->role,
		.git_dir = parent->git_dir,
		.in_git = parent->in_git || parent->role > ROLE_REPOSITORY,
	};
}

static bool visit_folder(struct scan *scan, struct scanned_folder *folder)
{
	struct change *self = &scan->changes->all.at[folder->index];
	strings names = { 0 };
	bool ok = (add_names(folder->held, &names) &&
	           (!folder->covers || add_names(folder->host, &names))) ||
	          fail(scan, self->path);

	notice_git_dir(self, folder);
	vec_sort(&names, by_name);
	if (ok && folder->covers && folder->held != -1) {
		folder->covers = !scan->tidy || !uncover(folder, &names);
		scan->changes->tangled = scan->changes->tangled || folder->covers;
	}
	self->covers = folder->covers;
	for (size_t i = 0; ok && i < names.len; i++)
		if (i == 0 || !streq(names.at[i - 1], names.at[i]))
			ok = visit(scan, folder, names.at[i],
			           child_of(scan, folder->index, names.at[i]));
	vec_each(name, &names)
		free((char *)*name);
	free(names.at);
	return ok;
}

static bool enter(struct scan *scan, const struct scanned_folder *above, const char *name,
                  size_t index)
{
	const struct change *change = &scan->changes->all.at[index];
	bool on_host = S_ISDIR(change->host.mode), is_held = S_ISDIR(change->held.mode);
	auto_close int host =
		on_host ? open_beneath(above->host, name, O_PATH | O_DIRECTORY, 0) : -1;
	auto_close int held =
		is_held ? open_beneath(above->held, name, O_RDONLY | O_DIRECTORY, 0) : -1;

	if ((on_host && host < 0) || (is_held && held < 0))
		return (errno == ENOENT && !scan->tidy) || fail(scan, change->path);
	if (above->depth == DEPTH_MAX) {
		scan->changes->error = xasprintf("'%.200s...' is nested deeper than %d folders",
		                                 change->path, DEPTH_MAX);
		return false;
	}

	struct scanned_folder folder = { host, held, above->covers || !is_held || is_opaque(held),
		                         index, above->depth + 1 };
	return visit_folder(scan, &folder);
}

static bool is_same(const struct scanned_folder *folder, const char *name,
                    const struct change *change)
{
	const struct side *host = &change->host, *held = &change->held;

	if (side_mode(host) != side_mode(held))
		return false;
	return !host->mode || S_ISDIR(host->mode) ||
	       (host->size == held->size &&
	        same_content(folder->host, folder->held, name, host->mode));
}

static bool visit(struct scan *scan, const struct scanned_folder *above, const char *name,
                  struct change change)
{
	bool prune = scan->tidy && !above->covers && *name;
	size_t index = scan->changes->all.len;

	if (index == ENTRIES_MAX) {
		scan->changes->error = xasprintf("it changes more than %d files", ENTRIES_MAX);
		return false;
	}
	errno = ENAMETOOLONG;
	if (strlen(change.below) >= PATH_MAX || !side_read(above->host, name, &change.host) ||
	    !side_read(above->held, name, &change.held))
		return fail(scan, change.path);
	/* A run that is still going has removed it just now. */
	if (!change.held.mode && !above->covers)
		return true;

	change.special = S_ISFIFO(change.held.mode) || S_ISSOCK(change.held.mode);
	if (change.special || is_whiteout(&change.held))
		change.held = (struct side){ 0 };
	if (change.role > ROLE_REPOSITORY)
		change.role = repository_role(&change);
	if (change.role == ROLE_REFS) {
		vec_push(&scan->changes->all, change);
		return true;
	}
	/*
	 * Forget that an object or its folder was deleted, as by `git gc`. That is never applied,
	 * and would hide from a continued review the objects that the host writes there later.
	 */
	if (prune && change.role == ROLE_OBJECT && !change.held.mode && !change.special &&
	    unlinkat(above->held, name, 0) == 0) {
		free((char *)change.path);
		return true;
	}
	change.differs = !is_same(above, name, &change);

	bool folder = S_ISDIR(change.host.mode) || S_ISDIR(change.held.mode);
	if (!change.differs && !folder && !change.special) {
		/* An object stays held, since the host's `git gc` may yet drop its own copy. */
		if (prune && !(change.role == ROLE_OBJECT && change.held.mode))
			unlinkat(above->held, name, 0);
		free((char *)change.path);
		return true;
	}
	change.copied = S_ISREG(change.held.mode) && is_copy(above->held, name);
	vec_push(&scan->changes->all, change);
	if (folder && !enter(scan, above, name, index))
		return false;
	if (prune && !change.differs && index + 1 == scan->changes->all.len &&
	    unlinkat(above->held, name, AT_REMOVEDIR) == 0)
		scan->changes->all.len--;
	return true;
}

static bool scan_layer(struct scan *scan, const struct held_tree *layer)
{
	struct scanned_folder top = { open_beneath(AT_FDCWD, layer->lower, O_PATH | O_DIRECTORY, 0),
		                      -1 };

	if (top.host < 0)
		return fail(scan, layer->lower);
	vec_push(&scan->changes->tops, top.host);
	top.held = open_beneath(AT_FDCWD, layer->upper, O_PATH | O_DIRECTORY, 0);
	if (top.held < 0)
		return fail(scan, layer->upper);
	vec_push(&scan->changes->tops, top.held);

	bool whole = layer->path == layer->lower;
	return visit(scan, &top, whole ? "" : path_name(layer->path),
	             (struct change){ xstrdup(layer->path), path_below(layer->lower, layer->path),
	                              layer, top.host, top.held, NO_PARENT });
}

static int by_layer_path(const void *a, const void *b)
{
	return path_compare((*(const struct held_tree *const *)a)->path,
	                    (*(const struct held_tree *const *)b)->path);
}

bool changes_scan(const struct review *review, enum scan_mode mode, struct changes *changes)
{
	const struct protection protection = review_protection(review);
	struct scan scan = { review, changes, mode == SCAN_TIDY };
	VEC(const struct held_tree *) layers = { 0 };

	*changes = (struct changes){ 0 };
	vec_each(layer, &review->layers)
		vec_push(&layers, layer);
	vec_sort(&layers, by_layer_path);
	vec_each(layer, &layers)
		if (!scan_layer(&scan, *layer))
			break;
	free(layers.at);
	vec_each(change, &changes->all) {
		change->differs = change->differs && !repository_drops(change);
		change->protected = change->differs && is_protected(&protection, change);
	}
	return !changes->error;
}
