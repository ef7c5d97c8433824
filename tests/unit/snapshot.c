/* The snapshot store: what it keeps, what it costs, and what damage, kills and pruning leave. */
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>

#include "base/path.h"
#include "base/remove.h"
#include "base/spawn.h"
#include "base/userns.h"
#include "tests/unit/check.h"
#include "work/snapshot/internal.h"

static char *top, *workspace;
static int source; /* the source tree, where the tests start */
static struct snapshot_store *store;

/* Start a test in an empty workspace of its own. */
static void begin(const char *name)
{
	snapshot_close(&store);
	free(workspace);
	workspace = path_join(top, name);
	CHECK(mkdir(workspace, 0700) == 0 && chdir(workspace) == 0);
	store = snapshot_open(workspace);
}

static void reopen(void)
{
	snapshot_close(&store);
	store = snapshot_open(workspace);
}

static void put(const char *path, const void *bytes, size_t len)
{
	auto_free char *whole = path_join(workspace, path), *parent = path_parent(whole);
	auto_close int dir = mkdirs_beneath(AT_FDCWD, parent, 0755);
	auto_close int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);

	CHECK(dir >= 0 && write_all(fd, bytes, len));
}

static void put_text(const char *path, const char *text)
{
	put(path, text, strlen(text));
}

static struct buf noise(size_t len)
{
	struct buf bytes = { 0 };

	buf_reserve(&bytes, len);
	while (bytes.len < len)
		bytes.data[bytes.len++] = (char)(random_below(1 << 24) >> 16);
	return bytes;
}

static void put_noise(const char *path, size_t len)
{
	auto_buf struct buf bytes = noise(len);

	put(path, bytes.data, bytes.len);
}

/* Wait until the next snapshot will believe the stat data of what was just written. */
static void settle(void)
{
	usleep(30000);
}

static const struct snapshot *take_with(struct snapshot_request request)
{
	const struct snapshot *snapshot = snapshot_take(store, &request);

	if (!snapshot) {
		printf("not ok - %s\n", snapshot_error(store));
		exit(1);
	}
	return snapshot;
}

static const struct snapshot *take(enum snapshot_kind kind, const char *run)
{
	return take_with((struct snapshot_request){ .kind = kind, .run = run });
}

/* Mode 0 if there is none. */
static struct snapshot_entry entry_of(const struct snapshot *snapshot, const char *path)
{
	auto_free char *whole = path_join(workspace, path);
	struct snapshot_entry entry;

	if (!snapshot || !snapshot_find(store, snapshot, whole, &entry))
		entry = (struct snapshot_entry){ 0 };
	entry.name = path;
	return entry;
}

static bool holds(const struct snapshot *snapshot, const char *path, const void *bytes, size_t len)
{
	struct snapshot_entry entry = entry_of(snapshot, path);
	auto_buf struct buf stored = { 0 };

	return entry.mode && snapshot_read(store, &entry, SIZE_MAX, &stored) && stored.len == len &&
	       memcmp(buf_str(&stored), bytes, len) == 0;
}

static bool holds_text(const struct snapshot *snapshot, const char *path, const char *text)
{
	return holds(snapshot, path, text, strlen(text));
}

static bool is_whole_entry(const struct snapshot_entry *entry)
{
	auto_snapshot_folder struct snapshot_folder folder = { 0 };

	if (!S_ISDIR(entry->mode))
		return entry->state != SNAPSHOT_STORED || snapshot_verify(store, entry);
	if (!snapshot_read_folder(store, entry, &folder))
		return false;
	vec_each(child, &folder)
		if (!is_whole_entry(child))
			return false;
	return true;
}

static bool is_whole(const struct snapshot *snapshot)
{
	return snapshot && snapshot->roots.len && is_whole_entry(snapshot->roots.at);
}

/* As another process would find it. */
static bool store_is_whole(void)
{
	reopen();
	vec_each(snapshot, snapshot_all(store))
		if (!is_whole(*snapshot))
			return false;
	return !snapshot_error(store) && !snapshot_damaged(store);
}

static void check_numbers(const char *expected)
{
	auto_buf struct buf text = { 0 };

	vec_each(snapshot, snapshot_all(store))
		buf_printf(&text, "%s%u", text.len ? " " : "", (*snapshot)->number);
	CHECK_TEXT(buf_str(&text), expected);
}

