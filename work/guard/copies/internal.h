/*
 * What the files on private copies share. All of them run outside the sandbox.
 *
 * A run locks one slot, copies/WORKSPACE/N in sbx's state. A slot outlasts the run, so the next
 * start copies only what has changed. It has:
 *
 *	lock     the id of the run that is using it or was killed, and a NUL; between runs, a NUL
 *	record   RECORD_HEADER, the workspace, and a row for each name; each ends with a NUL
 *	tree/    the copies, at their paths from the workspace
 *	draft    a file on its way into a copy, or one that is being judged
 *
 * A row is "BASE KEPT HOST-STAMP COPY-STAMP PATH", as in `struct node`.
 */
#pragma once

#include "base/copy.h"
#include "base/fd.h"
#include "work/guard/copies.h"
#include "work/guard/internal.h"

#define RECORD_HEADER "sbx-copies 1\n"
/* A larger file is not carried either way. */
#define CARRIED_SIZE_MAX (64 << 20)
#define CARRIED_DEPTH_MAX 64
/* Of drafts in the host's folders. The guard lets such a name stay, since nothing runs it. */
#define DRAFT_SUFFIX ".sbx-restoring"

enum {
	IS_ABSENT = '\0',
	IS_FOLDER = 'd',
	IS_FILE = 'f',
	IS_PROGRAM = 'x',
	IS_LINK = 'l',
	IS_OTHER = 'o',       /* unreadable, too large, or a special file */
	IS_MOUNT_POINT = 'm', /* only as a base: the copy has an empty stand-in */
};

/* One of the letters above, and the digest of any content. */
struct version {
	char text[66];
};

/* A file with the same stamp has not been touched. All zero matches nothing. */
struct stamp {
	unsigned long long inode;
	long long changed;
};

/* What one side had at a name when it was last looked at. */
struct sighting {
	struct version version;
	struct stamp stamp;
};

/* A file that has been read, so that it can no longer change. */
struct capture {
	struct version version;
	struct stat st;
	struct buf bytes;
};

/* A name in a guarded folder, or such a folder itself. It lives until exit. */
struct node {
	struct job job;   /* a folder's */
	const char *path; /* on the host */
	struct copied_folder *folder;
	VEC(struct node *) children;
	struct version base; /* what both sides last had in common */
	struct version kept; /* the copy's, if it differs only in what stays with the sandbox */
	struct sighting host, copy;

	/* For this run alone. */
	VEC(struct version) known;
	struct version refused;  /* content for which nothing vouches */
	struct version settling; /* a change that has been waiting since `settling_since` */
	int64_t settling_since;
	ino_t mounted;    /* the host's inode, if something else than the copy is mounted here */
	bool made_inside; /* the host did not have it before */
	bool suspect;     /* the host's has changed in a folder that was once exposed */
	bool watched, complained;
};

struct slot {
	char *dir, *tree;
	const char *workspace;
	int fd, lock;
	struct strmap by_path;
	VEC(struct node *) nodes;
	bool unsaved;
};

struct copied_folder {
	struct job job;
	const char *path;
	struct slot *slot;
	struct node *root;                        /* NULL until it has a copy */
	VEC(const struct resolved_rule *) places; /* the restrictions at and in it */
	strings real;  /* what is mounted from the host within the copy */
	bool exposed;  /* the command has had the host's folder, and may still hold it open */
	bool regained; /* it was exposed, and nothing was found to hold it open any more */
	unsigned late_mounts;
	bool leftover; /* a change has not reached the host */
	bool emptied;  /* a deletion has reached the host */
	bool unmountable;
	int64_t last_change, quiet_since; /* of a new folder: by the file system, and by now_ms() */
};

static inline bool same_version(const struct version *a, const struct version *b)
{
	return streq(a->text, b->text);
}

static inline char kind_of(const struct version *version)
{
	return version->text[0];
}

static inline bool has_content(const struct version *version)
{
	return version->text[0] && version->text[1];
}

