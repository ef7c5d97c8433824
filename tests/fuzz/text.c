/* The small pure codecs, each against its inverse or against a plainer way to the same answer. */
#include <ctype.h>

#include "base/escape.h"
#include "base/json.h"
#include "base/path.h"
#include "base/text/base64.h"
#include "base/text/credential.h"
#include "base/text/redact.h"
#include "base/text/units.h"
#include "net/wire/cert_formats.h"
#include "net/wire/scrub.h"
#include "policy/fs/find/skips.h"
#include "policy/git/needs.h"
#include "policy/shell/definitions.h"
#include "run/ask/wire.h"
#include "run/features/agent/conversations.h"
#include "run/hints.h"
#include "state/words.h"
#include "tests/fuzz/fuzz.h"
#include "work/tree/myers.h"
#include "work/tree/patch.h"

#define HUSH "hush9hush"

static bool holds(const struct buf *buf, const char *bytes, size_t len)
{
	return buf->len == len && memcmp(buf_str(buf), bytes, len) == 0;
}

/* Cut the text at its first "|", and return the length of the first part. */
static size_t split(char *text, size_t len, char **rest, size_t *rest_len)
{
	char *bar = memchr(text, '|', len);

	*rest = bar ? bar + 1 : text + len;
	*rest_len = len - (size_t)(*rest - text);
	if (bar)
		*bar = '\0';
	return bar ? (size_t)(bar - text) : len;
}

/* Apply the hunks of a unified diff, as patch(1) would with no fuzz. */
static void apply_hunks(const lines *hunks, const lines *before, struct buf *out)
{
	size_t next = 0;

	for (size_t i = 0; i < hunks->len; i++) {
		const struct line *line = &hunks->at[i];
		bool unended = i + 1 < hunks->len && *line[1].text == '\\';
		size_t len = line->len - 1 - unended;
		char *end;

		if (*line->text == '@') {
			size_t start = strtoul(line->text + strlen("@@ -"), &end, 10);

			start -= !skip_prefix(end, ",0 ");
			REQUIRE(start >= next && start <= before->len);
			for (; next < start; next++)
				buf_add(out, before->at[next].text, before->at[next].len);
			continue;
		}
		if (*line->text != '+') {
			REQUIRE(next < before->len && before->at[next].len == len);
			REQUIRE(memcmp(before->at[next++].text, line->text + 1, len) == 0);
		}
		if (*line->text != '-')
			buf_add(out, line->text + 1, len);
		i += unended;
	}
	for (; next < before->len; next++)
		buf_add(out, before->at[next].text, before->at[next].len);
}

/* The diff of two texts turns the first into the second. */
static void diff(char *text, size_t len)
{
	char *after;
	size_t after_len, before_len = split(text, len, &after, &after_len);
	lines old = lines_split(text, before_len), new = lines_split(after, after_len);
	auto_buf struct buf formatted = { 0 }, result = { 0 };

	lines_compare(&old, &new);
	lines_format(&formatted, &old, &new);

	lines hunks = lines_split(formatted.data, formatted.len);
	apply_hunks(&hunks, &old, &result);
	REQUIRE(holds(&result, after, after_len));
	free(old.at);
	free(new.at);
	free(hunks.at);
}

/* No name and no content makes one file's patch pass for two. */
static void patch(char *text, size_t len)
{
	struct version before = { len % 2 ? S_IFREG : 0 }, after = { S_IFREG | 0700 };
	auto_buf struct buf out = { 0 };

	split(text, len, &after.content.data, &after.content.len);
	patch_format(&out, text, &before, &after, len % 3);
	REQUIRE(skip_prefix(out.data, "diff --git ") &&
	        is_inert(out.data, strcspn(out.data, "\n")));
	REQUIRE(!memmem(out.data, out.len, "\ndiff --git ", strlen("\ndiff --git ")));
}

/* What is printed for people reads back as nearly the same amount. */
static void units(char *text, UNUSED size_t len)
{
	uint64_t amount, again;

	if (parse_size(text, &amount)) {
		REQUIRE(amount >= 1 && amount <= 1ULL << 50 && isdigit((unsigned char)*text));
		REQUIRE(parse_size(size_text(amount).text, &again));
		REQUIRE(again >= amount - amount / 16 && again <= amount + amount / 16);
	}
	if (parse_duration(text, &amount)) {
		REQUIRE(amount >= 1 && amount <= 366 * 86400000ULL &&
		        isdigit((unsigned char)*text));
		REQUIRE(parse_duration(duration_text(amount).text, &again));
		REQUIRE(again >= amount - amount / 10 && again <= amount);
	}
}

