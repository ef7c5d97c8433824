/*
 * Process groups and the terminal. The command gets a group of its own where that changes nothing:
 * with no terminal, or when sbx is a whole job. In a pipeline or a script on a terminal it stays in
 * the caller's group, since only one group can have the terminal. The bare shell is the exception.
 */
#pragma once

#include <termios.h>

#include "policy.h"

struct terminal {
	int fd; /* the controlling terminal, or -1 */
	bool shared_group;
	bool leader;     /* sbx leads its group, as the command would have */
	bool foreground; /* at the start */
	bool restore;
	struct termios modes;
};

void terminal_open(struct terminal *terminal);
/* Show the terminal inside, if a standard stream is one. Runs in the monitor. */
void terminal_add_rule(struct policy *policy);
bool terminal_is_ours(const struct terminal *terminal);
/* Put back what the command left changed. */
void terminal_close(const struct terminal *terminal);
