/*
 * The network's part in a run. Init makes sockets in the new namespace and sends them out. The
 * monitor only watches them: the gateway starts when one is first used, or at once if clients
 * need its certificate. Runs in the monitor, but for setup() and command().
 */
#include "run/features/network.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/err.h"
#include "base/fd.h"
#include "base/loop.h"
#include "fs/mount.h"
#include "net.h"
#include "net/monitor/allow_from.h"
#include "net/monitor/ca_bundle.h"
#include "net/monitor/gateway_child.h"
#include "net/monitor/git_origin.h"
#include "net/monitor/key_pair.h"
#include "net/monitor/login_child.h"
#include "net/monitor/provider.h"
#include "net/monitor/publish.h"
#include "net/monitor/refusals.h"
#include "net/monitor/secret_sources.h"
#include "net/monitor/servers.h"
#include "net/namespace/sockets.h"
#include "run/backend.h"

#define GRANTS_MAX 1024
/* How long the end of a run waits for servers to read what the command wrote. */
#define DELIVER_MS 30000
#define DELIVER_IF_KILLED_MS 1500

struct subscriber {
	network_event_fn *fn;
	void *data;
};

static struct {
	const struct policy *policy;
	const struct net_policy *net; /* the run's */
	const char *run_id;
	VEC(struct subscriber) subscribers;
	bool ca_bundle_files, inspects;
	bool capped;
	uint64_t upload_cap;
	int from_init[2], to_logins;
	VEC(struct gateway_message) waiting; /* sockets that nobody has used yet */
	bool located;                        /* the namespace can be reached */
	bool open, lost;
	size_t grants;
	strings warnings;
	char *missing_records; /* what to say of them if the command fails */
} self = { .from_init = { -1, -1 }, .to_logins = -1 };

/* A terminal may be in use by a full-screen program, so there it waits for the end. */
static void warn(const char *text)
{
	if (isatty(user_stderr))
		vec_push(&self.warnings, text);
	else
		say("%s", text);
}

static void drop_waiting(void)
{
	vec_each(message, &self.waiting) {
		for (size_t i = 0; i < message->count; i++)
			loop_unwatch(message->fds[i]);
		gateway_message_close(message);
	}
}

static void send_secret(uint32_t index, const struct secret_value *value)
{
	gateway_child_send(&(struct gateway_message){ GATEWAY_SECRET, index, value->lasts_ms },
	                   value->text);
}

static void on_event(const struct net_event *event)
{
	if (!event) {
		self.lost = true;
		drop_waiting();
		servers_end();
		publish_close();
		warn("the gateway has died, so the sandbox's network is closed for the rest of the "
		     "run");
	} else if (event->kind == NET_SECRET_WANTED) {
		source_renew(self.policy, self.net, event->id, send_secret);
	} else if (event->kind == NET_NO_RECORDS) {
		free(self.missing_records);
		self.missing_records = xasprintf(
			"%s has no %s records inside, where only addresses are looked up; give the "
			"client its servers' names, or open the whole network with: --set "
			"net.mode=host",
			event->to.host, event->method);
	} else {
		refusals_add(event);
		vec_each(subscriber, &self.subscribers)
			subscriber->fn(event, subscriber->data);
	}
}

static void start_gateway(const struct ca_bundle *bundle, struct secret_value *values)
{
	gateway_child_start(&(struct gateway_setup){ self.net, self.subscribers.len > 0, bundle,
	                                             values, self.to_logins },
	                    on_event);
	close_fd(&self.to_logins);
	if (self.capped)
		gateway_child_send(&(struct gateway_message){ GATEWAY_UPLOAD_CAP,
		                                              .number = (int64_t)self.upload_cap },
		                   NULL);
}

static void send_message(struct gateway_message *message)
{
	gateway_child_send(message, NULL);
}

