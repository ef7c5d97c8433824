/* sbx grant: widen one live run's allowlist for a while. */
#include "base/err.h"
#include "base/text/units.h"
#include "cmd/runs.h"

static int grant_main(struct invocation *invocation)
{
	const char *rule = invocation->operands[invocation->operand_count - 1];
	uint64_t ms = duration_option(invocation, "for", 0);
	auto_receipt_reader struct receipt_reader run = { 0 };

	if (!ms)
		die("a grant must expire; say how long it lasts, as in '--for 10m'");

	auto_close int socket =
		call_live_run(invocation->operand_count > 1 ? invocation->operands[0] : NULL, &run);
	json_auto_t *reply = ask_run(
		socket, json_pack("{s:o, s:I}", "grant", json_text(rule), "ms", (json_int_t)ms));
	if (*receipt_text(reply, "error"))
		die("cannot grant '%.200s' to %s: %s", rule, run_label(&run),
		    receipt_text(reply, "error"));
	if (!quiet)
		print_line("%s may reach %s for %s.", run_label(&run), rule,
		           duration_text(ms).text);
	return 0;
}

static const struct option_row options[] = {
	{ "for", "DURATION", "how long it lasts; then its connections close" },
	{ 0 },
};

const struct command grant_command = {
	"grant",
	grant_main,
	0,
	1,
	2,
	"[RUN] RULE --for DURATION",
	"let a live run reach one more host, for a while",
	options,
};
