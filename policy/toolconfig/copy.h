/* Making the sandbox's copy of one settings file, with the files that it names. Runs outside. */
#pragma once

#include "policy/toolconfig/named.h"

#define SETTINGS_SIZE_MAX (1 << 20)
#define SETTINGS_COPIES_MAX 256

struct copier {
	struct policy *policy;
	struct error *error; /* once it is set, nothing more is copied */
	struct writable untrusted;
	struct strmap seen; /* for path_resolve_among() */
	char *text;         /* a mapping of its own, since init inherits the heap and the stack */
};

struct copy_job {
	const struct tool_settings *tool;
	const char *source, *path; /* on the host, and inside; they must live until exit */
	const char *line;          /* of the profile, if that names the file */
	bool merged;               /* into a state */
	bool foreign;              /* a sandbox may have written it, so it brings in no file */
};

struct copier copier_open(struct policy *policy, struct error *error);
void copier_close(struct copier *copier);
/* Add the copy, and those of the files that it includes. Passes over all but a regular file. */
void copy_settings(struct copier *copier, struct copy_job job);
/* Show `content` at `path` as a copy: writable, and discarded with the run. */
struct path_rule *add_settings_file(struct policy *policy, const char *path, const char *content,
                                    const char *reason);
/* The absolute path that a word spells, or NULL. A relative one starts at `folder`, if given. */
char *path_in(const char *word, const char *folder);
