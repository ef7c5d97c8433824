/* What a policy says about snapshots: its keys in [fs], and the folders that a run can harm. */
#pragma once

#include "policy.h"

enum snapshot_mode {
	SNAPSHOTS_NO,
	SNAPSHOTS_YES,  /* without one, the command does not start */
	SNAPSHOTS_AUTO, /* one that cannot be taken is skipped, with a message */
};

struct snapshot_policy {
	enum snapshot_mode mode;
	struct origin from; /* of the mode */
	uint64_t size_max, interval_ms;
	strings rebuildable; /* names and patterns */
	strings skip;        /* absolute paths; a symlink in the workspace is not followed */
};

struct snapshot_scope {
	const char *needless; /* why this run takes none in any mode; or NULL */
	const char *workspace;
	strings roots; /* git directories outside it that the run can change */
};

/* These two read the policy's settings anew. */
enum snapshot_mode snapshot_mode_of(const struct policy *policy, struct origin *from);
struct snapshot_policy snapshot_policy_of(const struct policy *policy);
/* It needs the view. */
struct snapshot_scope snapshot_scope_of(const struct policy *policy);

/* For the key table. They only check a line. */
bool snapshot_check_skip(struct policy *policy, const struct setting *setting, struct error *error);
bool snapshot_check_mode(struct policy *policy, const struct setting *setting, struct error *error);
bool snapshot_mode_tightens(const struct policy *policy, const struct setting *setting,
                            struct error *error);
bool snapshot_check_size(struct policy *policy, const struct setting *setting, struct error *error);
bool snapshot_check_interval(struct policy *policy, const struct setting *setting,
                             struct error *error);
bool snapshot_check_folder(struct policy *policy, const struct setting *setting,
                           struct error *error);
