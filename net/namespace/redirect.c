/*
 * One transparent listener takes every port, so servers inside keep theirs and a refused port is
 * seen. A kernel without nftables' tproxy gets a listener on each allowed port instead. This only
 * gives connections a way to the gateway: with none, they go nowhere. In init and the monitor.
 */
#include "net/namespace/redirect.h"

#include "base/fd.h"
#include "net/namespace/netlink.h"
#include "net/namespace/sockets.h"

#define SSH_PORT 22

static enum {
	UNTRIED,
	ALL_PORTS,
	EACH_PORT
} method;
static VEC(uint32_t) ports;

void redirect_note(const struct gateway_message *message)
{
	method = message->id ? EACH_PORT : ALL_PORTS;
	vec_push(&ports, (uint32_t)message->number);
}

bool redirect_has_port(uint16_t port)
{
	vec_each(known, &ports)
		if (*known == port)
			return true;
	return false;
}

/* For both families, if the kernel has both. */
static int listen_everywhere(uint16_t port, bool transparent)
{
	int fd = inside_socket(AF_INET6, SOCK_STREAM, 0), on = 1;
	bool v6 = fd >= 0;

	if (!v6)
		fd = inside_socket(AF_INET, SOCK_STREAM, 0);
	if (fd >= 0 && transparent &&
	    setsockopt(fd, IPPROTO_IP, IP_TRANSPARENT, &on, sizeof(on)) < 0)
		close_fd(&fd);
	return socket_serve(fd, v6 ? &any_v6 : &any_v4, port);
}

static void hand_over(int fd, uint16_t port, bool takes_all, gateway_message_fn *deliver)
{
	struct gateway_message message = { GATEWAY_LISTENER, takes_all ? 0 : port, port, .count = 1,
		                           .fds = { fd } };

	redirect_note(&message);
	deliver(&message);
}

static void try_all_ports(gateway_message_fn *deliver)
{
	auto_close int fd = listen_everywhere(0, true);
	union socket_address local;
	socklen_t size = sizeof(local);
	struct address address;
	uint16_t port;

	method = EACH_PORT;
	/*
	 * Without IPv6 this fails, and clients fall back to the other address that they were given.
	 */
	netlink_route(&virtual_v6);
	if (fd >= 0 && getsockname(fd, &local.any, &size) == 0 &&
	    address_from_socket(&local.any, &address, &port) && netlink_divert(port) == 0)
		hand_over(take_fd(&fd), port, true, deliver);
}

static bool open_port(uint16_t port, gateway_message_fn *deliver)
{
	if (redirect_has_port(port))
		return true;

	int fd = listen_everywhere(port, false);
	if (fd >= 0)
		hand_over(fd, port, false, deliver);
	return fd >= 0;
}

bool redirect_ports(const struct host_rule *rule, gateway_message_fn *deliver)
{
	static const uint16_t usual[] = { HTTPS_PORT, HTTP_PORT, SSH_PORT };
	bool opened = true;

	if (rule && (rule->deny || streq(rule->to.host, "localhost")))
		return true;
	if (method == UNTRIED)
		try_all_ports(deliver);

	int error = rule && rule->is_address ? -netlink_route(&rule->range) : 0;
	/* A machine without IPv6 could not reach such an address in any case. */
	if (error && address_is_v4(&rule->range.first)) {
		errno = error;
		return false;
	}
	if (method == ALL_PORTS)
		return true;
	if (rule && rule->to.port)
		return open_port(rule->to.port, deliver);
	for (size_t i = 0; i < ARRAY_LEN(usual); i++)
		if (!rule || host_rule_covers_port(rule, usual[i]))
			opened &= open_port(usual[i], deliver);
	return opened;
}
