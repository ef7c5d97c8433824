/* What `sbx worktree` does between making a worktree and starting the first command there. */
#pragma once

#include "cmd/cmd.h"
#include "work/worktree.h"

/* In the monitor, with the worktree open. Takes the pending steps, and dies if one fails. */
void make_ready(const struct invocation *invocation, const struct worktree *worktree);
