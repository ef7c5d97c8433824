/* Verdicts for `sbx why`, from the functions that the gateway calls. */
#include "net/why.h"

#include "base/err.h"
#include "base/escape.h"
#include "net/resolve.h"
#include "net/upstream.h"
#include "net/wire/request_check.h"

/* `prediction` is what an allowlist would say. */
static struct net_explanation apply_mode(const struct net_policy *net,
                                         struct net_explanation explanation)
{
	auto_free char *from = origin_text(&net->mode_from);
	struct net_decision *decision = &explanation.decision;

	if (net->mode == NET_ALLOWLIST)
		return explanation;
	explanation.needs_gateway =
		net->mode == NET_NONE && (decision->allowed || decision->fix_key);
	decision->allowed = net->mode == NET_HOST;
	free(explanation.reason);
	explanation.reason = xasprintf("mode = %s (%s)", decision->allowed ? "host" : "none", from);
	return explanation;
}

char *explanation_flags(const struct net_explanation *explanation)
{
	if (explanation->flags)
		return xstrdup(explanation->flags);

	const struct net_decision *decision = &explanation->decision;
	char *flag = !decision->allowed && decision->fix_key
	                     ? fix_flag(decision->fix_key, decision->fix)
	                     : NULL;

	if (!explanation->needs_gateway)
		return flag;

	char *both = xasprintf("--set net.mode=allowlist%s%s", flag ? " " : "", flag ? flag : "");
	free(flag);
	return both;
}

/* Gives localhost its one name, and follows a forward to the host's port. */
static bool decided_by_forward(const struct net_policy *net, struct endpoint *to,
                               struct net_explanation *explanation)
{
	if (!host_is_localhost(to->host))
		return false;
	snprintf(to->host, sizeof(to->host), "localhost");

	const struct port_pair *pair = net_find_forward(net, to->port);
	if (!pair)
		return false;
	explanation->decision = judge_forward(net, pair->host);
	if (explanation->decision.allowed && pair->judged)
		return false;

	auto_free char *from = origin_text(&pair->from);
	explanation->reason =
		explanation->decision.allowed
			? xasprintf("forward = %u:%u (%s)", pair->inside, pair->host, from)
			: xstrdup(explanation->decision.why);
	return true;
}

static void keep_refusal(struct net_explanation *explanation, struct net_decision decision)
{
	if (!decision.allowed)
		explanation->decision = decision;
}

static void check_addresses(const struct net_policy *net, const struct endpoint *to,
                            struct net_explanation *explanation)
{
	struct upstream upstream;
	struct addresses found;

	upstream_find(net, to->port, &upstream);
	if (upstream_serves(&upstream, to)) {
		explanation->caveat =
			xasprintf("it goes through the proxy %s (%s), which looks the name up",
		                  endpoint_text(&upstream.proxy, 0).text, upstream.source);
		keep_refusal(explanation, judge_proxied(net, explanation->decision.rule, to));
		return;
	}
	resolve(to->host, &found);
	if (!found.len) {
		explanation->caveat =
			xasprintf("the name does not resolve at the moment: %s", found.problem);
		return;
	}
	keep_refusal(explanation,
	             addresses_screen(&found, net, explanation->decision.rule, to->port));
}

static struct net_explanation conclude(const struct policy *policy, const struct net_policy *net,
                                       const struct endpoint *to,
                                       struct net_explanation explanation)
{

	bool by_address = explanation.decision.allowed && net->mode == NET_ALLOWLIST &&
	                  !streq(to->host, "localhost");

	if (by_address && policy->view.inside)
		explanation.caveat = xstrdup("the gateway also checks the host's address, which "
		                             "cannot be seen from inside");
	else if (by_address)
		check_addresses(net, to, &explanation);
	explanation.reason = explanation.decision.allowed
	                             ? host_rule_cite(explanation.decision.rule)
	                             : xstrdup(explanation.decision.why);
	return apply_mode(net, explanation);
}

