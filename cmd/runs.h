/* What the commands about past and live runs share. */
#pragma once

#include "cmd/cmd.h"
#include "run/monitor/control.h"
#include "state/receipt_read.h"

/* Open the latest run with this id or name, or, for NULL, the workspace's latest. Dies if none. */
void open_run(const struct invocation *invocation, const char *word, struct receipt_reader *run);
/* The same for a live run, where NULL means the only one. Returns a pidfd for its monitor. */
int open_live_run(const char *word, struct receipt_reader *run, pid_t *pid);
/* Connect to a live run's monitor, and return the socket. */
int call_live_run(const char *word, struct receipt_reader *run);
/* The same for a run that open_live_run() has found. */
int call_monitor(const struct receipt_reader *run, int monitor, pid_t pid);
/* Send a request and release it. The reply holds `error` if it was refused. Dies if none comes. */
json_t *ask_run(int socket, json_t *request);
/*
 * The same with descriptors. `fds`, which may be NULL, holds those to send, which stay open, and
 * then those of the reply. `wait_ms` is how long the reply may take: 0 for the usual few seconds,
 * -1 for no limit. It also holds for later messages on the socket.
 */
json_t *ask_run_with(int socket, json_t *request, struct control_fds *fds, int64_t wait_ms);
/* Its name, or else its id. */
const char *run_label(const struct receipt_reader *run);
/* Whether the word means a run on record, or a live run's folder. */
bool names_a_run(const char *word);
/* The value of a DURATION option, in milliseconds. Dies if it is not one. */
uint64_t duration_option(const struct invocation *invocation, const char *name, uint64_t otherwise);

/* Run with one more part, and have standard output again afterwards. */
const struct run *run_reporting(const struct invocation *invocation,
                                const struct run_feature *const *extra);

/* These describe records for people. The caller frees the text. */
char *command_text(const json_t *start);
char *record_subject(const json_t *record);
char *record_detail(const json_t *record);
/* The first word of a record's line: its verdict, or its kind. */
const char *record_label(const json_t *record);
/* One line, with the local time. */
void print_record(const json_t *record);
/* The same, with the run that it is from, unless that is NULL. */
void print_record_of(const char *run, const json_t *record);
void print_start(const struct receipt_reader *run);

extern const struct command exec_command, pause_command, resume_command;
extern const struct command log_command, list_command, stop_command, clean_command, grant_command,
	watch_command, learn_command, check_command, undo_command;
