/*
 * The gateway's events, for the receipt and a watcher, and the owner's answers. Runs in
 * the monitor. A watcher that does not read loses messages; it never holds up the run.
 */
#include "base/err.h"
#include "base/loop.h"
#include "base/text/redact.h"
#include "policy/die.h"
#include "run/features.h"
#include "run/features/network.h"
#include "run/monitor/requests.h"
#include "state/receipt_read.h"
#include "state/receipt_write.h"

/* More than the gateway keeps open. */
#define QUESTIONS_RECENT 256
#define WAIT_MS_MAX (366ULL * 24 * 3600 * 1000)

static struct {
	const struct run *run;
	struct caller *watcher;  /* or NULL */
	VEC(uint32_t) questions; /* put to the watcher, oldest first */
} self;

void record_event(const char *event, json_t *fields)
{
	if (self.watcher) {
		json_object_set_new(fields, "event", json_string(event));
		caller_send(self.watcher, fields);
		json_object_del(fields, "event");
	}
	receipt_add(event, fields);
}

static void set_text(json_t *fields, const char *name, const char *text)
{
	auto_free char *clean = *text ? redact(text, &(strings){ 0 }) : NULL;

	if (clean)
		json_object_set_new(fields, name, json_text(clean));
}

static void describe_push(const struct net_event *event, json_t *fields)
{
	set_text(fields, "action", event->method);
	set_text(fields, "ref", event->path);
	/* An object id looks like a token, so it must not be redacted. */
	if (*event->new_id) {
		json_object_set_new(fields, "old", json_text(event->old_id));
		json_object_set_new(fields, "new", json_text(event->new_id));
	}
}

json_t *net_event_record(const struct net_event *event)
{
	json_t *fields = json_pack("{s:o, s:i, s:s}", "host", json_text(event->to.host), "port",
	                           event->to.port, "verdict",
	                           event->verdict == NET_REFUSED ? "refused" : "allowed");

	if (event->kind == NET_PUSH) {
		describe_push(event, fields);
	} else {
		set_text(fields, "method", event->method);
		set_text(fields, "path", event->path);
	}
	set_text(fields, "operation", event->operation);
	set_text(fields, "rule", event->rule);
	set_text(fields, event->verdict == NET_FAILED ? "error" : "why", event->why);
	if (event->status)
		json_object_set_new(fields, "status", json_integer(event->status));
	if (event->kind == NET_CLOSED)
		json_object_set_new(fields, "closed", json_true());
	if (event->kind != NET_CONNECTION && event->kind != NET_PUSH) {
		json_object_set_new(fields, "sent", json_integer((json_int_t)event->sent));
		json_object_set_new(fields, "received", json_integer((json_int_t)event->received));
	}
	return fields;
}

static void record_grant(const char *action, const char *rule)
{
	json_t *fields = json_pack("{s:s}", "action", action);

	set_text(fields, "rule", rule);
	record_event("grant", fields);
}

static void put_question(const struct net_event *event)
{
	json_auto_t *question =
		json_pack("{s:s, s:I, s:o}", "event", "held", "id", (json_int_t)event->id, "rule",
	                  json_text(endpoint_text(&event->to, 0).text));

	if (!self.watcher || !caller_send(self.watcher, question))
		network_answer(event->id, false);
	else
		vec_push(&self.questions, event->id);
}

static void on_event(const struct net_event *event, UNUSED void *data)
{
	if (event->kind == NET_CONNECTION || event->kind == NET_CLOSED ||
	    event->kind == NET_REQUEST)
		record_event(event->kind == NET_REQUEST ? "request" : "net",
		             net_event_record(event));
	else if (event->kind == NET_PUSH)
		record_event("push", net_event_record(event));
	else if (event->kind == NET_GRANT_ENDED)
		record_grant("expired", event->rule);
	else if (event->kind == NET_HELD)
		put_question(event);
	else if (event->kind == NET_UPLOAD_CAPPED)
		limit_reached(self.run, LIMIT_UPLOAD, "nothing more may leave");
}

/* The gateway ignores an answer to a question that is closed. */
static void stop_watching(UNUSED struct caller *caller, UNUSED void *data)
{
	size_t count = self.questions.len;

	self.watcher = NULL;
	network_hold(0);
	for (size_t i = count > QUESTIONS_RECENT ? count - QUESTIONS_RECENT : 0; i < count; i++)
		network_answer(self.questions.at[i], false);
	self.questions.len = 0;
}

static void on_watch(struct caller *caller, const json_t *request, UNUSED struct control_fds *fds)
{
	uint64_t wait_ms = receipt_number(request, "watch");

	if (self.run->policy->net.mode != NET_ALLOWLIST) {
		caller_reply(caller, "it has no gateway, since its net.mode is not allowlist");
	} else if (self.watcher) {
		caller_reply(
			caller,
			"another 'sbx watch' has it; 'sbx log --follow' shows its traffic too");
	} else {
		self.watcher = caller;
		caller_on_gone(caller, stop_watching, NULL);
		network_hold((int64_t)(wait_ms < WAIT_MS_MAX ? wait_ms : WAIT_MS_MAX));
		caller_reply(caller, NULL);
	}
}

static void on_answer(UNUSED struct caller *caller, const json_t *request,
                      UNUSED struct control_fds *fds)
{
	bool yes = json_is_true(json_object_get(request, "yes"));

	record_grant(yes ? "once" : "declined", receipt_text(request, "rule"));
	network_answer((uint32_t)receipt_number(request, "answer"), yes);
}

static void prepare(struct run *run)
{
	const struct limit *upload = &run->policy->limits[LIMIT_UPLOAD];

	self.run = run;
	network_subscribe(on_event, NULL);
	if (upload->amount && run->policy->net.mode == NET_HOST)
		origin_die(&upload->from,
		           "limits.upload cannot hold with net.mode = host, which has no "
		           "gateway; use an allowlist, or lift the limit with: --set "
		           "limits.upload=none");
	if (upload->amount)
		network_cap_uploads(upload->amount);
	request_register("watch", on_watch);
	request_register("answer", on_answer);
}

const struct run_feature net_log_feature = { .prepare = prepare };
