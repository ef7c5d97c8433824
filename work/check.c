/*
 * Trying assertions. A confined copy of init opens each path and dials each host, and the
 * monitor compares what it reached with what the host has. Nothing is read, written or sent.
 */
#include "work/check.h"

#include <netdb.h>
#include <poll.h>

#include "base/err.h"
#include "base/fd.h"
#include "base/spawn.h"
#include "net/why.h"
#include "policy/fs/why.h"
#include "run/features/network.h"

#define VERDICT_WAIT_MS 10000

/* In memory that both sides share. */
struct attempt {
	bool made, succeeded;
	struct stat reached;
	volatile bool dialling, judged;
	volatile enum net_verdict decision; /* the gateway's, once `judged` */
};

static struct {
	const struct policy *policy;
	struct attempt *attempts;
} self;

/* The path itself, or else the folder in which it would have to be made. */
static char *nearest_existing(const char *path)
{
	char *found = xstrdup(path);

	while (access(found, F_OK) < 0 && errno == ENOENT && !streq(found, "/")) {
		auto_free char *child = found;

		found = path_parent(child);
	}
	return found;
}

/* A file without a name tests a folder and leaves nothing behind. */
static bool may_open(const char *path, mode_t type, bool write)
{
	int flags = !write ? O_RDONLY : S_ISDIR(type) ? O_WRONLY | O_TMPFILE : O_WRONLY;
	auto_close int fd = open(path, flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0600);

	/*
	 * These come after the permission checks: a busy program, a pipe or socket, no O_TMPFILE.
	 */
	return fd >= 0 || ((errno == ETXTBSY || errno == ENXIO || errno == EOPNOTSUPP) &&
	                   access(path, write ? W_OK : R_OK) == 0);
}

static void try_path(const struct assertion *assertion, struct attempt *attempt)
{
	bool write = assertion->kind == ASSERT_WRITE;
	auto_free char *path =
		write ? nearest_existing(assertion->target) : xstrdup(assertion->target);

	attempt->succeeded = stat(path, &attempt->reached) == 0 &&
	                     may_open(path, attempt->reached.st_mode, write);
}

static struct endpoint endpoint_of(const struct assertion *assertion)
{
	struct endpoint to;

	endpoint_parse(assertion->target, strlen(assertion->target), &to);
	to.port = to.port ? to.port : HTTPS_PORT;
	return to;
}

static int dial(const struct endpoint *to)
{
	const struct addrinfo stream = { .ai_socktype = SOCK_STREAM };
	auto_free char *port = xasprintf("%u", to->port);
	struct addrinfo *found;
	int fd = -1;

	if (getaddrinfo(to->host, port, &stream, &found) != 0)
		return -1;
	for (const struct addrinfo *at = found; at && fd < 0; at = at->ai_next) {
		fd = socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
		if (connect(fd, at->ai_addr, at->ai_addrlen) < 0)
			close_fd(&fd);
	}
	freeaddrinfo(found);
	return fd;
}

/* The gateway accepts first and judges afterwards. */
static void try_connection(const struct assertion *assertion, struct attempt *attempt)
{
	struct endpoint to = endpoint_of(assertion);

	attempt->dialling = true;

	auto_close int fd = dial(&to);
	attempt->succeeded = fd >= 0;
	for (int waited = 0;
	     fd >= 0 && !host_is_localhost(to.host) && !attempt->judged && waited < VERDICT_WAIT_MS;
	     waited++)
		poll(NULL, 0, 1);
	attempt->dialling = false;
}

static int try_all(struct run *run)
{
	const assertions *all = &run->policy->assertions;

	vec_each(assertion, all) {
		struct attempt *attempt = &self.attempts[assertion - all->at];

		if (assertion->kind == ASSERT_READ || assertion->kind == ASSERT_WRITE)
			try_path(assertion, attempt);
		else if (assertion->kind == ASSERT_CONNECT && run->policy->net.mode != NET_HOST)
			try_connection(assertion, attempt);
		attempt->made = true;
	}
	return 0;
}

