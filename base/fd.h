/* Descriptors and files. Everything opened here is close-on-exec; failures set errno. */
#pragma once

#include <dirent.h>

#include "base/mem.h"

/*
 * Callers often take a failure to mean that a file is not there. When it says nothing about the
 * file (EIO, ENOMEM, a filter's EPERM), the error is kept here, so that set-up can stop.
 */
extern _Thread_local int file_trouble;
/* Keep errno in file_trouble if `failed` and it is such an error. Returns `failed`. */
bool note_trouble(bool failed);
/* lstat(), with any trouble noted. `st` may be NULL. */
bool path_exists(const char *path, struct stat *st);

/* Close and set to -1, keeping errno. */
void close_fd(int *fd);
#define auto_close __attribute__((cleanup(close_fd)))

void close_dir(DIR **dir);
#define auto_dir __attribute__((cleanup(close_dir)))

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

/*
 * Open without following any symlink (ELOOP). A relative path cannot leave `dir`. This is the way
 * into any tree that a sandbox could write. O_PATH | O_NOFOLLOW opens a final symlink itself.
 */
int open_beneath(int dir, const char *path, int flags, mode_t mode);
/* Make `path` and its missing parents, following no symlink, and return it as O_PATH. */
int mkdirs_beneath(int dir, const char *path, mode_t mode);
/* Open a folder as O_PATH, and give its owner back any rights that a sandbox took away. */
int force_open_folder(int dir, const char *path);
/* List a directory, following no symlink. */
DIR *list_beneath(int dir, const char *path);
/* The same for an open directory, or -1. It takes the descriptor, even if it fails. */
DIR *list_take(int opened);
/* The next entry other than "." and "..", or NULL. */
struct dirent *next_entry(DIR *dir);

bool write_all(int fd, const void *bytes, size_t len);
/* Append everything up to end of file. More than `limit` bytes is EFBIG. */
bool read_all(int fd, size_t limit, struct buf *out);
/* Append a regular file, following no symlink. Other kinds give EISDIR or EINVAL at once. */
bool read_file(int dir, const char *path, size_t limit, struct buf *out);
/* Replace `name` in `dir` in one step, so that a reader sees the old content or the new. */
bool replace_file(int dir, const char *name, const void *bytes, size_t len, mode_t mode);
/* The same, and the new content is on disk before it takes the name. */
bool replace_file_durably(int dir, const char *name, const void *bytes, size_t len, mode_t mode);
/*
 * "NAME.RANDOM" and `suffix`, for a draft; a long name is cut to fit. A process id would not do,
 * since containers and machines that share a folder have the same ones. The caller frees it.
 */
char *unique_name(const char *name, const char *suffix);
/* Rename, but never over something else (EEXIST). */
bool rename_new(int from, const char *name, int to, const char *new_name);
/* Put the names in `dir` on disk. It may be an O_PATH descriptor. */
bool sync_dir(int dir);

/*
 * A umask such as 277 would leave sbx unable to use the folders and files that it makes. So sbx
 * keeps the owner's rights for itself, and gives the command the caller's mask back.
 */
void umask_keep_own_rights(void);
void umask_restore(void);

#define PASSED_FDS_MAX 250

/* One message on a Unix socket, carrying `count` descriptors. */
bool send_fds(int socket, const void *bytes, size_t len, const int *fds, size_t count);
/* Receive one message; *count is the room in `fds`, then the number received. */
ssize_t recv_fds(int socket, void *bytes, size_t len, int *fds, size_t *count);
/* Close every descriptor above standard error that is not in `keep`. */
bool close_others(const int *keep, size_t count);
