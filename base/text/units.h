/* Sizes and durations, as people write them. */
#pragma once

#include "base/common.h"

#define SIZE_FORM "a size such as 512M or 4G"
#define DURATION_FORM "a duration such as 90s, 30m or 1h30m"

/* A number with K, M, G or T, in powers of 1024, or bytes. Zero and more than 2^50 fail. */
bool parse_size(const char *text, uint64_t *bytes);
/* Numbers with ms, s, m, h or d; one alone is seconds. Zero and more than a year fail. */
bool parse_duration(const char *text, uint64_t *ms);

struct amount_text {
	char text[32];
};

/* Rounded, for people. */
struct amount_text size_text(uint64_t bytes);
struct amount_text duration_text(uint64_t ms);
