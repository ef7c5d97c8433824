/*
 * Writing a worktree's files. Runs outside, and runs no filter. Git checks out into a draft folder,
 * from which each file is renamed into place unless one is there already. So the worktree never
 * holds half a file, and finishing an interrupted checkout overwrites nothing.
 */
#include <arpa/inet.h>
#include <time.h>

#include "base/dirs.h"
#include "base/err.h"
#include "base/escape.h"
#include "work/hook.h"
#include "work/worktree/partial.h"

#define DRAFT_INDEX "sbx-index" /* in the record */

struct checkout {
	const struct worktree *worktree;
	struct git git;
	char *draft;
	struct buf index;       /* the draft index's bytes, once an entry needs changing */
	struct buf drivers;     /* the filters' commands, once a file has a filter */
	size_t pointers;        /* LFS files whose content the repository lacks */
	size_t unfiltered;      /* files that another filter would have changed */
	char *filter, *example; /* of the first such file */
	size_t present;         /* files that were there already */
};

bool list_filters(const struct git *git, const struct buf *paths, struct buf *out)
{
	struct git asker = *git;

	asker.input = paths;
	return git_run(&asker, WORDS("check-attr", "-z", "--stdin", "filter"), out) == 0;
}

bool is_filter_name(const char *name)
{
	return *name && !streq(name, "unspecified") && !streq(name, "unset") && !streq(name, "set");
}

static NORETURN void fail(const struct checkout *checkout, const char *reason)
{
	auto_free char *copy = xstrdup(reason);

	drop_tree(checkout->draft);
	die("cannot check out %s: %s", worktree_branch_name(checkout->worktree), copy);
}

/* The command that git would run to check out a file with this filter, or NULL. */
static const char *smudge_command(struct checkout *checkout, const char *filter)
{
	const char *const *query = WORDS("config", "-z", "--show-scope", "--get-regexp",
	                                 "^filter\\..*\\.(smudge|process)$");
	auto_free char *smudge = xasprintf("filter.%s.smudge\n", filter);
	auto_free char *process = xasprintf("filter.%s.process\n", filter);
	const char *command = NULL;

	if (!checkout->drivers.data) {
		buf_reserve(&checkout->drivers, 1);
		if (git_run(&checkout->git, query, &checkout->drivers) < 0)
			fail(checkout, git_error());
	}
	/* Git lists "SCOPE\0KEY\nVALUE\0". The scope "command" is sbx's own, and turns all off. */
	for (size_t at = 0; at < checkout->drivers.len;) {
		bool own = streq(next_field(&checkout->drivers, &at), "command");
		const char *entry = next_field(&checkout->drivers, &at);
		const char *value = skip_prefix(entry, smudge) ?: skip_prefix(entry, process);

		if (value && !own)
			command = value;
	}
	return command && *command ? command : NULL;
}

static bool skips_lfs(const char *command)
{
	const char *skip = getenv("GIT_LFS_SKIP_SMUDGE");

	return strstr(command, " --skip") || (skip && (streq(skip, "1") || streq(skip, "true")));
}

/*
 * Write the file's new size and times into its entry, which starts at `offset`, as git would have
 * after running the filter. Otherwise git takes the file for changed.
 */
static void restamp(struct checkout *checkout, off_t offset, const char *path)
{
	auto_free char *index = path_join(checkout->worktree->git_dir, DRAFT_INDEX);
	/* Git reads a file again if it is no older than the index, to the second. */
	const struct timespec earlier = { .tv_sec = time(NULL) - 1 };
	struct stat st;

	if ((!checkout->index.len &&
	     !read_file(AT_FDCWD, index, GIT_INDEX_MAX, &checkout->index)) ||
	    utimensat(AT_FDCWD, path, (struct timespec[]){ earlier, earlier },
	              AT_SYMLINK_NOFOLLOW) < 0 ||
	    lstat(path, &st) < 0)
		fail(checkout, strerror(errno));

	/* The order of gitformat-index(5). The seventh field is the mode, which stays. */
	const uint32_t fields[] = { st.st_ctim.tv_sec,
		                    st.st_ctim.tv_nsec,
		                    st.st_mtim.tv_sec,
		                    st.st_mtim.tv_nsec,
		                    st.st_dev,
		                    st.st_ino,
		                    0,
		                    st.st_uid,
		                    st.st_gid,
		                    st.st_size };
	if (offset < 0 || (size_t)offset + sizeof(fields) > checkout->index.len)
		fail(checkout, "its index has just changed");
	for (size_t i = 0; i < ARRAY_LEN(fields); i++)
		if (i != 6)
			memcpy(checkout->index.data + offset + 4 * i,
			       &(uint32_t){ htonl(fields[i]) }, 4);
}

