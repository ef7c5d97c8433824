/* The [agent PROGRAM] sections: where a coding agent reads instructions and keeps conversations. */
#pragma once

#include "policy/profile/setting.h"

/* In a "history" line, this stands for a conversation's id. */
#define ID_MARK "{id}"

struct agent {
	const char *program;
	settings instructions;    /* the first that applies is used */
	const char *history;      /* an absolute pattern for the files of conversations, or NULL */
	const char *history_from; /* the host's twin of the state that holds them, or NULL */
	const char *memory;       /* a pattern from the folder of a conversation, or NULL */
	const char *folder_key;   /* the JSON key whose value is a conversation's folder, or NULL */
	const char *id_key;       /* the same for its id, if the name has only the start of that */
	strings resume, one_shot; /* arguments of the program */
	strings own_work, records; /* paths in a state; see work/setup_copy.h */
	/* What policy/agent/instructions.c shows in place of one of `instructions`, or NULL. */
	struct buf *told;
};

struct agent_policy {
	VEC(struct agent) all;
	const struct origin *import; /* the line that asks for the project's history, or NULL */
};

extern const struct key agent_keys[];

/* The apply() of [fs] history. */
bool agent_set_import(struct policy *policy, const struct setting *setting, struct error *error);
