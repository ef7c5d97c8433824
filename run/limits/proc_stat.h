/* The numbers in /proc/PID/stat. */
#pragma once

#include "base/common.h"

/* Numbered as in proc(5). */
enum {
	STAT_PARENT = 4,
	STAT_GROUP,
	STAT_SESSION,
	STAT_FOREGROUND = 8,
	STAT_FLAGS,
	STAT_FIRST_TIME = 14,
	STAT_LAST_TIME = 17,
	STAT_THREADS = 20,
	STAT_EXIT_SIGNAL = 38,
	STAT_FIELDS
};

/* PF_FORKNOEXEC, in STAT_FLAGS. */
#define HAS_NOT_EXECUTED 0x40

/* Fill the fields from STAT_PARENT on. False if the text ends before them. */
bool proc_stat_parse(const char *text, int64_t fields[STAT_FIELDS]);