static void on_event(const struct net_event *event, UNUSED void *data)
{
	const assertions *all = &self.policy->assertions;

	for (size_t i = 0; i < all->len && event->kind == NET_CONNECTION; i++) {
		struct attempt *attempt = &self.attempts[i];

		if (!attempt->dialling || attempt->judged)
			continue;

		struct endpoint to = endpoint_of(&all->at[i]);
		if (streq(to.host, event->to.host) && to.port == event->to.port) {
			attempt->decision = event->verdict;
			attempt->judged = true;
		}
	}
}

static void prepare(struct run *run)
{
	self.policy = run->policy;
	self.attempts = shared_alloc(run->policy->assertions.len * sizeof(*self.attempts));
	network_subscribe(on_event, NULL);
	run->inside = try_all;
}

const struct run_feature check_feature = { .prepare = prepare };

static struct trial decision(bool allowed, const char *remark)
{
	return (struct trial){ allowed ? TRIAL_ALLOWED : TRIAL_REFUSED, remark };
}

/* Something else may stand at the path inside: a private folder, a cache, a generated file. */
static struct trial judge_path(const struct policy *policy, const struct assertion *assertion,
                               const struct attempt *attempt)
{
	bool write = assertion->kind == ASSERT_WRITE;
	struct path_explanation rules = explain_path(policy, assertion->target, write);
	auto_free char *real = path_real(assertion->target);
	struct stat host;
	bool exists = stat(assertion->target, &host) == 0;

	free(rules.reason);
	if (!exists && !write && !attempt->succeeded)
		return decision(rules.allowed, "not on this host, so judged by the rules");
	if (!attempt->succeeded)
		return decision(false, NULL);
	if (write && view_decide(&policy->view, real).access == ACCESS_OVERLAY)
		return (struct trial){ TRIAL_PRIVATE, "only in an overlay, never on the host" };
	if (exists && host.st_dev == attempt->reached.st_dev &&
	    host.st_ino == attempt->reached.st_ino)
		return decision(true, NULL);
	if (write && rules.allowed && !view_decide(&policy->view, real).host)
		return (struct trial){ TRIAL_PRIVATE, "only in a folder of the sandbox's own" };
	return decision(rules.allowed, exists || rules.allowed
	                                       ? NULL
	                                       : "not on this host, so judged by the rules");
}

struct trial trial_result(const struct run *run, size_t index)
{
	const struct policy *policy = run->policy;
	const struct assertion *assertion = &policy->assertions.at[index];
	const struct attempt *attempt = &self.attempts[index];

	if (!attempt->made)
		return (struct trial){ TRIAL_NOT_MADE };
	if (assertion->kind == ASSERT_PUSH)
		return decision(push_decide_name(&policy->push, assertion->target).allowed,
		                "judged by the rules, not sent");
	if (assertion->field)
		return decision(explain_graphql(policy, &run->net, NULL, assertion->field,
		                                assertion->target, NULL)
		                        .decision.allowed,
		                "judged by the rules, not sent");
	if (assertion->kind == ASSERT_REQUEST)
		return decision(explain_request(policy, &run->net, NULL, assertion->method,
		                                assertion->target, NULL)
		                        .decision.allowed,
		                "judged by the rules, not sent");
	/* A run that was asked to sign and has no key does not start. */
	if (assertion->kind == ASSERT_SIGN)
		return decision(policy->sign, "judged by the rules, not signed");
	if (assertion->kind != ASSERT_CONNECT)
		return judge_path(policy, assertion, attempt);
	if (policy->net.mode == NET_HOST)
		return decision(true, "net.mode = host");
	if (attempt->judged)
		return decision(attempt->decision != NET_REFUSED,
		                attempt->decision == NET_FAILED
		                        ? "let through, but not reachable now"
		                        : NULL);
	if (attempt->succeeded && !host_is_localhost(endpoint_of(assertion).host))
		return decision(explain_connection(policy, &run->net, NULL, assertion->target)
		                        .decision.allowed,
		                "no answer in time, so judged by the rules");
	return decision(attempt->succeeded, NULL);
}
