/* The part of a run that carries an ssh origin. Runs in the monitor. */
#include <ctype.h>

#include "base/err.h"
#include "base/escape.h"
#include "policy/git/rules.h"
#include "run/features/network.h"
#include "run/ssh/ssh.h"

static bool is_wanted(const struct policy *policy)
{
	const struct push_policy *push = &policy->push;

	return push->patterns.len && (push->fetch_url.ssh || push->push_url.ssh);
}

static struct endpoint endpoint_of(const struct git_url *url)
{
	struct endpoint to = { .port = url->port ? url->port : 22 };

	for (size_t i = 0; url->host[i] && i < sizeof(to.host) - 1; i++)
		to.host[i] = (char)tolower((unsigned char)url->host[i]);
	return to;
}

/* This traffic does not pass the gateway, so what would stop it there stops the run. */
static bool check_network(const struct policy *policy, const struct git_url *url,
                          struct error *error)
{
	if (!url->ssh)
		return true;

	const struct setting *blamed = policy->push.patterns.at;
	struct endpoint to = endpoint_of(url);
	const struct host_rule *rule = judge_connection(&policy->net, NULL, &to).rule;

	if (policy->net.mode == NET_NONE)
		return setting_fail(
			error, blamed,
			"net.mode = none lets nothing reach origin; drop one of the two");
	if (rule && rule->deny)
		return setting_fail(error, blamed,
		                    "a net.deny rule covers origin's host, %s; drop one of the two",
		                    url->host);
	if (policy->limits[LIMIT_UPLOAD].amount)
		return setting_fail(
			error, blamed,
			"limits.upload cannot count what goes to an ssh origin; give origin "
			"an https URL, or lift the limit with: --set limits.upload=none");
	return true;
}

static void put_url(struct buf *command, const struct git_url *url)
{
	auto_free char *path = url->ssh ? shell_quote(url->path) : NULL;

	if (path)
		buf_printf(command, " %s %u %s", url->host, url->port, path);
	else
		buf_puts(command, " - - -");
}

/* Git in an inner run calls the outer run's service. */
static void keep_outer_command(struct policy *policy)
{
	const char *outer = getenv("GIT_SSH_COMMAND");

	if (outer && strstr(outer, " " SERVICE_OPTION " ssh ") &&
	    !policy_get_env(policy, "GIT_SSH_COMMAND"))
		policy_set_env(policy, "GIT_SSH_COMMAND", outer);
}

/* A profile may rewrite a host's ssh URLs to https. Git obeys the longest match, which is this. */
static void keep_on_ssh(struct policy *policy, const struct git_url *url)
{
	auto_free char *key = xasprintf("url.%s.insteadOf", url->text);

	if (url->ssh)
		git_set_option(&policy->env, key, url->text);
}

static bool rules(struct policy *policy, struct error *error)
{
	const struct push_policy *push = &policy->push;

	if (sandbox_can(policy, INHERITS_NETWORK))
		keep_outer_command(policy);
	if (!is_wanted(policy))
		return true;
	if (!check_network(policy, &push->fetch_url, error) ||
	    !check_network(policy, &push->push_url, error))
		return false;

	const char *other = policy_get_env(policy, "GIT_SSH_COMMAND");
	auto_free char *self = service_command(&ssh_service);
	auto_buf struct buf command = { 0 };

	if (!self)
		return origin_fail(error, NULL, "cannot find sbx's own executable; mount /proc");
	buf_puts(&command, self);
	put_url(&command, &push->fetch_url);
	put_url(&command, &push->push_url);
	if (other)
		policy_set_env(policy, SSH_OTHER_VARIABLE, other);
	/* The variable outranks core.sshCommand, whichever config sets that. */
	policy_set_env(policy, "GIT_SSH_COMMAND", buf_str(&command));
	keep_on_ssh(policy, &push->fetch_url);
	return true;
}

static void ready(struct run *run)
{
	if (is_wanted(run->policy) && !service_open(run, &ssh_service))
		die_errno("cannot carry an ssh origin, which needs the sandbox's own /run (is the "
		          "host's granted?)");
}

static void finish(UNUSED struct run *run)
{
	service_close(&ssh_service);
}

static void served(const struct run *run, const void *shared)
{
	const struct ssh_report *report = shared;
	size_t count = report->count;

	for (size_t i = 0; i < count && i < PUSH_COMMANDS_MAX; i++) {
		struct net_event event = report->events[i];

		event.kind = NET_PUSH;
		event.verdict = event.verdict == NET_ALLOWED ? NET_ALLOWED : NET_REFUSED;
		event.to = endpoint_of(&run->policy->push.push_url);
		network_report(&event);
	}
}

const struct service ssh_service = { .name = "ssh",
	                             .client = ssh_client,
	                             .serve = ssh_serve,
	                             .served = served,
	                             .report_size = sizeof(struct ssh_report) };

const struct run_feature ssh_feature = { .rules = rules, .ready = ready, .finish = finish };
