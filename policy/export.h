/*
 * A run's rules as a file that the sandbox can read, so that `sbx why` inside answers for that
 * run. It holds rules about paths and hosts, and no variable, secret or content of a file. Nothing
 * outside reads it, so a command that changes it misleads only itself.
 */
#pragma once

#include "policy.h"

#define EXPORT_FILE "/run/sbx/policy"
/* Beside it, under an agent's profile: the run's refusals, as records of a receipt. */
#define EXPORT_LOG "/run/sbx/log"
/* Names the file where there are no mounts, and so no /run/sbx. */
#define EXPORT_VARIABLE "SBX_POLICY"

/* One run as it is known inside: only the view, the drafts and the network's rules are set. */
struct exported {
	struct policy policy;
	const char *id;    /* NULL unless the run is going */
	host_rules grants; /* from `sbx grant`, and not yet expired */
	secrets secrets;   /* inside a run, only their names, hosts and requests */
};

typedef VEC(struct exported *) exported_runs;

/* `private_dir` stands in for the private folders of a run without mounts; else it is NULL. */
void export_policy(const struct policy *policy, const struct net_policy *net,
                   const char *private_dir, struct buf *out);
/* To follow that. */
void export_id(const char *id, struct buf *out);
/* To be appended to that, when a live run gets a grant. */
void export_grant(const char *rule, int64_t duration_ms, struct buf *out);
/* The same when its paths change: `policy` has them all, and they replace the earlier ones. */
void export_paths(const struct policy *policy, struct buf *out);
/* The same for a port, or with no pair for `publish = auto`. A duration of 0 is the whole run. */
void export_port_grant(bool forward, const struct port_pair *pair, int64_t duration_ms,
                       struct buf *out);
/* Inside a run: append the file's bytes. False, with errno, if it cannot be read. */
bool export_read(struct buf *out);
/* The runs in those bytes, innermost first; none if the bytes are not such a file. */
exported_runs export_parse(const struct buf *bytes);
