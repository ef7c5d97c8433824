/* What git's config keys mean for a sandbox. Keys are in the form of `git config --list`. */
#pragma once

#include "git/config.h"

/* The git commands that make commits. */
#define GIT_COMMITTING "commit merge rebase cherry-pick revert am"

/* Set beside an `origin` that a sandbox added, until the user has agreed to push there. */
#define ORIGIN_UNCONFIRMED "remote.origin.sbx-unconfirmed"

enum git_key_class {
	/* What the value is. */
	GIT_KEY_INCLUDE = 1 << 0,  /* the path of more config */
	GIT_KEY_FILE = 1 << 1,     /* the path of another file or folder that git reads */
	GIT_KEY_COMMAND = 1 << 2,  /* a shell command */
	GIT_KEY_FILTER = 1 << 3,   /* the command of a clean or smudge filter */
	GIT_KEY_SIGNING = 1 << 4,  /* whether to sign */
	GIT_KEY_TRACKING = 1 << 5, /* a branch's upstream, which git deletes with the branch */

	/* What a sandbox may set. A key that is not inert is assumed to run a program. */
	GIT_KEY_INERT = 1 << 6,        /* names no program and no other config */
	GIT_KEY_WRITTEN_BACK = 1 << 7, /* inert, and set by ordinary work, so copied to the host */
	GIT_KEY_ON_REQUEST = 1 << 8,   /* a nested repository's is unused by git in the outer one */

	/* What a sandbox may see. */
	GIT_KEY_CREDENTIAL = 1 << 9, /* holds one, or leads to one or to a server of the host's */
	GIT_KEY_NO_CREDENTIAL = 1 << 10, /* an exception to a wider GIT_KEY_CREDENTIAL pattern */
	/* In these a word such as "token" is no sign of a secret, since the user chooses: */
	GIT_KEY_FREE_NAME = 1 << 11,       /* all of the key after its section */
	GIT_KEY_FREE_SUBSECTION = 1 << 12, /* the middle of the key */
	GIT_KEY_FREE_TEXT = 1 << 13,       /* the value, which is a format or a pattern */

	/* The config of a worktree's private git directory. */
	GIT_KEY_HOST_LAYOUT =
		1 << 14, /* describes the host's directory, so it is not copied there */
	GIT_KEY_PRIVATE_LAYOUT = 1
	                         << 15, /* is set anew for each run, as no other value would work */

	/* Emptied for the git that sbx runs on the host, which could otherwise start a program. */
	GIT_KEY_DISABLED = 1 << 16,
};

struct git_key {
	const char *pattern; /* starts with a letter; a star matches dots too */
	unsigned classes;
	const char *commands; /* see git_commands_using() */
};

/*
 * Sorted by first letter, and ends with a row that has no pattern. A key has the classes of every
 * row that it matches.
 */
extern const struct git_key git_keys[];

/* Whether the key is in any of `classes`, a set of enum git_key_class. */
bool git_key_is(const char *key, unsigned classes);
/*
 * The git commands that a GIT_KEY_FILE or GIT_KEY_SIGNING key matters to, between spaces; NULL for
 * any.
 */
const char *git_commands_using(const char *key);
/* The shell command that a setting holds, or NULL if it is no such setting. */
const char *git_command_of(const char *key, const char *value);
