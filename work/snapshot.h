/*
 * Snapshots of a workspace, kept by content in sbx's state, where only their owner can read them.
 * Taking one follows no symlink, enters no mount, runs nothing and changes nothing in the
 * workspace.
 *
 * Private files pass through the caller's memory, so a process that will fork a sandbox does this
 * work in a child. To read files of mode 0, call override_own_modes() first.
 *
 * Nothing here prints or dies. A failure sets errno, and snapshot_error() has a sentence for it.
 * EBADMSG means that the store is damaged.
 */
#pragma once

#include <time.h>

#include "base/digest.h"
#include "base/mem.h"

#define SNAPSHOTS_DIR "snapshots"
#define SNAPSHOT_DEPTH_MAX 200
#define SNAPSHOT_ENTRIES_MAX 2000000
/* However full the store is, it keeps what an undo of this many of the latest runs needs. */
#define SNAPSHOT_RUNS_KEPT 3

/* The note of a run with a private repository, which cannot itself write the shared one. */
#define SNAPSHOT_NOTE_PRIVATE "private-repository"

enum snapshot_kind {
	SNAPSHOT_BEFORE,
	SNAPSHOT_DURING,
	SNAPSHOT_AFTER,
	SNAPSHOT_UNDO, /* before an undo */
};

/* An entry that is not stored has a name and a type, but no content. An undo must leave it. */
enum snapshot_state {
	SNAPSHOT_STORED,
	SNAPSHOT_LEFT_OUT, /* a folder that can be rebuilt */
	SNAPSHOT_SPECIAL,  /* a socket, pipe or device, another mount, or sbx's own state */
	SNAPSHOT_UNREAD,   /* it could not be read, or is a folder below SNAPSHOT_DEPTH_MAX */
};

/* Equal content has equal ids, in every store. */
struct snapshot_id {
	uint8_t digest[SHA256_SIZE];
	uint8_t depth; /* how many lists of chunks lie between the digest and the content */
};

struct snapshot_entry {
	const char *name; /* for a root, its absolute path */
	mode_t mode;      /* type and permissions */
	enum snapshot_state state;
	uint32_t links; /* above 1, files with the same `inode` and `content` are hard links */
	uint64_t inode;
	uint64_t size; /* of a file or a symlink's target; 0 for a folder */
	struct timespec mtime, ctime;
	struct snapshot_id content; /* for a folder: of all names, modes and content beneath it */
	struct snapshot_id listing; /* for a folder: the same, with times and inodes */
};

/* A folder's entries, in the order of strcmp(). All zero is empty. */
struct snapshot_folder {
	struct snapshot_entry *at;
	size_t len, cap;
	struct buf names;
};

struct snapshot {
	uint32_t number; /* from 1; later snapshots have higher ones */
	enum snapshot_kind kind;
	const char *run, *note; /* as they were given, or "" */
	struct timespec time;   /* when taking it began */
	uint64_t files, bytes; /* the files and symlinks that it holds, and their size less holes */
	uint64_t added;        /* the bytes that it added to the store */
	uint64_t unread;       /* how many entries are SNAPSHOT_UNREAD */
	strings left_out;      /* the absolute paths of the first 1,000 SNAPSHOT_LEFT_OUT folders */
	strings rebuildable, skip;    /* as they were given */
	struct snapshot_folder roots; /* a root that did not exist is missing */
};

/* Oldest first. The snapshots live until their store is closed. */
typedef VEC(const struct snapshot *) snapshot_list;

struct snapshot_store;

/*
 * The store of the workspace with this real path. It is never NULL: if there is none yet, it is
 * empty, and the first snapshot makes it. If it cannot be read, snapshot_error() is not NULL.
 * What it lists stays readable until it is closed, whatever other processes prune.
 */
NEVER_NULL struct snapshot_store *snapshot_open(const char *workspace);
void snapshot_close(struct snapshot_store **store);
#define auto_snapshots __attribute__((cleanup(snapshot_close)))
/* The latest failure, or NULL. */
const char *snapshot_error(const struct snapshot_store *store);
/* As of opening, or of the latest snapshot_take() or snapshot_prune(), which change the list. */
const snapshot_list *snapshot_all(const struct snapshot_store *store);
/* NULL if there is none of that number. */
const struct snapshot *snapshot_numbered(const struct snapshot_store *store, uint32_t number);
/* How many files of the store are damaged. Their snapshots are not listed. */
size_t snapshot_damaged(const struct snapshot_store *store);
const char *snapshot_kind_name(enum snapshot_kind kind);

