/*
 * The snapshot process: a confined child of the monitor that takes one snapshot, sends one report
 * and exits. So no file's content reaches the monitor's memory, and the monitor's loop goes on.
 */
#pragma once

#include "policy/fs/snapshots.h"
#include "work/snapshot.h"

/* A workspace's store is pruned to these, and to twice the size that one snapshot may have. */
#define SNAPSHOTS_KEPT_MAX 200
#define SNAPSHOTS_KEPT_MS (30 * 86400000ULL)

/* A run has deleted a great deal with this many files, or with the few if those are half of all. */
#define DELETED_MANY 100
#define DELETED_FEW 5

struct snapshot_task {
	enum snapshot_kind kind;
	const char *run;
	const struct repo *repo;
	const struct snapshot_policy *policy;
	const struct snapshot_scope *scope;
	uint32_t first, latest; /* the numbers of this run's snapshots so far, or 0 */
	/* In mid-run: wait for a change since `since_ns`, and then until now_ms() is `due_ms`. */
	int64_t since_ns, due_ms;
};

/* Small enough to pass through a pipe in one piece. */
struct snapshot_report {
	uint32_t number; /* 0 on failure */
	int error;
	int64_t began_ns; /* any later change has a ctime of at least this */
	uint64_t files, bytes, added, unread;
	uint64_t deleted, files_before; /* at the end of a run, and outside git directories */
	bool git_deleted;
	char problem[1500];
	char fix[2000]; /* may be empty */
};

struct snapshot_process {
	pid_t pid; /* 0 if there is none */
	int pipe;  /* readable once it has ended */
};

/* False, with errno set, if it cannot be started. */
bool snapshot_process_start(struct snapshot_process *process, const struct snapshot_task *task);
/* Wait for its report. */
struct snapshot_report snapshot_process_wait(struct snapshot_process *process);
/* At most once a day: remove what is too old from the stores of all workspaces. */
void snapshots_expire(void);
