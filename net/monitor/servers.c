/*
 * Following the servers inside. Runs in the monitor; the sandbox decides how many come and go.
 *
 * Every decision comes from a look at the kernel's list of listening sockets. Two events say when
 * to look: the seccomp listener hears listen(), and the kernel announces each socket that it
 * destroys. Where one of them cannot be had, the list is polled.
 */
#include "net/monitor/servers.h"

#include <linux/netlink.h>
#include <termios.h>

#include "base/err.h"
#include "base/fd.h"
#include "base/loop.h"
#include "net/monitor/publish.h"
#include "net/namespace/netlink.h"
#include "net/namespace/sockets.h"
#include "net/upstream.h"
#include "net/wire/dns.h"
#include "policy/net/decide.h"
#include "state/receipt_write.h"

/*
 * listen() is heard before the kernel carries it out, so one look could come too early. After an
 * event the looks come at doubling intervals, from the first of these to the last.
 */
#define FIRST_WAIT_MS 50
#define LAST_WAIT_MS 3200
/* A person takes longer than this to follow a link. */
#define POLL_MS 500
/* What bind() picks from in a new namespace. Tests open these by the hundred, each for a moment. */
#define EPHEMERAL_FIRST 32768
#define EPHEMERAL_LAST 60999
#define EPHEMERAL_AGE_MS 1000
#define EPHEMERAL_MAX 16
#define MESSAGES_MAX 20
#define EVENTS_A_TURN 256

/* What is known of one port inside. */
struct server {
	uint32_t look; /* the last that found it listening */
	bool announced, refusal_told, busy_told;
	int64_t since;
};

static struct {
	const struct net_policy *net; /* NULL before the start and after the end */
	const char *run_id;
	int64_t all_until; /* of `auto` */
	void (*expired)(void);
	int sock_diag, closings, listens;
	struct server *servers; /* by port */
	VEC(uint16_t) found;    /* by the current look */
	uint32_t look;
	int64_t wait_ms;
	bool blind;      /* the kernel cannot list its sockets */
	bool unfinished; /* the current look has left something for a later one */
	size_t followed, ephemeral, messages;
	strings for_the_end;
} self = { .sock_diag = -1, .closings = -1, .listens = -1, .look = 1 };

static bool is_ephemeral(uint16_t port)
{
	return port >= EPHEMERAL_FIRST && port <= EPHEMERAL_LAST;
}

/* If the kernel cannot tell, a port that is named is held for the whole run. */
static bool listens(uint16_t port)
{
	return self.blind || self.servers[port].look == self.look;
}

/* A program that draws on the whole terminal has turned off its line editing. */
static bool terminal_is_taken(void)
{
	struct termios modes;

	return tcgetattr(user_stderr, &modes) == 0 && !(modes.c_lflag & ICANON);
}

static bool may_tell(void)
{
	if (++self.messages == MESSAGES_MAX + 1 && !terminal_is_taken())
		note("more servers have started; to see their ports, run: sbx log %s", self.run_id);
	return self.messages <= MESSAGES_MAX;
}

static void record(const char *action, uint16_t host, uint16_t inside, const char *why)
{
	receipt_add("port", json_pack("{s:s, s:i, s:i, s:o*}", "action", action, "port", host,
	                              "inside", inside, "why", why ? json_text(why) : NULL));
}

static bool follow(uint16_t host, uint16_t inside)
{
	struct relayed_port *port = port_find(false, host);

	errno = EADDRINUSE;
	if (port ? port->inside != inside : !(port = port_open(false, host, inside)))
		return false;
	if (!port->followed) {
		self.followed++;
		self.ephemeral += is_ephemeral(host);
		record("published", host, inside, NULL);
	}
	port->followed = true;
	return true;
}

static void unfollow(struct relayed_port *port)
{
	self.followed--;
	self.ephemeral -= is_ephemeral(port->host);
	record("freed", port->host, port->inside, NULL);
	port_unfollow(port);
}

static bool is_on_demand(uint16_t inside)
{
	vec_each(pair, &self.net->publishes)
		if (pair->on_demand && pair->inside == inside)
			return true;
	return false;
}

