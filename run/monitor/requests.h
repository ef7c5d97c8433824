/*
 * What a live run's owner can request of its monitor. A feature registers a handler by name, and
 * the first member of a message names its request:
 *
 *	request_register("pause", on_pause);                  in a step up to `ready`
 *	ask_run(socket, json_pack("{s:b}", "pause", true));   in cmd/; see cmd/runs.h
 *
 * Older monitors look for `grant`, `watch` and `answer` anywhere in a message, so no other request
 * has a member with one of those names. Nothing here blocks: a caller that does not read loses
 * messages. Requests are served from the command's start until its end.
 */
#pragma once

#include "run/monitor/control.h"

/* One connection from the owner. It stays valid until the functions of caller_on_gone() return. */
struct caller;

/*
 * It may reply at once or later. It keeps a descriptor with take_fd(); the others are closed, and
 * the message is released, when it returns.
 */
typedef void request_fn(struct caller *caller, const json_t *message, struct control_fds *fds);
typedef void caller_gone_fn(struct caller *caller, void *data);

/* `name` must live until exit. */
void request_register(const char *name, request_fn *fn);

/* Send {event: "reply", error}. NULL means that it was done. */
void caller_reply(struct caller *caller, const char *error);
/* The same for a request that was done, with more members, which this releases, and descriptors. */
bool caller_reply_with(struct caller *caller, json_t *fields, const struct control_fds *fds);
/* Send any message, which should have an `event`. False if the caller has gone or is not reading.
 */
bool caller_send(struct caller *caller, const json_t *message);

/* Call `fn` once when the connection closes. Whoever keeps a caller must ask for this. */
void caller_on_gone(struct caller *caller, caller_gone_fn *fn, void *data);
/* Take that back, for `data` that is about to be freed. */
void caller_forget(struct caller *caller, caller_gone_fn *fn, void *data);
/* Close the connection. What was sent can still be read. The loop's next step finds it gone. */
void caller_hang_up(struct caller *caller);

/* Serve a connected socket that does not block, and own it. */
void requests_serve(int socket);
