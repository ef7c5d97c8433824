/* The sandbox's network: a private loopback. Runs in the supervisor and in init. */
#include "net.h"

#include <linux/if.h>
#include <linux/rtnetlink.h>
#include <netlink/netlink.h>
#include <netlink/socket.h>
#include <sys/utsname.h>

#include "base/err.h"

#define LOOPBACK_INDEX 1

void net_prepare(struct policy *policy)
{
	struct utsname machine;

	if (policy->net.mode == NET_HOST) {
		policy_add_path(policy, PATH_READ, "/etc/resolv.conf", "net.mode = host")
			->optional = true;
		return;
	}
	if (uname(&machine) < 0)
		die_errno("cannot read the machine's name");
	policy_add_file(
		policy, "/etc/hosts",
		xasprintf("127.0.0.1 localhost\n::1 localhost\n127.0.0.1 %s\n", machine.nodename),
		"the private network");
}

void net_enter(const struct policy *policy)
{
	struct ifinfomsg link = { .ifi_index = LOOPBACK_INDEX,
		                  .ifi_flags = IFF_UP,
		                  .ifi_change = IFF_UP };

	if (policy->net.mode == NET_HOST)
		return;

	struct nl_sock *route = nl_socket_alloc();
	int error = route ? nl_connect(route, NETLINK_ROUTE) : -NLE_NOMEM;
	if (error >= 0)
		error = nl_send_simple(route, RTM_SETLINK, NLM_F_ACK, &link, sizeof(link));
	if (error >= 0)
		error = nl_wait_for_ack(route);
	if (error < 0)
		die("cannot bring up the sandbox's loopback: %s; run 'sbx doctor'",
		    nl_geterror(error));
	nl_socket_free(route);
}