struct net_explanation explain_connection(const struct policy *policy, const struct net_policy *net,
                                          const host_rules *grants, const char *endpoint)
{

	struct net_explanation explanation = { 0 };
	struct endpoint to;

	if (!endpoint_parse(endpoint, strlen(endpoint), &to))
		die("'%.300s' is not HOST:PORT", endpoint);
	to.port = to.port ? to.port : HTTPS_PORT;
	explanation.subject = xasprintf("connect %s", endpoint_text(&to, 0).text);
	if (decided_by_forward(net, &to, &explanation))
		return apply_mode(net, explanation);
	explanation.decision = judge_connection(net, grants, &to);
	explanation = conclude(policy, net, &to, explanation);
	if (explanation.decision.by_url && net->mode == NET_ALLOWLIST &&
	    (!explanation.caveat || policy->view.inside))
		explanation.caveat =
			xstrdup("each request is judged by the URL rules; try 'sbx why request'");
	return explanation;
}

/* Refuse a request that the `request` lines of each of its host's secrets leave out. */
static void check_secrets(const secrets *all, const struct endpoint *to,
                          const struct http_head *head, struct net_explanation *explanation)
{
	const struct secret *limited = secrets_cover(all, to);

	vec_each(secret, all)
		if (secret_covers(secret, to) &&
		    secret_covers_request(secret, head->method, head->target))
			return;
	if (!limited)
		return;

	auto_free char *line = xasprintf("secret.%s.request=%s %.*s", limited->name, head->method,
	                                 (int)strcspn(head->target, "?"), head->target);
	auto_free char *word = shell_quote(line);
	explanation->decision =
		refusal("[secret %s] is only for the requests that it lists, such as %s",
	                limited->name, limited->requests.at[0]->text);
	free(explanation->reason);
	free(explanation->caveat);
	explanation->reason = xstrdup(explanation->decision.why);
	explanation->caveat = xstrdup("the rules allow it without that secret");
	explanation->flags = strpbrk(line, "*{$") ? NULL : xasprintf("--set %s", word);
}

/* Returns whether some login is for this request. Else `limited` is one for its host, or NULL. */
static bool logins_list(const struct request_context *context, const struct http_head *head,
                        const struct login **limited)
{
	*limited = NULL;
	vec_each(login, &context->net->logins) {
		const struct net_policy *lists[] = { login->urls, login->token_url };

		for (size_t i = 0; login->present && i < ARRAY_LEN(lists); i++)
			if (judge_request(lists[i], NULL, context->to, context->scheme,
			                  head->method, head->target)
			            .allowed)
				return true;
		if (!*limited && login->present && login_covers(login, context->to))
			*limited = login;
	}
	return false;
}

/* The request is taken to carry whichever of its host's secrets and logins may go with it. */
static void check_credentials(const struct request_context *context, const secrets *all,
                              const struct http_head *head, struct net_explanation *explanation)
{
	const struct login *login;

	if (logins_list(context, head, &login))
		return;
	if (!login || secrets_cover(all, context->to)) {
		check_secrets(all, context->to, head, explanation);
		return;
	}

	struct net_decision listed = judge_request(login->urls, NULL, context->to, context->scheme,
	                                           head->method, head->target);
	auto_free char *line = xasprintf("login.%s.url=%s https://%s%.*s", login->name,
	                                 head->method, endpoint_text(context->to, HTTPS_PORT).text,
	                                 (int)strcspn(head->target, "?"), head->target);
	auto_free char *word = shell_quote(line);
	bool is_excepted = listed.rule && listed.rule->deny;

	explanation->decision =
		refusal("your login goes only to the URLs that [login %s] lists", login->name);
	free(explanation->reason);
	free(explanation->caveat);
	explanation->reason = xstrdup(explanation->decision.why);
	explanation->caveat = xstrdup("the rules allow it without that login");
	if (!is_excepted && context->scheme == SCHEME_HTTPS && !strpbrk(line, "*{$"))
		explanation->flags = xasprintf("--set %s", word);
}

