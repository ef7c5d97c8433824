/* Folding floods of events. */
#include "state/receipt_write.h"

#include "state/receipt_read.h"
#include "tests/unit/check.h"

#define REPEATS 5000
#define HOSTS 100000

static struct {
	size_t bytes, lines, repeated_lines, guards;
	uint64_t events, sent;
	bool started, ended;
} seen;

static void take_line(const char *line, size_t len)
{
	json_auto_t *record = json_loadb(line, len, JSON_REJECT_DUPLICATES, NULL);
	const char *event = receipt_text(record, "event");

	CHECK(record && line[len - 1] == '\n' && !seen.ended);
	CHECK(seen.started != streq(event, "start"));
	seen.started = true;
	seen.ended = streq(event, "exit");
	seen.bytes += len;
	seen.guards += streq(event, "guard");
	seen.repeated_lines += streq(receipt_text(record, "host"), "same.test");
	if (streq(event, "net"))
		seen.events +=
			json_object_get(record, "count") ? receipt_number(record, "count") : 1;
	seen.sent += receipt_number(record, "sent");
}

static void add_connection(const char *host)
{
	receipt_add("net", json_pack("{s:s, s:i, s:s, s:i}", "host", host, "port", 443, "verdict",
	                             "refused", "sent", 3));
}

static void floods_are_folded_and_nothing_goes_uncounted(void)
{
	receipt_add("guard", json_pack("{s:s}", "action", "before the start"));
	receipt_begin("0000000000000000", json_object(), take_line);
	for (int i = 0; i < REPEATS; i++)
		add_connection("same.test");
	for (int i = 0; i < HOSTS; i++) {
		auto_free char *host = xasprintf("host-%d.test", i);

		add_connection(host);
	}
	receipt_add("guard", json_pack("{s:s}", "action", "after the flood"));
	CHECK(seen.guards == 2);
	receipt_end(json_object());

	CHECK(seen.ended);
	CHECK(seen.repeated_lines == 21);
	CHECK(seen.bytes < 5 << 20);
	CHECK(seen.events == REPEATS + HOSTS);
	CHECK(seen.sent == 3 * seen.events);
}

int main(void)
{
	RUN(floods_are_folded_and_nothing_goes_uncounted);
	return checks_failed != 0;
}
