/* A receipt's records, in words. Their text is foreign, and print_line() escapes it. */
#include <time.h>

#include "base/err.h"
#include "base/escape.h"
#include "base/text/units.h"
#include "cmd/runs.h"

#define REASON_SHOWN_MAX 100

char *command_text(const json_t *start)
{
	const json_t *words = json_object_get(start, "command");
	struct buf text = { 0 };

	for (size_t i = 0; i < json_array_size(words); i++) {
		const char *word = json_string_value(json_array_get(words, i));
		auto_free char *quoted = shell_quote(word ? word : "");

		buf_printf(&text, "%s%s", i ? " " : "", quoted);
	}
	return buf_take(&text);
}

static bool is_event(const json_t *record, const char *event)
{
	return streq(receipt_text(record, "event"), event);
}

const char *record_label(const json_t *record)
{
	if (json_object_get(record, "error"))
		return "failed";
	if (json_object_get(record, "closed"))
		return "closed";
	return receipt_text(record, json_object_get(record, "verdict") ? "verdict" : "event");
}

char *record_subject(const json_t *record)
{
	const char *host = receipt_text(record, "host"), *method = receipt_text(record, "method");
	unsigned long long port = receipt_number(record, "port");
	struct buf text = { 0 };

	if (is_event(record, "exit"))
		return xasprintf("status %d", (int)receipt_number(record, "status"));
	if (is_event(record, "pause"))
		return xasprintf("held by %s", receipt_text(record, "method"));
	if (is_event(record, "resume"))
		return xasprintf("after %s",
		                 duration_text(receipt_number(record, "paused_ms")).text);
	if (is_event(record, "exec") && receipt_number(record, "number")) {
		auto_free char *command = command_text(record);
		bool ended = streq(receipt_text(record, "action"), "end");

		return xasprintf("%llu: %s", (unsigned long long)receipt_number(record, "number"),
		                 ended      ? "ended"
		                 : *command ? command
		                            : "a shell");
	}
	if (is_event(record, "sign"))
		return json_object_get(record, "kind")
		               ? xasprintf("sign %s: %s", receipt_text(record, "kind"),
		                           receipt_text(record, "title"))
		               : xstrdup("sign other text");
	if (is_event(record, "limit"))
		return xasprintf("%s = %s", receipt_text(record, "limit"),
		                 receipt_text(record, "value"));
	if (is_event(record, "grant"))
		return xasprintf(
			"%s: %s%s%s", receipt_text(record, "action"), receipt_text(record, "kind"),
			*receipt_text(record, "kind") ? " " : "", receipt_text(record, "rule"));
	if (is_event(record, "ask"))
		return xstrdup(
			receipt_text(record, json_object_get(record, "text") ? "text" : "asked"));
	if (is_event(record, "answer"))
		return xasprintf("%s: %s", receipt_text(record, "answer"),
		                 receipt_text(record, "asked"));
	if (is_event(record, "port"))
		return xasprintf("%s: localhost:%llu", receipt_text(record, "action"), port);
	if (is_event(record, "push") && *receipt_text(record, "ref"))
		return xasprintf("push to %s: %s %s %.12s..%.12s", host,
		                 receipt_text(record, "action"), receipt_text(record, "ref"),
		                 receipt_text(record, "old"), receipt_text(record, "new"));
	if (is_event(record, "push"))
		return xasprintf("push to %s", host);
	if (is_event(record, "held"))
		return xstrdup(receipt_text(record, "rule"));
	if (is_event(record, "snapshot") && receipt_number(record, "number"))
		return xasprintf("%llu, %s the run",
		                 (unsigned long long)receipt_number(record, "number"),
		                 receipt_text(record, "action"));
	if (is_event(record, "snapshot"))
		return xasprintf("the snapshot %s the run", receipt_text(record, "action"));
	if (!*host)
		return xasprintf("%s %s", receipt_text(record, "action"),
		                 receipt_text(record, "path"));
	buf_printf(&text, "%s%s", method, *method ? " " : "");
	buf_printf(&text, strchr(host, ':') ? "[%s]" : "%s", host);
	if (port)
		buf_printf(&text, ":%llu", port);
	buf_puts(&text, receipt_text(record, "path"));
	if (*receipt_text(record, "operation"))
		buf_printf(&text, " (%s)", receipt_text(record, "operation"));
	return buf_take(&text);
}

static PRINTF(2) void add_part(struct buf *text, const char *format, ...)
{
	va_list args;

	buf_puts(text, text->len ? ", " : "");
	va_start(args, format);
	buf_vprintf(text, format, args);
	va_end(args);
}

static void describe_exit(struct buf *text, const json_t *record)
{
	const char *by = receipt_text(record, "ended_by");
	uint64_t peak = receipt_number(record, "peak_memory");

	if (*by)
		add_part(text, "ended by %s", by);
	else if (receipt_number(record, "signal"))
		add_part(text, "%s", strsignal((int)receipt_number(record, "signal")));
	if (json_is_false(json_object_get(record, "started")))
		add_part(text, "the command did not start");
	add_part(text, "after %s", duration_text(receipt_number(record, "wall_ms")).text);
	add_part(text, "%s of processor time",
	         duration_text(receipt_number(record, "user_ms") +
	                       receipt_number(record, "system_ms"))
	                 .text);
	add_part(text, peak ? "about %s of memory" : "%s in its largest process",
	         size_text(peak ? peak : receipt_number(record, "max_rss")).text);
	if (receipt_number(record, "lost"))
		add_part(text, "%d records could not be written",
		         (int)receipt_number(record, "lost"));
}

