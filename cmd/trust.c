/* sbx trust: show what the workspace's profile asks for, and approve that content. */
#include "policy/profile/trust.h"

#include "base/err.h"
#include "cmd/cmd.h"
#include "policy/die.h"
#include "policy/fs/implied.h"

static int revoke_trust(const struct request *request)
{
	struct error error = { 0 };
	struct policy policy = { 0 };

	if (!find_workspace(&policy, request->workspace, &error))
		error_die(&error);

	bool was_trusted = trust_revoke(policy_owner(&policy), &error);
	die_on_error(&error);
	print_line(was_trusted ? "No %s is trusted here any more." : "No %s was trusted here.",
	           PROJECT_PROFILE);
	return 0;
}

static bool forget_earlier(const struct request *request)
{
	struct error error = { 0 };
	struct policy policy = { 0 };

	if (!find_workspace(&policy, request->workspace, &error))
		error_die(&error);
	if (!trust_forget_earlier(policy.workspace, &error)) {
		die_on_error(&error);
		return false;
	}
	print_line("Earlier versions of %s no longer apply.", PROJECT_PROFILE);
	return true;
}

static int trust_main(struct invocation *invocation)
{
	const char *expected = option_value(invocation, "digest");

	if (option_value(invocation, "revoke"))
		return revoke_trust(&invocation->request);

	struct project project;
	struct error error = { 0 };

	if (!policy_project(&invocation->request, &project, &error))
		error_die(&error);
	if (!project.path && !expected && forget_earlier(&invocation->request))
		return 0;
	if (!project.path)
		die("this workspace has no " PROJECT_PROFILE "; see sbx-profile(5) to write one");
	if (expected && strcasecmp(expected, project.digest.hex) != 0)
		die("%s has changed: its digest is now %s; read it again before you trust it",
		    project.path, project.digest.hex);

	print_line("%s %s", project.path,
	           project.asks.len ? "asks for:"
	                            : "only tightens the sandbox, so it needs no trust.");
	vec_each(line, &project.asks) {
		auto_free char *text = project_line_text(&project, line);

		print_line("  %s", text);
	}
	if (!trust_add(project.owner, project.digest.hex, &error))
		error_die(&error);
	forget_earlier(&invocation->request);
	print_line("Trusted, with the digest %s", project.digest.hex);
	return 0;
}

static const struct option_row options[] = {
	{ "digest", "HASH", "approve only if the content has this digest" },
	{ "revoke", NULL, "forget every approval for this repository" },
	{ 0 },
};

const struct command trust_command = {
	"trust",
	trust_main,
	TAKES_WORKSPACE,
	0,
	0,
	"[--digest HASH] [--revoke]",
	"show what the workspace's " PROJECT_PROFILE " asks for, and approve it",
	options,
};
