/* Judging each top-level field of a GraphQL request. In the gateway; distrusts the client. */
#include "net/gateway/checks/graphql.h"

#include "base/json.h"
#include "net/wire/graphql.h"

static struct graphql_place place_of(const struct request_context *context,
                                     const struct http_head *head)
{
	return (struct graphql_place){ .net = context->net,
		                       .grants = context->grants,
		                       .to = context->to,
		                       .scheme = context->scheme,
		                       .target = request_path(head) };
}

static const struct host_rule *admitting_rule(const struct graphql_place *place,
                                              const struct http_head *head)
{
	return judge_request(place->net, place->grants, place->to, place->scheme, head->method,
	                     place->target)
	        .rule;
}

static bool applies(const struct request_context *context, const struct http_head *head)
{
	struct graphql_place place = place_of(context, head);

	/* Most runs have neither, and need not judge each request twice. */
	if (!place.net->rules.graphql.len && !(place.grants && place.grants->len))
		return false;
	return graphql_guard(&place, admitting_rule(&place, head));
}

/* "mutation a,b query c", ending in "..." if it had to be cut. */
static void describe(const graphql_fields *fields, char *out, size_t size)
{
	auto_buf struct buf text = { 0 };

	vec_each(field, fields) {
		if (field != fields->at && field[-1].type == field->type)
			buf_printf(&text, ",%s", field->name);
		else
			buf_printf(&text, "%s%s %s", text.len ? " " : "",
			           graphql_type_names[field->type], field->name);
	}
	snprintf(out, size, "%s", buf_str(&text));
	if (text.len >= size)
		memset(out + size - 4, '.', 3);
}

/* A GraphQL client prints the messages in "errors", and seldom the body of a 403. */
static void answer_with_error(struct body_verdict *verdict)
{
	const struct net_decision *decision = &verdict->decision;
	auto_free char *flag =
		decision->fix_key ? fix_flag(decision->fix_key, decision->fix) : NULL;
	auto_free char *message = xasprintf("sbx: refused: %s%s%s", decision->why,
	                                    flag ? "; allow it with " : "", flag ? flag : "");
	json_auto_t *reply = json_pack("{s:[{s:o}]}", "errors", "message", json_text(message));
	auto_free char *text = json_dumps(reply, JSON_COMPACT);

	if (!text)
		return;
	verdict->answer_type = "application/json; charset=utf-8";
	buf_printf(&verdict->answer, "%s\n", text);
}

static bool judge(const struct request_context *context, const struct http_head *head,
                  const struct buf *content, bool whole, struct body_verdict *verdict)
{
	if (!whole)
		return false;

	struct graphql_place place = place_of(context, head);
	const struct host_rule *by = admitting_rule(&place, head);
	graphql_fields fields = { 0 };
	const char *problem = graphql_parse_request(head, content, &fields);

	verdict->decision = refusal("%s", problem ?: "its GraphQL document has no field");
	vec_each(field, &fields) {
		struct net_decision decision = judge_graphql_field(&place, by, field);

		if (field == fields.at || !decision.allowed)
			verdict->decision = decision;
		if (!decision.allowed)
			break;
	}
	describe(&fields, verdict->operation, sizeof(verdict->operation));
	free(fields.at);
	if (!verdict->decision.allowed)
		answer_with_error(verdict);
	return true;
}

const struct body_check graphql_check = {
	.applies = applies,
	.judge = judge,
	.max = GRAPHQL_BODY_MAX,
	.what = "a GraphQL request",
};
