/* What the guard's files share. All of them run in the monitor. */
#pragma once

#include "git/config.h"
#include "run/monitor/dir_watch.h"
#include "work/guard.h"
#include "work/guard/vouch.h"
#include "work/scanner.h"

struct guard {
	struct run *run;
	const struct view *view;
	int64_t start; /* on the file system's clock: what has changed since is this run's doing */
	int64_t start_ms;
	struct vouch vouch;
	bool surveying; /* the command has not started, so all that is found is the user's */
	bool ending;
};

/* Work that a short run should not pay for waits this long, unless a change calls for it. */
#define GUARD_IDLE_WORK_MS 200
/* How often to look at what no watch reports. */
#define GUARD_POLL_MS 100

/* feature.c: who asks in this run. */
const struct vouch *guard_vouch(void);

/* jobs.c: what to do after a change, and in which order. */

/* The first member of a struct that lives until exit. A job looks at one thing on the host. */
struct job {
	void (*run)(const struct guard *guard, struct job *job);
	bool urgent; /* it restores a mount, so it goes before all other work */
	bool queued;
	unsigned runs; /* how often it has started */
};

void jobs_begin(const struct guard *guard);
void job_queue(struct job *job);
void job_queue_after(struct job *job, int64_t delay_ms);
/* The job that is running. */
struct job *job_current(void);
/* Have the loop turn to the folders that have changed, and to the queued jobs. */
void jobs_wake(void);
/* Run the urgent jobs now. A long job calls this as it goes. */
void jobs_catch_up(void);
/* Run jobs until none is left. */
void jobs_drain(void);

/* folders.c: the watches. */

void folders_begin(const struct guard *guard);
/*
 * Run the current job again when `dir` has one of these events, appears or is replaced. Each run
 * of a job has to ask anew, before it looks. False if `dir` is not there as a directory.
 */
bool guard_watch(const char *dir, int events);
/* After guard_watch() was false: the symlink at or above `dir` that is the cause, or NULL. */
const char *guard_link_on_the_way(const char *dir);
bool folders_have_fired(void);
/* Watch the folders that have fired again, and queue the jobs that they concern. */
void folders_refresh(void);
/* Might anything have changed since the run began? */
bool folders_may_have_changed(void);
/* Forget what is known of the folders, and queue every job that watches one. */
void folders_forget(void);

/* cover.c: the mounts over hidden and protected paths. */

/* Queue a job for each restricted path. */
void covers_begin(const struct guard *guard);
/* Init has made its mounts. */
void covers_ready(const struct guard *guard);
/* A live grant has begun or ended: drop the jobs that went with it, and add those of `plan`. */
void covers_follow_view(const struct guard *guard, const struct fs_plan *plan);
/* Look at each path again. */
void covers_recheck(void);
/* Whether `path` has a mount on it wherever the sandbox shows it. */
bool cover_is_mounted(const struct guard *guard, const char *path);
/* Protect one more real path. What is there now is judged first, unless it is `trusted`. */
void cover_protect(const struct guard *guard, const char *path, bool trusted);
/* The same for a match of the glob in `rule`. */
void cover_guard(const struct guard *guard, const struct path_rule *rule, const char *path,
                 bool trusted);
/* Whether the file at `path` is covered as the user's own. */
bool cover_expects(const char *path);
/* sbx itself has covered the file at `path` or, if none is `expected`, has removed it. */
void cover_expect(const struct guard *guard, const char *path, bool expected);
/* sbx has created the file at `path`, which had no cover for a moment. */
void cover_note_bare(const char *path);
/* The host's file at `path` has changed. */
void cover_note_change(const char *path);
/* Is the host's file at `path` a replacement that is yet to be judged? */
bool cover_is_unjudged(const char *path);
/* Name what has changed under a protection that came late. */
void covers_end(const struct guard *guard);
/* Mount, and pin the folders above. False if the path has gone, or the run has been stopped. */
bool cover_mount(const struct guard *guard, const struct mount *mount);

/* hidden.c: hidden files that the host saves, and editors' drafts of them. */

/* Whether the guard hides this path if it appears during the run. */
bool hidden_when_it_appears(const struct path_rule *rule, const char *path);
/* Queue a job for each folder in which a draft may appear. Init has made its mounts. */
void hidden_watch_drafts(const struct guard *guard);
/* The hidden file at `path`, or a draft of it, has been without its cover. */
void hidden_note_window(const char *path, bool draft);
void hidden_end(const struct guard *guard);

/* grants.c: single files that are granted, which a save on the host would leave stale. */

void grants_ready(const struct guard *guard);
/* Follow the files that live grants show in `plan`. */
void grants_follow_view(const struct guard *guard, const struct fs_plan *plan);
void grants_end(const struct guard *guard);

/* baseline.c: what is known to be the user's own, by path and content. */

/*
 * Add the file or symlink at `path`; of a folder, only its identity. If `seen` is given, nothing
 * is added if the file has changed since.
 */
