/* The list of changes between two trees. Runs outside. */
#include "work/tree/changes.h"

#include "base/path.h"
#include "base/remove.h"

void changes_free(struct changes *changes)
{
	vec_each(change, &changes->all)
		free((char *)change->path);
	vec_each(fd, &changes->tops)
		close(*fd);
	free(changes->all.at);
	free(changes->moves.at);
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

void changes_count(struct changes *changes)
{
	changes->count = changes->moves.len;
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

char *change_held_path(const struct change *change)
{
	return path_join(change->layer->upper, change->below);
}

bool change_read_held(const struct change *change, size_t limit, struct buf *out)
{
	return change->source ? change->source->read(change, limit, out)
	                      : read_content(change->held_top, change->below, limit, out);
}

bool change_is_git_dir(const struct change *change)
{
	return change->role == ROLE_GIT && change->git_dir == change->path;
}

int change_parent(const struct change *change, int top)
{
	auto_free char *parent =
		xstrndup(change->below, (size_t)(path_name(change->below) - change->below));
	auto_close int dir = -1;
	char *rest = parent;

	/* The kernel takes no path of PATH_MAX bytes, so a longer one is opened in pieces. */
	while (strlen(rest) >= PATH_MAX) {
		char *slash = memrchr(rest, '/', PATH_MAX);

		*slash = '\0';

		UNUSED auto_close int above = take_fd(&dir);
		top = dir = open_beneath(top, rest, O_PATH | O_DIRECTORY, 0);
		if (dir < 0)
			return -1;
		rest = slash + 1;
	}
	return open_beneath(top, rest, O_PATH | O_DIRECTORY, 0);
}

bool change_drop_held(const struct change *change)
{
	auto_close int dir = change_parent(change, change->held_top);

	return dir >= 0 && remove_tree(dir, path_name(change->below));
}
