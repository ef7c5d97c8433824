/*
 * sbx watch: the questions of one live run and its traffic, or the questions and refusals of all.
 * The runs choose the text and the timing.
 */
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/dirs.h"
#include "base/err.h"
#include "base/loop.h"
#include "base/text/units.h"
#include "cmd/runs.h"
#include "cmd/watch/feed.h"
#include "cmd/watch/notify.h"
#include "cmd/watch/prompt.h"

#define WAIT_MS 60000
#define WHILE_MS 600000
/* A client that retries, or looks up both kinds of address, is refused the same several times. */
#define REPEAT_MS 10000

/* A connection to a monitor. */
struct connection {
	struct watched *run;
	struct control_call call; /* until the monitor has called back */
	int socket;
	bool accepted; /* its first request has had a reply */
};

struct watched {
	const struct receipt_reader *receipt;
	char *title; /* its name and workspace */
	/* Two, since an older monitor hangs up on the request for questions. */
	struct connection holding, asking;
	json_t *asked; /* the words of each open question, by its id */
	char *last_refusal;
	int64_t last_refused_at;
};

static struct {
	uint64_t wait_ms, while_ms;
	bool all, json, hold, answers;
	VEC(struct watched *) runs;
	bool done;
} self;

/* The record with the members that say whose it is. */
static json_t *labelled(const struct watched *run, const json_t *record)
{
	const json_t *start = run->receipt->start;
	json_t *whole = json_deep_copy(record);

	json_object_set_new(whole, "run", json_string(run->receipt->id));
	json_object_set(whole, "name", json_object_get(start, "name"));
	json_object_set(whole, "workspace", json_object_get(start, "workspace"));
	return whole;
}

static char *describe(const json_t *record)
{
	auto_free char *subject = record_subject(record);
	auto_free char *detail = record_detail(record);
	const char *reason = receipt_text(record, "reason");

	if (json_object_get(record, "text"))
		return xasprintf("asks to %s%s%s", receipt_text(record, "text"),
		                 *reason ? "; it says: " : "", reason);
	return xasprintf("%s %s%s%s%s", record_label(record), subject, *detail ? " (" : "", detail,
	                 *detail ? ")" : "");
}

