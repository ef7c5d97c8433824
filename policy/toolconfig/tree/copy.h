/* Copies that are made from a tree: those of JSON, and those that are merged into a state. */
#pragma once

#include "policy/toolconfig/copy.h"
#include "policy/toolconfig/tree.h"

#define TREE_SIZE_MAX (64 << 20)

/*
 * Filter the file at `real`, which is NULL if the host has none, and add the rules that its
 * settings need. Returns its entry in the policy's copies, or NULL if there is nothing to copy.
 */
struct settings_copy *tree_copy(struct copier *copier, const struct copy_job *job,
                                const char *real);
struct tree_scope tree_scope_of(const struct policy *policy, const struct tool_settings *tool);
/* A file's text without a byte-order mark, in a new mapping. NULL sets errno. For a child. */
char *tree_read_text(int fd, size_t limit);
