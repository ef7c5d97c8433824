/*
 * race ROUNDS LABEL DIR COMMAND... [::: LABEL DIR COMMAND...]...
 *
 * Time the commands in turn, so that noise falls on all alike, and compare each with the first.
 */
#include <spawn.h>
#include <sys/wait.h>
#include <time.h>

#include "base/err.h"
#include "base/mem.h"

#define WARM_UP_ROUNDS 3

struct runner {
	char **words;
	VEC(double) times;
};

static double clock_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static double time_once(char **words)
{
	int status = -1;
	pid_t pid;

	if (chdir(words[1]) < 0)
		die_errno("%s", words[1]);
	/* Lets the kernel finish freeing the last sandbox, so that it is not billed to this one. */
	usleep(20000);

	double start = clock_ms();
	if (posix_spawnp(&pid, words[2], NULL, NULL, words + 2, environ) != 0 ||
	    waitpid(pid, &status, 0) < 0 || status != 0)
		die("'%s' failed", words[0]);
	return clock_ms() - start;
}

static int by_value(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv)
{
	static VEC(struct runner) runners;
	long rounds = argc > 4 ? strtol(argv[1], NULL, 10) : 0;

	if (rounds < 1)
		die("usage: race ROUNDS LABEL DIR COMMAND... [::: LABEL DIR COMMAND...]...");
	vec_push(&runners, (struct runner){ argv + 2 });
	for (int i = 2; i < argc; i++) {
		if (streq(argv[i], ":::")) {
			argv[i] = NULL;
			vec_push(&runners, (struct runner){ argv + i + 1 });
		}
	}
	for (long round = rounds < 20 ? 0 : -WARM_UP_ROUNDS; round < rounds; round++) {
		vec_each(runner, &runners) {
			double time = time_once(runner->words);

			if (round >= 0)
				vec_push(&runner->times, time);
		}
	}

	printf("%-34s %10s %10s %7s\n", "", "median ms", "p99 ms", "ratio");
	vec_each(runner, &runners) {
		vec_sort(&runner->times, by_value);

		double median = runner->times.at[rounds / 2];
		printf("%-34s %10.2f %10.2f %7.2f\n", runner->words[0], median,
		       runner->times.at[rounds * 99 / 100],
		       median / runners.at[0].times.at[rounds / 2]);
	}
	return 0;
}
