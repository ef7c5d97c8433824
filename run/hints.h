/*
 * Evidence that the sandbox caused a failure. Each source in run/hints/ collects it passively: none
 * reads the command's output, or delays a system call that could succeed. The command can forge all
 * of it, so it chooses only among messages. run/features/hints.c takes the sources through a run.
 */
#pragma once

#include "run/run.h"

/* Whether hints are due: the command was reached, and did not exit with 0. */
bool run_failed(const struct run *run);
/* The command line's words, with those of a script after -c. A ";" stands between commands. */
const strings *command_words(const struct run *run);

/* sensors.c: descriptors that init makes, and through which the monitor hears of refusals. */

enum sensor {
	SENSOR_CALLS,
	SENSOR_PORTS_V4,
	SENSOR_PORTS_V6,
	SENSORS
};

/* Init, with its capabilities: open the sensors for ports. The others are left at -1. */
void sensors_open(const struct run *run, int fds[SENSORS]);
/* The seccomp_options that give SENSOR_CALLS the run's listener, or 0. */
unsigned sensors_filter_options(const struct run *run);
/* Init: pass them to the monitor. confine_files() closes them with the rest. */
void sensors_send(int channel, const int fds[SENSORS]);
/* Monitor: take the descriptors of a MESSAGE_SENSORS. */
void sensors_receive(const struct run *run, int present, const int *fds, size_t count);

/* rules.c: the [hint] sections. */

/* Whether the policy has given the section's programs what they lack otherwise. */
bool hint_is_moot(const struct run *run, const struct hint_rule *rule);
/* Keep the first evidence for a section. `subject` is what the line is about; foreign text. */
void hint_found(const struct hint_rule *rule, const char *subject);
/* Look for the sections' "command" lines in the command line. */
void hints_match_command(const struct run *run);
void hints_print(void);

/* calls.c: system calls that are refused in any case. */

/* Whether the listener is also to hear listen(), for `publish = auto`. */
bool calls_hear_listen(const struct run *run);
void calls_listen(const struct run *run, int listener);
/* Count a refusal that the listener did not hear. */
void calls_note(const struct run *run, enum refused_call call, const char *caller);

/* owners.c: users and groups that have no number inside. */

/* A file could not be given to this second group of the user's. */
void owners_note_group(gid_t group);
void owners_explain(const struct run *run);

/* ports.c: connections that the sandbox's own localhost refused. */

int ports_open(int family);
void ports_listen(int fd, int family);
/* After the run: the ports that nothing served inside, and that a server of the host's has. */
typedef VEC(uint16_t) port_list;
port_list ports_of_host(const struct run *run);
void ports_explain(const struct run *run);

/* decoys.c: programs and sockets that the command looked for. */

void decoys_plan(struct run *run);
void decoys_place(const struct run *run);
void decoys_read(const struct run *run);

/* opener.c: requests to open a URL or a file. */

#define HINTS_DIR "/run/sbx/hints"
/* Put the script into `dir`, which is HINTS_DIR inside, under `name`. */
void opener_place(int dir, const char *name);
/* Print the requests that are still unread. */
void opener_drain(void);

/* masks.c: hidden files that the command looked at. */

void masks_mark(const struct run *run);
void masks_explain(const struct run *run);

/* paths.c: what the host has at a path that the command was given, and the sandbox lacks. */

void paths_explain(const struct run *run);

/* variables.c: variables that stayed out, and that the command asks for. */

struct wanted_variable {
	const char *name;
	const char *where; /* a file, or "the command line" */
};

typedef VEC(struct wanted_variable) wanted_variables;

/* Whether the text refers to the variable, and gives it no value. A NUL follows its `len` bytes. */
bool text_asks_for(const char *text, size_t len, const char *name);
/* Add those in the command line, in the scripts that it runs, and in its programs' `reads`. */
void variables_in_command(const struct run *run, wanted_variables *found);
void variables_in_file(const struct run *run, const char *path, wanted_variables *found);
void variables_explain(const struct run *run);

/* watchers.c: a file watcher under --review. */

void watchers_begin(const struct run *run);
void watchers_end(void);