static void the_digest_is_sha256(void)
{
	auto_buf struct buf bytes = noise(300);

	for (size_t len = 0; len <= bytes.len; len++) {
		uint8_t digest[SHA256_SIZE];
		struct digest text;

		object_digest(bytes.data, len, digest);
		hex_encode(text.hex, digest, sizeof(digest));
		CHECK_TEXT(text.hex, digest_sha256(bytes.data, len).hex);
	}
}

static void every_kind_of_entry_is_kept_or_passed_over(void)
{
	struct timespec times[2] = { { 0, UTIME_OMIT }, { -5, 7 } };
	struct stat st;

	begin("kinds");
	put_text("dir/a\n\xff", "odd");
	put_text("empty", "");
	put_text("../outside/secret", "outside");
	put_text("locked", "x");
	CHECK(mkdir("none", 0711) == 0 && symlink("../outside", "link") == 0 &&
	      link("empty", "twin") == 0 && mkfifo("pipe", 0600) == 0 &&
	      chmod("empty", 04751) == 0 && chmod("locked", 0) == 0 &&
	      utimensat(AT_FDCWD, "empty", times, 0) == 0);

	const struct snapshot *first = take(SNAPSHOT_BEFORE, "a");
	struct snapshot_entry empty = entry_of(first, "empty");
	bool readable = access("locked", R_OK) == 0;
	CHECK(holds_text(first, "dir/a\n\xff", "odd") && holds_text(first, "empty", ""));
	CHECK(holds_text(first, "link", "../outside") && !entry_of(first, "link/secret").mode);
	CHECK(empty.mode == (S_IFREG | 04751) && empty.mtime.tv_sec == -5 &&
	      empty.mtime.tv_nsec == 7);
	CHECK(empty.links == 2 && empty.inode == entry_of(first, "twin").inode);
	CHECK(entry_of(first, "none").mode == (S_IFDIR | 0711));
	CHECK(entry_of(first, "pipe").state == SNAPSHOT_SPECIAL);
	CHECK(entry_of(first, "locked").state == (readable ? SNAPSHOT_STORED : SNAPSHOT_UNREAD));
	CHECK(first->unread == !readable && first->files == 4U + readable);
	CHECK(stat(snapshot_path(store), &st) == 0 && (st.st_mode & ALLPERMS) == 0700);
	CHECK(fstatat(store->dir, "1.snap", &st, 0) == 0 && (st.st_mode & ALLPERMS) == 0600);
}

static void content_of_any_size_comes_back(void)
{
	begin("sizes");
	for (int i = 0; i < 25; i++) {
		auto_buf struct buf bytes = noise(random_below(1U << (i % 20 + 1)) + 1);
		auto_buf struct buf copied = { 0 };
		auto_close int fd = memfd_create("copy", 0);
		size_t start = random_below((uint32_t)bytes.len), rest = bytes.len - start;

		memset(bytes.data + start, 0, i % 3 ? random_below((uint32_t)rest) : rest);
		put("file", bytes.data, bytes.len);

		const struct snapshot *snapshot = take(SNAPSHOT_BEFORE, "a");
		struct snapshot_entry entry = entry_of(snapshot, "file");
		CHECK(holds(snapshot, "file", bytes.data, bytes.len));
		CHECK(snapshot_copy(store, &entry, fd) && lseek(fd, 0, SEEK_SET) == 0 &&
		      read_all(fd, SIZE_MAX, &copied) && copied.len == bytes.len &&
		      memcmp(buf_str(&copied), bytes.data, bytes.len) == 0);
	}
}

static void holes_cost_nothing_and_equal_zeros(void)
{
	auto_free char *zeros = xcalloc(1, 1 << 20);
	auto_close int copy = memfd_create("copy", 0);
	struct stat st;

	begin("holes");
	put_text("huge", "start");
	put_text("sparse", "x");
	*zeros = 'x';
	put("dense", zeros, 1 << 20);
	CHECK(truncate("huge", (off_t)1 << 40) == 0 && truncate("sparse", 1 << 20) == 0);

	const struct snapshot *first = take_with((struct snapshot_request){ .bytes_max = 2 << 20 });
	struct snapshot_entry huge = entry_of(first, "huge"), dense = entry_of(first, "dense"),
			      sparse = entry_of(first, "sparse");
	CHECK(first->added < 200000 && snapshot_same(&dense, &sparse));
	CHECK(snapshot_copy(store, &huge, copy) && fstat(copy, &st) == 0 &&
	      st.st_size == (off_t)1 << 40 && st.st_blocks < 8192);
}

