/* Finding each login's files, and starting the login process. The monitor reads none of them. */
#include "net/monitor/login_child.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/dirs.h"
#include "base/err.h"
#include "base/fd.h"
#include "base/spawn.h"
#include "net/login/main.h"
#include "policy/fs/writable.h"

#define FINISH_MS 2000

static pid_t pid;
static int control = -1;

/* Where the host keeps the file that the sandbox sees, or NULL if that is not in a state. */
static char *local_path(const struct policy *policy, const char *inside)
{
	auto_free char *real = path_real_nofollow("/", inside);
	const struct resolved_rule *base = view_decide(&policy->view, real).base;

	if (!base || base->rule->kind != PATH_STATE || streq(base->path, real))
		return NULL;
	return path_join(base->source, path_below(base->path, real));
}

static char *own_path(const struct policy *policy, const struct login *login)
{
	return store_path(policy,
	                  &(struct path_rule){ .kind = PATH_SHARED, .path = login->inside });
}

/* NULL if the sandbox could choose what the file holds, or which file sbx replaces. */
static char *host_path(const struct policy *policy, const struct login *login)
{
	struct writable writable = policy_writable(policy);
	auto_resolved struct resolved found = path_resolve(login->file);
	auto_free char *shown = path_for_user(login->file);
	struct path_decision decision = view_decide(&policy->view, found.real);
	bool seen = decision.host && decision.access >= ACCESS_READ;
	/* A workspace may be the home, where the state covers the file. */
	bool covered = decision.base && decision.base->rule->kind == PATH_STATE;

	if (writable_link(&writable, &found) || (!covered && writable_has(&writable, found.real))) {
		if (found.mode)
			say("the login in '%s' is not used, since a sandbox could change that "
			    "file; "
			    "move it out of the workspace and of what is granted",
			    shown);
		return NULL;
	}
	if (seen && found.mode)
		say("the login in '%s' is readable inside, through a grant; add: --hide %s", shown,
		    found.real);
	return xstrdup(found.real);
}

/* A file that is mostly other things, and may be large, is parsed only if it names the field. */
static const char *sign_of(const struct login *login)
{
	const char *field = login->tokens[TOKEN_ACCESS], *dot = strrchr(field, '.');
	const char *last = dot ? dot + 1 : field;

	return strings_contain(&login->ignored, "*") && !streq(last, "*") ? last : NULL;
}

static const char *rival_of(const struct net_policy *net, const struct login *login)
{
	vec_each(rule, &login->urls->rules.all) {
		struct endpoint to = (*rule)->to;

		to.port = to.port ? to.port : HTTPS_PORT;
		if (secrets_cover(&net->secrets, &to))
			return secrets_cover(&net->secrets, &to)->name;
	}
	/* A program may take a key to one host and its login to another. */
	vec_each(secret, &net->secrets)
		if (!secret->absent && !secret->remote && secret->from.file && login->from.file &&
		    streq(secret->from.file, login->from.file))
			return secret->name;
	return NULL;
}

/* Whether a program takes one or the other: they serve one host, or are one entry of a file. */
static bool are_rivals(const struct login *a, const struct login *b)
{
	const char *field = a->tokens[TOKEN_ACCESS];

	vec_each(rule, &a->urls->rules.all)
		vec_each(other, &b->urls->rules.all)
			if (streq((*rule)->to.host, (*other)->to.host))
				return true;
	return streq(a->inside, b->inside) &&
	       strncmp(field, b->tokens[TOKEN_ACCESS], strcspn(field, ".") + 1) == 0;
}

static void link_rivals(struct login_store *stores, size_t count)
{
	for (size_t i = 0; i < count; i++)
		for (size_t j = 0; j < count; j++)
			if (i != j && are_rivals(stores[i].login, stores[j].login))
				vec_push(&stores[i].rivals, &stores[j]);
}

static struct login_store locate(const struct policy *policy, const struct net_policy *net,
                                 const struct login *login)
{
	struct login_store store = {
		.login = login,
		.host = { .path = host_path(policy, login), .sign = sign_of(login) },
		.own = { .path = own_path(policy, login), .is_own = true },
		.local = { .path = local_path(policy, login->inside), .sign = sign_of(login) },
		.choices = { .path = login->choice ? local_path(policy, login->choice_file)
		                                   : NULL },
		.rival = rival_of(net, login),
	};

	vec_each(lock, &login->flocks)
		vec_push(&store.lock_files, path_real_nofollow("/", *lock));
	/* A lock beside a folder is named after where that really is. */
	vec_each(lock, &login->locks) {
		auto_free char *locked = xstrndup(
			*lock, strlen(*lock) - (has_suffix(*lock, ".lock") ? strlen(".lock") : 0));
		auto_free char *real = path_real_nofollow("/", locked);
		auto_free char *folder = path_real(locked);
		bool is_folder = store.host.path && path_below(folder, store.host.path) &&
		                 !streq(folder, store.host.path);

		vec_push(&store.lock_folders,
		         xasprintf("%s%s", is_folder ? folder : real, *lock + strlen(locked)));
	}
	return store;
}

