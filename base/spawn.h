/* Child processes outside the sandbox. main() has made sure that SIGCHLD is not ignored. */
#pragma once

#include <sys/wait.h>

#include "base/mem.h"

struct child {
	int in, out, err;      /* its standard streams; 0 means /dev/null */
	bool own_session;      /* no terminal, and none of the signals sent to sbx's group */
	bool dies_with_parent; /* by SIGKILL */
};

/*
 * Like fork(), for a child that will run a host program. It starts in the root directory, with
 * sbx's umask, no blocked signal and no other descriptor, or else exits with 126.
 */
pid_t child_start(struct child child);
/* Its wait status, or -1 with errno set. `pid` may be the result of a fork() that failed. */
int child_wait(pid_t pid);

/*
 * Do some work in a short-lived child. Returns true in the child, which must end with _exit().
 * The parent waits, gets child_wait()'s result in `status`, and returns false. Nothing that the
 * child reads reaches the parent's heap or stack, so later forks do not inherit it.
 */
bool fork_and_wait(int *status);
/*
 * Zeroed memory that stays shared across fork(), for such a child's answer. A pointer in it is good
 * only if it leads to a constant. Freeing unmaps it, so it may hold a secret until then.
 */
NEVER_NULL void *shared_alloc(size_t size);
void shared_free(void *memory);
