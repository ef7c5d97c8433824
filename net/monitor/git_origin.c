/*
 * The rules and the credential for an https `origin`. Runs in the monitor, and leaves no copy of
 * the credential on its heap or stack. It distrusts the repository, which chose the URL.
 */
#include "net/monitor/git_origin.h"

#include "base/err.h"
#include "base/escape.h"
#include "base/spawn.h"
#include "host/command.h"
#include "net/wire/git_http.h"
#include "policy/die.h"
#include "policy/git/settings.h"

static const unsigned char script[] = {
#include "data/git-credential.in.inc"
	0
};

bool git_origin_uses_https(const struct policy *policy)
{
	const struct push_policy *push = &policy->push;

	return push->patterns.len && (!push->fetch_url.ssh || !push->push_url.ssh);
}

static struct host_rule *make_rule(const struct push_policy *push, const char *text)
{
	struct host_rule *rule = xcalloc(1, sizeof(*rule));

	/* It yields, so that a rule for the whole host stays in force. */
	*rule = (struct host_rule){ .yields = true, .from = push->patterns.at[0].from };

	const char *problem = host_rule_parse(text, rule);
	if (problem)
		origin_die(&rule->from, "cannot allow origin as '%s': %s", text, problem);
	return rule;
}

static void add_remote(const struct push_policy *push, const struct git_url *url,
                       struct net_policy *net)
{
	const char *authority = git_http_authority(url);
	struct secret secret = { .name = "origin",
		                 .from = push->patterns.at[0].from,
		                 .source = SECRET_COMMAND,
		                 .argument = "git credential fill",
		                 .remote = url,
		                 .stand_in = "sbx-stand-in-for-origin" };

	if (net->secrets.len == SECRETS_MAX)
		origin_die(&secret.from, "more than %d secrets, with origin's", SECRETS_MAX);
	for (const struct git_endpoint *at = git_endpoints; at->method; at++) {
		auto_free char *base = git_http_base(url, at);

		if (!at->writes || url == &push->push_url)
			net_add_rule(net, make_rule(push, xasprintf("%s https://%s%s%.*s",
			                                            at->method, authority, base,
			                                            (int)strcspn(at->path, "?"),
			                                            at->path)));
	}
	rule_set_add(&secret.hosts, make_rule(push, authority));
	vec_push(&secret.headers, "Authorization");
	vec_push(&net->secrets, secret);
}

void git_origin_apply(const struct policy *policy, struct net_policy *net)
{
	const struct push_policy *push = &policy->push;

	if (!push->patterns.len)
		return;
	net->push = push;
	if (net->mode == NET_HOST && git_origin_uses_https(policy))
		note("[git] push adds no credential and limits nothing over https, since "
		     "net.mode = host has no gateway");
	if (net->mode != NET_ALLOWLIST)
		return;
	if (!push->push_url.ssh)
		add_remote(push, &push->push_url, net);
	if (!push->fetch_url.ssh && !streq(push->fetch_url.text, push->push_url.text))
		add_remote(push, &push->fetch_url, net);
}

const char *git_origin_find_steering(const struct policy *policy)
{
	struct error error = { 0 };
	const struct git_settings *git = policy->git_settings
	                                         ? policy->git_settings
	                                         : git_settings_read(&policy->repo, &error);
	const char *found = find_writable_input(policy, "git"), *checked = NULL;

	vec_each(setting, &git->all) {
		/* Another run could write a helper into such a file at any moment. */
		if (setting->scope <= GIT_GLOBAL && streq(setting->key, "include.path") &&
		    setting->included && is_modifiable_input(policy, setting->included))
			return setting->included;
		if (found || setting->scope > GIT_GLOBAL)
			continue;

		bool credential = skip_prefix(setting->key, "credential.");
		/* Other keys steer too: http.proxy chooses who is sent the credential. */
		bool starts_file = !setting->depth && setting->file != checked;

		if (starts_file)
			checked = setting->file;
		if ((credential || starts_file) && is_modifiable_input(policy, setting->file))
			found = setting->file;
		else if (credential && has_suffix(setting->key, ".helper") && setting->value)
			found = find_writable_input(policy,
			                            setting->value + (*setting->value == '!'));
	}
	return found;
}

