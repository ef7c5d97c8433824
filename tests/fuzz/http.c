/* What the gateway writes reads back as the message that it judged, and leaks no secret. */
#include "net/gateway/checks/gunzip.h"
#include "net/wire/credential.h"
#include "net/wire/git_http.h"
#include "tests/fuzz/fuzz.h"

#define REAL "\x01real\x01"

static const struct net_policy *policy(void)
{
	static struct net_policy net;
	static struct host_rule open, shut = { .deny = true, .from.file = "" }, host;

	if (net.secrets.len)
		return &net;
	open.from.file = "";
	REQUIRE(!net_rule_parse("https://a.test/open/**", &open) &&
	        !net_rule_parse("PUT https://a.test/open/*.key", &shut) &&
	        !net_rule_parse("a.test", &host));
	net_add_rule(&net, &open);
	net_add_rule(&net, &shut);

	struct secret *secret =
		vec_push(&net.secrets, (struct secret){ "KEY", .stand_in = "stand-in" });
	vec_push(&secret->headers, "Authorization");
	rule_set_add(&secret->hosts, &host);
	return &net;
}

static enum parse parse(const char *bytes, size_t len, bool request, struct http_head *head)
{
	return request ? http_parse_request(bytes, len, head)
	               : http_parse_response(bytes, len, false, head);
}

static void rewrite(const struct http_head *head)
{
	auto_buf struct buf text = { 0 };
	auto_head struct http_head again = { 0 };

	http_write(head, &text);
	/* Writing adds a space to each field, and vetting adds fields. */
	if (text.len > HTTP_HEAD_MAX || head->fields.len > HTTP_FIELDS_MAX)
		return;
	REQUIRE(parse(text.data, text.len, head->method, &again) == PARSE_DONE);
	REQUIRE(again.size == text.len && again.framing == head->framing &&
	        again.length == head->length);
}

static void vet(struct http_head *head)
{
	struct request_context context = { policy(), NULL, &(struct endpoint){ "a.test", 443 },
		                           SCHEME_HTTPS };
	struct scrubber scrubber = { 0 };
	uint32_t stand_ins;

	if (!request_check(&context, head, &stand_ins).allowed)
		return;
	REQUIRE(strncmp(request_path(head), "/../", 4) != 0 && *request_path(head) == '/');
	REQUIRE(stand_ins || !http_get(head, "Authorization") || !*http_get(head, "Authorization"));
	rewrite(head);
	swap_in_secret(context.net->secrets.at, REAL, head, &scrubber);
	vec_each(field, &head->fields)
		if (field->name && strstr(field->value, REAL))
			REQUIRE(stand_ins && strcasecmp(field->name, "Authorization") == 0);
	scrub_free(&scrubber);
}

/* Origin's credential goes to no path that could lead out of its repository. */
static void vet_for_origin(const char *bytes, size_t len)
{
	static struct push_policy push;
	static struct net_policy net = { .push = &push };
	static struct host_rule host;
	struct request_context context = { &net, NULL, &(struct endpoint){ "a.test", 443 },
		                           SCHEME_HTTPS };
	auto_head struct http_head head;
	uint32_t stand_ins;

	if (!net.secrets.len) {
		struct secret *secret =
			vec_push(&net.secrets, (struct secret){ "origin", .stand_in = "stand-in",
		                                                .remote = &push.push_url });

		REQUIRE(!git_url_parse("https://a.test/app.git", &push.push_url) &&
		        !net_rule_parse("a.test", &host));
		net_add_rule(&net, &host);
		vec_push(&secret->headers, "Authorization");
		rule_set_add(&secret->hosts, &host);
	}
	if (http_parse_request(bytes, len, &head) != PARSE_DONE ||
	    !request_check(&context, &head, &stand_ins).allowed || !stand_ins)
		return;

	const char *rest = skip_prefix(request_path(&head), "/app.git/");
	REQUIRE(rest && strcspn(rest, ".%\\;#") >= strcspn(rest, "?"));
}

static void decode_gzip(const char *bytes, size_t len)
{
	static bool loaded;
	auto_buf struct buf content = { 0 };

	if (!loaded)
		gunzip_load();
	loaded = true;

	struct gunzip *gunzip = gunzip_start();
	REQUIRE(gunzip);
	if (gunzip_feed(gunzip, bytes, len / 2, &content, 100))
		gunzip_feed(gunzip, bytes + len / 2, len - len / 2, &content, 100);
	REQUIRE(content.len <= 100 + 16384);
	gunzip_free(gunzip);
}

static void walk_body(const struct http_head *head, const char *bytes, size_t len)
{
	struct http_body body = http_body_start(head);

	for (size_t used; !body.done && len; bytes += used, len -= used) {
		used = body.left < len ? body.left : len;
		if (used)
			http_body_advance(&body, used);
		else if (http_body_line(&body, bytes, len, &used) != PARSE_DONE)
			return;
		REQUIRE(used && used <= len);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *bytes = (const char *)data;

	vet_for_origin(bytes, size);
	decode_gzip(bytes, size);
	for (int request = 0; request <= 1; request++) {
		auto_head struct http_head head;

		if (parse(bytes, size, request, &head) != PARSE_DONE)
			continue;
		rewrite(&head);
		walk_body(&head, bytes + head.size, size - head.size);
		if (request)
			vet(&head);
	}
	return 0;
}
