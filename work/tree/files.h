/* File operations for held trees, which are hostile: none of these follows a symlink. */
#pragma once

#include "base/fd.h"
#include "base/file_time.h"

/* As in the kernel's Documentation/filesystems/overlayfs.rst, under the option userxattr. */
#define OPAQUE "user.overlay.opaque"
#define ORIGIN "user.overlay.origin"

/* What is at a path, on the host or in the held tree. All zero if there is nothing. */
struct side {
	mode_t mode;
	nlink_t links;
	dev_t device;
	ino_t inode;
	int64_t size, mtime, ctime;
};

/*
 * Become able to read and change the user's own files whatever their modes, since a command may
 * leave a read-only folder or a file of mode 0. Where the host refuses, such files give errors.
 */
void override_own_modes(void);

/* A `dir` of -1 has nothing in it. False on errors other than a missing name. */
bool side_read(int dir, const char *name, struct side *side);
/* Is it the same file as before, not written since? */
bool side_unchanged(const struct side *before, const struct side *now);
/* The type and the permissions that a review carries: never setuid or setgid. */
mode_t side_mode(const struct side *side);

/* Set the time of `name` in `fd`, following no symlink; or of `fd` itself if `name` is NULL. */
bool set_mtime(int fd, const char *name, int64_t time);

/* Open a regular file. Anything else is an error, and never blocks. */
int open_regular(int dir, const char *path);
/* Append a regular file's bytes, or a symlink's target. */
bool read_content(int dir, const char *path, size_t limit, struct buf *out);
/* Do two entries of one name, type and size hold the same? False also if they cannot be read. */
bool same_content(int dir, int other_dir, const char *name, mode_t type);
/* Does this held entry stand for a deletion? */
bool is_whiteout(const struct side *side);
/* Does this held folder hide the whole of the host's? */
bool is_opaque(int dir);
/* In a held tree, cover the host's entry of that name. */
bool make_whiteout(int dir, const char *name);
