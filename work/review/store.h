/*
 * Reviews as they are kept, in $XDG_STATE_HOME/sbx/reviews/WORKSPACE/NAME: the file `record`, the
 * file `base` (see conflicts.h), a `lock`, and N/upper and N/work for each layer.
 */
#pragma once

#include "base/mem.h"
#include "work/tree/protect.h"

/* Times are nanoseconds since 1970. The strings live until exit. */
struct review {
	const char *name, *dir;
	const char *workspace, *command;
	const char *repository; /* the common git directory, or NULL */
	strings runs;           /* the ids of those that took part */
	int64_t created;
	int64_t since;    /* the start of the latest run */
	int64_t applying; /* the start of an apply that has not finished, or 0 */
	VEC(struct held_tree) layers;
	protected_path_list protected_paths;
	const char *packages; /* the folders that the guard does not search, or NULL */
	const char *fault; /* why the record cannot be read; then only the name and dir are set */
};

typedef VEC(struct review) review_list;

int64_t review_now(void);

/* Every review, the oldest first. */
review_list reviews_load(void);
bool review_belongs(const struct review *review, const char *workspace);
/* Open or create the review `name` of a workspace, and lock it. Dies on failure. */
struct review review_begin(const char *workspace, const char *name);
/* Keep others out until this process ends, and read the record again. Dies if it is in use. */
void review_lock(struct review *review);
bool review_is_locked(const struct review *review);
/* Make the folders for one more layer. Dies on failure. */
void review_add_layer(struct review *review, const char *path, bool is_file);
bool review_save(const struct review *review);
/* Needs the lock. Dies on failure. */
void review_remove(const struct review *review);
