/* Watching directories. Runs in the supervisor; a sandbox decides how often the events come. */
#include "run/watch.h"

#include <signal.h>

#include "base/fd.h"
#include "run/run.h"

/* The C library keeps the first real-time signals, and programs use those that follow. */
#define WATCH_SIGNAL (SIGRTMAX - 1)

struct watch {
	int fd, events;
	loop_fn *fn;
	void *data;
};

static VEC(struct watch) watches;

/* One event for each arming, so that a flood cannot fill the signal queue. */
static bool arm(const struct watch *watch)
{
	return fcntl(watch->fd, F_SETSIG, WATCH_SIGNAL) == 0 &&
	       fcntl(watch->fd, F_NOTIFY, watch->events) == 0;
}

/* Plain SIGIO comes when the user's signal queue is full, and names no descriptor. */
static void on_event(const struct signalfd_siginfo *info)
{
	vec_each(watch, &watches) {
		if (watch->fd >= 0 && (info->ssi_signo == SIGIO || watch->fd == info->ssi_fd)) {
			arm(watch);
			loop_timer(0, watch->fn, watch->data);
		}
	}
}

int watch_open(int base, const char *dir, int events, loop_fn *fn, void *data)
{
	struct watch watch = { open_beneath(base, dir, O_RDONLY | O_DIRECTORY, 0), events, fn,
		               data };

	run_on_signal(WATCH_SIGNAL, on_event);
	run_on_signal(SIGIO, on_event);
	if (watch.fd < 0 || !arm(&watch)) {
		close_fd(&watch.fd);
		return -1;
	}
	vec_each(slot, &watches)
		if (slot->fd < 0)
			return (*slot = watch).fd;
	return vec_push(&watches, watch)->fd;
}

void watch_close(int *fd)
{
	vec_each(watch, &watches)
		if (watch->fd == *fd)
			watch->fd = -1;
	close_fd(fd);
}
