/*
 * Locks between runs of sbx. `how` is LOCK_SH or LOCK_EX, with LOCK_NB not to wait; a lock that
 * another holds then gives EWOULDBLOCK. A signal does not end a wait.
 *
 * The kind of lock on a stored file is part of its format, since flock() and POSIX locks do not see
 * each other and two releases may run at once. On NFS, LOCK_EX needs a descriptor that can write.
 */
#pragma once

#include <sys/file.h>

#include "base/common.h"

/* flock(): children share the lock, and it ends when the last copy of the descriptor is closed. */
bool lock_take(int fd, int how);
/* Try for LOCK_EX. False only if another holds it, so work goes on where there are no locks. */
bool lock_unless_busy(int fd);
/* Unlock now, even though a child may still have the descriptor. */
void lock_release(int fd);
/*
 * open_beneath(), then lock; or -1. A new file has mode 0600. What a run keeps locked while it
 * lives is abandoned if this succeeds with LOCK_EX | LOCK_NB.
 */
int lock_open(int dir, const char *path, int flags, int how);
/* False if a cleaner removed the file before the caller had the lock, which then guards nothing. */
bool lock_is_linked(int fd);
/*
 * Create a file and wait for LOCK_EX; start again if a cleaner removes it in between. Where there
 * are no locks, the file is returned without one.
 */
int lock_create(int dir, const char *name);

/*
 * A POSIX lock on the byte that the digest of `key` picks, so that one empty file serves any number
 * of names; or on the whole file if `key` is NULL. LOCK_UN unlocks. No child inherits the lock, and
 * closing any descriptor of the file ends all that the process has on it.
 */
bool lock_posix(int fd, const char *key, int how);
/*
 * 1 if another process has a POSIX lock in the way of `how`, 0 if none has, -1 on failure. `*pid`
 * is not above 0 without a holder, or if that is in another namespace or on another machine.
 */
int lock_posix_holder(int fd, const char *key, int how, pid_t *pid);
