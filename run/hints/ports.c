/*
 * Which ports of the sandbox's localhost refused a connection. A raw socket there gets a copy of
 * each TCP segment that its filter accepts: a port's first refusal, and the first connection that
 * the port accepts after that. So the monitor wakes at most twice for a port.
 * Runs in the monitor, but for ports_open().
 */
#include <linux/filter.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "base/err.h"
#include "base/fd.h"
#include "base/loop.h"
#include "net/monitor/publish.h"
#include "run/hints.h"

#define PORTS_MAX 64
#define NAMED_MAX 5
#define FLAGS_OFFSET 13
#define REFUSED (TH_RST | TH_ACK)
#define ACCEPTED (TH_SYN | TH_ACK)
#define DROP 0
#define KEEP 64

struct port {
	uint16_t number;
	bool served; /* a server inside has come up since */
};

struct tap {
	int fd, family;
};

static struct {
	VEC(struct port) ports;
	struct tap taps[2];
	size_t tap_count;
} self;

/* An IPv4 socket gets the IP header too. One with options is misread, and then dropped. */
static uint32_t tcp_offset(int family)
{
	return family == AF_INET ? 20 : 0;
}

static bool attach_filter(int fd, int family)
{
	uint32_t tcp = tcp_offset(family);
	VEC(struct sock_filter) steps = { 0 };
#define STEP(...) vec_push(&steps, (struct sock_filter)__VA_ARGS__)

	STEP(BPF_STMT(BPF_LD | BPF_B | BPF_ABS, tcp + FLAGS_OFFSET));
	STEP(BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, TH_RST | TH_SYN, 1, 0));
	STEP(BPF_STMT(BPF_RET | BPF_K, DROP));
	STEP(BPF_STMT(BPF_MISC | BPF_TAX, 0));
	STEP(BPF_STMT(BPF_LD | BPF_H | BPF_ABS, tcp + offsetof(struct tcphdr, th_sport)));
	vec_each(port, &self.ports) {
		STEP(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, port->number, 0, 4));
		STEP(BPF_STMT(BPF_MISC | BPF_TXA, 0));
		STEP(BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, TH_RST, 1, 0));
		STEP(BPF_STMT(BPF_RET | BPF_K, port->served ? DROP : KEEP));
		STEP(BPF_STMT(BPF_RET | BPF_K, DROP));
	}
	/* A reset that answers a SYN has no sequence number, unlike one that ends a connection. */
	STEP(BPF_STMT(BPF_LD | BPF_W | BPF_ABS, tcp + offsetof(struct tcphdr, th_seq)));
	STEP(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1));
	STEP(BPF_STMT(BPF_RET | BPF_K, self.ports.len < PORTS_MAX ? KEEP : DROP));
	STEP(BPF_STMT(BPF_RET | BPF_K, DROP));
#undef STEP

	struct sock_fprog program = { (unsigned short)steps.len, steps.at };
	bool attached =
		setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)) == 0;
	free(steps.at);
	return attached;
}

/* Bound to localhost, so that traffic through the gateway is not copied. */
int ports_open(int family)
{
	union socket_address local;
	socklen_t size =
		address_to_socket(family == AF_INET ? &localhost_v4 : &localhost_v6, 0, &local);
	auto_close int fd = socket(family, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, IPPROTO_TCP);

	return fd >= 0 && attach_filter(fd, family) && bind(fd, &local.any, size) == 0
	               ? take_fd(&fd)
	               : -1;
}

static struct port *find_port(uint16_t number)
{
	vec_each(port, &self.ports)
		if (port->number == number)
			return port;
	return NULL;
}

/* False if nothing was waiting. */
static bool read_segment(const struct tap *tap)
{
	unsigned char bytes[KEEP];
	struct tcphdr header;
	ssize_t got = recv(tap->fd, bytes, sizeof(bytes), 0);

	if (got < (ssize_t)(tcp_offset(tap->family) + sizeof(header)))
		return got >= 0;
	memcpy(&header, bytes + tcp_offset(tap->family), sizeof(header));

	struct port *port = find_port(ntohs(header.th_sport));
	if (port && (header.th_flags & ACCEPTED) == ACCEPTED)
		port->served = true;
	else if (!port && header.th_flags == REFUSED && self.ports.len < PORTS_MAX)
		vec_push(&self.ports, (struct port){ .number = ntohs(header.th_sport) });
	else
		return true;
	for (size_t i = 0; i < self.tap_count; i++)
		attach_filter(self.taps[i].fd, self.taps[i].family);
	return true;
}

static void on_segment(void *tap)
{
	read_segment(tap);
}

void ports_listen(int fd, int family)
{
	struct tap *tap = &self.taps[self.tap_count++];

	*tap = (struct tap){ .fd = fd, .family = family };
	loop_watch(fd, on_segment, tap);
}

/* Whether the table has a listener that localhost leads to. Listeners come first in it. */
static bool is_in_table(const char *path, uint16_t port)
{
	/* In the table's hexadecimal: any address, 127.0.0.1 and ::1, in both families. */
	static const char *const reachable[] = {
		"00000000",
		"0100007F",
		"00000000000000000000000000000000",
		"0000000000000000FFFF00000100007F",
		"00000000000000000000000001000000",
	};
	FILE *table = fopen(path, "re");
	char line[256];
	bool found = false;

	if (!table)
		return false;
	for (bool heading = true; !found && fgets(line, sizeof(line), table); heading = false) {
		if (!heading && !strstr(line, ":0000 0A "))
			break;
		for (size_t i = 0; i < ARRAY_LEN(reachable); i++) {
			auto_free char *local = xasprintf(": %s:%04X ", reachable[i], port);

			found = found || strstr(line, local);
		}
	}
	fclose(table);
	return found;
}

/* On the host, the listener of a published port is sbx's own. */
static bool is_relayed(uint16_t port)
{
	return port_find(false, port) || port_is_published(port) || port_find(true, port);
}

port_list ports_of_host(const struct run *run)
{
	port_list wanted = { 0 };

	for (size_t i = 0; i < self.tap_count; i++)
		while (read_segment(&self.taps[i]))
			continue;
	vec_each(port, &self.ports)
		if (!port->served && !is_relayed(port->number) &&
		    !net_find_forward(&run->net, port->number) &&
		    (is_in_table("/proc/self/net/tcp", port->number) ||
		     is_in_table("/proc/self/net/tcp6", port->number)))
			vec_push(&wanted, port->number);
	return wanted;
}

void ports_explain(const struct run *run)
{
	port_list ports = ports_of_host(run);

	for (size_t i = 0; i < ports.len && i < NAMED_MAX; i++)
		note("localhost:%u refused a connection, since the sandbox has a localhost of its "
		     "own; to reach the server that the host has there, add: --forward %u",
		     ports.at[i], ports.at[i]);
	free(ports.at);
}
