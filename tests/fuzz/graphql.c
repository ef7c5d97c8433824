/* No text hides the mutation that follows it, and every field that is found is a name in the text.
 */
#include "net/wire/graphql.h"

#include "tests/fuzz/fuzz.h"

#define HEAD "POST /graphql HTTP/1.1\r\nHost: a.test\r\nContent-Type: application/json\r\n\r\n"

static void parse_document(const char *text)
{
	auto_free char *longer = xasprintf("%s\nmutation Added { alias: added }", text);
	graphql_fields fields = { 0 }, more = { 0 };
	struct graphql_field again;
	bool found = false;

	if (graphql_parse_document(text, NULL, &fields))
		REQUIRE(!fields.len);
	else
		REQUIRE(fields.len);
	vec_each(field, &fields)
		REQUIRE(strstr(text, field->name) &&
		        graphql_field_parse(graphql_type_names[field->type], field->name, &again));
	if (!graphql_parse_document(longer, NULL, &more) ||
	    !graphql_parse_document(longer, "Added", &more)) {
		vec_each(field, &more)
			found |= streq(field->name, "added");
		REQUIRE(found && more.len >= fields.len);
	}
	free(fields.at);
	free(more.at);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_free char *text = xstrndup((const char *)data, size);
	auto_head struct http_head head = { 0 };
	auto_buf struct buf body = { 0 };
	graphql_fields fields = { 0 };
	struct host_rule rule = { 0 };

	parse_document(text);
	buf_add(&body, data, size);
	REQUIRE(http_parse_request(HEAD, strlen(HEAD), &head) == PARSE_DONE);
	REQUIRE(!graphql_parse_request(&head, &body, &fields) == (fields.len > 0));
	free(fields.at);
	if (graphql_is_rule(text) && !graphql_rule_parse(text, &rule))
		REQUIRE(rule.scheme && rule.graphql_types && *rule.graphql_fields);
	host_rule_free(&rule);
	return 0;
}
