/*
 * What both ways of pushing share: asking the server for its default branch before the run, and
 * naming --push after a run that lacked it. Runs in the monitor.
 */
#include "base/err.h"
#include "base/escape.h"
#include "git/refs.h"
#include "host/command.h"
#include "net/monitor/git_origin.h"
#include "policy/die.h"
#include "run/features.h"
#include "run/features/network.h"
#include "run/ssh/ssh.h"

#define ANSWER_MAX 32768
#define REFUSED_HOSTS_MAX 100

/* Hosts at which something was refused that may have been a push. */
static strings refused_hosts;
static bool had_lfs; /* at the start of a run that may push */

/* Variables by which git gets the same checked ssh as the run's pushes. The caller frees it. */
static char *ssh_variables(const struct policy *policy)
{
	struct error error = { 0 };
	auto_free char *command = ssh_command(policy, &error);

	if (!command)
		error_die(&error);

	auto_free char *word = shell_quote(command);
	return xasprintf("SSH_ASKPASS_REQUIRE=never GIT_SSH_COMMAND=%s ", word);
}

static char *listing_command(const char *variables, const char *host, const char *url)
{
	static const unsigned char script[] = {
#include "data/git-head.in.inc"
		0
	};
	auto_free char *host_word = shell_quote(host);
	auto_free char *url_word = shell_quote(url);

	return xasprintf("%s%s\nhost=%s url=%s\n%s", *variables ? "export " : "", variables,
	                 host_word, url_word, (const char *)script);
}

/* NULL, or what went wrong. An empty repository lists no HEAD, and then the guesses stand. */
static const char *read_listing(char *listing, struct push_policy *push)
{
	bool has_head = false;

	for (char *line; (line = strsep(&listing, "\n"));) {
		const char *value = strsep(&line, "\t");
		const char *branch = skip_prefix(value, SYMBOLIC_REF BRANCHES);

		if (!line || !streq(line, "HEAD"))
			continue;
		has_head = true;
		if (branch) {
			push->default_branches.len = 0;
			vec_push(&push->default_branches, xstrdup(branch));
			return NULL;
		}
	}
	return has_head ? "the server does not name it" : NULL;
}

static const char *ask_server(struct policy *policy)
{
	const struct git_url *url = &policy->push.push_url;
	/* A credential helper may choose the account by the URL's user. */
	auto_free char *with_user =
		!url->ssh && url->user
			? xasprintf("https://%s@%s", url->user, url->text + strlen("https://"))
			: NULL;
	auto_free char *variables = url->ssh ? ssh_variables(policy) : xstrdup("");
	auto_free char *command =
		listing_command(variables, url->host, with_user ? with_user : url->text);
	auto_free char *listing = xcalloc(1, ANSWER_MAX);
	struct host_command running;

	const char *steering = git_origin_find_steering(policy);
	if (steering)
		return xasprintf("the sandbox could steer it through '%s'", steering);

	const char *problem = host_command_start(policy, command, true, &running);
	if (!problem)
		problem = host_command_finish(&running, HOST_COMMAND_MS, listing, ANSWER_MAX);
	if (problem && url->ssh)
		return "it failed, and ssh cannot prompt here, so first accept a new host with "
		       "ssh, and unlock the key with ssh-add";
	return problem ? problem : read_listing(listing, &policy->push);
}

/* A sandbox can write refs/remotes/origin/HEAD, so only the server or the user is believed. */
static void resolved(struct policy *policy)
{
	struct push_policy *push = &policy->push;

	if (push->default_known || !push_has_wildcard(push))
		return;

	const char *problem = ask_server(policy);
	if (problem)
		origin_die(&push->patterns.at->from,
		           "a wildcard must leave out the default branch, and git could not ask %s "
		           "for it: %s; make 'git fetch' work outside, or name it with: "
		           "--set git.default-branch=BRANCH",
		           push->push_url.text, problem);
	push->default_known = true;
}

static void on_event(const struct net_event *event, UNUSED void *data)
{
	bool by_git = event->kind == NET_CONNECTION ||
	              (event->kind == NET_REQUEST && (has_suffix(event->path, "/info/refs") ||
	                                              has_suffix(event->path, "-receive-pack")));

	if (by_git && event->verdict == NET_REFUSED && refused_hosts.len < REFUSED_HOSTS_MAX &&
	    !strings_contain(&refused_hosts, event->to.host))
		vec_push(&refused_hosts, xstrdup(event->to.host));
}

static bool git_dir_has(const struct repo *repo, const char *name)
{
	auto_free char *path = repo->common_dir ? path_join(repo->common_dir, name) : NULL;

	return path && faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

static void prepare(struct run *run)
{
	if (run->policy->push.patterns.len)
		had_lfs = git_dir_has(&run->policy->repo, "lfs/objects");
	else
		network_subscribe(on_event, NULL);
}

/* Git LFS adds the hook that uploads its content on first use, and says nothing if it cannot. */
static void warn_of_missing_lfs_hook(const struct repo *repo)
{
	if (!had_lfs && git_dir_has(repo, "lfs/objects") && !git_dir_has(repo, "hooks/pre-push"))
		say("Git LFS could not add its hook inside, so any push sent pointers without "
		    "their content; outside, run: "
		    "git lfs install && git lfs push --all origin HEAD");
}

/* Where the host is allowed, a push fails for want of a credential, and no refusal shows it. */
static bool command_pushes(char *const *argv)
{
	for (; argv && *argv; argv++)
		if (strstr(*argv, "git push") ||
		    (streq(path_name(*argv), "git") && argv[1] && streq(argv[1], "push")))
			return true;
	return false;
}

static char *current_branch(const struct repo *repo)
{
	auto_free char *head = refs_read_file(repo_inside(repo).git_dir, "HEAD");
	const char *ref = head ? skip_prefix(head, SYMBOLIC_REF) : NULL;
	const char *branch = ref && is_ref_name(ref) ? skip_prefix(ref, BRANCHES) : NULL;

	return shell_quote(branch ? branch : "BRANCH");
}

/* A guess, which is enough for advice. */
static bool seems_default(const struct repo *repo, const char *branch)
{
	auto_free char *head = refs_read_file(repo->common_dir, "refs/remotes/origin/HEAD");
	const char *name = head ? skip_prefix(head, SYMBOLIC_REF "refs/remotes/origin/") : NULL;

	return name ? streq(branch, name) : streq(branch, "main") || streq(branch, "master");
}

static void finish(struct run *run)
{
	const struct policy *policy = run->policy;
	bool likely = run->status && command_pushes(run->argv);
	struct git_url url;

	if (policy->push.patterns.len) {
		warn_of_missing_lfs_hook(&policy->repo);
		return;
	}
	if ((!likely && !refused_hosts.len) || !push_find_origin(policy, &url))
		return;
	vec_each(host, &refused_hosts)
		likely = likely || strcasecmp(*host, url.host) == 0;

	auto_free char *branch = likely ? current_branch(&policy->repo) : NULL;
	if (!branch)
		return;
	/* A refused fetch must not lead the user to open the default branch. */
	if (!command_pushes(run->argv) && seems_default(&policy->repo, branch))
		note("to fetch from origin and push branches under agent/, with your credential "
		     "kept outside, add: --push 'agent/*'");
	else
		note("to fetch from origin and push this branch, with your credential kept "
		     "outside, add: --push %s",
		     branch);
}

const struct run_feature push_feature = { .prepare = prepare,
	                                  .resolved = resolved,
	                                  .finish = finish };
