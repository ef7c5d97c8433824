/* What the gateway parses and rewrites: first bytes, TLS hellos, HTTP, Base64 and scrubbing. */
#include "base/text/base64.h"
#include "net/upstream.h"
#include "net/wire/cert_formats.h"
#include "net/wire/http1.h"
#include "net/wire/scrub.h"
#include "tests/unit/check.h"

static enum protocol guess(const char *text)
{
	return protocol_guess(text, strlen(text));
}

static void first_bytes(void)
{
	CHECK(guess("") == PROTOCOL_UNDECIDED && guess("PUT / HTTP") == PROTOCOL_UNDECIDED);
	CHECK(guess("GET / HTTP/1.1\r\n") == PROTOCOL_HTTP &&
	      guess("\r\n get\t/ http/1.0\n") == PROTOCOL_HTTP);
	CHECK(guess("GET /\r\n") == PROTOCOL_HTTP &&
	      guess("GET http://b.test/\n") == PROTOCOL_HTTP);
	CHECK(guess("SSH-2.0-x y\r\n") == PROTOCOL_OTHER && guess("GET a/b\r\n") == PROTOCOL_OTHER);
	CHECK(guess("{") == PROTOCOL_UNLIKELY && guess("\x16\x01\n") == PROTOCOL_OTHER);
	CHECK(guess("\x16\x03") == PROTOCOL_TLS && guess("\x15\x03") == PROTOCOL_TLS);
	CHECK(guess("\x80\x2e\x01\x03") == PROTOCOL_TLS &&
	      guess("\x80\x2e\x02") == PROTOCOL_UNLIKELY);
	CHECK(guess("0032git-upload-pack /http/x") == PROTOCOL_UNDECIDED);
}

static void lax_request_lines_are_http(void)
{
	CHECK(guess("PUT / HTTP/") == PROTOCOL_HTTP && guess("GET\t/\n") == PROTOCOL_HTTP);
	for (int byte = 1; byte < 256; byte++) {
		auto_free char *between = xasprintf("PUT%c/%cHTTP/1.1\r\n", byte, byte);
		auto_free char *before = xasprintf("%cPUT / HTTP/1.1\r\n", byte);

		CHECK(guess(between) == (byte == '\n' ? PROTOCOL_OTHER : PROTOCOL_HTTP));
		CHECK(guess(before) == PROTOCOL_HTTP);
	}
}

/* A first line that reaches the limit, with `filler` between its start and its end. */
static enum protocol guess_long(const char *start, char filler, const char *end)
{
	auto_buf struct buf line = { 0 };

	buf_puts(&line, start);
	while (line.len + strlen(end) < HTTP_HEAD_MAX)
		buf_putc(&line, filler);
	buf_puts(&line, end);
	return protocol_guess(line.data, line.len);
}

static void what_could_become_a_request_at_the_limit_is_http(void)
{
	const char *ends[] = {
		"", "GE", "GET", "GET ", "GET h", "OPTIONS *", "PUT x://b/ HT", "{"
	};

	for (size_t i = 0; i < ARRAY_LEN(ends); i++)
		CHECK(guess_long("", '\n', ends[i]) == PROTOCOL_HTTP);
	CHECK(guess_long("", 'A', "") == PROTOCOL_HTTP &&
	      guess_long("PUT", ' ', "") == PROTOCOL_HTTP);
	CHECK(guess_long("PUT x://b/", 'a', "") == PROTOCOL_HTTP);
	CHECK(guess_long("", '\0', "") == PROTOCOL_OTHER &&
	      guess_long("\n{", 'a', "") == PROTOCOL_OTHER);
}

/* A hello with these extensions, cut into records of random sizes. */
static enum parse parse_hello(const char *extensions, uint8_t len, struct hello *hello)
{
	uint8_t start[4 + 34 + 9] = {
		1, 0, 0, 34 + 9 + len, [38] = 0, 0, 2, 0x13, 1, 1, 0, 0, len
	};
	auto_buf struct buf message = { 0 };
	auto_buf struct buf stream = { 0 };

	buf_add(&message, start, sizeof(start));
	buf_add(&message, extensions, len);
	for (size_t at = 0, size; at < message.len; at += size) {
		size = 1 + random_below((uint32_t)(message.len - at));
		buf_add(&stream, (uint8_t[]){ 22, 3, 1, 0, (uint8_t)size }, 5);
		buf_add(&stream, message.data + at, size);
	}
	for (size_t cut = 0; cut < stream.len; cut++)
		CHECK(hello_parse(stream.data, cut, hello) == PARSE_MORE);
	return hello_parse(stream.data, stream.len, hello);
}

