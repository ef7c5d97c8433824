/* The operations of a back end. policy/backend.h names the back ends and their capabilities. */
#pragma once

#include "run/backend/probe.h"
#include "run/run.h"

struct launch;

/* In the order of a run. All but `build` run in the monitor. */
struct backend {
	/* The back end needs this layer of the host and all later ones. */
	enum layer_id first_layer;
	/* Add a sentence for each guarantee that it gives up on this kernel. */
	void (*add_gaps)(const struct policy *, strings *gaps);
	/* Like backend_check(), but it sets the error. NULL if it can enforce any plan. */
	strings (*check)(const struct policy *, const struct fs_plan *, struct error *);
	/*
	 * After every feature's `planned` step, so with the final files and variables. May be NULL.
	 */
	void (*planned)(struct run *);
	/* Like fork(), but it dies on failure. */
	pid_t (*fork)(const struct policy *);
	/*
	 * In that child: confine it, send MESSAGE_READY and go on to init_serve(). Never returns.
	 */
	void (*build)(struct launch *);
	/* Take the descriptors that came with MESSAGE_READY. False if some are missing. */
	bool (*ready)(struct run *, const int *fds, size_t count);
	/* Send a signal to every process inside. */
	void (*signal_all)(const struct launch *, int signal);
};

extern const struct backend namespaces_backend, landlock_backend, inner_backend;

const struct backend *backend_of(const struct policy *policy);
/* Die at a rule of the user's that cannot be enforced. Returns the paths left unprotected. */
strings backend_check(const struct policy *policy, const struct fs_plan *plan);
/* What a sandbox with this policy cannot promise on this kernel, one sentence each. */
strings backend_gaps(const struct policy *policy);
