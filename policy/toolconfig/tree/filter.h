/* Taking the credentials out of a tree, and noting what its settings need. */
#pragma once

#include "policy.h"
#include "policy/toolconfig/tree.h"

enum finding_kind {
	FOUND_LOSS = 'A',      /* `value` is the reason */
	FOUND_EXPECTED_LOSS,   /* the same, for a key that "drop" names */
	FOUND_COMMAND,         /* the value of a "runs" key */
	FOUND_PATH,            /* of a "needs" key */
	FOUND_SERVER,          /* of a "connects" key */
	FOUND_REFERENCE,       /* `value` is a variable that the setting refers to */
	FOUND_KEY,             /* it now has the stand-in of the [secret] named `value` */
	FOUND_HEADER,          /* it now has the stand-in of a new secret named `value` */
	FOUND_HEADER_VARIABLE, /* the variable `value` goes into a header */
	FOUND_REPORTED_LOSS,   /* as FOUND_LOSS, for a key that "report" names */
};

/* No part of it is a credential. The parts that do not apply are "". */
struct finding {
	enum finding_kind kind;
	const char *name, *value;
	const char *key;          /* the setting, as a pattern for lookup_settings() */
	const char *url, *header; /* where a header's secret goes */
};

struct tree_filter {
	const struct policy *policy;
	const struct tool_settings *tool;
	struct tree_scope scope;
	/* The section by which [provider] names the settings of this file, or NULL. */
	const struct tool_settings *provider;
	bool foreign; /* a sandbox may have written the file, so it gets no secret */
};

/* Filter `root` in place, and append what was found to `findings`. */
void tree_filter_run(const struct tree_filter *filter, json_t *root, struct buf *findings);
/* Read the finding at `*at`, and move past it. False at the end, which is a NUL. */
bool finding_next(const char **at, struct finding *finding);
/* What a new secret of this name has inside. The caller frees it. */
char *finding_stand_in(const char *secret);