#define HELLO(extensions) parse_hello(extensions, sizeof(extensions) - 1, &hello)
#define NAME(six_bytes) "\0\0\0\13\0\11\0\0\6" six_bytes

static void hellos(void)
{
	struct hello hello;

	for (int round = 0; round < 200; round++)
		CHECK(HELLO(NAME("A.test")) == PARSE_DONE && streq(hello.name, "a.test"));
	CHECK(HELLO("") == PARSE_DONE && !*hello.name && !hello.lacks_http1);
	CHECK(HELLO("\0\20\0\5\0\3\2h2") == PARSE_DONE && hello.lacks_http1);
	CHECK(HELLO("\0\20\0\16\0\14\2h2\10http/1.1") == PARSE_DONE && !hello.lacks_http1);
	CHECK(HELLO(NAME("a.test") NAME("b.test")) == PARSE_BAD);
	CHECK(HELLO(NAME("a.te\0t")) == PARSE_BAD && HELLO(NAME("a.tes")) == PARSE_BAD);
}

static void a_retry_and_what_may_follow_it(void)
{
	char answer[] = "\x16\3\3\0\x58\2\0\0\x54\3\3"
			"\xcf\x21\xad\x74\xe5\x9a\x61\x11\xbe\x1d\x8c\x02\x1e\x65\xb8\x91"
			"\xc2\xa2\x11\x16\x7a\xbb\x8c\x5e\x07\x9e\x09\xe2\xc8\xa8\x33\x9c";
	size_t len = sizeof(answer) - 1;
	bool retry;

	for (size_t cut = 0; cut < len; cut++)
		CHECK(hello_parse_answer(answer, cut, &retry) == PARSE_MORE && !retry);
	CHECK(hello_parse_answer(answer, len, &retry) == PARSE_DONE && retry);
	answer[len - 1]++;
	CHECK(hello_parse_answer(answer, len, &retry) == PARSE_DONE && !retry);
	CHECK(hello_parse_answer("\x15", 1, &retry) == PARSE_DONE && !retry);
	CHECK(hello_interlude("\x14\3\3\0\1\1", 6) == 6 &&
	      hello_interlude("\x17\3\3\1\0", 5) == 261);
	CHECK(hello_interlude("\x17\3", 2) > 2 && !hello_interlude("", 0));
	CHECK(!hello_interlude("\x16\3\3\0\1\1", 6) && !hello_interlude("\x80\3\3\0\1\1", 6));
}

static enum parse request(const char *first, const char *rest)
{
	auto_free char *text = xasprintf("%s\r\n%s\r\n\r\n", first, rest);
	auto_head struct http_head head;

	return http_parse_request(text, strlen(text), &head);
}

static void ambiguous_requests_are_refused(void)
{
	static const char *const fields[] = {
		"Host: b",
		"Content-Length: 1\r\nContent-Length: 1",
		"Content-Length: +1",
		"Content-Length: 1, 1",
		"Content-Length: 0x1",
		"Content-Length:",
		"Content-Length: 18446744073709551617",
		"Content-Length : 1",
		"Content_Length: 1",
		"Transfer-Encoding: gzip, chunked",
		"Transfer-Encoding: identity",
		"Transfer-Encoding: chunked\r\nContent-Length: 1",
		"Transfer-Encoding:\vchunked",
		"A: b\r\n folded",
		"A: b\rC: d",
		"A: b\nC: d",
		"no colon",
		": no name",
		"Connection: Content-Length",
	};
	static const char *const lines[] = { "GET  / HTTP/1.1", "GET /a b HTTP/1.1",
		                             "GET\t/ HTTP/1.1", "GET / HTTP/1.2",
		                             "GET / http/1.1",  "GET /",
		                             " GET / HTTP/1.1", "GET / HTTP/1.1 ",
		                             "PRI * HTTP/2.0" };

	CHECK(request("GET / HTTP/1.1\r\nHost: a", "transfer-encoding:\tChunked ") == PARSE_DONE);
	for (size_t i = 0; i < ARRAY_LEN(fields); i++)
		CHECK(request("GET / HTTP/1.1\r\nHost: a", fields[i]) == PARSE_BAD);
	for (size_t i = 0; i < ARRAY_LEN(lines); i++)
		CHECK(request(lines[i], "Host: a") == PARSE_BAD);
	CHECK(request("GET / HTTP/1.1", "A: b") == PARSE_BAD &&
	      request("GET / HTTP/1.0", "A: b") == PARSE_DONE);
	CHECK(request("GET / HTTP/1.0", "Transfer-Encoding: chunked") == PARSE_BAD);
}

