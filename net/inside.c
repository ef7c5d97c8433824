/*
 * A socket belongs to the namespace in which it was made, whoever holds it later. The supervisor
 * owns the sandbox's user namespace, so a child of a moment can step in and make one.
 */
#include "net/inside.h"

#include <linux/nsfs.h>
#include <linux/sockios.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "base/fd.h"

#define BACKLOG 4096

struct errand {
	int domain, type, protocol;
	int user, net;
	int fd, error;
};

static int anchor = -1;

void inside_locate(int socket)
{
	if (anchor < 0)
		anchor = fcntl(socket, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

static int run_errand(void *data)
{
	struct errand *errand = data;

	if (setns(errand->user, CLONE_NEWUSER) == 0 && setns(errand->net, CLONE_NEWNET) == 0)
		errand->fd = socket(errand->domain, errand->type, errand->protocol);
	errand->error = errno;
	return 0;
}

int inside_socket(int domain, int type, int protocol)
{
	static char stack[16384] __attribute__((aligned(16)));

	type |= SOCK_NONBLOCK | SOCK_CLOEXEC;
	if (anchor < 0)
		return socket(domain, type, protocol);

	auto_close int net = ioctl(anchor, SIOCGSKNS);
	auto_close int user = net < 0 ? -1 : ioctl(net, NS_GET_USERNS);
	struct errand errand = { domain, type, protocol, user, net, -1 };
	pid_t child = user < 0 ? -1
	                       : clone(run_errand, stack + sizeof(stack),
	                               CLONE_VM | CLONE_VFORK | CLONE_FILES, &errand);
	if (child < 0)
		return -1;
	TEMP_FAILURE_RETRY(waitpid(child, NULL, __WALL));
	errno = errand.error;
	return errand.fd;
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
