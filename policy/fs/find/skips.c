/*
 * Searching the host's stores. Runs outside. A search is kept with the change time of everything
 * that it looked at, since comparing those is several times cheaper than searching again.
 *
 * The kept file is HEADER and then strings that end with a NUL, each with a letter for its type:
 * R and a rule starts a search; S is a change time and a path; F a path that was found; and T ends
 * the search with its time and its counts of names and of logins.
 */
#include "policy/fs/find/skips.h"

#include <ctype.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <time.h>

#include "base/digest.h"
#include "base/dirs.h"
#include "base/fd.h"
#include "base/file_time.h"
#include "base/path.h"
#include "base/text/base64.h"
#include "policy/fs/glob.h"
#include "state/record.h"

#define HEADER "sbx-skips 1\n"
#define KEPT_NAME "overlay-skips"
#define KEPT_SIZE_MAX (64 << 20)
#define DEPTH_MAX 32
/* Of a larger file, this much is read at either end, where tools put their metadata. */
#define END_SIZE (64L << 10)
#define TOKEN_LEN_MIN 8
#define PATH_PARTS_MAX 16
/* A deep search of more names than this is not checked at every start. It rests. */
#define CHECKED_NAMES_MAX 128
#define REST_NS_PER_NAME 200000000LL
/* One that found a login never rests. Past this many names or finds, its folder is left out. */
#define WATCHED_NAMES_MAX 4096
#define LOGINS_MAX 1024
#define FOUND_MAX 4096
/* A folder with more entries to visit than this is shared with so many more threads. */
#define SHARED_NAMES_MIN 128
#define WORKERS 7
#define SHA512_SIZE 64
/* A change this recent may be followed by another with the same time. */
#define TICK_NS 20000000LL

struct search {
	const char *rule;
	int64_t began;
	size_t names, logins;
	strings stamps, found;
};

static VEC(struct search) kept;
static bool kept_changed;

static size_t span(const char *at, const char *end, const char *also)
{
	const char *start = at;

	while (at < end && *at && (isalnum((unsigned char)*at) || strchr(also, *at)))
		at++;
	return (size_t)(at - start);
}

static bool has_any(const char *at, size_t len, int (*is)(int))
{
	while (len && !is((unsigned char)at[len - 1]))
		len--;
	return len;
}

/*
 * Some servers take a token in the path: after "/t/" or "/token/", or bare, as a word of mixed case
 * in one of the first two parts.
 */
static bool path_holds_token(const char *at, const char *end)
{
	bool announced = false;

	for (int part = 0; part < PATH_PARTS_MAX && at < end && *at == '/'; part++) {
		size_t len = span(++at, end, "-_.");
		bool fits = len >= 2UL * TOKEN_LEN_MIN && at + len < end && at[len] == '/' &&
		            has_any(at, len, isdigit);

		if (fits && (announced || (part < 2 && span(at, end, "") == len &&
		                           has_any(at, len, isupper) && has_any(at, len, islower))))
			return true;
		announced = (len == 1 && *at == 't') ||
		            (len == strlen("token") && !memcmp(at, "token", len));
		at += len;
	}
	return false;
}

/* `at` follows "://". A name alone counts if it is long enough for a token, as "git@" is not. */
static bool url_holds_login(const char *at, const char *end)
{
	size_t len = span(at, end, "-._~%!$&*+=:");
	const char *after = at + len;

	if (after < end && *after == '@')
		return memchr(at, ':', len) || len >= 2UL * TOKEN_LEN_MIN;
	return path_holds_token(after, end);
}

bool bytes_hold_login(const char *bytes, size_t len)
{
	static const char *const marks[] = { "://", "Bearer ", "Basic " };
	const char *end = bytes + len;

	for (size_t i = 0; i < ARRAY_LEN(marks); i++) {
		size_t mark_len = strlen(marks[i]);

		for (const char *at = bytes;
		     (at = memmem(at, (size_t)(end - at), marks[i], mark_len));) {
			at += mark_len;
			if (i ? span(at, end, "-._~+/=") >= TOKEN_LEN_MIN
			      : url_holds_login(at, end))
				return true;
		}
	}
	return false;
}

struct walk {
	const struct path_rule *rule;
	const char *dir;
	const struct search *before;
	struct strmap found_before;
	struct search now;
	char *bytes; /* a mapping of its own, since init inherits the heap */
	bool shared; /* other threads are searching too */
};

