/*
 * The relay from git inside to the server's receive-pack. Confined; it distrusts every byte, and
 * passes on none until all the commands of the push are allowed.
 */
#include <poll.h>

#include "base/err.h"
#include "base/fd.h"
#include "confine/seccomp.h"
#include "net/confine_service.h"
#include "run/ssh/ssh.h"

#include "confine/relay.inc"

#define CHUNK 65536
#define FLUSH "0000"

static char chunk[CHUNK];

static ssize_t read_chunk(void)
{
	return TEMP_FAILURE_RETRY(read(STDIN_FILENO, chunk, sizeof(chunk)));
}

/* PARSE_MORE if the caller leaves first. */
static enum parse read_commands(struct buf *start, struct push_request *request)
{
	enum parse parsed = PARSE_MORE;

	for (ssize_t got; parsed == PARSE_MORE && (got = read_chunk()) > 0;) {
		buf_add(start, chunk, (size_t)got);
		parsed = push_parse(start->data, start->len, request);
	}
	return parsed;
}

/* Git reads no more of a long answer until its pack is taken, so the two go on side by side. */
static void refuse(const struct push_policy *push, const struct push_request *request)
{
	struct pollfd waits[] = { { STDIN_FILENO, POLLIN }, { STDOUT_FILENO, POLLOUT } };
	auto_buf struct buf answer = { 0 };
	size_t sent = 0;

	push_refusal(push, request, &answer);
	while ((waits[0].fd >= 0 || waits[1].fd >= 0) && poll(waits, 2, -1) > 0) {
		size_t len = answer.len - sent < PIPE_BUF ? answer.len - sent : PIPE_BUF;

		if (waits[0].revents && read_chunk() <= 0)
			waits[0].fd = -1;
		if (waits[1].revents && (!write_all(STDOUT_FILENO, answer.data + sent, len) ||
		                         (sent += len) == answer.len))
			waits[1].fd = -1;
	}
}

/* Receive-pack reads one list of commands, so nothing in the rest can name a ref. */
static void pass_rest(int server)
{
	while (TEMP_FAILURE_RETRY(splice(STDIN_FILENO, NULL, server, NULL, CHUNK, 0)) > 0)
		continue;
}

void ssh_relay(const struct push_policy *push, int server, struct ssh_report *report)
{
	auto_push struct push_request request = { 0 };
	auto_buf struct buf start = { 0 };

	confinement_detach("sbx-relay", &server, 1, (const char *const[]){ NULL });
	seccomp_load_filter(relay_filter, ARRAY_LEN(relay_filter));

	enum parse parsed = read_commands(&start, &request);
	size_t count = parsed == PARSE_MORE ? 0 : push_event_count(&request);

	for (size_t i = 0; i < count; i++)
		report->events[i] = push_event(push, &request, i);
	report->count = count;
	if (count && push_allowed(push, &request)) {
		if (write_all(server, start.data, start.len))
			pass_rest(server);
		_exit(0);
	}
	if (count)
		refuse(push, &request);
	/* To the server, an empty list of commands is a client with nothing to push. */
	write_all(server, FLUSH, strlen(FLUSH));
	_exit(0);
}
