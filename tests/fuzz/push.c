/* What is allowed holds no command that git's more lenient reader would find and sbx has not. */
#include "net/wire/push.h"
#include "tests/fuzz/fuzz.h"

/* As read_head_info() in receive-pack.c, without certificates: each packet up to the first flush.
 */
static void compare_with_git(const char *bytes, const struct push_request *request)
{
	size_t count = 0;

	for (size_t at = 0;;) {
		char digits[5] = "";

		memcpy(digits, bytes + at, 4);

		size_t size = strtoul(digits, NULL, 16);
		if (!size)
			break;

		auto_free char *line =
			xstrndup(bytes + at + 4, size - 4 - (bytes[at + size - 1] == '\n'));
		at += size;
		if (skip_prefix(line, "shallow "))
			continue;
		REQUIRE(count < request->commands.len);
		REQUIRE(streq(strchr(strchr(line, ' ') + 1, ' ') + 1,
		              request->commands.at[count++].ref));
	}
	REQUIRE(count == request->commands.len);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct setting pattern = { .value = "agent/*", .from.file = "--push" };
	const struct push_policy push = { .patterns = { .at = &pattern, .len = 1 } };
	const char *bytes = (const char *)data;
	auto_push struct push_request whole = { 0 }, part = { 0 };
	auto_buf struct buf answer = { 0 };
	enum parse early = push_parse(bytes, size ? data[size - 1] * size / 256 : 0, &part);
	enum parse result = push_parse(bytes, size, &whole);

	REQUIRE(early == PARSE_MORE || (early == result && part.size == whole.size));
	if (result == PARSE_MORE)
		return 0;
	REQUIRE(whole.size <= size);
	if (result == PARSE_DONE && !whole.certified)
		compare_with_git(bytes, &whole);

	bool allowed = push_allowed(&push, &whole);
	REQUIRE(!allowed || result == PARSE_DONE);
	vec_each(command, &whole.commands)
		REQUIRE(!allowed || (skip_prefix(command->ref, "refs/heads/agent/") &&
		                     !strstr(command->ref, "..")));
	if (push_event_count(&whole))
		REQUIRE((push_event(&push, &whole, 0).verdict == NET_ALLOWED) == allowed);
	if (!allowed)
		push_refusal(&push, &whole, &answer);
	return 0;
}