static void stamp(struct walk *walk, const char *path, const struct stat *st)
{
	int64_t changed = st ? nanoseconds(st->st_ctim) : 0;

	if (changed > walk->now.began - TICK_NS)
		changed = 1;
	if (++walk->now.names <= WATCHED_NAMES_MAX)
		vec_push(&walk->now.stamps,
		         xasprintf("%llx %s", (unsigned long long)changed, path));
}

static bool is_given_up(const struct search *search)
{
	return search->logins > LOGINS_MAX || (search->logins && search->names > WATCHED_NAMES_MAX);
}

/* Whether it is trusted for a while, in place of being checked at each start. */
static bool rests(const struct search *search)
{
	bool deep = skip_prefix(search->rule, "screen") || strstr(search->rule, "/**/");

	return search->logins ? is_given_up(search)
	                      : search->names > (deep ? CHECKED_NAMES_MAX : WATCHED_NAMES_MAX);
}

/* In each of the rule's patterns, between bars, "?" is the digest's next digit and "*" the rest. */
static void add_content(struct walk *walk, const char *hex)
{
	for (const char *c = walk->rule->entry_contents; *c; c += *c == '|') {
		auto_buf struct buf path = { 0 };
		const char *digits = hex;
		struct stat st;

		buf_printf(&path, "%s/", walk->dir);
		for (; *c && *c != '|'; c++)
			if (*c == '*')
				buf_puts(&path, digits);
			else
				buf_add(&path, *c == '?' && *digits ? digits++ : c, 1);
		/* An empty file tells nothing, and many packages share it. */
		if (path_exists(path.data, &st) && st.st_size)
			vec_push(&walk->now.found, path_real(path.data));
	}
}

/* Leave out each file that an entry names by an integrity value, which is "sha512-" and Base64. */
static void add_contents(struct walk *walk, const char *at, const char *end)
{
	static const char mark[] = "sha512-";

	while ((at = memmem(at, (size_t)(end - at), mark, strlen(mark)))) {
		auto_buf struct buf digest = { 0 };
		char hex[2 * SHA512_SIZE + 1];

		at += strlen(mark);
		if (!base64_decode(&digest, at, span(at, end, "+/=")) || digest.len != SHA512_SIZE)
			continue;
		hex_encode(hex, (const uint8_t *)digest.data, digest.len);
		add_content(walk, hex);
	}
}