/* The value of a line that is not the first, and its length. */
static const char *find_field(const char *answer, const char *start, int *len)
{
	const char *line = strstr(answer, start);
	const char *value = line ? line + strlen(start) : "";

	*len = (int)strcspn(value, "\r\n");
	return value;
}

static void ask_helpers(const struct policy *policy, const struct git_url *url,
                        struct secret_value *value)
{
	auto_free char *authority = git_http_authority(url);
	auto_free char *user = xstrdup(url->user ? url->user : "");
	struct host_command running;
	char answer[SECRET_MAX];
	int user_len, password_len;

	/* As git does, decode the name. An escaped newline would add a line to the question. */
	if (percent_decode(user, strlen(user)) != strcspn(user, "\r\n"))
		return;
	authority[strlen(authority) - (url->port == HTTPS_PORT ? strlen(":443") : 0)] = '\0';

	char *command =
		xasprintf("host=%s path=%s user=%s\n%s", shell_quote(authority),
	                  shell_quote(url->path + 1), shell_quote(user), (const char *)script);
	if (host_command_start(policy, command, true, &running) ||
	    host_command_finish(&running, HOST_COMMAND_MS, answer, sizeof(answer)))
		return;

	const char *name = find_field(answer, "\nusername=", &user_len);
	const char *password = find_field(answer, "\npassword=", &password_len);
	if (user_len || password_len)
		snprintf(value->text, sizeof(value->text), "%.*s:%.*s", user_len, name,
		         password_len, password);
}

const char *git_origin_read_credential(const struct policy *policy, const struct secret *secret,
                                       struct secret_value *value)
{
	struct secret_value *answer = shared_alloc(sizeof(*answer));
	int status;

	if (fork_and_wait(&status)) {
		const char *steering = git_origin_find_steering(policy);

		if (steering) {
			say("git's credential helper will not run for [git] push, since the "
			    "sandbox "
			    "could steer it through '%s'; move that out of the sandbox's reach",
			    steering);
			_exit(EXIT_REFUSED);
		}
		ask_helpers(policy, secret->remote, answer);
		_exit(0);
	}
	if (status > 0 && WIFEXITED(status))
		exit(WEXITSTATUS(status));
	memccpy(value->text, status ? "" : answer->text, '\0', sizeof(value->text));
	shared_free(answer);
	return *value->text ? NULL
	                    : "no credential helper in your global git config has one, nor has gh";
}

/* Whether the secret may go with any change to this host, as far as a made-up request shows. */
static bool writes_freely(const struct net_policy *net, const struct secret *secret,
                          const struct endpoint *to)
{
	static const char *const methods[] = { "POST", "PUT", "PATCH", "DELETE" };
	static const char path[] = "/any/path/at/all";

	for (size_t i = 0; i < ARRAY_LEN(methods); i++)
		if (secret_covers(secret, to) && secret_covers_request(secret, methods[i], path) &&
		    judge_request(net, NULL, to, SCHEME_HTTPS, methods[i], path).allowed)
			return true;
	return false;
}

void git_origin_note_other_ways(const struct policy *policy, const struct net_policy *net)
{
	const struct git_url *url = &policy->push.push_url;

	for (int api = 0; policy->push.patterns.len && api < 2; api++) {
		auto_free char *name = xasprintf("%s%s", api ? "api." : "", url->host);
		struct endpoint to;

		if (!endpoint_parse(name, strlen(name), &to))
			continue;
		to.port = url->ssh ? HTTPS_PORT : url->port;
		vec_each(secret, &net->secrets)
			if (!secret->remote && writes_freely(net, secret, &to))
				note("[git] push limits git alone: with [secret %s] the command "
				     "can "
				     "change any branch through the API of %s; give that secret "
				     "'request' lines, or the host URL rules",
				     secret->name, to.host);
	}
}