/* A port that is taken must not keep the later rules closed. */
static void redirect_rules(void)
{
	bool warned = false;

	vec_each(rule, &self.net->rules.all)
		if (!(*rule)->is_address && !redirect_ports(*rule, send_message) && !warned) {
			warned = true;
			warn(xasprintf("cannot take the port for '%s' inside the sandbox: %s; this "
			               "kernel lacks nftables' tproxy, so a server inside cannot "
			               "share a port with a rule",
			               (*rule)->text, strerror(errno)));
		}
}

static void open_network(void *data);
static void send_client(struct gateway_message *message);

/* Init sends its sockets in one burst and then ends the stream, so this does not wait for long. */
static void hear_init(UNUSED void *data)
{
	struct gateway_message message;

	if (self.from_init[0] < 0)
		return;
	close_fd(&self.from_init[1]);
	while (gateway_message_receive(self.from_init[0], &message, NULL)) {
		if (message.kind == GATEWAY_RESOLVER && message.count) {
			inside_locate(message.fds[0], backend_of(self.policy)->socket);
			self.located = true;
		}
		if (message.kind == GATEWAY_LISTENER)
			redirect_note(&message);
		for (size_t i = 0; i < message.count; i++)
			loop_watch(message.fds[i], open_network, NULL);
		vec_push(&self.waiting, message);
	}
	loop_unwatch(self.from_init[0]);
	close_fd(&self.from_init[0]);
	if (self.lost) {
		drop_waiting();
	} else if (self.located) {
		publish_serve(send_client);
		servers_follow(self.net, self.run_id);
	}
}

static void open_network(UNUSED void *data)
{
	hear_init(NULL);
	/* Without a namespace there is nothing to steer: the broker hands connections over. */
	if (!sandbox_can(self.policy, HAS_OWN_NETWORK) && self.net->mode == NET_ALLOWLIST &&
	    !gateway_child_started())
		start_gateway(NULL, NULL);
	if (self.open || self.lost || !self.located)
		return;
	self.open = true;
	if (!gateway_child_started())
		start_gateway(NULL, NULL);
	/* The way must be open before the resolver gives out an address. */
	redirect_rules();
	vec_each(message, &self.waiting) {
		for (size_t i = 0; i < message->count; i++)
			loop_unwatch(message->fds[i]);
		send_message(message);
	}
}

static void send_client(struct gateway_message *message)
{
	open_network(NULL);
	send_message(message);
}

static bool needs_inspection(const struct net_policy *net)
{
	vec_each(rule, &net->rules.all)
		if ((*rule)->scheme == SCHEME_HTTPS || ((*rule)->scheme && (*rule)->deny))
			return true;
	vec_each(secret, &net->secrets)
		if (!secret->absent)
			return true;
	return net->logins.len;
}

/* Whether the sandbox gets a list of certificate authorities from sbx. */
static bool has_trust_files(const struct policy *policy)
{
	const struct net_policy *net = &policy->net;
	/* A command may yet give a URL rule, and a program's settings a key. */
	bool may_inspect = net->allow_from.len || net->providers.all.len || needs_inspection(net) ||
	                   git_origin_uses_https(policy);

	return net->authorities.len || (net->mode == NET_ALLOWLIST && may_inspect);
}

static bool rules(struct policy *policy, struct error *error)
{
	if (!net_prepare(policy, error))
		return false;
	sources_prepare(policy);
	self.ca_bundle_files = ca_bundle_prepare(policy, has_trust_files(policy));
	return true;
}

static void check_upstream(const struct net_policy *net)
{
	struct upstream upstream;

	upstream_find(net, HTTPS_PORT, &upstream);
	if (upstream.problem && !upstream.optional && net->rules.all.len)
		die("cannot use the proxy in %s: %s; mend it, or go direct with: --set "
		    "net.upstream=none",
		    upstream.source, upstream.problem);
	if (upstream.passed_over && !upstream.proxy.port && net->rules.all.len)
		note("the proxy in %s is not used, since sbx knows only http:// ones, so allowed "
		     "hosts are dialled directly; set HTTPS_PROXY, or if that is as you want it, "
		     "add: --set net.upstream=none",
		     upstream.passed_over);
}