/* How much of the file is now in walk->bytes, or -1. */
static ssize_t read_ends(struct walk *walk, int dir, const char *name, off_t size)
{
	auto_close int fd = openat(dir, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);

	if (fd < 0)
		return errno == ENOENT ? 0 : -1;
	if (walk->bytes == MAP_FAILED)
		walk->bytes = mmap(NULL, 2 * END_SIZE, PROT_READ | PROT_WRITE,
		                   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ssize_t len = walk->bytes == MAP_FAILED ? -1 : read(fd, walk->bytes, 2 * END_SIZE);
	if (len > 0 && size > 2 * END_SIZE &&
	    pread(fd, walk->bytes + END_SIZE, END_SIZE, size - END_SIZE) < 0)
		return -1;
	return len;
}

static void unmap_bytes(const struct walk *walk)
{
	if (walk->bytes != MAP_FAILED)
		munmap(walk->bytes, 2 * END_SIZE);
}

/* `marks` holds texts between bars. */
static bool holds_mark(const char *bytes, size_t len, const char *marks)
{
	for (size_t mark_len; *marks; marks += mark_len + (marks[mark_len] == '|')) {
		mark_len = strcspn(marks, "|");
		if (mark_len && memmem(bytes, len, marks, mark_len))
			return true;
	}
	return false;
}

static void screen_file(struct walk *walk, int parent, const char *path, const struct stat *st)
{
	const struct search *before = walk->before;
	const char *mark = walk->rule->entry_mark;

	stamp(walk, path, st);
	/* A folder that was moved here brings old times, so only a large store is trusted to them.
	 */
	if (before && before->names > WATCHED_NAMES_MAX && !before->logins &&
	    nanoseconds(st->st_ctim) < before->began - TICK_NS &&
	    !strmap_get(&walk->found_before, path))
		return;

	ssize_t len =
		read_ends(walk, parent, parent == AT_FDCWD ? path : path_name(path), st->st_size);
	bool login = len > 0 && bytes_hold_login(walk->bytes, (size_t)len);
	bool marked = len > 0 && mark && holds_mark(walk->bytes, (size_t)len, mark);

	walk->now.logins += login;
	if (login || marked || len < 0)
		vec_push(&walk->now.found, xstrdup(path));
	if (marked && streq(walk->rule->entry_contents, "."))
		vec_push(&walk->now.found, path_parent(path));
	else if (marked)
		add_contents(walk, walk->bytes, walk->bytes + len);
}

static void visit(struct walk *walk, int parent, const char *path, bool matches, int depth);

/* A folder's entries that a search has to visit. Each thread takes the next one. */
struct children {
	int dir, depth;
	bool matches;
	strings paths;
	atomic_size_t next;
};

static void visit_children(struct walk *walk, struct children *children)
{
	for (size_t i; !is_given_up(&walk->now) && (i = children->next++) < children->paths.len;) {
		const char *path = children->paths.at[i];

		visit(walk, children->dir, path,
		      children->matches ||
		              glob_covers(walk->rule->glob, path_below(walk->dir, path)),
		      children->depth);
	}
}

struct worker {
	pthread_t thread;
	struct walk walk;
	struct children *children;
	int trouble;
};

static void *work(void *data)
{
	struct worker *worker = data;

	visit_children(&worker->walk, worker->children);
	unmap_bytes(&worker->walk);
	worker->trouble = file_trouble;
	return NULL;
}

static void take_strings(strings *to, strings *from)
{
	vec_each(text, from)
		vec_push(to, *text);
	free(from->at);
}

/*
 * The command waits for a search, and that of a large store waits mostly for the disk. So several
 * threads share a wide folder. Each has a walk of its own, and all have ended on return.
 */
static void share_children(struct walk *walk, struct children *children)
{
	struct worker workers[WORKERS];
	size_t started = 0;

	walk->shared = true;
	for (; started < WORKERS; started++) {
		struct worker *worker = &workers[started];

		*worker = (struct worker){ .walk = *walk, .children = children };
		worker->walk.now = (struct search){ .began = walk->now.began };
		worker->walk.bytes = MAP_FAILED;
		if (pthread_create(&worker->thread, NULL, work, worker) != 0)
			break;
	}
	visit_children(walk, children);
	for (struct worker *worker = workers; worker < workers + started; worker++) {
		pthread_join(worker->thread, NULL);
		walk->now.names += worker->walk.now.names;
		walk->now.logins += worker->walk.now.logins;
		take_strings(&walk->now.stamps, &worker->walk.now.stamps);
		take_strings(&walk->now.found, &worker->walk.now.found);
		file_trouble = file_trouble ?: worker->trouble;
	}
	walk->shared = false;
}

static void visit_folder(struct walk *walk, DIR *dir, const char *path, bool matches, int depth)
{
	struct children children = { .dir = dirfd(dir), .depth = depth + 1, .matches = matches };
	const char *glob = walk->rule->glob;

	for (struct dirent *entry; (entry = next_entry(dir));) {
		auto_free char *child = path_join(path, entry->d_name);
		const char *rest = path_below(walk->dir, child);

		if (matches || glob_covers(glob, rest) ||
		    (entry->d_type != DT_REG && glob_passes(glob, rest)))
			vec_push(&children.paths, xstrdup(child));
	}
	if (children.paths.len > SHARED_NAMES_MIN && !walk->shared)
		share_children(walk, &children);
	else
		visit_children(walk, &children);
	vec_each(child, &children.paths)
		free((char *)*child);
	free(children.paths.at);
}

/* `parent` is the open folder that holds `path`, or AT_FDCWD at the top. */
static void visit(struct walk *walk, int parent, const char *path, bool matches, int depth)
{
	const struct path_rule *rule = walk->rule;
	const char *name = parent == AT_FDCWD ? path : path_name(path);
	struct stat st;

	if (note_trouble(fstatat(parent, name, &st, AT_SYMLINK_NOFOLLOW) < 0)) {
		stamp(walk, path, NULL);
		return;
	}
	/* A link stands for what it leads to, which is how some stores name their entries. */
	if (matches && !rule->screens) {
		vec_push(&walk->now.found, rule->takes_folder    ? path_parent(path)
		                           : S_ISLNK(st.st_mode) ? path_real(path)
		                                                 : xstrdup(path));
		return;
	}
	if (matches && S_ISREG(st.st_mode))
		screen_file(walk, parent, path, &st);
	if (!S_ISDIR(st.st_mode))
		return;
	stamp(walk, path, &st);

	auto_dir DIR *dir = depth < DEPTH_MAX ? list_beneath(parent, name) : NULL;
	/* What cannot be searched is left out whole. */
	if (dir)
		visit_folder(walk, dir, path, matches, depth);
	else
		vec_push(&walk->now.found, xstrdup(path));
}

static struct search search_anew(const struct path_rule *rule, const char *dir,
                                 const struct search *before, struct search empty)
{
	struct walk walk = {
		.rule = rule, .dir = dir, .before = before, .now = empty, .bytes = MAP_FAILED
	};

	for (size_t i = 0; before && i < before->found.len; i++)
		*strmap_put(&walk.found_before, before->found.at[i]) = &kept;
	visit(&walk, AT_FDCWD, dir, !rule->glob, 0);
	strmap_free(&walk.found_before, NULL);
	unmap_bytes(&walk);
	return walk.now;
}

static bool is_current(const struct search *search, int64_t now)
{
	if (rests(search))
		return now >= search->began &&
		       now < search->began + (int64_t)search->names * REST_NS_PER_NAME;
	vec_each(line, &search->stamps) {
		char *path;
		int64_t changed = strtoll(*line, &path, 16);

		if (*path != ' ' || changed_at(path + 1) != changed)
			return false;
	}
	return search->stamps.len == search->names && search->names;
}

/* A file that is damaged, or of another version, only costs a new search. */
static void load_kept(void)
{
	static struct buf text;
	auto_free char *path = path_join(own_dir_real(DIR_CACHE), KEPT_NAME);
	int trouble = file_trouble;
	const char *at = record_read(AT_FDCWD, path, HEADER, KEPT_SIZE_MAX, &text);
	struct search search = { 0 };

	file_trouble = trouble;
	for (; at && at + strlen(at) < text.data + text.len; at += strlen(at) + 1) {
		char *rest;

		if (*at == 'R') {
			search = (struct search){ .rule = at + 1 };
		} else if (*at == 'S') {
			vec_push(&search.stamps, at + 1);
		} else if (*at == 'F' && at[1] == '/') {
			vec_push(&search.found, at + 1);
		} else if (*at == 'T' && search.rule) {
			search.began = strtoll(at + 1, &rest, 16) & INT64_MAX / 2;
			search.names = (uint32_t)strtoul(rest, &rest, 16);
			search.logins = strtoul(rest, NULL, 16);
			vec_push(&kept, search);
			search = (struct search){ 0 };
		} else {
			return;
		}
	}
}

strings skips_find(const struct path_rule *rule, const char *dir)
{
	static bool loaded;
	auto_free char *name = xasprintf("%s%s%s %s/%s",
	                                 rule->screens        ? "screen"
	                                 : rule->takes_folder ? "folder"
	                                                      : "skip",
	                                 rule->entry_mark ? rule->entry_mark : "",
	                                 rule->entry_mark ? rule->entry_contents : "", dir,
	                                 rule->glob ? rule->glob : "");
	struct search *search = NULL;
	struct timespec now;

	if (!loaded)
		load_kept();
	loaded = true;
	clock_gettime(CLOCK_REALTIME, &now);
	vec_each(known, &kept)
		if (streq(known->rule, name))
			search = known;
	if (!search || !is_current(search, nanoseconds(now))) {
		struct search fresh = search_anew(
			rule, dir, search,
			(struct search){ .rule = xstrdup(name), .began = nanoseconds(now) });

		if (search)
			*search = fresh;
		else
			search = vec_push(&kept, fresh);
		/* A plain path that is there has nothing to compare, and is looked up each time. */
		kept_changed |= fresh.names > 0;
	}
	if (!is_given_up(search) && search->found.len <= FOUND_MAX)
		return search->found;

	strings whole = { 0 };
	vec_push(&whole, xstrdup(dir));
	return whole;
}

static void put(struct buf *out, char type, const char *text)
{
	buf_putc(out, type);
	buf_add(out, text, strlen(text) + 1);
}

void skips_save(void)
{
	auto_close int dir = kept_changed ? own_dir_try(DIR_CACHE, "") : -1;
	auto_buf struct buf out = { 0 };

	if (dir < 0)
		return;
	buf_puts(&out, HEADER);
	vec_each(search, &kept) {
		auto_free char *end = xasprintf("%llx %zx %zx", (unsigned long long)search->began,
		                                search->names, search->logins);

		put(&out, 'R', search->rule);
		for (size_t i = 0; !rests(search) && i < search->stamps.len; i++)
			put(&out, 'S', search->stamps.at[i]);
		vec_each(path, &search->found)
			put(&out, 'F', *path);
		put(&out, 'T', end);
	}
	replace_file(dir, KEPT_NAME, out.data, out.len, 0600);
}
