/*
 * The form of a call. The caller makes a pipe NAME.TOKEN.N for each N below, opens its own ends,
 * and writes TOKEN to the pipe NAME. The monitor opens the other ends and removes the names.
 */
#pragma once

#define CALL_TOKEN_LEN 16

enum {
	CALL_INPUT,
	CALL_OUTPUT,
	CALL_ERRORS,
	CALL_STATUS, /* one of the next two bytes; after CALL_TAKEN, a byte with the exit status */
	CALL_PIPES
};

#define CALL_TAKEN '+'
#define CALL_BUSY '-'

/* Open a named pipe without blocking, and remove its name. Nothing else there is ever opened. */
int take_fifo(int dir, const char *name, int access);
