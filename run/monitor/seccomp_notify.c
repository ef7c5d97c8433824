/* The monitor's end of a seccomp listener. A caller may die at any moment. */
#include "run/monitor/seccomp_notify.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include "base/fd.h"
#include "base/loop.h"

/* Since Linux 6.6: the caller and the reader wake each other on the same processor. */
#define SET_FLAGS SECCOMP_IOW(4, __u64)
#define SYNC_WAKE_UP 1UL

bool notify_receive(int listener, struct seccomp_notif *call)
{
	struct pollfd state = { listener, POLLIN };

	/* With nobody left to call, receiving would block on older kernels. */
	if (poll(&state, 1, 0) > 0 && !(state.revents & POLLIN))
		loop_unwatch(listener);
	memset(call, 0, sizeof(*call));
	return state.revents & POLLIN && ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, call) == 0;
}

void notify_answer(int listener, const struct seccomp_notif *call, int error)
{
	ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND,
	      &(struct seccomp_notif_resp){ call->id, .error = -error });
}

void notify_let_go(int listener, const struct seccomp_notif *call)
{
	ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND,
	      &(struct seccomp_notif_resp){ call->id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE });
}

void notify_signal(int listener, const struct seccomp_notif *call, int signal)
{
	if (call->pid && ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) == 0)
		kill((pid_t)call->pid, signal);
}

char *notify_caller_name(pid_t pid)
{
	auto_free char *file = xasprintf("/proc/%d/comm", pid);
	auto_buf struct buf name = { 0 };

	if (!read_file(AT_FDCWD, file, NAME_MAX, &name))
		return NULL;
	return xstrndup(buf_str(&name), strcspn(buf_str(&name), "\n"));
}

/* It takes no lock and allocates nothing, since the monitor forks while it runs. */
static void *read_calls(void *data)
{
	const struct notify_thread *thread = data;

	for (;;) {
		struct seccomp_notif call = { 0 };
		struct pollfd state = { thread->listener, POLLIN };

		if (ioctl(thread->listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0) {
			/* Either one caller has gone, or all have. */
			if (poll(&state, 1, -1) > 0 && !(state.revents & POLLIN))
				return NULL;
		} else if (call.data.arch == NOTIFY_NATIVE_ARCH && call.data.nr == thread->number) {
			notify_let_go(thread->listener, &call);
			eventfd_write(thread->passed, 1);
		} else if (!write_all(thread->others[1], &call, sizeof(call))) {
			notify_answer(thread->listener, &call, ENOSYS);
		}
	}
}

bool notify_thread_start(struct notify_thread *thread, int listener, int number)
{
	pthread_t started;
	sigset_t all, before;

	*thread = (struct notify_thread){ .listener = listener,
		                          .number = number,
		                          .passed = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC) };
	if (thread->passed < 0 || pipe2(thread->others, O_CLOEXEC) < 0)
		return false;
	ioctl(listener, SET_FLAGS, SYNC_WAKE_UP);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int error = pthread_create(&started, NULL, read_calls, thread);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	errno = error ? error : pthread_detach(started);
	return !errno;
}

bool notify_thread_receive(const struct notify_thread *thread, struct seccomp_notif *call)
{
	return read(thread->others[0], call, sizeof(*call)) == sizeof(*call);
}
