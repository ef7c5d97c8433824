/* The threads of a run, found by walking the host's /proc down from its first process. */
#pragma once

#include "base/common.h"

struct family {
	pid_t first; /* the monitor's child */
	/* How many processes at the top are sbx's own: init, and above it perhaps the keeper. */
	int own;
};

struct member {
	pid_t pid, tid;
	bool own;
	/* These are set by member_read(). */
	char state; /* as in proc(5) */
	char name[32];
	pid_t tracer;
	uint64_t blocked, pending; /* signals, of this thread alone */
	uint64_t switches;         /* how often it has left a processor */
};

/*
 * Call `visit` for each thread, before its children are listed. Returns false if one vanished
 * meanwhile: its children have then moved, and may have been missed.
 */
bool family_walk(const struct family *family, void (*visit)(struct member *));
/* Whether /proc lists children, and numbers processes as this one does. */
bool family_is_visible(void);
/* False if it has gone. */
bool member_read(struct member *member);
/* Whether it has a child that has not yet called exec, as the parent of a vfork() does. */
bool member_has_fresh_child(const struct member *member);
/* Whether it is the process of sbx's that looks after an `sbx exec`. Only during a walk. */
bool member_is_exec_leader(const struct member *member);
/* The process group that has the caller's terminal, or would get it at `fg`. 0 if there is none. */
pid_t family_terminal_group(const struct family *family, pid_t job_control);
