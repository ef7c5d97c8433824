/* The monitor's part in `sbx exec`. The first line is the command to record; requests follow. */
#include <sys/mman.h>

#include "tests/fuzz/fuzz.h"

/* There is no init, and no receipt. */
#define monitor_send_exec count_handover
#define receipt_add count_record
#include "run/features/exec.c" /* NOLINT(bugprone-suspicious-include) */

#define REQUESTS_MAX 16

static struct {
	size_t handed, started, ended;
} seen;

bool count_handover(const int *fds, size_t count)
{
	for (size_t i = 0; i < count; i++)
		REQUIRE(fcntl(fds[i], F_GETFD) == FD_CLOEXEC);
	seen.handed++;
	return true;
}

void count_record(UNUSED const char *event, json_t *fields)
{
	REQUIRE(fields);
	*(json_object_get(fields, "command") ? &seen.started : &seen.ended) += 1;
	json_decref(fields);
}

static int first_free_descriptor(void)
{
	auto_close int fd = dup(STDERR_FILENO);

	return fd;
}

/* Each command that init gets is on record, with its end, and no descriptor stays. */
static void converse(char *text, UNUSED size_t len)
{
	const char *shown = strsep(&text, "\n");
	int first = first_free_descriptor(), ends[2];

	REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0);
	requests_serve(ends[1]);

	int file = memfd_create("shown", MFD_CLOEXEC);
	REQUIRE(write_all(file, shown, strlen(shown)));
	for (int i = 0; text && i < REQUESTS_MAX; i++) {
		const char *line = strsep(&text, "\n");
		size_t count = *line ? (size_t)*line++ % 4 : 0;

		if (!*line ||
		    !send_fds(ends[0], line, strlen(line), (int[]){ file, file, file }, count))
			break;
		loop_step();
	}
	close(file);
	close(ends[0]);
	while (fcntl(ends[1], F_GETFD) >= 0)
		loop_step();
	REQUIRE(seen.handed == seen.started && seen.started == seen.ended && !exec_is_starting());
	for (int fd = first; fd < first + 8; fd++)
		REQUIRE(fcntl(fd, F_GETFD) != FD_CLOEXEC);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct fuzz_case cases[] = { { "requests", converse }, { 0 } };
	static struct policy policy;
	static struct run run = { .policy = &policy };

	if (!self.run)
		exec_feature.prepare(&run);
	/* So that no timer takes a step of the loop. */
	self.sweep_due = true;
	return run_case(cases, data, size);
}