static void sameness_is_by_content_and_mode(void)
{
	struct timespec times[2];
	struct stat st;

	begin("same");
	put_text("a/b/file", "one");
	settle();

	struct snapshot_entry first = entry_of(take(SNAPSHOT_BEFORE, "a"), "a");
	struct snapshot_entry now = entry_of(take(SNAPSHOT_BEFORE, "a"), "a");
	CHECK(snapshot_untouched(&first, &now));
	/* The same size, inode and mtime hide nothing. */
	CHECK(stat("a/b/file", &st) == 0);
	put_text("a/b/file", "two");
	times[0] = times[1] = st.st_mtim;
	CHECK(utimensat(AT_FDCWD, "a/b/file", times, 0) == 0);
	now = entry_of(take(SNAPSHOT_BEFORE, "a"), "a");
	CHECK(!snapshot_same(&first, &now));
	put_text("a/b/file", "one");
	now = entry_of(take(SNAPSHOT_BEFORE, "a"), "a");
	CHECK(snapshot_same(&first, &now) && !snapshot_untouched(&first, &now));

	struct snapshot_request idle = { .kind = SNAPSHOT_DURING,
		                         .run = "a",
		                         .only_if_changed = true };
	CHECK(take_with(idle)->number == 4 && chmod("a/b/file", 0600) == 0);
	CHECK(take_with(idle)->number == 5);
}

