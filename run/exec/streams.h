/* The client's side of the command's pipes. Nothing here changes the flags of a caller's stream. */
#pragma once

#include <poll.h>

#include "base/common.h"

/* From the command to one of the caller's streams. */
struct output {
	int from, to; /* `from` does not block, and is -1 once it has ended */
	int error;    /* errno, if `to` could not be written, but for a reader that has gone */
	bool is_file;
	size_t start, end; /* of the bytes that wait */
	char bytes[64 << 10];
};

/* From the caller's standard input to the command. */
struct input {
	int to;    /* -1 once it has ended */
	int error; /* errno, if the source could not be read */
	mode_t kind;
	size_t lent; /* bytes that are in the pipe, and still in the source too */
	bool has_room;
};

/* Each `events` function fills two entries for poll(), and the `step` function acts on them. */
void output_begin(struct output *output, int from, int to);
void output_events(const struct output *output, struct pollfd events[2]);
void output_step(struct output *output, const struct pollfd events[2]);
/* Pass on what the command has written so far, and wait for no more. */
void output_finish(struct output *output);

void input_begin(struct input *input, int to);
void input_events(const struct input *input, struct pollfd events[2]);
void input_step(struct input *input, const struct pollfd events[2]);
/* Leave what the command has not read for the caller's next reader. */
void input_finish(struct input *input);
