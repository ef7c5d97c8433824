/* A policy: every layer merged. It is built before the sandbox and lives until exit. */
#pragma once

#include "base/digest.h"
#include "git/discover.h"
#include "policy/agent/keys.h"
#include "policy/assert.h"
#include "policy/env.h"
#include "policy/fs/keys.h"
#include "policy/fs/view.h"
#include "policy/git/push.h"
#include "policy/hints.h"
#include "policy/limits.h"
#include "policy/net/keys.h"
#include "policy/owners.h"
#include "policy/sandbox.h"
#include "policy/shell/keys.h"
#include "policy/toolconfig/keys.h"

#define PROJECT_PROFILE ".sbx.ini"

/* What the command line asks for. */
struct request {
	const char *workspace;
	strings profiles;
	settings flags;
	bool no_project_profile;
	const char *shell;   /* the program to run unless a profile has a command; or NULL */
	const char *program; /* the command's first word, where that may imply a profile; or NULL */
	/* May change the workspace, once the layers are merged; or NULL. */
	void (*move_workspace)(struct policy *);
};

struct policy {
	const char *cwd, *workspace; /* real paths */
	bool workspace_implied;      /* it was not named by --workspace */
	const char *copy_of;         /* the agent's folder that the workspace stands for, or NULL */
	struct repo repo;
	const char *git_ignore;            /* the user's own ignore file */
	struct git_settings *git_settings; /* git's config, as policy/git/settings.h describes it */
	settings settings;                 /* every one applied, in order */
	strings profiles;                  /* the names and files loaded */
	const char *description, *command, *program;
	const char *worktree_setup; /* run once in a new worktree; or NULL */
	struct fs_policy fs;
	struct env_policy env;
	struct net_policy net;
	struct push_policy push;
	const struct setting *sign; /* the line that turns [git] sign on; or NULL */
	struct sandbox_policy sandbox;
	struct shell_policy shell;
	tool_list tools; /* the [settings NAME] sections */
	settings_copies copies;
	struct limit limits[LIMIT_KINDS];
	assertions assertions;
	hint_rules hints;
	struct agent_policy agents;
	struct view view;     /* the path rules, resolved against the host by view_resolve() */
	struct owners owners; /* found along with the view */
};

/* A workspace's .sbx.ini, read but not applied. */
struct project {
	const char *path;  /* NULL if there is none */
	const char *owner; /* whose trust record covers it */

	settings asks; /* the lines, its own or inherited, that do more than tighten */
	struct digest digest;
};

/* Merge the layers. NULL on any error, an untrusted .sbx.ini included. */
struct policy *policy_load(const struct request *request, struct error *error);
/* Read the workspace's .sbx.ini and check that it is valid. */
bool policy_project(const struct request *request, struct project *project, struct error *error);
/* One of its lines, for the user to judge. The caller frees it. */
char *project_line_text(const struct project *project, const struct setting *line);
/* What state and trust belong to: the repository with all its worktrees, else the workspace. */
const char *policy_owner(const struct policy *policy);
