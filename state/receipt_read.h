/*
 * The folder of receipts, one ID.jsonl for each run. A run is alive while its monitor holds a
 * lock on its receipt, so there is no record to go stale and no process id on disk.
 */
#pragma once

#include "base/fd.h"
#include "base/json.h"

#define RECEIPTS_DIR "receipts"
/* Pruning keeps the newest receipts that fit both. */
#define RECEIPTS_COUNT_MAX 2000
#define RECEIPTS_BYTES_MAX (100 << 20)

/* The folder as O_PATH, kept open; -1 with errno set if it is missing and cannot be made. */
int receipts_dir(bool create);

/* In a monitor. Its new, locked receipt, or -1. */
int receipts_create(const char *id);
/* Hold `name` until exit. False if a live run holds it. */
bool receipts_claim_name(const char *name);

/* Whether a file of that name is a receipt. It then starts with the id. */
bool receipts_is_file_name(const char *name);
/* Newest first. The caller frees the list and its strings with receipts_ids_free(). */
strings receipts_ids(void);
/*
 * The same for the live runs, found without reading the folder. It lacks those of an older sbx and
 * those on a file system that cannot lock a folder, and may have one that has just ended.
 */
strings receipts_announced_ids(void);
void receipts_ids_free(strings *ids);
#define auto_ids __attribute__((cleanup(receipts_ids_free)))

/* One receipt, open for reading. */
struct receipt_reader {
	char id[24];
	FILE *file;
	json_t *start; /* its first record */
};

/* False if it is missing, or has no `start` record that this sbx reads. */
bool receipt_reader_open(struct receipt_reader *stored, const char *id);
/* The same for an open file, which the reader then owns. */
bool receipt_reader_start(struct receipt_reader *stored, const char *id, int file);
void receipt_reader_close(struct receipt_reader *stored);
#define auto_receipt_reader __attribute__((cleanup(receipt_reader_close)))
/* The next whole record, or NULL if there is none yet. Damaged lines are passed over. */
json_t *receipt_reader_next(struct receipt_reader *stored);
bool receipts_is_live(const char *id);
/* A pidfd for the run's monitor, and its process id; -1 if it has ended or is out of sight. */
int receipt_reader_monitor(const struct receipt_reader *stored, pid_t *pid);

struct freed {
	size_t count;
	uint64_t bytes;
};

/* Delete receipts of ended runs: those past the two bounds, and those older than `age_ms`. */
struct freed receipts_prune(uint64_t age_ms, bool dry_run);
/* An id like a run's, for work that is none: the time in milliseconds, then five random digits. */
char *run_id_new(void);
/* How long ago a run began. */
uint64_t run_age_ms(const char *id);

/* A field of a record: "" or 0 if it is missing. */
const char *receipt_text(const json_t *record, const char *field);
uint64_t receipt_number(const json_t *record, const char *field);
