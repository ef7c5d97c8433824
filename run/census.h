/* What a sandbox's processes use, from its own /proc. */
#pragma once

#include "base/mem.h"

struct census {
	uint64_t tasks; /* processes and threads, without init */
	uint64_t cpu_ms;
	uint64_t memory;
};

enum census_depth {
	CENSUS_TASKS,    /* and processor time */
	CENSUS_RESIDENT, /* quick, but counts a shared page once for each process that has it */
	CENSUS_SHARES,   /* counts each page once, by reading the page tables */
};

/* The processes other than init, as the names of their folders. The caller frees the list. */
typedef VEC(pid_t) pids;
pids census_list(int proc);
struct census census_take(int proc, enum census_depth depth);
/* The number after "`name`" at the start of a line, or 0. */
uint64_t number_after(const char *text, const char *name);
