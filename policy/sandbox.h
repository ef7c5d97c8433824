/* The [sandbox] section of a policy: which back end builds it. */
#pragma once

#include "policy/backend.h"
#include "policy/profile/setting.h"

struct sandbox_policy {
	enum backend_id backend;
	bool nested; /* the command may build sandboxes of its own */
	struct origin nested_from;
	bool leaves_listener; /* the one seccomp listener is for the command, not the monitor */
};

extern const struct key sandbox_keys[];

/* Whether the policy's back end has a capability. */
bool sandbox_can(const struct policy *policy, enum backend_capability capability);
/* Once the layers are merged: refuse what the back end cannot enforce, and inherit the rest. */
bool sandbox_policy_finish(struct policy *policy, struct error *error);
/* Without mounts, these files of the host's are closed, so that look-ups reach the gateway. */
bool sandbox_closes_file(const struct policy *policy, const char *path);
/* Record that the back end cannot enforce the rule written at `from`, and return false. */
bool fail_unenforceable(const struct policy *policy, const struct origin *from, const char *rule,
                        struct error *error);
