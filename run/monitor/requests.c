/* The table of requests, and the callers that are connected. Runs in the monitor. */
#include "run/monitor/requests.h"

#include <sys/socket.h>

#include "base/fd.h"
#include "base/loop.h"
#include "run/features.h"

/* Half of the usual limit on open files. */
#define CALLERS_MAX 512

struct handler {
	const char *name;
	request_fn *fn;
};

struct gone_hook {
	caller_gone_fn *fn; /* NULL once forgotten */
	void *data;
};

struct caller {
	int socket;
	VEC(struct gone_hook) hooks;
};

static struct {
	const struct run *run;
	VEC(struct handler) handlers;
	size_t caller_count;
} self;

void request_register(const char *name, request_fn *fn)
{
	vec_push(&self.handlers, (struct handler){ .name = name, .fn = fn });
}

bool caller_send(struct caller *caller, const json_t *message)
{
	return control_send(caller->socket, message);
}

static bool send_reply(struct caller *caller, const char *error, json_t *fields,
                       const struct control_fds *fds)
{
	json_auto_t *reply = json_pack("{s:s, s:o}", "event", "reply", "error", json_text(error));

	json_object_update_missing(reply, fields);
	json_decref(fields);
	return control_send_fds(caller->socket, reply, fds);
}

void caller_reply(struct caller *caller, const char *error)
{
	send_reply(caller, error, NULL, NULL);
}

bool caller_reply_with(struct caller *caller, json_t *fields, const struct control_fds *fds)
{
	return send_reply(caller, NULL, fields, fds);
}

void caller_on_gone(struct caller *caller, caller_gone_fn *fn, void *data)
{
	vec_push(&caller->hooks, (struct gone_hook){ .fn = fn, .data = data });
}

void caller_forget(struct caller *caller, caller_gone_fn *fn, void *data)
{
	vec_each(hook, &caller->hooks)
		if (hook->fn == fn && hook->data == data)
			hook->fn = NULL;
}

void caller_hang_up(struct caller *caller)
{
	shutdown(caller->socket, SHUT_RDWR);
}

static void drop(struct caller *caller)
{
	loop_unwatch(caller->socket);
	close_fd(&caller->socket);
	/* By index, since a hook may add another. */
	for (size_t i = 0; i < caller->hooks.len; i++)
		if (caller->hooks.at[i].fn)
			caller->hooks.at[i].fn(caller, caller->hooks.at[i].data);
	free(caller->hooks.at);
	free(caller);
	self.caller_count--;
}

static void dispatch(struct caller *caller, json_t *message, struct control_fds *fds)
{
	const char *name = json_object_iter_key(json_object_iter(message));

	vec_each(handler, &self.handlers) {
		if (name && streq(handler->name, name)) {
			handler->fn(caller, message, fds);
			return;
		}
	}

	auto_free char *error =
		xasprintf("it takes no request '%.40s': it is inside another sandbox, or was "
	                  "started by an older sbx (" VERSION ")",
	                  name ? name : "");
	caller_reply(caller, error);
}

static void on_readable(void *data)
{
	struct caller *caller = data;
	struct control_fds fds;
	json_auto_t *message = control_receive_fds(caller->socket, &fds);

	if (message)
		dispatch(caller, message, &fds);
	else if (errno != EAGAIN)
		drop(caller);
	control_fds_close(&fds);
}

void requests_serve(int socket)
{
	if (self.caller_count == CALLERS_MAX) {
		caller_reply(&(struct caller){ .socket = socket },
		             "too many commands are connected to it; wait for some to end");
		close(socket);
		return;
	}

	struct caller *caller = xcalloc(1, sizeof(*caller));
	caller->socket = socket;
	self.caller_count++;
	loop_watch(socket, on_readable, caller);
}

static void on_call(const struct signalfd_siginfo *info)
{
	int socket = control_call_back(self.run->id, info->ssi_int, (pid_t)info->ssi_pid);

	if (socket >= 0)
		requests_serve(socket);
}

static void prepare(struct run *run)
{
	self.run = run;
	run_on_signal(CONTROL_SIGNAL, on_call);
}

const struct run_feature requests_feature = { .prepare = prepare };
