/*
 * Copying the ignored files that .worktreeinclude lists into a new worktree. Runs outside;
 * distrusts both trees, and follows no symlink in either. Each file is written as a draft and
 * renamed into place unless one is there, so the worktree never holds half a file, and a copy can
 * be resumed.
 *
 * The record of the copies is HEADER and then strings that end with a NUL: the checkout's path, and
 * each file's path below it.
 */
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>

#include "base/copy.h"
#include "base/dirs.h"
#include "base/err.h"
#include "state/record.h"
#include "work/guard.h"
#include "work/worktree/internal.h"
#include "work/worktree/ready.h"

#define RECORD "included"
#define HEADER "sbx-included 1\n"
#define RECORD_MAX ((size_t)1 << 30)
#define PATTERNS "include-patterns" /* in the state, while git reads them */
#define DRAFT_FILE "included"

#define PATTERNS_MAX (1 << 20)
#define FILES_MAX 1000000
#define GIB_MAX 64
/* A FIFO in place of a .gitignore would hold git for ever. */
#define LIST_SECONDS 120
/* How much of a script is searched for the checkout's path. */
#define SCRIPT_HEAD 4096

/* Files that share a line of the report. */
struct tally {
	size_t count;
	const char *first;
};

struct copy {
	const struct worktree *worktree;
	const char *checkout;
	int from, to, draft; /* the checkout, the worktree, and where files are written */
	strings files;
	struct tally copied, hidden, unjudged, nested, unreadable, tied;
};

static void count(struct tally *tally, const char *path)
{
	if (!tally->count++)
		tally->first = path;
}

char *include_checkout(const struct worktree *worktree)
{
	auto_free char *folder = path_parent(worktree->path);
	const char *top = worktree->source.top;

	if (!top)
		return NULL;

	/* Started in another agent's worktree, whose files are that agent's: use REPO itself. */
	auto_free char *checkout =
		path_below(folder, top)
			? xstrndup(folder, strlen(folder) - strlen(WORKTREES_SUFFIX))
			: xstrdup(top);
	if (!has_file(checkout, INCLUDE_FILE))
		return NULL;

	struct repo repo = repo_open(checkout);
	return repo.top && streq(repo.common_dir, worktree->source.common_dir) ? xstrdup(checkout)
	                                                                       : NULL;
}

/* Git would follow a symlink, so it is given a copy. It skips CRs and a byte-order mark itself. */
static void save_patterns(const struct copy *copy)
{
	auto_buf struct buf text = { 0 };

	if (!read_file(copy->from, INCLUDE_FILE, PATTERNS_MAX, &text))
		die("cannot read '%s/" INCLUDE_FILE "': %s; make it a plain file of at most 1 MiB",
		    copy->checkout, errno == ELOOP ? "it is a symlink" : strerror(errno));
	if (strlen(buf_str(&text)) != text.len)
		die("'%s/" INCLUDE_FILE "' has NUL bytes, as UTF-16 does; save it as UTF-8",
		    copy->checkout);
	if (!put_file(copy->worktree->state, PATTERNS, buf_str(&text)))
		die_errno("cannot write '%s/" PATTERNS "'", copy->worktree->state);
}

/* The untracked files that `exclude` matches. A nested repository is one name, with a slash. */
static void list_matches(const struct repo *repo, const char *exclude, struct buf *paths)
{
	const struct git git = { .git_dir = repo->git_dir,
		                 .work_tree = repo->top,
		                 .seconds = LIST_SECONDS };

	if (git_run(&git, WORDS("ls-files", "-z", "--others", "--ignored", exclude), paths) != 0)
		die("cannot list what " INCLUDE_FILE " names: %s", git_error());
}

static char *inode_key(const struct stat *st)
{
	return xasprintf("%ju %ju", (uintmax_t)st->st_dev, (uintmax_t)st->st_ino);
}

