/* Opening the receipt, or reaching the monitor, of the run that an operand means. */
#include "cmd/runs.h"

#include <sys/socket.h>

#include "base/err.h"
#include "base/inside_sbx.h"
#include "base/path.h"
#include "base/text/units.h"
#include "cmd/run_operand.h"
#include "policy/die.h"
#include "policy/fs/implied.h"
#include "run/monitor/control.h"

#define ONLY_OUTSIDE "this is inside a sandbox, whose run only the user controls, from outside"

const char *run_label(const struct receipt_reader *run)
{
	const char *name = receipt_text(run->start, "name");

	return *name ? name : run->id;
}

uint64_t duration_option(const struct invocation *invocation, const char *name, uint64_t otherwise)
{
	const char *text = option_value(invocation, name);

	if (text && !parse_duration(text, &otherwise))
		die("--%s: '%.200s' is not valid; give " DURATION_FORM, name, text);
	return otherwise;
}

static bool is_live(struct run_candidate *run, UNUSED const void *context)
{
	return receipts_is_live(run->ids[0]);
}

/* Add the name and workspace from the run's receipt. `texts` owns them. */
static void describe(struct run_candidate *candidate, strings *texts)
{
	auto_receipt_reader struct receipt_reader run = { 0 };

	if (!receipt_reader_open(&run, candidate->ids[0]))
		return;
	candidate->label = candidate->name = xstrdup(run_label(&run));
	candidate->workspace = xstrdup(receipt_text(run.start, "workspace"));
	vec_push(texts, candidate->name);
	vec_push(texts, candidate->workspace);
}

/* Open the receipt that the query means, the latest if it only shows. False if there is none. */
static bool open_meant(const struct run_query *query, struct receipt_reader *run)
{
	auto_ids strings ids = receipts_ids();
	auto_ids strings texts = { 0 };
	run_candidates runs = { 0 };

	/* There may be thousands, so only those that can matter are read. */
	vec_each(id, &ids) {
		struct run_candidate candidate = { .label = *id, .ids = id, .id_count = 1 };
		bool usable = !query->filter || query->filter(&candidate, query->context);

		if (usable)
			describe(&candidate, &texts);
		vec_push(&runs, candidate);
		if (usable && query->only_shows && run_fits(query, &candidate))
			break;
	}
	runs_keep_meant(query, &runs);
	if (!query->only_shows)
		runs_refuse_several(query, &runs);

	const char *id = runs.len ? runs.at[0].ids[0] : NULL;
	free(runs.at);
	if (id && !receipt_reader_open(run, id))
		die("cannot read the receipt of %s: %s", id,
		    errno == ENOTSUP   ? "it is from a newer sbx; upgrade this one"
		    : errno == EBADMSG ? "it has no start record; the disk may have been full"
		                       : strerror(errno));
	return id;
}

static bool open_named(const char *word, struct receipt_reader *run)
{
	return open_meant(&(struct run_query){ .word = word, .only_shows = true }, run);
}

static bool is_live_in_folder(struct run_candidate *candidate, const void *name)
{
	auto_receipt_reader struct receipt_reader run = { 0 };

	return receipts_is_live(candidate->ids[0]) &&
	       receipt_reader_open(&run, candidate->ids[0]) &&
	       streq(path_name(receipt_text(run.start, "workspace")), name);
}

/* The live run whose workspace has this name, as that of `sbx worktree NAME` has. */
static bool open_by_folder(const char *name, struct receipt_reader *run)
{
	struct run_query query = { .filter = is_live_in_folder,
		                   .context = name,
		                   .having = "are going in a folder of that name" };

	return open_meant(&query, run);
}

bool names_a_run(const char *word)
{
	auto_receipt_reader struct receipt_reader run = { 0 };

	return open_named(word, &run) || open_by_folder(word, &run);
}

static _Noreturn void die_unknown(const char *word)
{
	if (inside_sbx())
		die("no run has the id or name '%.200s' here; " ONLY_OUTSIDE, word);
	die("no run has the id or name '%.200s'; 'sbx list --all' shows them", word);
}

