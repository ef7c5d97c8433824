/* The form of a question. Pure; the bytes come from the sandbox. */
#include "run/ask/wire.h"

#include "base/path.h"

#define ASK_VERSION "ask1"

enum {
	FIELD_VERSION,
	FIELD_TOKEN,
	FIELD_KIND,
	FIELD_VALUE,
	FIELD_REASON,
	FIELDS
};

_Static_assert(32 + ASK_TOKEN_LEN + ASK_VALUE_MAX + ASK_REASON_MAX <= ASK_RECORD,
               "a question fits");

void ask_encode(const struct ask_question *question, char record[ASK_RECORD])
{
	const char *fields[FIELDS] = { ASK_VERSION, question->token,
		                       grant_names[question->request.kind].flag,
		                       question->request.value, question->reason };

	memset(record, 0, ASK_RECORD);
	for (size_t i = 0; i < FIELDS; i++)
		record = mempcpy(record, fields[i], strlen(fields[i]) + 1);
}

size_t ask_fields(const char *bytes, size_t len, const char **fields, size_t count)
{
	size_t used = 0;

	for (size_t i = 0; i < count; i++) {
		const char *end = memchr(bytes + used, '\0', len - used);

		if (!end)
			return 0;
		fields[i] = bytes + used;
		used = (size_t)(end - bytes) + 1;
	}
	return used;
}

/* With "..", the verdict on a path would depend on whether the folders before it exist. */
static bool is_plain_path(const char *path)
{
	auto_free char *plain = path_join("/", path);

	return streq(plain, path) && !strstr(path, "/../") && !has_suffix(path, "/..");
}

static bool is_token(const char *text)
{
	return strlen(text) == ASK_TOKEN_LEN && strspn(text, "0123456789abcdef") == ASK_TOKEN_LEN;
}

bool ask_decode(const char record[ASK_RECORD], struct ask_question *question)
{
	const char *fields[FIELDS];
	size_t used = ask_fields(record, ASK_RECORD, fields, FIELDS);
	struct error error = { 0 };

	*question = (struct ask_question){ 0 };
	if (!used || !is_token(fields[FIELD_TOKEN]))
		return false;
	*question = (struct ask_question){
		.token = fields[FIELD_TOKEN],
		.request = { .kind = grant_kind_named(fields[FIELD_KIND]),
		             .value = fields[FIELD_VALUE] },
		.reason = fields[FIELD_REASON],
	};
	while (used < ASK_RECORD && !record[used])
		used++;

	const struct grant_request *request = &question->request;
	bool valid = used == ASK_RECORD && streq(fields[FIELD_VERSION], ASK_VERSION) &&
	             request->kind != GRANT_KINDS && strlen(request->value) <= ASK_VALUE_MAX &&
	             strlen(question->reason) <= ASK_REASON_MAX &&
	             grant_request_check(request, &error) &&
	             (!ask_is_path(request) || is_plain_path(request->value));
	free(error.text);
	return valid;
}
