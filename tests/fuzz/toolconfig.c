/* A filtered copy of a tool's settings holds no unlisted setting, password, login or query. */
#include "policy/dotenv.h"
#include "policy/fs/script.h"
#include "policy/net/provider_values.h"
#include "policy/toolconfig/filter.h"
#include "policy/toolconfig/harmless.h"
#include "policy/toolconfig/imports.h"
#include "policy/toolconfig/tree/filter.h"
#include "tests/fuzz/fuzz.h"

#define KEYS "registry @*:registry index-url r.*.index m.url"
#define HUSH "\x01hush\x01"

static void require_no_login(const char *copy)
{
	for (const char *at = copy; (at = strstr(at, "://"));) {
		bool ssh = at - copy >= 3 && skip_prefix(at - 3, "ssh");

		at += strlen("://");
		REQUIRE(ssh || !memchr(at, '@', strcspn(at, "/,| \t\r\n\"'<")));
		REQUIRE(!memchr(at, '?', strcspn(at, ",| \t\r\n\"'<")));
	}
}

static bool run_filter(filter_fn *format, const char *text, const char *keys, struct buf *out)
{
	auto_free char *copy = xstrdup(text);
	struct filter filter = { .keep = keys, .whole = "r.*" };
	bool valid = filter_run(format, copy, &filter, out);

	filter_free(&filter);
	return valid;
}

/* `secret` is put before the input's last `mark`, or at its end. */
static void check_keys(filter_fn *filter, const char *keys, const char *text, char mark,
                       const char *secret)
{
	auto_buf struct buf copy = { 0 }, again = { 0 }, none = { 0 }, extended = { 0 };
	bool valid = run_filter(filter, text, keys, &copy);

	run_filter(filter, text, "\x02", &none);
	/* XML keeps its root element, with nothing in it. */
	const char *rest = filter == filter_xml ? strchr(buf_str(&none), '>') : NULL;
	REQUIRE(!none.len || strchr(text, '\x02') ||
	        (rest && skip_prefix(rest, "></") && streq(strchr(rest + 1, '>'), ">\n")));
	if (!valid || strstr(text, HUSH))
		return;
	if (streq(keys, KEYS))
		require_no_login(buf_str(&copy));
	run_filter(filter, buf_str(&copy), keys, &again);
	REQUIRE(again.len <= 2 * copy.len);

	const char *end = strrchr(text, mark) ? strrchr(text, mark) : strchr(text, '\0');
	auto_free char *longer = xasprintf("%.*s%s%s", (int)(end - text), text, secret, end);
	REQUIRE(!run_filter(filter, longer, keys, &extended) || !strstr(buf_str(&extended), HUSH));
}

static void check(filter_fn *filter, const char *text, char mark, const char *secret)
{
	check_keys(filter, KEYS, text, mark, secret);
	check_keys(filter, "*", text, mark, secret);
}

static void lines(char *text, UNUSED size_t len)
{
	check(filter_lines, text, '\0', "\n_auth=" HUSH);
}

static void ini(char *text, UNUSED size_t len)
{
	check(filter_ini, text, '\0', "\npassword = " HUSH);
}

static void toml(char *text, UNUSED size_t len)
{
	check(filter_toml, text, '\0', "\ntoken = '" HUSH "'");
}

static void xml(char *text, UNUSED size_t len)
{
	check(filter_xml, text, '<', "<password>" HUSH "</password>");
}

static void yaml(char *text, UNUSED size_t len)
{
	check(filter_yaml, text, '\0', "\ntoken: " HUSH);
}

static void any_text(char *text, UNUSED size_t len)
{
	auto_free char *longer = xasprintf("%s\n;\npassword = '" HUSH "'", text);
	auto_buf struct buf copy = { 0 };

	REQUIRE(run_filter(filter_text, longer, "*", &copy));
	REQUIRE(!strstr(buf_str(&copy), HUSH) || strstr(text, HUSH));
}

