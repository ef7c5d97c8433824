/* sbx list: the live runs, or all that are on record. */
#include "base/dirs.h"
#include "base/err.h"
#include "base/inside_sbx.h"
#include "base/text/units.h"
#include "cmd/runs.h"
#include "run/ask/questions.h"

#define COMMAND_SHOWN_MAX 60

/* The exit status, or null. */
static json_t *find_status(struct receipt_reader *run)
{
	for (json_t *record; (record = receipt_reader_next(run));) {
		json_auto_t *held = record;

		if (streq(receipt_text(held, "event"), "exit"))
			return json_integer((json_int_t)receipt_number(held, "status"));
	}
	return json_null();
}

static bool is_paused(struct receipt_reader *run)
{
	bool paused = false;

	for (json_t *record; (record = receipt_reader_next(run)); json_decref(record)) {
		const char *event = receipt_text(record, "event");

		if (streq(event, "pause") || streq(event, "resume"))
			paused = streq(event, "pause");
	}
	return paused;
}

static json_t *describe(struct receipt_reader *run, bool live)
{
	static const char *const copied[] = { "run", "name", "time", "workspace", "command" };
	json_t *entry = json_object();

	for (size_t i = 0; i < ARRAY_LEN(copied); i++)
		json_object_set(entry, copied[i], json_object_get(run->start, copied[i]));
	json_object_set_new(entry, "questions",
	                    json_integer(live ? (json_int_t)questions_waiting(run->id) : 0));
	json_object_set_new(entry, "live", json_boolean(live));
	json_object_set(entry, "pid", live ? json_object_get(run->start, "pid") : json_null());
	json_object_set_new(entry, "status", live ? json_null() : find_status(run));
	json_object_set_new(entry, "paused", json_boolean(live && is_paused(run)));
	return entry;
}

static char *state_of(const json_t *entry)
{
	if (json_is_true(json_object_get(entry, "paused")))
		return xstrdup("paused");
	if (json_is_true(json_object_get(entry, "live")))
		return xstrdup(receipt_number(entry, "questions") ? "asking" : "running");
	if (json_is_null(json_object_get(entry, "status")))
		return xstrdup("lost");
	return xasprintf("exit %d", (int)receipt_number(entry, "status"));
}

static int widest(const json_t *entries, const char *field, const char *heading)
{
	size_t width = strlen(heading);

	for (size_t i = 0; i < json_array_size(entries); i++) {
		auto_free char *text =
			path_for_user(receipt_text(json_array_get(entries, i), field));

		width = strlen(text) > width ? strlen(text) : width;
	}
	return (int)width;
}

static void print_table(const json_t *entries)
{
	int names = widest(entries, "name", "NAME");
	int places = widest(entries, "workspace", "WORKSPACE");

	print_line("%-16s  %-*s  %-8s  %-6s  %-*s  %s", "RUN", names, "NAME", "STATE", "AGE",
	           places, "WORKSPACE", "COMMAND");
	for (size_t i = 0; i < json_array_size(entries); i++) {
		const json_t *entry = json_array_get(entries, i);
		const char *id = receipt_text(entry, "run"), *name = receipt_text(entry, "name");
		auto_free char *state = state_of(entry);
		auto_free char *place = path_for_user(receipt_text(entry, "workspace"));
		auto_free char *command = command_text(entry);

		print_line("%-16s  %-*s  %-8s  %-6s  %-*s  %.*s%s", id, names, *name ? name : "-",
		           state, duration_text(run_age_ms(id)).text, places, place,
		           COMMAND_SHOWN_MAX, command,
		           strlen(command) > COMMAND_SHOWN_MAX ? "..." : "");
	}
}

static int list_main(struct invocation *invocation)
{
	auto_ids strings ids = receipts_ids();
	bool all = option_value(invocation, "all");
	json_auto_t *entries = json_array();

	for (size_t i = ids.len; i-- > 0;) {
		auto_receipt_reader struct receipt_reader run = { 0 };
		bool live = receipts_is_live(ids.at[i]);

		if ((live || all) && receipt_reader_open(&run, ids.at[i]))
			json_array_append_new(entries, describe(&run, live));
	}
	if (option_value(invocation, "json"))
		json_print(json_incref(entries));
	else if (json_array_size(entries))
		print_table(entries);
	else if (inside_sbx())
		note("no run is going here; a sandbox sees neither its own run nor those outside");
	else
		note(all ? "no run is on record"
		         : "no run is going; --all shows those that have ended");
	return 0;
}

static const struct option_row options[] = {
	{ "all", NULL, "also those that have ended", 'a' },
	{ "json", NULL, "print JSON" },
	{ 0 },
};

const struct command list_command = {
	"list", list_main, 0, 0, 0, "[--all] [--json]", "list the live runs", options,
};
