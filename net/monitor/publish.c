/* Published ports and granted forwards. Runs in the monitor, which passes sockets on unread. */
#include "net/monitor/publish.h"

#include "base/err.h"
#include "base/fd.h"
#include "base/loop.h"
#include "net/namespace/sockets.h"
#include "policy/die.h"
#include "policy/net/keys.h"

#define SUGGESTIONS_TRIED 32
#define WAITING_MAX 4096

static VEC(struct relayed_port *) ports;
static gateway_message_fn *deliver;

static int host_socket(int domain, int type, int protocol)
{
	return socket(domain, type | SOCK_NONBLOCK | SOCK_CLOEXEC, protocol);
}

static bool listen_with(socket_fn *make, uint16_t port, struct gateway_message *message)
{
	message->fds[0] = socket_serve(make(AF_INET, SOCK_STREAM, 0), &localhost_v4, port);
	if (message->fds[0] < 0)
		return false;
	message->fds[1] = socket_serve(make(AF_INET6, SOCK_STREAM, 0), &localhost_v6, port);
	message->count = message->fds[1] < 0 ? 1 : 2;
	if (message->fds[1] >= 0 || errno != EADDRINUSE)
		return true;
	gateway_message_close(message);
	errno = EADDRINUSE;
	return false;
}

bool listen_on_loopback(uint16_t port, struct gateway_message *message)
{
	return listen_with(host_socket, port, message);
}

struct relayed_port *port_next(const struct relayed_port *port)
{
	bool passed = !port;

	vec_each(each, &ports) {
		if (passed && (*each)->listener.count)
			return *each;
		passed = passed || *each == port;
	}
	return NULL;
}

struct relayed_port *port_find(bool forward, uint16_t number)
{
	vec_each(port, &ports)
		if ((*port)->listener.count && (*port)->forward == forward &&
		    (forward ? (*port)->inside : (*port)->host) == number)
			return *port;
	return NULL;
}

bool port_is_published(uint16_t inside)
{
	vec_each(port, &ports)
		if ((*port)->listener.count && !(*port)->forward && (*port)->inside == inside)
			return true;
	return false;
}

static void check_time(void *data);

static void close_port(struct relayed_port *port)
{
	for (size_t i = 0; i < port->listener.count; i++) {
		loop_unwatch(port->listener.fds[i]);
		/* A child of the monitor may have a copy, which must not go on listening. */
		shutdown(port->listener.fds[i], SHUT_RDWR);
	}
	gateway_message_close(&port->listener);
	loop_cancel(check_time, port);
}

static void check_time(void *data)
{
	struct relayed_port *port = data;
	int64_t left = port->ends - boot_ms();

	if (!port->ends || port->ends == PORT_FOREVER)
		return;
	if (left > 0) {
		loop_timer(left, check_time, port);
		return;
	}
	port->ends = 0;
	if (!port->followed)
		close_port(port);
	port->expired(port);
}

/* False if no client was waiting. */
static bool accept_once(struct relayed_port *port)
{
	bool any = false;

	/* The loop's timers stand still while the machine sleeps, and a grant's time does not. */
	check_time(port);
	for (size_t i = 0; i < port->listener.count; i++) {
		struct gateway_message message = {
			.kind = port->forward ? GATEWAY_FORWARDED : GATEWAY_PUBLISHED,
			.id = port->forward ? port->host : port->inside,
			.count = 1,
		};

		message.fds[0] =
			accept4(port->listener.fds[i], NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
		if (message.fds[0] < 0)
			continue;
		if (!port->forward) {
			/* The server inside may listen on either loopback address. */
			message.fds[1] = inside_socket(AF_INET, SOCK_STREAM, 0);
			message.fds[2] =
				message.fds[1] < 0 ? -1 : inside_socket(AF_INET6, SOCK_STREAM, 0);
			message.count += (message.fds[1] >= 0) + (message.fds[2] >= 0);
		}
		deliver(&message);
		any = true;
	}
	return any;
}

static void on_client(void *port)
{
	accept_once(port);
}

static void start_accepting(struct relayed_port *port)
{
	for (size_t i = 0; i < port->listener.count; i++)
		loop_watch(port->listener.fds[i], on_client, port);
}

static struct relayed_port *free_slot(void)
{
	vec_each(port, &ports)
		if (!(*port)->listener.count)
			return *port;
	return *vec_push(&ports, xcalloc(1, sizeof(struct relayed_port)));
}

struct relayed_port *port_open(bool forward, uint16_t host, uint16_t inside)
{
	struct relayed_port *port = free_slot();

	*port = (struct relayed_port){ .forward = forward, .host = host, .inside = inside };
	if (!listen_with(forward ? inside_socket : host_socket, forward ? inside : host,
	                 &port->listener))
		return NULL;
	if (deliver)
		start_accepting(port);
	return port;
}

void port_keep(struct relayed_port *port, int64_t ends,
               void (*expired)(const struct relayed_port *))
{
	port->ends = ends > port->ends ? ends : port->ends;
	port->expired = expired;
	check_time(port);
}

void port_unfollow(struct relayed_port *port)
{
	port->followed = false;
	if (!port->ends)
		close_port(port);
}

uint16_t port_suggest(bool forward, uint16_t busy)
{
	uint16_t port = busy < IPPORT_RESERVED ? UNPRIVILEGED_OFFSET + busy : busy + 1;

	for (int tried = 0; tried < SUGGESTIONS_TRIED; tried++, port++) {
		struct gateway_message trial = { 0 };

		port = port ? port : UNPRIVILEGED_OFFSET;
		if (listen_with(forward ? inside_socket : host_socket, port, &trial)) {
			gateway_message_close(&trial);
			return port;
		}
	}
	return 0;
}

void publish_listen(const struct net_policy *net)
{
	vec_each(pair, &net->publishes) {
		if (pair->on_demand)
			continue;

		struct relayed_port *port = port_open(false, pair->host, pair->inside);
		if (!port)
			origin_die(&pair->from,
			           "cannot publish on the host's port %u: %s; choose another with "
			           "--publish HOST-PORT:%u",
			           pair->host, strerror(errno), pair->inside);
		port_keep(port, PORT_FOREVER, NULL);
	}
}

void publish_serve(gateway_message_fn *to_gateway)
{
	deliver = to_gateway;
	vec_each(port, &ports)
		start_accepting(*port);
}

void publish_accept_waiting(void)
{
	vec_each(port, &ports)
		for (int i = 0; i < WAITING_MAX && (*port)->forward && accept_once(*port); i++)
			continue;
}

void publish_close(void)
{
	vec_each(port, &ports)
		close_port(*port);
}
