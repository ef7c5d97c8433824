/* sbx exec: run a command or a shell in a live run. */
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/inside_sbx.h"
#include "cmd/runs.h"
#include "run/exec/client.h"
#include "run/features.h"

/* Hundreds may start at once, on a machine that they keep busy. */
#define PATIENCE_MS 30000
#define RETRY_MS 10
/* How long after its sandbox a run may take to say that it has ended. */
#define ENDING_MS 2000

static struct control_call call;

/* The command as the receipt has it, without the secrets that this process can know of. */
static int write_shown(char **argv)
{
	json_auto_t *words = receipt_command(NULL, argv);
	auto_free char *text = json_dumps(words, JSON_COMPACT);
	int file = memfd_create("shown", MFD_CLOEXEC);

	if (file < 0 || !text || !write_all(file, text, strlen(text)))
		die_errno("cannot write the command down");
	return file;
}

static NORETURN void die_unanswered(const char *label)
{
	die("the run %s does not answer; if it is suspended, continue it first", label);
}

static void send_request(int monitor, const char *label, const struct control_fds *fds,
                         bool terminal)
{
	for (int64_t deadline = now_ms() + PATIENCE_MS; now_ms() < deadline;
	     usleep(RETRY_MS * 1000)) {
		struct control_fds passed = *fds;
		json_auto_t *reply = ask_run_with(monitor,
		                                  json_pack("{s:i, s:b, s:i}", "exec", EXEC_VERSION,
		                                            "terminal", terminal, "pid", getpid()),
		                                  &passed, PATIENCE_MS);

		if (*receipt_text(reply, "error"))
			die("cannot join the run %s: %s", label, receipt_text(reply, "error"));
		if (!json_is_true(json_object_get(reply, "busy")))
			return;
	}
	die_unanswered(label);
}

static void end_call(void)
{
	control_call_end(&call);
}

/*
 * Have the run start `argv`. Returns the socket to its leader, and sets the one to its monitor. The
 * request is written while the monitor wakes, and the call's socket file is freed while init forks.
 */
static int start(const char *word, struct receipt_reader *run, char **argv, int *monitor)
{
	pid_t pid;
	auto_close int process = open_live_run(word, run, &pid);
	struct control_fds fds = { .count = 3 };
	bool terminal;
	int ends[2];

	if (!control_call_begin(&call, run->id, process, pid))
		die_errno("cannot reach the run %s", run_label(run));
	on_die(end_call);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		die_errno("cannot make a channel to the run");
	fds.at[0] = ends[1];
	fds.at[1] = exec_make_request(argv, &terminal);
	fds.at[2] = write_shown(argv);
	*monitor = control_call_await(&call);
	if (*monitor < 0)
		die_unanswered(run_label(run));
	send_request(*monitor, run_label(run), &fds, terminal);
	control_fds_close(&fds);
	end_call();
	return ends[0];
}

/* Say what the status alone does not, and return it. */
static int explain(const struct exec_outcome *outcome, int monitor, const char *label, char **argv)
{
	if (outcome->kind == COMMAND_NOT_STARTED) {
		say("cannot start the command in the run %s: %s%s", label, strerror(outcome->error),
		    outcome->error == EAGAIN ? "; the run may be at its limit of processes" : "");
		return W_EXITCODE(EXIT_REFUSED, 0);
	}
	if (outcome->kind == COMMAND_LOST) {
		if (poll(&(struct pollfd){ monitor, POLLIN }, 1, ENDING_MS) > 0)
			say("the run %s has ended, and the command with it", label);
		else
			say("lost the command: its parent in the run %s was killed", label);
		return W_EXITCODE(128 + SIGKILL, 0);
	}
	if (outcome->error)
		say("%s: %s", *argv ? *argv : "the shell",
		    outcome->error == ENOENT ? "command not found in the sandbox"
		                             : strerror(outcome->error));
	if (outcome->input_error)
		say("cannot read the command's input: %s", strerror(outcome->input_error));
	if (outcome->output_error)
		say("cannot write the command's output: %s", strerror(outcome->output_error));
	return (outcome->input_error || outcome->output_error) && !outcome->status
	               ? W_EXITCODE(EXIT_REFUSED, 0)
	               : outcome->status;
}

static int exec_main(struct invocation *invocation)
{
	const char *script = option_value(invocation, "command"), *word = invocation->operands[0];
	char **argv = script ? shell_command(script, invocation->rest) : invocation->rest;

	/* As in `sbx exec bash`. */
	if (word && !*argv && !inside_sbx() && !names_a_run(word))
		die("no run has the id or name '%.200s'; 'sbx list' shows the runs, and a command "
		    "goes after '--'",
		    word);

	struct receipt_reader run = { 0 };
	/* A run that is not announced is too old to be joined, so a single one is the one meant. */
	auto_ids strings live = word ? (strings){ 0 } : receipts_announced_ids();
	bool only_one = live.len == 1 && receipts_is_live(live.at[0]);
	auto_close int monitor = -1;
	struct exec_outcome outcome =
		exec_relay(start(only_one ? live.at[0] : word, &run, argv, &monitor));
	int status = explain(&outcome, monitor, run_label(&run), argv);
	json_auto_t *ended =
		json_pack("{s:i}", "exec_ended",
	                  WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));

	control_send(monitor, ended);
	run_exit(status);
}

const struct command exec_command = {
	.name = "exec",
	.main = exec_main,
	.operands_max = 1,
	.usage = "[RUN] [-c STRING | -- COMMAND [ARG...]]",
	.help = "run a command or a shell in a live run",
	.options = (const struct option_row[]){ { "command", "STRING", "run STRING with sh", 'c' },
	                                        { 0 } },
};
