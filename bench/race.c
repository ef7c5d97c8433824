/*
 * race ROUNDS LABEL DIR COMMAND... [::: LABEL DIR COMMAND...]...
 *
 * Time the commands in turn, so that noise falls on all alike, and compare each with the first.
 * Each round starts one command later. The ratio is the median of the ratios within rounds, which
 * a drift in the machine's speed does not move, and the interval holds it with 95% confidence.
 */
#include <spawn.h>
#include <sys/wait.h>
#include <time.h>

#include "base/err.h"
#include "base/mem.h"

#define WARM_UP_ROUNDS 3

struct runner {
	char **words;
	VEC(double) times, ratios;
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

/* By the sign test: the median's rank is within about the square root of `count` of the middle. */
static void print_row(struct runner *runner, long count)
{
	long reach = 0;

	while (reach * reach < count && reach < (count - 1) / 2)
		reach++;
	vec_sort(&runner->times, by_value);
	vec_sort(&runner->ratios, by_value);
	printf("%-34s %10.2f %10.2f %7.2f %7.2f to %.2f\n", runner->words[0],
	       runner->times.at[count / 2], runner->times.at[count * 99 / 100],
	       runner->ratios.at[count / 2], runner->ratios.at[(count - 1) / 2 - reach],
	       runner->ratios.at[count / 2 + reach]);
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
		for (size_t i = 0; i < runners.len; i++) {
			size_t turn = (size_t)(round + WARM_UP_ROUNDS) + i;
			struct runner *runner = &runners.at[turn % runners.len];
			double time = time_once(runner->words);

			if (round >= 0)
				vec_push(&runner->times, time);
		}
	}
	vec_each(runner, &runners)
		for (long round = 0; round < rounds; round++)
			vec_push(&runner->ratios,
			         runner->times.at[round] / runners.at[0].times.at[round]);

	printf("%-34s %10s %10s %7s    %s\n", "", "median ms", "p99 ms", "ratio", "95% interval");
	vec_each(runner, &runners)
		print_row(runner, rounds);
	return 0;
}
