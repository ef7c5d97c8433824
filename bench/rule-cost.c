/* rule-cost: what one verdict costs among 10 and among 10,000 rules, of each kind. */
#include <time.h>

#include "base/err.h"
#include "policy/judge.h"

#define ROUNDS 100000

enum kind {
	HOSTS,
	RANGES,
	URLS,
	KINDS
};

static char *rule_text(enum kind kind, unsigned number)
{
	if (kind == HOSTS)
		return xasprintf("*.host%u.example.com", number);
	if (kind == RANGES)
		return xasprintf("10.%u.%u.0/24", number / 256, number % 256);
	return xasprintf("GET https://www.host0.example.com/packages/p%u/**", number);
}

static double nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static double measure(enum kind kind, unsigned count)
{
	struct net_policy *net = xcalloc(1, sizeof(*net));
	struct endpoint to = { .port = HTTPS_PORT };
	char path[64];

	for (unsigned i = 0; i < count; i++) {
		struct host_rule *rule = xcalloc(1, sizeof(*rule));

		if (net_rule_parse(rule_text(kind, i), rule))
			die("a rule of the benchmark is malformed");
		net_add_rule(net, rule);
	}

	double start = nanoseconds();
	for (unsigned round = 0; round < ROUNDS; round++) {
		unsigned number = round * 7919 % count;

		if (kind == RANGES)
			snprintf(to.host, sizeof(to.host), "10.%u.%u.1", number / 256,
			         number % 256);
		else
			snprintf(to.host, sizeof(to.host), "www.host%u.example.com",
			         kind == HOSTS ? number : 0);
		snprintf(path, sizeof(path), "/packages/p%u/file.tgz", number);
		if (!judge_request(net, NULL, &to, SCHEME_HTTPS, "GET", path).allowed)
			die("a request of the benchmark was refused");
	}
	return (nanoseconds() - start) / ROUNDS;
}

int main(void)
{
	static const char *const names[KINDS] = { "host", "range", "URL" };

	for (enum kind kind = 0; kind < KINDS; kind++) {
		double few = measure(kind, 10), many = measure(kind, 10000);

		printf("%-5s rules: %5.0f ns among 10, %5.0f ns among 10,000, ratio %.2f\n",
		       names[kind], few, many, many / few);
	}
	return 0;
}