static const struct buf *const *finish_ca_bundle(void)
{
	auto_buf struct buf authority = { 0 };

	if (self.inspects)
		gateway_child_await_authority(&authority);
	return ca_bundle_publish(&authority);
}

static void planned(struct run *run)
{
	struct net_policy *net = &run->net;

	self.policy = run->policy;
	self.net = net;
	self.run_id = run->id;
	if (net->mode == NET_HOST) {
		sources_note_left_out(run->policy);
		logins_note_left_out(run->policy);
		net_note_proxy_login(run->policy);
	}

	const struct ca_bundle *bundle = self.ca_bundle_files ? ca_bundle_load(run->policy) : NULL;
	allow_from_apply(run->policy, net);
	providers_apply(run->policy, net, &run->env);
	git_origin_apply(run->policy, net);
	if (net->mode == NET_ALLOWLIST) {
		check_upstream(net);

		struct secret_value *values = sources_read(run->policy, net, &run->env);
		git_origin_note_other_ways(run->policy, net);
		self.to_logins = login_child_start(run->policy, net);
		self.inspects = needs_inspection(net);
		if (self.inspects)
			start_gateway(bundle, values);
		sources_forget(net, values);
		/* Without a namespace, the servers inside are on the host's loopback already. */
		if (sandbox_can(run->policy, HAS_OWN_NETWORK))
			publish_listen(net);
		if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, self.from_init) < 0)
			die_errno("cannot make a channel for the sandbox's network");
	}
	/* Without mounts, the files are written before init starts. */
	if (bundle && !sandbox_can(run->policy, CAN_MOUNT)) {
		ca_bundle_draft(self.inspects);
		finish_ca_bundle();
	}
}

static void send_from_init(struct gateway_message *message)
{
	if (!gateway_message_send(self.from_init[1], message, NULL))
		die_errno("cannot hand the sandbox's network to the monitor");
}

static void setup(struct run *run)
{
	net_enter(&run->net, send_from_init);
	/* Closing would not do while any other process has a copy. */
	if (self.from_init[1] >= 0)
		shutdown(self.from_init[1], SHUT_WR);
}

static void supervise(struct run *run)
{
	/* Only now have the other features written their part of the same files. */
	login_child_show();
	close_fd(&self.from_init[1]);
	if (self.from_init[0] >= 0)
		loop_watch(self.from_init[0], hear_init, NULL);
	if (self.ca_bundle_files && sandbox_can(run->policy, CAN_MOUNT))
		ca_bundle_draft(self.inspects);
}

/* The gateway has made the authority while init made the mounts. */
static void ready(struct run *run)
{
	const struct buf *pair = key_pair_file();

	if (pair->len && sandbox_can(run->policy, CAN_MOUNT) &&
	    !mount_fill(&run->sandbox, late_file_number(run->policy, pair), pair))
		die_errno("cannot write the sandbox's stand-in for a key pair");
	login_child_await();
	if (!self.ca_bundle_files || !sandbox_can(run->policy, CAN_MOUNT))
		return;
	for (const struct buf *const *file = finish_ca_bundle(); *file; file++)
		if (!mount_fill(&run->sandbox, late_file_number(run->policy, *file), *file))
			die("cannot write the sandbox's list of certificate authorities: %s%s",
			    strerror(errno), errno == ENOSPC ? "; raise limits.tmp-size" : "");
}

static void command(struct run *run)
{
	upstream_forget(&run->net);
}

/* A command can write to a forwarded port and exit before the monitor has noticed. */
static bool something_waits(void)
{
	vec_each(message, &self.waiting)
		for (size_t i = 0; i < message->count; i++)
			if (poll(&(struct pollfd){ message->fds[i], POLLIN }, 1, 0) > 0)
				return true;
	return false;
}