/* Whatever stands before and after a credential, it goes. */
static void redaction(char *text, size_t len)
{
	static const char *const forms[] = {
		"https://me:" HUSH "@a.test/",
		"https://a.test/?key=" HUSH,
		"API_TOKEN=" HUSH,
		"--password " HUSH,
		"Authorization: Bearer " HUSH,
	};
	char *after;
	const char *known = HUSH;

	if (memmem(text, len, "hush", 4))
		return;
	split(text, len, &after, &len);
	for (size_t i = 0; i < ARRAY_LEN(forms); i++) {
		auto_free char *whole = xasprintf("%s %s %s", text, forms[i], after);
		auto_free char *clean = redact(whole, &(strings){ 0 });

		REQUIRE(!strstr(clean, HUSH));
	}

	auto_free char *joined = xasprintf("%s" HUSH "%s", text, after);
	auto_free char *clean = redact(joined, &(strings){ &known, 1 });
	REQUIRE(!strstr(clean, HUSH));
}

/* Whatever stands before and after a credential, it is noticed. */
static void credential(char *text, size_t len)
{
	static const char *const forms[] = { "https://me:x@a.test/", "-Dpassword=x", "--token x",
		                             "tk_aaaaaaaa" };
	char *after;

	split(text, len, &after, &len);
	credential_in(text, after, text);
	credential_announced(after, text);
	for (size_t i = 0; i < ARRAY_LEN(forms); i++) {
		auto_free char *whole = xasprintf("%s %s %s", text, forms[i], after);

		REQUIRE(credential_in("", whole, "tk_"));
	}
}

static bool never(UNUSED const char *name, UNUSED const void *context)
{
	return false;
}

/* Whatever else a shell lists, the value of an exported credential is in no code that comes in. */
static void shell_listing(char *text, size_t len)
{
	static const char start[] = LISTING_START "exported\0A_TOKEN\0" HUSH "\0A_TOKEN=" HUSH;
	struct definition_rules rules = { .shell = &(struct shell_policy){ .keep = "PS1" },
		                          .is_shown = never,
		                          .is_set = never };
	auto_buf struct buf listing = { 0 }, code = { 0 }, left_out = { 0 };

	buf_add(&listing, start, sizeof(start));
	for (size_t i = 0; i < len; i++)
		buf_putc(&listing, (char)(text[i] == '|' ? '\0' : text[i]));
	buf_add(&listing, LISTING_END, sizeof(LISTING_END) - 1);
	REQUIRE(definitions_choose(&listing, &rules, &code, &left_out) || !code.len);
	REQUIRE(!strstr(buf_str(&code), HUSH));
}

/* What a shell makes of one word, which must have nothing special outside its quotes. */
static void unquote(const char *word, struct buf *out)
{
	bool quoted = false;

	for (REQUIRE(*word); *word; word++) {
		if (*word == '\'') {
			quoted = !quoted;
		} else if (*word == '\\' && !quoted) {
			buf_putc(out, *++word);
		} else {
			REQUIRE(quoted || (isgraph((unsigned char)*word) &&
			                   !strchr("|&;<>()$`\"*?[#~!{}", *word)));
			buf_putc(out, *word);
		}
	}
	REQUIRE(!quoted);
}

/* Escaping makes any text inert, and changes none that is. Quoting can be undone. */
static void escaping(char *text, size_t len)
{
	auto_buf struct buf escaped = { 0 }, unquoted = { 0 }, line = { 0 };
	auto_free char *quoted = shell_quote(text);
	json_auto_t *json = json_text(text);

	escape_text(&escaped, text, len);
	REQUIRE(is_inert(escaped.data, escaped.len) && !strchr(buf_str(&escaped), '\n'));
	REQUIRE(holds(&escaped, text, len) == (is_inert(text, len) && !memchr(text, '\n', len)));
	unquote(quoted, &unquoted);
	REQUIRE(streq(buf_str(&unquoted), text) && json_is_string(json));

	put_word(&line, text);
	char *rest = line.data + 1;
	REQUIRE(!strchr(rest, '\n') && streq(take_word(&rest), text) && !rest);
}

static void base64(char *text, size_t len)
{
	auto_buf struct buf encoded = { 0 }, decoded = { 0 }, bytes = { 0 };

	base64_encode(&encoded, text, len);
	REQUIRE(encoded.len == (len + 2) / 3 * 4);
	REQUIRE(base64_decode(&decoded, encoded.data, encoded.len) && holds(&decoded, text, len));
	REQUIRE(!base64_decode(&bytes, text, len) || bytes.len <= len * 3 / 4);
}

/* PEM text, then perhaps a Java store. A store that sbx wrote is taken back unchanged. */
static void keystore(char *text, size_t len)
{
	struct keystore store, again;
	struct buf base = { 0 };

	split(text, len, &base.data, &base.len);
	if (!keystore_begin(&store, base.len ? &base : NULL, text, 0))
		return;
	keystore_end(&store, "");
	REQUIRE(keystore_begin(&again, &store.bytes, "", 0));
	keystore_end(&again, "");
	REQUIRE(holds(&again.bytes, store.bytes.data, store.bytes.len));
	buf_free(&store.bytes);
	buf_free(&again.bytes);
}

