/*
 * Pointing git inside at the signing service. Runs in the monitor. What it sets inside only makes
 * git ask; run/sign/service.c decides.
 */
#include "base/err.h"
#include "base/escape.h"
#include "policy/git/rules.h"
#include "policy/git/settings.h"
#include "policy/git/signer.h"
#include "run/sign/sign.h"

#define REASON "signing"
#define FOLDER "/run/sbx/git-sign"
/* Stands for the user's key. It is all zeros, in the form that `ssh-keygen -l` wants. */
#define KEY_FILE FOLDER "/key"
#define KEY_TEXT                                                                                   \
	"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA "        \
	"your key stays outside\n"

/* Verifying, and signing with any other key, go to the program that git would have run. */
static char *script_for(const struct policy *policy, const char *format, const char *client)
{
	const struct git_setting *own = signer_key_setting(policy);
	auto_free char *key = shell_quote(own && *own->value ? own->value : KEY_FILE);
	auto_free char *program = shell_quote(signer_program_inside(policy, format));

	return xasprintf("#!/bin/sh\n"
	                 "case \"$1 $2\" in\n"
	                 "'-Y sign') key=$6 ;;\n"
	                 "'--status-fd=2 -bsau') key=$3 ;;\n"
	                 "*) key= ;;\n"
	                 "esac\n"
	                 "case $key in */git-sign/key | %s) exec %s \"$@\" ;; esac\n"
	                 "exec %s \"$@\"\n",
	                 key, client, program);
}

static void include_below(struct policy *policy, const char *folder, const char *ending)
{
	auto_free char *pattern = xasprintf("%s%s", folder, ending);
	auto_free char *key = git_include_key_for(&(struct repo){ .git_dir = pattern });

	git_set_option(&policy->env, key, FOLDER "/config");
}

/*
 * Only the workspace's repositories sign unasked. Those that a test suite makes in /tmp have their
 * own committers, whose commits would be refused. tag.gpgSign is left to the user, since it makes
 * a plain `git tag NAME` ask for a message.
 */
static void turn_signing_on(struct policy *policy)
{
	const struct git_setting *tags = git_settings_find(policy->git_settings, "tag.gpgsign");
	struct buf config = { 0 };

	git_config_write(&config, "commit.gpgsign", "true");
	git_config_write(&config, "tag.forcesignannotated", "true");
	if (tags && git_config_is_true(tags->value))
		git_config_write(&config, "tag.gpgsign", "true");
	policy_add_file(policy, FOLDER "/config", buf_take(&config), REASON);
	include_below(policy, policy->workspace, "/");
	if (policy->repo.common_dir) {
		include_below(policy, policy->repo.common_dir, "");
		include_below(policy, policy->repo.common_dir, "/");
	}
}

static bool rules(struct policy *policy, struct error *error)
{
	if (!policy->sign)
		return true;

	auto_free char *client = service_command(&sign_service);
	if (!client || !policy->git_settings)
		return setting_fail(error, policy->sign,
		                    "sbx cannot set up git's signing here; run without it");

	const char *format = signer_format(policy);
	/* sign_problem() names a format that git does not know. */
	if (!signer_program_inside(policy, format))
		return true;

	auto_free char *program_key = xasprintf("gpg.%s.program", format);
	policy_add_file(policy, FOLDER "/program", script_for(policy, format, client), REASON);
	policy_add_file(policy, KEY_FILE, KEY_TEXT, REASON);
	git_set_option(&policy->env, "gpg.format", format);
	git_set_option(&policy->env, program_key, FOLDER "/program");
	git_set_option(&policy->env, "user.signingkey", KEY_FILE);
	turn_signing_on(policy);
	return true;
}

/* NULL, or why a run of this policy could sign nothing. */
static const char *sign_problem(const struct policy *policy)
{
	if (!sandbox_can(policy, INHERITS_POLICY))
		return signer_find(policy).problem;
	return sign_is_offered()
	               ? NULL
	               : "the run that this is inside has no key; start that one with --sign";
}

struct sign_verdict sign_verdict(const struct policy *policy)
{
	if (!policy->sign)
		return (struct sign_verdict){ .reason = xstrdup("git.sign is off") };

	auto_free char *from = origin_text(&policy->sign->from);
	const char *problem = sign_problem(policy);
	if (problem)
		return (struct sign_verdict){ .reason =
			                              xasprintf("a run would stop: %s", problem) };
	if (sandbox_can(policy, INHERITS_POLICY))
		return (struct sign_verdict){
			.allowed = true, .reason = xasprintf("with the outer run's key (%s)", from)
		};

	struct signer signer = signer_find(policy);
	return (struct sign_verdict){
		.allowed = true,
		.reason = xasprintf("commits and tags of <%s>, by %s with the key %s (%s)",
		                    signer.email, signer.program,
		                    signer.key ?: "of gpg.ssh.defaultKeyCommand", from)
	};
}

static void planned(struct run *run)
{
	const char *problem = run->policy->sign ? sign_problem(run->policy) : NULL;

	if (problem)
		die("cannot sign: %s", problem);
}

static bool serves(const struct policy *policy)
{
	return policy->sign && !sandbox_can(policy, INHERITS_POLICY);
}

static void ready(struct run *run)
{
	if (serves(run->policy) && !service_open(run, &sign_service))
		die("cannot sign: there is no way out for it in /run/sbx (%s); grant less than all "
		    "of /run",
		    strerror(errno));
}

static void finish(struct run *run)
{
	if (!serves(run->policy))
		return;
	service_close(&sign_service);
	sign_service_finish(run);
}

const struct run_feature sign_feature = {
	.rules = rules, .planned = planned, .ready = ready, .finish = finish
};