static void writes_through_a_mapping_are_seen_after_the_run(void)
{
	begin("mapped");
	put_text("file", "one");
	take(SNAPSHOT_BEFORE, "a");

	auto_close int fd = open("file", O_RDWR);
	char *bytes = mmap(NULL, 3, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	bytes[0] = 'O';
	settle();
	CHECK(holds_text(take(SNAPSHOT_DURING, "a"), "file", "One"));
	take(SNAPSHOT_BEFORE, "b");
	bytes[1] = 'N';
	munmap(bytes, 3);
	CHECK(holds_text(take(SNAPSHOT_AFTER, "a"), "file", "ONe"));
}

static void space_grows_with_the_change(void)
{
	auto_buf struct buf big = noise(1 << 20);

	begin("space");
	put("dir/big", big.data + 1, big.len - 1);
	for (int i = 0; i < 1000; i++) {
		auto_free char *name = xasprintf("dir/%d", i);

		put_text(name, name);
	}
	settle();
	CHECK(take(SNAPSHOT_BEFORE, "a")->added > big.len);
	CHECK(take(SNAPSHOT_BEFORE, "b")->added < 500);
	put_text("dir/500", "changed");
	CHECK(take(SNAPSHOT_BEFORE, "c")->added < 16000);
	CHECK(rename("dir", "moved") == 0 && take(SNAPSHOT_BEFORE, "d")->added < 1000);
	/* A byte at the start shifts all the others. */
	put("moved/big", big.data, big.len);
	CHECK(take(SNAPSHOT_BEFORE, "e")->added < 100000);
	CHECK(store_is_whole() &&
	      holds(snapshot_numbered(store, 5), "moved/big", big.data, big.len));
}

static void git(const char *arguments)
{
	auto_free char *command = xasprintf("git %s >/dev/null", arguments);
	int status;

	if (fork_and_wait(&status))
		_exit(execlp("sh", "sh", "-c", command, NULL));
	CHECK(status == 0);
}

static void only_what_can_be_rebuilt_is_left_out(void)
{
	const char *patterns[] = { "build", "*.cache/", "web/out" };
	const char *gone[] = { "a/build", "x.cache", "web/out" };
	const char *kept[] = { "b/build", "a/web/out", ".git/refs/heads/build", "c/build" };
	struct snapshot_request request = { .run = "a", .rebuildable = { patterns, 3 } };

	begin("left-out");
	git("-c init.defaultBranch=main init");
	git("-c init.defaultBranch=main init c/build");
	for (size_t i = 0; i < ARRAY_LEN(gone) + ARRAY_LEN(kept); i++) {
		auto_free char *path = xasprintf("%s/deep/f", i < 3 ? gone[i] : kept[i - 3]);

		put_text(path, "");
	}
	put_text("build", "a file");
	git("add b");
	for (int round = 0; round < 3; round++) {
		const struct snapshot *snapshot = take_with(request);

		for (size_t i = 0; i < ARRAY_LEN(gone); i++)
			CHECK(entry_of(snapshot, gone[i]).state == SNAPSHOT_LEFT_OUT);
		for (size_t i = 0; i < ARRAY_LEN(kept); i++)
			CHECK(entry_of(snapshot, kept[i]).state == SNAPSHOT_STORED);
		CHECK(snapshot->left_out.len == 3 && holds_text(snapshot, "build", "a file"));
		if (round == 0) {
			git("update-index --split-index");
		} else {
			/* The run's first snapshot still tells. */
			put_text(".git/index", "junk");
			request.kind = SNAPSHOT_AFTER;
		}
	}
}

static void limits_are_checked_before_copying(void)
{
	auto_buf struct buf deep = { 0 };

	begin("limits");
	put_text("small", "x");
	put_noise("data/set/big", 300000);
	CHECK(!snapshot_take(store, &(struct snapshot_request){ .bytes_max = 200000 }) &&
	      errno == EFBIG);
	CHECK(has_suffix(snapshot_excess(store)->largest[0].path, "/limits/data") &&
	      snapshot_space(store) == 0);

	for (int i = 0; i <= SNAPSHOT_DEPTH_MAX; i++)
		buf_puts(&deep, i ? "/d" : "d");
	auto_close int dir = mkdirs_beneath(AT_FDCWD, deep.data, 0700);
	CHECK(dir >= 0);
	const struct snapshot *first = take_with((struct snapshot_request){ .bytes_max = 400000 });
	CHECK(first->unread == 1 && entry_of(first, deep.data).state == SNAPSHOT_UNREAD);
}

static void another_mount_is_passed_over(void)
{
	int status;

	begin("mounts");
	put_text("other/file", "x");
	put_text("bound/covered", "x");
	fflush(stdout);
	if (fork_and_wait(&status)) {
		uid_t user = geteuid();
		gid_t group = getegid();

		/* A bind mount has the same device number as the folder around it. */
		if (unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0 || !userns_map_self(user, group) ||
		    mount("other", "bound", NULL, MS_BIND, NULL) < 0)
			_exit(1);
		take(SNAPSHOT_BEFORE, "a");
		_exit(0);
	}
	reopen();
	CHECK(status == 0 && holds_text(snapshot_numbered(store, 1), "other/file", "x"));
	CHECK(entry_of(snapshot_numbered(store, 1), "bound").state == SNAPSHOT_SPECIAL);
	CHECK(holds_text(take(SNAPSHOT_BEFORE, "b"), "bound/covered", "x"));
}

static void flip_byte(const char *name, off_t offset)
{
	auto_close int fd = openat(store->dir, name, O_RDWR);
	uint8_t byte = 0;

	if (offset < 0)
		offset += lseek(fd, 0, SEEK_END);
	CHECK(pread(fd, &byte, 1, offset) == 1);
	byte ^= 1;
	CHECK(pwrite(fd, &byte, 1, offset) == 1);
}

static void damage_is_found_and_not_passed_on(void)
{
	begin("damage");
	put_noise("file", 50000);
	settle();
	take(SNAPSHOT_BEFORE, "a");
	flip_byte("1.snap", 20000);
	CHECK(!is_whole(snapshot_numbered(store, 1)) && errno == EBADMSG);
	CHECK(strstr(snapshot_error(store), "the copy of 'file' in "));
	take(SNAPSHOT_BEFORE, "b");
	CHECK(store_is_whole());

	/* A listing that survives must not vouch for content that is lost. */
	put_text("other", "x");
	settle();
	take(SNAPSHOT_BEFORE, "c");
	flip_byte("1.snap", -50);
	reopen();
	CHECK(snapshot_damaged(store) == 1 && !snapshot_numbered(store, 1));
	CHECK(is_whole(take(SNAPSHOT_BEFORE, "d")));

	CHECK(replace_file(store->dir, "workspace", "sbx-snapshots 2\n", 16, 0600));
	reopen();
	CHECK(strstr(snapshot_error(store), "is from a newer sbx") && !snapshot_all(store)->len);
	CHECK(!snapshot_take(store, &(struct snapshot_request){ 0 }));
}

static void pruning_frees_space_and_spares_what_undo_needs(void)
{
	begin("prune");
	put_noise("shared", 50000);
	for (const char *run = "abcde"; *run; run++) {
		for (int kind = SNAPSHOT_BEFORE; kind <= SNAPSHOT_AFTER; kind++) {
			put_noise("junk", 50000);
			take(kind, (char[]){ *run, '\0' });
		}
	}

	uint64_t space = snapshot_space(store);
	auto_snapshots struct snapshot_store *reader = snapshot_open(workspace);
	auto_close int held = snapshot_hold(workspace, 4);
	CHECK(snapshot_prune(store, (struct snapshot_limits){ .bytes = space, .age_ms = 3600000 }));
	CHECK(snapshot_all(store)->len == 15);
	CHECK(snapshot_prune(store, (struct snapshot_limits){ .bytes = space - 70000 }));
	check_numbers("1 3 4 6 7 8 9 10 11 12 13 14 15");
	CHECK(snapshot_prune(store, (struct snapshot_limits){ .count = 7 }));
	check_numbers("4 7 9 10 12 13 15");
	CHECK(snapshot_prune(store, (struct snapshot_limits){ .bytes = 1, .count = 1 }));
	CHECK(store_is_whole() && snapshot_space(store) < 9 * 50000UL);
	check_numbers("4 7 9 10 12 13 15");
	CHECK(snapshot_hold(workspace, 1) < 0 && is_whole(take(SNAPSHOT_BEFORE, "f")));

	CHECK(snapshot_prune(store, (struct snapshot_limits){ .everything = true }));
	CHECK(store_is_whole());
	check_numbers("4");
	close_fd(&held);
	CHECK(snapshot_prune(store, (struct snapshot_limits){ .everything = true }));
	CHECK(!path_exists(snapshot_path(store), NULL));

	/* Whoever had the store open can still read all that it listed. */
	snapshot_close(&store);
	store = reader;
	reader = NULL;
	CHECK(is_whole(snapshot_numbered(store, 2)));
}

/* Change the workspace, take snapshots and prune, until killed. */
static pid_t start_churning(int seed)
{
	pid_t child = fork();

	if (child != 0)
		return child;
	for (int round = 0;; round++) {
		auto_free char *run = xasprintf("%d.%d", seed, round);
		auto_free char *name = xasprintf("%d/%d", (seed + round) % 3, round % 5);
		auto_buf struct buf bytes = noise(random_below(40000) + 1);
		auto_close int fd = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0600);

		write_all(fd, run, strlen(run));
		write_all(fd, bytes.data, bytes.len);
		if (round % 4 == 0)
			unlink(name);
		reopen();
		take(SNAPSHOT_BEFORE, run);
		if (!snapshot_prune(store, (struct snapshot_limits){ .count = 4 }))
			_exit(1);
	}
}

