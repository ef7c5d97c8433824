/* sbx watch: a live run's traffic, and a question for each new host. The run chooses the timing. */
#include <signal.h>
#include <termios.h>

#include "base/err.h"
#include "base/escape.h"
#include "base/loop.h"
#include "base/text/units.h"
#include "cmd/runs.h"
#include "run/monitor/control.h"

#define WAIT_MS 60000
#define WHILE_MS 600000
/* A key that was meant for a question that has just lapsed must not answer the next one. */
#define SETTLE_MS 700

struct question {
	json_int_t id;
	char *rule;
	int64_t deadline;
};

static struct {
	int socket, signals;
	uint64_t wait_ms, while_ms;
	VEC(struct question) questions; /* the first is on the screen */
	int64_t deaf_until;
	bool prompting, done;
} self;

static void clear_prompt(void)
{
	if (self.prompting)
		fputs("\r\033[K\033[A\033[K", stdout);
	self.prompting = false;
}

/* Two lines, unwrapped, so that they can be erased. A long name keeps its end, which counts. */
static void show_prompt(void)
{
	auto_buf struct buf host = { 0 };

	if (!self.questions.len || self.prompting)
		return;

	const char *rule = self.questions.at[0].rule;
	size_t len = strlen(rule), cut = len > 60 ? len - 57 : 0;
	escape_text(&host, rule + cut, len - cut);
	printf("\033[?7l\033[1mAllow %s%s?\033[m", cut ? "..." : "", buf_str(&host));
	if (self.questions.len > 1)
		printf(" (%zu more)", self.questions.len - 1);
	printf("\n[o]nce, [a]llow for %s, [n]o: \033[?7h", duration_text(self.while_ms).text);
	self.prompting = true;
}

static void on_lapse(void *data);

static void start_clock(void)
{
	tcflush(STDIN_FILENO, TCIFLUSH);
	loop_cancel(on_lapse, NULL);
	if (self.questions.len)
		loop_timer(self.questions.at[0].deadline - now_ms(), on_lapse, NULL);
}

static void send_request(json_t *request)
{
	control_send(self.socket, request);
	json_decref(request);
}

static void settle(char choice)
{
	struct question *first = self.questions.at;

	if (choice == 'a')
		send_request(json_pack("{s:s, s:I}", "grant", first->rule, "ms",
		                       (json_int_t)self.while_ms));
	else
		send_request(json_pack("{s:I, s:s, s:b}", "answer", first->id, "rule", first->rule,
		                       "yes", choice == 'o'));
	free(first->rule);
	memmove(first, first + 1, --self.questions.len * sizeof(*first));
	clear_prompt();
	start_clock();
}

static void on_lapse(UNUSED void *data)
{
	settle('n');
	self.deaf_until = now_ms() + SETTLE_MS;
}

static void on_key(UNUSED void *data)
{
	char key;

	if (read(STDIN_FILENO, &key, 1) != 1 || key == 'q' || key == CEOF)
		self.done = true;
	else if (self.prompting && key && strchr("oan", key) && now_ms() >= self.deaf_until)
		settle(key);
}

static void add_question(const json_t *message)
{
	struct question question = { (json_int_t)receipt_number(message, "id"),
		                     xstrdup(receipt_text(message, "rule")),
		                     now_ms() + (int64_t)self.wait_ms };

	print_record(message);
	vec_push(&self.questions, question);
	if (self.questions.len == 1)
		start_clock();
}

static void on_message(UNUSED void *data)
{
	json_auto_t *message = control_receive(self.socket);
	const char *event = receipt_text(message, "event");

	clear_prompt();
	if (!message) {
		print_line("The run has ended.");
		self.done = true;
	} else if (streq(event, "held")) {
		add_question(message);
	} else if (!streq(event, "reply")) {
		print_record(message);
	} else if (*receipt_text(message, "error")) {
		print_line("Not granted: %s", receipt_text(message, "error"));
	}
}

static void on_signal(UNUSED void *data)
{
	self.done = true;
}

/* Suspended, it would hold connections with nobody to ask; so Ctrl-Z leaves, as Ctrl-C does. */
static void catch_signals(void)
{
	static const int leaving[] = { SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGTSTP };
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_LEN(leaving); i++)
		sigaddset(&set, leaving[i]);
	self.signals = signalfd(-1, &set, SFD_CLOEXEC);
	if (self.signals < 0 || sigprocmask(SIG_BLOCK, &set, NULL) < 0)
		die_errno("cannot watch for signals");
}

static void converse(const struct termios *usual)
{
	struct termios keys = *usual;

	catch_signals();
	keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
	keys.c_cc[VMIN] = 1;
	keys.c_cc[VTIME] = 0;
	tcsetattr(STDIN_FILENO, TCSAFLUSH, &keys);
	loop_watch(self.signals, on_signal, NULL);
	loop_watch(STDIN_FILENO, on_key, NULL);
	loop_watch(self.socket, on_message, NULL);
	while (!self.done) {
		show_prompt();
		fflush(stdout);
		loop_step();
	}
	while (self.questions.len)
		settle('n');
	fflush(stdout);
	tcsetattr(STDIN_FILENO, TCSAFLUSH, usual);
}

static int watch_main(struct invocation *invocation)
{
	auto_receipt_reader struct receipt_reader run = { 0 };
	struct termios usual;

	self.wait_ms = duration_option(invocation, "wait", WAIT_MS);
	self.while_ms = duration_option(invocation, "for", WHILE_MS);
	self.socket = call_live_run(invocation->operands[0], &run);
	if (tcgetattr(STDIN_FILENO, &usual) < 0 || !isatty(STDOUT_FILENO))
		die("watch needs a terminal for its questions; 'sbx log %s --follow' needs none",
		    run_label(&run));

	json_auto_t *reply =
		ask_run(self.socket, json_pack("{s:I}", "watch", (json_int_t)self.wait_ms));
	if (*receipt_text(reply, "error"))
		die("cannot watch %s: %s", run_label(&run), receipt_text(reply, "error"));
	print_line("Watching %s. A new host waits %s for your answer; q leaves.", run_label(&run),
	           duration_text(self.wait_ms).text);
	converse(&usual);
	return 0;
}

static const struct option_row options[] = {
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
	"[RUN] [--for DURATION] [--wait DURATION]",
	"show a live run's traffic, and decide on each new host",
	options,
};
