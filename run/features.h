/* The features of every run. cmd/features.c has their order. */
#pragma once

#include "run/run.h"
#include "run/signals.h"

/* Between TERM and KILL. */
#define GRACE_MS 5000

/* Puts the run on record. */
extern const struct run_feature receipts_feature;
/* Lets the run's owner reach it; see run/monitor/requests.h. */
extern const struct run_feature requests_feature;
/* Starts the commands of `sbx exec`. */
extern const struct run_feature exec_feature;
/* Enforces the [limits] section. */
extern const struct run_feature limits_feature;
/* Records the network's events in the receipt. */
extern const struct run_feature net_log_feature;
/* Learns origin's default branch for --push, and names that flag after a refused push. */
extern const struct run_feature push_feature;
/* Checks the inherited descriptors, and keeps those that the arguments name. */
extern const struct run_feature inherited_fds_feature;
/* Lets in the pipe through which build tools share their jobs. */
extern const struct run_feature jobserver_feature;
/* Creates caches and states, and keeps shared files in step. */
extern const struct run_feature stores_feature;
/* Names the files that could not be masked, and a masked copy that has got into git. */
extern const struct run_feature masks_feature;
/* Explains what the user would otherwise have to guess. */
extern const struct run_feature hints_feature;
/* Gives the shell that runs without a command the user's definitions. */
extern const struct run_feature shell_feature;
/* Names what is discarded with the private home. */
extern const struct run_feature leftovers_feature;
/* Names the settings that a copy lacks, if a program has read it. */
extern const struct run_feature lost_settings_feature;
/* Merges the user's settings into the states, and checks that their scripts are there. */
extern const struct run_feature merged_settings_feature;
/* Gives a program the arguments that undo a setting of the workspace's. */
extern const struct run_feature overrides_feature;
/* Leaves the run's rules inside, for `sbx why`. */
extern const struct run_feature export_feature;
/* Tells an agent about its sandbox, and puts sbx on its PATH. */
extern const struct run_feature agent_tell_feature;
/* Gives a program the arguments that undo a setting of the workspace's. */
extern const struct run_feature overrides_feature;
/* Leaves the run's refusals inside, for an agent's `sbx log`. */
extern const struct run_feature agent_log_feature;
/* Brings in an agent's conversations on request, and prints the line that resumes one. */
extern const struct run_feature agent_history_feature;

/* The fields of a receipt's record for a connection or a request. */
struct net_event;
json_t *net_event_record(const struct net_event *event);
/* Add a record to the receipt, and show it to a watcher. This releases `fields`. */
void record_event(const char *event, json_t *fields);
/* Add a grant that the live run has just been given to those rules. */
void export_live_grant(const char *rule, int64_t duration_ms);
/* The same for a port, or with no pair for `publish = auto`. A duration of 0 is the whole run. */
void export_live_port(bool forward, const struct port_pair *pair, int64_t duration_ms);
/* Replace their paths with those of this policy. */
void export_live_paths(const struct policy *policy);

/* A command's words for a receipt, without this process's secrets or those of `run`, if given. */
json_t *receipt_command(const struct run *run, char **argv);
/* Whether init has been handed a command of `sbx exec` that has not started yet. */
bool exec_is_starting(void);

/* Name a limit that was reached, once: to the user, with `outcome`, and in the receipt. */
void limit_reached(const struct run *run, enum limit_kind kind, const char *outcome);
/* For a pause, during which the timeout does not run. */
void limits_stop_clock(void);
void limits_start_clock(void);
/* Let a paused run act on a signal such as SIGINT, and kill it if it outlasts the grace. */
void limits_end_paused_run(void);
/* How this host would enforce a limit, and how exactly. Creates nothing. */
const char *limit_method(enum limit_kind kind);

/* What the `exit` record adds: why sbx ended the run, and the most memory that it measured. */
struct limits_outcome {
	const char *ended_by; /* "stop", "signal", a limit's name, or NULL */
	uint64_t peak_memory;
};

struct limits_outcome limits_outcome(void);
