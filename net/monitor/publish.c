/* Published ports. Runs in the monitor, which passes the sockets on and reads nothing. */
#include "net/monitor/publish.h"

#include <linux/netlink.h>

#include "base/err.h"
#include "base/fd.h"
#include "base/loop.h"
#include "net/namespace/netlink.h"
#include "net/namespace/sockets.h"
#include "policy/die.h"
#include "policy/net/keys.h"

/* The kernel has no event for listen(). A person takes longer than this to follow a link. */
#define LOOK_EVERY_MS 500

struct on_demand {
	const struct port_pair *pair;
	struct gateway_message listener; /* with no sockets while the host's port is not taken */
	bool reported;                   /* that the host's port is busy */
};

static VEC(struct gateway_message) listeners; /* `id` is the port inside */
static VEC(struct on_demand) on_demand;
static int sock_diag = -1;
static gateway_message_fn *deliver;

bool listen_on_loopback(uint16_t port, struct gateway_message *message)
{
	const int type = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;

	message->fds[0] = socket_serve(socket(AF_INET, type, 0), &localhost_v4, port);
	if (message->fds[0] < 0)
		return false;
	message->fds[1] = socket_serve(socket(AF_INET6, type, 0), &localhost_v6, port);
	message->count = message->fds[1] < 0 ? 1 : 2;
	return message->fds[1] >= 0 || errno != EADDRINUSE;
}

void publish_listen(const struct net_policy *net)
{
	vec_each(pair, &net->publishes) {
		if (pair->on_demand) {
			/* What listens inside on a forwarded port is sbx itself. */
			if (!net_find_forward(net, pair->inside))
				vec_push(&on_demand,
				         (struct on_demand){ .pair = pair,
				                             .listener.id = pair->inside });
			continue;
		}

		struct gateway_message *message =
			vec_push(&listeners, (struct gateway_message){ .id = pair->inside });

		if (!listen_on_loopback(pair->host, message))
			origin_die(&pair->from,
			           "cannot publish on the host's port %u: %s; choose another with "
			           "--publish HOST-PORT:%u",
			           pair->host, strerror(errno), pair->inside);
	}
}

static void accept_client(void *data)
{
	const struct gateway_message *listener = data;

	for (size_t i = 0; i < listener->count; i++) {
		struct gateway_message message = { GATEWAY_PUBLISHED, listener->id, .count = 1 };

		message.fds[0] =
			accept4(listener->fds[i], NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
		if (message.fds[0] < 0)
			continue;
		/* The server inside may listen on either loopback address. */
		message.fds[1] = inside_socket(AF_INET, SOCK_STREAM, 0);
		message.fds[2] = message.fds[1] < 0 ? -1 : inside_socket(AF_INET6, SOCK_STREAM, 0);
		message.count += (message.fds[1] >= 0) + (message.fds[2] >= 0);
		deliver(&message);
	}
}

static void start_accepting(struct gateway_message *listener)
{
	for (size_t i = 0; i < listener->count; i++)
		loop_watch(listener->fds[i], accept_client, listener);
}

static void give_up_port(struct gateway_message *listener)
{
	for (size_t i = 0; i < listener->count; i++)
		loop_unwatch(listener->fds[i]);
	gateway_message_close(listener);
}

/* A busy port is named at once, since a sign-in may be waiting, and tried again at the next look.
 */
static void take_port(struct on_demand *port)
{
	if (listen_on_loopback(port->pair->host, &port->listener)) {
		start_accepting(&port->listener);
		return;
	}
	if (!port->reported)
		note("the server on port %u inside cannot be reached until the host's port %u is "
		     "free: %s",
		     port->pair->inside, port->pair->host, strerror(errno));
	port->reported = true;
	give_up_port(&port->listener);
}

static void follow_servers(UNUSED void *data)
{
	vec_each(port, &on_demand) {
		/* If the kernel cannot tell, the port is held for the whole run. */
		int listens = netlink_listens(sock_diag, port->pair->inside);

		port->reported = port->reported || listens < 0;
		if (!listens)
			give_up_port(&port->listener);
		else if (!port->listener.count)
			take_port(port);
	}
	loop_timer(LOOK_EVERY_MS, follow_servers, NULL);
}

/* Making a socket inside takes a process, which a short run is spared. */
static void first_look(UNUSED void *data)
{
	sock_diag = inside_socket(AF_NETLINK, SOCK_RAW, NETLINK_SOCK_DIAG);
	follow_servers(NULL);
}

void publish_serve(gateway_message_fn *to_gateway)
{
	deliver = to_gateway;
	vec_each(listener, &listeners)
		start_accepting(listener);
	if (on_demand.len)
		loop_timer(LOOK_EVERY_MS, first_look, NULL);
}

void publish_close(void)
{
	loop_cancel(first_look, NULL);
	loop_cancel(follow_servers, NULL);
	close_fd(&sock_diag);
	vec_each(listener, &listeners)
		give_up_port(listener);
	vec_each(port, &on_demand)
		give_up_port(&port->listener);
}
