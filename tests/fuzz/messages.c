/* What the monitor hears from the gateway and from its owner, and the gateway's messages. */
#include <sys/un.h>

#include "base/dirs.h"
#include "net/monitor/refusals.h"
#include "policy/profile/saved.h"
#include "run/ask/never.h"
#include "run/ask/questions.h"
#include "run/features.h"
#include "run/features/network.h"
#include "run/grant/grant.h"
#include "run/monitor/control.h"
#include "state/receipt_read.h"
#include "state/receipt_write.h"
#include "tests/fuzz/fuzz.h"

/* For its channel, which is otherwise had only by starting a gateway. */
#include "net/monitor/gateway_child.c" /* NOLINT(bugprone-suspicious-include) */

#define RUN "19b0000000000000"
#define REQUESTS_MAX 16

static struct {
	network_event_fn *subscriber;
	void (*on_call)(const struct signalfd_siginfo *);
	int64_t hold_ms, now;
	json_int_t question; /* the latest */
	size_t events, grants, grants_recorded;
} seen;

/*
 * These stand in for what the requests and net/monitor/gateway_child.c call. tests/requests.bats
 * sends random requests to a whole monitor, those that need a sandbox among them.
 */

/* Each input comes an hour after the last, so that the rate of questions is never reached. */
int64_t now_ms(void)
{
	return seen.now;
}

void network_subscribe(network_event_fn *fn, UNUSED void *data)
{
	seen.subscriber = fn;
}

void run_on_signal(UNUSED int signal, void (*fn)(const struct signalfd_siginfo *))
{
	seen.on_call = fn;
}

static bool describe(UNUSED struct run *run, const struct grant_request *request,
                     struct grant_effect *effect, struct error *error)
{
	REQUIRE(*request->value && request->ms >= 0);
	REQUIRE(!ask_is_path(request) || *request->value == '/');
	if (strchr(request->value, '!'))
		return origin_fail(error, NULL, "'%s' is denied", request->value);
	effect->target = xstrdup(request->value);
	effect->text = xasprintf("have %s", request->value);
	return true;
}

static bool apply(UNUSED struct run *run, const struct grant_request *request,
                  UNUSED struct grant_effect *effect, UNUSED struct error *error)
{
	REQUIRE(!strchr(request->value, '!'));
	seen.grants++;
	return true;
}

const struct grant_handler host_grants = { .describe = describe, .apply = apply },
			   path_grants = { .describe = describe, .apply = apply },
			   port_grants = { .describe = describe, .apply = apply };

char *never_granted(UNUSED const struct policy *policy, UNUSED const struct grant_request *request)
{
	return NULL;
}

char *saved_path(UNUSED const struct policy *policy)
{
	return xstrdup("saved.ini");
}

bool saved_add(UNUSED const char *file, const struct saved_line *line, UNUSED struct error *error)
{
	return line != NULL;
}

void network_hold(int64_t wait_ms)
{
	REQUIRE(wait_ms >= 0);
	seen.hold_ms = wait_ms;
}

void network_answer(UNUSED uint32_t id, UNUSED bool yes)
{
}

void network_cap_uploads(UNUSED uint64_t bytes)
{
}

void limit_reached(UNUSED const struct run *run, UNUSED enum limit_kind kind,
                   UNUSED const char *outcome)
{
}

void gateway_main(UNUSED const struct gateway_setup *setup, UNUSED int to_monitor)
{
	abort();
}

void receipt_add(const char *event, json_t *fields)
{
	auto_free char *line = json_dumps(fields, JSON_COMPACT | JSON_ENSURE_ASCII);
	const char *action = json_string_value(json_object_get(fields, "action"));

	REQUIRE(line && !strchr(line, '\n') && !json_object_get(fields, "event"));
	REQUIRE(streq(event, "grant")
	                ? action != NULL
	                : json_object_get(fields, "host") || json_object_get(fields, "asked"));
	seen.grants_recorded += action && streq(action, "granted");
	json_decref(fields);
}

