/* The forms of a grant's request. Runs on both sides of the control socket, and inside. */
#include "run/grant/request.h"

#include "base/escape.h"
#include "base/text/units.h"

#define LIFETIME_MAX_MS (366LL * 24 * 3600 * 1000)

const struct grant_name grant_names[GRANT_KINDS] = {
	[GRANT_HOST] = { "allow", "net" },      [GRANT_READ] = { "read", "fs" },
	[GRANT_WRITE] = { "write", "fs" },      [GRANT_PUBLISH] = { "publish", "net" },
	[GRANT_FORWARD] = { "forward", "net" },
};

enum grant_kind grant_kind_named(const char *flag)
{
	enum grant_kind kind = 0;

	while (kind < GRANT_KINDS && !streq(grant_names[kind].flag, flag))
		kind++;
	return kind;
}

bool grant_request_check(const struct grant_request *request, struct error *error)
{
	json_auto_t *text = json_string(request->value);

	if (!*request->value)
		return origin_fail(error, NULL, "it is empty; name what to grant");
	if (strlen(request->value) >= PATH_MAX)
		return origin_fail(error, NULL, "it is too long");
	if (!text)
		return origin_fail(error, NULL, "it is not UTF-8; grant a folder above it");
	if ((request->kind == GRANT_READ || request->kind == GRANT_WRITE) && *request->value != '/')
		return origin_fail(error, NULL, "the path is not absolute");
	if (request->ms < 0 || request->ms > LIFETIME_MAX_MS)
		return origin_fail(error, NULL, "its duration is not between 1ms and a year");
	return true;
}

json_t *grant_request_json(const struct grant_request *request)
{
	json_t *always = request->always ? json_true() : NULL;

	if (request->kind == GRANT_HOST)
		return json_pack("{s:o, s:I, s:o*}", "grant", json_text(request->value), "ms",
		                 (json_int_t)request->ms, "always", always);
	return json_pack("{s:s, s:o, s:I, s:o*}", "widen", grant_names[request->kind].flag, "value",
	                 json_text(request->value), "ms", (json_int_t)request->ms, "always",
	                 always);
}

bool grant_request_read(const json_t *message, struct grant_request *request, struct error *error)
{
	const char *flag = json_string_value(json_object_get(message, "widen"));
	const json_t *ms = json_object_get(message, "ms");

	*request = (struct grant_request){
		.kind = flag ? grant_kind_named(flag) : GRANT_HOST,
		.value = json_string_value(json_object_get(message, flag ? "value" : "grant")),
		.ms = json_integer_value(ms),
		.always = json_is_true(json_object_get(message, "always")),
	};
	if (request->kind == GRANT_KINDS)
		return origin_fail(error, NULL, "the run's sbx does not know this kind of grant");
	if (!request->value || !json_is_integer(ms))
		return origin_fail(error, NULL, "the request lacks a value or a duration");
	return grant_request_check(request, error);
}

char *grant_request_words(const struct grant_request *request)
{
	auto_free char *value = shell_quote(request->value);
	struct buf words = { 0 };

	if (request->kind != GRANT_HOST)
		buf_printf(&words, "--%s ", grant_names[request->kind].flag);
	buf_puts(&words, value);
	if (request->ms)
		buf_printf(&words, " --for %s", duration_text((uint64_t)request->ms).text);
	return buf_take(&words);
}
