/* What fuzzers share. */
#pragma once

#include "base/common.h"

/* Unlike assert(), it cannot be compiled out. */
#define REQUIRE(condition)                                                                         \
	((condition) ? (void)0                                                                     \
	             : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
