/* Printing the answer of `sbx why`. */
#include "cmd/why_answer.h"

#include "base/err.h"
#include "base/json.h"
#include "base/mem.h"

static json_t *object; /* NULL for plain text */

void why_as_json(void)
{
	object = json_pack("{s:i, s:[]}", "v", 1, "notes");
}

void why_verdict(bool allowed, const char *format, ...)
{
	auto_buf struct buf text = { 0 };
	va_list args;

	va_start(args, format);
	buf_vprintf(&text, format, args);
	va_end(args);
	if (object) {
		json_object_set_new(object, "allowed", json_boolean(allowed));
		json_object_set_new(object, "subject", json_text(buf_str(&text)));
	} else {
		print_line("%s: %s", allowed ? "allowed" : "refused", buf_str(&text));
	}
}

void why_line(const char *label, const char *format, ...)
{
	auto_buf struct buf text = { 0 };
	va_list args;

	va_start(args, format);
	buf_vprintf(&text, format, args);
	va_end(args);
	if (!object)
		print_line("%s: %s", label, buf_str(&text));
	else if (streq(label, "note"))
		json_array_append_new(json_object_get(object, "notes"), json_text(buf_str(&text)));
	else
		json_object_set_new(object, skip_prefix(label, "or in ") ? "line" : label,
		                    json_text(buf_str(&text)));
}

void why_ask(enum grant_kind kind, const char *value)
{
	auto_free char *words =
		grant_request_words(&(struct grant_request){ .kind = kind, .value = value });

	why_line("ask", "sbx ask %s --reason TEXT", words);
}

void why_end(void)
{
	if (object)
		json_print(object);
}