/* Note the hidden files that have a second name, under which they would be copied. */
static void list_hard_links(const struct view *view, struct strmap *inodes)
{
	vec_each(place, &view->places) {
		struct stat st;

		if (place->rule->kind != PATH_HIDE || !S_ISREG(place->mode) ||
		    lstat(place->path, &st) < 0 || st.st_nlink < 2)
			continue;

		auto_free char *key = inode_key(&st);
		*strmap_put(inodes, key) = inodes;
	}
}

/* Hidden, masked, or covered by something else, such as a copy of settings without credentials. */
static bool is_withheld(const struct view *view, const struct strmap *inodes, const char *path,
                        const struct stat *st)
{
	struct path_decision decision = view_decide(view, path);
	auto_free char *key = inode_key(st);

	return decision.hide || !decision.host || decision.access < ACCESS_READ ||
	       strmap_get(inodes, key);
}

/* Fill in `files` with those that are both listed and ignored. The paths stay in `ignored`. */
static void choose_files(struct copy *copy, const struct policy *policy, struct buf *ignored)
{
	auto_free char *option = xasprintf("--exclude-from=%s/" PATTERNS, copy->worktree->state);
	auto_buf struct buf matches = { 0 };
	struct strmap listed = { 0 }, inodes = { 0 };
	uint64_t bytes = 0;

	save_patterns(copy);
	list_matches(&policy->repo, option, &matches);
	drop_file(copy->worktree->state, PATTERNS);
	for (size_t at = 0; at < matches.len;) {
		*strmap_put(&listed, next_field(&matches, &at)) = copy;
		if (listed.len > FILES_MAX)
			die(INCLUDE_FILE " names more than %d files; list fewer", FILES_MAX);
	}
	if (listed.len)
		list_matches(&policy->repo, "--exclude-standard", ignored);
	list_hard_links(&policy->view, &inodes);

	int64_t since = guard_unjudged_since(copy->checkout);
	for (size_t at = 0; at < ignored->len;) {
		const char *name = next_field(ignored, &at);
		auto_free char *path =
			strmap_get(&listed, name) ? path_join(copy->checkout, name) : NULL;
		struct stat st;

		if (!path)
			continue;
		if (lstat(path, &st) < 0) {
			count(&copy->unreadable, name);
		} else if (is_withheld(&policy->view, &inodes, path, &st)) {
			count(&copy->hidden, name);
		} else if (S_ISDIR(st.st_mode)) {
			count(&copy->nested, name);
		} else if (guard_is_unjudged(policy, path, since)) {
			count(&copy->unjudged, name);
		} else {
			vec_push(&copy->files, name);
			bytes += (uint64_t)st.st_size;
		}
		if (bytes > (uint64_t)GIB_MAX << 30)
			die(INCLUDE_FILE " names more than %d GiB, counting up to '%s'; list less",
			    GIB_MAX, name);
	}
	strmap_free(&listed, NULL);
	strmap_free(&inodes, NULL);
}

static void save_record(const struct copy *copy)
{
	auto_close int state = open_beneath(AT_FDCWD, copy->worktree->state, O_PATH, 0);
	auto_buf struct buf record = { 0 };

	buf_printf(&record, HEADER "%s%c", copy->checkout, '\0');
	vec_each(name, &copy->files)
		buf_add(&record, *name, strlen(*name) + 1);
	if (!replace_file(state, RECORD, record.data, record.len, 0600))
		die_errno("cannot write '%s/" RECORD "'", copy->worktree->state);
}

/* The folder part of a relative path: "" for a name alone. The caller frees it. */
static char *folder_part(const char *path)
{
	const char *slash = strrchr(path, '/');

	return xstrndup(path, slash ? (size_t)(slash - path) : 0);
}

/* Open a folder of the worktree. One that is made gets the original's mode, so stays private. */
static int make_folder(const struct copy *copy, const char *path)
{
	int dir = open_beneath(copy->to, path, O_PATH | O_DIRECTORY, 0);
	struct stat st;

	if (dir >= 0 || errno != ENOENT || !*path)
		return dir;

	auto_free char *above = folder_part(path);
	auto_close int parent = make_folder(copy, above);
	auto_close int original = parent < 0 ? -1 : open_beneath(copy->from, path, O_PATH, 0);
	if (original < 0 || fstat(original, &st) < 0 ||
	    mkdirat(parent, path + strlen(above) + (*above != '\0'), (st.st_mode & 0777) | 0700) <
	            0)
		return -1;
	return open_beneath(copy->to, path, O_PATH | O_DIRECTORY, 0);
}