static void save_index(struct checkout *checkout, size_t hash_size)
{
	auto_close int record = open_beneath(AT_FDCWD, checkout->worktree->git_dir, O_PATH, 0);
	struct buf *index = &checkout->index;
	size_t len = index->len - hash_size;
	struct digest sum =
		(hash_size == SHA1_SIZE ? digest_sha1 : digest_sha256)(index->data, len);

	for (size_t i = 0; i < hash_size; i++)
		index->data[len + i] = (char)strtoul(
			(char[]){ sum.hex[2 * i], sum.hex[2 * i + 1], '\0' }, NULL, 16);
	if (!replace_file(record, DRAFT_INDEX, index->data, index->len, 0666))
		fail(checkout, strerror(errno));
}

static void filter_file(struct checkout *checkout, const char *name, const char *filter,
                        off_t offset)
{
	const char *command = smudge_command(checkout, filter);
	auto_free char *path = path_join(checkout->draft, name);

	if (!command || !has_file(checkout->draft, name))
		return;
	if (!streq(filter, "lfs")) {
		if (!checkout->unfiltered++) {
			checkout->filter = xstrdup(filter);
			checkout->example = xstrdup(name);
		}
		return;
	}

	enum smudged result =
		skips_lfs(command) ? LFS_NO_POINTER : lfs_smudge(checkout->worktree, path);
	if (result == LFS_FAILED)
		fail(checkout, strerror(errno));
	if (result == LFS_WRITTEN)
		restamp(checkout, offset, path);
	checkout->pointers += result == LFS_MISSING;
}

/* Do the LFS filter's work, and count the files of other filters. */
static void apply_filters(struct checkout *checkout)
{
	const struct repo repo = { .git_dir = checkout->worktree->git_dir,
		                   .common_dir = checkout->worktree->source.common_dir };
	auto_index struct index_reader index = { 0 };
	auto_buf struct buf paths = { 0 };
	auto_buf struct buf filters = { 0 };
	VEC(off_t) offsets = { 0 };
	size_t at = 0;

	if (!index_open_part(&index, &repo, DRAFT_INDEX))
		fail(checkout, "its index cannot be read");
	for (;;) {
		off_t offset = ftello(index.file);
		const struct index_entry *entry = index_next(&index);

		if (!entry)
			break;
		if (S_ISREG(entry->stamp.mode) && !(entry->flags & SKIP_WORKTREE)) {
			buf_add(&paths, entry->path, strlen(entry->path) + 1);
			vec_push(&offsets, offset);
		}
	}
	if (paths.len && !list_filters(&checkout->git, &paths, &filters))
		fail(checkout, git_error());
	vec_each(offset, &offsets) {
		const char *name = next_field(&filters, &at);

		next_field(&filters, &at);

		const char *filter = next_field(&filters, &at);
		if (is_filter_name(filter))
			filter_file(checkout, name, filter, *offset);
	}
	free(offsets.at);
	if (checkout->index.len)
		save_index(checkout, index.hash_size);
}

static void move_in(struct checkout *checkout, int from, int to)
{
	auto_dir DIR *dir = list_beneath(from, "");

	if (!dir)
		fail(checkout, strerror(errno));
	for (struct dirent *entry; (entry = next_entry(dir));) {
		if (rename_new(from, entry->d_name, to, entry->d_name))
			continue;
		if (errno != EEXIST)
			fail(checkout, strerror(errno));

		auto_close int source = open_beneath(from, entry->d_name, O_PATH | O_DIRECTORY, 0);
		auto_close int target = open_beneath(to, entry->d_name, O_PATH | O_DIRECTORY, 0);
		if (source >= 0 && target >= 0)
			move_in(checkout, source, target);
		else
			checkout->present++;
	}
}

/* HEAD's tree, with whatever is staged in an index that the worktree already has. */
static char *choose_tree(const struct checkout *checkout)
{
	const struct worktree *worktree = checkout->worktree;
	auto_free char *staged =
		has_file(worktree->git_dir, "index") ? staged_outside(worktree, NULL) : NULL;

	if (!staged)
		return xstrdup("HEAD");

	auto_free char *head = worktree_tree_of(worktree, "HEAD");
	char *tree = head ? tree_overlay(worktree, head, empty_tree(worktree), staged) : NULL;
	if (!tree)
		fail(checkout, git_error());
	return tree;
}

/* An index that is there stays, and only gains the paths that it lacks. */
static void install_index(struct checkout *checkout, const char *tree)
{
	const struct worktree *worktree = checkout->worktree;
	auto_close int record = open_beneath(AT_FDCWD, worktree->git_dir, O_PATH, 0);
	bool clashed = false;

	if (rename_new(record, DRAFT_INDEX, record, "index"))
		return;
	if (errno != EEXIST)
		fail(checkout, strerror(errno));
	unlinkat(record, DRAFT_INDEX, 0);

	/* An index with conflicts holds no tree, and is left as it is. */
	auto_free char *staged = staged_outside(worktree, NULL);
	if (staged && !merge_into_index(worktree, empty_tree(worktree), tree, &clashed))
		fail(checkout, git_error());
}

