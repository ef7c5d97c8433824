/* Granting a published or forwarded port to the live run. Runs in the monitor. */
#include "base/clock.h"
#include "net/monitor/publish.h"
#include "net/monitor/servers.h"
#include "policy/net/decide.h"
#include "run/features.h"
#include "run/features/network.h"
#include "run/grant/grant.h"

static bool is_auto(const struct grant_request *request)
{
	return request->kind == GRANT_PUBLISH && streq(request->value, PUBLISH_AUTO);
}

/* As the flag has it, with the port that listens first. */
static char *pair_text(bool forward, uint16_t host, uint16_t inside)
{
	return host == inside
	               ? xasprintf("%u", host)
	               : xasprintf("%u:%u", forward ? inside : host, forward ? host : inside);
}

static const char *why_no_ports(const struct run *run, bool forward)
{
	if (sandbox_can(run->policy, INHERITS_NETWORK))
		return "it runs inside another sbx; grant it to the outer run";
	if (run->net.mode == NET_HOST)
		return "with net.mode = host it shares the host's ports already";
	if (run->net.mode == NET_NONE)
		return "its net.mode is none; start it again with: --set net.mode=allowlist";
	if (!sandbox_can(run->policy, HAS_OWN_NETWORK))
		return forward ? "without namespaces, a port can be forwarded only when a run "
		                 "starts; start it again with --forward"
		               : "without namespaces, its servers are on the host's loopback "
		                 "already, each at its own port";
	return network_why_no_ports();
}

static size_t count_kept(bool forward)
{
	size_t count = 0;

	for (struct relayed_port *port = NULL; (port = port_next(port));)
		count += port->forward == forward && port->ends;
	return count;
}

/* Set `already`, or fail if the pair is at odds with a port that is open. */
static bool check_others(const struct net_policy *net, bool forward, const struct port_pair *pair,
                         bool *already, struct error *error)
{
	const struct port_pair *named = net_find_forward(net, pair->inside);
	uint16_t listens = forward ? pair->inside : pair->host;
	const struct relayed_port *open = port_find(forward, listens);

	if (forward ? port_is_published(pair->inside) : named || port_find(true, pair->inside))
		return origin_fail(error, NULL,
		                   "port %u inside would be both published and forwarded",
		                   pair->inside);
	if (named && named->judged)
		return origin_fail(error, NULL,
		                   "port %u inside is open for URL rules; choose another with "
		                   "--forward INSIDE-PORT:%u",
		                   listens, pair->host);
	if ((named && named->host != pair->host) ||
	    (open && (open->host != pair->host || open->inside != pair->inside)))
		return origin_fail(error, NULL, "port %u already leads elsewhere", listens);
	*already = named || open;
	return *already || count_kept(forward) < PORT_PAIRS_MAX ||
	       origin_fail(error, NULL, "the run has %d such ports already", PORT_PAIRS_MAX);
}

static bool describe(struct run *run, const struct grant_request *request,
                     struct grant_effect *effect, struct error *error)
{
	bool forward = request->kind == GRANT_FORWARD;
	const char *problem = why_no_ports(run, forward);
	struct port_pair pair;

	if (problem)
		return origin_fail(error, NULL, "%s", problem);
	if (is_auto(request)) {
		effect->target = xstrdup(PUBLISH_AUTO);
		effect->text =
			xstrdup("take any free port of the host's localhost for its servers");
		effect->already = servers_all_published();
		return true;
	}
	if (!port_pair_parse(request->value, !forward, &pair))
		return origin_fail(error, NULL, "it is not %s", port_pair_forms(!forward));

	struct net_decision decision = judge_forward(&run->net, pair.host);
	if (!decision.allowed)
		return origin_fail(error, NULL, "%s", decision.why);
	if ((forward && !net_check_forward(&run->net, &pair, error)) ||
	    !check_others(&run->net, forward, &pair, &effect->already, error))
		return false;
	effect->target = pair_text(forward, pair.host, pair.inside);
	effect->text = xasprintf("%s the host's localhost:%u %s its own port %u",
	                         forward ? "reach" : "serve", pair.host, forward ? "at" : "from",
	                         pair.inside);
	return true;
}

static void on_expiry(const struct relayed_port *port)
{
	auto_free char *target = pair_text(port->forward, port->host, port->inside);

	grant_expired(port->forward ? GRANT_FORWARD : GRANT_PUBLISH, target);
}

static void on_auto_expiry(void)
{
	grant_expired(GRANT_PUBLISH, PUBLISH_AUTO);
}

static bool fail_to_listen(const struct run *run, const struct grant_request *request,
                           const struct port_pair *pair, struct error *error)
{
	bool forward = request->kind == GRANT_FORWARD;
	const char *cause = strerror(errno);
	uint16_t busy = forward ? pair->inside : pair->host, other = port_suggest(forward, busy);
	auto_free char *value =
		pair_text(forward, forward ? pair->host : other, forward ? other : pair->inside);
	auto_free char *words =
		grant_request_words(&(struct grant_request){ request->kind, value, request->ms });
	auto_free char *fix =
		other ? xasprintf("; to use port %u, run: sbx grant %s %s", other, run->id, words)
		      : NULL;

	return origin_fail(error, NULL, "cannot listen on the %s port %u: %s%s",
	                   forward ? "sandbox's" : "host's", busy, cause, fix ? fix : "");
}

static bool apply(struct run *run, const struct grant_request *request,
                  UNUSED struct grant_effect *effect, struct error *error)
{
	bool forward = request->kind == GRANT_FORWARD;
	int64_t ends = request->ms ? boot_ms() + request->ms : PORT_FOREVER;
	struct port_pair pair;

	if (is_auto(request)) {
		servers_publish_all(ends, on_auto_expiry);
		export_live_port(false, NULL, request->ms);
		return true;
	}
	port_pair_parse(request->value, !forward, &pair);
	if (forward && net_find_forward(&run->net, pair.inside))
		return true;

	struct relayed_port *port = port_find(forward, forward ? pair.inside : pair.host);
	if (!port && !(port = port_open(forward, pair.host, pair.inside)))
		return fail_to_listen(run, request, &pair, error);
	port_keep(port, ends, on_expiry);
	export_live_port(forward, &pair, request->ms);
	return true;
}

const struct grant_handler port_grants = { .describe = describe, .apply = apply };
