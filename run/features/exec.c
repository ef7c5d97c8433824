/*
 * The monitor's part in `sbx exec`: it checks the request, records it and hands it to init. From
 * there the client talks to its leader (run/sandbox/exec.c) directly, and reports the status here.
 *
 *	{exec: VERSION, terminal, pid}    with a socket, the request, and the command to record
 *	{exec_ended: STATUS}              which gets no reply
 */
#include "run/sandbox/exec.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/err.h"
#include "base/loop.h"
#include "run/features.h"
#include "run/internal.h"
#include "run/monitor/requests.h"
#include "run/pause/pause.h"

#define EXECS_MAX 256
/* Longer than a client waits to be called back. */
#define SWEEP_MS 6000
/* A receipt takes 64 KiB of a command, and escaping makes a byte at most six. */
#define SHOWN_MAX (512 << 10)

struct exec {
	struct caller *caller; /* NULL if the slot is free */
	json_int_t number;
	int starting; /* a pipe that closes when the command has started; or -1 */
};

static struct {
	const struct run *run;
	struct exec execs[EXECS_MAX];
	json_int_t count;
	bool sweep_due;
	VEC(int) abandoned; /* the `starting` pipes of clients that have gone */
} self;

static bool is_open(int *pipe)
{
	if (*pipe >= 0 && poll(&(struct pollfd){ *pipe, POLLIN }, 1, 0) > 0)
		close_fd(pipe);
	return *pipe >= 0;
}

static void sweep_abandoned(void)
{
	size_t kept = 0;

	vec_each(pipe, &self.abandoned)
		if (is_open(pipe))
			self.abandoned.at[kept++] = *pipe;
	self.abandoned.len = kept;
}

bool exec_is_starting(void)
{
	for (size_t i = 0; i < EXECS_MAX; i++)
		if (self.execs[i].caller && is_open(&self.execs[i].starting))
			return true;
	sweep_abandoned();
	return self.abandoned.len > 0;
}

/* Of many clients that are killed at once, some have made a socket file and not yet said so. */
static void sweep_calls(UNUSED void *data)
{
	self.sweep_due = control_sweep_run(self.run->id, SWEEP_MS);
	if (self.sweep_due)
		loop_timer(SWEEP_MS, sweep_calls, NULL);
}

/* Record how it ended, with a status or an outcome, and free its slot. */
static void end(struct exec *exec, const char *member, json_t *value)
{
	receipt_add("exec", json_pack("{s:s, s:I, s:o}", "action", "end", "number", exec->number,
	                              member, value));
	vec_push(&self.abandoned, exec->starting);
	sweep_abandoned();
	exec->caller = NULL;
	if (!self.sweep_due)
		loop_timer(SWEEP_MS, sweep_calls, NULL);
	self.sweep_due = true;
}

static void on_gone(UNUSED struct caller *caller, void *exec)
{
	end(exec, "outcome", json_string("hung up"));
}

static struct exec *find(const struct caller *caller)
{
	for (size_t i = 0; i < EXECS_MAX; i++)
		if (self.execs[i].caller == caller)
			return &self.execs[i];
	return NULL;
}

static void on_ended(struct caller *caller, const json_t *message, UNUSED struct control_fds *fds)
{
	struct exec *exec = find(caller);

	if (!exec)
		return;
	caller_forget(caller, on_gone, exec);
	end(exec, "status",
	    json_integer(json_integer_value(json_object_get(message, "exec_ended"))));
}

static const char *refusal(const struct caller *caller, const json_t *message,
                           const struct control_fds *fds)
{
	if (json_integer_value(json_object_get(message, "exec")) != EXEC_VERSION)
		return "it was started by another version of sbx (" VERSION "); use that one";
	if (fds->count != 3 || find(caller))
		return "the request is incomplete; the run may be at its limit of open files";
	if (sandbox_can(self.run->policy, INHERITS_POLICY))
		return "it is inside another sandbox, where its owner cannot be told from other "
		       "code; join the outer run";
	if (self.run->observed || self.run->inside)
		return "'sbx learn' and 'sbx check' follow one command only";
	if (pause_refusal())
		return pause_refusal();
	if (!find(NULL))
		return "it has 256 such commands already; wait for some to end";
	return NULL;
}

