/*
 * The gateway and its resolver as the monitor's children. Runs in the monitor; distrusts what
 * the gateway says.
 */
#include "net/monitor/gateway_child.h"

#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/err.h"
#include "base/fd.h"
#include "base/loop.h"
#include "net/login_messages.h"
#include "net/resolver/main.h"

#define EVENTS_A_TURN 256
/* Past these a gateway that does not answer is killed, so it cannot hold up the monitor. */
#define SEND_SECONDS 5
#define FINISH_MS 5000

#define TERMINATE(array) ((array)[sizeof(array) - 1] = '\0')

static pid_t pid, resolver_pid;
static int channel = -1;
static bool started, relays_logins;
static void (*on_event)(const struct net_event *);

/* Kill a child and forget it. Returns its status, or -1 if there was none. */
static int end_child(pid_t *child)
{
	int status = -1;

	if (*child > 0) {
		kill(*child, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(*child, &status, 0));
	}
	*child = 0;
	return status;
}

/* True if the gateway had ended in good order. */
static bool reap(void)
{
	loop_unwatch(channel);
	close_fd(&channel);
	/* Let the two end side by side. */
	if (resolver_pid > 0)
		kill(resolver_pid, SIGKILL);

	int status = end_child(&pid);
	end_child(&resolver_pid);
	return status == 0;
}

void net_event_terminate(struct net_event *event)
{
	TERMINATE(event->to.host);
	TERMINATE(event->method);
	TERMINATE(event->path);
	TERMINATE(event->operation);
	TERMINATE(event->rule);
	TERMINATE(event->why);
	TERMINATE(event->fix_key);
	TERMINATE(event->fix);
	TERMINATE(event->old_id);
	TERMINATE(event->new_id);
}

/* False once the channel has ended. */
static bool hear_events(void)
{
	struct net_event event;

	for (int turn = 0; turn < EVENTS_A_TURN && channel >= 0; turn++) {
		ssize_t got = recv(channel, &event, sizeof(event), MSG_DONTWAIT);

		/* A reset means that messages were left unread; the events are still to come. */
		if (got < 0 && (errno == EAGAIN || errno == ECONNRESET))
			return true;
		if (got != sizeof(event) || (unsigned)event.kind >= NET_EVENT_KINDS ||
		    (unsigned)event.verdict >= NET_VERDICTS)
			return false;
		net_event_terminate(&event);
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

void gateway_child_await_authority(struct buf *authority)
{
	char text[CERTIFICATE_MAX];
	ssize_t got = TEMP_FAILURE_RETRY(recv(channel, text, sizeof(text), 0));

	if (got <= 0)
		die("the gateway could not start");
	buf_add(authority, text, (size_t)got);
	loop_watch(channel, on_channel, NULL);
}

/* Returns the gateway's end of a socket to the resolver, or -1. */
static int start_resolver(const struct gateway_setup *setup)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;
	resolver_pid = fork();
	if (resolver_pid == 0) {
		if (setup->values)
			munmap(setup->values, setup->net->secrets.len * sizeof(*setup->values));
		upstream_forget(setup->net);
		resolver_main(ends[1]);
	}
	close_fd(&ends[1]);
	if (resolver_pid < 0)
		close_fd(&ends[0]);
	return ends[0];
}

void gateway_child_start(const struct gateway_setup *setup, void (*fn)(const struct net_event *))
{
	const struct timeval patience = { SEND_SECONDS };
	struct gateway_setup inherited = *setup;
	int ends[2] = { -1, -1 };

	started = true;
	relays_logins = setup->net->logins.len;
	on_event = fn;
	pid = -1;
	inherited.resolver = start_resolver(setup);
	if (inherited.resolver >= 0 &&
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0)
		pid = fork();
	if (pid == 0)
		gateway_main(&inherited, ends[1]);
	close_fd(&inherited.resolver);
	close_fd(&ends[1]);
	channel = ends[0];
	if (pid < 0 ||
	    setsockopt(channel, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0)
		lose();
	else if (!setup->bundle)
		loop_watch(channel, on_channel, NULL);
}

bool gateway_child_started(void)
{
	return started;
}

bool gateway_child_send(struct gateway_message *message, const char *text)
{
	if (gateway_message_send(channel, message, text))
		return true;
	/* The loop finds the channel closed, after the events that are still in it. */
	if (pid > 0)
		kill(pid, SIGKILL);
	return false;
}

void gateway_child_abandon(void)
{
	reap();
}

void gateway_child_finish(int64_t deliver_ms)
{
	/* The gateway stays for the reply to a refresh, and must not be killed meanwhile. */
	int64_t deadline =
		now_ms() + deliver_ms + FINISH_MS + (relays_logins ? TOKEN_EXCHANGE_MS : 0);

	if (channel < 0)
		return;
	gateway_child_send(&(struct gateway_message){ GATEWAY_FINISH, .number = deliver_ms }, NULL);
	for (int64_t left; hear_events() && (left = deadline - now_ms()) > 0;)
		poll(&(struct pollfd){ channel, POLLIN }, 1, (int)left);
	if (!reap())
		on_event(NULL);
}
