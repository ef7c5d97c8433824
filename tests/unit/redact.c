/* Keeping credentials out of receipts. */
#include "base/text/redact.h"

#include "tests/unit/check.h"

static void check_pairs(const char *const (*pairs)[2], size_t count)
{
	strings known = { 0 };

	vec_push(&known, "known-value");
	for (size_t i = 0; i < count; i++) {
		auto_free char *clean = redact(pairs[i][0], &known);

		CHECK_TEXT(clean, pairs[i][pairs[i][1] != NULL]);
	}
	free(known.at);
}

static void credentials_go(void)
{
	static const char *const pairs[][2] = {
		{ "curl https://me:p@ss@a.test/x?k=v&l=w -o out",
		  "curl https://***@a.test/x?*** -o out" },
		{ "curl 'a.test/x?k=v'", "curl 'a.test/x?***'" },
		{ "-H 'Authorization: Bearer abc' next", "-H 'Authorization: ***' next" },
		{ "x-api-key:abc", "x-api-key:***" },
		{ "GITHUB_TOKEN=abc make", "GITHUB_TOKEN=*** make" },
		{ "PASSWORD=\"a b\" make", "PASSWORD=\"***\" make" },
		{ "login --token abc --verbose", "login --token *** --verbose" },
		{ "{\"password\": \"abc\", \"n\": 1}", "{\"password\": \"***\", \"n\": 1}" },
		{ "login --no-password --token abc", "login --no-password *** ***" },
		{ "aknown-valuez known-value", "a***z ***" },
	};

	check_pairs(pairs, ARRAY_LEN(pairs));
}

static void ordinary_text_stays(void)
{
	static const char *const pairs[][2] = {
		{ "make -j4 test" },         { "is the password check right?" },
		{ "echo $? src/token.c" },   { "git clone git@a.test:b/c.git" },
		{ "https://a.test/@scope" }, { "--max-tokens=100" },
	};

	check_pairs(pairs, ARRAY_LEN(pairs));
}

static void a_query_never_survives_its_surroundings(void)
{
	static const char *const bits[] = { " ", "'", "\"", "=",   ":", "/",
		                            "?", "a", "--", "://", "@" };

	for (int round = 0; round < 20000; round++) {
		auto_buf struct buf text = { 0 };

		for (int side = 0; side < 2; side++) {
			for (uint32_t count = random_below(8); count; count--)
				buf_puts(&text, bits[random_below(ARRAY_LEN(bits))]);
			buf_puts(&text, side ? "" : "https://u:HUSH@a.test/p?q=HUSH");
		}

		auto_free char *clean = redact(text.data, &(strings){ 0 });
		CHECK(!strstr(clean, "HUSH"));
	}
}

int main(void)
{
	RUN(credentials_go);
	RUN(ordinary_text_stays);
	RUN(a_query_never_survives_its_surroundings);
	return checks_failed != 0;
}
