/* tree_walk(): what it visits, and what it says of the rest. */
#include "base/tree_walk.h"

#include "base/fd.h"
#include "base/remove.h"
#include "tests/unit/check.h"

static char top[] = "tree-XXXXXX";
static int dir;
static struct buf seen, gap;
static size_t visits;
static const char *skipped, *last, *removed;

static enum tree_step record(const struct tree_entry *entry, UNUSED void *data)
{
	struct stat by_name, by_path;

	CHECK(fstatat(entry->dir, entry->name, &by_name, AT_SYMLINK_NOFOLLOW) == 0 &&
	      fstatat(dir, entry->path, &by_path, AT_SYMLINK_NOFOLLOW) == 0 &&
	      by_name.st_ino == by_path.st_ino && IFTODT(by_name.st_mode) == entry->type);
	buf_printf(&seen, "<%s %d>", entry->path, entry->depth);
	visits++;
	if (removed && streq(entry->name, removed))
		CHECK(remove_tree(entry->dir, entry->name));
	if (last && streq(entry->name, last))
		return TREE_STOP;
	return skipped && streq(entry->name, skipped) ? TREE_SKIP_FOLDER : TREE_CONTINUE;
}

static unsigned walk(const char *path, int depth_max, size_t entries_max)
{
	buf_free(&seen);
	buf_free(&gap);
	visits = 0;
	return tree_walk(dir, path,
	                 (struct tree_walk){ .visit = record,
	                                     .depth_max = depth_max,
	                                     .entries_max = entries_max,
	                                     .first_gap = &gap });
}

static bool saw(const char *text)
{
	return strstr(buf_str(&seen), text);
}

static void visits_everything_once_and_follows_no_link(void)
{
	CHECK(walk("t", 3, 6) == 0 && visits == 6 && !gap.len);
	CHECK(saw("<t/a 1><t/a/b 2><t/a/b/file 3>") && saw("<t/c 1><t/c/empty 2>"));
	CHECK(saw("<t/link 1>") && !saw("t/link/"));
	CHECK(walk("t/", 3, 6) == 0 && saw("<t/a 1>"));
	CHECK(walk("t/link", 3, 6) == TREE_UNREADABLE && !visits);
	CHECK(walk("t/link/b", 3, 6) == TREE_UNREADABLE && !visits);
	CHECK_TEXT(buf_str(&gap), "t/link/b");
}

static void says_which_limit_it_met(void)
{
	CHECK(walk("t", 3, 5) == TREE_TOO_MANY && visits == 5);
	CHECK(walk("t", 2, 6) == TREE_TOO_DEEP && visits == 5);
	CHECK_TEXT(buf_str(&gap), "t/a/b");
	CHECK(walk("t/c", 1, 1) == 0 && visits == 1);
	CHECK(tree_walk(dir, "t", (struct tree_walk){ .depth_max = 3, .entries_max = 5 }) ==
	      TREE_TOO_MANY);
}

static void the_visitor_skips_and_stops(void)
{
	skipped = "a";
	CHECK(walk("t", 3, 6) == 0 && visits == 4 && !saw("t/a/"));
	skipped = NULL;
	last = "b";
	CHECK(walk("t", 3, 6) == TREE_STOPPED && has_suffix(buf_str(&seen), "<t/a/b 2>"));
	last = NULL;
}

static void a_closed_folder_is_a_gap(void)
{
	CHECK(fchmodat(dir, "t/a", 0, 0) == 0);

	bool closed = faccessat(dir, "t/a", R_OK, 0) < 0; /* not to root */
	CHECK(walk("t", 3, 6) == (closed ? TREE_UNREADABLE : 0) && visits == (closed ? 4 : 6));
	CHECK_TEXT(buf_str(&gap), closed ? "t/a" : "");
	CHECK(fchmodat(dir, "t/a", 0700, 0) == 0);
}

static void a_vanished_folder_is_no_gap(void)
{
	removed = "a";
	CHECK(walk("t", 3, 6) == 0 && visits == 4);
	CHECK(walk("missing", 3, 6) == 0 && !visits);
}

int main(void)
{
	const char *tmp = getenv("TMPDIR");

	if (chdir(tmp ? tmp : "/tmp") < 0 || !mkdtemp(top))
		return 1;
	dir = open(top, O_PATH | O_CLOEXEC);
	close(mkdirs_beneath(dir, "t/a/b", 0700));
	close(mkdirs_beneath(dir, "t/c/empty", 0700));
	if (mknodat(dir, "t/a/b/file", S_IFREG | 0600, 0) < 0 || symlinkat("a", dir, "t/link") < 0)
		return 1;
	RUN(visits_everything_once_and_follows_no_link);
	RUN(says_which_limit_it_met);
	RUN(the_visitor_skips_and_stops);
	RUN(a_closed_folder_is_a_gap);
	RUN(a_vanished_folder_is_no_gap);
	remove_tree(AT_FDCWD, top);
	return checks_failed != 0;
}