/* Whatever stands around a URL, its login and its query go. */
static void value(char *text, UNUSED size_t len)
{
	const char *before = strsep(&text, "\n");
	auto_free char *whole =
		xasprintf("%s https://me:" HUSH "@a.test/?" HUSH " %s", before, text ? text : "");
	auto_buf struct buf copy = { 0 };

	if (!copy_value(whole, strlen(whole), &copy))
		REQUIRE(!copy.len);
	REQUIRE(!strstr(buf_str(&copy), HUSH) || strstr(before, HUSH) ||
	        (text && strstr(text, HUSH)));
}

static void count_setting(const char *name, const char *text, void *data)
{
	*(size_t *)data += 1 + strlen(name) + strlen(text);
}

/* A comment at the start changes nothing that a scanner reports. */
static void check_scan(scan_fn *scan, const char *text, const char *comment)
{
	auto_free char *commented = xasprintf("%s%s", comment, text);
	size_t plain = 0, with_comment = 0;

	REQUIRE(scan(text, count_setting, &plain) == scan(commented, count_setting, &with_comment));
	REQUIRE(plain == with_comment);
}

static void scan(char *text, UNUSED size_t len)
{
	check_scan(scan_json, text, "/* \"a\": 1, */ // \"\n");
	check_scan(scan_toml, text, "# a = 1\n");
	check_scan(scan_lines, text, "# a=1\n");
}

/* With no key listed, the only harmless new file is one that sets nothing. */
static void harmless(char *text, size_t len)
{
	struct cursor none = { 0 }, after = { .at = (const uint8_t *)text, .left = len };
	const char *start = skip_prefix(text, "\xef\xbb\xbf");
	size_t settings = 0;

	if (json_differs_only_in(none, after, &(struct harmless_keys){ .comments = true }))
		REQUIRE(scan_json(start ? start : text, count_setting, &settings) && !settings);
	if (json_differs_only_in(none, after,
	                         &(struct harmless_keys){ .keys = "a.* b", .scopes = "c" }))
		REQUIRE(json_differs_only_in(after, after, &(struct harmless_keys){ 0 }));

	/* Halves that differ only in layout have the same value, as jansson reads them. */
	struct cursor first = { after.at, len / 2 }, second = { after.at + len / 2, len - len / 2 };
	if (json_differs_only_in_layout(first, second, true) &&
	    json_differs_only_in(first, first, &(struct harmless_keys){ .comments = true }))
		REQUIRE(json_differs_only_in(first, second,
		                             &(struct harmless_keys){ .comments = true }));
}

/* The copy is lines of NAME=VALUE that a shell can read without running anything. */
static void dotenv(char *text, size_t len)
{
	auto_free char *copy = dotenv_mask(text, "ghp_");

	REQUIRE(strlen(copy) <= DOTENV_GROWTH_MAX * len);
	REQUIRE(!strpbrk(copy, "`()\\;|<>#\r") && is_inert(copy, strlen(copy)));
	for (const char *line = copy; *line; line = strchr(line, '\n') + 1)
		REQUIRE(line[strcspn(line, "=\n")] == '=');

	/* Whatever comes before or after it, a secret's line gives nothing away. */
	auto_free char *around = xasprintf("%s\nA_SECRET=Canary\n%s", text, text);
	auto_free char *masked = dotenv_mask(around, NULL);
	REQUIRE(strstr(text, "Canary") || !strstr(masked, "Canary"));
}

/* A first line accounts for one place among the arguments at most. */
static void shebang(char *text, UNUSED size_t len)
{
	char name[] = "/bin/sbx", dashes[] = "--", shell[] = "sh", script[] = "script";
	char *const argv[] = { name, dashes, shell, script, NULL };
	int places = 0;

	for (size_t at = 1; argv[at]; at++)
		places += script_line_gives(text, argv, at);
	REQUIRE(places <= (strchr(text, 'x') ? 1 : 0));
}

