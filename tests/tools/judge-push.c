/*
 * judge-push PATTERN: read a push from standard input, as a server would after its advertisement.
 * Describe it on standard error, and answer with the refusal. An allowed one gets no answer.
 */
#include "net/wire/push.h"

int main(int argc, char **argv)
{
	struct setting pattern = { .value = argv[argc - 1] };
	const struct push_policy push = { .patterns = { .at = &pattern, .len = 1 } };
	auto_push struct push_request request = { 0 };
	auto_buf struct buf bytes = { 0 }, answer = { 0 };
	char block[4096];
	ssize_t got;

	while (push_parse(buf_str(&bytes), bytes.len, &request) == PARSE_MORE) {
		got = read(STDIN_FILENO, block, sizeof(block));
		if (got <= 0)
			return 2;
		buf_add(&bytes, block, (size_t)got);
	}
	fprintf(stderr, "read: refs=%zu options=%zu sha256=%d certified=%d side-band=%d\n",
	        request.commands.len, request.options, request.sha256, request.certified,
	        request.side_band);
	if (push_allowed(&push, &request))
		return 0;
	push_refusal(&push, &request, &answer);
	fwrite(answer.data, 1, answer.len, stdout);
	fflush(stdout);
	while (read(STDIN_FILENO, block, sizeof(block)) > 0)
		continue;
	return 0;
}
