/*
 * The tree that either side has staged. Runs outside. Only git can work that out, so its last
 * answer is remembered, and holds for as long as the index is the same file.
 */
#include <time.h>

#include "work/worktree/partial.h"

/* A memo of any other version matches nothing, and git is asked again. */
#define MEMO_HEADER "sbx-staged 1\n"
#define CHECKSUM_SIZE SHA1_SIZE /* or the end of a longer one */
/* The coarsest that a file system's clock gets. */
#define TICK_SECONDS 2

/* What tells this index from any later one; NULL if nothing does for sure. */
static char *identify_index(const char *git_dir)
{
	auto_free char *path = path_join(git_dir, "index");
	auto_close int fd = open_beneath(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
	uint8_t checksum[CHECKSUM_SIZE];
	struct digest text;
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0 || !S_ISREG(st.st_mode) ||
	    pread(fd, checksum, CHECKSUM_SIZE, st.st_size - CHECKSUM_SIZE) != CHECKSUM_SIZE)
		return NULL;
	hex_encode(text.hex, checksum, CHECKSUM_SIZE);
	/* Under index.skipHash the checksum is zero. */
	if (!is_object_name(text.hex) && st.st_ctime >= time(NULL) - TICK_SECONDS)
		return NULL;
	return xasprintf("%s %ju %jd %jd.%ld", text.hex, (uintmax_t)st.st_ino, (intmax_t)st.st_size,
	                 (intmax_t)st.st_ctim.tv_sec, st.st_ctim.tv_nsec);
}

static char *memo_text(const char *identity, const char *tree)
{
	return xasprintf(MEMO_HEADER "%s %s\n", tree, identity);
}

static bool is_remembered(const struct worktree *worktree, const char *memo, const char *identity,
                          const char *tree)
{
	auto_free char *text = identity && tree ? memo_text(identity, tree) : NULL;

	return text && file_holds(worktree->state, memo, text);
}

/* The identity is from before git read the index, so a change meanwhile is never missed. */
static char *remember(const struct worktree *worktree, const char *memo, const char *identity,
                      char *tree)
{
	auto_free char *text = identity && tree ? memo_text(identity, tree) : NULL;

	if (text)
		put_file(worktree->state, memo, text);
	return tree;
}

char *staged_outside(const struct worktree *worktree, const char *expected)
{
	static const char memo[] = "staged-outside";
	auto_free char *identity = identify_index(worktree->git_dir);

	if (is_remembered(worktree, memo, identity, expected))
		return xstrdup(expected);

	auto_buf struct buf tree = { 0 };
	if (!worktree_change_index(
		    worktree,
		    WORDS("write-tree", is_partial_clone(worktree) ? "--missing-ok" : NULL), &tree))
		return NULL;
	return remember(worktree, memo, identity,
	                xstrndup(buf_str(&tree), strcspn(buf_str(&tree), "\n")));
}

char *staged_inside(struct import *import, const char *expected)
{
	static const char memo[] = "staged-inside";
	const struct worktree *worktree = import->worktree;
	auto_free char *identity = identify_index(worktree->private);

	if (is_remembered(worktree, memo, identity, expected))
		return xstrdup(expected);
	return remember(worktree, memo, identity, import_staged_tree(import));
}

struct digest staged_digest(const char *git_dir)
{
	auto_free char *path = path_join(git_dir, "index");
	auto_close int fd = open_beneath(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
	struct digest digest = { 0 };
	struct stat st;

	if (fd >= 0 && fstat(fd, &st) == 0 && S_ISREG(st.st_mode))
		index_digest(fd, &digest);
	return digest;
}