/* A secret, then a stream. However the stream is cut, it keeps its length and loses the secret. */
static void scrub(char *text, size_t len)
{
	auto_buf struct buf clean = { 0 }, passed = { 0 };
	struct scrubber scrubber = { 0 };
	size_t stream_len, secret_len;
	char *stream;

	secret_len = split(text, len, &stream, &stream_len);
	for (size_t i = 0; i < secret_len; i++)
		if (iscntrl((unsigned char)text[i]) || text[i] == '*')
			return;
	scrub_add(&scrubber, text);
	for (size_t at = 0, step; at < stream_len; at += step) {
		step = 1 + (uint8_t)stream[at] % (stream_len - at);
		scrub_feed(&scrubber, stream + at, step, &clean);
		buf_add(&passed, clean.data, clean.len);
	}
	buf_add(&passed, scrubber.held.data, scrubber.held.len);
	REQUIRE(passed.len == stream_len);
	vec_each(needle, &scrubber.needles)
		REQUIRE(!memmem(passed.data, passed.len, *needle, strlen(*needle)));
	for (size_t i = 0; i < stream_len; i++)
		REQUIRE(passed.data[i] == stream[i] || passed.data[i] == '*');
	scrub_free(&scrubber);
}

/* Nothing around a login hides it, and no byte past the end is read. */
static void login(char *text, size_t len)
{
	static const char url[] = "https://me:" HUSH "@a.test";
	auto_free char *exact = memcpy(xcalloc(1, len + !len), text, len);
	auto_buf struct buf around = { 0 };

	if (bytes_hold_login(exact, len))
		REQUIRE(memmem(text, len, "://", 3) || memmem(text, len, "B", 1));
	buf_add(&around, text, len);
	buf_puts(&around, url);
	buf_add(&around, text, len);
	REQUIRE(bytes_hold_login(around.data, around.len));
}

/* Only a text with the name asks for it, and a reference after any other text is found. */
static void variable(char *text, size_t len)
{
	auto_buf struct buf longer = { 0 };
	bool named = memmem(text, len, "AB", 2);

	REQUIRE(named || !text_asks_for(text, len, "AB"));
	buf_add(&longer, text, len);
	buf_puts(&longer, "\n$AB");
	/* So short a name does not count in a compiled program. */
	REQUIRE(text_asks_for(longer.data, longer.len, "AB") || (named && memchr(text, '=', len)) ||
	        memchr(text, '\0', len));
}

/* What a program names as its loader or interpreter is an absolute path that its bytes spell. */
static void program(char *text, size_t len)
{
	auto_free char *path = path_join(scratch(), "program");

	put_file(path, text, len);

	auto_free char *loader = program_loader(path);
	auto_free char *interpreter = program_interpreter(path);
	REQUIRE(!loader || (*loader == '/' && memmem(text, len, loader, strlen(loader))));
	REQUIRE(!interpreter || (!loader && skip_prefix(text, "#!")));
}

/* No message's text changes a conversation's folder, and a folder reads back or not at all. */
static void conversation(char *text, UNUSED size_t len)
{
	json_auto_t *value = json_text(text);
	auto_free char *encoded = json_dumps(value, JSON_ENCODE_ANY);
	auto_free char *as_message = xasprintf("{\"text\":%s,\"cwd\":\"/a\"}", encoded);
	auto_free char *as_folder = xasprintf("{\"cwd\":%s}", encoded);
	auto_free char *first = conversation_folder(as_message, "cwd");
	auto_free char *second = conversation_folder(as_folder, "cwd");

	free(conversation_folder(text, "cwd"));
	REQUIRE(first && streq(first, "/a"));
	REQUIRE(second ? streq(second, json_string_value(value)) : strchr(encoded, '\\') != NULL);
}

/* A question from inside is within its limits, has one spelling, and names no other file. */
static void question(char *text, size_t len)
{
	char record[ASK_RECORD] = "", again[ASK_RECORD];
	struct ask_question asked;

	memcpy(record, text, len < sizeof(record) ? len : sizeof(record));

	bool valid = ask_decode(record, &asked);
	REQUIRE(!asked.token ||
	        (strlen(asked.token) == ASK_TOKEN_LEN && !strchr(asked.token, '/')));
	if (!valid)
		return;
	REQUIRE(strlen(asked.reason) <= ASK_REASON_MAX);
	REQUIRE(!asked.request.ms && !asked.request.always && !asked.request.expected);
	REQUIRE(!ask_is_path(&asked.request) ||
	        (*asked.request.value == '/' && !strstr(asked.request.value, "/../")));
	ask_encode(&asked, again);
	REQUIRE(memcmp(again, record, sizeof(record)) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct fuzz_case cases[] = {
		{ "diff", diff },
		{ "patch", patch },
		{ "units", units },
		{ "redaction", redaction },
		{ "escaping", escaping },
		{ "base64", base64 },
		{ "keystore", keystore },
		{ "scrub", scrub },
		{ "credential", credential },
		{ "login", login },
		{ "shell", shell_listing },
		{ "variable", variable },
		{ "program", program },
		{ "conversation", conversation },
		{ "question", question },
		{ 0 },
	};

	return run_case(cases, data, size);
}
