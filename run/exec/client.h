/* The client of `sbx exec`. To the caller it stops, continues and dies just as the command does. */
#pragma once

#include "run/sandbox/exec.h"

struct exec_outcome {
	enum {
		COMMAND_ENDED,
		COMMAND_NOT_STARTED, /* `error` says why */
		COMMAND_LOST,        /* its leader has gone */
	} kind;
	int status;       /* as from wait() */
	int error;        /* errno of the failed start, or of execvp() */
	int input_error;  /* errno, if the input was cut short */
	int output_error; /* errno, if some output could not be written */
};

/* Write the request into a memory file. An empty `argv` asks for a shell. Dies on failure. */
int exec_make_request(char **argv, bool *wants_terminal);
/* Relay streams and signals until the command ends. `socket` leads to its leader. */
struct exec_outcome exec_relay(int socket);