void open_run(const struct invocation *invocation, const char *word, struct receipt_reader *run)
{
	struct policy here = { 0 };
	struct error error = { 0 };

	if (word) {
		if (!open_named(word, run))
			die_unknown(word);
		return;
	}
	if (!find_workspace(&here, invocation->request.workspace, &error))
		error_die(&error);

	/* A receipt holds a path that is not UTF-8 in its escaped form. */
	json_auto_t *recorded = json_text(here.workspace);
	struct run_query query = { .workspace = json_string_value(recorded),
		                   .exact_workspace = here.repo.git_dir,
		                   .only_shows = true };
	if (!open_meant(&query, run))
		die("no run in '%s' is on record; 'sbx list --all' shows those elsewhere",
		    here.workspace);
}

/* A whole id or a live run's name means that run, so the other receipts need not be read. */
static bool open_announced(const char *word, struct receipt_reader *run)
{
	auto_ids strings ids = word ? receipts_announced_ids() : (strings){ 0 };

	if (word && strings_contain(&ids, word) && receipt_reader_open(run, word))
		return true;
	vec_each(id, &ids) {
		receipt_reader_close(run);
		if (receipt_reader_open(run, *id) && streq(run_label(run), word) &&
		    receipts_is_live(*id))
			return true;
	}
	receipt_reader_close(run);
	return false;
}

int open_live_run(const char *word, struct receipt_reader *run, pid_t *pid)
{
	struct run_query query = { .word = word, .filter = is_live, .having = "are going" };

	if (!open_announced(word, run) && !open_meant(&query, run)) {
		if (!word)
			die("no run is going%s", inside_sbx() ? " here; " ONLY_OUTSIDE : "");
		/* The name of a run that has ended never passes to a folder's run. */
		if (!open_named(word, run) && !open_by_folder(word, run))
			die_unknown(word);
	}

	int monitor = receipt_reader_monitor(run, pid);
	if (monitor < 0 && receipts_is_live(run->id))
		die("the run %s is in another container or on another machine; try there",
		    run_label(run));
	if (monitor < 0)
		die("the run %s has ended; 'sbx log %s' tells how", run_label(run), run_label(run));
	return monitor;
}

int call_monitor(const struct receipt_reader *run, int monitor, pid_t pid)
{
	int socket = control_call(run->id, monitor, pid);

	if (socket < 0 && errno == ETIMEDOUT)
		die("the run %s does not answer; if it is suspended, continue it first",
		    run_label(run));
	if (socket < 0)
		die_errno("cannot reach the run %s", run_label(run));
	return socket;
}

int call_live_run(const char *word, struct receipt_reader *run)
{
	pid_t pid;
	auto_close int monitor = open_live_run(word, run, &pid);

	return call_monitor(run, monitor, pid);
}

json_t *ask_run_with(int socket, json_t *request, struct control_fds *fds, int64_t wait_ms)
{
	struct timeval patience = { 0 };

	if (wait_ms > 0)
		patience = (struct timeval){ wait_ms / 1000, wait_ms % 1000 * 1000 };
	if (wait_ms)
		setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	/* A monitor that turns the caller away says why, and may close before this is sent. */
	if (!control_send_fds(socket, request, fds) && errno != EPIPE && errno != ECONNRESET)
		die_errno("cannot send the request to the run");
	json_decref(request);

	json_t *reply = control_receive_fds(socket, fds);
	if (!reply && errno == EAGAIN)
		die("the run stopped answering");
	/* Older monitors hang up on a request that they do not know. */
	if (!reply)
		die("the run ended, or was started by an older sbx that cannot do this");
	return reply;
}

json_t *ask_run(int socket, json_t *request)
{
	return ask_run_with(socket, request, NULL, 0);
}

const struct run *run_reporting(const struct invocation *invocation,
                                const struct run_feature *const *extra)
{
	/* The monitor lets go of standard output. */
	auto_close int output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	const struct run *run = run_invocation(invocation, extra);

	run_flush_messages();
	if (dup2(output, STDOUT_FILENO) < 0)
		die_errno("cannot write to standard output");
	return run;
}
