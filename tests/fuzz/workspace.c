/*
 * What a sandbox can leave in a workspace for sbx to read: git's files, and names that globs meet.
 */
#include <pthread.h>
#include <regex.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "base/path.h"
#include "git/discover.h"
#include "git/history.h"
#include "git/index.h"
#include "git/refs.h"
#include "git/tips.h"
#include "policy/fs/glob.h"
#include "tests/fuzz/fuzz.h"
#include "work/review/git/roles.h"
#include "work/tree/protect.h"

#define GLOB_LEN_MAX 60
#define OBJECT "1111111111111111111111111111111111111111"

/* Fit for git's command line and for a path: git-check-ref-format(1), said another way. */
static void require_ref_name(const char *name)
{
	static regex_t form;
	static bool compiled;

	compiled = compiled || regcomp(&form, "^refs(\\.?/(\\.?[^/.~^:?*[\\\x01- \x7f])+)+$",
	                               REG_EXTENDED | REG_NOSUB) == 0;
	REQUIRE(compiled && regexec(&form, name, 0, NULL, 0) == 0);
	REQUIRE(!strstr(name, "/.") && !strstr(name, "@{") && !has_suffix(name, ".lock"));
}

/* Each ref that is read is well formed, stands in the text, and can be found again. */
static void packed(char *text, size_t len)
{
	auto_free char *git_dir = path_join(scratch(), "packed");
	auto_refs ref_list list = { 0 };
	size_t spaces = 0;
	bool plain = refs_parse(text, &list);

	vec_each(ref, &list) {
		auto_free char *line = xasprintf("%s %s", ref->object, ref->name);

		require_ref_name(ref->name);
		if (ref->target)
			require_ref_name(ref->target);
		REQUIRE(strstr(text, line) && refs_get(&list, ref->name));
		REQUIRE(!plain ||
		        (!ref->target && (ref == list.at || strcmp(ref[-1].name, ref->name) < 0)));
	}
	/* In a text that is called plain, git finds no ref that was passed over here. */
	for (const char *at = text + (*text == '#' ? strcspn(text, "\n") : 0); *at; at++)
		spaces += *at == ' ';
	REQUIRE(!plain || spaces == list.len);
	put_file("packed/packed-refs", text, len);

	auto_free char *found = refs_read(git_dir, "refs/heads/main");
	REQUIRE(same_object(found, refs_get(&list, "refs/heads/main")));
}

/* A damaged loose ref is no ref, and does not let an older packed one show. */
static void loose(char *text, size_t len)
{
	auto_free char *git_dir = path_join(scratch(), "loose");
	auto_refs ref_list list = { 0 };

	put_text("loose/packed-refs", OBJECT " refs/heads/a\n" OBJECT " refs/heads/b\n");
	put_file("loose/refs/heads/a", text, len);

	bool plain = refs_read_all(git_dir, (const char *[]){ "refs/heads/", NULL }, &list);
	auto_free char *found = refs_read(git_dir, "refs/heads/a");
	const char *target = list.len ? list.at[0].target : NULL;

	if (target)
		require_ref_name(target);
	REQUIRE(target ? !found : same_object(found, refs_get(&list, "refs/heads/a")));
	REQUIRE(!plain || found || same_object(target, "refs/heads/b"));
	REQUIRE(!found || (skip_prefix(text, found) && strlen(found) >= 40 &&
	                   !found[strspn(found, "0123456789abcdef")]));
}

static void make_git_dir(const char *dir)
{
	static const char *const files[] = { "HEAD", "objects/x", "refs/x" };

	for (size_t i = 0; i < ARRAY_LEN(files); i++)
		put_text(xasprintf("%s/%s", dir, files[i]), "");
}

/*
 * The workspace's .git, then the commondir, gitdir and config of a git directory in it, between
 * NULs. They lead to no repository outside but the one that has this workspace as a worktree.
 */
static void pointers(char *text, size_t len)
{
	static const char *const files[] = { "work/.git", "work/git/commondir", "work/git/gitdir",
		                             "work/git/config" };
	static bool made;
	const char *top = path_join(scratch(), "work"), *end = text + len;

	if (!made) {
		make_git_dir("work/git");
		make_git_dir("main");
		make_git_dir("other");
		put_text("main/worktrees/work/commondir", "../..\n");
		put_text("main/worktrees/work/gitdir", "@HOME@/work/.git\n");
		put_text("other/worktrees/else/commondir", "../..\n");
		put_text("other/worktrees/else/gitdir", "@HOME@/else/.git\n");
		made = true;
	}
	for (size_t i = 0; i < ARRAY_LEN(files); i++) {
		put_text(files[i], text);
		text += strlen(text) + (text + strlen(text) < end);
	}

	struct repo repo = repo_open(top);
	REQUIRE(!repo.git_dir == !repo.common_dir && !(repo.git_dir && repo.doubt));
	REQUIRE(!repo.git_dir ||
	        (path_below(top, repo.git_dir) && path_below(top, repo.common_dir)) ||
	        (streq(repo.git_dir, path_join(scratch(), "main/worktrees/work")) &&
	         streq(repo.common_dir, path_join(scratch(), "main"))));
}

static bool digest_of(const char *bytes, size_t len, struct digest *digest)
{
	auto_free char *path = path_join(scratch(), "index");

	put_file(path, bytes, len);

	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
	return index_digest(fd, digest);
}

/* An index has a digest only if it is whole. The digest leaves out the first entry's times. */
static void staged(char *text, size_t len)
{
	enum {
		TIMES = 12,
		TIMES_END = TIMES + 16
	};
	struct digest first, again;

	if (!digest_of(text, len, &first)) {
		REQUIRE(!*first.hex);
	} else if (text[TIMES - 1] && len > TIMES_END) {
		memset(text + TIMES, 0x55, TIMES_END - TIMES);
		REQUIRE(digest_of(text, len, &again) && streq(again.hex, first.hex));
	}
}