/* files.c: one name on one side. A `dir` of -1 stands for a folder that is not there. */

/* Bring `seen` up to date. The content is read only if the stamp has changed. */
void side_look(struct file_at file, struct sighting *seen);
void capture_take(struct file_at file, struct capture *capture);
/* Set the version, after `bytes` have been changed. */
void capture_digest(struct capture *capture);
void capture_free(struct capture *capture);
#define auto_capture __attribute__((cleanup(capture_free)))
/* Make the file or symlink, which must not exist. */
bool capture_write(const struct capture *capture, struct file_at to, bool durably);
/*
 * Give `path` the content of `next`, if it still has the version `old`; otherwise ESTALE. A reader
 * sees one of the two whole. The draft is made in `drafts`, or if that is -1 beside the file.
 */
bool side_replace(const char *path, const struct version *old, const struct capture *next,
                  int drafts);

/* slot.c */

/* Lock a free slot for the run `id`. NULL, with errno set, on failure. */
struct slot *slot_take(const char *workspace, const char *id);
struct node *slot_node(struct slot *slot, const char *path);
/* Where the copy of the host's `path` is. The caller frees it. */
char *slot_path(const struct slot *slot, const char *path);
/* Add a child for each name in `dir`, which may be NULL. */
void slot_list(struct slot *slot, struct node *node, DIR *dir);
bool slot_save(struct slot *slot);
/* Is another run at work in this workspace? */
bool slot_has_neighbours(const struct slot *slot);
/* Hold each change beneath `node` that is only in the copy, and take it out of the copy. */
bool slot_hold_changes(struct slot *slot, struct node *node, const struct guard *guard);
/* Unless `whole`, the next run takes it for a killed run's. */
void slot_release(struct slot *slot, bool whole);

/* mounts.c */

/* Whether the plan mounts something else at `path`, rather than only making it read-only. */
bool plan_replaces(const struct guard *guard, const char *path);
bool folder_is_exposed(const struct guard *guard, struct copied_folder *folder);

/* sync.c */

enum sync_stage {
	SYNC_PLANNING, /* before the mounts: only the copy changes, and nothing is parsed */
	SYNC_WHOLE,    /* all of the folder, at once */
	SYNC_SETTLING, /* the same, and no change has to last a while first */
	SYNC_WATCHING, /* each subfolder in a job of its own */
};

void sync_folder(const struct guard *guard, struct copied_folder *folder, enum sync_stage stage);

enum treatment {
	TREAT_PASS,
	TREAT_GUARD,
	TREAT_PROTECT, /* the host's changes show inside, and none goes the other way */
	TREAT_HIDE,    /* nothing goes either way */
};

/* One comparison of a folder. */
struct pass {
	const struct guard *guard;
	struct copied_folder *folder;
	enum sync_stage stage;
};

/* One name on both sides. */
struct pair {
	struct node *node;
	struct file_at host, copy;
	enum treatment treatment;
	int depth;
};

/* names.c */

enum treatment treatment_of(const struct pass *pass, const char *path);
/* Must the change to a file of this `kind` be vouched for before the host gets it? */
bool needs_vouching(const struct pass *pass, const struct pair *pair, char kind);
/* Is the host's own to be mounted within the copy? */
bool stays_real(const struct pass *pass, const struct pair *pair);
/* Whether a profile names keys of the file at `path` that stay with the sandbox. */
bool has_private_keys(const struct policy *policy, const char *path);

/* carry.c */

/* Both sides have just been looked at: carry the change over, hold it, or leave it for later. */
void reconcile(const struct pass *pass, const struct pair *pair);
/* `kept` may be NULL. */
void set_base(const struct pass *pass, struct node *node, const struct version *base,
              const struct version *kept);
/* Tell the user, once, of the failure in errno. */
void complain(const struct pass *pass, struct node *node, const char *side);
/* Has the host had this version while the command was kept out? */
bool sync_knows(const struct node *node, const struct version *version);