/* The client has blotted out the secrets that it knows. This does the same for the run's. */
static json_t *describe(int file)
{
	auto_buf struct buf text = { 0 };
	struct stat st;

	if (fstat(file, &st) < 0 || !S_ISREG(st.st_mode) || lseek(file, 0, SEEK_SET) < 0 ||
	    !read_all(file, SHOWN_MAX, &text))
		return NULL;

	json_auto_t *words = json_loadb(buf_str(&text), text.len, 0, NULL);
	auto_free char **argv = xcalloc(json_array_size(words) + 1, sizeof(*argv));

	for (size_t i = 0; i < json_array_size(words); i++)
		argv[i] = (char *)json_string_value(json_array_get(words, i));
	return json_is_array(words) ? receipt_command(self.run, argv) : NULL;
}

/* Returns the `starting` pipe, or -1 with errno set. */
static int hand_to_init(const struct control_fds *given, bool terminal)
{
	int fds[EXEC_FDS_MAX] = { given->at[0], given->at[1], -1, -1, -1 }, starting[2];
	/* Without a /dev/pts of its own, the sandbox may open no pty. */
	bool needs_pty = terminal && !sandbox_can(self.run->policy, CAN_MOUNT);

	if (pipe2(starting, O_CLOEXEC) < 0)
		return -1;
	fds[EXEC_FD_STARTING] = starting[1];
	if ((needs_pty && !exec_open_pty(fds + EXEC_FD_MASTER)) ||
	    !monitor_send_exec(fds, needs_pty ? EXEC_FDS_MAX : EXEC_FD_MASTER))
		close_fd(&starting[0]);
	for (int i = EXEC_FD_STARTING; i < EXEC_FDS_MAX; i++)
		close_fd(&fds[i]);
	return starting[0];
}

static void on_exec(struct caller *caller, const json_t *message, struct control_fds *fds)
{
	const char *refused = refusal(caller, message, fds);
	json_auto_t *command = refused ? NULL : describe(fds->at[2]);

	if (!command) {
		caller_reply(caller, refused ? refused : "the request cannot be read");
		return;
	}

	int starting = hand_to_init(fds, json_is_true(json_object_get(message, "terminal")));
	if (starting < 0 && errno == EAGAIN) {
		caller_reply_with(caller, json_pack("{s:b}", "busy", true), NULL);
	} else if (starting < 0) {
		caller_reply(caller, errno == EPIPE ? "it has ended" : strerror(errno));
	} else {
		struct exec *exec = find(NULL);

		*exec = (struct exec){ .caller = caller,
			               .number = ++self.count,
			               .starting = starting };
		caller_on_gone(caller, on_gone, exec);
		receipt_add("exec", json_pack("{s:s, s:I, s:O, s:I}", "action", "start", "number",
		                              exec->number, "command", command, "pid",
		                              json_integer_value(json_object_get(message, "pid"))));
		caller_reply(caller, NULL);
	}
}

static void prepare(struct run *run)
{
	self.run = run;
	request_register("exec", on_exec);
	request_register("exec_ended", on_ended);
}

/* Hanging up tells a client whose leader has gone that the end of the run was the cause. */
static void finish(struct run *run)
{
	if (!self.count)
		return;
	control_sweep_run(run->id, 0);
	for (size_t i = 0; i < EXECS_MAX; i++) {
		struct exec *exec = &self.execs[i];

		if (!exec->caller)
			continue;
		caller_forget(exec->caller, on_gone, exec);
		caller_hang_up(exec->caller);
		end(exec, "outcome", json_string("ended with the run"));
	}
}

const struct run_feature exec_feature = { .prepare = prepare, .finish = finish };
