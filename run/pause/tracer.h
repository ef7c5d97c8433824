/* Holding a run's threads with ptrace. Only the holder's thread calls these. */
#pragma once

#include "run/pause/family.h"

enum tracer_progress {
	TRACER_FOUND_MORE, /* go on at once */
	TRACER_WAITING,
	TRACER_HOLDS_ALL,
};

/* One walk, which takes hold of what is not yet held. Unless all are, it sets `obstacle`. */
enum tracer_progress tracer_round(const struct family *family, char *obstacle, size_t size);
/* Take the kernel's reports, so that the dead reach their parents. Safe in a signal handler. */
void tracer_collect(void);
/* Undo what the thread's exit does not. That exit lets everything go. */
void tracer_end(const struct family *family);
