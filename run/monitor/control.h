/*
 * Reaching a live run. A monitor listens nowhere: the caller listens in sbx's own folder and
 * signals the monitor, which calls back. A sandbox can do neither.
 *
 * Each message is one JSON object of at most CONTROL_MESSAGE_MAX bytes, and may carry descriptors.
 * run/monitor/requests.h has the monitor's side, and cmd/runs.h the owner's.
 */
#pragma once

#include "base/json.h"

#define CONTROL_MESSAGE_MAX 32768
#define CONTROL_FDS_MAX 8

struct control_fds {
	int at[CONTROL_FDS_MAX];
	size_t count;
};

/* In the owner's command. The connected socket, or -1 with errno set. */
int control_call(const char *id, int monitor, pid_t pid);

/* The same in steps, for a caller that cannot wait. */
struct control_call {
	int listener; /* readable when somebody has called back; -1 if there is no call */
	const char *id;
	int token;
	pid_t pid;
};

bool control_call_begin(struct control_call *call, const char *id, int monitor, pid_t pid);
/* -1 if it was not the monitor. `flags` are for accept4(). */
int control_call_accept(const struct control_call *call, int flags);
/* Wait a few seconds for the monitor. Returns like control_call(). */
int control_call_await(const struct control_call *call);
/* Stop listening, and keep errno. */
void control_call_end(struct control_call *call);

/* In the monitor: connect to whoever sent the signal with this value. Never blocks. */
int control_call_back(const char *id, int token, pid_t sender);

bool control_send(int socket, const json_t *message);
/* The descriptors stay the sender's too. `fds` may be NULL. */
bool control_send_fds(int socket, const json_t *message, const struct control_fds *fds);
/* NULL with errno set: ECONNRESET at the end, EBADMSG for anything that is not a message. */
json_t *control_receive(int socket);
/* The same, with the descriptors that came with it; none if it fails. `fds` may be NULL. */
json_t *control_receive_fds(int socket, struct control_fds *fds);
void control_fds_close(struct control_fds *fds);
/* Remove the sockets of callers that were killed. */
void control_sweep(void);
/*
 * In the monitor: remove the sockets of this run's callers that were killed before they signalled.
 * Those younger than `age_ms` may be in use. Returns whether it left any.
 */
bool control_sweep_run(const char *id, int64_t age_ms);
