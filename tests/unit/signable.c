/* The text that a sandbox may have signed, and all that only looks like it. */
#include "git/signable.h"

#include "tests/unit/check.h"

#define ID "1111111111111111111111111111111111111111"
#define LONG_ID ID "222222222222222222222222"
#define TREE "tree " ID "\n"
#define AUTHOR "author Other <other@example.test> 1 +0000\n"
#define ME "Me <me@example.test> 2 -0130\n"
#define HEAD TREE AUTHOR "committer " ME
#define TAG "object " ID "\ntype commit\ntag v1\n"

static struct signable object;

static const char *parse(const char *text)
{
	return signable_parse(text, strlen(text), &object);
}

static void commits_and_tags_are_accepted(void)
{
	static const char *const good[] = {
		HEAD "\n\nafter an empty line\n",
		HEAD "\n" ID " is reverted\n",
		HEAD "\nsubject\n\ncommitter Other <other@example.test> 1 +0000",
		"tree " LONG_ID "\nparent " LONG_ID "\nparent " LONG_ID "\n" AUTHOR "committer " ME
		"\nx\n",
		HEAD "encoding latin1\nmergetag object " ID "\n tagger O <o> 1 +0000\n \n x\n"
		     "change-id abc\n\nx\n",
		TAG "tagger " ME "\nx\n",
	};

	for (size_t i = 0; i < ARRAY_LEN(good); i++) {
		CHECK_TEXT(parse(good[i]), NULL);
		CHECK_TEXT(object.name, "Me");
		CHECK_TEXT(object.email, "me@example.test");
	}
	CHECK(object.is_tag && streq(object.title, "v1") && streq(object.object, ID));
}

static void other_text_is_refused_with_its_reason(void)
{
	static const char *const bad[][2] = {
		{ "", "neither" },
		{ "I owe you\n" HEAD "\n", "neither" },
		{ "certificate version 0.1\npusher " ME, "push certificate" },
		{ HEAD "nonce 1\n\n" ID " " ID " refs/heads/main\n", "push certificate" },
		{ TAG "tagger " ME "\n" LONG_ID " " LONG_ID " refs/heads/main\n",
		  "push certificate" },
		{ HEAD "\n", "message is empty" },
		{ HEAD "nonce 1\n\n", "message is empty" },
		{ TAG "tagger " ME "\n", "message is empty" },
		{ "tree " ID "\r\n" AUTHOR "committer " ME "\n", "tree" },
		{ TREE "parent " LONG_ID "\n" AUTHOR "committer " ME "\n", "parent" },
		{ TREE "committer " ME "\n", "author" },
		{ TREE AUTHOR AUTHOR "committer " ME "\n", "committer" },
		{ TREE AUTHOR "committer Me <me@example.test> <o> 2 +0000\n\n", "committer" },
		{ TREE AUTHOR "committer Me <me@example.test> 2 +0000 <o>\n\n", "committer" },
		{ TREE AUTHOR "committer Me<me@example.test> 2 +0000\n\n", "committer" },
		{ HEAD, "header" },
		{ HEAD "committer Other <o> 1 +0000\n\n", "header" },
		{ HEAD "Committer Other <o> 1 +0000\n\n", "header" },
		{ HEAD " Other <o> 1 +0000\n\n", "header" },
		{ HEAD TREE "\n", "header" },
		{ HEAD "gpgsig-sha256 x\n\n", "header" },
		{ "object " ID "\ntype note\ntag v1\ntagger " ME "\n", "object" },
		{ "object " ID "\ntype tag\ntag v 1\ntagger " ME "\n", "name" },
		{ TAG "\nx\n", "tagger" },
		{ TAG "tagger " ME "tagger Other <o> 1 +0000\n\n", "header" },
	};

	for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
		const char *reason = parse(bad[i][0]) ?: "accepted";

		if (!strstr(reason, bad[i][1]))
			CHECK_TEXT(reason, bad[i][1]);
	}
	CHECK(strstr(signable_parse(HEAD "\n", sizeof(HEAD "\n"), &object) ?: "", "NUL"));
}

static void the_size_is_limited(void)
{
	auto_buf struct buf text = { 0 };

	buf_puts(&text, HEAD "\n");
	while (text.len < SIGNABLE_SIZE_MAX)
		buf_putc(&text, 'x');
	CHECK_TEXT(parse(text.data), NULL);
	buf_putc(&text, 'x');
	CHECK_TEXT(parse(text.data), "it is larger than 1 MiB");
}

static void names_compare_as_git_writes_them(void)
{
	CHECK(signable_same_ident(" Me, Jr.", "Me, Jr"));
	CHECK(signable_same_ident("<me@example.test>", "me@example.test"));
	CHECK(!signable_same_ident("me@example.test", "me@example.test.org"));
	CHECK(!signable_same_ident(".", ""));
}

int main(void)
{
	RUN(commits_and_tags_are_accepted);
	RUN(other_text_is_refused_with_its_reason);
	RUN(the_size_is_limited);
	RUN(names_compare_as_git_writes_them);
	return checks_failed != 0;
}
