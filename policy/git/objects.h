/* Asking git's object store one question, without running git. */
#pragma once

#include "policy/repo.h"

/* Did the repository hold exactly this file's content before `time`, in nanoseconds? */
bool repo_held_content(const struct repo *repo, const char *path, int64_t time);