char *record_detail(const json_t *record)
{
	static const char *const explanations[] = { "error", "why", "outcome", "rule" };
	const char *reason = receipt_text(record, "reason");
	struct buf text = { 0 };

	if (is_event(record, "exit")) {
		describe_exit(&text, record);
		return buf_take(&text);
	}
	if (receipt_number(record, "count") > 1)
		add_part(&text, "%llu times", (unsigned long long)receipt_number(record, "count"));
	if (is_event(record, "snapshot") && receipt_number(record, "number"))
		add_part(&text, "%llu files, %s, %s more in the store",
		         (unsigned long long)receipt_number(record, "files"),
		         size_text(receipt_number(record, "bytes")).text,
		         size_text(receipt_number(record, "added")).text);
	/* A long reason could wrap so that its end looks like a line of sbx's. */
	if (is_event(record, "ask") && *reason)
		add_part(&text, "the command says: %.*s%s", REASON_SHOWN_MAX, reason,
		         strlen(reason) > REASON_SHOWN_MAX ? "..." : "");
	if (receipt_number(record, "unread"))
		add_part(&text, "%llu could not be read",
		         (unsigned long long)receipt_number(record, "unread"));
	if (receipt_number(record, "status"))
		add_part(&text, "status %d", (int)receipt_number(record, "status"));
	if (receipt_number(record, "sent") || receipt_number(record, "received"))
		add_part(&text, "%s sent, %s received",
		         size_text(receipt_number(record, "sent")).text,
		         size_text(receipt_number(record, "received")).text);
	if (receipt_number(record, "for_ms"))
		add_part(&text, "for %s", duration_text(receipt_number(record, "for_ms")).text);
	for (size_t i = 0;
	     i < ARRAY_LEN(explanations) && !is_event(record, "grant") && !is_event(record, "held");
	     i++) {
		if (*receipt_text(record, explanations[i])) {
			add_part(&text, "%s", receipt_text(record, explanations[i]));
			break;
		}
	}
	return buf_take(&text);
}

/* As "2026-01-31 14:05:09". A record that is not yet stored has no time, and is of now. */
static struct amount_text local_time(const json_t *record)
{
	struct amount_text out = { "" };
	struct tm parts = { 0 };
	time_t when = strptime(receipt_text(record, "time"), "%Y-%m-%dT%H:%M:%S", &parts)
	                      ? timegm(&parts)
	                      : time(NULL);

	if (localtime_r(&when, &parts))
		strftime(out.text, sizeof(out.text), "%Y-%m-%d %H:%M:%S", &parts);
	return out;
}

void print_record_of(const char *run, const json_t *record)
{
	auto_free char *subject = record_subject(record);
	auto_free char *detail = record_detail(record);
	struct amount_text when = local_time(record);

	print_line("%s  %s%s%-8s %s%s%s%s", when.text + strcspn(when.text, " ") + 1, run ? run : "",
	           run ? "  " : "", record_label(record), subject, *detail ? " (" : "", detail,
	           *detail ? ")" : "");
}

void print_record(const json_t *record)
{
	print_record_of(NULL, record);
}

static void print_policy(const json_t *start)
{
	const json_t *policy = json_object_get(start, "policy");
	const json_t *profiles = json_object_get(policy, "profiles");
	const json_t *lines = json_object_get(policy, "settings");
	auto_buf struct buf names = { 0 };

	for (size_t i = 0; i < json_array_size(profiles); i++)
		if (json_is_string(json_array_get(profiles, i)))
			add_part(&names, "%s", json_string_value(json_array_get(profiles, i)));
	print_line("Policy:     %s (digest %.16s)", buf_str(&names), receipt_text(start, "digest"));
	for (size_t i = 0; i < json_array_size(lines); i++)
		if (json_is_string(json_array_get(lines, i)))
			print_line("            %s", json_string_value(json_array_get(lines, i)));
}

void print_start(const struct receipt_reader *run)
{
	const json_t *start = run->start, *layers = json_object_get(start, "layers");
	const char *name = receipt_text(start, "name");
	auto_free char *command = command_text(start);

	print_line("Run:        %s%s%s", run->id, *name ? ", named " : "", name);
	print_line("Command:    %s", command);
	print_line("Workspace:  %s", receipt_text(start, "workspace"));
	print_line("Started:    %s", local_time(start).text);
	print_line("Layers:     %sLandlock ABI %d, %snetwork %s",
	           json_is_true(json_object_get(layers, "namespaces")) ? "namespaces, " : "",
	           (int)receipt_number(layers, "landlock"),
	           json_is_true(json_object_get(layers, "seccomp")) ? "seccomp, " : "",
	           receipt_text(layers, "network"));
	print_policy(start);
}
