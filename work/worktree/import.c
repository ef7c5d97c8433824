/*
 * Copying objects from the private store to the shared one. Runs outside, and treats the private
 * store as it would a stranger's server: what arrives is a pack that git verifies.
 *
 * The host's git never opens that store, where a symlink or an alternate could lead to another
 * repository. It reads an outbox of hard links to the files that are plainly objects.
 */
#include <time.h>

#include "base/remove.h"
#include "git/layout.h"
#include "work/worktree/partial.h"

#define OUTBOX "outbox"
#define NOT_KNOWN "--not", "--branches", "--tags", "--remotes"

static bool is_object_file(const char *folder, const char *name)
{
	auto_free char *path = xasprintf("%s/%s", folder, name);

	return git_object_file(path) != GIT_OBJECT_OTHER;
}

static bool note_failure(struct import *import, bool failed)
{
	import->no_room = import->no_room || (failed && is_disk_full(errno));
	return failed;
}

/* What cannot be linked is missed later, by name. */
static void gather_folder(struct import *import, int store, int outbox, const char *folder)
{
	auto_dir DIR *from = list_beneath(store, folder);
	auto_close int to = from ? mkdirs_beneath(outbox, folder, 0700) : -1;

	if (note_failure(import, to < 0))
		return;
	for (struct dirent *entry; (entry = next_entry(from));) {
		const char *name = entry->d_name;
		struct stat st;

		if (!is_object_file(folder, name) ||
		    note_failure(import, linkat(dirfd(from), name, to, name, 0) < 0))
			continue;
		if (fstatat(to, name, &st, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(st.st_mode))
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

	import->gathered = true;
	if (note_failure(import, outbox < 0 || !put_file(path, "info/alternates", shared)))
		return;
	for (struct dirent *entry; (entry = next_entry(store));)
		if (git_object_file(entry->d_name) == GIT_OBJECT_FOLDER)
			gather_folder(import, dirfd(store), outbox, entry->d_name);
}

char *import_outbox(struct import *import)
{
	char *path = path_join(import->worktree->state, OUTBOX);

	if (!import->gathered)
		gather(import, path);
	return path;
}

void import_forget(const struct worktree *worktree)
{
	auto_close int state = open_beneath(AT_FDCWD, worktree->state, O_PATH | O_DIRECTORY, 0);

	remove_tree(state, OUTBOX);
	unlinkat(state, "index", 0);
	unlinkat(state, SCRATCH_INDEX, 0);
}

char *import_staged_tree(struct import *import)
{
	auto_free char *copy = private_copy_index(import->worktree);

	if (!copy)
		return NULL;

	auto_free char *outbox = import_outbox(import);
	struct git git = worktree_git(import->worktree);

	git.index = copy;
	git.objects = outbox;
	git.writes = WORDS(import->worktree->state);

	auto_buf struct buf tree = { 0 };
	/* The host may have pruned a blob that was staged there once. An import would notice. */
	if (promisor_run(&git, WORDS("write-tree", "--missing-ok"), &tree) != 0)
		return NULL;
	return xstrndup(buf_str(&tree), strcspn(buf_str(&tree), "\n"));
}

char *import_make_commit(struct import *import, const char *tree, const char *parents,
                         const char *subject)
{
	auto_free char *outbox = import_outbox(import);
	auto_free char *person = xasprintf("sbx <sbx@localhost> %jd +0000", (intmax_t)time(NULL));
	auto_buf struct buf text = { 0 };
	const struct git git = { .git_dir = worktree_git(import->worktree).git_dir,
		                 .objects = outbox,
		                 .input = &text,
		                 .writes = WORDS(import->worktree->state) };

	buf_printf(&text, "tree %s\n", tree);
	for (const char *line = parents; *line; line += strcspn(line, "\n") + 1)
		buf_printf(&text, "parent %.*s\n", (int)strcspn(line, "\n"), line);
	buf_printf(&text, "author %s\ncommitter %s\n\n%s\n", person, person, subject);
	return git_text(&git, WORDS("hash-object", "-t", "commit", "-w", "--stdin"));
}

/* Given a tree alone, git would not leave out what the branches' trees hold; `base` tells it. */
static bool list_needed(const struct import *import, const struct git *git, const char *tip,
                        const char *base, struct buf *out)
{
	/* The outbox has no .promisor file, so only the host's packs can promise an object. */
	const char *missing = promisor_missing_option(import->worktree);
	auto_free char *tree = base ? xasprintf("%s^{tree}", base) : NULL;

	if (git_run(git, WORDS("rev-list", "--objects", missing, tip, NOT_KNOWN, tree), out) == 0)
		return true;
	if (is_partial_clone(import->worktree))
		git_fail("%s (if they build on what was fetched inside, fetch that outside too)",
		         git_error());
	return false;
}

bool import_is_whole(struct import *import, const char *tip)
{
	auto_free char *outbox = import_outbox(import);
	struct git git = worktree_git(import->worktree);

	git.objects = outbox;
	return list_needed(import, &git, tip, NULL, NULL);
}

static char *keep_message(const struct worktree *worktree)
{
	return xasprintf("sbx worktree %s", worktree->name);
}

/* Git sees a pack once its .idx is there, and by then the .keep must shield it. */
static bool install_pack(int objects, const char *incoming, const char *hash)
{
	static const char *const suffixes[] = { "keep", "pack", "rev", "idx" };
	auto_free char *folder = xasprintf("%s/pack", incoming);
	auto_close int from = open_beneath(objects, folder, O_PATH | O_DIRECTORY, 0);
	auto_close int to = from < 0 ? -1 : mkdirs_beneath(objects, "pack", 0777);

	for (size_t i = 0; to >= 0 && i < ARRAY_LEN(suffixes); i++) {
		auto_free char *name = xasprintf("pack-%s.%s", hash, suffixes[i]);

		/* The name is a digest of the content, and only newer gits write a .rev. */
		if (!rename_new(from, name, to, name) && errno != EEXIST &&
		    (errno != ENOENT || !streq(suffixes[i], "rev")))
			return false;
	}
	return to >= 0;
}

/*
 * Kept as a pack however small, since only a pack can be shielded from `git gc --prune=now`. As for
 * a push, git writes it in a folder of its own, so that a failure leaves nothing behind.
 */
static bool receive(struct import *import, int pack)
{
	const struct worktree *worktree = import->worktree;
	auto_free char *store = path_join(worktree->source.common_dir, "objects");
	auto_free char *name = xasprintf("tmp_objdir-sbx-%s", worktree->name);
	auto_free char *incoming = path_join(store, name);
	auto_free char *message = keep_message(worktree);
	auto_free char *keep = xasprintf("--keep=%s", message);
	auto_close int objects = open_beneath(AT_FDCWD, store, O_PATH | O_DIRECTORY, 0);
	auto_free char *reply = NULL;
	/* Both check each object. --strict also wants all that they name, promised or not. */
	const char *checks = is_partial_clone(worktree) ? "--fsck-objects" : "--strict";
	const struct git git = { .git_dir = worktree_git(worktree).git_dir,
		                 .objects = incoming,
		                 .input_fd = pack,
		                 .file_max = GIT_CONTENT_MAX,
		                 .writes = WORDS(incoming),
		                 .writes_drafts = true };

	if (!worktree_may_store(worktree))
		return false;
	lseek(pack, 0, SEEK_SET);
	if (remove_tree(objects, name) && put_file(incoming, "info/alternates", "..\n"))
		reply = git_text(&git, WORDS("index-pack", "--stdin", checks, keep));
	else
		git_fail("cannot write in '%s': %s", store, strerror(errno));

	const char *hash = reply ? skip_prefix(reply, "keep\t") : NULL;
	bool done = hash && install_pack(objects, name, hash);
	if (reply && !done)
		git_fail("cannot add a pack to '%s': %s", store, strerror(errno));
	import->received = true;
	remove_tree(objects, name);
	return done;
}

bool import_objects(struct import *import, const char *tip, const char *base)
{
	const struct git host = worktree_git(import->worktree);
	auto_free char *outbox = import_outbox(import);
	auto_free char *scratch = path_join(import->worktree->state, "pack");
	auto_buf struct buf needed = { 0 };
	struct git sender = { .git_dir = host.git_dir, .objects = outbox };

	if (import->no_room)
		return git_fail("the disk that holds '%s' is full", import->worktree->state);
	if (!list_needed(import, &sender, tip, base, &needed) ||
	    !lfs_deliver(import->worktree, false))
		return false;
	if (!needed.len)
		return true;

	auto_close int pack = open_beneath(AT_FDCWD, scratch, O_RDWR | O_CREAT | O_TRUNC, 0600);
	if (pack < 0)
		return git_fail("cannot create '%s': %s", scratch, strerror(errno));
	unlink(scratch);
	sender.input = &needed;
	sender.output_fd = pack;
	sender.file_max = GIT_CONTENT_MAX;
	/* The sender may have read forged files, so the host walks the result again. */
	return git_run(&sender, WORDS("pack-objects", "--stdout", "--delta-base-offset", "-q"),
	               NULL) == 0 &&
	       receive(import, pack) && list_needed(import, &host, tip, base, NULL);
}

/* Found by their content, so that those of a delivery that was killed go too. */
static void drop_keep_files(const struct worktree *worktree)
{
	auto_free char *packs = path_join(worktree->source.common_dir, "objects/pack");
	auto_free char *message = keep_message(worktree);
	auto_free char *line = xasprintf("%s\n", message);
	auto_dir DIR *dir = list_beneath(AT_FDCWD, packs);

	for (struct dirent *entry; (entry = next_entry(dir));)
		if (has_suffix(entry->d_name, ".keep") && file_holds(packs, entry->d_name, line))
			unlinkat(dirfd(dir), entry->d_name, 0);
}

void import_finish(struct import *import)
{
	if (import->received)
		drop_keep_files(import->worktree);
	*import = (struct import){ .worktree = import->worktree };
}
