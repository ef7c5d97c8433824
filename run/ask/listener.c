/*
 * The pipe through which `sbx ask` reaches the monitor. Whoever writes there is distrusted: all
 * that it can do is have a question queued, and replies written to a pipe in the same folder.
 */
#include "base/fd.h"
#include "base/loop.h"
#include "base/path.h"
#include "policy/export.h"
#include "run/ask/questions.h"
#include "run/backend.h"
#include "run/service/pipes.h"

#define RECORDS_A_SECOND 50

static struct {
	int folder, pipe;
	int64_t second_ends;
	unsigned records; /* in that second */
} self = { .folder = -1, .pipe = -1 };

/* The sandbox may have put anything at that name, so only a pipe is really opened. */
static int open_replies(const char *token)
{
	auto_free char *name = xasprintf(ASK_PIPE ".%s", token);

	return take_fifo(self.folder, name, O_WRONLY);
}

static void on_record(void *data);

static void listen_again(UNUSED void *data)
{
	if (self.pipe >= 0)
		loop_watch(self.pipe, on_record, NULL);
}

/* In a flood, the writers wait for room in the pipe, and the monitor does its other work. */
static void keep_pace(void)
{
	if (now_ms() >= self.second_ends) {
		self.second_ends = now_ms() + 1000;
		self.records = 0;
	}
	if (++self.records < RECORDS_A_SECOND)
		return;
	loop_unwatch(self.pipe);
	loop_timer(self.second_ends - now_ms(), listen_again, NULL);
}

/* Stray bytes spoil the records behind them only until the pipe is empty. */
static void on_record(UNUSED void *data)
{
	char record[ASK_RECORD];
	struct ask_question question = { 0 };
	bool valid = read(self.pipe, record, sizeof(record)) == sizeof(record) &&
	             ask_decode(record, &question);
	auto_close int asker = question.token ? open_replies(question.token) : -1;

	keep_pace();
	if (asker >= 0 && valid)
		questions_add(take_fd(&asker), &question);
	else if (asker >= 0)
		asker_reply(asker, "error", "the run's sbx cannot read this question");
}

/* A failure stops nothing: `sbx ask` then says that the run takes no questions. */
static void ready(struct run *run)
{
	const struct resolved_rule *base = view_decide(&run->policy->view, EXPORT_FILE).base;
	auto_free char *folder = path_parent(EXPORT_FILE);

	questions_begin(run);
	/* With a grant of /run, the folder would be the host's. */
	if (!run->private_dir && (!base || base->rule->kind != PATH_PRIVATE))
		return;
	self.folder = backend_open(run, folder, O_PATH | O_DIRECTORY, 0);
	if (mkfifoat(self.folder, ASK_PIPE, 0600) < 0)
		return;
	/* As a writer too, it never sees the pipe's end. */
	self.pipe = open_beneath(self.folder, ASK_PIPE, O_RDWR | O_NONBLOCK, 0);
	/* A program that reads every file in the folder would hang here. */
	fchmod(self.pipe, 0200);
	listen_again(NULL);
}

static void finish(UNUSED struct run *run)
{
	loop_unwatch(self.pipe);
	close_fd(&self.pipe);
	close_fd(&self.folder);
	questions_end();
}

const struct run_feature ask_feature = { .ready = ready, .finish = finish };