static enum framing framing(const char *text, bool to_head)
{
	auto_head struct http_head head;

	CHECK(http_parse_response(text, strlen(text), to_head, &head) == PARSE_DONE);
	return head.framing;
}

static void responses_are_framed(void)
{
	CHECK(framing("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n", false) == BODY_LENGTH);
	CHECK(framing("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n", true) == BODY_NONE);
	CHECK(framing("HTTP/1.1 304 Same\r\nContent-Length: 5\r\n\r\n", false) == BODY_NONE);
	CHECK(framing("HTTP/1.0 200\n\n", false) == BODY_UNTIL_CLOSE);
}

static void untidy_responses_are_tidied(void)
{
	static const char *const cases[][2] = {
		{ "Content-Length : 5\r\nContent-Length: 5", "Content-Length: 5" },
		{ "Content-Length: 5\r\nTransfer-Encoding: chunked", "Transfer-Encoding: chunked" },
		{ "Content-Length: 5\r\nContent-Length: 6", NULL },
		{ "A: b\r\n c: d", NULL },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		auto_free char *text = xasprintf("HTTP/1.1 200 OK\r\n%s\r\n\r\n", cases[i][0]);
		auto_free char *tidy =
			cases[i][1] ? xasprintf("HTTP/1.1 200 OK\r\n%s\r\n\r\n", cases[i][1])
				    : NULL;
		auto_buf struct buf written = { 0 };
		auto_head struct http_head head;

		if (http_parse_response(text, strlen(text), false, &head) == PARSE_DONE)
			http_write(&head, &written);
		CHECK_TEXT(written.data, tidy);
	}
}

/* The size of a chunk, or -1. */
static int64_t chunk_size(const char *line)
{
	struct http_body body = { BODY_CHUNKED };
	size_t used;

	return http_body_line(&body, line, strlen(line), &used) == PARSE_DONE ? (int64_t)body.left
	                                                                      : -1;
}

static void chunk_sizes(void)
{
	static const char *const bad[] = { "\r\n",        "1\n",
		                           "-1\r\n",      "0x1\r\n",
		                           " 1\r\n",      "1 2\r\n",
		                           "1;a\rb\r\n",  "10000000000000001\r\n",
		                           "1;a=\"b\r\n", "1;a=\"b\\\"\r\n" };

	CHECK(chunk_size("00aF\r\n") == 175 && chunk_size("1 ;a=b\r\n") == 1);
	CHECK(chunk_size("1;a=\"\\\"\\\\\"\r\n") == 1);
	for (size_t i = 0; i < ARRAY_LEN(bad); i++)
		CHECK(chunk_size(bad[i]) == -1);
}

#define JKS_ENTRY(tag)                                                                             \
	"\0\0\0" tag "\0\1a"                                                                       \
	"12345678"
#define JKS_CERTIFICATE(four_bytes) "\0\5X.509\0\0\0\4" four_bytes

static void only_trusted_certificates_are_copied_from_a_store(void)
{
	char old[] = "\xfe\xed\xfe\xed\0\0\0\2\0\0\0\2" JKS_ENTRY(
		"\1") "\0\0\0\6hidden\0\0\0\1" JKS_CERTIFICATE("mine") JKS_ENTRY("\2")
		JKS_CERTIFICATE("root");
	struct keystore store;

	for (size_t cut = 0; cut < sizeof(old) - 1; cut++)
		CHECK(!keystore_begin(&store, &(struct buf){ old, cut }, "", 0));
	CHECK(keystore_begin(&store, &(struct buf){ old, sizeof(old) - 1 }, "", 1));
	keystore_end(&store, "-----BEGIN CERTIFICATE-----\nb3Vycw==\n-----END CERTIFICATE-----");

	const struct buf *new = &store.bytes;
	CHECK(new->data[11] == 2 && memmem(new->data, new->len, "root", 4) &&
	      memmem(new->data, new->len, "ours", 4));
	CHECK(!memmem(new->data, new->len, "hidden", 6) && !memmem(new->data, new->len, "mine", 4));
	buf_free(&store.bytes);
}

