/*
 * sbx's own git, run on the host. It comes from the system's folders, gets a fresh environment,
 * and runs no hook, filter, monitor, driver or unasked transport, whatever any config says.
 *
 * Two things are left to the caller. Name only a git directory whose config no sandbox can write.
 * And keep git out of nested repositories, whose config a sandbox may have written: give `status`
 * and the diff commands --ignore-submodules=dirty.
 *
 * `git config` lists what turns those programs off, core.hooksPath included, as the scope
 * "command".
 */
#pragma once

#include "base/mem.h"
#include "git/refs.h"

/* A list of words that ends with NULL. */
#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Git gets 2 GiB of memory, and may write no file over 1 GiB unless `file_max` is one of these. */
#define GIT_INDEX_MAX ((uint64_t)256 << 20)
#define GIT_CONTENT_MAX ((uint64_t)16 << 30)

struct git {
	const char *git_dir;     /* absolute; NULL for a command that needs no repository */
	const char *work_tree;   /* absolute; only for a command that reads or writes its files */
	const char *index;       /* absolute; an index file other than the git directory's own */
	const char *objects;     /* absolute; likewise, another object store */
	const char *protocols;   /* the transports that it may use, as in GIT_ALLOW_PROTOCOL */
	const char *const *env;  /* more NAME=VALUE, from WORDS() */
	const struct buf *input; /* standard input, which is otherwise empty */
	int input_fd, output_fd; /* if not 0, these stand for `input` and for `output` */
	unsigned seconds;        /* the time limit; 0 means ten minutes */
	uint64_t file_max;
	/* The real folders beneath which it may write, from WORDS(). Landlock refuses the rest. */
	const char *const *writes;
	/*
	 * A git that writes is left to finish when sbx is told to end, and sbx waits for it. Set
	 * this if it writes only what sbx will throw away: it is then killed, like one that only
	 * reads.
	 */
	bool writes_drafts;
};

/*
 * Run git to its end and return its exit status, or -1 if it could not run or was killed. What it
 * prints is appended to `output`, which may be NULL.
 */
int git_run(const struct git *git, const char *const *args, struct buf *output);
/* Start a git that only reads, with `socket` for its input and output. The caller ends it. */
pid_t git_start(const struct git *git, const char *const *args, int socket);
/* What git printed, without the last newline; NULL if it failed. The caller frees it. */
char *git_text(const struct git *git, const char *const *args);
/* Add the refs that match `patterns`, as for `git for-each-ref`, however git stores them. */
bool git_list_refs(const char *git_dir, const char *const *patterns, ref_list *list);
/*
 * Git writes through symlinks, and a sandbox may have left one. False, with git_error(), if one is
 * on the way to any of `names` in `dir`, or is directly in a folder that they name. One that comes
 * after this check still cannot lead out of `writes`.
 */
bool git_may_write(const char *dir, const char *const *names);
/* Why the last call failed, in git's words where it gave any. */
const char *git_error(void);
/* Set git_error(), for a step that fails between calls of git. Returns false. */
bool git_fail(const char *format, ...) PRINTF(1);
/* Step through output whose fields end with a NUL, as under -z. Past the end they are empty. */
const char *next_field(const struct buf *output, size_t *at);
