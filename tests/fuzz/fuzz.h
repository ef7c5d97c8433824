/* What fuzzers share. */
#pragma once

#include "base/mem.h"

/* Unlike assert(), it cannot be compiled out. */
#define REQUIRE(condition)                                                                         \
	((condition) ? (void)0                                                                     \
	             : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A NUL follows the `len` bytes, which the function may change. */
typedef void fuzz_fn(char *text, size_t len);

struct fuzz_case {
	const char *name;
	fuzz_fn *fn;
	bool contained; /* it is called through contain() */
};

/* The input's first line names a case, which gets the rest. The table ends with a NULL name. */
int run_case(const struct fuzz_case *cases, const uint8_t *data, size_t size);

/*
 * For code that may die(), and that leaves its memory and descriptors to exit(): those are freed
 * afterwards. Anywhere else, die() is a crash.
 */
void contain(fuzz_fn *fn, char *text, size_t len);

/* An empty folder, which is the home directory from the first call on, and is removed at exit. */
const char *scratch(void);
/* Write a file, and the folders that lead to it. `path` is absolute, or below scratch(). */
void put_file(const char *path, const char *bytes, size_t len);
/* The same for text, with scratch() in place of each "@HOME@". */
void put_text(const char *path, const char *text);

/* Is it UTF-8 with no character that steers a terminal or reorders text, newlines apart? */
bool is_inert(const char *text, size_t len);
