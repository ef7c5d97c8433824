/*
 * steered-run FIFO CAP [OPTIONS] -- COMMAND...: a run whose network obeys lines from FIFO, as
 * run/network.h offers: "grant MS RULE", "hold MS", "yes ID" and "no ID". Uploads are capped at CAP
 * bytes. Each line that has been obeyed, and each event, is printed on standard error.
 */
#include "base/err.h"
#include "base/loop.h"
#include "cmd/cmd.h"
#include "run/network.h"

const struct command *const commands[] = { &run_command, NULL };

static int fifo;

static void print_event(const struct net_event *event, UNUSED void *data)
{
	static const char *const kinds[] = { "connection", "closed", "request",
		                             "held",       "ended",  "capped" };
	static const char *const verdicts[] = { "allowed", "refused", "failed" };

	say("%s %s %s id=%u %s%s status=%u sent=%llu received=%llu %s", kinds[event->kind],
	    endpoint_text(&event->to, 0).text, verdicts[event->verdict], event->id, event->method,
	    event->path, event->status, (unsigned long long)event->sent,
	    (unsigned long long)event->received, event->rule);
}

static void obey(UNUSED void *data)
{
	char line[512] = "", *rest;
	const char *problem = NULL;

	for (size_t len = 0; len < sizeof(line) - 1 && read(fifo, line + len, 1) == 1; len++)
		if (line[len] == '\n')
			break;
	line[strcspn(line, "\n")] = '\0';

	long number = strtol(line + strcspn(line, " "), &rest, 10);
	if (skip_prefix(line, "grant"))
		problem = network_grant(rest + 1, number);
	else if (skip_prefix(line, "hold"))
		network_hold(number);
	else
		network_answer((uint32_t)number, skip_prefix(line, "yes"));
	say("%s: %s", line, problem ? problem : "done");
}

static void supervise(UNUSED struct run *run)
{
	loop_watch(fifo, obey, NULL);
}

int main(int argc, char **argv)
{
	static const struct run_part part = { .supervise = supervise };
	struct invocation invocation = { .command = &run_command, .own_argv = argv };

	if (argc < 4 || (fifo = open(argv[1], O_RDWR | O_CLOEXEC)) < 0)
		die("usage: steered-run FIFO CAP [OPTIONS] -- COMMAND...");
	network_subscribe(print_event, NULL);
	network_cap_uploads(strtoull(argv[2], NULL, 10));
	parse_invocation(&invocation, argv + 3);
	run_exit(run_invocation(&invocation, policy_load(&invocation.request),
	                        (const struct run_part *[]){ &part, NULL }));
}
