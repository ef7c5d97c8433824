/*
 * The headers and the JSON around a GraphQL document. Only the form that every server reads alike
 * passes: one object, in UTF-8, with the document in "query". Pure; distrusts all of its input.
 */
#include "base/json.h"
#include "net/wire/graphql.h"
#include "net/wire/request_names.h"

/* Whether the value is one of `list`, apart from case, blanks and quotes. */
static bool value_is_among(const char *value, const char *const *list)
{
	auto_buf struct buf bare = { 0 };

	for (; *value; value++)
		if (!strchr(" \t\"", *value))
			buf_putc(&bare, *value);
	while (*list && strcasecmp(buf_str(&bare), *list) != 0)
		list++;
	return *list;
}

static const char *check_headers(const struct http_head *head)
{
	static const char *const type[] = { "contenttype", NULL };
	static const char *const coding[] = { "contentencoding", NULL };
	static const char *const json[] = { "application/json", "application/json;charset=utf-8",
		                            NULL };
	static const char *const identity[] = { "identity", NULL };
	static const char *const harmless[] = { "close", "keep-alive", "te", "te,close", NULL };
	size_t types = 0;

	if (http_get(head, "Upgrade"))
		return "GraphQL cannot be judged after an upgrade";
	vec_each(field, &head->fields) {
		types += header_is_among(field, type);
		if (header_is_among(field, coding) && !value_is_among(field->value, identity))
			return "GraphQL cannot be read in that Content-Encoding";
		/* A proxy drops the headers that this one names, which could be Content-Type. */
		if (field->name && strcasecmp(field->name, "Connection") == 0 &&
		    !value_is_among(field->value, harmless))
			return "a GraphQL request's Connection header may not name other headers";
	}
	return types == 1 && value_is_among(http_get(head, "Content-Type") ?: "", json)
	               ? NULL
	               : "a GraphQL request needs one Content-Type, application/json in UTF-8";
}

static const char *check_members(json_t *object)
{
	const char *key;
	json_t *value;

	json_object_foreach(object, key, value)
	{
		if (streq(key, "variables")) {
			if (!json_is_object(value) && !json_is_null(value))
				return "its GraphQL variables must be an object";
		} else if (streq(key, "operationName")) {
			if (!json_is_string(value) && !json_is_null(value))
				return "its operationName must be a string";
		} else if (!streq(key, "query")) {
			return "a GraphQL request may hold only query, variables and "
			       "operationName, "
			       "and so no persisted query";
		}
	}
	return json_is_string(json_object_get(object, "query"))
	               ? NULL
	               : "a GraphQL request needs its document as a string in \"query\"";
}

const char *graphql_parse_request(const struct http_head *head, const struct buf *body,
                                  graphql_fields *fields)
{
	const char *problem = check_headers(head);
	json_error_t error;

	if (problem)
		return problem;
	if (body->len && memchr(body->data, '\0', body->len))
		return "its body is not JSON in UTF-8";

	/* jansson refuses \u0000, so the strings below end where their length says. */
	json_auto_t *object = json_loadb(body->len ? body->data : "", body->len,
	                                 JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, &error);
	if (!object)
		return json_error_code(&error) == json_error_duplicate_key
		               ? "its JSON has a key twice"
		               : "its body is not JSON in UTF-8";
	if (!json_is_object(object))
		return "a batch of GraphQL requests is not judged; send them one by one";
	if ((problem = check_members(object)))
		return problem;

	const char *operation = json_string_value(json_object_get(object, "operationName"));
	return graphql_parse_document(json_string_value(json_object_get(object, "query")),
	                              operation && *operation ? operation : NULL, fields);
}