static void show(const struct watched *run, const json_t *record)
{
	prompt_clear();
	if (self.json) {
		json_auto_t *whole = labelled(run, record);

		json_dumpf(whole, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
		putchar('\n');
	} else {
		print_record_of(self.all ? run->title : NULL, record);
	}
}

static void notify_of(enum notice_kind kind, const struct watched *run, const json_t *record)
{
	auto_free char *title = xasprintf("sbx: %s", run->title);
	auto_free char *text = describe(record);
	json_auto_t *whole = labelled(run, record);

	notify(kind, title, text, whole);
}

static bool is_port(const json_t *record, const char *action)
{
	return streq(receipt_text(record, "event"), "port") &&
	       streq(receipt_text(record, "action"), action);
}

static bool is_refusal(const json_t *record)
{
	const char *event = receipt_text(record, "event");

	return streq(receipt_text(record, "verdict"), "refused") || streq(event, "limit") ||
	       is_port(record, "unpublished") ||
	       (streq(event, "guard") && !streq(receipt_text(record, "action"), "changed"));
}

static bool is_repeat(struct watched *run, const json_t *refusal)
{
	char *subject = record_subject(refusal);
	bool same = run->last_refusal && streq(subject, run->last_refusal) &&
	            now_ms() - run->last_refused_at < REPEAT_MS;

	free(run->last_refusal);
	run->last_refusal = subject;
	if (!same)
		run->last_refused_at = now_ms();
	return same;
}

static void on_record(void *data, const json_t *record)
{
	struct watched *run = data;
	bool refusal = is_refusal(record), news = refusal && !is_repeat(run, record);

	notify_add_record(record);
	/* A run under a full-screen agent cannot announce its servers itself. */
	if (news || !self.all || (refusal && self.json) || is_port(record, "published"))
		show(run, record);
	if (news)
		notify_of(NOTICE_REFUSAL, run, record);
}

static void send_request(const struct connection *to, json_t *request)
{
	control_send(to->socket, request);
	json_decref(request);
}

static void answer_held(const struct prompt *prompt, char key)
{
	const char *rule = receipt_text(prompt->message, "rule");

	if (key == 'a')
		send_request(prompt->owner, json_pack("{s:s, s:I}", "grant", rule, "ms",
		                                      (json_int_t)self.while_ms));
	else
		send_request(prompt->owner,
		             json_pack("{s:I, s:s, s:b}", "answer",
		                       (json_int_t)receipt_number(prompt->message, "id"), "rule",
		                       rule, "yes", key == 'o'));
}

static void on_held(struct connection *to, json_t *message)
{
	const char *rule = receipt_text(message, "rule");

	show(to->run, message);
	notify_of(NOTICE_QUESTION, to->run, message);
	prompt_add((struct prompt){
		.owner = to,
		.message = json_incref(message),
		.question = self.all ? xasprintf("%s: allow %s?", to->run->title, rule)
	                             : xasprintf("Allow %s?", rule),
		.choices = xasprintf("[o]nce, [a]llow for %s, [n]o",
	                             duration_text(self.while_ms).text),
		.keys = "oan",
		.deadline = now_ms() + (int64_t)self.wait_ms,
		.answer = answer_held,
	});
}

/* Leaving is no answer: the question stays open for another watcher, or a grant. */
static void answer_ask(const struct prompt *prompt, char key)
{
	const char *choice = key == 'r'   ? "run"
	                     : key == 't' ? "time"
	                     : key == 'A' ? "always"
	                                  : "no";

	if (key != NO_KEY)
		send_request(prompt->owner,
		             json_pack("{s:I, s:s, s:I, s:s}", "decide",
		                       (json_int_t)receipt_number(prompt->message, "id"), "answer",
		                       choice, "ms", (json_int_t)(key == 't' ? self.while_ms : 0),
		                       "target", receipt_text(prompt->message, "target")));
}

/* What a yes would grant, as the monitor has worked it out. */
static char *ask_wording(const struct watched *run, const json_t *message)
{
	const char *problem = receipt_text(message, "problem");
	const char *remark = receipt_text(message, "remark");

	if (*problem)
		return xasprintf("%s asks for %s, which cannot be granted: %s", run->title,
		                 receipt_text(message, "asked"), problem);
	return xasprintf("%s asks to %s%s%s%s", run->title, receipt_text(message, "text"),
	                 *remark ? " (" : "", remark, *remark ? ")" : "");
}

static char *id_text(const json_t *message)
{
	return xasprintf("%llu", (unsigned long long)receipt_number(message, "id"));
}

static void on_ask(struct connection *to, json_t *message)
{
	const char *reason = receipt_text(message, "reason");
	bool grantable = !*receipt_text(message, "problem");
	auto_free char *id = id_text(message);

	json_object_set(to->run->asked, id, json_object_get(message, "asked"));
	show(to->run, message);
	notify_of(NOTICE_QUESTION, to->run, message);
	prompt_add((struct prompt){
		.owner = to,
		.message = json_incref(message),
		.context = *reason ? xasprintf("Its reason, in its own words: %s", reason) : NULL,
		.question = ask_wording(to->run, message),
		.choices = grantable ? xasprintf("Allow: for this [r]un, for a [t]ime (%s), "
	                                         "[A]lways, [n]o",
	                                         duration_text(self.while_ms).text)
	                             : xstrdup("[n]o"),
		.keys = grantable ? "rtAn" : "n",
		.answer = answer_ask,
	});
}

/* The question is closed, by this watcher or otherwise. */
static void on_asked(struct connection *to, json_t *message)
{
	auto_free char *id = id_text(message);

	prompt_withdraw(to, json_object_get(message, "id"));
	json_object_set_new(message, "event", json_string("answer"));
	json_object_set(message, "asked", json_object_get(to->run->asked, id));
	json_object_del(to->run->asked, id);
	show(to->run, message);
}

static void connection_close(struct connection *to)
{
	prompt_withdraw(to, NULL);
	loop_unwatch(to->call.listener);
	loop_unwatch(to->socket);
	control_call_end(&to->call);
	close_fd(&to->socket);
}

static void on_reply(struct connection *to, const json_t *reply)
{
	const char *error = receipt_text(reply, "error"), *remark = receipt_text(reply, "remark");
	bool first = !to->accepted;

	to->accepted = true;
	prompt_clear();
	if (*remark)
		print_line("%s", remark);
	if (!*error)
		return;
	if (!first)
		say("not granted to %s: %s", to->run->title, error);
	else if (to == &to->run->holding)
		say("the connections of %s are not held: %s", to->run->title, error);
	if (first)
		connection_close(to);
}

static void connection_open(struct connection *to);

static void on_message(void *data)
{
	struct connection *to = data;
	json_auto_t *message = control_receive(to->socket);
	const char *event = receipt_text(message, "event");

	if (!message) {
		connection_close(to);
		/* A monitor hangs up on one who has fallen behind, and tells it all anew. */
		if (to == &to->run->asking && to->accepted)
			connection_open(to);
	} else if (streq(event, "reply")) {
		on_reply(to, message);
	} else if (streq(event, "held")) {
		on_held(to, message);
	} else if (streq(event, "ask")) {
		on_ask(to, message);
	} else if (streq(event, "asked")) {
		on_asked(to, message);
	} else if (!self.all) {
		/* With --all the same comes from the receipt. */
		on_record(to->run, message);
	}
}

static json_t *first_request(const struct connection *to)
{
	return to == &to->run->holding ? json_pack("{s:I}", "watch", (json_int_t)self.wait_ms)
	                               : json_pack("{s:b}", "questions", true);
}

static void on_called_back(void *data)
{
	struct connection *to = data;

	to->socket = control_call_accept(&to->call, SOCK_NONBLOCK);
	if (to->socket < 0)
		return;
	loop_unwatch(to->call.listener);
	control_call_end(&to->call);
	loop_watch(to->socket, on_message, to);
	send_request(to, first_request(to));
}

/* It does not wait, since a run may be starting or suspended. */
static void connection_open(struct connection *to)
{
	const struct receipt_reader *receipt = to->run->receipt;
	pid_t pid;
	auto_close int monitor = receipt_reader_monitor(receipt, &pid);

	to->accepted = false;
	if (monitor >= 0 && control_call_begin(&to->call, receipt->id, monitor, pid)) {
		loop_watch(to->call.listener, on_called_back, to);
		return;
	}

	const char *why = monitor < 0 && errno != EMFILE
	                          ? "it is in another container, or on another machine"
	                          : strerror(errno);
	if (receipts_is_live(receipt->id)) {
		prompt_clear();
		say("cannot hear the questions of %s: %s", to->run->title, why);
	}
}

static bool has_gateway(const struct receipt_reader *receipt)
{
	return streq(receipt_text(json_object_get(receipt->start, "layers"), "network"),
	             "allowlist");
}

static struct watched *add_run(const struct receipt_reader *receipt)
{
	struct watched *run = xcalloc(1, sizeof(*run));
	auto_free char *workspace = path_for_user(receipt_text(receipt->start, "workspace"));

	run->receipt = receipt;
	run->asked = json_object();
	run->title = xasprintf("%s in %s", run_label(receipt), workspace);
	run->holding = run->asking =
		(struct connection){ .run = run, .call.listener = -1, .socket = -1 };
	notify_add_run(receipt->start);
	vec_push(&self.runs, run);
	return run;
}

static void *on_run_begin(const struct receipt_reader *receipt)
{
	struct watched *run = add_run(receipt);

	connection_open(&run->asking);
	if (self.hold && has_gateway(receipt))
		connection_open(&run->holding);
	return run;
}

static void on_run_end(void *data)
{
	struct watched *run = data;

	/* The reply to a last answer may be unread, with what "always" has saved. */
	while (run->asking.socket >= 0 &&
	       recv(run->asking.socket, &(char){ 0 }, 1, MSG_PEEK | MSG_DONTWAIT) > 0)
		on_message(&run->asking);
	connection_close(&run->holding);
	connection_close(&run->asking);
	vec_each(slot, &self.runs) {
		if (*slot == run) {
			*slot = self.runs.at[--self.runs.len];
			break;
		}
	}
	json_decref(run->asked);
	free(run->title);
	free(run->last_refusal);
	free(run);
}

static void leave(void)
{
	self.done = true;
}

static void on_signal(UNUSED void *data)
{
	leave();
}

/* Suspended, it would hold connections with nobody to ask; so then Ctrl-Z leaves, as Ctrl-C does.
 */
static void catch_signals(void)
{
	static const int leaving[] = { SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGPIPE };
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_LEN(leaving); i++)
		sigaddset(&set, leaving[i]);
	if (self.answers)
		sigaddset(&set, SIGTSTP);

	int signals = signalfd(-1, &set, SFD_CLOEXEC);
	if (signals < 0 || sigprocmask(SIG_BLOCK, &set, NULL) < 0)
		die_errno("cannot watch for signals");
	loop_watch(signals, on_signal, NULL);
}