struct snapshot_request {
	enum snapshot_kind kind;
	const char *run;  /* the run's id */
	const char *note; /* any text of the caller's, up to 1 MiB, or NULL */
	strings roots;    /* real paths of folders to store beside the workspace */
	/*
	 * Folders to leave out, as for fnmatch(): a name at any depth or, with a slash, a path from
	 * the root. They do not apply in a git directory, to a repository, or where git tracks a
	 * file.
	 */
	strings rebuildable;
	strings skip; /* real paths to pass over as SNAPSHOT_SPECIAL, beside sbx's state */
	/*
	 * Nor to a folder that this snapshot holds, since the index that told may be gone. An undo
	 * gives its target. The default is the run's SNAPSHOT_BEFORE.
	 */
	const struct snapshot *like;
	uint64_t bytes_max;   /* of all its files; 0 for no limit, on entries either */
	bool only_if_changed; /* if nothing differs from the run's latest snapshot, return that */
};

/*
 * Take a snapshot, after any that another process is taking. On failure it returns NULL and the
 * store is as before. EFBIG: past `bytes_max` or SNAPSHOT_ENTRIES_MAX, which is found before
 * anything is copied; the sentence then names the largest folders, and no fix.
 */
const struct snapshot *snapshot_take(struct snapshot_store *store,
                                     const struct snapshot_request *request);

#define SNAPSHOT_LARGEST 3

/* Why a snapshot was too large. */
struct snapshot_excess {
	uint64_t bytes; /* of all files; 0 if there were too many to count */
	/* Files and folders directly in a root, the largest first. The rest have no path. */
	struct snapshot_part {
		char *path;
		uint64_t bytes;
	} largest[SNAPSHOT_LARGEST];
};

/* After EFBIG. */
const struct snapshot_excess *snapshot_excess(const struct snapshot_store *store);

/* Fill an empty `out`. NULL, or an entry that is not a stored folder, has no entries. */
bool snapshot_read_folder(struct snapshot_store *store, const struct snapshot_entry *folder,
                          struct snapshot_folder *out);
void snapshot_folder_free(struct snapshot_folder *folder);
#define auto_snapshot_folder __attribute__((cleanup(snapshot_folder_free)))
/* The entry of that name, or NULL. It also finds a root by its path. */
const struct snapshot_entry *snapshot_child(const struct snapshot_folder *folder, const char *name);
/* The entry at an absolute path. Its name points into `path`. ENOENT if there is none. */
bool snapshot_find(struct snapshot_store *store, const struct snapshot *snapshot, const char *path,
                   struct snapshot_entry *out);

/*
 * The same type, permissions and content, for a folder all the way down? Times and hard links do
 * not count, nor do entries beneath that are left out or special. NULL is the same only as NULL.
 * Two entries that are not stored are the same if their types and states are. It reads nothing.
 */
bool snapshot_same(const struct snapshot_entry *a, const struct snapshot_entry *b);
/* The same, and untouched: equal inodes, numbers of links and times, all the way down. */
bool snapshot_untouched(const struct snapshot_entry *a, const struct snapshot_entry *b);

/* Append a file's bytes or a symlink's target. More than `limit` bytes is EFBIG. */
bool snapshot_read(struct snapshot_store *store, const struct snapshot_entry *entry, size_t limit,
                   struct buf *out);
/* Write a file's bytes to an empty regular file, with holes for long runs of zeros. */
bool snapshot_copy(struct snapshot_store *store, const struct snapshot_entry *entry, int fd);
/* Can a file or symlink be read back whole? The two above check the same as they go. */
bool snapshot_verify(struct snapshot_store *store, const struct snapshot_entry *entry);

/*
 * Keep a snapshot from being pruned until the descriptor that this returns, and each copy of it, is
 * closed; or -1. It needs no open store, and reads nothing private.
 */
int snapshot_hold(const char *workspace, uint32_t number);

/* 0 is no limit. */
struct snapshot_limits {
	uint64_t bytes; /* of the whole store */
	size_t count;
	uint64_t age_ms;
	bool everything; /* remove all that is not held, and the store itself if that empties it */
};

/*
 * Remove snapshots until the store is within the limits, and free their space. Those taken in
 * mid-run go first, then the oldest. Held ones stay, and only age removes the first and the last
 * of the SNAPSHOT_RUNS_KEPT latest runs, so no command can push out what undoes it.
 * Within the limits it costs next to nothing, so call it after each snapshot.
 */
bool snapshot_prune(struct snapshot_store *store, struct snapshot_limits limits);
/* The bytes that the store takes. */
uint64_t snapshot_space(const struct snapshot_store *store);
/* The store's folder, which may not exist yet. Other files in it stay while a snapshot does. */
const char *snapshot_path(const struct snapshot_store *store);
/* The workspaces that have a store. The caller frees the list and each path. */
strings snapshot_workspaces(void);
