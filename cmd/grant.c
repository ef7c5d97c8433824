/* sbx grant: give one live run one more host, path or port. */
#include "cmd/grant.h"

#include "base/dirs.h"
#include "base/err.h"
#include "base/path.h"
#include "base/text/units.h"
#include "cmd/runs.h"
#include "policy/die.h"
#include "policy/fs/implied.h"
#include "policy/profile/saved.h"

bool grant_has_flag(const struct invocation *invocation)
{
	vec_each(option, &invocation->options)
		if (grant_kind_named(option->name) != GRANT_KINDS)
			return true;
	return false;
}

/* Symlinks stay, since the monitor must see who could have made them. */
static char *absolute_path(const char *path)
{
	const char *in_home = streq(path, "~") ? "" : skip_prefix(path, "~/");
	auto_free char *cwd = in_home || *path == '/' ? NULL : getcwd(NULL, 0);

	if (!in_home && *path != '/' && !cwd)
		die_errno("cannot find the current directory");
	return in_home ? path_join(home_dir(), in_home) : path_join(cwd ? cwd : "/", path);
}

/* A bare operand is a host's rule. Name the option for one that is plainly a path or a port. */
static void refuse_path_or_port(const char *word)
{
	if (*word == '/' || *word == '~' || streq(word, ".") || streq(word, "..") ||
	    skip_prefix(word, "./") || skip_prefix(word, "../"))
		die("'%.200s' is a path; put --read or --write before it", word);
	if (*word && strlen(word) <= strlen("65535") && !word[strspn(word, "0123456789")])
		die("'%s' is a port; put --publish before it for a server inside, or --forward for "
		    "one on the host",
		    word);
}

struct grant_request grant_request_parse(const struct invocation *invocation, const char *host)
{
	struct grant_request request = { .kind = GRANT_HOST,
		                         .value = host,
		                         .ms = (int64_t)duration_option(invocation, "for", 0) };
	struct error error = { 0 };

	vec_each(option, &invocation->options) {
		if (grant_kind_named(option->name) == GRANT_KINDS)
			continue;
		if (request.value)
			die("'sbx %s' takes one host, path or port; run it once for each",
			    invocation->command->name);
		request.kind = grant_kind_named(option->name);
		request.value = option->value;
	}
	if (!request.value)
		die_usage(invocation);
	if (request.kind == GRANT_HOST)
		refuse_path_or_port(request.value);
	if (*request.value && (request.kind == GRANT_READ || request.kind == GRANT_WRITE))
		request.value = absolute_path(request.value);
	if (!grant_request_check(&request, &error))
		die("cannot grant '%.200s': %s", request.value, error.text);
	return request;
}

/* Take back what "always" has saved. A path may be given as it was asked for, or as it was saved.
 */
static int forget(const struct invocation *invocation, const struct grant_request *request)
{
	struct saved_line line = { grant_names[request->kind].section,
		                   grant_names[request->kind].flag, request->value };
	struct policy policy = { 0 };
	struct error error = { 0 };

	if (!find_workspace(&policy, invocation->request.workspace, &error))
		error_die(&error);

	auto_free char *file = saved_path(&policy);
	auto_free char *real = *line.value == '/' ? path_real(line.value) : NULL;
	bool removed = saved_remove(file, &line, &error);
	if (!removed && real) {
		line.value = real;
		removed = saved_remove(file, &line, &error);
	}
	die_on_error(&error);
	if (!removed)
		die("%s has no such line; 'sbx explain' shows where each rule is from", file);
	if (!quiet)
		print_line("Removed from %s. A run that is going keeps it.", file);
	return 0;
}

static int grant_main(struct invocation *invocation)
{
	size_t count = invocation->operand_count;
	bool has_host = count > (size_t)grant_has_flag(invocation);
	struct grant_request request =
		grant_request_parse(invocation, has_host ? invocation->operands[--count] : NULL);
	auto_receipt_reader struct receipt_reader run = { 0 };

	request.always = option_value(invocation, "always");
	if (option_value(invocation, "forget") && (count || request.ms || request.always))
		die("--forget is about a workspace's saved lines; leave out RUN, --for and "
		    "--always");
	if (option_value(invocation, "forget"))
		return forget(invocation, &request);
	if (invocation->request.workspace)
		die("--workspace goes only with --forget; name the run instead");
	if (request.always && request.ms)
		die("--always has no end; leave out --for");
	if (request.kind == GRANT_HOST && !request.ms && !request.always)
		die("a grant must expire; say how long it lasts, as in '--for 10m'");

	auto_close int socket = call_live_run(count ? invocation->operands[0] : NULL, &run);
	json_auto_t *reply = ask_run(socket, grant_request_json(&request));
	if (*receipt_text(reply, "error"))
		die("cannot grant '%.200s' to %s: %s", request.value, run_label(&run),
		    receipt_text(reply, "error"));
	if (quiet)
		return 0;

	/* An older monitor sends no text. */
	auto_free char *text = request.kind == GRANT_HOST ? xasprintf("reach %s", request.value)
	                                                  : xstrdup(receipt_text(reply, "text"));
	print_line("%s may %s %s%s.", run_label(&run), text, request.ms ? "for " : "until it ends",
	           request.ms ? duration_text((uint64_t)request.ms).text : "");
	if (*receipt_text(reply, "remark"))
		print_line("%s", receipt_text(reply, "remark"));
	return 0;
}

static const struct option_row options[] = {
	{ "read", "PATH", "let it read a file or folder" },
	{ "write", "PATH", "let it read and change a file or folder" },
	{ "publish", "PORT|auto", "let the host reach a port inside, or each server" },
	{ "forward", "PORT", "let it reach a port of the host's loopback" },
	{ "for", "DURATION", "how long it lasts; a host's rule needs one" },
	{ "always", NULL, "also save it in your settings for the run's workspace" },
	{ "forget", NULL, "remove what was so saved for this workspace" },
	{ 0 },
};

const struct command grant_command = {
	"grant",
	grant_main,
	TAKES_WORKSPACE,
	0,
	2,
	"[RUN] RULE|OPTION [--for DURATION | --always | --forget]",
	"give a live run one more host, path or port",
	options,
};