static void on_monitor_gone(UNUSED void *data)
{
	const struct connection *holding = &self.runs.at[0]->holding;

	/* Its last records come first. */
	if (holding->socket >= 0)
		return;
	prompt_clear();
	print_line("The run has ended.");
	leave();
}

static void watch_one(const char *word)
{
	static struct receipt_reader receipt;
	pid_t pid;
	int monitor = open_live_run(word, &receipt, &pid);

	if (!self.answers)
		die("watch needs a terminal for its questions; 'sbx log %s --follow' needs none",
		    run_label(&receipt));

	struct watched *run = add_run(&receipt);
	loop_watch(monitor, on_monitor_gone, NULL);
	connection_open(&run->asking);
	if (!has_gateway(&receipt)) {
		print_line("Watching %s, which has no gateway, for questions; q leaves.",
		           run_label(&receipt));
		return;
	}

	struct connection *to = &run->holding;
	to->socket = call_monitor(&receipt, monitor, pid);

	json_auto_t *reply = ask_run(to->socket, first_request(to));
	if (*receipt_text(reply, "error"))
		die("cannot watch %s: %s", run_label(&receipt), receipt_text(reply, "error"));
	to->accepted = true;
	loop_watch(to->socket, on_message, to);
	print_line("Watching %s. A new host waits %s for your answer; q leaves.",
	           run_label(&receipt), duration_text(self.wait_ms).text);
}

