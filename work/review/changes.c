/* The list of a review's changes: finding, choosing and naming them. Runs outside. */
#include "work/review/changes.h"

#include "base/err.h"
#include "base/path.h"

void changes_free(struct changes *changes)
{
	vec_each(change, &changes->all)
		free((char *)change->path);
	vec_each(fd, &changes->tops)
		close(*fd);
	free(changes->all.at);
	free(changes->tops.at);
	*changes = (struct changes){ 0 };
}

static int by_path(const void *path, const void *change)
{
	return path_compare(path, ((const struct change *)change)->path);
}

struct change *changes_find(const struct changes *changes, const char *path)
{
	return changes->all.len ? bsearch(path, changes->all.at, changes->all.len,
	                                  sizeof(struct change), by_path)
	                        : NULL;
}

void changes_choose(struct changes *changes, const strings *paths)
{
	vec_each(change, &changes->all)
		change->chosen = !paths->len;
	vec_each(path, paths) {
		bool found = false;

		vec_each(change, &changes->all) {
			if (path_below(*path, change->path)) {
				change->chosen = true;
				found = found || change->differs;
			}
		}
		if (!found)
			die("no change to '%s' is held; 'sbx review diff --stat' lists them",
			    *path);
	}
}

void changes_count(struct changes *changes)
{
	changes->count = 0;
	vec_each(change, &changes->all)
		change->has_changes = false;
	for (size_t i = changes->all.len; i-- > 0;) {
		const struct change *change = &changes->all.at[i];

		changes->count += change->differs;
		if (change->parent != NO_PARENT && (change->differs || change->has_changes))
			changes->all.at[change->parent].has_changes = true;
	}
}

bool change_is_listed(const struct change *change)
{
	bool implied = change->has_changes && (!change->host.mode || !change->held.mode) &&
	               S_ISDIR(change->host.mode | change->held.mode);

	return change->differs && !implied && (change->role == ROLE_FILE || change->protected);
}

const char *change_name(const struct review *review, const struct change *change)
{
	const char *name = path_below(review->workspace, change->path);

	return !name ? change->path : *name ? name : ".";
}

char *change_held_path(const struct change *change)
{
	return path_join(change->layer->upper, change->below);
}

char *changes_locate(const struct changes *changes, const char *dir, const char *name)
{
	auto_free char *path = path_join(dir, name);
	const struct change *change = changes ? changes_find(changes, path) : NULL;

	return change ? change_held_path(change) : xstrdup(path);
}

int change_parent(const struct change *change, int top)
{
	auto_free char *parent =
		xstrndup(change->below, (size_t)(path_name(change->below) - change->below));

	return open_beneath(top, parent, O_PATH | O_DIRECTORY, 0);
}
