/* A policy: every layer merged. It is built before the sandbox and lives until exit. */
#pragma once

#include "policy/env.h"
#include "policy/net.h"
#include "policy/paths.h"
#include "policy/repo.h"
#include "policy/view.h"

/* What the command line asks for. */
struct request {
	const char *workspace;
	strings profiles;
	settings flags;
	bool no_project_profile;
};

struct policy {
	const char *cwd, *workspace; /* real paths */
	struct repo repo;
	settings settings; /* every one applied, in order */
	strings profiles;  /* the names and files loaded */
	const char *description, *command;
	struct fs_policy fs;
	struct env_policy env;
	struct net_policy net;
	struct view view; /* the path rules, resolved against the host by policy_resolve() */
};

/* Merge the layers. Dies on any error, an untrusted .sbx.ini included. */
struct policy *policy_load(const struct request *request);
/* Fill in the view. Path rules added after this have no effect. */
void policy_resolve(struct policy *policy);