static void runs_at_once_and_kills_leave_the_store_whole(void)
{
	begin("kills");
	put_text("0/0", "");
	put_text("1/0", "");
	put_text("2/0", "");
	take(SNAPSHOT_BEFORE, "a");
	for (int round = 0; round < 12; round++) {
		pid_t children[] = { start_churning(2 * round), start_churning(2 * round + 1) };

		usleep(random_below(50000));
		CHECK(store_is_whole());
		for (size_t i = 0; i < ARRAY_LEN(children); i++) {
			kill(children[i], SIGKILL);
			CHECK(child_wait(children[i]) == SIGKILL);
		}
		CHECK(store_is_whole() && snapshot_all(store)->len);
	}
}

static void a_failed_write_leaves_nothing(void)
{
	struct rlimit before;

	begin("full");
	uint64_t space = take(SNAPSHOT_BEFORE, "a")->added;
	put_noise("file", 500000);
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &before);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 100000, before.rlim_max });

	const struct snapshot *failed = snapshot_take(store, &(struct snapshot_request){ 0 });
	setrlimit(RLIMIT_FSIZE, &before);
	CHECK(!failed && skip_prefix(snapshot_error(store), "cannot write a snapshot in "));
	CHECK(store_is_whole() && snapshot_space(store) == space);
	CHECK(is_whole(take(SNAPSHOT_AFTER, "a")));
}

