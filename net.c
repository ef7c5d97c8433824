/*
 * The sandbox's network: a private loopback, and sockets on it for the gateway. Only what must
 * exist before the command starts is made here; the rest waits for the first look-up.
 * Runs in the monitor and in init.
 */
#include "net.h"

#include <sys/utsname.h>

#include "base/err.h"
#include "base/fd.h"
#include "net/monitor/publish.h"
#include "net/namespace/netlink.h"
#include "net/namespace/sockets.h"
#include "net/resolve.h"
#include "net/upstream.h"
#include "net/wire/dns.h"
#include "policy/die.h"

#define REASON "the private network"

/* Looking for the "@" copies no password to the heap. */
static bool has_login(const char *name)
{
	const char *value = getenv(name);

	return value && strchr(value, '@');
}

/*
 * On the host's network, clients find the proxy as they do outside. Otherwise the gateway uses it
 * for them, and a broad `pass` must neither hand in its password nor send one program to it.
 */
static void place_proxy_variables(struct policy *policy)
{
	auto_free const char **names = upstream_variables(&policy->net);

	for (const char **name = names; *name; name++) {
		const char *value = getenv(*name), *inside = policy_get_env(policy, *name);
		bool named = value && strings_contain(&policy->env.pass, *name);

		if (!value || (inside && inside != value))
			continue;
		if (policy->net.mode == NET_HOST) {
			if (!named)
				policy_set_env(policy, *name, has_login(*name) ? NULL : value);
		} else if (inside &&
		           (has_login(*name) ||
		            (!named && strings_contain(&policy->net.upstream_variables, *name)))) {
			policy_set_env(policy, *name, NULL);
		}
	}
}

void net_note_proxy_login(const struct policy *policy)
{
	auto_free const char **names = upstream_variables(&policy->net);
	auto_buf struct buf list = { 0 };

	for (const char **name = names; *name; name++)
		if (has_login(*name) && !policy_get_env(policy, *name))
			buf_printf(&list, " --env %s", *name);
	if (list.len)
		note("your proxy's login stays outside, and net.mode = host has no gateway to use "
		     "it; allow hosts instead, or hand the login in with:%s",
		     list.data);
}

/*
 * A name that could lead to the host's loopback is left to the gateway, since a rule for it may
 * still come from a host command or a grant.
 */
static bool belongs_in_hosts_file(const struct net_policy *net, const struct loopback_name *entry)
{
	if (streq(entry->name, "localhost"))
		return false;
	return net->mode == NET_NONE ||
	       (name_stays_inside(net, NULL, entry->name, &entry->address) &&
	        !judge_address(net, NULL, 0, &entry->address, false).allowed);
}

static char *hosts_file(const struct net_policy *net, const char *own_name)
{
	struct buf text = { 0 };
	unsigned line = 0;
	bool has_own_name = false;

	buf_puts(&text, "127.0.0.1 localhost\n::1 localhost");
	vec_each(entry, host_loopback_names()) {
		if (!belongs_in_hosts_file(net, entry))
			continue;
		if (entry->line != line)
			buf_printf(&text, "\n%s", address_text(&entry->address).text);
		buf_printf(&text, " %s", entry->name);
		line = entry->line;
		has_own_name |=
			address_is_v4(&entry->address) && !strcasecmp(entry->name, own_name);
	}
	if (!has_own_name)
		buf_printf(&text, "\n127.0.0.1 %s", own_name);
	buf_putc(&text, '\n');
	return buf_take(&text);
}

static const struct address *resolver_address = &inside_address;

bool net_prepare(struct policy *policy, struct error *error)
{
	struct utsname machine;

	place_proxy_variables(policy);
	if (policy->net.mode == NET_HOST) {
		policy_add_path(policy, PATH_READ, "/etc/resolv.conf", "net.mode = host")
			->optional = true;
		return true;
	}
	if (uname(&machine) < 0)
		return origin_fail(error, NULL, "cannot read the machine's name: %s",
		                   strerror(errno));
	policy_add_file(policy, "/etc/hosts", hosts_file(&policy->net, machine.nodename), REASON);
	/* With no such file to cover, clients ask the loopback address. */
	if (!path_exists("/etc/resolv.conf", NULL))
		resolver_address = &localhost_v4;
	/* Without a search line, any domain in the machine's name would be tried as well. */
	policy_add_file(policy, "/etc/resolv.conf",
	                xasprintf("nameserver %s\n%s", address_text(resolver_address).text,
	                          strchr(machine.nodename, '.') ? "search .\n" : ""),
	                REASON);
	return true;
}

static void open_resolver(gateway_message_fn *deliver)
{
	struct gateway_message message = { GATEWAY_RESOLVER, .count = 2 };

	for (size_t i = 0; i < message.count; i++) {
		message.fds[i] =
			socket_serve(inside_socket(AF_INET, i ? SOCK_STREAM : SOCK_DGRAM, 0),
		                     resolver_address, DNS_PORT);
		if (message.fds[i] < 0)
			die_errno("cannot start the sandbox's resolver");
	}
	deliver(&message);
}

void net_enter(const struct net_policy *net, gateway_message_fn *deliver)
{

	int error = net->mode == NET_HOST ? 0 : -netlink_raise_loopback();

	if (error)
		die("cannot bring up the sandbox's loopback: %s; run 'sbx doctor'",
		    strerror(error));
	if (net->mode != NET_ALLOWLIST)
		return;
	open_resolver(deliver);
	vec_each(pair, &net->forwards) {
		struct gateway_message message = { GATEWAY_FORWARD, pair->inside };

		if (!listen_on_loopback(pair->inside, &message))
			origin_die(&pair->from, "cannot forward port %u: %s", pair->inside,
			           strerror(errno));
		deliver(&message);
	}
	/* An address is dialled with no look-up first. */
	vec_each(rule, &net->rules.all)
		if ((*rule)->is_address && !redirect_ports(*rule, deliver))
			origin_die(&(*rule)->from, "cannot open a way to %s: %s", (*rule)->text,
			           strerror(errno));
}