/* A run finds a glob's matches by walking, and a review by each name alone. They must agree. */
static void glob(char *text, size_t len)
{
	static const char *const files[] = { ".env",     "a/.env.local", "a/a/a/b", "a/b/key.pem",
		                             "[id]/a.c", "b/*",          "b/\\x",   "b/a b" };
	static bool made;
	const char *top = path_join(scratch(), "tree"), *pattern = path_join("/", text) + 1;
	struct path_rule rule = { PATH_PROTECT, top, pattern, .from.file = "" };
	protected_path_list paths = { 0 };
	const struct protection protection = { .workspace = top, .paths = &paths };

	for (size_t i = 0; !made && i < ARRAY_LEN(files); i++)
		put_text(path_join(top, files[i]), "");
	made = true;
	if (!*pattern || len > GLOB_LEN_MAX)
		return;
	vec_push(&paths, (struct protected_path){ top, pattern, true });

	struct error error = { 0 };
	glob_matches matches = glob_expand(&rule, 1, &error);
	if (error.text)
		return;
	for (size_t i = 0; i < ARRAY_LEN(files); i++) {
		struct change change = { path_join(top, files[i]), .held.mode = S_IFREG };
		bool matched = false;

		vec_each(match, &matches)
			matched = matched || path_below(match->path, change.path);
		REQUIRE(is_protected(&protection, &change) == matched);
	}
}

/* Whichever file the text is in, each tip is a name that stands in it. */
static void tips(char *text, size_t len)
{
	auto_free char *git_dir = path_join(scratch(), "tips");
	auto_buf struct buf list = { 0 };

	put_file("tips/HEAD", text, len);
	put_file("tips/packed-refs", text, len);
	put_file("tips/logs/HEAD", text, len);
	tips_read(git_dir, strlen(OBJECT) / 2, &list);
	for (char *rest = list.data, *line; (line = strsep(&rest, "\n")) && rest;)
		REQUIRE(strlen(line) == strlen(OBJECT) && is_object_name(line) &&
		        strcasestr(text, line));
}

/* In place of `git cat-file --batch`. */
static struct object {
	struct digest name;
	struct buf reply;
} objects[2];

static const char *set_object(struct object *object, const char *type, const char *bytes,
                              size_t len)
{
	auto_buf struct buf whole = { 0 };

	buf_printf(&whole, "%s %zu", type, len);
	buf_putc(&whole, '\0');
	buf_add(&whole, bytes, len);
	object->name = digest_sha1(whole.data, whole.len);
	buf_truncate(&object->reply, 0);
	buf_printf(&object->reply, "%s %s\n", object->name.hex, whole.data);
	buf_add(&object->reply, bytes, len);
	buf_putc(&object->reply, '\n');
	return object->name.hex;
}

static void *serve_objects(void *fd)
{
	FILE *requests = fdopen(*(int *)fd, "r");

	for (char line[128]; fgets(line, sizeof(line), requests);) {
		struct buf reply = { .data = (char *)"x missing\n", .len = strlen("x missing\n") };

		for (size_t i = 0; i < ARRAY_LEN(objects); i++)
			if (skip_prefix(line, objects[i].name.hex))
				reply = objects[i].reply;
		REQUIRE(write_all(fileno(requests), reply.data, reply.len));
	}
	fclose(requests);
	return NULL;
}

/* A file that history holds at `tip` is listed as brought by it, unless the listing fails. */
static bool walk_from(const char *tip)
{
	static int ends[2] = { -1, -1 };
	static const char file[] = "100644 " OBJECT "\0.envrc";
	auto_free char *line = xasprintf("%s\n", tip);
	struct history_change change = {
		.old_tips = "", .new_tips = line, .names = ".e*\n", .staged = ""
	};
	auto_buf struct buf brought = { 0 };
	pthread_t server;

	if (ends[0] < 0)
		REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 &&
		        pthread_create(&server, NULL, serve_objects, &ends[1]) == 0 &&
		        pthread_detach(server) == 0);

	bool whole = history_list_brought(ends[0], &change, &brought);
	bool holds = history_holds(ends[0], line, ".envrc", file);
	REQUIRE(!holds || !whole || memmem(buf_str(&brought), brought.len, file, sizeof(file)));
	return holds;
}

static void tree(char *text, size_t len)
{
	auto_free char *body = xasprintf("tree %s\n", set_object(&objects[0], "tree", text, len));

	if (walk_from(set_object(&objects[1], "commit", body, strlen(body))))
		REQUIRE(memmem(text, len, " .envrc", sizeof(" .envrc")));
}

/* The text is read as a commit and as a tag. Neither holds a file unless it names the tree. */
static void commit(char *text, size_t len)
{
	char entry[sizeof("100644 .envrc") + sizeof(OBJECT) / 2] = "100644 .envrc";

	memset(entry + sizeof("100644 .envrc"), 0x11, sizeof(OBJECT) / 2);

	const char *name = set_object(&objects[0], "tree", entry, sizeof(entry));
	REQUIRE(!walk_from(set_object(&objects[1], "commit", text, len)) || strstr(text, name));
	REQUIRE(!walk_from(set_object(&objects[1], "tag", text, len)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct fuzz_case cases[] = {
		{ "packed", packed }, { "loose", loose },     { "pointers", pointers, true },
		{ "staged", staged }, { "glob", glob, true }, { "tips", tips },
		{ "tree", tree },     { "commit", commit },   { 0 },
	};

	return run_case(cases, data, size);
}