/* Outside a state the program has the host's own file, or none that lasts. */
static void keep_relayed(const struct policy *policy, struct net_policy *net)
{
	net->logins = (logins){ 0 };
	vec_each(login, &policy->net.logins) {
		auto_free char *local = local_path(policy, login->inside);

		if (local)
			vec_push(&net->logins, *login);
	}
}

/*
 * A sandbox can make a login, so only the host's opens a host. A rule that yields is what a base
 * URL has left of one that was open anyway.
 */
static void record_login(struct net_policy *net, struct login *login, bool present, bool of_host)
{
	login->present = present;
	vec_each(rule, &login->allowed)
		if ((*rule)->yields ? present : of_host)
			net_add_rule(net, *rule);
}

void logins_predict(const struct policy *policy, struct net_policy *net)
{
	struct tokens tokens;

	keep_relayed(policy, net);
	vec_each(login, &net->logins) {
		struct login_store store = locate(policy, net, login);
		const struct login_file *file = store_find(&store, &tokens);

		record_login(net, login, file, file == &store.host);
	}
}

int login_child_start(const struct policy *policy, struct net_policy *net)
{
	int to_monitor[2], to_gateway[2];
	struct login_survey found;

	keep_relayed(policy, net);
	if (!net->logins.len)
		return -1;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, to_monitor) < 0 ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, to_gateway) < 0 ||
	    (pid = fork()) < 0)
		die_errno("cannot start the login process");
	if (pid == 0) {
		struct login_store *stores = xcalloc(net->logins.len, sizeof(*stores));

		for (size_t i = 0; i < net->logins.len; i++)
			stores[i] = locate(policy, net, &net->logins.at[i]);
		link_rivals(stores, net->logins.len);
		login_main(&net->logins, stores, to_monitor[1], to_gateway[1]);
	}
	close_fd(&to_monitor[1]);
	close_fd(&to_gateway[1]);
	control = to_monitor[0];
	if (TEMP_FAILURE_RETRY(read(control, &found, sizeof(found))) != sizeof(found))
		die("the login process could not start");
	for (size_t i = 0; i < net->logins.len; i++)
		record_login(net, &net->logins.at[i], found.present >> i & 1,
		             found.of_host >> i & 1);
	return to_gateway[0];
}

void login_child_show(void)
{
	if (control >= 0)
		send(control, "", 1, MSG_NOSIGNAL);
}

void login_child_await(void)
{
	char byte;

	if (control >= 0 && TEMP_FAILURE_RETRY(read(control, &byte, 1)) != 1)
		die("the command does not start without the stand-ins for its login");
}

void login_child_finish(void)
{
	char notice[2 * PATH_MAX];

	if (control < 0)
		return;
	shutdown(control, SHUT_WR);
	/* Its end of the socket closes when it exits. It is never killed, as it may be writing. */
	if (poll(&(struct pollfd){ control, POLLRDHUP }, 1, FINISH_MS) > 0)
		child_wait(pid);
	for (ssize_t len; (len = recv(control, notice, sizeof(notice), MSG_DONTWAIT)) > 1;)
		note("%.*s", (int)len, notice);
	close_fd(&control);
}

void logins_note_left_out(const struct policy *policy)
{
	vec_each(login, &policy->net.logins) {
		auto_free char *own = own_path(policy, login);

		if (login != login_at(&policy->net.logins, login->inside))
			continue;
		if (shared_is_unseen(own))
			note("[login %s] is left out, since net.mode = host has no gateway; to let "
			     "the sandbox read the login that was made inside, add: --set "
			     "login.%s.relay=no",
			     login->name, login->name);
		else if (sign_of(login) ? access(own, F_OK) == 0
		                        : access(own, F_OK) < 0 && access(login->file, F_OK) == 0)
			note("[login %s] is left out, since net.mode = host has no gateway; log in "
			     "inside, where the sandbox can read that login",
			     login->name);
	}
}
