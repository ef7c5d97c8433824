/* JSON output. Distrusts the encoding of the text it is given. */
#include "base/json.h"

#include "base/err.h"
#include "base/escape.h"

json_t *json_text(const char *text)
{
	auto_buf struct buf escaped = { 0 };
	json_t *value = text ? json_string(text) : json_null();

	if (value || !text)
		return value;
	escape_text(&escaped, text, strlen(text));
	return json_string(buf_str(&escaped));
}

json_t *json_strings(const strings *list)
{
	json_t *array = json_array();

	vec_each(text, list)
		json_array_append_new(array, json_text(*text));
	return array;
}

void json_print(json_t *value)
{
	if (!value || json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII) < 0)
		die("cannot write the JSON report");
	putchar('\n');
	json_decref(value);
}