/* Whether the text has the path of something in the checkout. */
static bool names_checkout(const struct copy *copy, const char *text)
{
	auto_free char *prefix = xasprintf("%s/", copy->checkout);

	return strstr(text, prefix) != NULL;
}

/* Share the blocks if the file system can, and otherwise have the kernel copy them. */
static bool copy_content(int from, int to, off_t size)
{
	if (ioctl(to, FICLONE, from) == 0)
		return true;
	for (off_t at = 0; at < size;) {
		ssize_t sent = TEMP_FAILURE_RETRY(sendfile(to, from, &at, 1 << 20));

		if (sent <= 0)
			return sent == 0;
	}
	return true;
}

/* These two write DRAFT_FILE. Times are kept, since build tools compare them. */

static bool draft_file(struct copy *copy, const char *name, int from, const struct stat *st)
{
	auto_close int to =
		open_beneath(copy->draft, DRAFT_FILE, O_WRONLY | O_CREAT | O_EXCL, 0600);
	char head[SCRIPT_HEAD + 1] = "";

	if (to < 0 || !copy_content(from, to, st->st_size))
		return false;
	fchmod(to, st->st_mode & 0777);
	futimens(to, (struct timespec[]){ st->st_atim, st->st_mtim });
	if (st->st_mode & S_IXUSR && pread(from, head, SCRIPT_HEAD, 0) > 0 &&
	    skip_prefix(head, "#!") && names_checkout(copy, head))
		count(&copy->tied, name);
	return close(take_fd(&to)) == 0;
}

static bool draft_link(struct copy *copy, const char *name, int from, const struct stat *st)
{
	char target[PATH_MAX] = "";

	if (readlinkat(from, "", target, sizeof(target) - 1) < 0 ||
	    symlinkat(target, copy->draft, DRAFT_FILE) < 0)
		return false;
	utimensat(copy->draft, DRAFT_FILE, (struct timespec[]){ st->st_atim, st->st_mtim },
	          AT_SYMLINK_NOFOLLOW);
	if (names_checkout(copy, target))
		count(&copy->tied, name);
	return true;
}

