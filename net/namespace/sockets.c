/*
 * The sandbox's network namespace, from outside it. A socket belongs to the namespace in which it
 * was made, whoever holds it later. Runs in the monitor and in init.
 */
#include "net/namespace/sockets.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "base/fd.h"
#include "base/userns.h"

#define BACKLOG 4096
#define COUNTERS_MAX 65536
#define V6_COUNTER "Ip6OutNoRoutes"

struct socket_kind {
	int domain, type, protocol;
};

static int anchor = -1;
static socket_fn *make_inside;

void inside_locate(int socket, socket_fn *make)
{
	make_inside = make;
	if (anchor < 0)
		anchor = fcntl(socket, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

static int visit(int (*fn)(void *), void *data)
{
	auto_close int net = ioctl(anchor, SIOCGSKNS);

	return net < 0 ? -1 : namespace_visit(net, fn, data);
}

static int make_socket(void *data)
{
	const struct socket_kind *kind = data;

	return socket(kind->domain, kind->type | SOCK_NONBLOCK | SOCK_CLOEXEC, kind->protocol);
}

int namespace_socket(int domain, int type, int protocol)
{
	struct socket_kind kind = { domain, type, protocol };

	return visit(make_socket, &kind);
}

int inside_socket(int domain, int type, int protocol)
{
	struct socket_kind kind = { domain, type, protocol };

	return anchor < 0 ? make_socket(&kind) : make_inside(domain, type, protocol);
}

static int open_counters(void *path)
{
	return open(path, O_RDONLY | O_CLOEXEC);
}

/* Where `name` stands in the file, or NULL. */
static const char *find_counter(const char *path, const char *name, struct buf *text)
{
	auto_close int fd = visit(open_counters, (void *)path);

	return fd >= 0 && read_all(fd, COUNTERS_MAX, text) ? strstr(buf_str(text), name) : NULL;
}

/* The file starts with a line of names, over a line of numbers. */
static unsigned long count_v4(void)
{
	auto_buf struct buf text = { 0 };
	const char *name = find_counter("/proc/self/net/snmp", " OutNoRoutes", &text);
	const char *number = name ? strchr(name, '\n') : NULL;

	for (const char *at = text.data; number && at <= name; at++)
		if (*at == ' ')
			number = strchr(number + 1, ' ');
	return number ? strtoul(number, NULL, 10) : 0;
}

unsigned long inside_count_unrouted(void)
{
	auto_buf struct buf text = { 0 };
	const char *name = find_counter("/proc/self/net/snmp6", V6_COUNTER, &text);

	return count_v4() + (name ? strtoul(name + strlen(V6_COUNTER), NULL, 10) : 0);
}

int socket_serve(int fd, const struct address *address, uint16_t port)
{
	union socket_address local;
	socklen_t size = address_to_socket(address, port, &local);
	int on = 1;

	if (fd >= 0 &&
	    (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
	     bind(fd, &local.any, size) < 0 || (listen(fd, BACKLOG) < 0 && errno != EOPNOTSUPP)))
		close_fd(&fd);
	return fd;
}
