/* Hearing and answering the calls that a seccomp filter hands over. Runs in the monitor. */
#pragma once

#include <linux/audit.h>
#include <linux/seccomp.h>

#include "base/common.h"

#ifdef __x86_64__
#define NOTIFY_NATIVE_ARCH AUDIT_ARCH_X86_64
#else
#define NOTIFY_NATIVE_ARCH AUDIT_ARCH_AARCH64
#endif

/* False if there is no call. Once nobody is left to make one, the loop stops watching. */
bool notify_receive(int listener, struct seccomp_notif *call);
/* The call is not made, and gives this errno; with 0 it seems to succeed. */
void notify_answer(int listener, const struct seccomp_notif *call, int error);
/* The kernel makes the call, with whatever its arguments point to by then. */
void notify_let_go(int listener, const struct seccomp_notif *call);
/* Signal the caller, if it still waits for the answer. */
void notify_signal(int listener, const struct seccomp_notif *call, int signal);
/* The name that a process has given itself, or NULL. The caller frees it. */
char *notify_caller_name(pid_t pid);

/*
 * A thread that reads the listener, for a call that must not wait for the monitor's loop. Until a
 * call is read, a signal can make it fail with EINTR.
 */
struct notify_thread {
	int listener;
	int number;    /* of the call that it lets go on at once */
	int passed;    /* an eventfd that counts those */
	int others[2]; /* a pipe, with every other call */
};

/* `thread` must live until exit. False, with errno, on failure. */
bool notify_thread_start(struct notify_thread *thread, int listener, int number);
/* Once others[0] is readable: in place of notify_receive(). */
bool notify_thread_receive(const struct notify_thread *thread, struct seccomp_notif *call);