/* What is printed reads back as the same tree, and a password in it does not pass the filter. */
static void check_tree(tree_parse_fn *parse, tree_print_fn *print, const char *text)
{
	static const struct policy policy = { .net.mode = NET_ALLOWLIST };
	static const struct tool_settings tool = { .name = "x",
		                                   .runs = "*.command *.args",
		                                   .connects = "*.url",
		                                   .headers = "*.headers.*" };
	const struct tree_scope some = {
		.keep = "a.b p.{workspace}.*", .workspace = "/w", .cwd = "/w", .main_worktree = "/w"
	};
	json_auto_t *root = parse(text, NULL), *pruned = parse(text, &some);
	auto_buf struct buf printed = { 0 }, findings = { 0 }, filtered = { 0 };

	if (!root)
		return;
	print(root, &printed);

	json_auto_t *again = parse(buf_str(&printed), NULL);
	REQUIRE(pruned && json_equal(root, again));
	if (strstr(buf_str(&printed), "Canary"))
		return;
	json_object_set_new(root, "password", json_string("Canary"));
	tree_filter_run(
		&(struct tree_filter){ .policy = &policy, .tool = &tool, .scope.keep = "*" }, root,
		&findings);
	print(root, &filtered);
	REQUIRE(!strstr(buf_str(&filtered), "Canary"));

	json_auto_t *valid = parse(buf_str(&filtered), NULL);
	REQUIRE(valid);
}

static void json_tree(char *text, UNUSED size_t len)
{
	check_tree(tree_parse_json, tree_print_json, text);
}

static void toml_tree(char *text, UNUSED size_t len)
{
	check_tree(tree_parse_toml, tree_print_toml, text);
}

/* Whatever the last merge and the state hold, a firm item of the host's is in the result. */
static void merge(char *text, UNUSED size_t len)
{
	json_auto_t *base = tree_parse_json(strsep(&text, "\n"), NULL);
	json_auto_t *state = tree_parse_json(text ? text : "", NULL);
	json_auto_t *host = tree_parse_json("{\"p\": {\"deny\": [\"x\"], \"allow\": [1]}}", NULL);

	if (!state)
		return;

	json_auto_t *merged = tree_merge(&(struct tree_merge){
		.firm = "p.deny", .base = base, .host = host, .state = state });
	json_t *first = json_array_get(json_object_get(json_object_get(merged, "p"), "deny"), 0);
	REQUIRE(json_is_string(first) && streq(json_string_value(first), "x"));
}

static void check_import(const char *word, void *data)
{
	REQUIRE(*word && !strpbrk(word, "#\n\t"));
	*(bool *)data = streq(word, "last");
}

static void imports(char *text, UNUSED size_t len)
{
	auto_free char *longer = xasprintf("%s\n@last", text);
	bool found = false;

	imports_scan(longer, check_import, &found);
	REQUIRE(found);
}

/* The parts of a provider's value lie within it, and an echoed word means nothing to a shell. */
static void provider(char *text, UNUSED size_t size)
{
	const char *rest = text;
	auto_free char *variable = value_reference(text, &rest);
	size_t len, start = echoed_word(text, &len);

	REQUIRE(!variable || (strstr(text, variable) && rest <= strchr(text, '\0')));
	REQUIRE(!start ||
	        (start + len <= strlen(text) && strcspn(text + start, " $`;|&<>\\*") >= len));
	for (const char *at = text; *at; at += len + (at[len] != '\0')) {
		len = header_length(at);
		REQUIRE(len <= strcspn(at, "\r\n"));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct fuzz_case cases[] = {
		{ "lines", lines },
		{ "ini", ini },
		{ "toml", toml },
		{ "xml", xml },
		{ "value", value },
		{ "scan", scan },
		{ "harmless", harmless },
		{ "dotenv", dotenv },
		{ "yaml", yaml },
		{ "text", any_text },
		{ "shebang", shebang },
		{ "json-tree", json_tree },
		{ "toml-tree", toml_tree },
		{ "merge", merge },
		{ "imports", imports },
		{ "provider", provider },
		{ 0 },
	};

	return run_case(cases, data, size);
}
