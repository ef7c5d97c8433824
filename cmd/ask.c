/* sbx ask: inside a run, ask its owner for one more host, path or port, and wait for the answer. */
#include <poll.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/fd.h"
#include "base/inside_sbx.h"
#include "base/path.h"
#include "base/text/units.h"
#include "cmd/grant.h"
#include "cmd/runs.h"
#include "policy/export.h"
#include "policy/fs/why.h"
#include "run/ask/wire.h"

/* Less than the two minutes after which agents commonly kill a command. */
#define WAIT_MS 90000
#define WAIT_MIN_MS 60000
/* The longest poll(), whose own timeout is only an int. */
#define LOOK_MS 1000
/* `sbx grant` needs a duration for a host. */
#define SUGGESTED_MS 3600000

/* Whether each run that this is inside shows the path already. */
static bool is_shown(const exported_runs *runs, const struct grant_request *request)
{
	bool shown = runs->len > 0;

	vec_each(run, runs) {
		struct path_explanation verdict =
			explain_path(&(*run)->policy, request->value, request->kind == GRANT_WRITE);

		/* The private home and /tmp are open too, but hold nothing of the host's. */
		shown = shown && verdict.allowed &&
		        view_decide(&(*run)->policy.view, request->value).host;
		free(verdict.reason);
	}
	return shown;
}

/* A grant goes to the outermost run, and an inner one keeps its own rules. */
static bool inner_run_forbids(const exported_runs *runs, const struct grant_request *request)
{
	for (size_t i = 0; i + 1 < runs->len; i++)
		if (ask_is_path(request) || runs->at[i]->policy.net.mode == NET_NONE)
			return true;
	return false;
}