/* False, with errno set, only if the worktree cannot be written. */
static bool copy_one(struct copy *copy, const char *name)
{
	auto_close int from = open_beneath(copy->from, name, O_RDONLY | O_NONBLOCK, 0);
	struct stat st;

	if (from < 0 && errno == ELOOP)
		from = open_beneath(copy->from, name, O_PATH | O_NOFOLLOW, 0);
	if (from < 0 || fstat(from, &st) < 0 || !(S_ISREG(st.st_mode) || S_ISLNK(st.st_mode))) {
		count(&copy->unreadable, name);
		return true;
	}

	/* What the branch has stays, also a file or a symlink in the place of a folder. */
	auto_free char *folder = folder_part(name);
	const char *last = name + strlen(folder) + (*folder != '\0');
	auto_close int dir = make_folder(copy, folder);
	if (dir < 0)
		return errno == ELOOP || errno == ENOTDIR;
	if (faccessat(dir, last, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
		return true;
	count(&copy->copied, name);
	return (S_ISLNK(st.st_mode) ? draft_link : draft_file)(copy, name, from, &st) &&
	       rename_new(copy->draft, DRAFT_FILE, dir, last);
}

/* "'FIRST'", or "'FIRST' and N more". The text lasts until the next call. */
static const char *describe(const struct tally *tally)
{
	static char *text;

	free(text);
	text = tally->count == 1 ? xasprintf("'%s'", tally->first)
	                         : xasprintf("'%s' and %zu more", tally->first, tally->count - 1);
	return text;
}

static void report(const struct copy *copy)
{
	if (copy->copied.count)
		note("copied %zu file%s that " INCLUDE_FILE " lists", copy->copied.count,
		     copy->copied.count == 1 ? "" : "s");
	if (copy->hidden.count)
		note("not copied, being hidden from the sandbox: %s", describe(&copy->hidden));
	if (copy->unjudged.count)
		say("not copied, being guarded and perhaps the work of a run that was killed or is "
		    "still going: %s; check that, and copy it yourself",
		    describe(&copy->unjudged));
	if (copy->nested.count)
		say("not copied, being a repository of its own: %s", describe(&copy->nested));
	if (copy->unreadable.count)
		say("not copied, being unreadable: %s", describe(&copy->unreadable));
	if (copy->tied.count)
		say("copied scripts or links still name your checkout, which is not there inside, "
		    "as "
		    "a virtual environment's do: %s; make those with [worktree] setup instead",
		    describe(&copy->tied));
}

void include_copy(const struct worktree *worktree, const struct policy *policy)
{
	auto_free char *draft = path_beside(worktree->path, "new");
	auto_close int from = open_beneath(AT_FDCWD, policy->workspace, O_PATH | O_DIRECTORY, 0);
	auto_close int to = open_beneath(AT_FDCWD, worktree->path, O_PATH | O_DIRECTORY, 0);
	auto_buf struct buf ignored = { 0 };
	struct copy copy = {
		.worktree = worktree, .checkout = policy->workspace, .from = from, .to = to
	};

	choose_files(&copy, policy, &ignored);
	save_record(&copy);

	auto_close int drafts = drop_tree(draft) ? mkdirs_beneath(AT_FDCWD, draft, 0700) : -1;
	if (drafts < 0)
		die_errno("cannot create '%s'", draft);
	copy.draft = drafts;
	vec_each(name, &copy.files) {
		if (copy_one(&copy, *name))
			continue;

		int error = errno;
		drop_tree(draft);
		die("cannot copy '%s' into the worktree: %s; %s, or take it out of " INCLUDE_FILE
		    ", and the next run copies the rest",
		    *name, strerror(error), is_disk_full(error) ? "make room" : "mend that");
	}
	drop_tree(draft);
	report(&copy);
	free(copy.files.at);
}

void include_report_profile(const struct worktree *worktree)
{
	if (has_file(worktree->source.top, PROJECT_PROFILE) &&
	    !has_file(worktree->path, PROJECT_PROFILE))
		note("this checkout's " PROJECT_PROFILE
		     " is not on %s, so it does not apply there; "
		     "name it with -p, or commit it before you make a worktree",
		     worktree_branch_name(worktree));
}

void include_delete_copies(const struct worktree *worktree, const char *folder)
{
	auto_free char *path = path_join(worktree->state, RECORD);
	auto_buf struct buf record = { 0 };
	size_t at = strlen(HEADER);

	/* Without a record that can be read, every file is kept. */
	if (!record_read(AT_FDCWD, path, HEADER, RECORD_MAX, &record))
		return;

	const char *checkout = next_field(&record, &at);
	if (*checkout != '/')
		return;
	/* If the removal goes no further, the next run copies them again. */
	ready_set_pending(worktree, ready_pending(worktree, true) | STEP_COPY);
	while (at < record.len) {
		const char *name = next_field(&record, &at);
		auto_free char *copy = path_join(folder, name);
		auto_free char *original = path_join(checkout, name);
		auto_free char *copy_above = path_parent(copy);
		auto_free char *original_above = path_parent(original);
		auto_close int here = open_beneath(AT_FDCWD, copy_above, O_PATH | O_DIRECTORY, 0);
		auto_close int there =
			open_beneath(AT_FDCWD, original_above, O_PATH | O_DIRECTORY, 0);

		if (here >= 0 && there >= 0 && !streq(copy, original))
			remove_copied((struct file_at){ here, path_name(copy) },
			              (struct file_at){ there, path_name(original) });
	}
}
