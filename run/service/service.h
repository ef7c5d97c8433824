/*
 * Services: a program inside gets a byte stream to a process outside. It travels through named
 * pipes beside EXPORT_FILE, since a run without namespaces has no Unix socket to the host.
 */
#pragma once

#include "run/run.h"

/* Calls of one service at a time. A further one is refused. */
#define SERVICE_CALLS_MAX 16
/* `sbx --service NAME ARGUMENTS` inside takes the service's `client` step. */
#define SERVICE_OPTION "--service"

struct service {
	const char *name; /* of its pipe */
	/* Inside: what git or another program starts. Returns the exit status. */
	int (*client)(char **arguments);
	/*
	 * Outside, in a fresh and unconfined child of the monitor for each call. Its standard
	 * streams lead to the caller, who is distrusted and sees all that say() and die() print. It
	 * is in /, has no other descriptor and no terminal, and may block. Returns the call's exit
	 * status.
	 *
	 * Its process group is killed when it returns, the caller leaves or the run ends. Start its
	 * children with `dies_with_parent`, in case the monitor is killed. `report` is
	 * `report_size` zero bytes that the monitor shares and those children lack.
	 */
	int (*serve)(const struct run *, void *report);
	/* In the monitor, when that child has gone, even if it was killed. May be NULL. */
	void (*served)(const struct run *, const void *report);
	size_t report_size;
};

/* For a feature's `ready` step, after export_feature's. False, with errno, if there is no pipe. */
bool service_open(struct run *run, const struct service *service);
/* For its `finish` step: end the calls. It does nothing if the service is not open. */
void service_close(const struct service *service);

/*
 * Inside: call a service. Send it `first`, and then what `input` holds unless that is -1. What it
 * prints goes to `output` and to standard error. Returns its exit status; dies if there is none.
 */
int service_call(const char *name, const struct buf *first, int input, int output);
/* A shell command that takes the `client` step, less its arguments; or NULL. The caller frees it.
 */
char *service_command(const struct service *service);