/* Go on from the verdict on a POST to the verdict on one field in its body. */
static void check_field(const struct request_context *context, const char *target,
                        const struct graphql_field *field, struct net_decision *decision)
{
	struct graphql_place place = { context->net, context->grants, context->to, context->scheme,
		                       target };
	const char *url = strchr(decision->fix, ' ');

	if (decision->allowed) {
		*decision = judge_graphql_field(&place, decision->rule, field);
	} else if (decision->unlisted && url) {
		/* A rule for this field opens less than one for every POST. */
		auto_free char *fix = xasprintf("graphql %s %s%s", graphql_type_names[field->type],
		                                field->name, url);

		if (strlen(fix) < FIX_MAX)
			memcpy(decision->fix, fix, strlen(fix) + 1);
	}
}

/* `field` is NULL for a question about the request alone. */
static struct net_explanation explain_http(const struct policy *policy,
                                           const struct net_policy *net, const host_rules *grants,
                                           const char *method, const struct graphql_field *field,
                                           const char *url_text, const secrets *carried)
{
	struct net_explanation explanation = { 0 };
	auto_head struct http_head head = { 0 };
	struct endpoint to;
	struct url url;
	uint32_t stand_ins;

	if (!url_split(url_text, &url) || !endpoint_parse(url.authority, url.authority_len, &to))
		die("expected a URL such as https://example.com/path after the %s",
		    field ? "field" : "method");

	struct endpoint_text host = endpoint_text(&to, 0);
	auto_free char *request = xasprintf("%s %s%.*s HTTP/1.1\r\nHost: %s\r\n\r\n", method,
	                                    *url.rest == '/' ? "" : "/",
	                                    (int)strcspn(url.rest, "#"), url.rest, host.text);
	if (http_parse_request(request, strlen(request), &head) != PARSE_DONE)
		die("that is not a request that a client could send; give METHOD and a URL without "
		    "spaces");

	auto_free char *asked =
		field ? xasprintf("graphql %s %s", graphql_type_names[field->type], field->name)
		      : xasprintf("request %s", method);
	explanation.subject = xasprintf("%s %s://%s%.*s", asked, scheme_name(url.scheme), host.text,
	                                (int)strcspn(head.target, "?"), head.target);
	to.port = to.port ? to.port : scheme_port(url.scheme);
	if (decided_by_forward(net, &to, &explanation))
		return apply_mode(net, explanation);

	struct request_context context = { net, grants, &to, url.scheme };
	explanation.decision = request_check(&context, &head, &stand_ins);
	if (field)
		check_field(&context, head.target, field, &explanation.decision);
	explanation = conclude(policy, net, &to, explanation);

	struct graphql_place place = { net, grants, &to, url.scheme, head.target };
	if (!field && explanation.decision.allowed && net->mode == NET_ALLOWLIST &&
	    graphql_guard(&place, explanation.decision.rule)) {
		free(explanation.caveat);
		explanation.caveat =
			xstrdup("each field is judged by the GraphQL rules; try 'sbx why graphql'");
	}
	if (carried && explanation.decision.allowed && net->mode == NET_ALLOWLIST)
		check_credentials(&context, carried, &head, &explanation);
	return explanation;
}

struct net_explanation explain_request(const struct policy *policy, const struct net_policy *net,
                                       const host_rules *grants, const char *method,
                                       const char *url_text, const secrets *carried)
{
	return explain_http(policy, net, grants, method, NULL, url_text, carried);
}

struct net_explanation explain_graphql(const struct policy *policy, const struct net_policy *net,
                                       const host_rules *grants, const struct graphql_field *field,
                                       const char *url_text, const secrets *carried)
{
	return explain_http(policy, net, grants, "POST", field, url_text, carried);
}