/* What listens inside on these ports is sbx itself. */
static bool is_own(uint16_t port)
{
	return net_find_forward(self.net, port) || port_find(true, port) ||
	       redirect_has_port(port) || port == DNS_PORT;
}

/* A busy port is named at once, since a sign-in may be waiting, and tried again by polling. */
static void publish_on_demand(const struct port_pair *pair)
{
	struct server *server = &self.servers[pair->inside];

	if (!listens(pair->inside) || is_own(pair->inside) || follow(pair->host, pair->inside))
		return;
	if (!server->busy_told && !self.blind)
		note("the server on port %u inside cannot be reached until the host's port %u is "
		     "free: %s",
		     pair->inside, pair->host, strerror(errno));
	server->busy_told = self.unfinished = true;
}

/* Say once that a server is not published. `host` is a port that a grant could give it, or 0. */
static void tell_refusal(uint16_t port, const char *why, uint16_t host)
{
	auto_free char *fix =
		host ? xasprintf("%s; to reach it at port %u, run: sbx grant %s --publish %u:%u",
	                         why, host, self.run_id, host, port)
		     : xstrdup(why);

	self.servers[port].refusal_told = true;
	record("unpublished", port, port, fix);
	if (!may_tell())
		return;
	if (!terminal_is_taken())
		note("port %u inside is not published, since %s", port, fix);
	else if (host)
		vec_push(&self.for_the_end,
		         xasprintf("port %u inside was not published, since %s; to reach it at "
		                   "port %u, add: --publish %u:%u",
		                   port, why, host, host, port));
}

/* The gateway sends its login to the user's proxy, so the sandbox must not stand in for that. */
static bool is_proxy(uint16_t port)
{
	struct upstream secure, plain;

	upstream_find(self.net, HTTPS_PORT, &secure);
	upstream_find(self.net, HTTP_PORT, &plain);
	return (secure.proxy.port == port && host_is_localhost(secure.proxy.host)) ||
	       (plain.proxy.port == port && host_is_localhost(plain.proxy.host));
}

static bool is_granted_forward(uint16_t host)
{
	for (struct relayed_port *port = NULL; (port = port_next(port));)
		if (port->forward && port->host == host)
			return true;
	return false;
}

/* Returns NULL, or why the host's port cannot be had. The caller frees it. */
static char *take_same_port(uint16_t port)
{
	char *refusal = net_auto_refusal(self.net, port);

	if (refusal)
		return refusal;
	if (is_proxy(port) || is_granted_forward(port))
		return xstrdup("this run uses the host's own server on that port");
	if (self.followed >= PORT_PAIRS_MAX)
		return xasprintf("%d servers are published already", PORT_PAIRS_MAX);
	if (is_ephemeral(port) && self.ephemeral >= EPHEMERAL_MAX)
		return xasprintf("%d ephemeral ports are published already", EPHEMERAL_MAX);
	if (follow(port, port))
		return NULL;
	return errno == EADDRINUSE ? xstrdup("the host's port of that number is taken")
	                           : xasprintf("the host refuses it (%s)", strerror(errno));
}

static void publish_automatically(uint16_t port)
{
	struct server *server = &self.servers[port];

	if (is_own(port) || is_on_demand(port) || port_is_published(port))
		return;
	if (is_ephemeral(port) && now_ms() - server->since < EPHEMERAL_AGE_MS) {
		self.unfinished = true;
		return;
	}

	auto_free char *why = take_same_port(port);
	if (why && !server->refusal_told) {
		bool has_fix =
			self.messages < MESSAGES_MAX && judge_forward(self.net, port).allowed;

		tell_refusal(port, why, has_fix ? port_suggest(false, port) : 0);
	} else if (!why && !server->announced) {
		server->announced = true;
		if (!terminal_is_taken() && may_tell())
			note("port %u inside is published at http://localhost:%u", port, port);
	}
}

