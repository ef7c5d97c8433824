/* Telling a credential from an ordinary value. */
#include "base/text/credential.h"

#include "base/mem.h"
#include "tests/unit/check.h"

#define PREFIXES "ghp_ AKIA sk-"
#define HEX "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b"

static void credentials_are_found(void)
{
	static const char *const rows[][3] = {
		{ "GITHUB_TOKEN", "x", "name" },
		{ "TOKEN_FOR_CI", "x", "name" },
		{ "MYSQL_PWD", "x", "name" },
		{ "npm_config__auth", "x", "name" },
		{ "//a.test/:_authToken", "x", "name" },
		{ "DENO_AUTH_TOKENS", "x@a.test", "name" },
		{ "YARN_NPM_AUTH_IDENT", "me:x", "name" },
		{ "apiKey", "x", "name" },
		{ "DB_PASSWORD", "/starts-with-a-slash", "name" },
		{ "PASSWORD_FILE", "hunter2", "name" },
		{ "A", "https://me:x@a.test/", "login" },
		{ "A", "https://x@a.test/", "login" },
		{ "A", "git+https://x@a.test/", "login" },
		{ "A", "redis://:x@a.test", "login" },
		{ "A", "postgres://me:a/b@a.test/db", "login" },
		{ "A", "postgres://me:123@a.test/db", "login" },
		{ "A", "smtp://me@a.test:x@b.test", "login" },
		{ "A", "https://a.test:8/,https://me:x@b.test", "login" },
		{ "A", "me:x@tcp(a.test)/db", "login" },
		{ "A", "https://a.test/?access_token=x", "option" },
		{ "A", "https://a.test/?v=1&sig=x", "option" },
		{ "A", "-Xmx1g -Dhttp.proxyPassword=x", "option" },
		{ "A", "-Ddb.pass='x y'", "option" },
		{ "A", "--verbose --token x", "option" },
		{ "A", "-j4 -- API_KEY=x", "option" },
		{ "A", "Server=a;Pwd=x;", "option" },
		{ "A", "Authorization: Basic eDp5", "option" },
		{ "A", "Bearer x", "option" },
		{ "A", "{\"secret\" : \"x\"}", "option" },
		{ "A", "curl -u me:x", "option" },
		{ "A", "-----BEGIN OPENSSH PRIVATE KEY-----\nx", "private key" },
		{ "A", "ghp_aaaaaaaaaaaa", "token" },
		{ "A", "-DX=AKIAAAAAAAAAAAAAAAAA", "token" },
		{ "A", "https://a.test/sk-aaaaaaaaaaaa/simple", "token" },
		{ "A", "https://a.test/token/x/simple", "token" },
		{ "A", "https://a.test/t/x/channel", "token" },
		{ "A", HEX, "random" },
		{ "A", "https://a.test/" HEX "/simple", "random" },
		{ "A", "3f2504e0-4f89-11d3-9a0c-0305e82c3301", "random" },
		{ "A", "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.e30.x", "random" },
		{ "CLIENT_ID", "q7Rt2LmX9vKp4ZsW8nBc3JdY", "random" },
	};

	for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
		const char *why = credential_in(rows[i][0], rows[i][1], PREFIXES);

		if (!why || !strstr(why, rows[i][2]))
			CHECK_TEXT(why, rows[i][1]);
	}
}

static void ordinary_values_pass(void)
{
	static const char *const rows[][2] = {
		{ "GITHUB_TOKEN", "" },
		{ "always-auth", "true" },
		{ "TOKEN_FILE", "/run/token" },
		{ "PWD", "/home/me" },
		{ "TOKENIZERS_PARALLELISM", "4" },
		{ "MAX_TOKENS", "4096" },
		{ "GIT_AUTHOR_EMAIL", "me@a.test" },
		{ "KEYTIMEOUT", "20" },
		{ "GIT_COMMIT", HEX },
		{ "A", "-ldflags=-X=main.commit=" HEX },
		{ "A", "image@sha256:" HEX },
		{ "A", "ssh://git@a.test:22/b.git git@a.test:b/c.git postgres://me@a.test/db" },
		{ "A", "https://a.test:8443/@scope/b?page=2 http://[::1]:80/@b" },
		{ "A", "/opt/secret:/home/me/sk-learn-tools/bin:/opt/node@22/bin" },
		{ "A",
		  "-isystem /nix/store/0c7c96gikmzv87i7lv3vq5s1cmfjd6zf-zlib-1.3.1-dev/include" },
		{ "A", "/home/me/.cache/pypoetry/virtualenvs/app-Xy3_kQ9z-py3.12" },
		{ "A", "-XX:+UseG1GC -XX:+HeapDumpOnOutOfMemoryError -XX:MaxRAMPercentage=75" },
		{ "A", "-XX:+UseCGroupMemoryLimitForHeap -XX:G1HeapRegionSize=16M" },
		{ "A", "-O2 -D_FORTIFY_SOURCE=2 -Wl,-z,relro -DCMAKE_OSX_ARCHITECTURES=x86_64" },
		{ "A", "/tmp/test.du290h/tmp/run-heDy9P/test/10/outside/config" },
		{ "A", "https://a.test/oauth/token /home/me/token/a" },
		{ "A", " -j4 --jobserver-auth=3,4" },
		{ "A", "-j --jobserver-auth=fifo:/tmp/GMfifo1234" },
		{ "A", "--no-password --verbose" },
		{ "A", "rs=0:di=01;34:*.tar=01;31" },
	};

	for (size_t i = 0; i < ARRAY_LEN(rows); i++)
		if (credential_in(rows[i][0], rows[i][1], PREFIXES))
			CHECK_TEXT(rows[i][1], "no credential");
}

/* How many of 2000 random strings are taken for ordinary. */
static int missed(const char *alphabet, size_t len)
{
	int count = 0;

	for (int round = 0; round < 2000; round++) {
		auto_buf struct buf text = { 0 };

		while (text.len < len)
			buf_putc(&text, alphabet[random_below((uint32_t)strlen(alphabet))]);
		count += !credential_in("", text.data, NULL);
	}
	return count;
}

static void nearly_all_random_keys_are_found(void)
{
	static const char base64[] =
		"+/0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

	CHECK(missed(base64 + 2, 24) < 80);
	CHECK(missed(base64 + 2, 40) < 20);
	CHECK(missed(base64, 40) < 20);
	CHECK(missed("0123456789abcdef", 32) < 10);
}

int main(void)
{
	RUN(credentials_are_found);
	RUN(ordinary_values_pass);
	RUN(nearly_all_random_keys_are_found);
	return checks_failed != 0;
}
