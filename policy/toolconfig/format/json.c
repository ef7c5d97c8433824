/* JSON as tools accept it in their settings: with comments and trailing commas. Pure. */
#include <jansson.h>

#include "policy/toolconfig/filter.h"

/* The length of the comment that starts at `at`, or 0. */
static size_t comment_length(const char *at)
{
	const char *end = skip_prefix(at, "/*") ? strstr(at + 2, "*/") : NULL;

	if (end)
		return (size_t)(end + 2 - at);
	return skip_prefix(at, "//") ? strcspn(at, "\r\n") : 0;
}

void json_blank_extensions(char *text)
{
	char *comma = NULL; /* if nothing but white space has followed it */
	char last = '[';    /* the last character that was not white space */
	bool in_string = false;

	for (char *at = text; *at; at++) {
		if (!in_string)
			memset(at, ' ', comment_length(at));
		if (in_string && *at == '\\' && at[1])
			at++;
		else if (*at == '"')
			in_string = !in_string;
		if (in_string || strchr(" \t\r\n", *at))
			continue;
		if (comma && (*at == '}' || *at == ']'))
			*comma = ' ';
		/* A comma trails only if a value precedes it: "[,]" is an error. */
		comma = *at == ',' && !strchr("[{", last) ? at : NULL;
		last = *at;
	}
}

static void scan_object(json_t *object, struct buf *name, int depth, setting_visitor *visit,
                        void *data);

/* The objects in a list are named by their places in it, from 0. */
static void scan_list(json_t *list, struct buf *name, int depth, setting_visitor *visit, void *data)
{
	size_t outer = name->len;

	for (size_t i = 0; i < json_array_size(list); i++) {
		buf_printf(name, ".%zu.", i);
		scan_object(json_array_get(list, i), name, depth, visit, data);
		buf_truncate(name, outer);
	}
}

static void scan_object(json_t *object, struct buf *name, int depth, setting_visitor *visit,
                        void *data)
{
	size_t outer = name->len;
	const char *key;
	json_t *value;

	json_object_foreach(object, key, value)
	{
		buf_puts(name, key);
		if (json_is_object(value) && depth < FILTER_DEPTH_MAX) {
			buf_putc(name, '.');
			scan_object(value, name, depth + 1, visit, data);
		} else if (json_is_array(value) && depth < FILTER_DEPTH_MAX) {
			scan_list(value, name, depth + 1, visit, data);
		} else if (json_is_string(value)) {
			visit(buf_str(name), json_string_value(value), data);
		} else if (json_is_boolean(value) || json_is_number(value)) {
			bool on = json_is_true(value) || json_number_value(value) != 0;

			visit(buf_str(name), on ? "1" : "0", data);
		}
		buf_truncate(name, outer);
	}
}

bool scan_json(const char *text, setting_visitor *visit, void *data)
{
	auto_free char *plain = xstrdup(text);
	auto_buf struct buf name = { 0 };

	json_blank_extensions(plain);

	json_t *root = json_loads(plain, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
	bool valid = json_is_object(root) || !plain[strspn(plain, " \t\r\n")];
	scan_object(root, &name, 0, visit, data);
	json_decref(root);
	return valid;
}
