/*
 * Copying objects from the private store to the shared one. Runs outside, and treats the private
 * store as it would a stranger's server: what arrives is a pack that git verifies.
 *
 * The host's git never opens that store, where a symlink or an alternate could lead to another
 * repository. It reads an outbox of hard links to the files that are plainly objects.
 */
#include <fnmatch.h>

#include "base/remove.h"
#include "work/worktree/internal.h"

#define OUTBOX "outbox"
#define NOT_KNOWN "--not", "--branches", "--tags", "--remotes"

static bool is_object_file(const char *folder, const char *name)
{
	auto_free char *whole = xasprintf("%s%s", folder, name);

	if (!streq(folder, "pack"))
		return is_object_name(whole);
	return !fnmatch("pack-*.pack", name, 0) || !fnmatch("pack-*.idx", name, 0);
}

/* What cannot be linked is missed later, by name. */
static void gather_folder(int store, int outbox, const char *folder)
{
	auto_dir DIR *from = list_beneath(store, folder);
	auto_close int to = from ? mkdirs_beneath(outbox, folder, 0700) : -1;

	for (struct dirent *entry; to >= 0 && (entry = next_entry(from));) {
		const char *name = entry->d_name;
		struct stat st;

		if (is_object_file(folder, name) && linkat(dirfd(from), name, to, name, 0) == 0 &&
		    (fstatat(to, name, &st, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(st.st_mode)))
			unlinkat(to, name, 0);
	}
}

static void gather(struct import *import, const char *path)
{
	const struct worktree *worktree = import->worktree;
	auto_free char *objects = path_join(worktree->private, "objects");
	auto_free char *shared = xasprintf("%s/objects\n", worktree->source.common_dir);
	auto_dir DIR *store = list_beneath(AT_FDCWD, objects);
	auto_close int outbox = mkdirs_beneath(AT_FDCWD, path, 0700);
	auto_close int info = mkdirs_beneath(outbox, "info", 0700);

	replace_file(info, "alternates", shared, strlen(shared), 0600);
	for (struct dirent *entry; (entry = next_entry(store));)
		if (streq(entry->d_name, "pack") || !fnmatch("[0-9a-f][0-9a-f]", entry->d_name, 0))
			gather_folder(dirfd(store), outbox, entry->d_name);
	import->gathered = true;
}

/* The variable that has git read the outbox, with the shared store behind it. */
static char *use_outbox(struct import *import)
{
	auto_free char *path = path_join(import->worktree->state, OUTBOX);

	if (!import->gathered)
		gather(import, path);
	return xasprintf("GIT_OBJECT_DIRECTORY=%s", path);
}

void import_forget(const struct worktree *worktree)
{
	auto_close int state = open_beneath(AT_FDCWD, worktree->state, O_PATH | O_DIRECTORY, 0);

	remove_tree(state, OUTBOX);
	unlinkat(state, "index", 0);
}

char *import_staged_tree(struct import *import)
{
	auto_free char *copy = private_copy_index(import->worktree);

	if (!copy)
		return NULL;

	auto_free char *index = xasprintf("GIT_INDEX_FILE=%s", copy);
	auto_free char *outbox = use_outbox(import);
	struct git git = worktree_git(import->worktree);

	git.env = WORDS(index, outbox);
	git.writes = WORDS(import->worktree->state);
	return git_text(&git, WORDS("write-tree"));
}

/* Given a tree alone, git would not leave out what the branches' trees hold; `base` tells it. */
static bool list_needed(const struct git *git, const char *tip, const char *base, struct buf *out)
{
	auto_free char *tree = base ? xasprintf("%s^{tree}", base) : NULL;

	return git_run(git, WORDS("rev-list", "--objects", tip, NOT_KNOWN, tree), out) == 0;
}

bool import_is_whole(struct import *import, const char *tip)
{
	auto_free char *outbox = use_outbox(import);
	struct git git = worktree_git(import->worktree);

	git.env = WORDS(outbox);
	return list_needed(&git, tip, NULL, NULL);
}

/* Kept as a pack however small, since only a pack can be shielded from `git gc --prune=now`. */
static bool receive(struct import *import, int pack)
{
	struct git git = worktree_git(import->worktree);
	auto_free char *objects = path_join(import->worktree->source.common_dir, "objects");

	if (!worktree_may_store(import->worktree))
		return false;
	git.writes = WORDS(objects);
	git.input_fd = pack;
	git.file_max = GIT_CONTENT_MAX;
	lseek(pack, 0, SEEK_SET);

	auto_free char *reply =
		git_text(&git, WORDS("index-pack", "--stdin", "--strict", "--keep=sbx worktree"));
	const char *name = reply ? skip_prefix(reply, "keep\t") : NULL;
	if (name)
		vec_push(&import->keeps, xasprintf("%s/pack/pack-%s.keep", objects, name));
	return reply != NULL;
}

bool import_objects(struct import *import, const char *tip, const char *base)
{
	const struct git host = worktree_git(import->worktree);
	auto_free char *outbox = use_outbox(import);
	auto_free char *scratch = path_join(import->worktree->state, "pack");
	auto_buf struct buf needed = { 0 };
	struct git sender = { .git_dir = host.git_dir, .env = WORDS(outbox) };

	if (!list_needed(&sender, tip, base, &needed))
		return false;
	if (!needed.len)
		return true;

	auto_close int pack = open_beneath(AT_FDCWD, scratch, O_RDWR | O_CREAT | O_TRUNC, 0600);
	unlink(scratch);
	sender.input = &needed;
	sender.output_fd = pack;
	sender.file_max = GIT_CONTENT_MAX;
	/* The sender read forged files, for all that is known, so the host walks the result again.
	 */
	return git_run(&sender, WORDS("pack-objects", "--stdout", "--delta-base-offset", "-q"),
	               NULL) == 0 &&
	       receive(import, pack) && list_needed(&host, tip, base, NULL);
}

void import_finish(struct import *import)
{
	vec_each(keep, &import->keeps) {
		unlink(*keep);
		free((char *)*keep);
	}
	free(import->keeps.at);
	*import = (struct import){ .worktree = import->worktree };
}
