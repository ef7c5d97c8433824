/*
 * The file system as the sandbox will see it: each path rule resolved against the host, and the
 * one function that decides from them. The mount plan and `sbx why` both come from view_decide().
 */
#pragma once

#include "base/path.h"
#include "git/index.h"
#include "policy/backend.h"
#include "policy/fs/keys.h"

/* One rule at one real path. */
struct resolved_rule {
	const struct path_rule *rule;
	const char *path;
	size_t len;         /* of `path` */
	mode_t mode;        /* the file type; 0 for a restriction on what does not exist */
	const char *source; /* what is mounted, if it is not the host's `path` */
	bool link;    /* a symlink on the way to a restricted path, which must not be replaced */
	bool missing; /* the host has nothing at `path`, where something else is to be shown */
	bool unreachable; /* a restricted path behind a folder that cannot be searched */
	size_t order;
	size_t outer; /* 1 + the index of the last earlier rule that contains it, or 0 */
	struct index_stamp tracked; /* of a hidden file: what git's index says of it */
	/* Of a masked file: what is shown in its place, or else why nothing can be. */
	const char *copy, *obstacle;
};

/* A hidden file, present or not, in a folder that the sandbox sees. See policy/fs/find/drafts.h. */
struct hidden_file {
	const char *dir, *path;
	const struct path_rule *rule;
	bool exists; /* when the run began */
	bool link;   /* a symlink to the file */
};

/* An "overlay" rule that cannot be carried out here. The view has what stands in for it. */
struct lost_overlay {
	const char *path;
	const struct path_rule *rule;
	const char *reason;
};

struct view {
	VEC(struct resolved_rule) places;     /* parents first */
	VEC(struct link) links;               /* symlinks on the way to grants */
	VEC(struct hidden_file) hidden_files; /* those of one folder are adjacent */
	VEC(struct lost_overlay) lost_overlays;
	strings cleaned;    /* the paths of overlays that were left off for an "overlay-cleaner" */
	strings lost_links; /* links on PATH that were not followed */
	enum backend_id backend;
	bool inside; /* it was read within its own run, where the host cannot be examined */
	bool held;   /* writes to the host's files wait for review, so protection can wait too */
};

enum access {
	ACCESS_ABSENT,
	ACCESS_HIDDEN,
	ACCESS_READ,
	ACCESS_OVERLAY, /* a write succeeds, and leaves the host's file as it was */
	ACCESS_WRITE
};

struct path_decision {
	enum access access;
	bool host;                        /* the host's own file is there, not a private one */
	const struct resolved_rule *base; /* the rule that says what is there; NULL if none does */
	const struct resolved_rule *by;   /* the rule that decided: `base`, or a restriction */
	const struct resolved_rule *hide, *protect; /* those that cover the path, deciding or not */
	/* The guard that covers it. `protect` is the same, unless a "protect" rule covers it too.
	 */
	const struct resolved_rule *guard;
};

/* Fill in the policy's view. Fails if a grant is missing or unsafe. */
bool view_resolve(struct policy *policy, struct error *error);
/*
 * Resolve one more rule, which must live until exit, into a copy of the policy's view. On an error
 * `view` is as it was. The arrays of the old view are never changed or freed.
 */
bool view_add(struct view *view, const struct policy *policy, const struct path_rule *rule,
              struct error *error);
bool view_add_all(struct view *view, const struct policy *policy, const struct path_rule *rules,
                  size_t count, struct error *error);
/* Where the cache, state or shared file of this rule is kept. */
char *store_path(const struct policy *policy, const struct path_rule *rule);
/* Pure. Put the places in order, and add those that only lead to others. */
void view_arrange(struct view *view, const char *home);
/* Pure. `path` is a real path. */
struct path_decision view_decide(const struct view *view, const char *path);
/* The same without a search, for the path of one of the view's own places, and for its folder. */
struct path_decision view_decide_at(const struct view *view, const struct resolved_rule *place);
struct path_decision view_decide_above(const struct view *view, const struct resolved_rule *place);

/* A file of this ending beside a common copy says that no sandbox has read the tokens in it. */
#define SHARED_UNSEEN ".unseen"
bool shared_is_unseen(const char *common);