static void version_1_still_opens(void)
{
	static const char *const files[] = { "workspace", "1.pack", "2.snap", "3.snap" };
	auto_buf struct buf numbers = { 0 };

	begin("fixture");
	for (int i = 1; i <= 3000; i++)
		buf_printf(&numbers, "%d\n", i);
	put("numbers", numbers.data, numbers.len);

	struct snapshot_entry today = entry_of(take(SNAPSHOT_BEFORE, "a"), "numbers");
	free(workspace);
	workspace = xstrdup("/srv/project");
	reopen();

	auto_close int dir = mkdirs_beneath(AT_FDCWD, snapshot_path(store), 0700);
	for (size_t i = 0; i < ARRAY_LEN(files); i++) {
		auto_free char *path = xasprintf("tests/fixtures/snapshots-1/%s", files[i]);
		auto_buf struct buf bytes = { 0 };

		CHECK(read_file(source, path, 1 << 20, &bytes) &&
		      replace_file(dir, files[i], bytes.data, bytes.len, 0600));
	}
	CHECK(store_is_whole());
	check_numbers("2 3");

	const struct snapshot *before = snapshot_numbered(store, 2),
			      *after = snapshot_numbered(store, 3);
	struct snapshot_entry then = entry_of(before, "src/numbers"), run = entry_of(before, "run");
	if (!before || !after)
		return;
	CHECK(before->kind == SNAPSHOT_BEFORE && after->kind == SNAPSHOT_AFTER);
	CHECK(streq(before->run, "19b0000000000000") && streq(before->note, "a note"));
	CHECK(strings_contain(&before->left_out, "/srv/project/node_modules"));
	CHECK(holds(before, "src/numbers", numbers.data, numbers.len) &&
	      !entry_of(after, "src").mode);
	CHECK(holds_text(before, "note", "second\n") && holds_text(before, "link", "src/numbers"));
	CHECK(run.mode == (S_IFREG | 0755) && run.links == 2 && run.mtime.tv_nsec == 500000000);
	CHECK(entry_of(before, "sparse").size == 1 << 20);
	/* Content is still cut in the same places, or an undo would see changes that are none. */
	CHECK(then.content.depth == 1 && snapshot_same(&then, &today));
}

int main(void)
{
	auto_free char *name = xasprintf("%s/snapshot-XXXXXX", getenv("TMPDIR") ?: "/tmp");

	source = open(".", O_PATH);
	top = mkdtemp(name) ? realpath(name, NULL) : NULL;
	if (!top)
		return 1;

	auto_free char *state = path_join(top, "state");
	setenv("HOME", top, 1);
	setenv("XDG_STATE_HOME", state, 1);
	umask(022);
	RUN(the_digest_is_sha256);
	RUN(every_kind_of_entry_is_kept_or_passed_over);
	RUN(content_of_any_size_comes_back);
	RUN(holes_cost_nothing_and_equal_zeros);
	RUN(sameness_is_by_content_and_mode);
	RUN(writes_through_a_mapping_are_seen_after_the_run);
	RUN(space_grows_with_the_change);
	RUN(only_what_can_be_rebuilt_is_left_out);
	RUN(limits_are_checked_before_copying);
	RUN(another_mount_is_passed_over);
	RUN(damage_is_found_and_not_passed_on);
	RUN(pruning_frees_space_and_spares_what_undo_needs);
	RUN(runs_at_once_and_kills_leave_the_store_whole);
	RUN(a_failed_write_leaves_nothing);
	RUN(version_1_still_opens);
	snapshot_close(&store);

	auto_close int parent = open(top, O_PATH);
	auto_close int above = openat(parent, "..", O_PATH);
	CHECK(remove_tree(above, path_name(top)));
	return checks_failed != 0;
}
