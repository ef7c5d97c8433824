/* Whatever is read from a git config can be written, and reads back the same. */
#include "policy/git/config.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_config git_config config = { 0 };

	git_config_parse((const char *)data, size, &config);
	vec_each(entry, &config) {
		auto_config git_config again = { 0 };
		auto_buf struct buf text = { 0 };

		git_config_write(&text, entry->key, entry->value);
		if (!text.len)
			continue;
		REQUIRE(git_config_parse(text.data, text.len, &again) && again.len == 1);
		REQUIRE(streq(again.at[0].key, entry->key));
		REQUIRE(entry->value ? streq(again.at[0].value, entry->value) : !again.at[0].value);
	}
	return 0;
}
