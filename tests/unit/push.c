/* Remotes' URLs, the start of a push, and the decision on each ref. */
#include "net/wire/push.h"

#include "tests/unit/check.h"

#define ZERO "0000000000000000000000000000000000000000"
#define ID "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
#define CREATE ZERO " " ID " "
#define GOOD CREATE "refs/heads/agent/x"
#define BEGIN "-----BEGIN SSH SIGNATURE-----\n"
#define CERT "push-cert| report-status", "certificate version 0.1\n", "nonce 1\n", "\n"
#define LINES(...) ((const char *[]){ __VA_ARGS__, NULL })

/* One packet for each line, in which "|" stands for a NUL. An empty line is a flush. */
static void put_lines(struct buf *out, const char *const *lines)
{
	for (; *lines; lines++) {
		buf_printf(out, "%04zx", **lines ? strlen(*lines) + 4 : 0);
		for (const char *at = *lines; *at; at++)
			buf_putc(out, (char)(*at == '|' ? '\0' : *at));
	}
}

static const char *problem_in(const struct buf *bytes)
{
	auto_push struct push_request request = { 0 };

	return push_parse(bytes->data, bytes->len, &request) == PARSE_MORE ? "more"
	       : request.problem                                           ? request.problem
	                                                                   : "none";
}

static const char *problem_of(const char *const *lines)
{
	auto_buf struct buf bytes = { 0 };

	put_lines(&bytes, lines);
	return problem_in(&bytes);
}

static void a_push_is_done_only_at_its_pack(void)
{
	auto_push struct push_request request = { 0 };
	auto_buf struct buf bytes = { 0 };

	put_lines(&bytes, LINES("shallow " ID "\n", GOOD "| report-status push-options",
	                        CREATE "refs/tags/v1\n", "", "ci.skip", ""));

	size_t size = bytes.len;
	buf_puts(&bytes, "PACK");
	for (size_t len = 0; len < size; len++)
		CHECK(push_parse(bytes.data, len, &request) == PARSE_MORE);
	CHECK(push_parse(bytes.data, bytes.len, &request) == PARSE_DONE);
	CHECK(request.size == size && request.commands.len == 2 && request.options == 1);
	CHECK_TEXT(request.commands.at[1].ref, "refs/tags/v1");
	CHECK(push_parse("0000" GOOD, 20, &request) == PARSE_DONE);
	CHECK(request.size == 4 && !request.commands.len);
}

