/* The operations of a back end. policy/backend.h names the back ends and their capabilities. */
#pragma once

#include <dirent.h>

#include "run/backend/probe.h"
#include "run/run.h"

struct launch;

/* A mount in a sandbox that is running. */
struct live_mount {
	/* Any step of a plan. The `source` of a MOUNT_BIND is a path on the host. */
	const struct mount *mount;
	/* If set, pin each folder between this one and the mount. */
	const char *pin_below;
	/*
	 * If set, a MOUNT_BIND takes the place of the file `old`, with no moment between the two.
	 * It fails with ESTALE unless that file is shown, and its source is the file `next`.
	 */
	const struct stat *old, *next;
	/* If set, the paths start at this tree of a graft's, and not at the sandbox's root. */
	const int *tree;
};

/* A tree of the host's that enters a running sandbox whole, with the mounts in it. */
struct graft {
	const char *source, *path; /* on the host, and inside */
	mode_t mode;               /* the file type */
	bool writable;
	bool over_mounts; /* `path` leads to mounts, so what is there is covered and not moved */
	/* The paths of these start at the tree. */
	VEC(struct mount) inner;
	VEC(struct mount) kept; /* mounts beneath `path` that move into the tree, and later back */
	strings pins;

	/* The back end sets the rest. */
	struct graft_state *state; /* NULL unless it is mounted */
	int root, under;           /* the tree, and what it covers */
	char *aside;               /* the new path of something that was in the way, or NULL */
	bool still_written;        /* after `ungraft`: a file in it was open for writing */
};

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

	/*
	 * The rest reach into the running sandbox. Paths are absolute, as the command sees them,
	 * and no symlink in them is followed. Failures set errno.
	 */
	/* Like open(), and close-on-exec. */
	int (*open)(const struct run *, const char *path, int flags, mode_t mode);
	/* Make a folder and its missing parents, and return it as O_PATH. */
	int (*mkdirs)(const struct run *, const char *path, mode_t mode);
	/* NULL without CAN_REMOUNT. */
	bool (*mount)(const struct run *, const struct live_mount *);
	/* The same. If either fails and leaves a state, the sandbox is half changed and must end.
	 */
	bool (*graft)(const struct run *, struct graft *);
	bool (*ungraft)(const struct run *, struct graft *);
	/* Like socket(), in its network; non-blocking and close-on-exec. NULL without
	 * HAS_OWN_NETWORK. */
	int (*socket)(int domain, int type, int protocol);
	/* Send a signal to every process inside. */
	void (*signal_all)(const struct launch *, int signal);
};

extern const struct backend namespaces_backend, landlock_backend, inner_backend;

const struct backend *backend_of(const struct policy *policy);
/* Die at a rule of the user's that cannot be enforced. Returns the paths left unprotected. */
strings backend_check(const struct policy *policy, const struct fs_plan *plan);
/* What a sandbox with this policy cannot promise on this kernel, one sentence each. */
strings backend_gaps(const struct policy *policy);

/* The operations of the run's back end. Without mounts, paths lead into the run's `private_dir`. */
int backend_open(const struct run *run, const char *path, int flags, mode_t mode);
int backend_mkdirs(const struct run *run, const char *path, mode_t mode);
bool backend_mount(const struct run *run, const struct live_mount *live);
/* These are built on backend_open(). A final symlink is itself examined, and never listed. */
DIR *backend_list(const struct run *run, const char *path);
bool backend_stat(const struct run *run, const char *path, struct stat *st);
bool backend_is_mount(const struct run *run, const char *path);

/* `open` and `mkdirs` for a back end whose files are the host kernel's, beneath `sandbox.root`. */
int open_in_root(const struct run *run, const char *path, int flags, mode_t mode);
int mkdirs_in_root(const struct run *run, const char *path, mode_t mode);
