/* What unit tests share: checks that report in TAP, and a seeded generator. */
#pragma once

#include "base/common.h"

static int checks_failed;

#define CHECK(condition)                                                                           \
	((condition) ? (void)0                                                                     \
	             : (void)(checks_failed++,                                                     \
	                      printf("# %s:%d: %s\n", __FILE__, __LINE__, #condition)))

#define CHECK_TEXT(actual, expected) check_text(__FILE__, __LINE__, actual, expected)

static inline void check_text(const char *file, int line, const char *actual, const char *expected)
{
	if (actual && expected ? streq(actual, expected) : actual == expected)
		return;
	checks_failed++;
	printf("# %s:%d: got '%s', expected '%s'\n", file, line, actual ? actual : "(null)",
	       expected ? expected : "(null)");
}

#define RUN(test) run_test(#test, test)

static inline void run_test(const char *name, void (*test)(void))
{
	int before = checks_failed;

	test();
	printf("%s - %s\n", checks_failed == before ? "ok" : "not ok", name);
	fflush(stdout);
}

/* A number below `bound`, from a sequence fixed by $SEED. */
static inline uint32_t random_below(uint32_t bound)
{
	static uint64_t state;

	if (!state) {
		const char *seed = getenv("SEED");

		state = 2 * (seed ? strtoull(seed, NULL, 10) : 1) + 1;
	}
	state = state * 6364136223846793005U + 1442695040888963407U;
	return (uint32_t)(state >> 33) % bound;
}