static bool has_post_checkout_hook(const struct repo *source)
{
	auto_free char *hook = xasprintf("%s/hooks/post-checkout", source->common_dir);
	auto_buf struct buf listing = { 0 };

	git_run(&(struct git){ .git_dir = source->git_dir },
	        WORDS("config", "-z", "--show-scope", "--type=path", "--get-all", "core.hooksPath"),
	        &listing);
	/* Git lists "SCOPE\0VALUE\0". Leave out sbx's own setting, and its wrappers. */
	for (size_t at = 0; at < listing.len;) {
		bool own = streq(next_field(&listing, &at), "command");
		auto_free char *dir =
			path_join(source->top ?: source->git_dir, next_field(&listing, &at));

		if (own || streq(path_name(dir), HOOK_WRAPPERS))
			continue;
		free(hook);
		hook = path_join(dir, "post-checkout");
	}
	return access(hook, X_OK) == 0;
}

/* What `git worktree add` would have done otherwise. */
static void report_differences(const struct repo *source)
{
	if (has_post_checkout_hook(source))
		note("the post-checkout hook has not run, because sbx runs no hook outside");
}

static void report(const struct checkout *checkout)
{
	const struct worktree *worktree = checkout->worktree;
	auto_free char *shown = path_for_user(worktree->path);
	auto_free char *quoted = shell_quote(worktree->path);

	note("created the worktree %s, on the branch %s", shown, worktree_branch_name(worktree));
	report_differences(&worktree->source);
	if (checkout->present)
		note("%zu of its files were there already, and stay as they are",
		     checkout->present);
	if (checkout->pointers)
		say("the repository lacks the content of %zu LFS file%s, so the worktree has the "
		    "pointer%s; to download the content, run: git -C %s lfs pull",
		    checkout->pointers, checkout->pointers == 1 ? "" : "s",
		    checkout->pointers == 1 ? "" : "s", quoted);
	if (checkout->unfiltered)
		say("%zu file%s as git stores %s, because sbx runs no filter outside: the first is "
		    "'%s', whose filter is '%s'; convert such files in the worktree yourself",
		    checkout->unfiltered, checkout->unfiltered == 1 ? " is" : "s are",
		    checkout->unfiltered == 1 ? "it" : "them", checkout->example, checkout->filter);
}

static bool try_draft(const struct checkout *checkout, const char *tree)
{
	auto_close int draft =
		drop_tree(checkout->draft) ? mkdirs_beneath(AT_FDCWD, checkout->draft, 0777) : -1;

	if (draft < 0)
		fail(checkout, strerror(errno));
	drop_file(checkout->worktree->git_dir, DRAFT_INDEX);
	drop_file(checkout->worktree->git_dir, DRAFT_INDEX ".lock");
	return git_run(&checkout->git, WORDS("read-tree", "--reset", "-u", tree), NULL) == 0;
}

/* Tried first, so that a partial clone that has the files needs no network. */
static void write_draft(const struct checkout *checkout, const char *tree)
{
	const struct worktree *worktree = checkout->worktree;

	if (try_draft(checkout, tree))
		return;

	auto_free char *reason = xstrdup(git_error());
	/* The user may be told to run a command on it, in a checkout with another HEAD. */
	auto_free char *named = git_text(&checkout->git, WORDS("rev-parse", "--verify", tree));

	drop_tree(checkout->draft);
	if (!named || !promisor_fetch(worktree, named))
		fail(checkout, reason);
	if (!try_draft(checkout, tree))
		fail(checkout, git_error());
}

void worktree_check_out(const struct worktree *worktree)
{
	auto_free char *draft = path_beside(worktree->path, "new");
	auto_free char *index = path_join(worktree->git_dir, DRAFT_INDEX);
	struct checkout checkout = {
		.worktree = worktree,
		.draft = draft,
		.git = { .git_dir = worktree->git_dir,
		         .work_tree = draft,
		         .index = index,
		         .file_max = GIT_CONTENT_MAX,
		         .writes = WORDS(worktree->git_dir, draft),
		         .writes_drafts = true },
	};
	auto_free char *tree = choose_tree(&checkout);

	if (!has_file(worktree->git_dir, "index"))
		sparse_inherit(worktree);
	write_draft(&checkout, tree);

	auto_close int from = open_beneath(AT_FDCWD, draft, O_PATH | O_DIRECTORY, 0);
	auto_close int to = from < 0 ? -1 : open_beneath(AT_FDCWD, worktree->path, O_PATH, 0);

	if (to < 0)
		fail(&checkout, strerror(errno));
	apply_filters(&checkout);
	install_index(&checkout, tree);
	move_in(&checkout, from, to);
	/* Renaming changed the times of the files at the top, and git would filter those anew. */
	if (checkout.unfiltered)
		worktree_change_index(worktree, WORDS("update-index", "-q", "--refresh"), NULL);
	drop_tree(draft);
	drop_file(worktree->git_dir, UNFINISHED);
	report(&checkout);
	buf_free(&checkout.index);
	buf_free(&checkout.drivers);
	free(checkout.filter);
	free(checkout.example);
}
