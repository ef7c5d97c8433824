/* A verdict on a client's first bytes does not depend on how they were cut. */
#include "net/hello.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *bytes = (const char *)data;
	size_t cut = size ? data[size - 1] % size : 0;
	struct hello whole, part;
	enum protocol early_guess = protocol_guess(bytes, cut);
	enum parse early = hello_parse(bytes, cut, &part),
		   result = hello_parse(bytes, size, &whole);

	REQUIRE(early_guess == PROTOCOL_UNDECIDED || early_guess == PROTOCOL_UNLIKELY ||
	        early_guess == protocol_guess(bytes, size));
	/* Such bytes pass early even to an inspected host, where TLS must be seen whole. */
	REQUIRE(early_guess != PROTOCOL_UNLIKELY || protocol_guess(bytes, size) != PROTOCOL_TLS);
	REQUIRE(early == PARSE_MORE || early == result);
	REQUIRE(early != PARSE_DONE || streq(part.name, whole.name));
	return 0;
}