static void finish(struct run *run)
{
	hear_init(NULL);
	servers_end();
	publish_accept_waiting();
	publish_close();
	if (something_waits())
		open_network(NULL);
	if (!self.open && sandbox_can(run->policy, HAS_OWN_NETWORK))
		gateway_child_abandon();
	gateway_child_finish(WIFSIGNALED(run->status) ? DELIVER_IF_KILLED_MS : DELIVER_MS);
	login_child_finish();
	sources_stop();
	/* Asking takes a moment, which a run that had no use for the network is spared. */
	if (self.located && !quiet && (self.open || run->status))
		refusals_add_unrouted(inside_count_unrouted());
	refusals_print();
	/* Many clients ask for such records first, and do well without them. */
	if (self.missing_records && run->status)
		note("%s", self.missing_records);
	vec_each(text, &self.warnings)
		say("%s", *text);
}

const struct run_feature network_feature = {
	.rules = rules,
	.planned = planned,
	.supervise = supervise,
	.setup = setup,
	.ready = ready,
	.command = command,
	.finish = finish,
};

void network_subscribe(network_event_fn *fn, void *data)
{
	vec_push(&self.subscribers, (struct subscriber){ fn, data });
}

void network_report(struct net_event *event)
{
	net_event_terminate(event);
	on_event(event);
}

void network_cap_uploads(uint64_t bytes)
{
	self.capped = true;
	self.upload_cap = bytes;
}

char *network_check_grant(const char *text, struct host_rule *rule)
{
	const char *problem =
		strlen(text) > SECRET_MAX ? "it is too long" : net_rule_parse(text, rule);

	if (problem)
		return xstrdup(problem);
	if (self.net->mode != NET_ALLOWLIST)
		return xstrdup("the run has no gateway, since its net.mode is not allowlist");
	if (streq(rule->to.host, "localhost"))
		return xstrdup("the host's localhost is opened by port; grant --forward PORT");
	if (rule->scheme == SCHEME_HTTPS && !self.inspects)
		return xstrdup("the run started without URL rules, so it cannot inspect TLS; grant "
		               "the host");
	if (self.grants == GRANTS_MAX)
		return xasprintf("the run has had %d grants already", GRANTS_MAX);

	struct net_decision decision = judge_connection(self.net, NULL, &rule->to);
	return !decision.allowed && !decision.unlisted ? xstrdup(decision.why) : NULL;
}

const char *network_grant(const char *text, int64_t duration_ms)
{
	static char *problem;
	struct host_rule rule = { 0 };

	free(problem);
	problem = network_check_grant(text, &rule);
	if (!problem) {
		open_network(NULL);
		if (self.open && !redirect_ports(&rule, send_message))
			problem = xasprintf("cannot open a way to it: %s", strerror(errno));
		else if (!gateway_child_send(
				 &(struct gateway_message){ GATEWAY_GRANT, .number = duration_ms },
				 text))
			problem = xstrdup("the run's gateway has died");
		self.grants += !problem;
	}
	host_rule_free(&rule);
	return problem;
}

const char *network_why_no_ports(void)
{
	hear_init(NULL);
	if (self.lost)
		return "the run's gateway has died";
	return self.located ? NULL : "its network is not set up";
}

void network_hold(int64_t wait_ms)
{
	open_network(NULL);
	if (self.open && wait_ms)
		redirect_ports(NULL, send_message);
	gateway_child_send(&(struct gateway_message){ GATEWAY_HOLD, .number = wait_ms }, NULL);
}

void network_answer(uint32_t id, bool yes)
{
	gateway_child_send(&(struct gateway_message){ GATEWAY_ANSWER, id, yes }, NULL);
}

bool network_hand_over(struct gateway_message *message, const char *text)
{
	open_network(NULL);
	return gateway_child_send(message, text);
}