/* Send the question to the run whose exported rules are `file`. Returns the pipe of its replies. */
static int send_beside(const char *file, const struct ask_question *question)
{
	auto_free char *folder = path_parent(file);
	auto_free char *name = xasprintf(ASK_PIPE ".%s", question->token);
	auto_close int dir = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	auto_close int monitor =
		dir < 0 ? -1 : openat(dir, ASK_PIPE, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
	char record[ASK_RECORD];

	if (monitor < 0 || mkfifoat(dir, name, 0600) < 0)
		return -1;

	auto_close int replies = openat(dir, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	ask_encode(question, record);
	if (replies >= 0 && fcntl(monitor, F_SETFL, 0) == 0 &&
	    write_all(monitor, record, sizeof(record)))
		return take_fd(&replies);
	return -1;
}

/* An inner run has no pipe of its own, so its question goes to the outer one. */
static int send_question(struct ask_question question)
{
	const char *moved = getenv(EXPORT_VARIABLE);
	char token[ASK_TOKEN_LEN + 1];
	unsigned long long number;

	if (getrandom(&number, sizeof(number), 0) != sizeof(number))
		return -1;
	snprintf(token, sizeof(token), "%016llx", number);
	question.token = token;

	int replies = moved ? send_beside(moved, &question) : -1;
	return replies >= 0 ? replies : send_beside(EXPORT_FILE, &question);
}

/* Fill in the next reply's word and text. False with ETIMEDOUT at the deadline. */
static bool next_reply(int monitor, int64_t deadline, const char *reply[2])
{
	static char bytes[4 * PATH_MAX];
	static size_t len, used;
	size_t size;

	while (!(size = ask_fields(bytes + used, len - used, reply, 2))) {
		int64_t left = deadline - now_ms();
		int wait_ms = left < 0 ? 0 : left < LOOK_MS ? (int)left : LOOK_MS;

		/* Look once more after the deadline, since the run may have been paused. */
		if (poll(&(struct pollfd){ monitor, POLLIN }, 1, wait_ms) <= 0) {
			errno = ETIMEDOUT;
			if (left <= 0)
				return false;
			continue;
		}

		ssize_t got = read(monitor, bytes + len, sizeof(bytes) - len);
		errno = ECONNRESET;
		if (got <= 0)
			return false;
		len += (size_t)got;
	}
	used += size;
	return true;
}

static char *grant_line(const char *run, struct grant_request request)
{
	request.ms = request.kind == GRANT_HOST ? SUGGESTED_MS : 0;

	auto_free char *words = grant_request_words(&request);
	return xasprintf("sbx grant %s %s", run, words);
}

static int await_answer(int monitor, const struct grant_request *request, uint64_t wait_ms)
{
	int64_t deadline = now_ms() + (int64_t)wait_ms;
	auto_free char *words = grant_request_words(request);
	const char *reply[2], *run = NULL;
	bool replied;

	while ((replied = next_reply(monitor, deadline, reply)) && streq(reply[0], "queued")) {
		run = reply[1];
		note("waiting up to %s for the user, who answers outside with 'sbx watch %s'",
		     duration_text(wait_ms).text, run);
	}

	bool lapsed = !replied && errno == ETIMEDOUT;
	auto_free char *line = grant_line(run ? run : "RUN", *request);
	if (replied && streq(reply[0], "granted")) {
		print_line("granted: you may %s", reply[1]);
		return 0;
	}
	if (lapsed && run)
		say("nobody answered within %s; the user can still run, outside: %s",
		    duration_text(wait_ms).text, line);
	else if (!replied)
		say("cannot ask for %s: the run's monitor does not reply", words);
	else if (streq(reply[0], "refused"))
		say("refused; do not ask again. To change that, the user runs, outside: %s", line);
	else
		say("cannot ask for %s: %s", words, reply[1]);
	return 1;
}

static int ask(const struct ask_question *question, const exported_runs *runs, uint64_t wait_ms)
{
	const struct grant_request *request = &question->request;
	auto_free char *words = grant_request_words(request);

	if (ask_is_path(request) && is_shown(runs, request)) {
		print_line("granted: you may %s %s", grant_names[request->kind].flag,
		           request->value);
		return 0;
	}
	if (inner_run_forbids(runs, request)) {
		say("cannot ask for %s: this run is inside another, and its own rules cannot "
		    "widen; ask in the outer run",
		    words);
		return 1;
	}

	auto_close int monitor = send_question(*question);
	if (monitor >= 0)
		return await_answer(monitor, request, wait_ms);
	say("cannot ask for %s: this run takes no questions (%s); tell the user", words,
	    strerror(errno));
	return 1;
}

static int ask_main(struct invocation *invocation)
{
	static struct buf bytes;
	const char *reason = option_value(invocation, "reason");
	uint64_t wait_ms = duration_option(invocation, "wait", WAIT_MS);
	struct ask_question question = {
		.request = grant_request_parse(invocation, invocation->operands[0]),
		.reason = reason ? reason : "",
	};

	if (!inside_sbx())
		die("ask is for a command inside a sandbox; from outside, use 'sbx grant'");
	if (strlen(question.reason) > ASK_REASON_MAX)
		die("--reason is longer than %d bytes; shorten it", ASK_REASON_MAX);
	if (wait_ms < WAIT_MIN_MS)
		die("--wait is too short for a person to answer; give at least 1m");
	/* The sandbox's own symlinks and ".." are followed here, where they mean what it sees. */
	if (ask_is_path(&question.request))
		question.request.value = path_real(question.request.value);
	if (strlen(question.request.value) > ASK_VALUE_MAX)
		die("the path or rule is longer than %d bytes; ask for a shorter one",
		    ASK_VALUE_MAX);
	export_read(&bytes);

	exported_runs runs = export_parse(&bytes);
	int status = ask(&question, &runs, wait_ms);
	free(runs.at);
	return status;
}

static const struct option_row options[] = {
	{ "read", "PATH", "ask to read a file or folder" },
	{ "write", "PATH", "ask to read and change a file or folder" },
	{ "publish", "[HOSTPORT:]PORT", "ask that the host can reach a port inside" },
	{ "forward", "PORT", "ask to reach a port of the host's loopback" },
	{ "reason", "TEXT", "why it is needed, for the user" },
	{ "wait", "DURATION", "how long to wait: at least 1m, by default 90s" },
	{ 0 },
};

const struct command ask_command = {
	"ask",
	ask_main,
	0,
	0,
	1,
	"RULE|OPTION [--reason TEXT] [--wait DURATION]",
	"inside a run: ask its owner for a host, path or port, and wait",
	options,
};
