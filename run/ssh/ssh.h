/*
 * `--push` with an ssh origin. Git's ssh command inside is sbx, which calls a service with two
 * bytes: what git wants, and its protocol version. Outside, the user's own ssh runs that on the
 * repository that origin named at the start.
 */
#pragma once

#include "net/wire/push.h"
#include "run/service/service.h"

#define SSH_FETCH 'u' /* git-upload-pack */
#define SSH_PUSH 'r'  /* git-receive-pack */
/* Inside: what GIT_SSH_COMMAND would have been. */
#define SSH_OTHER_VARIABLE "SBX_SSH_COMMAND"

/* What the relay has decided. It parses the sandbox's bytes, so the monitor checks this. */
struct ssh_report {
	size_t count;
	struct net_event events[PUSH_COMMANDS_MAX];
};

extern const struct run_feature ssh_feature;
extern const struct service ssh_service;

/*
 * With the view resolved: the user's own ssh as a shell command, with options against prompts and
 * forwarding. NULL and an error if a sandbox could steer it. The caller frees it.
 */
char *ssh_command(const struct policy *policy, struct error *error);

/*
 * Inside. The arguments are the host, port and path of the URL for fetching, the same for pushing,
 * and then those that git gives ssh. A URL that is not for ssh has a dash in each place.
 */
int ssh_client(char **arguments);
/* Outside: the service's `serve` step. */
int ssh_serve(const struct run *run, void *report);
/* In a child of that: confine it, and pass standard input to `server` if the push is allowed. */
NORETURN void ssh_relay(const struct push_policy *push, int server, struct ssh_report *report);
