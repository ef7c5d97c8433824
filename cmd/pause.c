/* sbx pause and sbx resume: hold every process of a live run, and let them go on. */
#include "base/err.h"
#include "cmd/runs.h"
#include "run/pause/holder.h"

/* The holder finishes its last walk, which is slow if there are thousands of threads. */
#define PATIENCE_MS ((HOLD_SECONDS + 30) * 1000L)

/* `done` and `unchanged` follow the run's name. */
static int request(const struct invocation *invocation, const char *name, const char *done,
                   const char *unchanged)
{
	auto_receipt_reader struct receipt_reader run = { 0 };
	auto_close int socket = call_live_run(invocation->operands[0], &run);
	json_auto_t *reply =
		ask_run_with(socket, json_pack("{s:b}", name, true), NULL, PATIENCE_MS);

	if (*receipt_text(reply, "error"))
		die("cannot %s %s: %s", name, run_label(&run), receipt_text(reply, "error"));
	if (!quiet)
		print_line("%s %s.", run_label(&run),
		           json_is_true(json_object_get(reply, "unchanged")) ? unchanged : done);
	return 0;
}

static int pause_main(struct invocation *invocation)
{
	return request(invocation, "pause", "is paused", "was paused already");
}

static int resume_main(struct invocation *invocation)
{
	return request(invocation, "resume", "is running again", "was not paused");
}

const struct command pause_command = {
	"pause", pause_main, 0, 0, 1, "[RUN]", "hold every process of a live run",
};

const struct command resume_command = {
	"resume", resume_main, 0, 0, 1, "[RUN]", "let a paused run go on",
};