static void start_run(void)
{
	static struct policy policy = { .net.mode = NET_ALLOWLIST, .workspace = "/work" };
	static struct run run = { &policy, .id = RUN };

	scratch();
	requests_feature.prepare(&run);
	net_log_feature.prepare(&run);
	grants_feature.prepare(&run);
	questions_begin(&run);
}

/* Each call listens anew, since the monitor removes the socket that it has called back. */
static int call(void)
{
	struct sockaddr_un address = { AF_UNIX };

	if (!seen.on_call)
		start_run();

	auto_close int dir = own_dir_make(DIR_STATE, "calls");
	auto_close int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0);
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" RUN ".0", dir);
	REQUIRE(bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0 && listen(fd, 1) == 0);
	seen.on_call(&(struct signalfd_siginfo){ .ssi_pid = (uint32_t)getpid() });

	int caller = accept4(fd, NULL, NULL, SOCK_NONBLOCK);
	REQUIRE(caller >= 0);
	return caller;
}

/* False if the monitor has hung up. All that it sends is a message. */
static bool hear_replies(int caller)
{
	static const char *const shown[] = { "text", "asked", "reason", "problem" };
	ssize_t got;

	while ((got = recv(caller, &(char){ 0 }, 1, MSG_PEEK)) > 0) {
		json_auto_t *reply = control_receive(caller);

		REQUIRE(json_is_string(json_object_get(reply, "event")));
		if (!streq(receipt_text(reply, "event"), "ask"))
			continue;
		seen.question = (json_int_t)receipt_number(reply, "id");
		for (size_t i = 0; i < ARRAY_LEN(shown); i++)
			REQUIRE(is_inert(receipt_text(reply, shown[i]),
			                 strlen(receipt_text(reply, shown[i]))));
	}
	return got < 0 && errno == EAGAIN;
}

/* "@" stands for the latest question's id. The monitor keeps no descriptor that comes with it. */
static bool request(int caller, const char *text)
{
	const char *mark = strchr(text, '@');
	auto_free char *whole = mark && mark > text && mark[-1] == ':'
	                                ? xasprintf("%.*s%lld%s", (int)(mark - text), text,
	                                            (long long)seen.question, mark + 1)
	                                : xstrdup(text);
	int ends[2], passed[CONTROL_FDS_MAX + 2];

	REQUIRE(pipe2(ends, O_NONBLOCK) == 0);
	for (size_t i = 0; i < ARRAY_LEN(passed); i++)
		passed[i] = ends[1];
	send_fds(caller, whole, strlen(whole), passed, strlen(text) % (ARRAY_LEN(passed) + 1));
	close(ends[1]);
	loop_step();
	REQUIRE(read(ends[0], &(char){ 0 }, 1) == 0);
	close(ends[0]);
	return hear_replies(caller);
}

/* A question from inside, as "?KIND VALUE REASON". By itself it grants nothing. */
static bool question(int caller, char *text, int *asker)
{
	struct ask_question asked = { .request.kind = grant_kind_named(strsep(&text, " ")) };
	size_t before = seen.grants;
	int ends[2];

	asked.request.value = strsep(&text, " ");
	asked.reason = text;
	if (asked.request.kind == GRANT_KINDS || !text || strlen(text) > ASK_REASON_MAX)
		return true;
	REQUIRE(pipe2(ends, O_NONBLOCK) == 0);
	*asker = ends[0];
	questions_add(ends[1], &asked);
	REQUIRE(seen.grants == before);
	return hear_replies(caller);
}

/* A request to a line. Each grant is on record, and nothing is held once the caller has gone. */
static void control(char *text, UNUSED size_t len)
{
	auto_close int caller = call();
	int askers[REQUESTS_MAX], count = 0;
	bool open = true;

	seen.now += 3600000;
	for (; open && text && count < REQUESTS_MAX; count++) {
		char *line = strsep(&text, "\n");

		askers[count] = -1;
		open = *line == '?' ? question(caller, line + 1, &askers[count])
		                    : request(caller, line);
	}
	REQUIRE(!open || !request(caller, "end"));
	questions_end();
	while (count)
		close_fd(&askers[--count]);
	REQUIRE(seen.grants == seen.grants_recorded && seen.hold_ms == 0);
}

