/* Carrying out one step of a plan. The caller needs capabilities in the sandbox's namespaces. */
#pragma once

#include <linux/mount.h>

#include "fs.h"

/* Where the new root is put together. It exists on every host, and no grant can lie beneath it. */
#define ASSEMBLY "/proc/fs"
#define MOUNT_INERT (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)

/* A detached copy of the tree at `path`, following no symlink, with the MOUNT_ATTR_* bits set. */
int tree_clone(int dir, const char *path, uint64_t attributes);
/* A detached new file system. `options` holds pairs of a name and a value, then NULL. */
int tree_new(const char *type, const char *const *options, unsigned attributes);
/* Mount `tree` on what is at `path`, which may be a symlink. Passes on a `tree` of -1. */
bool tree_attach(int tree, int dir, const char *path);
/* Make the one mount at `path` read-only. */
bool tree_seal(int dir, const char *path);

/* From now on, hidden folders are covered with this one of the host's. */
bool mount_stage_closed(const struct sandbox_root *sandbox, const char *folder);
/* Returns the mounted tree, or -1. A private folder that `leads_on` is left writable. */
int mount_apply(const struct sandbox_root *sandbox, const struct mount *mount);
/* The same for a file that is `unmounted`. */
bool mount_write_in_place(const struct sandbox_root *sandbox, const struct mount *mount);
/* While the root is at ASSEMBLY: keep each of `mount->pins` from being renamed or replaced. */
bool mount_pin_planned(const struct sandbox_root *sandbox, const struct mount *mount);
/* Keep the folder at `path` inside from being renamed there, unless an earlier call has. */
bool mount_pin(const struct sandbox_root *sandbox, const char *path);
/* Fill the mounts that have this `late_file`; 0 means that there are none. Needs no capability. */
bool mount_fill(const struct sandbox_root *sandbox, size_t late_file, const struct buf *bytes);
/* The same file, open for writing, for one that grows during the run. */
int mount_open_late(const struct sandbox_root *sandbox, size_t number);
/* Fill the private copy of a MOUNT_COPY. Needs no capability. */
bool mount_write_copy(const struct sandbox_root *sandbox, const struct mount *mount,
                      const struct buf *content);