static void what_a_server_could_read_otherwise_is_refused(void)
{
	static const char *const lengths[] = { "0001", "0002", "0004", "fff1",
		                               "+00a", " 00a", "0x0a" };
	const struct {
		const char *const *lines, *problem;
	} cases[] = {
		{ LINES(GOOD, ""), "none" },
		{ LINES(CERT, GOOD "\n", BEGIN, "AAAA\n", "push-cert-end\n", ""), "none" },
		{ LINES(GOOD "\n" CREATE "refs/heads/main", ""), "control character" },
		{ LINES(GOOD " refs/heads/main", ""), "blank" },
		{ LINES(GOOD, GOOD "| push-options", ""), "NUL" },
		{ LINES(GOOD "| push-options=1", ""), "push-options a value" },
		{ LINES(GOOD "| a|b", ""), "capabilities" },
		{ LINES(GOOD "| object-format=sha256", ""), "object ids" },
		{ LINES(GOOD, "shallow " ID, ""), "object ids" },
		{ LINES("shallow " ID "| push-options", ""), "shallow" },
		{ LINES(CREATE, ""), "empty" },
		{ LINES(GOOD, "push-cert", ""), "object ids" },
		{ LINES("push-cert|", "nonce 1\n\n" CREATE "refs/heads/main\n", ""), "newline" },
		{ LINES("push-cert|", "nonce 1", "\n", ""), "no end" },
		{ LINES(CERT, GOOD "\n", BEGIN, "AAAA\n", BEGIN), "wrong place" },
		{ LINES("push-cert|", "\n", GOOD "\n", BEGIN, "push-cert-end\n", ""), "version" },
		{ LINES(CERT, GOOD "\n", BEGIN, "\n", CREATE "refs/heads/main\n"), "a command" },
		{ LINES(CERT, GOOD "\n", "push-cert-end\n", ""), "no signature" },
		{ LINES(CERT, GOOD "\n", BEGIN, ""), "no end" },
		{ LINES(CERT, GOOD "\n", BEGIN, "push-cert-end\n", GOOD, ""), "beside" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		if (!strstr(problem_of(cases[i].lines), cases[i].problem))
			CHECK_TEXT(problem_of(cases[i].lines), cases[i].problem);
	for (size_t i = 0; i < ARRAY_LEN(lengths); i++)
		CHECK_TEXT(problem_in(&(struct buf){ .data = (char *)lengths[i], .len = 4 }),
		           "a packet's length is not valid");
}

static const char *problem_of_many(const char *const *first, const char *line, size_t count)
{
	auto_buf struct buf bytes = { 0 };

	put_lines(&bytes, first);
	while (count--)
		put_lines(&bytes, LINES(line));
	put_lines(&bytes, LINES(""));
	return problem_in(&bytes);
}

static void counts_and_sizes_are_bounded(void)
{
	CHECK_TEXT(problem_of_many(LINES(GOOD), GOOD, 999), "none");
	CHECK_TEXT(problem_of_many(LINES(GOOD), GOOD, 1000), "it has more than 1000 refs");
	CHECK_TEXT(problem_of_many(LINES(GOOD "| push-options", ""), "o", 100), "none");
	CHECK_TEXT(problem_of_many(LINES(GOOD "| push-options", ""), "o", 101),
	           "it has more than 100 options");
	CHECK_TEXT(problem_of_many(LINES("shallow " ID), "shallow " ID, 20000), "none");
	CHECK_TEXT(problem_of_many(LINES("shallow " ID), "shallow " ID, 21000),
	           "it has more than 1 MiB before its pack");
}

static void a_wildcard_covers_only_plain_branches(void)
{
	static const char *const refused[][2] = {
		{ "trunk", "default branch" },
		{ "Trunk", "default branch" },
		{ ":x", "deleted" },
		{ "refs/tags/v1", "only branches" },
		{ "refs/for/trunk", "only branches" },
		{ "refs/heads/refs/heads/trunk", "mistaken" },
		{ "HEAD", "mistaken" },
		{ "-x", "mistaken" },
		{ "a/../trunk", "not a valid" },
		{ "trunk/", "not a valid" },
		{ "/trunk", "not a valid" },
		{ "trunk.lock", "not a valid" },
	};
	struct setting patterns[] = { { .value = "*" }, { .value = "trunk" } };
	const char *name = "trunk";
	struct push_policy push = { .patterns = { .at = patterns, .len = 1 },
		                    .default_branches = { .at = &name, .len = 1 } };

	for (size_t i = 0; i < ARRAY_LEN(refused); i++) {
		struct push_decision decision = push_decide_name(&push, refused[i][0]);

		CHECK(!decision.allowed && strstr(decision.why, refused[i][1]));
	}
	CHECK(push_decide_name(&push, "a/b/caf\xc3\xa9").allowed);
	push.patterns.len = 2;
	CHECK(push_decide_name(&push, "trunk").allowed);
	CHECK(!push_decide_name(&push, ":trunk").allowed);
}

static void urls_are_split_as_git_does(void)
{
	static const char *const cases[][2] = {
		{ "https://me:pw@h.test/a/b.git/",
		  "me h.test 443 /a/b.git https://h.test/a/b.git/" },
		{ "https://h.test:8443/a%20b", "- h.test 8443 /a%20b " },
		{ "git@h.test:a/b.git", "git h.test 0 a/b.git " },
		{ "alias:/srv/b", "- alias 0 /srv/b " },
		{ "git@[::1]:b", "git ::1 0 b " },
		{ "ssh://git@h.test:2222/~me/b", "git h.test 2222 ~me/b " },
		{ "git+ssh://[::1]:22/b", "- ::1 22 /b " },
		{ "http://h.test/a", "its protocol is not encrypted" },
		{ "./a:b", "it is a local path" },
		{ "file:///a", "it is a local path" },
		{ "ext::sh", "it needs a remote helper" },
		{ "ssh://-oProxyCommand/a", "its host is not valid" },
		{ "-o@h.test:a", "its user name has" },
		{ "h.test:-a", "its path has unusual" },
		{ "h.test:a';b", "its path has unusual" },
		{ "https://h.test/a/**", "its path has unusual" },
		{ "https://h.test#@evil.test/a", "its path has unusual" },
		{ "https://h.test/a/../b", "its path has an empty" },
		{ "https://h.test:65536/a", "its port is not valid" },
		{ "https://h.test/", "it names no repository" },
	};
	static struct git_url urls[ARRAY_LEN(cases)];

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct git_url *url = &urls[i];
		const char *problem = git_url_parse(cases[i][0], url);
		auto_free char *got =
			problem ? xstrdup(problem)
				: xasprintf("%s %s %u %s %s", url->user ?: "-", url->host,
		                            url->port, url->path, url->text);

		if (!skip_prefix(got, cases[i][1]))
			CHECK_TEXT(got, cases[i][1]);
	}
}

int main(void)
{
	RUN(a_push_is_done_only_at_its_pack);
	RUN(what_a_server_could_read_otherwise_is_refused);
	RUN(counts_and_sizes_are_bounded);
	RUN(a_wildcard_covers_only_plain_branches);
	RUN(urls_are_split_as_git_does);
	return checks_failed != 0;
}
