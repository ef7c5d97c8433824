/* Preloaded, it makes the monotonic clock run fast, so that a test need not wait for a time limit.
 */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SPEED 20
#define NS_PER_S 1000000000LL

/* NOLINTNEXTLINE(readability-inconsistent-*): the C library's names are reserved. */
int clock_gettime(clockid_t clock, struct timespec *now)
{
	int result = (int)syscall(SYS_clock_gettime, clock, now);

	if (result == 0 && clock == CLOCK_MONOTONIC) {
		long long ns = (long long)now->tv_nsec * SPEED;

		now->tv_sec = now->tv_sec * SPEED + ns / NS_PER_S;
		now->tv_nsec = ns % NS_PER_S;
	}
	return result;
}
