/* The user's home and sbx's own directories. The strings live until exit. */
#pragma once

#include "base/common.h"

enum own_dir {
	DIR_CONFIG, /* $XDG_CONFIG_HOME/sbx */
	DIR_STATE,  /* $XDG_STATE_HOME/sbx */
	DIR_CACHE,  /* $XDG_CACHE_HOME/sbx */
	OWN_DIRS
};

/* As the user spells it; it may pass through symlinks. */
const char *home_dir(void);
const char *home_real(void);
/* $`variable` if it is an absolute path, else ~/`fallback`. */
char *xdg_dir(const char *variable, const char *fallback);
const char *own_dir(enum own_dir which);
const char *own_dir_real(enum own_dir which);
/* Make `below` in one of sbx's directories, mode 0700, and return it as O_PATH. Dies on failure. */
int own_dir_make(enum own_dir which, const char *below);
/* The same, but returns -1 with errno set. */
int own_dir_try(enum own_dir which, const char *below);
/* The message for a failure of own_dir_try(), from errno. The caller frees it. */
char *own_dir_problem(enum own_dir which, const char *below);
/* The message with which home_dir() and its users would die. Once this is NULL, none of them does.
 */
const char *home_problem(void);
/* A file name that stands for `path`: its last part, for people, and a digest of the whole. */
char *name_for_path(const char *path);
/* `path` with the home directory as "~", for messages. */
char *path_for_user(const char *path);