static void base64(void)
{
	auto_buf struct buf text = { 0 };
	auto_buf struct buf bytes = { 0 };

	for (size_t len = 1; len <= 3; len++)
		base64_encode(&text, "foo", len);
	CHECK_TEXT(text.data, "Zg==Zm8=Zm9v");
	CHECK(base64_decode(&bytes, "Zm9v\nYg==", 9) && streq(bytes.data, "foob"));
	CHECK(!base64_decode(&bytes, "Zg==Zg==", 8) && !base64_decode(&bytes, "Z g", 3));
}

static void scrubbing_holds_however_the_stream_is_cut(void)
{
	const char *text = "aab aaab/+ \"aab\\/+\" aab%2F%2B\naab/";

	for (int round = 0; round < 2000; round++) {
		struct scrubber scrubber = { 0 };
		auto_buf struct buf all = { 0 };
		auto_buf struct buf clean = { 0 };

		scrub_add(&scrubber, "aab/+");
		for (size_t at = 0, size; text[at]; at += size) {
			size = 1 + random_below((uint32_t)strnlen(text + at, 7));
			scrub_feed(&scrubber, text + at, size, &clean);
			buf_add(&all, clean.data, clean.len);
		}
		CHECK_TEXT(all.data, "aab a***** \"******\" *********\n");
		CHECK_TEXT(scrubber.held.data, "aab/");
		scrub_free(&scrubber);
	}
}

static size_t held_after(const char *secret, const char *text)
{
	struct scrubber scrubber = { 0 };
	auto_buf struct buf clean = { 0 };

	scrub_add(&scrubber, secret);
	scrub_feed(&scrubber, text, strlen(text), &clean);
	scrub_free(&scrubber);
	return strlen(text) - clean.len;
}

static void what_is_held_does_not_depend_on_the_secret(void)
{
	auto_free char *long_line = xasprintf("%01000dsk-", 0);

	CHECK(held_after("sk-one", "a\nguess sk-") == 9 &&
	      held_after("//////", "a\nguess sk-") == 9);
	CHECK(held_after("sk-one", long_line) == 256 && held_after("/", long_line) == 256);
	CHECK(held_after("sk-one", "data: sk-\n\n") == 0);
}

static void the_longest_spelling_is_held_whole(void)
{
	for (size_t len = 80; len < 180; len++) {
		struct scrubber scrubber = { 0 };
		auto_buf struct buf secret = { 0 };
		auto_buf struct buf clean = { 0 };

		while (secret.len < len)
			buf_putc(&secret, '+');
		scrub_add(&scrubber, secret.data);
		for (size_t i = 0; i < 3 * len; i++) {
			scrub_feed(&scrubber, &"%2B"[i % 3], 1, &clean);
			CHECK(!clean.len);
		}
		CHECK(strspn(scrubber.held.data, "*") == 3 * len);
		scrub_free(&scrubber);
	}
}

static bool proxied(const char *exceptions, const char *host)
{
	struct upstream upstream = { .proxy = { "proxy.test", 3128 }, .exceptions = exceptions };
	struct endpoint to;

	CHECK(endpoint_parse(host, strlen(host), &to));
	return upstream_serves(&upstream, &to);
}

static void no_proxy(void)
{
	CHECK(proxied(NULL, "a.test:443") && proxied(",", "a.test:443") &&
	      !proxied("*", "a.test:443"));
	CHECK(!proxied("x, A.test", "w.a.test:443") && proxied("a.test", "xa.test:443"));
	CHECK(!proxied("*.a.test:80", "w.a.test:80") && proxied(".a.test:80", "w.a.test:443"));
	CHECK(!proxied("10.0.0.0/8", "10.1.1.1:80") && proxied("10.0.0.0/8", "11.1.1.1:80"));
}

int main(void)
{
	RUN(first_bytes);
	RUN(lax_request_lines_are_http);
	RUN(what_could_become_a_request_at_the_limit_is_http);
	RUN(hellos);
	RUN(a_retry_and_what_may_follow_it);
	RUN(ambiguous_requests_are_refused);
	RUN(responses_are_framed);
	RUN(untidy_responses_are_tidied);
	RUN(chunk_sizes);
	RUN(only_trusted_certificates_are_copied_from_a_store);
	RUN(base64);
	RUN(scrubbing_holds_however_the_stream_is_cut);
	RUN(what_is_held_does_not_depend_on_the_secret);
	RUN(the_longest_spelling_is_held_whole);
	RUN(no_proxy);
	return checks_failed > 0;
}
