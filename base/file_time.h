/* Comparing file times. */
#pragma once

#include "base/common.h"

static inline int64_t nanoseconds(struct timespec time)
{
	/* A sandbox can set any time, and the far ones would overflow. */
	const time_t limit = INT64_MAX / 2000000000;

	return (int64_t)(time.tv_sec > limit    ? limit
	                 : time.tv_sec < -limit ? -limit
	                                        : time.tv_sec) *
	               1000000000 +
	       time.tv_nsec;
}

/* When `path` itself last changed in any way, which no one can set; 0 if it is not there. */
static inline int64_t changed_at(const char *path)
{
	struct stat st;

	return lstat(path, &st) == 0 ? nanoseconds(st.st_ctim) : 0;
}
