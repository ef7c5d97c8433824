/*
 * Drafts: the swap, backup and temporary files that an editor keeps beside a file. They hold the
 * file's content, so they are hidden with it. Their names come from the "draft" lines of [fs].
 */
#pragma once

#include "policy.h"

/* Pure. Does `name` fit `pattern`, a glob in which "{}" stands for the name `file`? */
bool draft_matches(const char *pattern, const char *file, const char *name);
/* Fill in view.hidden_files. */
void drafts_list_files(struct view *view);
/* Do that, and add a hide rule for each draft that lies beside one now. */
void drafts_add_rules(struct policy *policy);
/*
 * The hidden file of which the real path `path` would be a draft, or NULL. It looks at names only,
 * so it also answers for a draft that appears during a run.
 */
const struct hidden_file *draft_owner(const struct policy *policy, const char *path);
