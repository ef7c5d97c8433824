/* Every setting that git outside would read in the workspace, in git's order. */
#pragma once

#include "git/condition.h"
#include "git/config.h"
#include "policy/error.h"

enum git_scope {
	GIT_SYSTEM,
	GIT_GLOBAL,
	GIT_REPOSITORY, /* untrusted, like all in the workspace */
	GIT_COMMAND,    /* from the caller's environment */
};

struct git_setting {
	const char *key, *value;
	const char *file; /* NULL in the environment */
	enum git_scope scope;
	int depth;            /* of includes; the settings of an included file follow the include */
	const char *included; /* the file that an include names */
	bool applies; /* at the start, the conditions above it hold, and so does an include's own */
	bool copied;  /* git inside reads it from a copy without credentials, not from `file` */
};

struct git_settings {
	VEC(struct git_setting)
	all; /* but for branch.* in the repository, of which there are many */
	struct git_context context;
	strings files;     /* the user's own, whether or not they exist */
	strings damaged;   /* those of them, and the variables, that could not be read to the end */
	bool global_moved; /* a variable puts the global config somewhere other than usual */
	bool signing;      /* the settings for signing come in */
};

/* If the user's own includes form a loop, it sets `error`, and the result is incomplete. */
struct git_settings *git_settings_read(const struct repo *repo, struct error *error);
/* The setting of `key` that counts at the start, or NULL. */
const struct git_setting *git_settings_find(const struct git_settings *git, const char *key);
/* The include by which this setting was read, or NULL. */
const struct git_setting *git_setting_includer(const struct git_setting *setting);
/* Whether a copy leaves this setting out, because it turns on signing, which could not work. */
bool git_settings_omit_signing(const struct git_settings *git, const struct git_setting *setting);
