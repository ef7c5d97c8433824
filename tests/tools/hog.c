/*
 * A bounded program that uses what it is told to, for testing limits. Its steps run in order:
 *
 *   take MIB    touch that much private memory     share MIB  the same, in a shared mapping
 *   reserve MIB map that much and leave it alone   spin MS    use that much processor time
 *   fork N      start N children that wait         thread N   start N threads that wait
 *   spawn N     vfork N children that dawdle       hide MIB   take it with the first thread gone
 *   rest MS     sleep                              stash MIB  put that much in a memfd
 *   map MIB     map that much of a file in /dev/shm and a memfd, half each
 */
#include <poll.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>

#include "base/common.h"

#define WAIT_MS 30000

static NORETURN void fail(const char *what, long done, int error)
{
	fprintf(stderr, "hog: %s failed after %ld: %s\n", what, done, strerror(error));
	exit(1);
}

static char *map(long mib, int flags)
{
	char *bytes = mmap(NULL, (size_t)mib << 20, PROT_READ | PROT_WRITE,
	                   MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);

	if (bytes == MAP_FAILED)
		fail("mmap", 0, errno);
	return bytes;
}

static void take(long mib)
{
	memset(map(mib, MAP_PRIVATE), 1, (size_t)mib << 20);
}

static void share(long mib)
{
	memset(map(mib, MAP_SHARED), 1, (size_t)mib << 20);
}

static void reserve(long mib)
{
	map(mib, MAP_PRIVATE);
}

static void stash(long mib)
{
	static char block[1 << 20];
	int fd = memfd_create("stash", 0);

	for (long i = 0; i < mib; i++)
		if (write(fd, block, sizeof(block)) < 0)
			fail("write", i, errno);
}

static void map_file(long mib)
{
	size_t len = (size_t)mib << 20;
	int fds[] = { open("/dev/shm", O_RDWR | O_TMPFILE, 0600), memfd_create("mapped", 0) };

	for (size_t i = 0; i < ARRAY_LEN(fds); i++) {
		if (ftruncate(fds[i], (off_t)len / 2) < 0)
			fail("ftruncate", 0, errno);
		memset(mmap(NULL, len / 2, PROT_WRITE, MAP_SHARED, fds[i], 0), 1, len / 2);
	}
}

static void spin(long ms)
{
	for (clock_t end = clock() + ms * (CLOCKS_PER_SEC / 1000); clock() < end;)
		continue;
}

static void rest(long ms)
{
	poll(NULL, 0, (int)ms);
}

static void *wait_around(UNUSED void *data)
{
	rest(WAIT_MS);
	return NULL;
}

static void fork_children(long count)
{
	for (long i = 0; i < count; i++) {
		pid_t child = fork();

		if (child < 0)
			fail("fork", i, errno);
		if (child == 0)
			_exit(wait_around(NULL) != NULL);
	}
}

static void start_threads(long count)
{
	pthread_t thread;

	for (long i = 0; i < count; i++) {
		int error = pthread_create(&thread, NULL, wait_around, NULL);

		if (error)
			fail("thread", i, error);
	}
}

/* NOLINTBEGIN(*vfork*,*Vfork): the time between vfork and exit is the point. */
static void spawn_one(void)
{
	if (vfork() == 0)
		_exit(poll(NULL, 0, 100));
	wait(NULL);
}
/* NOLINTEND(*vfork*,*Vfork) */

static void spawn(long count)
{
	while (count-- > 0)
		spawn_one();
}

static void *take_late(void *mib)
{
	rest(100);
	take(*(long *)mib);
	rest(WAIT_MS);
	exit(0);
}

static void hide(long mib)
{
	static long amount;
	pthread_t thread;

	amount = mib;
	pthread_create(&thread, NULL, take_late, &amount);
	pthread_exit(NULL);
}

static const struct {
	const char *name;
	void (*run)(long);
} steps[] = {
	{ "take", take },   { "share", share },        { "reserve", reserve },
	{ "spin", spin },   { "fork", fork_children }, { "thread", start_threads },
	{ "rest", rest },   { "spawn", spawn },        { "hide", hide },
	{ "stash", stash }, { "map", map_file },
};

int main(int argc, char **argv)
{
	for (int word = 1; word + 1 < argc; word += 2) {
		size_t step = 0;

		while (!streq(steps[step].name, argv[word]))
			if (++step == ARRAY_LEN(steps))
				fail(argv[word], 0, EINVAL);
		steps[step].run(strtol(argv[word + 1], NULL, 10));
	}
	puts("hog: done");
	return 0;
}
