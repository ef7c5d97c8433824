/* Sizes and durations. */
#include "base/text/units.h"

#include "tests/unit/check.h"

static uint64_t size(const char *text)
{
	uint64_t bytes;

	return parse_size(text, &bytes) ? bytes : 0;
}

static uint64_t duration(const char *text)
{
	uint64_t ms;

	return parse_duration(text, &ms) ? ms : 0;
}

static void usual_forms_are_read(void)
{
	CHECK(size("100") == 100);
	CHECK(size("2k") == 2048);
	CHECK(size("20MB") == 20 << 20);
	CHECK(size("1.5 GiB") == 3 << 29);
	CHECK(size("1T") == 1ULL << 40);
	CHECK(duration("90") == 90000);
	CHECK(duration("250ms") == 250);
	CHECK(duration("0.3s") == 300);
	CHECK(duration("1h30m") == 5400000);
	CHECK(duration("2d") == 172800000);
}

static void anything_else_fails(void)
{
	static const char *const bad[] = { "",
		                           "0",
		                           "-1",
		                           "+1",
		                           "1e3",
		                           "inf",
		                           "0x10",
		                           "1,5",
		                           "1.",
		                           ".5",
		                           "M",
		                           "1 2",
		                           "1X",
		                           "1h30",
		                           "1MM",
		                           "1min",
		                           "0.0",
		                           " 1",
		                           "99999999999999999999999" };

	for (size_t i = 0; i < ARRAY_LEN(bad); i++)
		CHECK(!size(bad[i]) && !duration(bad[i]));
	CHECK(!size("2000T"));
	CHECK(!duration("400d"));
	CHECK(!duration("5M"));
}

static void text_reads_back_nearly_the_same(void)
{
	for (int round = 0; round < 10000; round++) {
		uint64_t amount = 1 + ((uint64_t)random_below(1 << 30) >> random_below(30));
		uint64_t bytes = size(size_text(amount).text);
		uint64_t ms = duration(duration_text(amount).text);

		CHECK(bytes * 100 >= amount * 94 && bytes * 100 <= amount * 106);
		CHECK(ms * 100 >= amount * 90 && ms <= amount);
	}
}

int main(void)
{
	RUN(usual_forms_are_read);
	RUN(anything_else_fails);
	RUN(text_reads_back_nearly_the_same);
	return checks_failed != 0;
}
