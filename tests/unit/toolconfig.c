/* The filters for package managers' settings. */
#include "policy/toolconfig/filter.h"
#include "tests/unit/check.h"

static const struct example {
	filter_fn *filter;
	const char *keys, *text, *kept; /* NULL if it is malformed */
} examples[] = {
	{ filter_lines, "registry @*:registry",
	  "; registry=SECRET\r\n registry = https://a/ # SECRET\r\n_auth=SECRET\n"
	  "\"@b:registry\" \"https://b\"\n@c:registry=https://c/${TOKEN}/",
	  "registry = https://a/\n\"@b:registry\" \"https://b\"\n" },
	{ filter_ini, "index-url",
	  "[a]\nproxy = x\n  index-url = SECRET\n[b]\n Index_URL:\n\n   https://u:SECRET@a\n "
	  "cert=x\n",
	  "[b]\nIndex_URL:\n\thttps://a\n" },
	{ filter_toml, "r.*.index",
	  "[env]\nx = '''\n[r.a]\nindex = 'SECRET'\n'''\n[ r ] # SECRET\n"
	  "a = { token = \"SE\\\"CRET\", index = 'i' }\nb . index = [\n'j', # SECRET\n'k']\n",
	  "[ r ]\na.index = 'i'\nb.index = ['j', 'k', ]\n" },
	{ filter_toml, "index.url",
	  "index = [{ url = 'a' }]\n[[index]]\nurl = 'b'\n[[index]]\nurl = 'c'",
	  "[[index]]\nurl = 'b'\n[[index]]\nurl = 'c'\n" },
	{ filter_toml, "a", "a = 'open\n", NULL },
	{ filter_toml, "a", "a = [1, ", NULL },
	{ filter_toml, "a",
	  "a = [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[1]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]", NULL },
	{ filter_xml, "m.url",
	  "<?xml version='1.0'?><s a='>'><!-- <m><url>SECRET</url></m> "
	  "--><x><url>SECRET</url></x><e/>"
	  "<m>SECRET<url>a<!-- SECRET --><![CDATA[&]]></url ></m></s>",
	  "<s>\n<m>\n<url>a&amp;</url>\n</m>\n</s>\n" },
	{ filter_xml, "m", "<s><m>a</n></s>", NULL },
	{ filter_xml, "m", " \n", "" },
};

static void only_listed_settings_are_kept(void)
{
	for (size_t i = 0; i < ARRAY_LEN(examples); i++) {
		auto_buf struct buf out = { 0 };
		bool valid = examples[i].filter(examples[i].text, examples[i].keys, &out);

		CHECK_TEXT(valid ? buf_str(&out) : NULL, examples[i].kept);
	}
}

static void urls_lose_their_logins(void)
{
	static const char *const pairs[][2] = {
		{ "https://u:p@a:8443/x?k=v", "https://a:8443/x" },
		{ "https://a,https://u:p,|q@b|direct", "https://a,https://b|direct" },
		{ "'https://me@corp:p/#? x@a/@scope/'", "'https://a/@scope/'" },
		{ "https://t@[::1]:80/", "https://[::1]:80/" },
		{ "https://proxy/https://u:p@a/x", "https://proxy/https://a/x" },
		{ "file:///srv/x", "file:///srv/x" },
		{ "https://u:ends/@a", NULL },
		{ "https://u:cut", NULL },
	};

	for (size_t i = 0; i < ARRAY_LEN(pairs); i++) {
		auto_buf struct buf out = { 0 };
		bool clean = copy_value(pairs[i][0], strlen(pairs[i][0]), &out);

		CHECK_TEXT(clean ? buf_str(&out) : NULL, pairs[i][1]);
		CHECK(clean || !out.len);
	}
}

static void no_password_survives(void)
{
	static const char marks[] = "@:/?#,| %'\"1a";

	for (int round = 0; round < 20000; round++) {
		auto_buf struct buf url = { 0 }, out = { 0 };

		buf_puts(&url, "https://me:X");
		for (uint32_t left = random_below(6); left--;)
			buf_printf(&url, "%c%s", marks[random_below(sizeof(marks) - 1)],
			           random_below(2) ? "X" : "");
		buf_puts(&url, "@host/path");
		/* These read as a second URL, or as a whole one with a scope. */
		if (strstr(url.data + strlen("https:"), "://") || strstr(url.data, "/@host"))
			continue;
		CHECK(copy_value(url.data, url.len, &out));
		CHECK_TEXT(buf_str(&out), "https://host/path");
	}
}

/* A file that is being saved may end anywhere. */
static void no_cut_file_leaks(void)
{
	for (size_t i = 0; i < ARRAY_LEN(examples); i++) {
		for (size_t len = 0; examples[i].text[len]; len++) {
			auto_free char *text = xstrndup(examples[i].text, len);
			auto_buf struct buf out = { 0 };

			examples[i].filter(text, examples[i].keys, &out);
			CHECK(!strstr(buf_str(&out), "SE"));
		}
	}
}

int main(void)
{
	RUN(only_listed_settings_are_kept);
	RUN(urls_lose_their_logins);
	RUN(no_password_survives);
	RUN(no_cut_file_leaks);
	return checks_failed != 0;
}