#define ENDS(array) memchr(array, '\0', sizeof(array))

static void pass_on(const struct net_event *event)
{
	REQUIRE(ENDS(event->to.host) && ENDS(event->method) && ENDS(event->path) &&
	        ENDS(event->operation) && ENDS(event->rule) && ENDS(event->why) &&
	        ENDS(event->fix_key) && ENDS(event->fix));
	seen.events++;
	seen.subscriber(event, NULL);
	refusals_add(event);
}

/* Bytes for a message. A tab and a count stand for that many of the byte before, to fill fields. */
static struct buf expand(const char *text, size_t len)
{
	struct buf bytes = { 0 };

	for (size_t i = 0; i < len && bytes.len < (size_t)2 * SECRET_MAX; i++) {
		if (text[i] != '\t' || !bytes.len)
			buf_putc(&bytes, text[i]);
		else
			for (int left = (uint8_t)text[++i]; left > 0; left--)
				buf_putc(&bytes, bytes.data[bytes.len - 1]);
	}
	return bytes;
}

/* An event is passed on whole, with its strings ended, or else the gateway is given up. */
static void event(char *text, size_t len)
{
	auto_buf struct buf bytes = expand(text, len);
	auto_close int watcher = call();
	struct net_event sent = { 0 };
	size_t before = seen.events, size = bytes.len < sizeof(sent) ? bytes.len : sizeof(sent);
	bool cut = size < offsetof(struct net_event, to);
	int ends[2];

	memcpy(&sent, buf_str(&bytes), size);
	REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
	REQUIRE(send(ends[1], &sent, cut ? size : sizeof(sent), 0) >= 0);
	REQUIRE(request(watcher, "{\"watch\": 1}"));
	channel = ends[0];
	on_event = pass_on;

	bool valid = !cut && (unsigned)sent.kind < NET_EVENT_KINDS &&
	             (unsigned)sent.verdict < NET_VERDICTS;
	REQUIRE(hear_events() == valid && seen.events == before + valid);
	REQUIRE(hear_replies(watcher) && !request(watcher, "end"));
	close(ends[0]);
	close(ends[1]);
}

/* A message names no descriptor but those that came with it, and its text ends within its room. */
static void message(char *text, size_t len)
{
	auto_buf struct buf bytes = expand(text, len);
	auto_free char *received = xcalloc(SECRET_MAX + 1, 1);
	int ends[2], passed[GATEWAY_FDS_MAX] = { STDERR_FILENO, STDERR_FILENO, STDERR_FILENO };
	size_t count = len % (GATEWAY_FDS_MAX + 1);
	struct gateway_message got;

	if (!len)
		return;
	REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
	REQUIRE(send_fds(ends[1], bytes.data, bytes.len, passed, count));

	bool fits = bytes.len >= sizeof(got) && bytes.len <= sizeof(got) + SECRET_MAX;
	if (gateway_message_receive(ends[0], &got, received)) {
		REQUIRE(got.count == count && (!fits || streq(received, bytes.data + sizeof(got))));
		for (size_t i = 0; i < GATEWAY_FDS_MAX; i++)
			REQUIRE(i < count ? got.fds[i] > ends[1] : got.fds[i] == -1);
		gateway_message_close(&got);
	} else {
		REQUIRE(!fits);
	}
	REQUIRE(fcntl(ends[1] + 1, F_GETFD) != FD_CLOEXEC);
	close(ends[0]);
	close(ends[1]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct fuzz_case cases[] = {
		{ "control", control }, { "event", event }, { "order", message }, { 0 }
	};

	return run_case(cases, data, size);
}
