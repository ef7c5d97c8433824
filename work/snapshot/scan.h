/* The first half of taking a snapshot: finding what has changed, without reading any file. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/strmap.h"
#include "work/snapshot/internal.h"

/* As the depth of an entry's content id: it has yet to be read. */
#define DEPTH_PENDING UINT8_MAX

/* A work tree, and the folders in which its index has files. */
struct work_tree {
	char *top;
	bool loaded, known; /* whether reading the index was tried, and whether it worked */
	struct strmap folders;
};

/* A folder that the scan has entered. */
struct scanned {
	struct scanned *parent;
	struct snapshot_entry *entry; /* its own, among its parent's entries */
	struct snapshot_entry old;    /* the same in the base snapshot; mode 0 if there is none */
	char *path;
	const char *root;
	int depth, fd;
	bool in_git_dir;
	struct work_tree *work_tree, own_work_tree; /* the innermost around it, or NULL */
	struct snapshot_folder entries;
	VEC(struct scanned *) folders;
	atomic_bool changed;    /* it or something beneath must be stored again */
	_Atomic uint64_t bytes; /* of all files beneath; kept only just below a root */
};

struct scan {
	const struct snapshot_store *store;
	const struct snapshot_request *request;
	const struct snapshot *base; /* whose stat data is believed, or NULL */
	const struct snapshot *like;
	bool check_presence; /* objects of the base may be missing */
	const char *state_dir;

	struct scanned top; /* its entries are the roots */
	_Atomic uint64_t entries, files, bytes, unread;
	atomic_int error; /* the first errno, which ends the scan; EFBIG past a limit */

	pthread_mutex_t mutex; /* for what follows */
	pthread_cond_t wake;
	VEC(struct scanned *) queue;
	size_t threads, busy;
	strings left_out;

	pthread_mutex_t index_mutex; /* for the work trees */
};

/* Fill `top`. The caller has set the fields above it, and zeroed the rest. */
void scan_run(struct scan *scan);
void scan_free(struct scan *scan);
#define auto_scan __attribute__((cleanup(scan_free)))

/* Open a file or folder for reading, without following a link, blocking or moving its access time.
 */
int scan_open(int dir, const char *name, int flags);
/* Fill in an entry's stat data, and make it SNAPSHOT_SPECIAL if it is. `name` may be "". */
bool scan_stat(int dir, const char *name, struct snapshot_entry *entry, uint64_t *bytes);
/* After a failure with errno: drop the entry if it has vanished, or else record it as unread. */
void scan_give_up(struct scan *scan, struct snapshot_entry *entry);

/* rebuildable.c */

/* Note whether a folder, now listed, is a git directory or the top of a work tree. */
void note_repository(struct scan *scan, struct scanned *folder);
/* Is the folder `path`, which lies in `parent`, to be left out? */
bool is_rebuildable(struct scan *scan, const struct scanned *parent, const char *path);
void work_tree_free(struct work_tree *tree);
