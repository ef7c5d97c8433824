/* The caller's end of a service. Runs inside, and enforces nothing. */
#include <poll.h>
#include <signal.h>
#include <sys/random.h>

#include "base/err.h"
#include "base/escape.h"
#include "base/fd.h"
#include "base/path.h"
#include "policy/export.h"
#include "run/service/pipes.h"
#include "run/service/service.h"

#define ANSWER_SECONDS 60
#define CHUNK 65536

char *service_command(const struct service *service)
{
	char self[PATH_MAX] = "";

	/* add_self() in policy/fs/implied.c shows this executable inside. */
	if (readlink("/proc/self/exe", self, sizeof(self) - 1) <= 0)
		return NULL;

	auto_free char *word = shell_quote(self);
	return xasprintf("%s " SERVICE_OPTION " %s", word, service->name);
}

/* The service's pipe beside `file`, and in `dir` their folder. */
static int open_beside(const char *file, const char *name, int *dir)
{
	auto_free char *folder = path_parent(file);

	close_fd(dir);
	*dir = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return openat(*dir, name, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
}

/* It counts seconds and does not read the clock, since the run may be paused meanwhile. */
static int await_answer(int status)
{
	unsigned char answer = 0;

	for (int i = 0; i < ANSWER_SECONDS; i++)
		if (poll(&(struct pollfd){ status, POLLIN }, 1, 1000) > 0)
			return read(status, &answer, 1) == 1 ? answer : '\0';
	return '\0';
}

static void connect_to(const char *name, int ends[CALL_PIPES])
{
	const char *moved = getenv(EXPORT_VARIABLE);
	auto_close int dir = -1;
	int early_reader = -1;
	auto_close int monitor = moved ? open_beside(moved, name, &dir) : -1;
	char token[CALL_TOKEN_LEN + 1];
	unsigned long long number;

	/* An inner run has no services of its own, so its calls go to the outer one. */
	if (monitor < 0 && (monitor = open_beside(EXPORT_FILE, name, &dir)) < 0)
		die("this run has no '%s' service; it is for git, inside a run that offers it",
		    name);
	if (getrandom(&number, sizeof(number), 0) != sizeof(number))
		die_errno("cannot call the '%s' service", name);
	snprintf(token, sizeof(token), "%016llx", number);
	for (int i = 0; i < CALL_PIPES; i++) {
		auto_free char *path = xasprintf("%s.%s.%d", name, token, i);

		if (mkfifoat(dir, path, 0600) < 0 ||
		    (ends[i] = openat(dir, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)) < 0)
			die_errno("cannot make a pipe to the '%s' service", name);
		/* A pipe opens for writing only while it has a reader. */
		if (i == CALL_INPUT) {
			early_reader = ends[i];
			ends[i] = openat(dir, path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
		}
	}
	if (ends[CALL_INPUT] < 0 || fcntl(monitor, F_SETFL, 0) < 0 ||
	    !write_all(monitor, token, CALL_TOKEN_LEN))
		die_errno("cannot call the '%s' service", name);

	int answer = await_answer(ends[CALL_STATUS]);
	close_fd(&early_reader);
	if (answer == CALL_BUSY)
		die("the '%s' service takes %d calls at a time; run fewer at once", name,
		    SERVICE_CALLS_MAX);
	if (answer != CALL_TAKEN)
		die("the run's monitor did not take the call to '%s'; try again", name);
}

/* One direction. `to` is written only when poll() says so, so the others keep moving. */
struct flow {
	int from, to; /* `from` is -1 after its end, and `to` once all is passed on */
	const char *next;
	size_t left;
	char bytes[CHUNK];
};

static struct pollfd flow_wait(struct flow *flow)
{
	if (!flow->left && flow->from < 0)
		flow->to = -1;
	return flow->left ? (struct pollfd){ flow->to, POLLOUT }
	                  : (struct pollfd){ flow->from, POLLIN };
}

static void flow_step(struct flow *flow)
{
	ssize_t done = flow->left ? write(flow->to, flow->next, flow->left)
	                          : read(flow->from, flow->bytes, sizeof(flow->bytes));

	if (done < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	if (done <= 0) {
		flow->left = 0;
		close_fd(&flow->from);
	} else if (flow->left) {
		flow->next += done;
		flow->left -= (size_t)done;
	} else {
		flow->next = flow->bytes;
		flow->left = (size_t)done;
	}
}

int service_call(const char *name, const struct buf *first, int input, int output)
{
	static struct flow flows[CALL_STATUS];
	int ends[CALL_PIPES];
	unsigned char status;

	signal(SIGPIPE, SIG_IGN);
	connect_to(name, ends);
	flows[CALL_INPUT] = (struct flow){ .from = fcntl(input, F_DUPFD_CLOEXEC, 0),
		                           .to = ends[CALL_INPUT],
		                           .next = first->data,
		                           .left = first->len };
	flows[CALL_OUTPUT] = (struct flow){ .from = ends[CALL_OUTPUT], .to = output };
	flows[CALL_ERRORS] = (struct flow){ .from = ends[CALL_ERRORS], .to = STDERR_FILENO };
	for (;;) {
		struct pollfd waits[CALL_STATUS];

		for (size_t i = 0; i < ARRAY_LEN(flows); i++)
			waits[i] = flow_wait(&flows[i]);
		if (flows[CALL_INPUT].to < 0)
			close_fd(&ends[CALL_INPUT]);
		if (flows[CALL_OUTPUT].to < 0 && flows[CALL_ERRORS].to < 0)
			break;
		if (poll(waits, ARRAY_LEN(waits), -1) < 0 && errno != EINTR)
			die_errno("cannot wait for the '%s' service", name);
		for (size_t i = 0; i < ARRAY_LEN(flows); i++)
			if (waits[i].revents)
				flow_step(&flows[i]);
	}
	close_fd(&flows[CALL_INPUT].from);
	close_fd(&ends[CALL_INPUT]);

	auto_close int last = ends[CALL_STATUS];
	if (fcntl(last, F_SETFL, 0) < 0 || TEMP_FAILURE_RETRY(read(last, &status, 1)) != 1)
		die("the '%s' service ended without an answer", name);
	return status;
}