static void note_listener(const struct address *address, uint16_t port)
{
	struct server *server = &self.servers[port];

	if (server->look == self.look ||
	    !(address_equal(address, &localhost_v4) || address_equal(address, &localhost_v6) ||
	      address_equal(address, &any_v4) || address_equal(address, &any_v6)))
		return;
	if (server->look != self.look - 1)
		server->since = now_ms();
	server->look = self.look;
	vec_push(&self.found, port);
}

static void look(void *data);

static void look_soon(void)
{
	if (self.net && self.wait_ms != FIRST_WAIT_MS) {
		self.wait_ms = FIRST_WAIT_MS;
		loop_timer(self.wait_ms, look, NULL);
	}
}

/* Neither kind of event has anything to say that the look will not find. */
static void on_event(void *data)
{
	uint64_t ignored;

	for (int i = 0; i < EVENTS_A_TURN && read(*(int *)data, &ignored, sizeof(ignored)) > 0; i++)
		continue;
	look_soon();
}

/* Making a socket inside takes a process, which a short run is spared. */
static void open_sockets(void)
{
	self.servers = xcalloc(UINT16_MAX + 1, sizeof(*self.servers));
	self.sock_diag = inside_socket(AF_NETLINK, SOCK_RAW, NETLINK_SOCK_DIAG);
	if (self.listens >= 0)
		self.closings = netlink_hear_closings();
	if (self.closings >= 0)
		loop_watch(self.closings, on_event, &self.closings);
}

static void list_servers(void)
{
	self.look++;
	self.found.len = 0;

	int error = -netlink_listeners(self.sock_diag, note_listener);
	if (error && !self.blind && self.all_until)
		say("cannot see which servers start inside: %s; this kernel may lack tcp_diag, so "
		    "name each with --publish PORT",
		    strerror(error));
	self.blind = error;
}

static void plan_next_look(void)
{
	bool wanted = self.all_until && !self.blind;

	vec_each(pair, &self.net->publishes)
		wanted = wanted || pair->on_demand;

	bool polls = self.unfinished || self.listens < 0 || (self.closings < 0 && self.followed);
	self.wait_ms = self.wait_ms ? 2 * self.wait_ms : POLL_MS;
	if (polls && self.wait_ms > POLL_MS)
		self.wait_ms = POLL_MS;
	if (wanted && self.wait_ms <= LAST_WAIT_MS)
		loop_timer(self.wait_ms, look, NULL);
	else
		self.wait_ms = 0;
}

static void look(UNUSED void *data)
{
	if (!self.servers)
		open_sockets();
	/* A grant of `auto` is always polled, so its end needs no timer. */
	if (self.all_until && self.all_until <= boot_ms()) {
		self.all_until = 0;
		self.expired();
	}
	list_servers();
	self.unfinished = false;
	for (struct relayed_port *port = NULL; (port = port_next(port));)
		if (port->followed &&
		    !(listens(port->inside) && (self.all_until || is_on_demand(port->inside))))
			unfollow(port);
	vec_each(pair, &self.net->publishes)
		if (pair->on_demand)
			publish_on_demand(pair);
	vec_each(port, &self.found)
		if (self.all_until)
			publish_automatically(*port);
	plan_next_look();
}

void servers_follow(const struct net_policy *net, const char *run_id)
{
	bool wanted = net->publish_auto;

	self.net = net;
	self.run_id = run_id;
	self.all_until = net->publish_auto ? PORT_FOREVER : 0;
	vec_each(pair, &net->publishes)
		wanted = wanted || pair->on_demand;
	if (wanted)
		loop_timer(POLL_MS, look, NULL);
}

void servers_publish_all(int64_t ends, void (*expired)(void))
{
	self.all_until = ends > self.all_until ? ends : self.all_until;
	self.expired = expired;
	look_soon();
}

bool servers_all_published(void)
{
	return self.all_until;
}

void servers_hear(int fd)
{
	self.listens = fd;
	loop_watch(fd, on_event, &self.listens);
}

void servers_end(void)
{
	self.net = NULL;
	loop_cancel(look, NULL);
	loop_unwatch(self.closings);
	close_fd(&self.closings);
	close_fd(&self.sock_diag);
	vec_each(text, &self.for_the_end)
		note("%s", *text);
	self.for_the_end.len = 0;
}