static void watch_all(void)
{
	static const struct feed_listener listener = { on_run_begin, on_record, on_run_end };
	struct rlimit files;

	if (self.hold && !self.answers)
		die("--hold needs a terminal for its questions, and no --json; leave it out to "
		    "only look");
	/* Each run takes up to three. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	feed_start(&listener);
	if (self.json)
		printf("{\"event\":\"watching\",\"runs\":%zu}\n", self.runs.len);
	else
		print_line("Watching all runs, %zu now%s%s.", self.runs.len,
		           self.hold ? "; a new host waits for your answer" : "",
		           self.answers ? "; q leaves" : "");
}

static int watch_main(struct invocation *invocation)
{
	const char *word = invocation->operands[0], *command = option_value(invocation, "notify");

	self.wait_ms = duration_option(invocation, "wait", WAIT_MS);
	self.while_ms = duration_option(invocation, "for", WHILE_MS);
	self.all = option_value(invocation, "all");
	self.json = option_value(invocation, "json");
	self.hold = option_value(invocation, "hold");
	if (self.all && word)
		die("--all means every run; leave out either it or '%.200s'", word);
	if (self.json && !self.all)
		die("--json needs --all; for one run there is 'sbx log --follow --json'");
	if (command)
		notify_start(command);

	self.answers = !self.json && prompt_start(leave);
	catch_signals();
	if (self.all)
		watch_all();
	else
		watch_one(word);
	while (!self.done) {
		prompt_show();
		if (fflush(stdout) != 0)
			break;
		loop_step();
	}
	prompt_finish();
	while (self.runs.len)
		on_run_end(self.runs.at[0]);
	return 0;
}

static const struct option_row options[] = {
	{ "all", NULL, "the questions and refusals of all your runs, also of later ones" },
	{ "hold", NULL, "with --all, also hold each connection to a new host" },
	{ "json", NULL, "with --all, print each as a line of JSON, and answer none" },
	{ "notify", "COMMAND", "run it with a title and a text for each question and refusal" },
	{ "for", "DURATION", "how long 'allow' lasts; by default 10m" },
	{ "wait", "DURATION", "how long a host waits for an answer; by default 1m" },
	{ 0 },
};

const struct command watch_command = {
	"watch",
	watch_main,
	0,
	0,
	1,
	"[RUN | --all [--hold | --json]] [--notify COMMAND] [--for DURATION] [--wait DURATION]",
	"show a live run's traffic, or all runs' refusals, and answer questions",
	options,
};
