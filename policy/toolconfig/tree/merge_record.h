/* What the last merge brought into a state's file. It is kept where no sandbox can reach it. */
#pragma once

#include "policy.h"

struct merge_record {
	struct digest cache_key; /* as in struct settings_copy */
	struct digest stamp;     /* of the state's file after the merge */
	struct digest losses;    /* of what the copy lacked */
	struct cursor output;    /* as in struct settings_copy */
	const char *text;
};

/* NULL if the copy is in no state. The caller frees it. */
char *merge_record_path(const struct policy *policy, const struct settings_copy *copy);
/* False if there is none that can be read. What it points to lives until exit. */
bool merge_record_read(const struct policy *policy, const struct settings_copy *copy,
                       struct merge_record *record);
bool merge_record_write(const char *path, const struct merge_record *record);

/* Text that differs once the file has changed. The caller frees it. */
char *file_stamp(const struct stat *st);
/* Map a file for reading, until exit. No bytes on failure. */
struct cursor map_whole_file(int fd);
