/*
 * Git's ssh command. Runs inside, and enforces nothing: the service has no way to name another
 * repository or command. The refusals here only give the reason.
 */
#include "base/err.h"
#include "run/ssh/ssh.h"

/* OpenSSH's options that take a value. */
#define WITH_VALUE "BbcDEeFIiJLlmOoPpQRSWw"

struct ssh_call {
	const char *host, *command;
	unsigned long port;
	bool probe; /* -G, by which git finds out whether this is OpenSSH */
};

static struct ssh_call parse_call(char **word)
{
	struct ssh_call call = { .host = "", .command = "" };

	for (; *word && **word == '-' && (*word)[1]; word++) {
		char letter = (*word)[1];
		const char *value = *word + 2;

		call.probe |= letter == 'G';
		if (strchr(WITH_VALUE, letter) && !*value && word[1])
			value = *++word;
		if (letter == 'p')
			call.port = strtoul(value, NULL, 10);
	}
	if (*word) {
		call.host = strrchr(*word, '@') ? strrchr(*word, '@') + 1 : *word;
		call.command = word[1] ? word[1] : "";
	}
	return call;
}

/* Run what git would have run, which it looks for in this order. */
static NORETURN void run_usual_ssh(char **arguments)
{
	static const char script[] =
		"command=${" SSH_OTHER_VARIABLE ":-$(git config core.sshCommand)}\n"
		"[ -z \"$command\" ] || exec /bin/sh -c \"$command \\\"\\$@\\\"\" ssh \"$@\"\n"
		"exec \"${GIT_SSH:-ssh}\" \"$@\"\n";
	strings words = { 0 };

	vec_push(&words, "sh");
	vec_push(&words, "-c");
	vec_push(&words, script);
	vec_push(&words, "ssh");
	do
		vec_push(&words, *arguments);
	while (*arguments++);
	execv("/bin/sh", (char *const *)words.at);
	die_errno("cannot run ssh");
}

/* Without the quotes, and the parts that two URLs of one repository differ in. The caller frees it.
 */
static char *repository_name(const char *path)
{
	struct buf name = { 0 };

	buf_puts(&name, "");
	for (path += strspn(path, "'/"); *path; path++)
		if (*path != '\'')
			buf_putc(&name, *path);
	while (has_suffix(buf_str(&name), "/"))
		buf_truncate(&name, name.len - 1);
	if (has_suffix(buf_str(&name), ".git"))
		buf_truncate(&name, name.len - strlen(".git"));
	return buf_take(&name);
}

static char protocol_version(void)
{
	const char *asked = getenv("GIT_PROTOCOL");

	if (asked && strstr(asked, "version=2"))
		return '2';
	return asked && strstr(asked, "version=1") ? '1' : '0';
}

static unsigned long port_or_usual(unsigned long port)
{
	return port ? port : 22;
}

/* `url` is a host, a port and a path. */
static bool goes_to(const struct ssh_call *call, char **url)
{
	return strcasecmp(call->host, url[0]) == 0 &&
	       port_or_usual(call->port) == port_or_usual(strtoul(url[1], NULL, 10));
}

int ssh_client(char **arguments)
{
	for (size_t i = 0; i < 6; i++)
		if (!arguments[i])
			die("the ssh service is for git, inside a run with --push");

	char **fetch_url = arguments, **push_url = arguments + 3, **for_ssh = arguments + 6;
	struct ssh_call call = parse_call(for_ssh);

	if (!goes_to(&call, fetch_url) && !goes_to(&call, push_url))
		run_usual_ssh(for_ssh);
	if (call.probe)
		return 0;

	const char *fetched = skip_prefix(call.command, "git-upload-pack ");
	const char *pushed = skip_prefix(call.command, "git-receive-pack ");
	if (skip_prefix(call.command, "git-lfs-"))
		die("refused Git LFS over ssh: the server would hand a token to the sandbox; "
		    "transfer LFS files outside, or give origin an https URL");
	if (!fetched && !pushed)
		die("refused '%.200s' on %s: --push runs only git-upload-pack and git-receive-pack "
		    "there; run it outside",
		    call.command, call.host);

	char **url = fetched ? fetch_url : push_url;
	auto_free char *asked = repository_name(fetched ? fetched : pushed);
	auto_free char *origin = repository_name(url[2]);
	if (!goes_to(&call, url) || !streq(asked, origin))
		die("refused %s:%.200s: --push reaches only origin as it was at the start; "
		    "use another repository outside",
		    call.host, asked);

	auto_buf struct buf request = { 0 };
	buf_putc(&request, fetched ? SSH_FETCH : SSH_PUSH);
	buf_putc(&request, protocol_version());
	return service_call(ssh_service.name, &request, STDIN_FILENO, STDOUT_FILENO);
}
