/*
 * Finding a worktree's state after its repository has moved. Runs outside. The state is filed under
 * the repository's path, so it and the worktree's record also share a random id.
 */
#include "base/err.h"
#include "state/record.h"
#include "work/worktree/internal.h"

#define RECORD_ID "sbx-id"
/* In the state: the header, the id and a newline, and the record's path as it last was. */
#define OWNER "owner"
#define OWNER_HEADER "sbx-owner 1\n"
#define ID_SIZE_MAX 100

static char *read_id(const char *record)
{
	auto_free char *path = path_join(record, RECORD_ID);
	auto_buf struct buf id = { 0 };

	return read_file(AT_FDCWD, path, ID_SIZE_MAX, &id) && id.len ? buf_take(&id) : NULL;
}

/* A copy of a repository has the same id, so the record must be gone from where it was. */
static bool was_left_behind(const char *state, const char *id)
{
	auto_free char *path = path_join(state, OWNER);
	auto_free char *start = xasprintf(OWNER_HEADER "%s\n", id);
	auto_buf struct buf owner = { 0 };
	const char *record = record_read(AT_FDCWD, path, start, (size_t)2 * PATH_MAX, &owner);
	auto_free char *id_there = record ? read_id(record) : NULL;

	return record && !(id_there && streq(id_there, id));
}

static void fetch_state(const struct worktree *worktree, const char *id)
{
	auto_free char *own = path_parent(worktree->state);
	auto_free char *all = path_parent(own);
	auto_dir DIR *dir = list_beneath(AT_FDCWD, all);

	for (struct dirent *entry; (entry = next_entry(dir));) {
		auto_free char *state = xasprintf("%s/%s/%s", all, entry->d_name, worktree->name);

		if (!was_left_behind(state, id))
			continue;
		if (!rename_new(AT_FDCWD, state, AT_FDCWD, worktree->state))
			die_errno("cannot move '%s' to '%s'", state, worktree->state);
		/* Its links lead to the objects where they were. */
		import_forget(worktree);
		return;
	}
}

void worktree_find_state(const struct worktree *worktree)
{
	if (!worktree->git_dir || has_file(worktree->state, ""))
		return;

	auto_free char *id = read_id(worktree->git_dir);
	if (id)
		fetch_state(worktree, id);
}

void worktree_label_state(const struct worktree *worktree)
{
	auto_free char *id = read_id(worktree->git_dir);

	if (!id) {
		id = unique_name("id", "");
		put_file(worktree->git_dir, RECORD_ID, id);
	}

	auto_free char *owner = xasprintf(OWNER_HEADER "%s\n%s", id, worktree->git_dir);
	auto_close int state = mkdirs_beneath(AT_FDCWD, worktree->state, 0700);
	if (state >= 0)
		put_file(worktree->state, OWNER, owner);
}
