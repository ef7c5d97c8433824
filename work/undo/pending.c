/*
 * The record of an undo that is under way, in undo/NAME in sbx's state. After HEADER it has one
 * line of words: the undo's id, the run's, the numbers of the target and of what the run left, and
 * the paths asked for. It is written before the first file changes and removed last.
 */
#include "base/dirs.h"
#include "base/err.h"
#include "state/record.h"
#include "state/words.h"
#include "work/undo/internal.h"

#define HEADER "sbx-undo 1\n"
#define RECORD_SIZE_MAX (16 << 20)

static char *record_path(const char *workspace)
{
	auto_free char *name = name_for_path(workspace);

	return xasprintf("%s/" UNDO_DIR "/%s", own_dir_real(DIR_STATE), name);
}

bool undo_pending_read(const char *workspace, struct undo_pending *pending)
{
	static struct buf record; /* the pending undo's strings point into it */
	auto_free char *path = record_path(workspace);

	if (access(path, F_OK) < 0 && errno == ENOENT)
		return false;
	buf_truncate(&record, 0);

	char *line = (char *)record_read(AT_FDCWD, path, HEADER, RECORD_SIZE_MAX, &record);
	*pending = (struct undo_pending){ 0 };
	if (line && has_suffix(line, "\n")) {
		line[strcspn(line, "\n")] = '\0';
		pending->id = take_word(&line);
		pending->run = take_word(&line);
		pending->target = (uint32_t)take_number(&line);
		pending->left = (uint32_t)take_number(&line);
		for (const char *word; *(word = take_word(&line));)
			vec_push(&pending->paths, word);
	}
	if (!pending->target || !pending->left)
		die("'%s', the record of an unfinished undo, %s", path,
		    record_fault(buf_str(&record), HEADER, "delete it and name the run to undo")
		            .text);
	return true;
}

void undo_pending_write(const char *workspace, const struct undo_pending *pending)
{
	auto_close int dir = own_dir_make(DIR_STATE, UNDO_DIR);
	auto_free char *name = name_for_path(workspace);
	auto_buf struct buf paths = { 0 };

	vec_each(path, &pending->paths)
		put_word(&paths, *path);
	if (!record_write_durably(dir, name, HEADER, "%s %s %u %u%s\n", pending->id, pending->run,
	                          pending->target, pending->left, buf_str(&paths)))
		die("cannot record the undo in '%s': %s; nothing has changed, so mend that and try "
		    "again",
		    own_dir(DIR_STATE), strerror(errno));
}

void undo_pending_remove(const char *workspace)
{
	auto_free char *path = record_path(workspace);

	if (unlink(path) < 0 && errno != ENOENT)
		die_errno("cannot remove '%s'", path);
}
