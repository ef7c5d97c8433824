/* The gateway as the supervisor's child. Runs in the supervisor; distrusts what the gateway says.
 */
#include "net/link.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/err.h"
#include "base/fd.h"
#include "base/loop.h"

#define EVENTS_A_TURN 256
/* Past these a gateway that does not answer is killed, so it cannot hold up the supervisor. */
#define SEND_SECONDS 5
#define FINISH_MS 5000

#define TERMINATE(array) ((array)[sizeof(array) - 1] = '\0')

static pid_t pid;
static int channel = -1;
static bool started;
static void (*on_event)(const struct net_event *);

/* True if it had ended in good order. */
static bool reap(void)
{
	int status = -1;

	loop_unwatch(channel);
	close_fd(&channel);
	if (pid > 0) {
		kill(pid, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	}
	pid = 0;
	return status == 0;
}

/* False once the channel has ended. */
static bool hear_events(void)
{
	struct net_event event;

	for (int turn = 0; turn < EVENTS_A_TURN && channel >= 0; turn++) {
		ssize_t got = recv(channel, &event, sizeof(event), MSG_DONTWAIT);

		/* A reset means that orders were left unread; the events are still to come. */
		if (got < 0 && (errno == EAGAIN || errno == ECONNRESET))
			return true;
		if (got != sizeof(event) || (unsigned)event.kind >= NET_EVENT_KINDS ||
		    (unsigned)event.verdict >= NET_VERDICTS)
			return false;
		TERMINATE(event.to.host);
		TERMINATE(event.method);
		TERMINATE(event.path);
		TERMINATE(event.rule);
		TERMINATE(event.why);
		TERMINATE(event.fix_key);
		TERMINATE(event.fix);
		on_event(&event);
	}
	return true;
}

static void lose(void)
{
	reap();
	on_event(NULL);
}

static void on_channel(UNUSED void *data)
{
	if (!hear_events())
		lose();
}

void link_await_authority(struct buf *authority)
{
	char text[CERTIFICATE_MAX];
	ssize_t got = TEMP_FAILURE_RETRY(recv(channel, text, sizeof(text), 0));

	if (got <= 0)
		die("the gateway could not start");
	buf_add(authority, text, (size_t)got);
	loop_watch(channel, on_channel, NULL);
}

void link_start(const struct gateway_setup *setup, void (*fn)(const struct net_event *))
{
	const struct timeval patience = { SEND_SECONDS };
	int ends[2] = { -1, -1 };

	started = true;
	on_event = fn;
	pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();
	if (pid == 0)
		gateway_main(setup, ends[1]);
	close_fd(&ends[1]);
	channel = ends[0];
	if (pid < 0 ||
	    setsockopt(channel, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0)
		lose();
	else if (!setup->trust)
		loop_watch(channel, on_channel, NULL);
}

bool link_started(void)
{
	return started;
}

bool link_send(struct order *order, const char *text)
{
	if (order_send(channel, order, text))
		return true;
	/* The loop finds the channel closed, after the events that are still in it. */
	if (pid > 0)
		kill(pid, SIGKILL);
	return false;
}

void link_abandon(void)
{
	reap();
}

void link_finish(int64_t deliver_ms)
{
	int64_t deadline = now_ms() + deliver_ms + FINISH_MS;

	if (channel < 0)
		return;
	link_send(&(struct order){ ORDER_FINISH, .number = deliver_ms }, NULL);
	for (int64_t left; hear_events() && (left = deadline - now_ms()) > 0;)
		poll(&(struct pollfd){ channel, POLLIN }, 1, (int)left);
	if (!reap())
		on_event(NULL);
}
