/* What is accepted for signing has one committer or tagger, to a reader that goes by lines too. */
#include "git/signable.h"

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct signable object;

	if (signable_parse((const char *)data, size, &object))
		return 0;

	auto_free char *text = xstrndup((const char *)data, size);
	const char *header = object.is_tag ? "\ntagger" : "\ncommitter";
	auto_free char *line = xasprintf("%s %s <%s> ", header, object.name, object.email);
	char *end = strstr(text, "\n\n");

	REQUIRE(strlen(text) == size && end);
	REQUIRE(skip_prefix(text, object.is_tag ? "object " : "tree "));
	*end = '\0';

	const char *first = strstr(text, header);
	REQUIRE(first && skip_prefix(first, line) && !strstr(first + 1, header));
	REQUIRE(!strstr(text, "\ngpgsig"));
	REQUIRE(!signable_same_ident("", object.email));
	return 0;
}
