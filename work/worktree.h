/*
 * A git worktree for each agent. On the host it is an ordinary linked worktree. Inside, its git
 * directory is a private repository that borrows the shared objects read-only, and sbx carries
 * verified commits from there to the one branch that the worktree owns.
 */
#pragma once

#include "run/run.h"

/* Added to a checkout's path, it names the folder of its worktrees. */
#define WORKTREES_SUFFIX ".worktrees"

#define WORKTREE_BRANCHES "refs/heads/sbx/"

/* Real paths. Any of them may be missing on the host. */
struct worktree {
	struct repo source; /* the checkout that sbx was started in */
	const char *name;
	const char *branch;  /* refs/heads/sbx/NAME */
	const char *saved;   /* refs/sbx/NAME/, for work that is not on the branch */
	const char *path;    /* ../REPO.worktrees/NAME */
	const char *git_dir; /* the host's record of it; NULL if there is none */
	const char *state;   /* sbx's own files about it */
	const char *private; /* in `state`: the git directory that the sandbox sees and writes */
};

struct worktree_status {
	char *ahead; /* commits that the source's HEAD lacks, in decimal; NULL if unknown */
	enum {
		FILES_CLEAN,
		FILES_DIRTY,
		FILES_UNKNOWN
	} files;
	bool running;
	char *inside; /* the branch that git inside is on; NULL if it is on none, or has never run
	               */
};

/* A branch that was made or moved inside, beside the worktree's own. */
struct side_branch {
	char *name;
	char *ref;      /* where the repository holds it, verified, or will */
	bool delivered; /* `ref` is up to date */
	char *command;  /* makes it a branch of the repository; NULL if it is one already */
};

typedef VEC(struct side_branch) side_branches;

/* The names of the worktrees that exist, sorted. */
strings worktree_names(const struct repo *source);
/* Name each branch that is checked out, though not among `names`. False if there is none. */
bool worktree_report_strays(const struct repo *source, const strings *names);
/* Work out the paths, and create nothing. Dies if the name is not valid. */
struct worktree worktree_find(const struct repo *source, const char *name);
/* Create what is missing, and count as running in it until exit. `from` may be NULL. */
void worktree_open(struct worktree *worktree, const char *from);
/*
 * Pick up what a killed run left, as a run does first. A run that this process forks cannot: it
 * takes its parent for another run in the worktree, whose locks in git's directory must stay.
 */
void worktree_tidy(const struct worktree *worktree);
/* The feature that turns a policy for the worktree's path into one for the agent. */
const struct run_feature *worktree_feature(const struct worktree *worktree);
struct worktree_status worktree_status(struct worktree *worktree);
/* Call after worktree_status(). `sbx` is how a command for this repository starts. */
side_branches worktree_side_branches(const struct worktree *worktree, const char *sbx);
/* Dies, with nothing removed, if work would be lost and `force` is not set. */
void worktree_remove(struct worktree *worktree, bool force);