void baseline_add(const char *path, const struct stat *seen);
/* Is `path` still the inode that was `seen`, with no change to it? */
bool baseline_is_same_inode(const char *path, const struct stat *seen);
/* Add what the open file holds now, as belonging at `path`. */
void baseline_add_open(const char *path, int fd);
/* Add the files beneath `path`, as far as the limits on judging a folder go. */
void baseline_add_tree(const char *path);
bool baseline_has(const char *path);
/* The same for content that lies anywhere, with the mode that git would give it. */
bool baseline_has_bytes(const char *path, mode_t mode, const struct buf *content);
/* Was anything added for `path`? */
bool baseline_has_path(const char *path);
/* The same for one entry of the git config at `path`. */
void baseline_add_entry(const char *path, const struct git_entry *entry);
bool baseline_has_entry(const char *path, const struct git_entry *entry);
/* Do the times prove that no name from `top` down to `path` has changed hands during the run? */
bool baseline_is_unmoved(const struct guard *guard, const char *top, const char *path);
/* The time from which the guard of a live run may have yet to take what its command planted. */
int64_t baseline_probation_start(int64_t run_start);
/* Is the host's file so new that a run which began before this one may have just planted it? */
bool baseline_is_on_probation(const struct guard *guard, const char *path);
/* May its content count as the user's own? Not on probation, nor in the middle of a save. */
bool baseline_may_learn(const struct guard *guard, const char *path);

/* messages.c */

void messages_begin(const struct guard *guard);
/* Record an action, and tell the user now or, if a full-screen program is running, at the end. */
void guard_tell(const char *action, const char *path, const char *format, ...) PRINTF(3);
/* The command has ended: tell what has waited, and the rest as it comes. */
void guard_stop_waiting(void);
/* Sum up the files that were too many to name. */
void messages_end(const struct guard *guard);
/* End the run, because a protection cannot be kept. */
void guard_fail(const struct guard *guard, const char *verb, const char *path);
bool guard_has_failed(void);
/* `path` for messages: from the workspace, or from the home. The caller frees it. */
char *guard_name(const struct guard *guard, const char *path);

/* new_files.c */

#define JUDGE_DEPTH_MAX 8
#define JUDGE_ENTRIES_MAX 1000

/* The hooks that git runs in a nested repository when the user works only in the outer one. */
#define UNASKED_HOOKS "post-index-change", "reference-transaction"

/* How far an old time vouches for a file of a repository that is found after the run began. */
enum age {
	AGE_IGNORED,      /* the repository was seen before, so the baseline has its files */
	AGE_NEWLY_LISTED, /* for all but what git now runs because an index lists the repository */
	AGE_LISTED,       /* an index listed it before the run */
};

/*
 * Quarantine what is at `path`, or beneath it, unless it is harmless or the user's own. True if
 * `path` is a file of the user's own: one from the baseline or history, or one that was restored.
 */
bool judge_path(const struct guard *guard, const char *path);
/* Create a file with this content, but never over one that someone has saved meanwhile. */
void put_replacement(const char *path, const struct buf *content, bool executable);
/* As judge_path(), for `name` in `dir`, which git would take as one of its own files, wherever it
 * is. */
void judge_git_path(const struct guard *guard, const char *dir, const char *name, enum age age);
/* Is this one of git's own files, which no checkout brings? */
bool guard_in_git_dir(const struct guard *guard, const char *path);
/* Could the command change the host's file at this real path? */
bool guard_is_writable(const struct guard *guard, const char *path);
/* Has the user let it, with an "unprotect" line? */
bool guard_is_unprotected(const struct guard *guard, const char *path);

/* git/nested_repos.c: repositories that appear in the workspace, which git outside would enter. */

/* For the folder of an index. nested_has_changed() finds what no watch reports. */
#define WATCH_INDEX (WATCH_CONTENT | DN_ATTRIB)

/* Queue a job for the workspace's own repository, which finds the others. */
void nested_begin(const struct guard *guard);
/* The same for each folder that a live grant makes writable. */
void nested_follow_view(const struct guard *guard);
/* Has an index been written since it was read? */
bool nested_has_changed(void);

/* git/hookspath.c: the hooks and includes that a repository's config names. */

/*
 * Protect what the config comes to name during the run. The command cannot write this config. For
 * the workspace's own repository, the `root`, follow the user's config and new symlinked hooks too.
 */
void hookspath_follow(const struct repo *repo, bool root);
/* For a config that the command can write: guard the UNASKED_HOOKS that it names now. */
void hookspath_guard_unasked(const struct guard *guard, const struct repo *repo, bool trusted);

/* git/config.c: the private copies of the repository's config. */

/* Set what git inside needs in its environment. */
void config_plan(const struct guard *guard);
/* Note the content that the copy starts with. */
void config_begin(const struct guard *guard, const struct mount *mount);
/* The host has replaced its file: bring that into the copy. */
void config_refresh(const struct guard *guard, const struct mount *mount);
/* Write back the harmless settings made inside, and name the rest. */
void config_end(const struct guard *guard);

/* crash_marker.c */

/* Record that this run is guarding, set the start time, and report what killed runs left. */
void marker_begin(struct guard *guard);
void marker_end(const struct guard *guard);
/* When a run in `workspace` was last found to have ended with its files unjudged; or 0. */
int64_t marker_last_lapse(const char *workspace);

/* changed_files.c and git/conflicts.c */

/* List the changed files that will run outside. */
void report_changes(const struct guard *guard);
/*
 * Prepare git for the restricted files in the work tree, and afterwards explain where it tripped.
 */
void git_conflicts_prepare(const struct guard *guard);
void git_conflicts_begin(const struct guard *guard);
void git_conflicts_explain(const struct guard *guard);
