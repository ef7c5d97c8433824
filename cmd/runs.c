/* Finding the run that an operand means. */
#include "cmd/runs.h"

#include "base/err.h"
#include "base/text/units.h"
#include "policy/die.h"
#include "policy/fs/implied.h"
#include "run/monitor/control.h"

const char *run_label(const struct receipt_reader *run)
{
	const char *name = record_text(run->start, "name");

	return *name ? name : run->id;
}

uint64_t duration_option(const struct invocation *invocation, const char *name, uint64_t otherwise)
{
	const char *text = option_value(invocation, name);

	if (text && !parse_duration(text, &otherwise))
		die("--%s: '%.200s' is not valid; give " DURATION_FORM, name, text);
	return otherwise;
}

static bool open_latest(const strings *ids, const char *field, const char *value,
                        struct receipt_reader *run)
{
	json_auto_t *wanted = json_text(value);

	vec_each(id, ids) {
		if (receipt_reader_open(run, *id) &&
		    json_equal(json_object_get(run->start, field), wanted))
			return true;
		receipt_reader_close(run);
	}
	return false;
}

static void open_named(const strings *ids, const char *word, struct receipt_reader *run)
{
	if (!strings_contain(ids, word)) {
		if (!open_latest(ids, "name", word, run))
			die("no run has the id or name '%.200s'; 'sbx list --all' shows them",
			    word);
	} else if (!receipt_reader_open(run, word)) {
		die("cannot read the receipt of %s: %s", word,
		    errno == ENOTSUP   ? "it is from a newer sbx; upgrade this one"
		    : errno == EBADMSG ? "it has no start record; the disk may have been full"
		                       : strerror(errno));
	}
}

void open_run(const struct invocation *invocation, const char *word, struct receipt_reader *run)
{
	struct error error = { 0 };
	auto_ids strings ids = receipts_ids();
	struct policy here = { 0 };

	if (word) {
		open_named(&ids, word, run);
		return;
	}
	if (!find_workspace(&here, invocation->request.workspace, &error))
		error_die(&error);
	if (!open_latest(&ids, "workspace", here.workspace, run))
		die("no run in '%s' is on record; 'sbx list --all' shows those elsewhere",
		    here.workspace);
}

static const char *only_live(const strings *ids)
{
	const char *found = NULL;

	vec_each(id, ids) {
		if (!receipts_is_live(*id))
			continue;
		if (found)
			die("several runs are going; name one of those in 'sbx list'");
		found = *id;
	}
	if (!found)
		die("no run is going");
	return found;
}

int open_live_run(const char *word, struct receipt_reader *run, pid_t *pid)
{
	auto_ids strings ids = receipts_ids();

	open_named(&ids, word ? word : only_live(&ids), run);

	int monitor = receipt_reader_monitor(run, pid);
	if (monitor < 0 && receipts_is_live(run->id))
		die("the run %s is in another container or on another machine; try there",
		    run_label(run));
	if (monitor < 0)
		die("the run %s has ended; 'sbx log %s' tells how", run_label(run), run_label(run));
	return monitor;
}

int call_live_run(const char *word, struct receipt_reader *run)
{
	pid_t pid;
	auto_close int monitor = open_live_run(word, run, &pid);
	int socket = control_call(run->id, monitor, pid);

	if (socket < 0 && errno == ETIMEDOUT)
		die("the run %s does not answer; if it is suspended, continue it first",
		    run_label(run));
	if (socket < 0)
		die_errno("cannot reach the run %s", run_label(run));
	return socket;
}

json_t *ask_run(int socket, json_t *request)
{
	json_t *reply = control_send(socket, request) ? control_receive(socket) : NULL;

	json_decref(request);
	if (!reply)
		die("the run ended, or stopped answering");
	return reply;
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
