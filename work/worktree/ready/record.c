/*
 * The record of the steps that a new worktree still needs. Runs outside; no sandbox can reach it.
 * It is HEADER and then one step's name on each line, and is deleted when the last is done.
 */
#include "state/record.h"
#include "base/dirs.h"
#include "base/err.h"
#include "work/worktree/internal.h"
#include "work/worktree/ready.h"

#define RECORD "pending"
#define HEADER "sbx-pending 1\n"

/* In the order of the bits of enum ready_step. */
static const char *const lines[] = { "copy\n", "setup\n", "retry\n" };

bool ready_is_pending(const struct worktree *worktree)
{
	return has_file(worktree->state, RECORD);
}

void ready_lock(const struct worktree *worktree)
{
	if (worktree_is_locked(worktree, LOCK_READY))
		note("waiting for another run to make the worktree '%s' ready", worktree->name);
	worktree_lock(worktree, LOCK_READY);
}

void ready_unlock(const struct worktree *worktree)
{
	worktree_unlock(worktree, LOCK_READY);
}

unsigned ready_pending(const struct worktree *worktree, bool repair)
{
	auto_free char *path = path_join(worktree->state, RECORD);
	auto_buf struct buf text = { 0 };
	unsigned steps = 0;

	if (!ready_is_pending(worktree))
		return 0;

	const char *at = record_read(AT_FDCWD, path, HEADER, 4096, &text);
	for (size_t i = 0; at && i < ARRAY_LEN(lines); i++) {
		if (skip_prefix(at, lines[i])) {
			at += strlen(lines[i]);
			steps |= 1u << i;
		}
	}
	if (steps && !*at)
		return steps;
	if (!repair)
		die("'%s' %s", path,
		    record_fault(buf_str(&text), HEADER, "add --setup or --no-setup").text);
	return STEP_COPY | STEP_SETUP;
}

void ready_set_pending(const struct worktree *worktree, unsigned steps)
{
	auto_close int dir =
		own_dir_make(DIR_STATE, path_below(own_dir_real(DIR_STATE), worktree->state));
	auto_buf struct buf text = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(lines); i++)
		if (steps & 1u << i)
			buf_puts(&text, lines[i]);
	if (steps ? !record_write(dir, RECORD, HEADER, "%s", buf_str(&text))
	          : unlinkat(dir, RECORD, 0) < 0 && errno != ENOENT)
		die_errno("cannot write '%s/" RECORD "'", worktree->state);
}
