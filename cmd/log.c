/* sbx log: a run's receipt, summed up, as it is stored, or as it grows. */
#include <poll.h>

#include "base/err.h"
#include "base/inside_sbx.h"
#include "cmd/runs.h"
#include "net/monitor/advice.h"
#include "policy/export.h"

#define FOLLOW_MS 100
#define ROWS_SHOWN_MAX 100

static void print_json_line(const json_t *record)
{
	json_dumpf(record, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
	putchar('\n');
}

static void print_each(struct receipt_reader *run, void (*print)(const json_t *), bool follow)
{
	for (;;) {
		/* Asked first, so that the last records of a run that is ending are not missed. The
		 * run that this is inside has no id here, and outlasts it. */
		bool more = follow && (!*run->id || receipts_is_live(run->id));

		for (json_t *record; (record = receipt_reader_next(run)); json_decref(record))
			print(record);
		if (!more || fflush(stdout) != 0)
			return;
		poll(NULL, 0, FOLLOW_MS);
	}
}

static void add_number(json_t *sum, const char *field, uint64_t amount)
{
	amount += receipt_number(sum, field);
	json_object_set_new(sum, field, json_integer((json_int_t)amount));
}

/* One row for each verdict and subject. The end of a connection brings its bytes to that row. */
static void add_to_rows(json_t *rows, json_t *record)
{
	bool closed = json_object_del(record, "closed") == 0;
	uint64_t count = json_object_get(record, "count") ? receipt_number(record, "count") : 1;
	auto_free char *subject = record_subject(record);
	auto_free char *key = xasprintf("%s %d %s", record_label(record),
	                                (int)receipt_number(record, "status"), subject);
	json_t *row = json_object_get(rows, key);

	if (!row) {
		json_object_set_new(record, "count", json_integer(closed ? 0 : (json_int_t)count));
		json_object_set(rows, key, record);
		return;
	}
	add_number(row, "count", closed ? 0 : count);
	add_number(row, "sent", receipt_number(record, "sent"));
	add_number(row, "received", receipt_number(record, "received"));
}

static size_t print_rows_of(json_t *rows, bool allowed, size_t room)
{
	size_t count = 0;
	const char *key;
	json_t *row;

	json_object_foreach(rows, key, row)
	{
		auto_free char *subject = record_subject(row);
		auto_free char *detail = record_detail(row);

		if (streq(record_label(row), "allowed") == allowed && count++ < room)
			print_line("  %-8s %-32s %s", record_label(row), subject, detail);
	}
	return count > room ? count - room : 0;
}

/* Each has room of its own, so that neither kind can push the other out of sight. */
static void print_rows(const char *title, json_t *rows)
{
	if (!json_object_size(rows))
		return;
	printf("\n%s:\n", title);

	size_t hidden = print_rows_of(rows, false, ROWS_SHOWN_MAX);
	hidden += print_rows_of(rows, true, ROWS_SHOWN_MAX);
	if (hidden)
		print_line("  and %zu more, which --json shows", hidden);
}

static void print_end(const json_t *end, bool live)
{
	if (!end) {
		print_line(live ? "Ended:      not yet"
		                : "Ended:      without an exit record: sbx was killed, or could "
		                  "not write");
		return;
	}

	auto_free char *subject = record_subject(end);
	auto_free char *detail = record_detail(end);
	print_line("Ended:      %s, %s", subject, detail);
}

static void print_summary(struct receipt_reader *run)
{
	json_auto_t *connections = json_object(), *requests = json_object(), *events = json_array();
	json_auto_t *end = NULL;
	bool live = receipts_is_live(run->id);

	for (json_t *record; (record = receipt_reader_next(run)); json_decref(record)) {
		const char *event = receipt_text(record, "event");

		if (streq(event, "net") || streq(event, "request"))
			add_to_rows(streq(event, "net") ? connections : requests, record);
		else if (streq(event, "exit") && !end)
			end = json_incref(record);
		else
			json_array_append(events, record);
	}
	print_start(run);
	print_end(end, live);
	print_rows("Connections", connections);
	print_rows("Requests", requests);
	if (json_array_size(events))
		puts("\nEvents:");
	for (size_t i = 0; i < json_array_size(events); i++) {
		fputs("  ", stdout);
		print_record(json_array_get(events, i));
	}
}

/* Inside a run that keeps one: open the list of its own refusals. */
static bool open_own_log(struct receipt_reader *run)
{
	const char *moved = getenv(EXPORT_VARIABLE);
	auto_free char *folder = path_parent(moved ? moved : EXPORT_FILE);
	auto_free char *path = path_join(folder, path_name(EXPORT_LOG));

	if (!inside_sbx())
		return false;

	/* An inner run has the outer one's network, and so its refusals. */
	const char *found = access(path, F_OK) == 0 ? path : EXPORT_LOG;
	if (receipt_reader_start(run, "", open(found, O_RDONLY | O_NONBLOCK | O_CLOEXEC)))
		return true;
	receipt_reader_close(run);
	return false;
}

static void print_refusal(const json_t *record)
{
	bool for_web;
	auto_free char *advice = json_object_get(record, "unlisted")
	                                 ? advice_for_name(receipt_text(record, "host"), &for_web)
	                                 : NULL;

	if (streq(receipt_text(record, "event"), "full")) {
		puts("Later refusals are not listed here; ask 'sbx why' about each.");
		return;
	}
	print_record(record);
	if (advice)
		print_line("          fix: %s", advice);
	else if (*receipt_text(record, "fix"))
		print_line("          fix: add: %s", receipt_text(record, "fix"));
}

static void print_own_log(struct receipt_reader *run, bool follow)
{
	struct policy here = { .repo = repo_open(receipt_text(run->start, "workspace")) };
	const char *id = receipt_text(run->start, "run");
	off_t start = ftello(run->file);

	advice_begin(&here, NULL);
	print_line("This run, %s, was refused the following, each listed once. Only the user can "
	           "allow more; to ask now, run 'sbx ask HOST --reason TEXT'.",
	           id);
	print_each(run, print_refusal, follow);
	if (ftello(run->file) == start)
		puts("No connection or request so far.");
	puts("Refusals of files are not recorded; ask 'sbx why read PATH' or 'sbx why write "
	     "PATH'.");
	advice_begin(NULL, NULL);
}

static int log_main(struct invocation *invocation)
{
	bool follow = option_value(invocation, "follow");
	auto_receipt_reader struct receipt_reader run = { 0 };
	bool own = !invocation->operands[0] && !invocation->request.workspace && open_own_log(&run);

	if (!own)
		open_run(invocation, invocation->operands[0], &run);
	if (option_value(invocation, "json")) {
		print_json_line(run.start);
		print_each(&run, print_json_line, follow);
	} else if (own) {
		print_own_log(&run, follow);
	} else if (follow) {
		print_start(&run);
		putchar('\n');
		print_each(&run, print_record, true);
	} else {
		print_summary(&run);
	}
	return 0;
}

static const struct option_row options[] = {
	{ "json", NULL, "print the records, one to a line" },
	{ "follow", NULL, "print each record as it comes, until the run ends", 'f' },
	{ 0 },
};

const struct command log_command = {
	"log",
	log_main,
	TAKES_WORKSPACE,
	0,
	1,
	"[RUN] [--json] [--follow]",
	"show what a run did; by default the workspace's latest",
	options,
};
